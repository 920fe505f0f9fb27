/* One step of building a kd-tree: choosing a cell's plane, and cutting its triangles with it. */
#pragma once

#include "base/simd.h"
#include "renderers/raytrace/kd_tree.h"

/* The part of a triangle that lies in a cell. */
typedef struct kd_piece {
    plait_box box;
    uint32_t triangle;
} kd_piece;

typedef struct kd_plane {
    int axis; /* KD_LEAF if no plane pays */
    float place;
    bool flat_goes_up; /* pieces that lie in the plane */
} kd_plane;

/* Unless the cell stays a leaf, the lower child's pieces take the place of its own, and the upper one's go to `uppers`,
 * which must have room for `count`. */
SIMD_DECLARE(kd_plane, kd_split, const ray_triangle *triangles, const plait_box *cell, kd_piece *pieces, size_t count,
             kd_piece *uppers, size_t counts[2]);
