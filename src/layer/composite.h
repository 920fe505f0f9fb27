/* Per-pixel depth-sorted compositing of any number of layers, on any device. */
#pragma once

#include "base/simd.h"
#include "device/list_upload.h"
#include "layer/composite_math.h"

/* Where a CPU thread holds all of a tile's layers, to sort them at once. */
typedef struct deep_room {
    void *memory;
    int layer_count;
} deep_room;

/* A tile's samples, and a cache line more, so that one pixel's do not all fall into one set of the cache. */
#define DEEP_LAYER_BYTES (TILE_PIXELS * sizeof(sample) + 64)
#define DEEP_LEAST_LAYERS 32
#define DEEP_MOST_LAYERS 1024

typedef struct compositor {
    const device *device;
    cell_grid grid;
    ARRAY(composite_cell) cells[CELL_THIN]; /* by their work; those to be thinned are with the deep */
    list_upload lists;
    device_buffer damaged;
    device_buffer deep_rooms; /* one for each thread */
} compositor;

typedef struct composite_desc {
    layer_piece *pieces; /* inside their outputs, which are whole views, and in their format; this sorts them */
    size_t piece_count;
    const plait_image *outputs;
    int view_count;
    float background[4]; /* premultiplied */
    bool only_covered;   /* cells that no piece touches are left as they are */

    /* With these, the pieces are thinned in place for sending, and the outputs give only the views' sizes. Where they
     * are all the layers that a tile has, the first takes their composite and the rest are cleared. Elsewhere, what an
     * opaque sample hides is cleared. For each tile of each view: how many layers touch it, on all devices. */
    const uint16_t *layer_counts;
} composite_desc;

/* Enqueues on the device, which must be entered. */
bool compositor_run(compositor *self, const composite_desc *desc, plait_error *error);
/* Once the device has finished: fails if a packed tile was refused. */
bool compositor_check(compositor *self, plait_error *error);
void compositor_free(compositor *self);

SIMD_DECLARE(void, composite_one_cell, const composite_task *task, int cell, deep_room room);
