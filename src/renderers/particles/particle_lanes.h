/* Moves between records and lanes, and between floats and halves, eight items at a time. gcc finds slow forms of these
 * or none, so they are written out for AVX2. */
#pragma once

#include "base/simd.h"

#if defined(__AVX2__) && !defined(SIMD_SCALAR)
#define PARTICLE_AVX2
#include <immintrin.h>
#endif

enum {
    EIGHT = 8
};

/* A float, or the bits of two halves. */
typedef float __attribute__((may_alias)) lane_word;

#ifdef PARTICLE_AVX2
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

PLAIT_INLINE __m128i nearest_halves(__m256 values)
{
    return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}
#endif

/* Four words of each item, from `first` on, go to four planes that lie `pitch` apart. */
PLAIT_INLINE void items_to_planes(const lane_word *const items[EIGHT], size_t first, lane_word *restrict planes,
                                  size_t pitch)
{
#ifdef PARTICLE_AVX2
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

/* The other way, to items that are `words` long. */
PLAIT_INLINE void planes_to_items(const lane_word *restrict planes, size_t pitch, lane_word *restrict items,
                                  size_t words)
{
#ifdef PARTICLE_AVX2
    __m256 rows[4];
    UNROLL
    for (size_t row = 0; row < 4; row++)
        rows[row] = _mm256_loadu_ps(planes + row * pitch);
    transpose_fours(rows);
    UNROLL
    for (size_t row = 0; row < 4; row++)
        _mm256_storeu2_m128(items + (row + 4) * words, items + row * words, rows[row]);
#else
    UNROLL
    for (size_t index = 0; index < (size_t)4 * EIGHT; index++)
        items[index / 4 * words + index % 4] = planes[index % 4 * pitch + index / 4];
#endif
}

PLAIT_INLINE void join_halves(const float *restrict low, const float *restrict high, lane_word *restrict words)
{
#ifdef PARTICLE_AVX2
    __m128i lows = nearest_halves(_mm256_loadu_ps(low));
    __m128i highs = nearest_halves(_mm256_loadu_ps(high));
    _mm256_storeu_si256((__m256i *)words,
                        _mm256_set_m128i(_mm_unpackhi_epi16(lows, highs), _mm_unpacklo_epi16(lows, highs)));
#else
    VECTOR_LOOP
    for (int lane = 0; lane < EIGHT; lane++)
        words[lane] = plait_bits_float(plait_to_half(low[lane]) | plait_to_half(high[lane]) << 16);
#endif
}

PLAIT_INLINE void part_halves(const lane_word *restrict words, float *restrict low, float *restrict high)
{
#ifdef PARTICLE_AVX2
    const __m256i lows_first =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    __m256i halves =
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)words), lows_first), 0xd8);
    _mm256_storeu_ps(low, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
    _mm256_storeu_ps(high, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
#else
    VECTOR_LOOP
    for (int lane = 0; lane < EIGHT; lane++) {
        low[lane] = plait_from_half(plait_float_bits(words[lane]));
        high[lane] = plait_from_half(plait_float_bits(words[lane]) >> 16);
    }
#endif
}
