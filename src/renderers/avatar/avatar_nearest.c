#include "renderers/avatar/avatar_nearest.h"

#include "base/memory.h"

#include <stdlib.h>

#define LEAF_POINTS 16

/* A tree without nodes: the middle of each run splits the rest of it along its `axis`. */
typedef struct tree_point {
    float at[3];
    uint32_t index : 30;
    uint32_t axis : 2;
} tree_point;

typedef struct closest {
    float squared_distance;
    uint32_t index;
} closest;

static int compare_along(const void *a, const void *b, void *axis)
{
    float first = ((const tree_point *)a)->at[*(int *)axis];
    float second = ((const tree_point *)b)->at[*(int *)axis];
    return (first > second) - (first < second);
}

/* `boxes` are those of the runs, as a heap: run N's halves are 2N and 2N + 1. */
static void build_tree(tree_point *points, size_t count, plait_box *boxes, size_t run)
{
    plait_box box = box_empty();
    for (size_t index = 0; index < count; index++)
        box_include(&box, points[index].at);
    boxes[run] = box;
    if (count <= LEAF_POINTS)
        return;
    int axis = 0;
    for (int other = 1; other < 3; other++)
        axis = box.max[other] - box.min[other] > box.max[axis] - box.min[axis] ? other : axis;
    qsort_r(points, count, sizeof *points, compare_along, &axis);
    points[count / 2].axis = (uint32_t)axis;
    build_tree(points, count / 2, boxes, 2 * run);
    build_tree(points + count / 2 + 1, (count - 1) / 2, boxes, 2 * run + 1);
}

/* The splitting planes alone would rule out little for a query that is far from a surface. */
static void search_tree(const tree_point *points, size_t count, const plait_box *boxes, size_t run, const float at[3],
                        closest *best)
{
    float least = 0.0f;
    for (int axis = 0; axis < 3; axis++) {
        float gap = at[axis] - plait_clamp(at[axis], boxes[run].min[axis], boxes[run].max[axis]);
        least += gap * gap;
    }
    if (least >= best->squared_distance)
        return;
    bool is_leaf = count <= LEAF_POINTS;
    const tree_point *middle = points + count / 2;
    for (const tree_point *point = is_leaf ? points : middle; point < (is_leaf ? points + count : middle + 1);
         point++) {
        vector3 away = vector_subtract(vector_load(point->at), vector_load(at));
        if (vector_dot(away, away) < best->squared_distance)
            *best = (closest){vector_dot(away, away), point->index};
    }
    if (is_leaf)
        return;
    float beyond = at[middle->axis] - middle->at[middle->axis];
    for (int turn = 0; turn < 2; turn++)
        if ((beyond < 0.0f) == (turn == 0))
            search_tree(points, count / 2, boxes, 2 * run, at, best);
        else
            search_tree(middle + 1, (count - 1) / 2, boxes, 2 * run + 1, at, best);
}

uint32_t *avatar_find_nearest(const vector3 *points, size_t point_count, const vector3 *queries, size_t query_count,
                              plait_error *error)
{
    tree_point *tree = allocate(point_count, sizeof *tree, error);
    plait_box *boxes = tree ? allocate(4 * point_count / LEAF_POINTS + 2, sizeof *boxes, error) : NULL;
    uint32_t *nearest = boxes ? allocate(query_count, sizeof *nearest, error) : NULL;
    for (size_t index = 0; nearest && index < point_count; index++)
        tree[index] = (tree_point){{points[index].x, points[index].y, points[index].z}, (uint32_t)index};
    if (nearest)
        build_tree(tree, point_count, boxes, 1);
    for (size_t index = 0; nearest && index < query_count; index++) {
        closest best = {INFINITY};
        search_tree(tree, point_count, boxes, 1, (float[]){queries[index].x, queries[index].y, queries[index].z},
                    &best);
        nearest[index] = best.index;
    }
    free(tree);
    free(boxes);
    return nearest;
}
