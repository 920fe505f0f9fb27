/* How a blending kernel takes tiles and reads their lists. Splats and particles both do so. */
#pragma once

#include "layer/image.h"
#include "renderers/splat/splat_kernels.cuh"

constexpr int TILE_ROW_GROUPS = PLAIT_TILE / PLAIT_ROW_GROUP;

typedef struct tile_place {
    int eye;
    int column; /* in the view */
    int row;
    int place; /* among the pass's columns */
    uint2 band;
    plait_rect area;
    uint32_t entry_count;
    int sides; /* 0 if there is nothing to do, and -1 if there are no more tiles */
    float cut_depth;
    uint32_t blocks; /* of 8 x 8 pixels, that hold some of the area */
} tile_place;

/* Walks the bits of a tile that has some, 64 for each thread, and calls `blend` each time that they have filled a round
 * of `entries`, until it returns false. It must start and end with a barrier. `clear` runs while the first bits load.
 * It begins at the entry `first`, and returns the one that it stopped before. */
template <int THREADS, int ROUND, typename Clear, typename Blend>
DEVICE_INLINE uint32_t walk_tile(const splat_buffers &buffers, const tile_place &tile, uint32_t first,
                                 uint32_t *entries, uint32_t (*warp_sums)[THREADS / WARP], Clear clear, Blend blend)
{
    constexpr int PAGE_THREADS = PAGE_ENTRIES / 64;
    int column_count = pass_columns(&buffers.frame->pass);
    auto load_bits = [&](uint32_t page) {
        uint32_t end_page = tile.band.x + divide_up(tile.band.y, PAGE_ENTRIES);
        const uint64_t *words = (const uint64_t *)buffers.column_bits;
        return page < end_page
                   ? words[((size_t)page * column_count + tile.place) * PAGE_THREADS + threadIdx.x % PAGE_THREADS]
                   : 0;
    };
    uint32_t page = tile.band.x + threadIdx.x / PAGE_THREADS;
    uint64_t coming = load_bits(page);
    clear();

    uint32_t found = 0;
    uint32_t blended = first;
    for (int turn = 0;; turn ^= 1, page += THREADS / PAGE_THREADS) {
        uint64_t bits = coming;
        coming = load_bits(page + THREADS / PAGE_THREADS);
        uint32_t total;
        uint32_t place = found + block_exclusive_sum<THREADS>(__popcll(bits), warp_sums[turn], &total);
        found += total;
        if (first && place + __popcll(bits) <= first)
            bits = 0;
        for (; bits && place < first; place++)
            bits &= bits - 1;
        for (;;) {
            uint32_t first_entry = page * PAGE_ENTRIES + threadIdx.x % PAGE_THREADS * 64;
            uint32_t words[2] = {(uint32_t)bits, (uint32_t)(bits >> 32)};
            uint32_t index = place - blended;
#pragma unroll
            for (int word = 0; word < 2; word++)
#pragma unroll 1
                for (; words[word] && index < ROUND; words[word] &= words[word] - 1)
                    entries[index++] = first_entry + word * 32 + __ffs(words[word]) - 1;
            place = index + blended;
            bits = words[0] | (uint64_t)words[1] << 32;
            uint32_t count = min(tile.entry_count - blended, ROUND);
            if (found < blended + count)
                break;
            bool open = blend(count);
            blended += count;
            if (!open || blended == tile.entry_count)
                return blended;
        }
    }
}

DEVICE_INLINE tile_place find_tile(const splat_buffers &buffers, uint32_t index)
{
    const splat_pass *pass = &buffers.frame->pass;
    uint32_t column_count = pass_columns(pass);
    uint32_t band = index / column_count;
    tile_place tile;
    tile.entry_count = buffers.tile_counts[index];
    tile.band = buffers.bands[band];
    tile.place = index - band * column_count;
    tile.eye = tile.place >= pass->eyes[0].column_count;
    tile.column = pass->eyes[tile.eye].first_column + tile.place - tile.eye * pass->eyes[0].column_count;
    tile.row = pass->first_band + band;
    tile.area = rect_intersect(pass->targets[tile.eye].image.rect, tile_rect(tile.column, tile.row, PLAIT_TILE));
    tile.blocks = (uint32_t)splat_blocks_in(tile.area, PLAIT_ROW_GROUP);
    tile.sides = splat_tile_sides(pass, tile.eye, tile.column, tile.row, &tile.cut_depth);
    return tile;
}

DEVICE_INLINE void take_tile(const splat_buffers &buffers, tile_place *kept)
{
    uint32_t ticket = atomicAdd(&buffers.frame->next_ticket, 1);
    if (ticket < buffers.frame->filled_count)
        *kept = find_tile(buffers, buffers.filled_tiles[ticket]);
    else
        kept->sides = -1;
}

/* For the planner. Only the ratios matter. */
typedef struct tile_costs {
    uint32_t tile;
    uint32_t tile_entry;
    uint32_t band_entry;
} tile_costs;

/* Adds to one of the tile's row groups its share of the tile's work, and `own`. */
DEVICE_INLINE void count_work(const splat_buffers &buffers, const tile_place &tile, int group, tile_costs costs,
                              uint32_t entries_read, uint32_t own)
{
    const splat_pass *pass = &buffers.frame->pass;
    if (!tile.sides || !pass->targets[tile.eye].row_work)
        return;
    uint32_t work =
        costs.tile + costs.tile_entry * entries_read + costs.band_entry * (tile.band.y / pass_columns(pass));
    atomicAdd(&buffers.row_work[tile.eye * MOST_ROW_GROUPS + tile.row * TILE_ROW_GROUPS + group],
              work / TILE_ROW_GROUPS + own);
}

template <plait_format FORMAT>
DEVICE_INLINE void clear_column(plait_image image, int x, plait_rect area)
{
    size_t first = plait_pixel_index(&image, x, area.y);
    for (int row = 0; row < area.height; row++)
        plait_write_pixel(image.color, image.depth, FORMAT, first + row * image.pitch, plait_pixel{});
}

/* For all the threads of a grid: tiles that hold nothing take no ticket, and a warp clears each. */
template <int THREADS>
DEVICE_INLINE void clear_empty_tiles(const splat_buffers &buffers, tile_costs costs)
{
    const splat_pass *pass = &buffers.frame->pass;
    uint32_t tile_count = pass_tiles(pass);
    for (uint32_t index = warp_index() * gridDim.x + blockIdx.x; index < tile_count;
         index += gridDim.x * (THREADS / WARP)) {
        if (buffers.tile_counts[index])
            continue;
        tile_place tile = find_tile(buffers, index);
        int x = tile.area.x + lane_index();
        for (int side = 0; side < tile.sides && lane_index() < tile.area.width; side++) {
            plait_image image = side ? pass->targets[tile.eye].far_image : pass->targets[tile.eye].image;
            if (image.format == PLAIT_FORMAT_BYTE)
                clear_column<PLAIT_FORMAT_BYTE>(image, x, tile.area);
            else if (image.format == PLAIT_FORMAT_HALF)
                clear_column<PLAIT_FORMAT_HALF>(image, x, tile.area);
            else
                clear_column<PLAIT_FORMAT_FLOAT>(image, x, tile.area);
        }
        if (lane_index() < TILE_ROW_GROUPS)
            count_work(buffers, tile, lane_index(), costs, 0, 0);
    }
}

/* Whether this is the last of `count` thread blocks to get here. It then sees what the others wrote. */
DEVICE_INLINE bool finishes_last(uint32_t *counter, uint32_t count)
{
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(counter, 1) == count - 1))
        return false;
    __threadfence();
    return true;
}

/* The last thread block to finish hands the counts over. */
template <int THREADS>
DEVICE_INLINE void report_work(const splat_buffers &buffers, const splat_pass *pass)
{
    if (!pass->targets[0].row_work && !pass->targets[1].row_work)
        return;
    if (!finishes_last(&buffers.frame->blocks_done, gridDim.x))
        return;
    for (int eye = 0; eye < 2; eye++) {
        const plait_target *target = &pass->targets[eye];
        plait_rect groups = rect_in_tiles(target->image.rect, PLAIT_ROW_GROUP);
        for (int group = groups.y + threadIdx.x; target->row_work && group < groups.y + groups.height; group += THREADS)
            target->row_work[group] = (float)__ldcg(&buffers.row_work[eye * MOST_ROW_GROUPS + group]);
    }
}
