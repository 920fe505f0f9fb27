/* The maths of one splat, for the CPU's lanes and the GPU's threads alike. */
#pragma once

#include "base/vector.h"
#include "renderers/splat/splat_pass.h"

#define SPLAT_MAX_ALPHA 0.99f
/* Blending stops where less than this shows through: a quarter of an 8-bit step. */
#define SPLAT_OPAQUE (1.0f / 1024.0f)

/* A splat on the screen. At (dx, dy) from its centre,
 *
 *     log2(255 alpha) = peak - across (dx + shear dy)^2 - along dy^2
 *
 * and it shows where that is positive. Unlike the inverse covariance, this form does not cancel for long thin splats.
 */
typedef struct splat_ellipse {
    float x;
    float y;
    float shear;
    float across;
    float along;
    float peak;
} splat_ellipse;

/* What blending needs of a splat in one eye. */
typedef struct __attribute__((aligned(16))) splat_record {
    float x;
    float y;
    float shear;
    float across;
    float along; /* its sign is a 17th bit of the peak: read both with splat_record_ellipse */
    float depth;
    uint32_t red_green; /* half floats */
    uint32_t blue_peak; /* a half float, then steps as in the model */
} splat_record;

/* A range of tiles, counted from the pass's first: `first | end << 10`, or 0 if it is empty. */
#define SPLAT_RANGE_BITS 10

PLAIT_INLINE int splat_range_first(uint32_t range)
{
    return (int)(range & ((1u << SPLAT_RANGE_BITS) - 1));
}

PLAIT_INLINE int splat_range_end(uint32_t range)
{
    return splat_range_first(range >> SPLAT_RANGE_BITS);
}

/* The bands and each eye's columns that a splat touches. */
PLAIT_INLINE uint64_t splat_footprint(uint32_t bands, uint32_t left_columns, uint32_t right_columns)
{
    return bands | (uint64_t)left_columns << 2 * SPLAT_RANGE_BITS | (uint64_t)right_columns << 4 * SPLAT_RANGE_BITS;
}

PLAIT_INLINE uint32_t splat_footprint_columns(uint64_t footprint, int eye)
{
    return (uint32_t)(footprint >> (2 + 2 * eye) * SPLAT_RANGE_BITS);
}

/* ---- Culling ---- */

PLAIT_INLINE bool splat_chunk_may_show(const splat_pass *pass, const splat_instance *instance,
                                       const splat_chunk_bounds *bounds)
{
    const float(*matrix)[4] = instance->to_camera;
    float center[3];
    affine_point(matrix, bounds->center, center);
    bool may_show = true;
    for (int axis = 0; axis < 3; axis++)
        may_show &= bounds->center[axis] + bounds->half_size[axis] >= instance->crop.min[axis] &&
                    bounds->center[axis] - bounds->half_size[axis] <= instance->crop.max[axis];
    for (int index = 0; index < SPLAT_CULL_PLANES; index++) {
        const float *plane = pass->cull[index].plane;
        float farthest = affine_row(plane, center[0], center[1], center[2]) +
                         pass->cull[index].widening * instance->stretch * bounds->reach;
        for (int axis = 0; axis < 3; axis++)
            farthest += bounds->half_size[axis] *
                        fabsf(plane[0] * matrix[0][axis] + plane[1] * matrix[1][axis] + plane[2] * matrix[2][axis]);
        may_show &= farthest >= 0.0f;
    }
    return may_show;
}

/* ---- Projection. `words` is a splat's word in the first plane of its chunk. ---- */

PLAIT_INLINE uint32_t splat_word(const uint32_t *words, int plane)
{
    return words[(size_t)plane * SPLAT_CHUNK];
}

PLAIT_INLINE vector3 splat_position(const uint32_t *words)
{
    vector3 position = {plait_bits_float(splat_word(words, SPLAT_PLANE_X)),
                        plait_bits_float(splat_word(words, SPLAT_PLANE_Y)),
                        plait_bits_float(splat_word(words, SPLAT_PLANE_Z))};
    return position;
}

/* What the eyes share. The splat is a unit Gaussian mapped by the matrix with rows `right`, `down` and `forward`. */
typedef struct splat_shape {
    vector3 center;
    vector3 right;
    vector3 forward;
    vector3 down_pixels; /* the row of that map that gives the screen's y */
    float y;
    float peak; /* 0 if it is cropped or too near */
    float antialiased;
} splat_shape;

PLAIT_INLINE vector3 splat_turn_row(const float row[4], vector3 x_axis, vector3 y_axis, vector3 z_axis)
{
    vector3 direction = {row[0], row[1], row[2]};
    vector3 result = {vector_dot(direction, x_axis), vector_dot(direction, y_axis), vector_dot(direction, z_axis)};
    return result;
}

/* One row of the perspective Jacobian, applied to the map. */
PLAIT_INLINE vector3 splat_to_pixels(vector3 row, vector3 forward, float slope, float pixels_per_metre)
{
    vector3 result = {(row.x - slope * forward.x) * pixels_per_metre, (row.y - slope * forward.y) * pixels_per_metre,
                      (row.z - slope * forward.z) * pixels_per_metre};
    return result;
}

/* Negative outside the box. */
PLAIT_INLINE float splat_room_in(const plait_box *box, vector3 position)
{
    float room = plait_min(plait_min(position.x - box->min[0], box->max[0] - position.x),
                           plait_min(position.y - box->min[1], box->max[1] - position.y));
    return plait_min(room, plait_min(position.z - box->min[2], box->max[2] - position.z));
}

PLAIT_INLINE splat_shape splat_to_camera(const splat_pass *pass, const splat_instance *instance, const uint32_t *words)
{
    uint32_t turn_wx = splat_word(words, SPLAT_PLANE_ROTATION_WX);
    uint32_t turn_yz = splat_word(words, SPLAT_PLANE_ROTATION_YZ);
    uint32_t scale_xy = splat_word(words, SPLAT_PLANE_SCALE_XY);
    uint32_t scale_z_peak = splat_word(words, SPLAT_PLANE_SCALE_Z_PEAK);
    /* With the root of 2 folded in, products of components are the doubled ones that a rotation matrix has. */
    const float unit = 1.41421356f / 32767.0f;
    float w = (float)((int32_t)(turn_wx << 16) >> 16) * unit;
    float x = (float)((int32_t)turn_wx >> 16) * unit;
    float y = (float)((int32_t)(turn_yz << 16) >> 16) * unit;
    float z = (float)((int32_t)turn_yz >> 16) * unit;
    float scale_x = splat_unpack_scale(scale_xy);
    float scale_y = splat_unpack_scale(scale_xy >> 16);
    float scale_z = splat_unpack_scale(scale_z_peak);
    vector3 x_axis = {(1.0f - y * y - z * z) * scale_x, (x * y + w * z) * scale_x, (x * z - w * y) * scale_x};
    vector3 y_axis = {(x * y - w * z) * scale_y, (1.0f - x * x - z * z) * scale_y, (y * z + w * x) * scale_y};
    vector3 z_axis = {(x * z + w * y) * scale_z, (y * z - w * x) * scale_z, (1.0f - x * x - y * y) * scale_z};

    const float(*matrix)[4] = instance->to_camera;
    vector3 position = splat_position(words);
    splat_shape shape;
    shape.center.x = affine_row(matrix[0], position.x, position.y, position.z);
    shape.center.y = affine_row(matrix[1], position.x, position.y, position.z);
    shape.center.z = affine_row(matrix[2], position.x, position.y, position.z);
    shape.right = splat_turn_row(matrix[0], x_axis, y_axis, z_axis);
    shape.forward = splat_turn_row(matrix[2], x_axis, y_axis, z_axis);
    float inverse_depth = 1.0f / shape.center.z;
    float slope = shape.center.y * inverse_depth;
    shape.down_pixels = splat_to_pixels(splat_turn_row(matrix[1], x_axis, y_axis, z_axis), shape.forward,
                                        plait_clamp(slope, pass->slope_range_y[0], pass->slope_range_y[1]),
                                        pass->focal_y * inverse_depth);
    shape.y = pass->focal_y * slope + pass->center_y;

    float room = plait_min(splat_room_in(&instance->crop, position), shape.center.z - pass->near);
    shape.peak = room >= 0.0f ? (float)(int32_t)(scale_z_peak >> 16) * (1.0f / SPLAT_PEAK_STEPS) : 0.0f;
    shape.antialiased = instance->antialiased;
    return shape;
}

/* The tiles, of `count` from `first`, with a pixel centre within `radius` of `center`. NaN gives none. */
PLAIT_INLINE uint32_t splat_tile_range(float center, float radius, int first, int count)
{
    float origin = (float)(first * PLAIT_TILE);
    float low = (center - radius - origin + 0.5f) * (1.0f / PLAIT_TILE);
    float high = (center + radius - origin - 0.5f) * (1.0f / PLAIT_TILE);
    int low_tile = (int)plait_clamp(low, 0.0f, (float)count);
    int end_tile = (int)plait_clamp(high + 1.0f, 0.0f, (float)count);
    return low_tile < end_tile ? (uint32_t)(low_tile | end_tile << SPLAT_RANGE_BITS) : 0;
}

/* Radii are rounded to this grid, and so are centres, so that moving a range's origin by whole tiles is exact. */
PLAIT_INLINE float splat_snap(float pixels)
{
    const float rounder = 0x1.8p15f;
    return (pixels + rounder) - rounder;
}

PLAIT_INLINE float splat_radius(float peak, float variance)
{
    return splat_snap(sqrtf(2.0f / LOG2_E * peak * variance));
}

PLAIT_INLINE uint32_t splat_bands(const splat_pass *pass, const splat_instance *instance, splat_shape shape)
{
    float radius = splat_radius(shape.peak, vector_dot(shape.down_pixels, shape.down_pixels) + instance->variance);
    uint32_t bands = splat_tile_range(splat_snap(shape.y), radius, pass->first_band, pass->band_count);
    return shape.peak > 0.0f ? bands : 0;
}

/* Lagrange's identity gives the determinant without the cancellation of xx yy - xy^2. */
PLAIT_INLINE float splat_square_area(vector3 right, vector3 down)
{
    vector3 normal = {right.y * down.z - right.z * down.y, right.z * down.x - right.x * down.z,
                      right.x * down.y - right.y * down.x};
    return vector_dot(normal, normal);
}

typedef struct splat_image {
    splat_ellipse ellipse;
    uint32_t columns;
} splat_image;

PLAIT_INLINE splat_image splat_to_eye(const splat_eye *eye, const splat_instance *instance, splat_shape shape)
{
    float inverse_depth = 1.0f / shape.center.z;
    float slope = (shape.center.x - eye->offset) * inverse_depth;
    vector3 down = shape.down_pixels;
    vector3 right =
        splat_to_pixels(shape.right, shape.forward, plait_clamp(slope, eye->slope_range[0], eye->slope_range[1]),
                        eye->focal * inverse_depth);
    float variance_x = vector_dot(right, right) + instance->variance;
    float variance_y = vector_dot(down, down) + instance->variance;
    float bare_determinant = splat_square_area(right, down);
    float inverse_determinant =
        1.0f / (bare_determinant + instance->variance * (variance_x + variance_y - instance->variance));
    float inverse_variance_y = 1.0f / variance_y;
    float dimming = 0.5f * fast_log2(plait_max(bare_determinant * inverse_determinant, 1e-10f));

    splat_image image;
    image.ellipse.x = eye->focal * slope + eye->center;
    image.ellipse.y = shape.y;
    image.ellipse.shear = -vector_dot(right, down) * inverse_variance_y;
    image.ellipse.across = 0.5f * LOG2_E * variance_y * inverse_determinant;
    image.ellipse.along = 0.5f * LOG2_E * inverse_variance_y;
    image.ellipse.peak = plait_max(shape.peak + shape.antialiased * dimming, 0.0f);
    uint32_t columns = splat_tile_range(splat_snap(image.ellipse.x), splat_radius(image.ellipse.peak, variance_x),
                                        eye->first_column, eye->column_count);
    /* A splat so large that its determinant overflowed has no usable ellipse. */
    image.columns = plait_min(image.ellipse.peak, image.ellipse.across) > 0.0f ? columns : 0;
    return image;
}

PLAIT_INLINE float splat_distance(const splat_pass *pass, vector3 center)
{
    vector3 away = {center.x - pass->viewer[0], center.y - pass->viewer[1], center.z - pass->viewer[2]};
    return sqrtf(vector_dot(away, away));
}

PLAIT_INLINE uint32_t splat_key(const splat_pass *pass, vector3 center)
{
    float distance = splat_distance(pass, center);
    float measure = plait_max(pass->by_distance ? distance : center.z, plait_bits_float(pass->key_base));
    int key = (int)((plait_float_bits(measure) - pass->key_base) >> pass->key_shift);
    return (uint32_t)min_int(key, (1 << 8 * SPLAT_KEY_BYTES) - 1);
}

/* Once a splat in the sorted list is this deep, none after it is nearer than `depth`. Equal keys are in any order. */
PLAIT_INLINE float splat_depth_past(const splat_pass *pass, float depth)
{
    uint32_t bits = plait_float_bits(plait_max(depth, plait_bits_float(pass->key_base)));
    uint32_t next_key = ((bits - pass->key_base) >> pass->key_shift) + 1;
    if (pass->by_distance || next_key >> 8 * SPLAT_KEY_BYTES || depth > 1e38f)
        return INFINITY;
    return plait_bits_float(pass->key_base + (next_key << pass->key_shift));
}

/* ---- Blending ---- */

PLAIT_INLINE uint32_t splat_peak_steps(float peak)
{
    return (uint32_t)(int32_t)(peak * SPLAT_PEAK_STEPS + 0.5f);
}

PLAIT_INLINE uint32_t splat_pack_peak(float peak)
{
    return splat_peak_steps(peak) << 16;
}

/* Only a merged splat's peak needs the 17th bit, and that is the same in both eyes. */
PLAIT_INLINE float splat_pack_along(splat_ellipse ellipse)
{
    return splat_peak_steps(ellipse.peak) >> 16 ? -ellipse.along : ellipse.along;
}

/* With its centre counted from the pixel position (x, y). */
PLAIT_INLINE splat_ellipse splat_record_ellipse(splat_record record, float x, float y)
{
    uint32_t steps = record.blue_peak >> 16 | plait_float_bits(record.along) >> 31 << 16;
    splat_ellipse ellipse = {record.x - x,  record.y - y,        record.shear,
                             record.across, fabsf(record.along), (float)(int32_t)steps / SPLAT_PEAK_STEPS};
    return ellipse;
}

PLAIT_INLINE float splat_level(splat_ellipse ellipse, float x, float y)
{
    float down = y - ellipse.y;
    float right = x - ellipse.x + ellipse.shear * down;
    return ellipse.peak - ellipse.across * right * right - ellipse.along * down * down;
}

/* A quartic gives the fourth root of alpha, for an error below 0.0001 in a shorter chain of operations than exp2. */
PLAIT_INLINE float splat_alpha(float level)
{
    float square = level * level;
    float root = (0.25033341f + 0.04295765f * level) +
                 square * ((4.08486277e-03f + 1.22003127e-04f * level) + 2.02796327e-05f * square);
    float alpha = (root * root) * (root * root);
    /* Positive floats order as their bits do, and there is one instruction for that. */
    int32_t bits = min_int((int32_t)plait_float_bits(alpha), (int32_t)plait_float_bits(SPLAT_MAX_ALPHA));
    return plait_bits_float((uint32_t)(bits & ~((int32_t)plait_float_bits(level) >> 31)));
}

typedef struct splat_outline {
    float half_height;
    float rightmost_y; /* from the centre; the leftmost point is opposite */
    float inverse_across;
} splat_outline;

PLAIT_INLINE splat_outline splat_trace_outline(splat_ellipse ellipse)
{
    splat_outline outline;
    outline.inverse_across = 1.0f / ellipse.across;
    float square_height = ellipse.peak / ellipse.along;
    float square_width = ellipse.peak * outline.inverse_across + ellipse.shear * ellipse.shear * square_height;
    outline.half_height = sqrtf(square_height);
    outline.rightmost_y = -ellipse.shear * square_height * fast_inverse_root(square_width);
    return outline;
}

PLAIT_INLINE float splat_half_chord(splat_ellipse ellipse, splat_outline outline, float down)
{
    return sqrtf(plait_max(ellipse.peak - ellipse.along * down * down, 0.0f) * outline.inverse_across);
}

/* A bit for each block before the nearest whole number to `edge`. Adding 2^23 rounds it into the low bits. */
PLAIT_INLINE uint32_t splat_blocks_to(float edge, int size)
{
    float rounded = plait_clamp(edge, 0.0f, (float)PLAIT_TILE / (float)size) + 0x1p23f;
    return ~(~0u << (plait_float_bits(rounded) & 31));
}

/* A bit for each square block of `size` pixels that the ellipse touches, in one strip of blocks across a tile. The
 * ellipse is counted from the centre of the tile's first pixel. */
PLAIT_INLINE uint32_t splat_strip_mask(splat_ellipse ellipse, splat_outline outline, int strip, int size)
{
    float top = plait_max((float)(strip * size) - ellipse.y, -outline.half_height);
    float bottom = plait_min((float)(strip * size + size - 1) - ellipse.y, outline.half_height);
    float left_y = plait_clamp(-outline.rightmost_y, top, bottom);
    float right_y = plait_clamp(outline.rightmost_y, top, bottom);
    float left = ellipse.x - ellipse.shear * left_y - splat_half_chord(ellipse, outline, left_y);
    float right = ellipse.x - ellipse.shear * right_y + splat_half_chord(ellipse, outline, right_y);
    uint32_t mask =
        splat_blocks_to(right / (float)size + 0.5f, size) & ~splat_blocks_to((left + 1.0f) / (float)size - 0.5f, size);
    return top <= bottom ? mask : 0;
}

/* Which depths of a tile go to one of a target's two images. */
typedef struct splat_depth_range {
    float low;
    float end;
} splat_depth_range;

/* How many of the target's images the tile has: none if it is masked or outside, two if it is cut. */
PLAIT_INLINE int splat_tile_sides(const splat_pass *pass, int eye, int column, int row, float *cut_depth)
{
    const plait_target *target = &pass->targets[eye];
    int tile = row * pass->eyes[eye].view_columns + column;
    *cut_depth = 0.0f;
    if (rect_is_empty(rect_intersect(target->image.rect, tile_rect(column, row, PLAIT_TILE))) ||
        (target->tile_mask && !target->tile_mask[tile]))
        return 0;
    if (target->cut_depths)
        *cut_depth = target->cut_depths[tile];
    return *cut_depth > 0.0f ? 2 : 1;
}

PLAIT_INLINE splat_depth_range splat_side_depths(float cut_depth, int side)
{
    splat_depth_range range = {side ? cut_depth : 0.0f, side || cut_depth <= 0.0f ? INFINITY : cut_depth};
    return range;
}

/* A bit for each block of the tile, by rows, that holds some of `area`. */
PLAIT_INLINE uint64_t splat_blocks_in(plait_rect area, int size)
{
    area.x %= PLAIT_TILE;
    area.y %= PLAIT_TILE;
    plait_rect blocks = rect_in_tiles(area, size);
    uint64_t mask = 0;
    for (int row = blocks.y; row < blocks.y + blocks.height; row++)
        mask |= (uint64_t)((1u << blocks.width) - 1) << (row * (PLAIT_TILE / size) + blocks.x);
    return mask;
}
