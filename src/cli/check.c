#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_ending(const char *text, size_t length, const char *ending)
{
    return length >= strlen(ending) && strncmp(text + length - strlen(ending), ending, strlen(ending)) == 0;
}

/* FILE.py, or FILE.py:NAME. */
static bool is_python(const char *input)
{
    const char *colon = strrchr(input, ':');
    return has_ending(input, strlen(input), ".py") || (colon && has_ending(input, (size_t)(colon - input), ".py"));
}

/* A Python renderer needs an interpreter around the library. The wheel's command names its own. */
static bool hand_to_python(const options *given, plait_error *error)
{
    const char *python = getenv("PLAIT_PYTHON");
    python = python ? python : "python3";
    const char *devices = given->engine.devices ? given->engine.devices : "auto";
    execlp(python, python, "-m", "plait._check_file", given->inputs[0], devices, (char *)NULL);
    return fail(error, "can't run %s: %s", python, strerror(errno));
}

static void print_finding(void *user, const char *text)
{
    print_text(stdout, user);
    fputs(": ", stdout);
    print_text(stdout, text);
    fputs(".\n", stdout);
}

static bool run(const options *given, plait_error *error)
{
    const char *input = given->inputs[0];
    if (is_python(input))
        return hand_to_python(given, error);
    /* Asking for a plug-in to be checked is asking for it to run. */
    options trusting = *given;
    trusting.given |= has_ending(input, strlen(input), ".so") ? OPTION_PLUGINS : 0;
    plait_scene *scene = load_inputs(&trusting, error);
    int count = scene ? 0 : -1;
    int total = 0;
    plait_element_info info;
    for (int index = 0; count >= 0 && plait_scene_element(scene, index, &info, NULL); index++) {
        plait_notes findings = {print_finding, (void *)info.renderer};
        count = plait_check_element(scene, index, given->engine.devices, &findings, error);
        total += count;
        if (count == 0)
            print_finding(findings.user, "no mistakes found");
    }
    plait_scene_destroy(scene);
    fflush(stdout);
    return count >= 0 && (total == 0 || fail(error, "found %d mistake%s", total, total == 1 ? "" : "s"));
}

const command check_command = {
    .name = "check",
    .arguments = "RENDERER",
    .summary = "find the mistakes in a plug-in (.so), a Python file, or a scene's renderers",
    .options = OPTION_DEVICES | OPTION_PLUGINS,
    .least_inputs = 1,
    .most_inputs = 1,
    .run = run,
};
