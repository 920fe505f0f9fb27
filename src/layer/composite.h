/* Per-pixel depth-sorted compositing of any number of layers, on any device. */
#pragma once

#include "base/simd.h"
#include "device/device.h"
#include "layer/composite_math.h"

typedef struct compositor {
    const device *device;
    cell_grid grid;
    ARRAY(char) staging;
    device_buffer lists;
} compositor;

typedef struct composite_desc {
    layer_piece *pieces; /* inside their outputs, and in their format; this sorts them */
    size_t piece_count;
    const plait_image *outputs;
    int view_count;
    float background[4]; /* premultiplied */
} composite_desc;

/* Enqueues on the device, which must be entered. */
bool compositor_run(compositor *self, const composite_desc *desc, plait_error *error);
void compositor_free(compositor *self);

SIMD_DECLARE(void, composite_one_tile, const composite_task *task, int index);
