#pragma once

#include <plait/renderer.h>

/* Shows a layer from a file, pixel for pixel, in any view of its size. */
extern const plait_renderer picture_renderer;
