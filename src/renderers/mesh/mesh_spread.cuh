/* A warp fills its lanes' triangles together. Where a few are much larger than the rest, as in simplified meshes, a
 * lane that filled its own would keep the others waiting; so all their boxes' pixels are numbered, and dealt out. */
#pragma once

#include "device/warp.cuh"
#include "renderers/mesh/mesh_raster.h"

constexpr int MESH_ROW_SHIFT = 20; /* enough to divide exactly by a box's width */

/* One for each lane, in shared memory. */
struct __align__(16) mesh_spread_triangle
{
    mesh_edges edges;
    int first_pixel;
    int width;
    int inverse_width;
    mesh_slope slope;
    int x;
    int y;
    uint32_t number;
};

/* Every lane calls it, with a box of up to 4,096 pixels and 128 a side, or an empty one. `emit` takes a covered pixel's
 * triangle, its slope, and x and y. */
template <typename Emit>
DEVICE_INLINE void mesh_fill_spread(const mesh_triangle &triangle, plait_rect box, mesh_spread_triangle *shared,
                                    Emit emit)
{
    int count = box.width * box.height;
    unsigned busy = __ballot_sync(ALL_LANES, count > 0);
    if (!busy)
        return;
    int end = warp_inclusive_sum(count);
    int total = __shfl_sync(ALL_LANES, end, WARP - 1);
    if (count > 0)
        shared[__popc(busy & lanes_before())] = {mesh_edges_at(&triangle, box.x, box.y),
                                                 end - count,
                                                 box.width,
                                                 (int)((float)(1 << MESH_ROW_SHIFT) / box.width) + 2,
                                                 mesh_slope_of(&triangle),
                                                 box.x,
                                                 box.y,
                                                 triangle.number};
    __syncwarp();
    for (int first = 0, ended = 0; first < total; first += WARP) {
        /* A bit for each of these pixels that is a triangle's last. */
        unsigned place = end - 1 - first;
        unsigned lasts = __reduce_or_sync(ALL_LANES, count > 0 && place < WARP ? 1u << place : 0);
        const mesh_spread_triangle *own = &shared[ended + __popc(lasts & lanes_before())];
        ended += __popc(lasts);
        if (first + lane_index() >= total)
            continue;
        int pixel = first + lane_index() - own->first_pixel;
        int y = (unsigned)pixel * own->inverse_width >> MESH_ROW_SHIFT;
        int x = pixel - y * own->width;
        if (mesh_edges_touch(&own->edges, x, y, 1, 1))
            emit(own->number, own->slope, own->x + x, own->y + y);
    }
    __syncwarp();
}
