/* What the avatar renderer keeps: a model once for each scene, an asset for each set of options, and each element's
 * state. */
#pragma once

#include "renderers/avatar/avatar_packed.h"
#include "renderers/avatar/avatar_source.h"

/* Elements with other options still share this, and so are decoded in one batch. */
typedef struct shared_model {
    struct shared_model *next;
    char *real_path;
    bool relit;
    int user_count;
    avatar_model model;
    avatar_packed packed;
    avatar_takes takes;
} shared_model;

typedef struct avatar_library {
    shared_model *models;
    const plait_notes *notes;
} avatar_library;

typedef enum avatar_lighting {
    AVATAR_CAPTURED,
    AVATAR_SCENE_LIGHTS,
    AVATAR_PROBE,
} avatar_lighting;

typedef struct avatar_asset {
    avatar_source source; /* first, as in a decoder's asset; only `update` changes it */
    avatar_library *library;
    shared_model *shared;
    avatar_lighting lighting;
    float shadow;
    avatar_posing posing;
    float *pose;
} avatar_asset;

/* The joints follow it, and then the code. */
typedef struct avatar_state {
    bool posed;
    plait_box centers;
    float reach; /* the farthest that any Gaussian is seen from its centre */
    plait_probe probe;
} avatar_state;

static inline mesh_matrix *avatar_joints(const plait_element *element)
{
    return (mesh_matrix *)((avatar_state *)element->state + 1);
}

static inline float *avatar_code(const plait_element *element)
{
    const avatar_asset *asset = element->asset;
    return (float *)(avatar_joints(element) + asset->shared->model.rig.skeleton.joints.count);
}

/* The option "relight". */
bool avatar_read_lighting(const plait_load *load, avatar_lighting *lighting, plait_error *error);
/* In the world, without `environment`. */
avatar_lights avatar_lights_at(const plait_job *job, const plait_element *element, const plait_probe *probe);
