#include "cli/cli.h"

enum {
    /* The first frames load and allocate, and teach the planner. */
    FRAME_COUNT = 5
};

static bool run(const options *given, plait_error *error)
{
    options stereo = *given;
    stereo.given |= OPTION_STEREO;
    const char *path = given->output ? given->output : "plait-demo.png";
    if (!plait_check_output(path, error))
        return false;
    session work;
    plait_frame frame;
    bool done = session_open(&work, &stereo, error);
    for (int number = 0; done && number < FRAME_COUNT; number++)
        done = session_render(&work, given, (plait_frame_desc){0}, &frame, error);
    done = done && plait_frame_write(&frame, path, error);
    if (done) {
        printf("Wrote ");
        print_text(stdout, path);
        printf(": two eyes of %dx%d, rendered in %.2f ms\n", given->width, given->height, frame.frame_ms);
        for (int index = 0; index < frame.device_count; index++)
            printf("  %-*s %8.2f ms\n", name_columns(&frame), frame.devices[index].name, frame.devices[index].busy_ms);
    }
    return session_close(&work, done, error);
}

const command demo_command = {
    .name = "demo",
    .arguments = "[-o OUT]",
    .summary = "draw a built-in scene in stereo; needs no files",
    .options = OPTIONS_FOR_RENDERING | OPTION_OUTPUT,
    .run = run,
};
