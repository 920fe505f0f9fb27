/* Stereo frames of a textured, rippled sheet that fills both eyes, so that every triangle is visible.
 *
 *     mesh_triangles DEVICES SIZE FRAMES TRIANGLES...
 */
#include "mesh_sheet.h"

enum {
    WARM_UP_FRAMES = 4
};

/* The head moves sideways, and never so far that the sheet leaves an eye. */
static float median_ms(plait_scene *scene, plait_engine *engine, int size, int frame_count, bool live, bool sun_moves)
{
    plait_error error;
    float *times = allocate((size_t)frame_count, sizeof *times, &error);
    require(times, &error);
    for (int number = -WARM_UP_FRAMES; number < frame_count; number++) {
        float sway = 0.01f * sinf(0.3f * (float)number);
        plait_view views[2];
        for (int eye = 0; eye < 2; eye++)
            views[eye] = (plait_view){{sway + ((float)eye - 0.5f) * PLAIT_EYE_DISTANCE, 0.0f, 1.0f},
                                      .tangents = {-1, 1, -1, 1},
                                      .width = size,
                                      .height = size};
        if (sun_moves)
            memcpy(scene->lights.sun_direction, (float[]){0.6f * sinf(0.5f + sway), 0.6f * cosf(0.5f + sway), 0.8f},
                   3 * sizeof(float));
        plait_frame frame;
        require(plait_render(engine, &(plait_frame_desc){views, 2, .quality = 1.0f, .budget_ms = live ? 1e4 : 0.0},
                             &frame, &error),
                &error);
        times[number < 0 ? 0 : number] = (float)frame.frame_ms;
    }
    float median = summarise(times, frame_count).median;
    free(times);
    return median;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        mesh_settings settings;
        bool live;
        bool sun_moves;
    } cases[] = {
        {"shaded", {1}},
        {"live", {5, 2048, true}, true},
        {"live, moving sun", {5, 2048, true}, true, true},
        {"still", {5, 2048, true}},
    };
    if (count < 5) {
        fprintf(stderr, "usage: mesh_triangles DEVICES SIZE FRAMES TRIANGLES...\n");
        return 2;
    }
    for (int next = 4; next < count; next++) {
        plait_error error;
        sheet_shape shape = {(int)ceil(sqrt(0.5 * strtod(arguments[next], NULL)))};
        plait_scene *scene = load_scene(NULL, false);
        double start_ms = clock_ms();
        add_sheet_renderer(scene, mesh_renderer, "sheet", &shape);
        require(plait_scene_add(scene, &(plait_element_desc){.renderer = "sheet"}, &error) >= 0, &error);
        printf("%d triangles, built in %.0f ms", 2 * shape.side * shape.side, clock_ms() - start_ms);
        for (int index = 0; index < COUNT_OF(cases); index++) {
            /* In place of loading it again with other options. */
            ((mesh_asset *)scene->assets.items[0]->loaded.data)->settings = cases[index].settings;
            plait_engine *engine =
                plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = arguments[1]}, &error);
            require(engine, &error);
            printf("; %s %.2f ms", cases[index].name,
                   median_ms(scene, engine, (int)strtol(arguments[2], NULL, 10), (int)strtol(arguments[3], NULL, 10),
                             cases[index].live, cases[index].sun_moves));
            plait_engine_destroy(engine);
        }
        printf("\n");
        plait_scene_destroy(scene);
    }
    return 0;
}
