/* A radiance field on CPU threads. */
#pragma once

#include "base/simd.h"
#include "renderers/nerf/nerf_pass.h"

#define NERF_CPU_PACKET PLAIT_ROW_GROUP /* pixels along each side */

/* Draws the packet whose corner is (x, y), and returns how much work that was. */
SIMD_DECLARE(uint32_t, nerf_draw_packet, const nerf_pass *pass, int x, int y);

/* `counts` has NERF_ROW_GROUPS zeros, before and after. */
void nerf_cpu_draw(const plait_device *device, const nerf_pass *pass, uint32_t *counts);
