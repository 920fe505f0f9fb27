/* The CPU takes a tile of pixels through all its waves, in queues that stay in the cache. */
#pragma once

#include "renderers/raytrace/raytrace_pass.h"

#define RAYTRACE_TILE 16
#define RAYTRACE_TILE_RAYS (2 * RAYTRACE_TILE * RAYTRACE_TILE) /* a path may branch once */

/* One thread's. */
typedef struct raytrace_queues {
    ray_query rays[2][RAYTRACE_TILE_RAYS];
    raytrace_path paths[2][RAYTRACE_TILE_RAYS];
    ray_query shadow_rays[2][RAYTRACE_TILE_RAYS];
    ray_gift gifts[2][RAYTRACE_TILE_RAYS];
    ray_hit hits[RAYTRACE_TILE_RAYS];
} raytrace_queues;

typedef struct raytrace_cpu_work {
    const raytrace_pass *pass;
    raytrace_queues *queues;
    plait_simd simd;
    plait_rect tiles;
} raytrace_cpu_work;

/* Tasks, whose context is that. */
SIMD_DECLARE(void, raytrace_sample_tile, void *context, int index, int thread);
SIMD_DECLARE(void, raytrace_resolve_row, void *context, int row, int thread);
