#include "engine/cuts.h"

#include "base/geometry.h"

/* Trying so many against each volume is quicker than sorting them into cells. */
enum {
    FEW_BOXES = 64
};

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
            depths[column] = (depths[column] > 0.0f) & (depths[column] < depth) ? depths[column] : depth;
    }
    return true;
}

static bool cut_at_box(frame_layout *layout, int layer, const view_box *box, const frame_setup *setup,
                       plait_error *error)
{
    layer_view *volume = &layout->layers.items[layer].views[box->place.view];
    plait_rect rect = rect_intersect(volume->rect, box->place.rect);
    return box->layer == layer || rect_is_empty(rect) || !lies_inside(box, volume) ||
           cut_tiles(layout, volume, &setup->cameras[box->place.view], rect, box_middle(box), error);
}

static bool cut_at_all_boxes(frame_layout *layout, int layer, const frame_setup *setup, plait_error *error)
{
    for (size_t index = 0; index < layout->boxes.count; index++)
        if (!cut_at_box(layout, layer, &layout->boxes.items[index], setup, error))
            return false;
    return true;
}

static bool cut_at_boxes_in_view(frame_layout *layout, int layer, int view, const frame_setup *setup,
                                 plait_error *error)
{
    const cell_grid *grid = &layout->box_grid;
    plait_rect cells = rect_in_tiles(layout->layers.items[layer].views[view].rect, CELL_PIXELS);
    for (int row = cells.y; row < cells.y + cells.height; row++)
        for (int column = cells.x; column < cells.x + cells.width; column++) {
            const uint32_t *starts = &grid->starts.items[grid->first_cells[view] + row * grid->columns[view] + column];
            for (uint32_t item = starts[0]; item < starts[1]; item++) {
                const view_box *box = &layout->boxes.items[grid->items.items[item]];
                bool is_first_shared = max_int(box->place.rect.x / CELL_PIXELS, cells.x) == column &&
                                       max_int(box->place.rect.y / CELL_PIXELS, cells.y) == row;
                if (is_first_shared && !cut_at_box(layout, layer, box, setup, error))
                    return false;
            }
        }
    return true;
}

static bool cut_at_near_boxes(frame_layout *layout, int layer, const frame_setup *setup, plait_error *error)
{
    for (int view = 0; view < setup->view_count; view++)
        if (!cut_at_boxes_in_view(layout, layer, view, setup, error))
            return false;
    return true;
}

bool place_cuts(frame_layout *layout, const plait_scene *scene, const frame_setup *setup, plait_error *error)
{
    if (layout->shown_count < 2)
        return true;
    plait_rect extents[PLAIT_MAX_VIEWS];
    for (int view = 0; view < setup->view_count; view++)
        extents[view] = view_extent(&setup->cameras[view]);
    bool has_few = layout->boxes.count <= FEW_BOXES;
    if (!has_few && !cell_grid_build(&layout->box_grid, extents, setup->view_count, layout->boxes.items,
                                     layout->boxes.count, sizeof(view_box), error))
        return false;
    for (int layer = 0; layer < (int)scene->layers.count; layer++)
        if (scene->layers.items[layer]->renderer->callbacks.flags & PLAIT_CUTS &&
            !(has_few ? cut_at_all_boxes : cut_at_near_boxes)(layout, layer, setup, error))
            return false;
    return true;
}
