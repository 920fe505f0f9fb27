/* One warp blends 32 splats into a block of 8 x 8 pixels, on tensor cores.
 *
 * Over a tile, a splat's exponent is a quadratic in x and y: six coefficients times six pixel terms. Each coefficient
 * is split into two half floats, so one matrix product gives 16 pixels x 8 splats at nearly single precision. A cubic
 * and two squarings, on pairs of half floats, stand in for exp2, whose unit would bound the kernel.
 *
 * The product leaves a pixel's 32 splats spread over four lanes, eight each, in the halves of four registers. Each
 * half blends its own run of four splats; two shuffles then tell it what shows through the runs before it. A second
 * product sums weights times colour, depth and 1, in single precision. That is 11 instructions for each splat and
 * block, and issuing them bounds it. */
#pragma once

#include "renderers/splat/splat_kernels.cuh"

constexpr int BLOCK = 8;
constexpr int BATCH = WARP;
constexpr int ROW_PAIRS = BLOCK / 2; /* a product covers two rows of a block */

/* Alphas are held divided by this, which puts 1/255 at the smallest normal half float: flushing makes the cut. */
constexpr float ALPHA_SCALE = 64.25f;
/* With s = LEVEL_SLOPE * log2(255 alpha) + LEVEL_OFFSET, (s^3 + CUBIC_LINEAR s + CUBIC_CONSTANT)^4 is that held alpha
 * to within 0.001 of alpha. The cubic only rises, and is clipped at zero. */
#ifdef TRY_EXP
constexpr float LEVEL_SLOPE = 1.0f;
constexpr float LEVEL_OFFSET = -14.0f;
#else
constexpr float LEVEL_SLOPE = 0.05567167f;
constexpr float LEVEL_OFFSET = 0.07272999f;
#endif
constexpr float CUBIC_LINEAR = 0.28515625f;
constexpr float CUBIC_CONSTANT = 0.066650390625f;

/* A splat in shared memory is two rows of eight half floats. Terms count from the tile's centre:
 *
 *     front   1 1  x x  xx xx  y y        (each coefficient's high and low part)
 *     back    xy xy  yy yy  red green blue depth */
typedef struct splat_rows {
    uint4 front;
    uint4 back;
} splat_rows;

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
    float across = -LEVEL_SLOPE * ellipse.across;
    float along = -LEVEL_SLOPE * ellipse.along;
    float middle = ellipse.x + ellipse.shear * ellipse.y;
    float constant =
        LEVEL_SLOPE * ellipse.peak + LEVEL_OFFSET + across * middle * middle + along * ellipse.y * ellipse.y;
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
}

/* Which of a batch's splats this lane names to the matrix loads, so that lane t ends up with splats 8t to 8t + 7. */
DEVICE_INLINE int place_in_batch()
{
    return lane_index() % 8 * 4 + lane_index() / 8;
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
    uint32_t flushed;
#ifdef TRY_EXP
    __half2 held = __floats2half2_rn(exp2f(first), exp2f(second));
    asm("min.ftz.f16x2 %0, %1, %2;"
        : "=r"(flushed)
        : "r"(half_bits(held)), "r"(half_bits(__float2half2_rn(SPLAT_MAX_ALPHA / ALPHA_SCALE))));
    return bits_half(flushed);
#else
    __half2 s = __floats2half2_rn(first, second);
    __half2 root = __hfma2_relu(s, __hfma2(s, s, __float2half2_rn(CUBIC_LINEAR)), __float2half2_rn(CUBIC_CONSTANT));
    uint32_t square = half_bits(__hmul2(root, root));
    asm("mul.rn.ftz.f16x2 %0, %1, %1;" : "=r"(flushed) : "r"(square));
    return __hmin2(bits_half(flushed), __float2half2_rn(SPLAT_MAX_ALPHA / ALPHA_SCALE));
#endif
}

/* From what shows through each of the lane's runs, for two rows, to what reaches the start of each. */
DEVICE_INLINE void chain_runs(__half2 (&runs)[2], __half2 *transmittance)
{
    __half2 first_runs = __lows2half2(runs[0], runs[1]);
    __half2 own = __hmul2(first_runs, __highs2half2(runs[0], runs[1]));
    __half2 neighbour = __shfl_xor_sync(ALL_LANES, own, 1);
    __half2 pair = __hmul2(own, neighbour);
    __half2 other_pair = __shfl_xor_sync(ALL_LANES, pair, 2);
    __half2 start = *transmittance;
    *transmittance = __hmul2(start, __hmul2(pair, other_pair));
    if (lane_index() & 1)
        start = __hmul2(start, neighbour);
    if (lane_index() & 2)
        start = __hmul2(start, other_pair);
    __half2 second_start = __hmul2(start, first_runs);
    runs[0] = __lows2half2(start, second_start);
    runs[1] = __highs2half2(start, second_start);
}

/* The addresses are those of the rows of the splat at place_in_batch(). */
DEVICE_INLINE void blend_batch(block_lane *block, uint32_t front_address, uint32_t back_address)
{
    uint32_t front[4];
    uint32_t back[4];
    uint32_t colors[4];
    load_matrices(front_address, front);
    load_matrices(back_address, back);
    load_matrices_transposed(back_address, colors);
    /* The channel before red is a coefficient, whose sum is of no use. Ones there sum the weights. */
#pragma unroll
    for (int step = 0; step < 4; step++)
        colors[step] = lane_index() / 4 == 3 ? half_bits(__float2half2_rn(1.0f)) : colors[step];

#pragma unroll
    for (int pair = 0; pair < ROW_PAIRS; pair++) {
        __half2 weights[4][2];
        __half2 runs[2] = {__float2half2_rn(1.0f), __float2half2_rn(1.0f)};
#pragma unroll
        for (int step = 0; step < 4; step++) {
            float levels[4] = {0.0f, 0.0f, 0.0f, 0.0f};
            multiply_add(levels, block->terms[pair], front[step], back[step]);
#pragma unroll
            for (int row = 0; row < 2; row++) {
                __half2 alphas = held_alphas(levels[2 * row], levels[2 * row + 1]);
                weights[step][row] = step == 0 ? alphas : __hmul2(alphas, runs[row]);
                runs[row] = __hfma2(weights[step][row], __float2half2_rn(-ALPHA_SCALE), runs[row]);
            }
        }
        chain_runs(runs, &block->transmittance[pair]);
#pragma unroll
        for (int step = 0; step < 4; step += 2) {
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
