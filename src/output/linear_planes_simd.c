#include "output/linear_planes.h"

#include "base/srgb_math.h"

enum {
    ALPHA = 3,
    CHANNELS = 5,
};

static const int places[CHANNELS] = {ALPHA, 2, 1, 0, 4};

/* The inverse of what PLAIT_LINEAR_LIGHT does. The quick curve is within a sixth of a half float's step. */
PLAIT_INLINE float to_linear(float value, float alpha, bool as_halves)
{
    float scale = alpha > 0.0f ? alpha : 1.0f;
    return (as_halves ? fast_srgb_decode(value / scale) : plait_srgb_decode(value / scale)) * scale;
}

PLAIT_INLINE void fill_plane(const float *restrict pixels, size_t width, int place, bool is_color, bool as_halves,
                             void *restrict plane)
{
    for (size_t x = 0; x < width; x++) {
        float value = pixels[CHANNELS * x + (size_t)place];
        value = is_color ? to_linear(value, pixels[CHANNELS * x + ALPHA], as_halves) : value;
        if (as_halves)
            ((uint16_t *)plane)[x] = (uint16_t)plait_to_half(held_within(value, -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
        else
            ((float *)plane)[x] = value;
    }
}

void SIMD_NAME(linear_planes)(const float *pixels, size_t width, bool as_halves, void *planes)
{
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        int place = places[channel];
        if (!as_halves)
            fill_plane(pixels, width, place, place < ALPHA, false, (float *)planes + channel * width);
        else if (place < ALPHA)
            fill_plane(pixels, width, place, true, true, (uint16_t *)planes + channel * width);
        else
            fill_plane(pixels, width, place, false, true, (uint16_t *)planes + channel * width);
    }
}
