/* The GPU's splat pipeline, with its first and last kernels for particles. It draws one particle_instance. */
#pragma once

#include "renderers/splat/splat_cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

splat_cuda *particle_cuda_open(const plait_device *device, bool adds, plait_error *error);

#ifdef __cplusplus
}
#endif
