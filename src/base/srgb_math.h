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

/* Without `bright`, it clips at 1, which is much quicker. */
PLAIT_INLINE float fast_srgb_encode(float linear, bool bright)
{
    linear = held_within(linear, 0.0f, bright ? 1e10f : 1.0f);
    float root = sqrtf(sqrtf(linear));
    float curved =
        bright
            ? 1.055f * fast_exp2(fast_log2(at_least(linear, 1e-4f)) * (1.0f / 2.4f)) - 0.055f
            : -0.06464867f + root * (0.19615271f + root * (1.12264402f + root * (-0.33546875f + root * 0.08132069f)));
    return linear <= 0.0031308f ? 12.92f * linear : curved;
}
