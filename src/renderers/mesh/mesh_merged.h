/* A merged draw holds parts of any number of materials. It has positions and normals of its own, and shares all else
 * that its vertices hold. Each cluster names a finish: a draw without geometry, which stands in wherever a material, a
 * crop or the flags are read. An ordinary draw is its own finish. Give `merged` as a constant in a kernel. */
#pragma once

#include "base/environment_math.h"
#include "renderers/mesh/mesh_facet.h"
#include "renderers/mesh/mesh_surface.h"

#define MESH_NORMAL_STEPS 511
#define MESH_PACKED_NORMAL_STEPS 127
#define MESH_PACKED_STEPS 32767 /* each way from the origin */

typedef struct __attribute__((aligned(16))) mesh_wide_vertex {
    vector3 position;
    uint32_t normal; /* ten bits for each axis */
} mesh_wide_vertex;

/* 16 bits for each axis, in steps that the draw's to_world scales, and a place on an octahedron in two bytes. */
typedef struct __attribute__((aligned(8))) mesh_packed_vertex {
    uint32_t x_and_y;
    uint32_t z_and_normal;
} mesh_packed_vertex;

/* From -1 to 1, to a whole number from 0 to twice `steps`. */
PLAIT_INLINE uint32_t mesh_to_steps(float value, float steps)
{
    return (uint32_t)(int)held_within(value * steps + (steps + 0.5f), 0.0f, 2.0f * steps);
}

PLAIT_INLINE float mesh_from_steps(uint32_t count, float steps)
{
    return ((float)(int)count - steps) * (1.0f / steps);
}

PLAIT_INLINE mesh_wide_vertex mesh_widen_vertex(vector3 position, vector3 normal)
{
    normal = vector_normalize(normal);
    mesh_wide_vertex vertex = {position, mesh_to_steps(normal.x, MESH_NORMAL_STEPS) |
                                             mesh_to_steps(normal.y, MESH_NORMAL_STEPS) << 10 |
                                             mesh_to_steps(normal.z, MESH_NORMAL_STEPS) << 20};
    return vertex;
}

/* The position is from -1 to 1. */
PLAIT_INLINE mesh_packed_vertex mesh_pack_vertex(vector3 position, vector3 normal)
{
    float sum = at_least(fabsf(normal.x) + fabsf(normal.y) + fabsf(normal.z), 1e-30f);
    normal = environment_fold(vector_scale(normal, 1.0f / sum));
    mesh_packed_vertex vertex = {
        mesh_to_steps(position.x, MESH_PACKED_STEPS) | mesh_to_steps(position.y, MESH_PACKED_STEPS) << 16,
        mesh_to_steps(position.z, MESH_PACKED_STEPS) | mesh_to_steps(normal.x, MESH_PACKED_NORMAL_STEPS) << 16 |
            mesh_to_steps(normal.z, MESH_PACKED_NORMAL_STEPS) << 24};
    return vertex;
}

/* `place` is among the vertices of all the draw's clusters. */
PLAIT_INLINE vector3 mesh_position_in(const mesh_draw *draw, uint32_t place, bool merged)
{
    if (!merged)
        return vector_load(draw->positions[draw->cluster_vertices[place]].xyz);
    if (!(draw->flags & MESH_PACKED))
        return ((const mesh_wide_vertex *)draw->merged.vertices)[place].position;
    const mesh_packed_vertex vertex = ((const mesh_packed_vertex *)draw->merged.vertices)[place];
    return vector_make((float)((int)(vertex.x_and_y & 0xffffu) - MESH_PACKED_STEPS),
                       (float)((int)(vertex.x_and_y >> 16) - MESH_PACKED_STEPS),
                       (float)((int)(vertex.z_and_normal & 0xffffu) - MESH_PACKED_STEPS));
}

PLAIT_INLINE vector3 mesh_merged_normal(const mesh_draw *draw, uint32_t place)
{
    if (draw->flags & MESH_PACKED) {
        uint32_t word = ((const mesh_packed_vertex *)draw->merged.vertices)[place].z_and_normal;
        return environment_direction(mesh_from_steps(word >> 16 & 255u, MESH_PACKED_NORMAL_STEPS),
                                     mesh_from_steps(word >> 24, MESH_PACKED_NORMAL_STEPS));
    }
    uint32_t word = ((const mesh_wide_vertex *)draw->merged.vertices)[place].normal;
    return vector_make(mesh_from_steps(word & 1023u, MESH_NORMAL_STEPS),
                       mesh_from_steps(word >> 10 & 1023u, MESH_NORMAL_STEPS),
                       mesh_from_steps(word >> 20, MESH_NORMAL_STEPS));
}

PLAIT_INLINE vector3 mesh_unpack_tint(uint32_t word)
{
    return mesh_decode_color(mesh_texel_color(mesh_split_texel(word)).rgb);
}

PLAIT_INLINE const mesh_cluster_source *mesh_source_of(const mesh_draw *draw, uint32_t number)
{
    return &mesh_cluster_of(draw, number)->source;
}

PLAIT_INLINE const mesh_draw *mesh_finish_in(const mesh_draw *draw, uint32_t number, bool merged)
{
    return merged ? &draw->merged.finishes[mesh_source_of(draw, number)->material] : draw;
}

PLAIT_INLINE const mesh_draw *mesh_finish_of(const mesh_pass *pass, uint32_t number, bool merged)
{
    return mesh_finish_in(mesh_draw_of(pass, number), number, merged);
}

/* mesh_facet_of, for either kind of draw. */
PLAIT_INLINE mesh_facet mesh_facet_in(const mesh_lens *lens, const mesh_draw *draw, uint32_t number, bool merged)
{
    if (!merged)
        return mesh_facet_of(lens, draw, number);
    vector3 points[3];
    UNROLL
    for (int corner = 0; corner < 3; corner++)
        points[corner] = mesh_position_in(draw, mesh_corner_place(draw, number, corner), true);
    mesh_facet facet = mesh_facet_through(lens, draw, points);
    UNROLL
    for (int corner = 0; corner < 3; corner++)
        facet.vertices[corner] =
            &draw->vertices[mesh_corner_place(draw, number, corner) + mesh_source_of(draw, number)->vertex_shift];
    return facet;
}

PLAIT_INLINE mesh_varying mesh_normals_in(const mesh_facet *facet, const mesh_draw *draw, uint32_t number, bool merged)
{
    if (!merged)
        return mesh_facet_normals(facet, draw);
    return mesh_turn_normals(facet, draw, mesh_merged_normal(draw, mesh_corner_place(draw, number, 0)),
                             mesh_merged_normal(draw, mesh_corner_place(draw, number, 1)),
                             mesh_merged_normal(draw, mesh_corner_place(draw, number, 2)));
}

/* The finishes of a merged draw all have MESH_HAS_COLORS, so that its tints apply. */
PLAIT_INLINE mesh_varying mesh_colors_in(const mesh_facet *facet, const mesh_draw *draw, uint32_t number, bool merged)
{
    mesh_varying colors = mesh_facet_colors(facet);
    if (!merged)
        return colors;
    vector3 tint = mesh_unpack_tint(mesh_source_of(draw, number)->tint);
    mesh_varying tinted = {vector_multiply(colors.first, tint), vector_multiply(colors.second, tint),
                           vector_multiply(colors.third, tint)};
    return tinted;
}

/* One point, with all its maps applied. */
PLAIT_INLINE mesh_surface mesh_surface_in(const mesh_facet *facet, const mesh_draw *draw, uint32_t number, bool merged,
                                          mesh_footprint weights, float sharpness)
{
    const mesh_draw *finish = mesh_finish_in(draw, number, merged);
    const mesh_material *material = finish->material;
    mesh_color tint = {vector_fill(1.0f), 1.0f};
    if (finish->flags & MESH_HAS_COLORS) {
        tint.rgb = mesh_interpolate(mesh_colors_in(facet, draw, number, merged), weights.u, weights.v);
        tint.alpha = mesh_interpolate(mesh_facet_coordinates(facet, 0), weights.u, weights.v).z;
    }
    mesh_surface surface = mesh_surface_of(
        material, tint, mesh_interpolate(mesh_normals_in(facet, draw, number, merged), weights.u, weights.v));
    KEEP_LOOP
    for (unsigned kinds = finish->flags >> MESH_FIRST_MAP_BIT; kinds; kinds &= kinds - 1) {
        int kind = lowest_bit(kinds);
        mesh_color texel = mesh_facet_texel(facet, finish, kind, weights, sharpness);
        mesh_tangent tangent = {vector_fill(0.0f), 0.0f};
        if (kind == MESH_MAP_NORMAL)
            tangent.direction =
                mesh_interpolate(mesh_facet_tangents(facet, finish, &tangent.handedness), weights.u, weights.v);
        surface = mesh_apply_map(surface, material, kind, texel, tangent);
    }
    return surface;
}

/* All that leaves a lit point. In a loop that is to vectorise, give `has_environment` as a constant. */
PLAIT_INLINE vector3 mesh_lit_surface(mesh_surface surface, float specular, vector3 to_viewer,
                                      const plait_lights *lights, float sunlight, bool has_environment)
{
    vector3 ambient = vector_load(lights->ambient_color);
    vector3 sun = vector_multiply(mesh_reflectance(surface, specular, to_viewer, vector_load(lights->sun_direction)),
                                  vector_load(lights->sun_color));
    return vector_add(vector_add_scaled(surface.emissive, sun, sunlight),
                      has_environment ? mesh_environment_light(surface, specular, to_viewer, lights->environment)
                                      : mesh_ambient_light(surface, specular, to_viewer, ambient, ambient));
}
