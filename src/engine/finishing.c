/* From the composited frame to the one that is shown: where its post effects run, and when. */
#include "engine/engine.h"

#include "base/clock.h"

/* A CPU is tried only if the display spends this much on them, and this share of the frame. */
#define LEAST_TRIED_MS 0.5
#define LEAST_TRIED_SHARE 0.1

static bool has_post(const plait_engine *engine)
{
    return engine->scene->has_post && !(engine->tuning & PLAIT_NEVER_POST);
}

plait_format finishing_layer_format(const plait_engine *engine)
{
    return has_post(engine) && engine->format == PLAIT_FORMAT_BYTE ? PLAIT_FORMAT_HALF : engine->format;
}

static bool move_post(plait_engine *engine, bool to_cpu, plait_error *error)
{
    finishing *self = &engine->finishing;
    if (!self->offload)
        self->offload = post_offload_create(engine->devices.items[engine->spare_cpu], engine->display, error);
    if (!self->offload)
        return false;
    post_offload_wait(self->offload);
    self->on_cpu = to_cpu;
    self->offloaded_count = 0;
    return to_cpu ? post_hand_over(&self->chain, &self->offload->chain, error)
                  : post_hand_over(&self->offload->chain, &self->chain, error);
}

bool finishing_begin(plait_engine *engine, const plait_frame_desc *desc, plait_error *error)
{
    finishing *self = &engine->finishing;
    /* A live view adapts while the scene's time stands still. One that is refined is to be as a still would be. */
    double now = engine->setup.live ? 1e-3 * clock_ms() : desc->time;
    self->seconds = desc->refine ? 0.0 : now - self->last_seconds;
    self->last_seconds = now;
    self->chain.device = engine->display;
    self->may_lag = desc->pipelined && !desc->headset;
    self->is_tried = has_post(engine) && engine->onload == ONLOAD_AUTO && engine->planner.split == SPLIT_AUTO &&
                     engine->spare_cpu && self->may_lag && !device_is_cpu(engine->display);
    bool on_cpu =
        self->is_tried ? split_trial_wants_other(&self->trial) : has_post(engine) && engine->onload == ONLOAD_POST;
    return on_cpu == self->on_cpu || move_post(engine, on_cpu, error);
}

/* Bytes need room of their own. The depth stays where it is. */
static bool place_colors(const plait_engine *engine, const picture *composited, bool in_place, device_buffer *colors,
                         plait_image *images, plait_error *error)
{
    size_t offsets[PLAIT_MAX_VIEWS + 1] = {0};
    for (int view = 0; view < engine->setup.view_count; view++) {
        images[view] = composited->images[view];
        images[view].format = engine->format;
        offsets[view + 1] = offsets[view] + image_bytes(images[view].rect, engine->format);
    }
    if (in_place)
        return true;
    colors->owner = engine->devices.items[0];
    if (!buffer_reserve(colors, offsets[engine->setup.view_count], error))
        return false;
    for (int view = 0; view < engine->setup.view_count; view++)
        images[view].color = colors->memory + offsets[view];
    return true;
}

bool finishing_enqueue(plait_engine *engine, plait_error *error)
{
    finishing *self = &engine->finishing;
    const device *display = engine->display;
    memcpy(self->images, engine->frame.images, sizeof self->images);
    if (!has_post(engine) || self->on_cpu)
        return true;
    post_job job = {&engine->scene->post, engine->frame.images, self->images, engine->setup.view_count, self->seconds};
    return place_colors(engine, &engine->frame, engine->format == engine->setup.format, &self->colors, self->images,
                        error) &&
           display->backend->set_mark(display, &self->marks.start, error) && post_run(&self->chain, &job, error) &&
           display->backend->set_mark(display, &self->marks.end, error);
}

static bool show_offloaded(plait_engine *engine, const offloaded_frame *shown, plait_frame *frame, plait_error *error)
{
    const double *times_ms = shown->times_ms;
    const plait_time_span spans[] = {{PLAIT_SPAN_COPY, 0, times_ms[0], times_ms[1]},
                                     {PLAIT_SPAN_POST, engine->spare_cpu, times_ms[1], times_ms[2]},
                                     {PLAIT_SPAN_COPY, engine->spare_cpu, times_ms[2], times_ms[3]}};
    if (!shown->done)
        return fail(error, "%s", shown->error.message);
    memcpy(engine->finishing.images, shown->images, sizeof shown->images);
    engine->device_reports[engine->spare_cpu].busy_ms += times_ms[2] - times_ms[1];
    engine->wire_bytes += shown->bytes;
    frame->latency_ms = clock_ms() - shown->pose_ms;
    return array_append(&engine->spans, spans, (size_t)COUNT_OF(spans), error);
}

static bool has_same_shape(const offloaded_frame *a, const offloaded_frame *b)
{
    bool same = a->view_count == b->view_count;
    for (int view = 0; same && view < a->view_count; view++)
        same = rect_equals(a->images[view].rect, b->images[view].rect);
    return same;
}

/* The composited picture changes places with one whose frame has been shown, so the next can be drawn meanwhile. */
static bool offload(plait_engine *engine, plait_frame *frame, plait_error *error)
{
    finishing *self = &engine->finishing;
    const offloaded_frame *before = post_offload_wait(self->offload);
    offloaded_frame *next = post_offload_next(self->offload);
    picture spare = next->composited;
    next->composited = engine->frame;
    engine->frame = spare;
    next->view_count = engine->setup.view_count;
    next->settings = engine->scene->post;
    next->seconds = self->seconds;
    next->pose_ms = frame->latency_ms > 0.0 ? clock_ms() - frame->latency_ms : frame->start_ms;
    if (!place_colors(engine, &next->composited, false, &next->colors, next->images, error))
        return false;
    bool lags = self->may_lag && self->offloaded_count > 0 && has_same_shape(before, next);
    self->offloaded_count = lags ? min_int(self->offloaded_count + 1, 3) : 1;
    frame->fresh &= self->offloaded_count != 2;
    post_offload_start(self->offload);
    return show_offloaded(engine, lags ? before : post_offload_wait(self->offload), frame, error);
}

bool finishing_end(plait_engine *engine, plait_frame *frame, plait_error *error)
{
    finishing *self = &engine->finishing;
    if (!has_post(engine))
        return true;
    double post_ms = 0.0;
    if (self->on_cpu) {
        if (!offload(engine, frame, error))
            return false;
    } else {
        plait_time_span *composite = &engine->spans.items[engine->spans.count - 1];
        post_ms = engine->display->backend->between_marks_ms(&self->marks.start, &self->marks.end);
        plait_time_span span = {PLAIT_SPAN_POST, 0, composite->end_ms - post_ms, composite->end_ms};
        composite->end_ms = span.start_ms;
        if (!array_push(&engine->spans, span, error))
            return false;
    }
    double frame_ms = clock_ms() - frame->start_ms;
    if (self->is_tried && (!self->on_cpu || self->offloaded_count > 2))
        split_trial_learn(&self->trial, (float)frame_ms,
                          self->on_cpu || post_ms > fmax(LEAST_TRIED_MS, LEAST_TRIED_SHARE * frame_ms));
    return true;
}

void finishing_free(plait_engine *engine)
{
    finishing *self = &engine->finishing;
    post_offload_destroy(self->offload);
    post_free(&self->chain);
    buffer_release(&self->colors);
    free_marks(engine->display, &self->marks, 1);
}
