#include "rays/ray_stage.h"

#include "renderers/raytrace/ray_kernels.cuh"

#include <stdlib.h>

static __global__ void trace_brutely(const __grid_constant__ ray_scene scene, ray_batch batch,
                                     const uint32_t *triangle_counts)
{
    uint32_t index = blockIdx.x * RAY_THREADS + threadIdx.x;
    if (index < batch.count)
        batch.hits[index] = ray_trace_brutely(&scene, &batch.rays[index], triangle_counts);
}

template <int STACK, bool PACKET>
static __global__ void trace_counting(const __grid_constant__ ray_scene scene, ray_batch batch, ray_totals *totals)
{
    uint32_t index = blockIdx.x * RAY_THREADS + threadIdx.x;
    ray_counts counts = {};
    ray_hit hit =
        ray_trace_counting(&scene, &batch.rays[min(index, batch.count - 1)], STACK, batch.any_hit, PACKET, &counts);
    if (index >= batch.count)
        return;
    batch.hits[index] = hit;
    atomicAdd(&totals->nodes, counts.nodes);
    atomicAdd(&totals->triangles, counts.triangles);
    atomicAdd(&totals->warp_steps, counts.warp_steps);
}

template <bool PACKET>
static auto counting_kernel(int stack_size)
{
    return stack_size == 0   ? trace_counting<0, PACKET>
           : stack_size == 1 ? trace_counting<1, PACKET>
           : stack_size == 3 ? trace_counting<3, PACKET>
                             : trace_counting<KD_MOST_DEPTH, PACKET>;
}

template <bool REFILLS, int STACK>
static auto kernel_with_stack()
{
    if constexpr (REFILLS)
        return trace_refilling<STACK, false>;
    else
        return trace_in_step<STACK, false, false, true>;
}

template <bool REFILLS>
static auto timed_kernel(int stack_size)
{
    return stack_size == 0   ? kernel_with_stack<REFILLS, 0>()
           : stack_size == 1 ? kernel_with_stack<REFILLS, 1>()
           : stack_size == 3 ? kernel_with_stack<REFILLS, 3>()
                             : kernel_with_stack<REFILLS, KD_MOST_DEPTH>();
}

void ray_stage_launch(const ray_stage *stage, const ray_batch *batch, uint32_t *cursor, ray_way way, ray_totals *totals)
{
    cudaStream_t stream = (cudaStream_t)stage->seen->stream;
    const int blocks = batch->count / RAY_THREADS + 1;
    const ray_launch launch = {cursor};
    if (way.kind == RAYS_TIMED)
        ray_start_kernel(
            way.grouping == RAYS_SCATTERED ? timed_kernel<true>(way.stack_size) : timed_kernel<false>(way.stack_size),
            way.grouping == RAYS_SCATTERED ? RAY_BLOCKS : 0, {stage->scene, *batch, launch}, stage->seen, nullptr);
    else if (way.kind == RAYS_BRUTE)
        trace_brutely<<<blocks, RAY_THREADS, 0, stream>>>(stage->scene, *batch, stage->triangle_counts);
    else if (way.kind == RAYS_WALKED)
        (way.grouping == RAYS_IN_PACKETS ? counting_kernel<true>
                                         : counting_kernel<false>)(way.stack_size)<<<blocks, RAY_THREADS, 0, stream>>>(
            stage->scene, *batch, totals);
    else if (!ray_batch_launch(&stage->scene, batch, &launch, stage->seen, nullptr))
        abort();
}
