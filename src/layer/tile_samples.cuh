/* How a compositing block reads the pieces that touch its tile. A warp takes a strip of four rows, and a lane a column.
 * Packed tiles are unpacked into shared memory, one by each of the block's teams at a time. */
#pragma once

#include "layer/composite_math.h"
#include "layer/tile_decode.cuh"

static_assert(PLAIT_TILE == WARP, "a lane for each column");

constexpr int BLEND_THREADS = 256;
constexpr int BLEND_TEAMS = BLEND_THREADS / TEAM;
constexpr int THREAD_PIXELS = TILE_PIXELS / BLEND_THREADS;

/* Calls visit(pixel, index in the image) for each of the thread's pixels in the area, in one strip of rows. */
template <typename Visit>
DEVICE_INLINE void for_pixels(const composite_tile &tile, plait_rect area, const plait_image &image, Visit visit,
                              int strip = warp_index())
{
    int x = tile.square.x + lane_index();
    int top = tile.square.y + strip * THREAD_PIXELS;
    if (x < area.x || x >= area.x + area.width)
        return;
    /* The first row may be above the image, so the sum is signed. */
    ptrdiff_t index = (ptrdiff_t)(top - image.rect.y) * image.pitch + (x - image.rect.x);
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++, index += image.pitch)
        if ((unsigned)(top + pixel - area.y) < (unsigned)area.height)
            visit(pixel, (size_t)index);
}

/* Up to 32 of a tile's pieces. A lane looks at each, so that their latencies overlap. */
typedef struct piece_batch {
    unsigned live; /* the lanes whose pieces may have something in this tile */
    unsigned packed;
    uint32_t piece;
    uint32_t entry_index;
    tile_entry entry;
} piece_batch;

template <plait_format FORMAT>
DEVICE_INLINE piece_batch look_at_pieces(const composite_task &task, const composite_tile &tile, uint32_t first)
{
    piece_batch batch = {0, 0, task.cell_items[min(first + lane_index(), tile.end_item - 1)]};
    const layer_piece *piece = &task.pieces[batch.piece];
    bool is_live = first + lane_index() < tile.end_item && piece_touches(piece, &tile);
    bool has_parcel = FORMAT != PLAIT_FORMAT_FLOAT && piece->parcel;
    if (is_live && has_parcel) {
        batch.entry_index = piece_entry(piece, tile.square);
        tile_contents contents = find_entry(piece, batch.entry_index, FORMAT, &batch.entry);
        if (contents == TILE_DAMAGED)
            *task.damaged = 1;
        is_live = contents == TILE_FILLED;
    }
    batch.live = __ballot_sync(ALL_LANES, is_live);
    batch.packed = __ballot_sync(ALL_LANES, is_live && has_parcel);
    return batch;
}

/* These are for the first of the lanes. */
DEVICE_INLINE bool is_packed(piece_batch batch, unsigned lanes)
{
    return batch.packed & lanes & (0 - lanes);
}

DEVICE_INLINE uint32_t lane_value(uint32_t value, unsigned lanes)
{
    return __shfl_sync(ALL_LANES, value, __ffs(lanes) - 1);
}

DEVICE_INLINE const layer_piece *batch_piece(const composite_task &task, piece_batch batch, unsigned lanes)
{
    return &task.pieces[lane_value(batch.piece, lanes)];
}

/* A damaged tile is reported, and counts as empty. */
template <plait_format FORMAT, int TEAMS>
DEVICE_INLINE void unpack_piece(const composite_task &task, piece_batch batch, unsigned lanes,
                                decode_shared<FORMAT> *shared, pixel_row (&rows)[CODEC_BLOCK])
{
    packed_tile tile = {batch_piece(task, batch, lanes)->parcel,
                        {lane_value(batch.entry.first_word, lanes), lane_value(batch.entry.seal, lanes)},
                        lane_value(batch.entry_index, lanes)};
    if (decode_tile<FORMAT, TEAMS>(shared, tile, rows))
        return;
    *task.damaged = 1;
#pragma unroll
    for (int pixel = 0; pixel < BLOCK_CODES; pixel++)
        rows[pixel / CODEC_BLOCK][pixel % CODEC_BLOCK] = {};
}

/* With their bits as they are. */
template <plait_format FORMAT>
DEVICE_INLINE void read_samples(const composite_tile &tile, plait_rect area, plait_image image,
                                sample (&samples)[THREAD_PIXELS], int strip = warp_index())
{
    for_pixels(
        tile, area, image,
        [&](int pixel, size_t index) { samples[pixel] = sample_read(image.color, image.depth, FORMAT, index); }, strip);
}

DEVICE_INLINE plait_image global_image(plait_image image)
{
    __builtin_assume(__isGlobal(image.color));
    __builtin_assume(__isGlobal(image.depth));
    return image;
}

/* Unpacks the first `count` of those lanes' pieces, each into its own place. */
template <plait_format FORMAT>
DEVICE_INLINE void unpack_pieces(const composite_task &task, piece_batch batch, unsigned lanes, int count,
                                 decode_shared<FORMAT> *places)
{
    if ((int)threadIdx.x < count)
        __mbarrier_init(&places[threadIdx.x].barrier, TEAM);
    /* Tiles that were there may still be being read. */
    __syncthreads();
#pragma unroll 1
    for (int index = 0; index < count; index++, lanes &= lanes - 1) {
        if (index % BLEND_TEAMS != (int)threadIdx.x / TEAM)
            continue;
        pixel_row rows[CODEC_BLOCK];
        unpack_piece<FORMAT, BLEND_TEAMS>(task, batch, lanes, &places[index], rows);
        store_raw_block<FORMAT>(places[index].words, rows);
    }
    __syncthreads();
    if ((int)threadIdx.x < count)
        __mbarrier_inval(&places[threadIdx.x].barrier);
}

/* Calls visit(samples) with the thread's pixels of each piece, in order. Shared memory has ROOM for so many unpacked
 * tiles. Returns whether all are now there, so that a later call can say that they are `kept`. */
template <plait_format FORMAT, int ROOM, typename Visit>
DEVICE_INLINE bool for_samples(const composite_task &task, const composite_tile &tile, bool kept, Visit visit)
{
    extern __shared__ uint4 memory[];
    int read_count = 0;
    int unpacked_count = 0;
    for (uint32_t first = tile.first_item; first < tile.end_item; first += WARP) {
        piece_batch batch = look_at_pieces<FORMAT>(task, tile, first);
        for (unsigned lanes = batch.live; lanes; lanes &= lanes - 1) {
            const layer_piece *piece = batch_piece(task, batch, lanes);
            sample samples[THREAD_PIXELS] = {};
            if (ROOM == 0 || !is_packed(batch, lanes)) {
                read_samples<FORMAT>(tile, piece_area(piece, &tile), global_image(piece->image), samples);
            } else if constexpr (ROOM > 0) {
                decode_shared<FORMAT> *place = (decode_shared<FORMAT> *)memory + read_count % ROOM;
                if (!kept && read_count == unpacked_count) {
                    int count = min(__popc(batch.packed & lanes), ROOM - read_count % ROOM);
                    unpack_pieces<FORMAT>(task, batch, batch.packed & lanes, count, place);
                    unpacked_count += count;
                }
                read_count++;
                read_samples<FORMAT>(tile, piece_area(piece, &tile), image_at(place->words, tile.square, FORMAT),
                                     samples);
            }
            visit(samples);
        }
    }
    return read_count <= ROOM;
}
