/* Which bone is which part of a person, by the names that VMC, VRM, Mixamo, Daz and Blender's rigs use. */
#pragma once

typedef enum humanoid_part {
    HUMANOID_HIPS,
    HUMANOID_SPINE,
    HUMANOID_CHEST,
    HUMANOID_UPPER_CHEST,
    HUMANOID_NECK,
    HUMANOID_HEAD,
    HUMANOID_JAW,
    /* From here on there is one on each side. */
    HUMANOID_EYE,
    HUMANOID_SHOULDER,
    HUMANOID_UPPER_ARM,
    HUMANOID_LOWER_ARM,
    HUMANOID_HAND,
    HUMANOID_UPPER_LEG,
    HUMANOID_LOWER_LEG,
    HUMANOID_FOOT,
    HUMANOID_TOES,
    HUMANOID_FINGERS, /* three bones for each, from the thumb on */
    HUMANOID_PARTS = HUMANOID_FINGERS + 15,
    HUMANOID_ROLES = 2 * HUMANOID_PARTS,
} humanoid_part;

/* `side` is 0 for the left and the middle, and 1 for the right. */
static inline int humanoid_role(humanoid_part part, int side)
{
    return 2 * (int)part + side;
}

/* -1 if the name is of none. */
int humanoid_role_named(const char *name);
