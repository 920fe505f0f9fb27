/* How an avatar shadows itself. */
#pragma once

#include "renderers/avatar/avatar_model.h"

#include <plait/renderer.h>

/* Triangles in the space of the Gaussians. */
typedef struct avatar_surface {
    ARRAY(vector3) positions;
    ARRAY(uint32_t) indices;
} avatar_surface;

plait_box avatar_surface_box(const avatar_surface *surface);
/* For a material that has only its transfer. */
void avatar_guess_shadows(avatar_material *material);
/* Fills in the transfer and the shadows of materials that have their normals. Each lies at its point of the surface. */
bool avatar_bake(const avatar_surface *surface, const vector3 *points, avatar_material *materials, size_t count,
                 const plait_threads *threads, plait_error *error);
