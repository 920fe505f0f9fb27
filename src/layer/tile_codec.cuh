/* How the GPU holds a tile's codes. A warp takes a channel, and each of its lanes a block in the upper half of the tile
 * and one in the lower. */
#pragma once

#include "device/warp.cuh"
#include "layer/piece.h"

/* This pitch puts the blocks of a half warp on different banks. */
constexpr int CODE_PITCH = 40;
constexpr int LANE_BLOCKS = CODEC_BLOCKS / WARP;
constexpr int BLOCKS_ACROSS = PLAIT_TILE / CODEC_BLOCK;

typedef struct __align__(16) code_planes
{
    uint16_t codes[CODEC_CHANNELS][PLAIT_TILE][CODE_PITCH];
}
code_planes;

/* One row of the lane's block in its warp's channel. */
DEVICE_INLINE uint2 &block_row(code_planes *planes, int half, int row)
{
    int block = half * WARP + lane_index();
    return *(uint2 *)&planes
                ->codes[warp_index()][block / BLOCKS_ACROSS * CODEC_BLOCK + row][block % BLOCKS_ACROSS * CODEC_BLOCK];
}
