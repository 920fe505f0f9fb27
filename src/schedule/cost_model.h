/* What jobs and links cost, learnt from the frames before.
 *
 * A job takes a fixed time, plus its rows' costs over its device's speed. Costs are in milliseconds of one GPU
 * multiprocessor. */
#pragma once

#include "schedule/plan.h"
#include "schedule/row_profile.h"

typedef struct part_cost {
    row_profile sides[2];
    row_profile packed_bytes; /* of both sides */

    /* By device kind. */
    float fixed_ms[2];
    int probe_count[2];
    float cost_per_work[2]; /* for a renderer's own counts; 0 until there are some */
    bool measured[2];

    float cpu_penalty; /* how much worse CPUs are at this renderer than their speeds say */
    uint64_t loaded_on[PLAIT_MAX_DEVICES / 64];
    int homes[2]; /* the device that last had each side whole, plus 1 */
    unsigned changed_at;
} part_cost;

typedef struct device_cost {
    float speed;
    float pack_bytes_per_ms;
    double loaded_bytes;
} device_cost;

typedef struct cost_model {
    ARRAY(part_cost) parts; /* by id */
    device_cost devices[PLAIT_MAX_DEVICES];
    unsigned lesson_count;
} cost_model;

/* Makes guesses for whatever in the request is new. */
bool cost_model_prepare(cost_model *model, const plan_request *request, plait_error *error);
/* The request is the one that the jobs were planned for, and was the last prepared. */
void cost_model_learn(cost_model *model, const plan_request *request, const job_timing *timings, size_t count);
void cost_model_free(cost_model *model);

static inline part_cost *cost_of_part(const cost_model *model, const plan_part *part)
{
    return &model->parts.items[part->id];
}

static inline bool is_loaded(const part_cost *cost, int device_index)
{
    return cost->loaded_on[device_index / 64] >> device_index % 64 & 1;
}

static inline float rows_cost(const part_cost *cost, unsigned views, int first, int end)
{
    return (views & SIDE_VIEWS(0) ? row_profile_sum(&cost->sides[0], first, end) : 0.0f) +
           (views & SIDE_VIEWS(1) ? row_profile_sum(&cost->sides[1], first, end) : 0.0f);
}

static inline float ms_per_cost(const cost_model *model, const plan_request *request, const part_cost *cost,
                                int device_index)
{
    return (request->devices[device_index].kind == PLAIT_DEVICE_CPU ? cost->cpu_penalty : 1.0f) /
           model->devices[device_index].speed;
}

static inline float job_render_ms(const cost_model *model, const plan_request *request, plan_job job)
{
    const part_cost *cost = cost_of_part(model, &request->parts[job.part]);
    return cost->fixed_ms[request->devices[job.device].kind] +
           rows_cost(cost, job.views, job.first_group, job.end_group) * ms_per_cost(model, request, cost, job.device);
}

static inline float job_raw_bytes(const plan_request *request, plan_job job)
{
    const plan_part *part = &request->parts[job.part];
    return (float)(job.end_group - job.first_group) * part->group_pixels * view_share(part, job.views) *
           request->pixel_bytes;
}

static inline float job_packed_bytes(const cost_model *model, const plan_request *request, plan_job job)
{
    const plan_part *part = &request->parts[job.part];
    return row_profile_sum(&cost_of_part(model, part)->packed_bytes, job.first_group, job.end_group) *
           view_share(part, job.views);
}

static inline float job_sent_bytes(const cost_model *model, const plan_request *request, plan_job job, bool packs)
{
    return packs ? job_packed_bytes(model, request, job) : job_raw_bytes(request, job);
}

/* Whether the fixed cost of a job on that kind of device is still to be measured. */
bool wants_probe(const part_cost *cost, plait_device_kind kind);

/* The display's time for each raw byte that it is sent. Unpacking is about as fast as packing, and a raw layer passes
 * through several times faster, or goes straight into the frame if it is the only one. */
static inline float receiving_ms_per_byte(const cost_model *model, const plan_request *request, bool is_packed)
{
    bool is_alone =
        request->part_count == 0 || request->parts[0].owner == request->parts[request->part_count - 1].owner;
    return (is_packed ? 1.0f : is_alone ? 0.0f : 0.25f) / model->devices[0].pack_bytes_per_ms;
}
