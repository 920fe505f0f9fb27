/* The tile codec on the CPU. A tile in memory is an image of PLAIT_TILE squared pixels. */
#pragma once

#include "base/simd.h"
#include "layer/piece.h"

/* Room past a tile's last word, for loads and stores that are wider than what they carry. */
#define TILE_SLACK_WORDS 32

enum {
    BLOCK_ROWS = PLAIT_TILE / CODEC_BLOCK,
};

typedef union __attribute__((aligned(64))) code_plane {
    uint16_t codes[TILE_PIXELS];
    uint64_t block_rows[TILE_PIXELS / CODEC_BLOCK];
} code_plane;

/* Packs `area` of the image, which is inside one tile, and returns its words: 0 if it is empty. `sum` is for the seal.
 */
SIMD_DECLARE(uint32_t, tile_encode, const plait_image *image, plait_rect area, uint32_t *words, uint32_t *sum);

/* Unpacks a packed piece's tile into the image, whose rectangle says which. */
SIMD_DECLARE(tile_contents, tile_decode, const layer_piece *piece, const plait_image *tile);
