/* LAM's heads: a zip of a skinned mesh with blend shapes, a Gaussian for each of its vertices, and clips. */
#include "renderers/avatar/avatar_readers.h"

#include "formats/bundle.h"
#include "formats/splat_readers.h"
#include "renderers/avatar/avatar_bake.h"
#include "renderers/avatar/avatar_binding.h"
#include "renderers/avatar/avatar_nearest.h"
#include "renderers/mesh/mesh_texture.h"

#include <stdlib.h>

#define MOST_MEMBER_BYTES ((size_t)1 << 31)
#define SKIN_ROUGHNESS 0.55f
#define SKIN_SPECULAR 0.6f
#define LEAST_EXPOSED 0.6f /* the share of the sky that a vertex sees */

typedef struct gltf_member {
    uint8_t *bytes;
    gltf_file file;
    mesh_model model;
} gltf_member;

bool avatar_lam_accepts(const char *path)
{
    file_bundle zip = {0};
    bool found = path_ends_with(path, ".zip") && bundle_open_zip(path, &zip, NULL) && bundle_find(&zip, "offset.ply");
    bundle_close(&zip);
    return found;
}

static bool read_gltf(const file_bundle *zip, const char *name, const plait_threads *threads, gltf_member *member,
                      plait_error *error)
{
    size_t size;
    member->bytes = bundle_read(zip, name, MOST_MEMBER_BYTES, &size, error);
    /* A folder that can't exist: a member of a zip has no files beside it. */
    return member->bytes && ((gltf_open_bytes(member->bytes, size, "/dev/null", &member->file, error) &&
                              gltf_read_model(&member->file, threads, &member->model, error)) ||
                             fail_in(error, "%s", name));
}

static void free_gltf(gltf_member *member)
{
    mesh_model_free(&member->model);
    gltf_close(&member->file);
    free(member->bytes);
}

static bool read_offsets(const file_bundle *zip, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    size_t size;
    void *bytes = bundle_read(zip, "offset.ply", MOST_MEMBER_BYTES, &size, error);
    bool done =
        bytes && (splat_ply_read(bytes_in_memory(bytes, size), threads, cloud, error) || fail_in(error, "offset.ply"));
    free(bytes);
    return done;
}

static bool place_gaussians(const avatar_binding *binding, const splat_cloud *cloud, avatar_model *model,
                            plait_error *error)
{
    const mesh_model *skin = binding->model;
    const mesh_part *part = skin->parts.items;
    const mesh_primitive *primitive = &skin->primitives.items[part->primitive];
    size_t count = primitive->vertex_count;
    if (skin->parts.count != 1 || cloud->count != count || count > AVATAR_MOST_GAUSSIANS)
        return fail(
            error,
            "skin.glb must be one mesh with a vertex for each of offset.ply's %zu usable Gaussians; it has %zu, "
            "with %zu in the first",
            cloud->count, skin->parts.count, count);
    model->feature_count = model->rig.shapes.count;
    model->moving_count = count;
    model->step = AVATAR_DEFAULT_STEP;
    if (!array_resize(&model->gaussians, count, error) || !array_resize(&model->influences, count, error) ||
        !avatar_matrix_create(&model->bases[0], model->feature_count, 3 * count, error))
        return false;
    for (uint32_t index = 0; index < count; index++) {
        model->gaussians.items[index] = avatar_gaussian_from(cloud, index);
        float *values = model->gaussians.items[index].values;
        for (int axis = 0; axis < 3; axis++) {
            values[AVATAR_POSITION + axis] += skin->positions.items[primitive->first_vertex + index].xyz[axis];
            /* The file has the colour itself where others have its harmonic. */
            values[AVATAR_COLOR + axis] = harmonic_from_color(values[AVATAR_COLOR + axis]);
        }
        model->influences.items[index] =
            avatar_influence_at(binding, 0, (uint32_t[]){index, index, index}, (float[3]){1.0f});
    }
    for (size_t target = 0; target < (size_t)primitive->target_count; target++) {
        float *row = avatar_matrix_row(&model->bases[0], (size_t)binding->shapes.items[part->first_weight + target]);
        const mesh_delta *deltas = skin->deltas.items + primitive->first_delta + target * count;
        for (size_t index = 0; index < count; index++)
            for (size_t axis = 0; axis < 3; axis++)
                row[3 * index + axis] += deltas[index].position[axis];
    }
    avatar_measure_reach(model);
    return true;
}

static void add_normals(const avatar_surface *surface, avatar_material *materials)
{
    for (const uint32_t *corners = surface->indices.items; corners < surface->indices.items + surface->indices.count;
         corners += 3) {
        const vector3 *at = surface->positions.items;
        vector3 normal = vector_cross(vector_subtract(at[corners[1]], at[corners[0]]),
                                      vector_subtract(at[corners[2]], at[corners[0]]));
        for (int corner = 0; corner < 3; corner++) {
            float *sum = materials[corners[corner]].values + AVATAR_NORMAL;
            vector_store(vector_add(vector_load(sum), normal), sum);
        }
    }
    for (size_t index = 0; index < surface->positions.count; index++) {
        float *normal = materials[index].values + AVATAR_NORMAL;
        vector_store(vector_normalize(vector_load(normal)), normal);
    }
}

/* Moves them to the front, and returns how many there are; all, if there are none. */
static size_t keep_exposed(vector3 *positions, avatar_material *materials, size_t count)
{
    size_t kept = 0;
    for (size_t index = 0; index < count; index++)
        if (materials[index].values[AVATAR_TRANSFER] >= LEAST_EXPOSED) {
            positions[kept] = positions[index];
            materials[kept++] = materials[index];
        }
    return kept ? kept : count;
}

/* A Gaussian may lie centimetres from its vertex, so it is lit as the nearest vertex is, leaving out those inside the
 * mouth and behind the eyes. */
static bool add_materials(const mesh_model *skin, const plait_threads *threads, avatar_model *model, plait_error *error)
{
    const mesh_primitive *primitive = &skin->primitives.items[skin->parts.items->primitive];
    size_t count = model->gaussians.count;
    avatar_surface surface = {0};
    avatar_material *baked = allocate(count, sizeof *baked, error);
    vector3 *centers = allocate(count, sizeof *centers, error);
    bool done = baked && centers && array_resize(&model->materials, count, error) &&
                array_append(&surface.positions, skin->positions.items + primitive->first_vertex, count, error) &&
                array_append(&surface.indices, skin->indices.items + primitive->first_index,
                             3 * primitive->triangle_count, error);
    if (done)
        add_normals(&surface, baked);
    for (size_t index = 0; done && index < count; index++)
        centers[index] = vector_load(model->gaussians.items[index].values + AVATAR_POSITION);
    uint32_t *nearest =
        done && avatar_bake(&surface, surface.positions.items, baked, count, threads, error)
            ? avatar_find_nearest(surface.positions.items, keep_exposed(surface.positions.items, baked, count), centers,
                                  count, error)
            : NULL;
    for (size_t index = 0; nearest && index < count; index++) {
        model->materials.items[index] = baked[nearest[index]];
        float *values = model->materials.items[index].values;
        vector_store(mesh_decode_color(vector_load(model->gaussians.items[index].values + AVATAR_COLOR)),
                     values + AVATAR_ALBEDO);
        values[AVATAR_ROUGHNESS] = SKIN_ROUGHNESS;
        values[AVATAR_SPECULAR] = SKIN_SPECULAR;
    }
    done = nearest != NULL;
    free(nearest);
    free(centers);
    free(baked);
    free(surface.positions.items);
    free(surface.indices.items);
    return done;
}

bool avatar_lam_read(const char *path, bool relit, const plait_threads *threads, avatar_model *model,
                     plait_error *error)
{
    file_bundle zip;
    gltf_member skin = {0};
    gltf_member clips = {0};
    splat_cloud cloud = {0};
    avatar_binding binding = {0};
    bool done = bundle_open_zip(path, &zip, error) &&
                (bundle_find(&zip, "offset.ply") || fail(error, "it is no LAM avatar: it lacks offset.ply")) &&
                read_gltf(&zip, "skin.glb", threads, &skin, error) && read_offsets(&zip, threads, &cloud, error) &&
                avatar_bind(&skin.model, &skin.file, false, &binding, &model->rig, error) &&
                place_gaussians(&binding, &cloud, model, error) &&
                (!relit || add_materials(&skin.model, threads, model, error)) &&
                (!bundle_find(&zip, "animation.glb") || (read_gltf(&zip, "animation.glb", threads, &clips, error) &&
                                                         avatar_add_clips(&model->rig, &clips.model, NULL, error)));
    avatar_binding_free(&binding);
    splat_cloud_free(&cloud);
    free_gltf(&clips);
    free_gltf(&skin);
    bundle_close(&zip);
    return done;
}
