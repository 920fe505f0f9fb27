/* From a triangle's number and a ray to what its vertices hold there. Intersecting the ray with the unclipped triangle
 * makes that correct in perspective, and gives exact derivatives for mip mapping. */
#pragma once

#include "renderers/mesh/mesh_pass.h"

typedef struct mesh_facet {
    vector3 corner; /* the first, from the eye */
    vector3 edges[2];
    /* A ray's dot products with these two, over that with `normal`, are the second and third corners' weights. */
    vector3 across_u;
    vector3 across_v;
    vector3 normal; /* of unit length, towards the eye */
    float height;   /* of its plane, along that normal */
    float nearest;
    float farthest;
    float side; /* -1 if its corners appear clockwise */
    const mesh_vertex *vertices[3];
} mesh_facet;

typedef struct mesh_hit {
    mesh_footprint weights; /* of the second and third corners */
    float depth;
} mesh_hit;

/* A value at the first corner, and what the others add. */
typedef struct mesh_varying {
    vector3 first;
    vector3 second;
    vector3 third;
} mesh_varying;

PLAIT_INLINE const mesh_draw *mesh_draw_of(const mesh_pass *pass, uint32_t number)
{
    return &pass->draws[pass->cluster_draws[number >> MESH_TRIANGLE_BITS]];
}

PLAIT_INLINE const mesh_cluster *mesh_cluster_of(const mesh_draw *draw, uint32_t number)
{
    return &draw->clusters[(number >> MESH_TRIANGLE_BITS) - draw->first_cluster];
}

/* Among the vertices of all the draw's clusters. */
PLAIT_INLINE uint32_t mesh_corner_place(const mesh_draw *draw, uint32_t number, int corner)
{
    const mesh_cluster *cluster = mesh_cluster_of(draw, number);
    uint32_t corners = draw->cluster_triangles[cluster->first_triangle + number % MESH_CLUSTER_TRIANGLES];
    return cluster->first_vertex + (corners >> 8 * corner & 255u);
}

/* Among the draw's vertices. */
PLAIT_INLINE uint32_t mesh_corner_vertex(const mesh_draw *draw, uint32_t number, int corner)
{
    return draw->cluster_vertices[mesh_corner_place(draw, number, corner)];
}

/* Without its vertices. */
PLAIT_INLINE mesh_facet mesh_facet_through(const mesh_lens *lens, const mesh_draw *draw, const vector3 points[3])
{
    mesh_facet facet;
    vector3 origin = vector_add(vector_turn(draw->to_world, points[0]), mesh_from_eye(draw, lens));
    facet.corner = origin;
    facet.edges[0] = vector_turn(draw->to_world, vector_subtract(points[1], points[0]));
    facet.edges[1] = vector_turn(draw->to_world, vector_subtract(points[2], points[0]));
    vector3 normal = vector_cross(facet.edges[0], facet.edges[1]);
    facet.side = vector_dot(normal, origin) > 0.0f ? -1.0f : 1.0f;
    float scale = facet.side * fast_inverse_root(at_least(vector_dot(normal, normal), 1e-36f));
    facet.normal = vector_scale(normal, scale);
    facet.across_u = vector_scale(vector_cross(facet.edges[1], origin), scale);
    facet.across_v = vector_scale(vector_cross(origin, facet.edges[0]), scale);
    facet.height = vector_dot(facet.normal, origin);
    vector3 forward = vector_load(lens->to_screen[2]);
    float second = vector_dot(forward, facet.edges[0]);
    float third = vector_dot(forward, facet.edges[1]);
    facet.nearest = plait_max(vector_dot(forward, origin) + at_most(plait_min(second, third), 0.0f), lens->near);
    facet.farthest = plait_max(vector_dot(forward, origin) + at_least(plait_max(second, third), 0.0f), facet.nearest);
    return facet;
}

PLAIT_INLINE mesh_facet mesh_facet_of(const mesh_lens *lens, const mesh_draw *draw, uint32_t number)
{
    vector3 points[3];
    UNROLL
    for (int corner = 0; corner < 3; corner++)
        points[corner] = vector_load(draw->positions[mesh_corner_vertex(draw, number, corner)].xyz);
    mesh_facet facet = mesh_facet_through(lens, draw, points);
    UNROLL
    for (int corner = 0; corner < 3; corner++)
        facet.vertices[corner] = &draw->vertices[mesh_corner_vertex(draw, number, corner)];
    return facet;
}

/* Snapping may have given the triangle a pixel whose ray just misses it, so the result is held within it. */
PLAIT_INLINE mesh_hit mesh_facet_hit(const mesh_facet *facet, const mesh_lens *lens, float x, float y)
{
    vector3 ray = mesh_ray(lens, x, y);
    float inverse = -1.0f / at_least(-vector_dot(ray, facet->normal), 1e-12f);
    float u = held_within(vector_dot(ray, facet->across_u) * inverse, 0.0f, 1.0f);
    float v = held_within(vector_dot(ray, facet->across_v) * inverse, 0.0f, 1.0f - u);
    float tilt_x = vector_dot(lens->ray_x, facet->normal);
    float tilt_y = vector_dot(lens->ray_y, facet->normal);
    mesh_hit hit = {{u, v, (vector_dot(lens->ray_x, facet->across_u) - u * tilt_x) * inverse,
                     (vector_dot(lens->ray_x, facet->across_v) - v * tilt_x) * inverse,
                     (vector_dot(lens->ray_y, facet->across_u) - u * tilt_y) * inverse,
                     (vector_dot(lens->ray_y, facet->across_v) - v * tilt_y) * inverse},
                    held_within(facet->height * inverse, facet->nearest, facet->farthest)};
    return hit;
}

PLAIT_INLINE mesh_varying mesh_varying_of(vector3 first, vector3 second, vector3 third)
{
    mesh_varying varying = {first, vector_subtract(second, first), vector_subtract(third, first)};
    return varying;
}

PLAIT_INLINE vector3 mesh_interpolate(mesh_varying varying, float u, float v)
{
    return vector_add_scaled(vector_add_scaled(varying.first, varying.second, u), varying.third, v);
}

/* On the side that is seen. A trace of the facet's own normal stands in where the vertices have none. */
PLAIT_INLINE mesh_varying mesh_turn_normals(const mesh_facet *facet, const mesh_draw *draw, vector3 first,
                                            vector3 second, vector3 third)
{
    mesh_varying normals = mesh_varying_of(vector_scale(vector_turn(draw->to_normal, first), facet->side),
                                           vector_scale(vector_turn(draw->to_normal, second), facet->side),
                                           vector_scale(vector_turn(draw->to_normal, third), facet->side));
    normals.first = vector_add_scaled(normals.first, facet->normal, 1e-6f);
    return normals;
}

PLAIT_INLINE mesh_varying mesh_facet_normals(const mesh_facet *facet, const mesh_draw *draw)
{
    if (!(draw->flags & MESH_HAS_NORMALS))
        return mesh_varying_of(facet->normal, facet->normal, facet->normal);
    return mesh_turn_normals(facet, draw, vector_load(facet->vertices[0]->normal),
                             vector_load(facet->vertices[1]->normal), vector_load(facet->vertices[2]->normal));
}

/* x and y are the coordinates of that set, and z is the vertex colour's alpha. */
PLAIT_INLINE vector3 mesh_vertex_coordinates(const mesh_vertex *vertex, int set)
{
    return vector_make(vertex->uv[set][0], vertex->uv[set][1], (float)vertex->color[3] * (1.0f / UINT16_MAX));
}

PLAIT_INLINE mesh_varying mesh_facet_coordinates(const mesh_facet *facet, int set)
{
    return mesh_varying_of(mesh_vertex_coordinates(facet->vertices[0], set),
                           mesh_vertex_coordinates(facet->vertices[1], set),
                           mesh_vertex_coordinates(facet->vertices[2], set));
}

PLAIT_INLINE mesh_footprint mesh_footprint_at(mesh_varying coordinates, mesh_footprint weights)
{
    vector3 place = mesh_interpolate(coordinates, weights.u, weights.v);
    vector3 right = vector_add_scaled(vector_scale(coordinates.second, weights.u_x), coordinates.third, weights.v_x);
    vector3 down = vector_add_scaled(vector_scale(coordinates.second, weights.u_y), coordinates.third, weights.v_y);
    mesh_footprint footprint = {place.x, place.y, right.x, right.y, down.x, down.y};
    return footprint;
}

PLAIT_INLINE vector3 mesh_vertex_color(const mesh_vertex *vertex)
{
    return vector_scale(vector_make(vertex->color[0], vertex->color[1], vertex->color[2]), 1.0f / UINT16_MAX);
}

PLAIT_INLINE mesh_varying mesh_facet_colors(const mesh_facet *facet)
{
    return mesh_varying_of(mesh_vertex_color(facet->vertices[0]), mesh_vertex_color(facet->vertices[1]),
                           mesh_vertex_color(facet->vertices[2]));
}

PLAIT_INLINE vector3 mesh_vertex_tangent(const mesh_vertex *vertex, const mesh_draw *draw, float sign)
{
    return vector_scale(
        vector_turn(draw->to_world, vector_make(vertex->tangent[0], vertex->tangent[1], vertex->tangent[2])), sign);
}

/* The file's, or else the direction in which the normal map's first coordinate grows. */
PLAIT_INLINE mesh_varying mesh_facet_tangents(const mesh_facet *facet, const mesh_draw *draw, float *handedness)
{
    float front = draw->flags & MESH_MIRRORED ? -facet->side : facet->side;
    if (draw->flags & MESH_HAS_TANGENTS) {
        *handedness = facet->vertices[0]->tangent[3] < 0 ? -facet->side : facet->side;
        return mesh_varying_of(mesh_vertex_tangent(facet->vertices[0], draw, front),
                               mesh_vertex_tangent(facet->vertices[1], draw, front),
                               mesh_vertex_tangent(facet->vertices[2], draw, front));
    }
    mesh_varying uv = mesh_facet_coordinates(facet, draw->material->maps[MESH_MAP_NORMAL].uv_set);
    float winding = uv.second.x * uv.third.y < uv.second.y * uv.third.x ? -1.0f : 1.0f;
    vector3 along = vector_add_scaled(vector_scale(facet->edges[0], uv.third.y), facet->edges[1], -uv.second.y);
    along = vector_scale(vector_normalize(along), winding * front);
    /* A normal map's green points up the image, against the second coordinate. */
    *handedness = -winding * facet->side;
    return mesh_varying_of(along, along, along);
}

PLAIT_INLINE mesh_color mesh_facet_texel(const mesh_facet *facet, const mesh_draw *draw, int kind,
                                         mesh_footprint weights, float sharpness)
{
    const mesh_map *map = &draw->material->maps[kind];
    return mesh_sample(mesh_sampler_for(map, draw->textures, draw->texels, sharpness),
                       mesh_footprint_at(mesh_facet_coordinates(facet, map->uv_set), weights));
}

PLAIT_INLINE float mesh_facet_alpha(const mesh_facet *facet, const mesh_draw *draw, mesh_footprint weights,
                                    float sharpness)
{
    float alpha = draw->material->base[3] * mesh_interpolate(mesh_facet_coordinates(facet, 0), weights.u, weights.v).z;
    if (draw->material->maps[MESH_MAP_BASE].image != MESH_NONE)
        alpha *= mesh_facet_texel(facet, draw, MESH_MAP_BASE, weights, sharpness).alpha;
    return alpha;
}

/* `point` is in the world. */
PLAIT_INLINE bool mesh_is_cropped_away(const mesh_draw *draw, vector3 point)
{
    if (!(draw->flags & MESH_CROPPED))
        return false;
    vector3 place = vector_move(draw->to_crop, point);
    return plait_max(plait_max(fabsf(place.x), fabsf(place.y)), fabsf(place.z)) > 1.0f;
}

/* The crop and the alpha mask. What is blended casts a shadow where it is more than half opaque. */
PLAIT_INLINE bool mesh_fragment_stays(const mesh_pass *pass, const mesh_draw *draw, const mesh_facet *facet, int x,
                                      int y)
{
    mesh_hit hit = mesh_facet_hit(facet, &pass->lens, (float)x, (float)y);
    if (mesh_is_cropped_away(draw,
                             vector_add_scaled(pass->lens.eye, mesh_ray(&pass->lens, (float)x, (float)y), hit.depth)))
        return false;
    if (!(draw->flags & (MESH_IS_MASKED | (pass->from_sun ? MESH_IS_BLENDED : 0))))
        return true;
    float alpha = mesh_facet_alpha(facet, draw, hit.weights, pass->sharpness);
    return draw->flags & MESH_IS_MASKED ? alpha >= draw->material->alpha_cutoff : alpha > 0.5f;
}
