#include "synthetic/synthetic.h"

#include "base/clock.h"
#include "base/memory.h"
#include "device/device.h"

#include <stdlib.h>

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)request;
    (void)error;
    *asset = (plait_asset){.data = user, .bounds = {{-1.0f, -1.0f, -1.0f}, {1.0f, 1.0f, 1.0f}}};
    return true;
}

static bool open_workspace(void *user, const plait_device *where, void **growths, plait_error *error)
{
    (void)user;
    (void)where;
    return (*growths = allocate(1, sizeof(int), error)) != NULL;
}

static void close_workspace(const plait_device *where, void *growths)
{
    (void)where;
    free(growths);
}

static bool attach(const void *asset, const plait_device *where, void **attachment, plait_error *error)
{
    (void)where;
    (void)attachment;
    (void)error;
    __atomic_add_fetch(&((synthetic *)asset)->attach_count, 1, __ATOMIC_RELAXED);
    return true;
}

static bool grow(const plait_device *where, void *growths, uint64_t overflow, plait_error *error)
{
    (void)where;
    ++*(int *)growths;
    return overflow == 7 || fail(error, "the overflow changed on its way");
}

static void draw_row(void *context, int row, int thread)
{
    (void)thread;
    const synthetic_work *work = context;
    plait_rect rect = work->target.image.rect;
    for (int x = rect.x; x < rect.x + rect.width; x++)
        synthetic_draw(work, x, rect.y + row);
}

static void hang_if_told(synthetic *settings)
{
    if (!__atomic_load_n(&settings->hangs, __ATOMIC_RELAXED))
        return;
    __atomic_add_fetch(&settings->hung_count, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&settings->hangs, __ATOMIC_RELAXED))
        sleep_until_ms(clock_ms() + 2.0);
    __atomic_sub_fetch(&settings->hung_count, 1, __ATOMIC_SEQ_CST);
}

static bool render(const plait_job *job, plait_error *error)
{
    synthetic *settings = (synthetic *)job->elements[0].asset;
    bool on_cpu = job->device->kind == PLAIT_DEVICE_CPU;
    hang_if_told(settings);
    if (__atomic_load_n(&settings->fails, __ATOMIC_RELAXED))
        return fail(error, "it was told to fail");
    if (*(int *)job->workspace < settings->overflow_until) {
        *job->overflow = 7;
        return true;
    }
    double wait_ms = settings->fixed_ms + settings->detail_ms * job->quality;
    if (wait_ms > 0.0 && on_cpu)
        sleep_until_ms(clock_ms() + wait_ms);
    else if (wait_ms > 0.0)
        ON_CUDA(synthetic_launch_wait(wait_ms, 0, job->device->stream));
    for (int view = 0; view < job->view_count; view++) {
        synthetic_work work = {
            .camera = job->cameras[view],
            .target = job->targets[view],
            .alpha = settings->alpha > 0.0f ? settings->alpha : 1.0f,
            .iterations = (int)((float)settings->iterations * (settings->ignores_quality ? 1.0f : job->quality)),
            .lopsided = settings->lopsided,
            .flags = settings->flags};
        plait_rect rect = work.target.image.rect;
        memcpy(work.to_object, job->elements[0].to_object, sizeof work.to_object);
        work.target.row_work = settings->gives_counts ? work.target.row_work : NULL;
        if (rect.width > 0 && settings->flags & PLAIT_WHOLE_VIEWS &&
            (rect.width != work.camera.view.width || rect.height != work.camera.view.height))
            return fail(error, "it was given a part of a view");
        __atomic_add_fetch(&settings->pixel_count, (uint64_t)rect.width * (uint64_t)rect.height, __ATOMIC_RELAXED);
        if (on_cpu)
            plait_parallel_for(job->device->threads, rect.height, draw_row, &work);
        else if (rect.width > 0)
            ON_CUDA(synthetic_launch(&work, job->device->stream));
    }
    return true;
}

plait_renderer synthetic_renderer(const char *name, synthetic *settings)
{
    unsigned kinds = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA;
    return (plait_renderer){PLAIT_RENDERER_HEADER,
                            .name = name,
                            .flags = settings->flags | (settings->flags & kinds ? 0 : kinds),
                            .user = settings,
                            .load = load,
                            .open = open_workspace,
                            .close = close_workspace,
                            .attach = attach,
                            .render = render,
                            .grow = grow};
}
