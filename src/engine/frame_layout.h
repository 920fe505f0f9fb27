/* What a frame holds, before any of it is given to a device: where each layer can show, and where it is cut. */
#pragma once

#include "base/geometry.h"
#include "layer/cell_grid.h"
#include "scene/scene.h"

/* What every job of a frame is told. */
typedef struct frame_setup {
    int view_count;
    plait_camera cameras[PLAIT_MAX_VIEWS];
    float viewer[3];
    double time;
    uint64_t number;
    bool live;
    bool headset;
    plait_lights lights;
    plait_format format;
} frame_setup;

typedef struct layer_view {
    plait_rect rect;   /* whole tiles, within the view */
    size_t first_area; /* rectangles that hold all its tiles, if it has a mask */
    int area_count;    /* 0 if it has none, and fills `rect` */
    size_t first_mask;
    plait_rect cut_rect; /* around the tiles that are cut */
    size_t first_cut;    /* of a depth for each tile of the view, if any is cut */
    float nearest;
    float farthest;
    size_t element_pixels; /* its elements' rectangles, added up */
} layer_view;

typedef struct layer_layout {
    layer_view views[PLAIT_MAX_VIEWS];
} layer_layout;

/* An element's box as a view sees it, for masks and cuts. */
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
    ARRAY(uint8_t) masks;
    ARRAY(plait_rect) areas;
} frame_layout;

bool frame_setup_views(frame_setup *setup, const plait_view *views, int view_count, plait_error *error);

/* Lays out the layers whose entry in `view_sets` has the bit of `view_set`, calling their elements' `bounds`. */
bool frame_layout_build(frame_layout *layout, const plait_scene *scene, const frame_setup *setup,
                        const uint8_t *view_sets, int view_set, plait_error *error);
void frame_layout_free(frame_layout *layout);

static inline const plait_rect *layer_areas(const frame_layout *layout, const layer_view *part, int *count)
{
    *count = part->area_count ? part->area_count : 1;
    return part->area_count ? &layout->areas.items[part->first_area] : &part->rect;
}

static inline plait_rect view_extent(const plait_camera *camera)
{
    return (plait_rect){0, 0, camera->view.width, camera->view.height};
}

/* `inner` may hold any numbers, as from another process. An empty one is not inside. */
static inline bool rect_is_inside(plait_rect inner, plait_rect outer)
{
    return !rect_is_empty(inner) && inner.x >= outer.x && inner.y >= outer.y &&
           inner.width <= outer.x + outer.width - inner.x && inner.height <= outer.y + outer.height - inner.y;
}

static inline size_t view_tile_count(const plait_camera *camera)
{
    return (size_t)plait_tile_count(camera->view.width) * (size_t)plait_tile_count(camera->view.height);
}
