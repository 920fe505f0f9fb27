/* Triangles cut into clusters in the order that they come, as meshoptimizer leaves them. */
#pragma once

#include "renderers/mesh/mesh_asset.h"

#include <meshoptimizer.h>

typedef struct mesh_meshlets {
    struct meshopt_Meshlet *items;
    size_t count;
    uint32_t *vertices;
    uint8_t *corners;
} mesh_meshlets;

/* Call it through run_guarded. Free the result even on failure. */
bool mesh_meshlets_cut(mesh_meshlets *self, const uint32_t *indices, size_t index_count, size_t vertex_count,
                       plait_error *error);
void mesh_meshlets_free(mesh_meshlets *self);
