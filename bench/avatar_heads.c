/* 64 heads in a room, each with its own code, in 2048 x 2048 stereo. The target is 72 frames a second, relit.
 *
 *     avatar_heads ROOM.json TAKE DEVICES SIZE HEAD...
 *
 * The heads fill the room's view in eight rows, from one to two metres away. Each plays the take and a clip from
 * another start. With PLAIT_PICTURE set, the last frame is written there. */
#include "bench_support.h"

#include "base/rigid.h"

#include <limits.h>

enum {
    SIDE = 8,
    WARM_UP_FRAMES = 10,
    FRAMES = 100,
};

#define HEAD_HEIGHT 1.65f

typedef struct bench_case {
    const char *name;
    bool has_room;
    const char *options;
} bench_case;

static void add_heads(plait_scene *scene, const plait_view *view, const char *head, const char *take,
                      const char *options)
{
    plait_error error;
    for (int index = 0; index < SIDE * SIDE; index++) {
        int row = index / SIDE;
        float distance = 1.0f + (float)row / (SIDE - 1);
        float place[3] = {((float)(index % SIDE) - 3.5f) * 0.23f * distance,
                          ((float)row - 3.0f) * 0.2f * distance - HEAD_HEIGHT, -distance};
        char text[PATH_MAX + 200];
        snprintf(text, sizeof text, "{\"drive\": \"%s\", \"animation\": \"yumi_h5_a3_speak\", \"start\": %g%s}", take,
                 0.47 * index, options);
        plait_element_desc desc = {head, .options = text};
        turn_vector(view->rotation, place, desc.placement.position);
        glm_vec3_add(desc.placement.position, (vec3){view->position[0], view->position[1], view->position[2]},
                     desc.placement.position);
        memcpy(desc.placement.rotation, view->rotation, sizeof view->rotation);
        require(plait_scene_add(scene, &desc, &error) >= 0, &error);
    }
}

static void run_case(plait_scene *scene, const bench_case *chosen, const char *devices, const plait_view eyes[2])
{
    plait_error error;
    plait_engine *engine = plait_engine_create(&(plait_engine_desc){scene, devices}, &error);
    require(engine, &error);
    plait_frame frame;
    float times[FRAMES];
    double first_ms = 0.0;
    for (int number = -WARM_UP_FRAMES; number < FRAMES; number++) {
        plait_view views[2] = {eyes[0], eyes[1]};
        plait_views_sway(views, 2, number / HEADSET_FPS);
        require(plait_render(engine, &(plait_frame_desc){views, 2, number / HEADSET_FPS}, &frame, &error), &error);
        first_ms = number == -WARM_UP_FRAMES ? frame.frame_ms : first_ms;
        times[number < 0 ? 0 : number] = (float)frame.frame_ms;
    }
    summary result = summarise(times, FRAMES);
    printf("  %-26s median %.2f ms, p99 %.2f, first frame %.0f\n", chosen->name, result.median, result.p99, first_ms);
    if (getenv("PLAIT_PICTURE"))
        require(plait_frame_write(&frame, getenv("PLAIT_PICTURE"), &error), &error);
    plait_engine_destroy(engine);
}

int main(int count, char **arguments)
{
    static const bench_case cases[] = {
        {"captured, without the room", false, ""},
        {"relit, without the room", false, ", \"relight\": true"},
        {"by probes", true, ", \"relight\": \"probe\""},
        {"relit", true, ", \"relight\": true"},
        {"relit, with shadows", true, ", \"relight\": true, \"shadow\": true"},
    };
    if (count < 6) {
        fprintf(stderr, "usage: avatar_heads ROOM.json TAKE DEVICES SIZE HEAD...\n");
        return 2;
    }
    plait_scene *scene = load_scene(arguments[1], false);
    int room_count = plait_scene_element_count(scene);
    int size = (int)strtol(arguments[4], NULL, 10);
    plait_view eyes[2];
    plait_scene_views(scene, size, size, 2, eyes);
    run_case(scene, &(bench_case){"the room alone"}, arguments[3], eyes);
    for (int head = 5; head < count; head++) {
        printf("%s\n", arguments[head]);
        for (const bench_case *next = cases; next < cases + COUNT_OF(cases); next++) {
            for (int element = 0; element < plait_scene_element_count(scene); element++)
                plait_scene_show(scene, element, element < room_count && next->has_room, NULL);
            double start_ms = clock_ms();
            add_heads(scene, eyes, arguments[head], arguments[2], next->options);
            printf("  loading %4.0f ms;", clock_ms() - start_ms);
            run_case(scene, next, arguments[3], eyes);
        }
    }
    plait_scene_destroy(scene);
    return 0;
}
