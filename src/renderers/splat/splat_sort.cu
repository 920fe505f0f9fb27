/* Gathers the splats that show in file order, so that equal depths keep it, then sorts them a byte at a time.
 *
 * CUB's sorts want the count on the host. At these sizes the lists stay in the L2 cache, and the latency of each
 * kernel's few dependent steps bounds it. */
#include "renderers/splat/splat_kernels.cuh"

constexpr int MARK_THREADS = MARK_BLOCK_SPLATS / WARP;
constexpr int DIGITS = 256;
constexpr int SORT_WARPS = SPLIT_THREADS / WARP;
constexpr int SORT_ITEMS = 8; /* the most that a thread takes in one round */

static __global__ void __launch_bounds__(MARK_THREADS) splat_count_marks(const __grid_constant__ splat_buffers buffers)
{
    wait_for_earlier_kernel();
    __shared__ uint32_t warp_sums[WARP];
    uint32_t total;
    block_exclusive_sum<MARK_THREADS>(__popc(buffers.marks[blockIdx.x * MARK_THREADS + threadIdx.x]), warp_sums,
                                      &total);
    if (threadIdx.x == 0)
        buffers.mark_counts[blockIdx.x] = total;
}

static __global__ void __launch_bounds__(MARK_THREADS) splat_gather(const __grid_constant__ splat_buffers buffers)
{
    wait_for_earlier_kernel();
    __shared__ uint32_t warp_sums[2][WARP];
    bool is_last = blockIdx.x == gridDim.x - 1;
    if (buffers.mark_counts[blockIdx.x] == 0 && !is_last)
        return;
    uint32_t *word = &buffers.marks[blockIdx.x * MARK_THREADS + threadIdx.x];
    uint32_t marks = *word;
    uint32_t earlier = 0;
    for (uint32_t block = threadIdx.x; block < blockIdx.x; block += MARK_THREADS)
        earlier += buffers.mark_counts[block];
    uint32_t count;
    uint32_t place = block_exclusive_sum<MARK_THREADS>(__popc(marks), warp_sums[0], &count);
    *word = 0;
    uint32_t first;
    block_exclusive_sum<MARK_THREADS>(earlier, warp_sums[1], &first);
    if (is_last && threadIdx.x == 0)
        buffers.frame->splats_shown = first + count;

    /* The warp takes its lanes' words in turn, a lane for each bit. */
    constexpr int IN_FLIGHT = 16;
    const uint2 *source = buffers.unsorted + (size_t)blockIdx.x * MARK_BLOCK_SPLATS + warp_index() * WARP * WARP;
    for (int base = 0; base < WARP; base += IN_FLIGHT) {
        uint2 pairs[IN_FLIGHT];
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++)
            if (__shfl_sync(ALL_LANES, marks, base + step) >> lane_index() & 1)
                pairs[step] = source[(base + step) * WARP + lane_index()];
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++) {
            uint32_t bits = __shfl_sync(ALL_LANES, marks, base + step);
            uint32_t start = __shfl_sync(ALL_LANES, first + place, base + step);
            if (bits >> lane_index() & 1)
                buffers.pairs[0][start + __popc(bits & lanes_before())] = pairs[step];
        }
    }
}

DEVICE_INLINE uint32_t key_digit(uint32_t key, int byte)
{
    return key >> 8 * byte & (DIGITS - 1);
}

static __global__ void __launch_bounds__(SPLIT_THREADS)
    splat_count_digits(const __grid_constant__ splat_buffers buffers, int byte)
{
    __shared__ uint32_t counts[DIGITS];
    if (threadIdx.x < DIGITS)
        counts[threadIdx.x] = 0;
    __syncthreads();
    wait_for_earlier_kernel();
    item_range range = split_range(buffers.frame->splats_shown);
    const uint2 *pairs = buffers.pairs[byte % 2];
    constexpr int IN_FLIGHT = 12;
    for (uint32_t first = range.first + threadIdx.x; first < range.end; first += IN_FLIGHT * SPLIT_THREADS) {
        uint32_t keys[IN_FLIGHT];
#pragma unroll
        for (int item = 0; item < IN_FLIGHT; item++)
            if (first + item * SPLIT_THREADS < range.end)
                keys[item] = pairs[first + item * SPLIT_THREADS].x;
#pragma unroll
        for (int item = 0; item < IN_FLIGHT; item++)
            if (first + item * SPLIT_THREADS < range.end)
                atomicAdd(&counts[key_digit(keys[item], byte)], 1);
    }
    __syncthreads();
    if (threadIdx.x < DIGITS)
        split_publish(buffers, byte, counts[threadIdx.x]);
}

/* The item's place among those of its warp with its digit. Items past the end have the last digit, and so come last. */
DEVICE_INLINE uint32_t rank_in_warp(uint32_t digit, uint16_t *warp_counts)
{
    unsigned peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < 8; bit++) {
        bool set = digit >> bit & 1;
        unsigned votes = __ballot_sync(ALL_LANES, set);
        peers &= set ? votes : ~votes;
    }
    uint32_t earlier = warp_counts[digit];
    __syncwarp();
    if ((peers & lanes_before()) == 0)
        warp_counts[digit] = earlier + __popc(peers);
    __syncwarp();
    return earlier + __popc(peers & lanes_before());
}

/* A round is put in order in shared memory first, so that each digit's items leave as one run. */
static __global__ void __launch_bounds__(SPLIT_THREADS, SPLIT_BLOCKS_PER_MULTIPROCESSOR)
    splat_scatter_digits(const __grid_constant__ splat_buffers buffers, int byte)
{
    wait_for_earlier_kernel();
    __shared__ uint2 staged[SPLIT_THREADS * SORT_ITEMS];
    __shared__ __align__(16) uint16_t warp_counts[SORT_WARPS][DIGITS];
    __shared__ uint32_t shifts[DIGITS]; /* from a place in `staged` to one in the output */
    __shared__ uint32_t warp_sums[2][WARP];
    bool has_digit = threadIdx.x < DIGITS;
    uint32_t total = 0;
    uint32_t next = has_digit ? split_items_before(buffers, byte, &total) : 0;
    item_range range = split_range(buffers.frame->splats_shown);
    const uint2 *source = buffers.pairs[byte % 2];
    uint2 *destination = buffers.pairs[(byte + 1) % 2];

    for (uint32_t first = range.first; first < range.end; first += SPLIT_THREADS * SORT_ITEMS) {
        int count = min(range.end - first, SPLIT_THREADS * SORT_ITEMS);
        int items = divide_up(count, SPLIT_THREADS);
        uint2 pairs[SORT_ITEMS];
        uint32_t ranks[SORT_ITEMS];
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; item++) {
            int index = (warp_index() * items + item) * WARP + lane_index();
            pairs[item] = item < items && index < count ? source[first + index] : make_uint2(~0u, 0);
        }
        ((uint4 *)warp_counts[warp_index()])[lane_index()] = make_uint4(0, 0, 0, 0);
        __syncwarp();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; item++)
            if (item < items)
                ranks[item] = rank_in_warp(key_digit(pairs[item].x, byte), warp_counts[warp_index()]);
        uint32_t unused;
        if (first == range.first)
            next += block_exclusive_sum<SPLIT_THREADS>(total, warp_sums[0], &unused);
        else
            __syncthreads();

        uint32_t digit_count = 0;
#pragma unroll
        for (int warp = 0; warp < SORT_WARPS; warp++)
            digit_count += has_digit ? warp_counts[warp][threadIdx.x] : 0;
        uint32_t start = block_exclusive_sum<SPLIT_THREADS>(digit_count, warp_sums[1], &unused);
        if (has_digit) {
            shifts[threadIdx.x] = next - start;
            next += digit_count;
#pragma unroll
            for (int warp = 0; warp < SORT_WARPS; warp++) {
                uint32_t warp_count = warp_counts[warp][threadIdx.x];
                warp_counts[warp][threadIdx.x] = start;
                start += warp_count;
            }
        }
        __syncthreads();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; item++)
            if (item < items)
                staged[warp_counts[warp_index()][key_digit(pairs[item].x, byte)] + ranks[item]] = pairs[item];
        __syncthreads();
        for (int index = threadIdx.x; index < count; index += SPLIT_THREADS)
            destination[shifts[key_digit(staged[index].x, byte)] + index] = staged[index];
    }
}

void splat_launch_sort(const kernel_chain *chain, const splat_buffers &buffers)
{
    launch_chained(chain, splat_count_marks, buffers.mark_blocks, MARK_THREADS, 0, buffers);
    launch_chained(chain, splat_gather, buffers.mark_blocks, MARK_THREADS, 0, buffers);
    for (int byte = 0; byte < SPLAT_KEY_BYTES; byte++) {
        launch_chained(chain, splat_count_digits, split_blocks(chain), SPLIT_THREADS, 0, buffers, byte);
        launch_chained(chain, splat_scatter_digits, split_blocks(chain), SPLIT_THREADS, 0, buffers, byte);
    }
}
