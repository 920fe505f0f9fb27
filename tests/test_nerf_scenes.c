/* Radiance fields in whole frames, on every device: against instant-ngp's pictures, split, and supersampled. */
#include "support/ngp_writer.h"

#include <plait/pixel.h>
#include <spng.h>

enum {
    CHANNELS = 5,
    REFERENCE_SIZE = 480,
    /* Pixels that are an odd number of times as large have their centres on those of the reference. */
    STRIDE = IS_SANITIZED ? 5 : 1,
    COMPARED_SIZE = REFERENCE_SIZE / STRIDE,
    SMALL_SIZE = IS_SANITIZED ? 36 : 72,
};

static const char *const whole_devices[] = {"cpu", "cuda:0"};
static const char *const split_devices[] = {"cpu/3", "cuda:0/3"};
static const plait_camera_desc small_camera = {.position = {1.0f, 0.5f, 3.0f}};

static int device_kinds(void)
{
    plait_device_info present[2];
    return plait_list_devices(present, COUNT_OF(present), NULL) > 1 ? 2 : 1;
}

static plait_scene *scene_of(plait_element_desc element, const plait_camera_desc *camera)
{
    plait_error error;
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){0}, &error);
    assert_ok(scene && plait_scene_add(scene, &element, &error) >= 0 && plait_scene_set_camera(scene, camera, &error),
              error);
    return scene;
}

static float *render_views(plait_scene *scene, const char *devices, const plait_view *views, int view_count)
{
    plait_error error;
    plait_frame frame;
    plait_engine_desc desc = {.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT};
    plait_engine *engine = plait_engine_create(&desc, &error);
    float *pixels = calloc((size_t)views->width * (size_t)views->height * (size_t)view_count, CHANNELS * sizeof(float));
    assert_ok(engine && plait_render(engine, &(plait_frame_desc){.views = views, view_count}, &frame, &error) &&
                  plait_frame_read(&frame, pixels, &error),
              error);
    plait_engine_destroy(engine);
    return pixels;
}

static float *render(plait_scene *scene, const char *devices, int width, int height, int view_count)
{
    plait_view views[2];
    plait_scene_views(scene, width, height, view_count, views);
    return render_views(scene, devices, views, view_count);
}

/* Of colour and alpha. */
static double psnr(const float *a, const float *b, int pixels)
{
    double sum = 0.0;
    for (int value = 0; value < pixels * CHANNELS; value++)
        sum += value % CHANNELS < 4 ? pow(a[value] - b[value], 2.0) : 0.0;
    return -10.0 * log10(sum / (pixels * 4.0));
}

/* instant-ngp's PNGs hold premultiplied colour, as a frame does. */
static float *read_picture(const char *path)
{
    size_t count = (size_t)REFERENCE_SIZE * REFERENCE_SIZE;
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    uint8_t *bytes = malloc(4 * count);
    float *pixels = calloc(count, CHANNELS * sizeof(float));
    spng_ctx *decoder = spng_ctx_new(0);
    spng_set_png_file(decoder, file);
    assert_int_equal(spng_decode_image(decoder, bytes, 4 * count, SPNG_FMT_RGBA8, 0), 0);
    for (int pixel = 0; pixel < COMPARED_SIZE * COMPARED_SIZE; pixel++) {
        int x = pixel % COMPARED_SIZE * STRIDE + STRIDE / 2;
        int y = pixel / COMPARED_SIZE * STRIDE + STRIDE / 2;
        for (int channel = 0; channel < 4; channel++)
            pixels[pixel * CHANNELS + channel] = plait_from_byte(bytes[4 * (y * REFERENCE_SIZE + x) + channel]);
    }
    spng_ctx_free(decoder);
    fclose(file);
    free(bytes);
    return pixels;
}

static void compare(plait_element_desc element, const plait_camera_desc *camera, const float *expected,
                    double least_psnr)
{
    const int pixels = COMPARED_SIZE * COMPARED_SIZE;
    plait_scene *scene = scene_of(element, camera);
    float *results[2] = {NULL, NULL};
    for (int kind = 0; kind < device_kinds(); kind++) {
        results[kind] = render(scene, whole_devices[kind], COMPARED_SIZE, COMPARED_SIZE, 1);
        double against_peer = psnr(results[kind], expected, pixels);
        double against_cpu = psnr(results[kind], results[0], pixels);
        print_message("  %-7s %-15s %.1f dB against instant-ngp, %.1f dB against the CPU\n", whole_devices[kind],
                      element.options, against_peer, against_cpu);
        assert_true(against_peer >= least_psnr && against_cpu >= 45.0);
    }
    free(results[0]);
    free(results[1]);
    plait_scene_destroy(scene);
}

/* Its pictures have 8 samples a pixel. */
static void compare_with_instant_ngp(const char *snapshot, const char *picture, plait_camera_desc camera)
{
    test_path path = data_path(snapshot);
    float *expected = read_picture(data_path(picture).text);
    compare((plait_element_desc){.file = path.text, .options = "{}"}, &camera, expected, 38.0);
    /* These spread over the whole pixel. */
    if (STRIDE == 1)
        compare((plait_element_desc){.file = path.text, .options = "{\"samples\": 8}"}, &camera, expected, 45.0);
    free(expected);
}

static void an_object_looks_as_in_instant_ngp(void **state)
{
    (void)state;
    compare_with_instant_ngp("nerf/spheres.ingp", "nerf/spheres_0.png",
                             (plait_camera_desc){{2.9f, 1.9f, 2.2f}, {0.17266f, -0.16901f, 0.13099f}, .fov_y = 45.0f});
}

static void cascades_look_as_in_instant_ngp(void **state)
{
    (void)state;
    compare_with_instant_ngp("nerf/yard.ingp", "nerf/yard_0.png",
                             (plait_camera_desc){{2.6f, 1.5f, 2.6f}, {-0.09276f, 0.27602f, -0.09276f}, .fov_y = 70.0f});
}

static test_path generated_file(int size)
{
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = size});
    test_path path = ngp_sample_write(&sample, size > 1 ? "room.ingp" : "object.ingp", NGP_GZIP);
    ngp_sample_free(&sample);
    return path;
}

/* The object stands inside the room, which is cut around it. */
static void a_split_changes_no_pixel(void **state)
{
    (void)state;
    test_path room = generated_file(4);
    test_path object = generated_file(1);
    plait_error error;
    plait_scene *scene =
        scene_of((plait_element_desc){.file = room.text, .options = "{\"samples\": 2}"}, &small_camera);
    plait_element_desc inside = {.file = object.text, .placement = {{0.5f, 0.3f, 1.0f}, .scale = {0.3f, 0.3f, 0.3f}}};
    assert_ok(plait_scene_add(scene, &inside, &error) >= 0, error);
    for (int kind = 0; kind < device_kinds(); kind++) {
        float *whole = render(scene, whole_devices[kind], SMALL_SIZE, SMALL_SIZE, 2);
        float *split = render(scene, split_devices[kind], SMALL_SIZE, SMALL_SIZE, 2);
        double alpha = 0.0;
        for (int value = 0; value < 2 * SMALL_SIZE * SMALL_SIZE * CHANNELS; value++) {
            assert_near(split[value], whole[value], 1e-5);
            alpha += value % CHANNELS == 3 ? whole[value] : 0.0;
        }
        assert_true(alpha > 0.1 * SMALL_SIZE * SMALL_SIZE);
        free(whole);
        free(split);
    }
    plait_scene_destroy(scene);
}

/* Large enough to be drawn in two strips; the crop leaves a thin sheet, to keep it quick. */
static void samples_average_without_a_seam(void **state)
{
    (void)state;
    const int size = 760;
    const plait_box sheet = {{-9.0f, -9.0f, -0.002f}, {9.0f, 9.0f, 0.002f}};
    const plait_camera_desc camera = {.position = {0.0f, 0.0f, 3.0f}, .fov_y = 20.0f};
    test_path path = generated_file(1);
    plait_element_desc element = {.file = path.text, .options = "{\"samples\": 2}", .crop = &sheet};
    plait_scene *scene = scene_of(element, &camera);
    for (int kind = 0; kind < device_kinds(); kind++) {
        float *strips = render(scene, whole_devices[kind], size, size, 1);
        float *bands = render(scene, split_devices[kind], size, size, 1);
        int covered = 0;
        for (int pixel = size * (size - 60); pixel < size * size; pixel++)
            covered += strips[pixel * CHANNELS + 3] > 0.0f;
        assert_true(covered > 1000);
        assert_true(psnr(strips, bands, size * size) > 120.0);
        free(strips);
        free(bands);
    }
    plait_scene_destroy(scene);
}

/* They share launches, but not their sums. */
static void each_eye_averages_its_own_samples(void **state)
{
    (void)state;
    const ptrdiff_t row_values = (ptrdiff_t)SMALL_SIZE * CHANNELS;
    test_path path = generated_file(1);
    plait_scene *scene =
        scene_of((plait_element_desc){.file = path.text, .options = "{\"samples\": 3}"}, &small_camera);
    plait_view views[2];
    plait_scene_views(scene, SMALL_SIZE, SMALL_SIZE, 2, views);
    for (int kind = 0; kind < device_kinds(); kind++) {
        float *both = render_views(scene, whole_devices[kind], views, 2);
        assert_true(psnr(both + SMALL_SIZE * row_values, both + (SMALL_SIZE + 1) * row_values, SMALL_SIZE) < 60.0);
        for (int eye = 0; eye < 2; eye++) {
            float *alone = render_views(scene, whole_devices[kind], &views[eye], 1);
            for (int y = 0; y < SMALL_SIZE; y++)
                assert_true(psnr(alone + y * row_values, both + (2 * y + eye) * row_values, SMALL_SIZE) > 120.0);
            free(alone);
        }
        free(both);
    }
    plait_scene_destroy(scene);
}

static void colour_options_act_on_straight_colour(void **state)
{
    (void)state;
    test_path path = generated_file(1);
    plait_element_desc element = {.file = path.text, .options = "{\"linear_colors\": true, \"exposure\": -2}"};
    plait_scene *plain = scene_of((plait_element_desc){.file = path.text}, &small_camera);
    plait_scene *changed = scene_of(element, &small_camera);
    for (int kind = 0; kind < device_kinds(); kind++) {
        float *before = render(plain, whole_devices[kind], SMALL_SIZE, SMALL_SIZE, 1);
        float *after = render(changed, whole_devices[kind], SMALL_SIZE, SMALL_SIZE, 1);
        for (int first = 0; first < SMALL_SIZE * SMALL_SIZE * CHANNELS; first += CHANNELS) {
            float alpha = before[first + 3];
            assert_near(after[first], alpha > 0.0f ? alpha * plait_srgb_encode(before[first] / alpha / 4) : 0, 1e-4);
        }
        free(before);
        free(after);
    }
    plait_error error;
    element.options = "{\"samples\": 2.5}";
    assert_int_equal(plait_scene_add(plain, &element, &error), -1);
    assert_contains(error.message, "whole number");
    plait_scene_destroy(plain);
    plait_scene_destroy(changed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_looks_as_in_instant_ngp), cmocka_unit_test(cascades_look_as_in_instant_ngp),
        cmocka_unit_test(a_split_changes_no_pixel),          cmocka_unit_test(samples_average_without_a_seam),
        cmocka_unit_test(each_eye_averages_its_own_samples), cmocka_unit_test(colour_options_act_on_straight_colour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
