/* Between floats and halves, eight at a time. */
#pragma once

#include "base/lane_moves.h"

#ifdef SIMD_USES_AVX2
PLAIT_INLINE __m128i nearest_halves(__m256 values)
{
    return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}
#endif

PLAIT_INLINE void join_halves(const float *restrict low, const float *restrict high, lane_word *restrict words)
{
#ifdef SIMD_USES_AVX2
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
#ifdef SIMD_USES_AVX2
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
