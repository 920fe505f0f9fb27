/* Copies a decoder's tensors into the mesh renderer's arrays, where they are. */
#pragma once

#include "formats/tensor.h"
#include "renderers/mesh/mesh_texture.h"

typedef enum import_kind {
    IMPORT_VERTICES, /* a row of them */
    IMPORT_TEXELS,
    IMPORT_LEVEL, /* the next mip level, from the one before */
} import_kind;

typedef struct mesh_import {
    import_kind kind;
    int width;
    int height;
    void *output;
    tensor source;
    plait_box bounds;
    const uint32_t *finer;
    int finer_width;
    int finer_height;
} mesh_import;

PLAIT_INLINE void mesh_import_item(const mesh_import *task, int index)
{
    int x = index % task->width;
    int y = index / task->width;
    uint32_t texel = 0xff000000u;
    if (task->kind == IMPORT_VERTICES) {
        for (int axis = 0; axis < 3; axis++)
            ((mesh_position *)task->output)[index].xyz[axis] =
                plait_clamp(tensor_read(&task->source, 0, x, axis), task->bounds.min[axis], task->bounds.max[axis]);
        return;
    }
    if (task->kind == IMPORT_TEXELS) {
        for (int channel = 0; channel < 3; channel++)
            texel |= plait_to_byte(tensor_read(&task->source, y, x, channel)) << 8 * channel;
    } else {
        vector3 sum = vector_fill(0.0f);
        for (int corner = 0; corner < 4; corner++) {
            uint32_t finer = task->finer[min_int(2 * y + corner / 2, task->finer_height - 1) * task->finer_width +
                                         min_int(2 * x + corner % 2, task->finer_width - 1)];
            sum = vector_add_scaled(sum, mesh_decode_color(mesh_texel_color(mesh_split_texel(finer)).rgb), 0.25f);
        }
        sum = mesh_encode_color(sum, false);
        texel |= plait_to_byte(sum.x) | plait_to_byte(sum.y) << 8 | plait_to_byte(sum.z) << 16;
    }
    ((uint32_t *)task->output)[index] = texel;
}

#ifdef __CUDACC__
extern "C"
#endif
    bool
    launch_mesh_import(const mesh_import *task, void *stream, plait_error *error);
