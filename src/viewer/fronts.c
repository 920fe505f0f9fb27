/* Loading the modules that show a viewer. Each needs libraries that the rest of plait can do without. */
#include "viewer/viewer.h"

#include "base/own_library.h"

#include <dlfcn.h>
#include <stdlib.h>

static const struct {
    const char *file;
    const char *what;
    const char *needs;
} modules[FRONT_COUNT] = {
    {"plait-web.so", "the browser viewer", "libwebsockets and TurboJPEG (libwebsockets-dev, libturbojpeg0-dev)"},
    {"plait-window.so", "a window", "SDL2 (libsdl2-dev)"},
    {"plait-xr.so", "a headset", "the OpenXR and Vulkan loaders (libopenxr-dev, libvulkan-dev)"},
};

/* A module stays loaded: the libraries under it leave threads and handlers behind. */
static const viewer_front *load_module(front_kind kind, plait_error *error)
{
    char *path = path_beside_library(modules[kind].file, error);
    void *module = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    const viewer_front *found = module ? dlsym(module, "plait_front") : NULL;
    if (path && !found)
        error_set(error, false, "%s needs %s, beside libplait, and %s: %s", modules[kind].what, modules[kind].file,
                  modules[kind].needs, dlerror());
    if (found && (strcmp(found->version, PLAIT_VERSION) != 0 || found->viewer_bytes != sizeof(plait_viewer))) {
        error_set(error, false, "%s is from another build of plait; install it again", path);
        found = NULL;
    }
    free(path);
    return found;
}

static bool open_front(plait_viewer *self, front_kind kind, plait_error *error)
{
    const viewer_front *module = load_module(kind, error);
    self->states[kind] = module ? module->open(self, error) : NULL;
    self->fronts[kind] = self->states[kind] ? module : NULL;
    return self->fronts[kind] != NULL;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0];
}

bool viewer_open_fronts(plait_viewer *self, plait_error *error)
{
    plait_viewer_desc *desc = &self->desc;
    if (!desc->web && !desc->window && !desc->headset) {
        plait_error cause;
        if (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) {
            if (open_front(self, FRONT_WINDOW, &cause))
                return true;
            note(&self->user_notes, "%s; using the browser", cause.message);
        }
        desc->web = "";
    }
    return (!desc->web || open_front(self, FRONT_WEB, error)) &&
           (!desc->window || open_front(self, FRONT_WINDOW, error)) &&
           (!desc->headset || open_front(self, FRONT_HEADSET, error));
}

void viewer_close_fronts(plait_viewer *self)
{
    for (int kind = FRONT_COUNT - 1; kind >= 0; kind--)
        if (self->fronts[kind])
            self->fronts[kind]->close(self->states[kind]);
}
