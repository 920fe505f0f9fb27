/* A body, its wearables and its clips, made ready to pose and draw. Every avatar of a crowd shares all of it. */
#pragma once

#include "renderers/crowd/crowd_rig.h"

#include <pthread.h>

#define CROWD_MOST_PARTS 4096
#define CROWD_IMPOSTOR_LEVEL 5 /* the finest that impostors are made from */
#define CROWD_SMOOTH_LEVEL 4   /* from here on, normal maps would be filtered flat, and are left out */

/* Upright, in the file's axes. */
typedef struct crowd_cylinder {
    vector3 center;
    float radius;
    float half_height;
} crowd_cylinder;

typedef struct crowd_clip {
    float seconds;
    uint32_t first_key;
    int step_count; /* it has one key more */
    size_t first_pose;
    int pose_count; /* that impostors choose from */
    float pace;     /* metres a second at which a bot that plays it moves */
} crowd_clip;

/* asset->clips.items[clip].member, in a form that gcc can gather. */
#define CROWD_CLIP_MEMBER(asset, clip, type, member)                                                                   \
    (((const type *)&(asset)->clips.items->member)[(clip) * (int)(sizeof(crowd_clip) / sizeof(type))])

/* Triangles of one material, which an outfit shows or hides, and tints. */
typedef struct crowd_part {
    int material;  /* the next in the pool is the same without its normal map */
    int node_name; /* both among the asset's names */
    int owner_name;
} crowd_part;

/* Only while loading: a part before it has levels. Vertices are in the space that their joints expect. */
typedef struct crowd_piece {
    mesh_model mesh; /* positions, vertices, indices, and influences that name the asset's joints */
    int influence_sets;
} crowd_piece;

/* The element's options. */
typedef struct crowd_settings {
    int bot_count;
    uint32_t seed;
    float spacing;
    int samples;
    bool merges;
    bool has_levels;
    bool throttles;
    bool has_impostors;
    size_t impostor_bytes;
    int impostor_budget; /* 0 for the device's default */
} crowd_settings;

typedef struct crowd_ledger {
    pthread_mutex_t lock;
    plait_crowd_totals totals;
} crowd_ledger;

typedef struct crowd_asset {
    /* Only while loading: the body's nodes, and their bones. */
    mesh_model body;
    ARRAY(int) bone_nodes;
    ARRAY(int) node_bones; /* MESH_NONE where nothing hangs on it */
    ARRAY(mesh_matrix) node_rests;
    ARRAY(crowd_piece) pieces;

    /* Every part's vertices, triangles, materials and textures, once. */
    mesh_asset *pool;
    ARRAY(int) parents;
    ARRAY(float) emote_shares;
    ARRAY(float) keys;
    ARRAY(mesh_joint) joints; /* whose nodes are bones */
    ARRAY(crowd_span) spans;
    ARRAY(crowd_patch) patches;
    ARRAY(uint32_t) patch_joints;
    ARRAY(float) values;

    ARRAY(crowd_part) parts;
    text_list names; /* the first is "body" */
    ARRAY(crowd_clip) clips;
    text_list clip_names;
    ARRAY(crowd_cylinder) poses;
    ARRAY(int) bot_clips;
    int bot_emote; /* or MESH_NONE */

    plait_box rest_bounds; /* of the body */
    float height;          /* its longest side */
    crowd_cylinder reach;  /* about the origin's vertical, around every pose */
    float brightest;       /* emission, and at least 1 */
    uint64_t triangle_count;
    struct crowd_roster *roster; /* what every element starts with */
    crowd_settings settings;
    crowd_ledger *ledger;
} crowd_asset;

/* The renderer's callbacks of these names. */
bool crowd_load(void *user, const plait_load *load, plait_asset *loaded, plait_error *error);
void crowd_unload(void *asset);

/* In host memory. */
crowd_rig crowd_host_rig(const crowd_asset *asset);

/* How far a level strays from the file's surface, over the body's height. */
static inline float crowd_level_error(int level)
{
    return level ? (float)(1 << level) / 4096.0f : 0.0f;
}

/* Steps of crowd_load, in order. */
bool crowd_build_skeleton(crowd_asset *asset, const char *emote_bone, plait_error *error);
/* For the body, or a wearable. Takes its images. */
bool crowd_add_parts(crowd_asset *asset, mesh_model *model, const char *name, plait_error *error);
/* `name` replaces that of a file's only clip. It is NULL for the body. */
bool crowd_add_clips(crowd_asset *asset, const mesh_model *model, const char *name, const plait_load *load,
                     plait_error *error);
bool crowd_build_levels(crowd_asset *asset, const plait_threads *threads, plait_error *error);
bool crowd_measure_poses(crowd_asset *asset, plait_error *error);

/* For each of the model's nodes, the body's bone of that name or MESH_NONE. Allocates. */
int *crowd_match_bones(const crowd_asset *asset, const mesh_model *model, plait_error *error);
/* The first bone whose name holds that word, in any case, or MESH_NONE. */
int crowd_find_bone(const crowd_asset *asset, const char *word);
mesh_matrix crowd_invert(const mesh_matrix *matrix);
mesh_placement crowd_decompose(const mesh_matrix *matrix);

static inline const char *crowd_node_name(const mesh_model *model, int node)
{
    return model->nodes.items[node].name ? model->nodes.items[node].name : "";
}

static inline const mesh_matrix *crowd_bone_rest(const crowd_asset *asset, int bone)
{
    return &asset->node_rests.items[asset->bone_nodes.items[bone]];
}
