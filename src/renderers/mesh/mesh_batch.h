/* Pixels of one material, an array for each value, so that every step of shading is one long vector loop. */
#pragma once

#include "renderers/mesh/mesh_cpu.h"
#include "renderers/mesh/mesh_surface.h"

#define MESH_BATCH_PIXELS 256
#define MESH_BATCH_ROOM (MESH_BATCH_PIXELS + 2 * MESH_ROW_ALIGNMENT)

typedef float mesh_lane_array[MESH_BATCH_ROOM];

typedef struct mesh_batch {
    const mesh_draw *draw; /* any of those with its material */
    int count;
    _Alignas(64) int x[MESH_BATCH_ROOM];
    int y[MESH_BATCH_ROOM];
    mesh_lane_array depth;
    mesh_lane_array facet_normal[3];
    mesh_lane_array normal[3];
    mesh_lane_array tangent[4];
    mesh_lane_array footprints[2][6];
    mesh_lane_array color[4]; /* the vertices', then the base colour, then the radiance */
    mesh_lane_array emissive[3];
    mesh_lane_array metallic;
    mesh_lane_array roughness;
    mesh_lane_array occlusion;
} mesh_batch;

/* From what was interpolated to `color`, in sRGB if it `encodes`. It also works on stale values, up to a multiple of
 * MESH_ROW_ALIGNMENT. */
SIMD_DECLARE(void, mesh_light_batch, const mesh_pass *pass, mesh_batch *batch, bool encodes);

/* mesh_sample for `count` pixels of the batch, a multiple of MESH_ROW_ALIGNMENT, into four arrays. */
SIMD_DECLARE(void, mesh_sample_batch, const mesh_pass *pass, const mesh_batch *batch, const mesh_map *map, int count,
             mesh_lane_array *texels);

PLAIT_INLINE vector3 mesh_get_vector(const mesh_lane_array *arrays, int index)
{
    return vector_make(arrays[0][index], arrays[1][index], arrays[2][index]);
}

PLAIT_INLINE void mesh_put_vector(mesh_lane_array *arrays, int index, vector3 value)
{
    arrays[0][index] = value.x;
    arrays[1][index] = value.y;
    arrays[2][index] = value.z;
}

PLAIT_INLINE mesh_color mesh_get_color(const mesh_lane_array *arrays, int index)
{
    return (mesh_color){mesh_get_vector(arrays, index), arrays[3][index]};
}
