/* What comes back from the workers: pieces, failures, and times for the reports and the planner. */
#include "engine/engine.h"

#define LATENCY_GAIN 0.25f
/* While no rank is used it fades, so that they are tried again. */
#define LATENCY_FADE 0.998f

bool flight_wait(const flight *running, double deadline_ms)
{
    for (size_t index = 0; index < running->crew.count; index++)
        if (!worker_wait_for(running->crew.items[index], crew_work(running, index), running->crew.count == 1,
                             deadline_ms))
            return false;
    return true;
}

void engine_drop(plait_engine *engine, int device_index, const char *why)
{
    plait_device_report *report = &engine->device_reports[device_index];
    if (!report->dropped && engine->places[device_index].isolated_layer < 0)
        note(&engine->notes, "%s has failed, and its work moves to the other devices: %s", report->name, why);
    report->dropped = true;
}

bool engine_drop_device(plait_engine *engine, const worker *runner, const assignment *work)
{
    if (!work->device_failed || runner->device_index == 0)
        return false;
    engine_drop(engine, runner->device_index, work->error.message);
    return true;
}

const assignment *flight_failure(plait_engine *engine, const flight *ended, plait_error *error)
{
    const assignment *first = NULL;
    int first_weight = 0;
    for (size_t index = 0; index < ended->crew.count; index++) {
        const worker *runner = ended->crew.items[index];
        const assignment *work = &runner->slots[ended->slot];
        bool dropped = engine_drop_device(engine, runner, work);
        /* One that can't be got around matters more. */
        int weight = !work->failed ? 0 : work->cancelled ? 1 : dropped ? 2 : 3;
        if (weight > first_weight) {
            first = work;
            first_weight = weight;
            error_set(error, false, "%s (on %s)", work->error.message, runner->device->name);
        }
    }
    return first;
}

bool flight_lost_device(const plait_engine *engine, const flight *ended, const assignment *failed)
{
    return failed->device_failed && failed != &engine->main_workers[0]->slots[ended->slot];
}

bool engine_record(plait_engine *engine, const worker *runner, const assignment *work, plait_error *error)
{
    int device_index = runner->device_index;
    for (const layer_job *done = work->tasks.items; done < work->tasks.items + work->tasks.count; done++) {
        plait_time_span span = {PLAIT_SPAN_RENDER, device_index,        done->start_ms,
                                done->end_ms,      done->source->label, done->job.views};
        for (int view = 0; view < PLAIT_MAX_VIEWS; view++)
            span.rect = rect_union(span.rect, done->views[view].kept);
        engine->device_reports[device_index].busy_ms += done->end_ms - done->start_ms;
        engine->layer_reports.items[done->layer].quality = done->quality;
        if (!array_push(&engine->spans, span, error))
            return false;
    }
    for (const shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++) {
        plait_time_span packing = {PLAIT_SPAN_PACK, device_index, sent->pack_start_ms, sent->pack_end_ms};
        plait_time_span copying = {PLAIT_SPAN_COPY, device_index, work->packs ? sent->pack_end_ms : sent->pack_start_ms,
                                   sent->arrival_ms};
        engine->wire_bytes += sent->bytes;
        if ((work->packs && !array_push(&engine->spans, packing, error)) || !array_push(&engine->spans, copying, error))
            return false;
    }
    plait_time_span merging = {PLAIT_SPAN_COMPOSITE, device_index, work->merge_ms[0], work->merge_ms[1]};
    return merging.start_ms == merging.end_ms || array_push(&engine->spans, merging, error);
}

static const float *counts_if_given(const assignment *work, const layer_job *done, int view)
{
    const float *counts = assignment_counts(work, &done->views[view]);
    bool any = false;
    for (int group = done->job.first_group; counts && group < done->job.end_group; group++) {
        if (!(counts[group] >= 0.0f && counts[group] < 1e30f))
            return NULL;
        any |= counts[group] > 0.0f;
    }
    return any ? counts : NULL;
}

static bool add_timings(plait_engine *engine, const flight *ended, const assignment *work, plait_error *error)
{
    size_t first = engine->timings.count;
    for (const layer_job *done = work->tasks.items; done < work->tasks.items + work->tasks.count; done++) {
        job_timing timing = {done->job,
                             (float)(done->end_ms - done->start_ms),
                             done->cold,
                             {counts_if_given(work, done, 0), counts_if_given(work, done, 1)}};
        /* These come last, and are only a part of their layer's cost. */
        if (!done->has_stages && !array_push(&engine->timings, timing, error))
            return false;
    }
    for (const shipment *sent = work->shipments.items;
         work->packs && sent < work->shipments.items + work->shipments.count; sent++) {
        job_timing *timings = &engine->timings.items[first];
        float raw_bytes = 0.0f;
        for (size_t index = sent->first_task; index < sent->end_task; index++)
            raw_bytes += job_raw_bytes(&ended->request, timings[index].job);
        for (size_t index = sent->first_task; index < sent->end_task; index++) {
            float share = job_raw_bytes(&ended->request, timings[index].job) / raw_bytes;
            timings[index].pack_ms = share * (float)(sent->pack_end_ms - sent->pack_start_ms);
            timings[index].packed_bytes = share * (float)sent->bytes;
        }
    }
    return true;
}

/* From the rank that took least, since the others may have queued behind it, which the planner counts already. */
static void learn_latency(plait_engine *engine, const flight *ended)
{
    double least_ms = INFINITY;
    for (size_t index = 0; !ended->cold && !ended->exchanges && index < ended->crew.count; index++) {
        const worker *runner = ended->crew.items[index];
        const assignment *work = &runner->slots[ended->slot];
        const plan_device *where = &ended->devices.items[runner->device_index];
        if (!where->is_remote || where->link_bytes_per_ms == 0.0 || work->shipments.count == 0)
            continue;
        double due_ms = 0.0;
        for (const shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++)
            due_ms = fmax(due_ms, sent->pack_end_ms) + (double)sent->bytes / where->link_bytes_per_ms;
        least_ms = fmin(least_ms, fmax(work->end_ms - due_ms, 0.0));
    }
    float *known_ms = &engine->rank_latency_ms;
    *known_ms =
        isfinite(least_ms) ? *known_ms + LATENCY_GAIN * ((float)least_ms - *known_ms) : LATENCY_FADE * *known_ms;
}

bool flight_land(plait_engine *engine, flight *ended, plait_error *error)
{
    engine->timings.count = ended->pieces.count = 0;
    ended->end_ms = ended->start_ms;
    ended->cold = false;
    for (size_t index = 0; index < ended->crew.count; index++) {
        const worker *runner = ended->crew.items[index];
        const assignment *work = &runner->slots[ended->slot];
        ended->end_ms = fmax(ended->end_ms, work->end_ms);
        ended->cold |= work->cold;
        if (!array_append(&ended->pieces, work->pieces.items, work->pieces.count, error) ||
            !engine_record(engine, runner, work, error) || !add_timings(engine, ended, work, error))
            return false;
    }
    for (size_t index = 0; index < ended->parts.count; index++) {
        int layer = part_layer(&ended->parts.items[index]);
        if (index == 0 || part_layer(&ended->parts.items[index - 1]) != layer)
            engine->layer_reports.items[layer].update_count++;
    }
    flight_learn_exchange(engine, ended);
    learn_latency(engine, ended);
    return pipeline_land(engine, ended, error) &&
           planner_learn(&engine->planner, &ended->request, engine->timings.items, engine->timings.count, error);
}
