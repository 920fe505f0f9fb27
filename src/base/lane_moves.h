/* Moves between records and lanes, eight items at a time. gcc finds slow forms of these or none, so they are written
 * out for AVX2. */
#pragma once

#include "base/simd.h"

#if defined(__AVX2__) && !defined(SIMD_SCALAR)
#define SIMD_USES_AVX2
#include <immintrin.h>
#endif

enum {
    EIGHT = 8
};

/* A float, or other bits. */
typedef float __attribute__((may_alias)) lane_word;

#ifdef SIMD_USES_AVX2
/* In each half of the vectors. */
PLAIT_INLINE void transpose_fours(__m256 rows[4])
{
    const __m256 pairs[4] = {_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]),
                             _mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
    rows[0] = _mm256_shuffle_ps(pairs[0], pairs[1], 0x44);
    rows[1] = _mm256_shuffle_ps(pairs[0], pairs[1], 0xee);
    rows[2] = _mm256_shuffle_ps(pairs[2], pairs[3], 0x44);
    rows[3] = _mm256_shuffle_ps(pairs[2], pairs[3], 0xee);
}
#endif

/* Four words of each item, from `first` on, go to four planes that lie `pitch` apart. */
PLAIT_INLINE void items_to_planes(const lane_word *const items[EIGHT], size_t first, lane_word *restrict planes,
                                  size_t pitch)
{
#ifdef SIMD_USES_AVX2
    __m256 rows[4];
    UNROLL
    for (size_t row = 0; row < 4; row++)
        rows[row] = _mm256_loadu2_m128(items[row + 4] + first, items[row] + first);
    transpose_fours(rows);
    UNROLL
    for (size_t row = 0; row < 4; row++)
        _mm256_storeu_ps(planes + row * pitch, rows[row]);
#else
    UNROLL
    for (size_t index = 0; index < (size_t)4 * EIGHT; index++)
        planes[index / EIGHT * pitch + index % EIGHT] = items[index % EIGHT][first + index / EIGHT];
#endif
}

/* The other way. */
PLAIT_INLINE void planes_to_scattered(const lane_word *restrict planes, size_t pitch, lane_word *const items[EIGHT],
                                      size_t first)
{
#ifdef SIMD_USES_AVX2
    __m256 rows[4];
    UNROLL
    for (size_t row = 0; row < 4; row++)
        rows[row] = _mm256_loadu_ps(planes + row * pitch);
    transpose_fours(rows);
    UNROLL
    for (size_t row = 0; row < 4; row++)
        _mm256_storeu2_m128(items[row + 4] + first, items[row] + first, rows[row]);
#else
    UNROLL
    for (size_t index = 0; index < (size_t)4 * EIGHT; index++)
        items[index / 4][first + index % 4] = planes[index % 4 * pitch + index / 4];
#endif
}

/* To items that follow each other, and are `words` long. */
PLAIT_INLINE void planes_to_items(const lane_word *restrict planes, size_t pitch, lane_word *restrict items,
                                  size_t words)
{
    lane_word *each[EIGHT];
    UNROLL
    for (size_t item = 0; item < EIGHT; item++)
        each[item] = items + item * words;
    planes_to_scattered(planes, pitch, each, 0);
}
