/* Packs one tile: a pixel to a lane for the codes, then a block to a lane. Only joining the bits is serial. */
#include "layer/tile_codec.h"

enum {
    /* Zeros to the left of each row and above the first stand for the neighbours outside the tile. */
    GUARD = 16,
    GUARDED_PITCH = GUARD + PLAIT_TILE,
};

typedef struct __attribute__((aligned(64))) guarded_tile {
    uint16_t values[CODEC_CHANNELS][(PLAIT_TILE + 1) * GUARDED_PITCH];
} guarded_tile;

typedef struct __attribute__((aligned(64))) coded_channel {
    uint32_t modes[CODEC_BLOCKS];
    uint32_t lengths[CODEC_BLOCKS];
    uint64_t unary[CODEC_BLOCKS];
    uint64_t planes[16 / PLANE_GROUP][CODEC_BLOCKS];
    int least_mode;
    int most_mode;
    uint32_t unary_bits;
    uint32_t plane_count;
} coded_channel;

PLAIT_INLINE bool is_empty(const plait_image *image, plait_rect area, plait_format format)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        size_t first = plait_pixel_index(image, area.x, y);
        uint32_t any = 0;
        for (size_t x = 0; x < (size_t)area.width; x++) {
            wire_pixel pixel = wire_load(image->color, image->depth, format, first + x);
            any |= pixel.color[0] | pixel.color[1] | pixel.depth;
        }
        if (any)
            return false;
    }
    return true;
}

PLAIT_INLINE wire_pixel guarded_pixel(const guarded_tile *tile, int place, plait_format format)
{
    channels parts;
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        parts.values[channel] = tile->values[channel][place];
    return join_channels(parts, format);
}

PLAIT_INLINE void set_guarded_pixel(guarded_tile *tile, int place, wire_pixel pixel, plait_format format)
{
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        tile->values[channel][place] = (uint16_t)channel_value(pixel, format, channel);
}

/* Beyond the area its edge repeats, which predicts exactly and so costs nearly nothing. */
PLAIT_INLINE void load_tile(const plait_image *image, plait_rect area, plait_format format, guarded_tile *restrict tile)
{
    const wire_pixel none = {{0, 0}, 0};
    const void *color = image->color;
    const void *depth = image->depth;
    int left = area.x % PLAIT_TILE;
    for (int x = 0; x < GUARDED_PITCH; x++)
        set_guarded_pixel(tile, x, none, format);
    for (int row = 0; row < PLAIT_TILE; row++) {
        int y = area.y + clamp_int(row - area.y % PLAIT_TILE, 0, area.height - 1);
        size_t first = plait_pixel_index(image, area.x, y);
        int place = (row + 1) * GUARDED_PITCH + GUARD;
        set_guarded_pixel(tile, place - 1, none, format);
        SIMD_LOOP
        for (int x = 0; x < area.width; x++)
            set_guarded_pixel(tile, place + left + x, wire_load(color, depth, format, first + (size_t)x), format);
        for (int x = 0; area.width < PLAIT_TILE && x < PLAIT_TILE; x++) {
            int source = clamp_int(x, left, left + area.width - 1);
            set_guarded_pixel(tile, place + x, guarded_pixel(tile, place + source, format), format);
        }
    }
}

PLAIT_INLINE void make_residuals(const guarded_tile *restrict tile, plait_format format,
                                 residual_plane *restrict planes)
{
    for (int row = 0; row < PLAIT_TILE; row++) {
        for (int x = 0; x < PLAIT_TILE; x++) {
            int place = (row + 1) * GUARDED_PITCH + GUARD + x;
            channels errors;
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
                const uint16_t *here = &tile->values[channel][place];
                errors.values[channel] =
                    (uint16_t)(here[0] - here[-1] - here[-GUARDED_PITCH] + here[-GUARDED_PITCH - 1]);
            }
            channels residuals = decorrelate(errors, format);
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
                planes[channel].bytes[0][row * PLAIT_TILE + x] = (uint8_t)residuals.values[channel];
                if (channel_bits(format, channel) > 8)
                    planes[channel].bytes[1][row * PLAIT_TILE + x] = (uint8_t)(residuals.values[channel] >> 8);
            }
        }
    }
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        planes[channel].bytes[0][0] = planes[channel].bytes[1][0] = 0;
}

PLAIT_INLINE void code_channel(residual_plane *restrict plane, int bits, coded_channel *restrict coded)
{
    block_lanes lanes;
    move_residuals(plane, &lanes, bits, true);
    int least = CODEC_MOST_MODE;
    int most = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        code_block codes = fold_block(lane_block(&lanes, block, bits), bits);
        set_lane_block(&lanes, block, bits, codes);
        coded->modes[block] = block_mode(codes, bits);
        least = min_int(least, (int)coded->modes[block]);
        most = max_int(most, (int)coded->modes[block]);
    }
    uint32_t unary_total = 0;
    uint32_t plane_count = 0;
    for (int block = 0; most > 0 && block < CODEC_BLOCKS; block++) {
        unary_bits unary = block_unary(lane_block(&lanes, block, bits), coded->modes[block], bits);
        coded->unary[block] = unary.bits;
        coded->lengths[block] = unary.length;
        unary_total += unary.length;
        plane_count += mode_planes(coded->modes[block]);
    }
    UNROLL
    for (int first = 0; first < bits; first += PLANE_GROUP)
        for (int block = 0; first + 1 < most && block < CODEC_BLOCKS; block++) {
            plane_group group = take_planes(lane_block(&lanes, block, bits), first);
            coded->planes[first / PLANE_GROUP][block] = group.pairs[0] | (uint64_t)group.pairs[1] << 32;
        }
    coded->least_mode = least;
    coded->most_mode = most;
    coded->unary_bits = unary_total;
    coded->plane_count = plane_count;
}

/* It writes zeros over up to 8 bytes after its bits. */
typedef struct bit_writer {
    unsigned char *next;
    uint64_t waiting;
    uint32_t waiting_bits;
} bit_writer;

PLAIT_INLINE void append_bits(bit_writer *writer, uint64_t bits, uint32_t length)
{
    uint64_t joined = writer->waiting | bits << writer->waiting_bits;
    uint32_t total = writer->waiting_bits + length;
    memcpy(writer->next, &joined, sizeof joined);
    writer->next += total / 8;
    writer->waiting =
        __builtin_expect(total < 64, 1) ? joined >> (total & ~7u) : bits >> 1 >> (63 - writer->waiting_bits);
    writer->waiting_bits = total % 8;
}

static void write_modes_and_unary(const coded_channel *restrict coded, tile_header header, uint32_t *restrict words)
{
    uint32_t fields[CODEC_BLOCKS];
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        channels modes;
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            modes.values[channel] = coded[channel].modes[block];
        fields[block] = join_modes(header, modes);
    }
    bit_writer writer = {(unsigned char *)words};
    uint32_t bits = field_bits(header);
    for (int block = 0; block < CODEC_BLOCKS; block += 2)
        append_bits(&writer, fields[block] | (uint64_t)fields[block + 1] << bits, 2 * bits);
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            if (coded[channel].most_mode > 0)
                append_bits(&writer, coded[channel].unary[block], coded[channel].lengths[block]);
    }
    append_bits(&writer, 0, 0);
}

/* Each block writes as many planes as its channel's largest has, and the next writes over what was too much. */
static void write_planes(const coded_channel *restrict coded, unsigned char *restrict next)
{
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
            UNROLL
            for (int group = 0; group < COUNT_OF(coded->planes); group++) {
                if (group * PLANE_GROUP + 1 >= coded[channel].most_mode)
                    break;
                memcpy(next + group * sizeof(uint64_t), &coded[channel].planes[group][block], sizeof(uint64_t));
            }
            next += sizeof(uint16_t) * mode_planes(coded[channel].modes[block]);
        }
    }
    memset(next, 0, sizeof(uint16_t));
}

PLAIT_INLINE uint32_t encode(const plait_image *image, plait_rect area, plait_format format, uint32_t *words)
{
    if (is_empty(image, area, format))
        return 0;
    guarded_tile tile;
    residual_plane planes[CODEC_CHANNELS];
    coded_channel coded[CODEC_CHANNELS];
    load_tile(image, area, format, &tile);
    make_residuals(&tile, format, planes);
    tile_header header = {.first = guarded_pixel(&tile, GUARDED_PITCH + GUARD, format)};
    uint32_t unary_total = 0;
    uint32_t plane_count = 0;
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        /* The next tile, a few rows at a time: asking for all of it at once would stall. */
        image_prefetch_rect(image, (plait_rect){area.x + area.width, area.y + 7 * channel, PLAIT_TILE, 7});
        if (channel_bits(format, channel) == 8)
            code_channel(&planes[channel], 8, &coded[channel]);
        else
            code_channel(&planes[channel], 16, &coded[channel]);
        tile_header share =
            describe_modes(channel, (uint32_t)coded[channel].least_mode, (uint32_t)coded[channel].most_mode);
        header.least_modes |= share.least_modes;
        header.mode_bits |= share.mode_bits;
        unary_total += coded[channel].unary_bits;
        plane_count += coded[channel].plane_count;
    }
    header.unary_words = (unary_total + 31) / 32;
    if (coded_words(header, plane_count, format) < RAW_TILE_WORDS(format)) {
        write_tile_header(words, header, format);
        write_modes_and_unary(coded, header, words + first_mode_word(format));
        write_planes(coded, (unsigned char *)&words[first_plane_word(header, format)]);
        return coded_words(header, plane_count, format);
    }

    uint16_t depths[TILE_PIXELS];
    for (int row = 0; row < PLAIT_TILE; row++)
        for (int x = 0; x < PLAIT_TILE; x++)
            wire_store(words, depths, format, (size_t)row * PLAIT_TILE + (size_t)x,
                       guarded_pixel(&tile, (row + 1) * GUARDED_PITCH + GUARD + x, format));
    memcpy(&words[(size_t)TILE_PIXELS << format], depths, sizeof depths);
    return RAW_TILE_WORDS(format);
}

uint32_t SIMD_NAME(tile_encode)(const plait_image *image, plait_rect area, uint32_t *words, uint32_t *sum)
{
    uint32_t word_count = image->format == PLAIT_FORMAT_BYTE ? encode(image, area, PLAIT_FORMAT_BYTE, words)
                                                             : encode(image, area, PLAIT_FORMAT_HALF, words);
    uint32_t total = 0;
    for (uint32_t place = 0; place < word_count; place++)
        total += checksum_term(words[place], place);
    *sum = total;
    return word_count;
}
