/* What kernels share: scans, and launches that overlap the end of the kernel before. */
#pragma once

#include "device/cuda_check.h"

#include <cuda_runtime.h>

#define DEVICE_INLINE static __device__ __forceinline__

constexpr int WARP = 32;
/* What a block may have on an RTX card, which is far less than on an A100 or an H100. */
constexpr size_t PORTABLE_SHARED_BYTES = 99 << 10;
constexpr unsigned ALL_LANES = 0xffffffffu;

DEVICE_INLINE int lane_index()
{
    return threadIdx.x % WARP;
}

DEVICE_INLINE int warp_index()
{
    return threadIdx.x / WARP;
}

DEVICE_INLINE unsigned lanes_before()
{
    return (1u << lane_index()) - 1;
}

/* Over every STRIDE-th lane, in each run of WIDTH lanes. */
template <int STRIDE = 1, int WIDTH = WARP>
DEVICE_INLINE uint32_t warp_inclusive_sum(uint32_t value)
{
#pragma unroll
    for (int step = STRIDE; step < WIDTH; step *= 2)
        /* The shuffle itself says whether the source lane exists, which saves a comparison. */
        asm volatile("{.reg .u32 other; .reg .pred exists; shfl.sync.up.b32 other|exists, %0, %1, %2, -1;"
                     "@exists add.u32 %0, %0, other;}"
                     : "+r"(value)
                     : "r"(step), "n"((WARP - WIDTH) << 8));
    return value;
}

/* The sum over the threads before this one. All the block's threads call it, and pass a barrier before they use the
 * same `warp_sums` again. */
template <int THREADS>
DEVICE_INLINE uint32_t block_exclusive_sum(uint32_t value, uint32_t *warp_sums, uint32_t *total)
{
    uint32_t inclusive = warp_inclusive_sum(value);
    if (lane_index() == WARP - 1)
        warp_sums[warp_index()] = inclusive;
    __syncthreads();
    uint32_t sum = lane_index() < THREADS / WARP ? warp_sums[lane_index()] : 0;
    *total = __reduce_add_sync(ALL_LANES, sum);
    return __reduce_add_sync(ALL_LANES, lane_index() < warp_index() ? sum : 0) + inclusive - value;
}

/* A kernel that launch_chained starts calls this before it touches what the one before it writes. */
DEVICE_INLINE void wait_for_earlier_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Lets the next kernel run beside this one, up to its own wait. */
DEVICE_INLINE void start_next_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

typedef struct kernel_chain {
    cudaStream_t stream;
    int multiprocessors;
    bool overlaps; /* the GPU can set a kernel up while the one before it drains */
    /* Built node by node: capturing a stream would make cudaDeviceSynchronize fail on every other thread meanwhile. */
    cudaGraph_t graph;
    mutable cudaGraphNode_t last;
} kernel_chain;

static inline void chain_append(const kernel_chain *chain, const cudaKernelNodeParams *kernel)
{
    cudaGraphNode_t node;
    if (cudaGraphAddKernelNode(&node, chain->graph, NULL, 0, kernel) != cudaSuccess)
        return;
    cudaGraphEdgeData edge = {};
    if (chain->overlaps) {
        edge.from_port = cudaGraphKernelNodePortProgrammatic;
        edge.type = cudaGraphDependencyTypeProgrammatic;
    }
    if (chain->last)
#if CUDART_VERSION >= 13000
        cudaGraphAddDependencies(chain->graph, &chain->last, &node, &edge, 1);
#else
        cudaGraphAddDependencies_v2(chain->graph, &chain->last, &node, &edge, 1);
#endif
    chain->last = node;
}

/* Adds a kernel to the chain's graph. A failure shows in cudaGetLastError. */
template <typename... Parameters, typename... Arguments>
static void launch_chained(const kernel_chain *chain, void (*kernel)(Parameters...), int blocks, int threads,
                           size_t shared_bytes, Arguments... arguments)
{
    [&](Parameters... values) {
        void *pointers[] = {(void *)&values...};
        cudaKernelNodeParams node = {(void *)kernel, dim3(blocks), dim3(threads), (unsigned)shared_bytes, pointers};
        chain_append(chain, &node);
    }(arguments...);
}
