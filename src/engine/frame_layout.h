/* What a frame holds, before any of it is given to a device: where each layer can show, and where it is cut. */
#pragma once

#include "layer/cell_grid.h"
#include "scene/scene.h"

/* What every job of a frame is told. */
typedef struct frame_setup {
    int view_count;
    plait_camera cameras[PLAIT_MAX_VIEWS];
    float viewer[3];
    double time;
    uint64_t number;
    float quality;
    bool headset;
    plait_lights lights;
    plait_format format;
} frame_setup;

typedef struct layer_view {
    plait_rect rect;     /* whole tiles, within the view */
    plait_rect cut_rect; /* around the tiles that are cut */
    size_t first_cut;    /* of a depth for each tile of the view, if any is cut */
    float nearest;
    float farthest;
} layer_view;

typedef struct layer_layout {
    layer_view views[PLAIT_MAX_VIEWS];
} layer_layout;

/* An element's box as a view sees it, for cutting other layers. */
typedef struct view_box {
    view_rect place;
    int layer;
    float nearest;
    float farthest;
} view_box;

typedef struct frame_layout {
    ARRAY(layer_layout) layers; /* one for each of the scene's */
    int shown_count;            /* of layers with a visible element */
    ARRAY(view_box) boxes;
    cell_grid box_grid;
    ARRAY(float) cut_depths;
} frame_layout;

bool frame_setup_views(frame_setup *setup, const plait_view *views, int view_count, plait_error *error);

/* Calls each visible element's `update` and `bounds`. */
bool frame_layout_build(frame_layout *layout, const plait_scene *scene, const frame_setup *setup, plait_error *error);
void frame_layout_free(frame_layout *layout);

static inline plait_rect view_extent(const plait_camera *camera)
{
    return (plait_rect){0, 0, camera->view.width, camera->view.height};
}

static inline size_t view_tile_count(const plait_camera *camera)
{
    return (size_t)plait_tile_count(camera->view.width) * (size_t)plait_tile_count(camera->view.height);
}
