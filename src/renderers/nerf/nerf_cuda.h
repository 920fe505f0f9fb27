/* A radiance field on a GPU. */
#pragma once

#include "renderers/nerf/nerf_pass.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Packs the networks into weight_count half floats, in the order that the kernel reads them. */
void nerf_cuda_pack_weights(const nerf_networks *networks, uint16_t *fragments);

/* The kernel's own counters, which follow the row groups'. */
#define NERF_CUDA_COUNTERS 2

/* `counts` has NERF_ROW_GROUPS + NERF_CUDA_COUNTERS zeros, before and after. */
bool nerf_cuda_draw(const plait_device *device, const nerf_pass *pass, uint32_t *counts, plait_error *error);

#ifdef __cplusplus
}
#endif
