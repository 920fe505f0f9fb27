/* Rice coding of one channel's 4 x 4 block, four codes to an instruction, for the CPU's lanes and the GPU's threads. */
#pragma once

#include "layer/tile_codec_math.h"

#define BLOCK_CODES (CODEC_BLOCK * CODEC_BLOCK)
/* Bit planes are moved four at a time. */
#define PLANE_GROUP 4

/* A word for each row and a byte for each column. At 8 bits `high` is zero. */
typedef struct code_block {
    uint32_t low[CODEC_BLOCK];
    uint32_t high[CODEC_BLOCK];
} code_block;

/* ---- Bytes and bits in a word ---- */

PLAIT_INLINE uint32_t mix_bits(uint32_t mask, uint32_t inside, uint32_t outside)
{
#ifdef __CUDA_ARCH__
    /* The compiler would take two instructions, with a constant each. */
    asm("lop3.b32 %0, %0, %1, %2, 0xe4;" : "+r"(inside) : "r"(outside), "r"(mask));
    return inside;
#else
    return (inside & mask) | (outside & ~mask);
#endif
}

PLAIT_INLINE uint32_t sum_bytes(uint32_t first, uint32_t second)
{
#ifdef __CUDA_ARCH__
    return __dp4a(first, EACH_BYTE, __dp4a(second, EACH_BYTE, 0u));
#else
    const uint32_t even = 0x00ff00ffu;
    uint32_t pairs = (first & even) + (first >> 8 & even) + (second & even) + (second >> 8 & even);
    return (pairs & 0xffffu) + (pairs >> 16);
#endif
}

/* 255 for each byte whose top bit is set, and 0 for the others. */
PLAIT_INLINE uint32_t byte_signs(uint32_t word)
{
#ifdef __CUDA_ARCH__
    asm("prmt.b32 %0, %0, 0, 0xba98;" : "+r"(word));
    return word;
#else
    uint32_t tops = word & 128 * EACH_BYTE;
    return (tops << 1) - (tops >> 7);
#endif
}

PLAIT_INLINE uint32_t low_bits_of_bytes(uint32_t count)
{
    return (EACH_BYTE << count) - EACH_BYTE;
}

PLAIT_INLINE uint32_t count_ones(uint32_t word)
{
#ifdef __CUDA_ARCH__
    return __popc(word);
#else
    return (uint32_t)__builtin_popcount(word);
#endif
}

/* The place of the set bit that has `rank` set bits below it; 31 if there is none. */
PLAIT_INLINE uint32_t select_bit(uint32_t word, uint32_t rank)
{
#if defined(__BMI2__) && !defined(__CUDACC__)
    return (uint32_t)__builtin_ctz(__builtin_ia32_pdep_si(1u << rank, word) | 1u << 31);
#else
    uint32_t place = 0;
    UNROLL
    for (uint32_t width = 16; width > 0; width /= 2)
        place += count_ones(word << (32 - width - place)) <= rank ? width : 0;
    return place;
#endif
}

/* The 32 bits from that place on. It may read the word after them. */
PLAIT_INLINE uint32_t bits_at(const uint32_t *words, uint32_t place)
{
#ifdef __CUDA_ARCH__
    return __funnelshift_r(words[place / 32], words[place / 32 + 1], place);
#else
    uint64_t both;
    memcpy(&both, &words[place / 32], sizeof both);
    return (uint32_t)(both >> place % 32);
#endif
}

/* ---- Codes and modes ---- */

/* Residuals 0, -1, 1, -2 become codes 0, 1, 2, 3. */
PLAIT_INLINE code_block fold_block(code_block block, int bits)
{
    UNROLL
    for (int row = 0; row < CODEC_BLOCK; row++) {
        uint32_t low = block.low[row];
        uint32_t signs = byte_signs(bits == 8 ? low : block.high[row]);
        block.low[row] = (low << 1 & ~EACH_BYTE) ^ signs;
        block.high[row] = bits == 8 ? 0 : mix_bits(EACH_BYTE, low >> 7, block.high[row] << 1) ^ signs;
    }
    return block;
}

PLAIT_INLINE code_block unfold_block(code_block block, int bits)
{
    const uint32_t rest = 127 * EACH_BYTE;
    UNROLL
    for (int row = 0; row < CODEC_BLOCK; row++) {
        uint32_t low = block.low[row];
        uint32_t signs = byte_signs(low << 7);
        block.low[row] = (bits == 8 ? low >> 1 & rest : mix_bits(rest, low >> 1, block.high[row] << 7)) ^ signs;
        block.high[row] = bits == 8 ? 0 : (block.high[row] >> 1 & rest) ^ signs;
    }
    return block;
}

PLAIT_INLINE uint32_t half_sum(code_block block, int row, int bits)
{
    return sum_bytes(block.low[row], block.low[row + 1]) +
           (bits == 8 ? 0 : sum_bytes(block.high[row], block.high[row + 1]) << 8);
}

/* 0 for a block of zeros, or else k + 1. This k is close to the best, and leaves at most 24 zeros in unary for the
 * upper two rows and for the lower, so that each pair fits in a word. */
PLAIT_INLINE uint32_t block_mode(code_block block, int bits)
{
    uint32_t upper = half_sum(block, 0, bits);
    uint32_t lower = half_sum(block, 2, bits);
    int for_size = (int)(upper + lower) * 17 + 80;
    int for_fit = max_int((int)upper, (int)lower) * 21;
    int mode = (int)float_exponent((uint32_t)max_int(for_size, for_fit) >> 7 | 2);
    return upper + lower ? (uint32_t)min_int(mode, min_int(bits, CODEC_MOST_MODE)) : 0;
}

PLAIT_INLINE uint32_t mode_planes(uint32_t mode)
{
    return (uint32_t)max_int((int)mode - 1, 0);
}

/* ---- The low bits ---- */

/* Four planes of 16 bits, lowest first. */
typedef struct plane_group {
    uint32_t pairs[2];
} plane_group;

/* Gathers the even bits in the low half and the odd bits in the high. It is its own inverse. */
PLAIT_INLINE uint32_t part_planes(uint32_t pair)
{
    uint32_t changes = (pair ^ pair >> 15) & 0xaaaau;
    return pair ^ changes * 0x8001u;
}

PLAIT_INLINE plane_group take_planes(code_block block, int first)
{
    const uint32_t *rows = first < 8 ? block.low : block.high;
    uint32_t nibbles[2];
    UNROLL
    for (int row = 0; row < 2; row++)
        nibbles[row] = mix_bits(15 * EACH_BYTE, rows[row] >> first % 8, rows[row + 2] << (PLANE_GROUP - first % 8));
    plane_group group = {{part_planes(mix_bits(0x33333333u, nibbles[0], nibbles[1] << 2)),
                          part_planes(mix_bits(0x33333333u, nibbles[0] >> 2, nibbles[1]))}};
    return group;
}

/* Those beyond the block's own may hold anything. */
PLAIT_INLINE code_block add_planes(code_block block, plane_group group, int first, uint32_t mode)
{
    uint32_t *rows = first < 8 ? block.low : block.high;
    uint32_t low = part_planes(group.pairs[0]);
    uint32_t high = part_planes(group.pairs[1]);
    uint32_t nibbles[2] = {mix_bits(0x33333333u, low, high << 2), mix_bits(0x33333333u, low >> 2, high)};
    uint32_t mask = low_bits_of_bytes((uint32_t)clamp_int((int)mode - 1 - first, 0, PLANE_GROUP)) << first % 8;
    UNROLL
    for (int row = 0; row < 2; row++) {
        rows[row] |= nibbles[row] << first % 8 & mask;
        rows[row + 2] |= nibbles[row] >> (PLANE_GROUP - first % 8) & mask;
    }
    return block;
}

/* ---- The high parts ---- */

typedef struct unary_bits {
    uint64_t bits;
    uint32_t length;
} unary_bits;

PLAIT_INLINE uint32_t row_quotients(code_block block, int row, uint32_t planes, int bits)
{
    bool from_low = bits == 8 || planes < 8;
    uint32_t shift = planes % 8;
    uint32_t kept = (from_low ? block.low[row] : block.high[row]) & ~low_bits_of_bytes(shift);
    return (kept >> shift) + (from_low ? block.high[row] << (8 - shift) : 0);
}

/* Puts a code before the others. Only the low five bits of `length` count. */
PLAIT_INLINE uint32_t unary_prepend(uint32_t bits, uint32_t length)
{
#ifdef __CUDA_ARCH__
    return __funnelshift_l(1u << 31, bits, length);
#else
    return (2 * bits + 1) << ((length - 1) & 31);
#endif
}

/* For each code, first in the lowest bits: as many zeros as its high part says, and a one. */
PLAIT_INLINE unary_bits block_unary(code_block block, uint32_t mode, int bits)
{
    uint32_t lengths[CODEC_BLOCK];
    uint32_t halves[2] = {0, 0};
    UNROLL
    for (int row = CODEC_BLOCK - 1; row >= 0; row--) {
        lengths[row] = row_quotients(block, row, mode_planes(mode), bits) + EACH_BYTE;
        UNROLL
        for (int column = CODEC_BLOCK - 1; column >= 0; column--)
            halves[row / 2] = unary_prepend(halves[row / 2], lengths[row] >> 8 * column);
    }
    uint32_t upper = sum_bytes(lengths[0], lengths[1]);
    unary_bits unary = {mode ? halves[0] | (uint64_t)halves[1] << upper : 0,
                        mode ? upper + sum_bytes(lengths[2], lengths[3]) : 0};
    return unary;
}

/* Takes the first one from a window, and returns how many bits follow it; -1 if there is none. The GPU's window is
 * reversed. The CPU's vectors can't count zeros, so they go by way of a float. */
PLAIT_INLINE uint32_t unary_take(uint32_t *window)
{
    uint32_t after;
#ifdef __CUDA_ARCH__
    asm("bfind.u32 %0, %1; szext.clamp.u32 %1, %1, %0;" : "=&r"(after), "+r"(*window));
#else
    after = (~float_exponent(*window & (0 - *window)) & 31) | (0 - (uint32_t)(*window == 0));
    *window &= *window - 1;
#endif
    return after;
}

typedef struct unary_rows {
    uint32_t quotients[2];
    uint32_t length; /* 33 if the word does not hold them, which no encoder writes */
} unary_rows;

/* Two rows' high parts, from the word that starts with them. */
PLAIT_INLINE unary_rows read_unary(uint32_t window)
{
#ifdef __CUDA_ARCH__
    window = __brev(window);
#endif
    unary_rows rows;
    uint32_t after = 32;
    UNROLL
    for (int row = 0; row < 2; row++) {
        uint32_t before = after;
        uint32_t afters = 0;
        UNROLL
        for (int column = 0; column < CODEC_BLOCK; column++) {
            after = unary_take(&window);
            afters += after << 8 * column;
        }
        rows.quotients[row] = (afters << 8) + before - afters - EACH_BYTE;
    }
    rows.length = 32 - after;
    return rows;
}

/* From the high parts, in `low`, to codes whose planes are still to be added. */
PLAIT_INLINE code_block scale_quotients(code_block block, uint32_t mode, int bits)
{
    uint32_t shift = mode_planes(mode) % 8;
    uint32_t carried_bits = bits == 8 ? 0 : low_bits_of_bytes(shift);
    bool to_low = bits == 8 || mode_planes(mode) < 8;
    UNROLL
    for (int row = 0; row < CODEC_BLOCK; row++) {
        uint32_t quotients = block.low[row];
        uint32_t kept = quotients << shift & ~carried_bits;
        block.low[row] = to_low ? kept : 0;
        block.high[row] = to_low ? quotients >> (8 - shift) & carried_bits : kept;
    }
    return block;
}

/* ---- Finding a block ---- */

/* The stream's ones are counted in as many runs as there are blocks. */
PLAIT_INLINE uint32_t run_words(uint32_t unary_words)
{
    return (unary_words + CODEC_BLOCKS - 1) / CODEC_BLOCKS;
}

PLAIT_INLINE uint32_t run_ones(const uint32_t *stream, uint32_t unary_words, uint32_t run)
{
    uint32_t ones = 0;
    uint32_t first = run * run_words(unary_words);
    uint32_t end = (uint32_t)min_int((int)(first + run_words(unary_words)), (int)unary_words);
    KEEP_LOOP
    for (uint32_t word = first; word < end; word++)
        ones += count_ones(stream[word]);
    return ones;
}

/* The place after that many codes, which the stream must have. */
PLAIT_INLINE uint32_t skip_codes(const uint32_t *stream, uint32_t unary_words, const uint32_t *ones_before_runs,
                                 uint32_t count)
{
    if (count == 0)
        return 0;
    uint32_t run = 0;
    UNROLL
    for (uint32_t step = CODEC_BLOCKS / 2; step > 0; step /= 2)
        run += ones_before_runs[run + step] < count ? step : 0;
    uint32_t rank = count - 1 - ones_before_runs[run];
    uint32_t word = run * run_words(unary_words);
    KEEP_LOOP
    for (uint32_t step = 1; step < run_words(unary_words); step++) {
        uint32_t ones = count_ones(stream[word]);
        uint32_t passes = ones <= rank;
        word += passes;
        rank -= passes * ones;
    }
    return 32 * word + select_bit(stream[word], rank) + 1;
}

/* A block's planes in the high half and its codes in unary in the low, so that one sum places both. */
PLAIT_INLINE uint32_t block_size(channels modes)
{
    uint32_t coded = 0;
    uint32_t sum = 0;
    UNROLL
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        coded += (uint32_t)min_int((int)modes.values[channel], 1);
        sum += modes.values[channel];
    }
    return (sum - coded) << 16 | coded * BLOCK_CODES;
}

/* Whether the sum of the blocks' sizes fits the tile's length and the ones in its stream. */
PLAIT_INLINE bool sizes_agree(tile_header header, uint32_t size, uint32_t ones, uint32_t word_count,
                              plait_format format)
{
    return ones == (size & 0xffffu) && coded_words(header, size >> 16, format) == word_count;
}
