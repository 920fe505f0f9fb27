#include "scene/vacancies.h"

#include "scene/asset_life.h"
#include "scene/plugin.h"

#include <stdlib.h>

static const scene_renderer no_renderer = {.callbacks.name = "", .index = -1};
static const scene_asset no_asset = {&no_renderer, -1, .options = "{}", .loaded.kind = ""};

/* A layer keeps the longest timeout that its elements have had. */
static char *vacancy_key(const scene_layer *layer, plait_error *error)
{
    bool is_shared = layer->renderer->callbacks.flags & PLAIT_MERGES;
    return format_text(error, "%d %d %g %s", renderer_lineage(layer->renderer), layer->is_isolated,
                       is_shared ? 0.0 : layer->timeout, layer->name);
}

void element_release(scene_element *element)
{
    if (!element->is_removed)
        asset_stop_using(element->asset);
    for (size_t index = 0; index < element->sequence.count; index++)
        asset_stop_using(element->sequence.items[index]);
    free(element->public.state);
    free(element->code.items);
    free(element->pattern);
    free(element->sequence.items);
}

bool vacancy_make(plait_scene *scene, int index, plait_error *error)
{
    scene_element *element = &scene->elements.items[index];
    char *key = vacancy_key(scene->layers.items[element->layer], error);
    if (key && !json_object_get(scene->vacancies, key))
        json_object_set_new_nocheck(scene->vacancies, key, json_array());
    bool done = key && (json_array_append_new(json_object_get(scene->vacancies, key), json_integer(index)) == 0 ||
                        fail(error, "out of memory"));
    free(key);
    if (!done)
        return false;
    element_release(element);
    *element = (scene_element){.public.index = index,
                               .asset = &no_asset,
                               .layer = element->layer,
                               .up = element->up,
                               .placement = element->placement,
                               .is_removed = true};
    return true;
}

int vacancy_take(plait_scene *scene, const scene_layer *wanted)
{
    char *key = json_object_size(scene->vacancies) ? vacancy_key(wanted, NULL) : NULL;
    json_t *indices = key ? json_object_get(scene->vacancies, key) : NULL;
    size_t count = json_array_size(indices);
    int index = count ? (int)json_integer_value(json_array_get(indices, count - 1)) : -1;
    if (count)
        json_array_remove(indices, count - 1);
    free(key);
    return index;
}
