/* What gcc does not find by itself: half floats in hardware, estimates of roots, and packing bytes. */
#pragma once

#include "base/simd.h"
#include "post/post_math.h"

#if defined(SIMD_SCALAR)
#define POST_LANES 1
#elif defined(__AVX512BW__)
#define POST_LANES 16
#define WIDE(name) _mm512_##name
#elif defined(__AVX2__)
#define POST_LANES 8
#define WIDE(name) _mm256_##name
#else
#define POST_LANES 4
#endif

typedef float post_lanes __attribute__((vector_size(4 * POST_LANES), aligned(4), may_alias));

#ifdef WIDE
#include <immintrin.h>

typedef uint32_t post_words __attribute__((vector_size(4 * POST_LANES)));
typedef long long post_bits __attribute__((vector_size(4 * POST_LANES), aligned(4), may_alias));

/* As unsigned bits, all that is negative, above 1 or not finite lies above these. */
#define HALF_ONE_BITS 0x3c00

/* Returns whether all values lie from 0 to 1. The planes are `pitch` apart. */
PLAIT_INLINE bool load_halves(const uint64_t *pixels, float *planes, size_t pitch)
{
#if POST_LANES == 16
    const __m512i first = _mm512_loadu_si512(pixels);
    const __m512i second = _mm512_loadu_si512(pixels + 8);
    /* Each channel's words, among those of 16 pixels. */
    const __m512i red_green = _mm512_set_epi16(61, 57, 53, 49, 45, 41, 37, 33, 29, 25, 21, 17, 13, 9, 5, 1, 60, 56, 52,
                                               48, 44, 40, 36, 32, 28, 24, 20, 16, 12, 8, 4, 0);
    UNROLL
    for (size_t twin = 0; twin < 2; twin++) {
        __m512i wanted = _mm512_add_epi16(red_green, _mm512_set1_epi16((short)(2 * twin)));
        __m512i halves = _mm512_permutex2var_epi16(first, wanted, second);
        _mm512_store_ps(planes + 2 * twin * pitch, _mm512_cvtph_ps(_mm512_castsi512_si256(halves)));
        _mm512_store_ps(planes + (2 * twin + 1) * pitch, _mm512_cvtph_ps(_mm512_extracti64x4_epi64(halves, 1)));
    }
    return !_mm512_cmpgt_epu16_mask(_mm512_max_epu16(first, second), _mm512_set1_epi16(HALF_ONE_BITS));
#else
    const __m256i first = _mm256_loadu_si256((const __m256i *)pixels);
    const __m256i second = _mm256_loadu_si256((const __m256i *)(pixels + 4));
    __m256i low = _mm256_unpacklo_epi16(first, second);
    __m256i high = _mm256_unpackhi_epi16(first, second);
    const __m256i twins[2] = {_mm256_unpacklo_epi16(low, high), _mm256_unpackhi_epi16(low, high)};
    UNROLL
    for (size_t twin = 0; twin < 2; twin++) {
        __m256i halves = _mm256_permutevar8x32_epi32(twins[twin], _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        _mm256_store_ps(planes + 2 * twin * pitch, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
        _mm256_store_ps(planes + (2 * twin + 1) * pitch, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
    }
    __m256i over = _mm256_subs_epu16(_mm256_max_epu16(first, second), _mm256_set1_epi16(HALF_ONE_BITS));
    return _mm256_testz_si256(over, over);
#endif
}

/* sRGB from 0 to 255, within a twentieth of a step: a quartic in the fourth root. White comes out just above 255, so
 * that no dither darkens it. */
PLAIT_INLINE post_bits encode_steps(post_lanes light, post_lanes dither)
{
    const post_lanes held = WIDE(min_ps)(WIDE(max_ps)(light, WIDE(set1_ps)(0.0031308f)), WIDE(set1_ps)(1.0f));
#if POST_LANES == 16
    const post_lanes inverse = _mm512_rsqrt14_ps(held);
    const post_lanes root = held * inverse;
    const post_lanes fourth = _mm512_rsqrt14_ps(inverse);
#else
    /* This estimate has only 12 bits, which do for the smaller terms. */
    const post_lanes root = _mm256_sqrt_ps(held);
    const post_lanes fourth = root * _mm256_rsqrt_ps(root);
#endif
    const post_lanes curved =
        (dither - 16.46f) + 50.013428f * fourth + 20.739821f * held + root * (286.28648f - 85.555223f * fourth);
    return WIDE(cvtps_epi32)(WIDE(min_ps)(dither + 12.92f * 255.0f * light, curved));
}

/* As post_store, for the pixels whose dither has these phases. Alpha lies from 0 to 1. */
PLAIT_INLINE void store_bytes(const float *planes, size_t pitch, post_words phases, uint32_t *pixels)
{
    const post_lanes dither = WIDE(cvtepi32_ps)((post_bits)(phases ^ 1u << 31)) * 0x1p-32f;
    post_bits steps[4] = {[3] = WIDE(cvtps_epi32)(255.0f * WIDE(load_ps)(planes + 3 * pitch))};
    UNROLL
    for (size_t plane = 0; plane < 3; plane++)
        steps[plane] = encode_steps(WIDE(load_ps)(planes + plane * pitch), dither);
    post_bits bytes = WIDE(packus_epi16)(WIDE(packs_epi32)(steps[0], steps[1]), WIDE(packs_epi32)(steps[2], steps[3]));
    /* Each 16 bytes hold four reds, greens, blues and alphas. */
    const post_bits none = {0};
    post_bits order = WIDE(unpacklo_epi64)(none + 0x0d0905010c080400, none + 0x0f0b07030e0a0602);
    *(post_bits *)pixels = WIDE(shuffle_epi8)(bytes, order);
}
#endif

/* Of four vectors of values, each four neighbours. */
PLAIT_INLINE void add_fours(const float *restrict values, float scale, float *restrict sums)
{
#if POST_LANES == 8
    const post_lanes *parts = (const post_lanes *)values;
    __m256 mixed = _mm256_hadd_ps(_mm256_hadd_ps(parts[0], parts[1]), _mm256_hadd_ps(parts[2], parts[3]));
    *(post_lanes *)sums = scale * _mm256_permutevar8x32_ps(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#else
    VECTOR_LOOP
    for (size_t lane = 0; lane < POST_LANES; lane++)
        sums[lane] =
            scale * ((values[4 * lane] + values[4 * lane + 1]) + (values[4 * lane + 2] + values[4 * lane + 3]));
#endif
}
