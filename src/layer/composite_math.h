/* Sorting and blending one pixel's samples, for the CPU's lanes and the GPU's threads alike.
 *
 * A pass over the layers keeps each pixel's few nearest samples in order and blends them. Pixels that are still
 * translucent take another pass, which resumes after the last sample blended. So any number of layers fits in fixed
 * registers, and nearly every tile takes one pass. */
#pragma once

#include "layer/cell_grid.h"
#include "layer/image.h"

#define COMPOSITE_SLOTS 4
#define NO_SAMPLE 0x7fffffff
/* Below this nothing further could change even a float. */
#define COMPOSITE_OPAQUE 1e-8f

/* A part of one layer of one view. */
typedef struct layer_piece {
    view_rect place; /* the pixels that count; the image may hold more */
    int order;       /* the lower wins a tie in depth */
    plait_image image;
} layer_piece;

typedef struct composite_view {
    plait_image output;
    plait_rect tiles;
    int first_tile; /* counting through the views */
    int first_cell;
    int cell_columns;
} composite_view;

/* The pointers are to the compositing device's memory. */
typedef struct composite_task {
    composite_view views[PLAIT_MAX_VIEWS];
    int view_count;
    int tile_count;
    plait_format format;
    float background[4];
    const layer_piece *pieces; /* by order */
    const uint32_t *cell_starts;
    const uint32_t *cell_items;
} composite_task;

typedef struct composite_tile {
    const composite_view *view;
    plait_rect square;
    plait_rect area; /* the part of the square that the output has */
    uint32_t first_item;
    uint32_t end_item;
    int piece_count;
    const layer_piece *only; /* the one piece, if it fills the area and nothing is to be put behind it */
} composite_tile;

PLAIT_INLINE bool piece_touches(const layer_piece *piece, const composite_tile *tile)
{
    return !rect_is_empty(rect_intersect(piece->place.rect, tile->area));
}

PLAIT_INLINE composite_tile composite_find_tile(const composite_task *task, int index)
{
    composite_tile tile;
    tile.view = task->views;
    while (tile.view + 1 < task->views + task->view_count && tile.view[1].first_tile <= index)
        tile.view++;
    const composite_view *view = tile.view;
    index -= view->first_tile;
    tile.square =
        tile_rect(view->tiles.x + index % view->tiles.width, view->tiles.y + index / view->tiles.width, PLAIT_TILE);
    tile.area = rect_intersect(tile.square, view->output.rect);
    int cell = view->first_cell + tile.square.y / CELL_PIXELS * view->cell_columns + tile.square.x / CELL_PIXELS;
    tile.first_item = task->cell_starts[cell];
    tile.end_item = task->cell_starts[cell + 1];
    tile.piece_count = 0;
    tile.only = NULL;
    for (uint32_t item = tile.first_item; item < tile.end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        if (piece_touches(piece, &tile)) {
            tile.piece_count++;
            tile.only = piece;
        }
    }
    if (tile.piece_count != 1 || task->background[3] > 0.0f ||
        rect_area(rect_intersect(tile.only->place.rect, tile.area)) != rect_area(tile.area))
        tile.only = NULL;
    return tile;
}

/* A layer may be drawn straight into the output. Where it is alone, it is then finished already. */
PLAIT_INLINE bool tile_is_finished(const composite_tile *tile)
{
    return tile->only && tile->only->image.color == tile->view->output.color;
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

PLAIT_INLINE sample sample_load(const void *color, const void *depth, plait_format format, size_t index)
{
    sample loaded = {NO_SAMPLE, {0, 0, 0, 0}};
    uint32_t any = 0;
    for (int word = 0; word < color_words(format); word++) {
        loaded.color[word] = ((const uint32_t *)color)[index * (size_t)color_words(format) + (size_t)word];
        any |= loaded.color[word];
    }
    int32_t key = format == PLAIT_FORMAT_FLOAT ? (int32_t)(((const uint32_t *)depth)[index] & 0x7fffffffu)
                                               : ((const uint16_t *)depth)[index] & 0x7fff;
    loaded.key = any ? key : NO_SAMPLE;
    return loaded;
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
