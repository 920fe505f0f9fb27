/* How many layers fit in 13.9 ms of a modelled bus and of compositing, at 2048 x 2048 in stereo: a room, and captures
 * that each cover 2% of the view and are each sent as their own layer. Then 1,000 elements, by the pixels they cover.
 *
 *     bus_layers ROOM_SCENE CAPTURE [DEVICES] */
#include "bench_support.h"

#include "scene/camera.h"

#define COVERED_SHARE 0.02

enum {
    SIZE = 2048,
    FRAMES = 5,
};

static double covered_share(plait_scene *scene, const char *devices)
{
    plait_error error;
    viewing run = start_viewing((plait_engine_desc){scene, devices}, SIZE / 4);
    const plait_frame *frame = next_frame(&run, 0.0);
    int count = frame->width * frame->height;
    plait_pixel *pixels = allocate((size_t)count, sizeof *pixels, &error);
    require(pixels && plait_frame_read(frame, &pixels->red, &error), &error);
    double share = 0.0;
    for (int index = 0; index < count; index++)
        share += (pixels[index].alpha > 0.0f) / (double)count;
    free(pixels);
    plait_engine_destroy(run.engine);
    return share;
}

/* Spread evenly over the view by an additive recurrence, one to two metres away, each with the same size on screen. */
static void add_captures(plait_scene *scene, const char *path, int count, float spread, float scale)
{
    plait_error error;
    plait_view view;
    plait_camera camera;
    plait_scene_views(scene, SIZE, SIZE, 1, &view);
    require(camera_from_view(&view, &camera, &error), &error);
    for (int index = 0; index < count; index++) {
        char layer[16];
        snprintf(layer, sizeof layer, "%d", index);
        float depth = 1.0f + fmodf(0.5497f * (float)index, 1.0f);
        float ray[3];
        plait_camera_ray(&camera, SIZE * (0.5f + spread * (fmodf(0.5f + 0.8192f * (float)index, 1.0f) - 0.5f)),
                         SIZE * (0.5f + spread * (fmodf(0.5f + 0.6710f * (float)index, 1.0f) - 0.5f)), ray);
        plait_element_desc desc = {.file = path, .layer = layer};
        for (int axis = 0; axis < 3; axis++) {
            desc.placement.position[axis] = view.position[axis] + depth * ray[axis];
            desc.placement.scale[axis] = depth * scale;
        }
        require(plait_scene_add(scene, &desc, &error) >= 0, &error);
    }
}

static float find_scale(const char *room, const char *capture, const char *devices)
{
    float scale = 0.3f;
    for (int round = 0; round < 2; round++) {
        plait_scene *scene = load_scene(room, false);
        for (int index = 0; index < plait_scene_element_count(scene); index++)
            plait_scene_show(scene, index, false, NULL);
        add_captures(scene, capture, 1, 0.0f, scale);
        scale *= (float)sqrt(COVERED_SHARE / covered_share(scene, devices));
        plait_scene_destroy(scene);
    }
    return scale;
}

static void measure_bus(const char *room, const char *capture, const char *devices, float scale, int count)
{
    plait_scene *scene = load_scene(room, false);
    add_captures(scene, capture, count, 0.8f, scale);
    plait_engine_desc desc = {scene, devices, "frames", .link_gb_per_s = 18.0,
                              .tuning = PLAIT_ALWAYS_PACK | PLAIT_NEVER_THIN};
    viewing run = start_viewing(desc, SIZE);
    float composite_ms[FRAMES];
    double wire_bytes = 0.0;
    /* Alternate frames: every second one is drawn wholly on the second device. */
    for (int number = -2; number < 2 * FRAMES; number++) {
        const plait_frame *frame = next_frame(&run, 0.0);
        for (int span = 0; number >= 0 && frame->wire_bytes > 0 && span < frame->span_count; span++)
            if (frame->spans[span].kind == PLAIT_SPAN_COMPOSITE)
                composite_ms[number / 2] = (float)(frame->spans[span].end_ms - frame->spans[span].start_ms);
        wire_bytes += number >= 0 ? (double)frame->wire_bytes / FRAMES : 0.0;
    }
    float median_ms = summarise(composite_ms, FRAMES).median;
    printf("a room and %3d: %6.1f MB of %6.0f raw; compositing %.2f ms; with the bus, %5.2f ms at 18 GB/s and %5.2f at "
           "10\n",
           count, wire_bytes / 1e6, (double)run.frame.raw_bytes / 1e6, median_ms, median_ms + wire_bytes / 18e6,
           median_ms + wire_bytes / 10e6);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
}

static void measure_many(const char *devices, int count, float radius)
{
    plait_error error;
    synthetic ball = {.alpha = 0.7f};
    plait_scene *scene = load_scene(NULL, false);
    require(plait_scene_set_camera(scene, &(plait_camera_desc){.position = {0.0f, 0.0f, 3.0f}}, &error), &error);
    for (int index = 0; index < count; index++)
        add_synthetic(scene, "ball", &ball,
                      (plait_placement){{2.6f * fmodf(0.8192f * (float)index, 1.0f) - 1.3f,
                                         2.6f * fmodf(0.6710f * (float)index, 1.0f) - 1.3f,
                                         fmodf(0.5497f * (float)index, 1.0f) - 1.0f},
                                        .scale = {radius, radius, radius}});
    float frame_ms = measure((plait_engine_desc){scene, devices}, SIZE, 2, FRAMES).frame_ms.median;
    printf("%5d balls of radius %.2f m: %.1f M pixels drawn, %.2f ms\n", count, radius,
           (double)ball.pixel_count / (FRAMES + 2) / 1e6, frame_ms);
    plait_scene_destroy(scene);
}

int main(int count, char **arguments)
{
    require(count >= 3, &(plait_error){"usage: bus_layers ROOM_SCENE CAPTURE [DEVICES]"});
    const char *devices = count > 3 ? arguments[3] : "cuda:0/2";
    float scale = find_scale(arguments[1], arguments[2], devices);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int captures = 0; captures <= 192; captures += 64)
        measure_bus(arguments[1], arguments[2], devices, scale, captures);
    measure_many("auto", 100, 0.03f);
    measure_many("auto", 1000, 0.03f);
    measure_many("auto", 1000, 0.1f);
    measure_many("auto", 10000, 0.03f);
    return 0;
}
