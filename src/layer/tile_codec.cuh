/* How the GPU holds a tile. A team of two warps takes it, and each thread keeps one 4 x 4 block, with all its channels,
 * in registers. */
#pragma once

#include "device/warp.cuh"
#include "layer/piece.h"
#include "layer/rice_block.h"

constexpr int TEAM = CODEC_BLOCKS;
constexpr uint32_t EVEN_BYTES = 0x00ff00ffu;

typedef wire_pixel pixel_row[CODEC_BLOCK];

DEVICE_INLINE int team_member()
{
    return threadIdx.x % TEAM;
}

DEVICE_INLINE int block_left()
{
    return team_member() % BLOCKS_ACROSS * CODEC_BLOCK;
}

DEVICE_INLINE int block_top()
{
    return team_member() / BLOCKS_ACROSS * CODEC_BLOCK;
}

/* ---- Rows of a block in memory ---- */

/* Whether the image is a whole tile whose blocks' rows can each be moved at once. */
DEVICE_INLINE bool has_aligned_rows(const plait_image &tile)
{
    return tile.rect.width == PLAIT_TILE && tile.rect.height == PLAIT_TILE &&
           ((uintptr_t)tile.color % sizeof(uint4) | (uintptr_t)tile.depth % sizeof(uint2) | tile.pitch % CODEC_BLOCK) ==
               0;
}

/* Bits above a depth's own may hold anything. */
template <plait_format FORMAT>
DEVICE_INLINE void load_row(const void *color, const void *depth, uint32_t index, pixel_row &row)
{
    const uint4 *colors = (const uint4 *)((const uint32_t *)color + ((size_t)index << FORMAT));
    uint4 left = colors[0];
    uint4 right = colors[FORMAT];
    uint2 depths = *(const uint2 *)((const uint16_t *)depth + index);
    const uint32_t words[] = {left.x, left.y, left.z, left.w, right.x, right.y, right.z, right.w};
#pragma unroll
    for (int x = 0; x < CODEC_BLOCK; x++)
        row[x] = {{words[x << FORMAT], FORMAT == PLAIT_FORMAT_HALF ? words[2 * x + 1] : 0},
                  (x < 2 ? depths.x : depths.y) >> 16 * (x % 2)};
}

template <plait_format FORMAT>
DEVICE_INLINE void store_row(void *color, void *depth, uint32_t index, const pixel_row &row)
{
    uint4 *colors = (uint4 *)((uint32_t *)color + ((size_t)index << FORMAT));
    if (FORMAT == PLAIT_FORMAT_BYTE) {
        colors[0] = make_uint4(row[0].color[0], row[1].color[0], row[2].color[0], row[3].color[0]);
    } else {
        colors[0] = make_uint4(row[0].color[0], row[0].color[1], row[1].color[0], row[1].color[1]);
        colors[1] = make_uint4(row[2].color[0], row[2].color[1], row[3].color[0], row[3].color[1]);
    }
    *(uint2 *)((uint16_t *)depth + index) =
        make_uint2(__byte_perm(row[0].depth, row[1].depth, 0x5410), __byte_perm(row[2].depth, row[3].depth, 0x5410));
}

/* The thread's block, into a tile that is laid out as a raw one. */
template <plait_format FORMAT>
DEVICE_INLINE void store_raw_block(uint32_t *words, const pixel_row *rows)
{
#pragma unroll
    for (int y = 0; y < CODEC_BLOCK; y++)
        store_row<FORMAT>(words, words + (TILE_PIXELS << FORMAT), (block_top() + y) * PLAIT_TILE + block_left(),
                          rows[y]);
}

/* ---- Terms ----
 *
 * Prediction only adds and subtracts pixels, so it works on whichever words stand for one. At 16 bits those are its
 * channels. At 8 bits two channels share a word, with room for the carries between them: red and blue, each less green,
 * then green and alpha, then depth. */

template <plait_format FORMAT>
constexpr int TERMS = FORMAT == PLAIT_FORMAT_BYTE ? 3 : CODEC_CHANNELS;

/* Whether a term has two channels of 8 bits, rather than one of 16. */
template <plait_format FORMAT>
DEVICE_INLINE bool is_shared(int term)
{
    return FORMAT == PLAIT_FORMAT_BYTE && term < 2;
}

/* Keeps the lower channel of a word from borrowing from the upper, and changes neither. */
template <plait_format FORMAT>
DEVICE_INLINE uint32_t term_bias(int term)
{
    return is_shared<FORMAT>(term) ? 0x400 : 0;
}

DEVICE_INLINE uint32_t both_halves(uint32_t word, int byte)
{
    return __byte_perm(word, 0, 0x4040 + 0x101 * byte);
}

template <plait_format FORMAT>
DEVICE_INLINE channels pixel_terms(wire_pixel pixel)
{
    uint32_t color = pixel.color[0];
    if (FORMAT == PLAIT_FORMAT_BYTE)
        return {{(color & EVEN_BYTES) - both_halves(color, 1), __byte_perm(color, 0, 0x4341), pixel.depth}};
    return {{color, color >> 16, pixel.color[1], pixel.color[1] >> 16, pixel.depth}};
}

template <plait_format FORMAT>
DEVICE_INLINE wire_pixel terms_pixel(channels terms)
{
    const uint32_t *values = terms.values;
    if (FORMAT == PLAIT_FORMAT_BYTE)
        return {{__byte_perm(values[0] + both_halves(values[1], 0), values[1], 0x6240), 0}, values[2]};
    return {{__byte_perm(values[0], values[1], 0x5410), __byte_perm(values[2], values[3], 0x5410)}, values[4]};
}

/* green_shift of the two channels in the first term, plus `offset`. */
DEVICE_INLINE uint32_t term_green_shift(uint32_t red_blue, int offset)
{
    return __dp4a((int)red_blue, 4 * 21 * 0x10001, 4 * 32 + 256 * offset) >> 8;
}

/* The words that hold a row of the term's first bytes, and of its second. */
template <plait_format FORMAT>
DEVICE_INLINE uint32_t &term_row(code_block (&blocks)[CODEC_CHANNELS], int term, int y, int byte)
{
    if (is_shared<FORMAT>(term))
        return blocks[term + 2 * byte].low[y];
    code_block &block = blocks[term + CODEC_CHANNELS - TERMS<FORMAT>];
    return byte ? block.high[y] : block.low[y];
}
