/* Looking up a plait_environment. */
#pragma once

#include "base/geometry.h"
#include "base/vector.h"

#define ENVIRONMENT_TERMS 9

/* The polynomials that plait_environment.diffuse weighs. Give `term` as a constant. */
PLAIT_INLINE float environment_basis(int term, vector3 at)
{
    return term == 0   ? 1.0f
           : term == 1 ? at.x
           : term == 2 ? at.y
           : term == 3 ? at.z
           : term == 4 ? at.x * at.y
           : term == 5 ? at.y * at.z
           : term == 6 ? at.z * at.x
           : term == 7 ? 3.0f * at.z * at.z - 1.0f
                       : at.x * at.x - at.y * at.y;
}

/* Each harmonic's squared norm, times the cosine lobe's factor for its band, times 4 pi. */
PLAIT_INLINE float environment_weight(int term)
{
    return term == 0 ? 1.0f : term <= 3 ? 2.0f : term <= 6 ? 3.75f : term == 7 ? 0.3125f : 0.9375f;
}

PLAIT_INLINE vector3 environment_diffuse(const plait_environment *environment, vector3 normal)
{
    vector3 sum = vector_fill(0.0f);
    UNROLL
    for (int term = 0; term < ENVIRONMENT_TERMS; term++)
        sum = vector_add_scaled(sum, vector_load(environment->diffuse[term]), environment_basis(term, normal));
    return vector_make(plait_max(sum.x, 0.0f), plait_max(sum.y, 0.0f), plait_max(sum.z, 0.0f));
}

/* Folds the lower half of an octahedron over the corners of its square. */
PLAIT_INLINE vector3 environment_fold(vector3 at)
{
    float below = plait_min(at.y, 0.0f);
    return vector_make(copysignf(fabsf(at.x) - below, at.x), at.y, copysignf(fabsf(at.z) - below, at.z));
}

/* The reverse: through a place on that square, from -1 to 1 each way. */
PLAIT_INLINE vector3 environment_direction(float right, float down)
{
    float up = 1.0f - fabsf(right) - fabsf(down);
    float below = plait_min(up, 0.0f);
    return vector_normalize(
        vector_make(copysignf(fabsf(right) + below, right), up, copysignf(fabsf(down) + below, down)));
}

PLAIT_INLINE vector3 environment_texel(const plait_environment *environment, int index)
{
    uint32_t word = environment->glossy[index];
    return vector_scale(
        vector_make((float)(int)(word & 255u), (float)(int)(word >> 8 & 255u), (float)(int)(word >> 16 & 255u)),
        plait_bits_float(word >> 24 << 23));
}

PLAIT_INLINE vector3 environment_level(const plait_environment *environment, int index, float across, float down)
{
    int below = index + PLAIT_ENVIRONMENT_SIZE;
    return vector_mix(
        vector_mix(environment_texel(environment, index), environment_texel(environment, index + 1), across),
        vector_mix(environment_texel(environment, below), environment_texel(environment, below + 1), across), down);
}

PLAIT_INLINE vector3 environment_glossy(const plait_environment *environment, vector3 direction, float roughness)
{
    const float last = PLAIT_ENVIRONMENT_SIZE - 1;
    vector3 flat = environment_fold(
        vector_scale(direction, 1.0f / (fabsf(direction.x) + fabsf(direction.y) + fabsf(direction.z))));
    float x = held_within((flat.x + 1.0f) * 0.5f * last, 0.0f, last - 1e-3f);
    float y = held_within((flat.z + 1.0f) * 0.5f * last, 0.0f, last - 1e-3f);
    float level = held_within(roughness, 0.0f, 0.9999f) * (PLAIT_ENVIRONMENT_LEVELS - 1);
    int index = ((int)level * PLAIT_ENVIRONMENT_SIZE + (int)y) * PLAIT_ENVIRONMENT_SIZE + (int)x;
    float across = x - (float)(int)x;
    float down = y - (float)(int)y;
    return vector_mix(
        environment_level(environment, index, across, down),
        environment_level(environment, index + PLAIT_ENVIRONMENT_SIZE * PLAIT_ENVIRONMENT_SIZE, across, down),
        level - (float)(int)level);
}
