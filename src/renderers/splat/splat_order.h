/* Puts splats that are near each other, and of like size, next to each other. */
#pragma once

#include "formats/splat_cloud.h"

#include "base/radix_sort.h"

/* Of a point in the unit cube. */
uint32_t splat_morton_code(const float place[3]);

/* For loops that read a cloud in such an order. */
PLAIT_INLINE void splat_prefetch(const splat_cloud *cloud, uint32_t index)
{
    size_t half_count = 3 * (size_t)splat_term_count(cloud->degree);
    __builtin_prefetch(&cloud->splats[index]);
    __builtin_prefetch(&cloud->splats[index].opacity);
    __builtin_prefetch(&cloud->harmonics[index * half_count]);
    __builtin_prefetch(&cloud->harmonics[index * half_count + half_count / 2]);
    __builtin_prefetch(&cloud->harmonics[index * half_count + half_count - 1]);
}

/* Returns the splats' indices, in the values of `count` pairs to free(). `core` gets a box without the strays. */
sort_pair *splat_spatial_order(const splat_cloud *cloud, bool by_size, const plait_threads *threads, plait_box *core,
                               plait_error *error);
