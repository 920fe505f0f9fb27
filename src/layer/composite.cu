/* A thread block composites one tile. A warp takes four rows, and a thread keeps its pixels' nearest samples in
 * registers; packed tiles are unpacked straight into them. For images, memory bounds it: each layer is read once and
 * the output written once. */
#include "layer/layer_kernels.h"
#include "layer/tile_decode.cuh"

static_assert(PLAIT_TILE == WARP, "a lane for each column");

/* Floats are never packed, and need no room for it. */
template <plait_format FORMAT>
using composite_shared = decode_shared<FORMAT == PLAIT_FORMAT_HALF ? PLAIT_FORMAT_HALF : PLAIT_FORMAT_BYTE>;

/* Calls visit(pixel, index in the image) for each of the thread's pixels in the area. */
template <typename Visit>
DEVICE_INLINE void for_pixels(const composite_tile &tile, plait_rect area, const plait_image &image, Visit visit)
{
    int x = tile.square.x + lane_index();
    int top = tile.square.y + warp_index() * THREAD_PIXELS;
    if (x < area.x || x >= area.x + area.width)
        return;
    /* The first row may be above the image, so the sum is signed. */
    ptrdiff_t index = (ptrdiff_t)(top - image.rect.y) * image.pitch + (x - image.rect.x);
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++, index += image.pitch)
        if ((unsigned)(top + pixel - area.y) < (unsigned)area.height)
            visit(pixel, (size_t)index);
}

/* A lane looks at each piece, so that their latencies overlap. */
template <typename Visit>
DEVICE_INLINE void for_pieces(const composite_task &task, const composite_tile &tile, Visit visit)
{
    for (uint32_t first = tile.first_item; first < tile.end_item; first += WARP) {
        uint32_t index = task.cell_items[min(first + lane_index(), tile.end_item - 1)];
        const layer_piece *piece = &task.pieces[index];
        bool touches = first + lane_index() < tile.end_item && piece_touches(piece, &tile);
        if (touches && piece->parcel && parcel_table_words(piece_entry(piece, tile.square)) < piece->parcel_words)
            asm volatile(
                "prefetch.global.L1 [%0];" ::"l"(&parcel_table(piece->parcel)[piece_entry(piece, tile.square)]));
        for (unsigned lanes = __ballot_sync(ALL_LANES, touches); lanes; lanes &= lanes - 1)
            visit(&task.pieces[__shfl_sync(ALL_LANES, index, __ffs(lanes) - 1)]);
    }
}

/* Overwrites the samples that the piece has, with their bits as they are. Returns false, for the whole block, if it is
 * known to have nothing here. */
template <plait_format FORMAT>
DEVICE_INLINE bool read_samples(const composite_task &task, const composite_tile &tile, const layer_piece *piece,
                                composite_shared<FORMAT> *shared, sample (&samples)[THREAD_PIXELS])
{
    if constexpr (FORMAT != PLAIT_FORMAT_FLOAT) {
        if (piece->parcel) {
            wire_pixel pixels[THREAD_PIXELS];
            tile_contents contents = decode_tile<FORMAT>(shared, piece, tile.square, pixels);
            if (contents == TILE_DAMAGED)
                *task.damaged = 1;
            if (contents != TILE_FILLED)
                return false;
            for_pixels(tile, piece_area(piece, &tile), plait_image{}, [&](int pixel, size_t) {
                samples[pixel] = {(int32_t)pixels[pixel].depth, {pixels[pixel].color[0], pixels[pixel].color[1]}};
            });
            return true;
        }
    }
    plait_image image = piece->image;
    __builtin_assume(__isGlobal(image.color));
    __builtin_assume(__isGlobal(image.depth));
    for_pixels(tile, piece_area(piece, &tile), image,
               [&](int pixel, size_t index) { samples[pixel] = sample_read(image.color, image.depth, FORMAT, index); });
    return true;
}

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

/* Unless it is DEEP, no pixel has more samples than slots, and one pass is known to be enough. */
template <plait_format FORMAT, bool DEEP>
DEVICE_INLINE void blend_tile(const composite_task &task, const composite_tile &tile, composite_shared<FORMAT> *shared,
                              const plait_image &output)
{
    pixel_sum sums[THREAD_PIXELS];
    resume_point points[THREAD_PIXELS] = {};
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
        sums[pixel] = sum_start();

    for (bool unfinished = true; unfinished;) {
        sample slots[THREAD_PIXELS][COMPOSITE_SLOTS] = {};
        int32_t ties_met[THREAD_PIXELS] = {};
#pragma unroll
        for (int slot = 0; slot < THREAD_PIXELS * COMPOSITE_SLOTS; slot++)
            slots[slot / COMPOSITE_SLOTS][slot % COMPOSITE_SLOTS].key = NO_SAMPLE;
        int used = 0; /* by the warp's pixels */
        for_pieces(task, tile, [&](const layer_piece *piece) {
            sample samples[THREAD_PIXELS] = {};
            if (!read_samples<FORMAT>(task, tile, piece, shared, samples))
                return;
            int32_t nearest = NO_SAMPLE;
#pragma unroll
            for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
                samples[pixel] = sample_for_sorting(samples[pixel], FORMAT);
                if (DEEP)
                    samples[pixel].key = resume_key(samples[pixel].key, points[pixel], &ties_met[pixel]);
                nearest = min(nearest, samples[pixel].key);
            }
            if (__all_sync(ALL_LANES, nearest == NO_SAMPLE))
                return;
            insert_samples(slots, samples, used++);
        });
        unfinished = false;
#pragma unroll
        for (int slot = 0; slot < COMPOSITE_SLOTS; slot++) {
            if (slot >= used)
                break;
#pragma unroll
            for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
                sums[pixel] = sum_add(sums[pixel], slots[pixel][slot], FORMAT);
                points[pixel] = resume_after(points[pixel], slots[pixel][slot].key);
            }
        }
#pragma unroll
        for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
            unfinished |= points[pixel].key != NO_SAMPLE && sums[pixel].transmittance > COMPOSITE_OPAQUE;
        unfinished = DEEP && __syncthreads_or(unfinished && used > COMPOSITE_SLOTS);
    }
    for_pixels(tile, tile.area, output, [&](int pixel, size_t index) {
        plait_write_pixel(output.color, output.depth, FORMAT, index, sum_finish(sums[pixel], task.background));
    });
}

template <plait_format FORMAT>
DEVICE_INLINE void copy_tile(const composite_task &task, const composite_tile &tile, composite_shared<FORMAT> *shared)
{
    sample samples[THREAD_PIXELS] = {};
    for_pieces(task, tile, [&](const layer_piece *piece) { read_samples<FORMAT>(task, tile, piece, shared, samples); });
    const plait_image &output = task.outputs[tile.view];
    for_pixels(tile, tile.area, output, [&](int pixel, size_t index) {
        sample_write(output.color, output.depth, FORMAT, index, samples[pixel]);
    });
}

template <plait_format FORMAT>
DEVICE_INLINE void thin_tile(const composite_task &task, composite_tile tile, composite_shared<FORMAT> *shared)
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
        blend_tile<FORMAT, true>(task, tile, shared, census.first->image);
    }
    for_pieces(task, tile, [&](const layer_piece *piece) {
        const plait_image &image = piece->image;
        for_pixels(tile, merges ? plait_rect{} : piece_area(piece, &tile), image, [&](int pixel, size_t index) {
            limits[pixel] =
                min(limits[pixel], hiding_key(sample_load(image.color, image.depth, FORMAT, index), FORMAT));
        });
    });
    for_pieces(task, tile, [&](const layer_piece *piece) {
        const plait_image &image = piece->image;
        if (!merges || piece != census.first)
            for_pixels(tile, piece_area(piece, &tile), image, [&](int pixel, size_t index) {
                clear_if_hidden(image.color, image.depth, FORMAT, index, limits[pixel]);
            });
    });
}

constexpr int resident_blocks(plait_format format, cell_work work)
{
    return work == CELL_COPY ? 5 : work == CELL_BLEND ? 4 - format : format == PLAIT_FORMAT_BYTE ? 2 : 1;
}

/* The kinds of work need very different numbers of registers, so each is a kernel. */
template <plait_format FORMAT, cell_work WORK>
static __global__ void __launch_bounds__(DECODE_THREADS, resident_blocks(FORMAT, WORK))
    composite(const __grid_constant__ composite_task task)
{
    __shared__ composite_shared<FORMAT> shared;
    constexpr int TILES = CELL_TILES * CELL_TILES;
    composite_tile tile = composite_find_tile(&task, blockIdx.x / TILES, blockIdx.x % TILES);
    if (rect_is_empty(tile.area))
        return;
    if (WORK == CELL_COPY)
        copy_tile<FORMAT>(task, tile, &shared);
    else if (WORK != CELL_THIN)
        blend_tile<FORMAT, WORK == CELL_BLEND_DEEP>(task, tile, &shared, task.outputs[tile.view]);
    else
        thin_tile<FORMAT>(task, tile, &shared);
}

template <plait_format FORMAT>
static void launch(const composite_task *task, cudaStream_t stream)
{
    auto kernel = task->work == CELL_COPY         ? composite<FORMAT, CELL_COPY>
                  : task->work == CELL_BLEND      ? composite<FORMAT, CELL_BLEND>
                  : task->work == CELL_BLEND_DEEP ? composite<FORMAT, CELL_BLEND_DEEP>
                                                  : composite<FORMAT, CELL_THIN>;
    kernel<<<task->cell_count * CELL_TILES * CELL_TILES, DECODE_THREADS, 0, stream>>>(*task);
}

void launch_composite(const composite_task *task, void *stream)
{
    plait_format format = task->outputs[0].format;
    auto run = format == PLAIT_FORMAT_BYTE   ? launch<PLAIT_FORMAT_BYTE>
               : format == PLAIT_FORMAT_HALF ? launch<PLAIT_FORMAT_HALF>
                                             : launch<PLAIT_FORMAT_FLOAT>;
    run(task, (cudaStream_t)stream);
}
