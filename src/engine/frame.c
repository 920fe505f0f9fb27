/* plait_render, and the frames that wait for their layers. */
#include "engine/engine.h"

#include "base/clock.h"
#include "base/profiler_range.h"
#include "scene/asset_message.h"

#include <stdlib.h>

governor_setting requested_setting(governor_setting setting, const plait_frame_desc *desc)
{
    setting.quality = desc->quality > 0.0f ? plait_min(desc->quality, 1.0f) : setting.quality;
    setting.foveation = plait_clamp(desc->foveation, setting.foveation, 1.0f);
    return setting;
}

bool engine_present(plait_engine *engine, const painting *what, double start_ms, plait_error *error)
{
    const device *display = engine->display;
    range_begin("composite");
    bool done = painter_composite(&engine->painter, what, &engine->frame, error) &&
                shadows_cast(&engine->shadows, engine->scene, &what->views->setups[SET_FULL], display,
                             engine->frame.images, error) &&
                finishing_enqueue(engine, error) && display->backend->finish(display, error) &&
                compositor_check(&engine->painter.compositor, error);
    range_end();
    plait_time_span span = {PLAIT_SPAN_COMPOSITE, 0, start_ms, clock_ms()};
    return done && array_push(&engine->spans, span, error);
}

/* Forgets what live or pipelined frames left, when a frame of another kind follows. */
static void settle(plait_engine *engine)
{
    plait_engine_finish(engine);
    for (size_t index = 0; index < engine->flights.count; index++)
        if (engine->flights.items[index])
            engine->flights.items[index]->active = false;
    for (layer_state *state = engine->layers.items; state < engine->layers.items + engine->layers.count; state++) {
        free(state->failure);
        state->failure = NULL;
        state->slow = state->rejoining = false;
        state->running_count = 0;
        state->retry_wait_ms = 0.0;
    }
    engine->errands.count = 0;
    engine->landed = -1;
    engine->pipelined_count = 0;
    engine->first_reserved = PLAIT_MAX_DEVICES;
}

static bool start_flight(plait_engine *engine, const plait_frame_desc *desc, flight *next, int slot, bool into_frame,
                         plait_error *error)
{
    const governor_setting full = {.quality = 1.0f, .resolution = 1.0f};
    next->slot = slot;
    return view_sets_derive(&next->views, &engine->setup, requested_setting(full, desc), desc->gaze, error) &&
           picture_reserve(&engine->frame, engine->display, &engine->setup, error) &&
           engine_lay_out(engine, &next->views, error) && flight_start(engine, next, into_frame, error);
}

static bool present_flight(plait_engine *engine, const flight *landed, plait_frame *frame, plait_error *error)
{
    frame->quality = landed->views.setting.quality;
    frame->foveation = landed->views.setting.foveation;
    frame->resolution = landed->views.setting.resolution;
    painting what = {&landed->views, &landed->pieces, ALL_LAYERS, .background = engine->scene->background};
    return engine_present(engine, &what, clock_ms(), error);
}

static void learn_trials(plait_engine *engine, const flight *shown)
{
    float frame_ms = (float)(clock_ms() - shown->start_ms);
    if (shown->cold)
        return;
    if (engine->cluster)
        rank_trial_learn(&engine->ranks_on_trial, frame_ms);
    else if (shown->tries_pipeline || engine->finishing.is_tried)
        engine->planner.packing_trial.is_trying = false;
    else
        planner_learn_frame(&engine->planner, frame_ms);
}

static bool render_waiting(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error)
{
    flight *only = engine_flight(engine, 0, error);
    for (const assignment *failed = NULL; only && start_flight(engine, desc, only, 0, true, error);) {
        flight_wait(only, INFINITY);
        only->active = false;
        failed = flight_failure(engine, only, error);
        frame->fresh = !failed;
        if (!failed) {
            bool done = flight_land(engine, only, error) && present_flight(engine, only, frame, error);
            learn_trials(engine, only);
            return done;
        }
        /* A device that failed has been dropped, and the frame is drawn again without it. */
        if (!flight_lost_device(engine, only, failed))
            return false;
    }
    return false;
}

/* Alternate frames work only if each device can draw a whole one, and a pipeline only if a renderer has stages. */
static bool can_overlap_frames(const plait_engine *engine)
{
    bool has_stages = false;
    bool runs_anywhere = true;
    for (size_t layer = 0; layer < engine->scene->layers.count; layer++) {
        const scene_renderer *source = engine->scene->layers.items[layer]->renderer;
        const plait_renderer *renderer = &source->callbacks;
        has_stages |= renderer->list_stages != NULL;
        for (int index = 0; index < engine->device_count; index++) {
            plan_device where = engine_plan_device(engine, index);
            runs_anywhere &=
                part_runs_on(&(plan_part){.flags = renderer->flags, .stays_here = !renderer_travels(source)}, &where);
        }
    }
    return engine->device_count > 1 && (engine->planner.split == SPLIT_FRAMES ? runs_anywhere : has_stages);
}

/* Starts this frame, on the next device or at the pipeline's head, and shows the oldest that is still to be shown. */
static bool render_pipelined(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error)
{
    bool alternates = engine->planner.split == SPLIT_FRAMES;
    unsigned depth = alternates ? (unsigned)engine->device_count : 2;
    unsigned number = engine->pipelined_count++;
    flight *next = engine_flight(engine, (int)(number % depth), error);
    engine->planner.frame_count = number;
    if (!next || !start_flight(engine, desc, next, alternates ? 0 : (int)(number % depth), false, error))
        return false;
    flight *oldest = engine->flights.items[number + 1 < depth ? 0 : (number + 1) % depth];
    frame->fresh = oldest->active;
    flight_wait(oldest, INFINITY);
    oldest->active = false;
    if (frame->fresh && (flight_failure(engine, oldest, error) || !flight_land(engine, oldest, error)))
        return false;
    if (!present_flight(engine, oldest, frame, error))
        return false;
    frame->latency_ms = clock_ms() - oldest->start_ms;
    /* Spaces the frames out, or they would come in bursts. */
    if (alternates && !oldest->cold)
        sleep_until_ms(next->start_ms + 0.8 * (oldest->end_ms - oldest->start_ms) / depth);
    return true;
}

static bool add_idle_spans(plait_engine *engine, double start_ms, double end_ms, plait_error *error)
{
    double first_ms[PLAIT_MAX_DEVICES] = {0};
    double last_ms[PLAIT_MAX_DEVICES] = {0};
    for (int index = 0; index < engine->device_count; index++) {
        first_ms[index] = end_ms;
        last_ms[index] = start_ms;
    }
    double composite_ms = end_ms;
    for (const plait_time_span *span = engine->spans.items; span < engine->spans.items + engine->spans.count; span++) {
        if (span->kind == PLAIT_SPAN_COMPOSITE)
            composite_ms = span->start_ms;
        if (span->kind != PLAIT_SPAN_RENDER && span->kind != PLAIT_SPAN_PACK &&
            !(span->kind == PLAIT_SPAN_POST && span->device > 0))
            continue;
        first_ms[span->device] = fmin(first_ms[span->device], span->start_ms);
        last_ms[span->device] = fmax(last_ms[span->device], span->end_ms);
    }
    for (int index = 0; index < engine->device_count; index++) {
        double until_ms = index == 0 ? composite_ms : end_ms;
        plait_time_span before = {PLAIT_SPAN_IDLE, index, start_ms, fmin(first_ms[index], until_ms)};
        plait_time_span after = {PLAIT_SPAN_IDLE, index, fmax(last_ms[index], before.end_ms), until_ms};
        if (!worker_wait(engine->main_workers[index], 0.0))
            continue;
        if ((before.start_ms < before.end_ms && !array_push(&engine->spans, before, error)) ||
            (after.start_ms < after.end_ms && !array_push(&engine->spans, after, error)))
            return false;
    }
    return true;
}

static bool describe_frame(plait_engine *engine, plait_frame *frame, plait_error *error)
{
    uint64_t shown_count = 0;
    for (size_t index = 0; index < engine->layers.count; index++) {
        const layer_state *state = &engine->layers.items[index];
        const scene_layer *layer = engine->scene->layers.items[index];
        plait_layer_report *report = &engine->layer_reports.items[index];
        report->name = layer->label;
        report->element = layer->elements.count ? layer->elements.items[0] : -1;
        report->slow = state->slow;
        report->stale &= engine->setup.live;
        report->failure = state->failure;
        shown_count += state->shown;
    }
    for (int view = 0; view < PLAIT_MAX_VIEWS && view < engine->setup.view_count; view++) {
        plait_rect rect = engine->finishing.images[view].rect;
        frame->images[frame->view_count++] = engine->finishing.images[view];
        frame->width += rect.width;
        frame->height = max_int(frame->height, rect.height);
        frame->raw_bytes += shown_count * rect_area(rect) * pixel_bytes(engine->setup.format);
    }
    frame->frame_ms = clock_ms() - frame->start_ms;
    if (!add_idle_spans(engine, frame->start_ms, frame->start_ms + frame->frame_ms, error))
        return false;
    frame->latency_ms = frame->latency_ms > 0.0 ? frame->latency_ms : frame->frame_ms;
    frame->memory = engine->display->public.kind;
    frame->wire_bytes = engine->wire_bytes;
    frame->device_count = engine->device_count;
    frame->devices = engine->device_reports;
    frame->layer_count = (int)engine->layers.count;
    frame->layers = engine->layer_reports.items;
    frame->span_count = (int)engine->spans.count;
    frame->spans = engine->spans.items;
    return true;
}

static bool has_same_sizes(const frame_setup *a, const frame_setup *b)
{
    bool same = a->view_count == b->view_count;
    for (int view = 0; same && view < a->view_count; view++)
        same = rect_equals(view_extent(&a->cameras[view]), view_extent(&b->cameras[view]));
    return same;
}

static bool has_staged_layer(const plait_scene *scene)
{
    for (size_t index = 0; index < scene->layers.count; index++)
        if (scene->layers.items[index]->renderer->callbacks.list_stages && !scene->layers.items[index]->is_isolated)
            return true;
    return false;
}

static void note_idle_onload(const plait_engine *engine)
{
    const char *need = NULL;
    if (engine->onload == ONLOAD_POST && !engine->scene->has_post)
        need = "\"post\" needs a scene with post effects";
    else if (engine->onload == ONLOAD_SHADOWS && !has_staged_layer(engine->scene))
        need = "\"shadows\" needs a mesh that is not in a process of its own";
    else if (engine->onload == ONLOAD_OWN_RATE && !engine->setup.live)
        need = "\"own-rate\" needs live frames, as in `view` or `bench --fps`";
    if (need)
        note(&engine->notes, "onloading %s, so it does nothing here", need);
}

bool plait_render(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error)
{
    *frame = (plait_frame){.engine = engine, .start_ms = clock_ms()};
    frame_setup setup = engine->setup;
    if (!frame_setup_views(&setup, desc->views, desc->view_count, error) || !engine_share_scene(engine, error) ||
        !engine_take_probes(engine, desc, error))
        return false;
    setup.format = finishing_layer_format(engine);
    setup.time = desc->time;
    setup.live = desc->budget_ms > 0.0;
    setup.headset = desc->headset;
    setup.lights = engine->scene->lights;
    bool pipelined = desc->pipelined && !setup.live &&
                     (engine->planner.split == SPLIT_FRAMES || engine->planner.split == SPLIT_PIPELINE) &&
                     can_overlap_frames(engine);
    if (setup.live != engine->setup.live || setup.format != engine->setup.format ||
        (engine->pipelined_count > 0 && !(pipelined && has_same_sizes(&setup, &engine->setup))))
        settle(engine);
    engine->setup = setup;
    if (setup.number == 0)
        note_idle_onload(engine);
    engine->spans.count = engine->wire_bytes = 0;
    for (int index = 0; index < engine->device_count; index++)
        engine->device_reports[index].busy_ms = 0.0;

    const device *display = engine->display;
    if (!display->backend->enter(display, error))
        return false;
    bool done = finishing_begin(engine, desc, error) && engine_update_layers(engine, error) &&
                (setup.live  ? render_live
                 : pipelined ? render_pipelined
                             : render_waiting)(engine, desc, frame, error) &&
                finishing_end(engine, frame, error);
    display->backend->leave(display);
    engine->setup.number++;
    engine_tidy(engine);
    if (!done && !setup.live)
        settle(engine);
    return done && describe_frame(engine, frame, error);
}
