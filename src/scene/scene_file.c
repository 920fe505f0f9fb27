/* The scene file: docs/scene-file.md. */
#include "scene/scene_file.h"

#include "base/file.h"
#include "base/json_values.h"
#include "scene/asset.h"
#include "scene/camera.h"
#include "scene/environment.h"
#include "scene/post_settings.h"
#include "scene/registry.h"
#include "scene/sequence.h"
#include "scene/up_axis.h"

#include <cglm/cglm.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_BYTES ((size_t)64 << 20)
#define FORMAT_VERSION 1

typedef struct settings {
    bool has_camera;
    bool has_look_at;
    plait_camera_desc camera;
    bool has_background;
    float background[4];
    plait_lights lights;
    bool has_post;
    plait_post_desc post;
} settings;

static bool check_object(const json_t *value, const char *const *keys, plait_error *error)
{
    return json_is_object(value) ? check_keys(value, "key", keys, error) : fail(error, "it must be an object: {...}");
}

static bool read_camera(const json_t *object, plait_camera_desc *camera, plait_error *error)
{
    static const char *const keys[] = {"position", "look_at", "up", "fov_y", "tangents", "near", NULL};
    if (!check_object(object, keys, error) || !read_floats(object, "position", 3, camera->position, error))
        return false;
    glm_vec3_add(camera->position, (vec3){0.0f, 0.0f, -1.0f}, camera->look_at);
    if (json_object_get(object, "fov_y") && json_object_get(object, "tangents"))
        return fail(error, "give \"fov_y\" or \"tangents\", not both");
    return read_floats(object, "look_at", 3, camera->look_at, error) &&
           read_floats(object, "up", 3, camera->up, error) &&
           read_float(object, "fov_y", 0.01, 179.0, &camera->fov_y, error) &&
           read_floats(object, "tangents", 4, camera->tangents, error) &&
           read_float(object, "near", 1e-6, 1e6, &camera->near, error) && camera_check(camera, error);
}

static bool read_lights(const json_t *object, plait_lights *lights, plait_error *error)
{
    static const char *const keys[] = {"sun_direction",        "sun_color", "ambient_color", "environment",
                                       "environment_strength", NULL};
    if (!check_object(object, keys, error) || !read_floats(object, "sun_direction", 3, lights->sun_direction, error) ||
        !read_floats(object, "sun_color", 3, lights->sun_color, error) ||
        !read_floats(object, "ambient_color", 3, lights->ambient_color, error))
        return false;
    glm_vec3_normalize(lights->sun_direction);
    return glm_vec3_norm(lights->sun_direction) > 0.5f || fail(error, "\"sun_direction\" points nowhere");
}

/* The scene keeps every environment, because frames in flight may still use an earlier one. */
static bool read_environment(plait_scene *scene, const json_t *object, const char *folder, plait_lights *lights,
                             plait_error *error)
{
    const char *name = NULL;
    float strength = 1.0f;
    if (!read_text(object, "environment", &name, error) ||
        !read_float(object, "environment_strength", 0, 1e6, &strength, error))
        return fail_in(error, "lights");
    if (!name)
        return true;
    char *path = array_reserve(&scene->environments, scene->environments.count + 1, error)
                     ? path_join(folder, name, error)
                     : NULL;
    plait_environment *loaded = path ? environment_load(path, strength, error) : NULL;
    if (!loaded) {
        free(path);
        return fail_in(error, "lights");
    }
    lights->environment = scene->environments.items[scene->environments.count++] = loaded;
    free(scene->environment_path);
    scene->environment_path = path;
    scene->environment_strength = strength;
    return true;
}

static bool read_background(const json_t *list, float color[4], plait_error *error)
{
    color[3] = 1.0f;
    bool valid = unpack_floats(list, 4, color) || unpack_floats(list, 3, color);
    for (int channel = 0; channel < 4; channel++)
        valid = valid && color[channel] >= 0.0f && color[channel] <= 1.0f;
    return valid || fail(error, "\"background\" must be [red, green, blue, alpha], each from 0 to 1");
}

static bool read_settings(const json_t *root, settings *read, plait_error *error)
{
    static const char *const keys[] = {"version", "camera", "background", "lights", "post", "elements", NULL};
    double version = FORMAT_VERSION;
    if (!json_is_object(root))
        return fail(error, "a scene file must be an object: {\"elements\": [...]}");
    if (!read_number(root, "version", 1, 1e9, &version, error))
        return false;
    if (version > FORMAT_VERSION)
        return fail(error, "it is a version %g scene file, and this plait reads up to %d; update plait", version,
                    FORMAT_VERSION);
    if (!check_keys(root, "key", keys, error))
        return false;
    const json_t *camera = json_object_get(root, "camera");
    const json_t *background = json_object_get(root, "background");
    const json_t *lights = json_object_get(root, "lights");
    read->has_camera = camera != NULL;
    read->has_look_at = json_object_get(camera, "look_at") != NULL;
    read->has_background = background != NULL;
    if (camera && !read_camera(camera, &read->camera, error))
        return fail_in(error, "camera");
    if (lights && !read_lights(lights, &read->lights, error))
        return fail_in(error, "lights");
    read->has_post = json_object_get(root, "post") != NULL;
    if (read->has_post && !post_settings_read(json_object_get(root, "post"), &read->post, error))
        return fail_in(error, "post");
    if (!json_is_array(json_object_get(root, "elements")))
        return fail(error, "a scene file needs a list of \"elements\"");
    return !background || read_background(background, read->background, error);
}

static bool read_placement(const json_t *object, plait_placement *placement, plait_error *error)
{
    const json_t *scale = json_object_get(object, "scale");
    if (json_is_number(scale))
        glm_vec3_fill(placement->scale, (float)json_number_value(scale));
    else if (scale && !unpack_floats(scale, 3, placement->scale))
        return fail(error, "\"scale\" must be a number, or a list of 3");
    if (scale && placement->scale[0] == 0.0f)
        return fail(error, "\"scale\" can't be 0");
    const float *turn = placement->rotation;
    if (!read_floats(object, "position", 3, placement->position, error) ||
        !read_floats(object, "rotation", 4, placement->rotation, error))
        return false;
    if (json_object_get(object, "rotation") &&
        fabsf(turn[0]) + fabsf(turn[1]) + fabsf(turn[2]) + fabsf(turn[3]) < 1e-6f)
        return fail(error, "\"rotation\" is a quaternion [x, y, z, w], and can't be all 0; [0, 0, 0, 1] is no turn");
    return scene_check_placement(placement, error);
}

static bool read_crop(const json_t *list, plait_box *crop, plait_error *error)
{
    bool valid = json_array_size(list) == 2 && unpack_floats(json_array_get(list, 0), 3, crop->min) &&
                 unpack_floats(json_array_get(list, 1), 3, crop->max);
    for (int axis = 0; axis < 3; axis++)
        valid = valid && crop->min[axis] <= crop->max[axis];
    return valid || fail(error, "\"crop\" must be [[min x, y, z], [max x, y, z]], with no min above its max");
}

/* Checks or adds an element. Finding its file and its renderer takes a dozen system calls, so `earlier` remembers an
 * element for each way of naming them. */
static bool take_element(plait_scene *scene, const plait_element_desc *desc, bool load, json_t *earlier, int *index,
                         plait_error *error)
{
    bool is_plain = desc->file && !strchr(desc->file, '%') && !desc->process && !desc->python && desc->timeout == 0.0f;
    char *key = is_plain ? format_text(NULL, "%zu %s %d %s %s", strlen(desc->file), desc->file,
                                       desc->renderer ? (int)strlen(desc->renderer) : -1,
                                       desc->renderer ? desc->renderer : "", desc->options ? desc->options : "")
                         : NULL;
    const json_t *same = json_object_get(earlier, key);
    char name[PATH_MAX];
    plait_element_desc first = *desc;
    if (!load)
        sequence_find(&first, name);
    else
        *index = same ? scene_add_loaded(scene, scene->elements.items[json_integer_value(same)].asset, desc, error)
                      : plait_scene_add(scene, desc, error);
    bool done = load ? *index >= 0 : same || asset_check(scene, &first, error);
    if (key && !same)
        json_object_set_new_nocheck(earlier, key, json_integer(*index));
    free(key);
    return done;
}

static bool read_element(plait_scene *scene, const json_t *object, const char *folder, bool load, json_t *earlier,
                         plait_error *error)
{
    static const char *const keys[] = {"file",     "renderer", "options", "layer",   "up",      "position",
                                       "rotation", "scale",    "crop",    "quality", "visible", "fps",
                                       "process",  "python",   "timeout", NULL};
    plait_element_desc desc = {.folder = folder};
    plait_box crop;
    int up = -1;
    bool visible = true;
    if (!check_object(object, keys, error) || !read_text(object, "file", &desc.file, error) ||
        !read_text(object, "renderer", &desc.renderer, error) || !read_text(object, "layer", &desc.layer, error) ||
        !read_choice(object, "up", up_words, &up, error) ||
        !read_float(object, "quality", 0.001, 1.0, &desc.quality, error) ||
        !read_float(object, "fps", 0.001, 100000.0, &desc.fps, error) ||
        !read_flag(object, "process", &desc.process, error) || !read_text(object, "python", &desc.python, error) ||
        !read_float(object, "timeout", 0.001, 1e9, &desc.timeout, error) ||
        !read_flag(object, "visible", &visible, error) || !read_placement(object, &desc.placement, error))
        return false;
    desc.up = up_from_word(up);
    desc.crop = json_object_get(object, "crop") ? &crop : NULL;
    if (desc.crop && !read_crop(json_object_get(object, "crop"), &crop, error))
        return false;
    const json_t *options = json_object_get(object, "options");
    char *options_text = options ? json_dumps(options, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    desc.options = options_text;
    int index = -1;
    bool done = take_element(scene, &desc, load, earlier, &index, error) &&
                (!load || plait_scene_show(scene, index, visible, error));
    free(options_text);
    return done;
}

static bool read_elements(plait_scene *scene, const json_t *list, const char *folder, bool load, plait_error *error)
{
    if (scene->elements.count + json_array_size(list) > PLAIT_MAX_ELEMENTS)
        return fail(error, "a scene holds at most %d elements", PLAIT_MAX_ELEMENTS);
    json_t *earlier = json_object();
    bool done = true;
    for (size_t index = 0; done && index < json_array_size(list); index++)
        done = read_element(scene, json_array_get(list, index), folder, load, earlier, error) ||
               fail_in(error, "elements[%zu]", index);
    json_decref(earlier);
    return done;
}

bool scene_add_text(plait_scene *scene, const char *text, size_t length, const char *folder, plait_error *error)
{
    json_t *root = parse_json(text, length, error);
    if (!root)
        return false;
    settings read = {.lights = scene->lights};
    scene_mark before = scene_mark_now(scene);
    const json_t *elements = json_object_get(root, "elements");
    /* Every element is checked before any is loaded, so that a slip in the last does not wait for the first. */
    bool done = read_settings(root, &read, error) && read_elements(scene, elements, folder, false, error) &&
                read_elements(scene, elements, folder, true, error) &&
                read_environment(scene, json_object_get(root, "lights"), folder, &read.lights, error);
    json_decref(root);
    if (!done) {
        scene_go_back(scene, before);
        if (error)
            error->bad_argument = false;
        return false;
    }
    scene->lights = read.lights;
    if (read.has_camera && !read.has_look_at)
        camera_focus_ahead(scene, &read.camera);
    if (read.has_background)
        plait_scene_set_background(scene, read.background);
    return (!read.has_post || plait_scene_set_post(scene, &read.post, error)) &&
           (!read.has_camera || plait_scene_set_camera(scene, &read.camera, error));
}

bool plait_scene_add_file(plait_scene *scene, const char *path, plait_error *error)
{
    if (registry_named(scene, path) && access(path, F_OK) != 0)
        return plait_scene_add(scene, &(plait_element_desc){.renderer = path, .up = scene->up}, error) >= 0;
    if (!path_ends_with(path, ".json") || registry_accepting(scene, path))
        return plait_scene_add(scene, &(plait_element_desc){.file = path, .up = scene->up}, error) >= 0;
    if (scene->up)
        note(&scene->notes, "%s: a scene file's elements keep their own \"up\"", path);
    size_t length;
    file_log *before = file_log_use(&scene->files);
    char *text = file_read_all(path, MOST_BYTES, &length, error);
    file_log_use(before);
    char *folder = text ? path_folder(path, error) : NULL;
    bool done = folder && scene_add_text(scene, text, length, folder, error);
    free(folder);
    free(text);
    return done || fail_in(error, "%s", path);
}

plait_scene *plait_scene_load(const char *path, plait_error *error)
{
    plait_scene *scene = plait_scene_create(NULL, error);
    if (scene && plait_scene_add_file(scene, path, error))
        return scene;
    plait_scene_destroy(scene);
    return NULL;
}
