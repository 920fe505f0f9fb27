#include "engine/worker.h"

#include "base/clock.h"
#include "base/profiler_range.h"
#include "base/thread_pool.h"
#include "scene/asset_life.h"

#include <stdlib.h>

enum {
    MOST_GROWTHS = 16
};

static double spin_ms(const worker *self, double gpu_ms)
{
    return (self->remote ? self->remote->is_gpu : !device_is_cpu(self->device)) ? gpu_ms : CPU_SPIN_MS;
}

static bool blame(worker *self, const layer_job *culprit, plait_error *error)
{
    self->work->failed_layer = culprit->layer;
    return fail_in(error, "%s", culprit->source->label);
}

static bool enqueue_tasks(worker *self, plait_error *error)
{
    assignment *work = self->work;
    const device *own = self->device;
    size_t offset = 0;
    size_t shipped = 0;
    for (size_t index = 0; index < work->tasks.count; index++) {
        const layer_job *next = &work->tasks.items[index];
        mark_pair *marks = &self->task_marks.items[index];
        self->current_layer = next->layer;
        /* The CPU packs between tasks. On a GPU each starts where the last ended, and a mark costs time. */
        if (device_is_cpu(own))
            own->backend->set_mark(own, &marks->start, error);
        range_begin(next->source->label);
        bool drawn = worker_draw(self, index, &offset, error) && own->backend->set_mark(own, &marks->end, error);
        range_end();
        if (!drawn)
            return blame(self, next, error);
        if (shipped == work->shipments.count || work->shipments.items[shipped].end_task != index + 1)
            continue;
        work->shipments.items[shipped].first_piece = shipped ? work->shipments.items[shipped - 1].end_piece : 0;
        work->shipments.items[shipped].end_piece = work->pieces.count;
        if (!worker_ship(self, shipped++, error))
            return false;
    }
    return true;
}

/* In order, so that whoever looks sees which layer is taking the time. */
static bool await_tasks(worker *self, size_t end, plait_error *error)
{
    for (size_t index = 0; index < end; index++) {
        layer_job *next = &self->work->tasks.items[index];
        const mark_pair *marks = &self->task_marks.items[index];
        self->current_layer = next->layer;
        if (!self->device->backend->await_mark(&marks->end, error))
            return blame(self, next, error);
        next->start_ms = device_is_cpu(self->device) || next->has_stages ? worker_time_ms(self, &marks->start)
                         : index > 0                                     ? next[-1].end_ms
                                                                         : self->start_ms;
        next->end_ms = worker_time_ms(self, &marks->end);
    }
    return true;
}

static bool run_tasks(worker *self, plait_error *error)
{
    assignment *work = self->work;
    work->pieces.count = work->unthinned_pieces.count = 0;
    if (!worker_reserve(self, error))
        return false;
    bool finishes_stages = work->relay && self->device_index == 0;
    if (finishes_stages) {
        work->relay->run_counts[SIDE_DISPLAY] = 0;
        memset(work->relay->made_rows, 0, sizeof work->relay->made_rows);
    }
    self->start_ms = clock_ms();
    if (!self->device->backend->set_mark(self->device, &self->start_mark, error) || !enqueue_tasks(self, error))
        return false;
    /* With several shipments the first have to be sent on while later tasks still run. */
    size_t first_wait = work->shipments.count > 1 ? work->shipments.items[0].end_task : work->tasks.count;
    return await_tasks(self, first_wait, error) && (!worker_sends(self) || worker_deliver(self, error)) &&
           (first_wait == work->tasks.count || await_tasks(self, work->tasks.count, error)) &&
           (!finishes_stages || worker_time_stages(self, SIDE_DISPLAY, error));
}

static bool grow_overflowed(worker *self, bool *grew, plait_error *error)
{
    *grew = false;
    for (size_t index = 0; index < self->work->tasks.count; index++) {
        uint64_t overflow = ((const uint64_t *)self->work->reports.memory)[index];
        layer_job *next = &self->work->tasks.items[index];
        if (overflow &&
            (!residency_grow(&self->residents, next->source->renderer, overflow, error) ||
             (next->two_streams && !residency_grow(&self->eye_residents, next->source->renderer, overflow, error))))
            return blame(self, next, error);
        *grew |= overflow != 0;
        next->cold |= *grew;
        self->work->cold |= next->cold;
        worker_judge_streams(self, next);
    }
    return true;
}

static bool run_assignment(worker *self, plait_error *error)
{
    assignment_point_to_copies(self->work);
    if (self->remote)
        return self->remote->run(self->remote, self, error);
    if (self->work->relay && self->device_index > 0 && !worker_help(self, error))
        return blame(self, &self->work->helped, error);
    bool grew = self->work->tasks.count > 0;
    for (int attempt = 0; grew; attempt++) {
        if (attempt > MOST_GROWTHS)
            return fail(error, "a renderer's scratch memory still overflows after growing %d times", MOST_GROWTHS);
        if (!run_tasks(self, error) || !grow_overflowed(self, &grew, error))
            return false;
    }
    return self->work->owners.count == 0 || worker_exchange(self, error);
}

/* What was enqueued must not outlive the assignment. Returns whether the device still works. */
static bool drain(worker *self)
{
    const device_backend *backend = self->device->backend;
    bool works = backend->finish(self->device, NULL);
    works &= backend->finish(self->link.sender, NULL);
    if (self->eye_lane)
        works &= backend->finish(self->eye_lane, NULL);
    link_finish(&self->link, NULL);
    return works;
}

static void free_thread_state(worker *self)
{
    drain(self);
    residency_free(&self->eye_residents);
    residency_free(&self->residents);
    free_mark(self->device, &self->start_mark);
    free_marks(self->device, self->task_marks.items, self->task_marks.count);
    free_marks(self->device, self->shipment_marks.items, self->shipment_marks.count);
    free_marks(self->device, &self->eye_marks, 1);
}

/* Copies of an asset are usually listed together. */
static void visit_assets(const assignment *work, void (*visit)(const scene_asset *asset))
{
    const scene_asset *last = NULL;
    for (size_t index = 0; index < work->sources.count; index++) {
        const scene_asset *asset = work->sources.items[index].asset;
        if (asset && asset != last)
            visit(asset);
        last = asset;
    }
}

/* `entry_error` is NULL if the device was entered. */
static void serve_assignment(worker *self, const plait_error *entry_error)
{
    assignment *work = self->work;
    if (entry_error)
        work->error = *entry_error;
    work->failed_layer = -1;
    work->failed = entry_error || !run_assignment(self, &work->error);
    work->device_failed |= work->failed && (entry_error || !drain(self));
    if (work->failed && !work->cancelled)
        exchange_cancel(self->exchanging.cluster, work);
    self->warm_renderer = work->failed || !work->tasks.count ? NULL : work->tasks.items[0].source->renderer;
    if (work->relay)
        relay_leave(work->relay, self->device_index > 0 ? SIDE_HELPER : SIDE_DISPLAY);
    visit_assets(work, asset_let_go);
    work->end_ms = clock_ms();
    self->current_layer = -1;
    self->loading = false;
    counter_increment(&self->finished);
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    const device_backend *backend = self->device->backend;
    plait_error entry_error;
    bool entered = backend->enter(self->device, &entry_error);
    for (unsigned number = 1;; number++) {
        range_begin("idle");
        counter_wait(&self->called, number, spin_ms(self, GPU_SPIN_MS), INFINITY);
        range_end();
        if (self->stopping)
            break;
        residency_drop_retired(&self->residents, &self->eye_residents);
        if (self->finished.value != self->start_count)
            serve_assignment(self, entered ? NULL : &entry_error);
        if (self->remote && self->remote->drop_retired)
            self->remote->drop_retired(self->remote, self);
    }
    if (entered) {
        free_thread_state(self);
        backend->leave(self->device);
    }
    return NULL;
}

static void free_worker(worker *self)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        assignment_free(&self->slots[slot]);
    if (self->remote)
        self->remote->destroy(self->remote);
    exchanger_free(&self->exchanging);
    buffer_release(&self->unconverted);
    list_upload_free(&self->lists);
    compositor_free(&self->thinner);
    packer_free(&self->packing);
    link_close(&self->link);
    device_close(self->eye_lane);
    device_close(self->own_lane);
    free(self->task_marks.items);
    free(self->shipment_marks.items);
    free(self->trials.items);
    free(self);
}

worker *worker_create(const worker_desc *desc, plait_error *error)
{
    worker *self = allocate(1, sizeof *self, error);
    if (!self && desc->remote)
        desc->remote->destroy(desc->remote);
    if (!self)
        return NULL;
    self->remote = desc->remote;
    self->outlet = desc->outlet;
    self->exchanging.cluster = desc->cluster;
    self->own_lane =
        desc->on_own_lane ? device_open_lane(desc->device, desc->device->threads->count, false, error) : NULL;
    self->device = self->unconverted.owner = desc->on_own_lane ? self->own_lane : desc->device;
    self->device_index = desc->device_index;
    self->current_layer = -1;
    if (self->device && link_open(&self->link, desc->device, desc->display, desc->bus, desc->notes, error)) {
        if (desc->always_sends && !worker_sends(self)) {
            self->link.kind = LINK_HOST;
            self->link.bytes_per_ms = INFINITY;
        }
        self->residents.device = &self->device->public;
        if (thread_start(&self->thread, worker_main, self, desc->device->name, error))
            return self;
    }
    free_worker(self);
    return NULL;
}

void worker_destroy(worker *self)
{
    worker_wait(self, INFINITY);
    self->stopping = true;
    counter_increment(&self->called);
    pthread_join(self->thread, NULL);
    free_worker(self);
}

void worker_start(worker *self, assignment *work)
{
    worker_wait(self, INFINITY);
    self->work = work;
    visit_assets(work, asset_hold);
    work->turn = self->start_count + 1;
    self->start_count = work->turn;
    counter_increment(&self->called);
}

void worker_tidy(worker *self)
{
    counter_increment(&self->called);
}

bool worker_wait(worker *self, double deadline_ms)
{
    return counter_wait(&self->finished, self->start_count, spin_ms(self, GPU_SPIN_MS), deadline_ms);
}

bool worker_wait_for(worker *self, const assignment *work, bool is_alone, double deadline_ms)
{
    return counter_wait(&self->finished, work->turn, spin_ms(self, is_alone ? LONE_GPU_SPIN_MS : GPU_SPIN_MS),
                        deadline_ms);
}
