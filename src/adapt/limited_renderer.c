/* Wraps a renderer that declares limits: it draws what it can into scratch memory, and the layer is made from that. */
#include "adapt/adapt.h"

#include "adapt/fence.h"
#include "adapt/import.h"
#include "base/memory.h"
#include "device/scratch.h"
#include "layer/image.h"

#include <stdlib.h>

#define MISSING_FLAGS (PLAIT_NO_ALPHA | PLAIT_NO_DEPTH)

typedef struct workspace {
    const plait_renderer *inner;
    void *inner_workspace;
    device_scratch pictures;
    fence fence;
} workspace;

static view_limits limits_of(const plait_renderer *renderer)
{
    return (view_limits){renderer->flags, {renderer->fixed_size[0], renderer->fixed_size[1]}};
}

static bool is_imported(const plait_renderer *renderer)
{
    view_limits limits = limits_of(renderer);
    return limits_change_camera(&limits) || renderer->flags & MISSING_FLAGS;
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    const plait_renderer *inner = user;
    return !inner->load || inner->load(inner->user, request, asset, error);
}

static bool open_workspace(void *user, const plait_device *device, void **pointer, plait_error *error)
{
    const plait_renderer *inner = user;
    workspace *work = allocate(1, sizeof *work, error);
    if (!work || (inner->open && !inner->open(inner->user, device, &work->inner_workspace, error))) {
        free(work);
        return false;
    }
    work->inner = inner;
    *pointer = work;
    return true;
}

static void close_workspace(const plait_device *device, void *pointer)
{
    workspace *work = pointer;
    if (work->inner->close)
        work->inner->close(device, work->inner_workspace);
    device->release(device, work->pictures.memory);
    fence_free(&work->fence);
    free(work);
}

static bool grow(const plait_device *device, void *pointer, uint64_t overflow, plait_error *error)
{
    workspace *work = pointer;
    return work->inner->grow(device, work->inner_workspace, overflow, error);
}

/* Points the job at cameras within the limits, and at float pictures. */
static bool redirect(workspace *work, plait_job *job, plait_error *error)
{
    view_limits limits = limits_of(work->inner);
    plait_rect rects[PLAIT_MAX_VIEWS] = {{0}};
    size_t offsets[PLAIT_MAX_VIEWS + 1] = {0};
    for (int view = 0; view < job->view_count; view++) {
        job->cameras[view] = limits_camera(&limits, &job->cameras[view]);
        if (!rect_is_empty(job->targets[view].image.rect))
            rects[view] = limits_rect(&limits, &job->cameras[view], &job->targets[view]);
        offsets[view + 1] = offsets[view] + image_bytes(rects[view], PLAIT_FORMAT_FLOAT);
    }
    if (!scratch_reserve(&work->pictures, job->device, offsets[job->view_count], error))
        return false;
    for (int view = 0; view < job->view_count; view++)
        job->targets[view] =
            (plait_target){.image = image_at(work->pictures.memory + offsets[view], rects[view], PLAIT_FORMAT_FLOAT)};
    return true;
}

static void import_view(const plait_renderer *inner, const plait_job *job, const plait_job *drawn, int view)
{
    view_limits limits = limits_of(inner);
    plait_box box = job->elements->bounds;
    if (inner->bounds)
        inner->bounds(job->elements, &box);
    import_task task = import_prepare(&limits, job, view, &drawn->cameras[view], &box);
    const plait_image *picture = &drawn->targets[view].image;
    const int64_t size = sizeof(float);
    task.color = (tensor){.data = picture->color, .strides = {4 * size * picture->pitch, 4 * size, size}};
    task.alpha = task.color;
    task.alpha.data = inner->flags & PLAIT_NO_ALPHA ? NULL : task.color.data + 3 * size;
    task.depth = (tensor){.data = inner->flags & PLAIT_NO_DEPTH ? NULL : picture->depth,
                          .strides = {size * picture->pitch, size}};
    import_run(job->device, &task);
}

static bool render(const plait_job *job, plait_error *error)
{
    workspace *work = job->workspace;
    const plait_renderer *inner = work->inner;
    plait_job drawn = *job;
    drawn.workspace = work->inner_workspace;
    if (is_imported(inner) && !redirect(work, &drawn, error))
        return false;
    if (!fence_begin(&work->fence, job->device, inner->flags, error) || !inner->render(&drawn, error) ||
        !fence_end(&work->fence, job->device, inner->flags, error)) {
        fence_restore(&work->fence);
        return false;
    }
    for (int view = 0; is_imported(inner) && view < job->view_count; view++)
        if (!rect_is_empty(job->targets[view].image.rect))
            import_view(inner, job, &drawn, view);
    return true;
}

bool renderer_is_limited(const plait_renderer *renderer)
{
    return is_imported(renderer) || renderer->flags & PLAIT_DEFAULT_STREAM;
}

bool adapt_limited_renderer(const plait_renderer *limited, plait_renderer *adapted, plait_error *error)
{
    view_limits limits = limits_of(limited);
    plait_renderer *inner = limits_check(&limits, error) ? allocate(1, sizeof *inner, error) : NULL;
    if (!inner)
        return false;
    *inner = *limited;
    *adapted = *inner;
    adapted->user = inner;
    adapted->load = load;
    adapted->open = open_workspace;
    adapted->close = close_workspace;
    adapted->render = render;
    adapted->grow = inner->grow ? grow : NULL;
    adapted->list_stages = NULL;
    /* There is only one default stream. */
    if (inner->flags & PLAIT_DEFAULT_STREAM)
        adapted->flags &= ~PLAIT_CONCURRENT_EYES;
    if (is_imported(inner))
        adapted->flags &= ~(CONVERTED_FLAGS | PLAIT_CUTS);
    /* What is made up comes from one element's box. */
    if (inner->flags & MISSING_FLAGS)
        adapted->flags &= ~PLAIT_MERGES;
    if (limits_change_camera(&limits))
        adapted->flags |= PLAIT_WHOLE_VIEWS;
    return true;
}
