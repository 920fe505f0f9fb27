/* Tracing many rays at once, on either kind of device. */
#pragma once

#include "base/simd.h"
#include "renderers/raytrace/ray_scene.h"

#define RAY_PACKET 32 /* rays that follow each other in a batch, such as 8 x 4 pixels */

/* Light that a pixel gets if nothing stops a ray. */
typedef struct RAY_ALIGNED(16) ray_gift {
    vector3 light;
    uint32_t pixel;
} ray_gift;

typedef enum ray_grouping {
    RAYS_SCATTERED,
    RAYS_ALIKE,      /* each RAY_PACKET of them are, but every ray walks alone */
    RAYS_IN_PACKETS, /* those walk as one */
} ray_grouping;

typedef struct ray_batch {
    const ray_query *rays; /* one whose `far` is 0 hits nothing */
    ray_hit *hits;
    uint32_t count;
    ray_grouping grouping;
    bool any_hit;
} ray_batch;

#ifdef __cplusplus
extern "C" {
#endif

/* On the caller's thread. */
void ray_batch_trace(const ray_scene *scene, const ray_batch *batch, plait_simd simd);

SIMD_DECLARE(void, ray_trace_packets, const ray_scene *scene, const ray_batch *batch);
SIMD_DECLARE(void, ray_trace_singles, const ray_scene *scene, const ray_batch *batch);

/* What a batch on the GPU has besides. The pointers are to its memory. */
typedef struct ray_launch {
    uint32_t *cursor;      /* zero, for warps to take scattered rays by */
    const uint32_t *count; /* NULL, or how many there are, with the batch's own as a limit */
    const ray_gift *gifts; /* NULL, or in place of hits: each is added to `planes` if its ray hits nothing */
    float *planes;
    size_t plane;
} ray_launch;

/* Only enqueues. */
bool ray_batch_launch(const ray_scene *scene, const ray_batch *batch, const ray_launch *launch,
                      const plait_device *device, plait_error *error);

#ifdef __cplusplus
}
#endif

/* On the GPU several rays may add to a pixel at once. */
PLAIT_INLINE void ray_add_to(float *sum, float value)
{
#ifdef __CUDA_ARCH__
    atomicAdd(sum, value);
#else
    *sum += value;
#endif
}

PLAIT_INLINE void ray_give(float *planes, size_t plane, ray_gift gift)
{
    ray_add_to(planes + gift.pixel, gift.light.x);
    ray_add_to(planes + plane + gift.pixel, gift.light.y);
    ray_add_to(planes + 2 * plane + gift.pixel, gift.light.z);
}
