/* The lossless tile codec's maths, for the CPU's lanes and the GPU's threads alike. docs/architecture.md has the
 * format.
 *
 * Each channel is predicted as left + above - above-left. The colour residuals are decorrelated, all are folded to
 * unsigned codes, and each block of 4 x 4 codes gets its own Rice parameter k. The k low bits go out as bit planes and
 * the rest in unary. Every block has 16 ones in the unary stream, so counting ones finds it: all decode at once. */
#pragma once

#include "base/fast_math.h"
#include "layer/image.h"

#define CODEC_CHANNELS 5
#define CODEC_BLOCK 4
#define CODEC_BLOCKS 64
#define CODEC_BLOCK_WORDS 8 /* two 16-bit codes in each, by rows */
#define CODEC_MOST_MODE 15
#define CODEC_MOST_CHANNEL_WORDS 511
#define MOST_TILE_WORDS (TILE_PIXELS * 10 / 4)

PLAIT_INLINE int raw_tile_words(plait_format format)
{
    return TILE_PIXELS * (int)pixel_bytes(format) / 4;
}

/* ---- Pixels ---- */

typedef struct wire_pixel {
    uint32_t color[2]; /* the second is unused at 8 bits */
    uint32_t depth;
} wire_pixel;

/* Red, green, blue, alpha and depth, or what stands for them. Bits above a channel's own may hold anything. */
typedef struct channels {
    uint32_t values[CODEC_CHANNELS];
} channels;

PLAIT_INLINE wire_pixel wire_load(const void *color, const void *depth, plait_format format, size_t index)
{
    const uint32_t *words = (const uint32_t *)color + (index << format);
    wire_pixel pixel = {{words[0], format == PLAIT_FORMAT_HALF ? words[1] : 0}, ((const uint16_t *)depth)[index]};
    return pixel;
}

PLAIT_INLINE void wire_store(void *color, void *depth, plait_format format, size_t index, wire_pixel pixel)
{
    ((uint32_t *)color)[index << format] = pixel.color[0];
    if (format == PLAIT_FORMAT_HALF)
        ((uint32_t *)color)[2 * index + 1] = pixel.color[1];
    ((uint16_t *)depth)[index] = (uint16_t)pixel.depth;
}

PLAIT_INLINE int channel_bits(plait_format format, int channel)
{
    return format == PLAIT_FORMAT_BYTE && channel < 4 ? 8 : 16;
}

PLAIT_INLINE uint32_t channel_value(wire_pixel pixel, plait_format format, int channel)
{
    if (channel == 4)
        return pixel.depth;
    return format == PLAIT_FORMAT_BYTE ? pixel.color[0] >> 8 * channel
                                       : (channel < 2 ? pixel.color[0] : pixel.color[1]) >> 16 * (channel % 2);
}

PLAIT_INLINE wire_pixel join_channels(channels parts, plait_format format)
{
    const uint32_t *values = parts.values;
    wire_pixel bytes = {{(values[0] & 255) | (values[1] & 255) << 8 | (values[2] & 255) << 16 | values[3] << 24, 0},
                        values[4] & 0xffffu};
    wire_pixel halves = {{(values[0] & 0xffffu) | values[1] << 16, (values[2] & 0xffffu) | values[3] << 16},
                         values[4] & 0xffffu};
    return format == PLAIT_FORMAT_BYTE ? bytes : halves;
}

/* In 16 bits throughout, which keeps the CPU's lanes narrow. */
PLAIT_INLINE int16_t sign_extend(uint32_t value, int bits)
{
    return (int16_t)((int16_t)(value << (16 - bits)) >> (16 - bits));
}

/* A third of their sum moves green to the mean of the three, which has less rounding noise. */
PLAIT_INLINE uint32_t green_shift(int32_t red_less_green, int32_t blue_less_green)
{
    /* It may wrap: any function of the two is undone exactly. */
    return (uint32_t)((int16_t)((red_less_green + blue_less_green) * 21 + 32) >> 6);
}

PLAIT_INLINE uint32_t prediction_error(uint32_t here, uint32_t left, uint32_t above, uint32_t above_left)
{
    return here - left - (above - above_left);
}

/* From each channel's prediction error, for which neighbours outside the tile are zero. */
PLAIT_INLINE channels residual_codes(channels codes, plait_format format)
{
    uint32_t *values = codes.values;
    int bits = channel_bits(format, 0);
    values[0] -= values[1];
    values[2] -= values[1];
    values[1] += green_shift(sign_extend(values[0], bits), sign_extend(values[2], bits));
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        int16_t residual = sign_extend(values[channel], channel_bits(format, channel));
        values[channel] = (uint16_t)((uint16_t)residual << 1 ^ residual >> 15);
    }
    return codes;
}

/* The inverse, up to the prediction: summing these over the pixels above and to the left gives the pixel. */
PLAIT_INLINE channels code_residuals(channels codes)
{
    uint32_t *values = codes.values;
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        values[channel] = (uint16_t)(values[channel] >> 1 ^ (0 - (values[channel] & 1)));
    values[1] -= green_shift((int16_t)values[0], (int16_t)values[2]);
    values[0] += values[1];
    values[2] += values[1];
    return codes;
}

/* ---- Blocks ---- */

typedef struct code_block {
    uint32_t words[CODEC_BLOCK_WORDS];
} code_block;

PLAIT_INLINE uint32_t float_exponent(uint32_t value)
{
    return (plait_float_bits((float)(int32_t)value) >> 23) - 127;
}

/* 0 for a block of zeros, or else k + 1. This k is within 0.2% of the best, and leaves at most 30 zeros in unary. */
PLAIT_INLINE uint32_t block_mode(code_block block)
{
    uint32_t sum = 0;
    UNROLL
    for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
        sum += (block.words[word] & 0xffffu) + (block.words[word] >> 16);
    return sum ? float_exponent((sum + (sum >> 4) + 5) >> 4 | 1) + 1 : 0;
}

PLAIT_INLINE uint32_t mode_planes(uint32_t mode)
{
    return mode - (mode != 0);
}

/* Bit `plane` of each code: those in the words' low halves, then those in the high. */
PLAIT_INLINE uint32_t block_plane(code_block block, int plane)
{
    uint32_t bits = 0;
    UNROLL
    for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
        bits += (block.words[word] >> plane & 0x10001u) << word;
    return (bits | bits >> 8) & 0xffffu;
}

/* What one plane's bits add to a word of the block. */
PLAIT_INLINE uint32_t plane_share(uint32_t bits, int plane, int word)
{
    return (((bits | bits << 8) & 0x00ff00ffu) >> word & 0x10001u) << plane;
}

typedef struct unary_bits {
    uint64_t bits;
    uint32_t length;
} unary_bits;

/* For each code, first in the lowest bits: as many zeros as its high part says, and a one. */
PLAIT_INLINE unary_bits block_unary(code_block block, uint32_t mode)
{
    uint32_t planes = mode_planes(mode);
    uint64_t bits = 0;
    uint32_t length = 0;
    UNROLL
    for (int word = 0; word < CODEC_BLOCK_WORDS; word++) {
        uint32_t first = (block.words[word] & 0xffffu) >> planes;
        uint32_t second = block.words[word] >> 16 >> planes;
        bits |= (uint64_t)(1u | 2u << (second & 31)) << ((length + first) & 63);
        length += first + second + 2;
    }
    unary_bits unary = {mode ? bits : 0, mode ? length : 0};
    return unary;
}

/* For a word that is not zero. By way of a float on the CPU, whose vectors can't count zeros. */
PLAIT_INLINE uint32_t lowest_bit_place(uint32_t word)
{
#ifdef __CUDA_ARCH__
    return (uint32_t)__ffs((int)word) - 1;
#else
    return float_exponent(word & (0 - word)) & 31;
#endif
}

/* The 64 bits at a block's place in the unary stream. */
typedef struct unary_window {
    uint32_t low;
    uint32_t high;
} unary_window;

/* The next two codes, with their low planes still to be added. Together they fit in the low word. */
PLAIT_INLINE uint32_t unary_take_word(unary_window *window, uint32_t mode)
{
    uint32_t first = lowest_bit_place(window->low);
    uint32_t last = lowest_bit_place(window->low & (window->low - 1));
#ifdef __CUDA_ARCH__
    window->low = __funnelshift_rc(window->low, window->high, last + 1);
    window->high = __funnelshift_rc(window->high, 0, last + 1);
#else
    window->low = window->low >> last >> 1 | window->high << (31 - last);
    window->high = window->high >> last >> 1;
#endif
    return (first | (last - first - 1) << 16) * (1u << mode >> 1);
}

/* The place of the set bit that has `rank` set bits below it; 31 if there is none. */
PLAIT_INLINE uint32_t select_bit(uint32_t word, uint32_t rank)
{
#if defined(__BMI2__) && !defined(__CUDACC__)
    return (uint32_t)__builtin_ctz(__builtin_ia32_pdep_si(1u << rank, word) | 1u << 31);
#else
    uint32_t place = 0;
    UNROLL
    for (uint32_t width = 16; width > 0; width /= 2) {
#ifdef __CUDA_ARCH__
        uint32_t below = __popc(word & ((1u << (place + width)) - 1));
#else
        uint32_t below = (uint32_t)__builtin_popcount(word & ((1u << (place + width)) - 1));
#endif
        place += below <= rank ? width : 0;
    }
    return place;
#endif
}

/* ---- Channels and tiles ---- */

/* A tile starts with one of these for each channel. */
typedef struct channel_header {
    uint32_t first_code; /* the first pixel has nothing to be predicted from, and would spoil its block */
    uint32_t least_mode;
    uint32_t mode_bits; /* what each block's mode takes, less the least */
    uint32_t word_count;
} channel_header;

PLAIT_INLINE uint32_t pack_channel_header(channel_header header)
{
    return header.first_code | header.least_mode << 16 | header.mode_bits << 20 | header.word_count << 23;
}

PLAIT_INLINE channel_header unpack_channel_header(uint32_t word)
{
    channel_header header = {word & 0xffffu, word >> 16 & 15, word >> 20 & 7, word >> 23};
    return header;
}

PLAIT_INLINE uint32_t bits_needed(uint32_t value)
{
    return value ? float_exponent(value) + 1 : 0;
}

/* A parcel's table has one of these for each tile. */
typedef struct __attribute__((aligned(8))) tile_entry {
    uint32_t first_word; /* from the parcel's start */
    uint32_t seal;       /* its words in the low 12 bits: 0 if it is empty, raw_tile_words if raw; then a checksum */
} tile_entry;

PLAIT_INLINE uint32_t entry_words(tile_entry entry)
{
    return entry.seal & 0xfffu;
}

/* Any one changed word changes the sum of these. */
PLAIT_INLINE uint32_t checksum_term(uint32_t word, uint32_t place)
{
    return word * (2 * place + 1);
}

PLAIT_INLINE tile_entry seal_tile(uint32_t first_word, uint32_t word_count, uint32_t sum, uint32_t tile)
{
    uint32_t mixed = (sum + (first_word ^ word_count << 20) * 0x85ebca6bu + tile) * 0x9e3779b1u;
    tile_entry entry = {first_word, word_count | ((mixed ^ mixed << 15) & ~0xfffu)};
    return entry;
}

PLAIT_INLINE bool entry_fits(tile_entry entry, uint32_t parcel_words, plait_format format)
{
    return entry_words(entry) <= (uint32_t)raw_tile_words(format) && entry.first_word <= parcel_words &&
           entry_words(entry) <= parcel_words - entry.first_word;
}
