/* Laying a plait_image out in memory, and taking parts of one. */
#pragma once

#include "base/geometry.h"

#include <plait/renderer.h>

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

/* These two are for host memory. */
static inline void image_copy_rect(const plait_image *to, const plait_image *from, plait_rect rect)
{
    for (int y = rect.y; y < rect.y + rect.height; y++) {
        plait_rect row = {rect.x, y, rect.width, 1};
        plait_image target = image_part(*to, row);
        plait_image source = image_part(*from, row);
        memcpy(target.color, source.color, (size_t)rect.width * plait_color_bytes(to->format));
        memcpy(target.depth, source.depth, (size_t)rect.width * plait_depth_bytes(to->format));
    }
}

static inline void image_clear_rect(const plait_image *image, plait_rect rect)
{
    for (int y = rect.y; y < rect.y + rect.height; y++) {
        plait_rect row = {rect.x, y, rect.width, 1};
        plait_image target = image_part(*image, row);
        memset(target.color, 0, (size_t)rect.width * plait_color_bytes(image->format));
        memset(target.depth, 0, (size_t)rect.width * plait_depth_bytes(image->format));
    }
}
