/* The Gaussian splat renderer's callbacks. */
#include "renderers/splat/splat_renderer.h"

#include "base/memory.h"
#include "device/list_attach.h"
#include "formats/splat_batch.h"
#include "renderers/splat/splat_cpu.h"
#include "renderers/splat/splat_cuda.h"
#include "renderers/splat/splat_extent.h"
#include "renderers/workspace.h"

#include <stdio.h>
#include <stdlib.h>

/* Instances count splats in 32 bits. */
#define MOST_SPLATS_IN_LAYER 2000000000u

typedef struct workspace {
    splat_cpu *cpu;
    splat_cuda *cuda;
    ARRAY(splat_instance) instances;
} workspace;

static const char *const splat_options[] = {"antialiased", "antialias_variance", "sort", NULL};

static void note_findings(const plait_load *load, const splat_cloud *cloud)
{
    char text[200];
    if (cloud->points)
        load->note(load, "this is a plain point cloud, not Gaussian splats; its points are drawn as dots");
    if (cloud->dropped) {
        snprintf(text, sizeof text, "dropped %zu splat%s with NaN or other impossible values", cloud->dropped,
                 cloud->dropped == 1 ? "" : "s");
        load->note(load, text);
    }
    if (cloud->file_degree > cloud->degree) {
        snprintf(text, sizeof text, "its harmonics have degree %d; those up to %d are drawn", cloud->file_degree,
                 cloud->degree);
        load->note(load, text);
    }
}

bool splat_asset_create(const plait_load *load, const splat_cloud *cloud, plait_asset *asset, plait_error *error)
{
    static const char *const sorts[] = {"auto", "depth", "distance", NULL};
    int sort = SPLAT_SORT_AUTO;
    double variance = 0.0;
    if (!load->choice(load, "sort", sorts, &sort, error) ||
        !load->number(load, "antialias_variance", 0.05, 0.3, &variance, error))
        return false;
    bool antialiased = variance > 0.0 || cloud->antialias_variance > 0.0f;
    if (!load->flag(load, "antialiased", &antialiased, error))
        return false;
    if (variance == 0.0)
        variance = cloud->antialias_variance > 0.0f ? cloud->antialias_variance : SPLAT_USUAL_VARIANCE;

    splat_model *model = splat_model_build(cloud, load->adaptive, load->threads, error);
    if (!model)
        return false;
    model->sort = (splat_sort)sort;
    model->antialias_variance = antialiased ? (float)variance : 0.0f;
    *asset = (plait_asset){.data = model,
                           .kind = cloud->points ? "points" : "splats",
                           .count = model->count,
                           .up = cloud->up,
                           .bounds = model->bounds,
                           .core = model->core,
                           .device_bytes = splat_model_plane_bytes(model) + splat_model_detail_bytes(model)};
    note_findings(load, cloud);
    return true;
}

static bool load_file(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    splat_cloud cloud;
    if (!splat_file_read(load->path, load->threads, &cloud, error))
        return false;
    bool done = splat_asset_create(load, &cloud, asset, error);
    splat_cloud_free(&cloud);
    return done;
}

static void unload(void *asset)
{
    splat_model_free(asset);
}

static void close_workspace(const plait_device *device, void *pointer)
{
    workspace *work = pointer;
    splat_cpu_close(work->cpu);
#ifdef PLAIT_HAS_CUDA
    splat_cuda_close(work->cuda, device);
#else
    (void)device;
#endif
    free(work->instances.items);
    free(work);
}

static bool open_workspace(void *user, const plait_device *device, void **pointer, plait_error *error)
{
    (void)user;
    workspace *work = allocate(1, sizeof *work, error);
    if (!work)
        return false;
    if (device->kind == PLAIT_DEVICE_CPU)
        work->cpu = splat_cpu_open(device, error);
#ifdef PLAIT_HAS_CUDA
    else
        work->cuda = splat_cuda_open(device, error);
#endif
    return workspace_hand_over(work, work->cpu || work->cuda, close_workspace, device, pointer);
}

static void detach(const plait_device *device, void *attachment)
{
    splat_model *model = attachment;
    if (device->kind != PLAIT_DEVICE_CPU)
        device->release(device, model->planes);
    free(model);
}

static bool attach(const void *asset, const plait_device *device, void **attachment, plait_error *error)
{
    const splat_model *source = asset;
    host_list lists[] = {{source->planes, splat_model_plane_bytes(source)},
                         {source->details, splat_model_detail_bytes(source)},
                         {source->chunks, source->chunk_count * sizeof *source->chunks}};
    char *block;
    splat_model *model = allocate(1, sizeof *model, error);
    if (!model || !lists_attach(device, lists, COUNT_OF(lists), &block, error)) {
        free(model);
        return false;
    }
    *model = *source;
    model->planes = (uint32_t *)lists[0].items;
    model->details = source->details ? (uint32_t *)lists[1].items : NULL;
    model->chunks = (splat_chunk_bounds *)lists[2].items;
    *attachment = model;
    return true;
}

/* The crop is on the splats' centres, so they reach beyond it. */
static void bounds(const plait_element *element, plait_box *box)
{
    const splat_model *model = element->asset;
    *box = box_intersect(box_grow(element->crop, SPLAT_SCREEN_REACH * model->reach), &model->drawn);
}

static bool draw(workspace *work, const plait_job *job, const splat_pass *pass, plait_error *error)
{
#ifdef PLAIT_HAS_CUDA
    if (work->cuda)
        return splat_cuda_draw(work->cuda, job->device, pass, work->instances.items,
                               work->instances.count * sizeof(splat_instance), job->overflow, error);
#else
    (void)job;
#endif
    return splat_cpu_draw(work->cpu, pass, work->instances.items, error);
}

static bool render(const plait_job *job, plait_error *error)
{
    workspace *work = job->workspace;
    uint64_t splat_count = 0;
    for (int index = 0; index < job->element_count; index++)
        splat_count += ((const splat_model *)job->elements[index].attachment)->node_count;
    if (splat_count > MOST_SPLATS_IN_LAYER)
        return fail(error, "one layer has more than %u splats; give some elements another \"layer\"",
                    MOST_SPLATS_IN_LAYER);
    if (!array_resize(&work->instances, (size_t)job->element_count, error))
        return false;
    for (int view = 0; view < job->view_count;) {
        splat_pass pass;
        view += splat_pass_prepare(job, view, &pass, work->instances.items);
        if (pass.band_count > 0 && !draw(work, job, &pass, error))
            return false;
    }
    return true;
}

#ifdef PLAIT_HAS_CUDA
static bool grow(const plait_device *device, void *pointer, uint64_t overflow, plait_error *error)
{
    (void)device;
    return splat_cuda_grow(((workspace *)pointer)->cuda, overflow, error);
}
#endif

const plait_renderer splat_renderer = {
    PLAIT_RENDERER_HEADER,
    .name = "splat",
    .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_MERGES | PLAIT_CUTS,
    .options = splat_options,
    .accepts = splat_file_accepts,
    .load = load_file,
    .unload = unload,
    .open = open_workspace,
    .close = close_workspace,
    .attach = attach,
    .detach = detach,
    .bounds = bounds,
    .view_bounds = splat_view_bounds,
    .render = render,
#ifdef PLAIT_HAS_CUDA
    .grow = grow,
#endif
};
