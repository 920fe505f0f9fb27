#include "renderers/raytrace/box_tree_improve.h"

#include "base/geometry.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_JOINTS = 4095,
    ITEMS_PER_JOINT = 4, /* at least, so that a small tree takes about as long as it did to build */
    PASSES = 3,
    MOST_HEIGHT = BOX_TREE_MOST_DEPTH / 2, /* of the joints, since boxes that overlap would else form long chains */
    MOST_TRIED = 256, /* places for one joint, which bounds the time among boxes that all overlap */
    NO_JOINT = -1,
};

/* A node of the tree's top. One without children stands for all of the subtree at `node`. */
typedef struct joint {
    plait_box box;
    float area;
    int parent;
    int children[2];
    uint32_t node;
    int height;      /* in joints below it */
    box_node placed; /* in the new tree, at this place and depth */
    uint32_t place;
    int depth;
} joint;

typedef struct improving {
    const box_node *nodes;
    const box_item *items;
    uint32_t most_in_leaf;
    box_node *new_nodes;
    box_item *new_items;
    joint *joints;
    int count;
    int root;
    atomic_bool too_deep;
} improving;

static void add_joint(improving *work, uint32_t node, int parent)
{
    const plait_box *box = &work->nodes[node].box;
    work->joints[work->count++] = (joint){*box, box_half_area(box), parent, {NO_JOINT, NO_JOINT}, node};
}

/* Opens ever smaller nodes, while there is room. */
static void take_top(improving *work, int room)
{
    add_joint(work, 0, NO_JOINT);
    for (int halvings = 1; halvings <= 32; halvings++) {
        const float least = ldexpf(work->joints[0].area, -halvings);
        for (int index = 0; index < work->count && work->count + 2 <= room; index++) {
            joint *own = &work->joints[index];
            if (own->children[0] != NO_JOINT || own->area < least || work->nodes[own->node].count <= work->most_in_leaf)
                continue;
            for (int side = 0; side < 2; side++) {
                own->children[side] = work->count;
                add_joint(work, side ? box_node_after(work->nodes, own->node + 1) : own->node + 1, index);
            }
        }
    }
    for (int index = work->count - 1; index > 0; index--) {
        joint *parent = &work->joints[work->joints[index].parent];
        parent->height = max_int(parent->height, work->joints[index].height + 1);
    }
}

static void fit_upwards(joint *joints, int index)
{
    for (; index != NO_JOINT; index = joints[index].parent) {
        joint *own = &joints[index];
        own->box = joints[own->children[0]].box;
        box_include_box(&own->box, &joints[own->children[1]].box);
        own->area = box_half_area(&own->box);
        own->height = 1 + max_int(joints[own->children[0]].height, joints[own->children[1]].height);
    }
}

/* `heir` takes the place of `index` below its parent. */
static void replace(improving *work, int index, int heir)
{
    const int parent = work->joints[heir].parent = work->joints[index].parent;
    if (parent == NO_JOINT)
        work->root = heir;
    else
        work->joints[parent].children[work->joints[parent].children[1] == index] = heir;
}

static float area_with(const joint *own, const joint *added)
{
    plait_box both = own->box;
    box_include_box(&both, &added->box);
    return box_half_area(&both);
}

/* The sibling beside which `moved` adds least area, by branch and bound. `best` is the one that it had. */
static int best_sibling(const improving *work, const joint *moved, int best)
{
    const joint *joints = work->joints;
    float least = area_with(&joints[best], moved);
    for (int above = joints[best].parent; above != NO_JOINT; above = joints[above].parent)
        least += area_with(&joints[above], moved) - joints[above].area;
    struct {
        int index;
        float growth; /* of the nodes above it */
        int depth;
    } stack[MOST_TRIED + 1] = {{work->root, 0.0f}};
    for (int held = 1, tried = 0; held > 0 && tried < MOST_TRIED; tried++) {
        const int index = stack[--held].index;
        const float cost = stack[held].growth + area_with(&joints[index], moved);
        const float growth = cost - joints[index].area;
        const int depth = stack[held].depth + 1;
        if (cost < least && depth + max_int(joints[index].height, moved->height) <= MOST_HEIGHT) {
            best = index;
            least = cost;
        }
        for (int side = 0; side < 2 && joints[index].children[0] != NO_JOINT && growth + moved->area < least; side++) {
            stack[held].index = joints[index].children[side];
            stack[held].depth = depth;
            stack[held++].growth = growth;
        }
    }
    return best;
}

/* Its parent goes with it. */
static void reinsert(improving *work, int index)
{
    joint *joints = work->joints;
    const int parent = joints[index].parent;
    if (parent == NO_JOINT)
        return;
    int *sibling = &joints[parent].children[joints[parent].children[0] == index];
    replace(work, parent, *sibling);
    fit_upwards(joints, joints[*sibling].parent);
    *sibling = best_sibling(work, &joints[index], *sibling);
    replace(work, *sibling, parent);
    joints[*sibling].parent = parent;
    fit_upwards(joints, parent);
}

/* Writes a subtree at `place`, with its items from `first` on. Returns false if it is too deep. */
static bool copy_nodes(const improving *work, uint32_t node, uint32_t place, uint32_t first, int depth)
{
    const box_node *own = &work->nodes[node];
    work->new_nodes[place] = (box_node){own->box, first, own->count};
    if (own->count <= work->most_in_leaf) {
        memcpy(work->new_items + first, work->items + own->first, own->count * sizeof *work->items);
        return true;
    }
    const uint32_t lower = own[1].count;
    return depth < BOX_TREE_MOST_DEPTH && copy_nodes(work, node + 1, place + 1, first, depth + 1) &&
           copy_nodes(work, node + 2 * lower, place + 2 * lower, first + lower, depth + 1);
}

/* Returns its count of items. */
static uint32_t place_joint(improving *work, int index, uint32_t place, uint32_t first, int depth)
{
    joint *own = &work->joints[index];
    uint32_t count = work->nodes[own->node].count;
    if (own->children[0] != NO_JOINT) {
        const uint32_t lower = place_joint(work, own->children[0], place + 1, first, depth + 1);
        count = lower + place_joint(work, own->children[1], place + 2 * lower, first + lower, depth + 1);
    }
    own->placed = (box_node){own->box, first, count};
    own->place = place;
    own->depth = depth;
    return count;
}

static void write_joint(void *context, int index, int thread)
{
    (void)thread;
    improving *work = context;
    const joint *own = &work->joints[index];
    work->new_nodes[own->place] = own->placed;
    if (own->depth > BOX_TREE_MOST_DEPTH ||
        (own->children[0] == NO_JOINT && !copy_nodes(work, own->node, own->place, own->placed.first, own->depth)))
        work->too_deep = true;
}

bool box_tree_improve(const box_node *nodes, const box_item *items, uint32_t most_in_leaf, box_node *new_nodes,
                      box_item *new_items, const plait_threads *threads, plait_error *error)
{
    const size_t room = min_size(nodes->count / ITEMS_PER_JOINT + 1, MOST_JOINTS);
    improving work = {nodes,     items,     most_in_leaf,
                      new_nodes, new_items, allocate_bulk(room, sizeof *work.joints, error)};
    if (!work.joints)
        return false;
    take_top(&work, (int)room);
    for (int turn = 0; turn < PASSES * work.count; turn++)
        reinsert(&work, turn % work.count);
    place_joint(&work, work.root, 0, 0, 0);
    plait_parallel_for(threads, work.count, write_joint, &work);
    if (work.too_deep)
        copy_nodes(&work, 0, 0, 0, 0);
    free(work.joints);
    return true;
}
