/* From a draw's triangles to a tree's, and fitting a wide tree to a new pose. */
#pragma once

#include "renderers/raytrace/ray_scene.h"

/* The pointers are to the device's memory. */
typedef struct raytrace_fit {
    wide_tree rest;
    wide_node *nodes;
    wide_leaf *leaves;
    uint32_t first_number;
} raytrace_fit;

/* By the draw's to_world. Mirroring would turn its back to the front, so two corners then change places. */
PLAIT_INLINE ray_triangle raytrace_placed_triangle(const mesh_draw *draw, uint32_t number, uint32_t tag)
{
    vector3 points[3];
    for (int corner = 0; corner < 3; corner++) {
        const mesh_position *position = &draw->positions[mesh_corner_vertex(draw, number, corner)];
        vector3 moved = vector_translation(draw->to_world);
        /* Fused by hand, so that a vertex lands on the same place for every triangle that has it. */
        for (int axis = 0; axis < 3; axis++)
            moved = vector_make(ray_sheared(moved.x, -draw->to_world[0][axis], position->xyz[axis]),
                                ray_sheared(moved.y, -draw->to_world[1][axis], position->xyz[axis]),
                                ray_sheared(moved.z, -draw->to_world[2][axis], position->xyz[axis]));
        points[corner] = moved;
    }
    bool mirrored = draw->flags & MESH_MIRRORED;
    return ray_triangle_of(points[0], vector_select(mirrored, points[2], points[1]),
                           vector_select(mirrored, points[1], points[2]), tag);
}

/* The fitted tree is in the world's axes. */
PLAIT_INLINE void raytrace_fit_triangle(const ray_scene *scene, const raytrace_fit *fit, uint32_t leaf, int lane)
{
    uint32_t tag = fit->rest.leaves[leaf].tags[lane];
    uint32_t number = fit->first_number + (tag & RAY_NUMBER_MASK);
    const ray_triangle triangle =
        tag == WIDE_NO_TAG ? wide_no_triangle() : raytrace_placed_triangle(ray_draw_of(scene, number), number, tag);
    wide_leaf_set(&fit->leaves[leaf], lane, &triangle);
}

/* After the triangles, and the nodes of deeper levels. */
PLAIT_INLINE void raytrace_fit_child(const raytrace_fit *fit, uint32_t node, int slot)
{
    fit->nodes[node].children[slot] = fit->rest.nodes[node].children[slot];
    fit->nodes[node].orders[slot] = fit->rest.nodes[node].orders[slot];
    wide_fit_child(fit->nodes, fit->leaves, node, slot);
}
