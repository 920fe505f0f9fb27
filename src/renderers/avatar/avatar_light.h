/* Relighting one Gaussian, by precomputed radiance transfer (Sloan, Kautz and Snyder, 2002) and the meshes' BRDF. */
#pragma once

#include "renderers/avatar/avatar_planes.h"
#include "renderers/mesh/mesh_surface.h"
#include "renderers/splat/splat_model.h"

/* The columns of a linear map. */
typedef struct avatar_axes {
    vector3 x;
    vector3 y;
    vector3 z;
} avatar_axes;

/* In the world. */
typedef struct avatar_lights {
    const plait_environment *environment; /* for sharp reflections; with NULL they come from `diffuse` */
    float diffuse[ENVIRONMENT_TERMS][3];
    vector3 sun_direction;
    vector3 sun_color;
    vector3 viewer;
    float to_world[3][4];
} avatar_lights;

PLAIT_INLINE vector3 avatar_load(const float *values, int plane, int pitch)
{
    return vector_make(values[plane * pitch], values[(plane + 1) * pitch], values[(plane + 2) * pitch]);
}

PLAIT_INLINE avatar_axes avatar_axes_of(const float rows[3][4])
{
    avatar_axes axes = {vector_make(rows[0][0], rows[1][0], rows[2][0]),
                        vector_make(rows[0][1], rows[1][1], rows[2][1]),
                        vector_make(rows[0][2], rows[1][2], rows[2][2])};
    return axes;
}

PLAIT_INLINE vector3 avatar_axes_turn(avatar_axes axes, vector3 a)
{
    return vector_add_scaled(vector_add_scaled(vector_scale(axes.x, a.x), axes.y, a.y), axes.z, a.z);
}

PLAIT_INLINE avatar_axes avatar_axes_after(avatar_axes second, avatar_axes first)
{
    avatar_axes axes = {avatar_axes_turn(second, first.x), avatar_axes_turn(second, first.y),
                        avatar_axes_turn(second, first.z)};
    return axes;
}

PLAIT_INLINE avatar_axes avatar_axes_transposed(avatar_axes axes)
{
    avatar_axes result = {vector_make(axes.x.x, axes.y.x, axes.z.x), vector_make(axes.x.y, axes.y.y, axes.z.y),
                          vector_make(axes.x.z, axes.y.z, axes.z.z)};
    return result;
}

/* A mirror stays a mirror. */
PLAIT_INLINE avatar_axes avatar_axes_orthonormal(avatar_axes axes)
{
    vector3 x = vector_normalize(axes.x);
    vector3 y = vector_normalize(vector_add_scaled(axes.y, x, -vector_dot(axes.y, x)));
    vector3 z = vector_cross(x, y);
    avatar_axes result = {x, y, vector_scale(z, copysignf(1.0f, vector_dot(z, axes.z)))};
    return result;
}

/* The first band turns as a vector does, and the second as a symmetric matrix without a trace. The given terms are
 * `pitch` apart. */
PLAIT_INLINE void avatar_turn_transfer(const float *given, int pitch, avatar_axes turn,
                                       float transfer[ENVIRONMENT_TERMS])
{
    transfer[0] = given[0];
    vector_store(avatar_axes_turn(turn, avatar_load(given, 1, pitch)), transfer + 1);
    vector3 mixed = avatar_load(given, 4, pitch);
    float zz = given[7 * pitch] * (1.0f / 3.0f);
    float xx = 0.5f * (given[8 * pitch] - zz);
    avatar_axes moments = {vector_make(xx, mixed.x, mixed.z), vector_make(mixed.x, -xx - zz, mixed.y),
                           vector_make(mixed.z, mixed.y, zz)};
    moments = avatar_axes_after(avatar_axes_after(turn, moments), avatar_axes_transposed(turn));
    transfer[4] = moments.x.y;
    transfer[5] = moments.y.z;
    transfer[6] = moments.z.x;
    transfer[7] = 3.0f * moments.z.z;
    transfer[8] = moments.x.x - moments.y.y;
}

PLAIT_INLINE float avatar_shadow_row(const float *materials, int lane, int row, int column, float across)
{
    int bits = (int)materials[(AVATAR_SHADOWS + row) * SPLAT_CHUNK + lane] >> column;
    return (float)(bits & 1) + across * (float)((bits >> 1 & 1) - (bits & 1));
}

/* The share of a direction, in the Gaussian's own axes, that nothing blocks. */
PLAIT_INLINE float avatar_open_share(const float *materials, int lane, vector3 direction)
{
    const float half = 0.5f * AVATAR_SHADOW_SIZE;
    vector3 flat = environment_fold(
        vector_scale(direction, 1.0f / (fabsf(direction.x) + fabsf(direction.y) + fabsf(direction.z))));
    float x = held_within(flat.x * half + half - 0.5f, 0.0f, AVATAR_SHADOW_SIZE - 1.001f);
    float y = held_within(flat.z * half + half - 0.5f, 0.0f, AVATAR_SHADOW_SIZE - 1.001f);
    float top = avatar_shadow_row(materials, lane, (int)y, (int)x, x - (float)(int)x);
    float bottom = avatar_shadow_row(materials, lane, (int)y + 1, (int)x, x - (float)(int)x);
    return 1.0f - top - (y - (float)(int)y) * (bottom - top);
}

/* sRGB-encoded. `materials` are those of the Gaussian's chunk, `position` is in the file's axes,
 * and `tint` is what the decoder has added to its colour, in linear light. Give `sharp` as a constant. */
PLAIT_INLINE vector3 avatar_relight(const avatar_lights *lights, bool sharp, const float *materials, int lane,
                                    avatar_axes skin, vector3 position, vector3 tint)
{
    const float *material = materials + lane;
    avatar_axes turn = avatar_axes_orthonormal(avatar_axes_after(avatar_axes_of(lights->to_world), skin));
    float transfer[ENVIRONMENT_TERMS];
    avatar_turn_transfer(material + AVATAR_TRANSFER * SPLAT_CHUNK, SPLAT_CHUNK, turn, transfer);
    vector3 albedo = vector_add(avatar_load(material, AVATAR_ALBEDO, SPLAT_CHUNK), tint);
    albedo = vector_make(held_within(albedo.x, 0.0f, 1.0f), held_within(albedo.y, 0.0f, 1.0f),
                         held_within(albedo.z, 0.0f, 1.0f));
    mesh_surface surface = {0};
    surface.base.rgb = albedo;
    surface.normal = vector_normalize(avatar_axes_turn(turn, avatar_load(material, AVATAR_NORMAL, SPLAT_CHUNK)));
    surface.metallic = material[AVATAR_METALLIC * SPLAT_CHUNK];
    surface.roughness = material[AVATAR_ROUGHNESS * SPLAT_CHUNK];
    surface.occlusion = 1.0f;
    vector3 to_viewer = vector_normalize(vector_subtract(lights->viewer, vector_move(lights->to_world, position)));
    float facing = vector_dot(surface.normal, to_viewer);
    /* A Gaussian that faces away still shows, and would glare at the grazing angle. */
    float specular = material[AVATAR_SPECULAR * SPLAT_CHUNK] * held_within(4.0f * facing, 0.0f, 1.0f);
    vector3 mirrored = vector_subtract(vector_scale(surface.normal, 2.0f * facing), to_viewer);

    vector3 diffuse = vector_fill(0.0f);
    vector3 glossy = sharp ? environment_glossy(lights->environment, mirrored, surface.roughness) : vector_fill(0.0f);
    UNROLL
    for (int term = 0; term < ENVIRONMENT_TERMS; term++) {
        diffuse = vector_add_scaled(diffuse, vector_load(lights->diffuse[term]), transfer[term]);
        if (!sharp)
            glossy = vector_add_scaled(glossy, vector_load(lights->diffuse[term]), environment_basis(term, mirrored));
    }
    float open = held_within(transfer[0], 0.0f, 1.0f);
    vector3 sun = vector_scale(
        lights->sun_color,
        avatar_open_share(materials, lane, avatar_axes_turn(avatar_axes_transposed(turn), lights->sun_direction)));
    vector3 direct = vector_multiply(mesh_reflectance(surface, specular, to_viewer, lights->sun_direction), sun);

    /* What shades a point bounces light onto it. It is taken to have the point's albedo, to face it, and under the sky
     * to be as bright as it is. The first band tells where it lies. */
    vector3 blocked = vector_subtract(surface.normal, vector_load(transfer + 1));
    float bounced = at_least(-vector_dot(blocked, lights->sun_direction), 0.0f) * (1.0f / (1.5f * 3.14159265f));
    diffuse = vector_add_scaled(diffuse, vector_multiply(albedo, lights->sun_color), bounced);
    float shut = at_most(1.0f - open, 0.9f);
    diffuse = vector_make(diffuse.x / (1.0f - albedo.x * shut), diffuse.y / (1.0f - albedo.y * shut),
                          diffuse.z / (1.0f - albedo.z * shut));
    return mesh_encode_color(
        vector_add(mesh_ambient_light(surface, specular, to_viewer, diffuse, vector_scale(glossy, open)), direct),
        true);
}

PLAIT_INLINE vector3 avatar_tint(vector3 color, vector3 captured)
{
    return vector_subtract(mesh_decode_color(color), mesh_decode_color(captured));
}
