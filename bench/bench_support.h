/* What the benchmarks in C share. */
#pragma once

#include "base/clock.h"
#include "base/compare.h"
#include "base/memory.h"
#include "synthetic/synthetic.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef PLAIT_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

#define HEADSET_FPS 72.0

static inline void require(bool done, const plait_error *error)
{
    if (done)
        return;
    fprintf(stderr, "%s\n", error->message);
    exit(1);
}

typedef struct summary {
    float mean;
    float median;
    float p99;
} summary;

/* Sorts them. */
static inline summary summarise(float *values, int count)
{
    summary result = {0};
    qsort(values, (size_t)count, sizeof *values, compare_floats);
    for (int index = 0; index < count; index++)
        result.mean += values[index] / (float)count;
    result.median = values[count / 2];
    result.p99 = values[(count * 99 + 99) / 100 - 1];
    return result;
}

static inline plait_scene *load_scene(const char *path, bool adaptive)
{
    plait_error error;
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){.adaptive = adaptive}, &error);
    require(scene && (!path || plait_scene_add_file(scene, path, &error)), &error);
    return scene;
}

static inline void add_synthetic(plait_scene *scene, const char *name, synthetic *settings, plait_placement placement)
{
    plait_error error;
    plait_renderer renderer = synthetic_renderer(name, settings);
    plait_scene_add_renderer(scene, &renderer, NULL);
    require(plait_scene_add(scene, &(plait_element_desc){.renderer = name, .placement = placement}, &error) >= 0,
            &error);
}

/* Seen from inside, so that it fills the view. */
static inline plait_scene *filled_view(synthetic *settings)
{
    plait_error error;
    plait_scene *scene = load_scene(NULL, false);
    add_synthetic(scene, "load", settings, (plait_placement){.scale = {5.0f, 5.0f, 5.0f}});
    require(plait_scene_set_camera(scene, &(plait_camera_desc){.look_at = {0.0f, 0.0f, -1.0f}}, &error), &error);
    return scene;
}

/* A stereo pair under a swaying head, paced like a display if there is a budget. */
typedef struct viewing {
    plait_engine *engine;
    plait_view views[2];
    int number;
    double next_ms;
    plait_frame frame;
} viewing;

static inline viewing start_viewing(plait_engine_desc desc, int size)
{
    plait_error error;
    viewing self = {.engine = plait_engine_create(&desc, &error)};
    require(self.engine, &error);
    plait_scene_views(desc.scene, size, size, 2, self.views);
    return self;
}

static inline const plait_frame *next_frame(viewing *self, double budget_ms)
{
    plait_error error;
    plait_view views[2] = {self->views[0], self->views[1]};
    double seconds = self->number++ / HEADSET_FPS;
    plait_views_sway(views, 2, seconds);
    sleep_until_ms(self->next_ms);
    self->next_ms = fmax(self->next_ms, clock_ms() - 0.25 * budget_ms) + budget_ms;
    plait_frame_desc desc = {views, 2, seconds, .budget_ms = budget_ms};
    require(plait_render(self->engine, &desc, &self->frame, &error), &error);
    return &self->frame;
}

static inline float imbalance(const plait_frame *frame)
{
    double total_ms = 0.0;
    double most_ms = 0.0;
    for (int index = 0; index < frame->device_count; index++) {
        total_ms += frame->devices[index].busy_ms;
        most_ms = fmax(most_ms, frame->devices[index].busy_ms);
    }
    return (float)(most_ms * frame->device_count / total_ms);
}

typedef struct measurement {
    summary frame_ms;
    summary imbalance; /* the slowest device's rendering over the mean of all */
    summary engine_ms; /* the frame, less that slowest rendering */
    double wire_bytes;
} measurement;

static inline measurement measure(plait_engine_desc desc, int size, int warm_up_count, int count)
{
    plait_error error;
    viewing run = start_viewing(desc, size);
    float *samples = allocate(3 * (size_t)count, sizeof *samples, &error);
    require(samples, &error);
    float *lists[3] = {samples, samples + count, samples + 2 * (size_t)count};
    measurement result = {0};
    for (int number = -warm_up_count; number < count; number++) {
        const plait_frame *frame = next_frame(&run, 0.0);
        if (number < 0)
            continue;
        lists[0][number] = lists[2][number] = (float)frame->frame_ms;
        lists[1][number] = imbalance(frame);
        for (int index = 0; index < frame->device_count; index++)
            lists[2][number] = fminf(lists[2][number], (float)(frame->frame_ms - frame->devices[index].busy_ms));
        result.wire_bytes += (double)frame->wire_bytes / count;
    }
    result.frame_ms = summarise(lists[0], count);
    result.imbalance = summarise(lists[1], count);
    result.engine_ms = summarise(lists[2], count);
    free(samples);
    plait_engine_destroy(run.engine);
    return result;
}

static inline bool starts_with_gpu(const char *devices)
{
    return strncmp(devices, "cuda", 4) == 0;
}

/* By all processes, on the first GPU. */
static inline size_t gpu_bytes_in_use(const char *devices)
{
    size_t unused = 0;
    size_t all = 0;
#ifdef PLAIT_HAS_CUDA
    if (starts_with_gpu(devices))
        cudaMemGetInfo(&unused, &all);
#endif
    (void)devices;
    return all - unused;
}
