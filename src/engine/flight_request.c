/* The layers and the devices, as the planner is told of them. */
#include "engine/engine.h"

#include "engine/rank_mailboxes.h"
#include "scene/asset_message.h"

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
                    engine->scene->layers.items[part_layer(part)]->label, needs_cpu ? "the CPU" : "a CUDA GPU");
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
    float pixels = part_pixels(&part);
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

bool flight_make_request(plait_engine *engine, flight *next, plait_error *error)
{
    if (!list_devices(engine, next, error))
        return false;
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
