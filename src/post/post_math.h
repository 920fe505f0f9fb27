/* HDR post, for one pixel or one cell of 4 x 4. It works on the light that the picture gives over black, and leaves
 * alpha and depth alone.
 *
 *     reduce   the frame            -> cells of linear light, and sums of luminance
 *     meter    the sums             -> the exposure, for all views
 *     across   the cells' brightest -> blurred along rows
 *     down     those                -> the glow, in place of the cells
 *     finish   the frame, the glow  -> exposed, tone-mapped and dithered
 *
 * A CPU blurs as it finishes: see post_cpu.h. */
#pragma once

#include "base/geometry.h"
#include "base/srgb_math.h"
#include "base/vector.h"

#include <plait/plait.h>

#define POST_CELL 4
#define POST_MOST_RADIUS 64 /* cells */
/* What one pixel can add to the glow and to the meter, so that a stray one does not take over. */
#define POST_BRIGHTEST 64.0f
#define POST_MIDDLE_GREY 0.18f
#define POST_LEAST_EXPOSURE (1.0f / 64.0f)
#define POST_MOST_EXPOSURE 4.0f
/* What a step adds to the dither's phase, of 2^32. */
#define POST_DITHER_ACROSS 3242174889u
#define POST_DITHER_DOWN 2447445414u

/* Over some pixels: their luminance, and how much of them is covered. */
typedef struct post_sums {
    float luminance;
    float cover;
} post_sums;

typedef struct post_view {
    plait_image from;
    plait_image to; /* only its colour is written, which may be `from`'s */
    int columns;    /* of cells */
    int rows;
    float *cells; /* these two have a plane for each of red, green and blue */
    float *across;
    int first_sums;
} post_view;

/* The pointers are to the device's memory. */
typedef struct post_task {
    plait_post_desc settings;
    post_view views[PLAIT_MAX_VIEWS];
    int view_count;
    post_sums *sums;
    int sums_count;
    float *exposure;  /* what the eye has adapted to */
    float adaptation; /* the share of the way to the frame's own that it goes */
    int radius;
    float weights[POST_MOST_RADIUS + 1];
} post_task;

/* What is not a finite, positive number is black. */
PLAIT_INLINE float post_clean(float encoded)
{
    return ((encoded > 0.0f) & (encoded <= PLAIT_HALF_MAX)) ? encoded : 0.0f;
}

/* From a clean channel. In light that `spreads`, the largest half float stands for infinity, and gives none. */
PLAIT_INLINE float post_linear(float encoded, bool spreads)
{
    float linear = fast_srgb_decode(encoded);
    return spreads ? (encoded < PLAIT_HALF_MAX ? at_most(linear, POST_BRIGHTEST) : 0.0f) : linear;
}

PLAIT_INLINE vector3 post_light(plait_pixel pixel, bool spreads)
{
    return vector_make(post_linear(post_clean(pixel.red), spreads), post_linear(post_clean(pixel.green), spreads),
                       post_linear(post_clean(pixel.blue), spreads));
}

PLAIT_INLINE float post_peak(vector3 light)
{
    return at_least(at_least(light.x, light.y), light.z);
}

PLAIT_INLINE float post_luminance(vector3 light)
{
    return vector_dot(light, vector_make(0.2126f, 0.7152f, 0.0722f));
}

/* Light with no alpha covers too. */
PLAIT_INLINE float post_clean_cover(float clean_alpha, vector3 light)
{
    return at_most(at_least(clean_alpha, post_peak(light)), 1.0f);
}

PLAIT_INLINE float post_cover(float alpha, vector3 light)
{
    return post_clean_cover(post_clean(alpha), light);
}

/* Brings the mean of what is covered to middle grey. An eye adapts by ratios. */
PLAIT_INLINE float post_adapt(const post_task *task, post_sums total)
{
    float wanted = total.luminance > 0.0f ? POST_MIDDLE_GREY * total.cover / total.luminance : 1.0f;
    wanted = plait_clamp(wanted, POST_LEAST_EXPOSURE, POST_MOST_EXPOSURE);
    return task->adaptation < 1.0f ? *task->exposure * powf(wanted / *task->exposure, task->adaptation) : wanted;
}

PLAIT_INLINE float post_exposure(const post_task *task)
{
    return task->settings.exposure * (task->settings.auto_exposure ? *task->exposure : 1.0f);
}

/* The part of an exposed cell that is above white, in its own hue. */
PLAIT_INLINE vector3 post_bright(vector3 light)
{
    return vector_scale(light, 1.0f - 1.0f / at_least(post_peak(light), 1.0f));
}

PLAIT_INLINE vector3 post_load_cell(const post_view *view, const float *planes, int index)
{
    ptrdiff_t plane = (ptrdiff_t)view->columns * view->rows;
    return vector_make(planes[index], planes[plane + index], planes[2 * plane + index]);
}

PLAIT_INLINE void post_store_cell(const post_view *view, float *planes, int index, vector3 light)
{
    ptrdiff_t plane = (ptrdiff_t)view->columns * view->rows;
    planes[index] = light.x;
    planes[plane + index] = light.y;
    planes[2 * plane + index] = light.z;
}

/* Along one axis: the two cells whose centres a pixel lies between, and the second's share. */
typedef struct post_between {
    int first;
    int second;
    float share;
} post_between;

PLAIT_INLINE post_between post_cells_around(int pixel, int count)
{
    int after = (pixel + POST_CELL / 2) / POST_CELL;
    post_between found = {max_int(after - 1, 0), min_int(after, count - 1),
                          ((float)((pixel + POST_CELL / 2) % POST_CELL) + 0.5f) / POST_CELL};
    return found;
}

/* Khronos PBR Neutral. */
PLAIT_INLINE vector3 post_neutral(vector3 light)
{
    const float knee = 0.76f;
    const float room = 1.0f - knee;
    float least = at_most(at_most(light.x, light.y), at_most(light.z, 0.08f));
    light = vector_subtract(light, vector_fill(least - 6.25f * least * least));
    float peak = at_least(post_peak(light), knee);
    float mapped = 1.0f - room * room / (peak + room - knee);
    /* The share of the hue that is kept is 1 / (0.15 (peak - mapped) + 1); one division serves it and 1 / peak. */
    float scale = mapped / ((0.15f * (peak - mapped) + 1.0f) * peak);
    return vector_add_scaled(vector_fill(mapped - scale * peak), light, scale);
}

PLAIT_INLINE float post_aces_curve(float x)
{
    return (x * (x + 0.0245786f) - 0.000090537f) / (x * (0.983729f * x + 0.4329510f) + 0.238081f);
}

/* Stephen Hill's fit, made brighter by 1 / 0.6 as in the glTF sample viewer. */
PLAIT_INLINE vector3 post_aces(vector3 light)
{
    light = vector_scale(light, 1.0f / 0.6f);
    vector3 curved = vector_make(post_aces_curve(vector_dot(light, vector_make(0.59719f, 0.35458f, 0.04823f))),
                                 post_aces_curve(vector_dot(light, vector_make(0.07600f, 0.90834f, 0.01566f))),
                                 post_aces_curve(vector_dot(light, vector_make(0.02840f, 0.13383f, 0.83777f))));
    return vector_make(at_most(vector_dot(curved, vector_make(1.60475f, -0.53108f, -0.07367f)), 1.0f),
                       at_most(vector_dot(curved, vector_make(-0.10208f, 1.10813f, -0.00605f)), 1.0f),
                       at_most(vector_dot(curved, vector_make(-0.00327f, -0.07276f, 1.07602f)), 1.0f));
}

/* From 0 to 1, evenly in every small patch, and the same in both eyes. */
PLAIT_INLINE float post_dither(int x, int y)
{
    return (float)(int32_t)(((uint32_t)x * POST_DITHER_ACROSS + (uint32_t)y * POST_DITHER_DOWN) >> 16) *
           (1.0f / 65536.0f);
}

/* Give the tone map as a constant. */
PLAIT_INLINE vector3 post_tone(vector3 light, plait_tone_map tone_map)
{
    return tone_map == PLAIT_TONE_NEUTRAL ? post_neutral(light)
           : tone_map == PLAIT_TONE_ACES  ? post_aces(light)
           : tone_map == PLAIT_TONE_REINHARD
               ? vector_make(light.x / (1.0f + light.x), light.y / (1.0f + light.y), light.z / (1.0f + light.z))
               : light;
}

/* A soft edge is dim only for lack of alpha, and a tone map's toe would turn it black. So the map sees the light of the
 * covered share: alpha squared, as colours are multiplied in sRGB, or more where light is added with no alpha. */
PLAIT_INLINE vector3 post_tone_covered(vector3 light, float alpha, plait_tone_map tone_map)
{
    if (tone_map == PLAIT_TONE_NONE)
        return light;
    float covered = at_most(at_least(at_least(alpha * alpha, 1e-9f), post_peak(light)), 1.0f);
    return vector_scale(post_tone(vector_scale(light, 1.0f / covered), tone_map), covered);
}

/* Give the format as a constant. Floats keep what is above white. */
PLAIT_INLINE void post_store(vector3 light, float alpha, plait_format format, void *color, size_t index, float dither)
{
    bool bright = format != PLAIT_FORMAT_BYTE;
    const float encoded[4] = {fast_srgb_encode(light.x, bright), fast_srgb_encode(light.y, bright),
                              fast_srgb_encode(light.z, bright), at_most(post_clean(alpha), 1.0f)};
    uint32_t words[4] = {0, 0, 0, 0};
    UNROLL
    for (int channel = 0; channel < 4; channel++) {
        float value = encoded[channel];
        if (format == PLAIT_FORMAT_BYTE)
            words[0] |= (uint32_t)min_int((int)(value * 255.0f + (channel < 3 ? dither : 0.5f)), 255) << 8 * channel;
        else if (format == PLAIT_FORMAT_HALF)
            words[channel / 2] |= plait_to_half(at_most(value, PLAIT_HALF_MAX)) << channel % 2 * 16;
        else
            words[channel] = plait_float_bits(value);
    }
    UNROLL
    for (int word = 0; word < 1 << format; word++)
        ((uint32_t *)color)[(index << format) + (size_t)word] = words[word];
}
