/* A renderer's stages on the two workers that share them. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/profiler_range.h"

static bool run_rows(worker *self, const layer_job *next, plait_job job, stage_side side, stage_run wanted,
                     plait_error *error)
{
    stage_relay *relay = self->work->relay;
    const device_backend *backend = self->device->backend;
    const plait_stage *stage = &relay->stages[side][wanted.stage];
    if (!array_extend(&relay->runs[side], relay->run_counts[side] + 1, error))
        return false;
    stage_run *run = &relay->runs[side].items[relay->run_counts[side]++];
    wanted.marks = run->marks;
    *run = wanted;
    memset(job.targets, 0, sizeof job.targets);
    plait_rect rows = {stage->rect.x, stage->rect.y + run->first_row, stage->rect.width,
                       min_int(run->end_row, stage->rect.height) - run->first_row};
    range_begin(stage->name);
    bool done = backend->set_mark(self->device, &run->marks.start, error) &&
                next->source->renderer->callbacks.run_stage(&job, run->stage, rows, error) &&
                backend->set_mark(self->device, &run->marks.end, error);
    range_end();
    return done || fail_in(error, "stage %s", stage->name);
}

static void give_stages(plait_job *job, const stage_relay *relay, stage_side side)
{
    job->stages = relay->stages[side];
    job->stage_count = relay->request.stage_count;
}

bool worker_time_stages(worker *self, stage_side side, plait_error *error)
{
    stage_relay *relay = self->work->relay;
    for (size_t index = 0; index < relay->run_counts[side]; index++) {
        stage_run *run = &relay->runs[side].items[index];
        if (!self->device->backend->await_mark(&run->marks.end, error))
            return false;
        run->start_ms = worker_time_ms(self, &run->marks.start);
        run->end_ms = worker_time_ms(self, &run->marks.end);
    }
    return true;
}

static bool help_with_stage(worker *self, const plait_job *job, int stage, plait_error *error)
{
    stage_relay *relay = self->work->relay;
    int rows = stage_rows(&relay->stages[SIDE_HELPER][stage]);
    int band_rows = relay->cut.band_rows[stage];
    bool is_sent = relay->cut.sent >> stage & 1;
    for (int row = rows - relay->cut.helper_rows[stage]; row < rows; row += band_rows) {
        stage_run run = {stage, row, min_int(row + band_rows, rows)};
        if (!run_rows(self, &self->work->helped, *job, SIDE_HELPER, run, error) ||
            (is_sent && !relay_post(relay, &relay->runs[SIDE_HELPER].items[relay->run_counts[SIDE_HELPER] - 1], error)))
            return false;
    }
    if (is_sent && relay->request.copying == COPY_BLOCKING)
        relay_await(relay, stage, rows);
    return true;
}

bool worker_help(worker *self, plait_error *error)
{
    assignment *work = self->work;
    stage_relay *relay = work->relay;
    unsigned made_count = self->residents.made_count;
    plait_job job;
    self->current_layer = work->helped.layer;
    error_set(error, false, "the renderer gave no reason");
    if (!worker_prepare_job(self, &work->helped, (uint64_t *)relay->overflow.memory, &job, error))
        return false;
    give_stages(&job, relay, SIDE_HELPER);
    self->loading = made_count != self->residents.made_count;
    work->cold |= self->loading;
    self->start_ms = clock_ms();
    if (!self->device->backend->set_mark(self->device, &self->start_mark, error))
        return false;
    for (int stage = 0; stage < job.stage_count; stage++)
        if (!help_with_stage(self, &job, stage, error))
            return false;
    if (!worker_time_stages(self, SIDE_HELPER, error))
        return false;
    /* The display has taken over, so this only prepares for the next frame. */
    work->cold |= *job.overflow != 0;
    return !*job.overflow || residency_grow(&self->residents, work->helped.source->renderer, *job.overflow, error);
}

/* How far down an image must be ready for a reader that goes down to that row of that view. */
static int rows_needed(const plait_stage *image, int view, int end_y)
{
    if (view < 0 || image->view != view)
        return stage_rows(image);
    int rows = max_int(end_y + image->margin - image->rect.y, 0);
    return min_int(divide_up(rows, PLAIT_ROW_GROUP) * PLAIT_ROW_GROUP, stage_rows(image));
}

/* Makes or awaits an image's rows above `end_row`. It recurs no deeper than there are stages. */
static bool provide(worker *self, const layer_job *next, const plait_job *job, int index, int end_row, // NOLINT
                    plait_error *error)
{
    stage_relay *relay = self->work->relay;
    const plait_stage *stages = relay->stages[SIDE_DISPLAY];
    if (end_row > relay->cut.own_rows[index] && !relay_await(relay, index, end_row))
        for (int other = 0; other < job->stage_count; other++)
            relay->cut.own_rows[other] = stages[other].memory ? stage_rows(&stages[other]) : 0;
    stage_run run = {index, relay->made_rows[index], min_int(end_row, relay->cut.own_rows[index])};
    if (run.first_row >= run.end_row)
        return true;
    for (int input = 0; input < index; input++)
        if (stages[index].reads >> input & 1 &&
            !provide(self, next, job, input,
                     rows_needed(&stages[input], stages[index].view, stages[index].rect.y + run.end_row), error))
            return false;
    relay->made_rows[index] = run.end_row;
    return run_rows(self, next, *job, SIDE_DISPLAY, run, error);
}

bool worker_provide_stages(worker *self, const layer_job *next, plait_job *job, plait_error *error)
{
    stage_relay *relay = self->work->relay;
    give_stages(job, relay, SIDE_DISPLAY);
    /* First all that waits for nothing. */
    uint32_t waits = 0;
    for (int index = 0; index < job->stage_count; index++) {
        bool must_wait = job->stages[index].reads & waits;
        if (!must_wait && !provide(self, next, job, index, relay->cut.own_rows[index], error))
            return false;
        waits |= (uint32_t)(must_wait || relay->cut.sent >> index & 1) << index;
    }
    for (int view = 0; view < job->view_count; view++) {
        plait_rect rect = job->targets[view].image.rect;
        for (int index = 0; !rect_is_empty(rect) && index < job->stage_count; index++) {
            const plait_stage *stage = &job->stages[index];
            if (stage->memory && stage->render_reads && (stage->view < 0 || stage->view == view) &&
                !provide(self, next, job, index, rows_needed(stage, view, rect.y + rect.height), error))
                return false;
        }
    }
    return true;
}
