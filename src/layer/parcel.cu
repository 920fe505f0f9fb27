/* A team packs one tile and appends it to the parcel, wherever that is: no size goes to the host first.
 *
 * Each thread turns its block into bits in registers. One scan gives their places, and they are joined in shared
 * memory. Integer instructions bound it. */
#include "layer/layer_kernels.h"
#include "layer/tile_codec.cuh"

/* The header, the modes and the unary stream are put together by setting bits, and can't be longer than this. */
constexpr int CLEARED_WORDS = 3 * 4 * TEAM;
static_assert(CLEARED_WORDS >= 4 + CODEC_BLOCKS * (CODEC_MOST_MODE_BITS + 64 * CODEC_CHANNELS) / 32, "room");

template <plait_format FORMAT>
struct __align__(16) pack_shared
{
    uint32_t words[RAW_TILE_WORDS(FORMAT)];
    uint32_t modes_seen[TEAM / WARP][4]; /* 16 bits for each channel, and the warp's size */
    uint32_t first_word;
    uint32_t sums[TEAM / WARP];
};

/* The row above the block, then its own. Beyond the area its edge repeats, which predicts exactly. */
template <plait_format FORMAT>
DEVICE_INLINE void load_block(const plait_image &tile, pixel_row (&rows)[CODEC_BLOCK + 1])
{
    __builtin_assume(__isGlobal(tile.color));
    __builtin_assume(__isGlobal(tile.depth));
    if (has_aligned_rows(tile)) {
#pragma unroll
        for (int y = 0; y <= CODEC_BLOCK; y++)
            load_row<FORMAT>(tile.color, tile.depth, max(block_top() + y - 1, 0) * tile.pitch + block_left(), rows[y]);
        return;
    }
#pragma unroll
    for (int y = 0; y <= CODEC_BLOCK; y++)
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++) {
            int column = clamp_int(block_left() + x - tile.rect.x % PLAIT_TILE, 0, tile.rect.width - 1);
            int row = clamp_int(block_top() + y - 1 - tile.rect.y % PLAIT_TILE, 0, tile.rect.height - 1);
            rows[y][x] = wire_load(tile.color, tile.depth, FORMAT, (uint32_t)(row * tile.pitch + column));
        }
}

DEVICE_INLINE bool has_anything(const pixel_row (&rows)[CODEC_BLOCK + 1])
{
    uint32_t any = 0;
#pragma unroll
    for (int y = 1; y <= CODEC_BLOCK; y++)
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++)
            any |= rows[y][x].color[0] | rows[y][x].color[1] | rows[y][x].depth;
    return any;
}

/* The prediction errors of one row, given the terms of the row above, which it replaces with its own. */
template <plait_format FORMAT>
DEVICE_INLINE void predict_row(const pixel_row &row, bool is_first, channels (&above)[CODEC_BLOCK],
                               channels (&errors)[CODEC_BLOCK])
{
#pragma unroll
    for (int term = 0; term < TERMS<FORMAT>; term++) {
        uint32_t rises[CODEC_BLOCK];
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++) {
            uint32_t here = pixel_terms<FORMAT>(row[x]).values[term];
            rises[x] = here - above[x].values[term];
            above[x].values[term] = here;
        }
        uint32_t left = __shfl_up_sync(ALL_LANES, rises[CODEC_BLOCK - 1], 1);
        left = block_left() > 0 ? left : is_first ? rises[0] : 0;
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++)
            errors[x].values[term] = rises[x] - (x > 0 ? rises[x - 1] : left) + term_bias<FORMAT>(term);
    }
}

template <plait_format FORMAT>
DEVICE_INLINE void make_residuals(const pixel_row (&rows)[CODEC_BLOCK + 1], code_block (&blocks)[CODEC_CHANNELS])
{
    channels above[CODEC_BLOCK];
#pragma unroll
    for (int x = 0; x < CODEC_BLOCK; x++)
        above[x] = pixel_terms<FORMAT>(block_top() > 0 ? rows[0][x] : wire_pixel{});
#pragma unroll
    for (int y = 0; y < CODEC_BLOCK; y++) {
        channels errors[CODEC_BLOCK];
        predict_row<FORMAT>(rows[y + 1], y == 0 && team_member() == 0, above, errors);
#pragma unroll
        for (int x = 0; x < CODEC_BLOCK; x++)
            if (FORMAT == PLAIT_FORMAT_BYTE)
                errors[x].values[1] += term_green_shift(errors[x].values[0], 0);
            else
                errors[x] = decorrelate(errors[x], FORMAT);
#pragma unroll
        for (int term = 0; term < TERMS<FORMAT>; term++) {
            uint32_t bytes = is_shared<FORMAT>(term) ? 0x6240 : 0x5140;
            uint32_t left = __byte_perm(errors[0].values[term], errors[1].values[term], bytes);
            uint32_t right = __byte_perm(errors[2].values[term], errors[3].values[term], bytes);
            term_row<FORMAT>(blocks, term, y, 0) = __byte_perm(left, right, 0x5410);
            term_row<FORMAT>(blocks, term, y, 1) = __byte_perm(left, right, 0x7632);
        }
    }
}

typedef struct coded_block {
    code_block codes[CODEC_CHANNELS];
    channels modes;
    unary_bits unary[CODEC_CHANNELS];
    uint32_t size; /* planes in the high half and unary bits in the low, so that one scan places both */
} coded_block;

template <plait_format FORMAT>
DEVICE_INLINE coded_block code_pixels(const pixel_row (&rows)[CODEC_BLOCK + 1])
{
    coded_block own = {};
    make_residuals<FORMAT>(rows, own.codes);
#pragma unroll
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        int bits = channel_bits(FORMAT, channel);
        own.codes[channel] = fold_block(own.codes[channel], bits);
        uint32_t mode = own.modes.values[channel] = block_mode(own.codes[channel], bits);
        if (mode) {
            own.unary[channel] = block_unary(own.codes[channel], mode, bits);
            own.size += (mode_planes(mode) << 16) + own.unary[channel].length;
        }
    }
    return own;
}

/* Returns the header but for its first pixel, and sums the sizes of the blocks before this one and of all. */
DEVICE_INLINE tile_header survey_blocks(const coded_block &own, uint32_t (*seen)[4], uint32_t *before, uint32_t *total)
{
    const uint32_t *modes = own.modes.values;
    uint32_t end = warp_inclusive_sum(own.size);
    uint4 found = make_uint4(__reduce_or_sync(ALL_LANES, 1u << modes[0] | 0x10000u << modes[1]),
                             __reduce_or_sync(ALL_LANES, 1u << modes[2] | 0x10000u << modes[3]),
                             __reduce_or_sync(ALL_LANES, 1u << modes[4]), end);
    if (lane_index() == WARP - 1)
        *(uint4 *)seen[warp_index()] = found;
    __syncthreads();
    *before = end - own.size + (warp_index() ? seen[0][3] : 0);
    *total = seen[0][3] + seen[1][3];
    int channel = min(lane_index(), CODEC_CHANNELS - 1);
    uint32_t used = (seen[0][channel / 2] | seen[1][channel / 2]) >> 16 * (channel % 2) & 0xffffu;
    tile_header share = describe_modes(channel, __ffs(used) - 1, 31 - __clz(used));
    return {__reduce_or_sync(ALL_LANES, share.least_modes), __reduce_or_sync(ALL_LANES, share.mode_bits),
            ((*total & 0xffffu) + 31) / 32};
}

DEVICE_INLINE void set_bits(uint32_t *words, uint32_t place, uint64_t bits)
{
    uint32_t low = (uint32_t)bits;
    uint32_t high = bits >> 32;
    uint32_t second = __funnelshift_l(low, high, place);
    uint32_t third = __funnelshift_l(high, 0, place);
    words += place / 32;
    atomicOr(words, __funnelshift_l(0, low, place));
    /* Setting nothing in the first word again is cheaper than a branch. */
    atomicOr(second ? words + 1 : words, second);
    if (third)
        atomicOr(words + 2, third);
}

template <plait_format FORMAT>
DEVICE_INLINE void write_block(const coded_block &own, tile_header header, uint32_t before, uint32_t *words)
{
    set_bits(words + first_mode_word(FORMAT), team_member() * field_bits(header), join_modes(header, own.modes));
    uint32_t place = 32 * first_unary_word(header, FORMAT) + (before & 0xffffu);
    uint16_t *planes = (uint16_t *)(words + first_plane_word(header, FORMAT)) + (before >> 16);
#pragma unroll
    for (int channel = 0; channel < CODEC_CHANNELS; channel++) {
        if (own.modes.values[channel] == 0)
            continue;
        set_bits(words, place, own.unary[channel].bits);
        place += own.unary[channel].length;
        int count = own.modes.values[channel] - 1;
#pragma unroll
        for (int first = 0; first < channel_bits(FORMAT, channel); first += PLANE_GROUP) {
            if (first >= count)
                break;
            plane_group group = take_planes(own.codes[channel], first);
#pragma unroll
            for (int plane = 0; plane < PLANE_GROUP; plane++)
                if (first + plane < count)
                    planes[first + plane] = group.pairs[plane / 2] >> 16 * (plane % 2);
        }
        planes += count;
    }
}

/* For one thread. The counter has the tiles that are placed above their words, so the last tile knows the size. */
DEVICE_INLINE uint32_t place_tile(const pack_task &task, uint32_t count)
{
    unsigned long long before = atomicAdd(task.counter, 1ull << 32 | count);
    uint32_t first_word = parcel_table_words(task.entry_count) + (uint32_t)before;
    if (before >> 32 == task.entry_count - 1) {
        *(parcel_header *)task.parcel = {first_word + count, task.entry_count};
        *task.counter = 0;
    }
    return count ? first_word : 0;
}

/* Leaves the tile in shared->words, and returns their count. */
template <plait_format FORMAT>
DEVICE_INLINE uint32_t encode_tile(pack_shared<FORMAT> *shared, const plait_image &tile)
{
    pixel_row rows[CODEC_BLOCK + 1];
    load_block<FORMAT>(tile, rows);
    if (!__syncthreads_or(has_anything(rows)))
        return 0;
#pragma unroll
    for (int word = 0; word < CLEARED_WORDS; word += 4 * TEAM)
        ((uint4 *)&shared->words[word])[team_member()] = uint4{};
    coded_block own = code_pixels<FORMAT>(rows);
    uint32_t before;
    uint32_t total;
    tile_header header = survey_blocks(own, shared->modes_seen, &before, &total);
    uint32_t count = coded_words(header, total >> 16, FORMAT);
    if (count >= RAW_TILE_WORDS(FORMAT)) {
        load_block<FORMAT>(tile, rows);
        store_raw_block<FORMAT>(shared->words, rows + 1);
        return RAW_TILE_WORDS(FORMAT);
    }
    if (team_member() == 0) {
        header.first = rows[1][0];
        write_tile_header(shared->words, header, FORMAT);
        if (total >> 16 & 1)
            ((uint16_t *)shared->words)[2 * count - 1] = 0;
    }
    write_block<FORMAT>(own, header, before, shared->words);
    return count;
}

/* Returns the thread's share of the checksum. */
DEVICE_INLINE uint32_t send_words(const uint32_t *words, int count, uint32_t *parcel, uint32_t first_word)
{
    constexpr int STEPS = 4;
    uint32_t sum = 0;
    /* Counted from a line's start, so that each warp's store is one whole transfer on the bus. */
    int first = (team_member() - first_word % WARP) % TEAM;
    uint32_t *target = parcel + first_word + first;
#pragma unroll 1
    for (; first < count; first += STEPS * TEAM, target += STEPS * TEAM)
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            bool exists = step * TEAM < count - first;
            uint32_t word = exists ? words[first + step * TEAM] : 0;
            sum += checksum_term(word, first + step * TEAM);
            if (exists)
                target[step * TEAM] = word;
        }
    return sum;
}

template <plait_format FORMAT>
static __global__ void __launch_bounds__(TEAM, FORMAT == PLAIT_FORMAT_BYTE ? 16 : 8)
    pack(const __grid_constant__ pack_task task)
{
    __shared__ pack_shared<FORMAT> shared;
    plait_rect area;
    plait_image image = pack_find_tile(&task, blockIdx.x, &area)->image;
    image.format = FORMAT;
    uint32_t count = encode_tile<FORMAT>(&shared, image_part(image, area));
    if (team_member() == 0) {
        shared.first_word = place_tile(task, count);
        shared.sums[0] = shared.sums[1] = 0;
    }
    if (count) {
        __syncthreads();
        uint32_t sum = send_words(shared.words, count, task.parcel, shared.first_word);
        shared.sums[warp_index()] = __reduce_add_sync(ALL_LANES, sum);
        __syncthreads();
    }
    if (team_member() == 0)
        parcel_table(task.parcel)[blockIdx.x] =
            seal_tile(shared.first_word, count, shared.sums[0] + shared.sums[1], blockIdx.x);
}

void launch_pack(const pack_task *task, void *stream)
{
    auto kernel = task->format == PLAIT_FORMAT_BYTE ? pack<PLAIT_FORMAT_BYTE> : pack<PLAIT_FORMAT_HALF>;
    kernel<<<task->entry_count, TEAM, 0, (cudaStream_t)stream>>>(*task);
}
