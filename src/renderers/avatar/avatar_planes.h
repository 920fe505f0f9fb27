/* The numbers of one Gaussian. Devices keep each in a plane of its own, chunk by chunk, as the splat renderer does. */
#pragma once

#include "base/environment_math.h"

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
    AVATAR_MATERIAL_PLANES,
};
