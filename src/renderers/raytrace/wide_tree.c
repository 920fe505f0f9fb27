/* Collapses a binary tree in the cheapest way, by the dynamic programme of Ylitie, Karras and Laine. */
#include "renderers/raytrace/wide_tree.h"

#include "base/parallel_range.h"
#include "renderers/raytrace/box_tree_improve.h"

#include <stdlib.h>

#define LEAF_COST 1.3f /* in visits of a node */

enum {
    MOST_IN_BINARY_LEAF = 2,
    NODES_PER_TASK = 256,
};

/* A binary node that becomes a wide one. */
typedef struct inner_node {
    uint32_t binary;
    uint32_t first_inner; /* its children of each kind are numbered from here */
    uint32_t first_leaf;
} inner_node;

/* A subtree that one thread prices. */
typedef struct priced_subtree {
    uint32_t node;
    float costs[WIDE];
} priced_subtree;

typedef struct collapsing {
    const ray_triangle *triangles;
    const plait_threads *threads;
    wide_tree *tree;
    box_item *items;
    box_node *nodes;
    /* For each binary node, and for 1 to WIDE slots to put it in, how many its first child gets; 0 if it stays whole.
     */
    uint8_t (*shares)[WIDE];
    ARRAY(priced_subtree) subtrees; /* depth first */
    float cost;
    ARRAY(inner_node) inner; /* level by level */
    ARRAY(uint32_t) leaves;
} collapsing;

static bool is_one_task(const box_node *node)
{
    return node->count <= RAY_TRIANGLES_PER_TASK;
}

/* `costs` gets the least for each number of slots. With `known`, the subtrees' costs are taken from there in turn. */
static void price(const collapsing *work, uint32_t index, const priced_subtree **known, float costs[WIDE])
{
    const box_node *node = &work->nodes[index];
    if (known && is_one_task(node)) {
        memcpy(costs, (*known)++->costs, WIDE * sizeof *costs);
        return;
    }
    uint8_t *shares = work->shares[index];
    float area = box_half_area(&node->box);
    memset(shares, 0, WIDE);
    for (int slots = 0; slots < WIDE; slots++)
        costs[slots] = node->count <= MOST_IN_BINARY_LEAF ? LEAF_COST * area : INFINITY;
    if (node->count <= MOST_IN_BINARY_LEAF)
        return;
    float first[WIDE];
    float second[WIDE];
    price(work, index + 1, known, first);
    price(work, box_node_after(work->nodes, index + 1), known, second);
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

static bool list_subtrees(collapsing *work, uint32_t index, plait_error *error)
{
    if (is_one_task(&work->nodes[index]))
        return array_push(&work->subtrees, (priced_subtree){index}, error);
    return list_subtrees(work, index + 1, error) && list_subtrees(work, box_node_after(work->nodes, index + 1), error);
}

static void price_subtree(void *context, int index, int thread)
{
    (void)thread;
    const collapsing *work = context;
    priced_subtree *subtree = &work->subtrees.items[index];
    price(work, subtree->node, NULL, subtree->costs);
}

static bool price_all(collapsing *work, plait_error *error)
{
    if (!list_subtrees(work, 0, error))
        return false;
    plait_parallel_for(work->threads, (int)work->subtrees.count, price_subtree, work);
    const priced_subtree *known = work->subtrees.items;
    float costs[WIDE];
    price(work, 0, &known, costs);
    work->cost = costs[WIDE - 1];
    return true;
}

/* Lists the binary nodes that fill these slots, and returns their count. `orders` gets their order for each octant,
 * unless it is NULL. */
static int gather(const collapsing *work, uint32_t index, int slots, uint32_t *members, int first, uint32_t *orders)
{
    int share = work->shares[index][slots - 1];
    if (share == 0) {
        members[first] = index;
        for (int octant = 0; orders && octant < 8; octant++)
            orders[octant] = (uint32_t)first;
        return 1;
    }
    const uint32_t children[2] = {index + 1, box_node_after(work->nodes, index + 1)};
    uint32_t sides[2][8];
    int counts[2];
    counts[0] = gather(work, children[0], share, members, first, orders ? sides[0] : NULL);
    counts[1] = gather(work, children[1], slots - share, members, first + counts[0], orders ? sides[1] : NULL);
    if (!orders)
        return counts[0] + counts[1];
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

static bool becomes_leaf(const collapsing *work, uint32_t binary)
{
    return work->nodes[binary].count <= WIDE;
}

static bool number_children(collapsing *work, size_t index, plait_error *error)
{
    inner_node *node = &work->inner.items[index];
    node->first_inner = (uint32_t)work->inner.count;
    node->first_leaf = (uint32_t)work->leaves.count;
    uint32_t members[WIDE];
    int count = gather(work, node->binary, WIDE, members, 0, NULL);
    bool done = true;
    for (int slot = 0; done && slot < count; slot++)
        done = becomes_leaf(work, members[slot]) ? array_push(&work->leaves, members[slot], error)
                                                 : array_push(&work->inner, (inner_node){members[slot]}, error);
    return done;
}

static bool number_nodes(collapsing *work, plait_error *error)
{
    wide_tree *tree = work->tree;
    if (!array_push(&work->inner, (inner_node){0}, error))
        return false;
    for (size_t next = 0; next < work->inner.count;) {
        size_t end = work->inner.count;
        tree->level_ends[tree->level_count++] = (uint32_t)end;
        for (; next < end; next++)
            if (!number_children(work, next, error))
                return false;
    }
    tree->node_count = (uint32_t)work->inner.count;
    tree->leaf_count = (uint32_t)work->leaves.count;
    return true;
}

static void fill_node(const collapsing *work, inner_node own, wide_node *node)
{
    uint32_t members[WIDE];
    int count = gather(work, own.binary, WIDE, members, 0, node->orders);
    for (int slot = 0; slot < count; slot++)
        node->children[slot] = becomes_leaf(work, members[slot]) ? WIDE_IS_LEAF | own.first_leaf++ : own.first_inner++;
    for (int slot = count; slot < WIDE; slot++) {
        node->children[slot] = WIDE_NO_CHILD;
        for (int octant = 0; octant < 8; octant++)
            node->orders[octant] |= (uint32_t)slot << 4 * slot;
    }
}

static void fill_nodes(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const collapsing *work = context;
    for (size_t index = first; index < end; index++)
        fill_node(work, work->inner.items[index], &work->tree->nodes[index]);
}

static void fill_leaves(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const collapsing *work = context;
    const ray_triangle absent = wide_no_triangle();
    for (size_t leaf = first; leaf < end; leaf++) {
        const box_node *node = &work->nodes[work->leaves.items[leaf]];
        for (uint32_t lane = 0; lane < WIDE; lane++)
            wide_leaf_set(&work->tree->leaves[leaf], (int)lane,
                          lane < node->count ? &work->triangles[work->items[node->first + lane].index] : &absent);
    }
}

static bool fill(collapsing *work, plait_error *error)
{
    wide_tree *tree = work->tree;
    tree->nodes = allocate_bulk(tree->node_count, sizeof *tree->nodes, error);
    tree->leaves = allocate_bulk(tree->leaf_count, sizeof *tree->leaves, error);
    if (!tree->nodes || !tree->leaves)
        return false;
    parallel_range(work->threads, tree->node_count, NODES_PER_TASK, fill_nodes, work);
    parallel_range(work->threads, tree->leaf_count, RAY_TRIANGLES_PER_TASK / WIDE, fill_leaves, work);
    wide_tree_fit(tree, work->threads);
    return true;
}

/* End the collapsing even on failure. */
static bool allocate_binary_tree(collapsing *work, size_t count, plait_error *error)
{
    work->items = allocate_bulk(count, sizeof *work->items, error);
    work->nodes = allocate_bulk(2 * count, sizeof *work->nodes, error);
    work->shares = allocate_bulk(2 * count, sizeof *work->shares, error);
    return work->items && work->nodes && work->shares;
}

static void end_collapsing(collapsing *work)
{
    free(work->items);
    free(work->nodes);
    free(work->shares);
    free(work->subtrees.items);
    free(work->inner.items);
    free(work->leaves.items);
}

/* A better binary tree does not always collapse into a better wide one, so `work` keeps the cheaper. */
static bool try_improving(collapsing *work, plait_error *error)
{
    collapsing other = {work->triangles, work->threads, work->tree};
    bool done = allocate_binary_tree(&other, work->nodes->count, error) &&
                box_tree_improve(work->nodes, work->items, MOST_IN_BINARY_LEAF, other.nodes, other.items, work->threads,
                                 error) &&
                price_all(&other, error);
    bool is_better = done && other.cost < work->cost;
    end_collapsing(is_better ? work : &other);
    if (is_better)
        *work = other;
    return done;
}

static void make_items(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const collapsing *work = context;
    for (size_t index = first; index < end; index++)
        work->items[index] = (box_item){ray_triangle_box(&work->triangles[index]), (uint32_t)index};
}

bool wide_tree_build(wide_tree *tree, const ray_triangle *triangles, size_t count, bool improves,
                     const plait_threads *threads, plait_error *error)
{
    *tree = (wide_tree){0};
    collapsing work = {triangles, threads, tree};
    bool done = allocate_binary_tree(&work, count, error);
    if (done) {
        parallel_range(threads, count, RAY_TRIANGLES_PER_TASK, make_items, &work);
        box_tree_build(work.nodes, work.items, count, MOST_IN_BINARY_LEAF, threads);
        done = price_all(&work, error) && (!improves || try_improving(&work, error)) && number_nodes(&work, error) &&
               fill(&work, error);
    }
    end_collapsing(&work);
    return done;
}

void wide_tree_free(wide_tree *tree)
{
    free(tree->nodes);
    free(tree->leaves);
}
