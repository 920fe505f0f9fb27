/* The governor against modelled loads. */
#include "support/testing.h"

#include "schedule/governor.h"

#define BUDGET_MS 13.9f

typedef struct workload {
    float full_ms;
    float quality_share; /* of the time, that quality can take away */
    float noise;
    uint64_t seed;
} workload;

static float frame_ms(workload *load, const governor *self)
{
    governor_setting setting = governor_read(self);
    /* Foveation costs something as soon as it is on. */
    float pixels = setting.foveation > 0.0f ? 0.92f - 0.55f * setting.foveation : 1.0f;
    return 0.3f + load->full_ms * (1.0f - load->quality_share * (1.0f - setting.quality)) * pixels *
                      setting.resolution * setting.resolution *
                      (1.0f + random_between(&load->seed, -load->noise, load->noise));
}

typedef struct history {
    int late_count;
    int last_late;
    int turn_count; /* from rising to falling, or back */
    float mean_ms;
} history;

static history run(governor *self, workload *load, int frame_count)
{
    history seen = {.last_late = -1};
    float direction = 0.0f;
    for (int frame = 0; frame < frame_count; frame++) {
        float time_ms = frame_ms(load, self);
        float level = self->level;
        governor_update(self, time_ms, BUDGET_MS);
        seen.turn_count += (self->level - level) * direction < 0.0f;
        direction = self->level != level ? self->level - level : direction;
        seen.late_count += time_ms > BUDGET_MS;
        seen.last_late = time_ms > BUDGET_MS ? frame : seen.last_late;
        seen.mean_ms += time_ms / (float)frame_count;
    }
    return seen;
}

static void test_a_step_in_load_is_met_within_five_frames_and_undone(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        int kind = trial / 4;
        workload load = {5.0f + 3.0f * (float)(trial % 4), 0.45f * (float)kind, 0.04f, (uint64_t)trial};
        governor self = {0};
        run(&self, &load, 300);
        float level = self.level;
        load.full_ms *= 3.0f;
        history seen = run(&self, &load, 300);
        assert_in_range(seen.last_late, 1, 4);
        assert_true(run(&self, &load, 100).mean_ms > 0.55f * BUDGET_MS);
        load.full_ms /= 3.0f;
        run(&self, &load, 300);
        assert_true(self.level <= level || run(&self, &load, 100).mean_ms > 0.55f * BUDGET_MS);
    }
}

static void test_it_does_not_oscillate(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        workload load = {8.0f * powf(1.04f, (float)trial), 0.4f * (float)(trial % 3), 0.08f, (uint64_t)trial};
        governor self = {0};
        run(&self, &load, 200);
        history seen = run(&self, &load, 10000);
        assert_in_range(seen.late_count, 0, 20);
        assert_in_range(seen.turn_count, 0, 12);
    }
}

static void test_one_stall_moves_nothing(void **state)
{
    (void)state;
    for (int trial = 0; trial < 4; trial++) {
        workload load = {5.0f + 10.0f * (float)trial, 0.8f, 0.02f, 1};
        governor self = {0};
        run(&self, &load, 500);
        float level = self.level;
        for (int stall = 0; stall < 5; stall++) {
            governor_update(&self, 900.0f, BUDGET_MS);
            run(&self, &load, 1 + stall);
            assert_near(self.level, level, 0.0);
        }
    }
}

static void test_quality_goes_first_then_the_periphery_then_resolution(void **state)
{
    (void)state;
    governor self = {0};
    for (int frame = 0; frame < 200; frame++) {
        governor_setting setting = governor_read(&self);
        assert_true(setting.foveation == 0.0f || setting.quality < 1.01f * LEAST_QUALITY);
        assert_true(setting.resolution == 1.0f || setting.foveation == 1.0f);
        governor_update(&self, 0.9f * BUDGET_MS, BUDGET_MS);
    }
    assert_true(governor_read(&self).resolution < 0.5f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_step_in_load_is_met_within_five_frames_and_undone),
        cmocka_unit_test(test_it_does_not_oscillate),
        cmocka_unit_test(test_one_stall_moves_nothing),
        cmocka_unit_test(test_quality_goes_first_then_the_periphery_then_resolution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
