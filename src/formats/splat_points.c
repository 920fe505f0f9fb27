/* The size of a point cloud's dots. It follows the median distance from a few points to their nearest neighbours,
 * which takes one pass, holds for surfaces as for volumes, and ignores strays. */
#include "base/compare.h"
#include "base/parallel_range.h"
#include "formats/splat_ply.h"

#include <stdlib.h>

#define PROBE_COUNT 64
#define TASKS 64
#define GOLDEN_RATIO 0.6180339887498949
/* Dots on a grid then just close up. */
#define SCALE_PER_SPACING 0.5f
/* For points that all coincide. */
#define LONE_SCALE 0.01f

typedef struct sizing {
    splat *splats;
    float probes[3][PROBE_COUNT];
    float nearest_squared[TASKS][PROBE_COUNT];
    size_t task_points;
    float scale;
} sizing;

static void find_nearest(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    sizing *work = context;
    float nearest_squared[PROBE_COUNT];
    for (int probe = 0; probe < PROBE_COUNT; probe++)
        nearest_squared[probe] = INFINITY;
    for (size_t index = first; index < end; index++) {
        const float *point = work->splats[index].position;
        for (int probe = 0; probe < PROBE_COUNT; probe++) {
            float x = work->probes[0][probe] - point[0];
            float y = work->probes[1][probe] - point[1];
            float z = work->probes[2][probe] - point[2];
            float squared = x * x + y * y + z * z;
            nearest_squared[probe] = plait_min(squared > 0.0f ? squared : INFINITY, nearest_squared[probe]);
        }
    }
    memcpy(work->nearest_squared[first / work->task_points], nearest_squared, sizeof nearest_squared);
}

static float median_spacing(sizing *work, size_t count, const plait_threads *threads)
{
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        /* An irrational step can't fall in with the rows of a scan. */
        size_t index = (size_t)(fmod(probe * GOLDEN_RATIO, 1.0) * (double)count);
        for (int axis = 0; axis < 3; axis++)
            work->probes[axis][probe] = work->splats[index].position[axis];
    }
    parallel_range(threads, count, work->task_points, find_nearest, work);
    float *nearest_squared = work->nearest_squared[0];
    for (size_t task = 1; task * work->task_points < count; task++)
        for (int probe = 0; probe < PROBE_COUNT; probe++)
            nearest_squared[probe] = plait_min(work->nearest_squared[task][probe], nearest_squared[probe]);
    qsort(nearest_squared, PROBE_COUNT, sizeof(float), compare_floats);
    return sqrtf(nearest_squared[PROBE_COUNT / 2]);
}

static void set_scales(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const sizing *work = context;
    for (size_t index = first; index < end; index++)
        for (int axis = 0; axis < 3; axis++)
            work->splats[index].scale[axis] = work->scale;
}

void splat_size_points(splat_cloud *cloud, const plait_threads *threads)
{
    if (cloud->count == 0)
        return;
    sizing work = {cloud->splats, .task_points = cloud->count / TASKS + 1};
    float spacing = median_spacing(&work, cloud->count, threads);
    work.scale = isfinite(spacing) ? SCALE_PER_SPACING * spacing : LONE_SCALE;
    parallel_range(threads, cloud->count, work.task_points, set_scales, &work);
}
