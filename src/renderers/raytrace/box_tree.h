/* A binary tree of boxes, by the binned surface area heuristic. It is the tree above a layer's instances, and the first
 * step towards a wide one. */
#pragma once

#include "renderers/raytrace/ray_triangle.h"

#include <plait/renderer.h>

#define BOX_TREE_MOST_DEPTH 64

typedef struct box_item {
    plait_box box;
    uint32_t index;
} box_item;

/* A node over `count` items takes 2 * count - 1 places, with its first child after it. So a walk needs no stack. */
typedef struct RAY_ALIGNED(16) box_node {
    plait_box box;
    uint32_t first; /* among the items, as they are reordered */
    uint32_t count;
} box_node;

/* Nodes of up to `most_in_leaf` items get no children, and leave their places as they are. It allocates nothing, and
 * `threads` may be NULL. */
void box_tree_build(box_node *nodes, box_item *items, size_t count, uint32_t most_in_leaf,
                    const plait_threads *threads);

PLAIT_INLINE uint32_t box_node_after(const box_node *nodes, uint32_t node)
{
    return node + 2 * nodes[node].count - 1;
}
