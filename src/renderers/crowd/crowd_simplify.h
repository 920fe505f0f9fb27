/* One part at one level of detail. */
#pragma once

#include "renderers/crowd/crowd_asset.h"

typedef struct crowd_surface {
    uint32_t *indices; /* among the piece's vertices */
    size_t count;
} crowd_surface;

/* The vertex's slots follow each other across its sets. */
static inline float crowd_influence(const crowd_piece *piece, size_t vertex, int slot, uint32_t *joint)
{
    const mesh_influence *influence =
        &piece->mesh.influences.items[(size_t)(slot / 4) * piece->mesh.positions.count + vertex];
    *joint = influence->joints[slot % 4];
    return influence->weights[slot % 4];
}

/* A matrix for each joint, which gives the pose that parts are simplified in. Allocates. */
mesh_matrix *crowd_simplifying_pose(const crowd_asset *asset, plait_error *error);
/* With a tolerance of 0 it is a copy. Free its indices, even on failure. */
bool crowd_simplify(const crowd_piece *piece, const mesh_matrix *palette, float tolerance, crowd_surface *result,
                    plait_error *error);
