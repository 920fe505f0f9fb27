/* Unpacks one tile: a block to a lane for the codes, then a pixel to a lane. Only finding the blocks is serial. */
#include "layer/tile_codec.h"

enum {
    /* Zeros before each row, for the sums along it to reach into. */
    GUARD = PLAIT_TILE / 2,
    GUARDED_PITCH = GUARD + PLAIT_TILE,
};

typedef struct __attribute__((aligned(64))) block_lanes {
    uint32_t words[CODEC_BLOCK_WORDS * CODEC_BLOCKS];
    uint32_t modes[CODEC_BLOCKS];
    uint32_t unary[2][CODEC_BLOCKS];
    uint32_t planes[CODEC_MOST_MODE][CODEC_BLOCKS];
} block_lanes;

/* Returns the greatest mode, and counts the blocks that have codes and the planes that they have. */
static uint32_t read_modes(const uint32_t *restrict words, channel_header header, block_lanes *restrict lanes,
                           uint32_t *coded_count, uint32_t *plane_count)
{
    for (int block = 0; block < CODEC_BLOCKS; block++)
        lanes->modes[block] = header.least_mode;
    for (uint32_t word = 0; word < 2 * header.mode_bits; word++)
        for (uint32_t block = 0; block < 32; block++)
            lanes->modes[(size_t)(word % 2 * 32) + block] += (words[word] >> block & 1) << word / 2;
    int most = 0;
    uint32_t coded = 0;
    uint32_t planes = 0;
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        most = max_int(most, (int)lanes->modes[block]);
        coded += lanes->modes[block] != 0;
        planes += mode_planes(lanes->modes[block]);
    }
    *coded_count = coded;
    *plane_count = planes;
    return (uint32_t)most;
}

/* A block starts after each 16th one. Returns whether the ones are as many as the blocks need. */
static bool find_blocks(const uint32_t *words, uint32_t first_bit, uint32_t word_count, uint32_t coded_count,
                        uint32_t *starts)
{
    uint32_t ones = 0;
    starts[0] = first_bit;
    for (uint32_t index = first_bit / 32; index < word_count && ones <= 16 * coded_count; index++) {
        uint32_t word = index == first_bit / 32 ? words[index] & ~0u << first_bit % 32 : words[index];
        /* Both that could end in this word, with no branch: a later word writes over one that did not. */
        for (uint32_t next = 1; next <= 2; next++)
            starts[ones / 16 + next] = 32 * index + select_bit(word, 16 * next - 1 - ones % 16) + 1;
        ones += (uint32_t)__builtin_popcount(word);
    }
    return ones == 16 * coded_count;
}

static void gather_blocks(const uint32_t *words, channel_header header, const uint32_t *starts, uint32_t most_mode,
                          block_lanes *restrict lanes)
{
    const unsigned char *planes = (const unsigned char *)&words[2 * (size_t)header.mode_bits];
    for (int block = 0; block < CODEC_BLOCKS; block++) {
        uint32_t mode = lanes->modes[block];
        uint64_t unary;
        memcpy(&unary, (const unsigned char *)words + *starts / 8, sizeof unary);
        unary >>= *starts % 8;
        lanes->unary[0][block] = (uint32_t)unary;
        lanes->unary[1][block] = (uint32_t)(unary >> 32);
        starts += mode != 0;
        for (size_t bit = 0; bit < 4 || bit + 1 < most_mode; bit += 2)
            memcpy(&lanes->planes[bit][block], planes + 2 * bit, sizeof(uint32_t));
        planes += sizeof(uint16_t) * mode_planes(mode);
    }
}

static void decode_blocks(block_lanes *restrict lanes, uint32_t most_mode, code_plane *restrict plane)
{
    for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
        for (int block = 0; block < CODEC_BLOCKS; block++) {
            unary_window window = {lanes->unary[0][block], lanes->unary[1][block]};
            lanes->words[word * CODEC_BLOCKS + block] = unary_take_word(&window, lanes->modes[block]);
            lanes->unary[0][block] = window.low;
            lanes->unary[1][block] = window.high;
        }
    for (int bit = 0; bit + 1 < (int)most_mode; bit++)
        for (int block = 0; block < CODEC_BLOCKS; block++) {
            uint32_t bits = lanes->planes[bit & ~1][block] >> 16 * (bit & 1) & 0xffffu;
            bits = bit + 1 < (int)lanes->modes[block] ? bits : 0;
            UNROLL
            for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
                lanes->words[word * CODEC_BLOCKS + block] |= plane_share(bits, bit, word);
        }
    for (size_t row = 0; row < PLAIT_TILE; row++) {
        const uint32_t *left = &lanes->words[row % CODEC_BLOCK * 2 * CODEC_BLOCKS + row / CODEC_BLOCK * BLOCK_ROWS];
        SIMD_LOOP
        for (size_t column = 0; column < BLOCK_ROWS; column++)
            plane->block_rows[row * BLOCK_ROWS + column] = left[column] | (uint64_t)left[column + CODEC_BLOCKS] << 32;
    }
}

static bool decode_channel(const uint32_t *words, channel_header header, code_plane *plane)
{
    block_lanes lanes;
    uint32_t coded_count;
    uint32_t plane_count;
    uint32_t starts[CODEC_BLOCKS + 3] = {0};
    uint32_t most_mode = read_modes(words, header, &lanes, &coded_count, &plane_count);
    uint32_t first_bit = CODEC_BLOCKS * header.mode_bits + 16 * plane_count;
    if (most_mode > CODEC_MOST_MODE || first_bit > 32 * header.word_count ||
        !find_blocks(words, first_bit, header.word_count, coded_count, starts))
        return false;
    if (most_mode == 0) {
        memset(plane, 0, sizeof *plane);
    } else {
        gather_blocks(words, header, starts, most_mode, &lanes);
        decode_blocks(&lanes, most_mode, plane);
    }
    plane->codes[0] = (uint16_t)header.first_code;
    return true;
}

static void undo_codes(code_plane *restrict planes)
{
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
        channels codes;
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            codes.values[channel] = planes[channel].codes[pixel];
        channels residuals = code_residuals(codes);
        UNROLL
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            planes[channel].codes[pixel] = (uint16_t)residuals.values[channel];
    }
}

/* Sums along the rows in five doubling steps, each over the whole plane, and then down the columns. */
static void sum_plane(code_plane *restrict plane, uint16_t (*restrict steps)[PLAIT_TILE * GUARDED_PITCH])
{
    for (size_t row = 0; row < PLAIT_TILE; row++)
        memcpy(&steps[0][row * GUARDED_PITCH + GUARD], &plane->codes[row * PLAIT_TILE], PLAIT_TILE * sizeof(uint16_t));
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
            plane->codes[row * PLAIT_TILE + x] = sums[x] = (uint16_t)(sums[x] + from[x] + from[x - GUARD]);
    }
}

PLAIT_INLINE void store_pixels(const code_plane *restrict planes, plait_format format, const plait_image *tile)
{
    void *color = tile->color;
    void *depth = tile->depth;
    size_t pitch = (size_t)tile->pitch;
    for (size_t row = 0; row < PLAIT_TILE; row++)
        for (size_t x = 0; x < PLAIT_TILE; x++) {
            channels parts;
            UNROLL
            for (int channel = 0; channel < CODEC_CHANNELS; channel++)
                parts.values[channel] = planes[channel].codes[row * PLAIT_TILE + x];
            wire_store(color, depth, format, row * pitch + x, join_channels(parts, format));
        }
}

static bool decode(const uint32_t *words, uint32_t word_count, const plait_image *tile)
{
    code_plane planes[CODEC_CHANNELS];
    uint32_t first = CODEC_CHANNELS;
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        channel_header header = unpack_channel_header(words[channel]);
        image_prefetch_rect(tile, (plait_rect){tile->rect.x, tile->rect.y + 7 * channel, PLAIT_TILE, 7});
        if (first + header.word_count > word_count || !decode_channel(words + first, header, &planes[channel]))
            return false;
        first += header.word_count;
    }
    undo_codes(planes);
    __attribute__((aligned(64))) uint16_t steps[2][PLAIT_TILE * GUARDED_PITCH] = {{0}};
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        sum_plane(&planes[channel], steps);
    if (tile->format == PLAIT_FORMAT_BYTE)
        store_pixels(planes, PLAIT_FORMAT_BYTE, tile);
    else
        store_pixels(planes, PLAIT_FORMAT_HALF, tile);
    return true;
}

tile_contents SIMD_NAME(tile_decode)(const layer_piece *piece, const plait_image *tile)
{
    uint32_t index = piece_entry(piece, tile->rect);
    if (parcel_table_words(index + 1) > piece->parcel_words)
        return TILE_DAMAGED;
    tile_entry entry = parcel_table(piece->parcel)[index];
    if (!entry_fits(entry, piece->parcel_words, tile->format))
        return TILE_DAMAGED;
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
    if (word_count == 0)
        return TILE_EMPTY;
    memset(&words[word_count], 0, TILE_SLACK_WORDS * sizeof(uint32_t));
    if (word_count < (uint32_t)raw_tile_words(tile->format))
        return decode(words, word_count, tile) ? TILE_FILLED : TILE_DAMAGED;
    plait_image raw = image_at(words, tile->rect, tile->format);
    image_copy_rect(tile, &raw, tile->rect);
    return TILE_FILLED;
}
