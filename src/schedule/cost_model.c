#include "schedule/cost_model.h"

#include <stdlib.h>

/* First guesses, from Gaussian splats on an H100 and a server's cores. */
#define CPU_THREAD_SPEED 0.15f
#define PIXEL_COST 1e-5f
#define FIXED_MS 0.05f
#define PACKED_SHARE 0.25f
#define MULTIPROCESSOR_PACK_BYTES_PER_MS 9e6f
#define THREAD_PACK_BYTES_PER_MS 1.8e6f

/* How far one frame moves each estimate. Rows follow quickly, because the head moves; speeds are steadier. */
#define ROW_GAIN 0.8f
#define SPEED_GAIN 0.2f
#define PENALTY_GAIN 0.5f
#define RATE_GAIN 0.2f
/* Speeds drift back to the guess, so that a device that was left out for being slow is tried again. */
#define SPEED_DRIFT 0.01f
/* Nothing is learnt about packing while a device sends raw, so those estimates drift back too. Otherwise one frame of
 * noise, or a busy moment, would end packing for good. */
#define PACKING_DRIFT 0.002f
/* A part that takes this many times its prediction may have a new fixed cost. */
#define SURPRISE 2.5f

enum {
    PROBE_COUNT = 3
};

static float guess_speed(const plan_device *where)
{
    return (float)where->units * (where->kind == PLAIT_DEVICE_CPU ? CPU_THREAD_SPEED : 1.0f);
}

static float guess_pack_rate(const plan_device *where)
{
    return (float)where->units *
           (where->kind == PLAIT_DEVICE_CPU ? THREAD_PACK_BYTES_PER_MS : MULTIPROCESSOR_PACK_BYTES_PER_MS);
}

static bool prepare_part(cost_model *model, const plan_request *request, const plan_part *part, plait_error *error)
{
    if (!array_extend(&model->parts, (size_t)part->id + 1, error))
        return false;
    part_cost *cost = cost_of_part(model, part);
    if (cost->cpu_penalty == 0.0f) {
        cost->cpu_penalty = 1.0f;
        cost->fixed_ms[0] = cost->fixed_ms[1] = FIXED_MS;
    }
    float guess = PIXEL_COST * part->group_pixels / (float)__builtin_popcount(part->views);
    for (int side = 0; side < 2; side++)
        if (!row_profile_cover(&cost->sides[side], part->view_groups, part->first_group, part->end_group, guess, error))
            return false;
    return row_profile_cover(&cost->packed_bytes, part->view_groups, part->first_group, part->end_group,
                             PACKED_SHARE * part->group_pixels * request->pixel_bytes, error);
}

bool cost_model_prepare(cost_model *model, const plan_request *request, plait_error *error)
{
    for (int device = 0; device < request->device_count; device++) {
        const plan_device *where = &request->devices[device];
        if (model->devices[device].speed == 0.0f)
            model->devices[device] = (device_cost){guess_speed(where), guess_pack_rate(where)};
    }
    for (int index = 0; index < request->part_count; index++)
        if (!prepare_part(model, request, &request->parts[index], error))
            return false;
    return true;
}

bool wants_probe(const part_cost *cost, plait_device_kind kind)
{
    return cost->measured[kind] && cost->probe_count[kind] < PROBE_COUNT;
}

/* One job's timing, with what it refers to. */
typedef struct lesson {
    const job_timing *timing;
    part_cost *cost;
    plait_device_kind kind;
    float measured_cost;
    float predicted_cost;
    float work[2];
} lesson;

static lesson read_timing(const cost_model *model, const plan_request *request, const job_timing *timing)
{
    plan_job job = timing->job;
    lesson result = {timing, cost_of_part(model, &request->parts[job.part]), request->devices[job.device].kind};
    float variable_ms = fmaxf(timing->render_ms - result.cost->fixed_ms[result.kind], 1e-3f * timing->render_ms);
    result.measured_cost = fmaxf(variable_ms, 1e-6f) / ms_per_cost(model, request, result.cost, job.device);
    result.predicted_cost = fmaxf(rows_cost(result.cost, job.views, job.first_group, job.end_group), 1e-9f);
    for (int side = 0; side < 2; side++)
        for (int group = job.first_group; timing->row_work[side] && group < job.end_group; group++)
            result.work[side] += timing->row_work[side][group];
    return result;
}

static void learn_fixed_cost(cost_model *model, const plan_request *request, const job_timing *timing)
{
    plan_job job = timing->job;
    const plan_part *part = &request->parts[job.part];
    part_cost *cost = cost_of_part(model, part);
    plait_device_kind kind = request->devices[job.device].kind;
    if (!is_loaded(cost, job.device))
        model->devices[job.device].loaded_bytes += part->device_bytes;
    cost->loaded_on[job.device / 64] |= 1ull << job.device % 64;
    if (timing->cold)
        return;
    if (job.is_probe) {
        /* Its row is taken to cost what the next one does, which is measured with the rest of the band. */
        plan_job next_row = job;
        next_row.first_group += job.end_group < part->end_group;
        next_row.end_group = next_row.first_group + 1;
        float rows_ms = job_render_ms(model, request, next_row) - cost->fixed_ms[kind];
        float fixed_ms = fmaxf(timing->render_ms - rows_ms, 0.5f * timing->render_ms);
        /* A later probe knows better what its row cost, unless it met a stall. */
        if (cost->probe_count[kind]++ == 0 || fixed_ms < 1.5f * cost->fixed_ms[kind])
            cost->fixed_ms[kind] = fixed_ms;
    } else if (timing->render_ms > SURPRISE * job_render_ms(model, request, job) && cost->probe_count[kind] > 0) {
        cost->probe_count[kind] = 0;
    }
    cost->fixed_ms[kind] = fminf(cost->fixed_ms[kind], timing->render_ms);
}

/* What a job should have cost: by the renderer's own counts, which know this frame, or else by the last frame. */
static float expected_cost(const lesson *seen)
{
    float counted = (seen->work[0] + seen->work[1]) * seen->cost->cost_per_work[seen->kind];
    return counted > 0.0f ? counted : seen->predicted_cost;
}

/* A device whose jobs all ran longer than expected, where the others' did not, has slowed. */
static void learn_speeds(cost_model *model, const plan_request *request, const job_timing *timings, size_t count)
{
    float measured[PLAIT_MAX_DEVICES] = {0};
    float expected[PLAIT_MAX_DEVICES] = {0};
    float kind_measured[2] = {0};
    float kind_expected[2] = {0};
    for (const job_timing *timing = timings; timing < timings + count; timing++) {
        lesson seen = read_timing(model, request, timing);
        /* Where the fixed cost is most of a job, the rest is mostly noise. */
        if (timing->cold || !seen.cost->measured[seen.kind] ||
            timing->render_ms < 1.5f * seen.cost->fixed_ms[seen.kind])
            continue;
        measured[timing->job.device] += seen.measured_cost;
        expected[timing->job.device] += expected_cost(&seen);
        kind_measured[seen.kind] += seen.measured_cost;
        kind_expected[seen.kind] += expected_cost(&seen);
    }
    for (int device = 0; device < request->device_count; device++) {
        plait_device_kind kind = request->devices[device].kind;
        float *speed = &model->devices[device].speed;
        *speed += SPEED_DRIFT * (guess_speed(&request->devices[device]) - *speed);
        if (measured[device] > 0.0f) {
            float ratio = kind_measured[kind] / kind_expected[kind] * expected[device] / measured[device];
            *speed *= powf(plait_clamp(ratio, 0.25f, 4.0f), SPEED_GAIN);
        }
    }
}

/* Once a GPU has measured a part, what a CPU takes beyond that is the CPU's penalty. */
static void learn_penalty(const cost_model *model, const plan_request *request, const job_timing *timing)
{
    lesson seen = read_timing(model, request, timing);
    if (timing->cold || seen.kind != PLAIT_DEVICE_CPU || !seen.cost->measured[PLAIT_DEVICE_CUDA])
        return;
    float gain = seen.cost->measured[PLAIT_DEVICE_CPU] ? PENALTY_GAIN : 1.0f;
    seen.cost->cpu_penalty *= powf(seen.measured_cost / seen.predicted_cost, gain);
    seen.cost->cpu_penalty = plait_clamp(seen.cost->cpu_penalty, 1e-3f, 1e4f);
}

static void learn_rows(const cost_model *model, const plan_request *request, const job_timing *timing)
{
    plan_job job = timing->job;
    lesson seen = read_timing(model, request, timing);
    part_cost *cost = seen.cost;
    float work = seen.work[0] + seen.work[1];
    float ratio = seen.measured_cost / seen.predicted_cost;
    bool is_news = !cost->measured[seen.kind] || ratio > 1.3f || ratio < 1.0f / 1.3f;
    float total = seen.predicted_cost * (timing->cold ? 1.0f : is_news ? ratio : 1.0f + ROW_GAIN * (ratio - 1.0f));
    for (int side = 0; side < 2; side++) {
        if (!(job.views & SIDE_VIEWS(side)))
            continue;
        float share = work > 0.0f
                          ? seen.work[side] / work
                          : row_profile_sum(&cost->sides[side], job.first_group, job.end_group) / seen.predicted_cost;
        row_profile_set_band(&cost->sides[side], job.first_group, job.end_group, total * fmaxf(share, 1e-3f),
                             seen.work[side] > 0.0f ? timing->row_work[side] : NULL);
    }
    float *rate = &cost->cost_per_work[seen.kind];
    if (work > 0.0f && !timing->cold) {
        float job_share = (float)(job.end_group - job.first_group) / (float)cost->sides[0].group_count;
        *rate += (*rate > 0.0f ? RATE_GAIN * job_share : 1.0f) * (seen.measured_cost / work - *rate);
    }
}

static void learn_packing(cost_model *model, const plan_request *request, const job_timing *timing)
{
    plan_job job = timing->job;
    const plan_part *part = &request->parts[job.part];
    part_cost *cost = cost_of_part(model, part);
    const plan_device *sender = &request->devices[job.device];
    float *rate = &model->devices[job.device].pack_bytes_per_ms;
    float raw_bytes = job_raw_bytes(request, job);
    float packed_bytes = timing->packed_bytes;
    if (packed_bytes <= 0.0f) {
        if (sender->link_bytes_per_ms <= 0.0)
            return;
        packed_bytes = job_packed_bytes(model, request, job);
        packed_bytes += PACKING_DRIFT * (PACKED_SHARE * raw_bytes - packed_bytes);
        *rate *= powf(guess_pack_rate(sender) / *rate, PACKING_DRIFT);
    } else if (!timing->cold && timing->pack_ms > 0.0f) {
        *rate += RATE_GAIN * (raw_bytes / timing->pack_ms - *rate);
    }
    /* Rows that took more work hold more detail. */
    row_profile_set_band(&cost->packed_bytes, job.first_group, job.end_group,
                         packed_bytes / view_share(part, job.views),
                         cost->sides[job.views & SIDE_VIEWS(0) ? 0 : 1].values);
}

void cost_model_learn(cost_model *model, const plan_request *request, const job_timing *timings, size_t count)
{
    const job_timing *end = timings + count;
    model->lesson_count++;
    for (const job_timing *timing = timings; timing < end; timing++)
        learn_fixed_cost(model, request, timing);
    learn_speeds(model, request, timings, count);
    for (const job_timing *timing = timings; timing < end; timing++) {
        if (timing->job.is_probe)
            continue;
        learn_penalty(model, request, timing);
        learn_rows(model, request, timing);
        learn_packing(model, request, timing);
    }
    for (const job_timing *timing = timings; timing < end; timing++) {
        part_cost *cost = cost_of_part(model, &request->parts[timing->job.part]);
        cost->measured[request->devices[timing->job.device].kind] |= !timing->cold;
        if (cost->changed_at == model->lesson_count)
            continue;
        cost->changed_at = model->lesson_count;
        for (int side = 0; side < 2; side++) {
            if (!timing->row_work[0] && !timing->row_work[1])
                row_profile_blur(&cost->sides[side]);
            row_profile_add_up(&cost->sides[side]);
        }
        row_profile_add_up(&cost->packed_bytes);
    }
}

void cost_model_free(cost_model *model)
{
    for (part_cost *cost = model->parts.items; cost < model->parts.items + model->parts.count; cost++) {
        row_profile_free(&cost->sides[0]);
        row_profile_free(&cost->sides[1]);
        row_profile_free(&cost->packed_bytes);
    }
    free(model->parts.items);
}
