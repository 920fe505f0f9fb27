/* Which rectangles touch each part of a view, so that work on a tile follows what is there and not the whole scene. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

#define CELL_PIXELS 128

typedef struct view_rect {
    plait_rect rect;
    int view;
} view_rect;

typedef struct cell_grid {
    int first_cells[PLAIT_MAX_VIEWS];
    int columns[PLAIT_MAX_VIEWS];
    ARRAY(uint32_t) starts; /* for each cell, and one past the last */
    ARRAY(uint32_t) items;  /* in the order given */
} cell_grid;

#ifdef __cplusplus
extern "C" {
#endif

/* Each item starts with a view_rect, inside its view's extent. */
bool cell_grid_build(cell_grid *grid, const plait_rect *extents, int view_count, const void *items, size_t item_count,
                     size_t item_bytes, plait_error *error);
void cell_grid_free(cell_grid *grid);

#ifdef __cplusplus
}
#endif
