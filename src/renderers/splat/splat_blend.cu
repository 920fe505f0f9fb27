/* A thread block blends one tile at a time, a round of splats at a time. A block of pixels drops out when it is opaque,
 * and the tile ends when all have, so splats that are hidden are never even read. Rounds are counted from the tile's
 * own list: rounding is the same in any split. */
#include "renderers/splat/splat_blend_round.cuh"

constexpr int BLEND_BLOCKS_PER_MULTIPROCESSOR = 5;
static_assert(BLOCK == PLAIT_ROW_GROUP, "work is counted by strips");

/* Measured costs in hundredths of a nanosecond of the whole GPU. */
constexpr uint32_t BLOCK_SPLAT_WORK = 2;
constexpr tile_costs COSTS = {.tile = 500, .tile_entry = 3, .band_entry = 12};

/* Returns how many splats it read. */
DEVICE_INLINE uint32_t blend_tile(const splat_buffers &buffers, blend_shared *shared)
{
    const tile_place &tile = shared->tile;
    auto clear = [&] {
        for (int index = threadIdx.x; index < TILE_PIXELS / 2; index += BLEND_THREADS) {
            ((uint4 *)shared->colors[0])[index] = ((uint4 *)shared->colors[1])[index] = make_uint4(0, 0, 0, 0);
            ((uint2 *)shared->weights)[index] = make_uint2(0, 0);
            shared->transmittances[index] = __float2half2_rn(1.0f);
        }
        if (threadIdx.x < BLOCKS)
            shared->is_open[threadIdx.x] = tile.blocks >> threadIdx.x & 1;
    };
    auto blend = [&](int count) { return blend_round(buffers, shared, count); };
    return walk_tile<BLEND_THREADS, ROUND>(buffers, tile, 0, shared->entries, shared->warp_sums, clear, blend);
}

/* For all but the first warp. */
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
#pragma unroll 4
    for (int row = warp_index() - 1; row < area.height; row += BLEND_WARPS - 1) {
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

/* The tile's other side, or another tile. */
DEVICE_INLINE tile_place following(const splat_buffers &buffers, tile_place tile)
{
    for (tile.sides--; tile.sides == 0;)
        take_tile(buffers, &tile);
    return tile;
}

/* The first warp finds what follows while the others store this. */
DEVICE_INLINE void draw_side(const splat_buffers &buffers, blend_shared *shared)
{
    uint32_t entries_read = blend_tile(buffers, shared);
    const tile_place &tile = shared->tile;
    const plait_target *target = &buffers.frame->pass.targets[tile.eye];
    if (threadIdx.x == 0)
        shared->next_tile = following(buffers, tile);
    if (warp_index() > 0)
        store_tile(shared, tile, tile.sides == 2 ? target->far_image : target->image);
    if (int strip = BLEND_THREADS - 1 - threadIdx.x; strip < STRIPS) {
        uint4 *splats = (uint4 *)shared->block_splats + strip;
        count_work(buffers, tile, strip, COSTS, entries_read,
                   BLOCK_SPLAT_WORK * (splats->x + splats->y + splats->z + splats->w));
        *splats = make_uint4(0, 0, 0, 0);
    }
    __syncthreads();
    if (threadIdx.x == 0)
        shared->tile = shared->next_tile;
}

static __global__ void __launch_bounds__(BLEND_THREADS, BLEND_BLOCKS_PER_MULTIPROCESSOR)
    splat_blend(const __grid_constant__ splat_buffers buffers)
{
    __shared__ blend_shared shared;
    if (threadIdx.x < BLOCKS)
        shared.block_splats[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        shared.rows[ROUND] = invisible_rows();
    clear_empty_tiles<BLEND_THREADS>(buffers, COSTS);
    wait_for_earlier_kernel();
    if (threadIdx.x == 0)
        shared.tile = following(buffers, {.sides = 1});
    for (;;) {
        __syncthreads();
        if (shared.tile.sides < 0)
            break;
        draw_side(buffers, &shared);
    }
    report_work<BLEND_THREADS>(buffers, &buffers.frame->pass);
}

void splat_launch_blend(const kernel_chain *chain, const splat_buffers &buffers)
{
    cudaFuncSetAttribute(splat_blend, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
    launch_chained(chain, splat_blend, chain->multiprocessors * BLEND_BLOCKS_PER_MULTIPROCESSOR, BLEND_THREADS, 0,
                   buffers);
}
