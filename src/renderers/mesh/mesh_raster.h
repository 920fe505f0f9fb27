/* From clusters to covered pixels. Vertices are snapped to subpixels, so edge functions are exact integers, and with
 * the top-left rule every pixel along a shared edge belongs to just one triangle. The greatest inverse depth wins a
 * pixel, and then the lowest triangle number, so the order of drawing does not matter. */
#pragma once

#include "renderers/mesh/mesh_pass.h"

/* Within these subpixels, edge functions fit 32 bits across a block of MESH_BLOCK pixels. */
#define MESH_GUARD_LOW (-8000.0f * MESH_SUBPIXELS)
#define MESH_GUARD_HIGH (24000.0f * MESH_SUBPIXELS)
#define MESH_BLOCK 64
#define MESH_CLIP_PLANES 5
#define MESH_MOST_CLIPPED (3 + MESH_CLIP_PLANES)
/* Blended fragments in the plane of an opaque one are shown. */
#define MESH_DECAL_SLACK 0.99999f

typedef struct mesh_corner {
    int x;
    int y;
    float inverse_depth; /* 0 if it must be clipped */
} mesh_corner;

/* Clockwise on the screen. */
typedef struct mesh_triangle {
    mesh_corner corners[3];
    uint32_t number;
} mesh_triangle;

PLAIT_INLINE int mesh_find_draw(const mesh_pass *pass, uint32_t cluster)
{
    int low = 0;
    for (int high = pass->draw_count; high - low > 1;) {
        int middle = (low + high) / 2;
        if (pass->draws[middle].first_cluster <= cluster)
            low = middle;
        else
            high = middle;
    }
    return low;
}

PLAIT_INLINE bool mesh_sphere_reaches(vector3 plane, vector3 center, float radius)
{
    return vector_dot(plane, center) >= -radius * vector_length(plane);
}

/* False only if it can't cover a pixel of the pass's rectangle. */
PLAIT_INLINE bool mesh_cluster_may_show(const mesh_pass *pass, const mesh_draw *draw, const mesh_cluster *cluster)
{
    if (draw->flags & MESH_DEFORMED)
        return true;
    const mesh_lens *lens = &pass->lens;
    vector3 origin = mesh_from_eye(draw, lens);
    vector3 center = vector_add(vector_turn(draw->to_world, cluster->center), origin);
    float radius = cluster->radius * draw->stretch;
    vector3 forward = vector_load(lens->to_screen[2]);
    bool shows = vector_dot(forward, center) + radius >= 0.99f * lens->near;
    UNROLL
    for (int axis = 0; axis < 2; axis++) {
        vector3 along = vector_load(lens->to_screen[axis]);
        int first = (axis ? pass->rect.y : pass->rect.x) - 1;
        int end = first + 1 + (axis ? pass->rect.height : pass->rect.width);
        shows &=
            mesh_sphere_reaches(vector_add_scaled(along, forward, -(float)(first * MESH_SUBPIXELS)), center, radius) &
            mesh_sphere_reaches(vector_subtract(vector_scale(forward, (float)(end * MESH_SUBPIXELS)), along), center,
                                radius);
    }
    if (!shows || pass->from_sun || draw->flags & MESH_TWO_SIDED)
        return shows;
    vector3 sight = cluster->center;
    sight = vector_add_scaled(sight, vector_load(draw->to_normal[0]), origin.x * draw->inverse_scale);
    sight = vector_add_scaled(sight, vector_load(draw->to_normal[1]), origin.y * draw->inverse_scale);
    sight = vector_add_scaled(sight, vector_load(draw->to_normal[2]), origin.z * draw->inverse_scale);
    return !(vector_dot(sight, cluster->cone_axis) >
             cluster->cone_cutoff * vector_length(sight) + 2.0f * cluster->radius);
}

PLAIT_INLINE mesh_matrix mesh_draw_to_screen(const mesh_draw *draw, const mesh_lens *lens)
{
    mesh_matrix matrix;
    UNROLL
    for (int column = 0; column < 4; column++) {
        vector3 axis =
            column == 3 ? mesh_from_eye(draw, lens)
                        : vector_make(draw->to_world[0][column], draw->to_world[1][column], draw->to_world[2][column]);
        vector3 turned = vector_turn(lens->to_screen, axis);
        matrix.rows[0][column] = turned.x;
        matrix.rows[1][column] = turned.y;
        matrix.rows[2][column] = turned.z;
    }
    return matrix;
}

/* It has no sum that a compiler could fuse, so a vertex snaps to the same place wherever this is inlined. */
PLAIT_INLINE mesh_corner mesh_snap(vector3 point)
{
    float inverse = 1.0f / point.z;
    mesh_corner corner = {(int)rintf(plait_clamp(point.x * inverse, MESH_GUARD_LOW, MESH_GUARD_HIGH)),
                          (int)rintf(plait_clamp(point.y * inverse, MESH_GUARD_LOW, MESH_GUARD_HIGH)), inverse};
    return corner;
}

PLAIT_INLINE mesh_corner mesh_project(vector3 point, float near)
{
    mesh_corner corner = mesh_snap(point);
    bool inside = (point.z >= near) & (plait_min(point.x, point.y) >= MESH_GUARD_LOW * point.z) &
                  (plait_max(point.x, point.y) <= MESH_GUARD_HIGH * point.z);
    corner.inverse_depth = inside ? corner.inverse_depth : 0.0f;
    return corner;
}

PLAIT_INLINE double mesh_clip_distance(const double point[3], int plane, float near)
{
    double along = plane <= 2 ? point[0] : point[1];
    return plane == 0  ? point[2] - near
           : plane % 2 ? along - MESH_GUARD_LOW * point[2]
                       : MESH_GUARD_HIGH * point[2] - along;
}

/* Against the near plane and the guard band. An edge is always cut from its inner end, so that the triangles on its two
 * sides agree. Double precision, because a floor may reach a million times as far as the near plane. */
PLAIT_INLINE int mesh_clip_triangle(const vector3 points[3], float near, mesh_corner corners[MESH_MOST_CLIPPED])
{
    double lists[2][MESH_MOST_CLIPPED][3];
    for (int index = 0; index < 3; index++) {
        lists[0][index][0] = points[index].x;
        lists[0][index][1] = points[index].y;
        lists[0][index][2] = points[index].z;
    }
    int count = 3;
    for (int plane = 0; plane < MESH_CLIP_PLANES && count > 0; plane++) {
        int kept = 0;
        for (int step = 0; step < 2 * count && kept < MESH_MOST_CLIPPED; step++) {
            const double *here = lists[plane % 2][step / 2];
            const double *next = lists[plane % 2][(step / 2 + 1) % count];
            bool inside = mesh_clip_distance(here, plane, near) >= 0.0;
            /* Even steps keep a corner, and odd ones cut the edge after it. */
            if (step % 2 ? inside == (mesh_clip_distance(next, plane, near) >= 0.0) : !inside)
                continue;
            const double *inner = inside ? here : next;
            const double *outer = inside ? next : here;
            double distance = mesh_clip_distance(inner, plane, near);
            double share = step % 2 ? distance / (distance - mesh_clip_distance(outer, plane, near)) : 0.0;
            for (int axis = 0; axis < 3; axis++)
                lists[1 - plane % 2][kept][axis] = inner[axis] + share * (outer[axis] - inner[axis]);
            kept++;
        }
        count = kept;
    }
    for (int index = 0; index < count; index++) {
        const double *point = lists[MESH_CLIP_PLANES % 2][index];
        corners[index] = mesh_snap(vector_make((float)point[0], (float)point[1], (float)point[2]));
        if (!(corners[index].inverse_depth > 0.0f))
            return 0;
    }
    return count;
}

PLAIT_INLINE int64_t mesh_twice_area(mesh_corner a, mesh_corner b, mesh_corner c)
{
    return (int64_t)(b.x - a.x) * (c.y - a.y) - (int64_t)(b.y - a.y) * (c.x - a.x);
}

/* The pixels whose centres lie in its box. The width or height may be 0. */
PLAIT_INLINE plait_rect mesh_pixel_box(mesh_corner a, mesh_corner b, mesh_corner c)
{
    int left = (min_int(min_int(a.x, b.x), c.x) + MESH_SUBPIXELS - 1) >> MESH_SUBPIXEL_BITS;
    int top = (min_int(min_int(a.y, b.y), c.y) + MESH_SUBPIXELS - 1) >> MESH_SUBPIXEL_BITS;
    plait_rect box = {left, top, (max_int(max_int(a.x, b.x), c.x) >> MESH_SUBPIXEL_BITS) + 1 - left,
                      (max_int(max_int(a.y, b.y), c.y) >> MESH_SUBPIXEL_BITS) + 1 - top};
    return box;
}

/* The sign of the area of the triangles that are culled, or 0. The sun sees both sides of everything. */
PLAIT_INLINE int mesh_culled_sign(const mesh_pass *pass, unsigned flags)
{
    return pass->from_sun || flags & MESH_TWO_SIDED ? 0 : flags & MESH_MIRRORED ? -1 : 1;
}

/* False if it is culled, or has no area. */
PLAIT_INLINE bool mesh_orient(mesh_corner a, mesh_corner b, mesh_corner c, int culled_sign, mesh_triangle *triangle)
{
    int64_t area = mesh_twice_area(a, b, c);
    triangle->corners[0] = a;
    triangle->corners[1] = area > 0 ? b : c;
    triangle->corners[2] = area > 0 ? c : b;
    return area != 0 && (area > 0 ? 1 : -1) != culled_sign;
}

/* value + x * step_x + y * step_y is not negative inside, for x and y below MESH_BLOCK. */
typedef struct mesh_edge {
    int value;
    int step_x;
    int step_y;
} mesh_edge;

PLAIT_INLINE mesh_edge mesh_edge_at(const mesh_triangle *triangle, int side, int x, int y)
{
    const int64_t most = 1 << 30;
    mesh_corner from = triangle->corners[side];
    mesh_corner to = triangle->corners[(side + 1) % 3];
    mesh_edge edge = {0, from.y - to.y, to.x - from.x};
    bool top_or_left = (edge.step_x > 0) | ((edge.step_x == 0) & (edge.step_y > 0));
    int64_t value = ((int64_t)edge.step_x * (x * MESH_SUBPIXELS - from.x) +
                     (int64_t)edge.step_y * (y * MESH_SUBPIXELS - from.y) - !top_or_left) >>
                    MESH_SUBPIXEL_BITS;
    edge.value = (int)(value > most ? most : value < -most ? -most : value);
    return edge;
}

typedef struct mesh_edges {
    mesh_edge sides[3];
} mesh_edges;

PLAIT_INLINE mesh_edges mesh_edges_at(const mesh_triangle *triangle, int x, int y)
{
    mesh_edges edges = {
        {mesh_edge_at(triangle, 0, x, y), mesh_edge_at(triangle, 1, x, y), mesh_edge_at(triangle, 2, x, y)}};
    return edges;
}

/* Whether any pixel of this part of the block may be inside; for a single pixel, whether it is. */
PLAIT_INLINE bool mesh_edges_touch(const mesh_edges *edges, int x, int y, int width, int height)
{
    int signs = 0;
    UNROLL
    for (int side = 0; side < 3; side++) {
        mesh_edge edge = edges->sides[side];
        signs |= edge.value + x * edge.step_x + y * edge.step_y + max_int(edge.step_x, 0) * (width - 1) +
                 max_int(edge.step_y, 0) * (height - 1);
    }
    return signs >= 0;
}

/* Inverse depth across the screen, from the triangle's first corner, so that no rectangle changes its rounding. */
typedef struct mesh_slope {
    float x;
    float y;
    float value;
    float step_x;
    float step_y;
} mesh_slope;

PLAIT_INLINE mesh_slope mesh_slope_of(const mesh_triangle *triangle)
{
    mesh_corner a = triangle->corners[0];
    mesh_corner b = triangle->corners[1];
    mesh_corner c = triangle->corners[2];
    float scale = MESH_SUBPIXELS / (float)mesh_twice_area(a, b, c);
    float to_b = (b.inverse_depth - a.inverse_depth) * scale;
    float to_c = (c.inverse_depth - a.inverse_depth) * scale;
    mesh_slope slope = {(float)a.x * (1.0f / MESH_SUBPIXELS), (float)a.y * (1.0f / MESH_SUBPIXELS), a.inverse_depth,
                        to_b * (float)(c.y - a.y) - to_c * (float)(b.y - a.y),
                        to_c * (float)(b.x - a.x) - to_b * (float)(c.x - a.x)};
    return slope;
}

PLAIT_INLINE float mesh_inverse_depth(mesh_slope slope, int x, int y)
{
    return at_least(slope.value + ((float)x - slope.x) * slope.step_x + ((float)y - slope.y) * slope.step_y, 1e-20f);
}

PLAIT_INLINE float mesh_linear_depth(float inverse_depth)
{
    return inverse_depth > 0.0f ? 1.0f / inverse_depth : MESH_FAR;
}

/* Whether each of its fragments needs mesh_fragment_stays. */
PLAIT_INLINE bool mesh_tests_fragments(const mesh_pass *pass, unsigned flags)
{
    return flags & (MESH_CROPPED | MESH_IS_MASKED | (pass->from_sun ? MESH_IS_BLENDED : 0));
}

PLAIT_INLINE bool mesh_blends_fragments(const mesh_pass *pass, unsigned flags)
{
    return flags & MESH_IS_BLENDED && !pass->from_sun;
}
