/* A scene of ray-traced elements on one device, outside any engine, for tests and benchmarks to send rays through. */
#pragma once

#include "renderers/raytrace/ray_walk.h"

#include "renderers/raytrace/ray_batch.h"

#include <time.h>

typedef enum ray_way_kind {
    RAYS_AS_DRAWN, /* by the renderer's own code */
    RAYS_WALKED,   /* by ray_trace with a stack of 0, 1, 3 or KD_MOST_DEPTH, counting */
    RAYS_TIMED,    /* by the GPU's kernels for a plain scene's nearest hits, with such a stack */
    RAYS_BRUTE,    /* against every triangle */
} ray_way_kind;

typedef struct ray_way {
    ray_way_kind kind;
    ray_grouping grouping;
    bool any_hit;
    int stack_size;
} ray_way;

typedef struct ray_totals {
    unsigned long long nodes;
    unsigned long long triangles;
    unsigned long long warp_steps;
} ray_totals;

typedef struct ray_stage {
    struct device_list *devices;
    const struct device *own;
    const plait_device *seen; /* as a renderer sees it */
    plait_simd simd;
    ray_scene scene;
    void *workspace;
    plait_element *elements;
    int element_count;
    uint32_t *triangle_counts; /* of each instance, on the device */
    ray_totals totals;         /* of the last trace that counted */
    double least_ms;           /* of the last trace's repeats */
    double least_cpu_ms;       /* the same on a CPU, by process_cpu_ms */
} ray_stage;

/* Of all threads together. */
static inline double process_cpu_ms(void)
{
    return 1e3 * (double)clock() / CLOCKS_PER_SEC;
}

typedef struct ray_list {
    ray_query *rays; /* to free */
    uint32_t count;
} ray_list;

#ifdef __cplusplus
extern "C" {
#endif

/* These end the program if they fail. The device stays entered until the stage is closed. */
void ray_stage_open(ray_stage *stage, plait_scene *scene, const char *device_name, double time);
void ray_stage_close(ray_stage *stage);
/* Returns the hits, to free. */
ray_hit *ray_stage_trace(ray_stage *stage, ray_list list, ray_way way, int repeats);

/* The rest take a stage on the CPU. */

/* In the world, with their numbers as tags. Free them. */
ray_triangle *ray_stage_triangles(const ray_stage *stage, size_t *count);
/* In turn: at random, along an axis, inside a plane of the kd-tree, at an edge, and at a vertex. */
ray_list ray_stage_hard_rays(const ray_stage *stage, uint32_t count);
#define RAY_HARD_KINDS 5
/* In packets of pixels, from the scene's camera. */
ray_list ray_camera_rays(const plait_scene *scene, int size);
/* From each hit, by the cosine; or towards `sun` if that is given. Those that missed are left out. */
ray_list ray_stage_bounce(const ray_stage *stage, ray_list list, const ray_hit *hits, const float *sun);

/* Where a ray crosses a triangle's plane, in double precision. */
typedef struct ray_crossing {
    double distance;
    double inside; /* how far the ray passes from the nearest edge; negative outside */
    double cosine;
} ray_crossing;

ray_crossing ray_cross_exactly(const ray_query *world, const ray_triangle *triangle);

/* On the GPU's stream. */
void ray_stage_launch(const ray_stage *stage, const ray_batch *batch, uint32_t *cursor, ray_way way,
                      ray_totals *totals);

#ifdef __cplusplus
}
#endif

/* Within 1e-5, or that share of a distance above 1. */
PLAIT_INLINE bool ray_hits_agree(ray_hit a, ray_hit b)
{
    if (a.number == RAY_NO_HIT || b.number == RAY_NO_HIT)
        return a.number == b.number;
    return fabsf(a.distance - b.distance) <= 1e-5f * plait_max(b.distance, 1.0f);
}

PLAIT_INLINE ray_hit ray_trace_brutely(const ray_scene *scene, const ray_query *world, const uint32_t *triangle_counts)
{
    const ray_method method = {0, false, false, false};
    ray_hit hit = ray_no_hit(world);
    for (uint32_t index = 0; 2 * index < scene->box_count; index++) {
        const ray_instance *instance = &scene->instances[index];
        const ray_visit visit = ray_visit_of(scene, instance, world);
        for (uint32_t next = 0; next < triangle_counts[index]; next++) {
            const wide_leaf *leaf = instance->nodes ? NULL : &instance->wide_leaves[next / WIDE];
            vector3 rows[3];
            for (int axis = 0; axis < 3; axis++)
                rows[axis] = leaf ? wide_leaf_row(leaf, visit.shear.axes[axis], (int)(next % WIDE))
                                  : instance->triangles[next].rows[visit.shear.axes[axis]].corners;
            uint32_t tag = leaf ? leaf->tags[next % WIDE] : instance->triangles[next].rows[0].tag;
            ray_offer(scene, instance, world, method,
                      ray_triangle_distance(&visit.shear, visit.traits, rows[0], rows[1], rows[2], tag), tag, &hit);
        }
    }
    return hit;
}

/* Give the stack's size as a constant. */
PLAIT_INLINE ray_hit ray_trace_counting(const ray_scene *scene, const ray_query *world, int stack_size, bool any_hit,
                                        bool packet, ray_counts *counts)
{
    const ray_method method = {stack_size, any_hit, packet, false};
    kd_span stack[KD_MOST_DEPTH];
    stack[0] = stack[1] = stack[2] = kd_span_if(false, 0, 0.0f, 0.0f); /* gcc can't see that pops follow pushes */
    return ray_trace(scene, world, method, stack, counts);
}
