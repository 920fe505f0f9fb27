/* The tile codec on the CPU. A tile in memory is an image of PLAIT_TILE squared pixels. */
#pragma once

#include "base/simd.h"
#include "layer/piece.h"
#include "layer/rice_block.h"

/* Room past a tile's last word, for loads and stores that are wider than what they carry. */
#define TILE_SLACK_WORDS 32

/* One channel's residuals: their low bytes, then their high. */
typedef union __attribute__((aligned(64))) residual_plane {
    uint8_t bytes[2][TILE_PIXELS];
    uint32_t block_rows[2][PLAIT_TILE * BLOCKS_ACROSS];
} residual_plane;

/* The same with a block to a lane. */
typedef struct __attribute__((aligned(64))) block_lanes {
    uint32_t rows[2][CODEC_BLOCK][CODEC_BLOCKS];
} block_lanes;

/* Between the two, in either direction. */
PLAIT_INLINE void move_residuals(residual_plane *plane, block_lanes *lanes, int bits, bool to_lanes)
{
    for (int byte = 0; byte < bits / 8; byte++)
        for (size_t y = 0; y < PLAIT_TILE; y++) {
            uint32_t *in_plane = &plane->block_rows[byte][y * BLOCKS_ACROSS];
            uint32_t *in_lanes = &lanes->rows[byte][y % CODEC_BLOCK][y / CODEC_BLOCK * BLOCKS_ACROSS];
            memcpy(to_lanes ? in_lanes : in_plane, to_lanes ? in_plane : in_lanes, BLOCKS_ACROSS * sizeof(uint32_t));
        }
}

PLAIT_INLINE code_block lane_block(const block_lanes *lanes, int block, int bits)
{
    code_block codes;
    UNROLL
    for (int row = 0; row < CODEC_BLOCK; row++) {
        codes.low[row] = lanes->rows[0][row][block];
        codes.high[row] = bits == 8 ? 0 : lanes->rows[1][row][block];
    }
    return codes;
}

PLAIT_INLINE void set_lane_block(block_lanes *lanes, int block, int bits, code_block codes)
{
    UNROLL
    for (int row = 0; row < CODEC_BLOCK; row++) {
        lanes->rows[0][row][block] = codes.low[row];
        if (bits > 8)
            lanes->rows[1][row][block] = codes.high[row];
    }
}

/* Packs `area` of the image, which is inside one tile, and returns its words: 0 if it is empty. `sum` is for the seal.
 */
SIMD_DECLARE(uint32_t, tile_encode, const plait_image *image, plait_rect area, uint32_t *words, uint32_t *sum);

/* Unpacks a packed piece's tile into the image, whose rectangle says which. */
SIMD_DECLARE(tile_contents, tile_decode, const layer_piece *piece, const plait_image *tile);
