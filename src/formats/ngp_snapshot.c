#include "formats/ngp_snapshot.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "formats/byte_source.h"
#include "formats/inflate.h"
#include "formats/ngp_architecture.h"

#include <stdlib.h>

#define LARGEST_FILE_BYTES ((size_t)16 << 30)
#define HALF_EXPONENT_BITS 0x7c00u

bool ngp_snapshot_accepts(const char *path)
{
    return path_ends_with(path, ".ingp") || path_ends_with(path, ".msgpack");
}

static bool read_cascades(const msgpack_object *nerf, ngp_snapshot *snapshot, plait_error *error)
{
    int size = 1;
    if (!packed_integer(packed_member(nerf, "dataset"), "aabb_scale", 1, 128, &size, error) ||
        !packed_integer(nerf, "aabb_scale", 1, 128, &size, error))
        return false;
    snapshot->cascades = __builtin_ctz((unsigned)size) + 1;
    return (size & (size - 1)) == 0 || fail(error, "\"aabb_scale\" is %d, which is no power of two", size);
}

static bool read_dataset(const msgpack_object *dataset, ngp_snapshot *snapshot, plait_error *error)
{
    float scale = 0.33f;
    float offset[3] = {0.5f, 0.5f, 0.5f};
    bool from_mitsuba = false;
    if (!packed_number(dataset, "scale", 1e-9f, 1e9f, &scale, error) ||
        !packed_vector(dataset, "offset", 3, offset, error) ||
        !packed_flag(dataset, "from_mitsuba", &from_mitsuba, error) ||
        !packed_flag(dataset, "is_hdr", &snapshot->high_range, error))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        int source = from_mitsuba ? axis : (axis + 1) % 3;
        snapshot->from_dataset[axis][source] = scale;
        snapshot->from_dataset[axis][3] = offset[source];
    }
    snapshot->up = from_mitsuba ? PLAIT_UP_PLUS_Y : PLAIT_UP_PLUS_Z;
    return isfinite(offset[0] + offset[1] + offset[2]) || fail(error, "\"offset\" is infinite");
}

static bool read_crop(const msgpack_object *state, ngp_snapshot *snapshot, plait_error *error)
{
    const msgpack_object *box = packed_member(state, "render_aabb");
    snapshot->crop = box_infinite();
    for (int axis = 0; axis < 3; axis++)
        snapshot->to_crop[axis][axis] = 1.0f;
    if (!packed_vector(box, "min", 3, snapshot->crop.min, error) ||
        !packed_vector(box, "max", 3, snapshot->crop.max, error))
        return fail_in(error, "render_aabb");
    /* An inside-out box is how instant-ngp says that none was set. */
    if (box_is_empty(&snapshot->crop))
        snapshot->crop = box_infinite();
    return packed_matrix(state, "render_aabb_to_local", snapshot->to_crop, error);
}

/* Those of the first training picture, as instant-ngp shows them. The network's spare inputs are 1. */
static bool read_latents(const msgpack_object *nerf, ngp_snapshot *snapshot, int *count, plait_error *error)
{
    if (!packed_integer(packed_member(nerf, "dataset"), "n_extra_learnable_dims", 0, NGP_MAX_LATENTS, count, error))
        return false;
    for (int index = *count; index < NGP_MAX_LATENTS; index++)
        snapshot->latents[index] = 1.0f;
    const msgpack_object *first = packed_item(packed_member(nerf, "extra_dims_opt"), 0);
    return *count == 0 || packed_vector(first, "variable", *count, snapshot->latents, error) ||
           fail_in(error, "extra_dims_opt");
}

/* Returns whether all were finite. */
static bool copy_parameters(const char *bytes, bool floats, size_t count, uint16_t *halves)
{
    int broken = 0;
    if (floats) {
        for (size_t index = 0; index < count; index++) {
            float value;
            memcpy(&value, bytes + index * sizeof value, sizeof value);
            broken |= !(fabsf(value) <= PLAIT_HALF_MAX);
            halves[index] = (uint16_t)plait_to_half(plait_clamp(value, -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
        }
    } else {
        memcpy(halves, bytes, count * sizeof *halves);
        for (size_t index = 0; index < count; index++)
            broken |= (halves[index] & HALF_EXPONENT_BITS) == HALF_EXPONENT_BITS;
    }
    return !broken;
}

static bool read_parameters(const msgpack_object *state, ngp_snapshot *snapshot, plait_error *error)
{
    static const char *const types[] = {"__half", "float", NULL};
    size_t count = snapshot->parameter_count;
    int floats = 0;
    int stated = -1;
    msgpack_object_bin data;
    if (!packed_choice(state, "params_type", types, &floats, error) ||
        !packed_integer(state, "n_params", 0, INT32_MAX, &stated, error) ||
        !packed_bytes(state, "params_binary", &data, error))
        return false;
    if (stated >= 0 && (size_t)stated != count)
        return fail(error, "its sizes disagree: \"n_params\" is %d, but its encoding and networks have %zu parameters",
                    stated, count);
    size_t bytes = count * (floats ? sizeof(float) : sizeof(uint16_t));
    if (data.size != bytes)
        return fail(error, "its sizes disagree: \"params_binary\" has %u bytes, but %zu parameters take %zu", data.size,
                    count, bytes);
    snapshot->parameters = allocate_bulk(count, sizeof(uint16_t), error);
    return snapshot->parameters && (copy_parameters(data.ptr, floats, count, snapshot->parameters) ||
                                    fail(error, "some of its weights are NaN or infinite; train it again"));
}

static bool read_densities(const msgpack_object *state, ngp_snapshot *snapshot, plait_error *error)
{
    int size = NGP_GRID_SIZE;
    msgpack_object_bin data;
    if (!packed_integer(state, "density_grid_size", NGP_GRID_SIZE, NGP_GRID_SIZE, &size, error) ||
        !packed_bytes(state, "density_grid_binary", &data, error))
        return false;
    if (data.size == 0)
        return fail(error, "its density grid is empty: it was saved before any training");
    size_t bytes = (size_t)snapshot->cascades * NGP_GRID_CELLS * sizeof(uint16_t);
    if (data.size != bytes)
        return fail(error, "its sizes disagree: \"density_grid_binary\" has %u bytes, but \"aabb_scale\" %d takes %zu",
                    data.size, 1 << (snapshot->cascades - 1), bytes);
    snapshot->densities = allocate_bulk(bytes, 1, error);
    if (snapshot->densities)
        memcpy(snapshot->densities, data.ptr, bytes);
    return snapshot->densities != NULL;
}

static bool read_tree(const msgpack_object *root, ngp_snapshot *snapshot, plait_error *error)
{
    static const char *const modes[] = {"nerf", NULL};
    const msgpack_object *state = packed_member(root, "snapshot");
    const msgpack_object *nerf = packed_member(state, "nerf");
    if (!state)
        return fail(error, "this is not an instant-ngp snapshot");
    if (!packed_member(state, "version"))
        return fail(error, "this snapshot has no version, so it is too old; train it again with a current instant-ngp");
    int version = 0;
    int latent_count = 0;
    return packed_integer(state, "version", 1, 1, &version, error) &&
           packed_choice(state, "mode", modes, NULL, error) &&
           (nerf || fail(error, "this snapshot holds no radiance field")) && read_cascades(nerf, snapshot, error) &&
           read_dataset(packed_member(nerf, "dataset"), snapshot, error) && read_crop(state, snapshot, error) &&
           packed_number(state, "exposure", -30.0f, 30.0f, &snapshot->exposure, error) &&
           read_latents(nerf, snapshot, &latent_count, error) &&
           ngp_architecture_read(root, latent_count, snapshot, error) && read_parameters(state, snapshot, error) &&
           read_densities(state, snapshot, error);
}

/* No MessagePack map starts like gzip or zlib data. */
static void *read_inflated(const char *path, size_t *size, plait_error *error)
{
    void *bytes = file_read_all(path, LARGEST_FILE_BYTES, size, error);
    if (!bytes || !(gzip_has_signature(bytes, *size) || zlib_has_signature(bytes, *size)))
        return bytes;
    void *inflated = (gzip_has_signature(bytes, *size) ? gzip_inflate : zlib_inflate)(bytes, *size, size, error);
    free(bytes);
    return inflated;
}

bool ngp_snapshot_read(const char *path, ngp_snapshot *snapshot, plait_error *error)
{
    *snapshot = (ngp_snapshot){0};
    size_t size = 0;
    void *bytes = read_inflated(path, &size, error);
    if (!bytes)
        return false;
    msgpack_unpacked tree;
    bool done = packed_parse(bytes, size, &tree, error) && read_tree(&tree.data, snapshot, error);
    msgpack_unpacked_destroy(&tree);
    free(bytes);
    if (!done)
        ngp_snapshot_free(snapshot);
    return done;
}

void ngp_snapshot_free(ngp_snapshot *snapshot)
{
    free(snapshot->parameters);
    free(snapshot->densities);
    *snapshot = (ngp_snapshot){0};
}
