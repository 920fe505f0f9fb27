/* A command line, with a NUL after each argument. It is parsed, and the command is never run. */
#include "sandbox.h"

#include "cli/cli.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MOST_ARGUMENTS = 64
};

static bool is_parsing;

int stat_anywhere(const char *path, struct stat *status) ORIGINAL(stat);
int stat_inside(const char *path, struct stat *status) REPLACES(stat);

/* The parser asks whether two names are one file. libFuzzer looks for its corpus the same way. */
int stat_inside(const char *path, struct stat *status)
{
    return stat_anywhere(!is_parsing || sandbox_holds(path) ? path : "", status);
}

static void check_parsed(const options *parsed)
{
    const command *chosen = parsed->command;
    REQUIRE((parsed->given & ~chosen->options) == 0);
    REQUIRE(parsed->input_count >= chosen->least_inputs && parsed->input_count <= chosen->most_inputs);
    REQUIRE(parsed->width >= 1 && parsed->width <= PLAIT_MAX_VIEW_SIZE);
    REQUIRE(parsed->height >= 1 && parsed->height <= PLAIT_MAX_VIEW_SIZE);
    REQUIRE(parsed->frames >= 0 && parsed->frames <= MOST_FRAMES && parsed->supersample >= 1);
    REQUIRE(isfinite(parsed->time) && parsed->fps >= 0.0 && parsed->quality <= 1.0 && parsed->foveation <= 1.0);
    REQUIRE(!parsed->output == !(parsed->given & OPTION_OUTPUT));
    for (int index = 0; index < MOST_OWN_OPTIONS; index++) {
        int count = 1;
        own_count(parsed, index, 9, &count, NULL);
        REQUIRE(count >= 1 && count <= 9);
    }
}

static void parse(int count, char **arguments)
{
    int words = command_words(arguments[0]);
    if (count < words)
        return;
    plait_error error = {0};
    options parsed;
    const command *chosen = find_command(arguments, &error);
    if (chosen && parse_options(chosen, count - words, arguments + words, &parsed, &error))
        check_parsed(&parsed);
    else
        REQUIRE(error.message[0] && error.bad_argument);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    sandbox_reset();
    char *owned[MOST_ARGUMENTS];
    int count = 0;
    for (size_t used = 0; used < size && count < MOST_ARGUMENTS; used += strlen(owned[count++]) + 1)
        owned[count] = strndup((const char *)bytes + used, size - used);
    if (count == 0)
        return 0;
    /* The parser reorders them, and with no room to spare ASan sees a read beyond. */
    char **arguments = memcpy(malloc((size_t)count * sizeof *owned), owned, (size_t)count * sizeof *owned);
    is_parsing = true;
    parse(count, arguments);
    is_parsing = false;
    free(arguments);
    while (count > 0)
        free(owned[--count]);
    return 0;
}
