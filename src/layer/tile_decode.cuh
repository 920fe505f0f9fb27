/* A team unpacks one tile into registers, for the compositing kernels.
 *
 * The tile's words are checked on their way to shared memory. Each thread finds its block there by counting ones, and
 * reads its five channels in turn. Undoing the prediction is a sum in each direction: inside the block, and then a scan
 * over the blocks. Integer instructions bound it. */
#pragma once

#include "layer/tile_codec.cuh"

#include <cuda_awbarrier_primitives.h>

template <plait_format FORMAT>
struct __align__(16) decode_shared
{
    /* With slack, for the loads past the last block's bits. */
    uint32_t words[RAW_TILE_WORDS(FORMAT) + 16];
    uint4 upper_sums[TERMS<FORMAT>][BLOCKS_ACROSS];
    uint32_t ones_before_runs[CODEC_BLOCKS];
    uint2 warp_counts[TEAM / WARP];
    uint32_t sums[TEAM / WARP];
    __mbarrier_t barrier; /* where teams share a block, the caller sets it up for TEAM threads */
};

/* A tile that is inside its parcel, and not empty. */
typedef struct packed_tile {
    const uint32_t *parcel;
    tile_entry entry;
    uint32_t index;
} packed_tile;

/* A named barrier would do too, but racecheck then reports hazards that are not there. */
template <int TEAMS, plait_format FORMAT>
DEVICE_INLINE void team_barrier(decode_shared<FORMAT> *shared)
{
    if constexpr (TEAMS == 1) {
        __syncthreads();
    } else {
        __mbarrier_token_t arrival = __mbarrier_arrive(&shared->barrier);
        while (!__mbarrier_test_wait(&shared->barrier, arrival))
            continue;
        __syncwarp();
    }
}

DEVICE_INLINE bool is_lower_warp()
{
    return team_member() >= WARP;
}

template <plait_format FORMAT, int TEAMS>
DEVICE_INLINE bool fetch_words(decode_shared<FORMAT> *shared, packed_tile tile)
{
    constexpr int IN_FLIGHT = 8;
    const uint32_t *source = tile.parcel + tile.entry.first_word;
    __builtin_assume(__isGlobal(source));
    int count = entry_words(tile.entry);
    uint32_t sum = 0;
#pragma unroll 1
    for (int first = team_member(); first < count; first += IN_FLIGHT * TEAM) {
        uint32_t words[IN_FLIGHT];
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++)
            words[step] = step * TEAM < count - first ? (source + first)[step * TEAM] : 0;
        static_assert(RAW_TILE_WORDS(FORMAT) % (IN_FLIGHT * TEAM) == 0, "whole rounds fit");
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++) {
            shared->words[first + step * TEAM] = words[step];
            sum += checksum_term(words[step], first + step * TEAM);
        }
    }
    shared->sums[is_lower_warp()] = __reduce_add_sync(ALL_LANES, sum);
    team_barrier<TEAMS>(shared);
    return seal_tile(tile.entry.first_word, count, shared->sums[0] + shared->sums[1], tile.index).seal ==
           tile.entry.seal;
}

/* Where the thread's block starts. Returns false, for the whole team, if the tile's parts don't add up. */
template <plait_format FORMAT, int TEAMS>
DEVICE_INLINE bool find_block(decode_shared<FORMAT> *shared, tile_header header, uint32_t word_count, channels modes,
                              uint32_t *first_bit, uint32_t *first_plane)
{
    const uint32_t *stream = shared->words + first_unary_word(header, FORMAT);
    uint32_t ones = run_ones(stream, header.unary_words, team_member());
    uint32_t size = block_size(modes);
    uint2 ends = make_uint2(warp_inclusive_sum(ones), warp_inclusive_sum(size));
    if (lane_index() == WARP - 1)
        shared->warp_counts[is_lower_warp()] = ends;
    team_barrier<TEAMS>(shared);
    uint2 upper = shared->warp_counts[0];
    uint2 lower = shared->warp_counts[1];
    if (!sizes_agree(header, upper.y + lower.y, upper.x + lower.x, word_count, FORMAT))
        return false;
    shared->ones_before_runs[team_member()] = ends.x - ones + (is_lower_warp() ? upper.x : 0);
    uint32_t before = ends.y - size + (is_lower_warp() ? upper.y : 0);
    team_barrier<TEAMS>(shared);
    *first_bit = 32 * first_unary_word(header, FORMAT) +
                 skip_codes(stream, header.unary_words, shared->ones_before_runs, before & 0xffffu);
    *first_plane = 2 * first_plane_word(header, FORMAT) + (before >> 16);
    return true;
}

/* Returns false if two rows took more than a word. */
template <plait_format FORMAT>
DEVICE_INLINE bool read_residuals(const uint32_t *words, uint32_t place, uint32_t first_plane, channels modes,
                                  code_block (&blocks)[CODEC_CHANNELS])
{
    const uint16_t *planes = (const uint16_t *)words + first_plane;
    uint32_t longest = 0;
#pragma unroll
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        int bits = channel_bits(FORMAT, channel);
        uint32_t mode = modes.values[channel];
        blocks[channel] = {};
        if (mode == 0)
            continue;
        uint32_t window = bits_at(words, place);
        uint32_t beyond = bits_at(words + 1, place);
        unary_rows upper = read_unary(window);
        unary_rows lower = read_unary(__funnelshift_rc(window, beyond, upper.length));
        place += upper.length + lower.length;
        longest = max(longest, max(upper.length, lower.length));
        code_block block = {{upper.quotients[0], upper.quotients[1], lower.quotients[0], lower.quotients[1]}};
        block = scale_quotients(block, mode, bits);
#pragma unroll
        for (int first = 0; first < bits; first += PLANE_GROUP) {
            if (first + 1 >= mode)
                break;
            plane_group group = {
                {planes[first] + planes[first + 1] * 0x10000u, planes[first + 2] + planes[first + 3] * 0x10000u}};
            block = add_planes(block, group, first, mode);
        }
        planes += mode - 1;
        blocks[channel] = unfold_block(block, bits);
    }
    return longest <= 32;
}

template <plait_format FORMAT>
DEVICE_INLINE void row_errors(code_block (&blocks)[CODEC_CHANNELS], int y, channels (&errors)[CODEC_BLOCK])
{
#pragma unroll
    for (int x = 0; x < CODEC_BLOCK; x++) {
#pragma unroll
        for (int term = 0; term < TERMS<FORMAT>; term++) {
            uint32_t two = __byte_perm(term_row<FORMAT>(blocks, term, y, 0), term_row<FORMAT>(blocks, term, y, 1),
                                       x < 2 ? 0x5140 : 0x7362);
            errors[x].values[term] =
                is_shared<FORMAT>(term) ? __byte_perm(two, 0, x % 2 ? 0x4342 : 0x4140) : two >> 16 * (x % 2);
        }
        if (FORMAT == PLAIT_FORMAT_BYTE)
            errors[x].values[1] -= term_green_shift(errors[x].values[0], -256);
        else
            errors[x] = correlate(errors[x], FORMAT);
    }
}

/* Drops the carries, before a long sum could push them into the next channel. */
template <plait_format FORMAT>
DEVICE_INLINE uint32_t trim_term(uint32_t value, int term)
{
    return is_shared<FORMAT>(term) ? value & EVEN_BYTES : value;
}

typedef channels block_terms[CODEC_BLOCK][CODEC_BLOCK];

/* Each error becomes the sum of those to its left in the tile and above it in the block. */
template <plait_format FORMAT>
DEVICE_INLINE void sum_rows(code_block (&blocks)[CODEC_CHANNELS], block_terms &sums)
{
#pragma unroll
    for (int y = 0; y < CODEC_BLOCK; y++) {
        row_errors<FORMAT>(blocks, y, sums[y]);
#pragma unroll
        for (int term = 0; term < TERMS<FORMAT>; term++) {
#pragma unroll
            for (int x = 1; x < CODEC_BLOCK; x++)
                sums[y][x].values[term] += sums[y][x - 1].values[term];
            uint32_t own = trim_term<FORMAT>(sums[y][CODEC_BLOCK - 1].values[term], term);
            uint32_t left = warp_inclusive_sum<1, BLOCKS_ACROSS>(own) - own;
#pragma unroll
            for (int x = 0; x < CODEC_BLOCK; x++)
                sums[y][x].values[term] += left + (y > 0 ? sums[y - 1][x].values[term] : 0);
        }
    }
}

/* Adds the blocks above, and the tile's first pixel. */
template <plait_format FORMAT, int TEAMS>
DEVICE_INLINE void sum_columns(decode_shared<FORMAT> *shared, wire_pixel first, block_terms &sums)
{
    uint32_t above[TERMS<FORMAT>][CODEC_BLOCK];
    int column = team_member() % BLOCKS_ACROSS;
#pragma unroll
    for (int term = 0; term < TERMS<FORMAT>; term++) {
        uint32_t ends[CODEC_BLOCK];
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++) {
            uint32_t own = trim_term<FORMAT>(sums[CODEC_BLOCK - 1][x].values[term], term);
            ends[x] = warp_inclusive_sum<BLOCKS_ACROSS>(own);
            above[term][x] = ends[x] - own + (pixel_terms<FORMAT>(first).values[term] + term_bias<FORMAT>(term));
        }
        if (block_top() == PLAIT_TILE / 2 - CODEC_BLOCK)
            shared->upper_sums[term][column] = make_uint4(ends[0], ends[1], ends[2], ends[3]);
    }
    team_barrier<TEAMS>(shared);
#pragma unroll
    for (int term = 0; term < TERMS<FORMAT>; term++) {
        uint4 upper = is_lower_warp() ? shared->upper_sums[term][column] : uint4{};
        const uint32_t uppers[] = {upper.x, upper.y, upper.z, upper.w};
#pragma unroll
        for (int y = 0; y < CODEC_BLOCK; y++)
#pragma unroll
            for (int x = 0; x < CODEC_BLOCK; x++)
                sums[y][x].values[term] += above[term][x] + uppers[x];
    }
}

/* The whole team calls it, and each thread gets its block, which it may then store over shared->words as a raw one. The
 * team passes a barrier before the next call. If any thread returns false, the tile is damaged. */
template <plait_format FORMAT, int TEAMS>
DEVICE_INLINE bool decode_tile(decode_shared<FORMAT> *shared, packed_tile tile, pixel_row (&rows)[CODEC_BLOCK])
{
    const uint32_t *words = shared->words;
    uint32_t word_count = entry_words(tile.entry);
    if (!fetch_words<FORMAT, TEAMS>(shared, tile))
        return false;
    if (word_count == RAW_TILE_WORDS(FORMAT)) {
#pragma unroll
        for (int y = 0; y < CODEC_BLOCK; y++)
            load_row<FORMAT>(words, words + (TILE_PIXELS << FORMAT), (block_top() + y) * PLAIT_TILE + block_left(),
                             rows[y]);
        return true;
    }
    tile_header header = read_tile_header(words, FORMAT);
    if (!header_fits(header, word_count, FORMAT)) {
        /* The other warp must see the same header. */
        team_barrier<TEAMS>(shared);
        return false;
    }
    channels modes = split_modes(header, bits_at(words + first_mode_word(FORMAT), team_member() * field_bits(header)));
    uint32_t first_bit;
    uint32_t first_plane;
    if (!find_block<FORMAT, TEAMS>(shared, header, word_count, modes, &first_bit, &first_plane))
        return false;
    code_block blocks[CODEC_CHANNELS];
    bool sound = read_residuals<FORMAT>(words, first_bit, first_plane, modes, blocks);
    block_terms sums;
    sum_rows<FORMAT>(blocks, sums);
    sum_columns<FORMAT, TEAMS>(shared, header.first, sums);
#pragma unroll
    for (int y = 0; y < CODEC_BLOCK; y++)
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++)
            rows[y][x] = terms_pixel<FORMAT>(sums[y][x]);
    return sound;
}
