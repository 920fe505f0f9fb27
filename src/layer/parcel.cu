/* A thread block packs one tile and appends it to the parcel, wherever that is: no size goes to the host first.
 *
 * First a lane takes a column of pixels and makes their codes. Then a warp takes a channel, and joins its blocks' bits
 * in shared memory at places that a scan gives. Issuing instructions bounds it: about 5,000 of them for a tile. */
#include "layer/layer_kernels.h"
#include "layer/tile_codec.cuh"

constexpr int THREADS = CODEC_CHANNELS * WARP;
constexpr int WARP_ROWS = (PLAIT_TILE + CODEC_CHANNELS - 1) / CODEC_CHANNELS;
constexpr uint32_t GOES_RAW = MOST_TILE_WORDS;

typedef struct pack_shared {
    union {
        code_planes planes;
        uint32_t words[MOST_TILE_WORDS + 4];
    };
    uint32_t word_counts[CODEC_CHANNELS];
    uint32_t first_word;
    uint32_t sum;
} pack_shared;

/* Returns whether any of them is not zero. Beyond the area its edge repeats, which predicts exactly. */
template <plait_format FORMAT>
DEVICE_INLINE bool load_column(plait_image image, plait_rect area, wire_pixel (&pixels)[WARP_ROWS + 1])
{
    int x = min(max(lane_index() - area.x % PLAIT_TILE, 0), area.width - 1);
    image = image_part(image, area);
    __builtin_assume(__isGlobal(image.color));
    __builtin_assume(__isGlobal(image.depth));
    uint32_t any = 0;
#pragma unroll
    for (int step = 0; step <= WARP_ROWS; step++) {
        int y = min(max(warp_index() * WARP_ROWS + step - 1 - area.y % PLAIT_TILE, 0), area.height - 1);
        pixels[step] = wire_load(image.color, image.depth, FORMAT, (uint32_t)(y * image.pitch + x));
        any |= pixels[step].color[0] | pixels[step].color[1] | pixels[step].depth;
    }
    if (warp_index() == 0)
        pixels[0] = {};
    return any;
}

template <plait_format FORMAT>
DEVICE_INLINE wire_pixel left_neighbour(wire_pixel pixel)
{
    wire_pixel left = {{__shfl_up_sync(ALL_LANES, pixel.color[0], 1),
                        FORMAT == PLAIT_FORMAT_HALF ? __shfl_up_sync(ALL_LANES, pixel.color[1], 1) : 0},
                       __shfl_up_sync(ALL_LANES, pixel.depth, 1)};
    return lane_index() ? left : wire_pixel{};
}

template <plait_format FORMAT>
DEVICE_INLINE void make_codes(const wire_pixel (&pixels)[WARP_ROWS + 1], code_planes *planes)
{
    wire_pixel above_left = left_neighbour<FORMAT>(pixels[0]);
#pragma unroll
    for (int step = 0; step < WARP_ROWS; step++) {
        int row = warp_index() * WARP_ROWS + step;
        if (row >= PLAIT_TILE)
            break;
        wire_pixel left = left_neighbour<FORMAT>(pixels[step + 1]);
        channels codes;
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            codes.values[channel] = prediction_error(
                channel_value(pixels[step + 1], FORMAT, channel), channel_value(left, FORMAT, channel),
                channel_value(pixels[step], FORMAT, channel), channel_value(above_left, FORMAT, channel));
        codes = residual_codes(codes, FORMAT);
        above_left = left;
#pragma unroll
        for (int channel = 0; channel < CODEC_CHANNELS; channel++)
            planes->codes[channel][row][lane_index()] = codes.values[channel];
    }
}

typedef struct lane_codes {
    channel_header header;
    code_block blocks[LANE_BLOCKS];
    uint32_t modes[LANE_BLOCKS];
    unary_bits unary[LANE_BLOCKS];
    uint32_t first_planes[LANE_BLOCKS]; /* in 16 bits from the channel's start */
    uint32_t first_bits[LANE_BLOCKS];
} lane_codes;

/* header.word_count is GOES_RAW if the channel can't be packed. */
DEVICE_INLINE lane_codes measure_channel(code_planes *planes)
{
    lane_codes lane = {};
#pragma unroll
    for (int half = 0; half < LANE_BLOCKS; half++)
#pragma unroll
        for (int row = 0; row < CODEC_BLOCK; row++) {
            uint2 words = block_row(planes, half, row);
            lane.blocks[half].words[2 * row] = words.x;
            lane.blocks[half].words[2 * row + 1] = words.y;
        }
    if (lane_index() == 0) {
        lane.header.first_code = lane.blocks[0].words[0] & 0xffffu;
        lane.blocks[0].words[0] &= ~0xffffu;
    }
    lane.modes[0] = block_mode(lane.blocks[0]);
    lane.modes[1] = block_mode(lane.blocks[1]);
    uint32_t most_mode = __reduce_max_sync(ALL_LANES, max(lane.modes[0], lane.modes[1]));
    if (most_mode == 0)
        return lane;
    lane.header.least_mode = __reduce_min_sync(ALL_LANES, min(lane.modes[0], lane.modes[1]));
    lane.header.mode_bits = bits_needed(most_mode - lane.header.least_mode);

    /* Planes in the high half of a word and unary bits in the low, so that one scan places both. */
    uint32_t total = CODEC_BLOCKS / 16 * lane.header.mode_bits << 16;
#pragma unroll
    for (int half = 0; half < LANE_BLOCKS; half++) {
        if (__any_sync(ALL_LANES, lane.modes[half]))
            lane.unary[half] = block_unary(lane.blocks[half], lane.modes[half]);
        uint32_t own = mode_planes(lane.modes[half]) << 16 | lane.unary[half].length;
        uint32_t end = total + warp_inclusive_sum(own);
        lane.first_planes[half] = (end - own) >> 16;
        lane.first_bits[half] = (end - own) & 0xffffu;
        total = __shfl_sync(ALL_LANES, end, WARP - 1);
    }
    lane.first_bits[0] += 16 * (total >> 16);
    lane.first_bits[1] += 16 * (total >> 16);
    lane.header.word_count = (16 * (total >> 16) + (total & 0xffffu) + 31) / 32;
    if (most_mode > CODEC_MOST_MODE || lane.header.word_count > CODEC_MOST_CHANNEL_WORDS)
        lane.header.word_count = GOES_RAW;
    return lane;
}

DEVICE_INLINE void write_channel(const lane_codes &lane, uint32_t *words)
{
    for (uint32_t word = lane_index(); word < lane.header.word_count; word += WARP)
        words[word] = 0;
    __syncwarp();
#pragma unroll
    for (int half = 0; half < LANE_BLOCKS; half++) {
#pragma unroll 1
        for (uint32_t bit = 0; bit < lane.header.mode_bits; bit++) {
            uint32_t votes = __ballot_sync(ALL_LANES, (lane.modes[half] - lane.header.least_mode) >> bit & 1);
            if (lane_index() == 0)
                words[2 * bit + half] = votes;
        }
#pragma unroll 1
        for (uint32_t plane = 0; plane < mode_planes(lane.modes[half]); plane++)
            ((uint16_t *)words)[lane.first_planes[half] + plane] = block_plane(lane.blocks[half], plane);
    }
    /* The last plane may share a word with the first unary bits. */
    __syncwarp();
#pragma unroll
    for (int half = 0; half < LANE_BLOCKS; half++) {
        uint32_t low = (uint32_t)lane.unary[half].bits;
        uint32_t high = lane.unary[half].bits >> 32;
        uint32_t shift = lane.first_bits[half] % 32;
        uint32_t parts[3] = {low << shift, __funnelshift_l(low, high, shift), __funnelshift_l(high, 0, shift)};
#pragma unroll
        for (int part = 0; part < 3; part++)
            if (parts[part])
                atomicOr(&words[lane.first_bits[half] / 32 + part], parts[part]);
    }
}

/* Leaves the tile in shared->words, and returns their count. */
template <plait_format FORMAT>
DEVICE_INLINE uint32_t encode_tile(pack_shared *shared, const plait_image &image, plait_rect area)
{
    wire_pixel pixels[WARP_ROWS + 1];
    if (!__syncthreads_or(load_column<FORMAT>(image, area, pixels)))
        return 0;
    make_codes<FORMAT>(pixels, &shared->planes);
    __syncthreads();
    lane_codes lane = measure_channel(&shared->planes);
    if (lane_index() == 0)
        shared->word_counts[warp_index()] = lane.header.word_count;
    __syncthreads();
    uint32_t count = lane_index() < CODEC_CHANNELS ? shared->word_counts[lane_index()] : 0;
    uint32_t total = CODEC_CHANNELS + __reduce_add_sync(ALL_LANES, count);
    uint32_t first = CODEC_CHANNELS + __reduce_add_sync(ALL_LANES, lane_index() < warp_index() ? count : 0);
    if (total < raw_tile_words(FORMAT)) {
        if (lane_index() == 0)
            shared->words[warp_index()] = pack_channel_header(lane.header);
        if (lane.header.word_count)
            write_channel(lane, shared->words + first);
        return total;
    }
    load_column<FORMAT>(image, area, pixels);
#pragma unroll
    for (int step = 0; step < WARP_ROWS; step++)
        if (warp_index() * WARP_ROWS + step < PLAIT_TILE)
            wire_store(shared->words, shared->words + (TILE_PIXELS << FORMAT), FORMAT,
                       (warp_index() * WARP_ROWS + step) * PLAIT_TILE + lane_index(), pixels[step + 1]);
    return raw_tile_words(FORMAT);
}

template <plait_format FORMAT>
static __global__ void __launch_bounds__(THREADS, 8) pack(const __grid_constant__ pack_task task)
{
    __shared__ pack_shared shared;
    plait_rect area;
    const layer_piece *piece = pack_find_tile(&task, blockIdx.x, &area);
    uint32_t count = encode_tile<FORMAT>(&shared, piece->image, area);
    if (threadIdx.x == 0) {
        shared.first_word = count ? parcel_table_words(task.entry_count) + atomicAdd(&task.counters[0], count) : 0;
        shared.sum = 0;
    }
    if (count) {
        __syncthreads();
        uint32_t sum = 0;
        /* Counted from a line's start, so that each warp's store is one whole transfer on the bus. */
        for (int place = (int)threadIdx.x - (int)(shared.first_word % WARP); place < (int)count; place += THREADS) {
            if (place < 0)
                continue;
            task.parcel[(size_t)shared.first_word + place] = shared.words[place];
            sum += checksum_term(shared.words[place], place);
        }
        sum = __reduce_add_sync(ALL_LANES, sum);
        if (lane_index() == 0)
            shared_add(&shared.sum, sum);
        __syncthreads();
    }
    if (threadIdx.x != 0)
        return;
    parcel_table(task.parcel)[blockIdx.x] = seal_tile(shared.first_word, count, shared.sum, blockIdx.x);
    /* This block's place was taken before it counts as done, so the last one reads the final size. The increment wraps
     * to zero with it. */
    if (atomicInc(&task.counters[1], gridDim.x - 1) == gridDim.x - 1)
        *(parcel_header *)task.parcel = {parcel_table_words(task.entry_count) + atomicExch(&task.counters[0], 0),
                                         task.entry_count};
}

void launch_pack(const pack_task *task, void *stream)
{
    auto kernel = task->format == PLAIT_FORMAT_BYTE ? pack<PLAIT_FORMAT_BYTE> : pack<PLAIT_FORMAT_HALF>;
    kernel<<<task->entry_count, THREADS, 0, (cudaStream_t)stream>>>(*task);
}
