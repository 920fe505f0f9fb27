/* A thread block blends one tile at a time, a round of splats at a time.
 *
 * In a round, a thread for each splat turns its record into rows for the tensor cores, and finds which of the tile's 16
 * blocks it touches. Then warps take blocks in turn, list the splats that touch theirs and blend them. Sums wait in
 * shared memory between rounds. A block drops out when it is opaque, and the tile ends when all have, so splats that
 * are hidden are never even read. Rounds are counted from the tile's own list: rounding is the same in any split. */
#include "renderers/splat/splat_blend_warp.cuh"

#ifndef TRY_RESIDENT
#define TRY_RESIDENT 3
#endif
#ifndef TRY_THREADS
#define TRY_THREADS 256
#endif

constexpr int BLEND_THREADS = TRY_THREADS;
constexpr int BLEND_WARPS = BLEND_THREADS / WARP;
constexpr int BLEND_BLOCKS_PER_MULTIPROCESSOR = TRY_RESIDENT;
constexpr int ROUND = 512;
constexpr int STRIPS = PLAIT_TILE / BLOCK;
constexpr int BLOCKS = STRIPS * STRIPS;
constexpr int TILE_PIXELS = PLAIT_TILE * PLAIT_TILE;
static_assert(BLOCK == PLAIT_ROW_GROUP, "work is counted by strips");

/* Measured costs in hundredths of a nanosecond of the whole GPU, for the planner: only their ratios matter. */
constexpr uint32_t BATCH_WORK = 45;
constexpr uint32_t TILE_ENTRY_WORK = 2;
constexpr uint32_t BAND_ENTRY_WORK = 13;
constexpr uint32_t TILE_WORK = 300;

enum sum_plane {
    TRANSMITTANCE_WEIGHT,
    RED_GREEN,
    BLUE_DEPTH,
};

typedef struct blend_shared {
    uint4 front[ROUND + 1]; /* the last is invisible */
    uint4 back[ROUND + 1];
    float2 sums[3][TILE_PIXELS + BLOCK]; /* padded, to put the planes on different banks */
    __align__(16) uint16_t masks[ROUND];
    union {
        uint32_t entries[ROUND];                    /* the round's places in the band's list */
        uint16_t lists[BLEND_WARPS][ROUND + BATCH]; /* offsets of rows */
    };
    uint32_t warp_sums[2][WARP];
    uint32_t open_blocks;
    uint32_t next_block;
    uint32_t strip_batches[STRIPS];
    uint32_t tickets[2];
    splat_pass pass;
} blend_shared;

typedef struct tile_place {
    int eye;
    int column; /* in the view */
    int row;
    int place; /* among the pass's columns */
    uint2 band;
    plait_rect area;
} tile_place;

/* A lane reads the masks of 16 splats as eight words. Splat i of them is stored so that it becomes bit i, or i + 8. */
DEVICE_INLINE int mask_place(int index)
{
    return (index & ~15) | (index & 7) << 1 | (index >> 3 & 1);
}

DEVICE_INLINE void prepare_round(const splat_buffers &buffers, blend_shared *shared, const tile_place &tile,
                                 splat_depth_range depths, int count)
{
    constexpr int ITEMS = ROUND / BLEND_THREADS;
    constexpr float TO_CENTER = 0.5f * (PLAIT_TILE - 1);
    splat_record records[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int index = min(item * BLEND_THREADS + (int)threadIdx.x, count - 1);
        records[item] = buffers.records[tile.eye][buffers.entries[shared->entries[index]]];
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int index = item * BLEND_THREADS + threadIdx.x;
        uint32_t mask = 0;
        if (index < count && records[item].depth >= depths.low && records[item].depth < depths.end) {
            splat_ellipse ellipse =
                splat_record_ellipse(records[item], tile.column * PLAIT_TILE + 0.5f, tile.row * PLAIT_TILE + 0.5f);
            splat_outline outline = splat_trace_outline(ellipse);
#pragma unroll
            for (int strip = 0; strip < STRIPS; strip++)
                mask |= splat_strip_mask(ellipse, outline, strip, BLOCK) << strip * STRIPS;
            ellipse.x -= TO_CENTER;
            ellipse.y -= TO_CENTER;
            splat_rows rows = splat_to_rows(ellipse, records[item]);
            shared->front[index] = rows.front;
            shared->back[index] = rows.back;
        }
        shared->masks[mask_place(index)] = mask;
    }
}

/* Lists the round's splats that touch a block, then a batch of invisible ones. Returns how many touch it. */
DEVICE_INLINE int list_splats(const blend_shared *shared, int block, uint16_t *list)
{
    constexpr int PER_LANE = ROUND / WARP;
    static_assert(PER_LANE == 16, "see mask_place");
    const uint4 *masks = (const uint4 *)shared->masks + 2 * lane_index();
    uint4 low = masks[0];
    uint4 high = masks[1];
    uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    uint32_t bits = 0;
#pragma unroll
    for (int word = 0; word < 8; word++)
        bits += (words[word] >> block & 0x10001u) << word;
    bits = __byte_perm(bits, 0, 0x4420);
    uint32_t end = warp_inclusive_sum(__popc(bits));
    int count = __shfl_sync(ALL_LANES, end, WARP - 1);
    /* Backwards, because finding the highest bit is one instruction. */
    for (uint16_t *next = list + end; bits;) {
        int bit = 31 - __clz(bits);
        bits ^= 1u << bit;
        *--next = (lane_index() * PER_LANE + bit) * sizeof(uint4);
    }
    list[count + lane_index()] = ROUND * sizeof(uint4);
    __syncwarp();
    return count;
}

DEVICE_INLINE void blend_block(blend_shared *shared, int block)
{
    uint16_t *list = shared->lists[warp_index()];
    int count = list_splats(shared, block, list);
    if (count == 0)
        return;
    int x = block % STRIPS * BLOCK + lane_index() / 4;
    int y = block / STRIPS * BLOCK;
    int first_pixel = y * PLAIT_TILE + x;
    block_lane lane = {};
    set_pixel_terms(&lane, x - 0.5f * (PLAIT_TILE - 1), y - 0.5f * (PLAIT_TILE - 1));
    const float2 *before = &shared->sums[TRANSMITTANCE_WEIGHT][first_pixel];
    int plane = max(lane_index() % 4 - 1, 0);
    float2 *sums = &shared->sums[plane][first_pixel];
#pragma unroll
    for (int pair = 0; pair < ROW_PAIRS; pair++) {
        lane.transmittance[pair] =
            __floats2half2_rn(before[2 * pair * PLAIT_TILE].x, before[(2 * pair + 1) * PLAIT_TILE].x);
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float2 sum = sums[(2 * pair + row) * PLAIT_TILE];
            lane.sums[pair][2 * row] = sum.x;
            lane.sums[pair][2 * row + 1] = sum.y;
        }
    }

    uint32_t front = __cvta_generic_to_shared(shared->front);
    uint32_t back = __cvta_generic_to_shared(shared->back);
    bool open = true;
    int done = 0;
    for (; done < count && open; done += BATCH) {
        uint32_t offset = list[done + place_in_batch()];
        blend_batch(&lane, front + offset, back + offset);
        open = block_is_open(&lane);
    }

    __syncwarp();
    if (lane_index() % 4 != 0) {
#pragma unroll
        for (int row = 0; row < BLOCK; row++) {
            float2 sum = make_float2(lane.sums[row / 2][row % 2 * 2], lane.sums[row / 2][row % 2 * 2 + 1]);
            if (plane == TRANSMITTANCE_WEIGHT)
                sum.x = row % 2 ? __high2float(lane.transmittance[row / 2]) : __low2float(lane.transmittance[row / 2]);
            sums[row * PLAIT_TILE] = sum;
        }
    } else if (lane_index() == 0) {
        atomicAdd(&shared->strip_batches[block / STRIPS], done / BATCH);
        if (!open)
            atomicAnd(&shared->open_blocks, ~(1u << block));
    }
}

/* Blends the `count` splats in shared->entries. Returns whether any block is still open. */
DEVICE_INLINE bool blend_round(const splat_buffers &buffers, blend_shared *shared, const tile_place &tile,
                               splat_depth_range depths, int count)
{
    __syncthreads();
    uint32_t open_blocks = shared->open_blocks;
    prepare_round(buffers, shared, tile, depths, count);
    if (threadIdx.x == 0)
        shared->next_block = BLEND_WARPS;
    __syncthreads();
    for (int block = warp_index(); block < BLOCKS;) {
        if (open_blocks >> block & 1)
            blend_block(shared, block);
        if (lane_index() == 0)
            block = atomicAdd(&shared->next_block, 1);
        block = __shfl_sync(ALL_LANES, block, 0);
    }
    __syncthreads();
    return shared->open_blocks != 0;
}

/* Walks the tile's bits, a word for each thread, and blends each time that they have filled a round. Returns how many
 * splats it read. */
DEVICE_INLINE uint32_t blend_tile(const splat_buffers &buffers, blend_shared *shared, const tile_place &tile,
                                  splat_depth_range depths, uint32_t entry_count)
{
    int column_count = pass_columns(&shared->pass);
    uint32_t end_page = tile.band.x + divide_up(tile.band.y, PAGE_ENTRIES);
    auto load_word = [&](uint32_t page) {
        return page < end_page ? buffers.column_bits[((size_t)page * column_count + tile.place) * WARP + lane_index()]
                               : 0;
    };
    uint32_t page = tile.band.x + warp_index();
    uint32_t coming = load_word(page);
    for (int pixel = threadIdx.x; pixel < TILE_PIXELS; pixel += BLEND_THREADS) {
        shared->sums[TRANSMITTANCE_WEIGHT][pixel] = make_float2(1.0f, 0.0f);
        shared->sums[RED_GREEN][pixel] = make_float2(0.0f, 0.0f);
        shared->sums[BLUE_DEPTH][pixel] = make_float2(0.0f, 0.0f);
    }
    if (threadIdx.x == 0)
        shared->open_blocks = (uint32_t)splat_blocks_in(tile.area, BLOCK);

    uint32_t found = 0;
    uint32_t blended = 0;
    for (int turn = 0;; turn ^= 1, page += BLEND_WARPS) {
        uint32_t bits = coming;
        coming = load_word(page + BLEND_WARPS);
        uint32_t total;
        uint32_t place = found + block_exclusive_sum<BLEND_THREADS>(__popc(bits), shared->warp_sums[turn], &total);
        found += total;
        for (;;) {
            for (; bits && place - blended < ROUND; bits &= bits - 1)
                shared->entries[place++ - blended] = page * PAGE_ENTRIES + lane_index() * WARP + __ffs(bits) - 1;
            uint32_t count = min(entry_count - blended, ROUND);
            if (found < blended + count)
                break;
            bool open = blend_round(buffers, shared, tile, depths, count);
            blended += count;
            if (!open || blended == entry_count)
                return blended;
        }
    }
}

template <plait_format FORMAT>
DEVICE_INLINE void store_pixels(const blend_shared *shared, const tile_place &tile, const plait_image &image,
                                bool is_empty)
{
    int x = tile.column * PLAIT_TILE + lane_index();
    if (x < tile.area.x || x >= tile.area.x + tile.area.width)
        return;
    void *color = image.color;
    void *depth = image.depth;
    __builtin_assume(__isGlobal(color));
    __builtin_assume(__isGlobal(depth));
    size_t index = plait_pixel_index(&image, x, tile.area.y + warp_index());
    size_t step = (size_t)image.pitch * BLEND_WARPS;
    for (int row = warp_index(); row < tile.area.height; row += BLEND_WARPS, index += step) {
        if (is_empty) {
            plait_write_pixel(color, depth, FORMAT, index, plait_pixel{});
            continue;
        }
        int pixel = (tile.area.y % PLAIT_TILE + row) * PLAIT_TILE + lane_index();
        float2 transmittance_weight = shared->sums[TRANSMITTANCE_WEIGHT][pixel];
        float2 red_green = shared->sums[RED_GREEN][pixel];
        float2 blue_depth = shared->sums[BLUE_DEPTH][pixel];
        /* Weight and transmittance add up to 1 but for rounding. Dividing by their sum keeps opaque pixels opaque. */
        float weight = transmittance_weight.y;
        float scale = 1.0f / (weight + transmittance_weight.x * (1.0f / ALPHA_SCALE));
        plait_write_pixel(color, depth, FORMAT, index,
                          plait_pixel{red_green.x * scale, red_green.y * scale, blue_depth.x * scale, weight * scale,
                                      blue_depth.y / weight});
    }
}

DEVICE_INLINE void store_tile(const blend_shared *shared, const tile_place &tile, const plait_image &image,
                              bool is_empty)
{
    if (image.format == PLAIT_FORMAT_BYTE)
        store_pixels<PLAIT_FORMAT_BYTE>(shared, tile, image, is_empty);
    else if (image.format == PLAIT_FORMAT_HALF)
        store_pixels<PLAIT_FORMAT_HALF>(shared, tile, image, is_empty);
    else
        store_pixels<PLAIT_FORMAT_FLOAT>(shared, tile, image, is_empty);
}

DEVICE_INLINE void draw_tile(const splat_buffers &buffers, blend_shared *shared, int index, uint32_t entry_count)
{
    const splat_pass *pass = &shared->pass;
    int column_count = pass_columns(pass);
    int band = index / column_count;
    tile_place tile;
    tile.place = index - band * column_count;
    tile.eye = tile.place >= pass->eyes[0].column_count;
    tile.column = pass->eyes[tile.eye].first_column + tile.place - tile.eye * pass->eyes[0].column_count;
    tile.row = pass->first_band + band;
    tile.band = buffers.bands[band];
    const plait_target *target = &pass->targets[tile.eye];
    tile.area = rect_intersect(target->image.rect, tile_rect(tile.column, tile.row, PLAIT_TILE));

    float cut_depth;
    int sides = splat_tile_sides(pass, tile.eye, tile.column, tile.row, &cut_depth);
    uint32_t entries_read = 0;
    for (int side = 0; side < sides; side++) {
        if (side)
            __syncthreads();
        if (entry_count)
            entries_read += blend_tile(buffers, shared, tile, splat_side_depths(cut_depth, side), entry_count);
        store_tile(shared, tile, side ? target->far_image : target->image, entry_count == 0);
    }
    if (target->row_work && threadIdx.x < STRIPS) {
        uint32_t spread = TILE_WORK + TILE_ENTRY_WORK * entries_read + BAND_ENTRY_WORK * (tile.band.y / column_count);
        atomicAdd(&buffers.row_work[tile.eye * MOST_ROW_GROUPS + tile.row * STRIPS + threadIdx.x],
                  spread / STRIPS + BATCH_WORK * shared->strip_batches[threadIdx.x]);
        shared->strip_batches[threadIdx.x] = 0;
    }
}

/* The last thread block to finish hands the counts over. */
DEVICE_INLINE void report_work(const splat_buffers &buffers, const splat_pass *pass)
{
    if (!pass->targets[0].row_work && !pass->targets[1].row_work)
        return;
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&buffers.frame->blocks_done, 1) == gridDim.x - 1))
        return;
    __threadfence();
    for (int eye = 0; eye < 2; eye++) {
        const plait_target *target = &pass->targets[eye];
        plait_rect groups = rect_in_tiles(target->image.rect, PLAIT_ROW_GROUP);
        for (int group = groups.y + threadIdx.x; target->row_work && group < groups.y + groups.height;
             group += BLEND_THREADS)
            target->row_work[group] = (float)__ldcg(&buffers.row_work[eye * MOST_ROW_GROUPS + group]);
    }
}

static __global__ void __launch_bounds__(BLEND_THREADS, BLEND_BLOCKS_PER_MULTIPROCESSOR)
    splat_blend(const __grid_constant__ splat_buffers buffers)
{
    extern __shared__ uint4 shared_memory[];
    blend_shared *shared = (blend_shared *)shared_memory;
    wait_for_earlier_kernel();
    for (int word = threadIdx.x; word < sizeof(splat_pass) / sizeof(uint32_t); word += BLEND_THREADS)
        ((uint32_t *)&shared->pass)[word] = ((const uint32_t *)&buffers.frame->pass)[word];
    if (threadIdx.x < STRIPS)
        shared->strip_batches[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared->front[ROUND] = invisible_rows().front;
        shared->back[ROUND] = invisible_rows().back;
    }
    uint32_t heavy_count = buffers.frame->heavy_count;
    __syncthreads();

    /* Tickets name the heavy tiles, then every tile. The next is drawn while this one is blended. */
    uint32_t ticket_count = heavy_count + shared->pass.band_count * pass_columns(&shared->pass);
    uint32_t ticket = blockIdx.x;
    for (int turn = 0; ticket < ticket_count; turn ^= 1) {
        uint32_t next_ticket = threadIdx.x == 0 ? atomicAdd(&buffers.frame->next_ticket, 1) : 0;
        int index = ticket < heavy_count ? buffers.heavy_tiles[ticket] : ticket - heavy_count;
        uint32_t entry_count = buffers.tile_counts[index];
        if (ticket < heavy_count || entry_count < HEAVY_TILE_ENTRIES)
            draw_tile(buffers, shared, index, entry_count);
        if (threadIdx.x == 0)
            shared->tickets[turn] = gridDim.x + next_ticket;
        __syncthreads();
        ticket = shared->tickets[turn];
    }
    report_work(buffers, &shared->pass);
}

void splat_launch_blend(const kernel_chain *chain, const splat_buffers &buffers)
{
    cudaFuncSetAttribute(splat_blend, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(blend_shared));
    launch_chained(chain, splat_blend, chain->multiprocessors * BLEND_BLOCKS_PER_MULTIPROCESSOR, BLEND_THREADS,
                   sizeof(blend_shared), buffers);
}
