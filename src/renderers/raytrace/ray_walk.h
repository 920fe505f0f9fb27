/* One ray through a whole scene. */
#pragma once

#include "renderers/raytrace/kd_walk.h"

/* The children that the ray meets, as bits in the order of its octant. */
PLAIT_INLINE uint32_t wide_children_met(const wide_node *node, const ray_slabs *slabs, int octant, float far)
{
    const int sides[3] = {octant & 1, octant >> 1 & 1, octant >> 2};
    uint32_t met = 0;
    for (int slot = 0; slot < WIDE; slot++) {
        vector3 first = {node->planes[0][sides[0]][slot], node->planes[1][sides[1]][slot],
                         node->planes[2][sides[2]][slot]};
        vector3 last = {node->planes[0][!sides[0]][slot], node->planes[1][!sides[1]][slot],
                        node->planes[2][!sides[2]][slot]};
        met |= (uint32_t)(ray_meets_box(slabs, first, last, far) & (node->children[slot] != WIDE_NO_CHILD)) << slot;
    }
    uint32_t ordered = 0;
    for (int place = 0; place < WIDE; place++)
        ordered = ordered << 1 | (met >> (node->orders[octant] >> 4 * place & 7u) & 1u);
    return ordered;
}

/* The stack has an entry for each level: a node, and those of its children that are left. */
PLAIT_INLINE void wide_trace(const ray_visit *visit, ray_method method, ray_hit *hit)
{
    const wide_node *nodes = visit->instance->wide_nodes;
    const ray_slabs slabs = ray_slabs_of(visit->origin, visit->inverses, visit->slack);
    uint32_t stack[BOX_TREE_MOST_DEPTH][2];
    int held = 0;
    for (uint32_t next = 0;;) {
        if (next & WIDE_IS_LEAF) {
            const wide_leaf *leaf = &visit->instance->wide_leaves[next & ~WIDE_IS_LEAF];
            const int *axes = visit->shear.axes;
            for (int lane = 0; lane < WIDE && leaf->tags[lane] != WIDE_NO_TAG; lane++)
                ray_offer(visit->scene, visit->instance, visit->world, method,
                          ray_triangle_distance(&visit->shear, visit->traits, wide_leaf_row(leaf, axes[0], lane),
                                                wide_leaf_row(leaf, axes[1], lane), wide_leaf_row(leaf, axes[2], lane),
                                                leaf->tags[lane]),
                          leaf->tags[lane], hit);
        } else {
            stack[held][0] = next;
            stack[held][1] = wide_children_met(&nodes[next], &slabs, visit->octant, hit->distance);
            held += stack[held][1] != 0;
        }
        if (held == 0 || hit->distance < 0.0f)
            return;
        const wide_node *parent = &nodes[stack[held - 1][0]];
        uint32_t left = stack[held - 1][1];
        next = parent->children[parent->orders[visit->octant] >> 4 * (WIDE - 1 - lowest_bit(left)) & 7u];
        stack[held - 1][1] = left & (left - 1);
        held -= stack[held - 1][1] == 0;
    }
}

/* The least of the lanes' values. */
PLAIT_INLINE uint32_t ray_packet_least(ray_method method, uint32_t value)
{
#ifdef __CUDA_ARCH__
    if (method.packet)
        return __reduce_min_sync(0xffffffffu, value);
#endif
    (void)method;
    return value;
}

/* The lanes of a packet must agree on which side is near, so those of each octant go in turn. */
PLAIT_INLINE void ray_trace_instance(const ray_scene *scene, const ray_instance *instance, const ray_query *world,
                                     bool wanted, ray_method method, kd_span *stack, ray_hit *hit, ray_counts *counts)
{
    ray_visit visit = ray_visit_of(scene, instance, world);
    if (!method.plain && !instance->nodes) {
        if (wanted && instance->wide_nodes)
            wide_trace(&visit, method, hit);
        return;
    }
    uint32_t waiting = wanted ? (uint32_t)visit.octant : 8u;
    for (uint32_t octant; (octant = ray_packet_least(method, waiting)) < 8u;) {
        visit.octant = (int)octant;
        kd_trace(&visit, method, stack, waiting == octant ? hit->distance : -RAY_FAR, hit, counts);
        waiting = waiting == octant || !method.packet ? 8u : waiting;
    }
}

/* `stack` is as kd_trace takes it. `counts` may be NULL. */
PLAIT_INLINE ray_hit ray_trace(const ray_scene *scene, const ray_query *world, ray_method method, kd_span *stack,
                               ray_counts *counts)
{
    ray_hit hit = ray_no_hit(world);
    if (method.plain) {
        ray_trace_instance(scene, &scene->first, world, hit.distance > 0.0f, method, stack, &hit, counts);
        return hit;
    }
    uint32_t own = ray_next_box(scene, world, 0, hit.distance);
    for (uint32_t box; (box = ray_packet_least(method, own)) < scene->box_count;) {
        ray_trace_instance(scene, ray_instance_in(scene, box), world, own == box, method, stack, &hit, counts);
        own = own == box ? ray_next_box(scene, world, box + 1, hit.distance) : own;
    }
    return hit;
}
