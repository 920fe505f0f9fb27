#include "renderers/raytrace/box_tree.h"

#include "renderers/raytrace/ray_lanes.h"

#define NO_NODE UINT32_MAX

enum {
    BINS = 32,
    /* Below this depth, nodes are simply halved, which bounds the depth and the time on any input. */
    PRICED_DEPTH = BOX_TREE_MOST_DEPTH - 32,
    SHARED_DEPTH = 7, /* threads take a node at a time above here, and whole subtrees below */
};

typedef struct building {
    box_node *nodes;
    box_item *items;
    uint32_t most_in_leaf;
    uint32_t tops[2 << SHARED_DEPTH]; /* as a heap from 1, with NO_NODE below a leaf */
    int depth;
} building;

/* A box in vectors, whose first three lanes are the axes. */
typedef struct bin {
    lanes low;
    lanes high;
    uint32_t count;
} bin;

PLAIT_INLINE bin empty_bin(void)
{
    return (bin){lanes_fill(INFINITY), lanes_fill(-INFINITY)};
}

PLAIT_INLINE bin bin_around(const box_item *item)
{
    const plait_box *box = &item->box;
    return (bin){{box->min[0], box->min[1], box->min[2]}, {box->max[0], box->max[1], box->max[2]}, 1};
}

PLAIT_INLINE void merge(bin *into, bin other)
{
    *into = (bin){lanes_min(into->low, other.low), lanes_max(into->high, other.high), into->count + other.count};
}

PLAIT_INLINE plait_box box_of(bin all)
{
    return (plait_box){{all.low[0], all.low[1], all.low[2]}, {all.high[0], all.high[1], all.high[2]}};
}

PLAIT_INLINE float price(bin side)
{
    const plait_box box = box_of(side);
    return side.count ? box_half_area(&box) * (float)side.count : INFINITY;
}

/* For each axis. `start` is the least of the items' centres, doubled. */
PLAIT_INLINE lane_words bins_of(bin item, lanes start, lanes scales)
{
    return __builtin_convertvector(
        lanes_min(lanes_max((item.low + item.high - start) * scales, (lanes){0}), lanes_fill(BINS - 1)), lane_words);
}

/* Reorders the items, and returns how many go to the first child. */
static uint32_t partition(box_item *items, uint32_t count)
{
    bin middles = empty_bin();
    for (const box_item *item = items; item < items + count; item++) {
        const bin own = bin_around(item);
        merge(&middles, (bin){own.low + own.high, own.low + own.high});
    }
    const int bin_count = min_int(BINS, (int)count);
    const lanes scales = lanes_min(((float)bin_count - 0.01f) / (middles.high - middles.low), lanes_fill(1e30f));
    bin bins[3][BINS];
    for (int index = 0; index < bin_count; index++)
        bins[0][index] = bins[1][index] = bins[2][index] = empty_bin();
    for (const box_item *item = items; item < items + count; item++) {
        const bin own = bin_around(item);
        const lane_words chosen = bins_of(own, middles.low, scales);
        for (int axis = 0; axis < 3; axis++)
            merge(&bins[axis][chosen[axis]], own);
    }
    float least = INFINITY;
    int best_axis = 0;
    int best_bin = 0;
    for (int axis = 0; axis < 3; axis++) {
        float upper_costs[BINS];
        bin side = empty_bin();
        for (int index = bin_count - 1; index > 0; index--) {
            merge(&side, bins[axis][index]);
            upper_costs[index] = price(side);
        }
        side = empty_bin();
        for (int index = 1; index < bin_count; index++) {
            merge(&side, bins[axis][index - 1]);
            float cost = price(side) + upper_costs[index];
            best_axis = cost < least ? axis : best_axis;
            best_bin = cost < least ? index : best_bin;
            least = plait_min(cost, least);
        }
    }
    uint32_t lower = 0;
    for (uint32_t index = 0; index < count; index++) {
        const box_item item = items[index];
        items[index] = items[lower];
        items[lower] = item;
        lower += bins_of(bin_around(&item), middles.low, scales)[best_axis] < best_bin;
    }
    return lower ? lower : count / 2;
}

static box_node node_over(const box_item *items, uint32_t first, uint32_t count)
{
    bin all = empty_bin();
    for (uint32_t index = first; index < first + count; index++)
        merge(&all, bin_around(&items[index]));
    return (box_node){box_of(all), first, count};
}

/* Returns false for a leaf. */
static bool divide(const building *work, uint32_t node, int depth, uint32_t children[2])
{
    const box_node parent = work->nodes[node];
    if (parent.count <= work->most_in_leaf)
        return false;
    uint32_t lower = depth < PRICED_DEPTH ? partition(work->items + parent.first, parent.count) : parent.count / 2;
    children[0] = node + 1;
    children[1] = node + 2 * lower;
    work->nodes[children[0]] = node_over(work->items, parent.first, lower);
    work->nodes[children[1]] = node_over(work->items, parent.first + lower, parent.count - lower);
    return true;
}

static void divide_subtree(const building *work, uint32_t node, int depth)
{
    uint32_t children[2];
    if (!divide(work, node, depth, children))
        return;
    divide_subtree(work, children[0], depth + 1);
    divide_subtree(work, children[1], depth + 1);
}

static void divide_top(void *context, int index, int thread)
{
    (void)thread;
    building *work = context;
    const int place = (1 << work->depth) + index;
    const uint32_t node = work->tops[place];
    if (work->depth == SHARED_DEPTH) {
        if (node != NO_NODE)
            divide_subtree(work, node, SHARED_DEPTH);
        return;
    }
    uint32_t *children = &work->tops[2 * place];
    if (node == NO_NODE || !divide(work, node, work->depth, children))
        children[0] = children[1] = NO_NODE;
}

void box_tree_build(box_node *nodes, box_item *items, size_t count, uint32_t most_in_leaf, const plait_threads *threads)
{
    building work = {nodes, items, most_in_leaf};
    nodes[0] = node_over(items, 0, (uint32_t)count);
    if (!threads)
        divide_subtree(&work, 0, 0);
    for (; threads && work.depth <= SHARED_DEPTH; work.depth++)
        plait_parallel_for(threads, 1 << work.depth, divide_top, &work);
}
