/* A layer's elements, posed, as a list of draws on the device. */
#pragma once

#include "device/scratch.h"
#include "renderers/mesh/mesh_pass.h"

typedef struct mesh_draws {
    ARRAY(mesh_draw) list;
    ARRAY(mesh_draw) before; /* the job before's */
    ARRAY(uint32_t) numbers; /* the host's copy of cluster_draws */
    ARRAY(char) staging;     /* the deformations, then the poses that they read */
    device_scratch device_list;
    device_scratch motion; /* `staging`, then the moved vertices */
    device_scratch cluster_draws;

    uint32_t cluster_count;
    bool changed; /* it may not be the geometry of the job before */
    bool lit;
    bool blends;
    bool merged;
    plait_box bounds;       /* in the world, and steady while clips play */
    mesh_settings settings; /* the most that any element asks for */
} mesh_draws;

/* Lists and uploads them, and runs the stage that deforms vertices. */
bool mesh_draws_prepare(mesh_draws *draws, const plait_job *job, const mesh_backend *backend, plait_error *error);
/* Only the list, for a renderer that fills it itself. */
bool mesh_draws_upload(mesh_draws *draws, const plait_device *device, plait_error *error);
/* Fills all of cluster_draws. Visibility notes only the clusters that it draws. */
bool mesh_draws_number(mesh_draws *draws, const plait_device *device, plait_error *error);
void mesh_draws_free(mesh_draws *draws, const plait_device *device);

bool mesh_part_deforms(const mesh_model *model, const mesh_part *part);
/* Fills in what follows from to_world. */
void mesh_draw_derive(mesh_draw *draw);
/* Sets the material, which is one of the model's. */
void mesh_draw_finish(mesh_draw *draw, const mesh_model *model, const mesh_arrays *arrays, int material);
/* Sets the element's crop, if it has one. `reach` is around all of the element, in the file's axes. */
void mesh_draw_crop(mesh_draw *draw, const plait_element *element, const plait_box *reach);

/* Adds all that an element's geometry depends on. */
uint64_t mesh_element_digest(uint64_t digest, const plait_element *element, double time);

/* The bytes of its mesh_pose in this frame. */
static inline void *mesh_element_pose(const plait_element *element)
{
    const mesh_asset *asset = element->asset;
    return asset->playing.count ? element->state : asset->rest;
}
