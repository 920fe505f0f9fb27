/* A frame that is never held hostage: it waits for its flight only until a deadline. */
#include "engine/engine.h"

#include "base/clock.h"

/* In budgets. A renderer that takes this long holds the others up no further. */
#define STUCK_BUDGETS 6.0
#define LOADING_STUCK_MS 2000.0
#define SLOW_SHARE 0.8
#define PRESENT_GAIN 0.1
#define OVERTIME_DECAY 0.99

static flight *running_flight(const plait_engine *engine)
{
    for (size_t index = 0; index < engine->flights.count; index++)
        if (engine->flights.items[index] && engine->flights.items[index]->active)
            return engine->flights.items[index];
    return NULL;
}

static bool has_other_layers(const flight *some, int layer)
{
    for (size_t index = 0; index < some->parts.count; index++)
        if (part_layer(&some->parts.items[index]) != layer)
            return true;
    return false;
}

/* Sets *any if a layer has turned out unable to fit the budget however it is divided, at any quality. Alone on one
 * device it is left to the governor, since it holds nothing else up. */
static bool find_slow_layers(plait_engine *engine, const flight *ended, double budget_ms, bool *any, plait_error *error)
{
    for (const plan_part *part = ended->parts.items; part < ended->parts.items + ended->parts.count; part++) {
        int layer = part_layer(part);
        if (planner_floor_ms(&engine->planner, &ended->request, part) < SLOW_SHARE * budget_ms ||
            (layer_held_quality(engine, layer) == 0.0f && ended->views.setting.quality > 1.01f * LEAST_QUALITY) ||
            (engine->device_count == 1 && !has_other_layers(ended, layer)))
            continue;
        *any = true;
        /* Whatever the governor gave up was on this layer's account. */
        engine->governor = (governor){0};
        if (!slow_layer_begin(engine, layer, error))
            return false;
    }
    return true;
}

/* Sets *landed if the flight, which has ended, did so well. */
static bool end_flight(plait_engine *engine, flight *ended, double budget_ms, bool *landed, plait_error *error)
{
    plait_error cause;
    ended->active = false;
    const assignment *failed = flight_failure(engine, ended, &cause);
    *landed = !failed;
    if (failed && flight_lost_device(engine, ended, failed))
        return true;
    if (failed && (failed->device_failed || failed->failed_layer < 0))
        return fail(error, "%s", cause.message);
    if (failed)
        return slow_layer_fail(engine, failed->failed_layer, failed->error.message, error);

    bool any_slow = false;
    engine->landed = ended->slot;
    engine->last_flight.valid = false;
    for (size_t layer = 0; layer < engine->layers.count; layer++)
        engine->layers.items[layer].rejoining = false;
    if (!flight_land(engine, ended, error) || !slow_layers_leave_flight(engine, ended, error))
        return false;
    if (ended->refines)
        return true;
    if (!find_slow_layers(engine, ended, budget_ms, &any_slow, error))
        return false;
    if (!ended->cold && !any_slow && ended->parts.count > 0)
        governor_update(&engine->governor, (float)(ended->end_ms - ended->start_ms + engine->present_ms),
                        (float)budget_ms);
    if (!engine->governor.falling)
        engine->settled_governor = engine->governor;
    return true;
}

static int stuck_layer(const plait_engine *engine, const flight *running, const worker *runner, double budget_ms)
{
    double limit_ms = runner->loading || running->refines ? LOADING_STUCK_MS : STUCK_BUDGETS * budget_ms;
    int layer = runner->current_layer;
    if (layer < 0 || clock_ms() - running->start_ms <= limit_ms)
        return -1;
    return has_other_layers(running, layer) || slow_layers_await_flight(engine) ? layer : -1;
}

static bool waits_for_quiet_rank(const plait_engine *engine, const flight *running)
{
    for (size_t index = 0; index < running->crew.count; index++)
        if (engine_quiet_ms(engine, running->crew.items[index]->device_index) > QUIET_RANK_MS)
            return true;
    return false;
}

/* Gives a flight up if a renderer or a rank is stuck in it. What its workers are still doing becomes errands. */
static bool give_up_if_stuck(plait_engine *engine, flight *running, double budget_ms, plait_error *error)
{
    int layer = -1;
    bool rank_is_quiet = waits_for_quiet_rank(engine, running);
    for (size_t index = 0; index < running->crew.count && layer < 0 && !rank_is_quiet; index++)
        layer = stuck_layer(engine, running, running->crew.items[index], budget_ms);
    worker *spare = NULL;
    if (layer < 0 && !rank_is_quiet)
        return true;
    bool display_is_held = !worker_wait(engine->main_workers[0], 0.0);
    if (display_is_held && !engine_spare_worker(engine, &spare, error))
        return false;
    if (display_is_held && !spare)
        return true;
    if (layer >= 0)
        note(&engine->notes, "%s is late, so its last picture is shown until it catches up",
             engine->scene->layers.items[layer]->label);
    running->active = false;
    engine->governor = engine->settled_governor;
    for (size_t index = 0; index < running->crew.count; index++) {
        errand rest = {running->crew.items[index], layer};
        if (!array_push(&engine->errands, rest, error))
            return false;
        if (layer >= 0)
            engine->layers.items[layer].running_count++;
    }
    exchange_cancel(engine->cluster, crew_work(running, 0));
    if (spare)
        engine->main_workers[0] = spare;
    bool ignored;
    return (layer < 0 || slow_layer_begin(engine, layer, error)) &&
           engine->display->backend->finish(engine->display, error) &&
           slow_layers_collect(engine, budget_ms, &ignored, error);
}

static bool start_work(plait_engine *engine, const plait_frame_desc *desc, bool with_flight, plait_error *error)
{
    view_sets views;
    engine->held_quality = plait_clamp(desc->quality, 0.0f, 1.0f);
    if (with_flight)
        slow_layers_release(engine, desc->refine);
    governor_setting setting = governor_read(desc->refine ? &(governor){0} : &engine->governor);
    if (!view_sets_derive(&views, &engine->setup, requested_setting(setting, desc), desc->gaze, error) ||
        !engine_lay_out(engine, &views, error) || !slow_layers_start(engine, &views, desc->budget_ms, error))
        return false;
    if (!with_flight)
        return true;
    /* The other slot has the layers that are shown if this flight is late. */
    int slot = engine->landed == 0;
    flight *next = engine_flight(engine, slot, error);
    if (!next)
        return false;
    next->slot = slot;
    next->refines = desc->refine;
    next->views = views;
    return flight_start(engine, next, false, error);
}

/* Made into one picture, a flight's layers take the place of their first in a tie of depths. */
static int first_order(const piece_list *pieces)
{
    int order = pieces->count ? pieces->items[0].order : 0;
    for (size_t index = 1; index < pieces->count; index++)
        order = min_int(order, pieces->items[index].order);
    return order;
}

static bool present_live(plait_engine *engine, bool on_time, plait_error *error)
{
    double start_ms = clock_ms();
    const flight *last = landed_flight(engine);
    const piece_list none = {0};
    view_sets full = {.setups = {engine->setup}, .governed = 1u << SET_FULL};
    painting what = {&full, &none, ALL_LAYERS, &engine->stale_pieces, engine->scene->background};
    engine->stale_pieces.count = 0;
    if (last && on_time) {
        what.views = &last->views;
        what.pieces = &last->pieces;
    } else if (last) {
        painting old = {&last->views, &last->pieces, ALL_LAYERS};
        if ((!engine->last_flight.valid && !painter_hold(&engine->painter, &old, &engine->last_flight, error)) ||
            !painter_reproject(&engine->painter, &engine->last_flight, &engine->setup, first_order(&last->pieces),
                               &engine->stale_pieces, error))
            return false;
    }
    for (int layer = 0; layer < (int)engine->layers.count; layer++) {
        layer_state *state = &engine->layers.items[layer];
        engine->layer_reports.items[layer].stale = state->shown && (state->slow || !on_time);
        if ((state->slow || state->rejoining) && state->shown &&
            !painter_reproject(&engine->painter, &state->held, &engine->setup, 2 * layer, &engine->stale_pieces, error))
            return false;
    }
    if (!engine_present(engine, &what, start_ms, error))
        return false;
    /* A frame that allocated must not shorten the next ones' deadlines by much. */
    double taken_ms = fmin(clock_ms() - start_ms, 2.0 * engine->present_ms + 0.5);
    engine->present_ms += on_time ? PRESENT_GAIN * (taken_ms - engine->present_ms) : 0.0;
    return true;
}

/* What is kept back from the budget for showing the frame. Reprojecting a late one takes longer, but not so much is
 * kept for it that frames which the governor is content with would be late. */
static double reserve_ms(const plait_engine *engine, double budget_ms)
{
    double if_late_ms = fmin(0.03 * budget_ms + engine->overtime_ms, 0.12 * budget_ms + engine->present_ms);
    return fmin(fmax(0.05 * budget_ms + 1.25 * engine->present_ms, if_late_ms), 0.5 * budget_ms);
}

bool render_live(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error)
{
    double budget_ms = desc->budget_ms;
    double deadline_ms = frame->start_ms + budget_ms - reserve_ms(engine, budget_ms);
    bool landed = false;
    if (!slow_layers_collect(engine, budget_ms, &frame->fresh, error))
        return false;
    flight *running = running_flight(engine);
    if (running && !(flight_wait(running, deadline_ms) ? end_flight(engine, running, budget_ms, &landed, error)
                                                       : give_up_if_stuck(engine, running, budget_ms, error)))
        return false;
    frame->fresh |= landed && running->parts.count > 0;

    bool on_time = false;
    bool can_start = !running_flight(engine);
    if (!start_work(engine, desc, can_start, error))
        return false;
    running = running_flight(engine);
    if (can_start && flight_wait(running, deadline_ms) && !end_flight(engine, running, budget_ms, &on_time, error))
        return false;
    frame->fresh |= on_time && (running->parts.count > 0 || engine->errands.count == 0);
    /* With every layer slow, nothing at all was drawn for this pose. */
    frame->late = !on_time || (running->parts.count == 0 && engine->errands.count > 0);
    governor_setting setting = running->views.setting;
    frame->quality = setting.quality;
    frame->foveation = setting.foveation;
    frame->resolution = setting.resolution;
    bool done = present_live(engine, on_time, error);
    /* A frame that allocated must not count for much. */
    double overtime_ms = fmin(clock_ms() - deadline_ms, 2.0 * engine->overtime_ms + 0.5);
    if (!on_time && overtime_ms > 0.0)
        engine->overtime_ms = fmax(overtime_ms, OVERTIME_DECAY * engine->overtime_ms);
    return done;
}
