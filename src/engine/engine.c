/* Making and ending an engine, and its workers. */
#include "engine/engine.h"

#include "base/thread_pool.h"

#include <stdlib.h>

static worker *add_worker(plait_engine *engine, int device_index, bool on_own_lane, remote *far, plait_error *error)
{
    worker_desc desc = {engine->devices.items[device_index],
                        device_index,
                        on_own_lane,
                        engine->devices.items[0],
                        engine_bus(engine),
                        &engine->notes,
                        .always_sends = far != NULL,
                        .remote = far,
                        .cluster = engine->cluster};
    worker *next = worker_create(&desc, error);
    if (!next || array_push(&engine->workers, next, error))
        return next;
    worker_destroy(next);
    return NULL;
}

bool engine_adopt_device(plait_engine *engine, remote *far, device_place place, plait_error *error)
{
    int index = engine->device_count;
    worker *next = engine->main_workers[index] = add_worker(engine, index, false, far, error);
    if (!next)
        return false;
    engine->places[index] = place;
    engine->spare_cpu = !far && device_is_cpu(next->device) ? index : engine->spare_cpu;
    const char *link = place.rank ? "mpi" : far ? "shared" : link_name(&next->link);
    engine->device_reports[index] = (plait_device_report){
        .name = next->device->name, .link = link, .host = place.isolated_layer >= 0 ? place.host : index};
    engine->device_count++;
    return true;
}

static bool start_workers(plait_engine *engine, plait_error *error)
{
    while (engine->device_count < engine->devices.count)
        if (!engine_adopt_device(engine, NULL, (device_place){.isolated_layer = -1}, error))
            return false;
    return true;
}

bool engine_add_cpu(plait_engine *engine, plait_error *error)
{
    return device_list_add_cpu(&engine->devices, error) && start_workers(engine, error);
}

bool engine_has_errand(const plait_engine *engine, const worker *runner)
{
    for (size_t index = 0; index < engine->errands.count; index++)
        if (engine->errands.items[index].runner == runner)
            return true;
    return false;
}

bool engine_spare_worker(plait_engine *engine, worker **spare, plait_error *error)
{
    for (size_t index = 0; index < engine->workers.count; index++) {
        *spare = engine->workers.items[index];
        if ((*spare)->device_index == 0 && *spare != engine->main_workers[0] && !engine_has_errand(engine, *spare))
            return true;
    }
    bool has_room = engine->workers.count < (size_t)engine->device_count + MOST_SPARE_WORKERS;
    *spare = has_room ? add_worker(engine, 0, true, NULL, error) : NULL;
    return *spare || !has_room;
}

void engine_tidy(plait_engine *engine)
{
    if (engine->tidied_change_count == engine->scene->asset_change_count)
        return;
    engine->tidied_change_count = engine->scene->asset_change_count;
    for (size_t index = 0; index < engine->workers.count; index++)
        worker_tidy(engine->workers.items[index]);
}

flight *engine_flight(plait_engine *engine, int index, plait_error *error)
{
    if (!array_extend(&engine->flights, (size_t)index + 1, error))
        return NULL;
    if (!engine->flights.items[index])
        engine->flights.items[index] = allocate(1, sizeof(flight), error);
    return engine->flights.items[index];
}

static bool check_settings(plait_engine *engine, const plait_engine_desc *desc, plait_error *error)
{
    static const char *const onloads[] = {"auto", "layer", "post", "shadows", "own-rate", "rows", NULL};
    plait_error unknown;
    int split = desc->split ? find_word("split", desc->split, split_names, &unknown) : SPLIT_AUTO;
    int onload = desc->onload ? find_word("way to onload", desc->onload, onloads, &unknown) : ONLOAD_AUTO;
    if (split < 0 || onload < 0)
        return fail_argument(error, "%s", unknown.message);
    if (!desc->scene)
        return fail_argument(error, "an engine needs a scene");
    if ((unsigned)desc->format > PLAIT_FORMAT_FLOAT)
        return fail_argument(error, "`format` is not a plait_format");
    if (!(desc->link_gb_per_s >= 0.0 && desc->feedback_gain >= 0.0f && desc->feedback_gain <= 1.0f))
        return fail_argument(error, "a link's speed can't be negative, and a gain is from 0 to 1");
    if (!(desc->rank_timeout == 0.0 || desc->rank_timeout >= 0.5))
        return fail_argument(error, "a rank must be given at least 0.5 s to answer");
    engine->scene = desc->scene;
    engine->cluster = desc->cluster;
    engine->notes = desc->notes;
    engine->tuning = desc->tuning;
    engine->bus.bytes_per_ms = desc->link_gb_per_s * 1e6;
    engine->format = desc->format;
    engine->onload = (onload_kind)onload;
    engine->planner.split = onload == ONLOAD_ROWS && split == SPLIT_AUTO ? SPLIT_FEEDBACK : (split_kind)split;
    engine->planner.feedback_gain = desc->feedback_gain;
    engine->landed = -1;
    engine->first_reserved = PLAIT_MAX_DEVICES;
    return true;
}

static bool start(plait_engine *engine, const plait_engine_desc *desc, plait_error *error)
{
    transport *post = desc->cluster ? desc->cluster->post : NULL;
    machine_share share = post ? (machine_share){post->place_on_machine, post->count_on_machine} : WHOLE_MACHINE;
    if (!check_settings(engine, desc, error) ||
        !device_list_open_share(desc->devices, share, &desc->notes, &engine->devices, error))
        return false;
    if (post && desc->rank_timeout > 0.0)
        post->silence_ms = 1e3 * desc->rank_timeout;
    /* The other devices are idle while a frame is composited, so a CPU takes every core for it. */
    const device *first = engine->devices.items[0];
    engine->painter.display = engine->display =
        device_open_lane(first, device_is_cpu(first) ? core_count() : 1, true, error);
    if (!engine->display || !start_workers(engine, error) || (post && !engine_add_ranks(engine, error)))
        return false;
    engine->strip_count = engine->planner.split == SPLIT_AUTO ? strips_for_devices(engine->device_count) : 1;
    return engine->onload == ONLOAD_AUTO || engine->spare_cpu ||
           fail_argument(error, "onloading needs a CPU beside the display device, as in cuda:0,cpu");
}

plait_engine *plait_engine_create(const plait_engine_desc *desc, plait_error *error)
{
    plait_engine *engine = allocate(1, sizeof *engine, error);
    if (!engine || start(engine, desc, error))
        return engine;
    plait_engine_destroy(engine);
    return NULL;
}

void plait_engine_finish(plait_engine *engine)
{
    for (size_t index = 0; index < engine->workers.count; index++)
        worker_wait(engine->workers.items[index], INFINITY);
}

static void free_flight(flight *old)
{
    if (!old)
        return;
    relay_destroy(old->relay);
    free(old->devices.items);
    free(old->parts.items);
    free(old->crew.items);
    free(old->pieces.items);
    free(old);
}

void plait_engine_destroy(plait_engine *engine)
{
    if (!engine)
        return;
    /* A child that hangs is not waited for. */
    for (int index = 0; index < engine->device_count; index++)
        if (engine->main_workers[index]->remote)
            engine->main_workers[index]->remote->give_up = true;
    plait_engine_finish(engine);
    for (size_t index = 0; index < engine->workers.count; index++)
        worker_destroy(engine->workers.items[index]);
    engine_end_shared_scene(engine);
    for (size_t index = 0; index < engine->flights.count; index++)
        free_flight(engine->flights.items[index]);
    for (size_t index = 0; index < engine->layers.count; index++) {
        held_picture_free(&engine->layers.items[index].held);
        free(engine->layers.items[index].failure);
    }
    held_picture_free(&engine->last_flight);
    painter_free(&engine->painter);
    finishing_free(engine);
    shadows_free(&engine->shadows);
    buffer_release(&engine->frame.memory);
    device_close(engine->display);
    device_list_close(&engine->devices);
    for (int set = 0; set < SET_COUNT; set++)
        frame_layout_free(&engine->layouts[set]);
    stage_model_free(&engine->pipeline.model);
    planner_free(&engine->planner);
    void *lists[] = {engine->workers.items,       engine->layers.items,    engine->layer_sets.items,
                     engine->layer_counts.items,  engine->plan.jobs.items, engine->timings.items,
                     engine->flights.items,       engine->errands.items,   engine->stale_pieces.items,
                     engine->layer_reports.items, engine->spans.items,     engine->pipeline.elements.items};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    free(engine);
}
