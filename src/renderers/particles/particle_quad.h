/* From a particle to a quad on the screen, and from a quad to pixels, on the CPU and the GPU alike.
 *
 * Between the two, the splat renderer's sort and bins give each tile its quads. Parallel eyes share a record, and see
 * the same quad but for its x. */
#pragma once

#include "base/srgb_math.h"
#include "renderers/particles/particle_motion.h"
#include "renderers/splat/splat_math.h"

/* In pixels. A quad is never thinner than this from its middle, and is dimmed for what it gains, so that small ones
 * keep their light and do not flicker. */
#define PARTICLE_LEAST_ROUND 1.25f
#define PARTICLE_LEAST_SQUARE 0.5f

/* An element, as one pass sees it. */
typedef struct particle_instance {
    particle_system system;
    particle_clock clock;
    float to_camera[3][4];
    float stretch; /* the most that to_camera lengthens anything */
    plait_box crop;
    float depths[2]; /* the nearest and the farthest that a centre can be */
    /* How a half size in pixels is widened: hypot(max(size, least), blur) + ramp. */
    float least;
    float blur;
    float ramp;
} particle_instance;

/* It travels in the place of a splat_record. */
typedef struct __attribute__((aligned(16), may_alias)) particle_record {
    float right; /* of the point between the eyes, in metres */
    float y;
    float along_x; /* from the centre to the middle of one end */
    float along_y;
    float half_width;
    float depth;
    uint32_t red_green;  /* half floats: linear if they are added, and otherwise encoded */
    uint32_t blue_alpha; /* alpha as its root, which keeps the faintest from rounding to 0 */
} particle_record;

typedef struct particle_image {
    float right;
    float y;
    float along_x;
    float along_y;
    float half_width;
    float depth;
    float alpha;
    uint32_t bands; /* 0 if no eye sees it */
    uint32_t columns[2];
    uint32_t key;
} particle_image;

PLAIT_INLINE float particle_widen(const particle_instance *instance, float half_size)
{
    float held = at_least(half_size, instance->least);
    return sqrtf(held * held + instance->blur * instance->blur);
}

PLAIT_INLINE float particle_x(const splat_eye *eye, float right, float inverse_depth)
{
    return eye->focal * (right - eye->offset) * inverse_depth + eye->center;
}

PLAIT_INLINE particle_image particle_project(const splat_pass *pass, const particle_instance *instance, uint32_t index,
                                             particle_state state)
{
    vector3 center = vector_move(instance->to_camera, state.position);
    vector3 axis = vector_turn(instance->to_camera, state.axis);
    float inverse_depth = 1.0f / at_least(center.z, pass->near);
    float half_pixels = 0.5f * pass->focal_y * inverse_depth;
    float seen_x = axis.x - center.x * inverse_depth * axis.z;
    float seen_y = axis.y - center.y * inverse_depth * axis.z;
    float seen_square = seen_x * seen_x + seen_y * seen_y;
    float inverse_seen = fast_inverse_root(at_least(seen_square, 1e-30f));
    float cosine = seen_square > 1e-30f ? seen_x * inverse_seen : 1.0f;
    float sine = seen_square > 1e-30f ? seen_y * inverse_seen : 0.0f;

    /* At the edge of a wide view, perspective would draw a streak out beyond the element's bounds. */
    float size = instance->stretch * state.size;
    float bare_length = half_pixels * (size + state.streak * sqrtf(at_most(seen_square, vector_dot(axis, axis))));
    float bare_width = half_pixels * size * state.facing;
    float length = particle_widen(instance, bare_length);
    float width = particle_widen(instance, bare_width);

    particle_image image;
    image.alpha = state.opacity * bare_length * bare_width / (length * width);
    length += instance->ramp;
    image.half_width = width + instance->ramp;
    image.along_x = cosine * length;
    image.along_y = sine * length;
    image.depth = center.z;
    image.right = center.x;
    image.y = pass->focal_y * center.y * inverse_depth + pass->center_y;
    float radius_x = splat_snap(fabsf(image.along_x) + fabsf(sine) * image.half_width);
    float radius_y = splat_snap(fabsf(image.along_y) + fabsf(cosine) * image.half_width);
    UNROLL
    for (int side = 0; side < 2; side++) {
        const splat_eye *eye = &pass->eyes[side];
        image.columns[side] = splat_tile_range(splat_snap(particle_x(eye, center.x, inverse_depth)), radius_x,
                                               eye->first_column, eye->column_count);
    }
    vector3 place = {center.x, center.y, center.z};
    image.key = splat_key(pass, place);

    vector3 position = {state.position.x, state.position.y, state.position.z};
    bool shows = (plait_min(splat_room_in(&instance->crop, position), center.z - pass->near) >= 0.0f) &
                 (index < instance->system.count) & (image.alpha > 0.0f) & ((image.columns[0] | image.columns[1]) != 0);
    uint32_t bands = splat_tile_range(splat_snap(image.y), radius_y, pass->first_band, pass->band_count);
    image.bands = shows ? bands : 0;
    return image;
}

typedef struct particle_paint {
    uint32_t red_green;
    uint32_t blue_alpha;
} particle_paint;

PLAIT_INLINE vector3 particle_encode(vector3 linear)
{
    return vector_make(fast_srgb_encode(linear.x, true), fast_srgb_encode(linear.y, true),
                       fast_srgb_encode(linear.z, true));
}

/* What a record holds in half floats. */
typedef struct particle_tint {
    vector3 color;
    float root_alpha;
} particle_tint;

PLAIT_INLINE particle_tint particle_make_tint(vector3 linear, float alpha, bool adds)
{
    particle_tint tint = {adds ? linear : particle_encode(linear), sqrtf(alpha)};
    return tint;
}

PLAIT_INLINE particle_paint particle_pack_paint(vector3 linear, float alpha, bool adds)
{
    particle_tint tint = particle_make_tint(linear, alpha, adds);
    particle_paint paint = {plait_to_half(tint.color.x) | plait_to_half(tint.color.y) << 16,
                            plait_to_half(tint.color.z) | plait_to_half(tint.root_alpha) << 16};
    return paint;
}

/* A record, as one tile sees it. It counts from the centre of the tile's first pixel. */
typedef struct __attribute__((aligned(16))) particle_quad {
    float x;
    float y;
    float cosine;
    float sine;
    float length; /* half sizes if it is square, and their inverses if it is round */
    float width;
    float alpha;
    float depth; /* times its brightness, if it is added */
    vector3 color;
} particle_quad;

/* The tile's pixels that a quad may touch. The ends are not among them. */
typedef struct particle_box {
    int left;
    int top;
    int right;
    int bottom;
} particle_box;

PLAIT_INLINE float particle_brightness(vector3 color)
{
    return color.x + color.y + color.z;
}

/* The first pixel of a tile's row or column that lies beyond `edge`. */
PLAIT_INLINE int particle_pixel_after(float edge)
{
    return (int)held_within(edge + 1.0f, 0.0f, PLAIT_TILE);
}

PLAIT_INLINE particle_quad particle_place(particle_record record, particle_tint tint, const splat_eye *eye,
                                          plait_rect area, bool square, bool adds)
{
    float square_length = record.along_x * record.along_x + record.along_y * record.along_y;
    float inverse_length = fast_inverse_root(at_least(square_length, 1e-30f));
    particle_quad quad;
    quad.x =
        particle_x(eye, record.right, 1.0f / at_least(record.depth, 1e-15f)) - ((float)(area.x & -PLAIT_TILE) + 0.5f);
    quad.y = record.y - ((float)(area.y & -PLAIT_TILE) + 0.5f);
    quad.cosine = record.along_x * inverse_length;
    quad.sine = record.along_y * inverse_length;
    quad.length = square ? square_length * inverse_length : inverse_length;
    quad.width = square ? record.half_width : 1.0f / at_least(record.half_width, 1e-15f);
    quad.alpha = tint.root_alpha * tint.root_alpha;
    quad.color = tint.color;
    quad.depth = adds ? record.depth * particle_brightness(quad.color) : record.depth;
    return quad;
}

PLAIT_INLINE particle_quad particle_unpack(particle_record record, const splat_eye *eye, plait_rect area, bool square,
                                           bool adds)
{
    particle_tint tint = {vector_make(plait_from_half(record.red_green), plait_from_half(record.red_green >> 16),
                                      plait_from_half(record.blue_alpha)),
                          plait_from_half(record.blue_alpha >> 16)};
    return particle_place(record, tint, eye, area, square, adds);
}

/* It is empty if the record is not among `depths`. */
PLAIT_INLINE particle_box particle_bound(particle_record record, particle_quad quad, splat_depth_range depths,
                                         bool square)
{
    float across_x = quad.sine * record.half_width;
    float across_y = quad.cosine * record.half_width;
    float radius_x =
        square ? fabsf(record.along_x) + fabsf(across_x) : sqrtf(record.along_x * record.along_x + across_x * across_x);
    float radius_y =
        square ? fabsf(record.along_y) + fabsf(across_y) : sqrtf(record.along_y * record.along_y + across_y * across_y);
    particle_box box = {particle_pixel_after(quad.x - radius_x), particle_pixel_after(quad.y - radius_y),
                        particle_pixel_after(quad.x + radius_x), particle_pixel_after(quad.y + radius_y)};
    box.right &= (record.depth >= depths.low) & (record.depth < depths.end) ? ~0 : 0;
    return box;
}

/* A bit for each block of `width` x `height` pixels that a box touches, by rows: the 32 from the pixel row `top` on. */
PLAIT_INLINE uint32_t particle_box_blocks(particle_box box, int width, int height, int top)
{
    const uint32_t columns = (uint32_t)(PLAIT_TILE / width);
    const int pixel_rows = width * height;
    uint32_t left = (uint32_t)box.left / (uint32_t)width;
    uint32_t right = (uint32_t)(box.right + width - 1) / (uint32_t)width;
    int upper = max_int(box.top - top, 0);
    int lower = min_int(box.bottom - top, pixel_rows);
    uint32_t first = (uint32_t)upper / (uint32_t)height * columns;
    uint32_t last = (uint32_t)(lower - 1) / (uint32_t)height * columns + columns - 1;
    uint32_t in_each_row = (~(~0u << right) & ~0u << left) * (~0u / ((1u << columns) - 1));
    uint32_t blocks = in_each_row & ~0u << first % 32 & ~0u >> (31 - last % 32);
    /* By the sign bit, because gcc does not vectorise the comparisons. */
    return blocks & (uint32_t)(((box.left - box.right) & (upper - lower)) >> 31);
}

/* A square's edges fade over one pixel. A round one falls off as (1 - r^2)^2. */
PLAIT_INLINE float particle_alpha(const particle_quad *quad, float x, float y, bool square)
{
    float along = (x - quad->x) * quad->cosine + (y - quad->y) * quad->sine;
    float across = (y - quad->y) * quad->cosine - (x - quad->x) * quad->sine;
    if (square)
        return quad->alpha * held_within(quad->length - fabsf(along), 0.0f, 1.0f) *
               held_within(quad->width - fabsf(across), 0.0f, 1.0f);
    along *= quad->length;
    across *= quad->width;
    float level = at_least(1.0f - along * along - across * across, 0.0f);
    return quad->alpha * level * level;
}

/* From the sums of weight * colour and of weight * depth. Added light has no alpha. */
PLAIT_INLINE plait_pixel particle_finish(const float depths[2], vector3 color, float transmittance, float depth,
                                         bool adds)
{
    float alpha = adds ? 0.0f : 1.0f - transmittance;
    float mean_depth = depth / at_least(adds ? particle_brightness(color) : alpha, 1e-20f);
    vector3 encoded = adds ? particle_encode(color) : color;
    plait_pixel pixel = {encoded.x, encoded.y, encoded.z, alpha, held_within(mean_depth, depths[0], depths[1])};
    return pixel;
}
