/* Laying a plait_image out in memory, and taking parts of one. */
#pragma once

#include "base/geometry.h"

#include <plait/renderer.h>

#define TILE_PIXELS (PLAIT_TILE * PLAIT_TILE)

PLAIT_INLINE size_t pixel_bytes(plait_format format)
{
    return plait_color_bytes(format) + plait_depth_bytes(format);
}

/* Rows are whole tiles wide, so that every row, and the depth plane, start on a cache line. */
PLAIT_INLINE int image_pitch(plait_rect rect)
{
    return plait_tile_count(rect.width) * PLAIT_TILE;
}

/* A multiple of 256. */
PLAIT_INLINE size_t image_bytes(plait_rect rect, plait_format format)
{
    return ((size_t)image_pitch(rect) * (size_t)rect.height * pixel_bytes(format) + 255) / 256 * 256;
}

PLAIT_INLINE plait_image image_at(const void *memory, plait_rect rect, plait_format format)
{
    size_t color_bytes = (size_t)image_pitch(rect) * (size_t)rect.height * plait_color_bytes(format);
    plait_image image = {(void *)memory, (char *)memory + color_bytes, image_pitch(rect), format, rect};
    return image;
}

/* The same memory, for a rectangle inside the image's. */
PLAIT_INLINE plait_image image_part(plait_image image, plait_rect rect)
{
    size_t first = plait_pixel_index(&image, rect.x, rect.y);
    image.color = (char *)image.color + first * plait_color_bytes(image.format);
    image.depth = (char *)image.depth + first * plait_depth_bytes(image.format);
    image.rect = rect;
    return image;
}

/* A constant size is copied or cleared in line, which a call can't match for one row of a tile. */
PLAIT_INLINE void fill_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t bytes, int rows)
{
    for (size_t row = 0; row < (size_t)rows; row++) {
        size_t done = 0;
        for (; from && done + 64 <= bytes; done += 64)
            memcpy(to + row * to_pitch + done, from + row * from_pitch + done, 64);
        for (; !from && done + 64 <= bytes; done += 64)
            memset(to + row * to_pitch + done, 0, 64);
        if (done < bytes && from)
            memcpy(to + row * to_pitch + done, from + row * from_pitch + done, bytes - done);
        else if (done < bytes)
            memset(to + row * to_pitch + done, 0, bytes - done);
    }
}

/* These two are for host memory. With no `from`, it clears. */
static inline void image_copy_rect(const plait_image *to, const plait_image *from, plait_rect rect)
{
    if (rect_is_empty(rect))
        return;
    plait_image target = image_part(*to, rect);
    plait_image source = target;
    source.color = source.depth = NULL;
    if (from)
        source = image_part(*from, rect);
    size_t sizes[2] = {plait_color_bytes(to->format), plait_depth_bytes(to->format)};
    for (int plane = 0; plane < 2; plane++)
        fill_rows((char *)(plane ? target.depth : target.color), (size_t)target.pitch * sizes[plane],
                  (const char *)(plane ? source.depth : source.color), (size_t)source.pitch * sizes[plane],
                  (size_t)rect.width * sizes[plane], rect.height);
}

static inline void image_clear_rect(const plait_image *image, plait_rect rect)
{
    image_copy_rect(image, NULL, rect);
}

/* A tile's rows are too far apart for the CPU to see the pattern. */
static inline void image_prefetch_rect(const plait_image *image, plait_rect rect)
{
    rect = rect_intersect(rect, image->rect);
    size_t color_bytes = plait_color_bytes(image->format);
    for (int y = rect.y; y < rect.y + rect.height; y++) {
        size_t first = plait_pixel_index(image, rect.x, y);
        for (size_t done = 0; done < (size_t)rect.width * color_bytes; done += 64)
            __builtin_prefetch((const char *)image->color + first * color_bytes + done, 0, 2);
        __builtin_prefetch((const char *)image->depth + first * plait_depth_bytes(image->format), 0, 2);
    }
    /* Or gcc takes the function for one with no effect, and drops the call. */
    __asm__ volatile("");
}
