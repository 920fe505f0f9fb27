/* A kd-tree over triangles, by the surface area heuristic. */
#pragma once

#include "base/memory.h"
#include "renderers/raytrace/ray_triangle.h"

#include <plait/renderer.h>

#define KD_LEAF 3u
#define KD_MOST_DEPTH 56

typedef struct RAY_ALIGNED(8) kd_node {
    /* The low two bits are the axis, or KD_LEAF. The rest is the lower child, which is even and has the upper one after
     * it; or a leaf's count. */
    uint32_t word;
    uint32_t value; /* the bits of the plane's coordinate, or a leaf's first entry in `listed` */
} kd_node;

typedef struct kd_tree {
    ARRAY(kd_node) nodes; /* the root is the first */
    ARRAY(uint32_t) listed;
    plait_box bounds;
} kd_tree;

/* The tree is the same on any number of threads. Free it even on failure. */
bool kd_tree_build(kd_tree *tree, const ray_triangle *triangles, size_t count, const plait_threads *threads,
                   plait_error *error);
void kd_tree_free(kd_tree *tree);
