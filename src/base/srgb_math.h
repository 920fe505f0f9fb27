/* The sRGB curve in a form that vectorises, to about a tenth of an 8-bit step. */
#pragma once

#include "base/vector.h"

/* For any finite value from 0 up. */
PLAIT_INLINE float fast_srgb_decode(float encoded)
{
    float base = encoded * (1.0f / 1.055f) + 0.055f / 1.055f;
    return encoded <= 0.04045f ? encoded * (1.0f / 12.92f) : fast_exp2(2.4f * fast_log2(base));
}

/* From 0 to 1, and much quicker. */
PLAIT_INLINE float fast_srgb_decode_to_white(float x)
{
    float curved =
        0.00090319f +
        x * (0.03450223f +
             x * (0.49811681f + x * (0.77192161f + x * (-0.54123310f + x * (0.32349070f + x * -0.08770143f)))));
    return x <= 0.04045f ? x * (1.0f / 12.92f) : curved;
}

/* The curved part, from 0 to 1. */
PLAIT_INLINE float fast_srgb_curve_by_roots(float linear)
{
    float root = sqrtf(sqrtf(linear));
    return -0.06464867f + root * (0.19615271f + root * (1.12264402f + root * (-0.33546875f + root * 0.08132069f)));
}

/* The curved part, from 0 up. */
PLAIT_INLINE float fast_srgb_curve(float linear)
{
#ifdef __CUDA_ARCH__
    return 1.055f * fast_exp2(fast_log2(at_least(linear, 1e-4f)) * (1.0f / 2.4f)) - 0.055f;
#else
    /* The polynomial is log2(1.055) + (log2(m) - 127) / 2.4 for the mantissa m, which spares a division. */
    uint32_t bits = plait_float_bits(linear);
    float m = plait_bits_float((bits & 0x7fffffu) | 0x3f800000u);
    float power = -53.880404f + m * (1.67883808f + m * (-0.86597299f + m * (0.26084674f + m * -0.03268362f)));
    return fast_exp2(power + (float)(int32_t)(bits >> 23) * (1.0f / 2.4f)) - 0.055f;
#endif
}

/* Without `bright`, it clips at 1, which is quicker. */
PLAIT_INLINE float fast_srgb_encode(float linear, bool bright)
{
    linear = held_within(linear, 0.0f, bright ? 1e10f : 1.0f);
#ifdef __AVX512F__
    /* A root of 16 lanes takes as long as 38 multiplications. */
    float curved = fast_srgb_curve(linear);
#else
    float curved = bright ? fast_srgb_curve(linear) : fast_srgb_curve_by_roots(linear);
#endif
    return linear <= 0.0031308f ? 12.92f * linear : curved;
}
