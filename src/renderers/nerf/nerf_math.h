/* One ray through a radiance field, on any device: marching, hashing, blending and storing. */
#pragma once

#include "base/fast_math.h"
#include "base/geometry.h"
#include "renderers/nerf/nerf_pass.h"

#define NERF_FIRST_HARMONIC 0.28209479177f
#define NERF_LAST_STEP 0x1p23f /* floats count exactly up to here */
#define NERF_LARGEST_COLOR_LOGIT 10.0f

enum {
    NERF_NEAR_SIDE,
    NERF_FAR_SIDE, /* of a cut */
};

/* For powers from -126 to 127. fast_exp2 is too coarse here: its error would move samples, and tint empty space. */
PLAIT_INLINE float nerf_exp2(float power)
{
#ifdef __CUDA_ARCH__
    return exp2f(power);
#else
    const float rounder = 0x1.8p23f;
    float shifted = power + rounder;
    float rest = (power - (shifted - rounder)) * (1.0f / LOG2_E);
    float tail = 1.0f / 6.0f + rest * (1.0f / 24.0f + rest * (1.0f / 120.0f + rest * (1.0f / 720.0f)));
    float fraction = 1.0f + rest * (1.0f + rest * (0.5f + rest * tail));
    return plait_bits_float(plait_float_bits(fraction) + (plait_float_bits(shifted) << 23));
#endif
}

/* ---- The field ---- */

PLAIT_INLINE int nerf_weight_count(int inputs, int inner_layers)
{
    return NERF_WIDTH * (inputs + inner_layers * NERF_WIDTH + NERF_TILE);
}

PLAIT_INLINE uint32_t nerf_entry(const nerf_level *level, uint32_t x, uint32_t y, uint32_t z)
{
#ifdef __CUDA_ARCH__
    /* Two corners share `row`. Left to itself, the compiler spends two instructions on each. */
    uint32_t row;
    asm("lop3.b32 %0, %1, %2, %3, 0x28;" /* (a ^ b) & c */
        : "=r"(row)
        : "r"(y * level->y_factor), "r"(z * level->z_factor), "r"(level->mask));
#else
    uint32_t row = (y * level->y_factor ^ z * level->z_factor) & level->mask;
#endif
    return (x & level->mask) ^ row;
}

/* The cell of a level that holds a coordinate from 0 to 1, and how far into it that lies. Only the low 24 bits of the
 * result count, which is all that nerf_entry keeps. */
PLAIT_INLINE uint32_t nerf_level_cell(const nerf_level *level, float coordinate, float *fraction)
{
    float position = coordinate * level->scale + 0.5f;
#ifdef __CUDA_ARCH__
    /* Conversions run at an eighth of the rate of additions. */
    float shifted = __fadd_rd(position, 0x1p23f);
    *fraction = position - (shifted - 0x1p23f);
    return __float_as_uint(shifted);
#else
    int32_t cell = (int32_t)position;
    *fraction = position - (float)cell;
    return (uint32_t)cell;
#endif
}

PLAIT_INLINE void nerf_harmonics(const float direction[3], float terms[NERF_TILE])
{
    float x = direction[0];
    float y = direction[1];
    float z = direction[2];
    terms[0] = NERF_FIRST_HARMONIC;
    terms[1] = -0.48860251f * y;
    terms[2] = 0.48860251f * z;
    terms[3] = -0.48860251f * x;
    terms[4] = 1.09254843f * x * y;
    terms[5] = -1.09254843f * y * z;
    terms[6] = 0.31539157f * (3.0f * z * z - 1.0f);
    terms[7] = -1.09254843f * x * z;
    terms[8] = 0.54627422f * (x * x - y * y);
    terms[9] = -0.59004359f * y * (3.0f * x * x - y * y);
    terms[10] = 2.89061144f * x * y * z;
    terms[11] = -0.45704580f * y * (5.0f * z * z - 1.0f);
    terms[12] = 0.37317633f * z * (5.0f * z * z - 3.0f);
    terms[13] = -0.45704580f * x * (5.0f * z * z - 1.0f);
    terms[14] = 1.44530572f * z * (x * x - y * y);
    terms[15] = -0.59004359f * x * (x * x - 3.0f * y * y);
}

PLAIT_INLINE float nerf_color(const nerf_field *field, float logit)
{
    float power = nerf_exp2(LOG2_E * plait_clamp(logit, -NERF_LARGEST_COLOR_LOGIT, NERF_LARGEST_COLOR_LOGIT));
    return field->high_range ? power : power / (1.0f + power);
}

/* ---- Marching ---- */

PLAIT_INLINE float nerf_step_distance(const nerf_steps *steps, float step)
{
    float number = step + steps->phase;
    return number <= steps->knee_step ? number * steps->length
                                      : steps->knee_distance * nerf_exp2((number - steps->knee_step) * steps->growth);
}

/* The first step at or after a distance. */
PLAIT_INLINE float nerf_step_from(const nerf_steps *steps, float distance)
{
    float number = distance <= steps->knee_distance
                       ? distance * steps->inverse_length
                       : steps->knee_step + fast_log2(distance * steps->inverse_knee_distance) * steps->inverse_growth;
    return ceilf(number - steps->phase);
}

typedef struct nerf_ray {
    float direction[3]; /* of unit length in field space */
    float depth_per_distance;
    float step; /* the next one; none is left once it reaches end_step */
    float end_step;
} nerf_ray;

/* Finite, so that a ray along a face gives no NaN. */
PLAIT_INLINE float nerf_reciprocal(float value)
{
    return 1.0f / (fabsf(value) < 1e-12f ? 1e-12f : value);
}

PLAIT_INLINE void nerf_clip(float low, float high, float origin, float direction, float *enter, float *leave)
{
    float first = (low - origin) * nerf_reciprocal(direction);
    float second = (high - origin) * nerf_reciprocal(direction);
    *enter = plait_max(plait_min(first, second), *enter);
    *leave = plait_min(plait_max(first, second), *leave);
}

PLAIT_INLINE int nerf_tile(const nerf_pass *pass, int x, int y)
{
    return y / PLAIT_TILE * pass->tile_columns + x / PLAIT_TILE;
}

/* 0 where the tile is not cut. */
PLAIT_INLINE float nerf_cut_depth(const nerf_pass *pass, int tile)
{
    return pass->target.cut_depths ? pass->target.cut_depths[tile] : 0.0f;
}

PLAIT_INLINE int nerf_side_count(const nerf_pass *pass, int tile)
{
    if (pass->target.tile_mask && !pass->target.tile_mask[tile])
        return 0;
    return nerf_cut_depth(pass, tile) > 0.0f ? 2 : 1;
}

PLAIT_INLINE bool nerf_draws(const nerf_pass *pass, int side, int x, int y)
{
    return rect_contains(pass->rect, x, y) &&
           (side == NERF_NEAR_SIDE || rect_contains(pass->target.far_image.rect, x, y));
}

PLAIT_INLINE nerf_ray nerf_ray_start(const nerf_pass *pass, int side, int x, int y)
{
    nerf_ray ray;
    float *direction = ray.direction;
    for (int axis = 0; axis < 3; axis++)
        direction[axis] =
            pass->from_pixel[axis][0] * (float)x + pass->from_pixel[axis][1] * (float)y + pass->from_pixel[axis][2];
    ray.depth_per_distance =
        fast_inverse_root(direction[0] * direction[0] + direction[1] * direction[1] + direction[2] * direction[2]);
    for (int axis = 0; axis < 3; axis++)
        direction[axis] *= ray.depth_per_distance;

    float cut = nerf_cut_depth(pass, nerf_tile(pass, x, y));
    float enter = plait_max(pass->near, side == NERF_FAR_SIDE ? cut : 0.0f) / ray.depth_per_distance;
    float leave = side == NERF_NEAR_SIDE && cut > 0.0f ? cut / ray.depth_per_distance : INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        const float *row = pass->to_crop[axis];
        nerf_clip(pass->box.min[axis], pass->box.max[axis], pass->origin[axis], direction[axis], &enter, &leave);
        nerf_clip(pass->crop.min[axis], pass->crop.max[axis],
                  affine_row(row, pass->origin[0], pass->origin[1], pass->origin[2]),
                  row[0] * direction[0] + row[1] * direction[1] + row[2] * direction[2], &enter, &leave);
    }
    ray.step = nerf_step_from(&pass->steps, enter);
    ray.end_step = enter < leave ? plait_min(nerf_step_from(&pass->steps, leave), NERF_LAST_STEP) : 0.0f;
    return ray;
}

/* A step of a ray, and the occupancy cell that it lies in. */
typedef struct nerf_probe {
    float distance;
    float point[3];
    float cells_per_unit; /* of the smallest cascade that holds the point */
    float position[3];    /* in those cells */
    float cell[3];
    uint32_t index; /* among the clearances */
} nerf_probe;

PLAIT_INLINE nerf_probe nerf_probe_at(const nerf_pass *pass, const nerf_steps *steps, const float direction[3],
                                      float step)
{
    nerf_probe probe;
    probe.distance = nerf_step_distance(steps, step);
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        probe.point[axis] = pass->origin[axis] + probe.distance * direction[axis];
    /* Cascade c reaches 2^c / 2, so the exponent tells which. */
    float reach = plait_max(plait_max(fabsf(probe.point[0]), fabsf(probe.point[1])), fabsf(probe.point[2]));
    int cascade = clamp_int((int)(plait_float_bits(reach) >> 23) - 125, 0, pass->field.cascades - 1);
    probe.cells_per_unit = plait_bits_float(plait_float_bits((float)NGP_GRID_SIZE) - ((uint32_t)cascade << 23));
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        probe.position[axis] = probe.point[axis] * probe.cells_per_unit + 0.5f * NGP_GRID_SIZE;
        probe.cell[axis] = floorf(plait_clamp(probe.position[axis], 0.0f, NGP_GRID_SIZE - 1.0f));
    }
    int index = (int)((probe.cell[2] * NGP_GRID_SIZE + probe.cell[1]) * NGP_GRID_SIZE + probe.cell[0]);
    probe.index = (uint32_t)(cascade * (int)NGP_GRID_CELLS + index);
    return probe;
}

/* The first step outside the empty cube around the probe's cell, or outside its cascade. */
PLAIT_INLINE float nerf_jump(const nerf_steps *steps, const float direction[3], const nerf_probe *probe,
                             float clearance)
{
    float cells = INFINITY;
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        float slope = nerf_reciprocal(direction[axis]);
        float face = slope > 0.0f ? plait_min(probe->cell[axis] + clearance, (float)NGP_GRID_SIZE)
                                  : plait_max(probe->cell[axis] + 1.0f - clearance, 0.0f);
        cells = plait_min((face - probe->position[axis]) * slope, cells);
    }
    return nerf_step_from(steps, probe->distance + cells / probe->cells_per_unit);
}

/* From 0 to 1 across the largest cascade. */
PLAIT_INLINE float nerf_grid_coordinate(const nerf_field *field, float coordinate)
{
    return plait_clamp(coordinate * field->inverse_size + 0.5f, 0.0f, 1.0f);
}

/* ---- Blending ---- */

/* Most samples lie in front of a surface and weigh next to nothing. They all count for alpha and depth, but the colour
 * network runs only once enough weight has gathered, and its answer stands for all of that weight. */
typedef struct nerf_blend {
    float transparency;
    float unshaded; /* weight that has no colour yet */
    float distance; /* weighted sum */
    float color[3]; /* weighted sum */
} nerf_blend;

PLAIT_INLINE nerf_blend nerf_blend_start(void)
{
    nerf_blend blend = {1.0f, 0.0f, 0.0f, {0.0f, 0.0f, 0.0f}};
    return blend;
}

PLAIT_INLINE float nerf_alpha(const nerf_steps *steps, float density_logit, float distance)
{
    float length = plait_max(distance * steps->cone, steps->length);
    float thickness = length * nerf_exp2(LOG2_E * plait_clamp(density_logit, -60.0f, 60.0f));
    return 1.0f - nerf_exp2(-LOG2_E * plait_min(thickness, 60.0f));
}

PLAIT_INLINE bool nerf_blend_is_opaque(const nerf_pass *pass, const nerf_blend *blend)
{
    return blend->transparency < pass->least_transparency;
}

/* Returns the weight to give this sample's colour, or 0 if it needs none. Samples that were taken ahead are ignored
 * once the ray is opaque. */
PLAIT_INLINE float nerf_blend_add(const nerf_pass *pass, nerf_blend *blend, float alpha, float distance)
{
    if (nerf_blend_is_opaque(pass, blend))
        return 0.0f;
    float weight = alpha * blend->transparency;
    float gathered = blend->unshaded + weight;
    bool shades = gathered >= pass->shading_weight;
    blend->transparency -= weight;
    blend->distance += weight * distance;
    blend->unshaded = shades ? 0.0f : gathered;
    return shades ? gathered : 0.0f;
}

PLAIT_INLINE plait_pixel nerf_blend_pixel(const nerf_pass *pass, const nerf_blend *blend, float depth_per_distance)
{
    plait_pixel empty = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    float weight = 1.0f - blend->transparency;
    float shaded = weight - blend->unshaded;
    if (shaded < 0.5f * pass->shading_weight)
        return empty;
    float alpha = nerf_blend_is_opaque(pass, blend) ? 1.0f : weight;
    float color[3];
    for (int channel = 0; channel < 3; channel++) {
        float value = blend->color[channel] / shaded;
        if (pass->linear_colors || pass->gain != 1.0f)
            value = plait_srgb_encode(pass->gain * (pass->linear_colors ? value : plait_srgb_decode(value)));
        color[channel] = value * alpha;
    }
    plait_pixel pixel = {color[0], color[1], color[2], alpha, blend->distance / weight * depth_per_distance};
    return pixel;
}

/* ---- Storing ---- */

/* Adds a ray to the pixel's sum, and returns the mean after the last. Like instant-ngp, it averages in linear light. */
PLAIT_INLINE plait_pixel nerf_average(const nerf_pass *pass, plait_pixel *sum, plait_pixel pixel)
{
    plait_pixel total = {plait_srgb_decode(pixel.red), plait_srgb_decode(pixel.green), plait_srgb_decode(pixel.blue),
                         pixel.alpha, pixel.alpha * pixel.depth};
    if (pass->sample > 0) {
        total.red += sum->red;
        total.green += sum->green;
        total.blue += sum->blue;
        total.alpha += sum->alpha;
        total.depth += sum->depth;
    }
    *sum = total;
    float samples = (float)pass->samples;
    plait_pixel mean = {plait_srgb_encode(total.red / samples), plait_srgb_encode(total.green / samples),
                        plait_srgb_encode(total.blue / samples), total.alpha / samples,
                        total.alpha > 0.0f ? total.depth / total.alpha : 0.0f};
    return mean;
}

PLAIT_INLINE void nerf_store(const nerf_pass *pass, int side, int x, int y, plait_pixel pixel)
{
    if (pass->samples > 1) {
        int index = ((y - pass->rect.y) * pass->rect.width + x - pass->rect.x) * 2 + side;
        pixel = nerf_average(pass, &pass->sums[index], pixel);
    }
    if (pass->sample == pass->samples - 1)
        plait_store(side == NERF_FAR_SIDE ? &pass->target.far_image : &pass->target.image, x, y, pixel);
}

/* Hands a row group's count to the job, and clears it. One pass stands for all of a pixel's. */
PLAIT_INLINE void nerf_report_work(const nerf_pass *pass, int group, uint32_t *counts)
{
    if (pass->target.row_work)
        pass->target.row_work[group] = (float)counts[group] * (float)pass->samples;
    counts[group] = 0;
}
