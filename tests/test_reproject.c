/* The CPU's vector form of reprojection, against the per-pixel form that the GPU runs. */
#include "support/testing.h"

#include "layer/pixel_pass.h"

enum {
    WIDTH = 301,
    HEIGHT = 150,
    PIXELS = WIDTH * HEIGHT,
};

typedef struct canvas {
    uint32_t color[4 * PIXELS];
    uint32_t depth[PIXELS];
    uint32_t moved_depths[PIXELS];
} canvas;

static plait_image canvas_image(canvas *self, plait_format format)
{
    return (plait_image){self->color, self->depth, WIDTH, format, {0, 0, WIDTH, HEIGHT}};
}

/* A near disc, before a wall that reaches two edges, and emptiness. */
static void paint(const plait_image *image)
{
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            float shade = 0.5f + 0.4f * sinf(0.2f * (float)(x + 2 * y));
            bool in_disc = hypot(x - 130, y - 70) < 30;
            plait_pixel pixel = {shade, in_disc ? 0.9f : 0.1f, 0.3f, 1.0f, in_disc ? 1.0f : 4.0f};
            plait_store(image, x, y, in_disc || (x < 140 && y < 90) ? pixel : (plait_pixel){0});
        }
}

static void reproject_onto(canvas *self, const plait_image *old, bool by_rows)
{
    /* A step to the side and a turn. */
    pixel_pass pass = {PASS_SCATTER_DEPTHS, canvas_image(self, old->format),
                       .reproject = {*old,
                                     self->moved_depths,
                                     {{1, 0, 3.25f, 16.5f}, {0, 1, 2.25f, 0}, {0, 0, 1, 0}},
                                     {{1, 0, -3.25f, -16.5f}, {0, 1, -2.25f, 0}, {0, 0, 1, 0}},
                                     0.05f}};
    memset(self->moved_depths, NO_DEPTH_BYTE, sizeof self->moved_depths);
    for (; pass.kind <= PASS_REPROJECT; pass.kind++)
        for (int y = 0; y < HEIGHT; y++) {
            if (by_rows)
                SIMD_PICK(pixel_pass_row, simd_detect())(&pass, y);
            for (int x = 0; !by_rows && x < WIDTH; x++)
                run_pass_pixel(&pass, pass.kind, old->format, x, y);
        }
}

static void test_rows_agree_with_single_pixels(void **state)
{
    (void)state;
    static canvas canvases[3];
    for (plait_format format = PLAIT_FORMAT_BYTE; format <= PLAIT_FORMAT_FLOAT; format++) {
        plait_image old = canvas_image(&canvases[0], format);
        plait_image got = canvas_image(&canvases[1], format);
        plait_image wanted = canvas_image(&canvases[2], format);
        paint(&old);
        reproject_onto(&canvases[1], &old, true);
        reproject_onto(&canvases[2], &old, false);
        assert_near(plait_fetch(&got, 175, 72).depth, 1.0, 1e-3);
        for (int index = 0; index < PIXELS; index++) {
            plait_pixel a = plait_fetch(&got, index % WIDTH, index / WIDTH);
            plait_pixel b = plait_fetch(&wanted, index % WIDTH, index / WIDTH);
            assert_near(a.red, b.red, 0.005);
            assert_near(a.green, b.green, 0.005);
            assert_near(a.alpha, b.alpha, 0.005);
            assert_near(a.depth, b.depth, 0.005);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rows_agree_with_single_pixels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
