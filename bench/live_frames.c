/* Live frames on a GPU, at 72 FPS and 2048 x 2048 in stereo: a step in load, a slow renderer beside a room, a device
 * that other work takes half of, and a long run.
 *
 *     live_frames ROOM_SCENE [LONG_RUN_FRAMES] */
#include "bench_support.h"

#include "engine/engine.h"

#define BUDGET_MS (1e3 / HEADSET_FPS)

enum {
    SIZE = 2048,
    FULL_ITERATIONS = 30000, /* two thirds of the budget on an H100 */
};

static void step_the_load(bool ignores_quality)
{
    synthetic settings = {.iterations = FULL_ITERATIONS, .ignores_quality = ignores_quality};
    plait_scene *scene = filled_view(&settings);
    viewing run = start_viewing((plait_engine_desc){scene, "cuda:0"}, SIZE);
    for (int number = 0; number < 20; number++)
        next_frame(&run, BUDGET_MS);
    double before_ms = run.frame.frame_ms;
    plait_engine_finish(run.engine);
    settings.iterations *= 3;
    int shown_late = 0;
    int rendered = 0;
    int rendered_late = 0;
    for (int number = 1; number <= 60; number++) {
        rendered += next_frame(&run, BUDGET_MS)->fresh;
        shown_late = run.frame.late ? number : shown_late;
        rendered_late = run.frame.late ? rendered + 1 : rendered_late;
    }
    printf("three times a load of %.1f ms that %s quality: on time again after %d display frames (%d rendered), at "
           "%.1f ms, quality %.2f, foveation %.2f, resolution %.2f\n",
           before_ms, ignores_quality ? "ignores" : "follows", shown_late, rendered_late, run.frame.frame_ms,
           run.frame.quality, run.frame.foveation, run.frame.resolution);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
}

static void run_slow_renderer(const char *path)
{
    enum {
        FRAMES = 216
    };
    const char *lists[] = {"cuda:0", "cuda:0/64+16", "cuda:0/64+16+16+16"};
    synthetic settings = {.fixed_ms = 100.0};
    plait_scene *scene = load_scene(path, true);
    plait_view view;
    plait_scene_views(scene, SIZE, SIZE, 1, &view);
    add_synthetic(scene, "slow", &settings,
                  (plait_placement){{0.7f * view.position[0], view.position[1], 0.7f * view.position[2]},
                                    .scale = {0.3f, 0.3f, 0.3f}});
    for (int index = 0; index < COUNT_OF(lists); index++) {
        viewing run = start_viewing((plait_engine_desc){scene, lists[index]}, SIZE);
        for (int number = 0; number < 100; number++)
            next_frame(&run, BUDGET_MS);
        uint64_t updates = run.frame.layers[1].update_count;
        int late_count = 0;
        float least_quality = 1.0f;
        for (int number = 0; number < FRAMES; number++) {
            late_count += next_frame(&run, BUDGET_MS)->late;
            least_quality = fminf(least_quality, run.frame.quality);
        }
        printf("a fixed 100 ms on %-20s %.1f updates a second; the room: %d of %d frames late, quality %.2f, %.1f ms\n",
               lists[index], (double)(run.frame.layers[1].update_count - updates) * HEADSET_FPS / FRAMES, late_count,
               FRAMES, least_quality, run.frame.frame_ms);
        plait_engine_destroy(run.engine);
    }
    plait_scene_destroy(scene);
}

/* Another stream keeps half of one partition's arithmetic busy. */
static void share_a_device(void)
{
    plait_error error;
    synthetic settings = {.iterations = FULL_ITERATIONS};
    plait_scene *scene = filled_view(&settings);
    viewing run = start_viewing((plait_engine_desc){scene, "cuda:0/4"}, SIZE);
    for (int number = 0; number < 20; number++)
        next_frame(&run, 0.0);
    device *other = device_open_lane(run.engine->devices.items[2], 1, true, &error);
    require(other && other->backend->enter(other, &error), &error);
    ON_CUDA(synthetic_launch_wait(300.0, other->public.multiprocessors, other->public.stream));
    other->backend->leave(other);
    printf("other work starts on one of 4 partitions; the slowest over the mean, frame by frame:");
    for (int number = 0; number < 12; number++)
        printf(" %.2f", imbalance(next_frame(&run, 0.0)));
    printf("\n");
    device_close(other);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
}

/* At four times the rate, with a quarter of the budget, the same number of frames takes a quarter as long and each
 * hiccup of the host counts for more. The load swells and ebbs. */
static void run_long(int frame_count)
{
    synthetic settings = {0};
    plait_scene *scene = filled_view(&settings);
    viewing run = start_viewing((plait_engine_desc){scene, "cuda:0"}, SIZE);
    int late_count = 0;
    double quality = 0.0;
    for (int number = -50; number < frame_count; number++) {
        settings.iterations = (int)(FULL_ITERATIONS / 4.0 * (1.75 + sin(number / 150.0)));
        next_frame(&run, BUDGET_MS / 4.0);
        late_count += number >= 0 && run.frame.late;
        quality += number >= 0 ? run.frame.quality / frame_count : 0.0;
    }
    printf("%d frames at %.0f FPS under a changing load: %d late, mean quality %.2f\n", frame_count, 4.0 * HEADSET_FPS,
           late_count, quality);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
}

int main(int count, char **arguments)
{
    require(count >= 2, &(plait_error){"usage: live_frames ROOM_SCENE [LONG_RUN_FRAMES]"});
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    step_the_load(false);
    step_the_load(true);
    run_slow_renderer(arguments[1]);
    share_a_device();
    run_long(count > 2 ? (int)strtol(arguments[2], NULL, 10) : 10000);
    return 0;
}
