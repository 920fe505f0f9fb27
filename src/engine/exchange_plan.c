/* Whether the ranks composite a flight, and which of their devices do. */
#include "engine/engine.h"

#include "schedule/cluster_model.h"

/* A child has no MPI, and floats aren't packed. */
static bool can_exchange(const plait_engine *engine, const flight *next)
{
    for (size_t index = 0; index < next->parts.count; index++)
        if (next->parts.items[index].group != GROUP_ORDINARY)
            return false;
    return !(engine->tuning & PLAIT_NEVER_EXCHANGE) && next->request.packing != PACK_NEVER && !next->helper &&
           engine->pipelined_count == 0 && next->parts.count > 0 && engine_may_merge_layers(engine);
}

static cluster_load estimate_load(const plait_engine *engine, const flight *next)
{
    const plan_request *request = &next->request;
    cluster_load load = {.rank_count = 1, .bytes_per_ms = INFINITY};
    int local_count = 0;
    for (int index = 0, last_rank = 0; index < request->device_count; index++) {
        int rank = engine->places[index].rank;
        local_count += rank == 0 && last_rank == 0;
        if (rank == 0 || request->devices[index].unavailable)
            continue;
        load.rank_count += rank != last_rank;
        load.bytes_per_ms = fminf(load.bytes_per_ms, (float)request->devices[index].link_bytes_per_ms);
        last_rank = rank;
    }
    float raw_bytes = 0.0f;
    for (int index = 0; index < request->part_count; index++) {
        plan_job whole = whole_part(request, index, 0);
        raw_bytes += job_raw_bytes(request, whole);
        load.layer_bytes += job_packed_bytes(&engine->planner.model, request, whole);
    }
    float frame_bytes = 0.0f;
    for (int view = 0; view < engine->setup.view_count; view++)
        frame_bytes += request->pixel_bytes * (float)rect_area(view_extent(&engine->setup.cameras[view]));
    frame_bytes = fminf(frame_bytes, raw_bytes);
    load.merged_bytes =
        load.layer_bytes * (engine->merged_share > 0.0f ? engine->merged_share : frame_bytes / raw_bytes);
    load.merge_ms = frame_bytes / engine->planner.model.devices[request->device_count - 1].pack_bytes_per_ms;
    load.render_ms = planner_shared_ms(&engine->planner, request, request->device_count);
    load.alone_ms = planner_shared_ms(&engine->planner, request, local_count);
    return load;
}

bool flight_choose_exchange(plait_engine *engine, flight *next, plait_error *error)
{
    next->exchanges = false;
    if (!engine->cluster || !can_exchange(engine, next))
        return true;
    if (!cost_model_prepare(&engine->planner.model, &next->request, error))
        return false;
    cluster_load load = estimate_load(engine, next);
    /* The other splits give a device all the layers of its rows, and it composites those itself, unless a layer
     * can't be divided. */
    split_kind split = engine->planner.split;
    bool is_balanced = split == SPLIT_AUTO || split == SPLIT_ELEMENTS || split == SPLIT_PIPELINE;
    bool parts_layers = is_balanced;
    for (size_t index = 0; split != SPLIT_FRAMES && index < next->parts.count; index++)
        parts_layers |= next->parts.items[index].flags & PLAIT_WHOLE_VIEWS;
    /* Nor do they leave work on rank 0 to spare its link. */
    load.alone_ms = is_balanced ? load.alone_ms : INFINITY;
    next->exchanges = load.rank_count > 1 && (engine->tuning & PLAIT_ALWAYS_EXCHANGE ||
                                              (parts_layers && load.bytes_per_ms > 0.0f && exchange_gains(&load)));
    if (!next->exchanges)
        return true;
    /* Every device's layers travel, each over its own link, so only the rendering is left to balance. */
    for (size_t index = 0; index < next->devices.count; index++)
        next->devices.items[index].link_bytes_per_ms = 0.0;
    return true;
}

bool flight_assign_rows(plait_engine *engine, flight *next, plait_error *error)
{
    if (!next->exchanges)
        return true;
    assignment *first = crew_work(next, 0);
    int row_count = engine->setup.view_count * divide_up(engine->setup.cameras[0].view.height, CELL_PIXELS);
    engine->exchange_count++;
    for (size_t index = 0; index < next->crew.count; index++) {
        const device_place *place = &engine->places[next->crew.items[index]->device_index];
        bool owns = place->rank > 0 && (int)first->owners.count < row_count;
        for (size_t owner = 0; owner < first->owners.count; owner++)
            owns &= first->owners.items[owner].rank != place->rank;
        crew_work(next, index)->exchange =
            (exchange_role){engine->exchange_count, (int)next->crew.count, owns ? (int)first->owners.count : -1};
        if (owns && !array_push(&first->owners, ((row_owner){place->rank, place->port + 1}), error))
            return false;
    }
    next->exchanges = next->is_merged = first->owners.count > 0;
    for (size_t index = 0; next->exchanges && index < next->crew.count; index++) {
        assignment *work = crew_work(next, index);
        work->packs = true;
        if (work != first && !array_append(&work->owners, first->owners.items, first->owners.count, error))
            return false;
    }
    return true;
}

void flight_learn_exchange(plait_engine *engine, const flight *ended)
{
    float bytes[2] = {0};
    for (size_t index = 0; ended->exchanges && index < ended->crew.count; index++) {
        const assignment *work = crew_work(ended, index);
        for (const shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++)
            bytes[sent->first_task == sent->end_task] += (float)sent->bytes;
    }
    if (bytes[0] > 0.0f)
        engine->merged_share = bytes[1] / bytes[0];
}
