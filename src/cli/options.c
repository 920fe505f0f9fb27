#include "base/file.h"
#include "cli/cli.h"
#include "scene/up_axis.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const option_spec specs[] = {
    {OPTION_OUTPUT, "--output", "FILE",
     "or -o: a .png, .exr or .npy; for render's frames, .mp4 or out_%04d.png; an avatar's .safetensors"},
    {OPTION_SIZE, "--size", "WxH", "pixels for each eye (1024x1024)"},
    {OPTION_STEREO, "--stereo", NULL, "two eyes side by side, left first"},
    {OPTION_UP, "--up", "AXIS", "+y, -y or +z: which way is up in the inputs, if they stand on their heads"},
    {OPTION_TIME, "--time", "SECONDS", "the scene's time in the first frame (0)"},
    {OPTION_FRAMES, "--frames", "N", "how many frames"},
    {OPTION_FPS, "--fps", "N", "render: frames in a second of the scene's time; else the governor's target"},
    {OPTION_DEVICES, "--devices", "LIST", "auto, cpu, cpu/4, cuda:0,cuda:1, cuda:0/8, cuda:0/64+32+16 or cuda:0,cpu"},
    {OPTION_SPLIT, "--split", "HOW", "auto, even, feedback, elements, views, frames or pipeline"},
    {OPTION_ONLOAD, "--onload", "WHAT", "force work onto the CPU: layer, post, shadows, own-rate or rows"},
    {OPTION_PRECISION, "--precision", "HOW", "auto, or full for 32-bit floats"},
    {OPTION_QUALITY, "--quality", "Q", "hold every renderer at this quality, up to 1"},
    {OPTION_FOVEATE, "--foveate", "AMOUNT", "draw the periphery at a lower resolution, from 0 to 1"},
    {OPTION_LINK_SPEED, "--link-speed", "GB_PER_S", "send all layers over one modelled bus of this speed"},
    {OPTION_COMPOSITE, "--composite", "WHERE", "under MPI: auto, display for on rank 0, or parallel for on the others"},
    {OPTION_RANK_TIMEOUT, "--rank-timeout", "SECONDS", "under MPI: drop a rank that is silent for this long (5)"},
    {OPTION_TRACE, "--trace", "FILE", "write what each device did, for ui.perfetto.dev"},
    {OPTION_WINDOW, "--window", NULL, "show it in a window"},
    {OPTION_WEB, "--web", "[HOST:]PORT", "serve it to browsers; by default on loopback, at a free port from 8080"},
    {OPTION_XR, "--xr", NULL, "show it in an OpenXR headset; --window or --web then mirrors it"},
    {OPTION_PANEL, "--panel", NULL, "start with the headset's timing panel shown"},
    {OPTION_PAUSED, "--paused", NULL, "start with the scene's time stopped"},
    {OPTION_SAVE_AS, "--save-as", "FILE", "where the scene is saved (a new file beside the first input)"},
    {OPTION_RECORD, "--record", "FILE", "write the camera's or the head's path there, for --cameras"},
    {OPTION_ORBIT, "--orbit", NULL, "circle once about what the camera looks at"},
    {OPTION_CAMERAS, "--cameras", "FILE", "follow a path from a viewer or from nerfstudio, or a transforms.json"},
    {OPTION_SUPERSAMPLE, "--supersample", "N", "average N x N samples in each pixel"},
    {OPTION_STILL, "--still", NULL, "hold the camera still"},
    {OPTION_PLUGINS, "--plugins", NULL, "load the plug-ins and scripts that the inputs name, which runs them"},
    {OPTION_JSON, "--json", NULL, "print JSON"},
};

enum {
    SPEC_COUNT = sizeof specs / sizeof specs[0]
};

static int list_specs(const command *chosen, const option_spec *taken[SPEC_COUNT + MOST_OWN_OPTIONS])
{
    int count = 0;
    for (int index = 0; index < MOST_OWN_OPTIONS && chosen->own[index].name; index++)
        taken[count++] = &chosen->own[index];
    for (const option_spec *spec = specs; spec < specs + SPEC_COUNT; spec++)
        if (chosen->options & spec->flag)
            taken[count++] = spec;
    return count;
}

void print_options(const command *chosen, FILE *stream)
{
    const option_spec *taken[SPEC_COUNT + MOST_OWN_OPTIONS];
    for (int index = 0, count = list_specs(chosen, taken); index < count; index++)
        fprintf(stream, "  %-14s %-11s %s\n", taken[index]->name, taken[index]->value ? taken[index]->value : "",
                taken[index]->help);
}

static bool parse_number(const char *text, double low, double high, double *number, plait_error *error)
{
    char *end;
    *number = strtod(text, &end);
    return (end != text && !*end && *number >= low && *number <= high) ||
           fail(error, "\"%s\" is not a number from %.10g to %.10g", text, low, high);
}

static bool parse_count(const char *text, int high, int *count, plait_error *error)
{
    double number;
    if (!parse_number(text, 1, high, &number, error))
        return false;
    *count = (int)number;
    return number == *count || fail(error, "\"%s\" is not a whole number", text);
}

bool own_count(const options *given, int index, int high, int *count, plait_error *error)
{
    plait_error cause;
    return !given->own[index] || parse_count(given->own[index], high, count, &cause) ||
           fail_argument(error, "%s: %s", given->command->own[index].name, cause.message);
}

static bool parse_size(const char *text, options *parsed, plait_error *error)
{
    char *end;
    long width = strtol(text, &end, 10);
    long height = *end == 'x' || *end == 'X' ? strtol(end + 1, &end, 10) : 0;
    if (*end || width < 1 || height < 1 || width > PLAIT_MAX_VIEW_SIZE || height > PLAIT_MAX_VIEW_SIZE)
        return fail(error, "\"%s\" is not a possible size: give WIDTHxHEIGHT, each from 1 to %d, such as 2048x2048",
                    text, PLAIT_MAX_VIEW_SIZE);
    parsed->width = (int)width;
    parsed->height = (int)height;
    return true;
}

static bool parse_precision(const char *text, options *parsed, plait_error *error)
{
    static const char *const names[] = {"auto", "full", NULL};
    int found = find_word("precision", text, names, error);
    parsed->engine.format = found == 1 ? PLAIT_FORMAT_FLOAT : PLAIT_FORMAT_BYTE;
    return found >= 0;
}

static bool parse_composite(const char *text, options *parsed, plait_error *error)
{
    static const char *const names[] = {"auto", "display", "parallel", NULL};
    int found = find_word("place to composite", text, names, error);
    parsed->engine.tuning = found == 1 ? PLAIT_NEVER_EXCHANGE : found == 2 ? PLAIT_ALWAYS_EXCHANGE : 0;
    return found >= 0;
}

static bool parse_value(option_flag flag, const char *text, options *parsed, plait_error *error)
{
    switch (flag) {
    case OPTION_OUTPUT:
        parsed->output = text;
        return true;
    case OPTION_SIZE:
        return parse_size(text, parsed, error);
    case OPTION_UP:
        parsed->up = up_from_word(find_word("axis", text, up_words, error));
        return parsed->up != PLAIT_UP_DEFAULT;
    case OPTION_TIME:
        return parse_number(text, -1e9, 1e9, &parsed->time, error);
    case OPTION_FRAMES:
        return parse_count(text, MOST_FRAMES, &parsed->frames, error);
    case OPTION_FPS:
        return parse_number(text, 0.001, 100000, &parsed->fps, error);
    case OPTION_QUALITY:
        return parse_number(text, 0.001, 1, &parsed->quality, error);
    case OPTION_FOVEATE:
        return parse_number(text, 0, 1, &parsed->foveation, error);
    case OPTION_LINK_SPEED:
        return parse_number(text, 0.001, 100000, &parsed->engine.link_gb_per_s, error);
    case OPTION_COMPOSITE:
        return parse_composite(text, parsed, error);
    case OPTION_RANK_TIMEOUT:
        return parse_number(text, 0.5, 1e6, &parsed->engine.rank_timeout, error);
    case OPTION_TRACE:
        parsed->trace = text;
        return true;
    case OPTION_WEB:
        parsed->web = text;
        return true;
    case OPTION_SAVE_AS:
        parsed->scene_path = text;
        return true;
    case OPTION_RECORD:
        parsed->record = text;
        return true;
    case OPTION_CAMERAS:
        parsed->cameras = text;
        return true;
    case OPTION_SUPERSAMPLE:
        return parse_count(text, 16, &parsed->supersample, error);
    case OPTION_DEVICES:
        parsed->engine.devices = text;
        return true;
    case OPTION_SPLIT:
        parsed->engine.split = text;
        return true;
    case OPTION_ONLOAD:
        parsed->engine.onload = text;
        return true;
    case OPTION_PRECISION:
        return parse_precision(text, parsed, error);
    default:
        return true;
    }
}

static const option_spec *find_spec(const command *chosen, const char *name, plait_error *error)
{
    const option_spec *taken[SPEC_COUNT + MOST_OWN_OPTIONS];
    const char *names[SPEC_COUNT + MOST_OWN_OPTIONS + 1] = {0};
    int count = list_specs(chosen, taken);
    for (int index = 0; index < count; index++)
        names[index] = taken[index]->name;
    int found = find_word("option", strcmp(name, "-o") == 0 ? "--output" : name, names, error);
    return found < 0 || found >= count ? NULL : taken[found];
}

static bool parse_arguments(const command *chosen, int count, char **arguments, options *parsed, plait_error *error)
{
    bool only_inputs = false;
    for (int index = 0; index < count; index++) {
        char *argument = arguments[index];
        if (only_inputs || argument[0] != '-') {
            arguments[parsed->input_count++] = argument;
            continue;
        }
        only_inputs = strcmp(argument, "--") == 0;
        if (only_inputs)
            continue;
        char *value = strchr(argument, '=');
        if (value)
            *value++ = '\0';
        const option_spec *spec = find_spec(chosen, argument, error);
        if (!spec)
            return false;
        if (spec->flag == OPTION_WEB && !value && (index + 1 == count || arguments[index + 1][0] == '-'))
            value = "";
        if (spec->value && !value && index + 1 < count)
            value = arguments[++index];
        if (!spec->value != !value)
            return fail(error, "%s takes %s", argument, spec->value ? spec->value : "no value");
        parsed->given |= spec->flag;
        if (!spec->flag)
            parsed->own[spec - chosen->own] = value;
        if (value && !parse_value(spec->flag, value, parsed, error))
            return fail_in(error, "%s", argument);
    }
    return (parsed->input_count >= chosen->least_inputs && parsed->input_count <= chosen->most_inputs) ||
           fail(error, "usage: plait %s %s", chosen->name, chosen->arguments);
}

/* Scenes, camera paths and traces are all .json, so one is easily named for another. */
static bool check_written_file(const options *parsed, const char *option, const char *path, plait_error *error)
{
    if (!path)
        return true;
    bool is_taken = path_is_same_file(path, parsed->output) || path_is_same_file(path, parsed->cameras);
    is_taken |= path_is_same_file(path, parsed->scene_path) ||
                (path != parsed->trace && path_is_same_file(path, parsed->trace));
    for (int index = 0; index < parsed->input_count; index++)
        is_taken |= path_is_same_file(path, parsed->inputs[index]);
    return !is_taken || fail(error, "%s: %s is already an input or an output; choose another name", option, path);
}

bool parse_options(const command *chosen, int count, char **arguments, options *parsed, plait_error *error)
{
    *parsed = (options){.command = chosen,
                        .inputs = arguments,
                        .width = 1024,
                        .height = 1024,
                        .supersample = 1,
                        .engine.notes = printed_notes};
    bool done = parse_arguments(chosen, count, arguments, parsed, error) &&
                check_written_file(parsed, "--trace", parsed->trace, error) &&
                check_written_file(parsed, "--record", parsed->record, error);
    error->bad_argument = !done;
    return done;
}
