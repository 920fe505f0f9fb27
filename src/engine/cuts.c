#include "engine/cuts.h"

#include "base/geometry.h"

static float box_middle(const view_box *box)
{
    return 0.5f * (box->nearest + box->farthest);
}

/* Of two that overlap, only the deeper is cut. */
static bool lies_inside(const view_box *box, const layer_view *volume)
{
    return box_middle(box) > volume->nearest && box_middle(box) < volume->farthest &&
           box->farthest - box->nearest < volume->farthest - volume->nearest;
}

static bool cut_tiles(frame_layout *layout, layer_view *volume, const plait_camera *camera, plait_rect rect,
                      float depth, plait_error *error)
{
    if (rect_is_empty(volume->cut_rect)) {
        volume->first_cut = layout->cut_depths.count;
        if (!array_resize(&layout->cut_depths, volume->first_cut + view_tile_count(camera), error))
            return false;
        memset(&layout->cut_depths.items[volume->first_cut], 0, view_tile_count(camera) * sizeof(float));
    }
    volume->cut_rect = rect_union(volume->cut_rect, rect);
    plait_rect tiles = rect_in_tiles(rect, PLAIT_TILE);
    for (int row = tiles.y; row < tiles.y + tiles.height; row++) {
        float *depths =
            &layout->cut_depths.items[volume->first_cut + (size_t)(row * plait_tile_count(camera->view.width))];
        for (int column = tiles.x; column < tiles.x + tiles.width; column++)
            depths[column] = depths[column] > 0.0f ? plait_min(depths[column], depth) : depth;
    }
    return true;
}

static bool cut_volume(frame_layout *layout, int layer, int view, const plait_camera *camera, plait_error *error)
{
    const cell_grid *grid = &layout->box_grid;
    layer_view *volume = &layout->layers.items[layer].views[view];
    plait_rect cells = rect_in_tiles(volume->rect, CELL_PIXELS);
    for (int row = cells.y; row < cells.y + cells.height; row++)
        for (int column = cells.x; column < cells.x + cells.width; column++) {
            const uint32_t *starts = &grid->starts.items[grid->first_cells[view] + row * grid->columns[view] + column];
            plait_rect area = rect_intersect(volume->rect, tile_rect(column, row, CELL_PIXELS));
            for (uint32_t item = starts[0]; item < starts[1]; item++) {
                const view_box *box = &layout->boxes.items[grid->items.items[item]];
                if (box->layer == layer || !lies_inside(box, volume))
                    continue;
                plait_rect rect = rect_intersect(area, box->place.rect);
                if (!rect_is_empty(rect) && !cut_tiles(layout, volume, camera, rect, box_middle(box), error))
                    return false;
            }
        }
    return true;
}

bool place_cuts(frame_layout *layout, const plait_scene *scene, const frame_setup *setup, plait_error *error)
{
    if (layout->shown_count < 2)
        return true;
    plait_rect extents[PLAIT_MAX_VIEWS];
    for (int view = 0; view < setup->view_count; view++)
        extents[view] = view_extent(&setup->cameras[view]);
    if (!cell_grid_build(&layout->box_grid, extents, setup->view_count, layout->boxes.items, layout->boxes.count,
                         sizeof(view_box), error))
        return false;
    for (size_t layer = 0; layer < scene->layers.count; layer++) {
        bool can_be_cut = scene->layers.items[layer]->renderer->callbacks.flags & PLAIT_CUTS;
        for (int view = 0; can_be_cut && view < setup->view_count; view++)
            if (!cut_volume(layout, (int)layer, view, &setup->cameras[view], error))
                return false;
    }
    return true;
}
