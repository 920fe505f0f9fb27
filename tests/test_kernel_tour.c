/* Every kernel draws what the CPU does. Other suites look closer; this one is to be run under compute-sanitizer. */
#include "support/kernel_tour.h"

/* A path that turns another way at an edge changes a whole pixel, and these pictures have few. */
#define LEAST_PSNR 30.0

static void compare_with_the_cpu(const tour_stop *stop, void *devices)
{
    test_picture wanted = tour_draw(stop, "cpu");
    test_picture drawn = tour_draw(stop, devices);
    test_picture nothing = {calloc((size_t)wanted.width * (size_t)wanted.height, sizeof(plait_pixel)), wanted.width,
                            wanted.height};
    double psnr = picture_psnr(drawn, wanted);
    double empty_psnr = picture_psnr(nothing, wanted);
    free(wanted.pixels);
    free(drawn.pixels);
    free(nothing.pixels);
    if (!(psnr >= LEAST_PSNR && empty_psnr < LEAST_PSNR))
        fail_msg("%s, in format %d: %.1f dB, and an empty picture has %.1f", stop->name, stop->engine.format, psnr,
                 empty_psnr);
}

static void test_every_stop_of_the_tour_agrees(void **state)
{
    char halves[32];
    snprintf(halves, sizeof halves, "%s/2", device_under_test(state));
    tour_visit(compare_with_the_cpu, halves);
}

int main(void)
{
    const struct CMUnitTest tests[] = {DEVICE_TESTS(test_every_stop_of_the_tour_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
