/* A thread block blends one tile at a time, a round of splats at a time.
 *
 * In a round, a thread for each splat turns its record into rows for the tensor cores, and finds which of the tile's 16
 * blocks it touches. Then warps take blocks in turn, list the splats that touch theirs and blend them. Sums wait in
 * shared memory between rounds. A block drops out when it is opaque, and the tile ends when all have, so splats that
 * are hidden are never even read. Rounds are counted from the tile's own list: rounding is the same in any split. */
#include "layer/image.h"
#include "renderers/splat/splat_blend_warp.cuh"
#include "renderers/splat/splat_tiles.cuh"

constexpr int BLEND_THREADS = 128;
constexpr int BLEND_WARPS = BLEND_THREADS / WARP;
constexpr int BLEND_BLOCKS_PER_MULTIPROCESSOR = 5;
constexpr int ROUND = 512;
constexpr int STRIPS = PLAIT_TILE / BLOCK;
constexpr int BLOCKS = STRIPS * STRIPS;
static_assert(BLOCK == PLAIT_ROW_GROUP, "work is counted by strips");

/* Measured costs in hundredths of a nanosecond of the whole GPU, for the planner: only their ratios matter. */
constexpr uint32_t BLOCK_SPLAT_WORK = 2;
constexpr uint32_t TILE_ENTRY_WORK = 3;
constexpr uint32_t BAND_ENTRY_WORK = 12;
constexpr uint32_t TILE_WORK = 500;

/* Five of these fit in one multiprocessor of an H100. */
typedef struct blend_shared {
    uint4 front[ROUND + 1]; /* the last is invisible */
    uint4 back[ROUND + 1];
    float2 colors[2][TILE_PIXELS + BLOCK]; /* red and green, blue and depth; padded to be on different banks */
    float weights[TILE_PIXELS];
    __half2 transmittances[TILE_PIXELS / 2]; /* by pairs of rows */
    __align__(16) uint16_t masks[ROUND];
    union {
        uint32_t entries[ROUND];            /* the round's places in the band's list */
        uint16_t lists[BLEND_WARPS][ROUND]; /* offsets of rows */
    };
    uint32_t warp_sums[2][BLEND_WARPS];
    uint32_t open_blocks;
    uint32_t next_block;
    uint32_t strip_splats[STRIPS];
    tile_place tiles[2];
} blend_shared;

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

/* Lists the round's splats that touch a block, and returns how many there are. */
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
    /* Neighbours in depth are often neighbours on the screen, so some lane has most of its bits set. Trying all of
     * them is then cheaper than a loop. */
    uint32_t address = __cvta_generic_to_shared(list + end - __popc(bits));
    uint32_t first_offset = lane_index() * PER_LANE * sizeof(uint4);
#pragma unroll
    for (int bit = 0; bit < PER_LANE; bit++)
        asm volatile("{.reg .pred set; setp.ne.u32 set, %1, 0; @set st.shared.u16 [%0], %2; @set add.u32 %0, %0, 2;}"
                     : "+r"(address)
                     : "r"(bits & 1u << bit), "h"((uint16_t)(first_offset + bit * sizeof(uint4)))
                     : "memory");
    __syncwarp();
    return __shfl_sync(ALL_LANES, end, WARP - 1);
}

template <int STEPS>
DEVICE_INLINE void blend_listed(const blend_shared *shared, block_lane *lane, const uint16_t *list, int first,
                                int count)
{
    int place = first + place_in_batch<STEPS>();
    uint32_t both = *(const uint32_t *)&list[place];
    constexpr uint32_t INVISIBLE = ROUND * sizeof(uint4);
    uint32_t offsets[2] = {place < count ? both & 0xffffu : INVISIBLE, place + 1 < count ? both >> 16 : INVISIBLE};
    blend_batch<STEPS>(lane, __cvta_generic_to_shared(shared->front), __cvta_generic_to_shared(shared->back), offsets);
}

DEVICE_INLINE void blend_block(blend_shared *shared, int block)
{
    uint16_t *list = shared->lists[warp_index()];
    int count = list_splats(shared, block, list);
    if (count == 0)
        return;
    int x = block % STRIPS * BLOCK + lane_index() / 4;
    int y = block / STRIPS * BLOCK;
    int t = lane_index() % 4;
    block_lane lane;
    set_pixel_terms(&lane, x - 0.5f * (PLAIT_TILE - 1), y - 0.5f * (PLAIT_TILE - 1));
    __half2 *transmittances = &shared->transmittances[y / 2 * PLAIT_TILE + x];
    float2 *colors = &shared->colors[t % 2][y * PLAIT_TILE + x];
    float *weights = &shared->weights[y * PLAIT_TILE + x];
#pragma unroll
    for (int row = 0; row < BLOCK; row++) {
        float2 sum = colors[row * PLAIT_TILE];
        if (t == 1)
            sum.y = weights[row * PLAIT_TILE];
        lane.sums[row / 2][row % 2 * 2] = sum.x;
        lane.sums[row / 2][row % 2 * 2 + 1] = sum.y;
        lane.transmittance[row / 2] = transmittances[row / 2 * PLAIT_TILE];
    }

    bool open = true;
    int done = 0;
    for (; count - done > BATCH / 2 && open; done += BATCH) {
        blend_listed<4>(shared, &lane, list, done, count);
        open = block_is_open(&lane);
    }
    if (done < count && open) {
        blend_listed<2>(shared, &lane, list, done, count);
        open = block_is_open(&lane);
        done += BATCH / 2;
    }

    __syncwarp();
#pragma unroll
    for (int row = 0; row < BLOCK; row++) {
        float2 sum = make_float2(lane.sums[row / 2][row % 2 * 2], lane.sums[row / 2][row % 2 * 2 + 1]);
        if (t >= 2)
            colors[row * PLAIT_TILE] = sum;
        if (t == 1)
            weights[row * PLAIT_TILE] = sum.y;
        if (t == 0 && row % 2 == 0)
            transmittances[row / 2 * PLAIT_TILE] = lane.transmittance[row / 2];
    }
    if (lane_index() == 0) {
        shared_add(&shared->strip_splats[block / STRIPS], done);
        shared_add(&shared->open_blocks, open ? 0 : -(1u << block));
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
            block = shared_add(&shared->next_block, 1);
        block = __shfl_sync(ALL_LANES, block, 0);
    }
    __syncthreads();
    return shared->open_blocks != 0;
}

/* Returns how many splats it read. */
DEVICE_INLINE uint32_t blend_tile(const splat_buffers &buffers, blend_shared *shared, const tile_place &tile, int side)
{
    auto clear = [&] {
        for (int index = threadIdx.x; index < TILE_PIXELS / 2; index += BLEND_THREADS) {
            ((uint4 *)shared->colors[0])[index] = ((uint4 *)shared->colors[1])[index] = make_uint4(0, 0, 0, 0);
            ((uint2 *)shared->weights)[index] = make_uint2(0, 0);
            shared->transmittances[index] = __float2half2_rn(1.0f);
        }
        if (threadIdx.x == 0)
            shared->open_blocks = tile.blocks;
    };
    auto blend = [&](int count) {
        return blend_round(buffers, shared, tile, splat_side_depths(tile.cut_depth, side), count);
    };
    return walk_tile<BLEND_THREADS, ROUND>(buffers, tile, 0, shared->entries, shared->warp_sums, clear, blend);
}

template <plait_format FORMAT>
DEVICE_INLINE void store_pixels(const blend_shared *shared, const tile_place &tile, plait_image image)
{
    plait_rect area = tile.area;
    int x = tile.column * PLAIT_TILE + lane_index();
    if (x < area.x || x >= area.x + area.width)
        return;
    size_t first = plait_pixel_index(&image, x, area.y);
    void *color = (char *)image.color + first * plait_color_bytes(FORMAT);
    void *depth = (char *)image.depth + first * plait_depth_bytes(FORMAT);
    __builtin_assume(__isGlobal(color));
    __builtin_assume(__isGlobal(depth));
    if (tile.entry_count == 0) {
        for (int row = warp_index(); row < area.height; row += BLEND_WARPS)
            plait_write_pixel(color, depth, FORMAT, (uint32_t)(row * image.pitch), plait_pixel{});
        return;
    }
#pragma unroll 2
    for (int row = warp_index(); row < area.height; row += BLEND_WARPS) {
        uint32_t y = (uint32_t)area.y % PLAIT_TILE + row;
        uint32_t pixel = y * PLAIT_TILE + lane_index();
        float transmittance = ((const __half *)&shared->transmittances[y / 2 * PLAIT_TILE + lane_index()])[y % 2];
        float2 red_green = shared->colors[0][pixel];
        float2 blue_depth = shared->colors[1][pixel];
        /* Weight and transmittance add up to 1 but for rounding. Dividing by their sum keeps opaque pixels opaque. */
        float weight = shared->weights[pixel];
        float scale = __fdividef(1.0f, weight + transmittance * (1.0f / ALPHA_SCALE));
        plait_write_pixel(color, depth, FORMAT, (uint32_t)(row * image.pitch),
                          plait_pixel{red_green.x * scale, red_green.y * scale, blue_depth.x * scale, weight * scale,
                                      __fdividef(blue_depth.y, weight)});
    }
}

DEVICE_INLINE void store_tile(const blend_shared *shared, const tile_place &tile, plait_image image)
{
    if (image.format == PLAIT_FORMAT_BYTE)
        store_pixels<PLAIT_FORMAT_BYTE>(shared, tile, image);
    else if (image.format == PLAIT_FORMAT_HALF)
        store_pixels<PLAIT_FORMAT_HALF>(shared, tile, image);
    else
        store_pixels<PLAIT_FORMAT_FLOAT>(shared, tile, image);
}

DEVICE_INLINE void draw_tile(const splat_buffers &buffers, blend_shared *shared, const tile_place &tile)
{
    const plait_target *target = &buffers.frame->pass.targets[tile.eye];
    uint32_t entries_read = 0;
    for (int side = 0; side < tile.sides; side++) {
        if (side)
            __syncthreads();
        if (tile.entry_count)
            entries_read += blend_tile(buffers, shared, tile, side);
        store_tile(shared, tile, side ? target->far_image : target->image);
    }
    if (threadIdx.x < STRIPS && tile.sides && target->row_work) {
        uint32_t band_share = tile.band.y / pass_columns(&buffers.frame->pass);
        uint32_t spread = TILE_WORK + TILE_ENTRY_WORK * entries_read + BAND_ENTRY_WORK * band_share;
        atomicAdd(&buffers.row_work[tile.eye * MOST_ROW_GROUPS + tile.row * STRIPS + threadIdx.x],
                  spread / STRIPS + BLOCK_SPLAT_WORK * shared->strip_splats[threadIdx.x]);
        shared->strip_splats[threadIdx.x] = 0;
    }
}

static __global__ void __launch_bounds__(BLEND_THREADS, BLEND_BLOCKS_PER_MULTIPROCESSOR)
    splat_blend(const __grid_constant__ splat_buffers buffers)
{
    __shared__ blend_shared shared;
    if (threadIdx.x < STRIPS)
        shared.strip_splats[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared.front[ROUND] = invisible_rows().front;
        shared.back[ROUND] = invisible_rows().back;
    }
    wait_for_earlier_kernel();
    for (int turn = 0;; turn ^= 1) {
        if (threadIdx.x == 0)
            take_tile(buffers, &shared.tiles[turn]);
        __syncthreads();
        if (shared.tiles[turn].sides < 0)
            break;
        draw_tile(buffers, &shared, shared.tiles[turn]);
    }
    report_work<BLEND_THREADS>(buffers, &buffers.frame->pass);
}

void splat_launch_blend(const kernel_chain *chain, const splat_buffers &buffers)
{
    cudaFuncSetAttribute(splat_blend, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
    launch_chained(chain, splat_blend, chain->multiprocessors * BLEND_BLOCKS_PER_MULTIPROCESSOR, BLEND_THREADS, 0,
                   buffers);
}
