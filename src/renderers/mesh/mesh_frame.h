/* Lays out a job's images, and runs its stages in order. */
#pragma once

#include "renderers/mesh/mesh_draws.h"

/* What one view of one layer keeps from frame to frame. */
typedef struct mesh_view_history {
    uint64_t layer;
    int view;
    mesh_memory memories[2];
    mesh_history images[2]; /* the frame before's, and this one's */
    plait_camera cameras[2];
    uint64_t frame; /* of the second */
} mesh_view_history;

typedef struct mesh_workspace {
    const mesh_backend *backend;
    void *scratch;
    mesh_draws draws;
    mesh_memory images;
    mesh_memory shadow_map;
    bool shadow_is_current;
    float shadow_sun[3];
    mesh_memory environment;
    const plait_environment *uploaded;
    ARRAY(mesh_view_history) histories;
} mesh_workspace;

bool mesh_frame_draw(mesh_workspace *work, const plait_job *job, plait_error *error);
/* Leaves the struct itself. */
void mesh_workspace_free(mesh_workspace *work, const plait_device *device);
