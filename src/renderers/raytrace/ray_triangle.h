/* Rays, and the watertight test of Woop, Benthin and Wald. Corners are sheared so that the ray runs along an axis, and
 * the signs of the edge functions are then exact, so no ray passes between triangles that share an edge. */
#pragma once

#include "base/vector.h"

#define RAY_NO_HIT UINT32_MAX
#define RAY_FAR 1e30f

/* A triangle's tag is its number within its tree, and these. */
#define RAY_ONE_SIDED (1u << 31)
#define RAY_GLASS (1u << 30)
#define RAY_FILTERED (1u << 29) /* its alpha decides */
#define RAY_NUMBER_MASK (RAY_FILTERED - 1u)

/* A ray's traits. With RAY_ONE_SIDED it passes the backs of such triangles, and with RAY_GLASS it passes glass. */
#define RAY_DITHERS (1u << 29) /* a blended surface stops it by chance */
#define RAY_SEED_MASK (RAY_DITHERS - 1u)

/* What rounding may move a hit along the ray, as a share of the distance to the farthest corner of the tree. */
#define RAY_SLACK 0x1p-21f

/* While building, a thread takes about this many at a time. */
#define RAY_TRIANGLES_PER_TASK 8192

#ifdef __CUDACC__
#define RAY_ALIGNED(bytes) __align__(bytes)
#else
#define RAY_ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif

/* It hits at distances above 0 and below `far`, in lengths of its direction. */
typedef struct RAY_ALIGNED(16) ray_query {
    vector3 origin;
    float far;
    vector3 direction;
    uint32_t traits;
} ray_query;

typedef struct RAY_ALIGNED(8) ray_hit {
    float distance;
    uint32_t number; /* as the rasteriser counts triangles, or RAY_NO_HIT */
} ray_hit;

/* One coordinate of the three corners. A ray reorders the axes by the order in which it loads these. */
typedef struct RAY_ALIGNED(16) ray_triangle_row {
    vector3 corners;
    uint32_t tag;
} ray_triangle_row;

typedef struct ray_triangle {
    ray_triangle_row rows[3];
} ray_triangle;

/* A ray in axes that are turned so that the last is the one it follows most. */
typedef struct ray_shear {
    int axes[3];
    vector3 origin;
    vector3 slopes; /* x and y over z, then one over z */
} ray_shear;

PLAIT_INLINE float vector_at(vector3 a, int axis)
{
#ifdef __CUDA_ARCH__
    return axis == 0 ? a.x : axis == 1 ? a.y : a.z;
#elif defined(RAY_IN_LANES)
    /* gcc vectorises neither of the others. */
    return plait_bits_float((plait_float_bits(a.x) & (uint32_t)((axis - 1) >> 31)) |
                            (plait_float_bits(a.y) & (uint32_t) - (axis & 1)) |
                            (plait_float_bits(a.z) & (uint32_t) - (axis >> 1)));
#else
    /* gcc would branch on a choice. */
    const float values[3] = {a.x, a.y, a.z};
    return values[axis];
#endif
}

PLAIT_INLINE vector3 vector_abs(vector3 a)
{
    return vector_make(fabsf(a.x), fabsf(a.y), fabsf(a.z));
}

PLAIT_INLINE float vector_most(vector3 a)
{
    return plait_max(plait_max(a.x, a.y), a.z);
}

PLAIT_INLINE float ray_inverse(float value)
{
#ifdef __CUDA_ARCH__
    return __frcp_rn(value);
#else
    return 1.0f / value;
#endif
}

PLAIT_INLINE vector3 ray_inverses(vector3 direction)
{
    return vector_make(ray_inverse(direction.x), ray_inverse(direction.y), ray_inverse(direction.z));
}

PLAIT_INLINE int ray_main_axis(vector3 direction)
{
    vector3 size = vector_abs(direction);
    return (size.x < plait_max(size.y, size.z)) << (size.y < size.z);
}

/* Bit `axis` is set where it runs backwards. */
PLAIT_INLINE int ray_octant(vector3 direction)
{
    return (int)(plait_float_bits(direction.x) >> 31 | plait_float_bits(direction.y) >> 31 << 1 |
                 plait_float_bits(direction.z) >> 31 << 2);
}

PLAIT_INLINE ray_shear ray_shear_of(vector3 origin, vector3 direction, vector3 inverses)
{
    int z = ray_main_axis(direction);
    int x = (z + 1) & -(int)(z < 2);
    int y = 3 - z - x;
    float inverse = vector_at(inverses, z);
    ray_shear shear = {{x, y, z},
                       {vector_at(origin, x), vector_at(origin, y), vector_at(origin, z)},
                       {vector_at(direction, x) * inverse, vector_at(direction, y) * inverse, inverse}};
    return shear;
}

/* RAY_SLACK as a distance along the ray. */
PLAIT_INLINE float ray_slack(const ray_shear *shear, vector3 origin, const plait_box *bounds)
{
    float reach = plait_max(vector_most(vector_subtract(vector_load(bounds->max), origin)),
                            vector_most(vector_subtract(origin, vector_load(bounds->min))));
    return RAY_SLACK * reach * fabsf(shear->slopes.z);
}

#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMAF)

/* Fused by hand, so that a corner lands on the same place for every triangle that has it. */
PLAIT_INLINE float ray_sheared(float aside, float slope, float ahead)
{
    return fmaf(-slope, ahead, aside);
}

/* a * b - c * d, with the right sign, by Kahan's method. */
PLAIT_INLINE float ray_edge(float a, float b, float c, float d)
{
    float product = c * d;
    return fmaf(a, b, -product) - fmaf(c, d, -product);
}

#else

/* Products are exact in double precision, so these decide as the fused ones do. */
PLAIT_INLINE float ray_sheared(float aside, float slope, float ahead)
{
    return (float)(aside - (double)slope * ahead);
}

PLAIT_INLINE float ray_edge(float a, float b, float c, float d)
{
    return (float)((double)a * b - (double)c * d);
}

#endif

/* The distance to a triangle, or no positive number. x, y and z are its corners along the shear's axes. */
PLAIT_INLINE float ray_triangle_distance(const ray_shear *shear, uint32_t traits, vector3 x, vector3 y, vector3 z,
                                         uint32_t tag)
{
    x = vector_subtract(x, vector_fill(shear->origin.x));
    y = vector_subtract(y, vector_fill(shear->origin.y));
    z = vector_subtract(z, vector_fill(shear->origin.z));
    x = vector_make(ray_sheared(x.x, shear->slopes.x, z.x), ray_sheared(x.y, shear->slopes.x, z.y),
                    ray_sheared(x.z, shear->slopes.x, z.z));
    y = vector_make(ray_sheared(y.x, shear->slopes.y, z.x), ray_sheared(y.y, shear->slopes.y, z.y),
                    ray_sheared(y.z, shear->slopes.y, z.z));
    vector3 weights =
        vector_make(ray_edge(x.z, y.y, y.z, x.y), ray_edge(x.x, y.z, y.x, x.z), ray_edge(x.y, y.x, y.y, x.x));
    if ((plait_min(plait_min(weights.x, weights.y), weights.z) < 0.0f) & (vector_most(weights) > 0.0f))
        return 0.0f;
    float scale = shear->slopes.z / (weights.x + weights.y + weights.z);
    /* The sign of `scale` is set where the back is seen. */
    if (tag & traits & (RAY_GLASS | (plait_float_bits(scale) & RAY_ONE_SIDED)))
        return 0.0f;
    return vector_dot(weights, z) * scale;
}

/* The lower number wins a tie, so that the order of the tests does not matter. */
PLAIT_INLINE bool ray_is_nearer(float distance, uint32_t number, ray_hit hit)
{
    return distance > 0.0f && (distance < hit.distance || (distance == hit.distance && number < hit.number));
}

/* A ray made ready for boxes. A plane is crossed at its coordinate times `inverse`, plus `enter` or `leave`, which also
 * hold the margins that keep rounding from losing a box. */
typedef struct ray_slabs {
    vector3 inverse;
    vector3 enter;
    vector3 leave;
} ray_slabs;

PLAIT_INLINE ray_slabs ray_slabs_of(vector3 origin, vector3 inverses, float slack)
{
    const float steepest = 1e24f;
    vector3 inverse =
        vector_make(plait_clamp(inverses.x, -steepest, steepest), plait_clamp(inverses.y, -steepest, steepest),
                    plait_clamp(inverses.z, -steepest, steepest));
    vector3 start = vector_multiply(vector_scale(origin, -1.0f), inverse);
    vector3 margin = vector_add_scaled(vector_add_scaled(vector_fill(slack), vector_abs(start), 0x1p-22f),
                                       vector_abs(inverse), 1e-12f);
    ray_slabs slabs = {inverse, vector_subtract(start, margin), vector_add(start, margin)};
    return slabs;
}

/* `first` has the planes that the ray comes to first. */
PLAIT_INLINE bool ray_meets_box(const ray_slabs *slabs, vector3 first, vector3 last, float far)
{
    vector3 enter = vector_add(vector_multiply(first, slabs->inverse), slabs->enter);
    vector3 leave = vector_add(vector_multiply(last, slabs->inverse), slabs->leave);
    return plait_max(vector_most(enter), 0.0f) <= plait_min(plait_min(leave.x, leave.y), plait_min(leave.z, far));
}

/* The corner of a box that rays of an octant come to first. */
PLAIT_INLINE vector3 ray_first_corner(const plait_box *box, int octant)
{
    float corner[3];
    box_corner(box, octant, corner);
    return vector_load(corner);
}

PLAIT_INLINE ray_triangle ray_triangle_of(vector3 a, vector3 b, vector3 c, uint32_t tag)
{
    ray_triangle triangle = {{{{a.x, b.x, c.x}, tag}, {{a.y, b.y, c.y}, tag}, {{a.z, b.z, c.z}, tag}}};
    return triangle;
}

PLAIT_INLINE plait_box ray_triangle_box(const ray_triangle *triangle)
{
    plait_box box;
    for (int axis = 0; axis < 3; axis++) {
        vector3 corners = triangle->rows[axis].corners;
        box.min[axis] = plait_min(plait_min(corners.x, corners.y), corners.z);
        box.max[axis] = vector_most(corners);
    }
    return box;
}

/* Half of its surface. */
PLAIT_INLINE float box_half_area(const plait_box *box)
{
    vector3 size = vector_subtract(vector_load(box->max), vector_load(box->min));
    return size.x * size.y + (size.x + size.y) * size.z;
}
