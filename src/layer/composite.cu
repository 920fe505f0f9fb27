/* A thread block composites one tile, and a thread keeps its pixels' nearest samples in registers. For images, memory
 * bounds it: each layer is read once and the output written once. */
#include "layer/layer_kernels.h"
#include "layer/tile_samples.cuh"

/* After equal keys, because layers arrive in order. Only the first `used` slots can hold anything yet. */
DEVICE_INLINE void insert_samples(sample (&slots)[THREAD_PIXELS][COMPOSITE_SLOTS], const sample (&next)[THREAD_PIXELS],
                                  int used)
{
#pragma unroll
    for (int slot = COMPOSITE_SLOTS - 1; slot >= 0; slot--) {
        if (slot > used)
            continue;
#pragma unroll
        for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
            sample before = slots[pixel][max(slot - 1, 0)];
            if (next[pixel].key < slots[pixel][slot].key)
                slots[pixel][slot] = slot > 0 && next[pixel].key < before.key ? before : next[pixel];
        }
    }
}

typedef struct tile_blend {
    pixel_sum sums[THREAD_PIXELS];
    resume_point points[THREAD_PIXELS];
    bool kept;
} tile_blend;

/* Returns whether one of the thread's pixels needs another pass. The first is compiled apart from those that resume:
 * it holds no sums while it unpacks, so it has registers enough. */
template <plait_format FORMAT, int ROOM, bool RESUMES>
DEVICE_INLINE bool blend_pass(const composite_task &task, const composite_tile &tile, tile_blend *blend)
{
    sample slots[THREAD_PIXELS][COMPOSITE_SLOTS] = {};
    int32_t ties_met[THREAD_PIXELS] = {};
#pragma unroll
    for (int slot = 0; slot < THREAD_PIXELS * COMPOSITE_SLOTS; slot++)
        slots[slot / COMPOSITE_SLOTS][slot % COMPOSITE_SLOTS].key = NO_SAMPLE;
    int used = 0; /* by the warp's pixels */
    /* The sums wait in memory. Left to spill them itself, the compiler would do so in the first pass too. */
    constexpr int PARKED = RESUMES && ROOM > 0 ? sizeof blend->sums / sizeof(float) : 0;
    volatile float parked[PARKED + 1];
#pragma unroll
    for (int index = 0; index < PARKED; index++)
        parked[index] = ((float *)blend->sums)[index];
    blend->kept = for_samples<FORMAT, ROOM>(task, tile, RESUMES && blend->kept, [&](sample(&samples)[THREAD_PIXELS]) {
        int32_t nearest = NO_SAMPLE;
#pragma unroll
        for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
            samples[pixel] = sample_for_sorting(samples[pixel], FORMAT);
            if (RESUMES)
                samples[pixel].key = resume_key(samples[pixel].key, blend->points[pixel], &ties_met[pixel]);
            nearest = min(nearest, samples[pixel].key);
        }
        if (!__all_sync(ALL_LANES, nearest == NO_SAMPLE))
            insert_samples(slots, samples, used++);
    });
#pragma unroll
    for (int index = 0; index < PARKED; index++)
        ((float *)blend->sums)[index] = parked[index];
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS && !RESUMES; pixel++) {
        blend->sums[pixel] = sum_start();
        blend->points[pixel] = {};
    }
#pragma unroll
    for (int slot = 0; slot < COMPOSITE_SLOTS; slot++) {
        if (slot >= used)
            break;
#pragma unroll
        for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
            blend->sums[pixel] = sum_add(blend->sums[pixel], slots[pixel][slot], FORMAT);
            blend->points[pixel] = resume_after(blend->points[pixel], slots[pixel][slot].key);
        }
    }
    bool unfinished = false;
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
        unfinished |= blend->points[pixel].key != NO_SAMPLE && blend->sums[pixel].transmittance > COMPOSITE_OPAQUE;
    return unfinished && used > COMPOSITE_SLOTS;
}

/* Unless it is DEEP, no pixel has more samples than slots, and one pass is known to be enough. */
template <plait_format FORMAT, int ROOM, bool DEEP>
DEVICE_INLINE void blend_tile(const composite_task &task, const composite_tile &tile, const plait_image &output)
{
    tile_blend blend;
    bool unfinished = blend_pass<FORMAT, ROOM, false>(task, tile, &blend);
    /* A warp goes on alone, unless the tiles have to be unpacked again. */
    while (DEEP && (blend.kept ? __any_sync(ALL_LANES, unfinished) : __syncthreads_or(unfinished)))
        unfinished = blend_pass<FORMAT, ROOM, true>(task, tile, &blend);
    for_pixels(tile, tile.area, output, [&](int pixel, size_t index) {
        plait_write_pixel(output.color, output.depth, FORMAT, index, sum_finish(blend.sums[pixel], task.background));
    });
}

template <plait_format FORMAT>
DEVICE_INLINE void store_block(const composite_tile &tile, plait_rect area, plait_image output,
                               const pixel_row (&rows)[CODEC_BLOCK])
{
    output.format = FORMAT;
    output = global_image(image_part(output, area));
    if (has_aligned_rows(output)) {
#pragma unroll
        for (int y = 0; y < CODEC_BLOCK; y++)
            store_row<FORMAT>(output.color, output.depth, (block_top() + y) * output.pitch + block_left(), rows[y]);
        return;
    }
#pragma unroll
    for (int pixel = 0; pixel < BLOCK_CODES; pixel++) {
        int x = tile.square.x + block_left() + pixel % CODEC_BLOCK;
        int y = tile.square.y + block_top() + pixel / CODEC_BLOCK;
        if (rect_contains(area, x, y))
            wire_store(output.color, output.depth, FORMAT, plait_pixel_index(&output, x, y),
                       rows[pixel / CODEC_BLOCK][pixel % CODEC_BLOCK]);
    }
}

/* For a lone team: calls visit(strip) for each of the warp's strips. */
template <typename Visit>
DEVICE_INLINE void for_strips(Visit visit)
{
#pragma unroll 1
    for (int strip = warp_index(); strip < PLAIT_TILE / THREAD_PIXELS; strip += TEAM / WARP)
        visit(strip);
}

template <plait_format FORMAT>
DEVICE_INLINE void copy_image(const composite_tile &tile, plait_rect area, plait_image image, plait_image output)
{
    for_strips([&](int strip) {
        sample samples[THREAD_PIXELS] = {};
        read_samples<FORMAT>(tile, area, image, samples, strip);
        auto write = [&](int pixel, size_t index) {
            sample_write(output.color, output.depth, FORMAT, index, samples[pixel]);
        };
        for_pixels(tile, area, output, write, strip);
    });
}

/* `covered` has a bit for each row of the thread's column. */
template <plait_format FORMAT>
DEVICE_INLINE void clear_uncovered(const composite_tile &tile, uint32_t covered, plait_image output)
{
    for_strips([&](int strip) {
        auto clear = [&](int pixel, size_t index) {
            if (!(covered >> (strip * THREAD_PIXELS + pixel) & 1))
                sample_write(output.color, output.depth, FORMAT, index, sample{});
        };
        for_pixels(tile, tile.area, output, clear, strip);
    });
}

/* One team does it. The pieces don't overlap, so each goes straight to the output, and the rest is cleared. */
template <plait_format FORMAT, bool UNPACKS>
DEVICE_INLINE void copy_tile(const composite_task &task, const composite_tile &tile)
{
    const plait_image output = global_image(task.outputs[tile.view]);
    uint32_t covered = 0;
    for (uint32_t first = tile.first_item; first < tile.end_item; first += WARP) {
        piece_batch batch = look_at_pieces<FORMAT>(task, tile, first);
        for (unsigned lanes = batch.live; lanes; lanes &= lanes - 1) {
            const layer_piece *piece = batch_piece(task, batch, lanes);
            plait_rect area = piece_area(piece, &tile);
            if (!UNPACKS || !is_packed(batch, lanes)) {
                copy_image<FORMAT>(tile, area, global_image(piece->image), output);
            } else if constexpr (UNPACKS) {
                __shared__ decode_shared<FORMAT> shared;
                pixel_row rows[CODEC_BLOCK];
                __syncthreads();
                unpack_piece<FORMAT, 1>(task, batch, lanes, &shared, rows);
                store_block<FORMAT>(tile, area, output, rows);
            }
            if (area.width * area.height == TILE_PIXELS)
                return;
            if (rect_contains(area, tile.square.x + lane_index(), area.y))
                covered |= ~0u >> (PLAIT_TILE - area.height) << (area.y - tile.square.y);
        }
    }
    clear_uncovered<FORMAT>(tile, covered, output);
}

template <plait_format FORMAT>
DEVICE_INLINE void thin_tile(const composite_task &task, composite_tile tile)
{
    tile_census census = take_census(&task, &tile);
    if (census.piece_count < 2)
        return;
    bool merges = census.can_merge;
    int32_t limits[THREAD_PIXELS];
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
        limits[pixel] = merges ? -1 : NO_SAMPLE;
    if (merges) {
        tile.area = piece_area(census.first, &tile);
        blend_tile<FORMAT, 0, true>(task, tile, census.first->image);
    } else {
        for_samples<FORMAT, 0>(task, tile, false, [&](sample(&samples)[THREAD_PIXELS]) {
#pragma unroll
            for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
                limits[pixel] = min(limits[pixel], hiding_key(sample_for_sorting(samples[pixel], FORMAT), FORMAT));
        });
    }
    for (uint32_t first = tile.first_item; first < tile.end_item; first += WARP) {
        piece_batch batch = look_at_pieces<FORMAT>(task, tile, first);
        for (unsigned lanes = batch.live; lanes; lanes &= lanes - 1) {
            const layer_piece *piece = batch_piece(task, batch, lanes);
            const plait_image &image = piece->image;
            if (!merges || piece != census.first)
                for_pixels(tile, piece_area(piece, &tile), image, [&](int pixel, size_t index) {
                    clear_if_hidden(image.color, image.depth, FORMAT, index, limits[pixel]);
                });
        }
    }
}

/* The kinds of work need very different numbers of registers, so each is a kernel. */
template <plait_format FORMAT, cell_work WORK, bool UNPACKS>
struct kernel_shape {
    static constexpr bool IS_BYTE = FORMAT == PLAIT_FORMAT_BYTE;
    static constexpr int THREADS = WORK == CELL_COPY ? TEAM : BLEND_THREADS;
    static constexpr int RESIDENT_BLOCKS = WORK == CELL_COPY    ? (IS_BYTE || !UNPACKS ? 16 : 8)
                                           : WORK == CELL_BLEND ? 4 - FORMAT - UNPACKS
                                           : IS_BYTE            ? 2
                                                                : 1;
    /* Within the 99 KB that every supported GPU lets a block have. */
    static constexpr int ROOM = !UNPACKS || WORK == CELL_COPY ? 0 : WORK == CELL_BLEND ? BLEND_TEAMS : IS_BYTE ? 14 : 8;
};

template <plait_format FORMAT, cell_work WORK, bool UNPACKS, typename Shape = kernel_shape<FORMAT, WORK, UNPACKS>>
static __global__ void __launch_bounds__(Shape::THREADS, Shape::RESIDENT_BLOCKS)
    composite(const __grid_constant__ composite_task task)
{
    constexpr int TILES = CELL_TILES * CELL_TILES;
    composite_tile tile = composite_find_tile(&task, blockIdx.x / TILES, blockIdx.x % TILES);
    if (rect_is_empty(tile.area))
        return;
    if constexpr (WORK == CELL_COPY)
        copy_tile<FORMAT, UNPACKS>(task, tile);
    else if constexpr (WORK == CELL_THIN)
        thin_tile<FORMAT>(task, tile);
    else
        blend_tile<FORMAT, Shape::ROOM, WORK == CELL_BLEND_DEEP>(task, tile, task.outputs[tile.view]);
}

template <plait_format FORMAT, cell_work WORK, bool UNPACKS>
static void launch_kernel(const composite_task *task, cudaStream_t stream)
{
    typedef kernel_shape<FORMAT, WORK, UNPACKS> shape;
    auto kernel = composite<FORMAT, WORK, UNPACKS>;
    constexpr size_t BYTES = shape::ROOM * sizeof(decode_shared<FORMAT>);
    static_assert(BYTES <= PORTABLE_SHARED_BYTES, "it runs on every card");
    if (BYTES > 48 << 10)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
    kernel<<<task->cell_count * CELL_TILES * CELL_TILES, shape::THREADS, BYTES, stream>>>(*task);
}

template <plait_format FORMAT, bool UNPACKS = FORMAT != PLAIT_FORMAT_FLOAT>
static void launch(const composite_task *task, cudaStream_t stream)
{
    auto run = UNPACKS && !task->has_parcels   ? launch<FORMAT, false>
               : task->work == CELL_COPY       ? launch_kernel<FORMAT, CELL_COPY, UNPACKS>
               : task->work == CELL_BLEND      ? launch_kernel<FORMAT, CELL_BLEND, UNPACKS>
               : task->work == CELL_BLEND_DEEP ? launch_kernel<FORMAT, CELL_BLEND_DEEP, UNPACKS>
                                               : launch_kernel<FORMAT, CELL_THIN, false>;
    run(task, stream);
}

void launch_composite(const composite_task *task, void *stream)
{
    plait_format format = task->outputs[0].format;
    auto run = format == PLAIT_FORMAT_BYTE   ? launch<PLAIT_FORMAT_BYTE>
               : format == PLAIT_FORMAT_HALF ? launch<PLAIT_FORMAT_HALF>
                                             : launch<PLAIT_FORMAT_FLOAT>;
    run(task, (cudaStream_t)stream);
}
