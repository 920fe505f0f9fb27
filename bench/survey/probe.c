/* One job through the public C interface, as probe.py does it through Python's:
 *
 *     survey_probe FILE                                           loads it
 *     survey_probe DEVICES WIDTH HEIGHT FRAMES OUTPUT INPUT...    draws and writes frames, then times warm ones
 *
 * An output that ends in .json is a trace. Several inputs are layers to composite, in floats. */
#include "stopwatch.h"

#include <plait/plait.h>

#include <stdlib.h>
#include <string.h>

#define FPS 30.0
#define WARM_MS 200.0

enum {
    FIRST_INPUT = 6,
    MOST_WARM_FRAMES = 50,
};

typedef struct job {
    plait_scene *scene;
    plait_engine *engine;
    plait_view view;
    int frame_count;
    plait_frame frame;
    plait_error error;
} job;

static bool draw(job *self, int number)
{
    plait_frame_desc desc = {.views = &self->view, .view_count = 1, .time = number / FPS};
    return plait_render(self->engine, &desc, &self->frame, &self->error);
}

static bool record(job *self, const char *path)
{
    duration writing = {0};
    duration start = now();
    plait_film_desc desc = {path, self->frame_count > 1 ? self->frame_count : 0, FPS};
    plait_trace *trace = strstr(path, ".json") ? plait_trace_open(path, &self->error) : NULL;
    plait_film *film = trace ? NULL : plait_film_open(&desc, &self->error);
    bool done = trace || film;
    for (int number = 0; done && number < self->frame_count; number++) {
        add_time_since(start, &writing);
        done = draw(self, number);
        start = now();
        if (done && trace)
            plait_trace_add(trace, &self->frame);
        done = done && (trace || plait_film_add(film, &self->frame, &self->error));
    }
    done = plait_film_close(film, done, &self->error) && plait_trace_close(trace, done, &self->error) && done;
    add_time_since(start, &writing);
    report("write", writing);
    return done;
}

/* Reports the quickest, and the time of all, which is no part of a cold start. */
static bool time_warm_frames(job *self)
{
    duration all = {0};
    duration best = {0};
    for (int count = 0; count < MOST_WARM_FRAMES && all.wall_ms < WARM_MS; count++) {
        duration one = {0};
        duration start = now();
        if (!draw(self, self->frame_count + count))
            return false;
        add_time_since(start, &one);
        add_time_since(start, &all);
        best = count == 0 || one.wall_ms < best.wall_ms ? one : best;
    }
    report("frame", best);
    report("extra", all);
    return true;
}

static bool load(job *self, char **paths, int count)
{
    duration loading = {0};
    duration start = now();
    self->scene = plait_scene_create(&(plait_scene_desc){.plugins = true}, &self->error);
    bool done = self->scene != NULL;
    for (int index = 0; done && index < count; index++)
        done = plait_scene_add_file(self->scene, paths[index], &self->error);
    add_time_since(start, &loading);
    report("load", loading);
    return done;
}

static bool render(job *self, char **arguments, int input_count)
{
    int numbers[3];
    for (int index = 0; index < 3; index++)
        numbers[index] = (int)strtol(arguments[2 + index], NULL, 10);
    self->frame_count = numbers[2];
    if (!load(self, arguments + FIRST_INPUT, input_count))
        return false;
    /* The formats that the command line picks. */
    plait_format format = input_count > 1                ? PLAIT_FORMAT_FLOAT
                          : strstr(arguments[5], ".exr") ? PLAIT_FORMAT_HALF
                                                         : PLAIT_FORMAT_BYTE;
    self->engine = plait_engine_create(&(plait_engine_desc){self->scene, arguments[1], .format = format}, &self->error);
    plait_scene_views(self->scene, numbers[0], numbers[1], 1, &self->view);
    return self->engine && record(self, arguments[5]) && time_warm_frames(self);
}

int main(int count, char **arguments)
{
    job self = {.error = {"usage: survey_probe FILE, or survey_probe DEVICES WIDTH HEIGHT FRAMES OUTPUT INPUT..."}};
    bool done = count == 2 ? load(&self, arguments + 1, 1)
                           : count >= FIRST_INPUT && render(&self, arguments, count - FIRST_INPUT);
    if (!done)
        fprintf(stderr, "%s\n", self.error.message);
    plait_engine_destroy(self.engine);
    plait_scene_destroy(self.scene);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
