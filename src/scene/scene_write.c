/* A scene back to a scene file. */
#include "base/file.h"
#include "base/json_text.h"
#include "base/json_values.h"
#include "scene/asset_message.h"
#include "scene/post_settings.h"
#include "scene/scene.h"
#include "scene/up_axis.h"

#include <errno.h>
#include <float.h>
#include <limits.h>

typedef struct destination {
    char folder[PATH_MAX + 1]; /* absolute, and ending in a slash */
    json_t *lost_path;         /* one that JSON can't hold */
} destination;

static json_t *path_json(destination *to, const char *path)
{
    json_t *value = json_text(path);
    if (value && !to->lost_path && strcmp(json_string_value(value), path) != 0)
        to->lost_path = json_incref(value);
    return value;
}

/* The file's own name stays, since it may be a link or a pattern. */
static json_t *relative_path(destination *to, const char *path)
{
    const char *home = to->folder;
    char whole[2 * PATH_MAX];
    char *folder = path_folder(path, NULL);
    bool found = folder && realpath(folder[0] ? folder : ".", whole);
    free(folder);
    if (!found)
        return path_json(to, path);
    size_t length = strlen(whole);
    snprintf(whole + length, sizeof whole - length, "%s%s", length > 1 ? "/" : "", path_base_name(path));
    size_t shared = 0;
    for (size_t index = 0; home[index] && home[index] == whole[index]; index++)
        shared = home[index] == '/' ? index + 1 : shared;
    if (shared <= 1)
        return path_json(to, whole);
    char relative[4 * PATH_MAX];
    length = 0;
    for (const char *slash = strchr(home + shared, '/'); slash; slash = strchr(slash + 1, '/'))
        length += (size_t)snprintf(relative + length, sizeof relative - length, "../");
    snprintf(relative + length, sizeof relative - length, "%s", whole + shared);
    return path_json(to, relative);
}

typedef struct folders {
    const char *from;
    destination *to;
} folders;

/* Only a renderer knows which of its options are paths, so those that name a file are taken for them. */
static bool move_path(void *context, json_t *value, plait_error *error)
{
    const folders *move = context;
    char *path = path_join(move->from, json_string_value(value), error);
    struct stat file;
    json_t *moved = path && stat(path, &file) == 0 && S_ISREG(file.st_mode) ? relative_path(move->to, path) : NULL;
    if (moved)
        json_string_set(value, json_string_value(moved));
    json_decref(moved);
    free(path);
    return true;
}

static json_t *moved_options(const scene_asset *asset, destination *home)
{
    json_t *options = json_loads(asset->options, 0, NULL);
    visit_texts(options, move_path, &(folders){asset->folder, home}, NULL);
    if (json_object_size(options) > 0)
        return options;
    json_decref(options);
    return NULL;
}

static json_t *element_json(const plait_scene *scene, const scene_element *element, destination *home)
{
    const scene_asset *asset = element->asset;
    const scene_renderer *renderer = asset->renderer;
    const scene_layer *layer = scene->layers.items[element->layer];
    plait_element_desc named = asset_request_for(asset).element;
    const char *python = named.python && strcmp(named.python, scene->python) != 0 ? named.python : NULL;
    const char *file = element->pattern ? element->pattern : asset->path;
    const float *scale = element->placement.scale;
    plait_box crop = scene_upright_box(element, &element->public.crop);
    json_t *box = pack_box(&crop);
    return json_pack("{so* so so* so* ss so so so so* so* so* so* so* so* so*}", "file",
                     file ? relative_path(home, file) : NULL, "renderer",
                     renderer->plugin ? relative_path(home, named.renderer) : json_text(named.renderer), "options",
                     moved_options(asset, home), "layer", layer->name[0] ? json_text(layer->name) : NULL, "up",
                     up_word(element->up), "position", pack_floats(element->placement.position, 3), "rotation",
                     pack_floats(element->placement.rotation, 4), "scale",
                     scale[0] == scale[1] && scale[1] == scale[2] ? json_real(scale[0]) : pack_floats(scale, 3), "crop",
                     json_is_null(box) ? NULL : box, "visible", element->visible ? NULL : json_false(), "quality",
                     element->locked_quality > 0.0f ? json_real(element->locked_quality) : NULL, "fps",
                     element->pattern ? json_real(element->fps) : NULL, "process",
                     layer->is_isolated && !named.python ? json_true() : NULL, "python",
                     !python               ? NULL
                     : strchr(python, '/') ? relative_path(home, python)
                                           : json_text(python),
                     "timeout", layer->timeout > 0.0f ? json_real(layer->timeout) : NULL);
}

static json_t *camera_json(const plait_camera_desc *camera)
{
    bool has_tangents = camera->tangents[0] != camera->tangents[1];
    return json_pack("{so so so so* so* so*}", "position", pack_floats(camera->position, 3), "look_at",
                     pack_floats(camera->look_at, 3), "up", pack_floats(camera->up, 3), "tangents",
                     has_tangents ? pack_floats(camera->tangents, 4) : NULL, "fov_y",
                     !has_tangents && camera->fov_y > 0.0f ? json_real(camera->fov_y) : NULL, "near",
                     camera->near > 0.0f ? json_real(camera->near) : NULL);
}

bool plait_scene_write(const plait_scene *scene, const char *path, plait_error *error)
{
    destination home = {0};
    char *folder = path_folder(path, error);
    bool found = folder && (realpath(folder[0] ? folder : ".", home.folder) ||
                            fail(error, "%s: can't write it: %s", path, strerror(errno)));
    free(folder);
    if (!found)
        return false;
    if (home.folder[1])
        memcpy(home.folder + strlen(home.folder), "/", 2);
    json_t *elements = json_array();
    bool is_whole = true;
    for (size_t index = 0; index < scene->elements.count; index++)
        is_whole &= scene->elements.items[index].is_removed ||
                    json_array_append_new(elements, element_json(scene, &scene->elements.items[index], &home)) == 0;
    float background[4] = {0.0f, 0.0f, 0.0f, scene->background[3]};
    for (int channel = 0; channel < 3 && background[3] > 0.0f; channel++)
        background[channel] = plait_min(scene->background[channel] / background[3], 1.0f);
    const plait_lights *lights = &scene->lights;
    json_t *root =
        json_pack("{so* so s{so so so} so}", "camera", scene->has_camera ? camera_json(&scene->camera) : NULL,
                  "background", pack_floats(background, 4), "lights", "sun_direction",
                  pack_floats(lights->sun_direction, 3), "sun_color", pack_floats(lights->sun_color, 3),
                  "ambient_color", pack_floats(lights->ambient_color, 3), "elements", elements);
    if (root && scene->has_post)
        json_object_set_new(root, "post", post_settings_json(&scene->post));
    if (root && lights->environment)
        json_object_update_new(json_object_get(root, "lights"),
                               json_pack("{so sf}", "environment", relative_path(&home, scene->environment_path),
                                         "environment_strength", (double)scene->environment_strength));
    if (root && is_whole && !home.lost_path)
        return write_json_file(root, "elements", FLT_DIG + 1, path, error);
    if (home.lost_path)
        error_set(error, false, "%s: a scene file can't name %s, whose path is not UTF-8; rename it", path,
                  json_string_value(home.lost_path));
    else
        error_set(error, false, "out of memory");
    json_decref(home.lost_path);
    json_decref(root);
    return false;
}
