/* Large cells are split in rounds, each on a thread. The rest become whole subtrees, which are then joined.
 *
 * Each cell has a budget of pieces, which its children share. That keeps time and memory linear in the triangles,
 * however they overlap. */
#include "base/parallel_try.h"
#include "renderers/raytrace/kd_split.h"

#include <stdlib.h>

#define PIECES_PER_TRIANGLE 12.0f
#define SPARE_PIECES 2e6f /* so that small models of long triangles are not held back */
#define MOST_INDICES (1u << 30)

enum {
    MOST_IN_SUBTREE = 8192,
};

typedef struct cell {
    plait_box box;
    size_t first; /* in its branch's pieces */
    size_t count;
    float budget;
    int depth;
} cell;

typedef struct branch {
    ARRAY(kd_piece) pieces; /* a stack: a cell's children go after it */
    cell top;
    kd_plane plane;
    cell children[2];
    size_t first_child; /* among the branches; 0 if it has a subtree instead */
    kd_tree subtree;
} branch;

typedef struct building {
    const ray_triangle *triangles;
    plait_simd simd;
    ARRAY(branch) branches;
    size_t round; /* the first branch of this one */
} building;

/* The lower child's pieces take their parent's place, and the upper one's go on top of the stack. */
static bool split_cell(const building *work, branch *self, const cell *parent, kd_plane *plane, cell children[2],
                       plait_error *error)
{
    *plane = (kd_plane){KD_LEAF};
    if (parent->count == 0 || parent->depth == KD_MOST_DEPTH || parent->budget < (float)parent->count)
        return true;
    self->pieces.count = parent->first + parent->count;
    if (!array_reserve(&self->pieces, self->pieces.count + parent->count, error))
        return false;
    size_t counts[2];
    const kd_plane chosen = *plane = SIMD_PICK(kd_split, work->simd)(
        work->triangles, &parent->box, self->pieces.items + parent->first, parent->count, counts);
    if (chosen.axis == KD_LEAF)
        return true;
    float share = parent->budget / plait_max((float)(counts[0] + counts[1]), 1.0f);
    for (int side = 0; side < 2; side++)
        children[side] = (cell){parent->box, parent->first + (size_t)side * parent->count, counts[side],
                                share * (float)counts[side], parent->depth + 1};
    children[0].box.max[chosen.axis] = children[1].box.min[chosen.axis] = chosen.place;
    return true;
}

static bool add_children(kd_tree *tree, size_t node, kd_plane plane, size_t *lower, plait_error *error)
{
    *lower = tree->nodes.count;
    tree->nodes.items[node] = (kd_node){(uint32_t)*lower << 2 | (uint32_t)plane.axis, plait_float_bits(plane.place)};
    return array_resize(&tree->nodes, *lower + 2, error);
}

/* The root has an unused neighbour, so that each pair of children is aligned. */
static bool add_root(kd_tree *tree, plait_error *error)
{
    return array_extend(&tree->nodes, 2, error);
}

static bool grow_subtree(const building *work, branch *self, const cell *parent, size_t node, plait_error *error)
{
    kd_tree *tree = &self->subtree;
    kd_plane plane;
    cell children[2] = {0};
    size_t lower;
    if (!split_cell(work, self, parent, &plane, children, error))
        return false;
    if (plane.axis != KD_LEAF)
        return add_children(tree, node, plane, &lower, error) &&
               grow_subtree(work, self, &children[1], lower + 1, error) &&
               grow_subtree(work, self, &children[0], lower, error);
    tree->nodes.items[node] = (kd_node){(uint32_t)parent->count << 2 | KD_LEAF, (uint32_t)tree->listed.count};
    if (!array_reserve(&tree->listed, tree->listed.count + parent->count, error))
        return false;
    for (size_t index = 0; index < parent->count; index++)
        tree->listed.items[tree->listed.count++] = self->pieces.items[parent->first + index].triangle;
    return true;
}

static void drop_pieces(branch *self)
{
    free(self->pieces.items);
    self->pieces.items = NULL;
}

static bool grow_branch(void *context, int index, plait_error *error)
{
    const building *work = context;
    branch *self = &work->branches.items[work->round + (size_t)index];
    self->plane.axis = KD_LEAF;
    if (self->top.count > MOST_IN_SUBTREE && !split_cell(work, self, &self->top, &self->plane, self->children, error))
        return false;
    if (self->plane.axis != KD_LEAF)
        return true;
    bool done = add_root(&self->subtree, error) && grow_subtree(work, self, &self->top, 0, error);
    drop_pieces(self);
    return done;
}

/* The lower child takes over its parent's memory. */
static bool hand_down(building *work, size_t index, plait_error *error)
{
    size_t first = work->branches.count;
    if (!array_extend(&work->branches, first + 2, error))
        return false;
    branch *parent = &work->branches.items[index];
    branch *lower = &work->branches.items[first];
    branch *upper = lower + 1;
    parent->first_child = first;
    lower->top = parent->children[0];
    lower->pieces = parent->pieces;
    parent->pieces.items = NULL;
    upper->top = parent->children[1];
    upper->top.first = 0;
    return array_append(&upper->pieces, lower->pieces.items + parent->children[1].first, upper->top.count, error);
}

static bool join(const building *work, size_t index, kd_tree *tree, size_t node, plait_error *error)
{
    const branch *self = &work->branches.items[index];
    size_t lower;
    if (self->first_child)
        return add_children(tree, node, self->plane, &lower, error) &&
               join(work, self->first_child, tree, lower, error) &&
               join(work, self->first_child + 1, tree, lower + 1, error);
    const kd_tree *subtree = &self->subtree;
    size_t shift = tree->nodes.count - 2;
    if (shift + subtree->nodes.count > MOST_INDICES || tree->listed.count + subtree->listed.count > MOST_INDICES)
        return fail(error, "its kd-tree would have more than %u nodes or entries; simplify or split it", MOST_INDICES);
    if (!array_resize(&tree->nodes, shift + subtree->nodes.count, error))
        return false;
    for (size_t next = 0; next < subtree->nodes.count; next += next ? 1 : 2) {
        kd_node moved = subtree->nodes.items[next];
        if ((moved.word & 3u) == KD_LEAF)
            moved.value += (uint32_t)tree->listed.count;
        else
            moved.word += (uint32_t)shift << 2;
        tree->nodes.items[next ? shift + next : node] = moved;
    }
    return array_append(&tree->listed, subtree->listed.items, subtree->listed.count, error);
}

static bool plant(building *work, size_t count, plait_box *bounds, plait_error *error)
{
    if (!array_extend(&work->branches, 1, error) || !array_reserve(&work->branches.items->pieces, count + 1, error))
        return false;
    branch *root = work->branches.items;
    *bounds = box_empty();
    for (size_t index = 0; index < count; index++) {
        root->pieces.items[index] = (kd_piece){ray_triangle_box(&work->triangles[index]), (uint32_t)index};
        box_include_box(bounds, &root->pieces.items[index].box);
    }
    root->top =
        (cell){*bounds, 0, count, PIECES_PER_TRIANGLE * (float)count + plait_min(SPARE_PIECES, 64.0f * (float)count)};
    return true;
}

bool kd_tree_build(kd_tree *tree, const ray_triangle *triangles, size_t count, const plait_threads *threads,
                   plait_error *error)
{
    *tree = (kd_tree){0};
    building work = {triangles, simd_detect()};
    bool done = plant(&work, count, &tree->bounds, error);
    while (done && work.round < work.branches.count) {
        size_t end = work.branches.count;
        done = parallel_try(threads, (int)(end - work.round), grow_branch, &work, error);
        for (; done && work.round < end; work.round++)
            done = work.branches.items[work.round].plane.axis == KD_LEAF || hand_down(&work, work.round, error);
    }
    done = done && add_root(tree, error) && join(&work, 0, tree, 0, error);
    for (size_t index = 0; index < work.branches.count; index++) {
        drop_pieces(&work.branches.items[index]);
        kd_tree_free(&work.branches.items[index].subtree);
    }
    free(work.branches.items);
    return done;
}

void kd_tree_free(kd_tree *tree)
{
    free(tree->nodes.items);
    free(tree->listed.items);
}
