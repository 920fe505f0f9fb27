#include "renderers/mesh/mesh_asset.h"

#include "device/list_attach.h"
#include "renderers/mesh/mesh_pose.h"

#include <stdlib.h>

enum {
    BOUNDING_POSES = 32,
    ARRAY_COUNT = sizeof(mesh_arrays) / sizeof(void *),
};

static bool measure_motion(mesh_asset *asset, size_t index, plait_error *error)
{
    const mesh_model *model = &asset->model;
    const mesh_primitive *primitive = &model->primitives.items[index];
    size_t first = asset->shapes.items[index].first_box = asset->boxes.count;
    size_t count = primitive->vertex_count;
    for (int box = 0; box < primitive->joint_count + primitive->target_count; box++)
        if (!array_push(&asset->boxes, box_empty(), error))
            return false;
    for (size_t item = 0; item < (size_t)primitive->influence_sets * count; item++) {
        const mesh_influence *influence = &model->influences.items[primitive->first_influence + item];
        for (int slot = 0; slot < 4; slot++)
            if (influence->weights[slot] > 0.0f)
                box_include(&asset->boxes.items[first + influence->joints[slot]],
                            model->positions.items[primitive->first_vertex + item % count].xyz);
    }
    for (size_t item = 0; item < (size_t)primitive->target_count * count; item++)
        box_include(&asset->boxes.items[first + (size_t)primitive->joint_count + item / count],
                    model->deltas.items[primitive->first_delta + item].position);
    return true;
}

/* Clips are either alternatives, which move the same things, or parts of one animation, which don't. */
static bool choose_default_clips(mesh_asset *asset, plait_error *error)
{
    const mesh_model *model = &asset->model;
    bool(*moved)[MESH_PATH_COUNT] = allocate(model->nodes.count, sizeof *moved, error);
    bool done = moved != NULL;
    for (size_t index = 0; done && index < model->clips.count; index++) {
        size_t first = model->clips.items[index].first_channel;
        size_t end = first + model->clips.items[index].channel_count;
        bool apart = end > first;
        for (size_t next = first; next < end; next++)
            apart &= !moved[model->channels.items[next].node][model->channels.items[next].path];
        for (size_t next = first; apart && next < end; next++)
            moved[model->channels.items[next].node][model->channels.items[next].path] = true;
        done = !apart || array_push(&asset->playing, (int)index, error);
    }
    free(moved);
    return done;
}

static bool choose_clip(mesh_asset *asset, const char *name, plait_error *error)
{
    size_t count = asset->model.clips.count;
    const char **names = allocate(count + 2, sizeof *names, error);
    if (!names)
        return false;
    for (size_t index = 0; index < count; index++)
        names[index] = asset->model.clips.items[index].name;
    names[count] = "none";
    int found = find_word("animation", name, names, error);
    free(names);
    return found >= 0 && ((size_t)found == count || array_push(&asset->playing, found, error));
}

static bool measure_poses(mesh_asset *asset, plait_error *error)
{
    const mesh_model *model = &asset->model;
    asset->rest = allocate(1, mesh_pose_bytes(model), error);
    if (!asset->rest)
        return false;
    mesh_pose pose = mesh_pose_in(model, asset->rest);
    float seconds = 0.0f;
    for (size_t index = 0; index < asset->playing.count; index++)
        seconds = plait_max(seconds, model->clips.items[asset->playing.items[index]].seconds);
    asset->bounds = box_empty();
    for (int step = 0; step < (asset->playing.count ? BOUNDING_POSES : 1); step++) {
        mesh_pose_at(asset, (double)seconds * step / BOUNDING_POSES, pose);
        box_include_box(&asset->bounds, pose.bounds);
    }
    if (asset->playing.count) {
        mesh_pose_reset(model, pose);
        mesh_pose_finish(asset, pose);
    }
    for (size_t index = 0; index < model->parts.count; index++)
        asset->triangle_count += model->primitives.items[model->parts.items[index].primitive].triangle_count;
    if (asset->triangle_count == 0)
        return fail(error, "it has nothing to draw: %s",
                    model->clips.count ? "it holds only animation" : "there are no triangles in it");
    return box_is_finite(&asset->bounds) || fail(error, "its transforms take it out of the range of floats");
}

mesh_asset *mesh_asset_create(mesh_model *model, const char *animation, const plait_threads *threads,
                              plait_error *error)
{
    mesh_asset *asset = allocate(1, sizeof *asset, error);
    if (!asset) {
        mesh_model_free(model);
        return NULL;
    }
    asset->model = *model;
    *model = (mesh_model){0};
    bool done = (animation ? choose_clip(asset, animation, error) : choose_default_clips(asset, error)) &&
                mesh_build_clusters(asset, threads, error) && mesh_build_textures(asset, threads, error);
    for (size_t index = 0; done && index < asset->model.primitives.count; index++)
        done = measure_motion(asset, index, error);
    if (done && measure_poses(asset, error))
        return asset;
    mesh_asset_free(asset);
    return NULL;
}

void mesh_asset_free(mesh_asset *asset)
{
    mesh_model_free(&asset->model);
    free(asset->shapes.items);
    free(asset->boxes.items);
    free(asset->clusters.items);
    free(asset->cluster_vertices.items);
    free(asset->cluster_triangles.items);
    free(asset->textures.items);
    free(asset->texels);
    free(asset->playing.items);
    free(asset->rest);
    free(asset);
}

/* In the order of mesh_arrays. */
static void list_arrays(const mesh_asset *asset, host_list list[ARRAY_COUNT])
{
    const mesh_model *model = &asset->model;
    const host_list arrays[ARRAY_COUNT] = {
        HOST_LIST(model->positions),         HOST_LIST(model->vertices),
        HOST_LIST(model->influences),        HOST_LIST(model->deltas),
        HOST_LIST(asset->clusters),          HOST_LIST(asset->cluster_vertices),
        HOST_LIST(asset->cluster_triangles), HOST_LIST(model->materials),
        HOST_LIST(asset->textures),          {asset->texels, asset->texel_count * sizeof(uint32_t)}};
    memcpy(list, arrays, sizeof arrays);
}

size_t mesh_asset_device_bytes(const mesh_asset *asset)
{
    host_list list[ARRAY_COUNT];
    list_arrays(asset, list);
    return lists_device_bytes(list, ARRAY_COUNT);
}

bool mesh_attach(const void *asset, const plait_device *device, void **attachment, plait_error *error)
{
    host_list list[ARRAY_COUNT];
    list_arrays(asset, list);
    char *block;
    mesh_arrays *arrays = allocate(1, sizeof *arrays, error);
    if (!arrays || !lists_attach(device, list, ARRAY_COUNT, &block, error)) {
        free(arrays);
        return false;
    }
    const void *pointers[ARRAY_COUNT];
    for (int index = 0; index < ARRAY_COUNT; index++)
        pointers[index] = list[index].items;
    *attachment = memcpy(arrays, pointers, sizeof pointers);
    return true;
}

void mesh_detach(const plait_device *device, void *attachment)
{
    const mesh_arrays *arrays = attachment;
    if (device->kind != PLAIT_DEVICE_CPU)
        device->release(device, (void *)arrays->positions);
    free(attachment);
}
