/* Times particles in 2048 x 2048 stereo with half-float layers, under a swaying head.
 *
 *     particles DEVICES [COUNT [FRAMES]]
 *
 * On `cpu` it times the renderer alone, and first the simulation alone, on one thread. The instruction sets take turns,
 * and each keeps its quickest frame: by the clock, and by CPU time, which other work on the cores disturbs less. */
#include "bench_support.h"
#include "survey/stopwatch.h"

#include "base/thread_pool.h"
#include "renderers/particles/particle_cpu.h"

#define GPU_TARGET_MS 2.0
#define VECTOR_TARGET 4.0
#define SIZE 2048
#define WARM_UP_FRAMES 2

static const struct {
    const char *name;
    const char *options;
    float distance; /* metres */
} cases[] = {
    {"sparks", "\"preset\": \"sparks\"", 1.5f},
    {"sparks, all full size", "\"preset\": \"sparks\", \"taper\": 0", 1.5f},
    {"sparks, from 5 m", "\"preset\": \"sparks\"", 5.0f},
    {"sparks, from 30 m", "\"preset\": \"sparks\"", 30.0f},
    {"smoke", "\"preset\": \"smoke\"", 1.5f},
    {"confetti", "\"preset\": \"confetti\"", 1.5f},
    {"confetti, from 30 m", "\"preset\": \"confetti\"", 30.0f},
};

typedef struct subject {
    plait_scene *scene; /* NULL for the simulation alone */
    const char *devices;
    long count;
    int frames;
} subject;

/* From indices to records, which stay in the cache. */
static void simulate(const subject *timed, plait_simd simd, int frame)
{
    static splat_record records[SPLAT_CHUNK];
    static uint64_t footprints[SPLAT_CHUNK];
    static uint32_t words[2][SPLAT_CHUNK];
    splat_projection slots = {{records, records}, footprints, words[0], words[1]};
    splat_eye eye = {.focal = 1024.0f, .center = 1024.0f, .column_count = 64};
    splat_pass pass = {{eye, eye}, eye.focal, eye.center, .near = 0.05f, .band_count = eye.column_count};
    particle_instance instance = {.to_camera = {{1.0f}, {0.0f, -1.0f, 0.0f, 0.6f}, {0.0f, 0.0f, -1.0f, 1.5f}},
                                  .stretch = 1.0f,
                                  .crop = box_infinite(),
                                  .blur = PARTICLE_LEAST_ROUND};
    plait_error error;
    require(particle_system_read("{}", &instance.system, &error), &error);
    instance.system.count = (uint32_t)timed->count;
    instance.clock = particle_clock_at(&instance.system, frame / HEADSET_FPS);
    for (uint32_t chunk = 0; chunk * SPLAT_CHUNK < instance.system.count; chunk++)
        SIMD_PICK(particle_project_chunk, simd)(&pass, &instance, chunk, &slots);
}

static plait_engine_desc engine_for(const subject *timed)
{
    return (plait_engine_desc){timed->scene, timed->devices, .format = PLAIT_FORMAT_HALF};
}

static void compare_instruction_sets(const subject *timed)
{
    const plait_simd widest = simd_detect();
    viewing runs[PLAIT_SIMD_AVX512 + 1] = {0};
    duration least[PLAIT_SIMD_AVX512 + 1];
    double engine_ms[PLAIT_SIMD_AVX512 + 1];
    for (plait_simd simd = PLAIT_SIMD_NONE; simd <= widest; simd++) {
        setenv("PLAIT_SIMD", simd_name(simd), 1);
        if (timed->scene)
            runs[simd] = start_viewing(engine_for(timed), SIZE);
        least[simd] = (duration){INFINITY, INFINITY};
        engine_ms[simd] = timed->scene ? INFINITY : 0.0;
    }
    unsetenv("PLAIT_SIMD");
    for (int frame = 0; frame < WARM_UP_FRAMES + timed->frames; frame++)
        for (plait_simd simd = PLAIT_SIMD_NONE; simd <= widest; simd++) {
            duration start = now();
            const plait_frame *drawn = timed->scene ? next_frame(&runs[simd], 0.0) : NULL;
            if (drawn)
                engine_ms[simd] = fmin(engine_ms[simd], drawn->frame_ms - drawn->devices[0].busy_ms);
            else
                simulate(timed, simd, frame);
            duration taken = {0};
            add_time_since(start, &taken);
            if (frame >= WARM_UP_FRAMES)
                least[simd] =
                    (duration){fmin(least[simd].wall_ms, taken.wall_ms), fmin(least[simd].cpu_ms, taken.cpu_ms)};
        }
    for (plait_simd simd = PLAIT_SIMD_NONE; simd <= widest; simd++) {
        least[simd].wall_ms -= engine_ms[simd];
        least[simd].cpu_ms -= engine_ms[simd] * core_count();
        printf("  %s %6.1f ms (%.1f times; %.1f by CPU time)", simd_name(simd), least[simd].wall_ms,
               least->wall_ms / least[simd].wall_ms, least->cpu_ms / least[simd].cpu_ms);
        plait_engine_destroy(runs[simd].engine);
    }
}

static void time_case(const char *name, const subject *timed, bool on_cpu)
{
    printf("%-22s", name);
    if (on_cpu)
        compare_instruction_sets(timed);
    else
        printf("%8.3f ms", measure(engine_for(timed), SIZE, WARM_UP_FRAMES, timed->frames).frame_ms.median);
    printf("\n");
    fflush(stdout);
}

int main(int argument_count, char **arguments)
{
    const char *devices = argument_count > 1 ? arguments[1] : "cpu";
    long count = argument_count > 2 ? strtol(arguments[2], NULL, 10) : 1000000;
    int frames = argument_count > 3 ? (int)strtol(arguments[3], NULL, 10) : 100;
    if (count < 1 || frames < 1) {
        fprintf(stderr, "usage: particles DEVICES [COUNT [FRAMES]]\n");
        return 2;
    }
    bool on_cpu = strcmp(devices, "cpu") == 0;
    if (on_cpu)
        printf("%ld particles; the target is %g times as fast as scalar code\n", count, VECTOR_TARGET);
    else
        printf("%ld particles; the target for a million is %g ms\n", count, GPU_TARGET_MS);
    if (on_cpu)
        time_case("simulation", &(subject){NULL, devices, count, frames}, true);

    for (int index = 0; index < COUNT_OF(cases); index++) {
        plait_error error;
        char options[200];
        snprintf(options, sizeof options, "{\"count\": %ld, %s}", count, cases[index].options);
        plait_scene *scene = load_scene(NULL, false);
        plait_camera_desc camera = {{0.0f, 0.6f, cases[index].distance}, {0.0f, 0.6f, 0.0f}, .fov_y = 90.0f};
        require(
            plait_scene_set_camera(scene, &camera, &error) &&
                plait_scene_add(scene, &(plait_element_desc){.renderer = "particles", .options = options}, &error) >= 0,
            &error);
        time_case(cases[index].name, &(subject){scene, devices, count, frames}, on_cpu);
        plait_scene_destroy(scene);
    }
    return 0;
}
