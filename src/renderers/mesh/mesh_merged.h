/* A merged draw holds parts of any number of materials. It has positions and normals of its own, and shares all else
 * that its vertices hold. Each cluster names a finish: a draw without geometry, which stands in wherever a material, a
 * crop or the flags are read. An ordinary draw is its own finish. Give `merged` as a constant in a kernel. */
#pragma once

#include "renderers/mesh/mesh_facet.h"
#include "renderers/mesh/mesh_surface.h"

#define MESH_NORMAL_STEPS 511

/* Ten bits for each axis of a vector no longer than 1. */
PLAIT_INLINE uint32_t mesh_pack_normal(vector3 normal)
{
    vector3 steps = vector_add_scaled(vector_fill(MESH_NORMAL_STEPS + 0.5f), normal, MESH_NORMAL_STEPS);
    return (uint32_t)(int)steps.x | (uint32_t)(int)steps.y << 10 | (uint32_t)(int)steps.z << 20;
}

PLAIT_INLINE vector3 mesh_unpack_normal(uint32_t word)
{
    vector3 steps = vector_make((float)(word & 1023u), (float)(word >> 10 & 1023u), (float)(word >> 20));
    return vector_scale(vector_subtract(steps, vector_fill(MESH_NORMAL_STEPS)), 1.0f / MESH_NORMAL_STEPS);
}

PLAIT_INLINE vector3 mesh_unpack_tint(uint32_t word)
{
    return mesh_decode_color(mesh_texel_color(mesh_split_texel(word)).rgb);
}

PLAIT_INLINE const mesh_cluster_source *mesh_source_of(const mesh_draw *draw, uint32_t number)
{
    return &draw->clusters[(number >> MESH_TRIANGLE_BITS) - draw->first_cluster].source;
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
    mesh_facet facet = mesh_facet_of(lens, draw, number);
    UNROLL
    for (int corner = 0; corner < 3; corner++)
        facet.vertices[corner] += merged ? mesh_source_of(draw, number)->vertex_shift : 0;
    return facet;
}

PLAIT_INLINE mesh_varying mesh_normals_in(const mesh_facet *facet, const mesh_draw *draw, uint32_t number, bool merged)
{
    if (!merged)
        return mesh_facet_normals(facet, draw);
    const mesh_cluster *cluster = &draw->clusters[(number >> MESH_TRIANGLE_BITS) - draw->first_cluster];
    uint32_t corners = draw->cluster_triangles[cluster->first_triangle + number % MESH_CLUSTER_TRIANGLES];
    const uint32_t *normals = draw->merged.normals + cluster->first_vertex;
    return mesh_turn_normals(facet, draw, mesh_unpack_normal(normals[corners & 255u]),
                             mesh_unpack_normal(normals[corners >> 8 & 255u]),
                             mesh_unpack_normal(normals[corners >> 16]));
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
