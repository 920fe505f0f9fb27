/* Splats on a GPU. */
#pragma once

#include "renderers/splat/splat_pass.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct splat_cuda splat_cuda;

splat_cuda *splat_cuda_open(const plait_device *device, plait_error *error);
void splat_cuda_close(splat_cuda *cuda, const plait_device *device);
/* The kernels find the instances after the splat_frame. */
bool splat_cuda_draw(splat_cuda *cuda, const plait_device *device, const splat_pass *pass, const void *instances,
                     size_t instance_bytes, uint64_t *overflow, plait_error *error);
bool splat_cuda_grow(splat_cuda *cuda, uint64_t overflow, plait_error *error);

#ifdef __cplusplus
}
#endif
