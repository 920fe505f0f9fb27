/* Lowers the surface area of a tree of boxes, by the reinsertion of Bittner, Hapala and Havran. A greedy build errs
 * most among large boxes, so only the largest take part, up to a few thousand. */
#pragma once

#include "base/error.h"
#include "renderers/raytrace/box_tree.h"

/* From what box_tree_build made, to arrays of the same sizes. */
bool box_tree_improve(const box_node *nodes, const box_item *items, uint32_t most_in_leaf, box_node *new_nodes,
                      box_item *new_items, const plait_threads *threads, plait_error *error);
