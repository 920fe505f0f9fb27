#include "serve/serve_child.h"

#include "base/thread_pool.h"
#include "check/isolated_check.h"
#include "device/device_list.h"
#include "engine/remote_child.h"
#include "remote/child.h"
#include "serve/server.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

typedef struct child_state {
    socket_conduit parent;
    script_opener *open_script;
    const char *script_renderer;
    replica assets;
    const scene_asset *last_loaded;
    char notes[2048];

    device_list devices; /* the one that it draws on, and then the host */
    server drawing;
    shared_block blocks[SLOT_COUNT];
    shared_block frame;
    message request;
    message answer;
} child_state;

static void keep_note(void *user, const char *text)
{
    child_state *self = user;
    size_t length = strlen(self->notes);
    if (length + strlen(text) + 1 < sizeof self->notes)
        snprintf(self->notes + length, sizeof self->notes - length, "%s\n", text);
}

static const scene_asset *load_asset(child_state *self, plait_error *error)
{
    asset_request request = {0};
    if (!asset_request_pass(&self->request, &request, error))
        return NULL;
    if (chdir(request.working_folder) != 0) {
        error_set(error, false, "%s: %s", request.working_folder, strerror(errno));
        return NULL;
    }
    plait_element_desc *element = &request.element;
    if (element->python && self->open_script) {
        if (!self->script_renderer)
            self->script_renderer = self->open_script(element->renderer, element->file, element->options, error);
        if (!self->script_renderer)
            return NULL;
        *element = (plait_element_desc){.renderer = self->script_renderer};
    }
    return replica_load(&self->assets, &request, error);
}

static void answer_load(child_state *self)
{
    plait_error error;
    self->notes[0] = '\0';
    const scene_asset *asset = self->last_loaded = load_asset(self, &error);
    message_begin_outcome(&self->answer, asset ? NULL : &error);
    const plait_renderer *renderer = asset ? &asset->renderer->callbacks : NULL;
    if (asset)
        asset_facts_pass(&self->answer,
                         &(asset_facts){renderer->name, renderer->flags, renderer->margin, asset->loaded, self->notes});
}

static void unload_asset(child_state *self)
{
    int index;
    PASS(&self->request, index);
    replica_unload(&self->assets, index);
    self->last_loaded = NULL;
    if (self->drawing.runner)
        worker_tidy(self->drawing.runner);
}

static bool open_device(child_state *self, plait_error *error)
{
    child_device wanted;
    if (!message_pass_release(&self->request, error))
        return false;
    PASS(&self->request, wanted);
    message_expect_flag(&self->request, &wanted.is_partition);
    message_expect_flag(&self->request, &wanted.shares_gpu);
    self->request.broken |=
        wanted.units < 1 || (wanted.shares_gpu && wanted.kind != PLAIT_DEVICE_CUDA) || self->devices.count > 0;
    if (!message_check(&self->request, error))
        return false;
    char text[32] = "cuda:0";
    if (wanted.is_partition)
        snprintf(text, sizeof text, "cuda:0/%d+", wanted.units);
    bool is_gpu = wanted.kind == PLAIT_DEVICE_CUDA;
    if (!(is_gpu ? device_list_open(text, NULL, &self->devices, error)
                 : device_list_add_threads(&self->devices, "cpu", wanted.units, error)) ||
        !device_list_add_threads(&self->devices, "host", 1, error))
        return false;
    self->parent.spin_ms = is_gpu ? GPU_SPIN_MS : 0.0;
    worker_desc desc = {.device = self->devices.items[0],
                        .display = self->devices.items[!wanted.shares_gpu],
                        .always_sends = !wanted.shares_gpu};
    self->drawing.runner = worker_create(&desc, error);
    return self->drawing.runner != NULL;
}

static bool follow_frame(child_state *self, assignment *work, plait_error *error)
{
    child_frame frame;
    PASS(&self->request, frame);
    message_expect_flag(&self->request, &frame.offer.on_gpu);
    self->request.broken |= (unsigned)frame.view_count > PLAIT_MAX_VIEWS ||
                            (frame.view_count > 0 && (worker_sends(self->drawing.runner) || !frame.offer.on_gpu ||
                                                      (unsigned)frame.format > PLAIT_FORMAT_FLOAT));
    if (!message_check(&self->request, error))
        return false;
    self->frame.user = self->drawing.runner->device;
    if (frame.view_count > 0 && !shared_block_follow(&self->frame, -1, &frame.offer, error))
        return false;
    memset(work->frame, 0, sizeof work->frame);
    for (int view = 0; view < frame.view_count; view++)
        work->frame[view] = image_at(self->frame.memory + frame.offsets[view], frame.rects[view], frame.format);
    return true;
}

static void answer_draw(child_state *self)
{
    worker *runner = self->drawing.runner;
    int slot;
    shared_offer offer;
    plait_error error;
    message_expect_seal(&self->request);
    PASS(&self->request, slot);
    PASS(&self->request, offer);
    message_expect_flag(&self->request, &offer.on_gpu);
    self->request.broken |= (unsigned)slot >= SLOT_COUNT || offer.on_gpu == worker_sends(runner);
    slot = self->request.broken ? 0 : slot;
    assignment *work = &runner->slots[slot];
    shared_block *block = &self->blocks[slot];
    block->user = runner->device;
    if (!message_check(&self->request, &error) ||
        !shared_block_follow(block, CHILD_SOCKET + 1 + slot, &offer, &error) || !follow_frame(self, work, &error)) {
        server_refuse(work, &error, &self->answer);
        return;
    }
    shared_block_lend(block, offer.on_gpu ? &work->images : &work->sent.mailbox);
    server_draw(&self->drawing, &self->request, work, &self->answer);
}

static bool serve(child_state *self, plait_error *error)
{
    conduit *parent = &self->parent.public;
    while (parent->receive(parent, &self->request, INFINITY, error) == RECEIVED) {
        message_kind kind = message_open(&self->request);
        if (kind == MESSAGE_UNLOAD) {
            unload_asset(self);
            continue;
        }
        if (kind == MESSAGE_LOAD)
            answer_load(self);
        else if (kind == MESSAGE_OPEN)
            message_begin_outcome(&self->answer, open_device(self, error) ? NULL : error);
        else if (kind == MESSAGE_DRAW && self->drawing.runner)
            answer_draw(self);
        else if (kind == MESSAGE_CHECK && self->last_loaded)
            answer_check(self->assets.scene, self->last_loaded, &self->request, &self->answer);
        else
            return true;
        if (!conduit_send(parent, &self->answer, error))
            break;
    }
    /* plait has gone, and there is no one to tell. */
    return true;
}

bool plait_serve_as_child(plait_scene *scene, script_opener *open_script, plait_error *error)
{
    child_state self = {socket_conduit_on(CHILD_SOCKET), open_script};
    replica_init(&self.assets, scene);
    self.drawing.reader.assets = &self.assets;
    scene->notes = (plait_notes){keep_note, &self};
    bool done = child_follow_parent(error) && serve(&self, error);
    scene->notes = (plait_notes){0};
    server_free(&self.drawing);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        shared_block_release(&self.blocks[slot]);
    shared_block_release(&self.frame);
    device_list_close(&self.devices);
    replica_free(&self.assets);
    message_free(&self.request);
    message_free(&self.answer);
    return done;
}
