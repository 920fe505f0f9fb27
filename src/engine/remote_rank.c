#include "engine/remote_rank.h"

#include "base/clock.h"
#include "engine/assignment_message.h"
#include "engine/result_message.h"

#include <stdlib.h>

#define GIVE_UP_CHECK_MS 100.0

typedef struct remote_rank {
    remote public;
    rank_conduit line;
    message both;
    rank_mailboxes shared;
    const plait_environment *environment;
} remote_rank;

static bool take_pixels(remote_rank *self, worker *runner, plait_error *error)
{
    link_buffers *sent = &runner->work->sent;
    pixels_header header;
    const void *pixels;
    size_t bytes;
    PASS(&self->both, header);
    message_pass_block(&self->both, &pixels, &bytes);
    self->both.broken |= header.offset > header.room || header.bytes > header.room - header.offset ||
                         bytes != (sent->mailbox.is_borrowed ? 0 : header.bytes);
    if (!message_check(&self->both, error) || !link_reserve(&runner->link, sent, header.room, error))
        return false;
    memcpy(sent->mailbox.memory + header.offset, pixels, bytes);
    return link_fetch(&runner->link, sent, header.offset, header.bytes, error);
}

/* Any failure here is the device's. */
static bool await_result(remote_rank *self, worker *runner, plait_error *error)
{
    conduit *line = &self->line.public;
    while (!self->public.give_up) {
        receipt got = line->receive(line, &self->both, clock_ms() + GIVE_UP_CHECK_MS, error);
        if (got == NOT_YET)
            continue;
        if (got == LOST)
            return false;
        if (message_open(&self->both) != MESSAGE_PIXELS)
            return link_finish(&runner->link, error);
        if (!take_pixels(self, runner, error))
            return false;
    }
    return fail(error, "the engine has ended");
}

/* Rank 0 can't see which of the layers is being drawn, and those that are not plait's own are the ones to hang. */
static int suspect_layer(const assignment *work)
{
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++)
        if (!next->source->renderer->is_built_in || next->source->is_isolated)
            return next->layer;
    return -1;
}

static bool run(remote *public, worker *runner, plait_error *error)
{
    remote_rank *self = (remote_rank *)public;
    assignment *work = runner->work;
    runner->loading = !runner->warm_renderer;
    runner->current_layer = suspect_layer(work);
    double start_ms = clock_ms();
    /* How much an owner of rows will send is not known here. */
    int slot = public->shares_memory && work->owners.count == 0 ? (int)(work - runner->slots) : NOT_SHARED;
    message_begin(&self->both, MESSAGE_DRAW);
    if (!rank_mailboxes_offer(&self->shared, runner, slot, &self->both, error)) {
        work->device_failed = true;
        return false;
    }
    assignment_write(&self->both, work, &self->environment);
    work->device_failed = !conduit_send(&self->line.public, &self->both, error) || !await_result(self, runner, error);
    if (work->device_failed ||
        !result_read(&self->both, runner, (result_frame){start_ms, link_arrival(&work->sent), work->sent.mailbox.bytes},
                     error))
        return false;
    for (shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++)
        sent->arrival_ms = sent->end_piece > sent->first_piece ? clock_ms() : sent->pack_end_ms;
    return true;
}

static void destroy(remote *public)
{
    remote_rank *self = (remote_rank *)public;
    message_begin(&self->both, MESSAGE_CLOSE);
    conduit_send(&self->line.public, &self->both, NULL);
    message_free(&self->both);
    rank_mailboxes_close(&self->shared);
    free(self);
}

remote *remote_rank_create(const plait_cluster *cluster, int rank, rank_device wanted, plait_error *error)
{
    remote_rank *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (remote_rank){.public = {run, destroy}, .line = cluster_conduit(cluster, rank, wanted.port)};
    rank_conduit control = cluster_conduit(cluster, rank, CONTROL_PORT);
    wanted.may_share = wanted.may_share && rank_mailboxes_create(&self->shared, &wanted.files);
    message_begin(&self->both, MESSAGE_OPEN);
    PASS(&self->both, wanted.scene_number);
    PASS(&self->both, wanted);
    receipt got = conduit_send(&control.public, &self->both, error)
                      ? cluster_await_outcome(cluster, rank, &self->both, error)
                      : NOT_YET;
    if (got == RECEIVED)
        PASS_FLAG(&self->both, self->public.shares_memory);
    self->public.shares_memory &= wanted.may_share;
    if (!self->public.shares_memory)
        rank_mailboxes_close(&self->shared);
    if (got != NOT_YET)
        return &self->public;
    destroy(&self->public);
    return NULL;
}
