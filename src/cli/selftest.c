/* Draws one scene in every way that layers can travel between the devices, and holds each picture to that of one. */
#include "cli/cli.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* What the CPU and a GPU, or two generations of GPU, are held to. */
#define LEAST_PSNR 45.0
/* A fault in one tile would hide in a mean over the picture. */
#define LEAST_TILE_PSNR 30.0

enum {
    FRAME_COUNT = 6, /* the planner moves the bands between them */
    TILE = 32,
    DEFAULT_SIZE = 512,
};

typedef struct trial {
    const char *name;
    const char *split;
    unsigned tuning;
    plait_format format;
    bool is_pipelined;
} trial;

static const trial trials[] = {
    {"bands, raw", "even", PLAIT_NEVER_PACK},
    {"bands, packed", "even", PLAIT_ALWAYS_PACK},
    {"elements, packed", "elements", PLAIT_ALWAYS_PACK},
    {"eyes, half floats", "views", PLAIT_ALWAYS_PACK, PLAIT_FORMAT_HALF},
    {"bands, floats", "even", 0, PLAIT_FORMAT_FLOAT},
    {"alternate frames", "frames", .is_pipelined = true},
    {"pipeline", "pipeline", .is_pipelined = true},
    {"auto", "auto"},
};

typedef struct examination {
    const options *given;
    plait_scene *scene;
    plait_view views[2];
    float *pictures[2]; /* as it should be, and as it is */
    int mismatch_count;
} examination;

static double psnr_of(double squares, double count)
{
    return -10.0 * log10(fmax(squares / count, 1e-10));
}

/* Over colour and alpha. */
static void compare(const examination *self, double *whole, double *worst_tile)
{
    int width = 2 * self->views[0].width;
    int height = self->views[0].height;
    double total = 0.0;
    double worst = 0.0;
    for (int top = 0; top < height; top += TILE)
        for (int left = 0; left < width; left += TILE) {
            double squares = 0.0;
            for (int item = 0; item < 4 * TILE * TILE; item++) {
                int x = left + item / 4 % TILE;
                int y = top + item / 4 / TILE;
                size_t index = 5 * ((size_t)y * (size_t)width + (size_t)x) + (size_t)item % 4;
                double difference = x < width && y < height ? self->pictures[0][index] - self->pictures[1][index] : 0.0;
                squares += isnan(difference) ? 1.0 : difference * difference;
            }
            total += squares;
            worst = fmax(worst, squares);
        }
    *whole = fmin(*whole, psnr_of(total, 4.0 * width * height));
    *worst_tile = fmin(*worst_tile, psnr_of(worst, 4.0 * TILE * TILE));
}

static bool draw(const examination *self, plait_engine *engine, bool is_pipelined, plait_frame *frame, float *picture,
                 plait_error *error)
{
    plait_frame_desc desc = {self->views, 2, self->given->time, .pipelined = is_pipelined};
    return plait_render(engine, &desc, frame, error) && plait_frame_read(frame, picture, error);
}

/* With every job on the display device. */
static bool draw_alone(examination *self, const char *devices, plait_format format, plait_error *error)
{
    plait_frame frame;
    plait_engine *engine =
        plait_engine_create(&(plait_engine_desc){self->scene, devices, "frames", format, printed_notes}, error);
    bool done = engine && draw(self, engine, false, &frame, self->pictures[0], error);
    plait_engine_destroy(engine);
    return done;
}

static bool run_trial(examination *self, const char *devices, const trial *next, plait_error *error)
{
    plait_engine_desc desc = {self->scene,
                              devices,
                              next->split,
                              next->format,
                              printed_notes,
                              .tuning = next->tuning,
                              .cluster = self->given->engine.cluster};
    plait_engine *engine = draw_alone(self, devices, next->format, error) ? plait_engine_create(&desc, error) : NULL;
    plait_frame frame = {0};
    double whole = INFINITY;
    double worst_tile = INFINITY;
    bool done = engine != NULL;
    for (int number = 0; done && number < FRAME_COUNT; number++) {
        done = draw(self, engine, next->is_pipelined, &frame, self->pictures[1], error);
        compare(self, &whole, &worst_tile);
    }
    bool agrees = whole >= LEAST_PSNR && worst_tile >= LEAST_TILE_PSNR;
    for (int index = 0; done && index < frame.device_count; index++) {
        agrees &= !frame.devices[index].dropped;
        if (next == trials && index == 0)
            printf("%s displays\n", frame.devices[0].name);
        else if (next == trials)
            printf("  %s, link: %s\n", frame.devices[index].name, frame.devices[index].link);
    }
    if (done)
        printf("  %-18s %-5s %5.1f dB, the worst tile %5.1f\n", next->name, agrees ? "ok" : "WRONG", whole, worst_tile);
    self->mismatch_count += !agrees;
    plait_engine_destroy(engine);
    return done || fail_in(error, "%s", next->name);
}

static bool run_trials(examination *self, const char *devices, plait_error *error)
{
    for (size_t index = 0; index < sizeof trials / sizeof *trials; index++)
        if (!run_trial(self, devices, &trials[index], error))
            return false;
    return true;
}

/* Each GPU takes a turn as the display, so that every pair is tried both ways. One device is split in two. */
static bool try_every_display(examination *self, plait_error *error)
{
    static plait_device_info devices[PLAIT_MAX_DEVICES];
    char list[PLAIT_MAX_DEVICES * sizeof devices->name];
    int gpu_count = plait_list_devices(devices, PLAIT_MAX_DEVICES, &printed_notes) - 1;
    if (gpu_count < 2) {
        snprintf(list, sizeof list, "%s/2", devices[gpu_count].name);
        return run_trials(self, list, error);
    }
    for (int first = 0; first < gpu_count; first++) {
        size_t length = 0;
        for (int step = 0; step < gpu_count; step++)
            length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", step ? "," : "",
                                       devices[1 + (first + step) % gpu_count].name);
        if (!run_trials(self, list, error))
            return false;
    }
    return true;
}

static bool run(const options *given, plait_error *error)
{
    examination self = {given, load_inputs(given, error)};
    if (!self.scene)
        return false;
    bool is_sized = given->given & OPTION_SIZE;
    plait_scene_views(self.scene, is_sized ? given->width : DEFAULT_SIZE, is_sized ? given->height : DEFAULT_SIZE, 2,
                      self.views);
    for (int index = 0; index < 2; index++)
        self.pictures[index] =
            calloc(2 * (size_t)self.views[0].width * (size_t)self.views[0].height, 5 * sizeof(float));
    bool done =
        ((self.pictures[0] && self.pictures[1]) || fail(error, "out of memory")) &&
        (given->engine.devices ? run_trials(&self, given->engine.devices, error) : try_every_display(&self, error));
    free(self.pictures[0]);
    free(self.pictures[1]);
    plait_scene_destroy(self.scene);
    fflush(stdout);
    return done && (self.mismatch_count == 0 ||
                    fail(error, "%d of the pictures differ from those of one device", self.mismatch_count));
}

const command selftest_command = {
    .name = "selftest",
    .arguments = "[INPUT...]",
    .summary = "check that this machine's GPUs together draw what one does",
    .options = OPTION_DEVICES | OPTION_SIZE | OPTION_TIME | OPTION_PLUGINS,
    .most_inputs = INT_MAX,
    .run = run,
};
