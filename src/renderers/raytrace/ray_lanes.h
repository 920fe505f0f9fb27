/* The CPU's vectors, and the triangle test of ray_triangle.h in them, for one triangle and many rays or the reverse. */
#pragma once

#include "renderers/raytrace/ray_triangle.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#ifdef __AVX2__
#define LANES 8
#else
#define LANES 4
#endif

typedef float lanes __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t lane_words __attribute__((vector_size(4 * LANES), may_alias)); /* also masks, of 0 or -1 */

PLAIT_INLINE lanes lanes_fill(float value)
{
    return value - (lanes){0};
}

PLAIT_INLINE lanes lanes_select(lane_words mask, lanes chosen, lanes other)
{
#ifdef __AVX2__
    return _mm256_blendv_ps(other, chosen, (lanes)mask);
#else
    return (lanes)(((lane_words)chosen & mask) | ((lane_words)other & ~mask));
#endif
}

/* These two return `b` if `a` is NaN. */
PLAIT_INLINE lanes lanes_min(lanes a, lanes b)
{
#ifdef __AVX2__
    return _mm256_min_ps(a, b);
#elif defined(__SSE2__)
    return _mm_min_ps(a, b);
#else
    return lanes_select(a < b, a, b);
#endif
}

PLAIT_INLINE lanes lanes_max(lanes a, lanes b)
{
#ifdef __AVX2__
    return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
    return _mm_max_ps(a, b);
#else
    return lanes_select(a > b, a, b);
#endif
}

PLAIT_INLINE lanes lanes_abs(lanes a)
{
    return (lanes)((lane_words)a & INT32_MAX);
}

/* The signs, as bits. */
PLAIT_INLINE uint32_t lanes_bits(lane_words mask)
{
#if defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((lanes)mask);
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((lanes)mask);
#else
    lane_words bits = mask >> 31 & (lane_words){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

PLAIT_INLINE lanes lanes_sheared(lanes aside, lanes slope, lanes ahead)
{
#ifdef __AVX2__
    return _mm256_fnmadd_ps(slope, ahead, aside);
#else
    for (int lane = 0; lane < LANES; lane++)
        aside[lane] = ray_sheared(aside[lane], slope[lane], ahead[lane]);
    return aside;
#endif
}

PLAIT_INLINE lanes lanes_edge(lanes a, lanes b, lanes c, lanes d)
{
#ifdef __AVX2__
    lanes product = c * d;
    return _mm256_fmsub_ps(a, b, product) - _mm256_fmsub_ps(c, d, product);
#else
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = ray_edge(a[lane], b[lane], c[lane], d[lane]);
    return a;
#endif
}

typedef struct lanes_shear {
    lanes origin[3];
    lanes slopes[3];
} lanes_shear;

typedef struct lanes_crossing {
    lanes weights[3];
    lanes ahead[3];
    lane_words inside;
} lanes_crossing;

/* `corners` are by the shear's axis, then by corner. */
PLAIT_INLINE lanes_crossing lanes_cross(const lanes_shear *shear, const lanes *x_corners, const lanes *y_corners,
                                        const lanes *z_corners)
{
    lanes_crossing result;
    lanes x[3];
    lanes y[3];
    UNROLL
    for (int corner = 0; corner < 3; corner++) {
        result.ahead[corner] = z_corners[corner] - shear->origin[2];
        x[corner] = lanes_sheared(x_corners[corner] - shear->origin[0], shear->slopes[0], result.ahead[corner]);
        y[corner] = lanes_sheared(y_corners[corner] - shear->origin[1], shear->slopes[1], result.ahead[corner]);
    }
    lanes *weights = result.weights;
    weights[0] = lanes_edge(x[2], y[1], y[2], x[1]);
    weights[1] = lanes_edge(x[0], y[2], y[0], x[2]);
    weights[2] = lanes_edge(x[1], y[0], y[1], x[0]);
    result.inside = (lanes_min(lanes_min(weights[0], weights[1]), weights[2]) >= 0.0f) |
                    (lanes_max(lanes_max(weights[0], weights[1]), weights[2]) <= 0.0f);
    return result;
}

/* Distances, and in `met` the lanes where that is a hit no farther than `far`. `passed` is the tags and the traits. */
PLAIT_INLINE lanes lanes_distance(const lanes_crossing *crossing, const lanes_shear *shear, lane_words passed,
                                  lanes far, lane_words *met)
{
    const lanes *weights = crossing->weights;
    const lanes *ahead = crossing->ahead;
    lanes scale = shear->slopes[2] / (weights[0] + weights[1] + weights[2]);
    lanes distance = (weights[0] * ahead[0] + weights[1] * ahead[1] + weights[2] * ahead[2]) * scale;
    lane_words skipped = passed & ((int32_t)RAY_GLASS | ((lane_words)scale & (int32_t)RAY_ONE_SIDED));
    *met = crossing->inside & (skipped == 0) & (distance > 0.0f) & (distance <= far);
    return distance;
}
