/* Puts splats that are near each other, and of like size, next to each other. */
#pragma once

#include "formats/splat_cloud.h"

#include "base/radix_sort.h"

/* Returns the splats' indices, in the values of `count` pairs to free(). `core` gets a box without the strays. */
sort_pair *splat_spatial_order(const splat_cloud *cloud, const plait_threads *threads, plait_box *core,
                               plait_error *error);
