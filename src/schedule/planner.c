#include "schedule/planner.h"

#include "base/geometry.h"
#include "schedule/plan_simple.h"

#define DEFAULT_FEEDBACK_GAIN 0.3f

#define LEAST_LAST_BAND 0.2f
/* Packing is timed if it seems to cost at most this many times what it saves, and that is this share of a frame. */
#define CLOSE_PACKING 3.0f
#define LEAST_SAVED_SHARE 0.1f

const char *const split_names[] = {"auto", "even", "feedback", "elements", "views", "frames", "pipeline", NULL};

/* Which devices are to pack what they send. */
static bool choose_packing(planner *self, const plan_request *request, bool *packs, plait_error *error)
{
    if (!cost_model_prepare(&self->model, request, error))
        return false;
    float raw_bytes = 1.0f;
    float packed_bytes = 0.0f;
    for (int index = 0; index < request->part_count; index++) {
        raw_bytes += job_raw_bytes(request, whole_part(request, index, 0));
        packed_bytes += job_packed_bytes(&self->model, request, whole_part(request, index, 0));
    }
    int sender_count = 0;
    for (int device = 0; device < request->device_count; device++)
        sender_count += request->devices[device].link_bytes_per_ms > 0.0;
    self->doubted_saving_ms = 0.0f;
    for (int device = 0; device < request->device_count; device++) {
        float link_rate = (float)request->devices[device].link_bytes_per_ms;
        packs[device] = link_rate > 0.0f && request->packing != PACK_NEVER;
        if (!packs[device] || request->packing == PACK_ALWAYS)
            continue;
        /* For each raw byte. Senders pack side by side, but share the bus and the display's unpacking. They take turns
         * on the bus while others still draw, so each waits for its own bytes and for half of the others'. */
        float waited_share = 0.5f * (float)(sender_count + 1) / (float)sender_count;
        float saved_ms = waited_share * (1.0f - packed_bytes / raw_bytes) / link_rate;
        float spent_ms = 1.0f / ((float)sender_count * self->model.devices[device].pack_bytes_per_ms) +
                         receiving_ms_per_byte(&self->model, request, true) -
                         receiving_ms_per_byte(&self->model, request, false);
        packs[device] = saved_ms > spent_ms;
        /* A GPU's unpacking is hidden in its compositing, so its cost is only ever a guess. */
        if (!packs[device] && CLOSE_PACKING * saved_ms > spent_ms && self->split == SPLIT_AUTO && !request->live &&
            request->devices[0].kind == PLAIT_DEVICE_CUDA) {
            self->doubted_saving_ms = saved_ms * raw_bytes;
            packs[device] = split_trial_wants_other(&self->packing_trial);
        }
    }
    return true;
}

/* Cutting each sender's jobs in two costs their fixed times again, and hides the first band's sending behind the
 * second's rendering. Senders take turns on the bus, so on average half of it is theirs to wait for. */
static float choose_last_band(const planner *self, const plan_request *request, const plan *made)
{
    int sender = 0;
    int sender_count = 0;
    for (int device = request->device_count - 1; device > 0; device--)
        if (request->devices[device].link_bytes_per_ms > 0.0 && !request->devices[device].unavailable) {
            sender = device;
            sender_count++;
        }
    float bus_ms = 0.0f;
    float fixed_ms = 0.0f;
    for (int index = 0; sender_count > 0 && index < request->part_count; index++) {
        plan_job job = whole_part(request, index, sender);
        const part_cost *cost = cost_of_part(&self->model, &request->parts[index]);
        if (cost->probe_count[request->devices[sender].kind] == 0)
            return 1.0f;
        bus_ms += job_sent_bytes(&self->model, request, job, made->packs[sender]) /
                  (float)request->devices[sender].link_bytes_per_ms;
        fixed_ms += cost->fixed_ms[request->devices[sender].kind];
    }
    if (bus_ms == 0.0f)
        return 1.0f;
    bus_ms *= (float)sender_count / (float)(sender_count + 1);
    fixed_ms /= (float)min_int(request->part_count, request->device_count);
    float share = fmaxf(bus_ms / planner_shared_ms(self, request, request->device_count), LEAST_LAST_BAND);
    /* A launch that ends also leaves the device half idle for a while, which no probe sees. */
    return 0.5f * (1.0f - share) * bus_ms > 2.0f * fixed_ms ? share : 1.0f;
}

static bool refine(planner *self, const plan_request *request, plan *made, plait_error *error)
{
    plan *coarse = &self->balancer.other;
    plan_swap_jobs(made, coarse);
    made->jobs.count = 0;
    int last_probed = -1;
    for (const plan_job *job = coarse->jobs.items; job < coarse->jobs.items + coarse->jobs.count; job++) {
        const plan_part *part = &request->parts[job->part];
        bool divisible = !(part->flags & PLAIT_WHOLE_VIEWS);
        plan_job rest = *job;
        plan_job probe = {0};
        if (divisible && job->part != last_probed && (request->device_count > 1 || request->live) &&
            wants_probe(cost_of_part(&self->model, part), request->devices[job->device].kind)) {
            probe = rest;
            probe.end_group = ++rest.first_group;
            probe.is_probe = true;
            last_probed = job->part;
        }
        plan_job last = rest;
        bool banded = divisible && request->devices[job->device].link_bytes_per_ms > 0.0;
        int last_rows =
            (int)ceilf((banded ? made->last_band_share : 1.0f) * (float)(rest.end_group - rest.first_group));
        rest.end_group = last.first_group = rest.end_group - last_rows;
        if (!plan_add(made, rest, error) || !plan_add(made, last, error) || !plan_add(made, probe, error))
            return false;
    }
    return true;
}

static int next_available(const plan_request *request, unsigned turn)
{
    int available[PLAIT_MAX_DEVICES] = {0};
    unsigned count = 0;
    for (int device = 0; device < request->device_count; device++)
        if (!request->devices[device].unavailable)
            available[count++] = device;
    return count ? available[turn % count] : 0;
}

bool planner_plan(planner *self, const plan_request *request, plan *made, plait_error *error)
{
    made->jobs.count = 0;
    if (!choose_packing(self, request, made->packs, error))
        return false;
    made->last_band_share = self->split == SPLIT_AUTO ? choose_last_band(self, request, made) : 1.0f;
    switch (self->split) {
    case SPLIT_EVEN:
        return plan_by_shares(request, NULL, made, error);
    case SPLIT_FEEDBACK:
        for (int device = 0; device < request->device_count; device++)
            self->shares[device] =
                self->shares[device] > 0.0f ? self->shares[device] : 1.0f / (float)request->device_count;
        return plan_by_shares(request, self->shares, made, error);
    case SPLIT_ELEMENTS:
        return plan_balanced(&self->balancer, &self->model, request, true, made, error);
    case SPLIT_VIEWS:
        return plan_by_views(request, made, error);
    case SPLIT_FRAMES:
        return plan_on_device(request, next_available(request, self->frame_count++), made, error);
    default:
        return (request->device_count == 1
                    ? plan_on_device(request, 0, made, error)
                    : plan_balanced(&self->balancer, &self->model, request, false, made, error)) &&
               steady_bands(&self->edges, request, made, error) && refine(self, request, made, error);
    }
}

bool planner_learn(planner *self, const plan_request *request, const job_timing *timings, size_t count,
                   plait_error *error)
{
    if (!cost_model_prepare(&self->model, request, error))
        return false;
    cost_model_learn(&self->model, request, timings, count);
    if (self->split == SPLIT_FEEDBACK)
        feedback_update(self->shares, request, timings, count,
                        self->feedback_gain > 0.0f ? self->feedback_gain : DEFAULT_FEEDBACK_GAIN);
    return true;
}

void planner_learn_frame(planner *self, float frame_ms)
{
    if (self->doubted_saving_ms > 0.0f)
        split_trial_learn(&self->packing_trial, frame_ms, self->doubted_saving_ms > LEAST_SAVED_SHARE * frame_ms);
}

void planner_free(planner *self)
{
    cost_model_free(&self->model);
    balancer_free(&self->balancer);
    band_edges_free(&self->edges);
}

float planner_floor_ms(const planner *self, const plan_request *request, const plan_part *part)
{
    const part_cost *cost = cost_of_part(&self->model, part);
    bool whole = part->flags & PLAIT_WHOLE_VIEWS;
    plan_job job = whole_part(request, (int)(part - request->parts), 0);
    if (!(part->flags & PLAIT_ALL_VIEWS) && request->device_count > 1 && part->views & SIDE_VIEWS(0))
        job.views &= SIDE_VIEWS(0);
    float floor_ms = INFINITY;
    for (job.device = 0; job.device < request->device_count; job.device++) {
        plait_device_kind kind = request->devices[job.device].kind;
        if (part_runs_on(part, &request->devices[job.device]) &&
            (whole ? cost->measured[kind] : cost->probe_count[kind] > 0))
            floor_ms = fminf(floor_ms, whole ? job_render_ms(&self->model, request, job) : cost->fixed_ms[kind]);
    }
    return isfinite(floor_ms) ? floor_ms : 0.0f;
}

float planner_shared_ms(const planner *self, const plan_request *request, int device_count)
{
    float total_ms = 0.0f;
    for (int index = 0; index < request->part_count; index++) {
        float rate = 0.0f;
        for (int device = 0; device < device_count; device++)
            if (part_runs_on(&request->parts[index], &request->devices[device]))
                rate += 1.0f / job_render_ms(&self->model, request, whole_part(request, index, device));
        total_ms += 1.0f / rate;
    }
    return total_ms;
}
