#include "schedule/simulator.h"

#include <stdlib.h>

typedef ARRAY(job_timing) timing_list;

static float true_speed(const simulation *machine, int device, int frame)
{
    bool slowed = machine->slowed_from > 0 && frame >= machine->slowed_from && device == machine->slowed_device;
    return (float)machine->devices[device].units * (slowed ? 0.5f : 1.0f);
}

static job_timing run_job(const recording *costs, const simulation *machine, int frame, plan_job job, uint32_t *seed)
{
    job_timing timing = {job};
    float cost = 0.0f;
    for (int side = 0; side < 2; side++) {
        const float *rows = &costs->costs[(2 * (size_t)frame + (size_t)side) * (size_t)costs->group_count];
        for (int group = job.first_group; job.views & SIDE_VIEWS(side) && group < job.end_group; group++)
            cost += rows[group];
        timing.row_work[side] = machine->gives_counts && job.views & SIDE_VIEWS(side) ? rows : NULL;
    }
    *seed = *seed * 1664525u + 1013904223u;
    float noise = 1.0f + machine->noise * ((float)(*seed >> 8) * 0x1p-23f - 1.0f);
    timing.render_ms = noise * (machine->fixed_ms + cost / true_speed(machine, job.device, frame));
    return timing;
}

static float ideal_ms(const recording *costs, const simulation *machine, int frame)
{
    float cost = 0.0f;
    float speed = 0.0f;
    for (size_t index = 0; index < 2 * (size_t)costs->group_count; index++)
        cost += costs->costs[2 * (size_t)frame * (size_t)costs->group_count + index];
    for (int device = 0; device < machine->device_count; device++)
        speed += true_speed(machine, device, frame);
    return machine->fixed_ms + cost / speed;
}

bool simulate(planner *self, const recording *costs, const simulation *machine, float *imbalances, plait_error *error)
{
    plan_part part = {.views = 3,
                      .end_group = costs->group_count,
                      .view_groups = costs->group_count,
                      .group_pixels = 2.0f * PLAIT_ROW_GROUP * PLAIT_ROW_GROUP * (float)costs->group_count,
                      .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA};
    plan_request request = {machine->devices, machine->device_count, &part, 1, .pixel_bytes = 6.0f};
    plan made = {0};
    timing_list timings = {0};
    uint32_t seed = 1;
    bool done = true;
    for (int frame = 0; done && frame < costs->frame_count; frame++) {
        done = planner_plan(self, &request, &made, error) && array_resize(&timings, made.jobs.count, error);
        float busy_ms[PLAIT_MAX_DEVICES] = {0};
        float slowest_ms = 0.0f;
        for (size_t index = 0; done && index < made.jobs.count; index++) {
            plan_job job = made.jobs.items[index];
            timings.items[index] = run_job(costs, machine, frame, job, &seed);
            slowest_ms = fmaxf(slowest_ms, busy_ms[job.device] += timings.items[index].render_ms);
        }
        imbalances[frame] = slowest_ms / ideal_ms(costs, machine, frame);
        done = done && planner_learn(self, &request, timings.items, timings.count, error);
    }
    free(made.jobs.items);
    free(timings.items);
    return done;
}
