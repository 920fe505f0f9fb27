/* Reading and writing a plait_image. Everything here compiles as C, C++ and CUDA, and has no branch that would keep a
 * CPU loop from vectorising. */
#ifndef PLAIT_PIXEL_H
#define PLAIT_PIXEL_H

#include "types.h"

#include <math.h>
#include <string.h>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define PLAIT_INLINE static __host__ __device__ __forceinline__
#else
#define PLAIT_INLINE static inline __attribute__((always_inline))
#endif

#define PLAIT_HALF_MAX 65504.0f

typedef struct plait_pixel {
    float red;
    float green;
    float blue;
    float alpha;
    float depth;
} plait_pixel;

/* These return `b` if `a` is NaN. gcc does not vectorise fminf and fmaxf. */
PLAIT_INLINE float plait_min(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return a < b ? a : b;
#endif
}

PLAIT_INLINE float plait_max(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
}

/* NaN becomes `low`. */
PLAIT_INLINE float plait_clamp(float value, float low, float high)
{
    return plait_min(plait_max(value, low), high);
}

PLAIT_INLINE uint32_t plait_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PLAIT_INLINE float plait_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to nearest even. The value must be finite and within PLAIT_HALF_MAX. */
PLAIT_INLINE uint32_t plait_to_half(float value)
{
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    const uint32_t smallest_normal = 113u << 23;
    uint32_t bits = plait_float_bits(value);
    uint32_t magnitude = bits & 0x7fffffffu;
    uint32_t normal = (magnitude - (112u << 23) + 0xfffu + ((magnitude >> 13) & 1u)) >> 13;
    /* Adding one half lines a subnormal's bits up with the end of the float, and rounds them. */
    uint32_t subnormal = plait_float_bits(plait_bits_float(magnitude) + 0.5f) - plait_float_bits(0.5f);
    return ((bits >> 16) & 0x8000u) | ((int32_t)magnitude < (int32_t)smallest_normal ? subnormal : normal);
#endif
}

/* Reads the low 16 bits, which must hold a finite value. */
PLAIT_INLINE float plait_from_half(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half((unsigned short)bits));
#else
    uint32_t shifted = (bits & 0x7fffu) << 13;
    float normal = plait_bits_float(shifted + (112u << 23));
    float subnormal = plait_bits_float(shifted + (113u << 23)) - plait_bits_float(113u << 23);
    float magnitude = (bits & 0x7c00u) != 0 ? normal : subnormal;
    return plait_bits_float(plait_float_bits(magnitude) | (bits & 0x8000u) << 16);
#endif
}

PLAIT_INLINE uint32_t plait_to_byte(float value)
{
#ifdef __CUDA_ARCH__
    /* Adding 2^23 rounds into the low bits, and spares the slow unit that converts. */
    return plait_float_bits(fmaf(__saturatef(value), 255.0f, 0x1p23f)) & 255u;
#else
    return (uint32_t)(int32_t)(plait_clamp(value, 0.0f, 1.0f) * 255.0f + 0.5f);
#endif
}

PLAIT_INLINE float plait_from_byte(uint32_t bits)
{
    return (float)(int32_t)(bits & 255u) * (1.0f / 255.0f); /* exactly 1 for 255 */
}

PLAIT_INLINE float plait_srgb_encode(float linear)
{
    return linear <= 0.0031308f ? 12.92f * linear : 1.055f * powf(linear, 1.0f / 2.4f) - 0.055f;
}

PLAIT_INLINE float plait_srgb_decode(float encoded)
{
    return encoded <= 0.04045f ? encoded / 12.92f : powf((encoded + 0.055f) / 1.055f, 2.4f);
}

PLAIT_INLINE size_t plait_color_bytes(plait_format format)
{
    return (size_t)4 << format;
}

PLAIT_INLINE size_t plait_depth_bytes(plait_format format)
{
    return format == PLAIT_FORMAT_FLOAT ? 4 : 2;
}

/* Where the view's pixel (x, y) is in both planes, in pixels. */
PLAIT_INLINE size_t plait_pixel_index(const plait_image *image, int x, int y)
{
    return (size_t)(y - image->rect.y) * (size_t)image->pitch + (size_t)(x - image->rect.x);
}

/* `clean` with the sign bit set if `given` is NaN. */
PLAIT_INLINE uint32_t plait_mark_nan(float clean, float given)
{
    return plait_float_bits(clean) | (given != given ? 0x80000000u : 0u);
}

/* Among floats, an alpha above 2 is stored as the next float after 1, which is how `plait check` still finds it. */
#define PLAIT_OVERFULL_ALPHA 0x1.000002p0f

/* NaN is stored as 0, and a depth that is NaN or infinite as the farthest one, so that no fault spreads. Among floats
 * that 0 is negative, which is how `plait check` still finds it. */
PLAIT_INLINE void plait_write_pixel(void *color, void *depth, plait_format format, size_t index, plait_pixel pixel)
{
    float limit = format == PLAIT_FORMAT_FLOAT ? 1e30f : PLAIT_HALF_MAX;
    float distance = plait_max(plait_min(pixel.depth, limit), 0.0f);
    if (format == PLAIT_FORMAT_BYTE) {
        uint32_t word = plait_to_byte(pixel.red) | plait_to_byte(pixel.green) << 8 | plait_to_byte(pixel.blue) << 16 |
                        plait_to_byte(pixel.alpha) << 24;
        ((uint32_t *)color)[index] = word;
        ((uint16_t *)depth)[index] = (uint16_t)plait_to_half(word != 0 ? distance : 0.0f);
        return;
    }
    float red = plait_clamp(pixel.red, 0.0f, limit);
    float green = plait_clamp(pixel.green, 0.0f, limit);
    float blue = plait_clamp(pixel.blue, 0.0f, limit);
    float alpha = plait_clamp(pixel.alpha, 0.0f, 1.0f);
    if (format == PLAIT_FORMAT_HALF) {
        uint32_t low = plait_to_half(red) | plait_to_half(green) << 16;
        uint32_t high = plait_to_half(blue) | plait_to_half(alpha) << 16;
        ((uint32_t *)color)[2 * index] = low;
        ((uint32_t *)color)[2 * index + 1] = high;
        ((uint16_t *)depth)[index] = (uint16_t)plait_to_half((low | high) != 0 ? distance : 0.0f);
        return;
    }
    ((uint32_t *)color)[4 * index] = plait_mark_nan(red, pixel.red);
    ((uint32_t *)color)[4 * index + 1] = plait_mark_nan(green, pixel.green);
    ((uint32_t *)color)[4 * index + 2] = plait_mark_nan(blue, pixel.blue);
    ((uint32_t *)color)[4 * index + 3] = plait_mark_nan(pixel.alpha > 2.0f ? PLAIT_OVERFULL_ALPHA : alpha, pixel.alpha);
    ((uint32_t *)depth)[index] = plait_float_bits(red + green + blue + alpha > 0.0f ? distance : 0.0f);
}

/* From a pixel's one, two or four words of colour and the bits of its depth. */
PLAIT_INLINE plait_pixel plait_decode_pixel(const uint32_t *color, uint32_t depth, plait_format format)
{
    if (format == PLAIT_FORMAT_BYTE) {
        plait_pixel pixel = {plait_from_byte(color[0]), plait_from_byte(color[0] >> 8), plait_from_byte(color[0] >> 16),
                             plait_from_byte(color[0] >> 24), plait_from_half(depth)};
        return pixel;
    }
    if (format == PLAIT_FORMAT_HALF) {
        plait_pixel pixel = {plait_from_half(color[0]), plait_from_half(color[0] >> 16), plait_from_half(color[1]),
                             plait_from_half(color[1] >> 16), plait_from_half(depth)};
        return pixel;
    }
    plait_pixel pixel = {plait_bits_float(color[0]), plait_bits_float(color[1]), plait_bits_float(color[2]),
                         plait_bits_float(color[3]), plait_bits_float(depth)};
    return pixel;
}

PLAIT_INLINE plait_pixel plait_read_pixel(const void *color, const void *depth, plait_format format, size_t index)
{
    uint32_t bits = format == PLAIT_FORMAT_FLOAT ? ((const uint32_t *)depth)[index] : ((const uint16_t *)depth)[index];
    return plait_decode_pixel((const uint32_t *)color + (index << format), bits, format);
}

/* x and y count from the view's corner, not the image's. */
PLAIT_INLINE void plait_store(const plait_image *image, int x, int y, plait_pixel pixel)
{
    plait_write_pixel(image->color, image->depth, image->format, plait_pixel_index(image, x, y), pixel);
}

PLAIT_INLINE plait_pixel plait_fetch(const plait_image *image, int x, int y)
{
    return plait_read_pixel(image->color, image->depth, image->format, plait_pixel_index(image, x, y));
}

/* A run of pixels along a row, an array for each channel. */
typedef struct plait_span {
    const float *red;
    const float *green;
    const float *blue;
    const float *alpha;
    const float *depth;
} plait_span;

PLAIT_INLINE void plait_write_span(void *color, void *depth, plait_format format, size_t first, plait_span span,
                                   int count)
{
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; i++) {
        plait_pixel pixel = {span.red[i], span.green[i], span.blue[i], span.alpha[i], span.depth[i]};
        plait_write_pixel(color, depth, format, first + (size_t)i, pixel);
    }
}

/* plait_store for `count` pixels from (x, y) on. Each format gets its own loop, so that the loop vectorises. */
PLAIT_INLINE void plait_store_span(const plait_image *image, int x, int y, plait_span span, int count)
{
    size_t first = plait_pixel_index(image, x, y);
    if (image->format == PLAIT_FORMAT_BYTE)
        plait_write_span(image->color, image->depth, PLAIT_FORMAT_BYTE, first, span, count);
    else if (image->format == PLAIT_FORMAT_HALF)
        plait_write_span(image->color, image->depth, PLAIT_FORMAT_HALF, first, span, count);
    else
        plait_write_span(image->color, image->depth, PLAIT_FORMAT_FLOAT, first, span, count);
}

#endif
