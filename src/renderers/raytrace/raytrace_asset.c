#include "renderers/raytrace/raytrace_asset.h"

#include "base/parallel_try.h"
#include "base/thread_pool.h"
#include "renderers/mesh/mesh_draws.h"
#include "renderers/mesh/mesh_pose.h"
#include "renderers/raytrace/ray_sift.h"
#include "renderers/raytrace/raytrace_fit.h"
#include "renderers/raytrace/raytrace_scatter.h"

#include <stdlib.h>

enum {
    FREE_COPIES = 1 << 18, /* triangles; beyond this many, repeats are copied only while that at most doubles them */
    MOST_ON_ONE_THREAD = 1 << 14,
    CLUSTERS_PER_RUN = 256,
};

mesh_draw raytrace_host_draw(const mesh_asset *mesh, int primitive)
{
    return (mesh_draw){.positions = mesh->model.positions.items + mesh->model.primitives.items[primitive].first_vertex,
                       .clusters = mesh->clusters.items + mesh->shapes.items[primitive].first_cluster,
                       .cluster_vertices = mesh->cluster_vertices.items,
                       .cluster_triangles = mesh->cluster_triangles.items};
}

static void find_moving_nodes(const mesh_asset *mesh, bool *moves)
{
    const mesh_model *model = &mesh->model;
    for (size_t index = 0; index < mesh->playing.count; index++) {
        const mesh_clip *clip = &model->clips.items[mesh->playing.items[index]];
        for (size_t next = clip->first_channel; next < clip->first_channel + clip->channel_count; next++)
            moves[model->channels.items[next].node] = true;
    }
    for (size_t index = 0; index < model->node_order.count; index++) {
        int node = model->node_order.items[index];
        moves[node] |= model->nodes.items[node].parent != MESH_NONE && moves[model->nodes.items[node].parent];
    }
}

/* Some clusters of a primitive, and where their triangles go. */
typedef struct cluster_run {
    int tree;
    int primitive;
    const mesh_matrix *placement;
    uint32_t tag; /* of the primitive's first triangle */
    uint32_t first_cluster;
    uint32_t end_cluster;
    size_t first_triangle;
} cluster_run;

typedef struct sharing {
    raytrace_asset *asset;
    mesh_matrix identity;
    ARRAY(cluster_run) runs;
} sharing;

static uint32_t material_flags(const mesh_material *material)
{
    float metallic = material->metallic * (material->maps[MESH_MAP_METAL_ROUGH].image == MESH_NONE);
    return (material->double_sided ? 0 : RAY_ONE_SIDED) |
           (raytrace_glass_share(material, metallic) > 0.5f ? RAY_GLASS : 0) |
           (material->alpha_mode == MESH_OPAQUE ? 0 : RAY_FILTERED);
}

/* Counts a primitive's triangles into a tree, and lists the runs that will write them. */
static bool add_runs(sharing *work, int tree, int primitive, const mesh_matrix *placement, size_t clusters_before,
                     plait_error *error)
{
    const mesh_asset *mesh = work->asset->mesh;
    size_t cluster_count = mesh->shapes.items[primitive].cluster_count;
    if (clusters_before + cluster_count >= RAY_NUMBER_MASK >> MESH_TRIANGLE_BITS)
        return fail(error, "it has more than %u clusters of triangles, counting repeats; split it",
                    RAY_NUMBER_MASK >> MESH_TRIANGLE_BITS);
    const mesh_material *material = &mesh->model.materials.items[mesh->model.primitives.items[primitive].material];
    const mesh_cluster *clusters = raytrace_host_draw(mesh, primitive).clusters;
    size_t *count = &work->asset->trees.items[tree].triangles.count;
    cluster_run run = {tree, primitive, placement,
                       material_flags(material) + ((uint32_t)clusters_before << MESH_TRIANGLE_BITS)};
    while (run.end_cluster < cluster_count) {
        run.first_cluster = run.end_cluster;
        run.end_cluster = (uint32_t)min_size(run.first_cluster + CLUSTERS_PER_RUN, cluster_count);
        run.first_triangle = *count;
        for (uint32_t cluster = run.first_cluster; cluster < run.end_cluster; cluster++)
            *count += (size_t)clusters[cluster].triangle_count;
        if (!array_push(&work->runs, run, error))
            return false;
    }
    return true;
}

static void write_run(void *context, int task, int thread)
{
    (void)thread;
    const sharing *work = context;
    const cluster_run *run = &work->runs.items[task];
    mesh_draw draw = raytrace_host_draw(work->asset->mesh, run->primitive);
    memcpy(draw.to_world, run->placement->rows, sizeof draw.to_world);
    mesh_draw_derive(&draw);
    ray_triangle *next = work->asset->trees.items[run->tree].triangles.items + run->first_triangle;
    for (uint32_t cluster = run->first_cluster; cluster < run->end_cluster; cluster++)
        for (int index = 0; index < draw.clusters[cluster].triangle_count; index++) {
            uint32_t number = (cluster << MESH_TRIANGLE_BITS) + (uint32_t)index;
            *next++ = raytrace_placed_triangle(&draw, number, run->tag + number);
        }
}

static bool write_triangles(sharing *work, const plait_threads *threads, plait_error *error)
{
    for (size_t index = 0; index < work->asset->trees.count; index++) {
        raytrace_tree *tree = &work->asset->trees.items[index];
        if (!array_reserve(&tree->triangles, tree->triangles.count, error))
            return false;
    }
    plait_parallel_for(threads, (int)work->runs.count, write_run, work);
    return true;
}

typedef struct primitive_use {
    size_t parts;
    int own_tree; /* 0 while it has none */
} primitive_use;

static bool share_out_parts(raytrace_asset *asset, bool *moves, primitive_use *uses, const plait_threads *threads,
                            plait_error *error)
{
    const mesh_asset *mesh = asset->mesh;
    const mesh_model *model = &mesh->model;
    const mesh_pose rest = mesh_pose_in(model, mesh->rest);
    sharing work = {asset, mesh_matrix_identity()};
    uint64_t unique = 0;
    find_moving_nodes(mesh, moves);
    for (size_t index = 0; index < model->parts.count; index++)
        if (uses[model->parts.items[index].primitive].parts++ == 0)
            unique += model->primitives.items[model->parts.items[index].primitive].triangle_count;
    bool copies = mesh->triangle_count <= 2 * unique + FREE_COPIES;
    size_t first_cluster = 0;
    bool done = true;
    for (size_t index = 0; done && index < model->parts.count; index++) {
        const mesh_part *part = &model->parts.items[index];
        primitive_use *use = &uses[part->primitive];
        bool deforms = mesh_part_deforms(model, part);
        bool shares = deforms || (!moves[part->node] && (copies || use->parts == 1));
        if (!shares && !use->own_tree) {
            use->own_tree = (int)asset->trees.count;
            done = array_extend(&asset->trees, asset->trees.count + 1, error) &&
                   add_runs(&work, use->own_tree, part->primitive, &work.identity, 0, error);
        }
        int tree = asset->part_trees[index] = !shares   ? use->own_tree
                                              : deforms ? RAYTRACE_DEFORMING_TREE
                                                        : RAYTRACE_FIXED_TREE;
        if (shares)
            done = add_runs(&work, tree, part->primitive,
                            part->first_joint == MESH_NONE ? &rest.nodes[part->node] : &work.identity, first_cluster,
                            error);
        first_cluster += mesh->shapes.items[part->primitive].cluster_count;
    }
    done = done && write_triangles(&work, threads, error);
    free(work.runs.items);
    return done;
}

static bool build_tree(const raytrace_asset *asset, size_t index, const plait_threads *threads, plait_error *error)
{
    raytrace_tree *tree = &asset->trees.items[index];
    bool deforms = index == RAYTRACE_DEFORMING_TREE;
    /* It holds most of a scene, where there may be thousands of the others. */
    bool improves = index == RAYTRACE_FIXED_TREE;
    if (!deforms && !ray_sift(tree->triangles.items, &tree->triangles.count, threads, error))
        return false;
    const ray_triangle *triangles = tree->triangles.items;
    size_t count = tree->triangles.count;
    tree->triangles.count = deforms ? 0 : count;
    return count == 0 || ((deforms || kd_tree_build(&tree->kd, triangles, count, threads, error)) &&
                          ((!deforms && asset->settings.mode == RAYTRACE_DIRECT) ||
                           wide_tree_build(&tree->wide, triangles, count, improves, threads, error)));
}

static bool build_if_small(void *context, int index, plait_error *error)
{
    const raytrace_asset *asset = context;
    return asset->trees.items[index].triangles.count > MOST_ON_ONE_THREAD ||
           build_tree(asset, (size_t)index, &one_thread, error);
}

raytrace_asset *raytrace_asset_create(mesh_asset *mesh, raytrace_settings settings, const plait_threads *threads,
                                      plait_error *error)
{
    raytrace_asset *asset = allocate(1, sizeof *asset, error);
    if (!asset) {
        mesh_asset_free(mesh);
        return NULL;
    }
    const mesh_model *model = &mesh->model;
    *asset =
        (raytrace_asset){mesh, .part_trees = allocate(model->parts.count, sizeof(int), error), .settings = settings};
    bool *moves = allocate(model->nodes.count, sizeof *moves, error);
    primitive_use *uses = allocate(model->primitives.count, sizeof *uses, error);
    bool done = asset->part_trees && moves && uses && array_extend(&asset->trees, RAYTRACE_FIRST_OWN_TREE, error) &&
                share_out_parts(asset, moves, uses, threads, error) &&
                parallel_try(threads, (int)asset->trees.count, build_if_small, asset, error);
    for (size_t index = 0; done && index < asset->trees.count; index++)
        done =
            asset->trees.items[index].triangles.count <= MOST_ON_ONE_THREAD || build_tree(asset, index, threads, error);
    for (size_t index = 0; index < model->primitives.count; index++) {
        const mesh_material *material = &model->materials.items[model->primitives.items[index].material];
        asset->filters |= material->alpha_mode != MESH_OPAQUE;
        asset->reflects |= raytrace_may_reflect(material);
    }
    free(moves);
    free(uses);
    if (done)
        return asset;
    raytrace_asset_free(asset);
    return NULL;
}

void raytrace_asset_free(raytrace_asset *asset)
{
    for (raytrace_tree *tree = asset->trees.items; tree && tree < asset->trees.items + asset->trees.count; tree++) {
        free(tree->triangles.items);
        kd_tree_free(&tree->kd);
        wide_tree_free(&tree->wide);
    }
    free(asset->trees.items);
    free(asset->part_trees);
    mesh_asset_free(asset->mesh);
    free(asset);
}
