/* The mesh rasteriser's callbacks. */
#include "renderers/mesh/mesh_renderer.h"

#include "renderers/mesh/mesh_pose.h"
#include "renderers/mesh/mesh_stages.h"

#include <stdlib.h>

#define DEFAULT_SAMPLES 5
#define LEAST_OCCLUSION_SAMPLES 8
#define DEFAULT_SHADOW_SIZE 2048
#define LEAST_SHADOW_SIZE 64

static const char *const mesh_options[] = {"animation", "samples",           "shadows", "shadow_size",
                                           "occlusion", "occlusion_samples", NULL};

bool mesh_load_animated(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error)
{
    const char *animation = NULL;
    if (!load->text(load, "animation", &animation, error)) {
        mesh_model_free(model);
        return false;
    }
    mesh_asset *made = mesh_asset_create(model, animation, load->threads, error);
    if (!made)
        return false;
    if (made->model.note[0])
        load->note(load, made->model.note);
    *asset = (plait_asset){.data = made,
                           .kind = "mesh",
                           .count = made->triangle_count,
                           .up = PLAIT_UP_PLUS_Y,
                           .bounds = made->bounds,
                           .device_bytes = mesh_asset_device_bytes(made),
                           .state_bytes = made->playing.count ? mesh_pose_bytes(&made->model) : 0};
    return true;
}

bool mesh_load_model(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error)
{
    double samples = DEFAULT_SAMPLES;
    double shadow_size = DEFAULT_SHADOW_SIZE;
    double occlusion_samples = LEAST_OCCLUSION_SAMPLES;
    bool shadows = true;
    bool occlusion = true;
    if (!load->number(load, "samples", 1, MESH_MOST_SAMPLES, &samples, error) ||
        !load->number(load, "shadow_size", LEAST_SHADOW_SIZE, PLAIT_MAX_VIEW_SIZE, &shadow_size, error) ||
        !load->number(load, "occlusion_samples", LEAST_OCCLUSION_SAMPLES, MESH_MOST_SAMPLES, &occlusion_samples,
                      error) ||
        !load->flag(load, "shadows", &shadows, error) || !load->flag(load, "occlusion", &occlusion, error)) {
        mesh_model_free(model);
        return false;
    }
    if (!mesh_load_animated(load, model, asset, error))
        return false;
    ((mesh_asset *)asset->data)->settings =
        (mesh_settings){(int)samples, shadows ? (int)shadow_size : 0, occlusion, (int)occlusion_samples};
    return true;
}

static bool load_file(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    mesh_model model;
    return mesh_file_read(load->path, load->threads, &model, error) && mesh_load_model(load, &model, asset, error);
}

static void unload(void *asset)
{
    mesh_asset_free(asset);
}

static bool open_workspace(void *user, const plait_device *device, void **workspace, plait_error *error)
{
    (void)user;
    mesh_workspace *work = allocate(1, sizeof *work, error);
    if (!work)
        return false;
    work->backend = &mesh_cpu_backend;
#ifdef PLAIT_HAS_CUDA
    if (device->kind == PLAIT_DEVICE_CUDA)
        work->backend = &mesh_cuda_backend;
#endif
    work->scratch = work->backend->open(device, error);
    if (!work->scratch) {
        free(work);
        return false;
    }
    *workspace = work;
    return true;
}

static void close_workspace(const plait_device *device, void *workspace)
{
    mesh_workspace_free(workspace, device);
    free(workspace);
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    (void)error;
    const mesh_asset *asset = element->asset;
    if (asset->playing.count)
        mesh_pose_at(asset, time, mesh_pose_in(&asset->model, element->state));
    return true;
}

static void bounds(const plait_element *element, plait_box *box)
{
    const mesh_asset *asset = element->asset;
    *box = box_intersect(*mesh_pose_in(&asset->model, mesh_element_pose(element)).bounds, &element->crop);
}

static bool grow(const plait_device *device, void *workspace, uint64_t overflow, plait_error *error)
{
    (void)device;
    (void)error;
    mesh_workspace *work = workspace;
    work->shadow_is_current = false;
    work->backend->grow(work->scratch, overflow);
    return true;
}

const plait_renderer mesh_renderer = {
    PLAIT_RENDERER_HEADER,
    .name = "mesh",
    .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_MERGES | PLAIT_KEEPS_HISTORY,
    .options = mesh_options,
    .accepts = mesh_file_accepts,
    .load = load_file,
    .unload = unload,
    .open = open_workspace,
    .close = close_workspace,
    .attach = mesh_attach,
    .detach = mesh_detach,
    .update = update,
    .bounds = bounds,
    .render = mesh_finish_stages,
    .grow = grow,
    .list_stages = mesh_list_stages,
    .run_stage = mesh_run_stage,
};
