/* A warp's 32 samples through a network, on tensor cores.
 *
 * The samples are the rows of two 16-row blocks. A tile is 16 columns of a block, held as the A operand of
 * mma.m16n8k16. Two of that instruction's results are laid out as one such operand, so activations stay in registers
 * from layer to layer. Sums are half floats, as they were in training. Weights are in shared memory, 16 inputs by 16
 * outputs to a fragment of 16 bytes a lane, in the order of use. */
#pragma once

#include "device/warp.cuh"
#include "renderers/nerf/nerf_math.h"

constexpr int BLOCKS = WARP / NERF_TILE;
constexpr int HIDDEN_TILES = NERF_WIDTH / NERF_TILE;
constexpr int FRAGMENT_WEIGHTS = NERF_TILE * NERF_TILE;

/* 16 values for each of the warp's samples. */
struct tile {
    uint32_t words[BLOCKS][4];
};

/* 16 half floats of one sample in shared memory. The padding spreads eight rows over all banks. */
struct tile_row {
    uint4 halves[2];
    uint4 padding;
};

DEVICE_INLINE uint32_t as_word(half2 pair)
{
    return *reinterpret_cast<uint32_t *>(&pair);
}

DEVICE_INLINE half2 as_pair(uint32_t word)
{
    return *reinterpret_cast<half2 *>(&word);
}

DEVICE_INLINE void write_row(tile_row *row, const uint32_t words[8])
{
    row->halves[0] = make_uint4(words[0], words[1], words[2], words[3]);
    row->halves[1] = make_uint4(words[4], words[5], words[6], words[7]);
}

/* `row_of` gives each sample's row. */
template <typename RowOf>
DEVICE_INLINE tile load_tile(RowOf row_of)
{
    tile result;
#pragma unroll
    for (int block = 0; block < BLOCKS; block++) {
        const tile_row *row = row_of(block * NERF_TILE + lane_index() % NERF_TILE);
        uint32_t address = (uint32_t)__cvta_generic_to_shared(&row->halves[lane_index() / NERF_TILE]);
        uint32_t *words = result.words[block];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
    }
    return result;
}

/* The first 8 * HALVES columns. */
template <int HALVES>
DEVICE_INLINE void store_tile(const tile &values, tile_row *rows)
{
#pragma unroll
    for (int block = 0; block < BLOCKS; block++)
#pragma unroll
        for (int word = 0; word < 2 * HALVES; word++) {
            tile_row *row = &rows[block * NERF_TILE + word % 2 * 8 + lane_index() / 4];
            reinterpret_cast<uint32_t *>(&row->halves[word / 2])[lane_index() % 4] = values.words[block][word];
        }
}

DEVICE_INLINE void multiply_add(const uint32_t inputs[4], uint32_t low, uint32_t high, uint32_t sums[2])
{
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
        : "+r"(sums[0]), "+r"(sums[1])
        : "r"(inputs[0]), "r"(inputs[1]), "r"(inputs[2]), "r"(inputs[3]), "r"(low), "r"(high));
}

/* Adds one tile of inputs to TILES tiles of sums, or to the first 8 columns of each, and moves on in `weights`. */
template <int TILES, int HALVES = 2>
DEVICE_INLINE void accumulate(const tile &inputs, const uint4 *&weights, tile *sums)
{
#pragma unroll
    for (int output = 0; output < TILES; output++, weights += WARP) {
        uint4 fragment = *weights;
#pragma unroll
        for (int block = 0; block < BLOCKS; block++) {
            multiply_add(inputs.words[block], fragment.x, fragment.y, &sums[output].words[block][0]);
            if (HALVES == 2)
                multiply_add(inputs.words[block], fragment.z, fragment.w, &sums[output].words[block][2]);
        }
    }
}

DEVICE_INLINE tile rectified(tile values)
{
#pragma unroll
    for (int block = 0; block < BLOCKS; block++)
#pragma unroll
        for (uint32_t &word : values.words[block])
            word = as_word(__hmax2(as_pair(word), as_pair(0)));
    return values;
}

/* From the sums of the first layer to the outputs, of which 8 * HALVES are worked out. */
template <int HALVES>
DEVICE_INLINE tile finish_network(tile hidden[HIDDEN_TILES], const uint4 *weights, int inner_layers)
{
#pragma unroll 1
    for (int layer = 0; layer < inner_layers; layer++) {
        tile sums[HIDDEN_TILES] = {};
#pragma unroll
        for (int input = 0; input < HIDDEN_TILES; input++)
            accumulate<HIDDEN_TILES>(rectified(hidden[input]), weights, sums);
#pragma unroll
        for (int output = 0; output < HIDDEN_TILES; output++)
            hidden[output] = sums[output];
    }
    tile outputs = {};
#pragma unroll
    for (int input = 0; input < HIDDEN_TILES; input++)
        accumulate<1, HALVES>(rectified(hidden[input]), weights, &outputs);
    return outputs;
}

/* One layer, from [input][output] to fragments. Returns how many weights it has. */
static int pack_layer(const float *weights, int inputs, int outputs, uint16_t *fragments)
{
    for (int index = 0; index < inputs * outputs; index++) {
        int fragment = index / FRAGMENT_WEIGHTS;
        int lane = index / 8 % WARP;
        int input = fragment / (outputs / NERF_TILE) * NERF_TILE + (index & 2) * 4 + lane % 4 * 2 + (index & 1);
        int output = fragment % (outputs / NERF_TILE) * NERF_TILE + (index & 4) * 2 + lane / 4;
        float weight = plait_clamp(weights[input * outputs + output], -PLAIT_HALF_MAX, PLAIT_HALF_MAX);
        fragments[index] = (uint16_t)plait_to_half(weight);
    }
    return inputs * outputs;
}

static int pack_network(const float *weights, int inputs, int inner_layers, uint16_t *fragments)
{
    int done = pack_layer(weights, inputs, NERF_WIDTH, fragments);
    for (int layer = 0; layer < inner_layers; layer++)
        done += pack_layer(weights + done, NERF_WIDTH, NERF_WIDTH, fragments + done);
    return done + pack_layer(weights + done, NERF_WIDTH, NERF_TILE, fragments + done);
}
