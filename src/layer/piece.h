#pragma once

#include "layer/cell_grid.h"
#include "layer/tile_codec_math.h"

/* A part of one layer of one view: an image, or tiles in a parcel. */
typedef struct layer_piece {
    view_rect place; /* the pixels that count; the image may hold more */
    int order;       /* the lower wins a tie in depth */
    int view_set;    /* the engine draws some layers in reduced views */
    plait_image image;

    const uint32_t *parcel; /* if it is packed; the image then has only its format */
    uint32_t parcel_words;
    uint32_t first_entry; /* its tiles follow by rows */
} layer_piece;

typedef enum tile_contents {
    TILE_EMPTY,
    TILE_FILLED,
    TILE_DAMAGED,
} tile_contents;

/* A parcel is a header, a table, and the tiles in any order. */
typedef struct parcel_header {
    uint32_t word_count;
    uint32_t entry_count;
} parcel_header;

PLAIT_INLINE tile_entry *parcel_table(const uint32_t *parcel)
{
    return (tile_entry *)((const parcel_header *)parcel + 1);
}

PLAIT_INLINE uint32_t parcel_table_words(uint32_t entry_count)
{
    return (uint32_t)(sizeof(parcel_header) + entry_count * sizeof(tile_entry)) / 4;
}

PLAIT_INLINE uint32_t piece_entry(const layer_piece *piece, plait_rect square)
{
    plait_rect tiles = rect_in_tiles(piece->place.rect, PLAIT_TILE);
    return piece->first_entry +
           (uint32_t)((square.y / PLAIT_TILE - tiles.y) * tiles.width + square.x / PLAIT_TILE - tiles.x);
}

/* TILE_FILLED says only that the tile's words are inside the parcel: their checksum is still to be compared. */
PLAIT_INLINE tile_contents find_entry(const layer_piece *piece, uint32_t index, plait_format format, tile_entry *entry)
{
    if (parcel_table_words(index + 1) > piece->parcel_words)
        return TILE_DAMAGED;
    *entry = parcel_table(piece->parcel)[index];
    if (!entry_fits(*entry, piece->parcel_words, format))
        return TILE_DAMAGED;
    if (entry_words(*entry) > 0)
        return TILE_FILLED;
    return seal_tile(entry->first_word, 0, 0, index).seal == entry->seal ? TILE_EMPTY : TILE_DAMAGED;
}

/* What packing is given. The pointers are to the packing device's memory. */
typedef struct pack_task {
    const layer_piece *pieces; /* images, with their first entries set */
    uint32_t piece_count;
    uint32_t entry_count;
    plait_format format;
    uint32_t *parcel;
    unsigned long long *counter; /* the tiles placed, above their words; zero before and after */
} pack_task;

/* The piece that an entry is for, and the part of its tile that the piece has. */
PLAIT_INLINE const layer_piece *pack_find_tile(const pack_task *task, uint32_t entry, plait_rect *area)
{
    uint32_t first = 0;
    for (uint32_t end = task->piece_count; end - first > 1;) {
        uint32_t middle = (first + end) / 2;
        if (task->pieces[middle].first_entry <= entry)
            first = middle;
        else
            end = middle;
    }
    const layer_piece *piece = &task->pieces[first];
    plait_rect tiles = rect_in_tiles(piece->place.rect, PLAIT_TILE);
    int index = (int)(entry - piece->first_entry);
    int columns = tiles.width > 0 ? tiles.width : 1;
    *area =
        rect_intersect(piece->place.rect, tile_rect(tiles.x + index % columns, tiles.y + index / columns, PLAIT_TILE));
    return piece;
}
