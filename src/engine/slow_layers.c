/* Layers that can't keep up, or have failed, run beside the flights at their own rate, and are shown reprojected.
 *
 * A renderer whose cost is mostly fixed gains nothing from bands, so its whole frames go to the devices by turns: those
 * that the flights can spare, or else another queue of the display device. */
#include "engine/engine.h"

#include "base/clock.h"

#include <stdlib.h>

#define SHORTEST_RETRY_MS 50.0
#define LONGEST_RETRY_MS 8000.0
#define FIRST_TRIAL_WAIT_MS 1000.0
#define LONGEST_TRIAL_WAIT_MS 30000.0
#define REFINED_MS 1000.0f
/* Shares of the budget: what the flights may need of the devices left to them, and what lets a layer rejoin them. */
#define FLIGHT_SHARE 0.55f
#define QUICK_SHARE 0.7

enum {
    QUICK_FRAMES = 3
};

float layer_held_quality(const plait_engine *engine, int layer)
{
    float locked = engine->layers.items[layer].locked_quality;
    return locked > 0.0f ? locked : engine->held_quality;
}

static bool is_held_slow(const plait_engine *engine, int layer)
{
    return engine->onload == ONLOAD_OWN_RATE && is_onloaded(engine, layer);
}

static bool is_quick(const plait_engine *engine, const layer_state *state)
{
    return !is_held_slow(engine, (int)(state - engine->layers.items)) &&
           (state->quick_count >= QUICK_FRAMES || state->quick_at_least_quality);
}

bool slow_layers_await_flight(const plait_engine *engine)
{
    for (const layer_state *state = engine->layers.items; state < engine->layers.items + engine->layers.count; state++)
        if (state->slow && state->shown && is_quick(engine, state))
            return true;
    return false;
}

static bool is_slow_piece(const plait_engine *engine, const layer_piece *piece)
{
    return engine->layers.items[piece->order / 2].slow;
}

bool slow_layers_leave_flight(const plait_engine *engine, flight *landed, plait_error *error)
{
    bool any = false;
    if (landed->is_merged)
        return true;
    for (size_t index = 0; index < landed->pieces.count; index++)
        any |= is_slow_piece(engine, &landed->pieces.items[index]);
    if (any && !flight_separate_layers(engine, landed, error))
        return false;
    size_t kept = 0;
    for (size_t index = 0; index < landed->pieces.count; index++)
        if (!is_slow_piece(engine, &landed->pieces.items[index]))
            landed->pieces.items[kept++] = landed->pieces.items[index];
    landed->pieces.count = kept;
    return true;
}

bool slow_layer_begin(plait_engine *engine, int layer, plait_error *error)
{
    layer_state *state = &engine->layers.items[layer];
    if (state->slow)
        return true;
    state->slow = true;
    /* One that was only rejoining is in no flight that has landed, and still has its picture. */
    state->held.valid &= state->rejoining;
    state->time_ms = 0.0f;
    state->quick_count = 0;
    state->next_trial_ms = 0.0;
    state->trial_wait_ms = FIRST_TRIAL_WAIT_MS;
    flight *last = landed_flight(engine);
    if (!last || last->is_merged || state->rejoining)
        return true;
    engine->last_flight.valid = false;
    return flight_separate_layers(engine, last, error) &&
           painter_hold(&engine->painter, &(painting){&last->views, &last->pieces, layer}, &state->held, error) &&
           slow_layers_leave_flight(engine, last, error);
}

bool slow_layer_fail(plait_engine *engine, int layer, const char *cause, plait_error *error)
{
    layer_state *state = &engine->layers.items[layer];
    if (clock_ms() >= state->next_start_ms)
        state->retry_wait_ms = fmin(fmax(2.0 * state->retry_wait_ms, SHORTEST_RETRY_MS), LONGEST_RETRY_MS);
    state->next_start_ms = clock_ms() + fmax(state->retry_wait_ms, SHORTEST_RETRY_MS);
    state->failed_renderer = engine->scene->layers.items[layer]->renderer;
    state->quick_count = 0;
    if (!state->failure || strcmp(state->failure, cause) != 0) {
        note(&engine->notes, "%s; the rest of the scene goes on", cause);
        free(state->failure);
        state->failure = copy_text(cause, error);
    }
    return state->failure && slow_layer_begin(engine, layer, error);
}

void slow_layer_forget(layer_state *state)
{
    if (state->running_count > 0)
        return;
    held_picture_free(&state->held);
    free(state->failure);
    *state = (layer_state){.hosted_renderer = state->hosted_renderer};
}

static bool take_result(plait_engine *engine, const errand *ended, double budget_ms, bool *fresh, plait_error *error)
{
    const assignment *work = ended->runner->work;
    layer_state *state = ended->layer < 0 ? NULL : &engine->layers.items[ended->layer];
    if (state)
        state->running_count--;
    if (engine_drop_device(engine, ended->runner, work) || !state)
        return true;
    if (work->failed && (ended->wanted || work->failed_layer == ended->layer) && state->slow)
        return slow_layer_fail(engine, ended->layer, work->error.message, error);
    if (work->failed && work->failed_layer >= 0)
        note(&engine->notes, "%s (on %s)", work->error.message, ended->runner->device->name);
    if (!ended->wanted || !state->slow)
        return true;
    if (ended->is_trial) {
        state->quick_at_least_quality = work->end_ms - ended->start_ms < QUICK_SHARE * budget_ms;
        return engine_record(engine, ended->runner, work, error);
    }
    free(state->failure);
    state->failure = NULL;
    state->retry_wait_ms *= 0.5;
    state->time_ms = (float)(work->end_ms - ended->start_ms);
    state->quick_count = state->time_ms < QUICK_SHARE * budget_ms ? state->quick_count + 1 : 0;
    if (!engine_record(engine, ended->runner, work, error))
        return false;
    /* A quicker device may have delivered a later frame already. */
    if (state->held.valid && state->held.setup.number > work->views.setups[SET_FULL].number)
        return true;
    *fresh = true;
    engine->layer_reports.items[ended->layer].update_count++;
    return painter_hold(&engine->painter, &(painting){&work->views, &work->pieces, ALL_LAYERS}, &state->held, error);
}

/* The rest of a flight that was given up goes on to other layers, and then no longer holds back the one to blame. */
static void follow_runner(plait_engine *engine, errand *running)
{
    int layer = running->runner->current_layer;
    if (running->layer < 0 || layer < 0)
        return;
    engine->layers.items[running->layer].running_count--;
    engine->layers.items[layer].running_count++;
    running->layer = layer;
}

bool slow_layers_collect(plait_engine *engine, double budget_ms, bool *fresh, plait_error *error)
{
    bool any = false;
    for (size_t index = 0; index < engine->errands.count;) {
        errand ended = engine->errands.items[index];
        if (!worker_wait(ended.runner, 0.0)) {
            follow_runner(engine, &engine->errands.items[index++]);
            continue;
        }
        any = true;
        engine->errands.items[index] = engine->errands.items[--engine->errands.count];
        if (!take_result(engine, &ended, budget_ms, fresh, error))
            return false;
    }
    /* The workers' memory is about to be used again. */
    return !any || engine->display->backend->finish(engine->display, error);
}

static int count_slow_layers(plait_engine *engine)
{
    int count = 0;
    for (layer_state *state = engine->layers.items; state < engine->layers.items + engine->layers.count; state++)
        count += state->slow && state->shown;
    return count;
}

static bool reserve_devices(plait_engine *engine, double budget_ms, plait_error *error)
{
    engine->first_reserved = 1;
    const flight *last = landed_flight(engine);
    if (!last)
        return true;
    /* By what they could do, and not by what the last flight was let use. */
    plan_device devices[PLAIT_MAX_DEVICES];
    plan_request request = last->request;
    for (int index = 0; index < request.device_count; index++) {
        devices[index] = request.devices[index];
        devices[index].unavailable = engine->device_reports[index].dropped;
    }
    request.devices = devices;
    for (int index = 0; index < request.part_count; index++)
        if (engine->layers.items[part_layer(&request.parts[index])].slow)
            return true;
    /* A later flight may have had views of another size. */
    if (!cost_model_prepare(&engine->planner.model, &request, error))
        return false;
    while (engine->first_reserved < request.device_count &&
           planner_shared_ms(&engine->planner, &request, engine->first_reserved) > FLIGHT_SHARE * budget_ms)
        engine->first_reserved++;
    return true;
}

static bool is_in_flight(const plait_engine *engine, const worker *runner)
{
    for (size_t index = 0; index < engine->flights.count; index++) {
        const flight *running = engine->flights.items[index];
        for (size_t member = 0; running && running->active && member < running->crew.count; member++)
            if (running->crew.items[member] == runner)
                return true;
    }
    return false;
}

/* Sets *idle to a worker that can start the part now, or NULL, and *count to how many could ever. */
static bool find_runner(plait_engine *engine, const plan_part *part, worker **idle, int *count, plait_error *error)
{
    plan_device display = engine_plan_device(engine, 0);
    display.unavailable = false;
    bool display_can = part_runs_on(part, &display);
    *idle = NULL;
    *count = 0;
    for (int index = display_can ? engine->first_reserved : 1; index < engine->device_count; index++) {
        plan_device where = engine_plan_device(engine, index);
        if (!*idle && part_runs_on(part, &where) && !is_in_flight(engine, engine->main_workers[index]))
            *idle = engine->main_workers[index];
        where.unavailable = engine->device_reports[index].dropped;
        *count += part_runs_on(part, &where);
    }
    if (*count > 0 || !display_can)
        return true;
    *count = 1;
    return engine->layers.items[part_layer(part)].running_count > 0 || engine_spare_worker(engine, idle, error);
}

static bool send_on_errand(plait_engine *engine, const view_sets *views, const plan_part *part, errand started,
                           float quality, plait_error *error)
{
    worker *runner = started.runner;
    assignment *work = &runner->slots[SLOT_FOR_SLOW_LAYERS];
    assignment_begin(work, views);
    work->views.governed = 1u << SET_FULL;
    work->copies_elements = true;
    work->packs = engine->plan.packs[runner->device_index] && worker_sends(runner);
    layer_job item = {{0, runner->device_index, part->views, part->first_group, part->end_group},
                      started.layer,
                      SET_FULL,
                      quality > 0.0f ? quality : 1.0f};
    item.end_column = part->end_column;
    if (!assignment_add(work, engine->scene, &engine->layouts[SET_FULL], item, error) ||
        !array_push(&engine->errands, started, error))
        return false;
    worker_start(runner, work);
    engine->layers.items[started.layer].running_count++;
    return true;
}

static bool start_errand(plait_engine *engine, const view_sets *views, int layer, plait_error *error)
{
    layer_state *state = &engine->layers.items[layer];
    plan_part part = engine_part(engine, views, layer, SET_FULL, 0, 1);
    worker *runner;
    int runner_count;
    /* Until one has come back, another might only hang a second device. */
    if (!part.views || (state->running_count > 0 && state->time_ms == 0.0f))
        return true;
    if (!find_runner(engine, &part, &runner, &runner_count, error))
        return false;
    if (!runner)
        return true;
    errand started = {runner, layer, true, clock_ms()};
    float quality = layer_held_quality(engine, layer);
    /* Now and then, see whether the governor could bring it back to the full rate. */
    started.is_trial = quality == 0.0f && !is_held_slow(engine, layer) && state->time_ms > 0.0f &&
                       state->quick_count == 0 && !state->failure && started.start_ms >= state->next_trial_ms;
    if (started.is_trial) {
        state->next_trial_ms = started.start_ms + state->trial_wait_ms;
        state->trial_wait_ms = fmin(4.0 * state->trial_wait_ms, LONGEST_TRIAL_WAIT_MS);
        quality = LEAST_QUALITY;
    }
    /* Spaced out, so that its pictures arrive evenly and not in bursts. */
    state->next_start_ms = started.start_ms + (runner_count > 1 ? 0.7 * state->time_ms / runner_count : 0.0);
    return send_on_errand(engine, views, &part, started, quality, error);
}

static bool has_warm_child(const plait_engine *engine, int layer)
{
    for (int index = 0; index < engine->device_count; index++)
        if (engine->places[index].isolated_layer == layer && engine_child_is_warm(engine, index))
            return true;
    return false;
}

/* Once one child keeps up with the flights, the layer's others are started, so that they can share its work. */
static bool warm_children(plait_engine *engine, const view_sets *views, plait_error *error)
{
    for (int index = 0; index < engine->device_count; index++) {
        device_place *place = &engine->places[index];
        worker *runner = engine->main_workers[index];
        int layer = place->isolated_layer;
        if (layer < 0 || engine_child_is_warm(engine, index) || engine->layers.items[layer].slow ||
            !has_warm_child(engine, layer) || clock_ms() < place->next_warming_ms || is_in_flight(engine, runner))
            continue;
        plan_part part = engine_part(engine, views, layer, SET_FULL, 0, 1);
        plan_device where = engine_plan_device(engine, index);
        if (!part.views || !part_runs_on(&part, &where))
            continue;
        place->next_warming_ms = clock_ms() + LONGEST_RETRY_MS;
        if (!send_on_errand(engine, views, &part, (errand){runner, layer}, layer_held_quality(engine, layer), error))
            return false;
    }
    return true;
}

bool slow_layers_start(plait_engine *engine, const view_sets *views, double budget_ms, plait_error *error)
{
    int last = (int)engine->layers.count - 1;
    engine->first_reserved = PLAIT_MAX_DEVICES;
    if (last >= 0 && is_held_slow(engine, last) && !slow_layer_begin(engine, last, error))
        return false;
    if (!warm_children(engine, views, error))
        return false;
    if (count_slow_layers(engine) == 0)
        return true;
    if (!reserve_devices(engine, budget_ms, error))
        return false;
    /* The first to be offered a worker changes with each frame, so that none starves. */
    size_t count = engine->layers.count;
    for (size_t step = 0; step < count; step++) {
        int layer = (int)((step + engine->setup.number) % count);
        const layer_state *state = &engine->layers.items[layer];
        bool is_mended = state->failure && state->failed_renderer != engine->scene->layers.items[layer]->renderer;
        if (state->slow && !is_quick(engine, state) && (is_mended || clock_ms() >= state->next_start_ms) &&
            !start_errand(engine, views, layer, error))
            return false;
    }
    return true;
}

void slow_layers_release(plait_engine *engine, bool refining)
{
    for (layer_state *state = engine->layers.items; state < engine->layers.items + engine->layers.count; state++) {
        /* A held picture is one layer, so only in a flight does it blend exactly with what stands inside it. */
        if (refining && state->slow && !state->failure && state->time_ms > 0.0f && state->time_ms < REFINED_MS)
            state->quick_count = QUICK_FRAMES;
        if (is_quick(engine, state) && state->running_count == 0) {
            if (state->quick_at_least_quality)
                engine->governor = (governor){.level = fmaxf(engine->governor.level, LEAST_QUALITY_LEVEL)};
            state->quick_at_least_quality = false;
            state->slow = false;
            state->rejoining = true;
            state->quick_count = 0;
        }
    }
}
