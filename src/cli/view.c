#include "cli/cli.h"

#include <plait/viewer.h>

#include <limits.h>

static bool run(const options *given, plait_error *error)
{
    bool sized = given->given & OPTION_SIZE;
    plait_viewer_desc desc = {.engine = &given->engine,
                              .inputs = (const char *const *)given->inputs,
                              .input_count = given->input_count,
                              .plugins = given->given & OPTION_PLUGINS,
                              .window = given->given & OPTION_WINDOW,
                              .headset = given->given & OPTION_XR,
                              .web = given->web,
                              .width = sized ? given->width : 0,
                              .height = sized ? given->height : 0,
                              .stereo = given->given & OPTION_STEREO,
                              .paused = given->given & OPTION_PAUSED,
                              .panel = given->given & OPTION_PANEL,
                              .time = given->time,
                              .fps = given->fps,
                              .quality = (float)given->quality,
                              .foveation = (float)given->foveation,
                              .frames = given->frames,
                              .trace = given->trace ? plait_trace_open(given->trace, error) : NULL,
                              .scene_path = given->scene_path,
                              .record_path = given->record,
                              .poses = given->own[0],
                              .up = given->up};
    plait_viewer *viewer = desc.trace || !given->trace ? plait_viewer_create(&desc, error) : NULL;
    const volatile sig_atomic_t *interrupted = catch_interrupts();
    if (viewer && plait_viewer_url(viewer)) {
        printf("Open %s\n", plait_viewer_url(viewer));
        fflush(stdout);
    }
    bool done = viewer != NULL;
    while (done && !*interrupted && plait_viewer_is_open(viewer) && (done = plait_viewer_step(viewer, error)))
        plait_viewer_wait(viewer);
    done = plait_viewer_close(viewer, done ? error : NULL) && done;
    return plait_trace_close(desc.trace, done, error) && done;
}

const command view_command = {
    .name = "view",
    .arguments = "[INPUT...]",
    .summary = "show it live: --window, --web PORT or --xr",
    .options = OPTIONS_FOR_RENDERING | OPTION_UP | OPTION_WINDOW | OPTION_WEB | OPTION_XR | OPTION_FRAMES | OPTION_FPS |
               OPTION_QUALITY | OPTION_PAUSED | OPTION_PANEL | OPTION_SAVE_AS | OPTION_RECORD,
    .own = {{0, "--poses", "PORT", "send the headset's and the hands' poses to an avatar's input, as VMC"}},
    .most_inputs = INT_MAX,
    .run = run,
};
