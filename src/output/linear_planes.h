/* A row of plait_pixels as planes of linear light: alpha, blue, green, red and depth, as OpenEXR orders them. */
#pragma once

#include "base/simd.h"

/* The planes hold halves or floats, one after another. */
SIMD_DECLARE(void, linear_planes, const float *pixels, size_t width, bool as_halves, void *planes);
