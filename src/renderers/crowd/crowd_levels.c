/* Each part is simplified to each level's error, and cut into patches. A patch lists the few joints that move it, with
 * a row of weights for each, so skinning needs no gather and takes any number of influences. */
#include "base/parallel_try.h"
#include "renderers/crowd/crowd_simplify.h"
#include "renderers/mesh/mesh_meshlets.h"

#include <meshoptimizer.h>
#include <stdlib.h>

#define MOST_POOL_VALUES (1u << 31)

typedef struct simplified {
    crowd_surface surface;
    mesh_meshlets meshlets;
} simplified;

typedef struct building {
    crowd_asset *asset;
    mesh_matrix *palette;
    simplified *results; /* [part][level] */
} building;

/* Files without indices repeat each vertex, and nothing can be simplified until those are one. */
static bool weld_piece(void *context, int index, plait_error *error)
{
    (void)error;
    mesh_model *mesh = &((const building *)context)->asset->pieces.items[index].mesh;
    const struct meshopt_Stream streams[] = {{mesh->positions.items, sizeof(mesh_position), sizeof(mesh_position)},
                                             {mesh->vertices.items, sizeof(mesh_vertex), sizeof(mesh_vertex)},
                                             {mesh->influences.items, sizeof(mesh_influence), sizeof(mesh_influence)}};
    meshopt_generateShadowIndexBufferMulti(mesh->indices.items, mesh->indices.items, mesh->indices.count,
                                           mesh->positions.count, streams, COUNT_OF(streams));
    return true;
}

static bool build_level(void *context, int index, plait_error *error)
{
    const building *work = context;
    const crowd_piece *piece = &work->asset->pieces.items[index / PLAIT_CROWD_LEVELS];
    const mesh_model *mesh = &piece->mesh;
    int level = index % PLAIT_CROWD_LEVELS;
    simplified *result = &work->results[index];
    crowd_surface *surface = &result->surface;
    if (!crowd_simplify(piece, work->palette, crowd_level_error(level) * work->asset->height, surface, error))
        return false;
    if (surface->count == 0)
        return true;
    /* Neighbours in this order share the most vertices, and each cluster skins its own. */
    meshopt_optimizeVertexCache(surface->indices, surface->indices, surface->count, mesh->positions.count);
    return mesh_meshlets_cut(&result->meshlets, surface->indices, surface->count, mesh->positions.count, error);
}

static bool add_weight(crowd_asset *asset, crowd_patch *patch, int vertex, uint32_t joint, float weight,
                       plait_error *error)
{
    int row = 0;
    size_t pitch = (size_t)crowd_pitch(patch->vertex_count);
    while (row < patch->joint_count && asset->patch_joints.items[patch->first_joint + (uint32_t)row] != joint)
        row++;
    if (row == patch->joint_count) {
        size_t end = asset->values.count + pitch;
        if (!array_push(&asset->patch_joints, joint, error) || !array_extend(&asset->values, end, error))
            return false;
        patch->joint_count++;
    }
    asset->values.items[patch->first_value + (size_t)(6 + row) * pitch + (size_t)vertex] += weight;
    return true;
}

static bool add_patch(crowd_asset *asset, const crowd_piece *piece, const simplified *from, size_t number,
                      crowd_span *span, plait_error *error)
{
    const struct meshopt_Meshlet *meshlet = &from->meshlets.items[number];
    mesh_asset *pool = asset->pool;
    crowd_patch patch = {.first_value = (uint32_t)asset->values.count,
                         .first_joint = (uint32_t)asset->patch_joints.count,
                         .first_vertex = (uint32_t)pool->model.vertices.count,
                         .first_triangle = (uint32_t)pool->cluster_triangles.count,
                         .vertex_count = (int)meshlet->vertex_count,
                         .triangle_count = (int)meshlet->triangle_count,
                         .vertices_before = span->vertex_count};
    int pitch = crowd_pitch(patch.vertex_count);
    if (asset->values.count > MOST_POOL_VALUES)
        return fail(error, "the body and its wearables take more than 8 GiB; simplify them");
    if (!array_extend(&asset->values, patch.first_value + 6 * (size_t)pitch, error))
        return false;
    for (int index = 0; index < patch.vertex_count; index++) {
        uint32_t vertex = from->meshlets.vertices[meshlet->vertex_offset + (uint32_t)index];
        for (int axis = 0; axis < 3; axis++) {
            float *row = asset->values.items + patch.first_value + axis * pitch;
            row[index] = piece->mesh.positions.items[vertex].xyz[axis];
            row[3 * pitch + index] = piece->mesh.vertices.items[vertex].normal[axis];
        }
        for (int slot = 0; slot < 4 * piece->influence_sets; slot++) {
            uint32_t joint;
            float weight = crowd_influence(piece, vertex, slot, &joint);
            if (weight > 0.0f && !add_weight(asset, &patch, index, joint, weight, error))
                return false;
        }
        if (!array_push(&pool->model.vertices, piece->mesh.vertices.items[vertex], error))
            return false;
    }
    const uint8_t *corners = from->meshlets.corners + meshlet->triangle_offset;
    for (int index = 0; index < patch.triangle_count; index++, corners += 3)
        if (!array_push(&pool->cluster_triangles, mesh_corner_word(corners), error))
            return false;
    span->patch_count++;
    span->vertex_count += meshlet->vertex_count;
    span->triangle_count += meshlet->triangle_count;
    return array_push(&asset->patches, patch, error);
}

static bool store_levels(const building *work, plait_error *error)
{
    crowd_asset *asset = work->asset;
    for (size_t index = 0; index < asset->spans.count; index++) {
        crowd_span *span = &asset->spans.items[index];
        span->first_patch = (uint32_t)asset->patches.count;
        for (size_t number = 0; number < work->results[index].meshlets.count; number++)
            if (!add_patch(asset, &asset->pieces.items[index / PLAIT_CROWD_LEVELS], &work->results[index], number, span,
                           error))
                return false;
    }
    return true;
}

bool crowd_build_levels(crowd_asset *asset, const plait_threads *threads, plait_error *error)
{
    size_t count = asset->parts.count * PLAIT_CROWD_LEVELS;
    building work = {asset, crowd_simplifying_pose(asset, error), allocate(count, sizeof *work.results, error)};
    bool done = work.palette && work.results && array_extend(&asset->spans, count, error) &&
                parallel_try(threads, (int)asset->parts.count, weld_piece, &work, error) &&
                parallel_try(threads, (int)count, build_level, &work, error) && store_levels(&work, error);
    for (size_t index = 0; work.results && index < count; index++) {
        free(work.results[index].surface.indices);
        mesh_meshlets_free(&work.results[index].meshlets);
    }
    free(work.results);
    free(work.palette);
    return done;
}
