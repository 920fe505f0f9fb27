/* Which space is empty, and how far a ray may jump through it. */
#pragma once

#include "renderers/nerf/nerf_field.h"

#include <plait/renderer.h>

/* Fills nerf_field.clearances, and a box in field space around the occupied cells of each cascade. */
void nerf_occupancy_build(const ngp_snapshot *snapshot, const plait_threads *threads, uint8_t *clearances,
                          plait_box *boxes);
