#include "renderers/raytrace/box_tree.h"

enum {
    BINS = 16,
    /* Below this depth, nodes are simply halved, which bounds the depth and the time on any input. */
    PRICED_DEPTH = BOX_TREE_MOST_DEPTH - 32,
    SHARED_DEPTH = 6, /* threads take the subtrees from here on */
};

typedef struct building {
    box_node *nodes;
    box_item *items;
    uint32_t most_in_leaf;
    uint32_t subtrees[1 << SHARED_DEPTH];
    int subtree_count;
} building;

typedef struct bin {
    plait_box box;
    uint32_t count;
} bin;

/* Twice the centre. */
static inline float middle(const box_item *item, int axis)
{
    return item->box.min[axis] + item->box.max[axis];
}

static inline void merge(bin *into, const plait_box *box, uint32_t count)
{
    for (int axis = 0; axis < 3; axis++) {
        into->box.min[axis] = plait_min(into->box.min[axis], box->min[axis]);
        into->box.max[axis] = plait_max(into->box.max[axis], box->max[axis]);
    }
    into->count += count;
}

static inline int bin_of(const box_item *item, int axis, const plait_box *middles, const float scales[3])
{
    return (int)plait_clamp((middle(item, axis) - middles->min[axis]) * scales[axis], 0.0f, BINS - 1);
}

/* Reorders the items, and returns how many go to the first child. */
static uint32_t partition(box_item *items, uint32_t count)
{
    plait_box middles = box_empty();
    for (const box_item *item = items; item < items + count; item++)
        box_include(&middles, (float[3]){middle(item, 0), middle(item, 1), middle(item, 2)});
    int bin_count = min_int(BINS, (int)count);
    bin bins[3][BINS];
    float scales[3];
    for (int axis = 0; axis < 3; axis++) {
        scales[axis] = plait_min(((float)bin_count - 0.01f) / (middles.max[axis] - middles.min[axis]), 1e30f);
        for (int index = 0; index < bin_count; index++)
            bins[axis][index] = (bin){box_empty()};
    }
    for (const box_item *item = items; item < items + count; item++)
        for (int axis = 0; axis < 3; axis++)
            merge(&bins[axis][bin_of(item, axis, &middles, scales)], &item->box, 1);
    float least = INFINITY;
    int best_axis = 0;
    int best_bin = 0;
    for (int axis = 0; axis < 3; axis++) {
        float upper_costs[BINS];
        bin side = {box_empty()};
        for (int index = bin_count - 1; index > 0; index--) {
            merge(&side, &bins[axis][index].box, bins[axis][index].count);
            upper_costs[index] = side.count ? box_half_area(&side.box) * (float)side.count : INFINITY;
        }
        side = (bin){box_empty()};
        for (int index = 1; index < bin_count; index++) {
            merge(&side, &bins[axis][index - 1].box, bins[axis][index - 1].count);
            float cost = box_half_area(&side.box) * (float)side.count + upper_costs[index];
            if (side.count && cost < least) {
                least = cost;
                best_axis = axis;
                best_bin = index;
            }
        }
    }
    uint32_t lower = 0;
    for (uint32_t index = 0; index < count; index++) {
        const box_item item = items[index];
        items[index] = items[lower];
        items[lower] = item;
        lower += bin_of(&item, best_axis, &middles, scales) < best_bin;
    }
    return lower ? lower : count / 2;
}

static box_node node_over(const box_item *items, uint32_t first, uint32_t count)
{
    bin all = {box_empty()};
    for (uint32_t index = first; index < first + count; index++)
        merge(&all, &items[index].box, 1);
    return (box_node){all.box, first, count};
}

static void divide(building *work, uint32_t node, int depth, int last_depth)
{
    const box_node parent = work->nodes[node];
    if (parent.count <= work->most_in_leaf)
        return;
    if (depth == last_depth) {
        work->subtrees[work->subtree_count++] = node;
        return;
    }
    uint32_t lower = depth < PRICED_DEPTH ? partition(work->items + parent.first, parent.count) : parent.count / 2;
    work->nodes[node + 1] = node_over(work->items, parent.first, lower);
    work->nodes[node + 2 * lower] = node_over(work->items, parent.first + lower, parent.count - lower);
    divide(work, node + 1, depth + 1, last_depth);
    divide(work, node + 2 * lower, depth + 1, last_depth);
}

static void divide_subtree(void *context, int index, int thread)
{
    (void)thread;
    building *work = context;
    divide(work, work->subtrees[index], SHARED_DEPTH, BOX_TREE_MOST_DEPTH);
}

void box_tree_build(box_node *nodes, box_item *items, size_t count, uint32_t most_in_leaf, const plait_threads *threads)
{
    building work = {nodes, items, most_in_leaf};
    nodes[0] = node_over(items, 0, (uint32_t)count);
    divide(&work, 0, 0, threads ? SHARED_DEPTH : BOX_TREE_MOST_DEPTH);
    if (work.subtree_count)
        plait_parallel_for(threads, work.subtree_count, divide_subtree, &work);
}
