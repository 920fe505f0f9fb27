/* Elements and layers. */
#include "scene/scene.h"

#include "base/file.h"
#include "base/geometry.h"
#include "base/own_library.h"
#include "scene/asset.h"
#include "scene/asset_life.h"
#include "scene/placement.h"
#include "scene/plugin.h"
#include "scene/registry.h"
#include "scene/sequence.h"
#include "scene/vacancies.h"

#include <math.h>
#include <stdlib.h>

static const plait_lights default_lights = {
    .sun_direction = {0.36f, 0.8f, 0.48f}, .sun_color = {2.4f, 2.3f, 2.15f}, .ambient_color = {0.28f, 0.3f, 0.34f}};

plait_scene *plait_scene_create(const plait_scene_desc *desc, plait_error *error)
{
    plait_scene *scene = allocate(1, sizeof *scene, error);
    if (!scene)
        return NULL;
    if (desc) {
        scene->notes = desc->notes;
        scene->adaptive = desc->adaptive;
        scene->up = desc->up;
    }
    scene->lights = default_lights;
    scene->plugins = desc && desc->plugins;
    scene->asset_indices = json_object();
    scene->layer_indices = json_object();
    scene->vacancies = json_object();
    scene->labels = json_object();
    file_log_init(&scene->files);
    scene->python = copy_text(desc && desc->python && desc->python[0] ? desc->python : default_python(), error);
    if (scene->python && registry_add_built_in(scene, error))
        return scene;
    plait_scene_destroy(scene);
    return NULL;
}

void scene_go_back(plait_scene *scene, scene_mark mark)
{
    while (scene->elements.count > mark.element_count) {
        scene_element *element = &scene->elements.items[--scene->elements.count];
        scene->layers.items[element->layer]->elements.count--;
        element_release(element);
    }
    for (size_t index = 0; index < scene->elements.count; index++)
        if (scene->elements.items[index].number > mark.added_count)
            vacancy_make(scene, (int)index, NULL);
}

static void free_layer(scene_layer *layer)
{
    free(layer->name);
    free(layer->elements.items);
    free(layer);
}

void plait_scene_destroy(plait_scene *scene)
{
    if (!scene)
        return;
    scene_go_back(scene, (scene_mark){0});
    for (size_t index = 0; index < scene->layers.count; index++)
        free_layer(scene->layers.items[index]);
    for (size_t index = 0; index < scene->assets.count; index++)
        asset_free(scene->assets.items[index]);
    for (size_t index = 0; index < scene->renderers.count; index++)
        registry_free(scene->renderers.items[index]);
    for (size_t index = 0; index < scene->environments.count; index++)
        free(scene->environments.items[index]);
    free(scene->environments.items);
    free(scene->environment_path);
    free(scene->python);
    file_log_free(&scene->files);
    free(scene->renderers.items);
    free(scene->assets.items);
    free(scene->elements.items);
    free(scene->layers.items);
    json_decref(scene->asset_indices);
    json_decref(scene->layer_indices);
    json_decref(scene->vacancies);
    json_decref(scene->labels);
    free(scene);
}

static const char *keep_label(plait_scene *scene, const scene_asset *asset, const char *name, plait_error *error)
{
    const char *file = asset->path ? path_base_name(asset->path) : "";
    const char *label = name[0] ? name : file[0] ? file : asset->renderer->callbacks.name;
    if (json_object_set_new_nocheck(scene->labels, label, json_null()) == 0)
        return json_object_iter_key(json_object_iter_at(scene->labels, label));
    error_set(error, false, "out of memory");
    return NULL;
}

static int new_layer(plait_scene *scene, const scene_layer *wanted, plait_error *error)
{
    scene_layer *layer = allocate(1, sizeof *layer, error);
    if (!layer)
        return -1;
    *layer = *wanted;
    layer->name = copy_text(wanted->name, error);
    if (layer->name && array_push(&scene->layers, layer, error))
        return (int)scene->layers.count - 1;
    free_layer(layer);
    return -1;
}

static int find_layer(plait_scene *scene, const scene_layer *wanted, plait_error *error)
{
    if (!(wanted->renderer->callbacks.flags & PLAIT_MERGES))
        return new_layer(scene, wanted, error);
    char *key = format_text(error, "%d %d %s", renderer_lineage(wanted->renderer), wanted->is_isolated, wanted->name);
    if (!key)
        return -1;
    const json_t *known = json_object_get(scene->layer_indices, key);
    int layer = known ? (int)json_integer_value(known) : new_layer(scene, wanted, error);
    if (!known && layer >= 0)
        json_object_set_new_nocheck(scene->layer_indices, key, json_integer(layer));
    free(key);
    return layer;
}

static bool check_element(const plait_element_desc *desc, plait_error *error)
{
    if ((unsigned)desc->up > PLAIT_UP_PLUS_Z)
        return fail_argument(error, "`up` is not a plait_up");
    if (!(desc->timeout >= 0.0f && desc->timeout <= 1e9f))
        return fail_argument(error, "a timeout must be from 0 to 1e9 seconds");
    return placement_check_crop(desc->crop, error) && scene_check_placement(&desc->placement, error);
}

void scene_element_rebind(scene_element *element, const scene_asset *asset, void *state)
{
    if (state != element->public.state) {
        free(element->public.state);
        element->state_bytes = asset->loaded.state_bytes;
    }
    asset_use(asset);
    if (element->asset)
        asset_stop_using(element->asset);
    element->asset = asset;
    element->public.asset = asset->loaded.data;
    element->public.bounds = asset->loaded.bounds;
    element->public.state = state;
}

/* The index of an element with only its layer set. */
static int make_place(plait_scene *scene, const scene_asset *asset, const plait_element_desc *desc, plait_error *error)
{
    const char *name = desc->layer ? desc->layer : "";
    const scene_layer wanted = {asset->renderer, (char *)name, keep_label(scene, asset, name, error),
                                .is_isolated =
                                    desc->process || (asset->renderer->plugin && asset->renderer->plugin->guest),
                                .timeout = desc->timeout};
    if (!wanted.label)
        return -1;
    int index = vacancy_take(scene, &wanted);
    if (index >= 0) {
        scene_layer *layer = scene->layers.items[scene->elements.items[index].layer];
        if (layer->elements.items[0] == index)
            layer->label = wanted.label;
        return index;
    }
    index = (int)scene->elements.count;
    bool has_room = index < PLAIT_MAX_ELEMENTS || fail(error, "a scene holds at most %d elements", PLAIT_MAX_ELEMENTS);
    int layer = has_room ? find_layer(scene, &wanted, error) : -1;
    if (layer < 0 || !array_reserve(&scene->elements, (size_t)index + 1, error) ||
        !array_push(&scene->layers.items[layer]->elements, index, error))
        return -1;
    scene->elements.items[scene->elements.count++].layer = layer;
    return index;
}

int scene_add_loaded(plait_scene *scene, const scene_asset *asset, const plait_element_desc *desc, plait_error *error)
{
    void *state = allocate(1, asset->loaded.state_bytes, error);
    int index = state ? make_place(scene, asset, desc, error) : -1;
    if (index < 0) {
        free(state);
        return -1;
    }
    int layer = scene->elements.items[index].layer;
    plait_up up = desc->up ? desc->up : asset->loaded.up ? asset->loaded.up : PLAIT_UP_PLUS_Y;
    scene_element element = {.public = {.index = index},
                             .layer = layer,
                             .up = up,
                             .locked_quality = plait_clamp(desc->quality, 0.0f, 1.0f),
                             .visible = true,
                             .number = ++scene->added_count};
    /* A finished picture has one size, so it can't be asked for a smaller view. */
    if (asset->loaded.picture_size[0] > 0)
        element.locked_quality = 1.0f;
    placement_set_crop(&element, desc->crop);
    placement_set(&element, &desc->placement);
    scene_element_rebind(&element, asset, state);
    scene->elements.items[index] = element;
    scene->layers.items[layer]->timeout = fmaxf(scene->layers.items[layer]->timeout, desc->timeout);
    if (desc->timeout > 0.0f && !scene->layers.items[layer]->is_isolated)
        note(&scene->notes, "%s: \"timeout\" does nothing without \"process\"", scene->layers.items[layer]->label);
    return index;
}

int plait_scene_add(plait_scene *scene, const plait_element_desc *desc, plait_error *error)
{
    char name[PATH_MAX];
    plait_element_desc first = *desc;
    int number = sequence_find(&first, name);
    scene_mark before = scene_mark_now(scene);
    const scene_asset *asset = check_element(desc, error) ? asset_acquire(scene, &first, error) : NULL;
    int index = asset ? scene_add_loaded(scene, asset, desc, error) : -1;
    if (index < 0 || number < 0 || sequence_load(scene, &scene->elements.items[index], desc, number, error))
        return index;
    scene_go_back(scene, before);
    return -1;
}

int plait_scene_element_count(const plait_scene *scene)
{
    return (int)scene->elements.count;
}

static scene_element *find_place(const plait_scene *scene, int index, plait_error *error)
{
    if (index >= 0 && (size_t)index < scene->elements.count)
        return &scene->elements.items[index];
    error_set(error, true, "there is no element %d: the scene has %zu", index, scene->elements.count);
    return NULL;
}

static scene_element *find_element(const plait_scene *scene, int index, plait_error *error)
{
    scene_element *element = find_place(scene, index, error);
    if (!element || !element->is_removed)
        return element;
    error_set(error, true, "element %d has been removed", index);
    return NULL;
}

bool plait_scene_remove(plait_scene *scene, int index, plait_error *error)
{
    return find_element(scene, index, error) && vacancy_make(scene, index, error);
}

bool plait_scene_element(const plait_scene *scene, int index, plait_element_info *info, plait_error *error)
{
    const scene_element *element = find_place(scene, index, error);
    if (!element)
        return false;
    const scene_asset *asset = element->asset;
    *info = (plait_element_info){.file = asset->path,
                                 .renderer = asset->renderer->callbacks.name,
                                 .layer = scene->layers.items[element->layer]->name,
                                 .kind = asset->loaded.kind,
                                 .count = asset->loaded.count,
                                 .up = element->up,
                                 .placement = element->placement,
                                 .picture_size = {asset->loaded.picture_size[0], asset->loaded.picture_size[1]},
                                 .visible = element->visible,
                                 .removed = element->is_removed};
    info->bounded = scene_element_box(element, false, &info->bounds);
    return true;
}

bool plait_scene_place(plait_scene *scene, int index, const plait_placement *placement, plait_error *error)
{
    scene_element *element = find_element(scene, index, error);
    if (!element || !scene_check_placement(placement, error))
        return false;
    placement_set(element, placement);
    return true;
}

bool plait_scene_show(plait_scene *scene, int index, bool visible, plait_error *error)
{
    scene_element *element = find_element(scene, index, error);
    if (element)
        element->visible = visible;
    return element != NULL;
}

bool plait_scene_crop(plait_scene *scene, int index, const plait_box *crop, plait_error *error)
{
    scene_element *element = find_element(scene, index, error);
    if (!element || !placement_check_crop(crop, error))
        return false;
    placement_set_crop(element, crop);
    return true;
}

bool plait_scene_set_code(plait_scene *scene, int index, const float *code, int length, plait_error *error)
{
    scene_element *element = find_element(scene, index, error);
    if (length < 0)
        return fail_argument(error, "a code can't have a length of %d", length);
    if (!element || !array_resize(&element->code, (size_t)length, error))
        return false;
    if (length > 0)
        memcpy(element->code.items, code, (size_t)length * sizeof *code);
    element->public.code = element->code.items;
    element->public.code_length = length;
    return true;
}

void plait_scene_set_background(plait_scene *scene, const float color[4])
{
    float alpha = plait_clamp(color[3], 0.0f, 1.0f);
    for (int channel = 0; channel < 3; channel++)
        scene->background[channel] = plait_clamp(color[channel], 0.0f, PLAIT_HALF_MAX) * alpha;
    scene->background[3] = alpha;
}
