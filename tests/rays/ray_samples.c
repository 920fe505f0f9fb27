/* Rays to test and time with, and an answer for them that shares no maths with the renderer. */
#include "rays/ray_stage.h"

#include "renderers/raytrace/raytrace_layer.h"
#include "renderers/raytrace/raytrace_lights.h"
#include "renderers/raytrace/raytrace_scatter.h"
#include "scene/camera.h"

#include <stdlib.h>

static void *allocate_surely(size_t count, size_t item_bytes)
{
    void *memory = allocate_bulk(count + 1, item_bytes, NULL);
    if (!memory)
        abort();
    return memory;
}

ray_triangle *ray_stage_triangles(const ray_stage *stage, size_t *count)
{
    const raytrace_workspace *work = stage->workspace;
    ray_triangle *triangles = allocate_surely(work->triangle_count, sizeof *triangles);
    *count = 0;
    for (uint32_t cluster = 0; cluster < work->mesh->draws.cluster_count; cluster++) {
        const mesh_draw *draw = ray_draw_of(&stage->scene, cluster << MESH_TRIANGLE_BITS);
        for (int index = 0; index < draw->clusters[cluster - draw->first_cluster].triangle_count; index++) {
            uint32_t number = (cluster << MESH_TRIANGLE_BITS) + (uint32_t)index;
            triangles[(*count)++] = raytrace_placed_triangle(draw, number, number);
        }
    }
    return triangles;
}

static uint32_t next_bits(uint32_t *state)
{
    return ray_hash(ray_hash(++*state));
}

static vector3 corner_of(const ray_triangle *triangle, uint32_t corner)
{
    const ray_triangle_row *rows = triangle->rows;
    int index = (int)(corner % 3);
    return vector_make(vector_at(rows[0].corners, index), vector_at(rows[1].corners, index),
                       vector_at(rows[2].corners, index));
}

static vector3 point_in(const plait_box *box, uint32_t *state)
{
    float point[3];
    for (int axis = 0; axis < 3; axis++)
        point[axis] =
            box->min[axis] + (1.2f * ray_fraction(next_bits(state)) - 0.1f) * (box->max[axis] - box->min[axis]);
    return vector_load(point);
}

/* Some inner node on the way to the point. */
static kd_node plane_near(const kd_node *nodes, const float point[3], uint32_t *state)
{
    kd_node chosen = {0, plait_float_bits(point[0])};
    uint32_t seen = 0;
    for (kd_node node = nodes[0]; (node.word & 3u) != KD_LEAF;
         node = nodes[node.word >> 2 | (point[node.word & 3u] > plait_bits_float(node.value))])
        chosen = next_bits(state) % ++seen == 0 ? node : chosen;
    return chosen;
}

ray_list ray_stage_hard_rays(const ray_stage *stage, uint32_t count)
{
    size_t triangle_count;
    ray_triangle *triangles = ray_stage_triangles(stage, &triangle_count);
    const kd_node leaf = {KD_LEAF};
    ray_list list = {allocate_surely(count, sizeof(ray_query)), count};
    uint32_t state = 0;
    for (uint32_t index = 0; index < count && triangle_count; index++) {
        const ray_triangle *triangle = &triangles[next_bits(&state) % triangle_count];
        uint32_t corner = next_bits(&state) % 3;
        uint32_t kind = index % RAY_HARD_KINDS;
        bool exact = next_bits(&state) & 1u;
        vector3 aim = corner_of(triangle, corner);
        if (kind == 3 || (kind == 1 && !exact) || kind == 2)
            aim = vector_mix(aim, corner_of(triangle, corner + 1), exact ? 0.5f : ray_fraction(next_bits(&state)));
        float from[3];
        float to[3];
        vector_store(point_in(&stage->scene.boxes->box, &state), from);
        vector_store(kind == 0 ? point_in(&stage->scene.boxes->box, &state) : aim, to);
        for (uint32_t axis = 0; kind == 1 && axis < 3; axis++)
            from[axis] = axis == index % 3 ? from[axis] : to[axis];
        if (kind == 2) {
            kd_node plane = plane_near(stage->scene.first.nodes ? stage->scene.first.nodes : &leaf, to, &state);
            from[plane.word & 3u] = to[plane.word & 3u] = plait_bits_float(plane.value);
        }
        /* Half of the zeros are negative. */
        vector3 direction = exact ? vector_subtract(vector_load(to), vector_load(from))
                                  : vector_scale(vector_subtract(vector_load(from), vector_load(to)), -1.0f);
        list.rays[index] =
            (ray_query){vector_load(from), RAY_FAR,
                        vector_length(direction) > 0.0f ? vector_normalize(direction) : vector_make(0.0f, 1.0f, 0.0f)};
    }
    free(triangles);
    return list;
}

ray_list ray_camera_rays(const plait_scene *scene, int size)
{
    plait_view view;
    plait_camera camera;
    plait_scene_views(scene, size, size, 1, &view);
    camera_from_view(&view, &camera, NULL);
    const plait_rect packets = raytrace_packets_over((plait_rect){0, 0, size, size});
    ray_list list = {allocate_surely(rect_area(packets) * RAY_PACKET, sizeof(ray_query)),
                     (uint32_t)rect_area(packets) * RAY_PACKET};
    for (uint32_t slot = 0; slot < list.count; slot++) {
        int x;
        int y;
        float direction[3];
        raytrace_packet_pixel(packets, slot, &x, &y);
        plait_camera_ray(&camera, (float)x + 0.5f, (float)y + 0.5f, direction);
        list.rays[slot] = (ray_query){vector_load(view.position), RAY_FAR, vector_normalize(vector_load(direction))};
    }
    return list;
}

ray_list ray_stage_bounce(const ray_stage *stage, ray_list list, const ray_hit *hits, const float *sun)
{
    const raytrace_pass pass = {0};
    const vector3 none = {0};
    ray_list next = {allocate_surely(list.count, sizeof(ray_query))};
    for (uint32_t index = 0; index < list.count; index++) {
        const ray_query *before = &list.rays[index];
        if (hits[index].number == RAY_NO_HIT)
            continue;
        const ray_place place =
            ray_place_of(&stage->scene, hits[index].number, before->origin, before->direction, none, none);
        const mesh_surface surface = {.normal = place.facet.normal};
        uint32_t state = ray_hash(index) ^ plait_float_bits(hits[index].distance);
        raytrace_pair random = {next_bits(&state)};
        random.second = next_bits(&state);
        vector3 origin = vector_add_scaled(vector_add(before->origin, ray_place_offset(&place)), surface.normal,
                                           raytrace_clearance(&pass, &place, before->origin));
        if (!sun || vector_dot(vector_load(sun), surface.normal) > 0.0f)
            next.rays[next.count++] =
                (ray_query){origin, RAY_FAR, sun ? vector_load(sun) : raytrace_scatter(&surface, 0.0f, none, random)};
    }
    return next;
}

static void cross(const double a[3], const double b[3], double result[3])
{
    for (int axis = 0; axis < 3; axis++)
        result[axis] = a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3];
}

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

ray_crossing ray_cross_exactly(const ray_query *world, const ray_triangle *triangle)
{
    const double direction[3] = {world->direction.x, world->direction.y, world->direction.z};
    double corners[3][3];
    double edges[3][3];
    for (int index = 0; index < 9; index++) {
        int corner = index / 3;
        vector3 row = triangle->rows[index % 3].corners;
        corners[corner][index % 3] = (double)vector_at(row, corner) - vector_at(world->origin, index % 3);
        edges[corner][index % 3] = (double)vector_at(row, (corner + 1) % 3) - vector_at(row, corner);
    }
    double normal[3];
    cross(edges[0], edges[1], normal);
    double facing = dot(normal, direction);
    ray_crossing result = {dot(normal, corners[0]) / facing, INFINITY,
                           fabs(facing) / sqrt(dot(normal, normal) * dot(direction, direction) + 1e-300)};
    for (int edge = 0; edge < 3; edge++) {
        double aside[3];
        cross(edges[edge], direction, aside);
        double inside = copysign(1.0, facing) * dot(corners[edge], aside) / sqrt(dot(aside, aside) + 1e-300);
        result.inside = inside < result.inside ? inside : result.inside;
    }
    return result;
}
