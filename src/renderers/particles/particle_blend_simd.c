/* Adds one tile's quads, or blends them front to back.
 *
 * A lane per quad unpacks a batch and finds the blocks of 4 x 4 pixels that each touches; then a lane per pixel draws
 * those blocks alone. Blocks that have turned opaque drop out. The next batch's records load meanwhile.
 *
 * Most of a large count are specks, which would leave most of those lanes idle. When they are added, a lane per speck
 * finds its 3 x 3 weights, and a lane per channel adds them to a picture of their own. */
#include "renderers/particles/particle_lanes.h"
#include "renderers/particles/particle_sums.h"

typedef struct __attribute__((aligned(64))) record_lanes {
    float words[8][BATCH];
    float tints[4][BATCH];
} record_lanes;

typedef struct __attribute__((aligned(64))) quad_lanes {
    float x[BATCH];
    float y[BATCH];
    float cosine[BATCH];
    float sine[BATCH];
    float length[BATCH];
    float width[BATCH];
    float alpha[BATCH];
    float channels[CHANNELS][BATCH];
    int32_t left[BATCH];
    int32_t top[BATCH];
    int32_t right[BATCH];
    int32_t bottom[BATCH];
    uint32_t is_speck[BATCH];
} quad_lanes;

/* Lanes from `count` on repeat the first. */
PLAIT_INLINE void load_batch(const splat_record *stored, uint32_t *slots, int count, record_lanes *restrict lanes)
{
    for (int lane = count; lane < BATCH; lane++)
        slots[lane] = slots[0];
    for (int first = 0; first < BATCH; first += EIGHT) {
        const lane_word *records[EIGHT];
        UNROLL
        for (int lane = 0; lane < EIGHT; lane++)
            records[lane] = (const lane_word *)&stored[slots[first + lane]];
        items_to_planes(records, 0, &lanes->words[0][first], BATCH);
        items_to_planes(records, 4, &lanes->words[4][first], BATCH);
        part_halves(&lanes->words[6][first], &lanes->tints[0][first], &lanes->tints[1][first]);
        part_halves(&lanes->words[7][first], &lanes->tints[2][first], &lanes->tints[3][first]);
    }
}

/* What particle_alpha needs. */
PLAIT_INLINE particle_quad lane_outline(const quad_lanes *lanes, size_t lane)
{
    return (particle_quad){lanes->x[lane],      lanes->y[lane],     lanes->cosine[lane], lanes->sine[lane],
                           lanes->length[lane], lanes->width[lane], lanes->alpha[lane]};
}

/* All ones if it is from 1 to SPECK. */
PLAIT_INLINE uint32_t at_most_speck(int pixels)
{
    return (uint32_t)((-pixels & (pixels - SPECK - 1)) >> 31);
}

PLAIT_INLINE void unpack_batch(const record_lanes *restrict records, const splat_tile *restrict tile, bool square,
                               bool adds, quad_lanes *restrict lanes)
{
    const splat_eye eye = *tile->eye;
    const float(*words)[BATCH] = records->words;
    const float(*tints)[BATCH] = records->tints;
    VECTOR_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        particle_record record = {words[0][lane], words[1][lane], words[2][lane],
                                  words[3][lane], words[4][lane], words[5][lane]};
        particle_tint tint = {{tints[0][lane], tints[1][lane], tints[2][lane]}, tints[3][lane]};
        particle_quad quad = particle_place(record, tint, &eye, tile->area, square, adds);
        lanes->x[lane] = quad.x;
        lanes->y[lane] = quad.y;
        lanes->cosine[lane] = quad.cosine;
        lanes->sine[lane] = quad.sine;
        lanes->length[lane] = quad.length;
        lanes->width[lane] = quad.width;
        lanes->alpha[lane] = quad.alpha;
        lanes->channels[0][lane] = quad.color.x;
        lanes->channels[1][lane] = quad.color.y;
        lanes->channels[2][lane] = quad.color.z;
        lanes->channels[3][lane] = quad.depth;
    }
    VECTOR_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        particle_record record = {words[0][lane], words[1][lane], words[2][lane],
                                  words[3][lane], words[4][lane], words[5][lane]};
        particle_box box = particle_bound(record, lane_outline(lanes, lane), tile->depths, square);
        lanes->left[lane] = box.left;
        lanes->top[lane] = box.top;
        lanes->right[lane] = box.right;
        lanes->bottom[lane] = box.bottom;
        lanes->is_speck[lane] = adds ? at_most_speck(box.right - box.left) & at_most_speck(box.bottom - box.top) : 0;
    }
}

PLAIT_INLINE void add_speck(float (*restrict weights)[BATCH], size_t lane, const float *restrict given,
                            float (*restrict corner)[CHANNELS])
{
#ifdef SIMD_USES_AVX2
    /* Loads and stores bound this, so two of a row's pixels share a vector. */
    const __m256 color = _mm256_broadcast_ps((const __m128 *)given);
    UNROLL
    for (size_t row = 0; row < SPECK; row++) {
        float(*own)[BATCH] = &weights[row * SPECK];
        float(*pixels)[CHANNELS] = &corner[row * SPECK_PITCH];
        __m256 two = _mm256_blend_ps(_mm256_set1_ps(own[0][lane]), _mm256_set1_ps(own[1][lane]), 0xf0);
        _mm256_storeu_ps(pixels[0], _mm256_fmadd_ps(two, color, _mm256_loadu_ps(pixels[0])));
        _mm_store_ps(pixels[2],
                     _mm_fmadd_ps(_mm_set1_ps(own[2][lane]), _mm256_castps256_ps128(color), _mm_load_ps(pixels[2])));
    }
#else
    float color[CHANNELS];
    memcpy(color, given, sizeof color);
    UNROLL
    for (int pixel = 0; pixel < SPECK * SPECK; pixel++) {
        SIMD_LOOP
        for (int channel = 0; channel < CHANNELS; channel++)
            corner[pixel / SPECK * SPECK_PITCH + pixel % SPECK][channel] += weights[pixel][lane] * color[channel];
    }
#endif
}

PLAIT_INLINE void add_specks(const quad_lanes *restrict lanes, uint32_t specks, bool square,
                             float (*restrict sums)[CHANNELS])
{
    float weights[SPECK * SPECK][BATCH];
    uint32_t corners[BATCH];
    VECTOR_LOOP
    for (size_t lane = 0; lane < BATCH; lane++) {
        corners[lane] = (uint32_t)(lanes->top[lane] * SPECK_PITCH + lanes->left[lane]);
        particle_quad quad = lane_outline(lanes, lane);
        UNROLL
        for (int pixel = 0; pixel < SPECK * SPECK; pixel++) {
            int row = pixel / SPECK;
            weights[pixel][lane] = particle_alpha(&quad, (float)lanes->left[lane] + (float)(pixel % SPECK),
                                                  (float)lanes->top[lane] + (float)row, square);
        }
    }
    _Alignas(64) float colors[BATCH][CHANNELS];
    for (int first = 0; first < BATCH; first += EIGHT)
        planes_to_items(&lanes->channels[0][first], BATCH, colors[first], CHANNELS);
    for (; specks; specks &= specks - 1) {
        size_t lane = (size_t)lowest_bit(specks);
        float(*corner)[CHANNELS] = &sums[corners[lane]];
        /* Or gcc works each address out afresh, from the tile's. */
        __asm__("" : "+r"(corner));
        add_speck(weights, lane, colors[lane], corner);
    }
}

PLAIT_INLINE void draw_block(const quad_lanes *restrict lanes, size_t lane, bool square, bool adds,
                             block_sums *restrict block)
{
    particle_quad quad = lane_outline(lanes, lane);
    vector3 color = {lanes->channels[0][lane], lanes->channels[1][lane], lanes->channels[2][lane]};
    float depth = lanes->channels[3][lane];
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

PLAIT_INLINE uint32_t draw_quads(const quad_lanes *restrict lanes, uint32_t quads, uint64_t open, bool square,
                                 bool adds, tile_sums *restrict sums)
{
    _Alignas(64) uint32_t masks[2][BATCH];
    VECTOR_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        particle_box box = {lanes->left[lane], lanes->top[lane], lanes->right[lane], lanes->bottom[lane]};
        masks[0][lane] = particle_box_blocks(box, BLOCK, BLOCK, 0);
        masks[1][lane] = particle_box_blocks(box, BLOCK, BLOCK, PLAIT_TILE / 2);
    }
    uint16_t pairs[MOST_PAIRS];
    uint32_t pair_count = 0;
    uint64_t touched = 0;
    for (; quads; quads &= quads - 1) {
        int lane = lowest_bit(quads);
        uint64_t mask = open & (masks[0][lane] | (uint64_t)masks[1][lane] << 32);
        touched |= mask;
        pair_count += list_blocks(lane, mask, &pairs[pair_count]);
    }
    begin_blocks(sums, touched);
    for (uint32_t pair = 0; pair < pair_count; pair++) {
        /* Or gcc joins two pairs into one loop, which it can then only run in scalars. */
        __asm__ volatile("");
        draw_block(lanes, pairs[pair] / BLOCKS, square, adds, &sums->blocks[pairs[pair] % BLOCKS]);
    }
    return pair_count;
}

PLAIT_INLINE uint32_t draw_batch(const splat_tile *tile, const record_lanes *records, int count, uint64_t open,
                                 bool square, bool adds, tile_sums *sums)
{
    quad_lanes lanes;
    unpack_batch(records, tile, square, adds, &lanes);
    uint32_t specks = 0;
    uint32_t quads = 0;
    KEEP_LOOP
    for (int lane = 0; lane < BATCH; lane++) {
        specks |= (lanes.is_speck[lane] & 1) << lane;
        quads |=
            (uint32_t)((lanes.left[lane] - lanes.right[lane]) & (lanes.top[lane] - lanes.bottom[lane])) >> 31 << lane;
    }
    const uint32_t filled = ~0u >> (BATCH - count);
    quads &= filled & ~specks;
    specks &= filled;
    if (adds && specks) {
        if (!sums->has_specks)
            memset(sums->specks, 0, sizeof sums->specks);
        sums->has_specks = true;
        add_specks(&lanes, specks, square, sums->specks);
    }
    return quads ? draw_quads(&lanes, quads, open, square, adds, sums) : 0;
}

uint32_t SIMD_NAME(particle_blend_tile)(const particle_instance *instance, const splat_tile *tile)
{
    bool square = instance->system.square;
    bool adds = instance->system.adds;
    tile_sums sums;
    sums.drawn = 0;
    sums.has_specks = false;
    bit_reader reader = {0};
    uint32_t slots[BATCH];
    record_lanes records;
    int next_count = next_batch(tile, &reader, slots);
    uint64_t open = splat_blocks_in(tile->area, BLOCK);
    uint32_t work = 0;
    for (int number = 1; next_count > 0 && open; number++) {
        int count = next_count;
        load_batch(tile->records, slots, count, &records);
        next_count = next_batch(tile, &reader, slots);
        work += 2 * BATCH;
        if (adds)
            work += square ? draw_batch(tile, &records, count, open, true, true, &sums)
                           : draw_batch(tile, &records, count, open, false, true, &sums);
        else
            work += square ? draw_batch(tile, &records, count, open, true, false, &sums)
                           : draw_batch(tile, &records, count, open, false, false, &sums);
        if (!adds && number % BATCHES_PER_CHECK == 0)
            open = (open & ~sums.drawn) | still_open(sums.blocks, open & sums.drawn);
    }
    SIMD_NAME(particle_store_tile)(instance, tile, &sums);
    return work;
}
