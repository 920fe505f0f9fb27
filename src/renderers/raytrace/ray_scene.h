/* What rays are traced against: trees of triangles, each placed by an instance, below a tree of the instances' boxes.
 * The pointers are to the device's memory. */
#pragma once

#include "renderers/mesh/mesh_merged.h"
#include "renderers/raytrace/kd_tree.h"
#include "renderers/raytrace/wide_tree.h"

/* It has a kd-tree, a wide tree, or both. */
typedef struct ray_instance {
    float to_object[3][4];
    plait_box bounds; /* in the tree's axes */
    const kd_node *nodes;
    const uint32_t *listed;
    const ray_triangle *triangles;
    const wide_node *wide_nodes;
    const wide_leaf *wide_leaves;
    uint32_t first_number;
    uint32_t filtered; /* RAY_FILTERED if it is cropped, which makes every triangle so */
} ray_instance;

typedef struct ray_scene {
    ray_instance first; /* by value, for the common scene that has no other */
    const ray_instance *instances;
    const box_node *boxes;
    uint32_t box_count;
    bool plain;   /* one kd-tree, with nothing filtered */
    bool deforms; /* some instance has no kd-tree */
    const mesh_draw *draws;
    const uint32_t *cluster_draws;
} ray_scene;

/* How to trace. Give it as a constant, so that each use compiles to its own loop. */
typedef struct ray_method {
    int stack_size; /* 0 is plain restart, and KD_MOST_DEPTH a full stack */
    bool any_hit;   /* the first that is found will do */
    bool packet;    /* a warp walks as one; every lane must take part */
    bool plain;     /* as the scene is */
} ray_method;

typedef struct ray_counts {
    uint32_t nodes;
    uint32_t triangles;
    uint32_t warp_steps; /* nodes and triangles, counted by one of the lanes that take each together */
} ray_counts;

/* A point that a ray has found. */
typedef struct ray_place {
    const mesh_draw *draw;
    mesh_facet facet;
    mesh_footprint weights;
} ray_place;

PLAIT_INLINE uint32_t ray_hash(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x21f0aaadu;
    bits = (bits ^ bits >> 15) * 0x735a2d97u;
    return bits ^ bits >> 15;
}

/* At least 0, and below 1. */
PLAIT_INLINE float ray_fraction(uint32_t bits)
{
    return (float)(int)(bits >> 8) * 0x1p-24f;
}

PLAIT_INLINE const mesh_draw *ray_draw_of(const ray_scene *scene, uint32_t number)
{
    return &scene->draws[scene->cluster_draws[number >> MESH_TRIANGLE_BITS]];
}

/* The ray is a lens's pixel (0, 0), and `across` and `down` lead to its neighbours. */
PLAIT_INLINE ray_place ray_place_of(const ray_scene *scene, uint32_t number, vector3 origin, vector3 direction,
                                    vector3 across, vector3 down)
{
    const mesh_lens lens = {origin, {{0.0f}}, direction, across, down, 0.0f};
    ray_place place;
    place.draw = ray_draw_of(scene, number);
    place.facet = mesh_facet_of(&lens, place.draw, number);
    place.weights = mesh_facet_hit(&place.facet, &lens, 0.0f, 0.0f).weights;
    return place;
}

/* From the ray's origin. */
PLAIT_INLINE vector3 ray_place_offset(const ray_place *place)
{
    const mesh_facet *facet = &place->facet;
    return vector_add_scaled(vector_add_scaled(facet->corner, facet->edges[0], place->weights.u), facet->edges[1],
                             place->weights.v);
}

/* What the crop, a mask and blending leave of it. */
PLAIT_INLINE float ray_place_opacity(const ray_place *place, vector3 origin)
{
    const mesh_draw *draw = place->draw;
    if (mesh_is_cropped_away(draw, vector_add(origin, ray_place_offset(place))))
        return 0.0f;
    if (!(draw->flags & (MESH_IS_MASKED | MESH_IS_BLENDED)))
        return 1.0f;
    float alpha = mesh_facet_alpha(&place->facet, draw, place->weights, 0.0f);
    return draw->flags & MESH_IS_MASKED ? (float)(alpha >= draw->material->alpha_cutoff)
                                        : plait_clamp(alpha, 0.0f, 1.0f);
}

#ifdef __CUDACC__
#define RAY_RARE static __host__ __device__ __noinline__
#else
#define RAY_RARE static __attribute__((noinline, unused))
#endif

/* The chance depends only on the ray and the triangle, because a kd-tree may list a triangle in several leaves. Without
 * chance, a surface casts a shadow where it is more than half opaque, as in the rasteriser. */
RAY_RARE bool ray_is_stopped(const ray_scene *scene, const ray_query *world, uint32_t number, bool any_hit)
{
    const ray_place place =
        ray_place_of(scene, number, world->origin, world->direction, vector_fill(0.0f), vector_fill(0.0f));
    float least = world->traits & RAY_DITHERS ? ray_fraction(ray_hash(ray_hash(number) ^ world->traits))
                  : any_hit                   ? 0.5f
                                              : 0.0f;
    return ray_place_opacity(&place, world->origin) > least;
}

/* A ray on its way through one instance. */
typedef struct ray_visit {
    const ray_scene *scene;
    const ray_instance *instance;
    const ray_query *world;
    uint32_t traits;
    vector3 origin;
    vector3 inverses;
    int octant;
    ray_shear shear;
    float slack;
} ray_visit;

PLAIT_INLINE ray_visit ray_visit_of(const ray_scene *scene, const ray_instance *instance, const ray_query *world)
{
    const ray_query given = *world;
    vector3 origin = vector_move(instance->to_object, given.origin);
    vector3 direction = vector_turn(instance->to_object, given.direction);
    vector3 inverses = ray_inverses(direction);
    const ray_shear shear = ray_shear_of(origin, direction, inverses);
    ray_visit visit = {scene,
                       instance,
                       world,
                       given.traits,
                       origin,
                       inverses,
                       ray_octant(direction),
                       shear,
                       ray_slack(&shear, origin, &instance->bounds)};
    return visit;
}

/* Keeps a triangle at this distance if it is the nearest so far. Once any hit will do, nothing is nearer than 0. */
PLAIT_INLINE void ray_offer(const ray_scene *scene, const ray_instance *instance, const ray_query *world,
                            ray_method method, float distance, uint32_t tag, ray_hit *hit)
{
    uint32_t number = instance->first_number + (tag & RAY_NUMBER_MASK);
    if (!ray_is_nearer(distance, number, *hit) || (!method.plain && (tag | instance->filtered) & RAY_FILTERED &&
                                                   !ray_is_stopped(scene, world, number, method.any_hit)))
        return;
    hit->distance = method.any_hit ? -RAY_FAR : distance;
    hit->number = number;
}

PLAIT_INLINE ray_slabs ray_world_slabs(const ray_query *world)
{
    return ray_slabs_of(world->origin, ray_inverses(world->direction), 0.0f);
}

/* The first leaf from `node` on whose box the ray meets, or box_count. */
PLAIT_INLINE uint32_t ray_next_box(const ray_scene *scene, const ray_query *world, uint32_t node, float far)
{
    if (scene->box_count <= 1)
        return far > 0.0f ? node : scene->box_count;
    const ray_slabs slabs = ray_world_slabs(world);
    int octant = ray_octant(world->direction);
    while (node < scene->box_count) {
        const box_node box = scene->boxes[node];
        bool meets =
            ray_meets_box(&slabs, ray_first_corner(&box.box, octant), ray_first_corner(&box.box, ~octant), far);
        if (meets && box.count == 1)
            break;
        node = meets ? node + 1 : box_node_after(scene->boxes, node);
    }
    return node;
}

PLAIT_INLINE const ray_instance *ray_instance_in(const ray_scene *scene, uint32_t box)
{
    return &scene->instances[scene->boxes[box].first];
}

PLAIT_INLINE ray_hit ray_no_hit(const ray_query *world)
{
    ray_hit hit = {world->far, RAY_NO_HIT};
    return hit;
}
