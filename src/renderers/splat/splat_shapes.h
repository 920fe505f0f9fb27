#pragma once

#include <plait/renderer.h>

/* The splat renderer, drawing a generated shape in place of a file. */
plait_renderer splat_shape_renderer(void);
