/* One step of building a kd-tree: choosing a cell's plane, and cutting a triangle with it. */
#pragma once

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

kd_plane kd_choose_plane(const kd_piece *pieces, size_t count, const plait_box *cell);

/* The boxes of a piece's lower and upper parts. Either may come out empty. */
void kd_cut_piece(const ray_triangle *triangle, const plait_box *box, kd_plane plane, plait_box parts[2]);
