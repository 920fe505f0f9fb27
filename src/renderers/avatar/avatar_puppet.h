/* What trackers have last said of a person, and the signals that make a rig do the same. Poses are in the avatar's
 * axes: it faces +Z, with +Y up. */
#pragma once

#include "renderers/avatar/avatar_humanoid.h"
#include "renderers/avatar/avatar_rig.h"

#define PUPPET_PRESETS 11
/* Live Link Face's yaw, pitch and roll of the head and each eye. */
#define PUPPET_ANGLES 9

typedef struct puppet_pose {
    bool known;
    float position[3];
    float rotation[4];
} puppet_pose;

typedef enum puppet_device {
    PUPPET_LEFT_HAND,
    PUPPET_RIGHT_HAND,
    PUPPET_HEADSET,
    PUPPET_DEVICES,
} puppet_device;

typedef struct avatar_puppet {
    const avatar_rig *rig;
    int bones[HUMANOID_ROLES]; /* or MESH_NONE */
    mesh_placement *spread;    /* the T-pose, which trackers' rotations start from */
    float (*spread_turns)[4];  /* its rotations in the avatar's axes */
    float eye_offset[3];       /* from the head's bone, at rest */
    int preset_shapes[PUPPET_PRESETS][2];
    avatar_posing posing;

    float *values; /* the rig's shapes, then the presets, then the angles */
    size_t value_count;
    puppet_pose turns[HUMANOID_ROLES]; /* each within its parent; of the positions, only the hips' counts */
    float first_hips[3];
    puppet_pose root;
    puppet_pose devices[PUPPET_DEVICES];
    float body_yaw;
} avatar_puppet;

/* avatar_puppet_free may follow even a failure. */
bool avatar_puppet_create(avatar_puppet *self, const avatar_rig *rig, plait_error *error);
void avatar_puppet_free(avatar_puppet *self);

/* Where in `values` a blend shape, a VRM preset or an angle belongs; MESH_NONE if the rig has no use for it. */
int avatar_puppet_slot(const avatar_puppet *self, const char *name);
void avatar_puppet_set_bone(avatar_puppet *self, int role, puppet_pose pose);
void avatar_puppet_set_device(avatar_puppet *self, puppet_device device, puppet_pose pose);

void avatar_puppet_signals(avatar_puppet *self, float *signals);
