#include "renderers/raytrace/raytrace_asset.h"

#include "base/digest.h"
#include "base/parallel_try.h"
#include "base/thread_pool.h"
#include "renderers/mesh/mesh_draws.h"
#include "renderers/mesh/mesh_pose.h"
#include "renderers/raytrace/raytrace_fit.h"
#include "renderers/raytrace/raytrace_scatter.h"

#include <stdlib.h>

enum {
    FREE_COPIES = 1 << 18, /* triangles; beyond this many, repeats are copied only while that at most doubles them */
    MOST_ON_ONE_THREAD = 1 << 14,
    PREFETCH_DISTANCE = 16,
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

static bool add_triangles(raytrace_tree *tree, const mesh_asset *mesh, int primitive, const mesh_matrix *placement,
                          size_t first_cluster, plait_error *error)
{
    const mesh_primitive *own = &mesh->model.primitives.items[primitive];
    const mesh_material *material = &mesh->model.materials.items[own->material];
    size_t cluster_count = mesh->shapes.items[primitive].cluster_count;
    if (first_cluster + cluster_count >= RAY_NUMBER_MASK >> MESH_TRIANGLE_BITS)
        return fail(error, "it has more than %u clusters of triangles, counting repeats; split it",
                    RAY_NUMBER_MASK >> MESH_TRIANGLE_BITS);
    if (!array_reserve(&tree->triangles, tree->triangles.count + own->triangle_count, error))
        return false;
    mesh_draw draw = raytrace_host_draw(mesh, primitive);
    memcpy(draw.to_world, placement->rows, sizeof draw.to_world);
    mesh_draw_derive(&draw);
    uint32_t tag = (material->double_sided ? 0 : RAY_ONE_SIDED) |
                   (raytrace_glass_share(material, material->metallic *
                                                       (material->maps[MESH_MAP_METAL_ROUGH].image == MESH_NONE)) > 0.5f
                        ? RAY_GLASS
                        : 0) |
                   (material->alpha_mode == MESH_OPAQUE ? 0 : RAY_FILTERED);
    tag += (uint32_t)first_cluster << MESH_TRIANGLE_BITS;
    for (uint32_t cluster = 0; cluster < cluster_count; cluster++)
        for (int index = 0; index < draw.clusters[cluster].triangle_count; index++) {
            uint32_t number = (cluster << MESH_TRIANGLE_BITS) + (uint32_t)index;
            tree->triangles.items[tree->triangles.count++] = raytrace_placed_triangle(&draw, number, tag + number);
        }
    return true;
}

typedef struct primitive_use {
    size_t parts;
    int own_tree; /* 0 while it has none */
} primitive_use;

static bool share_out_parts(raytrace_asset *asset, bool *moves, primitive_use *uses, plait_error *error)
{
    const mesh_asset *mesh = asset->mesh;
    const mesh_model *model = &mesh->model;
    const mesh_pose rest = mesh_pose_in(model, mesh->rest);
    const mesh_matrix identity = mesh_matrix_identity();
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
                   add_triangles(&asset->trees.items[use->own_tree], mesh, part->primitive, &identity, 0, error);
        }
        int tree = asset->part_trees[index] = !shares   ? use->own_tree
                                              : deforms ? RAYTRACE_DEFORMING_TREE
                                                        : RAYTRACE_FIXED_TREE;
        if (shares)
            done = add_triangles(&asset->trees.items[tree], mesh, part->primitive,
                                 part->first_joint == MESH_NONE ? &rest.nodes[part->node] : &identity, first_cluster,
                                 error);
        first_cluster += mesh->shapes.items[part->primitive].cluster_count;
    }
    return done;
}

static bool same_corners(const ray_triangle *a, int corner_a, const ray_triangle *b, int corner_b)
{
    bool same = true;
    for (int axis = 0; axis < 3; axis++)
        same &= vector_at(a->rows[axis].corners, corner_a) == vector_at(b->rows[axis].corners, corner_b);
    return same;
}

static size_t slot_of(const ray_triangle *triangle, size_t slot_count)
{
    uint64_t digest = 0;
    for (int word = 0; word < 9; word++)
        digest = digest_add(digest, plait_float_bits(vector_at(triangle->rows[word / 3].corners, word % 3)));
    return (digest >> 32) * slot_count >> 32;
}

/* Drops those with two corners in one place, and copies of an earlier one, which would lose every tie. Those whose
 * corners are merely in line stay, because they may close a crack. */
static bool drop_unhittable(raytrace_tree *tree, plait_error *error)
{
    ray_triangle *triangles = tree->triangles.items;
    size_t slot_count = 2 * tree->triangles.count + 1;
    uint32_t *slots = allocate_bulk(slot_count, sizeof *slots, error);
    if (slots)
        memset(slots, 0, slot_count * sizeof *slots);
    uint32_t kept = 0;
    for (size_t index = 0; slots && index < tree->triangles.count; index++) {
        const ray_triangle next = triangles[index];
        if (index + PREFETCH_DISTANCE < tree->triangles.count)
            __builtin_prefetch(&slots[slot_of(&triangles[index + PREFETCH_DISTANCE], slot_count)]);
        uint32_t *slot = &slots[slot_of(&next, slot_count)];
        const ray_triangle *before = &triangles[*slot];
        bool copy = *slot < kept && !(before->rows[0].tag & RAY_FILTERED) &&
                    (before->rows[0].tag ^ next.rows[0].tag) <= RAY_NUMBER_MASK;
        bool collapsed = false;
        for (int corner = 0; corner < 3; corner++) {
            copy = copy && same_corners(before, corner, &next, corner);
            collapsed |= same_corners(&next, corner, &next, (corner + 1) % 3);
        }
        if (copy || collapsed)
            continue;
        *slot = kept;
        triangles[kept++] = next;
    }
    tree->triangles.count = kept;
    free(slots);
    return slots != NULL;
}

static bool build_tree(const raytrace_asset *asset, size_t index, const plait_threads *threads, plait_error *error)
{
    raytrace_tree *tree = &asset->trees.items[index];
    bool deforms = index == RAYTRACE_DEFORMING_TREE;
    /* It holds most of a scene, where there may be thousands of the others. */
    bool improves = index == RAYTRACE_FIXED_TREE;
    if (!deforms && !drop_unhittable(tree, error))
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
                share_out_parts(asset, moves, uses, error) &&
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
