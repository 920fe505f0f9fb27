/* From a composited pixel to what a screen or a headset takes. */
#pragma once

#include "base/geometry.h"

typedef enum display_kind {
    DISPLAY_COLOR,       /* opaque, over `backdrop` */
    DISPLAY_DEPTH,       /* false colour */
    DISPLAY_PASSTHROUGH, /* premultiplied in linear light, which is where OpenXR blends */
} display_kind;

typedef struct display_pass {
    plait_image from;
    display_kind kind;
    uint32_t *color; /* RGBA8 */
    void *depth;     /* NULL, or near / depth: 1 at the near plane and 0 where empty */
    int pitch;
    bool short_depth; /* 16-bit fractions in place of floats */
    bool blue_first;
    float backdrop[3];
    float near; /* for false colour, the depth in the middle of the scale */
} display_pass;

PLAIT_INLINE float relit(float encoded, float alpha)
{
    /* Light with less alpha than colour keeps its strength. */
    float cover = plait_max(plait_max(alpha, encoded), 1e-6f);
    return plait_srgb_encode(plait_srgb_decode(encoded / cover) * cover);
}

/* Give the kind and the format as constants. */
PLAIT_INLINE uint32_t display_color(const display_pass *pass, display_kind kind, plait_pixel pixel)
{
    float clear = 1.0f - pixel.alpha;
    float red = pixel.red + clear * pass->backdrop[0];
    float green = pixel.green + clear * pass->backdrop[1];
    float blue = pixel.blue + clear * pass->backdrop[2];
    if (kind == DISPLAY_DEPTH) {
        float nearness = pass->near * pass->near / (pass->near * pass->near + pixel.depth * pixel.depth);
        float shown = pixel.depth > 0.0f ? 1.0f : 0.0f;
        red = shown * plait_min(0.1f + 1.5f * nearness, 1.0f);
        green = shown * (0.05f + 0.95f * nearness * nearness);
        blue = shown * (0.3f + nearness * (1.4f + nearness * (3.6f * nearness - 4.6f)));
    } else if (kind == DISPLAY_PASSTHROUGH) {
        red = relit(pixel.red, pixel.alpha);
        green = relit(pixel.green, pixel.alpha);
        blue = relit(pixel.blue, pixel.alpha);
    }
    uint32_t alpha = kind == DISPLAY_PASSTHROUGH ? plait_to_byte(pixel.alpha) : 255u;
    uint32_t shift = pass->blue_first ? 16u : 0u;
    return plait_to_byte(red) << shift | plait_to_byte(green) << 8 | plait_to_byte(blue) << (16u - shift) | alpha << 24;
}

PLAIT_INLINE void display_depth(const display_pass *pass, bool short_depth, size_t index, float depth)
{
    float reversed = depth > 0.0f ? plait_min(pass->near / depth, 1.0f) : 0.0f;
    if (short_depth)
        ((uint16_t *)pass->depth)[index] = (uint16_t)(int32_t)(reversed * 65535.0f + 0.5f);
    else
        ((float *)pass->depth)[index] = reversed;
}
