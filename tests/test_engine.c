/* Frames that wait: the plan never changes the picture, and renderers get what they declare. */
#include "support/test_scenes.h"

#include "engine/engine.h"
#include "scene/camera.h"

#define STEP (1.0 / 255.0 + 1e-6)

enum {
    WIDTH = IS_SANITIZED ? 107 : 203,
    HEIGHT = IS_SANITIZED ? 77 : 157,
    SPLAT_COUNT = IS_SANITIZED ? 1000 : 4000,
};

static test_path divided(const char *name, int count)
{
    test_path list;
    snprintf(list.text, sizeof list.text, "%s/%d", name, count);
    return list;
}

typedef struct mixed_scene {
    plait_scene *scene;
    splat_cloud cloud;
    synthetic glass;
    synthetic whole;
} mixed_scene;

/* Layers that interleave and are cut, one with a mask of tiles, and one that draws only whole views. */
static void mixed_scene_make(mixed_scene *made)
{
    *made = (mixed_scene){
        empty_scene(), random_cloud(SPLAT_COUNT, 2, 0.03f, 1), {.alpha = 0.6f}, {.flags = PLAIT_WHOLE_VIEWS}};
    add_cloud(made->scene, "cloud", &made->cloud, (plait_element_desc){.placement.scale = {1.5f, 1.2f, 2.0f}});
    add_ball(made->scene, "glass", &made->glass, 0.3f, 0.1f, 0.5f, 0.6f);
    add_ball(made->scene, "whole", &made->whole, -0.8f, -0.5f, 0.0f, 0.5f);
    for (int side = -1; side <= 1; side += 2)
        add_cloud(
            made->scene, "cloud", &made->cloud,
            (plait_element_desc){.layer = "corners",
                                 .placement = {{1.9f * (float)side, 1.3f * (float)side}, .scale = {0.1f, 0.1f, 0.1f}}});
}

static void mixed_scene_free(mixed_scene *made)
{
    plait_scene_destroy(made->scene);
    splat_cloud_free(&made->cloud);
}

static void assert_same(test_picture wanted, plait_engine_desc settings, plait_frame_desc desc, double tolerance)
{
    test_picture got = render_picture(settings, desc, 5);
    if (largest_difference(got, wanted) > tolerance)
        fail_msg("%s split by %s differs by %g", settings.devices, settings.split, largest_difference(got, wanted));
    for (int index = 0; index < got.width * got.height; index++)
        assert_near(got.pixels[index].depth, wanted.pixels[index].depth, 1e-3 * wanted.pixels[index].depth);
    free(got.pixels);
}

static void test_every_split_gives_the_same_picture(void **state)
{
    const char *name = device_under_test(state);
    mixed_scene made;
    mixed_scene_make(&made);
    const int counts[] = {2, 3, 7, 20};
    plait_view views[2];
    for (int trial = 0; trial < 24; trial++) {
        /* The smaller has fewer rows of tiles than there are devices. */
        test_views(trial % 5 ? WIDTH : 45, trial % 5 ? HEIGHT : 37, 2, views);
        plait_frame_desc desc = {views, 2};
        plait_engine_desc settings = {made.scene, name, "even"};
        test_picture wanted = render_picture(settings, desc, 1);
        test_path list = divided(name, counts[trial / 6]);
        settings.devices = list.text;
        settings.split = split_names[trial % 6];
        assert_same(wanted, settings, desc, 0.0);
        free(wanted.pixels);
    }
    mixed_scene_free(&made);
}

static void test_the_link_never_changes_the_picture(void **state)
{
    const char *name = device_under_test(state);
    mixed_scene made;
    mixed_scene_make(&made);
    const unsigned tunings[] = {PLAIT_NEVER_PACK, PLAIT_ALWAYS_PACK, PLAIT_ALWAYS_PACK | PLAIT_NEVER_THIN,
                                PLAIT_ALWAYS_PACK | PLAIT_COPIES_WAIT};
    plait_view views[2];
    test_views(WIDTH, HEIGHT, 2, views);
    plait_frame_desc desc = {views, 2};
    test_path list = divided(name, 3);
    for (int trial = 0; trial < 12; trial++) {
        /* Layers merged before the background is added are rounded once more. */
        bool has_background = trial >= 8;
        plait_scene_set_background(made.scene, (const float[]){0.2f, 0.5f, 0.9f, has_background ? 1.0f : 0.0f});
        plait_engine_desc settings = {made.scene, name, trial % 2 ? "even" : "elements", (plait_format)(trial % 3)};
        test_picture wanted = render_picture(settings, desc, 1);
        settings.devices = list.text;
        settings.link_gb_per_s = 5.0;
        settings.tuning = tunings[trial % 4];
        assert_same(wanted, settings, desc, has_background ? STEP : 0.0);
        free(wanted.pixels);
    }
    mixed_scene_free(&made);
}

static void test_cpu_and_gpu_share_a_frame(void **state)
{
    device_under_test(state);
    mixed_scene made;
    mixed_scene_make(&made);
    plait_view views[2];
    test_views(WIDTH, HEIGHT, 2, views);
    plait_frame_desc desc = {views, 2};
    test_picture wanted = render_picture((plait_engine_desc){made.scene, "cpu"}, desc, 1);
    for (int trial = 0; trial < 4; trial++) {
        test_picture got =
            render_picture((plait_engine_desc){made.scene, trial % 2 ? "cpu,cuda:0" : "cuda:0,cpu", "even",
                                               .tuning = trial / 2 ? PLAIT_ALWAYS_PACK : PLAIT_NEVER_PACK},
                           desc, 2);
        assert_true(picture_psnr(got, wanted) > 45.0);
        free(got.pixels);
    }
    free(wanted.pixels);
    mixed_scene_free(&made);
}

static uint64_t wire_bytes(plait_engine_desc settings, const plait_view *views)
{
    plait_error error;
    plait_frame frame;
    plait_engine *engine = start_engine(settings);
    assert_ok(plait_render(engine, &(plait_frame_desc){views, 2}, &frame, &error), error);
    assert_int_equal(frame.raw_bytes, 4 * 2 * 6 * (uint64_t)(views->width * views->height));
    plait_engine_destroy(engine);
    return frame.wire_bytes;
}

static void test_packing_and_thinning_each_send_less(void **state)
{
    test_path list = divided(device_under_test(state), 2);
    mixed_scene made;
    mixed_scene_make(&made);
    plait_view views[2];
    test_views(512, 384, 2, views);
    plait_engine_desc settings = {made.scene, list.text, "even", .link_gb_per_s = 0.05, .tuning = PLAIT_NEVER_PACK};
    uint64_t raw = wire_bytes(settings, views);
    settings.tuning = PLAIT_NEVER_THIN;
    uint64_t packed = wire_bytes(settings, views);
    settings.tuning = 0;
    assert_in_range(packed, 1, raw / 3);
    assert_in_range(wire_bytes(settings, views), 1, packed * 9 / 10);
    mixed_scene_free(&made);
}

static test_picture closed_form_ball(const plait_view *view, float alpha)
{
    plait_error error;
    plait_camera camera;
    assert_ok(camera_from_view(view, &camera, &error), error);
    const float identity[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};
    test_picture result = {allocate((size_t)view->width * (size_t)view->height, sizeof(plait_pixel), &error),
                           view->width, view->height};
    assert_ok(result.pixels, error);
    for (int index = 0; index < view->width * view->height; index++)
        result.pixels[index] = synthetic_ball(&camera, identity, alpha, index % view->width, index / view->width);
    return result;
}

static void test_declared_conventions_margins_and_overflows(void **state)
{
    test_path list = divided(device_under_test(state), 3);
    plait_view view;
    test_views(150, 100, 1, &view);
    test_picture wanted = closed_form_ball(&view, 0.5f);
    for (unsigned trial = 0; trial < 8; trial++) {
        plait_error error;
        synthetic ball = {.alpha = 0.5f, .overflow_until = (int)trial % 3, .flags = trial * PLAIT_STRAIGHT_ALPHA};
        plait_renderer renderer = synthetic_renderer("ball", &ball);
        renderer.margin = trial % 2 ? 5 : 0;
        plait_scene *scene = empty_scene();
        assert_ok(plait_scene_add_renderer(scene, &renderer, &error), error);
        add_ball(scene, "ball", &ball, 0, 0, 0, 1);
        assert_same(wanted, (plait_engine_desc){scene, list.text, "even"}, (plait_frame_desc){&view, 1}, 0.6 * STEP);
        plait_scene_destroy(scene);
    }
    free(wanted.pixels);
}

static void test_a_stream_for_each_eye_keeps_the_picture(void **state)
{
    const char *name = device_under_test(state);
    plait_view views[2];
    test_views(150, 100, 2, views);
    test_picture pictures[5];
    for (int frame_count = 1; frame_count <= 5; frame_count++) {
        synthetic ball = {.flags = frame_count > 1 ? PLAIT_CONCURRENT_EYES : 0};
        plait_scene *scene = empty_scene();
        add_ball(scene, "ball", &ball, 0, 0, 0, 1);
        pictures[frame_count - 1] =
            render_picture((plait_engine_desc){scene, name}, (plait_frame_desc){views, 2}, frame_count);
        assert_near(largest_difference(pictures[0], pictures[frame_count - 1]), 0.0, 0.0);
        plait_scene_destroy(scene);
    }
    for (int index = 0; index < COUNT_OF(pictures); index++)
        free(pictures[index].pixels);
}

static void test_a_thousand_elements_cost_only_their_pixels(void **state)
{
    const char *name = device_under_test(state);
    synthetic ball = {0};
    plait_scene *scene = empty_scene();
    for (int index = 0; index < 1000; index++) {
        int row = index / 40;
        add_ball(scene, "ball", &ball, 0.1f * (float)(index % 40 - 20), 0.1f * (float)(row - 12), 0.0f, 0.03f);
    }
    plait_view view;
    test_views(1000, 700, 1, &view);
    test_picture got = render_picture((plait_engine_desc){scene, name}, (plait_frame_desc){&view, 1}, 1);
    double pixels_per_metre = 350.0 / tan(M_PI / 6.0) / 3.0;
    for (int index = 0; index < 1000; index++) {
        int row = index / 40;
        int x = (int)(500.0 + 0.1 * (index % 40 - 20) * pixels_per_metre);
        int y = (int)(350.0 - 0.1 * (row - 12) * pixels_per_metre);
        assert_near(got.pixels[y * 1000 + x].depth, 2.973, 0.008);
    }
    assert_in_range(ball.pixel_count, 1, 1000 * 4 * TILE_PIXELS);
    assert_int_equal(ball.attach_count, 1);
    free(got.pixels);
    plait_scene_destroy(scene);
}

static void test_a_renderer_that_fails_is_named(void **state)
{
    test_path list = divided(device_under_test(state), 2);
    plait_error error;
    plait_frame frame;
    synthetic ball = {.fails = 1};
    plait_scene *scene = empty_scene();
    add_ball(scene, "broken", &ball, 0, 0, 0, 1);
    plait_engine *engine = start_engine((plait_engine_desc){scene, list.text, "even"});
    plait_view view;
    test_views(64, 64, 1, &view);
    assert_false(plait_render(engine, &(plait_frame_desc){&view, 1}, &frame, &error));
    assert_contains(error.message, "broken: it was told to fail");
    ball.fails = 0;
    assert_ok(plait_render(engine, &(plait_frame_desc){&view, 1}, &frame, &error), error);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static bool lost_finish(const device *self, plait_error *error)
{
    return fail(error, "%s fell off the bus", self->name);
}

static bool lost_mark(const device *self, device_mark *mark, plait_error *error)
{
    (void)mark;
    return lost_finish(self, error);
}

static void test_a_device_that_fails_is_dropped(void **state)
{
    (void)state;
    plait_view view;
    test_views(150, 100, 1, &view);
    test_picture wanted = closed_form_ball(&view, 1.0f);
    device_backend lost = cpu_backend;
    lost.finish = lost_finish;
    lost.set_mark = lost_mark;
    for (int live = 0; live < 2; live++) {
        plait_error error;
        plait_error noted = {""};
        plait_frame frame = {0};
        synthetic ball = {0};
        plait_scene *scene = empty_scene();
        add_ball(scene, "ball", &ball, 0, 0, 0, 1);
        plait_engine *engine =
            start_engine((plait_engine_desc){scene, "cpu/3", "even", .notes = {keep_last_note, &noted}});
        for (int number = 0; number < 3; number++) {
            assert_ok(
                plait_render(engine, &(plait_frame_desc){&view, 1, .budget_ms = live * PATIENT_MS}, &frame, &error),
                error);
            if (number == 0)
                engine->devices.items[1]->backend = &lost;
        }
        assert_contains(noted.message, "cpu.1 fell off the bus");
        assert_true(frame.devices[1].dropped && !frame.late);
        test_picture got = frame_picture(&frame);
        assert_near(largest_difference(got, wanted), 0.0, 0.6 * STEP);
        free(got.pixels);
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
    }
    free(wanted.pixels);
}

static void test_pipelined_frames_come_in_order(void **state)
{
    test_path list = divided(device_under_test(state), 3);
    plait_error error;
    synthetic ball = {0};
    plait_scene *scene = empty_scene();
    add_ball(scene, "ball", &ball, 0, 0, 0, 1);
    plait_engine *engine = start_engine((plait_engine_desc){scene, list.text, "frames"});
    plait_view views[9];
    for (int number = 0; number < COUNT_OF(views); number++) {
        plait_frame frame;
        test_views(90, 70, 1, &views[number]);
        views[number].position[0] = 0.1f * (float)number;
        assert_ok(plait_render(engine, &(plait_frame_desc){&views[number], 1, .pipelined = true}, &frame, &error),
                  error);
        assert_int_equal(frame.fresh, number == 0 || number > 2);
        test_picture got = frame_picture(&frame);
        test_picture wanted = closed_form_ball(&views[max_int(number - 2, 0)], 1.0f);
        assert_near(largest_difference(got, wanted), 0.0, 0.6 * STEP);
        free(got.pixels);
        free(wanted.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_every_split_gives_the_same_picture),
        DEVICE_TESTS(test_the_link_never_changes_the_picture),
        cmocka_unit_test_prestate(test_cpu_and_gpu_share_a_frame, "cuda:0"),
        DEVICE_TESTS(test_packing_and_thinning_each_send_less),
        DEVICE_TESTS(test_declared_conventions_margins_and_overflows),
        cmocka_unit_test_prestate(test_a_stream_for_each_eye_keeps_the_picture, "cuda:0"),
        DEVICE_TESTS(test_a_thousand_elements_cost_only_their_pixels),
        DEVICE_TESTS(test_a_renderer_that_fails_is_named),
        cmocka_unit_test(test_a_device_that_fails_is_dropped),
        DEVICE_TESTS(test_pipelined_frames_come_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
