/* A fountain crowds most of its particles into a few tiles, and from afar into one. So a long list is drawn in parts,
 * by as many thread blocks, and whichever finishes last joins their sums in order.
 *
 * Parts are counted from the tile's own list, so that rounding is the same in any split. Only where there would be more
 * than MOST_PARTS are they made longer. */
#pragma once

#include "base/vector.h"
#include "layer/image.h"
#include "renderers/splat/splat_tiles.cuh"

constexpr uint32_t PART_ENTRIES = 8192;
constexpr uint32_t MOST_PARTS = 1024;
constexpr int PLAN_THREADS = 512;

typedef struct pixel_sums {
    vector3 color;
    float depth;
    float transmittance;
} pixel_sums;

/* Of one side of a tile. Its fellows lie next to it. */
typedef struct tile_part {
    uint32_t tile;
    uint32_t side;
    uint32_t number;
    uint32_t count;
} tile_part;

typedef struct part_plan {
    uint32_t part_entries; /* tiles with more are in parts */
    uint32_t part_count;
    uint32_t next_ticket;
    tile_part parts[MOST_PARTS];
    uint32_t finished[MOST_PARTS]; /* at the first of its fellows */
    float sums[MOST_PARTS][5][TILE_PIXELS];
} part_plan;

DEVICE_INLINE part_plan *frame_plan(const splat_buffers &buffers)
{
    return (part_plan *)buffers.extra;
}

/* Calls `visit` with each side that is in parts, of the thread's share of the tiles. */
template <typename Visit>
DEVICE_INLINE void visit_long_lists(const splat_buffers &buffers, uint32_t part_entries, Visit visit)
{
    for (uint32_t place = threadIdx.x; place < buffers.frame->filled_count; place += PLAN_THREADS) {
        uint32_t index = buffers.filled_tiles[place];
        if (buffers.tile_counts[index] <= part_entries)
            continue;
        tile_place tile = find_tile(buffers, index);
        for (int side = 0; side < tile.sides; side++)
            visit(tile_part{index, (uint32_t)side, 0, (tile.entry_count + part_entries - 1) / part_entries});
    }
}

static __global__ void __launch_bounds__(PLAN_THREADS) particle_plan(const __grid_constant__ splat_buffers buffers)
{
    __shared__ uint32_t warp_sums[WARP];
    wait_for_earlier_kernel();
    part_plan *plan = frame_plan(buffers);
    uint32_t part_entries = PART_ENTRIES;
    uint32_t place;
    uint32_t total;
    for (;; part_entries *= 2) {
        uint32_t own = 0;
        visit_long_lists(buffers, part_entries, [&](tile_part part) { own = min(own + part.count, MOST_PARTS + 1); });
        place = block_exclusive_sum<PLAN_THREADS>(own, warp_sums, &total);
        __syncthreads();
        if (total <= MOST_PARTS)
            break;
    }
    visit_long_lists(buffers, part_entries, [&](tile_part part) {
        plan->finished[place] = 0;
        for (; part.number < part.count; part.number++)
            plan->parts[place++] = part;
    });
    if (threadIdx.x == 0) {
        plan->part_entries = part_entries;
        plan->part_count = total;
        plan->next_ticket = 0;
    }
}

/* For all the threads of a block, one to a pixel. Returns whether the part was the last of its fellows to finish, and
 * then leaves the sums of them all. */
DEVICE_INLINE bool join_parts(part_plan *plan, uint32_t index, pixel_sums *sums)
{
    tile_part part = plan->parts[index];
    uint32_t first = index - part.number;
    const float own[5] = {sums->color.x, sums->color.y, sums->color.z, sums->depth, sums->transmittance};
#pragma unroll
    for (int channel = 0; channel < 5; channel++)
        plan->sums[index][channel][threadIdx.x] = own[channel];
    if (!finishes_last(&plan->finished[first], part.count))
        return false;
    *sums = {.transmittance = 1.0f};
#pragma unroll 4
    for (uint32_t fellow = first; fellow < first + part.count; fellow++) {
        auto load = [&](int channel) { return __ldcg(&plan->sums[fellow][channel][threadIdx.x]); };
        sums->color = vector_add_scaled(sums->color, vector_make(load(0), load(1), load(2)), sums->transmittance);
        sums->depth += load(3) * sums->transmittance;
        sums->transmittance *= load(4);
    }
    return true;
}
