/* Frame pipelining: one layer's early stages run on a helper, and the display device finishes it. Nothing flows back,
 * so the renderer's history stays on the display. */
#include "engine/engine.h"

/* Below this a frame is mostly launches and waits, and a second queue only adds to them. */
#define LEAST_TRIED_MS 2.0

enum {
    MOST_TRIED_DEVICES = 4, /* a pipeline has two, which can't match rows on many */
    STEADY_FRAMES = 3,      /* so that a clip that is slower than the display does not pass for a still */
    MOST_ROW_BYTES = 1 << 20,
    MOST_PLANES = 64,
    ROW_ALIGNMENT = 256,
};

static const plait_renderer *renderer_of(const plait_engine *engine, const plan_part *part)
{
    return &engine->scene->layers.items[part_layer(part)]->renderer->callbacks;
}

/* Of the layers that list stages and are one part, the one with the most to load, as a guess at the heaviest. */
static int find_part(const plait_engine *engine, const flight *next)
{
    const plan_part *parts = next->parts.items;
    int best = -1;
    for (int index = 0; index < (int)next->parts.count; index++) {
        int layer = part_layer(&parts[index]);
        bool is_alone = (index == 0 || part_layer(&parts[index - 1]) != layer) &&
                        (index + 1 == (int)next->parts.count || part_layer(&parts[index + 1]) != layer);
        if (is_alone && renderer_of(engine, &parts[index])->list_stages &&
            part_runs_on(&parts[index], &next->devices.items[0]) &&
            (best < 0 || parts[index].device_bytes > parts[best].device_bytes))
            best = index;
    }
    return best;
}

/* The fastest of the others, or 0. */
static int find_helper(const plait_engine *engine, const flight *next, const plan_part *part)
{
    const device_cost *costs = engine->planner.model.devices;
    if (engine->onload == ONLOAD_SHADOWS)
        return part->flags & PLAIT_RUNS_ON_CPU && !next->devices.items[engine->spare_cpu].unavailable
                   ? engine->spare_cpu
                   : 0;
    int best = 0;
    for (int index = 1; index < (int)next->devices.count; index++)
        if (!engine->main_workers[index]->remote && part_runs_on(part, &next->devices.items[index]) &&
            (best == 0 || costs[index].speed > 1.5f * costs[best].speed))
            best = index;
    return best;
}

static bool check_stage(plait_stage *stage, int index, int view_count, plait_error *error)
{
    stage->plane_count = max_int(stage->plane_count, 1);
    if (!stage->name || stage->view >= view_count || stage->margin < 0 || stage->reads >> index)
        return fail(error, "stage %d needs a name, a view of the frame, and to read only earlier stages", index);
    if (rect_is_empty(stage->rect) || stage->rect.height > 2 * PLAIT_MAX_VIEW_SIZE || stage->row_bytes == 0 ||
        stage->row_bytes > MOST_ROW_BYTES || stage->plane_count > MOST_PLANES)
        return fail(error, "stage %s must have 1 to %d rows of up to %d bytes, in up to %d planes", stage->name,
                    2 * PLAIT_MAX_VIEW_SIZE, MOST_ROW_BYTES, MOST_PLANES);
    stage->row_bytes = round_up(stage->row_bytes, ROW_ALIGNMENT);
    stage->plane_bytes = stage->row_bytes * (size_t)stage_rows(stage);
    stage->memory = NULL;
    return true;
}

static bool list_stages(plait_engine *engine, const flight *next, const plan_part *part, plait_stage *stages,
                        int *count, plait_error *error)
{
    pipeline *self = &engine->pipeline;
    layer_job whole = engine_layer_job(engine, next, part, (plan_job){.views = part->views});
    const scene_layer *source = engine->scene->layers.items[whole.layer];
    self->elements.count = 0;
    for (size_t member = 0; member < source->elements.count; member++) {
        const scene_element *element = &engine->scene->elements.items[source->elements.items[member]];
        if (element->visible && !array_push(&self->elements, element->public, error))
            return false;
    }
    whole.element_count = (int)self->elements.count;
    plait_job job = layer_job_describe(&whole, &next->views, self->elements.items);
    for (int view = 0; view < job.view_count; view++) {
        plait_rect rect = engine->layouts[whole.set].layers.items[whole.layer].views[view].rect;
        job.targets[view].image = (plait_image){.format = engine->setup.format};
        if (!rect_is_empty(rect))
            job.targets[view].image.rect = drawn_rect(&source->renderer->callbacks, &job.cameras[view], rect);
    }
    memset(stages, 0, PLAIT_MAX_STAGES * sizeof *stages);
    *count = source->renderer->callbacks.list_stages(&job, stages);
    if (*count > PLAIT_MAX_STAGES)
        return fail(error, "%s: a renderer can list %d stages at most", source->label, PLAIT_MAX_STAGES);
    for (int index = 0; index < *count; index++)
        if (!check_stage(&stages[index], index, job.view_count, error))
            return fail_in(error, "%s", source->label);
    return true;
}

/* Returns a bit for each stage whose image has not changed, and which no other needs: `render` may have kept it. */
static uint32_t compare_stages(pipeline *self, int owner, int helper, const plait_stage *stages, int count)
{
    bool is_same_list = self->owner == owner && self->helper == helper && self->stage_count == count;
    uint32_t skipped = 0;
    uint32_t read = 0;
    for (int index = count - 1; index >= 0; index--) {
        const plait_stage *before = &self->stages[index];
        is_same_list &= before->name == stages[index].name && before->view == stages[index].view;
        int *steady = &self->steady_counts[index];
        *steady =
            stages[index].version && stages[index].version == before->version ? min_int(*steady + 1, STEADY_FRAMES) : 0;
        if (*steady == STEADY_FRAMES && !(read >> index & 1))
            skipped |= 1u << index;
        else
            read |= stages[index].reads;
    }
    if (!is_same_list) {
        stage_model_free(&self->model);
        self->list_number++;
    }
    memcpy(self->stages, stages, sizeof self->stages);
    self->stage_count = count;
    self->owner = owner;
    self->helper = helper;
    return skipped;
}

/* Rows divide a frame with fewer bytes, unless each device would repeat a stage or the renderer can't draw a part. */
static bool may_beat_rows(const plait_engine *engine, const plan_part *part, uint32_t skipped)
{
    bool may = part->flags & PLAIT_WHOLE_VIEWS;
    for (int index = 0; index < engine->pipeline.stage_count; index++)
        may |= engine->pipeline.stages[index].view < 0 && !(skipped >> index & 1);
    return may;
}

static bool begin_relay(plait_engine *engine, flight *next, uint32_t skipped, plait_error *error)
{
    pipeline *self = &engine->pipeline;
    const device *helper = engine->devices.items[self->helper];
    if (next->relay && next->relay->helper != helper) {
        relay_destroy(next->relay);
        next->relay = NULL;
    }
    if (!next->relay)
        next->relay = relay_create(helper, engine->devices.items[0], engine_bus(engine), error);
    if (!next->relay)
        return false;
    const device_cost *costs[2] = {&engine->planner.model.devices[0], &engine->planner.model.devices[self->helper]};
    cut_request request = {.stages = self->stages,
                           .stage_count = self->stage_count,
                           .skipped = skipped,
                           .link_bytes_per_ms = (float)next->devices.items[self->helper].link_bytes_per_ms,
                           .speeds = {costs[0]->speed, costs[1]->speed},
                           .pack_bytes_per_ms = {costs[0]->pack_bytes_per_ms, costs[1]->pack_bytes_per_ms},
                           .packing = engine_packing(engine),
                           .copying = engine->tuning & PLAIT_STAGE_COPIES_BLOCK   ? COPY_BLOCKING
                                      : engine->tuning & PLAIT_STAGE_COPIES_WHOLE ? COPY_WHOLE
                                                                                  : COPY_IN_BANDS,
                           .across_frames = engine->pipelined_count > 0,
                           .shared_only = engine->onload == ONLOAD_SHADOWS};
    stage_cut cut;
    next->list_number = self->list_number;
    return stage_cut_plan(&self->model, &request, &cut, error) && relay_begin(next->relay, &request, &cut, error);
}

bool pipeline_plan(plait_engine *engine, flight *next, plait_error *error)
{
    pipeline *self = &engine->pipeline;
    bool is_forced = engine->planner.split == SPLIT_PIPELINE || engine->onload == ONLOAD_SHADOWS;
    next->helper = 0;
    next->tries_pipeline = false;
    /* A flight that was given up may still be using the relay. */
    if (!(is_forced || (engine->planner.split == SPLIT_AUTO && engine->device_count <= MOST_TRIED_DEVICES)) ||
        engine->device_count < 2 || (next->relay && next->relay->user_count > 0))
        return true;
    int index = find_part(engine, next);
    if (index < 0)
        return true;
    const plan_part part = next->parts.items[index];
    plait_stage stages[PLAIT_MAX_STAGES];
    int count;
    if (!cost_model_prepare(&engine->planner.model, &next->request, error) ||
        !list_stages(engine, next, &part, stages, &count, error))
        return false;
    int helper = find_helper(engine, next, &part);
    if (count <= 0 || helper == 0)
        return true;
    uint32_t skipped = compare_stages(self, part.owner, helper, stages, count);
    next->tries_pipeline = !is_forced && may_beat_rows(engine, &part, skipped);
    if (__builtin_popcount(skipped) == count ||
        !(is_forced || (next->tries_pipeline && split_trial_wants_other(&self->trial))))
        return true;
    next->helper = helper;
    plan_part *last = &next->parts.items[next->parts.count - 1];
    memmove(&next->parts.items[index], &next->parts.items[index + 1],
            (next->parts.count - 1 - (size_t)index) * sizeof part);
    *last = part;
    return begin_relay(engine, next, skipped, error);
}

static bool is_finished_in_bands(const stage_relay *relay, const plan_part *part, unsigned views)
{
    const cut_request *request = &relay->request;
    bool awaits_rows = false;
    for (int index = 0; index < request->stage_count; index++)
        awaits_rows |= relay->cut.sent >> index & 1 && request->stages[index].view >= 0 &&
                       views >> request->stages[index].view & 1;
    return awaits_rows && request->copying == COPY_IN_BANDS && !request->across_frames &&
           !(part->flags & PLAIT_WHOLE_VIEWS);
}

bool pipeline_add_jobs(pipeline *self, const flight *next, plan *made, plait_error *error)
{
    int index = (int)next->parts.count - 1;
    const plan_part *part = &next->parts.items[index];
    /* The helper has the first views' stages, so the last are ready soonest. */
    for (int view = part->flags & PLAIT_ALL_VIEWS ? 0 : PLAIT_MAX_VIEWS - 1; view >= 0; view--) {
        unsigned views = part->flags & PLAIT_ALL_VIEWS ? part->views : part->views & 1u << view;
        bool in_bands = is_finished_in_bands(next->relay, part, views);
        /* A job takes its history from one of the frame before, so a view that was divided is not joined again. */
        if (next->request.live && part->flags & PLAIT_KEEPS_HISTORY && !(part->flags & PLAIT_WHOLE_VIEWS)) {
            self->banded_views |= in_bands ? views : 0;
            in_bands = self->banded_views & views;
        }
        int count = in_bands ? FINISHING_BANDS : 1;
        int groups = part->end_group - part->first_group;
        for (int band = 0; band < count; band++) {
            plan_job job = {index, 0, views, part->first_group + groups * band / count,
                            part->first_group + groups * (band + 1) / count};
            if (!plan_add(made, job, error))
                return false;
        }
    }
    return true;
}

static bool record_runs(plait_engine *engine, const flight *ended, stage_side side, cut_timing *timing,
                        plait_error *error)
{
    const stage_relay *relay = ended->relay;
    int device_index = side == SIDE_HELPER ? ended->helper : 0;
    for (size_t index = 0; index < relay->run_counts[side]; index++) {
        const stage_run *run = &relay->runs[side].items[index];
        const plait_stage *stage = &relay->stages[side][run->stage];
        plait_time_span span = {
            PLAIT_SPAN_RENDER,
            device_index,
            run->start_ms,
            run->end_ms,
            stage->name,
            stage->view < 0 ? 0 : 1u << stage->view,
            {stage->rect.x, stage->rect.y + run->first_row, stage->rect.width, run->end_row - run->first_row}};
        timing->stage_ms[side][run->stage] += (float)(run->end_ms - run->start_ms);
        engine->device_reports[device_index].busy_ms += run->end_ms - run->start_ms;
        if (!array_push(&engine->spans, span, error))
            return false;
    }
    return true;
}

static bool record_bands(plait_engine *engine, const flight *ended, cut_timing *timing, plait_error *error)
{
    const stage_relay *relay = ended->relay;
    for (int index = 0; !relay->spoiled && relay->link.kind != LINK_NONE && index < relay->band_count; index++) {
        const stage_band *band = &relay->bands.items[index];
        plait_time_span span = {PLAIT_SPAN_COPY, ended->helper, band->posted_ms, band->arrival_ms};
        engine->wire_bytes += band->bytes;
        timing->packed_bytes[band->stage] += relay->cut.packs ? (float)band->bytes : 0.0f;
        if (!array_push(&engine->spans, span, error))
            return false;
    }
    return true;
}

bool pipeline_land(plait_engine *engine, flight *ended, plait_error *error)
{
    pipeline *self = &engine->pipeline;
    const stage_relay *relay = ended->relay;
    ended->cold |= ended->helper && (relay->cold || relay->spoiled);
    double frame_ms = ended->end_ms - ended->start_ms;
    /* A live frame that is on time at full quality has nothing to gain, and a trial could make it late. */
    if (ended->tries_pipeline && !ended->cold)
        split_trial_learn(&self->trial, (float)frame_ms,
                          frame_ms > LEAST_TRIED_MS && (!engine->setup.live || engine->governor.level > 0.0f));
    if (!ended->helper)
        return true;
    cut_timing timing = {0};
    if (!record_runs(engine, ended, SIDE_DISPLAY, &timing, error) ||
        !record_runs(engine, ended, SIDE_HELPER, &timing, error) || !record_bands(engine, ended, &timing, error))
        return false;
    for (size_t index = 0; index < ended->crew.count; index++) {
        int device_index = ended->crew.items[index]->device_index;
        const assignment *work = crew_work(ended, index);
        for (size_t task = 0; work->relay && task < work->tasks.count; task++) {
            const layer_job *done = &work->tasks.items[task];
            *(done->has_stages ? &timing.finishing_ms : &timing.other_ms[device_index > 0]) +=
                (float)(done->end_ms - done->start_ms);
        }
    }
    if (!ended->cold && ended->list_number == self->list_number)
        stage_cut_learn(&self->model, &relay->request, &relay->cut, &timing);
    return true;
}
