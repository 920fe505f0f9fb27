#include "schedule/rank_trial.h"

#define CLOSE_FACTOR 1.5f
#define SAFE_MEMORY 0.5
/* A trial compares the best frames, and those that cross a network vary more. */
#define ALONE_BONUS 0.93f

static bool fits_on_display(const plan_request *request)
{
    double bytes = 0.0;
    for (int index = 0; index < request->part_count; index++) {
        if (!part_runs_on(&request->parts[index], &request->devices[0]))
            return false;
        bytes += request->parts[index].device_bytes;
    }
    return bytes <= SAFE_MEMORY * request->devices[0].memory_bytes;
}

void rank_trial_plan(rank_trial *self, const planner *costs, const plan_request *request, plan_device *devices)
{
    int local_count = 0;
    while (local_count < request->device_count && !devices[local_count].is_remote)
        local_count++;
    self->is_close = costs->split == SPLIT_AUTO && !request->live && fits_on_display(request) &&
                     planner_shared_ms(costs, request, local_count) < CLOSE_FACTOR * self->shared_ms;
    if (!self->is_close)
        self->trial = (split_trial){0};
    self->is_alone = split_trial_wants_other(&self->trial);
    for (int index = local_count; self->is_alone && index < request->device_count; index++)
        devices[index].unavailable |= devices[index].is_remote;
}

void rank_trial_learn(rank_trial *self, float frame_ms)
{
    self->shared_ms = self->is_alone ? self->shared_ms : frame_ms;
    split_trial_learn(&self->trial, self->is_alone ? ALONE_BONUS * frame_ms : frame_ms, self->is_close);
}
