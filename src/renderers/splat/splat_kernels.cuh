/* What the stages of the GPU's splat pipeline pass to each other.
 *
 *     project   cull chunks; give each splat of the rest a slot, and write its records there
 *     sort      gather the splats that show, in file order, and sort them by depth, once for both eyes
 *     bin       list each band's splats; then a bit for each of them in each eye's columns
 *     order     list the tiles that hold anything, the fullest first
 *     blend     a block for each tile
 *
 * Every count stays on the GPU and every grid is fixed, so a pass is one upload and one graph launch. */
#pragma once

#include "device/warp.cuh"
#include "renderers/splat/splat_math.h"

constexpr int MOST_BANDS = PLAIT_MAX_VIEW_SIZE / PLAIT_TILE;
constexpr int MOST_ROW_GROUPS = PLAIT_MAX_VIEW_SIZE / PLAIT_ROW_GROUP;
constexpr int MARK_BLOCK_SPLATS = 8192;
constexpr int PAGE_ENTRIES = WARP * WARP; /* a band's list is whole pages; a column has a word per lane for each */
constexpr uint64_t OVERFLOW_SLOTS = 1ull << 63; /* otherwise the overflow counts pages */

/* Uploaded for each pass, with the counters at zero and the instances after it. */
typedef struct __attribute__((aligned(16))) splat_frame {
    splat_pass pass;
    uint64_t *overflow;
    uint32_t chunks_kept;
    uint32_t splats_shown;
    uint32_t page_count;
    uint32_t filled_count;
    uint32_t next_ticket;
    uint32_t blocks_done;
} splat_frame;

/* ---- Stable splits ----
 *
 * Sorting by a digit and binning into bands are both two kernels over the same ranges of a list. The first counts each
 * block's items per bin, and adds that to its group's count. The second sums a few rows to find its offsets: cheaper
 * than a scan kernel between them, and with no chain of blocks that wait for each other. */

constexpr int SPLIT_THREADS = 512;
constexpr int SPLIT_BLOCKS_PER_MULTIPROCESSOR = 2;
constexpr int SPLIT_GROUP = 16;
constexpr int SPLIT_BINS = SPLIT_THREADS;
constexpr int SPLIT_COUNT = SPLAT_KEY_BYTES + 1;
static_assert(MOST_BANDS <= SPLIT_BINS, "a thread for each band");

typedef struct splat_buffers {
    splat_frame *frame;
    uint2 *kept_chunks; /* instance, chunk */
    uint32_t chunk_capacity;
    splat_record *records[2];
    uint64_t *footprints;

    /* By order in the scene's files. The marks are all zero between passes. */
    uint2 *unsorted; /* key, slot */
    uint32_t *marks;
    uint32_t *mark_counts;
    uint32_t mark_blocks;

    uint2 *pairs[2];
    uint32_t *block_counts;
    uint32_t *group_counts; /* for each split */
    uint32_t group_words;   /* of one split */

    uint2 *bands; /* first page, entry count */
    uint32_t *entries;
    uint32_t *column_bits; /* by page, column and lane */
    uint32_t page_capacity;
    uint32_t *tile_counts;
    uint32_t *filled_tiles;
    uint32_t *row_work; /* for each eye and row group */
    char *extra;        /* see splat_cuda_open_with */
} splat_buffers;

DEVICE_INLINE int pass_columns(const splat_pass *pass)
{
    return pass->eyes[0].column_count + pass->eyes[1].column_count;
}

DEVICE_INLINE uint32_t pass_tiles(const splat_pass *pass)
{
    return pass->band_count * pass_columns(pass);
}

DEVICE_INLINE void clear_words(uint32_t *words, uint32_t count)
{
    for (uint32_t index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
        words[index] = 0;
}

/* For all the threads of a pass's first kernel. */
DEVICE_INLINE void clear_counts(const splat_buffers &buffers, const splat_pass *pass)
{
    clear_words(buffers.group_counts, SPLIT_COUNT * buffers.group_words);
    clear_words(buffers.row_work, 2 * MOST_ROW_GROUPS);
    clear_words(buffers.tile_counts, pass_tiles(pass));
}

typedef struct item_range {
    uint32_t first;
    uint32_t end;
} item_range;

DEVICE_INLINE item_range split_range(uint32_t count)
{
    uint32_t share = ((count + gridDim.x - 1) / gridDim.x + WARP - 1) / WARP * WARP;
    return {min(blockIdx.x * share, count), min((blockIdx.x + 1) * share, count)};
}

/* Each thread gives the block's count for its own bin. */
DEVICE_INLINE void split_publish(const splat_buffers &buffers, int split, uint32_t count)
{
    buffers.block_counts[blockIdx.x * SPLIT_BINS + threadIdx.x] = count;
    uint32_t *groups = buffers.group_counts + split * buffers.group_words;
    if (count)
        atomicAdd(&groups[blockIdx.x / SPLIT_GROUP * SPLIT_BINS + threadIdx.x], count);
}

/* For the thread's bin: the items in earlier blocks, and in all. */
DEVICE_INLINE uint32_t split_items_before(const splat_buffers &buffers, int split, uint32_t *total)
{
    const uint32_t *groups = buffers.group_counts + split * buffers.group_words + threadIdx.x;
    const uint32_t *blocks = buffers.block_counts + blockIdx.x / SPLIT_GROUP * SPLIT_GROUP * SPLIT_BINS + threadIdx.x;
    uint32_t before = 0;
    *total = 0;
#pragma unroll
    for (int block = 0; block < SPLIT_GROUP - 1; block++)
        before += block < blockIdx.x % SPLIT_GROUP ? blocks[block * SPLIT_BINS] : 0;
    /* Unrolled with a guard, so that the loads are in flight together. */
    constexpr int GROUPS_AT_ONCE = 18;
    for (int first = 0; first * SPLIT_GROUP < gridDim.x; first += GROUPS_AT_ONCE) {
#pragma unroll
        for (int group = first; group < first + GROUPS_AT_ONCE; group++) {
            uint32_t count = group * SPLIT_GROUP < gridDim.x ? groups[group * SPLIT_BINS] : 0;
            *total += count;
            before += group < blockIdx.x / SPLIT_GROUP ? count : 0;
        }
    }
    return before;
}

static inline int split_blocks(const kernel_chain *chain)
{
    return chain->multiprocessors * SPLIT_BLOCKS_PER_MULTIPROCESSOR;
}

/* A pipeline whose graph is the kernels that `launch` adds. The sort and the bins never look inside a record, so with
 * other first and last kernels they serve other things than splats. Those get `extra_bytes` of scratch. */
typedef void splat_launcher(const kernel_chain *chain, const splat_buffers &buffers);
struct splat_cuda *splat_cuda_open_with(const plait_device *device, splat_launcher *launch, size_t extra_bytes,
                                        plait_error *error);

void splat_launch_project(const kernel_chain *chain, const splat_buffers &buffers);
/* Leaves the result in pairs[SPLAT_KEY_BYTES % 2]. */
void splat_launch_sort(const kernel_chain *chain, const splat_buffers &buffers);
void splat_launch_bin(const kernel_chain *chain, const splat_buffers &buffers);
void splat_launch_order_tiles(const kernel_chain *chain, const splat_buffers &buffers);
void splat_launch_blend(const kernel_chain *chain, const splat_buffers &buffers);
