/* How well one GPU's partitions are kept busy, at 2048 x 2048 in stereo under a moving head. Partitions share memory,
 * the L2 cache and one PCIe link, so these are not figures for several GPUs.
 *
 *     partitions SCENE...    each split on 16 partitions
 *     partitions             a heavy synthetic renderer */
#include "bench_support.h"

enum {
    SIZE = 2048,
    HEAVY_ITERATIONS = 110000, /* over 30 ms on a whole H100 */
};

static void print_row(const char *name, measurement seen)
{
    printf("  %-32s %8.3f ms, 99th %8.3f; slowest over mean %.2f / %.2f; %5.1f MB sent; %.3f ms besides rendering\n",
           name, seen.frame_ms.median, seen.frame_ms.p99, seen.imbalance.mean, seen.imbalance.p99,
           seen.wire_bytes / 1e6, seen.engine_ms.median);
}

static void compare_splits(const char *path)
{
    enum {
        WARM_UP = 40,
        FRAMES = 150
    };
    plait_scene *scene = load_scene(path, false);
    printf("%s\n", path);
    print_row("the whole GPU", measure((plait_engine_desc){scene, "cuda:0"}, SIZE, 10, FRAMES));
    print_row("one partition of 8", measure((plait_engine_desc){scene, "cuda:0/8+"}, SIZE, 2, FRAMES / 15));
    plait_engine_desc desc = {scene, "cuda:0/16", "even"};
    print_row("16 partitions, even", measure(desc, SIZE, 10, FRAMES));
    measurement best = {.imbalance.mean = INFINITY};
    desc.split = "feedback";
    for (int step = 0; step < 3; step++) {
        desc.feedback_gain = 0.1f + 0.25f * (float)step;
        measurement seen = measure(desc, SIZE, WARM_UP, FRAMES);
        best = seen.imbalance.mean < best.imbalance.mean ? seen : best;
    }
    print_row("feedback, best gain", best);
    desc.split = "auto";
    print_row("auto", measure(desc, SIZE, WARM_UP, FRAMES));
    desc.tuning = PLAIT_IGNORE_LINKS;
    print_row("auto, balancing rendering alone", measure(desc, SIZE, WARM_UP, FRAMES));
    desc.tuning = PLAIT_COPIES_WAIT;
    print_row("auto, copies wait", measure(desc, SIZE, WARM_UP, FRAMES));
    desc.tuning = PLAIT_ALWAYS_PACK;
    print_row("auto, always packed", measure(desc, SIZE, WARM_UP, FRAMES));
    plait_scene_destroy(scene);
}

static float heavy_ms(plait_scene *scene, const char *devices, const char *split, int warm_up_count, int count)
{
    return measure((plait_engine_desc){scene, devices, split}, SIZE, warm_up_count, count).frame_ms.median;
}

static void measure_heavy(void)
{
    synthetic settings = {.iterations = HEAVY_ITERATIONS};
    plait_scene *scene = filled_view(&settings);
    printf("a heavy synthetic renderer: %.1f ms on the whole GPU\n", heavy_ms(scene, "cuda:0", NULL, 1, 3));
    float one_ms = heavy_ms(scene, "cuda:0/8+", NULL, 1, 1);
    float sixteen_ms = heavy_ms(scene, "cuda:0/16", NULL, 8, 9);
    printf("  8 multiprocessors %.1f ms, 16 such partitions %.2f ms: %.1f%% of ideal\n", one_ms, sixteen_ms,
           100.0f * one_ms / 16.0f / sixteen_ms);
    float rate = 1.0f / heavy_ms(scene, "cuda:0/64+", NULL, 1, 1) + 1.0f / heavy_ms(scene, "cuda:0/32+", NULL, 1, 1) +
                 1.0f / heavy_ms(scene, "cuda:0/16+", NULL, 1, 1);
    float mixed_ms = heavy_ms(scene, "cuda:0/64+32+16", NULL, 8, 9);
    printf("  64+32+16: %.2f ms, %.1f%% of their summed speeds\n", mixed_ms, 100.0f / mixed_ms / rate);
    settings.lopsided = true;
    settings.iterations /= 4;
    float even_ms = heavy_ms(scene, "cuda:0/16", "even", 1, 3);
    float auto_ms = heavy_ms(scene, "cuda:0/16", NULL, 20, 15);
    printf("  lopsided, on 16: even %.2f ms, auto %.2f ms: %.2f times\n", even_ms, auto_ms, even_ms / auto_ms);
    plait_scene_destroy(scene);
}

/* Launches so small that one can't fill the GPU. */
static void measure_eye_streams(void)
{
    float times_ms[2];
    for (int concurrent = 0; concurrent < 2; concurrent++) {
        synthetic settings = {.iterations = HEAVY_ITERATIONS, .flags = concurrent ? PLAIT_CONCURRENT_EYES : 0};
        plait_scene *scene = filled_view(&settings);
        times_ms[concurrent] = measure((plait_engine_desc){scene, "cuda:0"}, 128, 20, 50).frame_ms.median;
        plait_scene_destroy(scene);
    }
    printf("  at 128 x 128: %.3f ms on one stream, %.3f ms where it may use one for each eye\n", times_ms[0],
           times_ms[1]);
}

int main(int count, char **arguments)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    for (int index = 1; index < count; index++)
        compare_splits(arguments[index]);
    if (count == 1) {
        measure_heavy();
        measure_eye_streams();
    }
    return 0;
}
