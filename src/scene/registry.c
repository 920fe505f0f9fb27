#include "scene/registry.h"

#include <stdlib.h>

bool plait_scene_add_renderer(plait_scene *scene, const plait_renderer *renderer, plait_error *error)
{
    if (renderer->version != PLAIT_RENDERER_VERSION)
        return fail_argument(error,
                             "the renderer was built for version %d of renderer.h, and this plait has version %d; "
                             "build it again, and start its struct with PLAIT_RENDERER_HEADER",
                             renderer->version, PLAIT_RENDERER_VERSION);
    scene_renderer copy = {.index = (int)scene->renderers.count};
    plait_renderer *callbacks = &copy.callbacks;
    memcpy(callbacks, renderer, renderer->size < sizeof *callbacks ? renderer->size : sizeof *callbacks);
    if (!callbacks->name || !callbacks->render)
        return fail_argument(error, "a renderer needs a `name` and a `render` callback");
    if (callbacks->margin < 0 || callbacks->margin > PLAIT_MAX_VIEW_SIZE)
        return fail_argument(error, "the renderer \"%s\" has a margin of %d", callbacks->name, callbacks->margin);
    for (size_t index = 0; index < scene->renderers.count; index++)
        if (strcmp(scene->renderers.items[index]->callbacks.name, callbacks->name) == 0)
            return fail_argument(error, "the scene already has a renderer named \"%s\"", callbacks->name);
    if (!(callbacks->flags & (PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA)))
        callbacks->flags |= PLAIT_RUNS_ON_CPU;

    scene_renderer *kept = allocate(1, sizeof *kept, error);
    if (!kept || !array_push(&scene->renderers, kept, error)) {
        free(kept);
        return false;
    }
    *kept = copy;
    return true;
}

static const scene_renderer *find_by_name(const plait_scene *scene, const char *name, plait_error *error)
{
    const char **names = allocate(scene->renderers.count + 1, sizeof *names, error);
    if (!names)
        return NULL;
    for (size_t index = 0; index < scene->renderers.count; index++)
        names[index] = scene->renderers.items[index]->callbacks.name;
    int found = find_word("renderer", name, names, error);
    free(names);
    return found < 0 ? NULL : scene->renderers.items[found];
}

const scene_renderer *registry_find(const plait_scene *scene, const char *name, const char *path, plait_error *error)
{
    if (name)
        return find_by_name(scene, name, error);
    if (!path) {
        error_set(error, false, "an element needs a \"file\" or a \"renderer\"");
        return NULL;
    }
    for (size_t index = 0; index < scene->renderers.count; index++) {
        const scene_renderer *renderer = scene->renderers.items[index];
        if (renderer->callbacks.accepts && renderer->callbacks.accepts(path))
            return renderer;
    }
    error_set(error, false, "%s: no renderer opens this kind of file; docs/formats.md lists those that open", path);
    return NULL;
}
