/* Launches of this folder's kernels. Each only enqueues, and a failure shows at the stream's next mark. */
#pragma once

#include "layer/composite_math.h"
#include "layer/pixel_pass.h"

#ifdef __cplusplus
extern "C" {
#endif

void launch_composite(const composite_task *task, void *stream);
void launch_pack(const pack_task *task, void *stream);
void launch_pixel_pass(const pixel_pass *pass, void *stream);

#ifdef __cplusplus
}
#endif
