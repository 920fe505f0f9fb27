/* Which nodes of a hierarchy are drawn, and how strongly: see docs/level-of-detail.md. */
#pragma once

#include "renderers/splat/splat_math.h"

/* A node fades in, and its children out, while the allowed error grows by this much past its own. */
#define SPLAT_FADE (0.25f * SPLAT_OCTAVE)

/* The error allowed at a distance from the viewer, as a packed scale that is not rounded. */
PLAIT_INLINE float splat_allowed_error(const splat_instance *instance, float distance)
{
    float error = plait_clamp(instance->error_per_metre * distance, 0x1.8p-40f, 0x1p22f);
    return (float)(int32_t)(plait_float_bits(error) - SPLAT_SCALE_BIAS) * 0x1p-13f;
}

PLAIT_INLINE bool splat_chunk_in_level(const splat_pass *pass, const splat_instance *instance,
                                       const splat_chunk_bounds *bounds)
{
    if (!instance->details)
        return (bounds->errors & 0xffffu) == 0;
    float center[3];
    affine_point(instance->to_camera, bounds->center, center);
    vector3 middle = {center[0], center[1], center[2]};
    vector3 corner = {bounds->half_size[0], bounds->half_size[1], bounds->half_size[2]};
    float distance = splat_distance(pass, middle);
    float radius = instance->stretch * sqrtf(vector_dot(corner, corner));
    return splat_allowed_error(instance, distance + radius) > (float)(bounds->errors & 0xffffu) &&
           splat_allowed_error(instance, distance - radius) < (float)(bounds->errors >> 16) + SPLAT_FADE;
}

PLAIT_INLINE bool splat_chunk_is_drawn(const splat_pass *pass, const splat_instance *instance, uint32_t chunk)
{
    const splat_chunk_bounds *bounds = &instance->chunks[chunk];
    return splat_chunk_in_level(pass, instance, bounds) && splat_chunk_may_show(pass, instance, bounds);
}

/* NULL at full detail. */
PLAIT_INLINE const uint32_t *splat_chunk_details(const splat_instance *instance, uint32_t chunk)
{
    return instance->details ? instance->details + (size_t)chunk * SPLAT_DETAIL_PLANES * SPLAT_CHUNK : NULL;
}

/* Along any path from the root to a leaf, these add up to 1. */
PLAIT_INLINE float splat_presence(float allowed, uint32_t errors)
{
    float own = (allowed - (float)(int32_t)(errors & 0xffffu)) * (1.0f / SPLAT_FADE);
    float parent = (allowed - (float)(int32_t)(errors >> 16)) * (1.0f / SPLAT_FADE);
    return plait_clamp(own, 0.0f, 1.0f) - plait_clamp(parent, 0.0f, 1.0f);
}

/* The opacity with which a merged splat covers as much of the screen as its members do, seen from between the eyes.
 * Each member is widened by the added variance v, to an area of the root of det + v trace + v^2; the three sums that a
 * node keeps give those three terms. Antialiased members are dimmed to the first alone. */
PLAIT_INLINE float splat_merged_opacity(const splat_pass *pass, const splat_instance *instance, splat_shape shape,
                                        uint32_t cover)
{
    const splat_eye *eye = &pass->eyes[0];
    float inverse_depth = 1.0f / shape.center.z;
    float slope = plait_clamp(shape.center.x * inverse_depth, eye->slope_range[0], eye->slope_range[1]);
    vector3 right = splat_to_pixels(shape.right, shape.forward, slope, eye->focal * inverse_depth);
    float area_term = splat_square_area(right, shape.down_pixels);
    float width_term =
        instance->variance * (vector_dot(right, right) + vector_dot(shape.down_pixels, shape.down_pixels));
    float point_term = instance->variance * instance->variance;
    float by_area = splat_unpack_cover(cover, 0);
    float by_width = splat_unpack_cover(cover, 1);
    float by_count = splat_unpack_cover(cover, 2);
    float widened = by_width * by_width * width_term + by_count * by_count * point_term;
    float square = (by_area * by_area * area_term + (1.0f - instance->antialiased) * widened) /
                   (area_term + width_term + point_term);
    /* Above 1, blending clips the Gaussian to a flat top, as a stack of members has. The limit is eased into. */
    float depth = sqrtf(square);
    return SPLAT_LEAST_ALPHA + depth / (1.0f + depth * (1.0f / SPLAT_MOST_OPACITY));
}

/* `details` is the splat's word in the first plane of its chunk's details. */
PLAIT_INLINE splat_shape splat_apply_detail(const splat_pass *pass, const splat_instance *instance, splat_shape shape,
                                            const uint32_t *details)
{
    uint32_t errors = splat_word(details, SPLAT_DETAIL_ERRORS);
    /* 0 for a leaf, else 1. With conditions in its place, gcc does not vectorise the loop around this. */
    float merged = plait_min((float)(int32_t)(errors & 0xffffu), 1.0f);
    float opacity = splat_merged_opacity(pass, instance, shape, splat_word(details, SPLAT_DETAIL_COVER));
    float presence = splat_presence(splat_allowed_error(instance, splat_distance(pass, shape.center)), errors);
    float peak = shape.peak + fast_log2(plait_max(presence * plait_max(merged * opacity, 1.0f - merged), 1e-9f));
    shape.peak = plait_clamp(peak, 0.0f, 2.0f * shape.peak); /* what is cropped stays so */
    shape.antialiased *= 1.0f - merged;
    return shape;
}
