/* Triangles are sorted along a space-filling curve and cut into clusters. That takes linear time on any input, which
 * growing clusters over neighbours does not. */
#include "formats/parallel_try.h"
#include "renderers/mesh/mesh_asset.h"

#include <meshoptimizer.h>
#include <stdlib.h>

typedef struct clustering {
    uint32_t *indices;
    struct meshopt_Meshlet *meshlets;
    uint32_t *vertices;
    uint8_t *corners;
    size_t first_vertex;
    size_t first_triangle;
} clustering;

typedef struct building {
    mesh_asset *asset;
    clustering *results;
} building;

static bool cut_primitive(void *context, int index, plait_error *error)
{
    const building *work = context;
    const mesh_model *model = &work->asset->model;
    const mesh_primitive *primitive = &model->primitives.items[index];
    clustering *result = &work->results[index];
    size_t count = 3 * primitive->triangle_count;
    if (count == 0)
        return true;
    size_t most = meshopt_buildMeshletsBound(count, MESH_CLUSTER_VERTICES, MESH_CLUSTER_TRIANGLES);
    *result = (clustering){allocate(count, sizeof(uint32_t), error), allocate(most, sizeof *result->meshlets, error),
                           allocate(most, MESH_CLUSTER_VERTICES * sizeof(uint32_t), error),
                           allocate(most, 3 * MESH_CLUSTER_TRIANGLES, error)};
    if (!result->indices || !result->meshlets || !result->vertices || !result->corners)
        return false;
    meshopt_spatialSortTriangles(result->indices, model->indices.items + primitive->first_index, count,
                                 model->positions.items[primitive->first_vertex].xyz, primitive->vertex_count,
                                 sizeof(mesh_position));
    work->asset->shapes.items[index].cluster_count =
        meshopt_buildMeshletsScan(result->meshlets, result->vertices, result->corners, result->indices, count,
                                  primitive->vertex_count, MESH_CLUSTER_VERTICES, MESH_CLUSTER_TRIANGLES);
    return true;
}

/* The cone is that of meshoptimizer's documentation: its cutoff is the sine of the normals' widest angle. */
static void bound_cluster(mesh_cluster *cluster, const mesh_position *positions, const uint32_t *vertices,
                          const uint32_t *triangles, plait_box *bounds)
{
    plait_box box = box_empty();
    for (int index = 0; index < cluster->vertex_count; index++)
        box_include(&box, positions[vertices[index]].xyz);
    box_include_box(bounds, &box);
    cluster->center = vector_mix(vector_load(box.min), vector_load(box.max), 0.5f);
    cluster->radius = 0.5f * vector_length(vector_subtract(vector_load(box.max), vector_load(box.min)));
    vector3 normals[MESH_CLUSTER_TRIANGLES];
    vector3 sum = vector_fill(0.0f);
    for (int index = 0; index < cluster->triangle_count; index++) {
        vector3 corners[3];
        for (int corner = 0; corner < 3; corner++)
            corners[corner] = vector_load(positions[vertices[triangles[index] >> 8 * corner & 255u]].xyz);
        normals[index] = vector_normalize(
            vector_cross(vector_subtract(corners[1], corners[0]), vector_subtract(corners[2], corners[0])));
        sum = vector_add(sum, normals[index]);
    }
    cluster->cone_axis = vector_normalize(sum);
    float least = 1.0f;
    for (int index = 0; index < cluster->triangle_count; index++)
        least = plait_min(least, vector_dot(normals[index], cluster->cone_axis));
    cluster->cone_cutoff = least > 0.1f ? sqrtf(1.001f - least * least) : 2.0f;
}

static bool store_primitive(void *context, int index, plait_error *error)
{
    (void)error;
    const building *work = context;
    mesh_asset *asset = work->asset;
    mesh_shape *shape = &asset->shapes.items[index];
    const clustering *result = &work->results[index];
    size_t first_triangle = result->first_triangle;
    shape->bounds = box_empty();
    for (size_t number = 0; number < shape->cluster_count; number++) {
        const struct meshopt_Meshlet *meshlet = &result->meshlets[number];
        mesh_cluster *cluster = &asset->clusters.items[shape->first_cluster + number];
        *cluster = (mesh_cluster){.first_vertex = (uint32_t)(result->first_vertex + meshlet->vertex_offset),
                                  .first_triangle = (uint32_t)first_triangle,
                                  .vertex_count = (int)meshlet->vertex_count,
                                  .triangle_count = (int)meshlet->triangle_count};
        uint32_t *vertices = asset->cluster_vertices.items + cluster->first_vertex;
        uint32_t *triangles = asset->cluster_triangles.items + first_triangle;
        memcpy(vertices, result->vertices + meshlet->vertex_offset, meshlet->vertex_count * sizeof *vertices);
        const uint8_t *corners = result->corners + meshlet->triangle_offset;
        for (int triangle = 0; triangle < cluster->triangle_count; triangle++, corners += 3)
            triangles[triangle] = mesh_corner_word(corners);
        bound_cluster(cluster, asset->model.positions.items + asset->model.primitives.items[index].first_vertex,
                      vertices, triangles, &shape->bounds);
        first_triangle += meshlet->triangle_count;
    }
    return true;
}

bool mesh_build_clusters(mesh_asset *asset, const plait_threads *threads, plait_error *error)
{
    size_t count = asset->model.primitives.count;
    building work = {asset, allocate(count, sizeof *work.results, error)};
    bool done = work.results && array_extend(&asset->shapes, count, error) &&
                parallel_try(threads, (int)count, cut_primitive, &work, error);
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
            vertices += work.results[index].meshlets[number].vertex_count;
    }
    done = done && array_resize(&asset->clusters, clusters, error) &&
           array_extend(&asset->cluster_vertices, vertices, error) &&
           array_resize(&asset->cluster_triangles, triangles, error) &&
           parallel_try(threads, (int)count, store_primitive, &work, error);
    for (size_t index = 0; work.results && index < count; index++) {
        free(work.results[index].indices);
        free(work.results[index].meshlets);
        free(work.results[index].vertices);
        free(work.results[index].corners);
    }
    free(work.results);
    return done;
}
