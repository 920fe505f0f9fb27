#include "engine/worker.h"

#include "base/clock.h"

#include <stdlib.h>

/* A GPU's frame may take less time than waking a thread does. CPU devices need their cores. */
#define GPU_SPIN_MS 2.0
#define CPU_SPIN_MS 0.02

enum {
    MOST_GROWTHS = 16
};

static double spin_ms(const worker *self)
{
    return device_is_cpu(self->device) ? CPU_SPIN_MS : GPU_SPIN_MS;
}

/* Starts a task's images on their way, and points its pieces at where they will arrive. */
static bool send_task(worker *self, size_t index, size_t offset, size_t bytes, plait_error *error)
{
    assignment *work = &self->work;
    const layer_job *next = &work->tasks.items[index];
    const device *sender = self->link.sender;
    const device_backend *backend = sender->backend;
    const char *source = device_is_cpu(sender) ? work->sent.mailbox.memory : work->images.memory;
    for (size_t item = next->first_piece; item < next->end_piece; item++) {
        plait_image *image = &work->pieces.items[item].image;
        *image =
            image_at(link_arrival(&work->sent) + ((const char *)image->color - source), image->rect, image->format);
    }
    work->wire_bytes += bytes;
    if (device_is_cpu(sender))
        return link_fetch(&self->link, &work->sent, offset, bytes, error);
    return backend->follow_mark(sender, &self->marks.items[index].rendered, error) &&
           backend->copy(sender, work->sent.mailbox.memory + offset, source + offset, bytes, error) &&
           backend->set_mark(sender, &self->marks.items[index].sent, error);
}

static bool run_tasks(worker *self, plait_error *error)
{
    assignment *work = &self->work;
    const device *own = self->device;
    bool sends = self->link.kind != LINK_NONE;
    work->pieces.count = 0;
    work->wire_bytes = 0;
    if (!worker_reserve(self, error) || !own->backend->set_mark(own, &self->start_mark, error))
        return false;
    size_t offset = 0;
    for (size_t index = 0; index < work->tasks.count; index++) {
        size_t start = offset;
        if (!worker_draw(self, index, &offset, error) ||
            !own->backend->set_mark(own, &self->marks.items[index].rendered, error))
            return fail_in(error, "%s", work->tasks.items[index].source->label);
        if (sends && !send_task(self, index, start, offset - start, error))
            return false;
    }
    if (!own->backend->finish(own, error))
        return false;
    if (sends && !device_is_cpu(own) &&
        (!own->backend->finish(self->link.sender, error) || !link_fetch(&self->link, &work->sent, 0, offset, error)))
        return false;
    work->busy_ms =
        own->backend->between_marks_ms(&self->start_mark, &self->marks.items[work->tasks.count - 1].rendered);
    return !sends || link_finish(&self->link, error);
}

static bool grow_overflowed(worker *self, bool *grew, plait_error *error)
{
    *grew = false;
    for (size_t index = 0; index < self->work.tasks.count; index++) {
        uint64_t overflow = ((const uint64_t *)self->reports.memory)[index];
        const scene_layer *layer = self->work.tasks.items[index].source;
        void *workspace;
        if (!overflow)
            continue;
        if (!layer->renderer->callbacks.grow)
            return fail(error, "%s: the renderer reported an overflow, but has no `grow` callback", layer->label);
        if (!residency_open(&self->residents, layer->renderer, &workspace, error) ||
            !layer->renderer->callbacks.grow(&self->device->public, workspace, overflow, error))
            return fail_in(error, "%s", layer->label);
        *grew = true;
    }
    return true;
}

static bool run_assignment(worker *self, plait_error *error)
{
    bool grew = true;
    for (int attempt = 0; grew; attempt++) {
        if (attempt > MOST_GROWTHS)
            return fail(error, "a renderer's scratch memory still overflows after growing %d times", MOST_GROWTHS);
        if (!run_tasks(self, error) || !grow_overflowed(self, &grew, error))
            return false;
    }
    return true;
}

static void free_thread_state(worker *self)
{
    const device_backend *backend = self->device->backend;
    backend->finish(self->device, NULL);
    residency_free(&self->residents);
    backend->free_mark(&self->start_mark);
    for (size_t index = 0; index < self->marks.count; index++) {
        backend->free_mark(&self->marks.items[index].rendered);
        backend->free_mark(&self->marks.items[index].sent);
    }
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    const device_backend *backend = self->device->backend;
    plait_error entry_error;
    bool entered = backend->enter(self->device, &entry_error);
    for (unsigned number = 1; counter_wait(&self->started, number, spin_ms(self), INFINITY) && !self->stopping;
         number++) {
        assignment *work = &self->work;
        if (!entered)
            work->error = entry_error;
        work->failed = !entered || !run_assignment(self, &work->error);
        if (work->failed && entered) {
            /* What was enqueued must not outlive the assignment. */
            backend->finish(self->device, NULL);
            backend->finish(self->link.sender, NULL);
            link_finish(&self->link, NULL);
        }
        counter_increment(&self->finished);
    }
    if (entered) {
        free_thread_state(self);
        backend->leave(self->device);
    }
    return NULL;
}

worker *worker_create(const device *own, const device *display, const plait_notes *notes, plait_error *error)
{
    worker *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->device = self->unconverted.owner = self->cut_depths.owner = self->reports.owner = own;
    self->reports.on_host = true;
    self->residents.device = &own->public;
    if (link_open(&self->link, own, display, notes, error)) {
        int status = pthread_create(&self->thread, NULL, worker_main, self);
        if (status == 0)
            return self;
        error_set(error, false, "can't start a thread for %s: %s", own->name, strerror(status));
    }
    link_close(&self->link);
    free(self);
    return NULL;
}

void worker_destroy(worker *self)
{
    worker_wait(self, INFINITY);
    self->stopping = true;
    counter_increment(&self->started);
    pthread_join(self->thread, NULL);
    assignment_free(&self->work);
    buffer_release(&self->unconverted);
    buffer_release(&self->cut_depths);
    buffer_release(&self->reports);
    link_close(&self->link);
    free(self->marks.items);
    free(self);
}

void worker_start(worker *self)
{
    self->start_count++;
    counter_increment(&self->started);
}

bool worker_wait(worker *self, double deadline_ms)
{
    return counter_wait(&self->finished, self->start_count, spin_ms(self), deadline_ms);
}
