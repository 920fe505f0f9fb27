#include "cli/cli.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_FPS 30.0

/* Fills in a "%d" or "%04d". The pattern is the user's text, so it never reaches printf as a format. */
static bool numbered_path(const options *given, int number, char path[PATH_MAX], plait_error *error)
{
    const char *pattern = given->output;
    for (const char *mark = strchr(pattern, '%'); mark && given->frames; mark = strchr(mark + 1, '%')) {
        size_t digits = strspn(mark + 1, "0123456789");
        if (mark[1 + digits] != 'd' || digits > 2)
            continue;
        int length = snprintf(path, PATH_MAX, "%.*s%0*d%s", (int)(mark - pattern), pattern,
                              (int)strtol(mark + 1, NULL, 10), number, mark + digits + 2);
        return length < PATH_MAX || fail_argument(error, "the output's name is too long");
    }
    if (given->frames > 1)
        return fail_argument(error, "with --frames, the output's name needs a place for the number: out_%%04d.png");
    return snprintf(path, PATH_MAX, "%s", pattern) < PATH_MAX || fail_argument(error, "the output's name is too long");
}

static bool run(const options *given, plait_error *error)
{
    char path[PATH_MAX];
    if (!given->output)
        return fail_argument(error, "say where the picture goes: -o out.png");
    if (!numbered_path(given, 0, path, error) || !plait_check_output(path, error))
        return false;
    session work;
    bool done = session_open(&work, given, error);
    for (int number = 0; done && (number == 0 || number < given->frames); number++) {
        plait_frame_desc desc = {.time = number / (given->fps > 0.0 ? given->fps : DEFAULT_FPS)};
        plait_frame frame;
        done = numbered_path(given, number, path, error) && session_render(&work, given, desc, &frame, error) &&
               plait_frame_write(&frame, path, error);
    }
    return session_close(&work, done, error);
}

const command render_command = {
    .name = "render",
    .arguments = "INPUT... -o OUT",
    .summary = "draw a picture",
    .options = OPTIONS_FOR_RENDERING | OPTION_OUTPUT | OPTION_FRAMES | OPTION_FPS,
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = run,
};
