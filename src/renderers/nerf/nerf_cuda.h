/* A radiance field on a GPU. */
#pragma once

#include "renderers/nerf/nerf_pass.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Packs the networks into weight_count half floats, in the order that the kernel reads them. */
void nerf_cuda_pack_weights(const nerf_networks *networks, uint16_t *fragments);

/* The most that one launch draws. */
#define NERF_CUDA_VIEWS 2
/* For each: its row groups', and two of the kernel's own. */
#define NERF_CUDA_VIEW_COUNTS (NERF_ROW_GROUPS + 2)

/* The passes are of one field. `counts` has room for NERF_CUDA_VIEWS, and is all zeros before and after. */
bool nerf_cuda_draw(const plait_device *device, const nerf_pass *passes, int count, uint32_t *counts,
                    plait_error *error);

#ifdef __cplusplus
}
#endif
