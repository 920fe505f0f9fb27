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

typedef struct __attribute__((aligned(64))) block_lanes {
    uint32_t words[CODEC_BLOCK_WORDS][CODEC_BLOCKS];
    uint32_t modes[CODEC_BLOCKS];
    uint32_t lengths[CODEC_BLOCKS];
    uint64_t unary[CODEC_BLOCKS];
    uint16_t planes[CODEC_MOST_MODE][CODEC_BLOCKS];
} block_lanes;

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

PLAIT_INLINE void make_codes(const guarded_tile *restrict tile, plait_format format, code_plane *restrict planes)
{
    for (int row = 0; row < PLAIT_TILE; row++) {
        for (int x = 0; x < PLAIT_TILE; x++) {
            int place = (row + 1) * GUARDED_PITCH + GUARD + x;
            channels codes;
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
                const uint16_t *here = &tile->values[channel][place];
                codes.values[channel] =
                    (uint16_t)prediction_error(here[0], here[-1], here[-GUARDED_PITCH], here[-GUARDED_PITCH - 1]);
            }
            codes = residual_codes(codes, format);
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++)
                planes[channel].codes[row * PLAIT_TILE + x] = (uint16_t)codes.values[channel];
        }
    }
}

PLAIT_INLINE code_block lane_block(const block_lanes *lanes, int block)
{
    code_block codes;
    UNROLL
    for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
        codes.words[word] = lanes->words[word][block];
    return codes;
}

/* Returns the greatest mode. */
static uint32_t code_blocks(const code_plane *restrict plane, block_lanes *restrict lanes, uint32_t *least_mode)
{
    for (size_t row = 0; row < PLAIT_TILE; row++) {
        SIMD_LOOP
        for (size_t column = 0; column < BLOCK_ROWS; column++) {
            size_t block = row / CODEC_BLOCK * BLOCK_ROWS + column;
            uint64_t codes = plane->block_rows[row * BLOCK_ROWS + column];
            lanes->words[row % CODEC_BLOCK * 2][block] = (uint32_t)codes;
            lanes->words[row % CODEC_BLOCK * 2 + 1][block] = (uint32_t)(codes >> 32);
        }
    }
    int least = CODEC_MOST_MODE;
    int most = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        lanes->modes[block] = block_mode(lane_block(lanes, block));
        least = min_int(least, (int)lanes->modes[block]);
        most = max_int(most, (int)lanes->modes[block]);
    }
    for (int block = 0; most > 0 && block < CODEC_BLOCKS; block++) {
        unary_bits unary = block_unary(lane_block(lanes, block), lanes->modes[block]);
        lanes->unary[block] = unary.bits;
        lanes->lengths[block] = unary.length;
    }
    for (int bit = 0; bit < min_int(most, CODEC_MOST_MODE) - 1; bit++)
        for (int block = 0; block < CODEC_BLOCKS; block++)
            lanes->planes[bit][block] = (uint16_t)block_plane(lane_block(lanes, block), bit);
    *least_mode = (uint32_t)least;
    return (uint32_t)most;
}

static unsigned char *write_modes(const block_lanes *lanes, channel_header header, unsigned char *next)
{
    for (uint32_t bit = 0; bit < header.mode_bits; bit++)
        for (int half = 0; half < CODEC_BLOCKS; half += 32, next += sizeof(uint32_t)) {
            uint32_t word = 0;
            for (int block = 0; block < 32; block++)
                word |= ((lanes->modes[half + block] - header.least_mode) >> bit & 1) << block;
            memcpy(next, &word, sizeof word);
        }
    return next;
}

/* Each block writes as many planes as the largest has, and the next writes over what was too much. */
static unsigned char *write_planes(const block_lanes *lanes, uint32_t most_mode, unsigned char *next)
{
    for (int block = 0; most_mode > 1 && block < CODEC_BLOCKS; block++) {
        for (size_t bit = 0; bit + 1 < most_mode; bit++)
            memcpy(next + 2 * bit, &lanes->planes[bit][block], sizeof(uint16_t));
        next += sizeof(uint16_t) * mode_planes(lanes->modes[block]);
    }
    return next;
}

static void write_unary(const block_lanes *lanes, unsigned char *next)
{
    uint64_t waiting = 0;
    uint32_t waiting_bits = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        waiting |= lanes->unary[block] << waiting_bits;
        waiting_bits += lanes->lengths[block];
        memcpy(next, &waiting, sizeof waiting);
        next += waiting_bits / 8;
        waiting >>= waiting_bits & ~7u;
        waiting_bits %= 8;
    }
    memcpy(next, &waiting, sizeof waiting);
}

/* Appends a channel and sets its header. Returns false if the tile is to go raw. */
static bool encode_channel(code_plane *plane, int channel, uint32_t room, uint32_t *words, uint32_t *word_count)
{
    block_lanes lanes;
    channel_header header = {.first_code = plane->codes[0]};
    plane->codes[0] = 0;
    uint32_t most_mode = code_blocks(plane, &lanes, &header.least_mode);
    header.mode_bits = bits_needed(most_mode - header.least_mode);
    uint32_t bits = CODEC_BLOCKS * header.mode_bits;
    for (int block = 0; most_mode > 0 && block < CODEC_BLOCKS; block++)
        bits += 16 * mode_planes(lanes.modes[block]) + lanes.lengths[block];
    header.word_count = (bits + 31) / 32;
    if (most_mode > CODEC_MOST_MODE || header.word_count > CODEC_MOST_CHANNEL_WORDS ||
        *word_count + header.word_count >= room)
        return false;
    if (most_mode > 0)
        write_unary(&lanes,
                    write_planes(&lanes, most_mode, write_modes(&lanes, header, (unsigned char *)&words[*word_count])));
    words[channel] = pack_channel_header(header);
    *word_count += header.word_count;
    return true;
}

PLAIT_INLINE uint32_t encode(const plait_image *image, plait_rect area, plait_format format, uint32_t *words)
{
    if (is_empty(image, area, format))
        return 0;
    guarded_tile tile;
    code_plane planes[CODEC_CHANNELS];
    load_tile(image, area, format, &tile);
    make_codes(&tile, format, planes);
    uint32_t raw_words = (uint32_t)raw_tile_words(format);
    uint32_t word_count = CODEC_CHANNELS;
    bool packs = true;
    for (int channel = 0; channel < CODEC_CHANNELS && packs; channel++) {
        /* The next tile, a few rows at a time: asking for all of it at once would stall. */
        image_prefetch_rect(image, (plait_rect){area.x + area.width, area.y + 7 * channel, PLAIT_TILE, 7});
        packs = encode_channel(&planes[channel], channel, raw_words, words, &word_count);
    }
    if (packs)
        return word_count;

    uint16_t depths[TILE_PIXELS];
    for (int row = 0; row < PLAIT_TILE; row++)
        for (int x = 0; x < PLAIT_TILE; x++)
            wire_store(words, depths, format, (size_t)row * PLAIT_TILE + (size_t)x,
                       guarded_pixel(&tile, (row + 1) * GUARDED_PITCH + GUARD + x, format));
    memcpy(&words[(size_t)TILE_PIXELS << format], depths, sizeof depths);
    return raw_words;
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
