/* Sorting and blending one pixel's samples, for the CPU's lanes and the GPU's threads alike.
 *
 * A pass over the layers keeps each pixel's few nearest samples in order and blends them. Pixels that are still
 * translucent take another pass, which resumes after the last sample blended. So any number of layers fits in fixed
 * registers, and nearly every tile takes one pass. */
#pragma once

#include "layer/piece.h"

#define COMPOSITE_SLOTS 4
#define NO_SAMPLE 0x7fffffff
/* Below this nothing further could change even a float. */
#define COMPOSITE_OPAQUE 1e-8f

#define CELL_TILES (CELL_PIXELS / PLAIT_TILE)

typedef enum cell_work {
    CELL_COPY,  /* no pieces overlap and nothing goes behind them, so their bits pass through */
    CELL_BLEND, /* no more layers than slots */
    CELL_BLEND_DEEP,
    CELL_THIN,
} cell_work;

typedef struct composite_cell {
    uint32_t first_item;
    uint32_t end_item;
    uint16_t view;
    uint16_t column;
    uint16_t row;
} composite_cell;

/* One kind of work on some cells. The pointers are to the compositing device's memory. */
typedef struct composite_task {
    cell_work work;
    const composite_cell *cells;
    int cell_count;
    const uint32_t *cell_items;
    const layer_piece *pieces; /* by order */
    bool has_parcels;
    plait_image outputs[PLAIT_MAX_VIEWS];
    const uint16_t *layer_counts[PLAIT_MAX_VIEWS];
    float background[4];
    uint32_t *damaged; /* set if a packed tile was refused */
} composite_task;

typedef struct composite_tile {
    int view;
    plait_rect square;
    plait_rect area; /* the part of the square that the output has */
    uint32_t first_item;
    uint32_t end_item;
} composite_tile;

PLAIT_INLINE plait_rect piece_area(const layer_piece *piece, const composite_tile *tile)
{
    return rect_intersect(piece->place.rect, tile->area);
}

PLAIT_INLINE bool piece_touches(const layer_piece *piece, const composite_tile *tile)
{
    return !rect_is_empty(piece_area(piece, tile));
}

/* Its area is empty if the view ends before it. */
PLAIT_INLINE composite_tile composite_find_tile(const composite_task *task, int cell_index, int tile_in_cell)
{
    composite_cell cell = task->cells[cell_index];
    plait_rect square = tile_rect(cell.column * CELL_TILES + tile_in_cell % CELL_TILES,
                                  cell.row * CELL_TILES + tile_in_cell / CELL_TILES, PLAIT_TILE);
    composite_tile tile = {cell.view, square, rect_intersect(square, task->outputs[cell.view].rect), cell.first_item,
                           cell.end_item};
    return tile;
}

typedef struct tile_census {
    int piece_count;
    const layer_piece *first;
    bool can_merge; /* no other device has a layer for these pixels, so they can be composited here */
} tile_census;

PLAIT_INLINE tile_census take_census(const composite_task *task, const composite_tile *tile)
{
    tile_census census = {0, NULL, true};
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        if (!piece_touches(piece, tile))
            continue;
        if (census.piece_count++ == 0)
            census.first = piece;
        census.can_merge &= rect_equals(piece_area(piece, tile), piece_area(census.first, tile));
    }
    int columns = plait_tile_count(task->outputs[tile->view].rect.width);
    int index = tile->square.y / PLAIT_TILE * columns + tile->square.x / PLAIT_TILE;
    census.can_merge = census.can_merge && census.first && task->layer_counts[tile->view][index] == census.piece_count;
    return census;
}

/* A pixel as its image holds it. The key is its depth's bits, which order as the depths do. */
typedef struct sample {
    int32_t key;
    uint32_t color[4];
} sample;

PLAIT_INLINE int color_words(plait_format format)
{
    return 1 << format;
}

/* With the depth's bits as they are. */
PLAIT_INLINE sample sample_read(const void *color, const void *depth, plait_format format, size_t index)
{
    sample loaded = {0, {0, 0, 0, 0}};
    for (int word = 0; word < color_words(format); word++)
        loaded.color[word] = ((const uint32_t *)color)[index * (size_t)color_words(format) + (size_t)word];
    loaded.key =
        format == PLAIT_FORMAT_FLOAT ? (int32_t)((const uint32_t *)depth)[index] : ((const uint16_t *)depth)[index];
    return loaded;
}

PLAIT_INLINE void sample_write(void *color, void *depth, plait_format format, size_t index, sample stored)
{
    for (int word = 0; word < color_words(format); word++)
        ((uint32_t *)color)[index * (size_t)color_words(format) + (size_t)word] = stored.color[word];
    if (format == PLAIT_FORMAT_FLOAT)
        ((uint32_t *)depth)[index] = (uint32_t)stored.key;
    else
        ((uint16_t *)depth)[index] = (uint16_t)stored.key;
}

PLAIT_INLINE sample sample_for_sorting(sample read, plait_format format)
{
    int32_t key = read.key & (format == PLAIT_FORMAT_FLOAT ? 0x7fffffff : 0x7fff);
    read.key = read.color[0] | read.color[1] | read.color[2] | read.color[3] ? key : NO_SAMPLE;
    return read;
}

PLAIT_INLINE sample sample_load(const void *color, const void *depth, plait_format format, size_t index)
{
    return sample_for_sorting(sample_read(color, depth, format, index), format);
}

/* Its key if nothing shows through it, or else NO_SAMPLE. */
PLAIT_INLINE int32_t hiding_key(sample front, plait_format format)
{
    return plait_decode_pixel(front.color, 0, format).alpha >= 1.0f ? front.key : NO_SAMPLE;
}

PLAIT_INLINE void clear_if_hidden(void *color, void *depth, plait_format format, size_t index, int32_t limit)
{
    sample empty = {0, {0, 0, 0, 0}};
    int32_t key = sample_load(color, depth, format, index).key;
    if (key > limit && key != NO_SAMPLE)
        sample_write(color, depth, format, index, empty);
}

/* Where a pixel's last pass stopped: the depth, and how many samples at that depth are done. */
typedef struct resume_point {
    int32_t key;
    int32_t ties;
} resume_point;

/* The sample's key, or NO_SAMPLE if an earlier pass blended it. `ties_met` starts each pass at 0. */
PLAIT_INLINE int32_t resume_key(int32_t key, resume_point point, int32_t *ties_met)
{
    *ties_met += key == point.key;
    return (key > point.key) | ((key == point.key) & (*ties_met > point.ties)) ? key : NO_SAMPLE;
}

PLAIT_INLINE resume_point resume_after(resume_point point, int32_t key)
{
    resume_point next = {key, key == point.key ? point.ties + 1 : 1};
    return next;
}

typedef struct pixel_sum {
    float red;
    float green;
    float blue;
    float depth;
    float alpha;
    float transmittance;
    float light_depth; /* for a pixel that has light but no alpha */
} pixel_sum;

PLAIT_INLINE pixel_sum sum_start(void)
{
    pixel_sum sum = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, INFINITY};
    return sum;
}

PLAIT_INLINE pixel_sum sum_add(pixel_sum sum, sample next, plait_format format)
{
    bool present = next.key != NO_SAMPLE;
    plait_pixel pixel = plait_decode_pixel(next.color, present ? (uint32_t)next.key : 0, format);
    float shown = present ? sum.transmittance : 0.0f;
    float weight = shown * pixel.alpha;
    sum.red += shown * pixel.red;
    sum.green += shown * pixel.green;
    sum.blue += shown * pixel.blue;
    sum.depth += weight * pixel.depth;
    sum.alpha += weight;
    sum.transmittance -= weight;
    sum.light_depth = plait_min(sum.light_depth, present ? pixel.depth : INFINITY);
    return sum;
}

PLAIT_INLINE plait_pixel sum_finish(pixel_sum sum, const float background[4])
{
    float light_depth = sum.light_depth < INFINITY ? sum.light_depth : 0.0f;
    plait_pixel pixel = {sum.red + sum.transmittance * background[0], sum.green + sum.transmittance * background[1],
                         sum.blue + sum.transmittance * background[2], sum.alpha + sum.transmittance * background[3],
                         sum.alpha > 0.0f ? sum.depth / sum.alpha : light_depth};
    return pixel;
}
