/* The nerf renderer through renderer.h, on every device, against the reference. */
#include "device/device_list.h"
#include "layer/image.h"
#include "renderers/nerf/nerf_renderer.h"
#include "scene/camera.h"
#include "support/nerf_reference.h"

enum {
    WIDTH = 45,
    HEIGHT = 38,
    TILES = 4,
    ROW_GROUPS = 5,
    PIXELS = WIDTH * HEIGHT,
};

#define UNTOUCHED 7.0f
#define LEAST_PSNR 50.0

static const plait_rect whole_view = {0, 0, WIDTH, HEIGHT};

/* All that a job reads and writes through pointers, to copy to a device and back in one piece. */
typedef struct canvas {
    float colors[2][PIXELS][4];
    float depths[2][PIXELS];
    float cut_depths[TILES];
    float row_work[ROW_GROUPS];
    uint8_t tile_mask[TILES];
} canvas;

typedef struct fixture {
    ngp_sample sample;
    plait_asset asset;
    plait_element element;
    plait_camera camera;
    float quality;
} fixture;

static device_list devices;

static bool no_number(const plait_load *load, const char *name, double low, double high, double *value,
                      plait_error *error)
{
    (void)load, (void)name, (void)low, (void)high, (void)value, (void)error;
    return true;
}

static bool no_flag(const plait_load *load, const char *name, bool *value, plait_error *error)
{
    (void)load, (void)name, (void)value, (void)error;
    return true;
}

/* The world's axes are the file's. In a field of several cascades, the camera is inside. */
static fixture fixture_create(ngp_recipe recipe)
{
    fixture self = {.sample = ngp_sample_create(recipe), .quality = 1.0f};
    test_path path = ngp_sample_write(&self.sample, "field.msgpack", NGP_PLAIN);
    plait_error error;
    plait_load load = {.path = path.text, .threads = devices.items[0]->threads, .number = no_number, .flag = no_flag};
    assert_ok(nerf_renderer.load(NULL, &load, &self.asset, &error), error);
    self.element = (plait_element){.asset = self.asset.data, .crop = box_infinite()};
    for (int axis = 0; axis < 3; axis++)
        self.element.to_world[axis][axis] = self.element.to_object[axis][axis] = 1.0f;
    plait_view view = {{0.9f, -0.3f, 3.0f},
                       {0.0f, 0.19866933f, 0.0f, 0.98006658f},
                       {-0.3f, 0.35f, -0.25f, 0.45f},
                       .width = WIDTH,
                       .height = HEIGHT};
    assert_ok(camera_from_view(&view, &self.camera, &error), error);
    return self;
}

static void fixture_free(fixture *self)
{
    nerf_renderer.unload(self->asset.data);
    ngp_sample_free(&self->sample);
}

static canvas blank_canvas(void)
{
    canvas blank = {.tile_mask = {1, 1, 1, 1}};
    for (int pixel = 0; pixel < PIXELS; pixel++)
        blank.depths[0][pixel] = blank.depths[1][pixel] = UNTOUCHED;
    return blank;
}

static plait_image side_image(canvas *memory, int side, plait_rect rect)
{
    return image_part((plait_image){memory->colors[side], memory->depths[side], WIDTH, PLAIT_FORMAT_FLOAT, whole_view},
                      rect);
}

/* A job for each rectangle, in one workspace. */
static void draw(const fixture *self, const device *on, const plait_rect *rects, int count, canvas *result)
{
    plait_error error;
    const plait_device *public = &on->public;
    plait_element element = self->element;
    plait_job job = {.size = sizeof job, public, .elements = &element, 1, .view_count = 2, .quality = self->quality};
    assert_ok(on->backend->enter(on, &error), error);
    canvas *memory = public->allocate(public, sizeof *memory, &error);
    assert_ok(memory && public->upload(public, memory, result, sizeof *result, &error) &&
                  nerf_renderer.open(NULL, public, &job.workspace, &error) &&
                  nerf_renderer.attach(element.asset, public, &element.attachment, &error),
              error);
    job.cameras[1] = self->camera;
    for (int index = 0; index < count; index++) {
        job.targets[1] = (plait_target){side_image(memory, 0, rects[index]), memory->tile_mask, memory->cut_depths,
                                        side_image(memory, 1, rects[index]), memory->row_work};
        assert_ok(nerf_renderer.render(&job, &error), error);
    }
    assert_ok(device_copy_now(on, result, memory, sizeof *result, &error), error);
    nerf_renderer.detach(public, element.attachment);
    nerf_renderer.close(public, job.workspace);
    public->release(public, memory);
    on->backend->leave(on);
}

static canvas drawn(const fixture *self, const device *on)
{
    canvas result = blank_canvas();
    draw(self, on, &whole_view, 1, &result);
    return result;
}

static int tile_of(int pixel)
{
    return pixel / WIDTH / PLAIT_TILE * 2 + pixel % WIDTH / PLAIT_TILE;
}

static void draw_reference(const fixture *self, int side, canvas *result)
{
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int row = pixel / WIDTH;
        float cut = result->cut_depths[tile_of(pixel)];
        float direction[3];
        plait_camera_ray(&self->camera, (float)(pixel % WIDTH) + 0.5f, (float)row + 0.5f, direction);
        reference_ray ray = {.nearest = side ? cut : self->camera.view.near,
                             .farthest = side == 0 && cut > 0.0f ? cut : INFINITY,
                             .crop = &self->element.crop};
        for (int axis = 0; axis < 3; axis++)
            for (int column = 0; column < 4; column++) {
                double entry = self->element.to_object[axis][column];
                ray.origin[axis] += column < 3 ? entry * self->camera.view.position[column] : entry;
                ray.direction[axis] += column < 3 ? entry * direction[column] : 0.0;
            }
        if (side == 0 || cut > 0.0f)
            plait_write_pixel(result->colors[side], result->depths[side], PLAIT_FORMAT_FLOAT, (size_t)pixel,
                              nerf_reference(&self->sample, &ray));
    }
}

static double psnr(const canvas *a, const canvas *b, int side)
{
    double sum = 0.0;
    for (int value = 0; value < PIXELS * 4; value++)
        sum += pow(a->colors[side][value / 4][value % 4] - b->colors[side][value / 4][value % 4], 2.0);
    return -10.0 * log10(sum / (PIXELS * 4));
}

static void assert_matches(const canvas *result, const canvas *expected, int side, const char *name)
{
    double coverage = 0.0;
    double depth_error = 0.0;
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        double alpha = expected->colors[side][pixel][3];
        coverage += alpha;
        if (alpha > 0.01)
            depth_error += alpha * fabs(result->depths[side][pixel] / expected->depths[side][pixel] - 1.0);
        assert_int_equal(result->depths[side][pixel] == UNTOUCHED, expected->depths[side][pixel] == UNTOUCHED);
    }
    print_message("  %-7s %.1f dB, mean alpha %.2f\n", name, psnr(result, expected, side), coverage / PIXELS);
    assert_true(coverage > 0.01 * PIXELS);
    assert_true(psnr(result, expected, side) >= LEAST_PSNR);
    assert_near(depth_error / coverage, 0.0, 1e-3);
}

static void check_on_every_device(const fixture *self, const float cut_depths[TILES])
{
    canvas start = blank_canvas();
    if (cut_depths)
        memcpy(start.cut_depths, cut_depths, sizeof start.cut_depths);
    canvas expected = start;
    for (int side = 0; side < (cut_depths ? 2 : 1); side++)
        draw_reference(self, side, &expected);
    for (int index = 0; index < devices.count; index++) {
        canvas result = start;
        draw(self, devices.items[index], &whole_view, 1, &result);
        for (int side = 0; side < (cut_depths ? 2 : 1); side++)
            assert_matches(&result, &expected, side, devices.items[index]->name);
    }
}

static void every_architecture_matches_the_reference(void **state)
{
    (void)state;
    const ngp_recipe recipes[] = {
        {NGP_STOCK, .size = 1},
        {NGP_STOCK, .size = 4, .cropped = true, .exposure = -1.0f},
        {.size = 16, .levels = 16, .features = 2, .table_bits = 15, .width = 64, 1, 2, .latents = 3},
        {.size = 1, .levels = 16, .features = 4, .table_bits = 12, .width = 32, 2, 3, .from_mitsuba = true},
        {.size = 2, .levels = 5, .features = 2, .growth = 1.3f, .width = 16, 1, 1, .high_range = true},
        {.size = 1, .levels = 3, .features = 4, .table_bits = 14, .width = 64, 0, 0},
    };
    for (int index = 0; index < COUNT_OF(recipes); index++) {
        fixture self = fixture_create(recipes[index]);
        check_on_every_device(&self, NULL);
        fixture_free(&self);
    }
}

static void placement_crop_and_near_plane_apply(void **state)
{
    (void)state;
    const float stretched[3][4] = {{0.0f, 1.3f, 0.0f, 0.1f}, {-0.7f, 0.0f, 0.2f, 0.0f}, {0.1f, 0.0f, 0.9f, -0.3f}};
    fixture self = fixture_create((ngp_recipe){NGP_STOCK, .size = 2});
    memcpy(self.element.to_object, stretched, sizeof stretched);
    self.element.crop = (plait_box){{-0.8f, -INFINITY, -3.0f}, {2.0f, 0.1f, INFINITY}};
    self.camera.view.near = 3.2f;
    check_on_every_device(&self, NULL);
    self.element.crop = (plait_box){{50.0f, 50.0f, 50.0f}, {60.0f, 60.0f, 60.0f}};
    for (int index = 0; index < devices.count; index++) {
        canvas result = drawn(&self, devices.items[index]);
        for (int pixel = 0; pixel < PIXELS; pixel++)
            assert_true(result.colors[0][pixel][3] == 0.0f && result.depths[0][pixel] == 0.0f);
    }
    fixture_free(&self);
}

static void cuts_part_near_from_far(void **state)
{
    (void)state;
    fixture self = fixture_create((ngp_recipe){NGP_STOCK, .size = 2});
    check_on_every_device(&self, (const float[]){3.5f, 0.0f, 3.0f, 4.0f});
    fixture_free(&self);
}

static void rectangles_and_masks_change_no_pixel(void **state)
{
    (void)state;
    const plait_rect parts[] = {{0, 0, 19, 13}, {19, 0, 26, 13}, {0, 13, 45, 1}, {0, 14, 44, 24}, {44, 14, 1, 24}};
    fixture self = fixture_create((ngp_recipe){NGP_STOCK, .size = 4});
    for (int index = 0; index < devices.count; index++) {
        canvas whole = drawn(&self, devices.items[index]);
        canvas pieces = blank_canvas();
        draw(&self, devices.items[index], parts, COUNT_OF(parts), &pieces);
        assert_memory_equal(pieces.colors, whole.colors, sizeof whole.colors);
        assert_memory_equal(pieces.depths, whole.depths, sizeof whole.depths);

        canvas masked = blank_canvas();
        masked.tile_mask[1] = 0;
        draw(&self, devices.items[index], &parts[3], 1, &masked);
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            bool wanted = tile_of(pixel) != 1 && rect_contains(parts[3], pixel % WIDTH, pixel / WIDTH);
            assert_true(masked.depths[0][pixel] == (wanted ? whole.depths[0][pixel] : UNTOUCHED));
        }
    }
    fixture_free(&self);
}

static float total_work(const canvas *result)
{
    float sum = 0.0f;
    for (int group = 0; group < ROW_GROUPS; group++)
        sum += result->row_work[group];
    return sum;
}

static void work_is_counted_by_rows_and_falls_with_quality(void **state)
{
    (void)state;
    const plait_rect bands[] = {{0, 8, WIDTH, 16}, {0, 8, WIDTH, 16}};
    fixture self = fixture_create((ngp_recipe){NGP_STOCK, .size = 1});
    for (int index = 0; index < devices.count; index++) {
        self.quality = 1.0f;
        canvas full = drawn(&self, devices.items[index]);
        canvas band = blank_canvas();
        draw(&self, devices.items[index], bands, COUNT_OF(bands), &band);
        for (int group = 0; group < ROW_GROUPS; group++)
            assert_true(band.row_work[group] == (group == 1 || group == 2 ? full.row_work[group] : 0.0f));
        assert_true(full.row_work[0] > 0.0f && full.row_work[2] > 2.0f * full.row_work[0]);

        self.quality = 0.5f;
        canvas half = drawn(&self, devices.items[index]);
        self.quality = 0.0f;
        canvas least = drawn(&self, devices.items[index]);
        assert_true(total_work(&half) < 0.8f * total_work(&full) && total_work(&least) < 0.8f * total_work(&half));
        assert_true(psnr(&half, &full, 0) > psnr(&least, &full, 0) && psnr(&least, &full, 0) > 20.0);
    }
    fixture_free(&self);
}

static void every_instruction_set_agrees(void **state)
{
    (void)state;
    fixture self = fixture_create((ngp_recipe){NGP_STOCK, .size = 2});
    device *cpu = devices.items[0];
    canvas widest = drawn(&self, cpu);
    plait_simd detected = cpu->public.simd;
    for (cpu->public.simd = detected >= PLAIT_SIMD_AVX2 ? PLAIT_SIMD_NONE : PLAIT_SIMD_BASELINE;
         cpu->public.simd < detected; cpu->public.simd++) {
        canvas result = drawn(&self, cpu);
        assert_true(psnr(&result, &widest, 0) > 60.0);
    }
    fixture_free(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_architecture_matches_the_reference),
        cmocka_unit_test(placement_crop_and_near_plane_apply),
        cmocka_unit_test(cuts_part_near_from_far),
        cmocka_unit_test(rectangles_and_masks_change_no_pixel),
        cmocka_unit_test(work_is_counted_by_rows_and_falls_with_quality),
        cmocka_unit_test(every_instruction_set_agrees),
    };
    plait_device_info present[2];
    plait_error error;
    const char *names = plait_list_devices(present, COUNT_OF(present), NULL) > 1 ? "cpu,cuda:0" : "cpu";
    assert_ok(device_list_open(names, NULL, &devices, &error), error);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device_list_close(&devices);
    return failures;
}
