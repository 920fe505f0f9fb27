/* The size of a point cloud's dots. It follows the median distance from a few points to their nearest neighbours,
 * which takes one pass, holds for surfaces as for volumes, and ignores strays. */
#include "formats/splat_ply.h"

#include <stdlib.h>

#define PROBE_COUNT 64
#define GOLDEN_RATIO 0.6180339887498949
/* Dots on a grid then just close up. */
#define SCALE_PER_SPACING 0.5f
/* For points that all coincide. */
#define LONE_SCALE 0.01f

static int compare_floats(const void *first, const void *second)
{
    float a = *(const float *)first;
    float b = *(const float *)second;
    return (a > b) - (a < b);
}

static float median_spacing(const splat_cloud *cloud)
{
    float probes[3][PROBE_COUNT];
    float nearest_squared[PROBE_COUNT];
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        /* An irrational step can't fall in with the rows of a scan. */
        size_t index = (size_t)(fmod(probe * GOLDEN_RATIO, 1.0) * (double)cloud->count);
        for (int axis = 0; axis < 3; axis++)
            probes[axis][probe] = cloud->splats[index].position[axis];
        nearest_squared[probe] = INFINITY;
    }
    for (size_t index = 0; index < cloud->count; index++) {
        const float *point = cloud->splats[index].position;
        for (int probe = 0; probe < PROBE_COUNT; probe++) {
            float x = probes[0][probe] - point[0];
            float y = probes[1][probe] - point[1];
            float z = probes[2][probe] - point[2];
            float squared = x * x + y * y + z * z;
            nearest_squared[probe] = plait_min(squared > 0.0f ? squared : INFINITY, nearest_squared[probe]);
        }
    }
    qsort(nearest_squared, PROBE_COUNT, sizeof(float), compare_floats);
    return sqrtf(nearest_squared[PROBE_COUNT / 2]);
}

void splat_size_points(splat_cloud *cloud)
{
    if (cloud->count == 0)
        return;
    float spacing = median_spacing(cloud);
    float scale = isfinite(spacing) ? SCALE_PER_SPACING * spacing : LONE_SCALE;
    for (size_t index = 0; index < cloud->count; index++)
        for (int axis = 0; axis < 3; axis++)
            cloud->splats[index].scale[axis] = scale;
}
