#include "engine/frame_layout.h"

#include "base/geometry.h"
#include "engine/tile_masks.h"
#include "scene/camera.h"

#include <stdlib.h>

/* Antialiasing spreads an edge by a pixel or two. */
#define BOUNDS_MARGIN_PIXELS 3.0f

bool frame_setup_views(frame_setup *setup, const plait_view *views, int view_count, plait_error *error)
{
    if (!views || view_count < 1 || view_count > PLAIT_MAX_VIEWS)
        return fail_argument(error, "a frame has from 1 to %d views, not %d", PLAIT_MAX_VIEWS, views ? view_count : 0);
    setup->view_count = view_count;
    memset(setup->viewer, 0, sizeof setup->viewer);
    for (int view = 0; view < view_count; view++) {
        if (!camera_from_view(&views[view], &setup->cameras[view], error))
            return false;
        for (int axis = 0; axis < 3; axis++)
            setup->viewer[axis] += views[view].position[axis] / (float)view_count;
    }
    return true;
}

static void include_projected(plait_box *seen, const plait_camera *camera, float x, float y, float depth)
{
    float point[3] = {camera->focal[0] * x / depth + camera->center[0],
                      camera->focal[1] * y / depth + camera->center[1], depth};
    box_include(seen, point);
}

/* In pixels and depth: the corners in front of the near plane, and where the edges cross it. */
static plait_box project_box(const plait_camera *camera, const float to_camera[3][4], const plait_box *box)
{
    float near = camera->view.near;
    plait_box seen = box_empty();
    if (box_is_empty(box))
        return seen;
    if (!box_is_finite(box))
        return (plait_box){{-INFINITY, -INFINITY, near}, {INFINITY, INFINITY, INFINITY}};
    float corners[8][3];
    for (int corner = 0; corner < 8; corner++) {
        float point[3];
        box_corner(box, corner, point);
        affine_point(to_camera, point, corners[corner]);
    }
    for (int corner = 0; corner < 8; corner++) {
        const float *front = corners[corner];
        if (front[2] < near)
            continue;
        include_projected(&seen, camera, front[0], front[1], front[2]);
        for (int axis = 0; axis < 3; axis++) {
            const float *back = corners[corner ^ 1 << axis];
            float share = (front[2] - near) / (front[2] - back[2]);
            if (back[2] < near)
                include_projected(&seen, camera, front[0] + share * (back[0] - front[0]),
                                  front[1] + share * (back[1] - front[1]), near);
        }
    }
    return seen;
}

static plait_rect covered_tiles(const plait_camera *camera, const plait_box *seen)
{
    int edges[2][2];
    for (int axis = 0; axis < 2; axis++) {
        float low = plait_clamp(seen->min[axis] - BOUNDS_MARGIN_PIXELS, 0.0f, PLAIT_MAX_VIEW_SIZE);
        float high = plait_clamp(seen->max[axis] + BOUNDS_MARGIN_PIXELS, 0.0f, PLAIT_MAX_VIEW_SIZE);
        edges[0][axis] = (int)low / PLAIT_TILE * PLAIT_TILE;
        edges[1][axis] = plait_tile_count((int)ceilf(high)) * PLAIT_TILE;
    }
    return rect_intersect(rect_from_edges(edges[0][0], edges[0][1], edges[1][0], edges[1][1]), view_extent(camera));
}

static bool lay_out_element(frame_layout *layout, const scene_element *element, const frame_setup *setup,
                            plait_error *error)
{
    const plait_renderer *renderer = &element->asset->renderer->callbacks;
    const plait_asset *asset = &element->asset->loaded;
    plait_box bounds = asset->bounds;
    if (renderer->bounds)
        renderer->bounds(&element->public, &bounds);
    plait_box core = box_intersect(box_intersect(bounds, &asset->core), &element->public.crop);

    for (int view = 0; view < setup->view_count; view++) {
        const plait_camera *camera = &setup->cameras[view];
        float to_camera[3][4];
        affine_multiply(camera->to_camera, element->public.to_world, to_camera);
        plait_box seen = bounds;
        if (renderer->view_bounds)
            renderer->view_bounds(&element->public, camera, &seen);
        seen = project_box(camera, to_camera, &seen);
        plait_rect rect = covered_tiles(camera, &seen);
        if (rect_is_empty(rect))
            continue;
        layer_view *whole = &layout->layers.items[element->layer].views[view];
        whole->rect = rect_union(whole->rect, rect);
        whole->element_pixels += rect_area(rect);
        plait_box core_seen = project_box(camera, to_camera, &core);
        whole->nearest = plait_min(whole->nearest, core_seen.min[2]);
        whole->farthest = plait_max(whole->farthest, core_seen.max[2]);
        view_box box = {{rect, view}, element->layer, core_seen.min[2], core_seen.max[2]};
        if (!array_push(&layout->boxes, box, error))
            return false;
    }
    return true;
}

bool frame_layout_build(frame_layout *layout, const plait_scene *scene, const frame_setup *setup,
                        const uint8_t *view_sets, int view_set, plait_error *error)
{
    if (!array_resize(&layout->layers, scene->layers.count, error))
        return false;
    layout->boxes.count = 0;
    layout->shown_count = 0;
    for (size_t index = 0; index < scene->layers.count; index++) {
        const scene_layer *layer = scene->layers.items[index];
        for (int view = 0; view < PLAIT_MAX_VIEWS; view++)
            layout->layers.items[index].views[view] = (layer_view){.nearest = INFINITY};
        bool shown = false;
        for (size_t member = 0; view_sets[index] >> view_set & 1 && member < layer->elements.count; member++) {
            const scene_element *element = &scene->elements.items[layer->elements.items[member]];
            shown |= element->visible;
            if (element->visible && !lay_out_element(layout, element, setup, error))
                return fail_in(error, "%s", layer->label);
        }
        layout->shown_count += shown;
    }
    layout->cut_depths.count = 0;
    return mask_sparse_layers(layout, setup, error);
}

void frame_layout_free(frame_layout *layout)
{
    free(layout->layers.items);
    free(layout->boxes.items);
    free(layout->cut_depths.items);
    free(layout->masks.items);
    free(layout->areas.items);
    cell_grid_free(&layout->box_grid);
}
