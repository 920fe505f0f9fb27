/* Options, splits between devices, and live frames. */
#include "support/ray_scenes.h"

#include "renderers/raytrace/raytrace_asset.h"

enum {
    WIDTH = 60,
    HEIGHT = 72,
};

#define ONE_PATH "{\"samples\": 1, \"bounces\": 2}"

/* A matte ball and a glass one before a wall, under the default sun and sky. */
static plait_scene *yard(const char *options)
{
    plait_scene *scene = empty_scene();
    add_traced(scene, soup_obj("wall.obj", square_soup(), "Kd 0.7 0.6 0.3"), options,
               (plait_placement){{0, 0, -0.5f}, .scale = {3, 3, 1}});
    add_traced(scene, soup_obj("ball.obj", closed_soup(3, 1.0f), "Kd 0.2 0.5 0.8"), "{}",
               (plait_placement){{-0.4f, 0.3f, 0}, .scale = {0.6f, 0.6f, 0.5f}});
    add_traced(scene, soup_obj("glass.obj", closed_soup(3, 1.0f), "illum 7"), "{}",
               (plait_placement){{0.7f, -0.7f, 0}, .scale = {0.3f, 0.3f, 0.3f}});
    scene->lights.ambient_color[0] = scene->lights.ambient_color[1] = scene->lights.ambient_color[2] = 0.5f;
    return scene;
}

static plait_view view_at(float x)
{
    plait_view view;
    test_views(WIDTH, HEIGHT, 1, &view);
    view.position[0] = x;
    return view;
}

static raytrace_settings settings_for(const char *options)
{
    plait_scene *scene = yard(options);
    raytrace_settings settings = ((const raytrace_asset *)scene->elements.items->public.asset)->settings;
    plait_scene_destroy(scene);
    return settings;
}

static void samples_or_bounces_choose_paths(void **state)
{
    (void)state;
    assert_int_equal(settings_for("{}").mode, RAYTRACE_DIRECT);
    assert_int_equal(settings_for("{\"samples\": 1}").mode, RAYTRACE_PATH);
    assert_int_equal(settings_for("{\"bounces\": 0}").mode, RAYTRACE_PATH);
    assert_int_equal(settings_for("{\"samples\": 4, \"mode\": \"direct\"}").mode, RAYTRACE_DIRECT);
    static const char *const wrong[][2] = {{"{\"mode\": \"paths\"}", "path"},
                                           {"{\"samples\": 0}", "samples"},
                                           {"{\"bounces\": 999}", "bounces"},
                                           {"{\"animation\": \"run\"}", "run"}};
    plait_scene *scene = empty_scene();
    test_path path = soup_obj("wall.obj", square_soup(), "");
    plait_error error;
    for (int index = 0; index < COUNT_OF(wrong); index++) {
        assert_true(plait_scene_add(scene, &(plait_element_desc){path.text, "raytrace", wrong[index][0]}, &error) < 0);
        assert_contains(error.message, wrong[index][1]);
    }
    assert_true(plait_scene_add(scene, &(plait_element_desc){.renderer = "raytrace"}, &error) < 0);
    assert_contains(error.message, "file");
    plait_scene_destroy(scene);
}

static void a_model_of_collapsed_triangles_draws_nothing(void **state)
{
    const char *devices = device_under_test(state);
    test_soup soup = {0};
    add_triangle(&soup, vector_fill(-1.0f), vector_fill(1.0f), vector_fill(1.0f));
    plait_scene *scene = traced_scene(soup_obj("line.obj", soup, "Ke 1"), "{\"samples\": 1, \"first_hits\": \"rays\"}");
    const plait_view view = view_at(0.0f);
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    for (int index = 0; index < WIDTH * HEIGHT; index++)
        assert_true(picture.pixels[index].alpha == 0.0f);
    free(picture.pixels);
    plait_scene_destroy(scene);
}

/* The last of `count` live frames, between which the camera moves by `step`, to end at x = 0. */
static test_picture live_picture(plait_scene *scene, const char *devices, int count, float step, float quality)
{
    plait_error error;
    plait_engine *engine = start_engine(
        (plait_engine_desc){.scene = scene, .devices = devices, .split = "even", .format = PLAIT_FORMAT_FLOAT});
    plait_frame frame;
    for (int left = count - 1; left >= 0; left--) {
        const plait_view view = view_at(step * (float)left);
        assert_ok(
            plait_render(engine,
                         &(plait_frame_desc){&view, 1, .quality = quality, .budget_ms = count > 1 ? PATIENT_MS : 0.0},
                         &frame, &error),
            error);
    }
    test_picture picture = frame_picture(&frame);
    plait_engine_destroy(engine);
    return picture;
}

static test_picture still_picture(const char *options, const char *devices, float quality)
{
    plait_scene *scene = yard(options);
    test_picture picture = live_picture(scene, devices, 1, 0.0f, quality);
    plait_scene_destroy(scene);
    return picture;
}

/* Frees the first. */
static double psnr_of(test_picture picture, test_picture reference)
{
    double psnr = picture_psnr(picture, reference);
    free(picture.pixels);
    return psnr;
}

static void the_plan_never_changes_the_picture(void **state)
{
    const char *devices = device_under_test(state);
    const char *split = strcmp(devices, "cpu") == 0 ? "cpu/3" : "cuda:0/3";
    static const char *const options[] = {"{}", "{\"samples\": 4, \"first_hits\": \"rays\", \"packets\": \"always\"}",
                                          "{\"samples\": 4, \"packets\": \"never\"}"};
    for (int index = 0; index < COUNT_OF(options); index++) {
        test_picture whole = still_picture(options[index], devices, 1.0f);
        test_picture parts = still_picture(options[index], split, 1.0f);
        assert_true(largest_difference(whole, parts) < 1e-4);
        free(parts.pixels);
        if (strcmp(devices, "cpu") != 0)
            assert_true(psnr_of(still_picture(options[index], "cpu", 1.0f), whole) > 45.0);
        free(whole.pixels);
    }
    plait_scene *scene = yard(ONE_PATH);
    test_picture whole = live_picture(scene, devices, 6, 0.02f, 1.0f);
    assert_true(psnr_of(live_picture(scene, split, 6, 0.02f, 1.0f), whole) > 40.0);
    free(whole.pixels);
    plait_scene_destroy(scene);
}

static void quality_sets_the_samples(void **state)
{
    const char *devices = device_under_test(state);
    test_picture fewer = still_picture("{\"samples\": 2}", devices, 1.0f);
    assert_true(psnr_of(still_picture("{\"samples\": 8}", devices, 0.25f), fewer) > 90.0);
    assert_true(psnr_of(still_picture("{\"samples\": 8}", devices, 1.0f), fewer) < 45.0);
    free(fewer.pixels);
}

static void still_views_accumulate_and_moving_ones_are_filtered(void **state)
{
    const char *devices = device_under_test(state);
    test_picture reference = still_picture("{\"samples\": 256, \"bounces\": 2}", devices, 1.0f);
    plait_scene *scene = yard(ONE_PATH);
    double one = psnr_of(still_picture(ONE_PATH, devices, 1.0f), reference);
    double few = psnr_of(live_picture(scene, devices, 8, 0.0f, 1.0f), reference);
    double many = psnr_of(live_picture(scene, devices, 64, 0.0f, 1.0f), reference);
    double moving = psnr_of(live_picture(scene, devices, 16, 0.02f, 1.0f), reference);
    assert_true(few > one + 7.0 && many > few + 7.0);
    assert_true(moving > one + 9.0);
    free(reference.pixels);
    plait_scene_destroy(scene);
}

static void what_moves_leaves_no_trail(void **state)
{
    const char *devices = device_under_test(state);
    plait_error error;
    plait_scene *scene = yard("{}");
    plait_engine *engine =
        start_engine((plait_engine_desc){.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT});
    const plait_view view = view_at(0.0f);
    plait_frame frame;
    for (int number = 0; number <= 20; number++)
        assert_ok((number < 20 ||
                   plait_scene_place(scene, 1, &(plait_placement){{0, 0, -2}, .scale = {0.1f, 0.1f, 0.1f}}, &error)) &&
                      plait_render(engine, &(plait_frame_desc){&view, 1, .quality = 1.0f, .budget_ms = PATIENT_MS},
                                   &frame, &error),
                  error);
    test_picture live = frame_picture(&frame);
    plait_engine_destroy(engine);
    test_picture still = draw_scene(scene, devices, &view, 0.0);
    /* Above the glass. */
    for (int y = 12; y < 36; y++)
        for (int x = 8; x < 40; x++)
            assert_near(live.pixels[y * WIDTH + x].red, still.pixels[y * WIDTH + x].red, 0.01);
    free(live.pixels);
    free(still.pixels);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_or_bounces_choose_paths),
        DEVICE_TESTS(a_model_of_collapsed_triangles_draws_nothing),
        DEVICE_TESTS(the_plan_never_changes_the_picture),
        DEVICE_TESTS(quality_sets_the_samples),
        DEVICE_TESTS(still_views_accumulate_and_moving_ones_are_filtered),
        DEVICE_TESTS(what_moves_leaves_no_trail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
