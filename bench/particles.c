/* Times particles in 2048 x 2048 stereo with half-float layers, under a swaying head.
 *
 *     particles DEVICES [COUNT [FRAMES]]
 *
 * On `cpu` it times the renderer alone with each instruction set, and first the simulation alone, on one thread. */
#include "bench_support.h"

#include "renderers/particles/particle_cpu.h"

#define GPU_TARGET_MS 2.0
#define VECTOR_TARGET 4.0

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
static float simulation_ms(const subject *timed, plait_simd simd)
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
    double start_ms = clock_ms();
    for (int frame = 0; frame < timed->frames; frame++) {
        instance.clock = particle_clock_at(&instance.system, frame / HEADSET_FPS);
        for (uint32_t chunk = 0; chunk * SPLAT_CHUNK < instance.system.count; chunk++)
            SIMD_PICK(particle_project_chunk, simd)(&pass, &instance, chunk, &slots);
    }
    return (float)((clock_ms() - start_ms) / timed->frames);
}

static measurement measure_frames(const subject *timed)
{
    return measure((plait_engine_desc){timed->scene, timed->devices, .format = PLAIT_FORMAT_HALF}, 2048, 2,
                   timed->frames);
}

static float renderer_ms(const subject *timed, plait_simd simd)
{
    setenv("PLAIT_SIMD", simd_name(simd), 1);
    measurement result = measure_frames(timed);
    unsetenv("PLAIT_SIMD");
    return result.frame_ms.mean - result.engine_ms.mean;
}

static void report(const char *name, const subject *timed, bool on_cpu)
{
    printf("%-22s", name);
    if (!on_cpu)
        printf("%8.3f ms", measure_frames(timed).frame_ms.median);
    float scalar_ms = 0.0f;
    for (plait_simd simd = PLAIT_SIMD_NONE; on_cpu && simd <= simd_detect(); simd++) {
        float taken_ms = timed->scene ? renderer_ms(timed, simd) : simulation_ms(timed, simd);
        scalar_ms = simd == PLAIT_SIMD_NONE ? taken_ms : scalar_ms;
        printf("  %s %6.1f ms (%.1f times)", simd_name(simd), taken_ms, scalar_ms / taken_ms);
    }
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
        report("simulation", &(subject){NULL, devices, count, frames}, true);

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
        report(cases[index].name, &(subject){scene, devices, count, frames}, on_cpu);
        plait_scene_destroy(scene);
    }
    return 0;
}
