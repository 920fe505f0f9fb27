/* A thread block unpacks one tile into registers, for the compositing kernel.
 *
 * Five warps turn a channel each back into codes. Then all eight take four rows each and undo the prediction: a running
 * sum down the columns, carried between warps through shared memory, and a scan along the rows. */
#pragma once

#include "layer/tile_codec.cuh"

constexpr int DECODE_THREADS = 256;
constexpr int DECODE_WARPS = DECODE_THREADS / WARP;
constexpr int THREAD_PIXELS = TILE_PIXELS / DECODE_THREADS;

template <plait_format FORMAT>
struct decode_shared {
    code_planes planes;
    /* With slack, for the loads past the last block's bits. */
    uint32_t words[TILE_PIXELS * (FORMAT == PLAIT_FORMAT_BYTE ? 6 : 10) / 4 + 16];
    uint32_t column_sums[DECODE_WARPS][CODEC_CHANNELS][WARP];
    uint32_t warp_sums[DECODE_WARPS];
    uint16_t starts[CODEC_CHANNELS][CODEC_BLOCKS + 1];
};

/* A block starts after each 16th one. Returns whether the ones are as many as the blocks need. */
DEVICE_INLINE bool find_blocks(const uint32_t *words, uint32_t first_bit, uint32_t word_count, uint32_t coded_count,
                               uint16_t *starts)
{
    uint32_t ones = 0;
    if (lane_index() == 0)
        starts[0] = first_bit;
    for (uint32_t base = first_bit / 32; base < word_count; base += WARP) {
        uint32_t index = base + lane_index();
        uint32_t word = index < word_count ? words[index] : 0;
        word &= index == first_bit / 32 ? ~0u << first_bit % 32 : ~0u;
        uint32_t end = ones + warp_inclusive_sum(__popc(word));
        uint32_t before = end - __popc(word);
#pragma unroll 1
        for (uint32_t block = before / 16 + 1; block <= min(end / 16, coded_count); block++)
            starts[block] = 32 * index + select_bit(word, 16 * block - 1 - before) + 1;
        ones = __shfl_sync(ALL_LANES, end, WARP - 1);
    }
    __syncwarp();
    return ones == 16 * coded_count;
}

DEVICE_INLINE bool decode_channel(const uint32_t *words, channel_header header, uint16_t *starts, code_planes *planes)
{
    uint32_t modes[LANE_BLOCKS] = {header.least_mode, header.least_mode};
#pragma unroll 1
    for (uint32_t bit = 0; bit < header.mode_bits; bit++) {
        modes[0] += (words[2 * bit] >> lane_index() & 1) << bit;
        modes[1] += (words[2 * bit + 1] >> lane_index() & 1) << bit;
    }
    /* Both halves' planes in one scan. */
    uint32_t own = mode_planes(modes[0]) | mode_planes(modes[1]) << 16;
    uint32_t end = warp_inclusive_sum(own);
    uint32_t total = __shfl_sync(ALL_LANES, end, WARP - 1);
    uint32_t first_plane = CODEC_BLOCKS / 16 * header.mode_bits;
    uint32_t first_planes[LANE_BLOCKS] = {first_plane + ((end - own) & 0xffffu),
                                          first_plane + (total & 0xffffu) + ((end - own) >> 16)};
    uint32_t first_bit = 16 * (first_plane + (total & 0xffffu) + (total >> 16));
    uint32_t coded[LANE_BLOCKS] = {__ballot_sync(ALL_LANES, modes[0]), __ballot_sync(ALL_LANES, modes[1])};
    if (__any_sync(ALL_LANES, max(modes[0], modes[1]) > CODEC_MOST_MODE) || first_bit > 32 * header.word_count ||
        !find_blocks(words, first_bit, header.word_count, __popc(coded[0]) + __popc(coded[1]), starts))
        return false;

#pragma unroll
    for (int half = 0; half < LANE_BLOCKS; half++) {
        code_block block = {};
        if (modes[half]) {
            uint32_t start = starts[half * __popc(coded[0]) + __popc(coded[half] & lanes_before())];
            const uint32_t *bits = words + start / 32;
            unary_window window = {__funnelshift_r(bits[0], bits[1], start), __funnelshift_r(bits[1], bits[2], start)};
#pragma unroll
            for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
                block.words[word] = unary_take_word(&window, modes[half]);
#pragma unroll 1
            for (uint32_t plane = 0; plane + 1 < modes[half]; plane++) {
                uint32_t plane_bits = ((const uint16_t *)words)[first_planes[half] + plane];
#pragma unroll
                for (int word = 0; word < CODEC_BLOCK_WORDS; word++)
                    block.words[word] |= plane_share(plane_bits, plane, word);
            }
        }
        if (half == 0 && lane_index() == 0)
            block.words[0] = (block.words[0] & ~0xffffu) | header.first_code;
#pragma unroll
        for (int row = 0; row < CODEC_BLOCK; row++)
            block_row(planes, half, row) = make_uint2(block.words[2 * row], block.words[2 * row + 1]);
    }
    return true;
}

/* At 8 bits two channels share a word through the scan along a row, with room for the carries between them. */
template <plait_format FORMAT>
DEVICE_INLINE channels sum_along_row(channels parts)
{
    uint32_t *values = parts.values;
    if (FORMAT == PLAIT_FORMAT_HALF) {
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            values[channel] = warp_inclusive_sum(values[channel]);
        return parts;
    }
    uint32_t red_blue = warp_inclusive_sum((values[0] & 255) | values[2] << 16);
    uint32_t green_alpha = warp_inclusive_sum((values[1] & 255) | values[3] << 16);
    return {{red_blue, green_alpha, red_blue >> 16, green_alpha >> 16, warp_inclusive_sum(values[4])}};
}

template <plait_format FORMAT>
DEVICE_INLINE void undo_prediction(decode_shared<FORMAT> *shared, wire_pixel (&pixels)[THREAD_PIXELS])
{
    channels sums[THREAD_PIXELS];
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            sums[pixel].values[channel] =
                shared->planes.codes[channel][warp_index() * THREAD_PIXELS + pixel][lane_index()];
        sums[pixel] = code_residuals(sums[pixel]);
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS && pixel > 0; channel++)
            sums[pixel].values[channel] += sums[pixel - 1].values[channel];
    }
#pragma unroll
    for (int channel = 0; channel < CODEC_CHANNELS; channel++)
        shared->column_sums[warp_index()][channel][lane_index()] = sums[THREAD_PIXELS - 1].values[channel];
    __syncthreads();
    channels above = {};
#pragma unroll 1
    for (int warp = 0; warp < warp_index(); warp++)
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            above.values[channel] += shared->column_sums[warp][channel][lane_index()];
#pragma unroll
    for (int pixel = 0; pixel < THREAD_PIXELS; pixel++) {
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            sums[pixel].values[channel] += above.values[channel];
        pixels[pixel] = join_channels(sum_along_row<FORMAT>(sums[pixel]), FORMAT);
    }
}

/* All the block's threads call it. Each gets its column of its warp's four rows. */
template <plait_format FORMAT>
DEVICE_INLINE tile_contents decode_tile(decode_shared<FORMAT> *shared, const layer_piece *piece, plait_rect square,
                                        wire_pixel (&pixels)[THREAD_PIXELS])
{
    uint32_t index = piece_entry(piece, square);
    const uint32_t *parcel = piece->parcel;
    __builtin_assume(__isGlobal(parcel));
    if (parcel_table_words(index + 1) > piece->parcel_words)
        return TILE_DAMAGED;
    tile_entry entry = parcel_table(parcel)[index];
    uint32_t word_count = entry_words(entry);
    if (!entry_fits(entry, piece->parcel_words, FORMAT))
        return TILE_DAMAGED;
    if (word_count == 0)
        return seal_tile(entry.first_word, 0, 0, index).seal == entry.seal ? TILE_EMPTY : TILE_DAMAGED;

    /* The tile before may still be being read. */
    __syncthreads();
    uint32_t sum = 0;
#pragma unroll 2
    for (uint32_t place = threadIdx.x; place < word_count; place += DECODE_THREADS) {
        uint32_t word = parcel[(size_t)entry.first_word + place];
        shared->words[place] = word;
        sum += checksum_term(word, place);
    }
    block_exclusive_sum<DECODE_THREADS>(sum, shared->warp_sums, &sum);
    if (seal_tile(entry.first_word, word_count, sum, index).seal != entry.seal)
        return TILE_DAMAGED;
    if (word_count == raw_tile_words(FORMAT)) {
#pragma unroll
        for (int pixel = 0; pixel < THREAD_PIXELS; pixel++)
            pixels[pixel] = wire_load(shared->words, shared->words + (TILE_PIXELS << FORMAT), FORMAT,
                                      (warp_index() * THREAD_PIXELS + pixel) * PLAIT_TILE + lane_index());
        return TILE_FILLED;
    }

    bool sound = true;
    if (warp_index() < CODEC_CHANNELS) {
        uint32_t earlier =
            lane_index() < warp_index() ? unpack_channel_header(shared->words[lane_index()]).word_count : 0;
        uint32_t first = CODEC_CHANNELS + __reduce_add_sync(ALL_LANES, earlier);
        channel_header header = unpack_channel_header(shared->words[warp_index()]);
        sound = first + header.word_count <= word_count &&
                decode_channel(shared->words + first, header, shared->starts[warp_index()], &shared->planes);
    }
    if (!__syncthreads_and(sound))
        return TILE_DAMAGED;
    undo_prediction<FORMAT>(shared, pixels);
    return TILE_FILLED;
}
