/* The bounds of a chunk whose splats a block has made, a thread each. */
#pragma once

#include "device/warp.cuh"
#include "renderers/splat/splat_pack.h"

/* Flips the bits of negative floats, so that they order as integers do. It is its own inverse. */
DEVICE_INLINE int ordered_bits(int bits)
{
    return bits ^ (bits >> 31 & 0x7fffffff);
}

/* All the block's threads call it, once. */
DEVICE_INLINE void store_chunk_bounds(bool valid, const float position[3], float reach, splat_chunk_bounds *bounds)
{
    constexpr int WARPS = SPLAT_CHUNK / WARP;
    constexpr int MEASURES = 7;
    __shared__ int warp_values[MEASURES][WARPS];
    float values[MEASURES] = {-position[0], -position[1], -position[2], position[0], position[1], position[2], reach};
#pragma unroll
    for (int index = 0; index < MEASURES; index++) {
        int most = __reduce_max_sync(ALL_LANES, ordered_bits(__float_as_int(valid ? values[index] : -INFINITY)));
        if (lane_index() == 0)
            warp_values[index][warp_index()] = most;
    }
    __syncthreads();
    if (warp_index() > 0)
        return;
#pragma unroll
    for (int index = 0; index < MEASURES; index++)
        values[index] =
            __int_as_float(ordered_bits(__reduce_max_sync(ALL_LANES, warp_values[index][lane_index() % WARPS])));
    plait_box box = {{-values[0], -values[1], -values[2]}, {values[3], values[4], values[5]}};
    if (lane_index() == 0)
        *bounds = box_is_empty(&box) ? splat_chunk_bounds{} : splat_pack_bounds(&box, values[6]);
}
