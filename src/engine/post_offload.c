#include "engine/post_offload.h"

#include "base/clock.h"
#include "base/profiler_range.h"
#include "base/thread_pool.h"

#include <stdlib.h>

#define SPIN_MS 0.02

static size_t color_bytes(const plait_image *image)
{
    return (size_t)image->pitch * (size_t)image->rect.height * plait_color_bytes(image->format);
}

static bool copy_colors(post_offload *self, offloaded_frame *frame, const plait_image *to, const plait_image *from,
                        plait_error *error)
{
    for (int view = 0; view < frame->view_count; view++) {
        frame->bytes += color_bytes(&from[view]);
        if (!device_copy_now(self->copier, to[view].color, from[view].color, color_bytes(&from[view]), error))
            return false;
    }
    return true;
}

static bool finish_frame(post_offload *self, offloaded_frame *frame, plait_error *error)
{
    plait_image staged[2][PLAIT_MAX_VIEWS];
    const plait_image *shapes[2] = {frame->composited.images, frame->images};
    size_t bytes = 0;
    for (int index = 0; index < 2 * frame->view_count; index++)
        bytes += color_bytes(&shapes[index % 2][index / 2]);
    if (!buffer_reserve(&self->staging, bytes, error))
        return false;
    char *next = self->staging.memory;
    for (int index = 0; index < 2 * frame->view_count; index++) {
        plait_image *image = &staged[index % 2][index / 2];
        *image = shapes[index % 2][index / 2];
        image->color = next;
        next += color_bytes(image);
    }
    frame->bytes = 0;
    frame->times_ms[0] = clock_ms();
    bool done = copy_colors(self, frame, staged[0], shapes[0], error);
    frame->times_ms[1] = clock_ms();
    done =
        done && post_run(&self->chain,
                         &(post_job){&frame->settings, staged[0], staged[1], frame->view_count, frame->seconds}, error);
    frame->times_ms[2] = clock_ms();
    done = done && copy_colors(self, frame, shapes[1], staged[1], error);
    frame->times_ms[3] = clock_ms();
    return done;
}

static void *offload_main(void *argument)
{
    post_offload *self = argument;
    for (unsigned number = 0; counter_wait(&self->started, number + 1, SPIN_MS, INFINITY) && !self->stopping;
         number++) {
        offloaded_frame *frame = &self->frames[number % 2];
        range_begin("post");
        frame->done = finish_frame(self, frame, &frame->error);
        range_end();
        counter_increment(&self->finished);
    }
    return NULL;
}

static void free_offload(post_offload *self)
{
    for (int index = 0; index < COUNT_OF(self->frames); index++) {
        buffer_release(&self->frames[index].composited.memory);
        buffer_release(&self->frames[index].colors);
    }
    buffer_release(&self->staging);
    post_free(&self->chain);
    device_close(self->copier);
    device_close(self->cpu);
    free(self);
}

post_offload *post_offload_create(const device *cpu, const device *display, plait_error *error)
{
    post_offload *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->chain.device = self->cpu = device_open_lane(cpu, cpu->threads->count, false, error);
    self->copier = self->cpu ? device_open_lane(display, 1, true, error) : NULL;
    self->staging = (device_buffer){.owner = self->copier, .on_host = true};
    if (self->copier && thread_start(&self->thread, offload_main, self, "post effects", error))
        return self;
    free_offload(self);
    return NULL;
}

const offloaded_frame *post_offload_wait(post_offload *self)
{
    counter_wait(&self->finished, self->started.value, SPIN_MS, INFINITY);
    return &self->frames[(self->started.value - 1) % 2];
}

void post_offload_destroy(post_offload *self)
{
    if (!self)
        return;
    post_offload_wait(self);
    self->stopping = true;
    counter_increment(&self->started);
    pthread_join(self->thread, NULL);
    free_offload(self);
}
