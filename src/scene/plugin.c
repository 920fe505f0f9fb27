#include "scene/plugin.h"

#include "base/file.h"
#include "scene/asset.h"
#include "scene/guest.h"
#include "scene/registry.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_BYTES ((size_t)4 << 30)

/* The loader crashes on a library that is still being written. The table of sections comes last. */
static bool is_cut_off(const char *bytes, size_t size)
{
    ElfW(Ehdr) header;
    if (size < sizeof header)
        return true;
    memcpy(&header, bytes, sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           (header.e_shoff > size || (size_t)header.e_shnum * header.e_shentsize > size - header.e_shoff);
}

/* Under its own name, the loader would hand back the earlier version, and `cp` over the file would crash the program.
 */
static void *open_copy(const char *bytes, size_t size)
{
    char *path = format_text(NULL, "%s/plait-plugin-XXXXXX", temporary_folder());
    int descriptor = path ? mkstemp(path) : -1;
    void *library = NULL;
    if (descriptor >= 0) {
        if (write(descriptor, bytes, size) == (ssize_t)size)
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        close(descriptor);
        unlink(path);
    }
    free(path);
    return library;
}

static void *open_library(const char *path, plait_error *error)
{
    size_t size;
    char *bytes = file_read_all(path, MOST_BYTES, &size, error);
    if (!bytes)
        return NULL;
    bool whole = !is_cut_off(bytes, size);
    void *library = whole ? open_copy(bytes, size) : NULL;
    free(bytes);
    if (library)
        return library;
    /* A copy can't find libraries that lie beside the plug-in. Once they are loaded, later copies can. */
    void *earlier = whole ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (earlier)
        dlclose(earlier);
    library = whole && !earlier ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        error_set(error, false, "can't load the plug-in: %s",
                  !whole    ? "the file is cut off"
                  : earlier ? "a second version of it does not load; restart"
                            : dlerror());
    return library;
}

static const plait_renderer *open_renderer(plugin *self, plait_error *error)
{
    if (self->guest)
        return file_log_add(self->path, &self->seen, error) ? &self->guest->stand_in : NULL;
    self->library = open_library(self->path, error);
    __typeof__(plait_plugin) *entry = self->library ? dlsym(self->library, "plait_plugin") : NULL;
    const plait_renderer *renderer = entry ? entry() : NULL;
    if (self->library && !renderer)
        error_set(error, false, "it is no plug-in: it must include <plait/renderer.h> and define plait_plugin()");
    return renderer;
}

/* Takes `started`, which is NULL for a library that is to be loaded here. */
static scene_renderer *load(plait_scene *scene, const char *path, const struct stat *status, guest *started,
                            plait_error *error)
{
    plugin *self = allocate(1, sizeof *self, error);
    if (!self) {
        guest_destroy(started);
        return NULL;
    }
    *self = (plugin){.guest = started, .path = copy_text(path, error), .seen = *status};
    const plait_renderer *renderer = self->path ? open_renderer(self, error) : NULL;
    scene_renderer *kept = renderer ? registry_keep(scene, renderer, error) : NULL;
    if (!kept) {
        plugin_close(self);
        if (error)
            error->bad_argument = false;
        return NULL;
    }
    self->first_index = kept->index;
    kept->plugin = self;
    return kept;
}

void plugin_close(plugin *self)
{
    if (!self)
        return;
    if (self->library)
        dlclose(self->library);
    guest_destroy(self->guest);
    free(self->path);
    free(self);
}

static const scene_renderer *find_or_load(plait_scene *scene, const char *path, const asset_request *request,
                                          plait_error *error)
{
    for (size_t index = 0; index < scene->renderers.count; index++) {
        const scene_renderer *renderer = scene->renderers.items[index];
        const plugin *known = renderer->retired ? NULL : renderer->plugin;
        if (known && (known->guest ? request->is_guest && guest_serves(known->guest, request)
                                   : !request->is_guest && strcmp(known->path, path) == 0))
            return renderer;
    }
    struct stat status;
    guest *started = NULL;
    if (!scene->plugins)
        error_set(error, false,
                  "%s runs code, so it is loaded only with --plugins (from a program: the scene's `plugins`)",
                  request->element.python ? "a script" : "a plug-in");
    else if (stat(path, &status) != 0)
        error_set(error, false, "can't open it: %s", strerror(errno));
    else if (!request->is_guest || (started = guest_create(request, NULL, error)))
        return load(scene, path, &status, started, error);
    return NULL;
}

static char *absolute_path(const char *here, const char *folder, const char *name, plait_error *error)
{
    char *given = path_join(folder, name, error);
    char *path = given ? path_join(here, given, error) : NULL;
    free(given);
    return path;
}

/* A bare name is looked for on the PATH, unless it is an environment's folder. */
static char *find_python(const plait_scene *scene, const char *here, const plait_element_desc *desc, plait_error *error)
{
    char *path = desc->python ? absolute_path(here, desc->folder, desc->python, error) : NULL;
    char *python = !desc->python          ? copy_text(scene->python, error)
                   : !path                ? NULL
                   : path_is_folder(path) ? path_join(path, "bin/python", error)
                                          : copy_text(strchr(desc->python, '/') ? path : desc->python, error);
    free(path);
    return python;
}

const scene_renderer *plugin_find(plait_scene *scene, const plait_element_desc *desc, plait_error *error)
{
    char *here = working_folder(error);
    char *given = path_join(desc->folder, desc->renderer, error);
    char *whole = here && given ? path_join(here, given, error) : NULL;
    char *path = whole ? copy_text(whole, error) : NULL;
    char *file = desc->file ? path_join(desc->folder, desc->file, error) : NULL;
    size_t script_length = path ? script_path_length(path) : 0;
    char *python = script_length ? find_python(scene, here, desc, error) : NULL;
    if (script_length)
        path[script_length] = '\0';
    asset_request request = {-1,
                             scene->adaptive,
                             python || desc->process,
                             here,
                             {file, whole, desc->options, desc->folder, .python = python, .timeout = desc->timeout}};
    const scene_renderer *renderer =
        path && (file || !desc->file) && (python || !script_length) ? find_or_load(scene, path, &request, error) : NULL;
    if (!renderer)
        error_prefix(error, "%s", given ? given : desc->renderer);
    char *texts[] = {here, given, whole, path, file, python};
    for (int index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    return renderer;
}

typedef struct binding {
    const scene_asset *asset;
    void *state;
} binding;

/* All of them, or none. */
static bool move_elements(plait_scene *scene, const scene_renderer *old, const scene_renderer *new, plait_error *error)
{
    if ((old->callbacks.flags ^ new->callbacks.flags) & PLAIT_MERGES)
        return fail(error, "PLAIT_MERGES has changed, which needs a restart");
    binding *bindings = allocate(scene->elements.count, sizeof *bindings, error);
    if (!bindings)
        return false;
    bool done = true;
    for (size_t index = 0; done && index < scene->elements.count; index++) {
        binding *next = &bindings[index];
        if (scene->elements.items[index].asset->renderer != old)
            continue;
        next->asset = asset_acquire_again(scene, scene->elements.items[index].asset, new, error);
        next->state = next->asset ? allocate(1, next->asset->loaded.state_bytes, error) : NULL;
        done = next->state != NULL;
    }
    for (size_t index = 0; index < scene->elements.count; index++)
        if (done && bindings[index].state)
            scene_element_rebind(&scene->elements.items[index], bindings[index].asset, bindings[index].state);
        else
            free(bindings[index].state);
    for (size_t index = 0; done && index < scene->layers.count; index++)
        if (scene->layers.items[index]->renderer == old)
            scene->layers.items[index]->renderer = new;
    free(bindings);
    return done;
}

static bool is_same_version(const struct stat *one, const struct stat *other)
{
    return one->st_ino == other->st_ino && one->st_size == other->st_size &&
           one->st_mtim.tv_sec == other->st_mtim.tv_sec && one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

/* A version that is still loading may never end, so a later one takes its place. */
static bool prepare_latest(guest *self, const struct stat *now)
{
    if (self->is_preparing && !is_same_version(&self->prepared_from, now))
        guest_cancel_successor(self);
    return guest_prepare(self, now);
}

bool plugin_has_successor(const scene_renderer *renderer)
{
    const guest *own = renderer->plugin ? renderer->plugin->guest : NULL;
    return own && own->is_preparing && own->is_prepared && own->successor;
}

static bool reload(plait_scene *scene, scene_renderer *old, plait_error *error)
{
    plugin *source = old->plugin;
    guest *started = NULL;
    if (source->guest) {
        prepare_latest(source->guest, &source->seen);
        started = guest_take_successor(source->guest, &source->seen, error);
    }
    file_log *before = file_log_use(&scene->files);
    scene_renderer *new = started || !source->guest ? load(scene, source->path, &source->seen, started, error) : NULL;
    file_log_use(before);
    if (!new)
        return false;
    new->plugin->first_index = old->plugin->first_index;
    bool done = move_elements(scene, old, new, error);
    scene_renderer *retired = done ? old : new;
    retired->retired = true;
    if (retired->plugin->guest)
        child_end(atomic_exchange(&retired->plugin->guest->spare, NULL));
    return done;
}

/* A file that is missing is about to be written. */
static bool has_changed(const scene_renderer *renderer, struct stat *now)
{
    return renderer->plugin && !renderer->retired && stat(renderer->plugin->path, now) == 0 &&
           !is_same_version(now, &renderer->plugin->seen);
}

bool plait_scene_plugins_changed(const plait_scene *scene)
{
    struct stat now;
    bool changed = false;
    bool is_preparing = false;
    for (size_t index = 0; index < scene->renderers.count; index++) {
        const scene_renderer *renderer = scene->renderers.items[index];
        if (!has_changed(renderer, &now))
            continue;
        changed = true;
        is_preparing |= renderer->plugin->guest && !prepare_latest(renderer->plugin->guest, &now);
    }
    return changed && !is_preparing;
}

int plait_scene_reload_plugins(plait_scene *scene, plait_error *error)
{
    int reloaded = 0;
    for (size_t index = 0, count = scene->renderers.count; index < count; index++) {
        scene_renderer *renderer = scene->renderers.items[index];
        struct stat now;
        if (!has_changed(renderer, &now))
            continue;
        renderer->plugin->seen = now;
        if (!reload(scene, renderer, error)) {
            error_prefix(error, "%s", renderer->plugin->path);
            return -1;
        }
        reloaded++;
    }
    return reloaded;
}
