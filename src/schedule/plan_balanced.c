/* Jobs that can't be divided go first, the longest to the device that would end it soonest. The rest are laid end to
 * end and poured into the devices, each filled to a time limit; bisection finds the least limit that holds them all.
 *
 * Pouring in a fixed order divides few parts, keeps each on the same devices from frame to frame, and never reaches a
 * device that isn't needed. The display's bus is shared, so each sender has to end early enough to leave it to those
 * filled before: the best schedule there is for a divisible load. */
#include "schedule/plan_balanced.h"

#include <stdlib.h>

/* Waking a worker, and hearing back from it through a link. */
#define HANDOFF_MS 0.04f
#define LIMIT_PRECISION 0.004f
/* A job moves only for this much gain, since it may have to be loaded there. */
#define MOVE_GAIN 0.85f
#define ALONE_BONUS 1.03f
#define USABLE_MEMORY 0.8

typedef struct device_load {
    float busy_ms;
    double new_bytes;
    bool full;
} device_load;

typedef struct loads {
    device_load devices[PLAIT_MAX_DEVICES];
    float bus_ms;
    float unpack_ms;
} loads;

typedef struct pouring {
    cost_model *model;
    const plan_request *request;
    const bool *packs;
    float last_band_share;
    bool ignores_memory;
    loads now;
} pouring;

static bool is_banded(const pouring *state, plan_job job)
{
    return state->last_band_share < 1.0f && state->request->devices[job.device].link_bytes_per_ms > 0.0 &&
           !(state->request->parts[job.part].flags & PLAIT_WHOLE_VIEWS);
}

/* The part of the sending that is left when the rendering ends. */
static float bus_ms(const pouring *state, plan_job job)
{
    float speed = (float)state->request->devices[job.device].link_bytes_per_ms;
    if (speed == 0.0f)
        return 0.0f;
    speed /= is_banded(state, job) ? state->last_band_share : 1.0f;
    return job_sent_bytes(state->model, state->request, job, state->packs[job.device]) / speed;
}

static float busy_ms(const pouring *state, plan_job job)
{
    float render_ms = job_render_ms(state->model, state->request, job);
    if (is_banded(state, job))
        render_ms += cost_of_part(state->model, &state->request->parts[job.part])
                         ->fixed_ms[state->request->devices[job.device].kind];
    if (!state->packs[job.device])
        return render_ms;
    return render_ms + job_raw_bytes(state->request, job) / state->model->devices[job.device].pack_bytes_per_ms;
}

/* When the device's layers would have arrived, with this job added. */
static float arrival_ms(const pouring *state, plan_job job)
{
    float end_ms = state->now.devices[job.device].busy_ms + busy_ms(state, job);
    if (state->request->devices[job.device].link_bytes_per_ms == 0.0)
        return end_ms;
    return end_ms + HANDOFF_MS + state->request->devices[job.device].latency_ms + state->now.bus_ms +
           bus_ms(state, job);
}

static bool can_take(const pouring *state, const plan_part *part, int device)
{
    const plan_device *where = &state->request->devices[device];
    double used = state->model->devices[device].loaded_bytes + state->now.devices[device].new_bytes;
    return part_runs_on(part, where) && (state->ignores_memory || is_loaded(cost_of_part(state->model, part), device) ||
                                         used + part->device_bytes <= USABLE_MEMORY * where->memory_bytes);
}

static void take(pouring *state, plan_job job)
{
    const plan_part *part = &state->request->parts[job.part];
    device_load *load = &state->now.devices[job.device];
    float sending_ms = bus_ms(state, job);
    load->busy_ms += busy_ms(state, job);
    load->new_bytes += is_loaded(cost_of_part(state->model, part), job.device) ? 0.0 : part->device_bytes;
    state->now.bus_ms += sending_ms;
    if (sending_ms > 0.0f)
        state->now.unpack_ms += job_raw_bytes(state->request, job) *
                                receiving_ms_per_byte(state->model, state->request, state->packs[job.device]);
}

static int compare_costs(const void *a, const void *b)
{
    const whole_job *first = a;
    const whole_job *second = b;
    if (first->cost != second->cost)
        return first->cost > second->cost ? -1 : 1;
    return first->job.part != second->job.part ? first->job.part - second->job.part
                                               : (int)first->job.views - (int)second->job.views;
}

static bool list_jobs(balancer *self, const pouring *state, bool keep_whole, plait_error *error)
{
    self->whole_jobs.count = self->divisible_jobs.count = 0;
    /* Parts that only one kind of device runs go first, while those have room. */
    const unsigned both = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA;
    for (int index = 0; index < 2 * state->request->part_count; index++) {
        int number = index % state->request->part_count;
        const plan_part *part = &state->request->parts[number];
        if (((part->flags & both) == both) != (index >= state->request->part_count))
            continue;
        bool whole = keep_whole || part->flags & PLAIT_WHOLE_VIEWS;
        bool parted = !keep_whole && !(part->flags & PLAIT_ALL_VIEWS) && whole;
        for (int side = 0; side <= parted; side++) {
            plan_job job = {number, 0, parted ? part->views & SIDE_VIEWS(side) : part->views, part->first_group,
                            part->end_group};
            whole_job item = {job, job.views && whole ? job_render_ms(state->model, state->request, job) : 0.0f};
            if (job.views &&
                !(whole ? array_push(&self->whole_jobs, item, error) : array_push(&self->divisible_jobs, job, error)))
                return false;
        }
    }
    if (self->whole_jobs.count > 1)
        qsort(self->whole_jobs.items, self->whole_jobs.count, sizeof(whole_job), compare_costs);
    return true;
}

/* Returns when it arrives. The device is -1 if none has the memory. */
static float place_whole(pouring *state, plan_job *job)
{
    const plan_part *part = &state->request->parts[job->part];
    int home = cost_of_part(state->model, part)->homes[!(job->views & SIDE_VIEWS(0))] - 1;
    float best_score = INFINITY;
    float best_ms = INFINITY;
    plan_job trial = *job;
    job->device = -1;
    for (trial.device = 0; trial.device < state->request->device_count; trial.device++) {
        if (!can_take(state, part, trial.device))
            continue;
        float end_ms = arrival_ms(state, trial);
        float score = trial.device == home ? MOVE_GAIN * end_ms : end_ms;
        if (score < best_score) {
            best_score = score;
            best_ms = end_ms;
            *job = trial;
        }
    }
    if (job->device >= 0)
        take(state, *job);
    return best_ms;
}

/* The most of the job's rows, from its first, that arrive by the limit. */
static int rows_that_fit(const pouring *state, plan_job job, float limit_ms)
{
    int fits = job.first_group;
    for (int too_many = job.end_group + 1; too_many - fits > 1; job.end_group = (fits + too_many) / 2)
        *(arrival_ms(state, job) <= limit_ms ? &fits : &too_many) = job.end_group;
    return fits;
}

/* Returns whether they all fit. `made`, if given, has room for the jobs. */
static bool pour(const balancer *self, pouring *state, const loads *start, float limit_ms, plan *made)
{
    int device_count = state->request->device_count;
    memcpy(state->now.devices, start->devices, (size_t)device_count * sizeof(device_load));
    state->now.bus_ms = start->bus_ms;
    state->now.unpack_ms = start->unpack_ms;
    int first_open = 0;
    for (size_t index = 0; index < self->divisible_jobs.count; index++) {
        plan_job rest = self->divisible_jobs.items[index];
        while (first_open < device_count && state->now.devices[first_open].full)
            first_open++;
        for (rest.device = first_open; rest.first_group < rest.end_group; rest.device++) {
            if (rest.device == device_count)
                return false;
            device_load *load = &state->now.devices[rest.device];
            if (load->full || !can_take(state, &state->request->parts[rest.part], rest.device))
                continue;
            plan_job job = rest;
            job.end_group = rows_that_fit(state, rest, limit_ms);
            if (job.end_group > job.first_group)
                take(state, job);
            if (job.end_group > job.first_group && made)
                made->jobs.items[made->jobs.count++] = job;
            /* One that had no room for this part's fixed cost may still have room for another's. */
            load->full =
                job.end_group < rest.end_group && (job.end_group > job.first_group || load->busy_ms > 0.8f * limit_ms);
            rest.first_group = job.end_group;
        }
    }
    return true;
}

/* INFINITY if no limit is enough, for want of memory. */
static float least_limit_ms(balancer *self, pouring *state, const loads *start, float whole_ms)
{
    /* The answer is usually near the last frame's, so the search widens from there. */
    float widening = 1.0f + 4.0f * LIMIT_PRECISION;
    float low_ms = whole_ms;
    float high_ms = INFINITY;
    for (float tried_ms = fmaxf(fmaxf(self->limit_ms, whole_ms), 1e-3f); tried_ms >= low_ms && tried_ms < high_ms;
         widening = fminf(widening * widening * widening, 8.0f)) {
        if (tried_ms > 1e12f)
            return INFINITY;
        bool fits = pour(self, state, start, tried_ms, NULL);
        *(fits ? &high_ms : &low_ms) = tried_ms;
        tried_ms = fits ? fmaxf(tried_ms / widening, 1e-4f) : tried_ms * widening;
    }
    while (high_ms - low_ms > LIMIT_PRECISION * high_ms && high_ms > 1e-4f) {
        float middle_ms = 0.5f * (low_ms + high_ms);
        *(pour(self, state, start, middle_ms, NULL) ? &high_ms : &low_ms) = middle_ms;
    }
    return self->limit_ms = high_ms;
}

/* Sets *frame_ms to when the frame would be composited. */
static bool make_plan(balancer *self, pouring *state, bool keep_whole, plan *made, float *frame_ms, plait_error *error)
{
    int device_count = state->request->device_count;
    if (!list_jobs(self, state, keep_whole, error) ||
        !array_reserve(&made->jobs, self->whole_jobs.count + self->divisible_jobs.count + (size_t)device_count, error))
        return false;
    made->jobs.count = 0;
    memset(state->now.devices, 0, (size_t)device_count * sizeof(device_load));
    state->now.bus_ms = state->now.unpack_ms = 0.0f;
    *frame_ms = 0.0f;
    for (size_t index = 0; index < self->whole_jobs.count && isfinite(*frame_ms); index++) {
        plan_job job = self->whole_jobs.items[index].job;
        *frame_ms = fmaxf(*frame_ms, place_whole(state, &job));
        made->jobs.items[made->jobs.count++] = job;
    }
    loads start = state->now;
    if (isfinite(*frame_ms))
        *frame_ms = least_limit_ms(self, state, &start, *frame_ms);
    if (isfinite(*frame_ms)) {
        pour(self, state, &start, *frame_ms, made);
        *frame_ms += state->now.unpack_ms;
    }
    return true;
}

/* INFINITY if the display can't take everything. */
static float plan_alone(pouring *state, plan *made)
{
    const plan_request *request = state->request;
    state->now.devices[0] = (device_load){0};
    made->jobs.count = 0;
    for (int index = 0; index < request->part_count; index++) {
        plan_job job = whole_part(request, index, 0);
        if (!can_take(state, &request->parts[index], 0))
            return INFINITY;
        take(state, job);
        made->jobs.items[made->jobs.count++] = job;
    }
    return state->now.devices[0].busy_ms;
}

bool plan_balanced(balancer *self, cost_model *model, const plan_request *request, bool keep_whole, plan *made,
                   plait_error *error)
{
    pouring state = {model, request, made->packs, made->last_band_share};
    float frame_ms = INFINITY;
    /* If nothing is thought to fit, try anyway: the estimates may be high, and an allocation that fails says so. */
    for (int attempt = 0; attempt < 2 && !isfinite(frame_ms); attempt++) {
        state.ignores_memory = attempt > 0;
        if (!make_plan(self, &state, keep_whole, made, &frame_ms, error))
            return false;
    }
    if (!array_reserve(&self->other.jobs, (size_t)request->part_count, error))
        return false;
    if (!keep_whole && plan_alone(&state, &self->other) <= ALONE_BONUS * frame_ms)
        plan_swap_jobs(made, &self->other);
    for (const plan_job *job = made->jobs.items; job < made->jobs.items + made->jobs.count; job++)
        cost_of_part(model, &request->parts[job->part])->homes[!(job->views & SIDE_VIEWS(0))] = job->device + 1;
    return true;
}

void balancer_free(balancer *self)
{
    free(self->whole_jobs.items);
    free(self->divisible_jobs.items);
    free(self->other.jobs.items);
}
