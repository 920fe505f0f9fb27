/* Where a headset's room lies in the scene, and how hands change that. It knows nothing of OpenXR. */
#pragma once

#include "base/rigid.h"

#include <plait/plait.h>

/* In the room. */
typedef struct room_pose {
    float rotation[4];
    float position[3];
} room_pose;

typedef struct hand {
    bool tracked;
    bool grips;
    room_pose pose; /* it points down -Z */
    float stick[2]; /* right and forward */
} hand;

typedef struct rig {
    similarity to_world;
    hand before[2];
    int holding[2]; /* an element, or -1 */
    bool turned;    /* the stick has yet to come back */
} rig;

/* The room's origin is the scene's, or under its camera and facing as that does. */
PLAIT_API void plait_rig_reset(rig *self, const plait_scene *scene);
/* The left hand comes first. Returns whether an element was moved. */
PLAIT_API bool plait_rig_steer(rig *self, plait_scene *scene, const room_pose *head, const hand hands[2],
                               float seconds);

static inline void placement_carry(plait_placement *placement, const similarity *map)
{
    similarity_point(map, placement->position, placement->position);
    turn_after(map->turn, placement->rotation, placement->rotation);
    glm_vec3_scale(placement->scale, map->scale, placement->scale);
}

static inline room_pose rig_in_world(const rig *self, room_pose pose)
{
    similarity_point(&self->to_world, pose.position, pose.position);
    turn_after(self->to_world.turn, pose.rotation, pose.rotation);
    return pose;
}
