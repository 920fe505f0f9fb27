/* One of a stream of rays on the CPU, on its way through a wide tree. */
#pragma once

#include "base/simd.h"
#include "renderers/raytrace/ray_scene.h"

#define WIDE_STACK_SIZE ((WIDE - 1) * BOX_TREE_MOST_DEPTH + WIDE)

/* A ray in a tree's axes. All of it is words, so that eight are worked out at once and then transposed. */
typedef struct wide_ray {
    ray_slabs slabs;
    uint32_t planes[2][3]; /* bytes into a node: those that it comes to first, and last */
    uint32_t octant;
    ray_shear shear;
    uint32_t traits;
    uint32_t unused[2];
} wide_ray;

typedef struct RAY_ALIGNED(64) wide_walker {
    wide_ray ray;
    const wide_node *nodes;
    ray_hit hit;
    uint32_t held;  /* the last entry is where it is, and the first is WIDE_NO_CHILD */
    uint32_t box;   /* the first of the scene's that it has not tried */
    uint32_t index; /* in the batch */
    const wide_leaf *leaves;
    const ray_instance *instance;
    uint32_t stack[WIDE_STACK_SIZE];
    float entered[WIDE_STACK_SIZE + 16];
} wide_walker;

_Static_assert(sizeof(wide_walker) / 64 % 2, "an odd number of lines keeps walkers from sharing sets of the cache");

/* Fills the `ray` of eight walkers, some of which may be the same, for their instances. Each of `targets` gets the
 * root, or WIDE_NO_CHILD for a ray that is not finite, which would seem to meet the children that are absent. */
SIMD_DECLARE(void, wide_enter, wide_walker *const walkers[WIDE], const ray_query *rays, uint32_t targets[WIDE]);
