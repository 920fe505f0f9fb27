#include "engine/tile_masks.h"

#include "base/geometry.h"

/* A mask is worth its upkeep if it saves a fifth. */
static bool is_sparse(const layer_view *part)
{
    return 5 * part->element_pixels < 4 * rect_area(part->rect);
}

static void mark_tiles(uint8_t *mask, int columns, plait_rect rect, uint8_t value)
{
    plait_rect tiles = rect_in_tiles(rect, PLAIT_TILE);
    for (int row = tiles.y; row < tiles.y + tiles.height; row++)
        memset(&mask[row * columns + tiles.x], value, (size_t)tiles.width);
}

enum {
    WANTED = 1,
    LISTED = 2,
};

/* Covers the mask with rectangles: each starts as a run along a row, and grows down as far as it can. */
static bool list_areas(frame_layout *layout, layer_view *part, const plait_camera *camera, plait_error *error)
{
    uint8_t *mask = &layout->masks.items[part->first_mask];
    int columns = plait_tile_count(camera->view.width);
    plait_rect tiles = rect_in_tiles(part->rect, PLAIT_TILE);
    part->first_area = layout->areas.count;
    for (int row = tiles.y; row < tiles.y + tiles.height; row++)
        for (int column = tiles.x; column < tiles.x + tiles.width; column++) {
            const uint8_t *corner = &mask[row * columns + column];
            int width = 0;
            int height = 1;
            while (column + width < columns && corner[width] == WANTED)
                width++;
            if (width == 0)
                continue;
            while (row + height < tiles.y + tiles.height &&
                   memcmp(corner, corner + (ptrdiff_t)height * columns, (size_t)width) == 0)
                height++;
            plait_rect area = {column * PLAIT_TILE, row * PLAIT_TILE, width * PLAIT_TILE, height * PLAIT_TILE};
            mark_tiles(mask, columns, area, LISTED);
            if (!array_push(&layout->areas, rect_intersect(area, part->rect), error))
                return false;
            part->area_count++;
        }
    return true;
}

bool mask_sparse_layers(frame_layout *layout, const frame_setup *setup, plait_error *error)
{
    layout->masks.count = layout->areas.count = 0;
    for (layer_layout *layer = layout->layers.items; layer < layout->layers.items + layout->layers.count; layer++)
        for (int view = 0; view < setup->view_count; view++) {
            layer->views[view].first_mask = layout->masks.count;
            size_t end = layout->masks.count + view_tile_count(&setup->cameras[view]);
            if (is_sparse(&layer->views[view]) && !array_extend(&layout->masks, end, error))
                return false;
        }
    if (layout->masks.count == 0)
        return true;
    for (const view_box *box = layout->boxes.items; box < layout->boxes.items + layout->boxes.count; box++) {
        const layer_view *part = &layout->layers.items[box->layer].views[box->place.view];
        if (is_sparse(part))
            mark_tiles(&layout->masks.items[part->first_mask],
                       plait_tile_count(setup->cameras[box->place.view].view.width), box->place.rect, WANTED);
    }
    for (layer_layout *layer = layout->layers.items; layer < layout->layers.items + layout->layers.count; layer++)
        for (int view = 0; view < setup->view_count; view++)
            if (is_sparse(&layer->views[view]) &&
                !list_areas(layout, &layer->views[view], &setup->cameras[view], error))
                return false;
    return true;
}

static void count_tiles(uint16_t *counts, int columns, plait_rect rect)
{
    plait_rect tiles = rect_in_tiles(rect, PLAIT_TILE);
    for (int row = tiles.y; row < tiles.y + tiles.height; row++)
        for (int column = tiles.x; column < tiles.x + tiles.width; column++)
            counts[row * columns + column] += counts[row * columns + column] < UINT16_MAX;
}

bool count_layers(const frame_layout *layout, const frame_setup *setup, layer_count_list *counts, plait_error *error)
{
    counts->count = 0;
    for (int view = 0; view < setup->view_count; view++) {
        size_t first = counts->count;
        size_t end = first + view_tile_count(&setup->cameras[view]);
        int columns = plait_tile_count(setup->cameras[view].view.width);
        if (!array_extend(counts, end, error))
            return false;
        for (size_t layer = 0; layer < layout->layers.count; layer++) {
            const layer_view *part = &layout->layers.items[layer].views[view];
            int area_count;
            const plait_rect *areas = layer_areas(layout, part, &area_count);
            for (int area = 0; area < area_count; area++) {
                count_tiles(&counts->items[first], columns, areas[area]);
                count_tiles(&counts->items[first], columns, rect_intersect(areas[area], part->cut_rect));
            }
        }
    }
    return true;
}
