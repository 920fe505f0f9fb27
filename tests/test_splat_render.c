/* The splat renderer against brute force, on generated clouds. */
#include "support/splat_reference.h"

#include "renderers/splat/splat_math.h"

enum {
    WIDTH = 117,
    HEIGHT = 83,
};

static const plait_placement unmoved = {.rotation = {0, 0, 0, 1}, .scale = {1, 1, 1}};

typedef struct trial {
    reference_element elements[2];
    int element_count;
    const char *options;
    const char *layers[2];
    plait_view views[2];
    int view_count;
    bool headset;
    bool by_distance;
    unsigned tuning;
} trial;

static trial basic_trial(const splat_cloud *cloud, int view_count)
{
    trial made = {.elements = {{cloud, unmoved}}, .element_count = 1, .view_count = view_count};
    test_views(WIDTH, HEIGHT, view_count, made.views);
    return made;
}

/* Returns the PSNR, and checks depths if that is good: to 1%, but no finer than a distant splat at the very edge of
 * showing can move a near pixel. */
static double run_trial(const char *devices, const trial *made)
{
    plait_scene *scene = empty_scene();
    for (int index = 0; index < made->element_count; index++) {
        const reference_element *element = &made->elements[index];
        add_cloud(scene, element->cloud == made->elements[0].cloud ? "first" : "second", element->cloud,
                  (plait_element_desc){.options = made->options,
                                       .layer = made->layers[index],
                                       .placement = element->placement,
                                       .crop = element->crop});
    }
    test_picture got = render_picture((plait_engine_desc){.scene = scene, .devices = devices, .tuning = made->tuning},
                                      (plait_frame_desc){made->views, made->view_count, .headset = made->headset}, 1);
    test_picture wanted =
        splat_reference(made->elements, made->element_count, made->views, made->view_count, made->by_distance);
    double psnr = picture_psnr(got, wanted);
    int covered = 0;
    for (int index = 0; index < got.width * got.height; index++) {
        covered += wanted.pixels[index].alpha > 0.5f;
        if (psnr > 50.0 && wanted.pixels[index].alpha > 0.5f)
            assert_near(got.pixels[index].depth, wanted.pixels[index].depth,
                        0.01 * fmax(wanted.pixels[index].depth, 0.5));
    }
    assert_in_range(covered, 100, INT_MAX);
    free(got.pixels);
    free(wanted.pixels);
    plait_scene_destroy(scene);
    return psnr;
}

/* Rounding to 8 bits alone gives 59 dB. */
#define assert_agrees(devices, made) assert_near(fmin(run_trial(devices, made), 55.0), 55.0, 0.0)
#define assert_differs(devices, made) assert_near(fmax(run_trial(devices, made), 42.0), 42.0, 0.0)

static void test_harmonics_turn_with_the_element(void **state)
{
    const char *devices = device_under_test(state);
    for (int degree = 0; degree <= 3; degree++) {
        splat_cloud cloud = random_cloud(900, degree, 0.08f, (uint64_t)degree);
        trial made = basic_trial(&cloud, 2);
        made.elements[0].placement =
            (plait_placement){{0.3f, -0.2f, 0.4f}, {0.2f, 0.7f, -0.3f, 0.6f}, {1.2f, 0.7f, -0.9f}};
        assert_agrees(devices, &made);
        splat_cloud_free(&cloud);
    }
}

static void test_options_and_crop(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud cloud = random_cloud(3000, 1, 0.04f, 5);
    trial made = basic_trial(&cloud, 1);
    made.elements[0].crop = &(plait_box){{-0.5f, -2.0f, -0.8f}, {0.9f, 0.3f, 2.0f}};
    assert_agrees(devices, &made);
    made.options = "{\"antialiased\": true}";
    assert_differs(devices, &made);
    made.elements[0].antialias_variance = 0.3;
    assert_agrees(devices, &made);
    made.options = NULL;
    cloud.antialias_variance = 0.1f;
    made.elements[0].antialias_variance = 0.1;
    assert_agrees(devices, &made);
    splat_cloud_free(&cloud);
}

static void test_sorting_by_distance_is_for_headsets(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud cloud = random_cloud(900, 0, 0.15f, 6);
    trial made = basic_trial(&cloud, 2);
    made.by_distance = true;
    assert_differs(devices, &made);
    made.headset = true;
    assert_agrees(devices, &made);
    made.headset = false;
    made.options = "{\"sort\": \"distance\"}";
    assert_agrees(devices, &made);
    splat_cloud_free(&cloud);
}

static void test_off_centre_and_canted_eyes_inside_the_cloud(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud cloud = random_cloud(2500, 2, 0.03f, 7);
    trial made = basic_trial(&cloud, 2);
    made.elements[0].placement.position[2] = 2.6f;
    memcpy(made.views[0].tangents, (const float[]){-1.3f, 0.7f, -0.9f, 0.5f}, sizeof made.views[0].tangents);
    memcpy(made.views[1].tangents, (const float[]){-0.7f, 1.3f, -0.9f, 0.5f}, sizeof made.views[1].tangents);
    assert_agrees(devices, &made);
    made.views[0].rotation[1] = 0.09f;
    made.views[1].rotation[1] = -0.09f;
    assert_agrees(devices, &made);
    splat_cloud_free(&cloud);
}

static void test_equal_depths_sort_by_element_then_index(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud cloud = random_cloud(1500, 0, 0.1f, 8);
    for (size_t index = 0; index < cloud.count; index++)
        cloud.splats[index].position[2] = 0.0f;
    trial made = basic_trial(&cloud, 2);
    made.elements[made.element_count++] = (reference_element){&cloud, {{0.7f, 0.1f, 0.0f}, {0, 0, 0, 1}, {1, 1, 1}}};
    assert_agrees(devices, &made);
    splat_cloud_free(&cloud);
}

static void test_long_thin_splats(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud cloud = random_cloud(200, 0, 1e-4f, 9);
    for (size_t index = 0; index < cloud.count; index++)
        cloud.splats[index].scale[0] = 30.0f;
    trial made = basic_trial(&cloud, 1);
    assert_true(run_trial(devices, &made) > 50.0);
    splat_cloud_free(&cloud);
}

static void test_bounds_hold_large_splats_at_any_angle(void **state)
{
    const char *devices = device_under_test(state);
    uint64_t seed = 4;
    for (int number = 0; number < 40; number++) {
        splat_cloud cloud = random_cloud(12, 0, 0.3f, (uint64_t)number);
        for (size_t index = 0; index < cloud.count; index++)
            cloud.splats[index].opacity = 1.0f;
        trial made = basic_trial(&cloud, 1);
        test_views(500, 300, 1, made.views);
        float size = random_between(&seed, 0.25f, 0.5f);
        made.elements[0].placement = (plait_placement){
            {random_between(&seed, -2.6f, 2.6f), 0.5f, 0.0f}, {0.3f, 0.1f, 0.0f, 0.9f}, {size, size, size}};
        assert_agrees(devices, &made);
        splat_cloud_free(&cloud);
    }
}

static void test_cuts_put_one_layer_inside_another(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud walls = random_cloud(1200, 0, 0.08f, 10);
    splat_cloud figure = random_cloud(600, 0, 0.1f, 11);
    for (size_t index = 0; index < walls.count; index++)
        walls.splats[index].position[2] = 0.1f * walls.splats[index].position[2] + (index % 8 ? -1.5f : 1.5f);
    trial made = basic_trial(&walls, 2);
    made.elements[made.element_count++] = (reference_element){&figure, {{0}, {0, 0, 0, 1}, {0.6f, 0.6f, 0.4f}}};
    assert_true(run_trial(devices, &made) > 50.0);
    made.tuning = PLAIT_NEVER_CUT;
    assert_differs(devices, &made);
    splat_cloud_free(&walls);
    splat_cloud_free(&figure);
}

static void test_no_splat_past_a_cut_sorts_before_one_in_front_of_it(void **state)
{
    (void)state;
    uint64_t seed = 5;
    int past_count = 0;
    for (int number = 0; number < 100000; number++) {
        splat_pass pass = {.key_base = plait_float_bits(1.0f), .key_shift = number % 8};
        /* Keys end at a depth of 4 without a shift. */
        float cut = random_between(&seed, 0.5f, 5.0f);
        float front = plait_bits_float(plait_float_bits(cut) - 1 - random_bits(&seed) % 100);
        float behind = plait_bits_float(plait_float_bits(cut) + random_bits(&seed) % 200);
        if (behind < splat_depth_past(&pass, cut))
            continue;
        past_count++;
        assert_true(splat_key(&pass, vector_make(0, 0, behind)) > splat_key(&pass, vector_make(0, 0, front)));
    }
    assert_true(past_count > 50000);
    assert_true(isinf(splat_depth_past(&(splat_pass){.by_distance = true, .key_shift = 7}, 2.0f)));
}

static void test_views_that_see_nothing(void **state)
{
    const char *devices = device_under_test(state);
    splat_cloud ring = random_cloud(600, 1, 0.001f, 12);
    splat_cloud none = random_cloud(0, 0, 1.0f, 0);
    /* Around the view, so that its box covers every pixel and no splat does. */
    for (size_t index = 0; index < ring.count; index++)
        ring.splats[index].position[0] += index % 2 ? 9.0f : -9.0f;
    plait_scene *scene = empty_scene();
    add_cloud(scene, "ring", &ring, (plait_element_desc){0});
    add_cloud(scene, "ring", &ring, (plait_element_desc){.layer = "behind", .placement.position = {0, 0, 9}});
    add_cloud(scene, "none", &none, (plait_element_desc){0});
    plait_view views[2];
    test_views(WIDTH, HEIGHT, 2, views);
    test_picture got =
        render_picture((plait_engine_desc){.scene = scene, .devices = devices}, (plait_frame_desc){views, 2}, 2);
    for (int index = 0; index < got.width * got.height; index++)
        assert_memory_equal(&got.pixels[index], &(plait_pixel){0}, sizeof(plait_pixel));
    free(got.pixels);
    plait_scene_destroy(scene);
    splat_cloud_free(&ring);
    splat_cloud_free(&none);
}

static void test_more_than_two_billion_pairs_of_splat_and_tile(void **state)
{
    const char *devices = device_under_test(state);
    /* Each covers all 2,048 tiles, and the last in the file is in front. */
    splat_cloud cloud = random_cloud(1100000, 0, 1.0f, 13);
    for (size_t index = 0; index < cloud.count; index++)
        cloud.splats[index] = (splat){{0, 0, index + 1 < cloud.count ? cloud.splats[index].position[2] : 2.0f},
                                      {1e4f, 1e4f, 1e4f},
                                      {1, 0, 0, 0},
                                      1.0f};
    plait_scene *scene = empty_scene();
    add_cloud(scene, "fog", &cloud, (plait_element_desc){0});
    plait_view view;
    test_views(PLAIT_MAX_VIEW_SIZE, 97, 1, &view);
    test_picture got =
        render_picture((plait_engine_desc){.scene = scene, .devices = devices}, (plait_frame_desc){&view, 1}, 1);
    double red = 0.5 + SPLAT_HARMONIC_0 * plait_from_half(cloud.harmonics[3 * (cloud.count - 1)]);
    for (int index = 0; index < got.width * got.height; index += 101) {
        assert_near(got.pixels[index].red, red, 0.02);
        assert_near(got.pixels[index].alpha, 1.0, 0.0);
        assert_near(got.pixels[index].depth, 1.01, 0.01);
    }
    free(got.pixels);
    plait_scene_destroy(scene);
    splat_cloud_free(&cloud);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_harmonics_turn_with_the_element),
        DEVICE_TESTS(test_options_and_crop),
        DEVICE_TESTS(test_sorting_by_distance_is_for_headsets),
        DEVICE_TESTS(test_off_centre_and_canted_eyes_inside_the_cloud),
        DEVICE_TESTS(test_equal_depths_sort_by_element_then_index),
        DEVICE_TESTS(test_long_thin_splats),
        DEVICE_TESTS(test_bounds_hold_large_splats_at_any_angle),
        DEVICE_TESTS(test_cuts_put_one_layer_inside_another),
        cmocka_unit_test(test_no_splat_past_a_cut_sorts_before_one_in_front_of_it),
        DEVICE_TESTS(test_views_that_see_nothing),
        DEVICE_TESTS(test_more_than_two_billion_pairs_of_splat_and_tile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
