/* Rank 0's side of giving the others its scene. Each step goes to all of them before any answer is awaited, so that
 * they read and load at the same time. */
#include "engine/engine.h"

#include "remote/file_mirror.h"
#include "scene/asset_message.h"

#include <stdlib.h>

typedef struct sharing {
    plait_engine *engine;
    int rank_count;
    message notice; /* for every rank */
    message both;
    index_list *lacking; /* by rank */
    bool *is_asked;
} sharing;

static void begin_notice(sharing *self, message_kind kind)
{
    message_begin(&self->notice, kind);
    PASS(&self->notice, self->engine->scene_number);
}

static bool send_notice(sharing *self, int rank, plait_error *error)
{
    rank_conduit line = cluster_conduit(self->engine->cluster, rank, CONTROL_PORT);
    self->both.bytes.count = 0;
    self->both.broken = false;
    self->is_asked[rank] = message_check(&self->notice, error) &&
                           array_append(&self->both.bytes, self->notice.bytes.items, self->notice.bytes.count, error) &&
                           conduit_send(&line.public, &self->both, error);
    return self->is_asked[rank];
}

static bool send_to_all(sharing *self, plait_error *error)
{
    for (int rank = 1; rank < self->rank_count; rank++)
        if (!send_notice(self, rank, error))
            return false;
    return true;
}

/* Every one is taken, even after a failure, or it would pass for the answer to the next question. */
static bool await_answers(sharing *self, bool done, bool lists_files, plait_error *error)
{
    plait_engine *engine = self->engine;
    for (int rank = 1; rank < self->rank_count; rank++) {
        plait_error cause;
        receipt got =
            self->is_asked[rank] ? cluster_await_outcome(engine->cluster, rank, &self->both, &cause) : RECEIVED;
        if (got == RECEIVED && self->is_asked[rank] && lists_files)
            PASS_ARRAY(&self->both, &self->lacking[rank]);
        for (int index = 0; got == LOST && index < engine->device_count; index++)
            if (engine->places[index].rank == rank)
                engine_drop(engine, index, cause.message);
        if (got == NOT_YET && done)
            done = fail(error, "%s", cause.message);
        self->is_asked[rank] = false;
    }
    return done;
}

/* A rank lists what it lacks in order, and `next` has how much of each list has been sent. */
static bool send_file(sharing *self, const char *path, uint32_t path_index, size_t *next, plait_error *error)
{
    bool done = true;
    bool is_last = false;
    for (size_t offset = 0; done && !is_last;) {
        bool is_read = false;
        for (int rank = 1; done && rank < self->rank_count; rank++) {
            if (next[rank] == self->lacking[rank].count || self->lacking[rank].items[next[rank]] != path_index)
                continue;
            if (!is_read)
                begin_notice(self, MESSAGE_FILE_PART);
            done = (is_read || file_part_write(&self->notice, path, &offset, &is_last, error)) &&
                   send_notice(self, rank, error);
            is_read = true;
            next[rank] += is_last;
        }
        is_last |= !is_read;
        done = await_answers(self, done, false, error);
    }
    return done;
}

static bool share_files(sharing *self, plait_error *error)
{
    plait_engine *engine = self->engine;
    char *const *paths = engine->scene->files.paths.items + engine->shared_file_count;
    size_t count = engine->scene->files.paths.count - engine->shared_file_count;
    begin_notice(self, MESSAGE_FILES);
    file_list_write(&self->notice, paths, count);
    size_t *next = allocate((size_t)self->rank_count, sizeof *next, error);
    bool done = next && await_answers(self, send_to_all(self, error), true, error);
    for (uint32_t index = 0; done && index < count; index++)
        done = send_file(self, paths[index], index, next, error);
    free(next);
    engine->shared_file_count += done ? count : 0;
    return done;
}

/* Where there is no answer, a rank that can't be reached does not matter. */
static void tell_ranks(const plait_engine *engine, message_kind kind, int asset_index)
{
    message notice = {0};
    for (int rank = 1; engine->scene_number > 0 && rank < engine->cluster->post->rank_count; rank++) {
        rank_conduit line = cluster_conduit(engine->cluster, rank, CONTROL_PORT);
        message_begin(&notice, kind);
        message_pass(&notice, &(int){engine->scene_number}, sizeof(int));
        if (kind == MESSAGE_UNLOAD)
            PASS(&notice, asset_index);
        conduit_send(&line.public, &notice, NULL);
    }
    message_free(&notice);
}

static bool ranks_are_idle(const plait_engine *engine)
{
    for (int index = 0; index < engine->device_count; index++)
        if (engine->places[index].rank > 0 && !worker_wait(engine->main_workers[index], 0.0))
            return false;
    return true;
}

/* An assignment that is on its way may still name an asset, so unloading waits for a frame that finds none. */
static bool share_assets(sharing *self, plait_error *error)
{
    plait_engine *engine = self->engine;
    bool may_unload = ranks_are_idle(engine);
    bool is_settled = true;
    for (size_t index = 0; index < engine->scene->assets.count; index++) {
        const scene_asset *asset = engine->scene->assets.items[index];
        bool is_shared = asset_is_held(&engine->shared_assets, asset);
        if (is_shared && asset->life.retired && may_unload) {
            tell_ranks(engine, MESSAGE_UNLOAD, asset->index);
            asset_holds_remove(&engine->shared_assets, asset);
            continue;
        }
        is_settled &= !is_shared || !asset->life.retired;
        if (is_shared || asset->life.retired || !renderer_travels(asset->renderer) || asset->renderer->retired)
            continue;
        asset_request request = asset_request_for(asset);
        begin_notice(self, MESSAGE_LOAD);
        if (!asset_request_pass(&self->notice, &request, error) ||
            !await_answers(self, send_to_all(self, error), false, error) ||
            !asset_holds_add(&engine->shared_assets, asset, error))
            return false;
    }
    engine->shared_change_count = is_settled ? engine->scene->asset_change_count : engine->shared_change_count;
    return true;
}

bool engine_share_scene(plait_engine *engine, plait_error *error)
{
    if (!engine->cluster || engine->shared_change_count == engine->scene->asset_change_count)
        return true;
    size_t count = (size_t)engine->cluster->post->rank_count;
    sharing self = {engine, (int)count, .lacking = allocate(count, sizeof *self.lacking, error),
                    .is_asked = allocate(count, sizeof *self.is_asked, error)};
    bool has_new_files = engine->scene->files.paths.count > engine->shared_file_count;
    bool done =
        self.lacking && self.is_asked && (!has_new_files || share_files(&self, error)) && share_assets(&self, error);
    for (size_t rank = 0; self.lacking && rank < count; rank++)
        free(self.lacking[rank].items);
    free(self.lacking);
    free(self.is_asked);
    message_free(&self.notice);
    message_free(&self.both);
    return done;
}

void engine_end_shared_scene(plait_engine *engine)
{
    tell_ranks(engine, MESSAGE_END_SCENE, -1);
    asset_holds_free(&engine->shared_assets);
}
