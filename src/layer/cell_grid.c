#include "layer/cell_grid.h"

#include "base/geometry.h"

#include <stdlib.h>

/* With `items`, fills each cell from its end; without, counts. */
static void visit_cells(cell_grid *grid, const view_rect *item, uint32_t index, uint32_t *items)
{
    plait_rect cells = rect_in_tiles(item->rect, CELL_PIXELS);
    for (int row = cells.y; row < cells.y + cells.height; row++) {
        uint32_t *starts = &grid->starts.items[grid->first_cells[item->view] + row * grid->columns[item->view]];
        for (int column = cells.x; column < cells.x + cells.width; column++)
            if (items)
                items[--starts[column]] = index;
            else
                starts[column]++;
    }
}

bool cell_grid_build(cell_grid *grid, const plait_rect *extents, int view_count, const void *items, size_t item_count,
                     size_t item_bytes, plait_error *error)
{
    int cell_count = 0;
    for (int view = 0; view < view_count; view++) {
        grid->first_cells[view] = cell_count;
        grid->columns[view] = divide_up(extents[view].x + extents[view].width, CELL_PIXELS);
        cell_count += grid->columns[view] * divide_up(extents[view].y + extents[view].height, CELL_PIXELS);
    }
    if (!array_resize(&grid->starts, (size_t)cell_count + 1, error))
        return false;
    memset(grid->starts.items, 0, grid->starts.count * sizeof *grid->starts.items);
    for (size_t index = 0; index < item_count; index++)
        visit_cells(grid, (const view_rect *)((const char *)items + index * item_bytes), 0, NULL);
    size_t total = 0;
    for (int cell = 0; cell <= cell_count; cell++) {
        total += grid->starts.items[cell];
        grid->starts.items[cell] = (uint32_t)total;
    }
    if (total > UINT32_MAX)
        return fail(error, "too many layers overlap in a picture of this size");
    if (!array_resize(&grid->items, total, error))
        return false;
    for (size_t index = item_count; index-- > 0;)
        visit_cells(grid, (const view_rect *)((const char *)items + index * item_bytes), (uint32_t)index,
                    grid->items.items);
    return true;
}

void cell_grid_free(cell_grid *grid)
{
    free(grid->starts.items);
    free(grid->items.items);
}
