#pragma once

#include "post/post_math.h"

/* A GPU sums luminance over tiles of this many pixels; a CPU's tiles are whole rows of cells. */
#define POST_TILE_WIDTH 128
#define POST_TILE_HEIGHT 16

#ifdef __cplusplus
extern "C" {
#endif

void launch_post(const post_task *task, void *stream);

#ifdef __cplusplus
}
#endif
