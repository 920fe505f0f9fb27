#pragma once

#include <plait/renderer.h>

extern const plait_renderer raytrace_renderer;
