/* Levels of detail, on generated clouds and on every device present. The full picture is the independent answer. */
#include "support/test_devices.h"

#include "base/thread_pool.h"
#include "renderers/splat/splat_cluster.h"
#include "renderers/splat/splat_detail.h"
#include "renderers/splat/splat_renderer.h"

#include <plait/plait.h>

enum {
    SIZE = 96,
    PICTURE_FLOATS = 2 * SIZE * SIZE * 5,
    BALL_SPLATS = 40000,
};

typedef struct picture {
    float values[PICTURE_FLOATS];
} picture;

static picture pictures[3];

static uint16_t half(float value)
{
    return (uint16_t)plait_to_half(value);
}

/* A unit sphere of small splats with smooth colours, whose green depends on the direction that it is seen from. */
static splat_cloud ball(size_t count, float opacity)
{
    splat_cloud cloud = {.up = PLAIT_UP_PLUS_Y};
    plait_error error;
    assert_ok(splat_cloud_allocate(&cloud, count, 1, &error), error);
    uint64_t seed = 5;
    for (size_t index = 0; index < count; index++) {
        float y = random_between(&seed, -1.0f, 1.0f);
        float angle = random_between(&seed, 0.0f, 6.2831853f);
        float x = sqrtf(1.0f - y * y) * cosf(angle);
        float z = sqrtf(1.0f - y * y) * sinf(angle);
        float size = random_between(&seed, 0.004f, 0.014f);
        cloud.splats[index] = (splat){{x, y, z}, {size, 0.5f * size, size}, {cosf(angle), sinf(angle), 0, 0}, opacity};
        uint16_t terms[12] = {half(sinf(3.0f * x)), half(y), half(cosf(2.0f * z)), [7] = half(0.6f)};
        memcpy(&cloud.harmonics[12 * index], terms, sizeof terms);
    }
    return cloud;
}

static bool load_cloud(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    return splat_asset_create(load, user, asset, error);
}

static plait_scene *scene_of(splat_cloud *cloud, bool adaptive, float distance)
{
    plait_error error;
    plait_renderer renderer = splat_renderer;
    renderer.name = "cloud";
    renderer.accepts = NULL;
    renderer.load = load_cloud;
    renderer.user = cloud;
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){.adaptive = adaptive}, &error);
    assert_ok(scene && plait_scene_add_renderer(scene, &renderer, &error) &&
                  plait_scene_add(scene, &(plait_element_desc){.renderer = "cloud"}, &error) >= 0 &&
                  plait_scene_set_camera(scene, &(plait_camera_desc){.position = {0, 0.3f, distance}}, &error),
              error);
    return scene;
}

static plait_engine *engine_on(plait_scene *scene, const char *devices)
{
    plait_error error;
    plait_engine_desc desc = {.scene = scene, .devices = devices, .split = "even", .format = PLAIT_FORMAT_FLOAT};
    plait_engine *engine = plait_engine_create(&desc, &error);
    assert_ok(engine, error);
    return engine;
}

static void draw_with(plait_engine *engine, const plait_scene *scene, float quality, picture *result)
{
    plait_error error;
    plait_view eyes[2];
    plait_frame frame;
    plait_scene_views(scene, SIZE, SIZE, 2, eyes);
    assert_ok(
        plait_render(engine, &(plait_frame_desc){.views = eyes, .view_count = 2, .quality = quality}, &frame, &error) &&
            plait_frame_read(&frame, result->values, &error),
        error);
}

static void draw(plait_scene *scene, const char *devices, float quality, picture *result)
{
    plait_engine *engine = engine_on(scene, devices);
    draw_with(engine, scene, quality, result);
    plait_engine_destroy(engine);
}

static double largest_difference(const picture *a, const picture *b)
{
    double largest = 0.0;
    for (int index = 0; index < PICTURE_FLOATS; index++)
        largest = index % 5 < 4 ? fmax(largest, fabsf(a->values[index] - b->values[index])) : largest;
    return largest;
}

static double psnr(const picture *a, const picture *b)
{
    double sum = 0.0;
    for (int index = 0; index < PICTURE_FLOATS; index++)
        sum += index % 5 < 4 ? pow(a->values[index] - b->values[index], 2.0) : 0.0;
    return 10.0 * log10(0.8 * PICTURE_FLOATS / sum);
}

static double channel_sum(const picture *image, int channel)
{
    double sum = 0.0;
    for (int index = channel; index < PICTURE_FLOATS; index += 5)
        sum += image->values[index];
    return sum;
}

static void full_quality_is_the_plain_picture(void **state)
{
    const char *name = device_under_test(state);
    splat_cloud cloud = ball(BALL_SPLATS, 0.6f);
    plait_scene *plain = scene_of(&cloud, false, 3.0f);
    plait_scene *adaptive = scene_of(&cloud, true, 3.0f);
    draw(plain, name, 1.0f, &pictures[0]);
    assert_true(channel_sum(&pictures[0], 3) > 1000.0);
    draw(adaptive, name, 1.0f, &pictures[1]);
    assert_memory_equal(&pictures[0], &pictures[1], sizeof(picture));
    draw(plain, name, 0.2f, &pictures[1]);
    assert_memory_equal(&pictures[0], &pictures[1], sizeof(picture));
    draw(adaptive, name, 0.2f, &pictures[1]);
    assert_true(largest_difference(&pictures[0], &pictures[1]) > 0.05);
    plait_scene_destroy(plain);
    plait_scene_destroy(adaptive);
    splat_cloud_free(&cloud);
}

/* The faint ball is far from saturated, so its alpha shows any error in a merged splat's opacity. It is also so
 * sparse that its picture is noise, which merging smooths. */
static void coverage_and_colour_are_kept(void **state)
{
    const char *name = device_under_test(state);
    for (int variant = 0; variant < 4; variant++) {
        splat_cloud cloud = variant & 1 ? ball(BALL_SPLATS, 0.9f) : ball(BALL_SPLATS / 4, 0.15f);
        cloud.antialias_variance = variant & 2 ? 0.1f : 0.0f;
        plait_scene *scene = scene_of(&cloud, true, 3.0f);
        draw(scene, name, 1.0f, &pictures[0]);
        draw(scene, name, 0.7f, &pictures[1]);
        draw(scene, name, 0.5f, &pictures[2]);
        for (int channel = 0; channel < 4; channel++)
            assert_near(channel_sum(&pictures[2], channel) / channel_sum(&pictures[0], channel), 1.0,
                        variant & 1    ? 0.03
                        : channel == 3 ? 0.07
                                       : 0.12);
        assert_true(psnr(&pictures[0], &pictures[1]) > psnr(&pictures[0], &pictures[2]));
        assert_true(psnr(&pictures[0], &pictures[1]) > (variant & 1 ? 33.0 : 25.0));
        plait_scene_destroy(scene);
        splat_cloud_free(&cloud);
    }
}

/* A pop is as large over a small step as over a large one; a fade shrinks with the step. */
static void nothing_pops(void **state)
{
    const char *name = device_under_test(state);
    splat_cloud cloud = ball(3000, 0.9f);
    plait_scene *scene = scene_of(&cloud, true, 3.0f);
    plait_engine *engine = engine_on(scene, name);
    draw_with(engine, scene, 0.3f, &pictures[2]);
    pictures[0] = pictures[2];
    for (int step = 1; step <= 100; step++) {
        draw_with(engine, scene, 0.3f - 0.0005f * (float)step, &pictures[step % 2]);
        assert_near(largest_difference(&pictures[0], &pictures[1]), 0.0, 0.04);
    }
    assert_true(largest_difference(&pictures[0], &pictures[2]) > 0.3);
    draw_with(engine, scene, 1.0f, &pictures[0]);
    draw_with(engine, scene, 0.999f, &pictures[1]);
    assert_near(largest_difference(&pictures[0], &pictures[1]), 0.0, 0.01);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
    splat_cloud_free(&cloud);
}

static void splits_and_devices_agree(void **state)
{
    const char *name = device_under_test(state);
    char split[64];
    snprintf(split, sizeof split, "%s/3", name);
    splat_cloud cloud = ball(BALL_SPLATS, 0.9f);
    plait_scene *scene = scene_of(&cloud, true, 1.8f);
    draw(scene, name, 0.4f, &pictures[0]);
    draw(scene, split, 0.4f, &pictures[1]);
    assert_near(largest_difference(&pictures[0], &pictures[1]), 0.0, 1e-6);
    draw(scene, "cpu", 0.4f, &pictures[1]);
    assert_true(psnr(&pictures[0], &pictures[1]) > 45.0);
    plait_scene_destroy(scene);
    splat_cloud_free(&cloud);
}

static void odd_clouds_draw(void **state)
{
    const char *name = device_under_test(state);
    const size_t counts[] = {1, 2, 9, SPLAT_BLOCK + 1};
    for (int variant = 0; variant < COUNT_OF(counts); variant++) {
        splat_cloud cloud = ball(counts[variant], 0.9f);
        for (size_t index = 0; index < cloud.count; index++)
            cloud.splats[index] = (splat){{0, 0, 0}, {0.2f, 0.2f, 0.2f}, {1, 0, 0, 0}, 0.9f};
        if (cloud.count > 2) {
            cloud.splats[0] = (splat){{3e38f, 0, -1e30f}, {1e30f, 0, 1}, {1, 0, 0, 0}, 0.0f};
            cloud.splats[1] = (splat){{0, 0, 0}, {0, 0, 0}, {1, 0, 0, 0}, 1.0f};
        }
        plait_scene *scene = scene_of(&cloud, true, 3.0f);
        draw(scene, name, 0.001f, &pictures[0]);
        assert_true(pictures[0].values[(SIZE / 2 * 2 * SIZE + SIZE / 2) * 5 + 3] > 0.8f);
        assert_true(pictures[0].values[3] == 0.0f);
        plait_scene_destroy(scene);
        splat_cloud_free(&cloud);
    }
}

static splat_model *model_of(size_t count, int thread_count)
{
    plait_error error;
    splat_cloud cloud = ball(count, 0.9f);
    plait_threads *threads = thread_pool_create(thread_count, &error);
    assert_ok(threads, error);
    splat_model *model = splat_model_build(&cloud, true, threads, &error);
    assert_ok(model, error);
    thread_pool_destroy(threads);
    splat_cloud_free(&cloud);
    return model;
}

static void threads_do_not_change_the_hierarchy(void **state)
{
    (void)state;
    splat_model *one = model_of(BALL_SPLATS, 1);
    splat_model *many = model_of(BALL_SPLATS, 5);
    assert_int_equal(one->node_count, many->node_count);
    assert_memory_equal(one->planes, many->planes, splat_model_plane_bytes(one));
    assert_memory_equal(one->details, many->details, splat_model_detail_bytes(one));
    splat_model_free(one);
    splat_model_free(many);
}

/* Checks by brute force that no culled chunk had a splat to draw, and that each leaf is accounted for once. */
static int chunks_in_level(const splat_model *model, float error_per_metre)
{
    splat_pass pass = {.viewer = {0.0f, 0.0f, 4.0f}};
    splat_instance instance = {.to_camera = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}},
                               .stretch = 1.0f,
                               .details = model->details,
                               .error_per_metre = error_per_metre};
    const float leaf_depth = 1.0f / (1.0f / (0.9f - SPLAT_LEAST_ALPHA) - 1.0f / SPLAT_MOST_OPACITY);
    int kept = 0;
    double opacity_sum = 0.0;
    for (uint32_t chunk = 0; chunk < model->chunk_count; chunk++) {
        bool in_level = splat_chunk_in_level(&pass, &instance, &model->chunks[chunk]);
        kept += in_level;
        const uint32_t *words = model->planes + (size_t)chunk * (size_t)splat_plane_count(model->degree) * SPLAT_CHUNK;
        const uint32_t *details = splat_chunk_details(&instance, chunk);
        for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
            uint32_t errors = splat_word(details + lane, SPLAT_DETAIL_ERRORS);
            float distance = splat_distance(&pass, splat_position(words + lane));
            float presence = splat_presence(splat_allowed_error(&instance, distance), errors);
            assert_true(in_level || presence == 0.0f);
            opacity_sum +=
                presence *
                (errors & 0xffffu ? splat_unpack_cover(splat_word(details + lane, SPLAT_DETAIL_COVER), 2) : leaf_depth);
        }
    }
    assert_near(opacity_sum / ((double)leaf_depth * model->count), 1.0, 0.01);
    return kept;
}

static void work_follows_the_error_and_not_the_count(void **state)
{
    (void)state;
    splat_model *small = model_of(BALL_SPLATS, 2);
    splat_model *large = model_of((size_t)8 * BALL_SPLATS, 2);
    int finer = chunks_in_level(large, 0.001f);
    for (int octave = 1; octave <= 4; octave++) {
        int coarser = chunks_in_level(large, ldexpf(0.001f, octave));
        assert_true(coarser < finer);
        finer = coarser;
    }
    assert_true(finer < (int)large->count / SPLAT_CHUNK / 30);
    assert_true(finer < 3 * chunks_in_level(small, 0.016f));
    splat_model_free(small);
    splat_model_free(large);
}

/* Two equal balls of deviation s, 2d apart, have the variance s^2 + d^2 along the line between them. */
static void merging_matches_the_moments(void **state)
{
    (void)state;
    splat_cloud cloud = ball(3, 1.0f);
    cloud.splats[0] = (splat){{1, 2, 3}, {4, 4, 4}, {1, 0, 0, 0}, 0.5f};
    cloud.splats[1] = (splat){{3, 6, 7}, {4, 4, 4}, {0.5f, 0.5f, 0.5f, 0.5f}, 0.5f};
    cloud.harmonics[11] = half(1.0f);
    splat_cluster clusters[2];
    splat_cluster_start(&clusters[0], &cloud, 0);
    splat_cluster_start(&clusters[1], &cloud, 1);
    splat_cluster_absorb(&clusters[0], &clusters[1], cloud.degree);
    assert_near(splat_unpack_cover(splat_cluster_store(&clusters[0], &cloud, 2), 2),
                1.0 / (1.0 - 0.5 / SPLAT_MOST_OPACITY), 0.03);
    splat_cluster_start(&clusters[1], &cloud, 2);
    const float expected[9] = {2, 4, 5, 16 + 1, 16 + 4, 16 + 4, 2, 2, 4};
    for (int trait = 0; trait < COUNT_OF(expected); trait++)
        assert_near(clusters[1].traits[trait], expected[trait], 1e-3);
    assert_near(clusters[1].harmonics[11], 0.5, 1e-3);
    splat_cloud_free(&cloud);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_matches_the_moments),
        cmocka_unit_test(threads_do_not_change_the_hierarchy),
        cmocka_unit_test(work_follows_the_error_and_not_the_count),
        DEVICE_TESTS(full_quality_is_the_plain_picture),
        DEVICE_TESTS(coverage_and_colour_are_kept),
        DEVICE_TESTS(nothing_pops),
        DEVICE_TESTS(splits_and_devices_agree),
        DEVICE_TESTS(odd_clouds_draw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
