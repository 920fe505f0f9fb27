/* Lays out a job's images, and runs its stages in order. */
#pragma once

#include "renderers/mesh/mesh_draws.h"

#define MESH_HISTORY_MARGIN 16 /* pixels, so that a band that moves a little finds its history */

/* What one job left of one view. A device may draw several bands of a view in a frame, so each has its own. */
typedef struct mesh_kept_band {
    uint64_t layer;
    int view;
    uint64_t stamp; /* the frame's number, and one; 0 if it holds nothing */
    plait_camera camera;
    mesh_memory memory;
    mesh_history image;
} mesh_kept_band;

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
    ARRAY(mesh_kept_band) bands;
} mesh_workspace;

bool mesh_frame_draw(mesh_workspace *work, const plait_job *job, plait_error *error);
/* For a renderer that fills work->draws itself. */
bool mesh_frame_draw_listed(mesh_workspace *work, const plait_job *job, plait_error *error);
/* Only the camera's rotation, focal lengths and centre count. `shift` moves the sample from the pixel's centre. */
mesh_lens mesh_make_lens(const plait_camera *camera, const float shift[2]);
/* Points `lights` at the device's copy. */
bool mesh_upload_environment(mesh_workspace *work, const plait_device *device, plait_lights *lights,
                             plait_error *error);
/* Leaves the struct itself. */
void mesh_workspace_free(mesh_workspace *work, const plait_device *device);

plait_rect mesh_widen(plait_rect rect, int margin, const plait_view *view);
/* Fills the pass's history, next_history and to_history for its `shaded` rectangle. */
bool mesh_prepare_history(mesh_workspace *work, const plait_job *job, int view, int pixel_words, uint64_t content,
                          mesh_pass *pass, plait_error *error);
