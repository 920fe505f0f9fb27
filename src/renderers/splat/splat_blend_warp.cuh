/* One warp blends 32 splats into a block of 8 x 8 pixels, on tensor cores.
 *
 * Over a tile, a splat's exponent is a quadratic in x and y: six coefficients times six pixel terms. Each coefficient
 * is split into two half floats, so one matrix product gives 16 pixels x 8 splats at nearly single precision.
 *
 * The products leave a pixel's 32 splats spread over four lanes, eight each, in the halves of four registers. Each
 * half blends its own run of four splats; two shuffles then tell it what shows through the runs before it. A second
 * product sums weights times colour, depth and 1, in single precision. That is 9 instructions for each splat and
 * block. Two of them are exp2, whose unit takes 8 cycles for each and bounds the loop. */
#pragma once

#include "renderers/splat/splat_kernels.cuh"

constexpr int BLOCK = 8;
constexpr int BATCH = WARP;
constexpr int ROW_PAIRS = BLOCK / 2; /* a product covers two rows of a block */

/* Alphas are held divided by this, which puts 1/255 at the smallest normal half float: flushing makes the cut. */
constexpr float ALPHA_SCALE = 64.25f;
constexpr float HELD_LEVEL = -14.0f; /* from log2(255 alpha) to the logarithm of that */

/* A splat in shared memory is two rows of eight half floats. Terms count from the tile's centre:
 *
 *     front   1 1  x x  xx xx  y y        (each coefficient's high and low part)
 *     back    xy xy  yy yy  red green blue depth */
typedef struct splat_rows {
    uint4 front;
    uint4 back;
} splat_rows;

/* Where a splat's front row is, in bytes; the back row is its neighbour. Half of the splats have them the other way
 * round, so that front rows lie on all the banks. */
DEVICE_INLINE uint32_t front_offset(uint32_t splat)
{
    return splat * sizeof(splat_rows) + (splat >> 2 & 1) * sizeof(uint4);
}

DEVICE_INLINE uint32_t half_bits(__half2 value)
{
    return *reinterpret_cast<uint32_t *>(&value);
}

DEVICE_INLINE __half2 bits_half(uint32_t bits)
{
    return *reinterpret_cast<__half2 *>(&bits);
}

DEVICE_INLINE uint32_t split_in_halves(float value)
{
    float high = __uint_as_float(__float_as_uint(value) & 0xffffe000u);
    /* Below the half floats' normal range, `high` is rounded again, by at most 2^-25. */
    return half_bits(__floats2half2_rn(high, value - high));
}

/* The ellipse is counted from the tile's centre. */
DEVICE_INLINE splat_rows splat_to_rows(splat_ellipse ellipse, splat_record record)
{
    float across = -ellipse.across;
    float along = -ellipse.along;
    float middle = ellipse.x + ellipse.shear * ellipse.y;
    float constant = ellipse.peak + HELD_LEVEL + across * middle * middle + along * ellipse.y * ellipse.y;
    float linear_x = -2.0f * across * middle;
    uint32_t depth = plait_to_half(fminf(record.depth, PLAIT_HALF_MAX));
    return {{split_in_halves(constant), split_in_halves(linear_x), split_in_halves(across),
             split_in_halves(linear_x * ellipse.shear - 2.0f * along * ellipse.y)},
            {split_in_halves(2.0f * across * ellipse.shear),
             split_in_halves(across * ellipse.shear * ellipse.shear + along), record.red_green,
             __byte_perm(record.blue_peak, depth, 0x5410)}};
}

/* Fills the end of a short batch. */
DEVICE_INLINE splat_rows invisible_rows()
{
    return {{split_in_halves(-64.0f), 0, 0, 0}, {0, 0, 0, 0}};
}

/* What a lane holds of its block. With g = lane / 4 and t = lane % 4, its pixels are the block's column g. */
typedef struct block_lane {
    uint32_t terms[ROW_PAIRS][4];
    __half2 transmittance[ROW_PAIRS]; /* the upper and the lower row */
    float sums[ROW_PAIRS][4];         /* two channels of each row: t = 1 has the weight second, t = 2 and 3 the rest */
    uint32_t odd_mask;
    uint32_t upper_mask;
} block_lane;

/* (x, y) is the lane's first pixel, from the tile's centre. All these products are exact in half precision. */
DEVICE_INLINE void set_pixel_terms(block_lane *block, float x, float y)
{
    int t = lane_index() % 4;
    __half2 front_constant = __float2half2_rn(t == 0 ? 1.0f : t == 1 ? x : t == 2 ? x * x : 0.0f);
    __half2 front_linear = __float2half2_rn(t == 3 ? 1.0f : 0.0f);
    __half2 back_linear = __float2half2_rn(t == 0 ? x : 0.0f);
    __half2 back_square = __float2half2_rn(t == 1 ? 1.0f : 0.0f);
    __half2 first_y = __float2half2_rn(y);
#pragma unroll
    for (int row = 0; row < BLOCK; row++) {
        __half2 row_y = __hadd2(first_y, __float2half2_rn((float)row));
        block->terms[row / 2][row % 2] = half_bits(__hfma2(front_linear, row_y, front_constant));
        block->terms[row / 2][2 + row % 2] = half_bits(__hmul2(__hfma2(back_square, row_y, back_linear), row_y));
    }
    block->odd_mask = t & 1 ? ~0u : 0;
    block->upper_mask = t & 2 ? ~0u : 0;
}

/* The first of the two splats of a batch that this lane names to the matrix loads. With these, each half of each lane
 * gets a run of STEPS, and the operands of a product land in neighbouring registers. */
template <int STEPS>
DEVICE_INLINE int place_in_batch()
{
    return lane_index() % 8 * STEPS + lane_index() / 16 * 2 % STEPS;
}

DEVICE_INLINE void load_matrices(uint32_t address, uint32_t (&matrices)[4])
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(address)
                 : "memory");
}

DEVICE_INLINE void load_matrices_transposed(uint32_t address, uint32_t (&matrices)[4])
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(address)
                 : "memory");
}

DEVICE_INLINE void multiply_add(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low, uint32_t right_high)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high));
}

DEVICE_INLINE __half2 held_alphas(float first, float second)
{
    uint32_t held = half_bits(__floats2half2_rn(exp2f(first), exp2f(second)));
    asm("min.ftz.f16x2 %0, %0, %1;" : "+r"(held) : "r"(half_bits(__float2half2_rn(SPLAT_MAX_ALPHA / ALPHA_SCALE))));
    return bits_half(held);
}

/* From what shows through each of the lane's runs, for two rows, to what reaches the start of each. The masks are all
 * ones where the lane has that bit of its place in its four. */
DEVICE_INLINE void chain_runs(__half2 (&runs)[2], __half2 *transmittance, uint32_t odd_mask, uint32_t upper_mask)
{
    const uint32_t ones = half_bits(__float2half2_rn(1.0f));
    __half2 first_runs = bits_half(__byte_perm(half_bits(runs[0]), half_bits(runs[1]), 0x5410));
    __half2 own = __hmul2(first_runs, bits_half(__byte_perm(half_bits(runs[0]), half_bits(runs[1]), 0x7632)));
    uint32_t neighbour = __shfl_xor_sync(ALL_LANES, half_bits(own), 1);
    __half2 pair = __hmul2(own, bits_half(neighbour));
    uint32_t other_pair = __shfl_xor_sync(ALL_LANES, half_bits(pair), 2);
    __half2 start = __hmul2(*transmittance, bits_half((neighbour & odd_mask) | (ones & ~odd_mask)));
    start = __hmul2(start, bits_half((other_pair & upper_mask) | (ones & ~upper_mask)));
    *transmittance = __hmul2(__hmul2(*transmittance, pair), bits_half(other_pair));
    uint32_t second_start = half_bits(__hmul2(start, first_runs));
    runs[0] = bits_half(__byte_perm(half_bits(start), second_start, 0x5410));
    runs[1] = bits_half(__byte_perm(half_bits(start), second_start, 0x7632));
}

/* Blends 8 x STEPS splats. `rows` is a shared address; `offsets` are those of the splats at place_in_batch(). */
template <int STEPS>
DEVICE_INLINE void blend_batch(block_lane *block, uint32_t rows, const uint32_t (&offsets)[2])
{
    bool names_back = lane_index() & 8;
    uint32_t coefficients[2][4]; /* front and back of steps 0 and 2, and of 1 and 3 */
    uint32_t colors[4];
    constexpr uint32_t TO_BACK = sizeof(uint4);
    load_matrices(rows + (offsets[0] ^ names_back * TO_BACK), coefficients[0]);
    load_matrices(rows + (offsets[1] ^ names_back * TO_BACK), coefficients[1]);
    load_matrices_transposed(rows + ((names_back ? offsets[1] : offsets[0]) ^ TO_BACK), colors);
    /* The channel before red is a coefficient, whose sum is of no use. Ones there sum the weights. */
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        colors[step] = lane_index() / 4 == 3 ? half_bits(__float2half2_rn(1.0f)) : colors[step];

#pragma unroll
    for (int pair = 0; pair < ROW_PAIRS; pair++) {
        __half2 weights[STEPS][2];
        __half2 runs[2] = {__float2half2_rn(1.0f), __float2half2_rn(1.0f)};
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            float levels[4] = {0.0f, 0.0f, 0.0f, 0.0f};
            multiply_add(levels, block->terms[pair], coefficients[step % 2][step & 2],
                         coefficients[step % 2][(step & 2) + 1]);
#pragma unroll
            for (int row = 0; row < 2; row++) {
                __half2 alphas = held_alphas(levels[2 * row], levels[2 * row + 1]);
                weights[step][row] = step == 0 ? alphas : __hmul2(alphas, runs[row]);
                runs[row] = __hfma2(weights[step][row], __float2half2_rn(-ALPHA_SCALE), runs[row]);
            }
        }
        chain_runs(runs, &block->transmittance[pair], block->odd_mask, block->upper_mask);
#pragma unroll
        for (int step = 0; step < STEPS; step += 2) {
            uint32_t scaled[4];
#pragma unroll
            for (int part = 0; part < 4; part++)
                scaled[part] = half_bits(__hmul2(weights[step + part / 2][part % 2], runs[part % 2]));
            multiply_add(block->sums[pair], scaled, colors[step], colors[step + 1]);
        }
    }
}

DEVICE_INLINE bool block_is_open(const block_lane *block)
{
    __half2 most = __hmax2(__hmax2(block->transmittance[0], block->transmittance[1]),
                           __hmax2(block->transmittance[2], block->transmittance[3]));
    return __any_sync(ALL_LANES, !__hblt2(most, __float2half2_rn(SPLAT_OPAQUE)));
}
