/* The numbers of one Gaussian. Devices keep each in a plane of its own, chunk by chunk, as the splat renderer does. */
#pragma once

#include "base/environment_math.h"

#define AVATAR_SHADOW_SIZE 16
#define AVATAR_SHADOW_TEXELS (AVATAR_SHADOW_SIZE * AVATAR_SHADOW_SIZE)

enum avatar_plane {
    AVATAR_POSITION = 0,
    AVATAR_ROTATION = 3, /* w x y z */
    AVATAR_SCALE = 7,    /* standard deviations */
    AVATAR_COLOR = 10,   /* as captured, sRGB-encoded */
    AVATAR_OPACITY = 13,
    AVATAR_PLANES,
};

enum avatar_material_plane {
    AVATAR_ALBEDO = 0, /* linear */
    AVATAR_NORMAL = 3,
    /* What weighs each colour of plait_environment.diffuse. Where nothing shades the Gaussian, that is
     * environment_basis of its normal. */
    AVATAR_TRANSFER = 6,
    AVATAR_ROUGHNESS = AVATAR_TRANSFER + ENVIRONMENT_TERMS,
    AVATAR_SPECULAR,
    AVATAR_METALLIC,
    /* Nine terms blur the sun's shadows too much. So these are the rows of an octahedral map, laid out as an
     * environment's is, with a bit for each direction in which something is in the way. */
    AVATAR_SHADOWS,
    AVATAR_MATERIAL_PLANES = AVATAR_SHADOWS + AVATAR_SHADOW_SIZE,
};

/* The middle of a texel of that map, on the octahedron. */
PLAIT_INLINE vector3 avatar_shadow_direction(int texel)
{
    int row = texel / AVATAR_SHADOW_SIZE;
    float x = (float)(2 * (texel % AVATAR_SHADOW_SIZE) + 1) / AVATAR_SHADOW_SIZE - 1.0f;
    float z = (float)(2 * row + 1) / AVATAR_SHADOW_SIZE - 1.0f;
    float y = 1.0f - fabsf(x) - fabsf(z);
    float below = plait_min(y, 0.0f);
    return vector_make(copysignf(fabsf(x) + below, x), y, copysignf(fabsf(z) + below, z));
}

/* Marks a texel that is not marked yet. */
PLAIT_INLINE void avatar_add_shadow(float *material, int texel)
{
    material[AVATAR_SHADOWS + texel / AVATAR_SHADOW_SIZE] += (float)(1 << texel % AVATAR_SHADOW_SIZE);
}
