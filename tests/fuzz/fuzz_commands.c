/* The page's commands, one a line, each obeyed by a viewer of two splats, which then draws. */
#include "sandbox.h"

#include "output/web/command.h"

enum {
    MOST_COMMANDS = 12
};

bool open_no_display(void) REPLACES(viewer_open_fronts);

bool open_no_display(void)
{
    return true;
}

static void draw(plait_viewer *viewer)
{
    plait_view view;
    plait_error error;
    orbit_views(&viewer->camera, 1, &view);
    /* A failure here would end the viewer for everyone who watches. */
    bool drawn = plait_viewer_render(viewer, (plait_frame_desc){.views = &view, .view_count = 1}, 0.0, &error) &&
                 viewer_make_picture(viewer, &error);
    if (!drawn)
        fprintf(stderr, "%s\n", error.message);
    REQUIRE(drawn);
    json_decref(plait_viewer_describe(viewer));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct {
        float position[3];
        float scale[3];
        uint8_t color[4];
        uint8_t rotation[4];
    } splats[] = {{{-1, 0, 0}, {1, 1, 1}, {255, 0, 0, 255}, {255, 128, 128, 128}},
                  {{1, 1, 1}, {1, 1, 1}, {0, 255, 0, 255}, {255, 128, 128, 128}}};
    sandbox_reset();
    sandbox_write("two.splat", splats, sizeof splats);
    plait_engine_desc engine = {.scene = plait_scene_load("two.splat", NULL), .devices = "cpu"};
    plait_viewer *viewer = plait_viewer_create(&(plait_viewer_desc){&engine, .width = 8, .height = 8}, NULL);
    REQUIRE(engine.scene && viewer);
    size_t length;
    uint8_t *line;
    for (int count = 0; count < MOST_COMMANDS && (line = take_part(&bytes, &size, "\n", &length)); count++) {
        viewer_command command;
        if (web_parse_command((const char *)line, length, &command)) {
            viewer_obey(viewer, &command);
            draw(viewer);
        }
        free(line);
    }
    plait_viewer_close(viewer, NULL);
    plait_scene_destroy(engine.scene);
    return 0;
}
