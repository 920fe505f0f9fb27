/* One round of a tile's splats. A thread for each splat turns its record into rows for the tensor cores, and finds
 * which of the tile's 16 blocks it touches. Then warps take blocks in turn, list the splats that touch theirs and blend
 * them. Sums wait in shared memory between rounds. */
#pragma once

#include "renderers/splat/splat_blend_warp.cuh"
#include "renderers/splat/splat_tiles.cuh"

constexpr int BLEND_THREADS = 128;
constexpr int BLEND_WARPS = BLEND_THREADS / WARP;
constexpr int ROUND = 512;
constexpr int STRIPS = PLAIT_TILE / BLOCK;
constexpr int BLOCKS = STRIPS * STRIPS;

/* Five of these fit in one multiprocessor of an H100. */
typedef struct blend_shared {
    splat_rows rows[ROUND + 1];            /* the last is invisible */
    float2 colors[2][TILE_PIXELS + BLOCK]; /* red and green, blue and depth; padded to be on different banks */
    float weights[TILE_PIXELS];
    __half2 transmittances[TILE_PIXELS / 2]; /* by pairs of rows */
    __align__(16) uint16_t masks[ROUND];
    union {
        uint32_t entries[ROUND];            /* the round's places in the band's list */
        uint16_t lists[BLEND_WARPS][ROUND]; /* offsets of rows */
    };
    uint32_t warp_sums[2][BLEND_WARPS];
    uint32_t next_block;
    float last_depth; /* of the round */
    __align__(16) uint8_t is_open[BLOCKS];
    __align__(16) uint32_t block_splats[BLOCKS];
    tile_place tile; /* the last of its `sides` is being drawn */
    tile_place next_tile;
} blend_shared;

/* A lane reads the masks of 16 splats as eight words, four from each half of the array. Splat i of them is stored so
 * that it becomes bit i, or i + 8. */
DEVICE_INLINE int mask_place(int index)
{
    return (index >> 2 & 1) * (ROUND / 2) + index / 16 * 8 + (index & 3) * 2 + (index >> 3 & 1);
}

DEVICE_INLINE void copy_to_shared(uint4 *destination, const uint4 *source)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint32_t)__cvta_generic_to_shared(destination)),
                 "l"(source)
                 : "memory");
}

/* Brings the records of a warp's threads to where their rows will be. That takes no registers, so all are in flight at
 * once. Two lanes share each record, which makes it one request. */
DEVICE_INLINE void fetch_records(const splat_buffers &buffers, blend_shared *shared, int count)
{
    constexpr int ITEMS = 2 * ROUND / BLEND_THREADS;
    const uint4 *halves = (const uint4 *)buffers.records[shared->tile.eye] + lane_index() % 2;
    int first = warp_index() * WARP + lane_index() / 2;
    auto place = [&](int item) { return first + item / 2 * BLEND_THREADS + item % 2 * (WARP / 2); };
    uint32_t slots[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        slots[item] = buffers.entries[shared->entries[min(place(item), count - 1)]];
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        if (place(item) < count)
            copy_to_shared((uint4 *)&shared->rows[place(item)] + lane_index() % 2, halves + 2 * (size_t)slots[item]);
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncwarp();
}

DEVICE_INLINE void prepare_round(const splat_buffers &buffers, blend_shared *shared, int count)
{
    constexpr float TO_CENTER = 0.5f * (PLAIT_TILE - 1);
    fetch_records(buffers, shared, count);
    const tile_place &tile = shared->tile;
    splat_depth_range depths = splat_side_depths(tile.cut_depth, tile.sides - 1);
    float left = tile.column * PLAIT_TILE + 0.5f;
    float top = tile.row * PLAIT_TILE + 0.5f;
#pragma unroll 1
    for (int index = threadIdx.x; index < ROUND; index += BLEND_THREADS) {
        splat_record record = *(const splat_record *)&shared->rows[index];
        if (index == count - 1)
            shared->last_depth = record.depth;
        uint32_t mask = 0;
        if (index < count && record.depth >= depths.low && record.depth < depths.end) {
            splat_ellipse ellipse = splat_record_ellipse(record, left, top);
            splat_outline outline = splat_trace_outline(ellipse);
#pragma unroll
            for (int strip = 0; strip < STRIPS; strip++)
                mask |= splat_strip_mask(ellipse, outline, strip, BLOCK) << strip * STRIPS;
            ellipse.x -= TO_CENTER;
            ellipse.y -= TO_CENTER;
            splat_rows rows = splat_to_rows(ellipse, record);
            *(uint4 *)((char *)shared->rows + front_offset(index)) = rows.front;
            *(uint4 *)((char *)shared->rows + (front_offset(index) ^ sizeof(uint4))) = rows.back;
        }
        shared->masks[mask_place(index)] = mask;
    }
}

/* Lists the round's splats that touch a block, and returns how many there are. Invisible ones follow. */
DEVICE_INLINE int list_splats(const blend_shared *shared, int block, uint16_t *list)
{
    constexpr int PER_LANE = ROUND / WARP;
    static_assert(PER_LANE == 16, "see mask_place");
    const uint4 *masks = (const uint4 *)shared->masks + lane_index();
    uint4 low = masks[0];
    uint4 high = masks[WARP];
    uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    uint32_t bits = 0;
#pragma unroll
    for (int word = 0; word < 8; word++)
        bits += (words[word] >> block & 0x10001u) << word;
    bits = __byte_perm(bits, 0, 0x4420);
    uint32_t count = __reduce_add_sync(ALL_LANES, __popc(bits));
    uint32_t end = warp_inclusive_sum(__popc(bits));
    if (count + lane_index() < ROUND)
        list[count + lane_index()] = front_offset(ROUND);
    /* Neighbours in depth are often neighbours on the screen, so some lane has most of its bits set. Trying all of
     * them is then cheaper than a loop. An address can't change until its store has read it, so two take turns. */
    constexpr int CHAINS = 2;
    uint32_t addresses[CHAINS];
    /* The upper half is not stored. Without it the compiler keeps all 16 offsets in registers for good. */
    uint32_t first_offset = front_offset(lane_index() * PER_LANE) + (count << 16);
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        addresses[chain] = __cvta_generic_to_shared(list + end - __popc(bits >> chain * PER_LANE / CHAINS));
#pragma unroll
    for (int turn = 0; turn < PER_LANE; turn++) {
        int bit = turn % CHAINS * (PER_LANE / CHAINS) + turn / CHAINS;
        asm volatile("{.reg .pred set; setp.ne.u32 set, %1, 0; @set st.shared.u16 [%0], %2; @set add.u32 %0, %0, 2;}"
                     : "+r"(addresses[turn % CHAINS])
                     : "r"(bits & 1u << bit), "r"(first_offset + front_offset(bit))
                     : "memory");
    }
    __syncwarp();
    return count;
}

template <int STEPS>
DEVICE_INLINE void blend_listed(const blend_shared *shared, block_lane *lane, const uint16_t *list)
{
    const uint32_t offsets[2] = {list[place_in_batch<STEPS>()], list[place_in_batch<STEPS>() + 1]};
    blend_batch<STEPS>(lane, __cvta_generic_to_shared(shared->rows), offsets);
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
        blend_listed<4>(shared, &lane, list + done);
        open = block_is_open(&lane);
    }
    if (done < count && open) {
        blend_listed<2>(shared, &lane, list + done);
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
        shared->block_splats[block] += done;
        shared->is_open[block] = open;
    }
}

/* Warps take the blocks in turn. */
DEVICE_INLINE void blend_blocks(blend_shared *shared)
{
    for (int block = warp_index(); block < BLOCKS;) {
        if (shared->is_open[block])
            blend_block(shared, block);
        /* Unlike atomicAdd, this does not first try to combine the warp's lanes. */
        if (lane_index() == 0)
            block = atomicInc(&shared->next_block, ~0u - 1);
        block = __shfl_sync(ALL_LANES, block, 0);
    }
}

/* Blends the `count` splats in shared->entries. Returns whether a later one could show. */
DEVICE_INLINE bool blend_round(const splat_buffers &buffers, blend_shared *shared, int count)
{
    __syncthreads();
    prepare_round(buffers, shared, count);
    if (threadIdx.x == 0)
        shared->next_block = BLEND_WARPS;
    __syncthreads();
    blend_blocks(shared);
    __syncthreads();
    uint4 open = *(const uint4 *)shared->is_open;
    if (shared->tile.sides == 1 && shared->tile.cut_depth > 0.0f &&
        shared->last_depth >= splat_depth_past(&buffers.frame->pass, shared->tile.cut_depth))
        return false;
    return open.x | open.y | open.z | open.w;
}
