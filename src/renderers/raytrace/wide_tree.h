/* A tree of boxes with eight children to a node and eight triangles to a leaf. It serves the CPU's incoherent rays, and
 * meshes that deform, because it can be fitted again where a kd-tree would have to be rebuilt. */
#pragma once

#include "base/memory.h"
#include "renderers/raytrace/box_tree.h"

#define WIDE 8
#define WIDE_IS_LEAF (1u << 31)
#define WIDE_NO_CHILD UINT32_MAX
#define WIDE_NO_TAG UINT32_MAX

typedef struct RAY_ALIGNED(32) wide_node {
    float planes[3][2][WIDE]; /* for each axis, the lower and the upper ones; an absent child's box is empty */
    uint32_t children[WIDE];
    uint32_t orders[8]; /* for each octant of directions, four bits for each child, from the farthest on */
} wide_node;

typedef struct RAY_ALIGNED(32) wide_leaf {
    float corners[3][3][WIDE]; /* by axis, then corner; an absent triangle's are NaN */
    uint32_t tags[WIDE];
} wide_leaf;

typedef struct wide_tree {
    wide_node *nodes; /* level by level, from the root */
    wide_leaf *leaves;
    uint32_t node_count;
    uint32_t leaf_count;
    int level_count;
    uint32_t level_ends[BOX_TREE_MOST_DEPTH];
} wide_tree;

/* There must be a triangle. Free it even on failure. `improves` makes it quicker to walk and slower to build. */
bool wide_tree_build(wide_tree *tree, const ray_triangle *triangles, size_t count, bool improves,
                     const plait_threads *threads, plait_error *error);
void wide_tree_free(wide_tree *tree);

/* Sets all the boxes around the leaves' triangles. */
void wide_tree_fit(const wide_tree *tree, const plait_threads *threads);

PLAIT_INLINE vector3 wide_leaf_row(const wide_leaf *leaf, int axis, int lane)
{
    return vector_make(leaf->corners[axis][0][lane], leaf->corners[axis][1][lane], leaf->corners[axis][2][lane]);
}

PLAIT_INLINE void wide_leaf_set(wide_leaf *leaf, int lane, const ray_triangle *triangle)
{
    for (int axis = 0; axis < 3; axis++)
        for (int corner = 0; corner < 3; corner++)
            leaf->corners[axis][corner][lane] = vector_at(triangle->rows[axis].corners, corner);
    leaf->tags[lane] = triangle->rows[0].tag;
}

PLAIT_INLINE ray_triangle wide_no_triangle(void)
{
    return ray_triangle_of(vector_fill(NAN), vector_fill(NAN), vector_fill(NAN), WIDE_NO_TAG);
}

/* Sets a child's box around what it holds, which must have been fitted. */
PLAIT_INLINE void wide_fit_child(wide_node *nodes, const wide_leaf *leaves, uint32_t node, int slot)
{
    uint32_t child = nodes[node].children[slot];
    for (int axis = 0; axis < 3; axis++) {
        float low = INFINITY;
        float high = -INFINITY;
        if (child != WIDE_NO_CHILD) {
            bool is_leaf = child & WIDE_IS_LEAF;
            const float(*rows)[WIDE] =
                is_leaf ? leaves[child & ~WIDE_IS_LEAF].corners[axis] : (const float(*)[WIDE])nodes[child].planes[axis];
            for (int lane = 0; lane < WIDE; lane++) {
                low = plait_min(rows[0][lane], low);
                high = plait_max(rows[1][lane], high);
                if (is_leaf) {
                    low = plait_min(plait_min(rows[1][lane], rows[2][lane]), low);
                    high = plait_max(plait_max(rows[0][lane], rows[2][lane]), high);
                }
            }
        }
        nodes[node].planes[axis][0][slot] = low;
        nodes[node].planes[axis][1][slot] = high;
    }
}
