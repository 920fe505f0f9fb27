/* Binds a capture's Gaussians to a made avatar, each as the nearest of its own. */
#include "renderers/avatar/avatar_readers.h"

#include "renderers/mesh/mesh_texture.h"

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

avatar_gaussian avatar_gaussian_from(const splat_cloud *cloud, size_t index)
{
    const splat *item = &cloud->splats[index];
    const uint16_t *harmonics = cloud->harmonics + index * 3 * (size_t)splat_term_count(cloud->degree);
    avatar_gaussian gaussian;
    memcpy(gaussian.values + AVATAR_POSITION, item->position, sizeof item->position);
    memcpy(gaussian.values + AVATAR_ROTATION, item->rotation, sizeof item->rotation);
    memcpy(gaussian.values + AVATAR_SCALE, item->scale, sizeof item->scale);
    for (int channel = 0; channel < 3; channel++)
        gaussian.values[AVATAR_COLOR + channel] = 0.5f + SPLAT_HARMONIC_0 * plait_from_half(harmonics[channel]);
    gaussian.values[AVATAR_OPACITY] = item->opacity;
    return gaussian;
}

/* Those that the decoder moves come first. */
static bool copy_bindings(const avatar_model *model, const splat_cloud *cloud, const uint32_t *nearest,
                          avatar_model *worn, plait_error *error)
{
    for (size_t index = 0; index < cloud->count; index++)
        worn->moving_count += nearest[index] < model->moving_count;
    if (!array_resize(&worn->gaussians, cloud->count, error) || !array_resize(&worn->influences, cloud->count, error) ||
        !array_resize(&worn->materials, cloud->count, error) ||
        !avatar_matrix_create(&worn->bases[0], model->feature_count, 3 * worn->moving_count, error))
        return false;
    size_t places[2] = {worn->moving_count, 0};
    for (size_t index = 0; index < cloud->count; index++) {
        size_t twin = nearest[index];
        size_t place = places[twin < model->moving_count]++;
        worn->gaussians.items[place] = avatar_gaussian_from(cloud, index);
        worn->influences.items[place] = model->influences.items[twin];
        worn->materials.items[place] = model->materials.items[twin];
        vector_store(mesh_decode_color(vector_load(worn->gaussians.items[place].values + AVATAR_COLOR)),
                     worn->materials.items[place].values + AVATAR_ALBEDO);
        for (size_t row = 0; twin < model->moving_count && row < model->feature_count; row++)
            memcpy(avatar_matrix_row(&worn->bases[0], row) + 3 * place,
                   avatar_matrix_row(&model->bases[0], row) + 3 * twin, 3 * sizeof(float));
    }
    return true;
}

bool avatar_wear(avatar_model *model, const splat_cloud *cloud, plait_error *error)
{
    if (cloud->count == 0 || cloud->count > AVATAR_MOST_GAUSSIANS)
        return fail(error, "it has %zu Gaussians, and an avatar has from 1 to %d", cloud->count, AVATAR_MOST_GAUSSIANS);
    size_t count = model->gaussians.count;
    vector3 *points = allocate(count + cloud->count, sizeof *points, error);
    for (size_t index = 0; points && index < count + cloud->count; index++)
        points[index] =
            vector_load(index < count ? model->gaussians.items[index].values : cloud->splats[index - count].position);
    uint32_t *nearest = points ? avatar_find_nearest(points, count, points + count, cloud->count, error) : NULL;
    avatar_model worn = {
        .rig = model->rig, .feature_count = model->feature_count, .reach = model->reach, .step = model->step};
    model->rig = (avatar_rig){0};
    bool done = nearest && copy_bindings(model, cloud, nearest, &worn, error);
    avatar_model_free(model);
    *model = worn;
    free(nearest);
    free(points);
    return done;
}
