/* Making and ending an engine. */
#include "engine/engine.h"

#include "base/thread_pool.h"

#include <stdlib.h>

bool engine_start_workers(plait_engine *engine, plait_error *error)
{
    while (engine->worker_count < engine->devices.count) {
        int index = engine->worker_count;
        const device *own = engine->devices.items[index];
        worker *next = worker_create(own, engine->devices.items[0], &engine->notes, error);
        if (!next)
            return false;
        engine->workers[engine->worker_count++] = next;
        int units = device_is_cpu(own) ? own->threads->count : own->public.multiprocessors;
        engine->plan_devices[index] = (plan_device){own->public.kind, units};
        engine->reports[index] = (plait_device_report){.name = own->name, .link = link_name(&next->link)};
    }
    return true;
}

static bool start(plait_engine *engine, const plait_engine_desc *desc, plait_error *error)
{
    static const char *const splits[] = {"auto", "even", NULL};
    if (!desc->scene)
        return fail_argument(error, "an engine needs a scene");
    if ((unsigned)desc->format > PLAIT_FORMAT_FLOAT)
        return fail_argument(error, "`format` is not a plait_format");
    plait_error unknown;
    if (desc->split && find_word("split", desc->split, splits, &unknown) < 0)
        return fail_argument(error, "%s", unknown.message);
    if (!device_list_open(desc->devices, &desc->notes, &engine->devices, error))
        return false;
    /* The other devices are idle while a frame is composited, so a CPU takes every core for it. */
    const device *first = engine->devices.items[0];
    engine->display = device_open_lane(first, device_is_cpu(first) ? core_count() : 1, true, error);
    engine->compositor.device = engine->frame_memory.owner = engine->display;
    return engine->display && engine_start_workers(engine, error);
}

plait_engine *plait_engine_create(const plait_engine_desc *desc, plait_error *error)
{
    plait_engine *engine = allocate(1, sizeof *engine, error);
    if (!engine)
        return NULL;
    engine->scene = desc->scene;
    engine->notes = desc->notes;
    engine->setup.format = desc->format;
    if (start(engine, desc, error))
        return engine;
    plait_engine_destroy(engine);
    return NULL;
}

void plait_engine_destroy(plait_engine *engine)
{
    if (!engine)
        return;
    while (engine->worker_count > 0)
        worker_destroy(engine->workers[--engine->worker_count]);
    compositor_free(&engine->compositor);
    buffer_release(&engine->frame_memory);
    device_close(engine->display);
    device_list_close(&engine->devices);
    frame_layout_free(&engine->layout);
    free(engine->parts.items);
    free(engine->jobs.items);
    free(engine->pieces.items);
    free(engine);
}
