/* A long live run in which elements come, go and move. Ten times it prints the most memory that was in use, takes every
 * element out, and prints what is left. It fails if that grows over the second half.
 *
 *     soak DEVICES SIZE FRAMES [FILE...] */
#include "bench_support.h"

#include "synthetic/children.h"

#include <malloc.h>

#define BUDGET_MS 50.0
#define MOST_GROWTH 0.02

enum {
    MOST_KINDS = 32,
    PLACE_COUNT = 6,
    REPORT_COUNT = 10,
    CHANGE_FRAMES = 7,
    EMPTY_FRAMES = 50,
};

static double heap_mb(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1e6;
}

static void stir(plait_scene *scene, const plait_element_desc *kinds, int kind_count, int *places, int number)
{
    plait_error error;
    uint32_t chance = (uint32_t)number * 2654435761u >> 8;
    int *place = &places[chance % PLACE_COUNT];
    if (number % CHANGE_FRAMES == 0 && *place >= 0) {
        require(plait_scene_remove(scene, *place, &error), &error);
        *place = -1;
    } else if (number % CHANGE_FRAMES == 0) {
        *place = plait_scene_add(scene, &kinds[chance / PLACE_COUNT % (uint32_t)kind_count], &error);
        require(*place >= 0, &error);
    }
    for (int index = 0; index < PLACE_COUNT; index++) {
        float turn = 0.01f * (float)number + (float)index;
        plait_placement moved = {{2.0f * cosf(turn), 0.0f, 2.0f * sinf(turn)}, {0.0f, sinf(turn), 0.0f, cosf(turn)}};
        require(places[index] < 0 || plait_scene_place(scene, places[index], &moved, &error), &error);
    }
}

static void empty(plait_scene *scene, viewing *run, int *places)
{
    plait_error error;
    for (int index = 0; index < PLACE_COUNT; index++) {
        require(places[index] < 0 || plait_scene_remove(scene, places[index], &error), &error);
        places[index] = -1;
    }
    for (int frame = 0; frame < EMPTY_FRAMES; frame++)
        next_frame(run, 1e3 / HEADSET_FPS);
}

int main(int count, char **arguments)
{
    plait_error error = {"usage: soak DEVICES SIZE FRAMES [FILE...]"};
    plait_element_desc kinds[MOST_KINDS] = {{.renderer = "particles", .options = "{\"count\": 300}"},
                                            {.renderer = "crowd", .options = "{\"count\": 3}"},
                                            {.renderer = "particles", .options = "{\"count\": 300}", .process = true}};
    require(count >= 4 && count <= MOST_KINDS, &error);
    /* No children on a GPU: each takes a second to start there, and over a thousand come. */
    int kind_count = starts_with_gpu(arguments[1]) ? 2 : 3;
    for (int index = 4; index < count; index++)
        kinds[kind_count++] = (plait_element_desc){.file = arguments[index]};
    plait_scene *scene = load_scene(NULL, true);
    require(plait_scene_set_camera(scene, &(plait_camera_desc){{0.0f, 1.5f, 6.0f}}, &error), &error);
    viewing run = start_viewing((plait_engine_desc){scene, arguments[1]}, (int)strtol(arguments[2], NULL, 10));
    int places[PLACE_COUNT];
    memset(places, -1, sizeof places);
    int report_frames = (int)strtol(arguments[3], NULL, 10) / REPORT_COUNT;
    double halfway_mb = 0.0;
    double halfway_gpu_mb = 0.0;
    double gpu_mb = 0.0;
    for (int report = 1; report <= REPORT_COUNT; report++) {
        double most_mb = 0.0;
        for (int frame = 0; frame < report_frames; frame++) {
            stir(scene, kinds, kind_count, places, run.number);
            run.next_ms = 0.0;
            next_frame(&run, BUDGET_MS);
            most_mb = frame % CHANGE_FRAMES ? most_mb : fmax(most_mb, resident_mb());
        }
        empty(scene, &run, places);
        gpu_mb = (double)gpu_bytes_in_use(arguments[1]) / 1e6;
        printf(
            "%7d frames: at most %.1f MB resident; emptied, %.1f MB resident, a heap of %.3f MB, %.0f MB on the GPU, "
            "%d indices, %d devices, %d descriptors\n",
            run.number, most_mb, resident_mb(), heap_mb(), gpu_mb, plait_scene_element_count(scene),
            run.frame.device_count, count_descriptors());
        fflush(stdout);
        halfway_mb = report == REPORT_COUNT / 2 ? heap_mb() : halfway_mb;
        halfway_gpu_mb = report == REPORT_COUNT / 2 ? gpu_mb : halfway_gpu_mb;
    }
    bool grew = heap_mb() > (1.0 + MOST_GROWTH) * halfway_mb || gpu_mb > (1.0 + MOST_GROWTH) * halfway_gpu_mb;
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
    return grew;
}
