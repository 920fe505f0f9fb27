#include "base/file.h"
#include "cli/cli.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A script is checked in the foreground, where a debugger works. What loads the package lies beside the library. */
static bool hand_to_python(const options *given, plait_error *error)
{
    Dl_info library;
    if (!dladdr(dlsym(RTLD_NEXT, "plait_check_element"), &library))
        return fail(error, "can't find libplait");
    char launcher[PATH_MAX];
    snprintf(launcher, sizeof launcher, "%.*splait-child.py",
             (int)(strrchr(library.dli_fname, '/') + 1 - library.dli_fname), library.dli_fname);
    setenv("PLAIT_LIBRARY", library.dli_fname, 1);
    const char *python = getenv("PLAIT_PYTHON");
    python = python && python[0] ? python : "python3";
    const char *devices = given->engine.devices ? given->engine.devices : "auto";
    execlp(python, python, launcher, given->inputs[0], devices, (char *)NULL);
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
    if (script_path_length(input))
        return hand_to_python(given, error);
    /* Asking for a plug-in to be checked is asking for it to run. */
    options trusting = *given;
    trusting.given |= path_ends_with(input, ".so") ? OPTION_PLUGINS : 0;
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
    .summary = "find the mistakes in a plug-in (.so), a script, or a scene's renderers",
    .options = OPTION_DEVICES | OPTION_PLUGINS,
    .least_inputs = 1,
    .most_inputs = 1,
    .run = run,
};
