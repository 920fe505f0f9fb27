#include "scene/asset.h"

#include "base/file.h"
#include "base/geometry.h"
#include "base/json_values.h"
#include "base/thread_pool.h"
#include "scene/asset_life.h"
#include "scene/registry.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PLACES_TRIED = 8
};

typedef struct loading {
    plait_load public;
    const plait_scene *scene;
    const scene_renderer *renderer;
    char *path;
    char *real_path;
    json_t *options;
    char *options_text;
} loading;

static const json_t *options_of(const plait_load *load)
{
    return ((const loading *)load)->options;
}

static bool option_number(const plait_load *load, const char *name, double low, double high, double *value,
                          plait_error *error)
{
    return read_number(options_of(load), name, low, high, value, error);
}

static bool option_flag(const plait_load *load, const char *name, bool *value, plait_error *error)
{
    return read_flag(options_of(load), name, value, error);
}

static bool option_text(const plait_load *load, const char *name, const char **value, plait_error *error)
{
    return read_text(options_of(load), name, value, error);
}

static bool option_choice(const plait_load *load, const char *name, const char *const *choices, int *value,
                          plait_error *error)
{
    return read_choice(options_of(load), name, choices, value, error);
}

static const char *subject(const loading *load)
{
    return load->path ? load->path : load->renderer->callbacks.name;
}

static void pass_note(const plait_load *public, const char *text)
{
    const loading *load = (const loading *)public;
    note(&load->scene->notes, "%s: %s", subject(load), text);
}

/* Finds the renderer unless one is given. */
static bool begin_loading(plait_scene *scene, const plait_element_desc *desc, const scene_renderer *renderer,
                          loading *load, plait_error *error)
{
    *load = (loading){.scene = scene};
    plait_element_desc code = *desc;
    /* A plug-in or a script that is given as the file is the renderer. */
    if (!renderer && !desc->renderer && desc->file &&
        (path_ends_with(desc->file, ".so") || script_path_length(desc->file))) {
        code.renderer = desc->file;
        code.file = NULL;
        desc = &code;
    }
    if (desc->file) {
        load->path = path_join(desc->folder, desc->file, error);
        if (!load->path)
            return false;
        load->real_path = realpath(load->path, NULL);
        if (!load->real_path)
            return fail(error, "%s: can't open it: %s", load->path, strerror(errno));
    }
    load->renderer = renderer ? renderer : registry_find(scene, desc, load->path, error);
    if (!load->renderer)
        return false;
    if (!load->path && registry_opens_files(load->renderer))
        return fail(error, "the renderer \"%s\" needs a \"file\"", load->renderer->callbacks.name);
    json_error_t syntax;
    load->options = json_loads(desc->options ? desc->options : "{}", JSON_REJECT_DUPLICATES, &syntax);
    if (!json_is_object(load->options))
        return fail_argument(error, "the options must be a JSON object%s%s", load->options ? "" : ": ",
                             load->options ? "" : syntax.text);
    const char *const *known = load->renderer->callbacks.options;
    return !known || check_keys(load->options, "option", known, error) || fail_in(error, "%s", subject(load));
}

static void end_loading(loading *load)
{
    free(load->path);
    free(load->real_path);
    free(load->options_text);
    json_decref(load->options);
}

bool asset_check(plait_scene *scene, const plait_element_desc *desc, plait_error *error)
{
    loading load;
    file_log *before = file_log_use(&scene->files);
    bool done = begin_loading(scene, desc, NULL, &load, error);
    file_log_use(before);
    end_loading(&load);
    return done;
}

static bool is_unset(const plait_box *box)
{
    for (int axis = 0; axis < 3; axis++)
        if (box->min[axis] != 0.0f || box->max[axis] != 0.0f)
            return false;
    return true;
}

static bool call_load(loading *load, const char *folder, plait_asset *loaded, plait_error *error)
{
    const plait_renderer *renderer = &load->renderer->callbacks;
    if (renderer->load) {
        plait_threads *threads = thread_pool_create(core_count(), error);
        if (!threads)
            return false;
        load->public = (plait_load){.size = sizeof load->public,
                                    .path = load->path,
                                    .folder = folder,
                                    .options = load->options_text,
                                    .threads = threads,
                                    .number = option_number,
                                    .flag = option_flag,
                                    .text = option_text,
                                    .choice = option_choice,
                                    .note = pass_note,
                                    .adaptive = load->scene->adaptive,
                                    .draws_only = load->scene->draws_only};
        plait_error cause = {"the renderer gave no reason"};
        bool done = renderer->load(renderer->user, &load->public, loaded, &cause);
        thread_pool_destroy(threads);
        if (!done)
            return fail(error, "%s: %s", subject(load), cause.message);
    }
    if (!loaded->kind)
        loaded->kind = renderer->name;
    if (is_unset(&loaded->bounds))
        loaded->bounds = box_infinite();
    if (is_unset(&loaded->core))
        loaded->core = loaded->bounds;
    if (is_unset(&loaded->rest))
        loaded->rest = box_infinite();
    return true;
}

static bool log_if_file(void *folder, json_t *name, plait_error *error)
{
    char *path = path_join(folder, json_string_value(name), error);
    struct stat status;
    bool done = path && (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || file_log_add(path, &status, error));
    free(path);
    return done;
}

/* plait does not see what a plug-in opens, so whatever its element names is taken to be needed. */
static bool log_named_files(const loading *load, const char *folder, plait_error *error)
{
    json_t *name = load->path ? json_string_nocheck(load->path) : NULL;
    bool done =
        visit_texts(name, log_if_file, NULL, error) && visit_texts(load->options, log_if_file, (void *)folder, error);
    json_decref(name);
    return done;
}

static void free_description(scene_asset *asset)
{
    char *texts[] = {asset->path, asset->folder, asset->working_folder, asset->options, asset->key};
    for (int index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    json_decref(asset->versions);
}

/* An unloaded asset's, or else a new one. A few tries each time keep the share of unused places small. */
static scene_asset *find_place(plait_scene *scene, plait_error *error)
{
    for (size_t tries = 0; tries < PLACES_TRIED && tries < scene->assets.count; tries++) {
        scene_asset *old = scene->assets.items[scene->asset_cursor++ % scene->assets.count];
        if (!old->life.is_unloaded)
            continue;
        const json_t *known = old->key ? json_object_get(scene->asset_indices, old->key) : NULL;
        if (known && json_integer_value(known) == old->index)
            json_object_del(scene->asset_indices, old->key);
        free_description(old);
        *old = (scene_asset){.index = old->index, .life = {.retired = true, .is_unloaded = true}};
        return old;
    }
    scene_asset *added =
        array_reserve(&scene->assets, scene->assets.count + 1, error) ? allocate(1, sizeof *added, error) : NULL;
    if (!added)
        return NULL;
    *added = (scene_asset){.index = (int)scene->assets.count, .life = {.retired = true, .is_unloaded = true}};
    return scene->assets.items[scene->assets.count++] = added;
}

static scene_asset *load_asset(plait_scene *scene, loading *load, const char *folder, const char *key,
                               plait_error *error)
{
    scene_asset *asset = find_place(scene, error);
    if (!asset)
        return NULL;
    asset->folder = copy_text(folder, error);
    asset->working_folder = working_folder(error);
    asset->key = copy_text(key, error);
    scene->files.versions = asset->versions = json_object();
    bool done = asset->folder && asset->working_folder && asset->key &&
                (!load->real_path || file_versions_add(asset->versions, load->real_path, error)) &&
                (!load->renderer->plugin || log_named_files(load, folder, error)) &&
                call_load(load, folder, &asset->loaded, error);
    scene->files.versions = NULL;
    if (!done)
        return NULL;
    asset->scene = scene;
    asset->renderer = load->renderer;
    asset->path = load->path;
    asset->adaptive = scene->adaptive;
    asset->options = load->options_text;
    asset->life = (asset_life){.hold_count = 1};
    load->path = load->options_text = NULL;
    json_object_set_new_nocheck(scene->asset_indices, key, json_integer(asset->index));
    asset->number = ++scene->asset_change_count;
    return asset;
}

static const scene_asset *acquire(plait_scene *scene, const plait_element_desc *desc, const scene_renderer *renderer,
                                  const char *folder, plait_error *error)
{
    loading load;
    char *key = NULL;
    file_log *before = file_log_use(&scene->files);
    if (begin_loading(scene, desc, renderer, &load, error)) {
        load.options_text = json_dumps(load.options, JSON_COMPACT | JSON_SORT_KEYS);
        /* Options may hold paths, so the same ones from another folder are different. */
        key = format_text(error, "%d %s %s\n%s", load.renderer->index, load.options_text,
                          json_object_size(load.options) ? folder : "", load.real_path ? load.real_path : "");
    }
    scene_asset *asset = NULL;
    if (key) {
        const json_t *known = json_object_get(scene->asset_indices, key);
        asset = known ? scene->assets.items[json_integer_value(known)] : NULL;
        if (!asset || !file_versions_hold(asset->versions) || !asset_revive(asset))
            asset = load_asset(scene, &load, folder, key, error);
    }
    file_log_use(before);
    free(key);
    end_loading(&load);
    return asset;
}

const scene_asset *asset_acquire(plait_scene *scene, const plait_element_desc *desc, plait_error *error)
{
    return acquire(scene, desc, NULL, desc->folder ? desc->folder : "", error);
}

const scene_asset *asset_acquire_found(plait_scene *scene, const plait_element_desc *desc, plait_error *error)
{
    plait_element_desc found = *desc;
    found.folder = desc->file && desc->file[0] != '/' ? NULL : desc->folder;
    return acquire(scene, &found, NULL, desc->folder ? desc->folder : "", error);
}

const scene_asset *asset_acquire_again(plait_scene *scene, const scene_asset *earlier, const scene_renderer *renderer,
                                       plait_error *error)
{
    plait_element_desc desc = {.file = earlier->path, .options = earlier->options};
    return acquire(scene, &desc, renderer, earlier->folder, error);
}

void asset_free(scene_asset *asset)
{
    if (!asset->life.retired)
        asset_let_go(asset);
    free_description(asset);
    free(asset);
}
