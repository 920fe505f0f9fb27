/* The program: a file for each command, all on the public interface. */
#pragma once

#include "base/error.h"
#include "base/json_text.h"

#include <plait/cluster.h>

/* Each is a bit, so that a command can list those that it takes. */
typedef enum option_flag {
    OPTION_OUTPUT = 1 << 0,
    OPTION_SIZE = 1 << 1,
    OPTION_STEREO = 1 << 2,
    OPTION_TIME = 1 << 3,
    OPTION_FRAMES = 1 << 4,
    OPTION_FPS = 1 << 5,
    OPTION_DEVICES = 1 << 6,
    OPTION_SPLIT = 1 << 7,
    OPTION_PRECISION = 1 << 8,
    OPTION_STILL = 1 << 9,
    OPTION_JSON = 1 << 10,
    OPTION_COMPOSITE = 1 << 11,
    OPTION_RANK_TIMEOUT = 1 << 12,
    OPTION_UP = 1 << 13,
    OPTION_ONLOAD = 1 << 15,
    OPTION_QUALITY = 1 << 16,
    OPTION_TRACE = 1 << 17,
    OPTION_LINK_SPEED = 1 << 18,
    OPTION_FOVEATE = 1 << 19,
    OPTION_PLUGINS = 1 << 20,
    OPTION_PANEL = 1 << 21,
    OPTION_WINDOW = 1 << 22,
    OPTION_WEB = 1 << 23,
    OPTION_XR = 1 << 24,
    OPTION_PAUSED = 1 << 25,
    OPTION_SAVE_AS = 1 << 26,
    OPTION_RECORD = 1 << 27,
    OPTION_ORBIT = 1 << 28,
    OPTION_CAMERAS = 1 << 29,
    OPTION_SUPERSAMPLE = 1 << 30,
    OPTIONS_FOR_RENDERING = OPTION_SIZE | OPTION_STEREO | OPTION_TIME | OPTION_DEVICES | OPTION_SPLIT | OPTION_ONLOAD |
                            OPTION_PRECISION | OPTION_TRACE | OPTION_LINK_SPEED | OPTION_FOVEATE | OPTION_PLUGINS |
                            OPTION_COMPOSITE | OPTION_RANK_TIMEOUT,
} option_flag;

#define MOST_OWN_OPTIONS 8
#define MOST_FRAMES 10000000

typedef struct option_spec {
    option_flag flag; /* 0 for one that only its command has */
    const char *name;
    const char *value; /* NULL for a switch */
    const char *help;
} option_spec;

typedef struct options {
    const struct command *command;
    unsigned given;
    char **inputs;
    int input_count;
    const char *output;
    int width;
    int height;
    double time;
    int frames;
    double fps;
    double quality;
    double foveation;
    const char *trace;
    const char *web;
    const char *scene_path;
    const char *record;
    const char *cameras;
    int supersample;
    bool adaptive;                     /* the governor will run */
    const char *own[MOST_OWN_OPTIONS]; /* the values of the command's own options, or NULL */
    plait_up up;
    plait_engine_desc engine;
} options;

typedef struct command {
    const char *name;
    const char *arguments;
    const char *summary;
    unsigned options;
    int least_inputs;
    int most_inputs;
    bool (*run)(const options *given, plait_error *error);
    option_spec own[MOST_OWN_OPTIONS];
} command;

extern const command demo_command;
extern const command render_command;
extern const command view_command;
extern const command bench_command;
extern const command info_command;
extern const command composite_command;
extern const command check_command;
extern const command devices_command;
extern const command selftest_command;
extern const command avatar_make_command;
extern const command avatar_fit_command;
extern const command avatar_send_command;

void print_usage(FILE *stream);
/* How many arguments name the command that starts with this one. */
int command_words(const char *first);
/* There must be that many. NULL if they name none. */
const command *find_command(char **arguments, plait_error *error);

/* Moves the inputs to the front of `arguments`. */
bool parse_options(const command *chosen, int count, char **arguments, options *parsed, plait_error *error);
/* Leaves `count` alone if that option of the command's own was not given. */
bool own_count(const options *given, int index, int high, int *count, plait_error *error);
void print_options(const command *chosen, FILE *stream);

/* A scene, its engine and its views. */
typedef struct session {
    plait_scene *scene;
    plait_engine *engine;
    plait_view views[2];
    int view_count;
    plait_trace *trace;
    plait_path *path; /* NULL unless the camera follows one */
} session;

/* With no inputs the scene is the demo. Close it even if this fails. */
bool session_open(session *self, const options *given, plait_error *error);
/* Fills in the views, if there are none, and what the options say; renders; and traces the frame. */
bool session_render(const session *self, const options *given, plait_frame_desc desc, plait_frame *frame,
                    plait_error *error);
/* Takes whether all went well, and returns whether it still has. */
bool session_close(session *self, bool done, plait_error *error);

plait_scene *load_inputs(const options *given, plait_error *error);

/* The first signal sets the flag, to end the program in good order; a second ends it even if a renderer hangs. */
const volatile sig_atomic_t *catch_interrupts(void);

extern const plait_notes printed_notes;

/* With control characters shown as '?', so that a name from a file can't steer the terminal. */
void print_text(FILE *stream, const char *text);
/* The width of a column of the frame's devices. */
int name_columns(const plait_frame *frame);
/* Takes the value. */
void print_json(json_t *value);
