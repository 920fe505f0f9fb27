/* The planner on seeded random requests, and in the simulator. */
#include "support/testing.h"

#include "base/geometry.h"
#include "schedule/simulator.h"

enum {
    GROUPS = 256,
    FRAMES = 200,
    MOST_PARTS = 12,
};

#define ANYWHERE (PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA)

static const plan_device gpu = {PLAIT_DEVICE_CUDA, 8, 1e10};

static plan_part whole_view_part(int id, unsigned flags)
{
    return (plan_part){id, 3, 0, GROUPS, GROUPS, 2.0f * 2048 * PLAIT_ROW_GROUP, ANYWHERE | flags, 1e8};
}

typedef float cost_function(const plan_request *request, plan_job job);

/* Plans and learns for some frames, and leaves the last plan in `made`. */
static void run(planner *self, const plan_request *request, cost_function *cost, int frame_count, plan *made)
{
    plait_error error;
    for (int frame = 0; frame < frame_count; frame++) {
        assert_ok(planner_plan(self, request, made, &error), error);
        job_timing *timings = allocate(made->jobs.count, sizeof *timings, &error);
        assert_ok(timings, error);
        for (size_t index = 0; index < made->jobs.count; index++)
            timings[index] = (job_timing){made->jobs.items[index], cost(request, made->jobs.items[index])};
        assert_ok(planner_learn(self, request, timings, made->jobs.count, &error), error);
        free(timings);
    }
}

static float by_rows(const plan_request *request, plan_job job)
{
    return 0.05f + (float)((job.end_group - job.first_group) * __builtin_popcount(job.views) * (1 + job.part % 3)) /
                       (float)request->devices[job.device].units;
}

static float nearly_fixed(const plan_request *request, plan_job job)
{
    return 100.0f + 1e-3f * by_rows(request, job);
}

static float nearly_free(const plan_request *request, plan_job job)
{
    return 0.05f + 1e-3f * by_rows(request, job);
}

static void assert_covers_once(const plan_request *request, const plan *made)
{
    static uint8_t counts[MOST_PARTS][2][GROUPS];
    memset(counts, 0, sizeof counts);
    for (const plan_job *job = made->jobs.items; job < made->jobs.items + made->jobs.count; job++) {
        const plan_part *part = &request->parts[job->part];
        assert_true(part_runs_on(part, &request->devices[job->device]));
        assert_true(!(part->flags & PLAIT_ALL_VIEWS) || job->views == part->views);
        assert_true(!(part->flags & PLAIT_WHOLE_VIEWS) ||
                    (job->first_group == part->first_group && job->end_group == part->end_group));
        for (int cell = 2 * job->first_group; cell < 2 * job->end_group; cell++)
            counts[job->part][cell % 2][cell / 2] += job->views >> cell % 2 & 1;
    }
    for (int index = 0; index < request->part_count; index++)
        for (int cell = 0; cell < 2 * GROUPS; cell++) {
            const plan_part *part = &request->parts[index];
            assert_int_equal(counts[index][cell % 2][cell / 2], part->views >> cell % 2 & 1 &&
                                                                    cell / 2 >= part->first_group &&
                                                                    cell / 2 < part->end_group);
        }
}

static void test_every_plan_draws_each_row_once(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 120; trial++) {
        static plan_device devices[PLAIT_MAX_DEVICES];
        plan_part parts[MOST_PARTS];
        plan_request request = {devices, trial < 6 ? PLAIT_MAX_DEVICES : 2 + (int)(random_bits(&seed) % 20), parts,
                                .pixel_bytes = 6.0f};
        for (int index = 0; index < request.device_count; index++)
            devices[index] = (plan_device){(plait_device_kind)(index % 2), 1 + (int)(random_bits(&seed) % 64), 3e8,
                                           index ? random_between(&seed, 1e5f, 5e7f) : 0.0,
                                           index > 1 && random_bits(&seed) % 8 == 0};
        planner *self = calloc(1, sizeof *self);
        plan made = {0};
        self->split = (split_kind)(trial % 6);
        for (int frame = 0; frame < 8; frame++) {
            request.part_count = (int)(random_bits(&seed) % (MOST_PARTS + 1));
            for (int index = 0; index < request.part_count; index++) {
                plan_part *part = &parts[index];
                *part = whole_view_part(index, 0);
                part->flags = (1 + (unsigned)index % 3) | (unsigned)index / 3 * PLAIT_WHOLE_VIEWS;
                part->views = 1 + random_bits(&seed) % 3;
                part->view_groups = frame % 4 == 3 ? 1 + (int)(random_bits(&seed) % GROUPS) : GROUPS;
                part->first_group = (int)(random_bits(&seed) % (unsigned)part->view_groups);
                part->end_group = part->first_group + 1 +
                                  (int)(random_bits(&seed) % (unsigned)(part->view_groups - part->first_group));
            }
            run(self, &request, by_rows, 1, &made);
            assert_covers_once(&request, &made);
        }
        planner_free(self);
        free(self);
        free(made.jobs.items);
    }
}

typedef struct outcome {
    int device_count; /* that got work */
    int load_count;   /* pairs of part and device */
    float longest_ms;
    bool packs;
} outcome;

static outcome settle(const plan_device *others, int count, const plan_part *parts, int part_count, cost_function *cost)
{
    plan_device devices[8] = {gpu};
    for (int index = 1; index < count; index++)
        devices[index] = *others;
    plan_request request = {devices, count, parts, part_count, 6.0f};
    planner self = {0};
    plan made = {0};
    run(&self, &request, cost, 30, &made);
    outcome result = {.packs = made.packs[1]};
    float busy_ms[8] = {0};
    bool loaded[MOST_PARTS][8] = {{0}};
    for (const plan_job *job = made.jobs.items; job < made.jobs.items + made.jobs.count; job++) {
        result.device_count += busy_ms[job->device] == 0.0f;
        result.load_count += !loaded[job->part][job->device];
        loaded[job->part][job->device] = true;
        result.longest_ms = fmaxf(result.longest_ms, busy_ms[job->device] += cost(&request, *job));
    }
    planner_free(&self);
    free(made.jobs.items);
    return result;
}

static void test_what_auto_weighs(void **state)
{
    (void)state;
    plan_part parts[MOST_PARTS];
    for (int index = 0; index < MOST_PARTS; index++)
        parts[index] = whole_view_part(index, 0);
    plan_device linked = gpu;
    linked.link_bytes_per_ms = 1e9;

    /* Twelve parts on eight devices are loaded at most 19 times, not 96; and the work is level. */
    outcome many = settle(&linked, 8, parts, MOST_PARTS, by_rows);
    assert_in_range(many.load_count, MOST_PARTS, MOST_PARTS + 7);
    assert_near(many.longest_ms, 2.0 * GROUPS * 24 / (8 * 8), 4.0);
    assert_false(many.packs);
    assert_int_equal(settle(&linked, 8, parts, 1, nearly_fixed).device_count, 1);

    /* Over a slow link, layers are packed, and a light scene stays on the display. */
    linked.link_bytes_per_ms = 1e5;
    assert_true(settle(&linked, 4, parts, 1, by_rows).packs);
    assert_int_equal(settle(&linked, 4, parts, 1, nearly_free).device_count, 1);

    /* Where a small display takes longer to unpack than many senders wait for the bus, they send raw; a slower bus tips
     * it. */
    linked.link_bytes_per_ms = 3e7;
    assert_false(settle(&linked, 8, parts, 1, by_rows).packs);
    linked.link_bytes_per_ms = 2e7;
    assert_true(settle(&linked, 2, parts, 1, by_rows).packs);

    linked = gpu;
    linked.memory_bytes = 0.5 * parts[0].device_bytes;
    assert_int_equal(settle(&linked, 4, parts, 2, by_rows).device_count, 1);

    /* A renderer of whole views gets a device for each eye. */
    parts[0].flags |= PLAIT_WHOLE_VIEWS;
    assert_int_equal(settle(&gpu, 4, parts, 1, by_rows).device_count, 2);
}

/* Of 1,000 frames in which packing would take that long for each byte and leave that share, how many pack. */
static int count_packed_frames(planner *self, const plan_request *request, float ms_per_byte, float packed_share)
{
    plait_error error;
    plan made = {0};
    int count = 0;
    for (int frame = 0; frame < 1000; frame++) {
        assert_ok(planner_plan(self, request, &made, &error), error);
        assert_int_equal(made.jobs.count, 2);
        job_timing timings[2];
        for (size_t index = 0; index < 2; index++) {
            plan_job job = made.jobs.items[index];
            float bytes = made.packs[job.device] ? job_raw_bytes(request, job) : 0.0f;
            timings[index] = (job_timing){job, by_rows(request, job), .pack_ms = ms_per_byte * bytes,
                                          .packed_bytes = packed_share * bytes};
        }
        assert_ok(planner_learn(self, request, timings, 2, &error), error);
        count += made.packs[1];
    }
    free(made.jobs.items);
    return count;
}

static void test_packing_stops_where_it_loses_and_comes_back(void **state)
{
    (void)state;
    plan_device devices[2] = {gpu, gpu};
    devices[1].link_bytes_per_ms = 1.8e7;
    plan_part part = whole_view_part(0, 0);
    plan_request request = {devices, 2, &part, 1, 6.0f};
    planner self = {.split = SPLIT_EVEN};
    const float quick_ms = 1.5e-8f;
    assert_int_equal(count_packed_frames(&self, &request, quick_ms, 0.15f), 1000);
    /* A busy sender, and then layers of noise. */
    assert_in_range(count_packed_frames(&self, &request, 50.0f * quick_ms, 0.15f), 1, 30);
    assert_in_range(count_packed_frames(&self, &request, quick_ms, 0.15f), 700, 1000);
    assert_in_range(count_packed_frames(&self, &request, quick_ms, 1.0f), 1, 30);
    assert_in_range(count_packed_frames(&self, &request, quick_ms, 0.15f), 700, 1000);
    planner_free(&self);
}

/* Of 400 frames that take those times raw and packed, how many pack. */
static int count_tried_frames(const plan_request *request, float raw_ms, float packed_ms)
{
    planner self = {0};
    plan made = {0};
    int count = 0;
    for (int frame = 0; frame < 400; frame++) {
        run(&self, request, by_rows, 1, &made);
        planner_learn_frame(&self, made.packs[1] ? packed_ms : raw_ms);
        count += made.packs[1];
    }
    planner_free(&self);
    free(made.jobs.items);
    return count;
}

static void test_packing_is_timed_where_the_model_is_narrowly_against_it(void **state)
{
    (void)state;
    plan_device devices[3] = {gpu, gpu, gpu};
    devices[1].link_bytes_per_ms = devices[2].link_bytes_per_ms = 5e7;
    plan_part part = whole_view_part(0, 0);
    plan_request request = {devices, 3, &part, 1, 6.0f};
    assert_in_range(count_tried_frames(&request, 1.4f, 1.2f), 380, 399);
    assert_in_range(count_tried_frames(&request, 1.4f, 1.6f), 1, 20);
    /* No trial is worth it in a long frame, or over a fast link; and a live frame might be late. */
    assert_int_equal(count_tried_frames(&request, 140.0f, 120.0f), 0);
    request.live = true;
    assert_int_equal(count_tried_frames(&request, 1.4f, 1.2f), 0);
    request.live = false;
    devices[1].link_bytes_per_ms = devices[2].link_bytes_per_ms = 5e8;
    assert_int_equal(count_tried_frames(&request, 0.14f, 0.12f), 0);
}

/* A thin, costly band and a broad one, which sway. */
static recording swaying_costs(void)
{
    static float costs[FRAMES][2][GROUPS];
    for (int frame = 0; frame < FRAMES; frame++)
        for (int cell = 0; cell < 2 * GROUPS; cell++) {
            int group = cell / 2;
            float row = (float)group + 14.0f * sinf(0.03f * (float)frame);
            costs[frame][cell % 2][group] = 0.05f + 2.0f * expf(-powf((row - 150.0f) / 9.0f, 2.0f)) +
                                            0.6f * expf(-powf((row - 200.0f) / 40.0f, 2.0f));
        }
    return (recording){FRAMES, GROUPS, 1, &costs[0][0][0]};
}

static float mean_imbalance(split_kind split, simulation machine, int first, int end)
{
    plait_error error;
    float imbalances[FRAMES];
    recording costs = swaying_costs();
    planner self = {.split = split};
    assert_ok(simulate(&self, &costs, &machine, imbalances, &error), error);
    planner_free(&self);
    float sum = 0.0f;
    for (int frame = first; frame < end; frame++)
        sum += imbalances[frame];
    return sum / (float)(end - first);
}

static void test_balance_in_the_simulator(void **state)
{
    (void)state;
    plan_device devices[16];
    for (int index = 0; index < 16; index++)
        devices[index] = gpu;
    for (int counts = 0; counts < 2; counts++) {
        simulation machine = {devices, 16, 0.05f, 0.01f, counts};
        float automatic = mean_imbalance(SPLIT_AUTO, machine, 30, FRAMES);
        float feedback = mean_imbalance(SPLIT_FEEDBACK, machine, 30, FRAMES);
        assert_true(automatic > 0.98f && automatic < 1.3f && automatic < feedback);
        assert_true(mean_imbalance(SPLIT_EVEN, machine, 30, FRAMES) > 2.0f * feedback);

        machine.device_count = 4;
        machine.slowed_from = 100;
        machine.slowed_device = 2;
        assert_true(mean_imbalance(SPLIT_AUTO, machine, 100, 101) > 1.4f);
        assert_true(mean_imbalance(SPLIT_AUTO, machine, 110, 115) < 1.1f);
    }
}

static float second_is_busy(const plan_request *request, plan_job job)
{
    return by_rows(request, job) * (job.device == 1 ? 4.0f : 1.0f);
}

static int display_groups(const plan *made)
{
    int count = 0;
    for (const plan_job *job = made->jobs.items; job < made->jobs.items + made->jobs.count; job++)
        count += job->device == 0 ? job->end_group - job->first_group : 0;
    return count;
}

static void test_live_bands_with_history_move_by_small_steps(void **state)
{
    (void)state;
    const plan_device devices[] = {gpu, gpu};
    for (int variant = 0; variant < 4; variant++) {
        int keeps = variant % 2;
        plan_part part = whole_view_part(0, keeps ? PLAIT_KEEPS_HISTORY : 0);
        part.views = 1;
        plan_request request = {devices, 2, &part, 1, 6.0f, .live = true};
        planner self = {.split = variant < 2 ? SPLIT_AUTO : SPLIT_FEEDBACK};
        plan made = {0};
        run(&self, &request, by_rows, 20, &made);
        int longest_step = 0;
        for (int frame = 0; frame < 30; frame++) {
            int before = display_groups(&made);
            run(&self, &request, second_is_busy, 1, &made);
            assert_covers_once(&request, &made);
            longest_step = max_int(longest_step, abs(display_groups(&made) - before));
        }
        assert_int_equal(longest_step <= GROUPS / 32, keeps);
        assert_near(display_groups(&made), 0.8 * GROUPS, 0.05 * GROUPS);
        planner_free(&self);
        free(made.jobs.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_live_bands_with_history_move_by_small_steps),
        cmocka_unit_test(test_every_plan_draws_each_row_once),
        cmocka_unit_test(test_what_auto_weighs),
        cmocka_unit_test(test_packing_stops_where_it_loses_and_comes_back),
        cmocka_unit_test(test_packing_is_timed_where_the_model_is_narrowly_against_it),
        cmocka_unit_test(test_balance_in_the_simulator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
