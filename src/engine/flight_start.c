/* From the scene to assignments: update, lay out, plan, hand over. */
#include "engine/engine.h"

#include "base/clock.h"
#include "engine/cuts.h"
#include "engine/rank_mailboxes.h"
#include "scene/asset_message.h"
#include "scene/sequence.h"

static bool update_layer(plait_engine *engine, size_t index, plait_error *error)
{
    const scene_layer *layer = engine->scene->layers.items[index];
    const plait_renderer *renderer = &layer->renderer->callbacks;
    layer_state *state = &engine->layers.items[index];
    state->shown = false;
    state->locked_quality = 0.0f;
    bool is_vacant = true;
    for (size_t member = 0; member < layer->elements.count; member++) {
        scene_element *element = &engine->scene->elements.items[layer->elements.items[member]];
        is_vacant &= element->is_removed;
        if (!element->visible)
            continue;
        sequence_seek(element, engine->setup.time);
        state->shown = true;
        state->locked_quality = fmaxf(state->locked_quality, element->locked_quality);
        if (renderer->update && !renderer->update(&element->public, engine->setup.time, error))
            return fail_in(error, "%s", layer->label);
    }
    if (is_vacant)
        slow_layer_forget(state);
    return true;
}

bool engine_update_layers(plait_engine *engine, plait_error *error)
{
    size_t count = engine->scene->layers.count;
    if (!array_extend(&engine->layers, count, error) || !array_extend(&engine->layer_sets, count, error) ||
        !array_extend(&engine->layer_reports, count, error))
        return false;
    if (!engine_add_children(engine, error))
        return false;
    for (size_t index = 0; index < count; index++) {
        plait_error cause;
        cause.message[0] = '\0';
        if (update_layer(engine, index, &cause))
            continue;
        if (!engine->setup.live)
            return fail(error, "%s", cause.message);
        if (!slow_layer_fail(engine, (int)index, cause.message, error))
            return false;
    }
    return true;
}

bool engine_lay_out(plait_engine *engine, const view_sets *views, plait_error *error)
{
    for (size_t index = 0; index < engine->layers.count; index++) {
        const layer_state *state = &engine->layers.items[index];
        engine->layer_sets.items[index] =
            (uint8_t)(state->slow || state->locked_quality > 0.0f ? 1u << SET_FULL : views->governed);
    }
    for (view_set set = SET_FULL; set < SET_COUNT; set++) {
        frame_layout *layout = &engine->layouts[set];
        if (set != SET_FULL && !(views->governed >> set & 1))
            continue;
        if (!frame_layout_build(layout, engine->scene, &views->setups[set], engine->layer_sets.items, (int)set,
                                error) ||
            (!(engine->tuning & PLAIT_NEVER_CUT) && !place_cuts(layout, engine->scene, &views->setups[set], error)))
            return false;
    }
    return true;
}

static bool sets_cpu_apart(const plait_engine *engine)
{
    return engine->onload != ONLOAD_AUTO && engine->onload != ONLOAD_ROWS;
}

plan_part engine_part(const plait_engine *engine, const view_sets *views, int layer, view_set set, int strip,
                      int strip_count)
{
    const scene_layer *source = engine->scene->layers.items[layer];
    int owner = layer * SET_COUNT + (int)set;
    int tile_columns = plait_tile_count(views->setups[set].cameras[0].view.width);
    plan_part part = {.id = owner * engine->strip_count + strip,
                      .flags = source->renderer->callbacks.flags,
                      .owner = owner,
                      .first_column = tile_columns * strip / strip_count * PLAIT_TILE,
                      .end_column = strip + 1 < strip_count ? tile_columns * (strip + 1) / strip_count * PLAIT_TILE
                                                            : PLAIT_MAX_VIEW_SIZE};
    unsigned display_kind = device_is_cpu(engine->display) ? PLAIT_RUNS_ON_CPU : PLAIT_RUNS_ON_CUDA;
    bool is_set_apart = sets_cpu_apart(engine) && (is_onloaded(engine, layer) || !(part.flags & display_kind));
    part.group = source->is_isolated ? GROUP_FIRST_ISOLATED + layer : is_set_apart ? GROUP_SPARE_CPU : GROUP_ORDINARY;
    part.stays_here = !renderer_travels(source->renderer);
    plait_rect columns = rect_from_edges(part.first_column, 0, part.end_column, PLAIT_MAX_VIEW_SIZE);
    plait_rect rows = {0};
    for (int view = 0; engine->layer_sets.items[layer] >> set & 1 && view < views->setups[set].view_count; view++) {
        const layer_view *seen = &engine->layouts[set].layers.items[layer].views[view];
        plait_rect rect = rect_intersect(seen->rect, columns);
        if (rect_is_empty(rect))
            continue;
        part.views |= 1u << view;
        part.view_groups =
            max_int(part.view_groups, divide_up(views->setups[set].cameras[view].view.height, PLAIT_ROW_GROUP));
        part.group_pixels += (float)(rect_area(rect) + rect_area(rect_intersect(seen->cut_rect, columns)));
        rows = rect_union(rows, rect_in_tiles(rect, PLAIT_ROW_GROUP));
    }
    part.first_group = rows.y;
    part.end_group = rows.y + rows.height;
    part.group_pixels /= (float)max_int(rows.height, 1);
    /* Copies of an asset are usually listed together, and are loaded once. */
    const scene_asset *last = NULL;
    for (size_t member = 0; part.views && member < source->elements.count; member++) {
        const scene_asset *asset = engine->scene->elements.items[source->elements.items[member]].asset;
        part.device_bytes += asset == last ? 0.0 : (double)asset->loaded.device_bytes;
        last = asset;
    }
    return part;
}

plan_device engine_plan_device(const plait_engine *engine, int index)
{
    const device_place *place = &engine->places[index];
    bool is_child = place->isolated_layer >= 0;
    const worker *hardware = engine->main_workers[is_child ? place->host : index];
    const rank_facts *rank = place->rank ? &engine->cluster->ranks[place->rank] : NULL;
    const device *own = hardware->device;
    const plait_device_info *info = rank ? &rank->devices.items[place->index_on_rank] : NULL;
    double rank_bytes_per_ms = !rank                                                ? INFINITY
                               : engine->main_workers[index]->remote->shares_memory ? SHARED_BYTES_PER_MS
                                                                                    : rank->bytes_per_ms;
    double bytes_per_ms = fmin(hardware->link.bytes_per_ms, rank_bytes_per_ms);
    return (plan_device){.kind = info ? info->kind : own->public.kind,
                         .units = info ? info->units : device_units(own),
                         .memory_bytes = (double)(info ? info->memory_bytes : own->memory_bytes),
                         .link_bytes_per_ms =
                             worker_sends(hardware) && !(engine->tuning & PLAIT_IGNORE_LINKS) ? bytes_per_ms : 0.0,
                         .unavailable = engine->device_reports[index].dropped ||
                                        engine_has_errand(engine, engine->main_workers[index]) ||
                                        (rank && engine->setup.live && engine_quiet_ms(engine, index) > QUIET_RANK_MS),
                         .group = is_child ? GROUP_FIRST_ISOLATED + place->isolated_layer
                                  : sets_cpu_apart(engine) && index == engine->spare_cpu ? GROUP_SPARE_CPU
                                                                                         : GROUP_ORDINARY,
                         .is_remote = rank != NULL,
                         .latency_ms = rank ? engine->rank_latency_ms : 0.0f};
}

/* A child takes seconds to start, so a live frame leaves that to an errand. */
static bool is_kept_from_flights(const plait_engine *engine, int index)
{
    return engine->places[index].isolated_layer < 0 ? index >= engine->first_reserved
                                                    : engine->setup.live && !engine_child_is_warm(engine, index);
}

static bool list_devices(const plait_engine *engine, flight *next, plait_error *error)
{
    if (!array_resize(&next->devices, (size_t)engine->device_count, error))
        return false;
    for (int index = 0; index < engine->device_count; index++) {
        next->devices.items[index] = engine_plan_device(engine, index);
        next->devices.items[index].unavailable |= is_kept_from_flights(engine, index);
    }
    return true;
}

/* Sets *found to whether a device can run the part now. Fails if none ever could. */
static bool find_device_for(plait_engine *engine, flight *next, const plan_part *part, bool *found, plait_error *error)
{
    bool exists = false;
    *found = false;
    for (int index = 0; index < engine->device_count && !*found; index++) {
        plan_device where = next->devices.items[index];
        *found = part_runs_on(part, &where);
        where.unavailable = engine->device_reports[index].dropped;
        exists |= part_runs_on(part, &where);
    }
    bool needs_cpu = part->flags & PLAIT_RUNS_ON_CPU;
    if (exists)
        return true;
    if (!needs_cpu || !engine->devices.automatic || part->group >= GROUP_FIRST_ISOLATED)
        return fail(error, "%s: its renderer runs only on %s, and none is among the devices",
                    engine->scene->layers.items[part->owner / SET_COUNT]->label, needs_cpu ? "the CPU" : "a CUDA GPU");
    *found = true;
    return engine_add_cpu(engine, error) &&
           array_push(&next->devices, engine_plan_device(engine, engine->device_count - 1), error);
}

static bool add_parts(plait_engine *engine, flight *next, int layer, view_set set, plait_error *error)
{
    plan_part part = engine_part(engine, &next->views, layer, set, 0, 1);
    bool found;
    if (!part.views)
        return true;
    if (!find_device_for(engine, next, &part, &found, error))
        return false;
    if (!found)
        return slow_layer_begin(engine, layer, error);
    float pixels = part.group_pixels * (float)(part.end_group - part.first_group);
    bool is_large = 4.0f * pixels > (float)rect_area(view_extent(&next->views.setups[set].cameras[0]));
    int strip_count = is_large && !(part.flags & PLAIT_WHOLE_VIEWS) ? engine->strip_count : 1;
    for (int strip = 0; strip < strip_count; strip++) {
        if (strip_count > 1)
            part = engine_part(engine, &next->views, layer, set, strip, strip_count);
        if (part.views && !array_push(&next->parts, part, error))
            return false;
    }
    return true;
}

static bool list_parts(plait_engine *engine, flight *next, plait_error *error)
{
    next->parts.count = 0;
    for (int layer = 0; layer < (int)engine->layers.count; layer++)
        for (view_set set = SET_FULL; set < SET_COUNT && !engine->layers.items[layer].slow; set++)
            if (!add_parts(engine, next, layer, set, error))
                return false;
    plait_format format = engine->setup.format;
    next->request =
        (plan_request){next->devices.items,        (int)next->devices.count,
                       next->parts.items,          (int)next->parts.count,
                       (float)pixel_bytes(format), format == PLAIT_FORMAT_FLOAT ? PACK_NEVER : engine_packing(engine),
                       engine->setup.live};
    return true;
}

/* One layer can be drawn straight into the frame, which saves copying it wherever it is alone. */
static int largest_owner(const flight *next)
{
    int largest = -1;
    float most_pixels = 0.0f;
    for (int index = 0; index < (int)next->parts.count; index++) {
        const plan_part *part = &next->parts.items[index];
        float pixels = part->group_pixels * (float)(part->end_group - part->first_group);
        if (part->owner % SET_COUNT == SET_FULL && pixels > most_pixels) {
            largest = part->owner;
            most_pixels = pixels;
        }
    }
    return largest;
}

/* Returns the device's assignment, begun if this is its first job. */
static assignment *enlist(plait_engine *engine, flight *next, int device_index, bool *enlisted, plait_error *error)
{
    worker *runner = engine->main_workers[device_index];
    assignment *work = &runner->slots[next->slot];
    if (enlisted[device_index])
        return work;
    enlisted[device_index] = true;
    assignment_begin(work, &next->views);
    memcpy(work->frame, engine->frame.images, sizeof work->frame);
    work->packs = engine->plan.packs[device_index];
    work->wants_counts =
        engine->planner.split == SPLIT_AUTO && engine->device_count > 1 && engine->setup.view_count <= 2;
    return array_push(&next->crew, runner, error) ? work : NULL;
}

layer_job engine_layer_job(const plait_engine *engine, const flight *next, const plan_part *part, plan_job job)
{
    float locked_quality = engine->layers.items[part->owner / SET_COUNT].locked_quality;
    return (layer_job){.job = job,
                       .layer = part->owner / SET_COUNT,
                       .set = (view_set)(part->owner % SET_COUNT),
                       .quality = locked_quality > 0.0f ? locked_quality : next->views.setting.quality,
                       .first_column = part->first_column,
                       .end_column = part->end_column};
}

static bool assign_helper(plait_engine *engine, flight *next, bool *enlisted, bool into_frame, plait_error *error)
{
    layer_job item = engine_layer_job(engine, next, &next->parts.items[next->parts.count - 1], (plan_job){0});
    assignment *work = enlist(engine, next, next->helper, enlisted, error);
    if (!work)
        return false;
    work->copies_elements = !into_frame;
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
        assignment *work = enlist(engine, next, job->device, enlisted, error);
        const plan_part *part = &next->parts.items[job->part];
        layer_job item = engine_layer_job(engine, next, part, *job);
        const worker *runner = engine->main_workers[job->device];
        item.into_frame =
            part->owner == in_frame && (runner->remote ? runner->remote->reaches_frame : !worker_sends(runner));
        engine->frame.memory.is_exported |= item.into_frame && runner->remote;
        item.has_stages = next->helper && job->part + 1 == (int)next->parts.count;
        if (!work)
            return false;
        work->copies_elements = !into_frame;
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
    if (!list_devices(engine, next, error) || !list_parts(engine, next, error) || !plan_jobs(engine, next, error) ||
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
