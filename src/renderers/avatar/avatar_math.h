/* From a decoder's outputs to one splat, for the CPU's lanes and the GPU's threads alike. */
#pragma once

#include "renderers/avatar/avatar_light.h"
#include "renderers/mesh/mesh_deform.h"
#include "renderers/splat/splat_pack.h"

#define AVATAR_SPLAT_PLANES (SPLAT_PLANE_HARMONICS + 2)
/* A matrix product takes its inputs in groups of this many. */
#define AVATAR_INPUT_GROUP 16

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

PLAIT_INLINE mesh_matrix avatar_skin(const avatar_instance *instance, size_t index)
{
    mesh_deformation part = {0};
    part.influences = instance->influences;
    part.joints = instance->joints;
    part.influence_sets = 1;
    return mesh_blend_joints(&part, index);
}

/* Turns two of a Gaussian's axes within their plane until they are at right angles. That leaves the Gaussian as it
 * is. */
PLAIT_INLINE void avatar_square_axes(vector3 *a, vector3 *b)
{
    float twice_shared = 2.0f * vector_dot(*a, *b);
    float difference = vector_dot(*b, *b) - vector_dot(*a, *a);
    float root = sqrtf(difference * difference + twice_shared * twice_shared + 1e-36f);
    float tangent = twice_shared / (difference + copysignf(root, difference));
    float cosine = fast_inverse_root(1.0f + tangent * tangent);
    vector3 first = vector_scale(vector_add_scaled(*a, *b, -tangent), cosine);
    *b = vector_scale(vector_add_scaled(*b, *a, tangent), cosine);
    *a = first;
}

/* The rotation and scales of the unit Gaussian under the map with these columns, by one-sided Jacobi sweeps. So a
 * covariance follows the shear and the stretch of a blended skin, and not only its turn. */
PLAIT_INLINE void avatar_shape_from_axes(avatar_axes axes, splat *item)
{
    float size = sqrtf(vector_dot(axes.x, axes.x) + vector_dot(axes.y, axes.y) + vector_dot(axes.z, axes.z) + 1e-36f);
    vector3 x = vector_scale(axes.x, 1.0f / size);
    vector3 y = vector_scale(axes.y, 1.0f / size);
    vector3 z = vector_scale(axes.z, 1.0f / size);
    UNROLL
    for (int sweep = 0; sweep < 3; sweep++) {
        avatar_square_axes(&x, &y);
        avatar_square_axes(&x, &z);
        avatar_square_axes(&y, &z);
    }
    item->scale[0] = size * vector_length(x);
    item->scale[1] = size * vector_length(y);
    item->scale[2] = size * vector_length(z);
    x = vector_normalize(x);
    y = vector_normalize(y);
    z = vector_cross(x, y);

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

PLAIT_INLINE splat avatar_pose_gaussian(const float *values, int pitch, avatar_axes skin, vector3 shift)
{
    splat item;
    vector_store(vector_add(avatar_axes_turn(skin, avatar_load(values, AVATAR_POSITION, pitch)), shift), item.position);
    avatar_shape_from_axes(avatar_axes_after(skin, avatar_gaussian_axes(values, pitch)), &item);
    item.opacity = values[AVATAR_OPACITY * pitch];
    return item;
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
