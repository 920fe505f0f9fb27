/* What moves an avatar, and the numbers that say how. These "signals" are a weight for each blend shape, and then the
 * pose: for each bone, how it departs from rest in each of its freedoms. All zero is the rest. */
#pragma once

#include "formats/mesh_model.h"
#include "renderers/avatar/avatar_take.h"

#define AVATAR_MOST_BONES 4096
#define AVATAR_MOST_SHAPES 4096
#define AVATAR_MOST_JOINTS 65536

/* A bone's numbers are in this order. */
typedef enum avatar_freedom {
    AVATAR_TURNS = 1 << 0,     /* 3: a rotation vector, in the bone's own axes */
    AVATAR_SPINS = 1 << 1,     /* 6: where that rotation moves X and Y, which has no jump at a half turn */
    AVATAR_SHIFTS = 1 << 2,    /* 3: added to the translation */
    AVATAR_STRETCHES = 1 << 3, /* 3: added to the scale */
    AVATAR_FREEDOM_END = 1 << 4,
} avatar_freedom;

typedef struct avatar_rig {
    mesh_model skeleton; /* only nodes, parents first, and joints */
    ARRAY(uint8_t) freedoms;
    text_list shapes;
    ARRAY(avatar_take) clips;
    char *default_clip; /* or NULL */
} avatar_rig;

/* Room to work out one pose. */
typedef struct avatar_posing {
    mesh_placement *placements;
    mesh_matrix *nodes;
} avatar_posing;

static inline int avatar_freedom_numbers(unsigned freedoms)
{
    return 3 * __builtin_popcount(freedoms) + (freedoms & AVATAR_SPINS ? 3 : 0);
}

int avatar_pose_count(const avatar_rig *rig);

static inline int avatar_signal_count(const avatar_rig *rig)
{
    return (int)rig->shapes.count + avatar_pose_count(rig);
}

void avatar_rig_free(avatar_rig *rig);

bool avatar_posing_create(const avatar_rig *rig, avatar_posing *posing, plait_error *error);
void avatar_posing_free(avatar_posing *posing);
/* Puts every bone at rest. */
void avatar_posing_reset(const avatar_rig *rig, avatar_posing posing);

/* Between a pose's numbers and a placement for each bone. */
void avatar_pose_from_placements(const avatar_rig *rig, const mesh_placement *placements, float *pose);
void avatar_pose_joints(const avatar_rig *rig, const float *pose, avatar_posing posing, mesh_matrix *joints);

/* The bone or the shape of that name, or MESH_NONE. A shape's case and any "mesh." before it are ignored. */
int avatar_find_bone(const avatar_rig *rig, const char *name);
int avatar_find_shape(const avatar_rig *rig, const char *name);
