#include "rays/ray_stage.h"

#include "base/clock.h"
#include "device/device_list.h"
#include "renderers/raytrace/raytrace_layer.h"
#include "renderers/raytrace/raytrace_renderer.h"
#include "scene/scene.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RAYS_PER_TASK = 1024,
};

static void insist(bool done, const plait_error *error)
{
    if (done)
        return;
    fprintf(stderr, "%s\n", error->message);
    abort();
}

static void *copy_in(const device *own, const void *host, size_t bytes)
{
    plait_error error;
    void *memory = own->backend->allocate(bytes + 1, &error);
    insist(memory && device_copy_now(own, memory, host, bytes, &error), &error);
    return memory;
}

static uint32_t count_triangles(const ray_stage *stage, const ray_instance *instance)
{
    const raytrace_workspace *work = stage->workspace;
    for (size_t index = 0; index < work->fits.count; index++)
        if (work->fits.items[index].leaves == instance->wide_leaves)
            return work->fits.items[index].rest.leaf_count * WIDE;
    for (const plait_element *element = stage->elements;; element++) {
        const raytrace_asset *asset = element->asset;
        for (size_t tree = 0; tree < asset->trees.count; tree++)
            if (((const raytrace_attachment *)element->attachment)->trees[tree].nodes == instance->nodes)
                return (uint32_t)asset->trees.items[tree].triangles.count;
    }
}

void ray_stage_open(ray_stage *stage, plait_scene *scene, const char *device_name, double time)
{
    plait_error error;
    *stage = (ray_stage){.element_count = (int)scene->elements.count};
    stage->elements = allocate(scene->elements.count, sizeof *stage->elements, &error);
    stage->devices = allocate(1, sizeof *stage->devices, &error);
    insist(stage->elements && stage->devices && device_list_open(device_name, NULL, stage->devices, &error), &error);
    stage->own = stage->devices->items[0];
    const plait_device *public = stage->seen = &stage->own->public;
    stage->simd = public->simd;
    insist(stage->own->backend->enter(stage->own, &error) &&
               raytrace_renderer.open(NULL, public, &stage->workspace, &error),
           &error);
    for (int index = 0; index < stage->element_count; index++) {
        plait_element *element = &stage->elements[index];
        *element = scene->elements.items[index].public;
        insist(raytrace_renderer.update(element, time, &error) &&
                   raytrace_attach(element->asset, public, &element->attachment, &error),
               &error);
    }
    const plait_job job = {
        .device = public, .elements = stage->elements, .element_count = stage->element_count, .lights = &scene->lights};
    raytrace_workspace *work = stage->workspace;
    raytrace_pass pass;
    insist(raytrace_layer_prepare(work, &job, &pass, &error), &error);
    stage->scene = pass.scene;
    uint32_t *counts = allocate(work->ordered.count, sizeof *counts, &error);
    insist(counts, &error);
    for (size_t index = 0; index < work->ordered.count; index++)
        counts[index] = count_triangles(stage, &work->ordered.items[index]);
    stage->triangle_counts = copy_in(stage->own, counts, work->ordered.count * sizeof *counts);
    free(counts);
}

void ray_stage_close(ray_stage *stage)
{
    for (int index = 0; index < stage->element_count; index++)
        raytrace_detach(&stage->own->public, stage->elements[index].attachment);
    raytrace_renderer.close(&stage->own->public, stage->workspace);
    stage->own->backend->release(stage->triangle_counts);
    stage->own->backend->leave(stage->own);
    device_list_close(stage->devices);
    free(stage->devices);
    free(stage->elements);
}

typedef struct tracing {
    ray_stage *stage;
    ray_batch batch;
    ray_way way;
} tracing;

static ray_hit trace_one(const tracing *work, const ray_query *world, ray_counts *counts)
{
    const ray_scene *scene = &work->stage->scene;
    const ray_way way = work->way;
    return way.kind == RAYS_BRUTE ? ray_trace_brutely(scene, world, work->stage->triangle_counts)
           : way.stack_size == 0  ? ray_trace_counting(scene, world, 0, way.any_hit, false, counts)
           : way.stack_size == 1  ? ray_trace_counting(scene, world, 1, way.any_hit, false, counts)
           : way.stack_size == 3  ? ray_trace_counting(scene, world, 3, way.any_hit, false, counts)
                                  : ray_trace_counting(scene, world, KD_MOST_DEPTH, way.any_hit, false, counts);
}

static void trace_some(void *context, int task, int thread)
{
    (void)thread;
    const tracing *work = context;
    ray_batch part = work->batch;
    uint32_t first = (uint32_t)task * RAYS_PER_TASK;
    part.rays += first;
    part.hits += first;
    part.count = (uint32_t)min_int((int)(part.count - first), RAYS_PER_TASK);
    if (work->way.kind == RAYS_AS_DRAWN) {
        ray_batch_trace(&work->stage->scene, &part, work->stage->simd);
        return;
    }
    ray_counts counts = {0};
    for (uint32_t index = 0; index < part.count; index++)
        part.hits[index] = trace_one(work, &part.rays[index], &counts);
    __atomic_fetch_add(&work->stage->totals.nodes, counts.nodes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&work->stage->totals.triangles, counts.triangles, __ATOMIC_RELAXED);
}

static void trace_on_gpu(tracing *work, int repeats)
{
    plait_error error;
    ray_stage *stage = work->stage;
    const device *own = stage->own;
    ray_batch batch = work->batch;
    batch.rays = copy_in(own, batch.rays, batch.count * sizeof(ray_query));
    batch.hits = copy_in(own, batch.hits, batch.count * sizeof(ray_hit));
    ray_totals *totals = own->backend->allocate(2 * sizeof *totals, &error);
    device_mark marks[2] = {{0}};
    for (int repeat = 0; repeat < repeats; repeat++) {
        insist(totals && own->backend->fill(own, totals, 0, 2 * sizeof *totals, &error) &&
                   own->backend->set_mark(own, &marks[0], &error),
               &error);
        ON_CUDA(ray_stage_launch(stage, &batch, (uint32_t *)(totals + 1), work->way, totals));
        insist(own->backend->set_mark(own, &marks[1], &error) && own->backend->finish(own, &error), &error);
        stage->least_ms = fmin(stage->least_ms, own->backend->between_marks_ms(&marks[0], &marks[1]));
    }
    insist(device_copy_now(own, work->batch.hits, batch.hits, batch.count * sizeof(ray_hit), &error) &&
               device_copy_now(own, &stage->totals, totals, sizeof *totals, &error),
           &error);
    own->backend->free_mark(&marks[0]);
    own->backend->free_mark(&marks[1]);
    own->backend->release((void *)batch.rays);
    own->backend->release(batch.hits);
    own->backend->release(totals);
}

ray_hit *ray_stage_trace(ray_stage *stage, ray_list list, ray_way way, int repeats)
{
    plait_error error;
    ray_hit *hits = allocate_bulk(list.count + 1, sizeof *hits, &error);
    insist(hits, &error);
    memset(hits, 0x55, list.count * sizeof *hits);
    tracing work = {stage, {list.rays, hits, list.count, way.grouping, way.any_hit}, way};
    stage->least_ms = stage->least_cpu_ms = INFINITY;
    if (!device_is_cpu(stage->own))
        trace_on_gpu(&work, repeats);
    for (int repeat = 0; device_is_cpu(stage->own) && repeat < repeats; repeat++) {
        stage->totals = (ray_totals){0};
        double start_cpu_ms = process_cpu_ms();
        double start_ms = clock_ms();
        plait_parallel_for(stage->own->threads, divide_up((int)list.count, RAYS_PER_TASK), trace_some, &work);
        stage->least_ms = fmin(stage->least_ms, clock_ms() - start_ms);
        stage->least_cpu_ms = fmin(stage->least_cpu_ms, process_cpu_ms() - start_cpu_ms);
    }
    return hits;
}
