#include "scene/registry.h"

#include "adapt/adapt.h"
#include "base/file.h"
#include "scene/plugin.h"

#include <stdlib.h>

/* The caller's struct may be shorter than this build's, or longer. */
static bool read_renderer(const plait_renderer *renderer, plait_renderer *callbacks, plait_error *error)
{
    if (renderer->version != PLAIT_RENDERER_VERSION)
        return fail_argument(error,
                             "the renderer was built for version %d of renderer.h, and this plait has version %d; "
                             "build it again, and start its struct with PLAIT_RENDERER_HEADER",
                             renderer->version, PLAIT_RENDERER_VERSION);
    *callbacks = (plait_renderer){0};
    memcpy(callbacks, renderer, renderer->size < sizeof *callbacks ? renderer->size : sizeof *callbacks);
    if (!callbacks->name || !callbacks->render)
        return fail_argument(error, "a renderer needs a `name` and a `render` callback");
    if (!callbacks->list_stages != !callbacks->run_stage)
        return fail_argument(error, "the renderer \"%s\" needs both `list_stages` and `run_stage`, or neither",
                             callbacks->name);
    if (callbacks->margin < 0 || callbacks->margin > PLAIT_MAX_VIEW_SIZE)
        return fail_argument(error, "the renderer \"%s\" has a margin of %d", callbacks->name, callbacks->margin);
    if (!(callbacks->flags & (PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA)))
        callbacks->flags |= PLAIT_RUNS_ON_CPU;
    return true;
}

/* All but its index. The caller frees its adapter. */
static bool prepare(const plait_renderer *renderer, scene_renderer *made, plait_error *error)
{
    plait_renderer given;
    if (!read_renderer(renderer, &given, error))
        return false;
    *made = (scene_renderer){given};
    if (!renderer_is_limited(&given))
        return true;
    if (!adapt_limited_renderer(&given, &made->callbacks, error))
        return false;
    made->adapter = made->callbacks.user;
    return true;
}

/* Takes the adapter, even on failure. */
static scene_renderer *append(plait_scene *scene, scene_renderer made, plait_error *error)
{
    scene_renderer *added =
        array_reserve(&scene->renderers, scene->renderers.count + 1, error) ? allocate(1, sizeof *added, error) : NULL;
    if (!added) {
        free(made.adapter);
        return NULL;
    }
    *added = made;
    added->index = (int)scene->renderers.count;
    return scene->renderers.items[scene->renderers.count++] = added;
}

scene_renderer *registry_keep(plait_scene *scene, const plait_renderer *renderer, plait_error *error)
{
    scene_renderer made;
    return prepare(renderer, &made, error) ? append(scene, made, error) : NULL;
}

void registry_free(scene_renderer *renderer)
{
    plugin_close(renderer->plugin);
    free(renderer->adapter);
    free(renderer);
}

static bool has_name(const scene_renderer *renderer)
{
    return !renderer->plugin && !renderer->retired;
}

const scene_renderer *registry_named(const plait_scene *scene, const char *name)
{
    for (size_t index = 0; name && index < scene->renderers.count; index++) {
        const scene_renderer *renderer = scene->renderers.items[index];
        if (has_name(renderer) && strcmp(renderer->callbacks.name, name) == 0)
            return renderer;
    }
    return NULL;
}

static scene_renderer *keep_named(plait_scene *scene, const plait_renderer *renderer, plait_error *error)
{
    scene_renderer made;
    if (!prepare(renderer, &made, error))
        return NULL;
    if (registry_named(scene, renderer->name)) {
        free(made.adapter);
        error_set(error, true, "the scene already has a renderer named \"%s\"", renderer->name);
        return NULL;
    }
    /* A removed renderer's place brings its layers and its elements' indices with it, so that those do not pile up. */
    for (size_t index = 0; index < scene->renderers.count; index++) {
        scene_renderer *old = scene->renderers.items[index];
        if (old->retired && !old->plugin && !((old->callbacks.flags ^ made.callbacks.flags) & PLAIT_MERGES)) {
            made.index = old->index;
            *old = made;
            return old;
        }
    }
    return append(scene, made, error);
}

bool plait_scene_add_renderer(plait_scene *scene, const plait_renderer *renderer, plait_error *error)
{
    return keep_named(scene, renderer, error) != NULL;
}

bool plait_scene_remove_renderer(plait_scene *scene, const char *name, plait_error *error)
{
    const scene_renderer *found = registry_named(scene, name);
    if (!found || found->is_built_in)
        return fail_argument(error, "this program has added no renderer named \"%s\"", name ? name : "");
    /* Whatever may still call a renderer holds one of its assets. */
    for (size_t index = 0; index < scene->assets.count; index++) {
        const scene_asset *asset = scene->assets.items[index];
        if (asset->renderer == found && !asset->life.is_unloaded)
            return fail(error, "the renderer \"%s\" %s", name,
                        asset->life.retired ? "is still held by an engine" : "still has an element");
    }
    scene_renderer *place = scene->renderers.items[found->index];
    free(place->adapter);
    *place = (scene_renderer){{.name = "", .flags = found->callbacks.flags}, found->index, .retired = true};
    return true;
}

bool registry_adopt(plait_scene *scene, const plait_renderer *renderer, plait_error *error)
{
    scene_renderer *kept = keep_named(scene, renderer, error);
    if (kept)
        kept->adapter = renderer->user;
    else
        free(renderer->user);
    return kept != NULL;
}

bool plait_scene_add_tensor_renderer(plait_scene *scene, const plait_tensor_renderer *renderer, plait_error *error)
{
    plait_renderer adapted;
    return adapt_tensor_renderer(renderer, &adapted, error) && registry_adopt(scene, &adapted, error);
}

static void report_unknown(const plait_scene *scene, const char *name, plait_error *error)
{
    /* As the Python package names its functions and tensors. */
    if (strchr(name, '#')) {
        error_set(error, false,
                  "the renderer \"%s\" was part of the program that saved this scene; remove its element, or name a "
                  "script in its place, as in \"show.py:mine\"",
                  name);
        return;
    }
    const char **names = allocate(scene->renderers.count + 1, sizeof *names, error);
    if (!names)
        return;
    for (size_t index = 0, count = 0; index < scene->renderers.count; index++)
        if (has_name(scene->renderers.items[index]))
            names[count++] = scene->renderers.items[index]->callbacks.name;
    error_unknown(error, "renderer", name, names);
    free(names);
}

bool registry_opens_files(const scene_renderer *renderer)
{
    return !renderer->plugin && renderer->callbacks.accepts;
}

const scene_renderer *registry_accepting(const plait_scene *scene, const char *path)
{
    for (size_t index = 0; index < scene->renderers.count; index++) {
        const scene_renderer *renderer = scene->renderers.items[index];
        if (registry_opens_files(renderer) && renderer->callbacks.accepts(path))
            return renderer;
    }
    return NULL;
}

const scene_renderer *registry_find(plait_scene *scene, const plait_element_desc *desc, const char *path,
                                    plait_error *error)
{
    const char *name = desc->renderer;
    const scene_renderer *found = name ? registry_named(scene, name) : path ? registry_accepting(scene, path) : NULL;
    if (desc->python && !(name && script_path_length(name)))
        error_set(error, true, "\"python\" is for a renderer that is a script, as in \"avatar.py:make\"");
    else if (found && desc->process && !found->is_built_in)
        error_set(error, true,
                  "\"%s\" is part of this program, so no other process can run it; name a plug-in or a script",
                  found->callbacks.name);
    else if (found)
        return found;
    else if (name && (strchr(name, '/') || path_ends_with(name, ".so") || script_path_length(name)))
        return plugin_find(scene, desc, error);
    else if (name)
        report_unknown(scene, name, error);
    else if (path && path_ends_with(path, ".json"))
        error_set(error, false, "%s: a scene file can't be an element; load it, or give it as another input", path);
    else if (path)
        error_set(error, false, "%s: no renderer opens this kind of file; docs/formats.md lists those that open", path);
    else
        error_set(error, false, "an element needs a \"file\" or a \"renderer\"");
    return NULL;
}
