/* Triangles are sorted along a space-filling curve and cut into clusters. That takes linear time on any input, which
 * growing clusters over neighbours does not. */
#include "base/box_measures.h"
#include "base/parallel_range.h"
#include "base/parallel_try.h"
#include "base/radix_sort.h"
#include "base/thread_pool.h"
#include "renderers/mesh/mesh_meshlets.h"

#include <stdlib.h>

enum {
    TASK_TRIANGLES = 1 << 15, /* a primitive with more is shared among the threads */
    TASK_CLUSTERS = 256,
    RUN = 256,
    LAST_CELL = 1023,
};

typedef struct clustering {
    mesh_meshlets meshlets;
    sort_pair *scratch;
    size_t first_vertex;
    size_t first_triangle;
} clustering;

/* One primitive's turn at a step. */
typedef struct turn {
    mesh_asset *asset;
    const mesh_primitive *primitive;
    mesh_shape *shape;
    clustering *result;
    const plait_threads *threads;
    plait_box *boxes; /* one for each thread */

    plait_box sums;
    sort_pair *order;
    uint32_t *sorted_indices;
} turn;

static plait_box join_boxes(const turn *self)
{
    plait_box all = box_empty();
    for (int thread = 0; thread < self->threads->count; thread++)
        box_include_box(&all, &self->boxes[thread]);
    return all;
}

static const mesh_position *positions_of(const turn *self)
{
    return self->asset->model.positions.items + self->primitive->first_vertex;
}

static const uint32_t *indices_of(const turn *self)
{
    return self->asset->model.indices.items + self->primitive->first_index;
}

/* Three times the centre. */
static inline vector3 sum_corners(const mesh_position *positions, const uint32_t corners[3])
{
    return vector_add(vector_add(vector_load(positions[corners[0]].xyz), vector_load(positions[corners[1]].xyz)),
                      vector_load(positions[corners[2]].xyz));
}

static void bound_sums(void *context, size_t first, size_t end, int thread)
{
    const turn *self = context;
    plait_box box = self->boxes[thread];
    for (size_t triangle = first; triangle < end; triangle++) {
        vector3 sum = sum_corners(positions_of(self), indices_of(self) + 3 * triangle);
        box_include(&box, (float[]){sum.x, sum.y, sum.z});
    }
    self->boxes[thread] = box;
}

static void make_keys(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const turn *self = context;
    float low[3];
    float extent = 0.0f;
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = self->sums.min[axis] / 3.0f;
        extent = plait_max(self->sums.max[axis] / 3.0f - low[axis], extent);
    }
    float scale = extent > 0.0f ? 1.0f / extent : 0.0f;
    for (; first < end; first += RUN) {
        /* Apart from the gathering, the rest is a vector loop. */
        size_t count = min_size(end - first, RUN);
        float sums[3][RUN];
        for (size_t index = 0; index < count; index++) {
            vector3 sum = sum_corners(positions_of(self), indices_of(self) + 3 * (first + index));
            sums[0][index] = sum.x;
            sums[1][index] = sum.y;
            sums[2][index] = sum.z;
        }
        sort_pair *pairs = self->order + first;
        for (size_t index = 0; index < count; index++) {
            uint32_t cell[3];
            for (int axis = 0; axis < 3; axis++)
                cell[axis] = (uint32_t)(int32_t)plait_clamp(
                    (sums[axis][index] / 3.0f - low[axis]) * scale * LAST_CELL + 0.5f, 0.0f, LAST_CELL);
            pairs[index] = (sort_pair){morton_code(cell) << 2, (uint32_t)(first + index)};
        }
    }
}

static void gather_triangles(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const turn *self = context;
    const uint32_t *indices = indices_of(self);
    for (size_t place = first; place < end; place++)
        memcpy(self->sorted_indices + 3 * place, indices + 3 * (size_t)self->order[place].value, 3 * sizeof *indices);
}

/* The sorted indices take the place of the sort's spare pairs, which follow the others. */
static void sort_triangles(turn *self, sort_pair *pairs)
{
    size_t count = self->primitive->triangle_count;
    self->order = pairs;
    self->sorted_indices = (uint32_t *)(pairs + count);
    parallel_range(self->threads, count, TASK_TRIANGLES, bound_sums, self);
    self->sums = join_boxes(self);
    parallel_range(self->threads, count, TASK_TRIANGLES, make_keys, self);
    radix_sort_parallel(pairs, pairs + count, count, self->threads);
    parallel_range(self->threads, count, TASK_TRIANGLES, gather_triangles, self);
}

static bool cut_primitive(turn *self, plait_error *error)
{
    size_t count = self->primitive->triangle_count;
    if (count == 0)
        return true;
    clustering *result = self->result;
    result->scratch = allocate_bulk(count, sizeof(sort_pair) + 3 * sizeof(uint32_t), error);
    if (!result->scratch)
        return false;
    sort_triangles(self, result->scratch);
    bool done =
        mesh_meshlets_cut(&result->meshlets, self->sorted_indices, 3 * count, self->primitive->vertex_count, error);
    self->shape->cluster_count = result->meshlets.count;
    free(result->scratch);
    result->scratch = NULL;
    return done;
}

static vector3 normal_at(float normals[3][MESH_CLUSTER_TRIANGLES], int index)
{
    return (vector3){normals[0][index], normals[1][index], normals[2][index]};
}

static void set_normal(float normals[3][MESH_CLUSTER_TRIANGLES], int index, vector3 normal)
{
    normals[0][index] = normal.x;
    normals[1][index] = normal.y;
    normals[2][index] = normal.z;
}

/* The cone is that of meshoptimizer's documentation: its cutoff is the sine of the normals' widest angle. */
static void bound_cluster(mesh_cluster *cluster, const mesh_position *positions, const uint32_t *vertices,
                          const uint32_t *triangles, plait_box *bounds)
{
    plait_box box = box_empty();
    vector3 points[MESH_CLUSTER_VERTICES];
    for (int index = 0; index < cluster->vertex_count; index++) {
        points[index] = vector_load(positions[vertices[index]].xyz);
        box_include(&box, positions[vertices[index]].xyz);
    }
    box_include_box(bounds, &box);
    cluster->center = box_center(&box);
    cluster->radius = 0.5f * box_diagonal(&box);
    /* By axis, so that they are normalised in vectors. */
    float normals[3][MESH_CLUSTER_TRIANGLES];
    int count = cluster->triangle_count;
    for (int index = 0; index < count; index++) {
        vector3 corners[3];
        for (int corner = 0; corner < 3; corner++)
            corners[corner] = points[triangles[index] >> 8 * corner & 255u];
        set_normal(normals, index,
                   vector_cross(vector_subtract(corners[1], corners[0]), vector_subtract(corners[2], corners[0])));
    }
    for (int index = 0; index < count; index++)
        set_normal(normals, index, vector_normalize(normal_at(normals, index)));
    vector3 sum = vector_fill(0.0f);
    for (int index = 0; index < count; index++)
        sum = vector_add(sum, normal_at(normals, index));
    const vector3 axis = cluster->cone_axis = vector_normalize(sum);
    float least = 1.0f;
    for (int index = 0; index < count; index++)
        least = plait_min(least, vector_dot(normal_at(normals, index), axis));
    cluster->cone_cutoff = least > 0.1f ? sqrtf(1.001f - least * least) : 2.0f;
}

static void fill_clusters(void *context, size_t first, size_t end, int thread)
{
    const turn *self = context;
    const mesh_asset *asset = self->asset;
    plait_box bounds = self->boxes[thread];
    for (size_t number = first; number < end; number++) {
        const struct meshopt_Meshlet *meshlet = &self->result->meshlets.items[number];
        mesh_cluster *cluster = &asset->clusters.items[self->shape->first_cluster + number];
        uint32_t *vertices = asset->cluster_vertices.items + cluster->first_vertex;
        uint32_t *triangles = asset->cluster_triangles.items + cluster->first_triangle;
        memcpy(vertices, self->result->meshlets.vertices + meshlet->vertex_offset,
               meshlet->vertex_count * sizeof *vertices);
        const uint8_t *corners = self->result->meshlets.corners + meshlet->triangle_offset;
        for (int triangle = 0; triangle < cluster->triangle_count; triangle++, corners += 3)
            triangles[triangle] = mesh_corner_word(corners);
        bound_cluster(cluster, positions_of(self), vertices, triangles, &bounds);
    }
    self->boxes[thread] = bounds;
}

static bool store_primitive(turn *self, plait_error *error)
{
    (void)error;
    size_t first_triangle = self->result->first_triangle;
    for (size_t number = 0; number < self->shape->cluster_count; number++) {
        const struct meshopt_Meshlet *meshlet = &self->result->meshlets.items[number];
        self->asset->clusters.items[self->shape->first_cluster + number] =
            (mesh_cluster){.first_vertex = (uint32_t)(self->result->first_vertex + meshlet->vertex_offset),
                           .first_triangle = (uint32_t)first_triangle,
                           .vertex_count = (int)meshlet->vertex_count,
                           .triangle_count = (int)meshlet->triangle_count};
        first_triangle += meshlet->triangle_count;
    }
    parallel_range(self->threads, self->shape->cluster_count, TASK_CLUSTERS, fill_clusters, self);
    self->shape->bounds = join_boxes(self);
    return true;
}

typedef struct building {
    mesh_asset *asset;
    const plait_threads *threads;
    clustering *results;
    plait_box *boxes; /* one for each thread */
    bool (*step)(turn *self, plait_error *error);
} building;

static bool is_large(const building *work, int index)
{
    return work->asset->model.primitives.items[index].triangle_count > TASK_TRIANGLES;
}

static bool take_turn(void *context, int index, plait_error *error)
{
    const building *work = context;
    plait_box box;
    turn self = {work->asset,
                 &work->asset->model.primitives.items[index],
                 &work->asset->shapes.items[index],
                 &work->results[index],
                 is_large(work, index) ? work->threads : &one_thread,
                 is_large(work, index) ? work->boxes : &box};
    for (int thread = 0; thread < self.threads->count; thread++)
        self.boxes[thread] = box_empty();
    return work->step(&self, error);
}

static bool take_turn_if_small(void *context, int index, plait_error *error)
{
    return is_large(context, index) || take_turn(context, index, error);
}

static bool run_step(building work, bool (*step)(turn *self, plait_error *error), plait_error *error)
{
    int count = (int)work.asset->model.primitives.count;
    work.step = step;
    bool done = parallel_try(work.threads, count, take_turn_if_small, &work, error);
    for (int index = 0; done && index < count; index++)
        done = !is_large(&work, index) || run_guarded(take_turn, &work, index, error);
    return done;
}

bool mesh_build_clusters(mesh_asset *asset, const plait_threads *threads, plait_error *error)
{
    size_t count = asset->model.primitives.count;
    building work = {asset, threads, allocate(count, sizeof *work.results, error),
                     allocate((size_t)threads->count, sizeof *work.boxes, error)};
    bool done = work.results && work.boxes && array_extend(&asset->shapes, count, error) &&
                run_step(work, cut_primitive, error);
    size_t clusters = 0;
    size_t vertices = 0;
    size_t triangles = 0;
    for (size_t index = 0; done && index < count; index++) {
        mesh_shape *shape = &asset->shapes.items[index];
        shape->first_cluster = clusters;
        work.results[index].first_vertex = vertices;
        work.results[index].first_triangle = triangles;
        clusters += shape->cluster_count;
        triangles += asset->model.primitives.items[index].triangle_count;
        for (size_t number = 0; number < shape->cluster_count; number++)
            vertices += work.results[index].meshlets.items[number].vertex_count;
    }
    done = done && array_resize(&asset->clusters, clusters, error) &&
           array_extend(&asset->cluster_vertices, vertices, error) &&
           array_resize(&asset->cluster_triangles, triangles, error) && run_step(work, store_primitive, error);
    for (size_t index = 0; work.results && index < count; index++) {
        free(work.results[index].scratch);
        mesh_meshlets_free(&work.results[index].meshlets);
    }
    free(work.results);
    free(work.boxes);
    return done;
}
