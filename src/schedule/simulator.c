#include "schedule/simulator.h"

#include "base/geometry.h"

#include <stdlib.h>

typedef ARRAY(job_timing) timing_list;

static float true_speed(const simulation *machine, int device, int frame)
{
    bool slowed = machine->slowed_from > 0 && frame >= machine->slowed_from && device == machine->slowed_device;
    return (float)machine->devices[device].units * (slowed ? 0.5f : 1.0f);
}

typedef struct replay {
    const simulation *machine;
    int frame;
    int group_count;
    float *costs; /* of this frame, by part, side and group */
} replay;

/* Returns the time if all devices ended together. */
static float load_frame(replay *self, const recording *costs, int part_count)
{
    size_t part_size = 2 * (size_t)costs->group_count;
    size_t frame_size = (size_t)costs->strip_count * part_size;
    float total = 0.0f;
    float speed = 0.0f;
    memset(self->costs, 0, (size_t)part_count * part_size * sizeof(float));
    for (size_t index = 0; index < frame_size; index++) {
        float cost = costs->costs[(size_t)self->frame * frame_size + index];
        self->costs[index / part_size * (size_t)part_count / (size_t)costs->strip_count * part_size +
                    index % part_size] += cost;
        total += cost;
    }
    for (int device = 0; device < self->machine->device_count; device++)
        speed += true_speed(self->machine, device, self->frame);
    return self->machine->fixed_ms + total / speed;
}

static job_timing run_job(const replay *self, plan_job job, uint32_t *seed)
{
    const simulation *machine = self->machine;
    job_timing timing = {job};
    float cost = 0.0f;
    for (int side = 0; side < 2; side++) {
        const float *rows = &self->costs[(size_t)(2 * job.part + side) * (size_t)self->group_count];
        for (int group = job.first_group; job.views & SIDE_VIEWS(side) && group < job.end_group; group++)
            cost += rows[group];
        timing.row_work[side] = machine->gives_counts && job.views & SIDE_VIEWS(side) ? rows : NULL;
    }
    *seed = *seed * 1664525u + 1013904223u;
    float noise = 1.0f + machine->noise * ((float)(*seed >> 8) * 0x1p-23f - 1.0f);
    timing.render_ms = noise * (machine->fixed_ms + cost / true_speed(machine, job.device, self->frame));
    return timing;
}

bool simulate(planner *self, const recording *costs, const simulation *machine, float *imbalances, plait_error *error)
{
    int part_count =
        self->split == SPLIT_AUTO ? min_int(strips_for_devices(machine->device_count), costs->strip_count) : 1;
    plan_part parts[MOST_STRIPS];
    float group_pixels = 2.0f * PLAIT_ROW_GROUP * PLAIT_ROW_GROUP * (float)costs->group_count / (float)part_count;
    for (int index = 0; index < part_count; index++)
        parts[index] = (plan_part){
            index, 3, 0, costs->group_count, costs->group_count, group_pixels, PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA};
    plan_request request = {machine->devices, machine->device_count, parts, part_count, .pixel_bytes = 6.0f};
    replay now = {machine, 0, costs->group_count,
                  allocate(2 * (size_t)part_count * (size_t)costs->group_count, sizeof(float), error)};
    plan made = {0};
    timing_list timings = {0};
    uint32_t seed = 1;
    bool done = now.costs != NULL;
    for (; done && now.frame < costs->frame_count; now.frame++) {
        float ideal_ms = load_frame(&now, costs, part_count);
        done = planner_plan(self, &request, &made, error) && array_resize(&timings, made.jobs.count, error);
        float busy_ms[PLAIT_MAX_DEVICES] = {0};
        float slowest_ms = 0.0f;
        for (size_t index = 0; done && index < made.jobs.count; index++) {
            plan_job job = made.jobs.items[index];
            timings.items[index] = run_job(&now, job, &seed);
            slowest_ms = fmaxf(slowest_ms, busy_ms[job.device] += timings.items[index].render_ms);
        }
        imbalances[now.frame] = slowest_ms / ideal_ms;
        done = done && planner_learn(self, &request, timings.items, timings.count, error);
    }
    free(made.jobs.items);
    free(timings.items);
    free(now.costs);
    return done;
}
