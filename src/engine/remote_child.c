#include "engine/remote_child.h"

#include "base/clock.h"
#include "engine/assignment_message.h"
#include "engine/result_message.h"
#include "scene/asset_life.h"
#include "scene/guest.h"
#include "scene/plugin.h"

#include <stdlib.h>

#define DEFAULT_TIMEOUT_MS 60000.0
/* Someone is watching a live frame, so a hang there is judged by what the renderer has taken before. */
#define LEAST_LIVE_TIMEOUT_MS 2000.0
#define LIVE_TIMEOUT_FACTOR 4.0

_Static_assert(SLOT_COUNT == CHILD_MEMORY_COUNT, "each slot has a memory file");

typedef struct remote_child {
    remote public;
    child_device device;
    int ordinal;
    bool is_linked;    /* its host's layers cross a link, so its own do too */
    double timeout_ms; /* of the assignment in hand; 0 for the default */
    message both;
    shared_block blocks[SLOT_COUNT];
    bool is_stale[SLOT_COUNT]; /* the block is an earlier child's file */
    child_frame frame;
    const void *frame_memory; /* that its handle is for */

    child *process;
    const scene_renderer *renderer; /* that it was started for */
    asset_holds assets;             /* that it has loaded */
    const plait_environment *environment;
    bool has_drawn;
    double live_timeout_ms;
} remote_child;

static bool ask(remote_child *self, double timeout_ms, plait_error *error)
{
    if (!child_ask(self->process, &self->both, timeout_ms, &self->public.give_up, error))
        return false;
    message_open(&self->both);
    return true;
}

static void end_process(remote_child *self)
{
    child_end(self->process);
    self->process = NULL;
    asset_holds_free(&self->assets);
}

static bool start(remote_child *self, const scene_renderer *renderer, plait_error *error)
{
    end_process(self);
    self->renderer = renderer;
    self->environment = NULL;
    self->has_drawn = false;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        self->is_stale[slot] = !self->device.shares_gpu;
    self->process = guest_take_child(renderer->plugin ? renderer->plugin->guest : NULL, self->ordinal, error);
    if (!self->process)
        return false;
    self->process->socket.spin_ms = self->public.is_gpu ? GPU_SPIN_MS : 0.0;
    message_begin(&self->both, MESSAGE_OPEN);
    message_pass_release(&self->both, NULL);
    PASS(&self->both, self->device);
    if (ask(self, fmax(self->timeout_ms, CHILD_LEAST_LOADING_MS), error) && message_read_outcome(&self->both, error))
        return true;
    child_kill(self->process);
    return false;
}

static bool provide_assets(remote_child *self, const assignment *work, plait_error *error)
{
    for (size_t index = 0; index < work->sources.count; index++) {
        const scene_asset *asset = work->sources.items[index].asset;
        if (!asset || asset_is_held(&self->assets, asset))
            continue;
        asset_request request = asset_request_for(asset);
        asset_facts facts;
        request.element.timeout = (float)(self->timeout_ms / 1e3);
        if (!child_load(self->process, request, &self->both, &self->public.give_up, &facts, error) ||
            !asset_holds_add(&self->assets, asset, error))
            return false;
        self->has_drawn = false;
    }
    return true;
}

static bool reserve_block(remote_child *self, const worker *runner, int slot, plait_error *error)
{
    assignment *work = runner->work;
    shared_block *block = &self->blocks[slot];
    if (self->is_stale[slot])
        shared_block_release(block);
    self->is_stale[slot] = false;
    block->user = runner->link.receiver;
    block->offer.on_gpu = self->device.shares_gpu;
    size_t bytes = assignment_sent_bytes(work);
    if (!shared_block_reserve(block, self->process->memory_files[slot], bytes, error))
        return false;
    shared_block_lend(block, &work->sent.mailbox);
    return self->device.shares_gpu || link_reserve(&runner->link, &work->sent, bytes, error);
}

static bool offer_frame(remote_child *self, const worker *runner, plait_error *error)
{
    const assignment *work = runner->work;
    const frame_setup *setup = &work->views.setups[SET_FULL];
    child_frame *frame = &self->frame;
    char *memory = work->frame[0].color;
    frame->view_count = 0;
    frame->format = setup->format;
    for (size_t index = 0; index < work->tasks.count; index++)
        frame->view_count = work->tasks.items[index].into_frame ? setup->view_count : frame->view_count;
    for (int view = 0; view < frame->view_count; view++) {
        frame->rects[view] = work->frame[view].rect;
        frame->offsets[view] = (size_t)((const char *)work->frame[view].color - memory);
    }
    if (frame->view_count == 0 || self->frame_memory == memory)
        return true;
    bool done = shared_offer_of(runner->link.receiver, memory, &frame->offer, error);
    self->frame_memory = done ? memory : NULL;
    return done;
}

static bool await_drawing(remote_child *self, bool live, plait_error *error)
{
    double timeout_ms = self->timeout_ms > 0.0    ? self->timeout_ms
                        : live && self->has_drawn ? fmin(self->live_timeout_ms, DEFAULT_TIMEOUT_MS)
                                                  : DEFAULT_TIMEOUT_MS;
    double start_ms = clock_ms();
    bool done = ask(self, timeout_ms, error);
    double taken_ms = clock_ms() - start_ms;
    /* One that was only slow gets longer the next time. */
    self->live_timeout_ms = fmax(self->live_timeout_ms, (done ? LIVE_TIMEOUT_FACTOR : 1.5) * taken_ms);
    return done;
}

static bool bring_in(const remote_child *self, worker *runner, plait_error *error)
{
    assignment *work = runner->work;
    if (!self->is_linked)
        work->shipments.count = 0;
    for (shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++)
        if (!link_fetch(&runner->link, &work->sent, sent->mailbox_offset, sent->bytes, error) ||
            !worker_let_out(runner, sent, error))
            return false;
    if (work->shipments.count > 0 && !link_finish(&runner->link, error))
        return false;
    for (size_t index = 0; index < work->shipments.count; index++)
        work->shipments.items[index].arrival_ms = clock_ms();
    return true;
}

static bool draw(remote_child *self, worker *runner, plait_error *error)
{
    assignment *work = runner->work;
    const scene_layer *layer = work->tasks.items[0].source;
    int slot = (int)(work - runner->slots);
    bool is_running = self->process && self->process->process && self->renderer == layer->renderer;
    self->timeout_ms = 1e3 * work->tasks.items[0].timeout;
    runner->loading = !is_running || !self->has_drawn;
    if ((!is_running && !start(self, layer->renderer, error)) || !provide_assets(self, work, error) ||
        !reserve_block(self, runner, slot, error) || !offer_frame(self, runner, error))
        return fail_in(error, "%s", layer->label);
    shared_block *block = &self->blocks[slot];
    result_frame frame = {clock_ms(), link_arrival(&work->sent), assignment_sent_bytes(work)};
    message_begin(&self->both, MESSAGE_DRAW);
    PASS(&self->both, slot);
    PASS(&self->both, block->offer);
    PASS(&self->both, self->frame);
    assignment_write(&self->both, work, &self->environment);
    bool has_answered = await_drawing(self, work->views.setups[SET_FULL].live, error);
    shared_block_drop_outgrown(block);
    if (!has_answered)
        return fail_in(error, "%s", layer->label);
    bool done = result_read(&self->both, runner, frame, error);
    /* A kernel's fault spoils the child's CUDA context, and no other. */
    if (work->device_failed || self->both.broken)
        child_kill(self->process);
    if (!done && work->failed_layer < 0)
        error_prefix(error, "%s", layer->label);
    work->cold |= !self->has_drawn;
    self->has_drawn |= done;
    return done && bring_in(self, runner, error);
}

static bool run(remote *public, worker *runner, plait_error *error)
{
    assignment *work = runner->work;
    int layer = work->tasks.items[0].layer;
    runner->current_layer = layer;
    bool done = draw((remote_child *)public, runner, error);
    work->device_failed = work->cancelled = false;
    work->failed_layer = done ? -1 : layer;
    return done;
}

/* A child with nothing left to draw is ended, which gives back all that its renderer took. */
static void drop_retired(remote *public, worker *runner)
{
    remote_child *self = (remote_child *)public;
    bool is_needed = self->assets.count == 0;
    for (int index = 0; index < (int)self->assets.count; index++) {
        const scene_asset *asset = self->assets.items[index];
        if (!asset || !asset->life.retired) {
            is_needed |= asset != NULL;
            continue;
        }
        message_begin(&self->both, MESSAGE_UNLOAD);
        PASS(&self->both, index);
        if (self->process->process && !conduit_send(&self->process->socket.public, &self->both, NULL))
            child_kill(self->process);
        asset_holds_remove(&self->assets, asset);
    }
    if (is_needed)
        return;
    runner->warm_renderer = NULL;
    end_process(self);
}

static void destroy(remote *public)
{
    remote_child *self = (remote_child *)public;
    end_process(self);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        shared_block_release(&self->blocks[slot]);
    message_free(&self->both);
    free(self);
}

remote *remote_child_create(const device *host, const device *display, bool is_linked, plait_error *error)
{
    remote_child *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    bool is_gpu = !device_is_cpu(host);
    *self = (remote_child){
        .public = {run, destroy, drop_retired, .is_gpu = is_gpu, .reaches_frame = is_gpu && host == display},
        .device = {host->public.kind, device_units(host), host->is_partition, is_gpu && host == display},
        .ordinal = is_gpu ? host->public.cuda_ordinal : 0,
        .is_linked = is_linked,
        .live_timeout_ms = LEAST_LIVE_TIMEOUT_MS};
    return &self->public;
}
