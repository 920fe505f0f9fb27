/* Adding devices in other processes: each other rank's, and children for the isolated layers. */
#include "engine/engine.h"

#include "base/clock.h"
#include "engine/remote_child.h"
#include "engine/remote_rank.h"
#include "scene/plugin.h"

#include <math.h>
#include <stdio.h>

#define LAST_FRAME_MS 500.0

static bool add_device(plait_engine *engine, const char *name, device_place place, plait_error *error)
{
    bool is_child = place.isolated_layer >= 0;
    if (!device_list_add_threads(&engine->devices, name, 1, error))
        return false;
    remote *far;
    if (place.rank > 0) {
        place.port = cluster_take_ports(engine->cluster);
        rank_device wanted = {engine->scene_number, place.port, place.index_on_rank, is_child,
                              .may_share = !is_child && engine->bus.bytes_per_ms == 0.0};
        far = remote_rank_create(engine->cluster, place.rank, wanted, error);
    } else {
        far = remote_child_create(engine->devices.items[place.host], engine->devices.items[0],
                                  worker_sends(engine->main_workers[place.host]), error);
    }
    if (far && engine_adopt_device(engine, far, place, error))
        return true;
    device_close(engine->devices.items[--engine->devices.count]);
    return false;
}

bool engine_add_ranks(plait_engine *engine, plait_error *error)
{
    plait_cluster *cluster = engine->cluster;
    if (!cluster_greet(cluster, error))
        return false;
    engine->scene_number = ++cluster->scene_count;
    for (int rank = 1; rank < cluster->post->rank_count; rank++)
        for (int index = 0; index < (int)cluster->ranks[rank].devices.count; index++) {
            plait_device_info info = cluster_device(cluster, rank, index);
            if (!add_device(engine, info.name, (device_place){rank, index, .isolated_layer = -1}, error))
                return false;
        }
    return true;
}

static bool has_child(const plait_engine *engine, int layer, int host)
{
    for (int index = 0; index < engine->device_count; index++)
        if (engine->places[index].isolated_layer == layer && engine->places[index].host == host)
            return true;
    return false;
}

static bool add_layer_children(plait_engine *engine, int layer, bool *any, plait_error *error)
{
    const scene_layer *source = engine->scene->layers.items[layer];
    plan_part part = {.flags = source->renderer->callbacks.flags};
    for (int host = 0, count = engine->device_count; host < count; host++) {
        device_place place = engine->places[host];
        if (place.isolated_layer >= 0 || engine->device_reports[host].dropped ||
            !part_runs_on(&part, &(plan_device){.kind = engine_plan_device(engine, host).kind}))
            continue;
        *any = true;
        char name[32];
        snprintf(name, sizeof name, "%.19s#%d", engine->devices.items[host]->name, source->elements.items[0]);
        place.isolated_layer = layer;
        place.host = host;
        if (!has_child(engine, layer, host) && !add_device(engine, name, place, error))
            return fail_in(error, "%s", source->label);
    }
    return true;
}

bool engine_add_children(plait_engine *engine, plait_error *error)
{
    for (int layer = 0; layer < (int)engine->layers.count; layer++) {
        const scene_layer *source = engine->scene->layers.items[layer];
        layer_state *state = &engine->layers.items[layer];
        if (!source->is_isolated || source->elements.count == 0 || state->hosted_renderer == source->renderer)
            continue;
        bool any = false;
        if (!add_layer_children(engine, layer, &any, error))
            return false;
        bool needs_cpu = !any && engine->devices.automatic && source->renderer->callbacks.flags & PLAIT_RUNS_ON_CPU;
        if (needs_cpu && !(engine_add_cpu(engine, error) && add_layer_children(engine, layer, &any, error)))
            return false;
        state->hosted_renderer = source->renderer;
    }
    return true;
}

bool engine_child_is_warm(const plait_engine *engine, int device_index)
{
    const scene_layer *layer = engine->scene->layers.items[engine->places[device_index].isolated_layer];
    return engine->main_workers[device_index]->warm_renderer == layer->renderer;
}

void engine_end_outdated_children(plait_engine *engine)
{
    double deadline_ms = clock_ms() + LAST_FRAME_MS;
    for (int index = 0; index < engine->device_count; index++) {
        const device_place *place = &engine->places[index];
        worker *runner = engine->main_workers[index];
        if (place->isolated_layer < 0 || place->rank > 0 ||
            !plugin_has_successor(engine->scene->layers.items[place->isolated_layer]->renderer) ||
            worker_wait(runner, deadline_ms))
            continue;
        runner->remote->give_up = true;
        worker_wait(runner, INFINITY);
        runner->remote->give_up = false;
    }
}

double engine_quiet_ms(const plait_engine *engine, int device_index)
{
    int rank = engine->places[device_index].rank;
    return rank ? engine->cluster->post->quiet_ms(engine->cluster->post, rank) : 0.0;
}
