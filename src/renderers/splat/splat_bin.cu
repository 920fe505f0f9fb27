/* From one sorted list to each tile's splats, with no second sort.
 *
 * A stable split lists the splats of each band, for both eyes. Then each entry gets a bit in each column that it
 * touches. Bits have fixed places, so they need no counting, and a splat that fills the view costs a bit for each tile.
 * Both steps transpose through a matrix of bits in shared memory: a row for each bin, a word for each lane. */
#include "renderers/splat/splat_kernels.cuh"

constexpr int BAND_SPLIT = SPLAT_KEY_BYTES;
constexpr int BAND_WINDOW = 64; /* bins that the matrix holds at once */
constexpr int COLUMN_WINDOW = 128;
constexpr int MATRIX_PITCH = WARP + 1;
constexpr int COLUMN_THREADS = 256;
constexpr int COLUMN_BLOCKS_PER_MULTIPROCESSOR = 8;

/* Also swaps each key, which has done its work, for the splat's bands. */
static __global__ void __launch_bounds__(SPLIT_THREADS) splat_count_bands(const __grid_constant__ splat_buffers buffers)
{
    __shared__ uint32_t counts[SPLIT_BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    wait_for_earlier_kernel();
    item_range range = split_range(buffers.frame->splats_shown);
    uint2 *pairs = buffers.pairs[SPLAT_KEY_BYTES % 2];
    constexpr int IN_FLIGHT = 6;
    for (uint32_t first = range.first + threadIdx.x; first < range.end; first += IN_FLIGHT * SPLIT_THREADS) {
        uint2 loaded[IN_FLIGHT];
#pragma unroll
        for (int item = 0; item < IN_FLIGHT; item++)
            loaded[item].y = pairs[min(first + item * SPLIT_THREADS, range.end - 1)].y;
#pragma unroll
        for (int item = 0; item < IN_FLIGHT; item++)
            loaded[item].x = (uint32_t)buffers.footprints[loaded[item].y];
#pragma unroll
        for (int item = 0; item < IN_FLIGHT; item++) {
            if (first + item * SPLIT_THREADS >= range.end)
                break;
            pairs[first + item * SPLIT_THREADS] = loaded[item];
#pragma unroll 1
            for (int band = splat_range_first(loaded[item].x); band < splat_range_end(loaded[item].x); band++)
                atomicAdd(&counts[band], 1);
        }
    }
    __syncthreads();
    if (threadIdx.x < buffers.frame->pass.band_count)
        split_publish(buffers, BAND_SPLIT, counts[threadIdx.x]);
}

/* Calls `visit` with the rows of a range of bins. Row 0 is the bin `window`. */
template <typename Visit>
DEVICE_INLINE void visit_rows(uint32_t range, int window, int rows, Visit visit)
{
    int end = min(splat_range_end(range) - window, rows);
#pragma unroll 1
    for (int row = max(splat_range_first(range) - window, 0); row < end; row++)
        visit(row);
}

DEVICE_INLINE void mark_bins(uint32_t (*matrix)[MATRIX_PITCH], int index, uint32_t range, int window, int rows)
{
    visit_rows(range, window, rows, [&](int row) { atomicOr(&matrix[row][index / WARP], 1u << index % WARP); });
}

template <int THREADS>
DEVICE_INLINE void clear_matrix(uint32_t (*matrix)[MATRIX_PITCH], int rows)
{
    for (int row = warp_index(); row < rows; row += THREADS / WARP)
        matrix[row][lane_index()] = 0;
}

/* Gives each band whole pages, and sets where this block's entries go. Returns false if they don't fit. */
DEVICE_INLINE bool place_bands(const splat_buffers &buffers, int band_count, uint32_t *next_entries)
{
    __shared__ uint32_t warp_sums[WARP];
    uint32_t total = 0;
    uint32_t before = threadIdx.x < band_count ? split_items_before(buffers, BAND_SPLIT, &total) : 0;
    uint32_t page_count;
    uint32_t first_page = block_exclusive_sum<SPLIT_THREADS>(divide_up(total, PAGE_ENTRIES), warp_sums, &page_count);
    bool fits = page_count <= buffers.page_capacity;
    next_entries[threadIdx.x] = first_page * PAGE_ENTRIES + before;
    if (blockIdx.x == 0) {
        buffers.bands[threadIdx.x] = make_uint2(first_page, fits ? total : 0);
        if (threadIdx.x == 0 && fits)
            buffers.frame->page_count = page_count;
        else if (threadIdx.x == 0)
            *buffers.frame->overflow = page_count;
    }
    return fits;
}

static __global__ void __launch_bounds__(SPLIT_THREADS, SPLIT_BLOCKS_PER_MULTIPROCESSOR)
    splat_scatter_bands(const __grid_constant__ splat_buffers buffers)
{
    constexpr int ITEMS = PAGE_ENTRIES / SPLIT_THREADS;
    __shared__ uint32_t matrix[BAND_WINDOW][MATRIX_PITCH];
    __shared__ uint2 runs[BAND_WINDOW][MATRIX_PITCH]; /* each word of the matrix, and the entry for its first bit */
    __shared__ uint32_t next_entries[SPLIT_BINS];
    clear_matrix<SPLIT_THREADS>(matrix, BAND_WINDOW);
    wait_for_earlier_kernel();
    int band_count = buffers.frame->pass.band_count;
    item_range range = split_range(buffers.frame->splats_shown);
    const uint2 *pairs = buffers.pairs[SPLAT_KEY_BYTES % 2];
    uint2 coming[ITEMS];
    auto load = [&](uint32_t first) {
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            uint32_t index = first + item * SPLIT_THREADS + threadIdx.x;
            coming[item] = index < range.end ? pairs[index] : make_uint2(0, 0);
        }
    };
    load(range.first);
    if (!place_bands(buffers, band_count, next_entries))
        return;

    for (uint32_t first = range.first; first < range.end; first += PAGE_ENTRIES) {
        uint2 own[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            own[item] = coming[item];
        load(first + PAGE_ENTRIES);
        for (int window = 0; window < band_count; window += BAND_WINDOW) {
            int rows = min(BAND_WINDOW, band_count - window);
#pragma unroll
            for (int item = 0; item < ITEMS; item++)
                mark_bins(matrix, item * SPLIT_THREADS + threadIdx.x, own[item].x, window, rows);
            __syncthreads();
            for (int row = warp_index(); row < rows; row += SPLIT_THREADS / WARP) {
                uint32_t bits = matrix[row][lane_index()];
                if (!__any_sync(ALL_LANES, bits))
                    continue;
                matrix[row][lane_index()] = 0;
                uint32_t end = next_entries[window + row] + warp_inclusive_sum(__popc(bits));
                __syncwarp();
                if (lane_index() == WARP - 1)
                    next_entries[window + row] = end;
                runs[row][lane_index()] = make_uint2(bits, end - __popc(bits));
            }
            __syncthreads();
            /* Not by rows: neighbours in depth crowd into a few bands, which would leave most warps idle. */
#pragma unroll
            for (int item = 0; item < ITEMS; item++)
                visit_rows(own[item].x, window, rows, [&](int row) {
                    uint2 run = runs[row][item * (SPLIT_THREADS / WARP) + warp_index()];
                    buffers.entries[run.y + __popc(run.x & lanes_before())] = own[item].y;
                });
        }
    }
}

/* Stores the matrix and clears it. Lane i of a warp counts the entries of the warp's i-th column. */
DEVICE_INLINE void store_columns(const splat_buffers &buffers, uint32_t (*matrix)[MATRIX_PITCH], int rows,
                                 uint32_t *bits, int first_tile)
{
    constexpr int WARP_ROWS = COLUMN_WINDOW / (COLUMN_THREADS / WARP);
    int first_row = warp_index() * WARP_ROWS;
    uint32_t count = 0;
#pragma unroll
    for (int step = 0; step < WARP_ROWS; step++) {
        if (first_row + step >= rows)
            break;
        uint32_t word = matrix[first_row + step][lane_index()];
        matrix[first_row + step][lane_index()] = 0;
        bits[(first_row + step) * WARP + lane_index()] = word;
        uint32_t sum = __reduce_add_sync(ALL_LANES, __popc(word));
        count = lane_index() == step ? sum : count;
    }
    if (count)
        atomicAdd(&buffers.tile_counts[first_tile + first_row + lane_index()], count);
}

static __global__ void __launch_bounds__(COLUMN_THREADS, COLUMN_BLOCKS_PER_MULTIPROCESSOR)
    splat_mark_columns(const __grid_constant__ splat_buffers buffers)
{
    constexpr int ITEMS = PAGE_ENTRIES / COLUMN_THREADS;
    __shared__ uint32_t matrix[COLUMN_WINDOW][MATRIX_PITCH];
    __shared__ uint2 bands[MOST_BANDS];
    clear_matrix<COLUMN_THREADS>(matrix, COLUMN_WINDOW);
    wait_for_earlier_kernel();
    const splat_pass *pass = &buffers.frame->pass;
    int band_count = pass->band_count;
    int left_columns = pass->eyes[0].column_count;
    int column_count = pass_columns(pass);
    uint32_t page_count = buffers.frame->page_count;
    for (int band = threadIdx.x; band < band_count; band += COLUMN_THREADS)
        bands[band] = buffers.bands[band];
    __syncthreads();

    for (uint32_t page = blockIdx.x; page < page_count; page += gridDim.x) {
        /* The last band that starts at or before the page: empty ones share their start with the next. */
        int band = 0;
        for (int end = band_count; end - band > 1;) {
            int middle = (band + end) / 2;
            (bands[middle].x <= page ? band : end) = middle;
        }
        uint32_t count = bands[band].y - (page - bands[band].x) * PAGE_ENTRIES;
        uint64_t footprints[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            uint32_t index = item * COLUMN_THREADS + threadIdx.x;
            uint64_t footprint = buffers.footprints[buffers.entries[page * PAGE_ENTRIES + min(index, count - 1)]];
            footprints[item] = index < count ? footprint : 0;
        }
        for (int window = 0; window < column_count; window += COLUMN_WINDOW) {
            int rows = min(COLUMN_WINDOW, column_count - window);
#pragma unroll
            for (int item = 0; item < ITEMS; item++) {
                int index = item * COLUMN_THREADS + threadIdx.x;
                mark_bins(matrix, index, splat_footprint_columns(footprints[item], 0), window, rows);
                mark_bins(matrix, index, splat_footprint_columns(footprints[item], 1), window - left_columns, rows);
            }
            __syncthreads();
            store_columns(buffers, matrix, rows, buffers.column_bits + ((size_t)page * column_count + window) * WARP,
                          band * column_count + window);
            __syncthreads();
        }
    }
}

void splat_launch_bin(const kernel_chain *chain, const splat_buffers &buffers)
{
    launch_chained(chain, splat_count_bands, split_blocks(chain), SPLIT_THREADS, 0, buffers);
    launch_chained(chain, splat_scatter_bands, split_blocks(chain), SPLIT_THREADS, 0, buffers);
    launch_chained(chain, splat_mark_columns, chain->multiprocessors * COLUMN_BLOCKS_PER_MULTIPROCESSOR, COLUMN_THREADS,
                   0, buffers);
}
