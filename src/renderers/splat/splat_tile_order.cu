/* Lists the tiles that hold anything, the fullest first, so that no long one is left running alone at the end. */
#include "renderers/splat/splat_kernels.cuh"

constexpr int ORDER_THREADS = 1024;
constexpr int ORDER_ITEMS = 8;
constexpr int CLASSES = 2 * WARP;

/* Four to each doubling of the count, and 0 for the fullest. */
DEVICE_INLINE int tile_class(uint32_t count)
{
    return max(CLASSES - 1 - (int)((__float_as_uint((float)count) - __float_as_uint(1.0f)) >> 21), 0);
}

template <typename Visit>
DEVICE_INLINE void visit_filled_tiles(const splat_buffers &buffers, uint32_t tile_count, Visit visit)
{
    for (uint32_t first = threadIdx.x; first < tile_count; first += ORDER_ITEMS * ORDER_THREADS) {
        uint32_t counts[ORDER_ITEMS];
#pragma unroll
        for (int item = 0; item < ORDER_ITEMS; item++) {
            uint32_t index = first + item * ORDER_THREADS;
            counts[item] = index < tile_count ? buffers.tile_counts[index] : 0;
        }
#pragma unroll
        for (int item = 0; item < ORDER_ITEMS; item++)
            if (counts[item])
                visit(first + item * ORDER_THREADS, tile_class(counts[item]));
    }
}

static __global__ void __launch_bounds__(ORDER_THREADS) splat_order_tiles(const __grid_constant__ splat_buffers buffers)
{
    __shared__ uint32_t places[CLASSES];
    __shared__ uint32_t warp_sums[WARP];
    if (threadIdx.x < CLASSES)
        places[threadIdx.x] = 0;
    uint32_t tile_count = pass_tiles(&buffers.frame->pass);
    __syncthreads();
    wait_for_earlier_kernel();
    start_next_kernel(); /* the counts are final, and it can clear the empty tiles meanwhile */
    visit_filled_tiles(buffers, tile_count, [&](uint32_t, int kind) { atomicAdd(&places[kind], 1); });
    __syncthreads();
    uint32_t total;
    uint32_t place =
        block_exclusive_sum<ORDER_THREADS>(threadIdx.x < CLASSES ? places[threadIdx.x] : 0, warp_sums, &total);
    if (threadIdx.x < CLASSES)
        places[threadIdx.x] = place;
    if (threadIdx.x == 0)
        buffers.frame->filled_count = total;
    __syncthreads();
    visit_filled_tiles(buffers, tile_count,
                       [&](uint32_t index, int kind) { buffers.filled_tiles[atomicAdd(&places[kind], 1)] = index; });
}

void splat_launch_order_tiles(const kernel_chain *chain, const splat_buffers &buffers)
{
    launch_chained(chain, splat_order_tiles, 1, ORDER_THREADS, 0, buffers);
}
