/* Collapses a binary tree in the cheapest way, by the dynamic programme of Ylitie, Karras and Laine. */
#include "renderers/raytrace/wide_tree.h"

#include "renderers/raytrace/box_tree_improve.h"

#include <stdlib.h>

#define LEAF_COST 1.3f /* in visits of a node */

enum {
    MOST_IN_BINARY_LEAF = 2,
};

typedef struct collapsing {
    const ray_triangle *triangles;
    box_item *items;
    box_node *nodes;
    /* For each binary node, and for 1 to WIDE slots to put it in, how many its first child gets; 0 if it stays whole.
     */
    uint8_t (*shares)[WIDE];
    ARRAY(uint32_t) inner; /* the binary nodes that become wide ones, level by level */
    ARRAY(uint32_t) leaves;
} collapsing;

/* `costs` gets the least for each number of slots. */
static void price(const collapsing *work, uint32_t index, float costs[WIDE])
{
    const box_node *node = &work->nodes[index];
    uint8_t *shares = work->shares[index];
    float area = box_half_area(&node->box);
    memset(shares, 0, WIDE);
    for (int slots = 0; slots < WIDE; slots++)
        costs[slots] = node->count <= MOST_IN_BINARY_LEAF ? LEAF_COST * area : INFINITY;
    if (node->count <= MOST_IN_BINARY_LEAF)
        return;
    float first[WIDE];
    float second[WIDE];
    price(work, index + 1, first);
    price(work, box_node_after(work->nodes, index + 1), second);
    for (int slots = 2; slots <= WIDE; slots++)
        for (int share = 1; share < slots; share++) {
            float cost = first[share - 1] + second[slots - share - 1];
            if (cost < costs[slots - 1] || share == 1) {
                costs[slots - 1] = cost;
                shares[slots - 1] = (uint8_t)share;
            }
        }
    costs[0] = node->count <= WIDE ? LEAF_COST * area : area + costs[WIDE - 1];
    for (int slots = 2; slots < WIDE; slots++)
        if (costs[0] <= costs[slots - 1]) {
            costs[slots - 1] = costs[0];
            shares[slots - 1] = 0;
        }
}

/* Lists the binary nodes that fill these slots, and returns their count. `orders` gets their order for each octant. */
static int gather(const collapsing *work, uint32_t index, int slots, uint32_t *members, int first, uint32_t orders[8])
{
    int share = work->shares[index][slots - 1];
    if (share == 0) {
        members[first] = index;
        for (int octant = 0; octant < 8; octant++)
            orders[octant] = (uint32_t)first;
        return 1;
    }
    const uint32_t children[2] = {index + 1, box_node_after(work->nodes, index + 1)};
    uint32_t sides[2][8];
    int counts[2];
    counts[0] = gather(work, children[0], share, members, first, sides[0]);
    counts[1] = gather(work, children[1], slots - share, members, first + counts[0], sides[1]);
    const plait_box *boxes[2] = {&work->nodes[children[0]].box, &work->nodes[children[1]].box};
    vector3 apart = vector_subtract(vector_add(vector_load(boxes[1]->min), vector_load(boxes[1]->max)),
                                    vector_add(vector_load(boxes[0]->min), vector_load(boxes[0]->max)));
    for (int octant = 0; octant < 8; octant++) {
        vector3 ahead = {octant & 1 ? -1.0f : 1.0f, octant & 2 ? -1.0f : 1.0f, octant & 4 ? -1.0f : 1.0f};
        int farther = vector_dot(apart, ahead) > 0.0f;
        orders[octant] = sides[farther][octant] | sides[!farther][octant] << 4 * counts[farther];
    }
    return counts[0] + counts[1];
}

/* Lists the node's children for later. `node` may be NULL, to count them. */
static bool collapse(collapsing *work, uint32_t index, wide_node *node, plait_error *error)
{
    uint32_t members[WIDE];
    wide_node unused;
    node = node ? node : &unused;
    int count = gather(work, index, WIDE, members, 0, node->orders);
    for (int slot = count; slot < WIDE; slot++) {
        node->children[slot] = WIDE_NO_CHILD;
        for (int octant = 0; octant < 8; octant++)
            node->orders[octant] |= (uint32_t)slot << 4 * slot;
    }
    for (int slot = 0; slot < count; slot++) {
        bool is_leaf = work->nodes[members[slot]].count <= WIDE;
        node->children[slot] = is_leaf ? WIDE_IS_LEAF | (uint32_t)work->leaves.count : (uint32_t)work->inner.count;
        if (!(is_leaf ? array_push(&work->leaves, members[slot], error)
                      : array_push(&work->inner, members[slot], error)))
            return false;
    }
    return true;
}

/* Without tree->nodes, it only counts. */
static bool collapse_all(collapsing *work, wide_tree *tree, plait_error *error)
{
    work->inner.count = work->leaves.count = 0;
    tree->level_count = 0;
    if (!array_push(&work->inner, 0, error))
        return false;
    for (size_t next = 0; next < work->inner.count;) {
        size_t end = work->inner.count;
        tree->level_ends[tree->level_count++] = (uint32_t)end;
        for (; next < end; next++)
            if (!collapse(work, work->inner.items[next], tree->nodes ? &tree->nodes[next] : NULL, error))
                return false;
    }
    tree->node_count = (uint32_t)work->inner.count;
    tree->leaf_count = (uint32_t)work->leaves.count;
    return true;
}

static bool fill(collapsing *work, wide_tree *tree, plait_error *error)
{
    tree->nodes = allocate_bulk(tree->node_count, sizeof *tree->nodes, error);
    tree->leaves = allocate_bulk(tree->leaf_count, sizeof *tree->leaves, error);
    if (!tree->nodes || !tree->leaves || !collapse_all(work, tree, error))
        return false;
    const ray_triangle absent = wide_no_triangle();
    for (uint32_t leaf = 0; leaf < tree->leaf_count; leaf++) {
        const box_node *node = &work->nodes[work->leaves.items[leaf]];
        for (uint32_t lane = 0; lane < WIDE; lane++)
            wide_leaf_set(&tree->leaves[leaf], (int)lane,
                          lane < node->count ? &work->triangles[work->items[node->first + lane].index] : &absent);
    }
    wide_fit(tree->nodes, tree->leaves, tree->node_count);
    return true;
}

/* End it even on failure. */
static bool begin_collapsing(collapsing *work, const ray_triangle *triangles, size_t count, plait_error *error)
{
    *work = (collapsing){triangles, allocate_bulk(count, sizeof *work->items, error),
                         allocate_bulk(2 * count, sizeof *work->nodes, error),
                         allocate_bulk(2 * count, sizeof *work->shares, error)};
    return work->items && work->nodes && work->shares;
}

static void end_collapsing(collapsing *work)
{
    free(work->items);
    free(work->nodes);
    free(work->shares);
    free(work->inner.items);
    free(work->leaves.items);
}

static float price_all(const collapsing *work)
{
    float costs[WIDE];
    price(work, 0, costs);
    return costs[WIDE - 1];
}

/* A better binary tree does not always collapse into a better wide one, so `work` keeps the cheaper. */
static bool try_improving(collapsing *work, float cost, plait_error *error)
{
    collapsing other;
    bool done = begin_collapsing(&other, work->triangles, work->nodes->count, error) &&
                box_tree_improve(work->nodes, work->items, MOST_IN_BINARY_LEAF, other.nodes, other.items, error);
    bool is_better = done && price_all(&other) < cost;
    end_collapsing(is_better ? work : &other);
    if (is_better)
        *work = other;
    return done;
}

bool wide_tree_build(wide_tree *tree, const ray_triangle *triangles, size_t count, bool improves,
                     const plait_threads *threads, plait_error *error)
{
    *tree = (wide_tree){0};
    collapsing work;
    bool done = begin_collapsing(&work, triangles, count, error);
    if (done) {
        for (size_t index = 0; index < count; index++)
            work.items[index] = (box_item){ray_triangle_box(&triangles[index]), (uint32_t)index};
        box_tree_build(work.nodes, work.items, count, MOST_IN_BINARY_LEAF, threads);
        float cost = price_all(&work);
        done = (!improves || try_improving(&work, cost, error)) && collapse_all(&work, tree, error) &&
               fill(&work, tree, error);
    }
    end_collapsing(&work);
    return done;
}

void wide_tree_free(wide_tree *tree)
{
    free(tree->nodes);
    free(tree->leaves);
}
