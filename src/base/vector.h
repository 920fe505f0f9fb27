/* Three floats by value, for maths that gcc vectorises across items and nvcc compiles too. */
#pragma once

#include "base/fast_math.h"
#include "base/geometry.h"

/* For limits that are not negative. Floats then order as their bits do, and gcc vectorises an integer minimum as one
 * instruction, where a float's takes three. */
PLAIT_INLINE float at_least(float value, float low)
{
#ifdef __CUDA_ARCH__
    return fmaxf(value, low);
#else
    return plait_bits_float((uint32_t)max_int((int)plait_float_bits(value), (int)plait_float_bits(low)));
#endif
}

PLAIT_INLINE float at_most(float value, float high)
{
#ifdef __CUDA_ARCH__
    return fminf(value, high);
#else
    return plait_bits_float((uint32_t)min_int((int)plait_float_bits(value), (int)plait_float_bits(high)));
#endif
}

/* NaN becomes one of the limits. */
PLAIT_INLINE float held_within(float value, float low, float high)
{
    return at_most(at_least(value, low), high);
}

typedef struct vector3 {
    float x;
    float y;
    float z;
} vector3;

PLAIT_INLINE vector3 vector_make(float x, float y, float z)
{
    vector3 result = {x, y, z};
    return result;
}

PLAIT_INLINE vector3 vector_fill(float value)
{
    return vector_make(value, value, value);
}

PLAIT_INLINE vector3 vector_load(const float values[3])
{
    return vector_make(values[0], values[1], values[2]);
}

PLAIT_INLINE void vector_store(vector3 a, float values[3])
{
    values[0] = a.x;
    values[1] = a.y;
    values[2] = a.z;
}

PLAIT_INLINE vector3 vector_add(vector3 a, vector3 b)
{
    return vector_make(a.x + b.x, a.y + b.y, a.z + b.z);
}

PLAIT_INLINE vector3 vector_subtract(vector3 a, vector3 b)
{
    return vector_make(a.x - b.x, a.y - b.y, a.z - b.z);
}

PLAIT_INLINE vector3 vector_multiply(vector3 a, vector3 b)
{
    return vector_make(a.x * b.x, a.y * b.y, a.z * b.z);
}

PLAIT_INLINE vector3 vector_scale(vector3 a, float factor)
{
    return vector_multiply(a, vector_fill(factor));
}

/* a + b * factor */
PLAIT_INLINE vector3 vector_add_scaled(vector3 a, vector3 b, float factor)
{
    return vector_add(a, vector_scale(b, factor));
}

PLAIT_INLINE vector3 vector_mix(vector3 a, vector3 b, float share)
{
    return vector_add_scaled(a, vector_subtract(b, a), share);
}

PLAIT_INLINE vector3 vector_select(bool first, vector3 a, vector3 b)
{
    return vector_make(first ? a.x : b.x, first ? a.y : b.y, first ? a.z : b.z);
}

PLAIT_INLINE float vector_dot(vector3 a, vector3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

PLAIT_INLINE vector3 vector_cross(vector3 a, vector3 b)
{
    return vector_make(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

PLAIT_INLINE float vector_length(vector3 a)
{
    return sqrtf(vector_dot(a, a));
}

/* Zero stays zero. */
PLAIT_INLINE vector3 vector_normalize(vector3 a)
{
    return vector_scale(a, fast_inverse_root(at_least(vector_dot(a, a), 1e-36f)));
}

/* By the linear part of an affine map. */
PLAIT_INLINE vector3 vector_turn(const float rows[3][4], vector3 a)
{
    return vector_make(vector_dot(vector_load(rows[0]), a), vector_dot(vector_load(rows[1]), a),
                       vector_dot(vector_load(rows[2]), a));
}

PLAIT_INLINE vector3 vector_translation(const float rows[3][4])
{
    return vector_make(rows[0][3], rows[1][3], rows[2][3]);
}

PLAIT_INLINE vector3 vector_move(const float rows[3][4], vector3 a)
{
    return vector_add(vector_turn(rows, a), vector_translation(rows));
}

/* By the linear part's cofactors: its inverse transpose times its determinant, which is what turns a normal. */
PLAIT_INLINE vector3 vector_turn_normal(const float rows[3][4], vector3 a)
{
    vector3 x = vector_load(rows[0]);
    vector3 y = vector_load(rows[1]);
    vector3 z = vector_load(rows[2]);
    return vector_make(vector_dot(vector_cross(y, z), a), vector_dot(vector_cross(z, x), a),
                       vector_dot(vector_cross(x, y), a));
}

PLAIT_INLINE float affine_determinant(const float rows[3][4])
{
    return vector_dot(vector_load(rows[0]), vector_cross(vector_load(rows[1]), vector_load(rows[2])));
}
