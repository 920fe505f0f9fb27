/* Unpacks one tile: a block to a lane for the codes, then a pixel to a lane. Only finding the blocks is serial. */
#include "layer/tile_codec.h"

enum {
    /* Zeros before each row, for the sums along it to reach into. */
    GUARD = PLAIT_TILE / 2,
    GUARDED_PITCH = GUARD + PLAIT_TILE,
};

typedef struct __attribute__((aligned(64))) value_plane {
    uint16_t values[TILE_PIXELS];
} value_plane;

/* Where each block's next channel starts, in bits and in planes from the tile's first word. */
typedef struct __attribute__((aligned(64))) block_places {
    uint32_t modes[CODEC_CHANNELS][CODEC_BLOCKS];
    uint32_t bits[CODEC_BLOCKS];
    uint32_t planes[CODEC_BLOCKS];
} block_places;

/* Returns false if the tile's parts don't add up. */
static bool find_blocks(const uint32_t *restrict words, uint32_t word_count, tile_header header, plait_format format,
                        block_places *restrict places)
{
    const uint32_t *stream = words + first_unary_word(header, format);
    uint32_t fields[CODEC_BLOCKS];
    uint32_t ones_before_runs[CODEC_BLOCKS];
    uint32_t ones = 0;
    for (uint32_t block = 0; block < CODEC_BLOCKS; block++) {
        fields[block] = bits_at(words + first_mode_word(format), block * field_bits(header));
        ones_before_runs[block] = ones;
        ones += run_ones(stream, header.unary_words, block);
    }
    uint32_t sizes[CODEC_BLOCKS];
    uint32_t total = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        channels modes = split_modes(header, fields[block]);
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            places->modes[channel][block] = modes.values[channel];
        sizes[block] = block_size(modes);
        total += sizes[block];
    }
    if (!sizes_agree(header, total, ones, word_count, format))
        return false;
    uint32_t before = 0;
    for (int block = 0; block < CODEC_BLOCKS; before += sizes[block++]) {
        places->bits[block] = 32 * first_unary_word(header, format) +
                              skip_codes(stream, header.unary_words, ones_before_runs, before & 0xffffu);
        places->planes[block] = 2 * first_plane_word(header, format) + (before >> 16);
    }
    return true;
}

/* Two rows of each block. Returns false if they took more than a word. */
static bool read_quotients(const uint32_t *restrict words, const uint32_t *restrict modes, uint32_t *restrict places,
                           uint32_t (*restrict quotients)[CODEC_BLOCKS])
{
    uint32_t windows[CODEC_BLOCKS];
    for (int block = 0; block < CODEC_BLOCKS; block++)
        windows[block] = bits_at(words, places[block]);
    int longest = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        unary_rows rows = read_unary(windows[block]);
        uint32_t is_coded = 0 - (uint32_t)(modes[block] != 0);
        quotients[0][block] = rows.quotients[0] & is_coded;
        quotients[1][block] = rows.quotients[1] & is_coded;
        places[block] += rows.length & is_coded;
        longest = max_int(longest, (int)(rows.length & is_coded));
    }
    return longest <= 32;
}

PLAIT_INLINE bool read_channel(const uint32_t *restrict words, block_places *restrict places, int channel, int bits,
                               residual_plane *restrict plane)
{
    const uint32_t *modes = places->modes[channel];
    int most = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++)
        most = max_int(most, (int)modes[block]);
    if (most == 0) {
        memset(plane, 0, (size_t)bits / 8 * TILE_PIXELS);
        return true;
    }
    block_lanes lanes;
    if (!read_quotients(words, modes, places->bits, &lanes.rows[0][0]) ||
        !read_quotients(words, modes, places->bits, &lanes.rows[0][2]))
        return false;
    for (int block = 0; block < CODEC_BLOCKS; block++)
        set_lane_block(&lanes, block, bits, scale_quotients(lane_block(&lanes, block, 8), modes[block], bits));
    UNROLL
    for (int first = 0; first < bits; first += PLANE_GROUP) {
        if (first + 1 >= most)
            break;
        plane_group groups[CODEC_BLOCKS];
        for (int block = 0; block < CODEC_BLOCKS; block++)
            memcpy(&groups[block], (const uint16_t *)words + places->planes[block] + first, sizeof *groups);
        for (int block = 0; block < CODEC_BLOCKS; block++) {
            plane_group group = {{groups[block].pairs[0], groups[block].pairs[1]}};
            set_lane_block(&lanes, block, bits,
                           add_planes(lane_block(&lanes, block, bits), group, first, modes[block]));
        }
    }
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        set_lane_block(&lanes, block, bits, unfold_block(lane_block(&lanes, block, bits), bits));
        places->planes[block] += mode_planes(modes[block]);
    }
    move_residuals(plane, &lanes, bits, false);
    return true;
}

PLAIT_INLINE void find_errors(const residual_plane *restrict planes, wire_pixel first, plait_format format,
                              value_plane *restrict errors)
{
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
        channels parts;
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            parts.values[channel] = planes[channel].bytes[0][pixel] |
                                    (channel_bits(format, channel) > 8 ? planes[channel].bytes[1][pixel] << 8 : 0);
        parts = correlate(parts, format);
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            errors[channel].values[pixel] = (uint16_t)parts.values[channel];
    }
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        errors[channel].values[0] += (uint16_t)channel_value(first, format, channel);
}

/* Sums along the rows in five doubling steps, each over the whole plane, and then down the columns. */
static void sum_plane(value_plane *restrict plane, uint16_t (*restrict steps)[PLAIT_TILE * GUARDED_PITCH])
{
    for (size_t row = 0; row < PLAIT_TILE; row++)
        memcpy(&steps[0][row * GUARDED_PITCH + GUARD], &plane->values[row * PLAIT_TILE], PLAIT_TILE * sizeof(uint16_t));
    UNROLL
    for (int step = 0; step < 4; step++)
        for (int row = 0; row < PLAIT_TILE; row++) {
            const uint16_t *from = &steps[step % 2][row * GUARDED_PITCH + GUARD];
            uint16_t *to = &steps[1 - step % 2][row * GUARDED_PITCH + GUARD];
            SIMD_LOOP
            for (int x = 0; x < PLAIT_TILE; x++)
                to[x] = (uint16_t)(from[x] + from[x - (1 << step)]);
        }
    uint16_t sums[PLAIT_TILE] = {0};
    for (int row = 0; row < PLAIT_TILE; row++) {
        const uint16_t *from = &steps[0][row * GUARDED_PITCH + GUARD];
        SIMD_LOOP
        for (int x = 0; x < PLAIT_TILE; x++)
            plane->values[row * PLAIT_TILE + x] = sums[x] = (uint16_t)(sums[x] + from[x] + from[x - GUARD]);
    }
}

PLAIT_INLINE void store_pixels(const value_plane *restrict planes, plait_format format, const plait_image *tile)
{
    void *color = tile->color;
    void *depth = tile->depth;
    size_t pitch = (size_t)tile->pitch;
    for (size_t row = 0; row < PLAIT_TILE; row++)
        for (size_t x = 0; x < PLAIT_TILE; x++) {
            channels parts;
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++)
                parts.values[channel] = planes[channel].values[row * PLAIT_TILE + x];
            wire_store(color, depth, format, row * pitch + x, join_channels(parts, format));
        }
}

PLAIT_INLINE bool decode(const uint32_t *words, uint32_t word_count, plait_format format, const plait_image *tile)
{
    tile_header header = read_tile_header(words, format);
    block_places places;
    if (!header_fits(header, word_count, format) || !find_blocks(words, word_count, header, format, &places))
        return false;
    residual_plane residuals[CODEC_CHANNELS];
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        image_prefetch_rect(tile, (plait_rect){tile->rect.x, tile->rect.y + 7 * channel, PLAIT_TILE, 7});
        if (channel_bits(format, channel) == 8 ? !read_channel(words, &places, channel, 8, &residuals[channel])
                                               : !read_channel(words, &places, channel, 16, &residuals[channel]))
            return false;
    }
    value_plane planes[CODEC_CHANNELS];
    find_errors(residuals, header.first, format, planes);
    __attribute__((aligned(64))) uint16_t steps[2][PLAIT_TILE * GUARDED_PITCH] = {{0}};
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        sum_plane(&planes[channel], steps);
    store_pixels(planes, format, tile);
    return true;
}

tile_contents SIMD_NAME(tile_decode)(const layer_piece *piece, const plait_image *tile)
{
    uint32_t index = piece_entry(piece, tile->rect);
    tile_entry entry;
    tile_contents contents = find_entry(piece, index, tile->format, &entry);
    if (contents != TILE_FILLED)
        return contents;
    /* A copy, with slack after it, so that no wide load leaves the parcel. */
    uint32_t words[MOST_TILE_WORDS + TILE_SLACK_WORDS];
    const uint32_t *source = piece->parcel + entry.first_word;
    uint32_t word_count = entry_words(entry);
    uint32_t sum = 0;
    for (uint32_t place = 0; place < word_count; place++) {
        words[place] = source[place];
        sum += checksum_term(words[place], place);
    }
    if (seal_tile(entry.first_word, word_count, sum, index).seal != entry.seal)
        return TILE_DAMAGED;
    memset(&words[word_count], 0, TILE_SLACK_WORDS * sizeof(uint32_t));
    if (word_count < RAW_TILE_WORDS(tile->format)) {
        bool sound = tile->format == PLAIT_FORMAT_BYTE ? decode(words, word_count, PLAIT_FORMAT_BYTE, tile)
                                                       : decode(words, word_count, PLAIT_FORMAT_HALF, tile);
        return sound ? TILE_FILLED : TILE_DAMAGED;
    }
    plait_image raw = image_at(words, tile->rect, tile->format);
    image_copy_rect(tile, &raw, tile->rect);
    return TILE_FILLED;
}
