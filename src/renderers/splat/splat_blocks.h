/* A tile on the CPU, as blocks of 4 x 4 pixels that take batches of records. Splats and particles both blend so. */
#pragma once

#include "layer/image.h"
#include "renderers/splat/splat_cpu.h"

enum {
    BLOCK = 4,
    BLOCK_PIXELS = BLOCK * BLOCK,
    STRIPS = PLAIT_TILE / BLOCK,
    BLOCKS = STRIPS * STRIPS,
    BATCH = 32,
    BATCHES_PER_CHECK = 3,
    LISTED_AT_ONCE = 4,
    MOST_PAIRS = BATCH * BLOCKS + LISTED_AT_ONCE,
};

typedef struct __attribute__((aligned(64))) block_sums {
    float transmittance[BLOCK_PIXELS];
    float red[BLOCK_PIXELS];
    float green[BLOCK_PIXELS];
    float blue[BLOCK_PIXELS];
    float depth[BLOCK_PIXELS];
    float x[BLOCK_PIXELS];
    float y[BLOCK_PIXELS];
} block_sums;

typedef struct bit_reader {
    size_t next_word;
    uint64_t bits;
} bit_reader;

/* Returns how many slots it found, and starts loading their records. */
static inline int next_batch(const splat_tile *tile, bit_reader *reader, uint32_t *slots)
{
    int count = 0;
    uint64_t bits = reader->bits;
    size_t next_word = reader->next_word;
    while (count < BATCH) {
        while (!bits && next_word < tile->word_count)
            bits = tile->bits[next_word++];
        if (!bits)
            break;
        slots[count] = tile->entries[(next_word - 1) * 64 + (size_t)__builtin_ctzll(bits)].value;
        __builtin_prefetch(&tile->records[slots[count++]]);
        bits &= bits - 1;
    }
    *reader = (bit_reader){next_word, bits};
    return count;
}

/* The next batch's records load while this one is blended. */
typedef struct tile_reader {
    splat_record records[BATCH];
    bit_reader bits;
    uint32_t slots[BATCH];
    int count; /* of the next batch */
} tile_reader;

/* If the tile has no records, clears it and returns false. */
static inline bool start_reading(const splat_tile *tile, tile_reader *reader)
{
    reader->bits = (bit_reader){0};
    reader->count = next_batch(tile, &reader->bits, reader->slots);
    if (reader->count == 0)
        image_clear_rect(tile->image, tile->area);
    else
        memset(reader->records, 0, sizeof reader->records);
    return reader->count > 0;
}

/* Fills the records, and returns how many are new. */
static inline int read_batch(const splat_tile *tile, tile_reader *reader)
{
    int count = reader->count;
    for (int index = 0; index < count; index++)
        reader->records[index] = tile->records[reader->slots[index]];
    reader->count = next_batch(tile, &reader->bits, reader->slots);
    return count;
}

/* Each pair is lane * BLOCKS + block. Listing them first leaves the loop that blends them no branch to mispredict, so
 * that their latencies overlap. Returns how many there are, and may write LISTED_AT_ONCE more. */
static inline uint32_t list_blocks(int lane, uint64_t mask, uint16_t *pairs)
{
    uint32_t count = (uint32_t)__builtin_popcountll(mask);
    do {
        for (int step = 0; step < LISTED_AT_ONCE; step++, mask &= mask - 1)
            *pairs++ = (uint16_t)(lane * BLOCKS + __builtin_ctzll(mask | 1ull << 63));
    } while (mask);
    return count;
}

/* `masks` has the upper and the lower half of the tile. */
static inline uint32_t list_pairs(const uint32_t masks[2][BATCH], int count, uint64_t open, uint16_t *pairs)
{
    uint32_t pair_count = 0;
    for (int lane = 0; lane < count; lane++)
        pair_count += list_blocks(lane, open & (masks[0][lane] | (uint64_t)masks[1][lane] << 32), &pairs[pair_count]);
    return pair_count;
}

static inline uint64_t still_open(const block_sums *blocks, uint64_t open)
{
    for (uint64_t left = open; left; left &= left - 1) {
        int index = __builtin_ctzll(left);
        /* The sign bits say whether every pixel is below the limit. */
        uint32_t all_below = ~0u;
        KEEP_LOOP
        for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++)
            all_below &= plait_float_bits(blocks[index].transmittance[pixel] - SPLAT_OPAQUE);
        open &= ~((uint64_t)(all_below >> 31) << index);
    }
    return open;
}

static inline void clear_block(block_sums *blocks, int index)
{
    block_sums *block = &blocks[index];
    int left = index % STRIPS * BLOCK;
    int top = index / STRIPS * BLOCK;
    /* In the loop, gcc would join these into one `rep stos`, which takes longer to start than they do to finish. */
    memset(block->red, 0, sizeof block->red);
    memset(block->green, 0, sizeof block->green);
    memset(block->blue, 0, sizeof block->blue);
    memset(block->depth, 0, sizeof block->depth);
    SIMD_LOOP
    for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++) {
        int row = pixel / BLOCK;
        block->transmittance[pixel] = 1.0f;
        block->x[pixel] = (float)(left + pixel % BLOCK);
        block->y[pixel] = (float)(top + row);
    }
}

static inline void clear_blocks(block_sums *blocks)
{
    for (int index = 0; index < BLOCKS; index++)
        clear_block(blocks, index);
}

/* The sums of the view's row `y`: red, green, blue, transmittance and depth. */
static inline void gather_row(const block_sums *blocks, int y, float row[5][PLAIT_TILE])
{
    int first = y % BLOCK * BLOCK;
    for (size_t column = 0; column < STRIPS; column++) {
        const block_sums *block = &blocks[(size_t)(y % PLAIT_TILE / BLOCK * STRIPS) + column];
        memcpy(&row[0][column * BLOCK], &block->red[first], BLOCK * sizeof(float));
        memcpy(&row[1][column * BLOCK], &block->green[first], BLOCK * sizeof(float));
        memcpy(&row[2][column * BLOCK], &block->blue[first], BLOCK * sizeof(float));
        memcpy(&row[3][column * BLOCK], &block->transmittance[first], BLOCK * sizeof(float));
        memcpy(&row[4][column * BLOCK], &block->depth[first], BLOCK * sizeof(float));
    }
}

static inline void store_row(const splat_tile *tile, int y, float row[5][PLAIT_TILE])
{
    int skipped = tile->area.x % PLAIT_TILE;
    plait_span span = {row[0] + skipped, row[1] + skipped, row[2] + skipped, row[3] + skipped, row[4] + skipped};
    plait_store_span(tile->image, tile->area.x, y, span, tile->area.width);
}

static inline void store_tile(const splat_tile *tile, const block_sums *blocks)
{
    for (int y = tile->area.y; y < tile->area.y + tile->area.height; y++) {
        float row[5][PLAIT_TILE];
        gather_row(blocks, y, row);
        for (int x = 0; x < PLAIT_TILE; x++) {
            row[3][x] = 1.0f - row[3][x];
            row[4][x] /= plait_max(row[3][x], 1e-10f);
        }
        store_row(tile, y, row);
    }
}
