#include "cli/cli.h"

#include <string.h>

static const command *const commands[] = {
    &demo_command,     &render_command,      &view_command,       &bench_command,
    &info_command,     &composite_command,   &check_command,      &devices_command,
    &selftest_command, &avatar_make_command, &avatar_fit_command, &avatar_send_command,
};

enum {
    COMMAND_COUNT = sizeof commands / sizeof(const command *)
};

void print_usage(FILE *stream)
{
    fprintf(stream, "plait renders scenes on all the GPUs and CPU cores at hand.\n\n");
    for (int index = 0; index < COMMAND_COUNT; index++)
        fprintf(stream, "  plait %-11s %-23s %s\n", commands[index]->name, commands[index]->arguments,
                commands[index]->summary);
    fprintf(stream, "\nAn INPUT is a scene file or an asset. `plait COMMAND --help` lists a command's options.\n");
}

int command_words(const char *first)
{
    return strcmp(first, "avatar") == 0 ? 2 : 1;
}

const command *find_command(char **arguments, plait_error *error)
{
    const char *names[COMMAND_COUNT + 1] = {0};
    for (int index = 0; index < COMMAND_COUNT; index++)
        names[index] = commands[index]->name;
    char name[64];
    int words = command_words(arguments[0]);
    snprintf(name, sizeof name, "%s %s", arguments[0], arguments[words - 1]);
    int found = find_word("command", words == 2 ? name : arguments[0], names, error);
    error->bad_argument = found < 0;
    return found < 0 ? NULL : commands[found];
}
