/* The files that a viewer's scene came from. When they change, a thread loads a new scene while the old one shows. */
#include "viewer/viewer.h"

#include "base/file.h"
#include "scene/scene.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct sources {
    plait_scene_desc desc;
    text_list inputs;
    bool demo;
    /* Digests of the inputs and of the assets: as they were loaded, and at the last check. */
    uint64_t loaded[2];
    uint64_t seen[2];

    bool loading;
    bool keeps_edits;
    pthread_t loader;
    plait_scene *next;
    plait_error error;
} sources;

static bool is_asset(const plait_scene *scene, const char *path)
{
    for (size_t index = 0; index < scene->assets.count; index++)
        if (scene->assets.items[index]->path && strcmp(scene->assets.items[index]->path, path) == 0)
            return true;
    return false;
}

/* Plug-ins and scripts are loaded again in place, which spares the assets. */
static void take_digests(const sources *self, const plait_scene *scene, uint64_t digests[2])
{
    digests[0] = digests[1] = 0;
    for (size_t index = 0; index < self->inputs.count; index++)
        if (!is_asset(scene, self->inputs.items[index]) && !path_ends_with(self->inputs.items[index], ".so") &&
            !script_path_length(self->inputs.items[index]))
            digests[0] = digest_add(digests[0], file_version(self->inputs.items[index]));
    for (size_t index = 0; index < scene->assets.count; index++)
        if (scene->assets.items[index]->path)
            digests[1] = digest_add(digests[1], file_version(scene->assets.items[index]->path));
}

static void *load(void *context)
{
    sources *self = context;
    self->next = plait_scene_create(&self->desc, &self->error);
    bool done = self->next && (!self->demo || plait_scene_add_demo(self->next, &self->error));
    for (size_t index = 0; done && index < self->inputs.count; index++)
        done = plait_scene_add_file(self->next, self->inputs.items[index], &self->error);
    if (!done) {
        plait_scene_destroy(self->next);
        self->next = NULL;
    }
    return NULL;
}

bool sources_open(plait_viewer *viewer, plait_error *error)
{
    sources *self = viewer->sources = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->desc = (plait_scene_desc){
        .notes = viewer->notes, .adaptive = true, .plugins = viewer->desc.plugins, .up = viewer->desc.up};
    self->demo = viewer->desc.input_count == 0;
    for (int index = 0; index < viewer->desc.input_count; index++)
        if (!text_list_add(&self->inputs, viewer->desc.inputs[index], error))
            return false;
    load(self);
    viewer->scene = self->next;
    if (!viewer->scene)
        return fail(error, "%s", self->error.message);
    take_digests(self, viewer->scene, self->loaded);
    return true;
}

static void cancel_loading(sources *self)
{
    if (!self->loading)
        return;
    pthread_join(self->loader, NULL);
    plait_scene_destroy(self->next);
    self->loading = false;
    self->loaded[1]++;
}

void sources_close(plait_viewer *viewer)
{
    sources *self = viewer->sources;
    if (!self)
        return;
    cancel_loading(self);
    plait_scene_destroy(viewer->scene);
    text_list_free(&self->inputs);
    free(self);
}

const char *sources_first(const plait_viewer *viewer)
{
    return viewer->sources && viewer->sources->inputs.count ? viewer->sources->inputs.items[0] : NULL;
}

void plait_viewer_add_file(plait_viewer *viewer, const char *path)
{
    sources *self = viewer->sources;
    plait_error error;
    if (self)
        cancel_loading(self);
    if (!plait_scene_add_file(viewer->scene, path, &error) || (self && !text_list_add(&self->inputs, path, &error))) {
        note(&viewer->notes, "%s", error.message);
        return;
    }
    if (self)
        take_digests(self, viewer->scene, self->loaded);
    note(&viewer->notes, "added %s", path);
    viewer->edited = true;
    viewer->revision++;
    viewer_disturb(viewer);
}

static void carry_edits(const plait_scene *old, plait_scene *next)
{
    for (int index = 0; index < (int)old->elements.count; index++) {
        const scene_element *element = &old->elements.items[index];
        plait_box crop = scene_upright_box(element, &element->public.crop);
        plait_scene_place(next, index, &element->placement, NULL);
        plait_scene_show(next, index, element->visible, NULL);
        plait_scene_crop(next, index, &crop, NULL);
    }
}

static plait_scene *finish_loading(plait_viewer *viewer)
{
    sources *self = viewer->sources;
    self->loading = false;
    if (!self->next) {
        note(&viewer->notes, "%s; the scene stays as it was", self->error.message);
        return NULL;
    }
    if (self->keeps_edits)
        carry_edits(viewer->scene, self->next);
    viewer->edited &= self->keeps_edits;
    /* The new scene may name other assets. What changed while it was loading must still count as changed. */
    uint64_t now[2];
    take_digests(self, viewer->scene, now);
    if (memcmp(now, self->loaded, sizeof now) == 0)
        take_digests(self, self->next, self->loaded);
    note(&viewer->notes, "loaded the changed files");
    return self->next;
}

plait_scene *sources_check(plait_viewer *viewer)
{
    sources *self = viewer->sources;
    if (self->loading)
        return pthread_tryjoin_np(self->loader, NULL) == 0 ? finish_loading(viewer) : NULL;
    uint64_t now[2];
    take_digests(self, viewer->scene, now);
    /* A file that is still changing is still being written. */
    bool settled = memcmp(now, self->seen, sizeof now) == 0;
    memcpy(self->seen, now, sizeof now);
    if (!settled || memcmp(now, self->loaded, sizeof now) == 0)
        return NULL;
    self->keeps_edits = now[0] == self->loaded[0];
    memcpy(self->loaded, now, sizeof now);
    self->loading = pthread_create(&self->loader, NULL, load, self) == 0;
    return NULL;
}
