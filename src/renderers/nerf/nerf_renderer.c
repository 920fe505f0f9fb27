/* The radiance field renderer's callbacks. */
#include "renderers/nerf/nerf_renderer.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "renderers/nerf/nerf_cpu.h"
#include "renderers/nerf/nerf_cuda.h"
#include "renderers/workspace.h"

#include <stdlib.h>

enum {
    MOST_SAMPLES = 1024,
    /* A supersampled view is drawn in strips of this many pixels, so that its sums have a fixed size. */
    STRIP_PIXELS = 1 << 19,
    STRIP_SUMS = 2 * STRIP_PIXELS, /* the near part and the far */
    COUNTER_BYTES = sizeof(uint32_t) * NERF_CUDA_VIEWS * NERF_CUDA_VIEW_COUNTS,
};

/* In device memory. */
typedef struct workspace {
    uint32_t *counts;
    plait_pixel *sums;
} workspace;

typedef struct attachment {
    nerf_field field;
    void *memory; /* NULL on a CPU, which reads the model itself */
} attachment;

static const char *const nerf_options[] = {"samples", "exposure", "linear_colors", NULL};

bool nerf_asset_create(const plait_load *load, const ngp_snapshot *snapshot, plait_asset *asset, plait_error *error)
{
    double samples = 1.0;
    double exposure = snapshot->exposure;
    bool linear_colors = false;
    if (!load->number(load, "samples", 1.0, MOST_SAMPLES, &samples, error) ||
        !load->number(load, "exposure", -30.0, 30.0, &exposure, error) ||
        !load->flag(load, "linear_colors", &linear_colors, error))
        return false;
    if (samples != floor(samples))
        return fail(error, "\"samples\" must be a whole number");
    nerf_model *model = nerf_model_build(snapshot, load->threads, error);
    if (!model)
        return false;
    model->samples = (int)samples;
    model->gain = (float)exp2(exposure);
    model->linear_colors = linear_colors;
    *asset = (plait_asset){.data = model,
                           .kind = "nerf",
                           .count = snapshot->parameter_count,
                           .up = snapshot->up,
                           .bounds = model->bounds,
                           .core = model->core,
                           .device_bytes = nerf_model_device_bytes(model)};
    return true;
}

static bool load_file(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    ngp_snapshot snapshot;
    if (!ngp_snapshot_read(load->path, &snapshot, error))
        return false;
    bool done = nerf_asset_create(load, &snapshot, asset, error);
    ngp_snapshot_free(&snapshot);
    return done;
}

static void unload(void *asset)
{
    nerf_model_free(asset);
}

static void close_workspace(const plait_device *device, void *pointer)
{
    workspace *work = pointer;
    device->release(device, work->counts);
    device->release(device, work->sums);
    free(work);
}

static bool open_workspace(void *user, const plait_device *device, void **pointer, plait_error *error)
{
    (void)user;
    const char zeros[COUNTER_BYTES] = {0};
    workspace *work = allocate(1, sizeof *work, error);
    bool ready = work && (work->counts = device->allocate(device, sizeof zeros, error)) &&
                 device->upload(device, work->counts, zeros, sizeof zeros, error);
    return workspace_hand_over(work, ready, close_workspace, device, pointer);
}

static void detach(const plait_device *device, void *pointer)
{
    device->release(device, ((attachment *)pointer)->memory);
    free(pointer);
}

#ifdef PLAIT_HAS_CUDA
static bool upload_field(const nerf_model *model, const plait_device *device, attachment *copy, plait_error *error)
{
    nerf_field *field = &copy->field;
    size_t weight_bytes = (size_t)field->networks.weight_count * sizeof(uint16_t);
    size_t clearance_bytes = (size_t)field->cascades * NGP_GRID_CELLS;
    copy->memory = device->allocate(device, nerf_model_device_bytes(model), error);
    uint16_t *fragments = copy->memory ? allocate(weight_bytes, 1, error) : NULL;
    if (!fragments)
        return false;
    uint8_t *clearances = copy->memory;
    uint16_t *weights = (uint16_t *)(clearances + clearance_bytes);
    uint16_t *tables = weights + field->networks.weight_count;
    nerf_cuda_pack_weights(&field->networks, fragments);
    bool done = device->upload(device, clearances, model->clearances, clearance_bytes, error) &&
                device->upload(device, weights, fragments, weight_bytes, error) &&
                device->upload(device, tables, model->tables, model->table_bytes, error);
    free(fragments);
    field->clearances = clearances;
    field->networks.weights = weights;
    for (int level = 0; level < NGP_MAX_LEVELS; level++)
        field->levels[level].entries = tables + (field->levels[level].entries - model->tables);
    return done;
}
#endif

static bool attach(const void *asset, const plait_device *device, void **pointer, plait_error *error)
{
    const nerf_model *model = asset;
    attachment *copy = allocate(1, sizeof *copy, error);
    if (!copy)
        return false;
    copy->field = model->field;
#ifdef PLAIT_HAS_CUDA
    if (device->kind == PLAIT_DEVICE_CUDA && !upload_field(model, device, copy, error)) {
        detach(device, copy);
        return false;
    }
#else
    (void)device;
#endif
    *pointer = copy;
    return true;
}

static void bounds(const plait_element *element, plait_box *box)
{
    *box = box_intersect(element->crop, &((const nerf_model *)element->asset)->bounds);
}

static bool draw_passes(const plait_job *job, const nerf_pass *passes, int count, plait_error *error)
{
    uint32_t *counts = ((const workspace *)job->workspace)->counts;
#ifdef PLAIT_HAS_CUDA
    if (job->device->kind == PLAIT_DEVICE_CUDA)
        return nerf_cuda_draw(job->device, passes, count, counts, error);
#endif
    (void)error;
    for (int index = 0; index < count; index++)
        nerf_cpu_draw(job->device, &passes[index], counts);
    return true;
}

/* Empty beyond the last. */
static plait_rect strip_of(plait_rect rect, int samples, int number)
{
    int rows = samples > 1 ? STRIP_PIXELS / max_int(rect.width, 1) : PLAIT_MAX_VIEW_SIZE;
    rows = min_int(rows, PLAIT_MAX_VIEW_SIZE) / PLAIT_ROW_GROUP * PLAIT_ROW_GROUP;
    int top = rect.y / PLAIT_ROW_GROUP * PLAIT_ROW_GROUP + number * rows;
    return rect_intersect(rect, (plait_rect){rect.x, top, rect.width, rows});
}

/* A GPU is half idle while a launch's last rays end, so views share launches. */
static bool draw_views(const plait_job *job, int first, int samples, plait_error *error)
{
    const nerf_field *field = &((const attachment *)job->elements[0].attachment)->field;
    plait_pixel *sums = ((const workspace *)job->workspace)->sums;
    for (int round = 0;; round++) {
        nerf_pass passes[NERF_CUDA_VIEWS];
        int count = 0;
        for (int view = first; view < min_int(first + NERF_CUDA_VIEWS, job->view_count); view++) {
            plait_rect strip = strip_of(job->targets[view].image.rect, samples, round / samples);
            if (rect_is_empty(strip))
                continue;
            nerf_pass *pass = &passes[count++];
            nerf_pass_prepare(job, view, round % samples, field, pass);
            pass->rect = strip;
            pass->sums = sums ? sums + (ptrdiff_t)(view - first) * STRIP_SUMS : NULL;
        }
        if (count == 0)
            return true;
        if (!draw_passes(job, passes, count, error))
            return false;
    }
}

static bool render(const plait_job *job, plait_error *error)
{
    workspace *work = job->workspace;
    int samples = ((const nerf_model *)job->elements[0].asset)->samples;
    if (samples > 1 && !work->sums)
        work->sums = job->device->allocate(job->device, sizeof(plait_pixel) * NERF_CUDA_VIEWS * STRIP_SUMS, error);
    bool done = samples == 1 || work->sums;
    for (int first = 0; done && first < job->view_count; first += NERF_CUDA_VIEWS)
        done = draw_views(job, first, samples, error);
    return done;
}

const plait_renderer nerf_renderer = {
    PLAIT_RENDERER_HEADER,
    .name = "nerf",
    .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_CUTS,
    .options = nerf_options,
    .accepts = ngp_snapshot_accepts,
    .load = load_file,
    .unload = unload,
    .open = open_workspace,
    .close = close_workspace,
    .attach = attach,
    .detach = detach,
    .bounds = bounds,
    .render = render,
};
