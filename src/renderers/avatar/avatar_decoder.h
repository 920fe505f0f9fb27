/* What the two kinds of a user's decoder share: those that give Gaussians, and those that give a mesh. */
#pragma once

#include "adapt/fence.h"
#include "device/scratch.h"
#include "formats/tensor.h"
#include "renderers/avatar/avatar_asset.h"
#include "renderers/avatar/avatar_stand_ins.h"

/* A renderer's `user`. The mesh's arrays follow it. */
typedef struct kept_decoder {
    plait_decoder foreign;
    const plait_notes *notes;
} kept_decoder;

typedef struct decoder_asset {
    avatar_source source;
    const plait_decoder *foreign;
    avatar_takes takes;
    avatar_lighting lighting;
    plait_asset mesh; /* the mesh renderer's */
} decoder_asset;

typedef struct decoder_state {
    plait_probe probe;
    float code[PLAIT_MAX_CODE];
} decoder_state;

typedef struct decoder_workspace {
    avatar_stand_ins stand_ins; /* of a mesh, it only tells whether that is current */
    const plait_decoder *foreign;
    fence fence;
    ARRAY(device_scratch) splats; /* for each of a job's elements */
    ARRAY(char) staging;          /* for results that a GPU gets on the host */
    void *mesh_workspace;
} decoder_workspace;

void decoder_unload(void *asset);
/* Calls the user's function for one of the job's elements. */
bool decoder_call(const plait_job *job, const plait_element *element, plait_decoded *result, plait_error *error);
bool decoder_check_place(const tensor *result, const plait_device *where, plait_error *error);

/* avatar_decoder_mesh.c */
bool decoder_mesh_load(decoder_asset *self, const plait_load *load, plait_error *error);
/* Sets the callbacks that differ. */
void decoder_mesh_adapt(plait_renderer *renderer);
