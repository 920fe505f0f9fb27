/* Adds one tile's quads, or blends them front to back.
 *
 * A lane per quad unpacks a batch and finds the blocks of 4 x 4 pixels that each touches; then a lane per pixel draws
 * those blocks alone. Blocks that have turned opaque drop out.
 *
 * Most of a large count are specks, which would leave most of those lanes idle. When they are added, a lane per speck
 * finds its 3 x 3 weights, and a lane per channel adds them to a picture of their own. */
#include "renderers/particles/particle_cpu.h"
#include "renderers/splat/splat_blocks.h"

enum {
    SPECK = 3,
    SPECK_PITCH = PLAIT_TILE + SPECK - 1,
    CHANNELS = 4, /* red, green, blue and depth */
};

typedef struct __attribute__((aligned(64))) tile_sums {
    block_sums blocks[BLOCKS];
    float specks[SPECK_PITCH * SPECK_PITCH][CHANNELS];
} tile_sums;

typedef struct __attribute__((aligned(64))) quad_lanes {
    float x[BATCH];
    float y[BATCH];
    float cosine[BATCH];
    float sine[BATCH];
    float length[BATCH];
    float width[BATCH];
    float alpha[BATCH];
    float channels[BATCH][CHANNELS];
    uint32_t masks[2][BATCH]; /* 0 for a speck */
    int32_t left[BATCH];
    int32_t top[BATCH];
    uint32_t is_speck[BATCH];
} quad_lanes;

/* As eight words of one type, which gcc then transposes in vectors. */
PLAIT_INLINE particle_record load_record(const splat_record *stored)
{
    typedef uint32_t __attribute__((may_alias)) word;
    const word *words = (const word *)stored;
    return (particle_record){plait_bits_float(words[0]),
                             plait_bits_float(words[1]),
                             plait_bits_float(words[2]),
                             plait_bits_float(words[3]),
                             plait_bits_float(words[4]),
                             plait_bits_float(words[5]),
                             words[6],
                             words[7]};
}

/* All ones if it is from 1 to SPECK. */
PLAIT_INLINE uint32_t at_most_speck(int pixels)
{
    return (uint32_t)((-pixels & (pixels - SPECK - 1)) >> 31);
}

PLAIT_INLINE void unpack_batch(const splat_record *restrict records, const splat_tile *restrict tile, bool square,
                               bool adds, quad_lanes *restrict lanes)
{
    splat_eye eye = *tile->eye;
    VECTOR_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        particle_record record = load_record(&records[lane]);
        particle_quad quad = particle_unpack(record, &eye, tile->area, square, adds);
        particle_box box = particle_bound(record, quad, tile->depths, square);
        uint32_t is_speck = adds ? at_most_speck(box.right - box.left) & at_most_speck(box.bottom - box.top) : 0;
        lanes->masks[0][lane] = particle_box_blocks(box, BLOCK, BLOCK, 0) & ~is_speck;
        lanes->masks[1][lane] = particle_box_blocks(box, BLOCK, BLOCK, PLAIT_TILE / 2) & ~is_speck;
        lanes->left[lane] = box.left;
        lanes->top[lane] = box.top;
        lanes->is_speck[lane] = is_speck;
        lanes->x[lane] = quad.x;
        lanes->y[lane] = quad.y;
        lanes->cosine[lane] = quad.cosine;
        lanes->sine[lane] = quad.sine;
        lanes->length[lane] = quad.length;
        lanes->width[lane] = quad.width;
        lanes->alpha[lane] = quad.alpha;
        lanes->channels[lane][0] = quad.color.x;
        lanes->channels[lane][1] = quad.color.y;
        lanes->channels[lane][2] = quad.color.z;
        lanes->channels[lane][3] = quad.depth;
    }
}

/* What particle_alpha needs. */
PLAIT_INLINE particle_quad lane_outline(const quad_lanes *lanes, size_t lane)
{
    return (particle_quad){lanes->x[lane],      lanes->y[lane],     lanes->cosine[lane], lanes->sine[lane],
                           lanes->length[lane], lanes->width[lane], lanes->alpha[lane]};
}

PLAIT_INLINE void add_specks(const quad_lanes *restrict lanes, uint32_t specks, bool square,
                             float (*restrict sums)[CHANNELS])
{
    float weights[SPECK * SPECK][BATCH];
    VECTOR_LOOP
    for (size_t lane = 0; lane < BATCH; lane++) {
        particle_quad quad = lane_outline(lanes, lane);
        UNROLL
        for (int pixel = 0; pixel < SPECK * SPECK; pixel++) {
            int row = pixel / SPECK;
            weights[pixel][lane] = particle_alpha(&quad, (float)lanes->left[lane] + (float)(pixel % SPECK),
                                                  (float)lanes->top[lane] + (float)row, square);
        }
    }
    for (; specks; specks &= specks - 1) {
        int lane = lowest_bit(specks);
        float(*corner)[CHANNELS] = &sums[lanes->top[lane] * SPECK_PITCH + lanes->left[lane]];
        UNROLL
        for (int pixel = 0; pixel < SPECK * SPECK; pixel++) {
            SIMD_LOOP
            for (int channel = 0; channel < CHANNELS; channel++)
                corner[pixel / SPECK * SPECK_PITCH + pixel % SPECK][channel] +=
                    weights[pixel][lane] * lanes->channels[lane][channel];
        }
    }
}

PLAIT_INLINE void draw_block(const quad_lanes *restrict lanes, size_t lane, bool square, bool adds,
                             block_sums *restrict block)
{
    particle_quad quad = lane_outline(lanes, lane);
    vector3 color = vector_load(lanes->channels[lane]);
    float depth = lanes->channels[lane][3];
    SIMD_LOOP
    for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++) {
        float weight = particle_alpha(&quad, block->x[pixel], block->y[pixel], square);
        if (!adds) {
            weight *= block->transmittance[pixel];
            block->transmittance[pixel] -= weight;
        }
        block->red[pixel] += weight * color.x;
        block->green[pixel] += weight * color.y;
        block->blue[pixel] += weight * color.z;
        block->depth[pixel] += weight * depth;
    }
}

PLAIT_INLINE uint32_t draw_batch(const splat_tile *tile, const splat_record *records, int count, uint64_t open,
                                 bool square, bool adds, tile_sums *sums)
{
    quad_lanes lanes;
    unpack_batch(records, tile, square, adds, &lanes);
    uint32_t specks = 0;
    uint32_t any_blocks = 0;
    KEEP_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        specks |= (lanes.is_speck[lane] & 1) << lane;
        any_blocks |= lanes.masks[0][lane] | lanes.masks[1][lane];
    }
    if (adds && specks)
        add_specks(&lanes, specks & ~0u >> (BATCH - count), square, sums->specks);
    uint16_t pairs[MOST_PAIRS];
    uint32_t pair_count = any_blocks ? list_pairs(lanes.masks, count, open, pairs) : 0;
    for (uint32_t pair = 0; pair < pair_count; pair++) {
        /* Or gcc joins two pairs into one loop, which it can then only run in scalars. */
        __asm__ volatile("");
        draw_block(&lanes, pairs[pair] / BLOCKS, square, adds, &sums->blocks[pairs[pair] % BLOCKS]);
    }
    return pair_count;
}

PLAIT_INLINE void store_sums(const particle_instance *instance, const splat_tile *tile, const tile_sums *sums,
                             bool adds)
{
    const float depths[2] = {instance->depths[0], instance->depths[1]};
    /* All the rows first: a wide load stalls on narrow stores that are still on their way. */
    float rows[PLAIT_TILE][5][PLAIT_TILE];
    for (int line = 0; line < tile->area.height; line++)
        gather_row(sums->blocks, tile->area.y + line, rows[line]);
    for (int line = 0; line < tile->area.height; line++) {
        float(*row)[PLAIT_TILE] = rows[line];
        const float *specks = sums->specks[(size_t)((tile->area.y + line) % PLAIT_TILE) * SPECK_PITCH];
        VECTOR_LOOP
        for (size_t x = 0; x < PLAIT_TILE; x++) {
            vector3 color = {row[0][x], row[1][x], row[2][x]};
            float depth = row[4][x];
            if (adds) {
                color = vector_add(color, vector_load(&specks[x * CHANNELS]));
                depth += specks[x * CHANNELS + 3];
            }
            plait_pixel pixel = particle_finish(depths, color, row[3][x], depth, adds);
            row[0][x] = pixel.red;
            row[1][x] = pixel.green;
            row[2][x] = pixel.blue;
            row[3][x] = pixel.alpha;
            row[4][x] = pixel.depth;
        }
        store_row(tile, tile->area.y + line, row);
    }
}

uint32_t SIMD_NAME(particle_blend_tile)(const particle_instance *instance, const splat_tile *tile)
{
    bool square = instance->system.square;
    bool adds = instance->system.adds;
    tile_reader reader;
    if (!start_reading(tile, &reader))
        return 0;
    tile_sums sums;
    clear_blocks(sums.blocks);
    if (adds)
        memset(sums.specks, 0, sizeof sums.specks);
    uint64_t open = splat_blocks_in(tile->area, BLOCK);
    uint32_t work = 0;
    for (int number = 1; reader.count > 0 && open; number++) {
        int count = read_batch(tile, &reader);
        const splat_record *records = reader.records;
        work += 2 * BATCH;
        if (adds)
            work += square ? draw_batch(tile, records, count, open, true, true, &sums)
                           : draw_batch(tile, records, count, open, false, true, &sums);
        else
            work += square ? draw_batch(tile, records, count, open, true, false, &sums)
                           : draw_batch(tile, records, count, open, false, false, &sums);
        if (!adds && number % BATCHES_PER_CHECK == 0)
            open = still_open(sums.blocks, open);
    }
    if (adds)
        store_sums(instance, tile, &sums, true);
    else
        store_sums(instance, tile, &sums, false);
    return work;
}
