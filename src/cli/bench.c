#include "base/clock.h"
#include "cli/bench_results.h"

#include <limits.h>
#include <math.h>

#define HEADSET_FPS 72.0
#define WARM_UP_MS 1000.0
#define DEFAULT_LENGTH_MS 3000.0
/* With the governor, a scene that gives nothing new for this long never will. */
#define GIVE_UP_MS 120000.0
#define BEST_PSNR 99.0

enum {
    LEAST_WARM_UP_FRAMES = 5,
    MOST_WARM_UP_FRAMES = 30,
    LEAST_FRAMES = 10,
    MOST_DEFAULT_FRAMES = 500,
};

typedef struct bench {
    const options *given;
    session work;
    int number;
    double next_ms; /* when the display would next want a frame */
    plait_view views[2];
    plait_frame_desc desc;
    bench_results sums;
} bench;

/* A path plays there and back, so that it never jumps. A data set's cameras take a frame each. */
static double path_share(const bench *self, double seconds)
{
    double length = plait_path_seconds(self->work.path);
    double laps =
        length > 0.0 ? seconds / length : (self->number - 1) / fmax(plait_path_count(self->work.path) - 1, 1.0);
    return 1.0 - fabs(1.0 - fmod(laps, 2.0));
}

static bool render_step(bench *self, plait_error *error)
{
    const options *given = self->given;
    double budget_ms = given->fps > 0.0 ? 1e3 / given->fps : 0.0;
    double seconds = self->number++ / (given->fps > 0.0 ? given->fps : HEADSET_FPS);
    memcpy(self->views, self->work.views, sizeof self->views);
    if (self->work.path)
        plait_path_views(self->work.path, path_share(self, seconds), given->width, given->height, self->work.view_count,
                         self->views);
    else if (!(given->given & OPTION_STILL))
        plait_views_sway(self->views, self->work.view_count, seconds);
    sleep_until_ms(self->next_ms);
    self->next_ms = fmax(self->next_ms, clock_ms() - 0.25 * budget_ms) + budget_ms;
    self->desc = (plait_frame_desc){.views = self->views, .time = seconds, .budget_ms = budget_ms, .pipelined = true};
    if (!session_render(&self->work, given, self->desc, &self->sums.last, error))
        return false;
    /* A viewer would go on, but times without a layer mean nothing. */
    for (int layer = 0; layer < self->sums.last.layer_count; layer++)
        if (self->sums.last.layers[layer].failure)
            return fail(error, "%s", self->sums.last.layers[layer].failure);
    return true;
}

static bool render_fresh(bench *self, plait_error *error)
{
    for (double start_ms = clock_ms(); clock_ms() - start_ms < GIVE_UP_MS;) {
        if (!render_step(self, error))
            return false;
        self->sums.shown_count++;
        bool overran = self->desc.budget_ms > 0.0 && self->sums.last.frame_ms > self->desc.budget_ms;
        self->sums.late_count += self->sums.last.late || overran;
        if (self->sums.last.fresh)
            return true;
    }
    return fail(error, "no frame was rendered in %.0f seconds", GIVE_UP_MS / 1e3);
}

/* Loading, then teaching the planner and the governor. Returns a typical frame's time. */
static bool warm_up(bench *self, double *typical_ms, plait_error *error)
{
    double start_ms = INFINITY;
    for (int count = 0;
         count < LEAST_WARM_UP_FRAMES || (count < MOST_WARM_UP_FRAMES && clock_ms() - start_ms < WARM_UP_MS); count++) {
        if (!render_fresh(self, error))
            return false;
        start_ms = count == 0 ? clock_ms() : start_ms;
    }
    *typical_ms = self->sums.last.latency_ms;
    self->sums.shown_count = self->sums.late_count = 0;
    self->sums.first_update_counts = calloc((size_t)self->sums.last.layer_count + 1, sizeof(uint64_t));
    if (!self->sums.first_update_counts)
        return fail(error, "out of memory");
    for (int layer = 0; layer < self->sums.last.layer_count; layer++)
        self->sums.first_update_counts[layer] = self->sums.last.layers[layer].update_count;
    return true;
}

/* A child process's time counts as its host's. */
static double imbalance(const plait_frame *frame)
{
    double host_ms[PLAIT_MAX_DEVICES] = {0};
    double busiest_ms = 0.0;
    double total_ms = 0.0;
    for (const plait_device_report *device = frame->devices; device < frame->devices + frame->device_count; device++) {
        host_ms[device->host] += device->busy_ms;
        total_ms += device->busy_ms;
        busiest_ms = fmax(busiest_ms, host_ms[device->host]);
    }
    return total_ms > 0.0 ? busiest_ms * count_hosts(frame) / total_ms : 1.0;
}

static void add_frame(bench_results *sums)
{
    const plait_frame *frame = &sums->last;
    for (int index = 0; index < frame->device_count; index++)
        sums->busy_ms[index] += frame->devices[index].busy_ms;
    sums->imbalances[sums->count] = imbalance(frame);
    sums->frame_ms[sums->count++] = frame->latency_ms;
    sums->raw_bytes += (double)frame->raw_bytes;
    sums->wire_bytes += (double)frame->wire_bytes;
    sums->settings[0] += frame->quality;
    sums->settings[1] += frame->foveation;
    sums->settings[2] += frame->resolution;
}

static bool wants_more(const options *given, const bench_results *sums)
{
    if (given->frames)
        return sums->count < given->frames;
    return sums->count < LEAST_FRAMES || (sums->count < MOST_DEFAULT_FRAMES && sums->total_ms < DEFAULT_LENGTH_MS);
}

static bool measure(bench *self, plait_error *error)
{
    bench_results *sums = &self->sums;
    double typical_ms;
    if (!warm_up(self, &typical_ms, error))
        return false;
    crowd_sums_take(&sums->crowds, self->work.scene);
    for (double start_ms = clock_ms(); wants_more(self->given, sums); sums->total_ms = clock_ms() - start_ms) {
        if (!render_fresh(self, error))
            return false;
        add_frame(sums);
        /* Stepping toward each time by a fixed share settles at the median. */
        typical_ms *= sums->last.latency_ms > typical_ms ? 1.01 : 1.0 / 1.01;
        if (!timeline_offer(&sums->typical, &sums->last, typical_ms, error))
            return false;
    }
    crowd_sums_take(&sums->crowds, self->work.scene);
    return true;
}

static float *read_frame(const plait_frame *frame, plait_error *error)
{
    float *pixels = calloc((size_t)frame->width * (size_t)frame->height, 5 * sizeof(float));
    if (pixels ? plait_frame_read(frame, pixels, error) : fail(error, "out of memory"))
        return pixels;
    free(pixels);
    return NULL;
}

/* The last frame as it was shown, against the same views at full quality. On an engine of its own, which leaves the
 * first one's reports as they are. */
static bool measure_psnr(bench *self, plait_error *error)
{
    plait_frame full;
    plait_frame_desc desc = {
        .views = self->views, .view_count = self->work.view_count, .time = self->given->time + self->desc.time};
    plait_engine_desc settings = {.scene = self->work.scene,
                                  .devices = self->sums.last.memory == PLAIT_DEVICE_CPU ? "cpu" : "auto",
                                  .format = self->given->engine.format};
    plait_engine_finish(self->work.engine);
    float *shown = read_frame(&self->sums.last, error);
    plait_engine *engine = shown ? plait_engine_create(&settings, error) : NULL;
    float *wanted = engine && plait_render(engine, &desc, &full, error) ? read_frame(&full, error) : NULL;
    size_t count = wanted ? 5 * (size_t)full.width * (size_t)full.height : 0;
    double sum = 0.0;
    for (size_t index = 0; index < count; index++)
        sum += index % 5 < 4 ? (shown[index] - wanted[index]) * (shown[index] - wanted[index]) : 0.0;
    self->sums.psnr = sum > 0.0 ? fmin(-10.0 * log10(sum / (0.8 * (double)count)), BEST_PSNR) : BEST_PSNR;
    plait_engine_destroy(engine);
    free(shown);
    free(wanted);
    return count > 0;
}

static bool run(const options *given, plait_error *error)
{
    size_t most = given->frames ? (size_t)given->frames : MOST_DEFAULT_FRAMES;
    bench self = {.given = given, .sums.frame_ms = calloc(2 * most, sizeof(double))};
    if (!self.sums.frame_ms)
        return fail(error, "out of memory");
    self.sums.imbalances = self.sums.frame_ms + most;
    options governed = *given;
    governed.adaptive = given->fps > 0.0;
    bool done = session_open(&self.work, &governed, error) && measure(&self, error) &&
                (given->fps == 0.0 || measure_psnr(&self, error));
    if (done)
        print_bench_results(given, &self.sums);
    free(self.sums.frame_ms);
    free(self.sums.typical.spans);
    free(self.sums.first_update_counts);
    return session_close(&self.work, done, error);
}

const command bench_command = {
    .name = "bench",
    .arguments = "INPUT... [--json]",
    .summary = "time frames, with the camera swaying like a seated head",
    .options = OPTIONS_FOR_RENDERING | OPTION_UP | OPTION_FRAMES | OPTION_FPS | OPTION_STILL | OPTION_CAMERAS |
               OPTION_QUALITY | OPTION_JSON,
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = run,
};
