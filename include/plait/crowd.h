/* Adding, dressing and moving the avatars of an element whose renderer is "crowd". Changes show in the next frame, and
 * clips start at the time of the last one. A call that fails changes nothing. */
#ifndef PLAIT_CROWD_H
#define PLAIT_CROWD_H

#include "plait.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_MAX_AVATARS 4000000 /* of either kind: bots, and those that are added */
#define PLAIT_CROWD_LEVELS 8      /* of mesh detail; the first is the file's */

/* A name is a wearable's, a node's that holds a mesh, or "body". */
typedef struct plait_outfit {
    const char *const *wear;
    int wear_count;
    const char *const *hide;
    int hide_count;
    const char *const *tinted;
    int tinted_count;
    const float *tints; /* sRGB red, green and blue from 0 to 1 for each of `tinted`; a later one wins */
} plait_outfit;

/* An array for each property. NULL leaves it as it is, or for new avatars, at its default. */
typedef struct plait_avatars {
    int count;
    const float *positions; /* x y z, in metres along the element's axes, whatever its scale */
    const float *headings;  /* radians about +Y */
    const int *outfits;
    const int *clips;    /* they loop; one that differs from the avatar's fades in */
    const float *phases; /* seconds into the clip */
    const float *speeds; /* 1 */
    const int *emotes;   /* a clip to play once on the upper body, or -1 for no new one */
    float fade_seconds;  /* 0.3; negative for none */
} plait_avatars;

/* Sums since loading, over all devices and all elements with the same file and options. A GPU's times lag a frame. */
typedef struct plait_crowd_totals {
    double posing_ms;
    double skinning_ms;
    double drawing_ms;
    double impostor_ms; /* building and drawing them */
    double choosing_ms; /* on the host: culling, levels and lists */
    uint64_t meshes[PLAIT_CROWD_LEVELS];
    uint64_t impostors;
    uint64_t posed;
    uint64_t built; /* impostors */
    uint64_t triangles;
} plait_crowd_totals;

/* The names last as long as the scene. */
typedef struct plait_crowd_info {
    int bot_count;
    int avatar_count; /* those that were added */
    int outfit_count;
    int clip_count;
    const char *const *clips;
    int name_count;
    const char *const *names; /* that outfits can use */
    int first_element;        /* of those that share its totals */
    plait_crowd_totals totals;
} plait_crowd_info;

PLAIT_API bool plait_crowd_describe(const plait_scene *scene, int element, plait_crowd_info *info, plait_error *error);

/* Returns its number, which follows those of the options' outfits. */
PLAIT_API int plait_crowd_add_outfit(plait_scene *scene, int element, const plait_outfit *outfit, plait_error *error);

/* Fills `ids`, unless that is NULL. Those of removed avatars are used again. */
PLAIT_API bool plait_crowd_add(plait_scene *scene, int element, const plait_avatars *avatars, int *ids,
                               plait_error *error);
PLAIT_API bool plait_crowd_set(plait_scene *scene, int element, const plait_avatars *avatars, const int *ids,
                               plait_error *error);
PLAIT_API bool plait_crowd_remove(plait_scene *scene, int element, int count, const int *ids, plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
