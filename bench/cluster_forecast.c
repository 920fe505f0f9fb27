/* A forecast, and no measurement: a scene of one layer on many GPUs like this one, each a rank. Its costs are measured
 * here, the simulator replays them through the planner, and the links are modelled.
 *
 *     cluster_forecast SCENE... */
#include "recording.h"

#include "schedule/cluster_model.h"

typedef struct scene_costs {
    float frame_ms;
    float fixed_ms;     /* of a job, however small */
    float packed_bytes; /* of a frame */
    float composite_ms; /* from those */
} scene_costs;

/* The planner probes for the fixed cost when it has a choice of devices. */
static float measure_fixed_ms(plait_scene *scene)
{
    viewing run = start_viewing((plait_engine_desc){scene, "cuda:0,cpu", .onload = "post"}, SIZE);
    for (int frame = 0; frame < 8; frame++)
        next_frame(&run, 0.0);
    const plan_part *part = run.engine->flights.items[0]->parts.items;
    float fixed_ms = cost_of_part(&run.engine->planner.model, part)->fixed_ms[PLAIT_DEVICE_CUDA];
    plait_engine_destroy(run.engine);
    return fixed_ms;
}

static scene_costs measure_costs(plait_scene *scene)
{
    scene_costs costs = {measure((plait_engine_desc){scene, "cuda:0"}, SIZE, 3, 10).frame_ms.mean,
                         measure_fixed_ms(scene)};
    /* One eye is sent, and half of the GPU unpacks it. */
    viewing run = start_viewing((plait_engine_desc){scene, "cuda:0/2", "views", .tuning = PLAIT_ALWAYS_PACK}, SIZE);
    for (int frame = 0; frame < 4; frame++)
        next_frame(&run, 0.0);
    costs.packed_bytes = 2.0f * (float)run.frame.wire_bytes;
    for (const plait_time_span *span = run.frame.spans; span < run.frame.spans + run.frame.span_count; span++)
        costs.composite_ms += span->kind == PLAIT_SPAN_COMPOSITE ? (float)(span->end_ms - span->start_ms) : 0.0f;
    plait_engine_destroy(run.engine);
    return costs;
}

static void forecast(const char *path)
{
    const int counts[] = {20, 64, 256};
    const float gigabits[] = {10.0f, 100.0f};
    plait_scene *scene = load_scene(path, false);
    scene_costs costs = measure_costs(scene);
    float shared_ms = costs.frame_ms - costs.fixed_ms;
    recording rows = record(scene, "cuda:0/2", shared_ms);
    plait_scene_destroy(scene);
    printf("%s: %.2f ms on one GPU, %.3f of them fixed; %.1f MB packed, composited in %.2f ms\n", path, costs.frame_ms,
           costs.fixed_ms, costs.packed_bytes / 1e6, costs.composite_ms);
    for (int index = 0; index < COUNT_OF(counts); index++) {
        float ideal_ms = costs.fixed_ms + shared_ms / (float)counts[index];
        cluster_load load = {counts[index],
                             ideal_ms * replay(&rows, counts[index], (planner){0}, costs.fixed_ms, true).mean,
                             costs.frame_ms, costs.packed_bytes};
        printf("%4d GPUs: rendering %.2f ms; the frame", counts[index], load.render_ms);
        for (int link = 0; link < COUNT_OF(gigabits); link++) {
            load.bytes_per_ms = gigabits[link] * 1e6f / 8.0f;
            printf(" %.2f at %.0f Gbit/s", direct_frame_ms(&load) + costs.composite_ms, gigabits[link]);
        }
        printf("\n");
    }
}

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++)
        forecast(arguments[index]);
    return 0;
}
