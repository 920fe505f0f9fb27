#include "schedule/stage_cut.h"

#include "base/geometry.h"

#define GUESSED_STAGE_MS 1.0f
#define GUESSED_PACKED_SHARE 0.5f
#define TIME_GAIN 0.5f
/* Little is known of the rows beyond a cut, so it goes only part of the way to where the model puts it. */
#define POSITION_GAIN 0.5f
#define NEARBY 0.25f
#define WORTH_A_JUMP 0.97f
/* What a band's copy may take of a frame. Each band costs the renderer a call, and across frames little waits on it. */
#define BAND_SHARE 0.05f
#define BAND_SHARE_ACROSS_FRAMES 0.3f
/* Packing, and making an image twice, have to earn their extra work. */
#define WORTHWHILE 0.99f

enum {
    SEARCH_STEPS = 12,
    MOST_BANDS = 8,
    PROFILE_PARTS = 256,
};

typedef struct candidate {
    float position;
    uint32_t remade;
    bool packs;
} candidate;

typedef struct part_range {
    int first;
    int end;
} part_range;

static part_range parts_of(const plait_stage *stage, const stage_cut *cut, stage_side side, int index)
{
    int rows = stage_rows(stage);
    int edge = side == SIDE_DISPLAY ? cut->own_rows[index] : rows - cut->helper_rows[index];
    int part = (edge * PROFILE_PARTS + rows / 2) / rows;
    return side == SIDE_DISPLAY ? (part_range){0, part} : (part_range){part, PROFILE_PARTS};
}

static float side_ms(const stage_model *model, const cut_request *request, const stage_cut *cut, stage_side side,
                     int index)
{
    part_range parts = parts_of(&request->stages[index], cut, side, index);
    return row_profile_sum(&model->costs[index], parts.first, parts.end) *
           (side == SIDE_HELPER ? model->helper_slowness : 1.0f);
}

static float raw_bytes(const plait_stage *stage, int rows)
{
    return (float)stage->row_bytes * (float)stage->plane_count * (float)rows;
}

/* From the last stage back, so that each side makes only what it, or the other, goes on to read. */
static stage_cut share_rows(const cut_request *request, candidate choice)
{
    stage_cut cut = {.packs = choice.packs};
    uint32_t needed[2] = {0, 0};
    for (int index = min_int(request->stage_count, PLAIT_MAX_STAGES) - 1; index >= 0; index--) {
        const plait_stage *stage = &request->stages[index];
        int rows = request->skipped >> index & 1 ? 0 : stage_rows(stage);
        int groups = rows / PLAIT_ROW_GROUP;
        float share = choice.remade >> index & 1 ? 0.0f : plait_clamp(choice.position - (float)index, 0.0f, 1.0f);
        if (stage->render_reads || needed[SIDE_DISPLAY] >> index & 1) {
            cut.helper_rows[index] = (int)rintf(share * (float)groups) * PLAIT_ROW_GROUP;
            cut.own_rows[index] = rows - cut.helper_rows[index];
            cut.sent |= (uint32_t)(cut.helper_rows[index] > 0) << index;
        }
        if (needed[SIDE_HELPER] >> index & 1)
            cut.helper_rows[index] = rows;
        needed[SIDE_DISPLAY] |= cut.own_rows[index] ? stage->reads : 0;
        needed[SIDE_HELPER] |= cut.helper_rows[index] ? stage->reads : 0;
    }
    return cut;
}

static int count_bands(const cut_request *request, const plait_stage *stage, float send_ms, float frame_ms)
{
    float longest_ms = (request->across_frames ? BAND_SHARE_ACROSS_FRAMES : BAND_SHARE) * frame_ms;
    int least = stage->view >= 0 && !request->across_frames ? 2 : 1;
    return request->copying == COPY_IN_BANDS ? (int)plait_clamp(ceilf(send_ms / longest_ms), (float)least, MOST_BANDS)
                                             : 1;
}

/* Plays the frame through: the helper's queue, the link's, and what the display has left when the last band comes. */
static stage_cut predict(const stage_model *model, const cut_request *request, candidate choice)
{
    stage_cut cut = share_rows(request, choice);
    float display_ms = model->other_ms[SIDE_DISPLAY] + model->finishing_ms;
    float waiting_ms = model->finishing_ms;
    uint32_t waits = cut.sent;
    for (int index = 0; index < request->stage_count; index++) {
        float own_ms = side_ms(model, request, &cut, SIDE_DISPLAY, index);
        waits |= (uint32_t)(cut.own_rows[index] && request->stages[index].reads & waits) << index;
        waiting_ms += request->stages[index].reads & waits ? own_ms : 0.0f;
        display_ms += own_ms;
    }
    float helper_ms = 0.0f;
    float link_ms = 0.0f;
    float arrival_ms = 0.0f;
    float last_ms = 0.0f;
    for (int index = 0; index < request->stage_count; index++) {
        const plait_stage *stage = &request->stages[index];
        int rows = cut.band_rows[index] = cut.helper_rows[index];
        float start_ms = helper_ms;
        helper_ms += side_ms(model, request, &cut, SIDE_HELPER, index);
        if (!(cut.sent >> index & 1))
            continue;
        float bytes = raw_bytes(stage, rows);
        if (cut.packs) {
            helper_ms += bytes / request->pack_bytes_per_ms[SIDE_HELPER];
            display_ms += bytes / request->pack_bytes_per_ms[SIDE_DISPLAY];
            bytes *= model->packed_share[index] > 0.0f ? model->packed_share[index] : GUESSED_PACKED_SHARE;
        }
        float send_ms = request->link_bytes_per_ms > 0.0f ? bytes / request->link_bytes_per_ms : 0.0f;
        int bands = count_bands(request, stage, send_ms, fmaxf(display_ms, helper_ms));
        cut.band_rows[index] = divide_up(rows / PLAIT_ROW_GROUP, bands) * PLAIT_ROW_GROUP;
        float first_band_ms = start_ms + (helper_ms - start_ms) / (float)bands;
        arrival_ms = fmaxf(fmaxf(arrival_ms, first_band_ms) + send_ms, helper_ms + send_ms / (float)bands);
        link_ms += send_ms;
        helper_ms = request->copying == COPY_BLOCKING ? arrival_ms : helper_ms;
        float share = fmaxf((float)cut.band_rows[index] / (float)stage_rows(stage), 1.0f / FINISHING_BANDS);
        last_ms = fmaxf(last_ms, arrival_ms + waiting_ms * (stage->view < 0 || request->across_frames ? 1.0f : share));
    }
    cut.predicted_ms = fmaxf(fmaxf(display_ms, helper_ms + model->other_ms[SIDE_HELPER]),
                             request->across_frames ? fmaxf(link_ms, 0.5f * last_ms) : last_ms);
    return cut;
}

static stage_cut best_at(const stage_model *model, const cut_request *request, float position)
{
    bool has_link = request->link_bytes_per_ms > 0.0f;
    candidate choice = {position, 0, has_link && request->packing == PACK_ALWAYS};
    stage_cut best = predict(model, request, choice);
    for (int index = -1; has_link && index < (request->shared_only ? 0 : (int)position); index++) {
        candidate other = choice;
        if (index >= 0)
            other.remade |= 1u << index;
        else
            other.packs |= request->packing == PACK_WHERE_FASTER;
        stage_cut cut = predict(model, request, other);
        if (cut.predicted_ms < WORTHWHILE * best.predicted_ms) {
            best = cut;
            choice = other;
        }
    }
    return best;
}

/* The best position from `first` to `last`, by coarse steps and then fine ones. */
static float search(const stage_model *model, const cut_request *request, float first, float last, float *least_ms)
{
    float best = 0.0f;
    float step = 1.0f / SEARCH_STEPS;
    *least_ms = INFINITY;
    for (int round = 0; round < 2; round++) {
        for (int index = 0; first + step * (float)index <= last + 0.5f * step; index++) {
            float position = plait_clamp(first + step * (float)index, 0.0f, (float)request->stage_count);
            float taken_ms = best_at(model, request, position).predicted_ms;
            best = taken_ms < *least_ms ? position : best;
            *least_ms = fminf(taken_ms, *least_ms);
        }
        first = best - step;
        last = best + step;
        step /= SEARCH_STEPS;
    }
    return best;
}

bool stage_cut_plan(stage_model *model, const cut_request *request, stage_cut *cut, plait_error *error)
{
    for (int index = 0; index < request->stage_count; index++)
        if (!row_profile_cover(&model->costs[index], PROFILE_PARTS, 0, PROFILE_PARTS, GUESSED_STAGE_MS / PROFILE_PARTS,
                               error))
            return false;
    if (model->lesson_count == 0)
        model->helper_slowness = request->speeds[SIDE_DISPLAY] / request->speeds[SIDE_HELPER];
    float near_ms;
    float far_ms;
    float near = search(model, request, model->position - NEARBY, model->position + NEARBY, &near_ms);
    float far = search(model, request, 0.0f, (float)request->stage_count, &far_ms);
    bool jumps = model->lesson_count < 2 || far_ms < WORTH_A_JUMP * near_ms;
    model->position = jumps ? far : model->position + POSITION_GAIN * (near - model->position);
    int shared_count = 0;
    while (shared_count < request->stage_count && request->stages[shared_count].view < 0)
        shared_count++;
    *cut = best_at(model, request, request->shared_only ? (float)shared_count : model->position);
    return true;
}

static void follow(float *estimate, float measured)
{
    *estimate = *estimate > 0.0f ? *estimate + TIME_GAIN * (measured - *estimate) : measured;
}

/* Rows that have changed sides show how the two compare; what changes on both sides alike is the scene. */
static void learn_slowness(stage_model *model, const cut_request *request, const stage_cut *cut,
                           const cut_timing *timing)
{
    float surprises[2];
    for (stage_side side = SIDE_DISPLAY; side <= SIDE_HELPER; side++) {
        float measured_ms = 0.0f;
        float predicted_ms = 0.0f;
        for (int index = 0; index < request->stage_count; index++) {
            measured_ms += timing->stage_ms[side][index];
            predicted_ms += side_ms(model, request, cut, side, index);
        }
        surprises[side] = measured_ms > 0.0f && predicted_ms > 0.0f ? measured_ms / predicted_ms : 1.0f;
    }
    model->helper_slowness *= sqrtf(plait_clamp(surprises[SIDE_HELPER] / surprises[SIDE_DISPLAY], 0.25f, 4.0f));
}

void stage_cut_learn(stage_model *model, const cut_request *request, const stage_cut *cut, const cut_timing *timing)
{
    if (model->lesson_count > 0)
        learn_slowness(model, request, cut, timing);
    for (int index = 0; index < request->stage_count; index++) {
        for (stage_side side = SIDE_DISPLAY; side <= SIDE_HELPER; side++) {
            part_range parts = parts_of(&request->stages[index], cut, side, index);
            float cost = timing->stage_ms[side][index] / (side == SIDE_HELPER ? model->helper_slowness : 1.0f);
            if (parts.first < parts.end)
                row_profile_set_band(&model->costs[index], parts.first, parts.end, cost, NULL);
        }
        row_profile_add_up(&model->costs[index]);
        if (timing->packed_bytes[index] > 0.0f)
            follow(&model->packed_share[index],
                   timing->packed_bytes[index] / raw_bytes(&request->stages[index], cut->helper_rows[index]));
    }
    follow(&model->finishing_ms, timing->finishing_ms);
    for (int side = 0; side < 2; side++)
        follow(&model->other_ms[side], timing->other_ms[side]);
    model->lesson_count++;
}

void stage_model_free(stage_model *model)
{
    for (int index = 0; index < PLAIT_MAX_STAGES; index++)
        row_profile_free(&model->costs[index]);
    *model = (stage_model){0};
}
