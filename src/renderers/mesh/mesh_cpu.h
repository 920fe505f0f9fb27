/* The CPU's stages. Visibility sorts triangles into tiles of MESH_BLOCK pixels, then fills each tile in cache. */
#pragma once

#include "base/simd.h"
#include "renderers/mesh/mesh_raster.h"
#include "renderers/mesh/mesh_screen.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#define MESH_TILE_PIXELS (MESH_BLOCK * MESH_BLOCK)
#define MESH_CLUSTERS_PER_TASK 64
#define MESH_LANES 8

/* A triangle in one tile's list. */
typedef struct mesh_binned {
    mesh_triangle triangle;
    uint32_t next; /* from 1; 0 ends the list */
    bool tested;   /* see mesh_tests_fragments */
} mesh_binned;

/* What one thread has sorted. */
typedef struct mesh_bins {
    ARRAY(mesh_binned) entries;
    ARRAY(uint32_t) heads; /* for each tile, of its opaque triangles and of its blended ones */
    bool failed;
    char padding[64]; /* keeps threads off each other's cache lines */
} mesh_bins;

typedef struct mesh_cpu_work {
    const mesh_pass *pass;
    mesh_bins *bins;
    int bin_count;
    plait_rect tiles;
} mesh_cpu_work;

/* The nearest fragment of each pixel. */
typedef struct mesh_tile {
    _Alignas(64) float inverse_depth[MESH_TILE_PIXELS];
    uint32_t triangles[MESH_TILE_PIXELS];
} mesh_tile;

static inline plait_rect mesh_tile_area(const mesh_cpu_work *work, int tile)
{
    return tile_rect(work->tiles.x + tile % work->tiles.width, work->tiles.y + tile / work->tiles.width, MESH_BLOCK);
}

static inline bool mesh_has_triangles(const mesh_cpu_work *work, int list)
{
    for (int thread = 0; thread < work->bin_count; thread++)
        if (work->bins[thread].heads.items[list])
            return true;
    return false;
}

/* Each is a plait_task on a mesh_cpu_work: for some clusters, for a tile, or for a row. */
SIMD_DECLARE(void, mesh_bin_clusters, void *work, int task, int thread);
SIMD_DECLARE(void, mesh_fill_tile, void *work, int tile, int thread);
SIMD_DECLARE(void, mesh_shade_tile, void *work, int tile, int thread);
SIMD_DECLARE(void, mesh_occlusion_row, void *work, int row, int thread);
SIMD_DECLARE(void, mesh_smoothing_row, void *work, int row, int thread);
SIMD_DECLARE(void, mesh_temporal_row, void *work, int row, int thread);

/* The opaque ones. If it `stores`, they also go to the pass's images. */
SIMD_DECLARE(void, mesh_draw_tile, const mesh_cpu_work *work, int index, bool stores, mesh_tile *tile);

/* The nearest blended fragments behind those of `before`, or of all if that is NULL, that nothing opaque hides. False
 * if there are none. */
SIMD_DECLARE(bool, mesh_peel_tile, const mesh_cpu_work *work, int tile, const mesh_tile *before, mesh_tile *layer);

/* By bits, because gcc turns a choice before a store into a masked store, which is slow on some processors. */
PLAIT_INLINE float mesh_choose(bool first, float a, float b)
{
    return plait_bits_float(plait_float_bits(b) ^ ((plait_float_bits(a) ^ plait_float_bits(b)) & -(uint32_t)first));
}

/* What plait_store_span does, but sooner, for channels that are known to lie from 0 to 1. */
static inline void mesh_store_bytes(const float *planes, ptrdiff_t stride, int count, uint32_t *restrict colors,
                                    uint16_t *restrict depths)
{
    for (int x = 0; x < count; x++) {
        uint32_t word = 0;
        UNROLL
        for (int channel = 0; channel < 4; channel++)
            word |= (uint32_t)(int)(planes[channel * stride + x] * 255.0f + 0.5f) << 8 * channel;
        colors[x] = word;
    }
    int x = 0;
#ifdef __F16C__
    for (; x + 8 <= count; x += 8) {
        __m256 depth = _mm256_min_ps(_mm256_max_ps(_mm256_loadu_ps(planes + 4 * stride + x), _mm256_setzero_ps()),
                                     _mm256_set1_ps(PLAIT_HALF_MAX));
        __m256i empty = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)(colors + x)), _mm256_setzero_si256());
        _mm_storeu_si128((__m128i *)(depths + x), _mm256_cvtps_ph(_mm256_andnot_ps(_mm256_castsi256_ps(empty), depth),
                                                                  _MM_FROUND_TO_NEAREST_INT));
    }
#endif
    for (; x < count; x++)
        depths[x] = (uint16_t)(plait_to_half(held_within(planes[4 * stride + x], 0.0f, PLAIT_HALF_MAX)) &
                               -(uint32_t)(colors[x] != 0));
}

/* The part of a row that the target has. */
static inline void mesh_store_planes(const plait_image *target, const float *planes, ptrdiff_t stride, plait_rect row)
{
    plait_rect part = rect_intersect(row, target->rect);
    if (rect_is_empty(part))
        return;
    planes += part.x - row.x;
    if (target->format == PLAIT_FORMAT_BYTE) {
        size_t first = plait_pixel_index(target, part.x, part.y);
        mesh_store_bytes(planes, stride, part.width, (uint32_t *)target->color + first,
                         (uint16_t *)target->depth + first);
        return;
    }
    plait_span span = {planes, planes + stride, planes + 2 * stride, planes + 3 * stride, planes + 4 * stride};
    plait_store_span(target, part.x, part.y, span, part.width);
}
