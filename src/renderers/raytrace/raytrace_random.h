/* Random numbers that depend only on the pixel, the sample and what they are for. Each pair is a point of the Sobol
 * sequence, shuffled and scrambled by hashing as in Burley's "Practical Hash-based Owen Scrambling". */
#pragma once

#include "renderers/raytrace/ray_scene.h"

typedef struct raytrace_pair {
    uint32_t first;
    uint32_t second;
} raytrace_pair;

PLAIT_INLINE uint32_t raytrace_reverse(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __brev(bits);
#else
    bits = (bits & 0x55555555u) << 1 | (bits >> 1 & 0x55555555u);
    bits = (bits & 0x33333333u) << 2 | (bits >> 2 & 0x33333333u);
    return __builtin_bswap32((bits & 0x0f0f0f0fu) << 4 | (bits >> 4 & 0x0f0f0f0fu));
#endif
}

/* Each bit changes according to those below it. */
PLAIT_INLINE uint32_t raytrace_scramble(uint32_t bits, uint32_t seed)
{
    bits ^= bits * 0x3d20adeau;
    bits = (bits + seed) * (seed >> 16 | 1u);
    bits ^= bits * 0x05526c56u;
    return bits ^ bits * 0x53a22864u;
}

/* The sequence's second coordinate, reversed: the index times Pascal's triangle. */
PLAIT_INLINE uint32_t raytrace_pascal(uint32_t index)
{
    index ^= index >> 1 & 0x55555555u;
    index ^= index >> 2 & 0x33333333u;
    index ^= index >> 4 & 0x0f0f0f0fu;
    index ^= index >> 8 & 0x00ff00ffu;
    return index ^ index >> 16;
}

PLAIT_INLINE raytrace_pair raytrace_random_pair(uint32_t seed, uint32_t sample)
{
    seed = ray_hash(seed);
    uint32_t index = raytrace_reverse(raytrace_scramble(raytrace_reverse(sample), seed));
    raytrace_pair pair = {raytrace_reverse(raytrace_scramble(index, ray_hash(seed + 1u))),
                          raytrace_reverse(raytrace_scramble(raytrace_pascal(index), ray_hash(seed + 2u)))};
    return pair;
}

/* A point on the unit circle, in x and y. The series are for half the angle, and are the same on every device. */
PLAIT_INLINE vector3 raytrace_circle(float turns)
{
    float angle = 3.14159265f * (turns - 0.5f);
    float square = angle * angle;
    float sine =
        angle * (1.0f + square * (-1.0f / 6.0f +
                                  square * (1.0f / 120.0f + square * (-1.0f / 5040.0f + square * (1.0f / 362880.0f)))));
    float cosine =
        1.0f +
        square *
            (-0.5f + square * (1.0f / 24.0f +
                               square * (-1.0f / 720.0f + square * (1.0f / 40320.0f - square * (1.0f / 3628800.0f)))));
    return vector_make(cosine * cosine - sine * sine, 2.0f * sine * cosine, 0.0f);
}
