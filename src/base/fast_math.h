/* Elementary functions that vectorise on the CPU and are single instructions on the GPU. */
#pragma once

#include <plait/pixel.h>

#define LOG2_E 1.4426950408889634f

/* KEEP_LOOP also keeps gcc from unrolling a short loop into scalars before it would have vectorised it. */
#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")
#else
#define UNROLL _Pragma("GCC unroll 48")
#define KEEP_LOOP _Pragma("GCC unroll 1")
#endif

/* Some bit must be set. */
PLAIT_INLINE int lowest_bit(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __ffs(bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}

/* For powers from -126 to 127; relative error 8e-5. */
PLAIT_INLINE float fast_exp2(float power)
{
#ifdef __CUDA_ARCH__
    return exp2f(power);
#else
    /* Adding this leaves the nearest integer in the low bits. */
    const float rounder = 0x1.8p23f;
    float shifted = power + rounder;
    float rest = power - (shifted - rounder);
    float fraction = 0.99992876f + rest * (0.69327645f + rest * (0.24260706f + rest * 0.05508911f));
    return plait_bits_float(plait_float_bits(fraction) + (plait_float_bits(shifted) << 23));
#endif
}

/* For positive normal numbers; absolute error 3e-6. */
PLAIT_INLINE float fast_log2(float value)
{
#ifdef __CUDA_ARCH__
    return __log2f(value);
#else
    const uint32_t root_half = 0x3f3504f3u;
    uint32_t offset = plait_float_bits(value) - root_half;
    float mantissa = plait_bits_float((offset & 0x7fffffu) + root_half);
    float ratio = (mantissa - 1.0f) / (mantissa + 1.0f);
    float square = ratio * ratio;
    return (float)((int32_t)offset >> 23) + 2.0f * LOG2_E * ratio * (1.0f + square * (1.0f / 3.0f + square * 0.2f));
#endif
}

/* Of an angle in whole turns; absolute error 3e-7. */
PLAIT_INLINE float fast_sine(float turns)
{
    float rest = turns - rintf(turns);
    float angle = 6.2831853f * copysignf(plait_min(fabsf(rest), 0.5f - fabsf(rest)), rest);
    float square = angle * angle;
    float tail = 1.0f / 5040.0f - square * (1.0f / 362880.0f - square * (1.0f / 39916800.0f));
    return angle * (1.0f - square * (1.0f / 6.0f - square * (1.0f / 120.0f - square * tail)));
}

PLAIT_INLINE float fast_cosine(float turns)
{
    return fast_sine(0.25f - fabsf(turns - rintf(turns)));
}

/* atan2f in whole turns; absolute error 2e-5. */
PLAIT_INLINE float fast_angle(float y, float x)
{
    float ratio = (fabsf(y) - fabsf(x)) / (fabsf(y) + fabsf(x) + 1e-30f);
    float square = ratio * ratio;
    float turns =
        0.125f + ratio * (0.15902983f - square * (0.05111658f - square * (0.02327871f - square * 0.00620489f)));
    return copysignf(0.25f + copysignf(0.25f - turns, -x), y);
}

PLAIT_INLINE float fast_inverse_root(float value)
{
#ifdef __CUDA_ARCH__
    return rsqrtf(value);
#else
    return 1.0f / sqrtf(value);
#endif
}
