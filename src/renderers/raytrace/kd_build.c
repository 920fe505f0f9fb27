/* Large cells are split in rounds, each on a thread. The rest become whole subtrees, which are then joined.
 *
 * Each cell has a budget of pieces, which its children share. That keeps time and memory linear in the triangles,
 * however they overlap. */
#include "base/parallel_range.h"
#include "base/parallel_try.h"
#include "renderers/raytrace/kd_split.h"

#include <stdlib.h>

#define PIECES_PER_TRIANGLE 12.0f
#define SPARE_PIECES 2e6f /* so that small models of long triangles are not held back */
#define MOST_INDICES (1u << 30)

enum {
    MOST_IN_SUBTREE = 8192,
    ROOT_NODES = 2, /* the root has an unused neighbour, so that each pair of children is aligned */
};

typedef struct cell {
    plait_box box;
    size_t first; /* in its branch's pieces */
    size_t count;
    float budget;
    int depth;
} cell;

typedef ARRAY(kd_piece) piece_stack;

typedef struct branch {
    piece_stack pieces; /* in a subtree, a cell's children go after it */
    piece_stack uppers; /* of a large cell, until its upper child takes them */
    cell top;
    kd_plane plane;
    cell children[2];
    size_t first_child; /* among the branches; 0 if it has a subtree instead */
    kd_tree subtree;
    size_t root;  /* where the subtree's root goes in the whole tree */
    size_t shift; /* what its other nodes move by */
    size_t first_listed;
} branch;

typedef struct building {
    const ray_triangle *triangles;
    kd_tree *tree;
    plait_simd simd;
    ARRAY(branch) branches;
    size_t round;         /* the first branch of this one */
    plait_box *run_boxes; /* around each task's triangles */
    size_t node_count;
    size_t listed_count;
} building;

/* The lower child's pieces take their parent's place, and the upper one's go to `uppers` from `first_upper` on. */
static bool split_cell(const building *work, branch *self, const cell *parent, piece_stack *uppers, size_t first_upper,
                       kd_plane *plane, cell children[2], plait_error *error)
{
    *plane = (kd_plane){KD_LEAF};
    if (parent->count == 0 || parent->depth == KD_MOST_DEPTH || parent->budget < (float)parent->count)
        return true;
    if (!array_reserve(uppers, first_upper + parent->count, error))
        return false;
    size_t counts[2];
    const kd_plane chosen = *plane =
        SIMD_PICK(kd_split, work->simd)(work->triangles, &parent->box, self->pieces.items + parent->first,
                                        parent->count, uppers->items + first_upper, counts);
    if (chosen.axis == KD_LEAF)
        return true;
    float share = parent->budget / plait_max((float)(counts[0] + counts[1]), 1.0f);
    for (int side = 0; side < 2; side++)
        children[side] = (cell){parent->box, side ? first_upper : parent->first, counts[side],
                                share * (float)counts[side], parent->depth + 1};
    children[0].box.max[chosen.axis] = children[1].box.min[chosen.axis] = chosen.place;
    return true;
}

static kd_node inner_node(kd_plane plane, size_t lower)
{
    return (kd_node){(uint32_t)lower << 2 | (uint32_t)plane.axis, plait_float_bits(plane.place)};
}

static bool grow_subtree(const building *work, branch *self, const cell *parent, size_t node, plait_error *error)
{
    kd_tree *tree = &self->subtree;
    kd_plane plane;
    cell children[2] = {0};
    if (!split_cell(work, self, parent, &self->pieces, parent->first + parent->count, &plane, children, error))
        return false;
    if (plane.axis != KD_LEAF) {
        const size_t lower = tree->nodes.count;
        tree->nodes.items[node] = inner_node(plane, lower);
        return array_resize(&tree->nodes, lower + 2, error) &&
               grow_subtree(work, self, &children[1], lower + 1, error) &&
               grow_subtree(work, self, &children[0], lower, error);
    }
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
    free(self->uppers.items);
    self->pieces = self->uppers = (piece_stack){0};
}

static bool grow_branch(void *context, int index, plait_error *error)
{
    const building *work = context;
    branch *self = &work->branches.items[work->round + (size_t)index];
    self->plane.axis = KD_LEAF;
    if (self->top.count > MOST_IN_SUBTREE &&
        !split_cell(work, self, &self->top, &self->uppers, 0, &self->plane, self->children, error))
        return false;
    if (self->plane.axis != KD_LEAF)
        return true;
    bool done = array_extend(&self->subtree.nodes, ROOT_NODES, error) && grow_subtree(work, self, &self->top, 0, error);
    drop_pieces(self);
    return done;
}

/* The children take over their parent's memory. */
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
    upper->top = parent->children[1];
    upper->pieces = parent->uppers;
    parent->pieces = parent->uppers = (piece_stack){0};
    return true;
}

/* Gives each branch its place in the whole tree, depth first. */
static void lay_out(building *work, size_t index, size_t root)
{
    branch *self = &work->branches.items[index];
    self->root = root;
    if (self->first_child) {
        const size_t lower = work->node_count;
        work->node_count += 2;
        lay_out(work, self->first_child, lower);
        lay_out(work, self->first_child + 1, lower + 1);
        return;
    }
    self->shift = work->node_count - ROOT_NODES;
    self->first_listed = work->listed_count;
    work->node_count = self->shift + self->subtree.nodes.count;
    work->listed_count += self->subtree.listed.count;
}

static void move_branch(void *context, int index, int thread)
{
    (void)thread;
    const building *work = context;
    branch *self = &work->branches.items[index];
    kd_node *nodes = work->tree->nodes.items;
    kd_tree *subtree = &self->subtree;
    if (self->first_child)
        nodes[self->root] = inner_node(self->plane, work->branches.items[self->first_child].root);
    for (size_t next = 0; next < subtree->nodes.count; next += next ? 1 : ROOT_NODES) {
        kd_node moved = subtree->nodes.items[next];
        if ((moved.word & 3u) == KD_LEAF)
            moved.value += (uint32_t)self->first_listed;
        else
            moved.word += (uint32_t)self->shift << 2;
        nodes[next ? self->shift + next : self->root] = moved;
    }
    for (size_t next = 0; next < subtree->listed.count; next++)
        work->tree->listed.items[self->first_listed + next] = subtree->listed.items[next];
    kd_tree_free(subtree);
    *subtree = (kd_tree){0};
}

static bool join(building *work, const plait_threads *threads, plait_error *error)
{
    kd_tree *tree = work->tree;
    work->node_count = ROOT_NODES;
    lay_out(work, 0, 0);
    if (work->node_count > MOST_INDICES || work->listed_count > MOST_INDICES)
        return fail(error, "its kd-tree would have more than %u nodes or entries; simplify or split it", MOST_INDICES);
    if (!array_resize(&tree->nodes, work->node_count, error) || !array_resize(&tree->listed, work->listed_count, error))
        return false;
    tree->nodes.items[1] = (kd_node){0};
    plait_parallel_for(threads, (int)work->branches.count, move_branch, work);
    return true;
}

static void make_pieces(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const building *work = context;
    kd_piece *pieces = work->branches.items->pieces.items;
    plait_box bounds = box_empty();
    for (size_t index = first; index < end; index++) {
        pieces[index] = (kd_piece){ray_triangle_box(&work->triangles[index]), (uint32_t)index};
        box_include_box(&bounds, &pieces[index].box);
    }
    work->run_boxes[first / RAY_TRIANGLES_PER_TASK] = bounds;
}

static bool plant(building *work, size_t count, const plait_threads *threads, plait_error *error)
{
    work->run_boxes = allocate(count / RAY_TRIANGLES_PER_TASK + 1, sizeof *work->run_boxes, error);
    if (!work->run_boxes || !array_extend(&work->branches, 1, error) ||
        !array_reserve(&work->branches.items->pieces, count + 1, error))
        return false;
    parallel_range(threads, count, RAY_TRIANGLES_PER_TASK, make_pieces, work);
    plait_box *bounds = &work->tree->bounds;
    *bounds = box_empty();
    for (size_t run = 0; run * RAY_TRIANGLES_PER_TASK < count; run++)
        box_include_box(bounds, &work->run_boxes[run]);
    work->branches.items->top =
        (cell){*bounds, 0, count, PIECES_PER_TRIANGLE * (float)count + plait_min(SPARE_PIECES, 64.0f * (float)count)};
    return true;
}

bool kd_tree_build(kd_tree *tree, const ray_triangle *triangles, size_t count, const plait_threads *threads,
                   plait_error *error)
{
    *tree = (kd_tree){0};
    building work = {triangles, tree, simd_detect()};
    bool done = plant(&work, count, threads, error);
    while (done && work.round < work.branches.count) {
        size_t end = work.branches.count;
        done = parallel_try(threads, (int)(end - work.round), grow_branch, &work, error);
        for (; done && work.round < end; work.round++)
            done = work.branches.items[work.round].plane.axis == KD_LEAF || hand_down(&work, work.round, error);
    }
    done = done && join(&work, threads, error);
    for (size_t index = 0; index < work.branches.count; index++) {
        drop_pieces(&work.branches.items[index]);
        kd_tree_free(&work.branches.items[index].subtree);
    }
    free(work.branches.items);
    free(work.run_boxes);
    return done;
}

void kd_tree_free(kd_tree *tree)
{
    free(tree->nodes.items);
    free(tree->listed.items);
}
