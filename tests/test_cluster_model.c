/* Where a cluster composites, and whether it uses its other ranks at all, on loads whose better way is plain. */
#include "support/testing.h"

#include "schedule/cluster_model.h"
#include "schedule/rank_trial.h"

#define GIGABIT 125e3f

/* Eight layers that fill the view, each of 6 MB and 48 ms on the link. */
static const cluster_load deep = {.rank_count = 8,
                                  .render_ms = 100.0f,
                                  .alone_ms = 800.0f,
                                  .layer_bytes = 48e6f,
                                  .merged_bytes = 6e6f,
                                  .merge_ms = 15.0f,
                                  .bytes_per_ms = GIGABIT};

static void test_parallel_is_chosen_when_the_link_is_the_limit(void **state)
{
    (void)state;
    assert_true(exchange_gains(&deep));
    cluster_load pinned = deep;
    pinned.alone_ms = INFINITY;
    assert_near(direct_frame_ms(&pinned), 8 * 48.0, 1e-3);
    assert_near(exchanged_frame_ms(&pinned), 100.0 + (8 * 48.0 + 15.0) / 7 + 48.0, 1e-3);
}

static void test_rank_0_composites_otherwise(void **state)
{
    (void)state;
    cluster_load loads[] = {deep, deep, deep, deep, deep, deep};
    loads[0].bytes_per_ms = 100.0f * GIGABIT;
    loads[1].render_ms = 1000.0f, loads[1].alone_ms = 8000.0f;
    loads[2].merged_bytes = deep.layer_bytes;             /* the layers lie side by side */
    loads[3].render_ms = 5.0f, loads[3].alone_ms = 40.0f; /* it can draw them all sooner than one arrives */
    loads[4].rank_count = 2;
    loads[5].merge_ms = 2000.0f;
    for (int index = 0; index < COUNT_OF(loads); index++)
        assert_false(exchange_gains(&loads[index]));
}

static void test_no_frame_beats_its_rendering_or_its_link(void **state)
{
    (void)state;
    cluster_load load = deep;
    for (int step = 0; step < 16; step++) {
        load.bytes_per_ms = ldexpf(GIGABIT, step - 8);
        assert_true(direct_frame_ms(&load) >= load.render_ms);
        assert_true(exchanged_frame_ms(&load) >= load.render_ms + load.merged_bytes / load.bytes_per_ms);
    }
}

/* How many of 100 frames leave the other rank out, if with it they take that share of the time. */
static int frames_alone(float share, double display_bytes)
{
    plait_error error;
    planner costs = {0};
    rank_trial trial = {0};
    plan_part part = {.flags = PLAIT_RUNS_ON_CPU, .views = 1, .end_group = 8, .view_groups = 8, .group_pixels = 1e4f};
    part.device_bytes = 1e9;
    int count = 0;
    for (int frame = 0; frame < 100; frame++) {
        plan_device devices[] = {{.kind = PLAIT_DEVICE_CPU, .units = 1, .memory_bytes = display_bytes},
                                 {.kind = PLAIT_DEVICE_CPU, .units = 1, .is_remote = true}};
        plan_request request = {devices, 2, &part, 1, 6.0f};
        assert_ok(cost_model_prepare(&costs.model, &request, &error), error);
        rank_trial_plan(&trial, &costs, &request, devices);
        rank_trial_learn(&trial, planner_shared_ms(&costs, &request, 1) * (devices[1].unavailable ? 1.0f : share));
        count += devices[1].unavailable;
    }
    planner_free(&costs);
    return count;
}

static void test_ranks_that_lose_time_are_left_out(void **state)
{
    (void)state;
    assert_in_range(frames_alone(1.2f, 1e10), 90, 99);
    assert_in_range(frames_alone(0.9f, 1e10), 1, 10);
    assert_int_equal(frames_alone(0.5f, 1e10), 0);
    assert_int_equal(frames_alone(1.2f, 1e9), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parallel_is_chosen_when_the_link_is_the_limit),
        cmocka_unit_test(test_rank_0_composites_otherwise),
        cmocka_unit_test(test_no_frame_beats_its_rendering_or_its_link),
        cmocka_unit_test(test_ranks_that_lose_time_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
