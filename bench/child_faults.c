/* A live run in which a plug-in's process is crashed, stopped and killed by turns.
 *
 *     child_faults SCENE PLUGIN DEVICES SIZE FAULTS */
#include "bench_support.h"

#include "synthetic/children.h"

#define BUDGET_MS (1e3 / HEADSET_FPS)

enum {
    CALM_FRAMES = 10
};

typedef struct tally {
    int frames;
    int missed; /* the call itself outlasted the budget */
    int reprojected;
    double longest_ms;
} tally;

static bool is_healthy(viewing *run, tally *seen)
{
    const plait_frame *frame = next_frame(run, BUDGET_MS);
    seen->frames++;
    seen->missed += frame->frame_ms > BUDGET_MS;
    seen->reprojected += frame->late;
    seen->longest_ms = fmax(seen->longest_ms, frame->frame_ms);
    return !frame->layers[frame->layer_count - 1].slow;
}

static void settle(viewing *run, tally *seen)
{
    for (int calm = 0; calm < CALM_FRAMES;)
        calm = is_healthy(run, seen) ? calm + 1 : 0;
}

int main(int count, char **arguments)
{
    plait_error error = {"usage: child_faults SCENE PLUGIN DEVICES SIZE FAULTS"};
    require(count == 6, &error);
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){.adaptive = true, .plugins = true}, &error);
    plait_element_desc plugin = {.renderer = arguments[2], .process = true, .timeout = 0.25f};
    require(scene && plait_scene_add_file(scene, arguments[1], &error) && plait_scene_add(scene, &plugin, &error) >= 0,
            &error);
    viewing run = start_viewing((plait_engine_desc){scene, arguments[3]}, (int)strtol(arguments[4], NULL, 10));
    int fault_count = (int)strtol(arguments[5], NULL, 10);
    tally seen = {0};
    double start_mb = 0.0;
    int descriptor_count = 0;
    /* The first of each kind allocates what holds the last picture. */
    for (int fault = -3; fault < fault_count; fault++) {
        settle(&run, &seen);
        if (fault == 0) {
            printf("before counting: %d frames, %d missed\n", seen.frames, seen.missed);
            seen = (tally){0};
            start_mb = resident_mb();
            descriptor_count = count_descriptors();
        }
        signal_children(harmful_signal(fault + 3));
        while (is_healthy(&run, &seen)) {
        }
    }
    settle(&run, &seen);
    printf("%d faults in %d frames: %d missed, the longest %.1f ms, %d reprojected whole; memory %+.1f MB, descriptors "
           "%+d\n",
           fault_count, seen.frames, seen.missed, seen.longest_ms, seen.reprojected, resident_mb() - start_mb,
           count_descriptors() - descriptor_count);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
    return signal_children(0);
}
