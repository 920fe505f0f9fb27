#pragma once

#include <plait/renderer.h>

/* Animated avatars, in any number, on the mesh rasteriser. */
plait_renderer crowd_renderer(void);
