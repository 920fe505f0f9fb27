/* One splat into the words of a model, on the host or on a GPU. */
#pragma once

#include "base/fast_math.h"
#include "base/geometry.h"
#include "formats/splat_cloud.h"
#include "renderers/splat/splat_model.h"

PLAIT_INLINE uint32_t splat_pack_fractions(float low, float high)
{
    /* Rounds by truncating a positive number. */
    uint32_t low_bits = (uint32_t)(low * 32767.0f + 65536.5f) & 0xffffu;
    return low_bits | (uint32_t)(high * 32767.0f + 65536.5f) << 16;
}

/* All but the harmonics. Returns how far from its centre the splat can be seen. */
PLAIT_INLINE float splat_pack_shape(const splat *item, uint32_t index, uint32_t *words)
{
    float peak = fast_log2(plait_clamp(item->opacity * 255.0f, 1.0f, 255.0f));
    memcpy(&words[SPLAT_PLANE_X], item->position, sizeof item->position);
    words[SPLAT_PLANE_ORDER] = index;
    words[SPLAT_PLANE_ROTATION_WX] = splat_pack_fractions(item->rotation[0], item->rotation[1]);
    words[SPLAT_PLANE_ROTATION_YZ] = splat_pack_fractions(item->rotation[2], item->rotation[3]);
    words[SPLAT_PLANE_SCALE_XY] = splat_pack_scale(item->scale[0]) | splat_pack_scale(item->scale[1]) << 16;
    words[SPLAT_PLANE_SCALE_Z_PEAK] = splat_pack_scale(item->scale[2]) | (uint32_t)(peak * SPLAT_PEAK_STEPS) << 16;

    const float rounding_room = 1.002f;
    float scale = plait_min(plait_max(item->scale[0], plait_max(item->scale[1], item->scale[2])), 0x1p23f);
    return rounding_room * scale * sqrtf(2.0f / LOG2_E * peak);
}

PLAIT_INLINE uint16_t splat_pack_harmonic(uint16_t bits)
{
    return bits & 0x7c00u ? bits : 0;
}

/* From the box around a chunk's centres. */
PLAIT_INLINE splat_chunk_bounds splat_pack_bounds(const plait_box *box, float reach)
{
    splat_chunk_bounds bounds = {.reach = reach};
    for (int axis = 0; axis < 3; axis++) {
        bounds.center[axis] = 0.5f * box->min[axis] + 0.5f * box->max[axis];
        bounds.half_size[axis] = 0.5f * box->max[axis] - 0.5f * box->min[axis] + 1e-6f * fabsf(bounds.center[axis]);
    }
    return bounds;
}
