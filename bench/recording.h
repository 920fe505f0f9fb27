/* A scene's row costs under a moving head, and the simulator's replay of them. */
#pragma once

#include "bench_support.h"

#include "engine/engine.h"
#include "schedule/simulator.h"

enum {
    SIZE = 2048,
    GROUPS = SIZE / PLAIT_ROW_GROUP,
    WARM_UP_FRAMES = 40,
    FRAMES = 160,
};

/* The renderer's own counts of work, which other programs on the machine can't disturb, in strips. They are
 * scaled to that mean time of a frame. */
static inline recording record(plait_scene *scene, const char *devices, double frame_ms)
{
    static float costs[FRAMES][MOST_STRIPS][2][GROUPS];
    viewing run = start_viewing((plait_engine_desc){scene, devices}, SIZE);
    run.engine->strip_count = MOST_STRIPS;
    double total = 0.0;
    memset(costs, 0, sizeof costs);
    for (int frame = 0; frame < FRAMES; frame++) {
        next_frame(&run, 0.0);
        for (size_t index = 0; index < run.engine->timings.count; index++) {
            const job_timing *timing = &run.engine->timings.items[index];
            int strip = run.engine->flights.items[0]->parts.items[timing->job.part].id % MOST_STRIPS;
            for (int cell = 2 * timing->job.first_group; cell < 2 * timing->job.end_group; cell++) {
                float work = timing->row_work[cell % 2] ? timing->row_work[cell % 2][cell / 2] : 0.0f;
                costs[frame][strip][cell % 2][cell / 2] += work;
                total += work;
            }
        }
    }
    float *values = (float *)costs;
    for (size_t index = 0; index < sizeof costs / sizeof *values; index++)
        values[index] *= (float)(frame_ms * FRAMES / total);
    plait_engine_destroy(run.engine);
    return (recording){FRAMES, GROUPS, MOST_STRIPS, values};
}

/* The slowest device over the ideal. */
static inline summary replay(const recording *costs, int device_count, planner self, float fixed_ms, bool gives_counts)
{
    plait_error error;
    static plan_device devices[PLAIT_MAX_DEVICES];
    for (int index = 0; index < device_count; index++)
        devices[index] = (plan_device){PLAIT_DEVICE_CUDA, 1, INFINITY};
    simulation machine = {devices, device_count, .fixed_ms = fixed_ms, .noise = 0.01f, .gives_counts = gives_counts};
    float imbalances[FRAMES];
    require(simulate(&self, costs, &machine, imbalances, &error), &error);
    planner_free(&self);
    return summarise(imbalances + WARM_UP_FRAMES, FRAMES - WARM_UP_FRAMES);
}
