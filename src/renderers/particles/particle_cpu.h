/* The two ends of the CPU's splat pipeline, for particles. Each returns what a splat_source's callback does. */
#pragma once

#include "renderers/particles/particle_quad.h"
#include "renderers/splat/splat_cpu.h"

SIMD_DECLARE(int, particle_project_chunk, const splat_pass *pass, const particle_instance *instance, uint32_t chunk,
             const splat_projection *projection);
SIMD_DECLARE(uint32_t, particle_blend_tile, const particle_instance *instance, const splat_tile *tile);
