#include "base/file.h"
#include "check/script_check.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A script is checked in the foreground, where a debugger works. */
static bool hand_to_python(const options *given, plait_error *error)
{
    script_checker checker;
    /* Python takes this process's place, and the other ranks would wait for it. */
    if (given->engine.cluster)
        return fail_argument(error, "a script is checked in one process; run this without mpirun or srun");
    if (!plait_find_script_checker(&checker, error))
        return false;
    setenv("PLAIT_LIBRARY", checker.library, 1);
    const char *devices = given->engine.devices ? given->engine.devices : "auto";
    execlp(checker.python, checker.python, checker.launcher, given->inputs[0], devices, (char *)NULL);
    error_set(error, false, "can't run %s: %s", checker.python, strerror(errno));
    free(checker.launcher);
    return false;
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
