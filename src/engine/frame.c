/* One frame: lay it out, plan it, hand it to the workers, composite what they send. */
#include "engine/engine.h"

#include "base/clock.h"

static bool reserve_frame(plait_engine *engine, plait_error *error)
{
    const frame_setup *setup = &engine->setup;
    size_t bytes = 0;
    for (int view = 0; view < setup->view_count; view++)
        bytes += image_bytes(view_extent(&setup->cameras[view]), setup->format);
    if (!buffer_reserve(&engine->frame_memory, bytes, error))
        return false;
    bytes = 0;
    for (int view = 0; view < setup->view_count; view++) {
        plait_rect extent = view_extent(&setup->cameras[view]);
        engine->frame[view] = image_at(engine->frame_memory.memory + bytes, extent, setup->format);
        bytes += image_bytes(extent, setup->format);
    }
    return true;
}

static bool find_device_for(plait_engine *engine, const plan_part *part, plait_error *error)
{
    for (int index = 0; index < engine->worker_count; index++)
        if (part_runs_on(part, &engine->plan_devices[index]))
            return true;
    bool needs_cpu = part->flags & PLAIT_RUNS_ON_CPU;
    if (needs_cpu && engine->devices.automatic)
        return device_list_add_cpu(&engine->devices, error) && engine_start_workers(engine, error);
    return fail(error, "%s: its renderer runs only on %s, and none is among the devices",
                engine->scene->layers.items[part->layer]->label, needs_cpu ? "the CPU" : "a CUDA GPU");
}

static bool list_parts(plait_engine *engine, plait_error *error)
{
    engine->parts.count = 0;
    for (size_t layer = 0; layer < engine->layout.layers.count; layer++) {
        plan_part part = {.layer = (int)layer, .flags = engine->scene->layers.items[layer]->renderer->callbacks.flags};
        plait_rect rows = {0};
        for (int view = 0; view < engine->setup.view_count; view++) {
            plait_rect rect = engine->layout.layers.items[layer].views[view].rect;
            part.views |= (unsigned)!rect_is_empty(rect) << view;
            part.view_groups = max_int(part.view_groups, divide_up(engine->frame[view].rect.height, PLAIT_ROW_GROUP));
            rows = rect_union(rows, rect_in_tiles(rect, PLAIT_ROW_GROUP));
        }
        part.first_group = rows.y;
        part.end_group = rows.y + rows.height;
        if (part.views && (!find_device_for(engine, &part, error) || !array_push(&engine->parts, part, error)))
            return false;
    }
    return true;
}

/* One layer can be drawn straight into the frame, which saves copying it wherever it is alone. */
static int largest_layer(const plait_engine *engine)
{
    int largest = -1;
    size_t largest_area = 0;
    for (size_t layer = 0; layer < engine->layout.layers.count; layer++) {
        size_t area = rect_area(engine->layout.layers.items[layer].views[0].rect);
        if (area > largest_area) {
            largest = (int)layer;
            largest_area = area;
        }
    }
    return largest;
}

static bool assign_jobs(plait_engine *engine, plait_error *error)
{
    for (int index = 0; index < engine->worker_count; index++)
        assignment_begin(&engine->workers[index]->work, &engine->setup, engine->frame);
    int in_frame = largest_layer(engine);
    for (const plan_job *job = engine->jobs.items; job < engine->jobs.items + engine->jobs.count; job++) {
        worker *owner = engine->workers[job->device];
        int layer = engine->parts.items[job->part].layer;
        if (!assignment_add(&owner->work, engine->scene, &engine->layout, layer, *job,
                            layer == in_frame && owner->link.kind == LINK_NONE, error))
            return false;
    }
    return true;
}

static bool run_workers(plait_engine *engine, plait_frame *frame, plait_error *error)
{
    for (int index = 0; index < engine->worker_count; index++)
        if (engine->workers[index]->work.tasks.count)
            worker_start(engine->workers[index]);
    for (int index = 0; index < engine->worker_count; index++)
        worker_wait(engine->workers[index], INFINITY);
    engine->pieces.count = 0;
    for (int index = 0; index < engine->worker_count; index++) {
        const assignment *work = &engine->workers[index]->work;
        if (work->failed)
            return fail(error, "%s (on %s)", work->error.message, engine->reports[index].name);
        for (size_t piece = 0; piece < work->pieces.count; piece++)
            if (!array_push(&engine->pieces, work->pieces.items[piece], error))
                return false;
        engine->reports[index].busy_ms = work->busy_ms;
        frame->wire_bytes += work->wire_bytes;
    }
    return true;
}

static bool composite_frame(plait_engine *engine, plait_error *error)
{
    const device *display = engine->display;
    composite_desc desc = {engine->pieces.items, engine->pieces.count, engine->frame, engine->setup.view_count};
    memcpy(desc.background, engine->scene->background, sizeof desc.background);
    if (!display->backend->enter(display, error))
        return false;
    bool done = compositor_run(&engine->compositor, &desc, error) && display->backend->finish(display, error);
    display->backend->leave(display);
    return done;
}

static void describe_frame(plait_engine *engine, plait_frame *frame)
{
    frame->engine = engine;
    frame->view_count = engine->setup.view_count;
    frame->memory = engine->display->public.kind;
    frame->device_count = engine->worker_count;
    frame->devices = engine->reports;
    for (int view = 0; view < frame->view_count; view++) {
        plait_rect rect = engine->frame[view].rect;
        frame->images[view] = engine->frame[view];
        frame->width += rect.width;
        frame->height = max_int(frame->height, rect.height);
        frame->raw_bytes += (uint64_t)engine->layout.shown_count * rect_area(rect) * pixel_bytes(engine->setup.format);
    }
}

bool plait_render(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error)
{
    double start_ms = clock_ms();
    frame_setup *setup = &engine->setup;
    *frame = (plait_frame){0};
    setup->time = desc->time;
    setup->quality = desc->quality > 0.0f ? plait_min(desc->quality, 1.0f) : 1.0f;
    setup->headset = desc->headset;
    setup->lights = engine->scene->lights;
    if (!frame_setup_views(setup, desc->views, desc->view_count, error) || !reserve_frame(engine, error) ||
        !frame_layout_build(&engine->layout, engine->scene, setup, error) || !list_parts(engine, error))
        return false;
    plan_request request = {engine->plan_devices, engine->worker_count, engine->parts.items, (int)engine->parts.count};
    if (!plan_even(&request, &engine->jobs, error) || !assign_jobs(engine, error) ||
        !run_workers(engine, frame, error) || !composite_frame(engine, error))
        return false;
    setup->number++;
    describe_frame(engine, frame);
    frame->frame_ms = clock_ms() - start_ms;
    return true;
}
