#include "cli/cli.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define HEADSET_FPS 72.0
#define WARM_UP_MS 1000.0
#define DEFAULT_LENGTH_MS 3000.0

enum {
    LEAST_WARM_UP_FRAMES = 3,
    MOST_WARM_UP_FRAMES = 30,
    LEAST_FRAMES = 10,
    MOST_DEFAULT_FRAMES = 500,
};

typedef struct results {
    double *frame_ms;
    int count;
    double total_ms;
    double raw_bytes;
    double wire_bytes;
    double busy_ms[PLAIT_MAX_DEVICES];
    plait_frame last;
} results;

static bool render_step(const session *work, const options *given, int number, plait_frame *frame, plait_error *error)
{
    double seconds = number / HEADSET_FPS;
    plait_view views[2];
    memcpy(views, work->views, sizeof views);
    if (!(given->given & OPTION_STILL))
        plait_views_sway(views, work->view_count, seconds);
    plait_frame_desc desc = {.views = views,
                             .view_count = work->view_count,
                             .time = given->time + seconds,
                             .quality = (float)given->quality};
    return plait_render(work->engine, &desc, frame, error);
}

static bool wants_more(const options *given, const results *sums)
{
    if (given->frames)
        return sums->count < given->frames;
    return sums->count < LEAST_FRAMES || (sums->count < MOST_DEFAULT_FRAMES && sums->total_ms < DEFAULT_LENGTH_MS);
}

static bool measure(const session *work, const options *given, results *sums, plait_error *error)
{
    const plait_frame *frame = &sums->last;
    int number = 0;
    for (double spent_ms = 0.0;
         number < LEAST_WARM_UP_FRAMES || (number < MOST_WARM_UP_FRAMES && spent_ms < WARM_UP_MS);
         spent_ms += number > 1 ? frame->frame_ms : 0.0)
        if (!render_step(work, given, number++, &sums->last, error))
            return false;
    while (wants_more(given, sums)) {
        if (!render_step(work, given, number++, &sums->last, error))
            return false;
        sums->frame_ms[sums->count++] = frame->frame_ms;
        sums->total_ms += frame->frame_ms;
        sums->raw_bytes += (double)frame->raw_bytes;
        sums->wire_bytes += (double)frame->wire_bytes;
        for (int index = 0; index < frame->device_count; index++)
            sums->busy_ms[index] += frame->devices[index].busy_ms;
    }
    return true;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double percentile_ms(const results *sums, int percent)
{
    return sums->frame_ms[((long)sums->count * percent + 99) / 100 - 1];
}

static void report(const options *given, const results *sums)
{
    double count = sums->count;
    double fps = 1e3 * count / sums->total_ms;
    const plait_device_report *devices = sums->last.devices;
    if (!(given->given & OPTION_JSON)) {
        printf("%d frames: median %.3f ms, 99th percentile %.3f ms, %.1f FPS\n", sums->count, percentile_ms(sums, 50),
               percentile_ms(sums, 99), fps);
        printf("layers: %.1f MB raw, %.1f MB over links\n", sums->raw_bytes / count / 1e6,
               sums->wire_bytes / count / 1e6);
        for (int index = 0; index < sums->last.device_count; index++)
            printf("  %-10s busy %.3f ms\n", devices[index].name, sums->busy_ms[index] / count);
        return;
    }
    json_t *list = json_array();
    for (int index = 0; index < sums->last.device_count; index++)
        json_array_append_new(list, json_pack("{ss sf ss}", "name", devices[index].name, "busy_ms",
                                              sums->busy_ms[index] / count, "link", devices[index].link));
    print_json(json_pack("{si s{sf sf} sf sI sI so}", "frames", sums->count, "frame_ms", "median",
                         percentile_ms(sums, 50), "p99", percentile_ms(sums, 99), "fps", fps, "raw_bytes",
                         (json_int_t)(sums->raw_bytes / count), "wire_bytes", (json_int_t)(sums->wire_bytes / count),
                         "devices", list));
}

static bool run(const options *given, plait_error *error)
{
    results sums = {.frame_ms = calloc(given->frames ? (size_t)given->frames : MOST_DEFAULT_FRAMES, sizeof(double))};
    if (!sums.frame_ms)
        return fail(error, "out of memory");
    session work;
    bool done = session_open(&work, given, error) && measure(&work, given, &sums, error);
    if (done) {
        qsort(sums.frame_ms, (size_t)sums.count, sizeof(double), compare_times);
        report(given, &sums);
    }
    session_close(&work);
    free(sums.frame_ms);
    return done;
}

const command bench_command = {
    .name = "bench",
    .arguments = "INPUT... [--json]",
    .summary = "time frames, with the camera swaying like a seated head",
    .options = OPTIONS_FOR_RENDERING | OPTION_FRAMES | OPTION_STILL | OPTION_QUALITY | OPTION_JSON,
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = run,
};
