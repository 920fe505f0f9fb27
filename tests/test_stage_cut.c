/* The pipeline's planning, against devices whose times have a closed form. */
#include "support/testing.h"

#include "schedule/split_trial.h"
#include "schedule/stage_cut.h"

enum {
    ROWS = 2048,
    STAGES = 3,
};

typedef struct machine {
    plait_stage stages[STAGES];
    float stage_ms[STAGES];
    float finishing_ms;
    float helper_slowness;
    float packed_share;
    cut_request request;
} machine;

/* A map that every pixel needs, and two passes of the view. The second reads the first, and `render` reads all. */
static void machine_init(machine *self, float link_bytes_per_ms)
{
    *self = (machine){.stage_ms = {20.0f, 16.0f, 2.0f}, 2.0f, 1.0f, 0.25f};
    for (int index = 0; index < STAGES; index++)
        self->stages[index] = (plait_stage){
            "stage", index ? 0 : -1, {0, 0, 2048, ROWS}, 16384, 1, .reads = index == 2 ? 2 : 0, .render_reads = true};
    self->request = (cut_request){self->stages,      STAGES,        0,
                                  link_bytes_per_ms, {1.0f, 1.0f},  {1e8f, 1e8f},
                                  PACK_WHERE_FASTER, COPY_IN_BANDS, .across_frames = true};
}

/* Rows cost more towards the bottom, which the model does not know. */
static float rows_ms(float whole_ms, int first, int end)
{
    return whole_ms * (float)(end * end - first * first) / (ROWS * ROWS);
}

/* Returns the last cut, and each side's time with it. */
static stage_cut settle(const machine *self, float busy_ms[2])
{
    stage_model model = {0};
    stage_cut cut = {0};
    for (int frame = 0; frame < 20; frame++) {
        assert_true(stage_cut_plan(&model, &self->request, &cut, NULL));
        cut_timing timing = {.finishing_ms = self->finishing_ms};
        busy_ms[SIDE_DISPLAY] = self->finishing_ms;
        busy_ms[SIDE_HELPER] = 0.0f;
        for (int index = 0; index < STAGES; index++) {
            float whole_ms = self->stage_ms[index];
            busy_ms[SIDE_DISPLAY] += timing.stage_ms[SIDE_DISPLAY][index] = rows_ms(whole_ms, 0, cut.own_rows[index]);
            busy_ms[SIDE_HELPER] += timing.stage_ms[SIDE_HELPER][index] =
                self->helper_slowness * rows_ms(whole_ms, ROWS - cut.helper_rows[index], ROWS);
            if (cut.packs && cut.sent >> index & 1)
                timing.packed_bytes[index] =
                    self->packed_share * (float)self->stages[index].row_bytes * (float)cut.helper_rows[index];
        }
        stage_cut_learn(&model, &self->request, &cut, &timing);
    }
    stage_model_free(&model);
    return cut;
}

static void test_the_cut_evens_out_the_two_sides(void **state)
{
    (void)state;
    const float shadow_ms[] = {5.0f, 20.0f, 60.0f};
    const float slownesses[] = {1.0f, 0.5f, 4.0f};
    for (int trial = 0; trial < 9; trial++) {
        machine self;
        float busy_ms[2];
        machine_init(&self, 25e6f);
        self.stage_ms[0] = shadow_ms[trial % 3];
        self.helper_slowness = slownesses[trial / 3];
        stage_cut cut = settle(&self, busy_ms);
        float ideal_ms = (self.stage_ms[0] + 20.0f) / (1.0f + 1.0f / self.helper_slowness);
        assert_near(fmaxf(busy_ms[0], busy_ms[1]) / ideal_ms, 1.0, 0.03);
        assert_false(cut.packs);
    }
}

static void test_a_slow_link_gets_packed_images_if_they_shrink(void **state)
{
    (void)state;
    for (int shrinks = 0; shrinks < 2; shrinks++) {
        machine self;
        float busy_ms[2];
        machine_init(&self, 0.8e6f);
        self.packed_share = shrinks ? 0.25f : 1.2f;
        stage_cut cut = settle(&self, busy_ms);
        assert_int_equal(cut.packs, shrinks);
        /* Raw, the link takes 42 ms for the map, so at best 57% of it is sent while the display does the rest. */
        assert_near(busy_ms[SIDE_DISPLAY], shrinks ? 20.0 : 23.8, 1.0);
    }
}

static void test_a_cheap_large_image_is_made_twice(void **state)
{
    (void)state;
    machine self;
    float busy_ms[2];
    machine_init(&self, 5e6f);
    self.request.packing = PACK_NEVER;
    self.stages[1].row_bytes *= 16;
    self.stage_ms[0] = self.stage_ms[1] = 0.5f;
    self.stage_ms[2] = 40.0f;
    stage_cut cut = settle(&self, busy_ms);
    assert_int_equal(cut.sent & 6, 4);
    assert_true(cut.own_rows[1] == ROWS && cut.helper_rows[1] == ROWS);
    assert_true(fmaxf(busy_ms[0], busy_ms[1]) < 23.0f);
}

static void test_a_trial_keeps_the_faster_plan_and_follows_a_change(void **state)
{
    (void)state;
    split_trial trial = {0};
    for (int phase = 0; phase < 2; phase++) {
        int slow_count = 0;
        for (int frame = 0; frame < 10000; frame++) {
            bool is_slow = split_trial_wants_other(&trial) == phase;
            slow_count += is_slow && frame >= 9000 * phase;
            split_trial_learn(&trial, (is_slow ? 14.0f : 10.0f) * (frame % 37 ? 1.0f : 5.0f), true);
        }
        assert_int_equal(trial.prefers_other, !phase);
        assert_in_range(slow_count, 0, 40);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_cut_evens_out_the_two_sides),
        cmocka_unit_test(test_a_slow_link_gets_packed_images_if_they_shrink),
        cmocka_unit_test(test_a_cheap_large_image_is_made_twice),
        cmocka_unit_test(test_a_trial_keeps_the_faster_plan_and_follows_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
