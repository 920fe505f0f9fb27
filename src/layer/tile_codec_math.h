/* The lossless tile codec's maths, for the CPU's lanes and the GPU's threads alike. docs/architecture.md has the
 * format.
 *
 * Each channel is predicted as left + above - above-left. The colour residuals are decorrelated, all are folded to
 * unsigned codes, and each block of 4 x 4 codes gets its own Rice parameter k. The k low bits go out as bit planes and
 * the rest in unary. Every code ends with a one in the unary stream, so counting ones finds each block: all 64 decode
 * at once. */
#pragma once

#include "base/fast_math.h"
#include "layer/image.h"

#define CODEC_CHANNELS 5
#define CODEC_BLOCK 4
#define CODEC_BLOCKS 64
#define BLOCKS_ACROSS (PLAIT_TILE / CODEC_BLOCK)
#define CODEC_MOST_MODE 15
#define CODEC_MOST_MODE_BITS (4 * CODEC_CHANNELS)
#define EACH_BYTE 0x01010101u
#define RAW_TILE_WORDS(format) (TILE_PIXELS * ((format) == PLAIT_FORMAT_BYTE ? 6u : 10u) / 4)
#define MOST_TILE_WORDS RAW_TILE_WORDS(PLAIT_FORMAT_HALF)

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

/* From each channel's prediction error, for which the neighbours outside the tile all equal its first pixel. */
PLAIT_INLINE channels decorrelate(channels errors, plait_format format)
{
    uint32_t *values = errors.values;
    int bits = channel_bits(format, 0);
    values[0] -= values[1];
    values[2] -= values[1];
    values[1] += green_shift(sign_extend(values[0], bits), sign_extend(values[2], bits));
    return errors;
}

/* The inverse. Summing these over the pixels above and to the left gives the pixel, less the tile's first. */
PLAIT_INLINE channels correlate(channels residuals, plait_format format)
{
    uint32_t *values = residuals.values;
    int bits = channel_bits(format, 0);
    values[1] -= green_shift(sign_extend(values[0], bits), sign_extend(values[2], bits));
    values[0] += values[1];
    values[2] += values[1];
    return residuals;
}

/* ---- Tiles ---- */

/* A coded tile starts with this, and goes on with the blocks' modes, the unary stream and the bit planes. */
typedef struct tile_header {
    uint32_t least_modes; /* 4 bits for each channel */
    uint32_t mode_bits;   /* 3 for each: what a block's mode takes, less the least */
    uint32_t unary_words;
    wire_pixel first; /* it has nothing to be predicted from, and would spoil its block */
} tile_header;

PLAIT_INLINE uint32_t first_mode_word(plait_format format)
{
    return 2 + (1u << format);
}

PLAIT_INLINE void write_tile_header(uint32_t *words, tile_header header, plait_format format)
{
    words[0] = header.least_modes | header.unary_words << 20;
    words[1] = header.mode_bits | header.first.depth << 16;
    for (int word = 0; word < 1 << format; word++)
        words[2 + word] = header.first.color[word];
}

PLAIT_INLINE tile_header read_tile_header(const uint32_t *words, plait_format format)
{
    tile_header header = {words[0] & 0xfffffu,
                          words[1] & 0x7fffu,
                          words[0] >> 20,
                          {{words[2], format == PLAIT_FORMAT_HALF ? words[3] : 0}, words[1] >> 16}};
    return header;
}

PLAIT_INLINE uint32_t least_mode(tile_header header, int channel)
{
    return header.least_modes >> 4 * channel & 15;
}

PLAIT_INLINE uint32_t mode_bits(tile_header header, int channel)
{
    return header.mode_bits >> 3 * channel & 7;
}

PLAIT_INLINE uint32_t float_exponent(uint32_t value)
{
    return (plait_float_bits((float)(int32_t)value) >> 23) - 127;
}

/* One channel's share of a header. */
PLAIT_INLINE tile_header describe_modes(int channel, uint32_t least, uint32_t most)
{
    tile_header header = {least << 4 * channel, float_exponent(2 * (most - least) + 1) << 3 * channel};
    return header;
}

/* The bits that the five modes of one block take. */
PLAIT_INLINE uint32_t field_bits(tile_header header)
{
    uint32_t bits = 0;
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        bits += mode_bits(header, channel);
    return bits;
}

PLAIT_INLINE uint32_t join_modes(tile_header header, channels modes)
{
    uint32_t field = 0;
    UNROLL
    for (int channel = CODEC_CHANNELS - 1; channel >= 0; channel--)
        field = (field << mode_bits(header, channel)) + modes.values[channel] - least_mode(header, channel);
    return field;
}

PLAIT_INLINE channels split_modes(tile_header header, uint32_t field)
{
    channels modes;
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        modes.values[channel] =
            (least_mode(header, channel) + (field & ~(~0u << mode_bits(header, channel)))) & CODEC_MOST_MODE;
        field >>= mode_bits(header, channel);
    }
    return modes;
}

PLAIT_INLINE uint32_t first_unary_word(tile_header header, plait_format format)
{
    return first_mode_word(format) + CODEC_BLOCKS / 32 * field_bits(header);
}

PLAIT_INLINE uint32_t first_plane_word(tile_header header, plait_format format)
{
    return first_unary_word(header, format) + header.unary_words;
}

PLAIT_INLINE uint32_t coded_words(tile_header header, uint32_t plane_count, plait_format format)
{
    return first_plane_word(header, format) + (plane_count + 1) / 2;
}

PLAIT_INLINE bool header_fits(tile_header header, uint32_t word_count, plait_format format)
{
    return field_bits(header) <= CODEC_MOST_MODE_BITS && first_plane_word(header, format) <= word_count;
}

/* A parcel's table has one of these for each tile. */
typedef struct __attribute__((aligned(8))) tile_entry {
    uint32_t first_word; /* from the parcel's start */
    uint32_t seal;       /* its words in the low 12 bits: 0 if it is empty, RAW_TILE_WORDS if raw; then a checksum */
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
    return entry_words(entry) <= RAW_TILE_WORDS(format) && entry.first_word <= parcel_words &&
           entry_words(entry) <= parcel_words - entry.first_word;
}
