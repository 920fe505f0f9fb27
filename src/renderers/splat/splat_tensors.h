/* Splats in another library's tensors, and packing them into a model where they are. */
#pragma once

#include "formats/splat_cloud.h"
#include "formats/tensor.h"
#include "renderers/splat/splat_pack.h"

typedef struct splat_tensors {
    tensor means;
    tensor rotations;
    tensor scales;
    tensor opacities;
    tensor harmonics;
    bool plain_colors;
    uint32_t count;
    int degree;
} splat_tensors;

/* With any values, as a file's are. */
PLAIT_INLINE splat splat_tensors_shape(const splat_tensors *source, int64_t index)
{
    splat item;
    for (int axis = 0; axis < 3; axis++) {
        item.position[axis] = tensor_read(&source->means, index, 0, axis);
        item.scale[axis] = tensor_read(&source->scales, index, 0, axis);
    }
    for (int part = 0; part < 4; part++)
        item.rotation[part] = tensor_read(&source->rotations, index, 0, part);
    item.opacity = tensor_read(&source->opacities, index, 0, 0);
    return item;
}

/* `value` counts through the terms' red, green and blue. */
PLAIT_INLINE float splat_tensors_harmonic(const splat_tensors *source, int64_t index, int value)
{
    float number = tensor_read(&source->harmonics, index, value / 3, value % 3);
    return source->plain_colors ? harmonic_from_color(number) : number;
}

/* `words` is its word in the first plane of its chunk. False if it is left out, or is past the end. */
PLAIT_INLINE bool splat_tensors_pack_one(const splat_tensors *source, uint32_t index, uint32_t *words, splat *item,
                                         float *reach)
{
    bool valid = index < source->count;
    if (valid) {
        splat raw = splat_tensors_shape(source, index);
        valid = splat_clean(&raw, item);
    }
    int value_count = 3 * (source->degree + 1) * (source->degree + 1);
    for (int first = 0; first < value_count; first += 2) {
        uint32_t word = 0;
        for (int value = first; valid && value < min_int(first + 2, value_count); value++) {
            float number = splat_tensors_harmonic(source, index, value);
            valid = !isnan(number);
            word |= (uint32_t)splat_pack_harmonic(plait_to_half(plait_clamp(number, -PLAIT_HALF_MAX, PLAIT_HALF_MAX)))
                    << value % 2 * 16;
        }
        words[(SPLAT_PLANE_HARMONICS + first / 2) * SPLAT_CHUNK] = word;
    }
    uint32_t shape[SPLAT_PLANE_HARMONICS] = {0};
    *reach = valid ? splat_pack_shape(item, index, shape) : 0.0f;
    for (int plane = 0; plane < SPLAT_PLANE_HARMONICS; plane++)
        words[plane * SPLAT_CHUNK] = shape[plane];
    return valid;
}

/* A model that is packed again and again. Its chunks' bounds are always on the host. */
typedef struct splat_snapshot {
    splat_model model;
    int gpu;          /* where the planes are, or TENSOR_ON_HOST */
    size_t gpu_bytes; /* allocated there */
    uint64_t version;
} splat_snapshot;

#ifdef __cplusplus
extern "C" {
#endif

bool splat_tensors_open(const plait_splat_tensors *given, splat_tensors *source, plait_error *error);
/* Packs them in their own order, where they are: at once on the host, or in the device's stream. */
bool splat_tensors_pack(const splat_tensors *source, const plait_device *where, uint32_t *planes,
                        splat_chunk_bounds *chunks, plait_error *error);
/* Replaces what the snapshot held. */
bool splat_snapshot_take(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error);
void splat_snapshot_clear(splat_snapshot *self);

/* For those above. The first fills the planes and the chunks of a model whose counts are set. */
bool splat_snapshot_pack_on_gpu(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error);
void splat_snapshot_free_on_gpu(splat_snapshot *self);
bool splat_launch_pack(const splat_tensors *source, uint32_t *planes, splat_chunk_bounds *chunks, void *stream,
                       plait_error *error);
/* Copies the planes to a device's memory, and waits. */
bool splat_snapshot_copy_from_gpu(const splat_snapshot *self, const plait_device *where, void *to, plait_error *error);

#ifdef __cplusplus
}
#endif
