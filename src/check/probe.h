/* Calls one element's renderer as an engine would, but into targets that show where it wrote. */
#pragma once

#include "device/device_list.h"
#include "scene/scene.h"

enum {
    PROBE_WIDTH = 192,
    PROBE_HEIGHT = 128,
};

/* A layer as the contract has it, after the conversions that the renderer declares. */
typedef struct picture {
    plait_camera camera;
    plait_rect rect;
    plait_pixel pixels[PROBE_HEIGHT][PROBE_WIDTH]; /* zero outside the rectangle, and where something was wrong */
    int covered;
    int unwritten;
    int outside;
    int not_finite;
    int overfull; /* with an alpha far above 1 */
} picture;

typedef struct probe {
    device_list devices;
    const device *device;
    bool entered;
    const plait_scene *scene;
    const plait_renderer *renderer;
    plait_element element;
    plait_box bounds;
    void *workspace;
    bool attached;
    bool opened;
    device_buffer targets;
    device_buffer on_host; /* the overflow word, poison for the targets, and their contents */
    bool crowds_gpu;       /* see gpu_crowd */
} probe;

/* Opens the list, and gives the first of it that a renderer with those flags runs on. */
const device *probe_open_device(device_list *list, const plait_scene *scene, const char *devices, unsigned flags,
                                plait_error *error);

/* Close it even if this fails. */
bool probe_open(probe *self, const plait_scene *scene, int element, const char *devices, plait_error *error);
void probe_close(probe *self);

/* One or two views of the probe's size, in one job. The rectangle is widened as the renderer declares. */
bool probe_draw(probe *self, const plait_view *views, int view_count, plait_rect rect, picture *pictures,
                plait_error *error);

#define PROBE_WHOLE ((plait_rect){0, 0, PROBE_WIDTH, PROBE_HEIGHT})
