/* Records a scene's row costs under a moving head, on the CPU, and replays them on 4 to 256 simulated devices. Then
 * times the planner itself.
 *
 *     planner_simulation SCENE... */
#include "recording.h"

/* On one device: a scene that would need some 30 of them. */
#define FRAME_MS 400.0
#define FIXED_MS 0.05f

static void print_table(const char *path)
{
    plait_scene *scene = load_scene(path, false);
    recording costs = record(scene, "cpu/2", FRAME_MS);
    plait_scene_destroy(scene);
    printf("%s: the slowest device over the ideal, mean / 99th percentile\n", path);
    printf("devices  even         feedback (best gain)  auto, band times  auto, row counts\n");
    for (int count = 4; count <= PLAIT_MAX_DEVICES; count *= 2) {
        summary feedback = {INFINITY};
        float best_gain = 0.0f;
        const float gains[] = {0.02f, 0.05f, 0.1f, 0.2f, 0.3f, 0.5f, 0.7f, 1.0f};
        for (int index = 0; index < COUNT_OF(gains); index++) {
            summary tried = replay(&costs, count, (planner){SPLIT_FEEDBACK, gains[index]}, FIXED_MS, false);
            best_gain = tried.mean < feedback.mean ? gains[index] : best_gain;
            feedback = tried.mean < feedback.mean ? tried : feedback;
        }
        summary even = replay(&costs, count, (planner){SPLIT_EVEN}, FIXED_MS, false);
        summary timed = replay(&costs, count, (planner){SPLIT_AUTO}, FIXED_MS, false);
        summary counted = replay(&costs, count, (planner){SPLIT_AUTO}, FIXED_MS, true);
        printf("%7d  %.2f / %.2f  %.2f / %.2f (%.2f)    %.2f / %.2f       %.2f / %.2f\n", count, even.mean, even.p99,
               feedback.mean, feedback.p99, best_gain, timed.mean, timed.p99, counted.mean, counted.p99);
    }
}

static void time_planning(int element_groups)
{
    enum {
        DEVICES = 20,
        ELEMENTS = 64,
        ROUNDS = 2000
    };
    plait_error error;
    plan_device devices[DEVICES];
    plan_part parts[ELEMENTS];
    for (int index = 0; index < DEVICES; index++)
        devices[index] = (plan_device){PLAIT_DEVICE_CUDA, 40 + index, 1e10, index ? 2e7 : 0.0};
    for (int index = 0; index < ELEMENTS; index++) {
        int first = index * (GROUPS - element_groups) / ELEMENTS;
        parts[index] = (plan_part){index,
                                   3,
                                   first,
                                   first + element_groups,
                                   GROUPS,
                                   128.0f * (float)element_groups,
                                   PLAIT_RUNS_ON_CUDA | (index % 8 ? 0 : PLAIT_WHOLE_VIEWS),
                                   1e7};
    }
    plan_request request = {devices, DEVICES, parts, ELEMENTS, 6.0f};
    planner self = {0};
    plan made = {0};
    static job_timing timings[16 * ELEMENTS];
    static float times_ms[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start_ms = clock_ms();
        require(planner_plan(&self, &request, &made, &error), &error);
        times_ms[0][round] = (float)(clock_ms() - start_ms);
        for (size_t index = 0; index < made.jobs.count; index++) {
            plan_job job = made.jobs.items[index];
            float cost =
                (float)((job.end_group - job.first_group) * __builtin_popcount(job.views) * (1 + job.part % 5));
            timings[index] = (job_timing){job, 0.05f + cost / (float)(devices[job.device].units + round % 3),
                                          .pack_ms = 0.01f, .packed_bytes = 0.1f * job_raw_bytes(&request, job)};
        }
        start_ms = clock_ms();
        require(planner_learn(&self, &request, timings, made.jobs.count, &error), &error);
        times_ms[1][round] = (float)(clock_ms() - start_ms);
    }
    printf("%d devices, %d elements of %d rows: planning %.3f ms, learning %.3f ms\n", DEVICES, ELEMENTS,
           element_groups * PLAIT_ROW_GROUP, summarise(times_ms[0], ROUNDS).median,
           summarise(times_ms[1], ROUNDS).median);
    planner_free(&self);
    free(made.jobs.items);
}

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++)
        print_table(arguments[index]);
    time_planning(GROUPS / 7);
    time_planning(GROUPS);
    return 0;
}
