/* Blends one tile, front to back.
 *
 * The tile's sums stay in the nearest cache, in blocks of 4 x 4 pixels: a vector or two each. Splats arrive in batches.
 * A lane per splat finds the blocks that its ellipse touches; then a lane per pixel blends those blocks alone. Blocks
 * that have turned opaque drop out after each batch. Arithmetic bounds it: about 22 operations for each vector. */
#include "renderers/splat/splat_blocks.h"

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

static uint32_t blend_batch(const batch_lanes *restrict batch, int count, uint64_t open, block_sums *restrict blocks)
{
    uint16_t pairs[MOST_PAIRS];
    uint32_t pair_count = list_pairs(batch->masks, count, open, pairs);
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

uint32_t SIMD_NAME(splat_blend_tile)(const splat_tile *tile)
{
    tile_reader reader;
    if (!start_reading(tile, &reader))
        return 0;
    block_sums blocks[BLOCKS];
    clear_blocks(blocks);
    float first_x = (float)(tile->area.x - tile->area.x % PLAIT_TILE) + 0.5f;
    float first_y = (float)(tile->area.y - tile->area.y % PLAIT_TILE) + 0.5f;
    uint64_t open = splat_blocks_in(tile->area, BLOCK);
    uint32_t work = 0;
    for (int number = 1; reader.count > 0 && open; number++) {
        int count = read_batch(tile, &reader);
        batch_lanes batch;
        prepare_batch(reader.records, first_x, first_y, tile->depths, &batch);
        work += blend_batch(&batch, count, open, blocks) + 2 * BATCH;
        if (batch.depth[count - 1] >= tile->past_depth)
            break;
        if (number % BATCHES_PER_CHECK == 0)
            open = still_open(blocks, open);
    }
    store_tile(tile, blocks);
    return work;
}
