#include "schedule/plan_simple.h"

#include "base/geometry.h"

#define LEAST_SHARE 0.01f
#define MOST_RESTARTED_SHARE 0.02f /* of a view, whose history may be lost in one frame */

/* The devices that can run the part, starting from `first` and then every `step`th. */
static int able_devices(const plan_request *request, const plan_part *part, int first, int step, int *able)
{
    int count = 0;
    for (int device = first; device < request->device_count; device += step)
        if (part_runs_on(part, &request->devices[device]))
            able[count++] = device;
    return count;
}

/* Bands are shares of the whole view, whatever the part covers. */
static bool divide_rows(const plan_request *request, int index, unsigned views, const int *able, int count,
                        const float *shares, plan *made, plait_error *error)
{
    const plan_part *part = &request->parts[index];
    if (count > 0 && part->flags & PLAIT_WHOLE_VIEWS)
        return plan_add(made, (plan_job){index, able[index % count], views, part->first_group, part->end_group}, error);
    double total = 0.0;
    for (int band = 0; band < count; band++)
        total += shares ? shares[able[band]] : 1.0;
    double sum = 0.0;
    for (int band = 0, first = 0; band < count; band++) {
        sum += shares ? shares[able[band]] : 1.0;
        int end = (int)(sum / total * part->view_groups + 0.5);
        plan_job job = {index, able[band], views, max_int(first, part->first_group), min_int(end, part->end_group)};
        if (!plan_add(made, job, error))
            return false;
        first = end;
    }
    return true;
}

bool plan_by_shares(const plan_request *request, const float *shares, plan *made, plait_error *error)
{
    for (int index = 0; index < request->part_count; index++) {
        int able[PLAIT_MAX_DEVICES];
        int count = able_devices(request, &request->parts[index], 0, 1, able);
        if (!divide_rows(request, index, request->parts[index].views, able, count, shares, made, error))
            return false;
    }
    return true;
}

bool plan_by_views(const plan_request *request, plan *made, plait_error *error)
{
    for (int index = 0; index < request->part_count; index++) {
        const plan_part *part = &request->parts[index];
        int sides = part->flags & PLAIT_ALL_VIEWS ? 1 : 2;
        for (int side = 0; side < sides; side++) {
            int able[PLAIT_MAX_DEVICES];
            int count = able_devices(request, part, side, sides, able);
            if (count == 0)
                count = able_devices(request, part, 0, 1, able);
            unsigned views = sides == 1 ? part->views : part->views & SIDE_VIEWS(side);
            if (!divide_rows(request, index, views, able, count, NULL, made, error))
                return false;
        }
    }
    return true;
}

bool plan_on_device(const plan_request *request, int device, plan *made, plait_error *error)
{
    for (int index = 0; index < request->part_count; index++) {
        const plan_part *part = &request->parts[index];
        plan_job job = whole_part(request, index, device);
        for (int step = 0; step < request->device_count && !part_runs_on(part, &request->devices[job.device]); step++)
            job.device = step;
        if (!plan_add(made, job, error))
            return false;
    }
    return true;
}

/* Rows that change devices lose their history, so the edges of all bands together then move only a little. */
static float steady_gain(const plan_request *request, const float *shares, const float *rates, float total, float gain)
{
    unsigned flags = 0;
    for (int index = 0; request->live && index < request->part_count; index++)
        flags |= request->parts[index].flags;
    float shift = 0.0f;
    float moved = 0.0f;
    for (int device = 0; flags & PLAIT_KEEPS_HISTORY && total > 0.0f && device < request->device_count; device++) {
        shift += rates[device] / total - shares[device];
        moved += fabsf(shift);
    }
    return gain * moved > MOST_RESTARTED_SHARE ? MOST_RESTARTED_SHARE / moved : gain;
}

void feedback_update(float *shares, const plan_request *request, const job_timing *timings, size_t count, float gain)
{
    float rates[PLAIT_MAX_DEVICES] = {0};
    for (size_t index = 0; index < count; index++) {
        if (timings[index].cold)
            return;
        rates[timings[index].job.device] += timings[index].render_ms;
    }
    /* A device whose band held nothing took no time, and is taken to be as quick as the quickest. */
    float least_ms = INFINITY;
    for (int device = 0; device < request->device_count; device++)
        least_ms = rates[device] > 0.0f ? fminf(least_ms, rates[device]) : least_ms;
    float total = 0.0f;
    for (int device = 0; device < request->device_count && isfinite(least_ms); device++)
        total += rates[device] = shares[device] / fmaxf(rates[device], least_ms);
    gain = steady_gain(request, shares, rates, total, gain);
    /* The published 1% can't be had by more than a hundred devices. */
    float least_share = fminf(LEAST_SHARE, 0.25f / (float)request->device_count);
    float sum = 0.0f;
    for (int device = 0; device < request->device_count && total > 0.0f; device++)
        sum += shares[device] = fmaxf(shares[device] + gain * (rates[device] / total - shares[device]), least_share);
    for (int device = 0; device < request->device_count && total > 0.0f; device++)
        shares[device] /= sum;
}
