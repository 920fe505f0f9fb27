/* The GPU's traversal kernels. A thread has a ray. Both are bound by
 * instructions, so by the share of a warp's lanes that are active. */
#pragma once

#include "device/warp.cuh"
#include "renderers/raytrace/ray_batch.h"
#include "renderers/raytrace/ray_walk.h"

constexpr int RAY_THREADS = 128;
constexpr int RAY_BLOCKS = 8; /* on a multiprocessor, which leaves 64 registers */
constexpr int RAY_GENERAL_BLOCKS = 5;

struct ray_work {
    ray_scene scene;
    ray_batch batch;
    ray_launch launch;
};

DEVICE_INLINE uint32_t ray_count(const ray_work &work)
{
    return work.launch.count ? min(*work.launch.count, work.batch.count) : work.batch.count;
}

template <bool ANY_HIT>
DEVICE_INLINE void ray_deliver(const ray_work &work, uint32_t index, ray_hit hit)
{
    if (!ANY_HIT || !work.launch.gifts)
        work.batch.hits[index] = hit;
    else if (hit.number == RAY_NO_HIT && hit.distance > 0.0f)
        ray_give(work.launch.planes, work.launch.plane, work.launch.gifts[index]);
}

/* A warp's rays start together. */
template <int STACK, bool ANY_HIT, bool PACKET, bool PLAIN>
static __global__ void __launch_bounds__(RAY_THREADS, PLAIN ? RAY_BLOCKS : RAY_GENERAL_BLOCKS)
    trace_in_step(const __grid_constant__ ray_work work)
{
    const uint32_t count = ray_count(work);
    for (uint32_t index = blockIdx.x * RAY_THREADS + threadIdx.x; index - lane_index() < count;
         index += gridDim.x * RAY_THREADS) {
        ray_query world = work.batch.rays[min(index, count - 1)];
        kd_span stack[STACK ? STACK : 1];
        ray_hit hit = ray_trace(&work.scene, &world, {STACK, ANY_HIT, PACKET, PLAIN}, stack, nullptr);
        if (index < count)
            ray_deliver<ANY_HIT>(work, index, hit);
    }
}

/* For a plain scene. Lanes that are done take new rays once there are REFILL of them. Each round, a lane takes up to
 * STEPS steps down and then tests up to TESTS triangles, so that none waits long for the slowest. */
template <int STACK, bool ANY_HIT>
static __global__ void __launch_bounds__(RAY_THREADS, RAY_BLOCKS) trace_refilling(const __grid_constant__ ray_work work)
{
    constexpr int REFILL = 12;
    constexpr int STEPS = 6;
    constexpr int TESTS = 2;
    constexpr ray_method method = {STACK, ANY_HIT, false, true};
    const uint32_t count = ray_count(work);
    kd_span stack[STACK ? STACK : 1];
    kd_walk walk;
    ray_visit visit;
    ray_hit hit;
    kd_node node;
    uint32_t index = UINT32_MAX;
    bool busy = false;
    for (bool more = true; more;) {
        unsigned idle = __ballot_sync(ALL_LANES, !busy);
        uint32_t first = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(work.launch.cursor, __popc(idle)) : 0, 0);
        more = first + __popc(idle) < count;
        if (!busy) {
            if (index < count)
                ray_deliver<ANY_HIT>(work, index, hit);
            index = first + __popc(idle & lanes_before());
            if (index < count) {
                const ray_query world = work.batch.rays[index];
                visit = ray_visit_of(&work.scene, &work.scene.first, &world);
                hit = ray_no_hit(&world);
                busy = kd_begin(&walk, &visit, method, hit.distance);
                node = work.scene.first.nodes[0];
            }
        }
        visit.instance = &work.scene.first;
        while (__popc(__ballot_sync(ALL_LANES, busy)) > (more ? WARP - REFILL : 0)) {
            if (!busy)
                continue;
#pragma unroll 1
            for (int step = 0; step < STEPS && (node.word & 3u) != KD_LEAF; step++) {
                kd_step(&walk, stack, &visit, method, node);
                node = work.scene.first.nodes[walk.at.node];
            }
#pragma unroll 1
            for (int test = 0; test < TESTS && (node.word & 3u) == KD_LEAF && node.word != KD_LEAF; test++) {
                kd_test_triangle(&visit, method, node.value++, &hit);
                node.word -= 4;
            }
            if (node.word == KD_LEAF) {
                float far = hit.distance;
                busy = kd_leave(&walk, stack, method, hit.distance, &far);
                node = work.scene.first.nodes[walk.at.node];
            }
        }
    }
    if (index < count)
        ray_deliver<ANY_HIT>(work, index, hit);
}

/* With `resident`, it starts at most that many blocks for each multiprocessor. */
static inline bool ray_start_kernel(void (*kernel)(ray_work), int resident, const ray_work &work,
                                    const plait_device *device, plait_error *error)
{
    int blocks = (int)(work.batch.count / RAY_THREADS) + 1;
    blocks = resident ? min_int(blocks, resident * device->multiprocessors) : blocks;
    kernel<<<blocks, RAY_THREADS, 0, (cudaStream_t)device->stream>>>(work);
    return cuda_check(cudaGetLastError(), "tracing rays", error);
}
