/* Plans a flight, and hands its jobs to the workers. */
#include "engine/engine.h"

#include "base/clock.h"

/* One layer can be drawn straight into the frame, which saves copying it wherever it is alone. */
static int largest_owner(const flight *next)
{
    int largest = -1;
    float most_pixels = 0.0f;
    for (int index = 0; index < (int)next->parts.count; index++) {
        const plan_part *part = &next->parts.items[index];
        float pixels = part_pixels(part);
        if (part->owner % SET_COUNT == SET_FULL && pixels > most_pixels) {
            largest = part->owner;
            most_pixels = pixels;
        }
    }
    return largest;
}

/* Returns the device's assignment, begun if this is its first job. */
static assignment *enlist(plait_engine *engine, flight *next, int device_index, bool *enlisted, bool into_frame,
                          plait_error *error)
{
    worker *runner = engine->main_workers[device_index];
    assignment *work = &runner->slots[next->slot];
    if (enlisted[device_index])
        return work;
    enlisted[device_index] = true;
    assignment_begin(work, &next->views);
    memcpy(work->frame, engine->frame.images, sizeof work->frame);
    work->copies_elements = !into_frame;
    work->packs = engine->plan.packs[device_index];
    work->wants_counts =
        engine->planner.split == SPLIT_AUTO && engine->device_count > 1 && engine->setup.view_count <= 2;
    return array_push(&next->crew, runner, error) ? work : NULL;
}

layer_job engine_layer_job(const plait_engine *engine, const flight *next, const plan_part *part, plan_job job)
{
    float locked_quality = engine->layers.items[part_layer(part)].locked_quality;
    return (layer_job){.job = job,
                       .layer = part_layer(part),
                       .set = (view_set)(part->owner % SET_COUNT),
                       .quality = locked_quality > 0.0f ? locked_quality : next->views.setting.quality,
                       .first_column = part->first_column,
                       .end_column = part->end_column};
}

static bool assign_helper(plait_engine *engine, flight *next, bool *enlisted, bool into_frame, plait_error *error)
{
    layer_job item = engine_layer_job(engine, next, &next->parts.items[next->parts.count - 1], (plan_job){0});
    assignment *work = enlist(engine, next, next->helper, enlisted, into_frame, error);
    if (!work)
        return false;
    if (!assignment_add(work, engine->scene, &engine->layouts[item.set], item, error))
        return false;
    work->helped = work->tasks.items[--work->tasks.count];
    work->relay = engine->main_workers[0]->slots[next->slot].relay = next->relay;
    return true;
}

static bool assign_jobs(plait_engine *engine, flight *next, bool into_frame, plait_error *error)
{
    bool enlisted[PLAIT_MAX_DEVICES] = {0};
    int in_frame = into_frame && !next->exchanges ? largest_owner(next) : -1;
    for (const plan_job *job = engine->plan.jobs.items; job < engine->plan.jobs.items + engine->plan.jobs.count;
         job++) {
        assignment *work = enlist(engine, next, job->device, enlisted, into_frame, error);
        const plan_part *part = &next->parts.items[job->part];
        layer_job item = engine_layer_job(engine, next, part, *job);
        const worker *runner = engine->main_workers[job->device];
        item.into_frame =
            part->owner == in_frame && (runner->remote ? runner->remote->reaches_frame : !worker_sends(runner));
        engine->frame.memory.is_exported |= item.into_frame && runner->remote;
        item.has_stages = next->helper && job->part + 1 == (int)next->parts.count;
        if (!work)
            return false;
        if (part->owner == in_frame && !device_is_cpu(engine->display))
            work->sent_into_frame = item.layer;
        if (!assignment_add(work, engine->scene, &engine->layouts[item.set], item, error))
            return false;
    }
    return (!next->helper || assign_helper(engine, next, enlisted, into_frame, error)) &&
           flight_assign_rows(engine, next, error) && flight_prepare_thinning(engine, next, error);
}

static bool plan_jobs(plait_engine *engine, flight *next, plait_error *error)
{
    if (engine->cluster && !(engine->tuning & PLAIT_ALWAYS_EXCHANGE)) {
        if (!cost_model_prepare(&engine->planner.model, &next->request, error))
            return false;
        rank_trial_plan(&engine->ranks_on_trial, &engine->planner, &next->request, next->devices.items);
    }
    if (!pipeline_plan(engine, next, error) || !flight_choose_exchange(engine, next, error))
        return false;
    plan_request others = next->request;
    others.part_count -= next->helper > 0;
    return planner_plan(&engine->planner, &others, &engine->plan, error) &&
           (!next->helper || pipeline_add_jobs(&engine->pipeline, next, &engine->plan, error));
}

bool flight_start(plait_engine *engine, flight *next, bool into_frame, plait_error *error)
{
    next->start_ms = clock_ms();
    next->crew.count = next->pieces.count = 0;
    next->is_merged = false;
    if (!flight_make_request(engine, next, error) || !plan_jobs(engine, next, error) ||
        !assign_jobs(engine, next, into_frame, error))
        return false;
    if (next->helper)
        next->relay->user_count = 2;
    /* The display's worker goes first, in case others are to wait for it; but in a pipeline it may still be busy. */
    worker *display = NULL;
    for (int turn = 0; turn < 2; turn++)
        for (size_t index = 0; index < next->crew.count; index++) {
            worker *runner = next->crew.items[index];
            if ((runner->device_index > 0) != (next->helper ? !turn : turn))
                continue;
            runner->slots[next->slot].send_after = engine->tuning & PLAIT_COPIES_WAIT && into_frame ? display : NULL;
            display = runner->device_index == 0 ? runner : display;
            worker_start(runner, &runner->slots[next->slot]);
        }
    next->active = true;
    return true;
}
