/* Post effects, and work that is forced onto a CPU. */
#include "support/post_reference.h"

#include "base/simd.h"
#include "base/thread_pool.h"
#include "post/post.h"

#define STEP (1.0 / 255.0)

/* A dim gradient with an empty margin, and lights far above white. */
static plait_image lit_image(int width, int height, plait_format format, uint64_t seed)
{
    plait_image image = host_image((plait_rect){0, 0, width, height}, format);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width - width / 8; x++) {
            float gain = (x / 9 + y / 7) % 23 == 0 ? 6.0f : 0.9f * (float)x / (float)width;
            plait_store(&image, x, y,
                        (plait_pixel){gain * random_between(&seed, 0.5f, 1.0f),
                                      gain * random_between(&seed, 0.0f, 1.0f), gain * (float)y / (float)height,
                                      y % 5 ? 1.0f : 0.4f, 2.0f});
        }
    return image;
}

static test_picture side_by_side(const plait_image images[2])
{
    int width = images[0].rect.width;
    test_picture picture = {NULL, 2 * width, images[0].rect.height};
    picture.pixels = calloc((size_t)picture.width * (size_t)picture.height, sizeof(plait_pixel));
    assert_non_null(picture.pixels);
    for (int index = 0; index < picture.width * picture.height; index++)
        picture.pixels[index] = plait_fetch(&images[index / width % 2], index % width, index / picture.width);
    return picture;
}

static test_picture run_chain(post_chain *chain, const plait_post_desc *settings, const plait_image host[2],
                              plait_format format, double seconds)
{
    plait_error error;
    const device *own = chain->device;
    plait_image from[2];
    plait_image to[2];
    plait_image back[2];
    for (int view = 0; view < 2; view++) {
        from[view] = image_to_device(own, &host[view]);
        back[view] = host_image(host[view].rect, format);
        to[view] = format == PLAIT_FORMAT_BYTE ? image_to_device(own, &back[view]) : from[view];
    }
    assert_ok(post_run(chain, &(post_job){settings, from, to, 2, seconds}, &error), error);
    for (int view = 0; view < 2; view++) {
        copy_from_device(own, back[view].color, to[view].color, image_bytes(to[view].rect, format));
        own->backend->release(from[view].color);
        if (format == PLAIT_FORMAT_BYTE)
            own->backend->release(to[view].color);
    }
    test_picture picture = side_by_side(back);
    free(back[0].color);
    free(back[1].color);
    return picture;
}

/* Dither moves a byte by less than a step, and the curves' fits by a tenth of one. */
static void check_chain(post_chain *chain, const plait_post_desc *settings, const plait_image host[2],
                        plait_format format, double seconds, double *adapted)
{
    test_picture got = run_chain(chain, settings, host, format, seconds);
    test_picture wanted = side_by_side(host);
    reference_post(wanted, 2, settings, adapted);
    for (int index = 0; format == PLAIT_FORMAT_BYTE && index < wanted.width * wanted.height; index++)
        for (float *value = &wanted.pixels[index].red; value <= &wanted.pixels[index].alpha; value++)
            *value = rintf(255.0f * *value) / 255.0f;
    assert_near(largest_difference(got, wanted), 0.0, format == PLAIT_FORMAT_BYTE ? 1.001 * STEP : 0.4 * STEP);
    free(got.pixels);
    free(wanted.pixels);
}

static void test_every_tone_map_and_format_matches_the_reference(void **state)
{
    device_list list;
    post_chain chain = {open_test_device(device_under_test(state), &list)};
    static const int sizes[][2] = {{531, 301}, {1, 1}, {258, 6}, {3, 700}, {128, 64}};
    for (int trial = 0; trial < 10; trial++) {
        plait_format format = (plait_format)(trial % 3);
        plait_post_desc settings = {trial % 2 ? 1.0f : 2.5f, trial % 4 != 2, trial == 7 ? 0.0f : 0.3f,
                                    (plait_tone_map)(trial == 3 || trial == 9 ? PLAIT_TONE_NONE : trial / 2 % 3)};
        const int *size = sizes[trial % COUNT_OF(sizes)];
        plait_format from = format == PLAIT_FORMAT_FLOAT ? format : PLAIT_FORMAT_HALF;
        plait_image host[2] = {lit_image(size[0], size[1], from, 1), lit_image(size[0], size[1], from, 2)};
        /* One eye sees more light than the other. */
        image_clear_rect(&host[1], (plait_rect){0, 0, size[0] / 2, size[1] / 2});
        double adapted = 0.0;
        check_chain(&chain, &settings, host, format, 0.0, &adapted);
        free(host[0].color);
        free(host[1].color);
    }
    post_free(&chain);
    close_test_device(&list);
}

/* Threads take rows from each other's bands, and each blurs for itself. */
static void test_every_instruction_set_gives_one_picture_on_any_number_of_threads(void **state)
{
    (void)state;
    plait_error error;
    device_list list;
    device cpu = *open_test_device("cpu", &list);
    post_chain chain = {&cpu};
    const plait_post_desc settings = {1.0f, true, 0.5f};
    const plait_image host[2] = {lit_image(277, 203, PLAIT_FORMAT_HALF, 1), lit_image(277, 203, PLAIT_FORMAT_HALF, 2)};
    plait_threads *pools[2] = {thread_pool_create(1, &error), thread_pool_create(7, &error)};
    assert_ok(pools[0] && pools[1], error);
    for (plait_simd simd = PLAIT_SIMD_BASELINE; simd <= simd_detect(); simd++) {
        test_picture got[2];
        cpu.public.simd = simd;
        for (int pool = 0; pool < 2; pool++) {
            cpu.threads = pools[pool];
            got[pool] = run_chain(&chain, &settings, host, PLAIT_FORMAT_BYTE, 0.0);
        }
        assert_near(largest_difference(got[0], got[1]), 0.0, 0.0);
        check_chain(&chain, &settings, host, PLAIT_FORMAT_BYTE, 0.0, &(double){0.0});
        free(got[0].pixels);
        free(got[1].pixels);
    }
    for (int index = 0; index < 2; index++) {
        thread_pool_destroy(pools[index]);
        free(host[index].color);
    }
    post_free(&chain);
    close_test_device(&list);
}

static void test_exposure_adapts_over_time_and_dither_keeps_the_mean(void **state)
{
    device_list list;
    post_chain chain = {open_test_device(device_under_test(state), &list)};
    const plait_post_desc settings = {1.0f, true, 0.0f, PLAIT_TONE_NONE};
    const float greys[] = {0.25f, 0.75f};
    double adapted = 0.0;
    for (int frame = 0; frame < 2; frame++) {
        plait_image host = host_image((plait_rect){0, 0, 64, 64}, PLAIT_FORMAT_HALF);
        for (int index = 0; index < 64 * 64; index++)
            plait_store(&host, index % 64, index / 64, (plait_pixel){greys[frame], greys[frame], greys[frame], 1, 1});
        double own = 0.18 / plait_srgb_decode(greys[frame]);
        adapted = frame ? adapted * pow(own / adapted, 1.0 - exp(-0.2 / 0.5)) : own;
        test_picture got = run_chain(&chain, &settings, (plait_image[]){host, host}, PLAIT_FORMAT_BYTE, 0.2);
        double sum = 0.0;
        for (int index = 0; index < got.width * got.height; index++)
            sum += got.pixels[index].green;
        assert_near(sum / (got.width * got.height), plait_srgb_encode((float)adapted * plait_srgb_decode(greys[frame])),
                    0.1 * STEP);
        free(got.pixels);
        free(host.color);
    }
    post_free(&chain);
    close_test_device(&list);
}

/* Each grey is brought near white, where an error in decoding it shows most. */
static void test_dark_greys_stay_true_under_a_high_exposure(void **state)
{
    device_list list;
    post_chain chain = {open_test_device(device_under_test(state), &list)};
    plait_image host = host_image((plait_rect){0, 0, 67, 16}, PLAIT_FORMAT_HALF);
    for (float grey = 0.01f; grey < 1.0f; grey *= 1.1f) {
        for (int index = 0; index < 67 * 16; index++) {
            float value = grey * (1.0f - 0.0002f * (float)index);
            plait_store(&host, index % 67, index / 67, (plait_pixel){value, value, value, 1, 1});
        }
        const plait_post_desc settings = {1.0f / plait_srgb_decode(grey), false, 0.0f, PLAIT_TONE_NONE};
        check_chain(&chain, &settings, (plait_image[]){host, host}, PLAIT_FORMAT_BYTE, 0.0, &(double){0.0});
    }
    free(host.color);
    post_free(&chain);
    close_test_device(&list);
}

static void test_faulty_pixels_do_not_spread(void **state)
{
    device_list list;
    post_chain chain = {open_test_device(device_under_test(state), &list)};
    const plait_post_desc settings = {1.0f, true, 1.0f};
    /* NaN, both infinities, and the largest half float, as which infinity is stored. */
    static const uint16_t faults[] = {0x7e00, 0x7c00, 0xfc00, 0x7bff};
    plait_image host = lit_image(100, 90, PLAIT_FORMAT_HALF, 3);
    uint16_t *halves = (uint16_t *)host.color + 4 * plait_pixel_index(&host, 40, 50);
    memset(halves, 0, 3 * sizeof *halves);
    test_picture clean = run_chain(&chain, &settings, (plait_image[]){host, host}, PLAIT_FORMAT_BYTE, 0.0);
    for (int fault = 0; fault < COUNT_OF(faults); fault++) {
        halves[0] = halves[1] = halves[2] = faults[fault];
        test_picture got = run_chain(&chain, &settings, (plait_image[]){host, host}, PLAIT_FORMAT_BYTE, 0.0);
        for (int eye = 0; eye < 2; eye++)
            got.pixels[50 * 200 + 40 + 100 * eye] = clean.pixels[50 * 200 + 40 + 100 * eye];
        /* The CPU decodes the neighbours of a bright pixel by another formula, which can tip a dithered byte. */
        assert_near(largest_difference(got, clean), 0.0, 1.001 * STEP);
        free(got.pixels);
    }
    free(clean.pixels);
    free(host.color);
    post_free(&chain);
    close_test_device(&list);
}

typedef struct glowing {
    synthetic room;
    synthetic actor;
    plait_scene *scene;
    plait_view views[2];
    const char *pair;
} glowing;

static void glowing_open(glowing *self, void **state)
{
    plait_error error;
    *self = (glowing){.pair = strcmp(device_under_test(state), "cpu") == 0 ? "cpu/2" : "cuda:0,cpu"};
    self->scene = empty_scene();
    add_ball(self->scene, "room", &self->room, 0, 0, 1, 6);
    add_ball(self->scene, "actor", &self->actor, 0.2f, 0, 1, 0.5f);
    assert_ok(plait_scene_set_post(self->scene, &(plait_post_desc){8.0f, true, 0.5f}, &error), error);
    test_views(150, 110, 2, self->views);
}

static void test_no_split_and_no_way_to_onload_changes_the_picture(void **state)
{
    glowing self;
    glowing_open(&self, state);
    plait_frame_desc desc = {self.views, 2};
    test_picture wanted = render_picture(
        (plait_engine_desc){self.scene, *state, .format = PLAIT_FORMAT_HALF, .tuning = PLAIT_NEVER_POST}, desc, 1);
    reference_post(wanted, 2, &(plait_post_desc){8.0f, true, 0.5f}, &(double){0.0});
    static const char *const ways[] = {"auto", "layer", "post", "shadows", "rows"};
    for (int way = 0; way < COUNT_OF(ways); way++) {
        plait_error error;
        plait_frame frame;
        plait_engine *engine = start_engine((plait_engine_desc){self.scene, self.pair, .onload = ways[way]});
        assert_ok(plait_render(engine, &desc, &frame, &error), error);
        test_picture got = frame_picture(&frame);
        assert_int_equal(frame.images[0].format, PLAIT_FORMAT_BYTE);
        assert_near(largest_difference(got, wanted), 0.0, 1.5 * STEP);
        assert_near(got.pixels[5000].depth, wanted.pixels[5000].depth, 0.01);
        for (const plait_time_span *span = frame.spans; span < frame.spans + frame.span_count; span++) {
            if (span->kind == PLAIT_SPAN_RENDER && way > 0 && way < 4)
                assert_int_equal(span->device, way == 1 && strcmp(span->layer, "actor") == 0);
            if (span->kind == PLAIT_SPAN_POST)
                assert_int_equal(span->device, way == 2);
        }
        free(got.pixels);
        plait_engine_destroy(engine);
    }
    free(wanted.pixels);
    plait_scene_destroy(self.scene);
}

static void test_onloading_rows_keeps_a_split_that_is_given(void **state)
{
    plait_error error;
    plait_frame frame;
    glowing self;
    glowing_open(&self, state);
    plait_engine *engine = start_engine((plait_engine_desc){self.scene, self.pair, "frames", .onload = "rows"});
    assert_ok(plait_render(engine, &(plait_frame_desc){self.views, 2}, &frame, &error), error);
    assert_true(frame.devices[0].busy_ms > 0.0 && frame.devices[1].busy_ms == 0.0);
    plait_engine_destroy(engine);
    plait_scene_destroy(self.scene);
}

static void test_post_on_the_cpu_lags_a_frame_but_never_for_a_headset(void **state)
{
    plait_error error;
    glowing self;
    glowing_open(&self, state);
    for (int headset = 0; headset < 2; headset++) {
        plait_engine *engine = start_engine((plait_engine_desc){self.scene, self.pair, .onload = "post"});
        plait_view views[5];
        double starts_ms[COUNT_OF(views)];
        for (int number = 0; number < COUNT_OF(views); number++) {
            plait_frame frame;
            views[number] = self.views[0];
            views[number].position[0] = 0.2f * (float)number;
            plait_frame_desc desc = {&views[number], 1, .headset = headset, .pipelined = true};
            assert_ok(plait_render(engine, &desc, &frame, &error), error);
            test_picture got = frame_picture(&frame);
            desc = (plait_frame_desc){&views[headset ? number : max_int(number - 1, 0)], 1};
            test_picture wanted = render_picture((plait_engine_desc){self.scene, *state}, desc, 1);
            assert_near(largest_difference(got, wanted), 0.0, 1.001 * STEP);
            assert_int_equal(frame.fresh, headset || number != 1);
            starts_ms[number] = frame.start_ms;
            if (headset || number == 0)
                assert_true(frame.latency_ms <= frame.frame_ms);
            else
                assert_true(frame.latency_ms > starts_ms[number] - starts_ms[number - 1]);
            free(got.pixels);
            free(wanted.pixels);
        }
        plait_engine_destroy(engine);
    }
    plait_scene_destroy(self.scene);
}

static void test_a_layer_can_be_held_on_the_cpu_at_its_own_rate(void **state)
{
    plait_error error;
    plait_frame frame;
    glowing self;
    glowing_open(&self, state);
    plait_engine *engine = start_engine((plait_engine_desc){self.scene, self.pair, .onload = "own-rate"});
    for (int number = 0; number < 8; number++) {
        assert_ok(plait_render(engine, &(plait_frame_desc){self.views, 2, .budget_ms = PATIENT_MS}, &frame, &error),
                  error);
        assert_true(frame.layers[1].slow && !frame.layers[0].slow && !frame.late);
        plait_engine_finish(engine);
    }
    assert_true(frame.layers[1].update_count >= 3 && frame.devices[1].busy_ms > 0.0);
    plait_engine_destroy(engine);
    assert_null(plait_engine_create(&(plait_engine_desc){self.scene, *state, .onload = "post"}, &error));
    assert_contains(error.message, "needs a CPU");
    plait_scene_destroy(self.scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_every_tone_map_and_format_matches_the_reference),
        cmocka_unit_test(test_every_instruction_set_gives_one_picture_on_any_number_of_threads),
        DEVICE_TESTS(test_exposure_adapts_over_time_and_dither_keeps_the_mean),
        DEVICE_TESTS(test_dark_greys_stay_true_under_a_high_exposure),
        DEVICE_TESTS(test_faulty_pixels_do_not_spread),
        DEVICE_TESTS(test_no_split_and_no_way_to_onload_changes_the_picture),
        DEVICE_TESTS(test_onloading_rows_keeps_a_split_that_is_given),
        DEVICE_TESTS(test_post_on_the_cpu_lags_a_frame_but_never_for_a_headset),
        DEVICE_TESTS(test_a_layer_can_be_held_on_the_cpu_at_its_own_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
