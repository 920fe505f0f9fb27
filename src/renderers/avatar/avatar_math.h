/* From a decoder's outputs to one splat, for the CPU's lanes and the GPU's threads alike. */
#pragma once

#include "renderers/avatar/avatar_light.h"
#include "renderers/mesh/mesh_deform.h"
#include "renderers/splat/splat_pack.h"

#define AVATAR_SPLAT_PLANES (SPLAT_PLANE_HARMONICS + 2)
/* A matrix product takes its inputs in groups of this many. */
#define AVATAR_INPUT_GROUP 16
#define AVATAR_SWEEPS 4
#define AVATAR_SKEW 1e-4f /* the cosine that counts as a right angle */

/* One layer of a decoder, for a batch of avatars. The weights are half floats, none subnormal, two inputs to a word:
 * [outputs / SPLAT_CHUNK][inputs / 2][SPLAT_CHUNK]. */
typedef struct avatar_product {
    const uint32_t *weights;
    const float *biases; /* NULL for the basis; with them, negative outputs become 0 */
    float scale;         /* of the weights */
    int input_count;
    int output_count;
    int batch;
    const float *inputs;
    size_t input_pitch;
    float *outputs; /* batch x output_count */
} avatar_product;

/* One element in one frame. The pointers are to the device's memory. */
typedef struct __attribute__((aligned(16))) avatar_instance {
    const float *gaussians;
    const float *materials;           /* NULL for the captured look */
    const mesh_influence *influences; /* NULL without a skeleton */
    const mesh_matrix *joints;
    const float *changes; /* for each moving chunk, the planes that the decoder changes */
    uint32_t *planes;
    splat_chunk_bounds *chunks;
    int moving_chunks;
    unsigned changed_planes; /* a bit for each */
    float reach;
    float largest_scale;
    avatar_lights lights;
} avatar_instance;

/* Inputs are rounded alike on every device. */
PLAIT_INLINE uint32_t avatar_input_bits(float value)
{
    return plait_to_half(plait_clamp(value, -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
}

PLAIT_INLINE float avatar_changed_value(const avatar_instance *instance, int plane, float value, float change)
{
    if (plane < AVATAR_ROTATION)
        return value + plait_clamp(change, -instance->reach, instance->reach);
    if (plane >= AVATAR_SCALE && plane < AVATAR_COLOR)
        return plait_min(value * fast_exp2(plait_clamp(change * LOG2_E, -60.0f, 60.0f)), instance->largest_scale);
    return value + change;
}

/* `influences` is NULL without a skeleton. */
PLAIT_INLINE mesh_matrix avatar_skin(const mesh_influence *influences, const mesh_matrix *joints, size_t index)
{
    const mesh_matrix identity = {{{1.0f}, {0.0f, 1.0f}, {0.0f, 0.0f, 1.0f}}};
    if (!influences)
        return identity;
    if (influences[index].weights[0] == 1.0f)
        return joints[influences[index].joints[0]];
    mesh_deformation part = {0};
    part.influences = influences;
    part.joints = joints;
    part.influence_sets = 1;
    return mesh_blend_joints(&part, index);
}

/* A Gaussian is the unit one under a linear map, and turning two of that map's columns within their plane leaves it as
 * it is. Sweeps of such turns (one-sided Jacobi) bring the columns to right angles, where they give a rotation and
 * scales. So a covariance follows the shear and the stretch of a blended skin, and not only its turn. A rigid skin
 * needs no sweep. */
PLAIT_INLINE bool avatar_are_square(vector3 a, vector3 b)
{
    return vector_dot(a, b) * vector_dot(a, b) <= AVATAR_SKEW * AVATAR_SKEW * vector_dot(a, a) * vector_dot(b, b);
}

PLAIT_INLINE bool avatar_axes_are_square(avatar_axes axes)
{
    return avatar_are_square(axes.x, axes.y) & avatar_are_square(axes.x, axes.z) & avatar_are_square(axes.y, axes.z);
}

/* Squares the first two columns and then shifts all three along, so that three calls are a sweep. */
PLAIT_INLINE avatar_axes avatar_square_next(avatar_axes axes)
{
    float twice_shared = avatar_are_square(axes.x, axes.y) ? 0.0f : 2.0f * vector_dot(axes.x, axes.y);
    float difference = vector_dot(axes.y, axes.y) - vector_dot(axes.x, axes.x);
    float root = sqrtf(difference * difference + twice_shared * twice_shared + 1e-36f);
    float tangent = twice_shared / (difference + copysignf(root, difference));
    float cosine = fast_inverse_root(1.0f + tangent * tangent);
    avatar_axes result = {vector_scale(vector_add_scaled(axes.y, axes.x, tangent), cosine), axes.z,
                          vector_scale(vector_add_scaled(axes.x, axes.y, -tangent), cosine)};
    return result;
}

/* Scales them to a size of 1, so that their fourth powers stay within floats, and returns the size that they had. */
PLAIT_INLINE float avatar_axes_shrink(avatar_axes *axes)
{
    float size =
        sqrtf(vector_dot(axes->x, axes->x) + vector_dot(axes->y, axes->y) + vector_dot(axes->z, axes->z) + 1e-36f);
    axes->x = vector_scale(axes->x, 1.0f / size);
    axes->y = vector_scale(axes->y, 1.0f / size);
    axes->z = vector_scale(axes->z, 1.0f / size);
    return size;
}

PLAIT_INLINE void avatar_shape_from_square(avatar_axes axes, float size, splat *item)
{
    item->scale[0] = size * vector_length(axes.x);
    item->scale[1] = size * vector_length(axes.y);
    item->scale[2] = size * vector_length(axes.z);
    vector3 x = vector_normalize(axes.x);
    vector3 y = vector_normalize(axes.y);
    vector3 z = vector_cross(x, y);

    /* Four multiples of the quaternion can be read off the matrix. The one with the largest diagonal term is exact. */
    bool low = z.z < 0.0f;
    bool first = low ? x.x > y.y : x.x < -y.y;
    float wx = y.z - z.y;
    float wy = z.x - x.z;
    float wz = x.y - y.x;
    float xy = x.y + y.x;
    float xz = z.x + x.z;
    float yz = y.z + z.y;
    float w = low ? (first ? wx : wy) : (first ? wz : 1.0f + x.x + y.y + z.z);
    vector3 rest = vector_select(
        low,
        vector_select(first, vector_make(1.0f + x.x - y.y - z.z, xy, xz), vector_make(xy, 1.0f - x.x + y.y - z.z, yz)),
        vector_select(first, vector_make(xz, yz, 1.0f - x.x - y.y + z.z), vector_make(wx, wy, wz)));
    float inverse_length = fast_inverse_root(w * w + vector_dot(rest, rest));
    item->rotation[0] = w * inverse_length;
    vector_store(vector_scale(rest, inverse_length), item->rotation + 1);
}

/* All three steps, for one Gaussian. */
PLAIT_INLINE void avatar_shape_from_axes(avatar_axes axes, splat *item)
{
    float size = avatar_axes_shrink(&axes);
    for (int sweep = 0; sweep < AVATAR_SWEEPS && !avatar_axes_are_square(axes); sweep++)
        axes = avatar_square_next(avatar_square_next(avatar_square_next(axes)));
    avatar_shape_from_square(axes, size, item);
}

/* `values` has the Gaussian's planes, `pitch` apart. */
PLAIT_INLINE avatar_axes avatar_gaussian_axes(const float *values, int pitch)
{
    float w = values[AVATAR_ROTATION * pitch];
    vector3 q = avatar_load(values, AVATAR_ROTATION + 1, pitch);
    float twice = 2.0f / (w * w + vector_dot(q, q) + 1e-30f);
    vector3 scale = avatar_load(values, AVATAR_SCALE, pitch);
    /* An axis that is invisibly short still has to give a direction. */
    float least = 1e-4f * plait_max(scale.x, plait_max(scale.y, scale.z));
    vector3 x = vector_make(-q.y * q.y - q.z * q.z, q.x * q.y + w * q.z, q.x * q.z - w * q.y);
    vector3 y = vector_make(q.x * q.y - w * q.z, -q.x * q.x - q.z * q.z, q.y * q.z + w * q.x);
    vector3 z = vector_make(q.x * q.z + w * q.y, q.y * q.z - w * q.x, -q.x * q.x - q.y * q.y);
    avatar_axes axes = {
        vector_scale(vector_add_scaled(vector_make(1.0f, 0.0f, 0.0f), x, twice), plait_max(scale.x, least)),
        vector_scale(vector_add_scaled(vector_make(0.0f, 1.0f, 0.0f), y, twice), plait_max(scale.y, least)),
        vector_scale(vector_add_scaled(vector_make(0.0f, 0.0f, 1.0f), z, twice), plait_max(scale.z, least))};
    return axes;
}

PLAIT_INLINE uint32_t avatar_pack_channel(float color)
{
    return splat_pack_harmonic(
        (uint16_t)plait_to_half(plait_clamp(harmonic_from_color(color), -PLAIT_HALF_MAX, PLAIT_HALF_MAX)));
}

/* `words` is the splat's word in the first plane of its chunk. */
PLAIT_INLINE void avatar_store_color(vector3 color, uint32_t *words)
{
    words[SPLAT_PLANE_HARMONICS * SPLAT_CHUNK] = avatar_pack_channel(color.x) | avatar_pack_channel(color.y) << 16;
    words[(SPLAT_PLANE_HARMONICS + 1) * SPLAT_CHUNK] = avatar_pack_channel(color.z);
}

/* Returns how far from its centre the splat can be seen. */
PLAIT_INLINE float avatar_store_shape(const splat *item, uint32_t index, uint32_t *words)
{
    uint32_t shape[SPLAT_PLANE_HARMONICS];
    float reach = splat_pack_shape(item, index, shape);
    UNROLL
    for (int plane = 0; plane < SPLAT_PLANE_HARMONICS; plane++)
        words[plane * SPLAT_CHUNK] = shape[plane];
    return reach;
}

#ifdef __CUDACC__
extern "C" {
#else
#include "base/simd.h"

SIMD_DECLARE(void, avatar_multiply_chunk, const avatar_product *product, int chunk);
SIMD_DECLARE(void, avatar_pose_chunk, const avatar_instance *instance, int chunk);
#endif

bool avatar_launch_product(const avatar_product *product, void *stream, plait_error *error);
/* The instances are of one model, and in the device's memory. */
bool avatar_launch_pose(const avatar_instance *instances, int count, int chunk_count, void *stream, plait_error *error);

#ifdef __CUDACC__
}
#endif
