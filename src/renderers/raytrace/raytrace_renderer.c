/* The ray tracer's callbacks. It leaves poses, bounds and the visibility buffer to the rasteriser's. */
#include "renderers/raytrace/raytrace_renderer.h"

#include "renderers/flags.h"
#include "renderers/mesh/mesh_renderer.h"
#include "renderers/raytrace/raytrace_layer.h"

#include <stdlib.h>

#define MOST_SAMPLES 65536 /* more would be lost in the rounding of their sum */
#define DEFAULT_PATH_SAMPLES 16
#define DEFAULT_PATH_BOUNCES 8
#define DEFAULT_DIRECT_BOUNCES 6

static const char *const raytrace_options[] = {"mode",    "samples",   "bounces", "first_hits",
                                               "packets", "animation", NULL};

static bool read_settings(const plait_load *load, raytrace_settings *settings, plait_error *error)
{
    static const char *const modes[] = {"direct", "path", NULL};
    static const char *const first_hits[] = {"auto", "raster", "rays", NULL};
    static const char *const packets[] = {"auto", "never", "always", NULL};
    double samples = -1.0;
    double bounces = -1.0;
    if (!load->number(load, "samples", 1, MOST_SAMPLES, &samples, error) ||
        !load->number(load, "bounces", 0, RAYTRACE_MOST_BOUNCES, &bounces, error))
        return false;
    *settings = (raytrace_settings){samples >= 0.0 || bounces >= 0.0 ? RAYTRACE_PATH : RAYTRACE_DIRECT};
    if (!load->choice(load, "mode", modes, &settings->mode, error) ||
        !load->choice(load, "first_hits", first_hits, &settings->first_hits, error) ||
        !load->choice(load, "packets", packets, &settings->packets, error))
        return false;
    bool paths = settings->mode == RAYTRACE_PATH;
    settings->samples = samples >= 0.0 ? (int)samples : paths ? DEFAULT_PATH_SAMPLES : 1;
    settings->bounces = bounces >= 0.0 ? (int)bounces : paths ? DEFAULT_PATH_BOUNCES : DEFAULT_DIRECT_BOUNCES;
    return true;
}

/* Takes the model. */
static bool load_model(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error)
{
    raytrace_settings settings;
    if (!read_settings(load, &settings, error)) {
        mesh_model_free(model);
        return false;
    }
    plait_asset loaded;
    raytrace_asset *made = mesh_load_animated(load, model, &loaded, error)
                               ? raytrace_asset_create(loaded.data, settings, load->threads, error)
                               : NULL;
    if (!made)
        return false;
    *asset = loaded;
    asset->data = made;
    asset->device_bytes = raytrace_asset_device_bytes(made);
    return true;
}

static bool load_file(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    mesh_model model;
    return mesh_file_read(load->path, load->threads, &model, error) && load_model(load, &model, asset, error);
}

static void unload(void *asset)
{
    raytrace_asset_free(asset);
}

static bool open_workspace(void *user, const plait_device *device, void **workspace, plait_error *error)
{
    raytrace_workspace *work = allocate(1, sizeof *work, error);
    void *mesh;
    if (!work || !mesh_renderer.open(user, device, &mesh, error)) {
        free(work);
        return false;
    }
    work->mesh = mesh;
    work->backend = &raytrace_cpu_backend;
#ifdef PLAIT_HAS_CUDA
    if (device->kind == PLAIT_DEVICE_CUDA)
        work->backend = &raytrace_cuda_backend;
#endif
    *workspace = work;
    return true;
}

static void close_workspace(const plait_device *device, void *workspace)
{
    raytrace_workspace *work = workspace;
    mesh_renderer.close(device, work->mesh);
    raytrace_workspace_free(work, device);
    free(work);
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    const plait_element as_mesh = raytrace_as_mesh(element);
    return mesh_renderer.update(&as_mesh, time, error);
}

static void bounds(const plait_element *element, plait_box *box)
{
    const plait_element as_mesh = raytrace_as_mesh(element);
    mesh_renderer.bounds(&as_mesh, box);
}

static bool render(const plait_job *job, plait_error *error)
{
    return raytrace_frame_draw(job->workspace, job, error);
}

static bool grow(const plait_device *device, void *workspace, uint64_t overflow, plait_error *error)
{
    return mesh_renderer.grow(device, ((raytrace_workspace *)workspace)->mesh, overflow, error);
}

const plait_renderer raytrace_renderer = {
    PLAIT_RENDERER_HEADER,
    .name = "raytrace",
    .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_MERGES | PLAIT_KEEPS_HISTORY | RENDERER_CONVERGES,
    .options = raytrace_options,
    .accepts = mesh_file_accepts, /* the rasteriser comes first, so only a name chooses this */
    .load = load_file,
    .unload = unload,
    .open = open_workspace,
    .close = close_workspace,
    .attach = raytrace_attach,
    .detach = raytrace_detach,
    .update = update,
    .bounds = bounds,
    .render = render,
    .grow = grow,
};
