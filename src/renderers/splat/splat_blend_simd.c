/* Blends one tile, front to back.
 *
 * The tile's sums stay in the nearest cache, in blocks of 4 x 4 pixels: a vector or two each. Splats arrive in batches.
 * A lane per splat finds the blocks that its ellipse touches; then a lane per pixel blends those blocks alone. Blocks
 * that have turned opaque drop out after each batch. Arithmetic bounds it: about 22 operations for each vector. */
#include "layer/image.h"
#include "renderers/splat/splat_cpu.h"

enum {
    BLOCK = 4,
    BLOCK_PIXELS = BLOCK * BLOCK,
    STRIPS = PLAIT_TILE / BLOCK,
    BLOCKS = STRIPS * STRIPS,
    BATCH = 32,
    BATCHES_PER_CHECK = 3,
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

typedef struct __attribute__((aligned(64))) batch_lanes {
    float x[BATCH];
    float y[BATCH];
    float shear[BATCH];
    float across[BATCH];
    float along[BATCH];
    float peak[BATCH];
    float red[BATCH];
    float green[BATCH];
    float blue[BATCH];
    float depth[BATCH];
    uint32_t masks[2][BATCH]; /* the upper and the lower half of the tile */
} batch_lanes;

typedef struct bit_reader {
    size_t next_word;
    uint64_t bits;
} bit_reader;

/* Returns how many slots it found, and starts loading their records. */
static int next_batch(const splat_tile *tile, bit_reader *reader, uint32_t *slots)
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

static void prepare_batch(const splat_record *restrict records, float first_x, float first_y, splat_depth_range depths,
                          batch_lanes *restrict batch)
{
    for (int lane = 0; lane < BATCH; lane++) {
        splat_record record = {records[lane].x,         records[lane].y,        records[lane].shear,
                               records[lane].across,    records[lane].along,    records[lane].depth,
                               records[lane].red_green, records[lane].blue_peak};
        splat_ellipse ellipse = splat_record_ellipse(record, first_x, first_y);
        splat_outline outline = splat_trace_outline(ellipse);
        uint32_t upper = 0;
        uint32_t lower = 0;
        UNROLL
        for (int strip = 0; strip < STRIPS / 2; strip++) {
            upper |= splat_strip_mask(ellipse, outline, strip, BLOCK) << strip * STRIPS;
            lower |= splat_strip_mask(ellipse, outline, strip + STRIPS / 2, BLOCK) << strip * STRIPS;
        }
        uint32_t wanted = (record.depth >= depths.low) & (record.depth < depths.end) ? ~0u : 0;
        batch->masks[0][lane] = upper & wanted;
        batch->masks[1][lane] = lower & wanted;
        batch->x[lane] = ellipse.x;
        batch->y[lane] = ellipse.y;
        batch->shear[lane] = ellipse.shear;
        batch->across[lane] = ellipse.across;
        batch->along[lane] = ellipse.along;
        batch->peak[lane] = ellipse.peak;
        batch->red[lane] = plait_from_half(record.red_green);
        batch->green[lane] = plait_from_half(record.red_green >> 16);
        batch->blue[lane] = plait_from_half(record.blue_peak);
        batch->depth[lane] = record.depth;
    }
}

/* Listing the pairs first leaves the loop that blends them no branch to mispredict, so that their latencies overlap. */
static uint32_t blend_batch(const batch_lanes *restrict batch, int count, uint64_t open, block_sums *restrict blocks)
{
    enum {
        LISTED_AT_ONCE = 4
    };
    uint16_t pairs[BATCH * BLOCKS + LISTED_AT_ONCE];
    uint32_t pair_count = 0;
    for (int index = 0; index < count; index++) {
        uint64_t mask = open & (batch->masks[0][index] | (uint64_t)batch->masks[1][index] << 32);
        uint16_t *next = &pairs[pair_count];
        pair_count += (uint32_t)__builtin_popcountll(mask);
        do {
            for (int step = 0; step < LISTED_AT_ONCE; step++, mask &= mask - 1)
                *next++ = (uint16_t)(index * BLOCKS + __builtin_ctzll(mask | 1ull << 63));
        } while (mask);
    }
    for (uint32_t pair = 0; pair < pair_count; pair++) {
        /* Or gcc joins two pairs into one loop, which it can then only run in scalars. */
        __asm__ volatile("");
        size_t index = pairs[pair] / BLOCKS;
        block_sums *block = &blocks[pairs[pair] % BLOCKS];
        splat_ellipse ellipse = {batch->x[index],      batch->y[index],     batch->shear[index],
                                 batch->across[index], batch->along[index], batch->peak[index]};
        plait_pixel color = {batch->red[index], batch->green[index], batch->blue[index], 0.0f, batch->depth[index]};
        SIMD_LOOP
        for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++) {
            float alpha = splat_alpha(splat_level(ellipse, block->x[pixel], block->y[pixel]));
            float weight = alpha * block->transmittance[pixel];
            block->transmittance[pixel] -= weight;
            block->red[pixel] += weight * color.red;
            block->green[pixel] += weight * color.green;
            block->blue[pixel] += weight * color.blue;
            block->depth[pixel] += weight * color.depth;
        }
    }
    return pair_count;
}

static uint64_t still_open(const block_sums *blocks, uint64_t open)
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

static void clear_blocks(block_sums *blocks)
{
    for (int index = 0; index < BLOCKS; index++) {
        block_sums *block = &blocks[index];
        int left = index % STRIPS * BLOCK;
        int top = index / STRIPS * BLOCK;
        SIMD_LOOP
        for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++) {
            int row = pixel / BLOCK;
            block->transmittance[pixel] = 1.0f;
            block->red[pixel] = 0.0f;
            block->green[pixel] = 0.0f;
            block->blue[pixel] = 0.0f;
            block->depth[pixel] = 0.0f;
            block->x[pixel] = (float)(left + pixel % BLOCK);
            block->y[pixel] = (float)(top + row);
        }
    }
}

static void store_tile(const splat_tile *tile, const block_sums *blocks)
{
    int skipped = tile->area.x % PLAIT_TILE;
    for (int y = tile->area.y; y < tile->area.y + tile->area.height; y++) {
        float row[5][PLAIT_TILE];
        int first = y % BLOCK * BLOCK;
        for (size_t column = 0; column < STRIPS; column++) {
            const block_sums *block = &blocks[(size_t)(y % PLAIT_TILE / BLOCK * STRIPS) + column];
            memcpy(&row[0][column * BLOCK], &block->red[first], BLOCK * sizeof(float));
            memcpy(&row[1][column * BLOCK], &block->green[first], BLOCK * sizeof(float));
            memcpy(&row[2][column * BLOCK], &block->blue[first], BLOCK * sizeof(float));
            memcpy(&row[3][column * BLOCK], &block->transmittance[first], BLOCK * sizeof(float));
            memcpy(&row[4][column * BLOCK], &block->depth[first], BLOCK * sizeof(float));
        }
        for (int x = 0; x < PLAIT_TILE; x++) {
            row[3][x] = 1.0f - row[3][x];
            row[4][x] /= plait_max(row[3][x], 1e-10f);
        }
        plait_span span = {row[0] + skipped, row[1] + skipped, row[2] + skipped, row[3] + skipped, row[4] + skipped};
        plait_store_span(tile->image, tile->area.x, y, span, tile->area.width);
    }
}

uint32_t SIMD_NAME(splat_blend_tile)(const splat_tile *tile)
{
    bit_reader reader = {0};
    uint32_t slots[BATCH];
    int count = next_batch(tile, &reader, slots);
    if (count == 0) {
        image_clear_rect(tile->image, tile->area);
        return 0;
    }
    block_sums blocks[BLOCKS];
    clear_blocks(blocks);
    splat_record records[BATCH] = {{0}};
    float first_x = (float)(tile->area.x - tile->area.x % PLAIT_TILE) + 0.5f;
    float first_y = (float)(tile->area.y - tile->area.y % PLAIT_TILE) + 0.5f;
    uint64_t open = splat_blocks_in(tile->area, BLOCK);
    uint32_t work = 0;
    for (int number = 1; count > 0 && open; number++) {
        for (int index = 0; index < count; index++)
            records[index] = tile->records[slots[index]];
        int next_count = next_batch(tile, &reader, slots);
        batch_lanes batch;
        prepare_batch(records, first_x, first_y, tile->depths, &batch);
        work += blend_batch(&batch, count, open, blocks) + 2 * BATCH;
        if (number % BATCHES_PER_CHECK == 0)
            open = still_open(blocks, open);
        count = next_count;
    }
    store_tile(tile, blocks);
    return work;
}
