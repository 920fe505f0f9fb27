/* Live frames: foveation, reprojection, and renderers that hang, fail or are slow. Nothing here depends on how fast
 * the machine is: each wait is for a state, with a hasty budget where a frame must give up and a patient one otherwise.
 */
#include "support/test_scenes.h"

#include "engine/engine.h"

typedef struct stage {
    synthetic room;
    synthetic actor;
    plait_scene *scene;
    plait_engine *engine;
    plait_view views[2];
    plait_frame frame;
    bool governed;
} stage;

static void stage_open(stage *self, const char *devices)
{
    self->scene = empty_scene();
    add_ball(self->scene, "room", &self->room, 0, 0, 1, 6);
    add_ball(self->scene, "actor", &self->actor, 0.2f, 0, 1, 0.5f);
    self->engine = start_engine((plait_engine_desc){self->scene, devices});
    test_views(160, 120, 2, self->views);
}

static void stage_close(stage *self)
{
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
}

static void step(stage *self, double budget_ms)
{
    plait_error error;
    plait_frame_desc desc = {self->views, 2, .quality = self->governed ? 0.0f : 1.0f, .budget_ms = budget_ms};
    assert_ok(plait_render(self->engine, &desc, &self->frame, &error), error);
}

static void set_hanging(synthetic *renderer, bool hangs)
{
    __atomic_store_n(&renderer->hangs, hangs, __ATOMIC_RELAXED);
}

static int hung_count(const synthetic *renderer)
{
    return __atomic_load_n(&renderer->hung_count, __ATOMIC_SEQ_CST);
}

/* The next frame blames whichever renderer the worker is in, so this waits for it to reach the one that hangs. */
static void step_into_hang(stage *self, synthetic *renderer)
{
    set_hanging(renderer, true);
    step(self, HASTY_MS);
    wait_until(hung_count(renderer) == 1);
}

static void move_head(stage *self)
{
    for (int view = 0; view < 2; view++) {
        self->views[view].position[0] += 0.08f;
        self->views[view].rotation[1] -= 0.02f;
    }
}

/* Of the last frame, against the scene drawn afresh by renderers that work. */
static double psnr_now(const stage *self)
{
    stage healthy = {0};
    stage_open(&healthy, "cpu");
    memcpy(healthy.views, self->views, sizeof healthy.views);
    step(&healthy, 0.0);
    test_picture wanted = frame_picture(&healthy.frame);
    test_picture got = frame_picture(&self->frame);
    double psnr = picture_psnr(got, wanted);
    free(wanted.pixels);
    free(got.pixels);
    stage_close(&healthy);
    return psnr;
}

static void test_a_hung_renderer_is_reprojected_and_rejoins(void **state)
{
    stage self = {0};
    stage_open(&self, device_under_test(state));
    step(&self, PATIENT_MS);
    assert_true(self.frame.fresh && !self.frame.late && psnr_now(&self) > 50.0);
    move_head(&self);
    double unmoved_psnr = psnr_now(&self);

    step_into_hang(&self, &self.actor);
    assert_true(self.frame.late && self.frame.layers[1].stale);
    assert_true(psnr_now(&self) > fmax(unmoved_psnr + 8.0, 35.0));

    step_until(step(&self, HASTY_MS), self.frame.layers[1].slow);
    uint64_t room_updates = self.frame.layers[0].update_count;
    step_until(step(&self, PATIENT_MS),
               !self.frame.layers[0].stale && self.frame.layers[0].update_count > room_updates + 2);
    assert_true(self.frame.layers[1].stale && !self.frame.late);
    assert_true(psnr_now(&self) > fmax(unmoved_psnr + 8.0, 35.0));

    set_hanging(&self.actor, false);
    step_until(step(&self, PATIENT_MS),
               !self.frame.layers[1].stale && self.frame.resolution == 1.0f && self.frame.foveation == 0.0f);
    assert_true(psnr_now(&self) > 50.0);
    stage_close(&self);
}

/* As when a stall has the room blamed, and the worker then goes on to a renderer that does hang. */
static void test_a_late_renderer_is_not_held_up_by_one_that_hangs_after_it(void **state)
{
    stage self = {0};
    stage_open(&self, device_under_test(state));
    step(&self, PATIENT_MS);
    set_hanging(&self.actor, true);
    step_into_hang(&self, &self.room);
    step_until(step(&self, HASTY_MS), self.frame.layers[0].slow);
    set_hanging(&self.room, false);
    uint64_t room_updates = self.frame.layers[0].update_count;
    step_until(step(&self, HASTY_MS), self.frame.layers[0].update_count > room_updates && hung_count(&self.actor) == 2);

    /* Whether the room is quick enough to rejoin is not left to the machine. */
    self.engine->layers.items[0].quick_at_least_quality = true;
    step_until(step(&self, HASTY_MS), self.frame.layers[1].slow);
    step_until(step(&self, PATIENT_MS), !self.frame.layers[0].stale);
    assert_true(psnr_now(&self) > 35.0);
    set_hanging(&self.actor, false);
    stage_close(&self);
}

static void test_the_earlier_layer_wins_a_tie_in_a_late_frame(void **state)
{
    plait_error error;
    stage self = {0};
    stage_open(&self, device_under_test(state));
    /* The same ball, and half a turn for other colours. */
    assert_ok(plait_scene_place(self.scene, 0, &(plait_placement){0}, &error) &&
                  plait_scene_place(self.scene, 1, &(plait_placement){.rotation = {0, 0, 1, 0}}, &error),
              error);
    step(&self, PATIENT_MS);
    test_picture wanted = frame_picture(&self.frame);
    step_into_hang(&self, &self.room);
    step_until(step(&self, HASTY_MS), self.frame.layers[0].slow);
    step_until(step(&self, PATIENT_MS),
               !self.frame.layers[1].stale && self.frame.resolution == 1.0f && self.frame.foveation == 0.0f);
    step_into_hang(&self, &self.actor);
    assert_true(self.frame.late);
    test_picture got = frame_picture(&self.frame);
    set_hanging(&self.room, false);
    set_hanging(&self.actor, false);
    assert_true(picture_psnr(got, wanted) > 50.0);
    free(wanted.pixels);
    free(got.pixels);
    stage_close(&self);
}

static void test_a_failed_renderer_keeps_its_last_picture(void **state)
{
    stage self = {0};
    stage_open(&self, device_under_test(state));
    step(&self, PATIENT_MS);
    __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
    move_head(&self);
    step(&self, PATIENT_MS);
    step(&self, PATIENT_MS);
    assert_true(self.frame.layers[1].failure && !self.frame.layers[0].stale);
    assert_contains(self.frame.layers[1].failure, "actor: it was told to fail");
    assert_true(psnr_now(&self) > 35.0);
    __atomic_store_n(&self.actor.fails, 0, __ATOMIC_RELAXED);
    step_until(step(&self, PATIENT_MS), !self.frame.layers[1].failure && !self.frame.layers[1].slow);
    assert_true(psnr_now(&self) > 50.0);
    stage_close(&self);
}

static void test_a_failure_in_a_flight_that_was_given_up_is_reported(void **state)
{
    plait_error noted = {""};
    stage self = {0};
    stage_open(&self, device_under_test(state));
    self.engine->notes = (plait_notes){keep_last_note, &noted};
    step(&self, PATIENT_MS);
    step_into_hang(&self, &self.room);
    step_until(step(&self, HASTY_MS), self.frame.layers[0].slow);
    step(&self, PATIENT_MS);
    /* Only the job that was given up meets the fault. */
    __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
    set_hanging(&self.room, false);
    plait_engine_finish(self.engine);
    __atomic_store_n(&self.actor.fails, 0, __ATOMIC_RELAXED);
    step(&self, PATIENT_MS);
    assert_contains(noted.message, "actor: it was told to fail");
    stage_close(&self);
}

/* Every job beside the flights goes well, and the first in a flight fails. */
static void step_and_fail_on_rejoining(stage *self)
{
    plait_engine_finish(self->engine);
    __atomic_store_n(&self->actor.fails, self->engine->layers.items[1].quick_count == 2, __ATOMIC_RELAXED);
    step(self, PATIENT_MS);
}

/* The last flight that landed is then still one without it. */
static void test_a_renderer_that_fails_as_it_rejoins_keeps_its_last_picture(void **state)
{
    stage self = {0};
    stage_open(&self, device_under_test(state));
    step(&self, PATIENT_MS);
    __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
    step(&self, PATIENT_MS);
    step_until(step_and_fail_on_rejoining(&self), self.frame.late);
    assert_non_null(self.frame.layers[1].failure);
    assert_true(psnr_now(&self) > 50.0);
    stage_close(&self);
}

/* Both layers are on one sender, where the actor hides some of the room and they are merged. */
static void test_live_frames_are_thinned_and_a_layer_can_still_be_taken_out(void **state)
{
    plait_error error;
    bool on_gpu = strcmp(device_under_test(state), "cpu") != 0;
    uint64_t wire_bytes[2];
    for (int thins = 0; thins < 2; thins++) {
        stage self = {0};
        stage_open(&self, "cpu");
        plait_engine_destroy(self.engine);
        self.engine =
            start_engine((plait_engine_desc){self.scene, on_gpu ? "cuda:0/2" : "cpu/2", "even", .link_gb_per_s = 100.0,
                                             .tuning = PLAIT_ALWAYS_PACK | (thins ? 0 : PLAIT_NEVER_THIN)});
        step(&self, PATIENT_MS);
        assert_true(psnr_now(&self) > 50.0);
        wire_bytes[thins] = self.frame.wire_bytes;

        __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
        step_until(step(&self, PATIENT_MS), self.frame.layers[1].failure && !self.frame.layers[0].stale);
        assert_true(psnr_now(&self) > 50.0);
        /* With the room gone, the actor's held picture shows whether it is whole, and whether it is alone. */
        assert_ok(plait_scene_show(self.scene, 0, false, &error), error);
        step(&self, PATIENT_MS);
        test_picture held = frame_picture(&self.frame);
        plait_engine_finish(self.engine);
        __atomic_store_n(&self.actor.fails, 0, __ATOMIC_RELAXED);
        step(&self, 0.0);
        test_picture drawn = frame_picture(&self.frame);
        assert_near(largest_difference(held, drawn), 0.0, 1.1 / 255.0);
        free(held.pixels);
        free(drawn.pixels);
        stage_close(&self);
    }
    assert_true(wire_bytes[1] < wire_bytes[0]);
}

static void stage_open_on_three(stage *self, void **state)
{
    char devices[32];
    snprintf(devices, sizeof devices, "%s/3", device_under_test(state));
    stage_open(self, devices);
}

/* Alone it holds nothing up and is never given up on, so only its measured cost can take it out. */
static void test_a_renderer_whose_fixed_cost_is_over_the_budget_leaves_the_flights(void **state)
{
    plait_error error;
    stage self = {.actor.fixed_ms = 2.0 * HASTY_MS};
    stage_open_on_three(&self, state);
    assert_ok(plait_scene_show(self.scene, 0, false, &error), error);
    step_until(step(&self, HASTY_MS), self.frame.layers[1].slow);
    assert_null(self.frame.layers[1].failure);
    stage_close(&self);
}

static void test_a_slow_renderer_takes_turns_on_the_other_devices(void **state)
{
    stage self = {0};
    stage_open_on_three(&self, state);
    step(&self, PATIENT_MS);
    __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
    step(&self, PATIENT_MS);
    __atomic_store_n(&self.actor.fails, 0, __ATOMIC_RELAXED);
    /* It gets a second device once a job has come back from the first. */
    step_until(step(&self, PATIENT_MS), self.engine->errands.count == 1);
    plait_engine_finish(self.engine);
    set_hanging(&self.actor, true);
    step_until(step(&self, PATIENT_MS), hung_count(&self.actor) == 2);
    assert_true(self.frame.layers[1].slow && !self.frame.late && psnr_now(&self) > 35.0);

    set_hanging(&self.actor, false);
    plait_engine_finish(self.engine);
    /* Under this budget neither job counts as quick, so the layer can't rejoin the flights. */
    step(&self, 1e-6);
    unsigned used = 0;
    for (const plait_time_span *span = self.frame.spans; span < self.frame.spans + self.frame.span_count; span++)
        if (span->kind == PLAIT_SPAN_RENDER && strcmp(span->layer, "actor") == 0)
            used |= 1u << span->device;
    assert_int_equal(used, 1 << 1 | 1 << 2);
    stage_close(&self);
}

/* The devices for a slow layer are chosen by the last flight that landed, whose rows the planner may have forgotten. */
static void test_the_views_shrink_while_one_layer_is_slow_and_the_flight_is_late(void **state)
{
    stage self = {0};
    stage_open_on_three(&self, state);
    self.scene->elements.items[0].locked_quality = 1.0f;
    __atomic_store_n(&self.actor.fails, 1, __ATOMIC_RELAXED);
    step_until(step(&self, PATIENT_MS), self.frame.layers[1].slow && !self.frame.late);
    test_views(160, 96, 2, self.views);
    set_hanging(&self.room, true);
    step(&self, HASTY_MS);
    step(&self, HASTY_MS);
    const plan_part *room = &self.engine->flights.items[self.engine->landed]->parts.items[0];
    int known_groups = cost_of_part(&self.engine->planner.model, room)->sides[0].group_count;
    set_hanging(&self.room, false);
    assert_true(room->end_group == 120 / PLAIT_ROW_GROUP && room->end_group <= known_groups);
    step_until(step(&self, PATIENT_MS), !self.frame.layers[0].stale);
    stage_close(&self);
}

/* A job is judged by the budget of the frame that takes it in. At any quality, these miss the hasty one. */
static void test_a_slow_renderer_rejoins_only_if_a_lower_quality_is_quick(void **state)
{
    for (int is_quick = 0; is_quick < 2; is_quick++) {
        stage self = {.actor.fixed_ms = HASTY_MS, .governed = true};
        stage_open(&self, device_under_test(state));
        step(&self, PATIENT_MS);
        step_into_hang(&self, &self.actor);
        step_until(step(&self, HASTY_MS), self.frame.layers[1].slow);
        set_hanging(&self.actor, false);
        /* The job that hung, one at full quality, and the trial. */
        for (int job = 0; job < 3; job++) {
            assert_true(self.frame.layers[1].slow);
            plait_engine_finish(self.engine);
            step(&self, job == 2 && is_quick ? PATIENT_MS : HASTY_MS);
        }
        assert_int_equal(self.frame.layers[1].slow, !is_quick);
        assert_near(self.frame.layers[1].quality, LEAST_QUALITY, 1e-6);
        assert_true(!is_quick || (!self.frame.layers[1].stale && !self.frame.late));
        stage_close(&self);
    }
}

static void test_foveation_keeps_the_gaze_and_locked_elements_sharp(void **state)
{
    const char *devices = device_under_test(state);
    plait_error error;
    splat_cloud cloud = random_cloud(6000, 0, 0.03f, 2);
    plait_view view;
    test_views(400, 300, 1, &view);
    for (int locked = 0; locked < 2; locked++) {
        plait_scene *scene = empty_scene();
        add_cloud(scene, "cloud", &cloud,
                  (plait_element_desc){.placement.scale = {2.5f, 2.0f, 0.3f}, .quality = (float)locked});
        plait_engine *engine = start_engine((plait_engine_desc){scene, devices});
        plait_frame frame;
        test_picture pictures[2];
        for (int foveated = 0; foveated < 2; foveated++) {
            plait_frame_desc desc = {&view, 1, .foveation = 0.5f * (float)foveated, .gaze = {{0.3f, 0.2f}}};
            assert_ok(plait_render(engine, &desc, &frame, &error), error);
            pictures[foveated] = frame_picture(&frame);
        }
        /* The gaze is at the pixel (278, 98). */
        for (int y = 60; y < 140; y++) {
            test_picture rows[2] = {{&pictures[0].pixels[y * 400 + 220], 120, 1},
                                    {&pictures[1].pixels[y * 400 + 220], 120, 1}};
            assert_true(picture_psnr(rows[0], rows[1]) > 45.0);
        }
        double psnr = picture_psnr(pictures[0], pictures[1]);
        assert_true(locked ? isinf(psnr) : psnr > 18.0 && psnr < 40.0);
        free(pictures[0].pixels);
        free(pictures[1].pixels);
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
    }
    splat_cloud_free(&cloud);
}

static void test_foveation_shows_no_seam_in_a_smooth_scene(void **state)
{
    plait_error error;
    stage self = {0};
    stage_open(&self, device_under_test(state));
    assert_ok(plait_scene_show(self.scene, 1, false, &error), error);
    plait_frame_desc desc = {self.views, 2};
    plait_engine_desc settings = {self.scene, *state};
    test_picture sharp = render_picture(settings, desc, 1);
    desc.foveation = 1.0f;
    test_picture foveated = render_picture(settings, desc, 1);
    assert_near(largest_difference(sharp, foveated), 0.0, 2.1 / 255.0);
    for (int index = 0; index < sharp.width * sharp.height; index++)
        assert_near(foveated.pixels[index].depth / sharp.pixels[index].depth, 1.0, 0.01);
    free(sharp.pixels);
    free(foveated.pixels);
    stage_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_a_hung_renderer_is_reprojected_and_rejoins),
        DEVICE_TESTS(test_a_late_renderer_is_not_held_up_by_one_that_hangs_after_it),
        DEVICE_TESTS(test_the_earlier_layer_wins_a_tie_in_a_late_frame),
        DEVICE_TESTS(test_a_failed_renderer_keeps_its_last_picture),
        DEVICE_TESTS(test_a_failure_in_a_flight_that_was_given_up_is_reported),
        DEVICE_TESTS(test_a_renderer_that_fails_as_it_rejoins_keeps_its_last_picture),
        DEVICE_TESTS(test_live_frames_are_thinned_and_a_layer_can_still_be_taken_out),
        DEVICE_TESTS(test_a_renderer_whose_fixed_cost_is_over_the_budget_leaves_the_flights),
        DEVICE_TESTS(test_a_slow_renderer_takes_turns_on_the_other_devices),
        DEVICE_TESTS(test_the_views_shrink_while_one_layer_is_slow_and_the_flight_is_late),
        DEVICE_TESTS(test_a_slow_renderer_rejoins_only_if_a_lower_quality_is_quick),
        DEVICE_TESTS(test_foveation_keeps_the_gaze_and_locked_elements_sharp),
        DEVICE_TESTS(test_foveation_shows_no_seam_in_a_smooth_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
