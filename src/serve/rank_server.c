#include "serve/rank_server.h"

#include "base/thread_pool.h"
#include "engine/remote_child.h"

#include <stdlib.h>

struct rank_server {
    rank_conduit line;
    server drawing;
    const device *hardware;
    rank_mailboxes shared;
    pthread_t thread;
    message request;
    message answer;
    message pixels; /* the worker's thread writes this one */
};

static bool send_pixels(void *user, const link_buffers *sent, size_t offset, size_t bytes, plait_error *error)
{
    rank_server *self = user;
    pixels_header header = {sent->mailbox.bytes, offset, bytes};
    bytes = self->shared.is_in_use ? 0 : bytes;
    const void *pixels = sent->mailbox.memory + offset;
    message_begin(&self->pixels, MESSAGE_PIXELS);
    PASS(&self->pixels, header);
    message_pass_block(&self->pixels, &pixels, &bytes);
    return conduit_send(&self->line.public, &self->pixels, error);
}

static void *serve(void *context)
{
    rank_server *self = context;
    conduit *line = &self->line.public;
    assignment *work = &self->drawing.runner->slots[0];
    plait_error error;
    while (line->receive(line, &self->request, INFINITY, NULL) == RECEIVED &&
           message_open(&self->request) == MESSAGE_DRAW) {
        message_expect_seal(&self->request);
        if (rank_mailboxes_follow(&self->shared, self->hardware, work, &self->request, &error))
            server_draw(&self->drawing, &self->request, work, &self->answer);
        else
            server_refuse(work, &error, &self->answer);
        if (conduit_send(line, &self->answer, &error))
            continue;
        server_refuse(work, &error, &self->answer);
        conduit_send(line, &self->answer, NULL);
    }
    return NULL;
}

rank_server *rank_server_start(const plait_cluster *cluster, replica *assets, const device *hardware,
                               const device *host, rank_device wanted, bool *shares_memory, plait_error *error)
{
    rank_server *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->line = cluster_conduit(cluster, 0, wanted.port);
    self->drawing.reader.assets = assets;
    self->hardware = hardware;
    *shares_memory =
        wanted.may_share && cluster->post->first_on_machine == 0 && rank_mailboxes_open(&self->shared, &wanted.files);
    worker_desc desc = {.device = wanted.is_child ? host : hardware,
                        .on_own_lane = true,
                        .display = host,
                        .always_sends = true,
                        .remote = wanted.is_child ? remote_child_create(hardware, host, true, error) : NULL,
                        .outlet = {send_pixels, self},
                        .cluster = cluster};
    self->drawing.runner = desc.remote || !wanted.is_child ? worker_create(&desc, error) : NULL;
    if (self->drawing.runner && thread_start(&self->thread, serve, self, "serving rank 0", error))
        return self;
    server_free(&self->drawing);
    rank_mailboxes_close(&self->shared);
    free(self);
    return NULL;
}

void rank_server_tidy(rank_server *self)
{
    worker_tidy(self->drawing.runner);
}

void rank_server_end(rank_server *self)
{
    if (self->drawing.runner->remote)
        self->drawing.runner->remote->give_up = true;
    pthread_join(self->thread, NULL);
    server_free(&self->drawing);
    rank_mailboxes_close(&self->shared);
    message_free(&self->request);
    message_free(&self->answer);
    message_free(&self->pixels);
    free(self);
}
