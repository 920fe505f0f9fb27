/* A thread block composites one tile. A warp takes whole rows, and a thread keeps four pixels' nearest samples in
 * registers. Memory bounds it: each layer is read once and the output written once. */
#include "device/warp.cuh"
#include "layer/layer_kernels.h"

constexpr int THREADS = 256;
constexpr int PIXELS = PLAIT_TILE * PLAIT_TILE / THREADS;
static_assert(PLAIT_TILE == WARP, "a lane for each column");

DEVICE_INLINE int pixel_row(const composite_tile &tile, int pixel)
{
    return tile.square.y + warp_index() * PIXELS + pixel;
}

/* After equal keys, because layers arrive in order. */
DEVICE_INLINE void insert_sample(sample (&slots)[COMPOSITE_SLOTS], sample next)
{
#pragma unroll
    for (int slot = COMPOSITE_SLOTS - 1; slot >= 0; slot--)
        if (next.key < slots[slot].key)
            slots[slot] = slot > 0 && next.key < slots[max(slot - 1, 0)].key ? slots[max(slot - 1, 0)] : next;
}

template <plait_format FORMAT>
DEVICE_INLINE void load_samples(const layer_piece *piece, const composite_tile &tile, sample (&samples)[PIXELS])
{
    plait_image image = piece->image;
    plait_rect area = rect_intersect(piece->place.rect, tile.area);
    int x = tile.square.x + lane_index();
#pragma unroll
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int y = pixel_row(tile, pixel);
        samples[pixel] = rect_contains(area, x, y)
                             ? sample_load(image.color, image.depth, FORMAT, plait_pixel_index(&image, x, y))
                             : sample{NO_SAMPLE};
    }
}

template <plait_format FORMAT>
static __global__ void __launch_bounds__(THREADS) composite(const __grid_constant__ composite_task task)
{
    composite_tile tile = composite_find_tile(&task, blockIdx.x);
    if (tile_is_finished(&tile))
        return;
    pixel_sum sums[PIXELS];
    resume_point points[PIXELS] = {};
#pragma unroll
    for (int pixel = 0; pixel < PIXELS; pixel++)
        sums[pixel] = sum_start();

    for (bool unfinished = tile.piece_count > 0; unfinished;) {
        sample slots[PIXELS][COMPOSITE_SLOTS] = {};
        int32_t ties_met[PIXELS] = {};
#pragma unroll
        for (int slot = 0; slot < PIXELS * COMPOSITE_SLOTS; slot++)
            slots[slot / COMPOSITE_SLOTS][slot % COMPOSITE_SLOTS].key = NO_SAMPLE;
        for (uint32_t item = tile.first_item; item < tile.end_item; item++) {
            const layer_piece *piece = &task.pieces[task.cell_items[item]];
            if (!piece_touches(piece, &tile))
                continue;
            sample samples[PIXELS];
            load_samples<FORMAT>(piece, tile, samples);
#pragma unroll
            for (int pixel = 0; pixel < PIXELS; pixel++) {
                samples[pixel].key = resume_key(samples[pixel].key, points[pixel], &ties_met[pixel]);
                insert_sample(slots[pixel], samples[pixel]);
            }
        }
        unfinished = false;
#pragma unroll
        for (int pixel = 0; pixel < PIXELS; pixel++) {
#pragma unroll
            for (int slot = 0; slot < COMPOSITE_SLOTS; slot++) {
                if (slot < tile.piece_count)
                    sums[pixel] = sum_add(sums[pixel], slots[pixel][slot], FORMAT);
                points[pixel] = resume_after(points[pixel], slots[pixel][slot].key);
            }
            unfinished |= points[pixel].key != NO_SAMPLE && sums[pixel].transmittance > COMPOSITE_OPAQUE;
        }
        unfinished = tile.piece_count > COMPOSITE_SLOTS && __syncthreads_or(unfinished);
    }

    const plait_image &output = tile.view->output;
    int x = tile.square.x + lane_index();
#pragma unroll
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int y = pixel_row(tile, pixel);
        if (rect_contains(tile.area, x, y))
            plait_write_pixel(output.color, output.depth, FORMAT, plait_pixel_index(&output, x, y),
                              sum_finish(sums[pixel], task.background));
    }
}

void launch_composite(const composite_task *task, void *stream)
{
    auto kernel = task->format == PLAIT_FORMAT_BYTE   ? composite<PLAIT_FORMAT_BYTE>
                  : task->format == PLAIT_FORMAT_HALF ? composite<PLAIT_FORMAT_HALF>
                                                      : composite<PLAIT_FORMAT_FLOAT>;
    kernel<<<task->tile_count, THREADS, 0, (cudaStream_t)stream>>>(*task);
}
