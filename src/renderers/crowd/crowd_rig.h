/* Posing a bone and skinning a vertex, on any device. */
#pragma once

#include "renderers/mesh/mesh_merged.h"

#include <plait/crowd.h>

#define CROWD_MOST_BONES 1024
#define CROWD_LANES 16    /* rows of bones and of vertices are padded to a multiple of this */
#define CROWD_KEY_ROWS 10 /* the floats of a mesh_placement */
#define CROWD_WHITE 0xffffffffu

enum {
    CROWD_CLIP,
    CROWD_EARLIER_CLIP,
    CROWD_EMOTE,
    CROWD_TRACKS,
};

/* Where an avatar is in its clips. Each track is mixed into those before it. */
typedef struct crowd_play {
    uint32_t keys[CROWD_TRACKS];
    float shares[CROWD_TRACKS]; /* of the key after */
    float earlier_weight;
    float emote_weight;
} crowd_play;

/* A cluster of one part at one level. Its rows are x, y and z, the normal's three, and each joint's weights. */
typedef struct crowd_patch {
    uint32_t first_value;
    uint32_t first_joint; /* in patch_joints */
    int joint_count;
    uint32_t first_vertex; /* in the pool */
    uint32_t first_triangle;
    int vertex_count;
    int triangle_count;
    uint32_t vertices_before; /* in its span */
} crowd_patch;

/* One part at one level. */
typedef struct crowd_span {
    uint32_t first_patch;
    uint32_t patch_count;
    uint32_t vertex_count;
    uint32_t triangle_count;
} crowd_span;

/* The pointers are to the device's memory. */
typedef struct crowd_rig {
    const int *parents; /* of bones, which follow their parents */
    const float *emote_shares;
    const float *keys; /* [key][CROWD_KEY_ROWS][bone_pitch] */
    const mesh_joint *joints;
    const crowd_span *spans; /* [part][level] */
    const crowd_patch *patches;
    const uint32_t *patch_joints;
    const float *values;
    int bone_count;
    int bone_pitch;
    int joint_count;
    int part_count;
} crowd_rig;

/* One avatar, skinned and merged: its clusters, then its vertices. */
typedef struct crowd_mesh {
    mesh_cluster *clusters;
    uint32_t cluster_count;
    uint32_t vertex_count;
    float packing; /* takes positions to -1 to 1; 0 if its vertices are wide */
} crowd_mesh;

typedef struct crowd_task {
    crowd_play play;
    crowd_mesh mesh;
    const uint32_t *tints; /* for each part; 0 hides it */
    uint32_t whitening;    /* or'ed into them */
    int level;
} crowd_task;

PLAIT_INLINE int crowd_pitch(int count)
{
    return (count + CROWD_LANES - 1) & -CROWD_LANES;
}

PLAIT_INLINE void *crowd_vertices(crowd_mesh mesh)
{
    return mesh.clusters + mesh.cluster_count;
}

PLAIT_INLINE size_t crowd_vertex_bytes(crowd_mesh mesh)
{
    return mesh.packing > 0.0f ? sizeof(mesh_packed_vertex) : sizeof(mesh_wide_vertex);
}

/* A mesh_placement by value. Its rotation need not have unit length. */
typedef struct crowd_placement {
    vector3 translation;
    vector3 axis;
    float cosine;
    vector3 scale;
} crowd_placement;

PLAIT_INLINE crowd_placement crowd_key(const crowd_rig *rig, uint32_t key, int bone)
{
    ptrdiff_t pitch = rig->bone_pitch;
    const float *first = rig->keys + (ptrdiff_t)key * CROWD_KEY_ROWS * pitch + bone;
    crowd_placement placement = {vector_make(first[0], first[pitch], first[2 * pitch]),
                                 vector_make(first[3 * pitch], first[4 * pitch], first[5 * pitch]), first[6 * pitch],
                                 vector_make(first[7 * pitch], first[8 * pitch], first[9 * pitch])};
    return placement;
}

/* Rotations go the short way round. */
PLAIT_INLINE crowd_placement crowd_mix(crowd_placement from, crowd_placement to, float share)
{
    float turn = copysignf(share, vector_dot(from.axis, to.axis) + from.cosine * to.cosine);
    crowd_placement mixed = {vector_mix(from.translation, to.translation, share),
                             vector_add_scaled(vector_scale(from.axis, 1.0f - share), to.axis, turn),
                             from.cosine * (1.0f - share) + to.cosine * turn, vector_mix(from.scale, to.scale, share)};
    return mixed;
}

PLAIT_INLINE crowd_placement crowd_track_at(const crowd_rig *rig, const crowd_play *play, int track, int bone)
{
    return crowd_mix(crowd_key(rig, play->keys[track], bone), crowd_key(rig, play->keys[track] + 1, bone),
                     play->shares[track]);
}

PLAIT_INLINE bool crowd_has_layers(const crowd_play *play)
{
    return play->earlier_weight + play->emote_weight > 0.0f;
}

/* From the bone to its parent. In a loop that is to vectorise, give `layers` as a constant. */
PLAIT_INLINE mesh_matrix crowd_pose_bone(const crowd_rig *rig, const crowd_play *play, int bone, bool layers)
{
    crowd_placement at = crowd_track_at(rig, play, CROWD_CLIP, bone);
    if (layers) {
        at = crowd_mix(at, crowd_track_at(rig, play, CROWD_EARLIER_CLIP, bone), play->earlier_weight);
        at = crowd_mix(at, crowd_track_at(rig, play, CROWD_EMOTE, bone), play->emote_weight * rig->emote_shares[bone]);
    }
    vector3 axis = at.axis;
    vector3 twice = vector_scale(axis, 2.0f / (vector_dot(axis, axis) + at.cosine * at.cosine));
    vector3 sine = vector_scale(twice, at.cosine);
    mesh_matrix matrix = {
        {{(1.0f - twice.y * axis.y - twice.z * axis.z) * at.scale.x, (twice.x * axis.y - sine.z) * at.scale.y,
          (twice.x * axis.z + sine.y) * at.scale.z, at.translation.x},
         {(twice.x * axis.y + sine.z) * at.scale.x, (1.0f - twice.x * axis.x - twice.z * axis.z) * at.scale.y,
          (twice.y * axis.z - sine.x) * at.scale.z, at.translation.y},
         {(twice.x * axis.z - sine.y) * at.scale.x, (twice.y * axis.z + sine.x) * at.scale.y,
          (1.0f - twice.x * axis.x - twice.y * axis.y) * at.scale.z, at.translation.z}}};
    return matrix;
}

/* affine_multiply in single precision, which is enough within a body. */
PLAIT_INLINE mesh_matrix crowd_after(const mesh_matrix *second, const mesh_matrix *first)
{
    mesh_matrix result;
    UNROLL
    for (int row = 0; row < 3; row++) {
        const float *factors = second->rows[row];
        UNROLL
        for (int column = 0; column < 4; column++)
            result.rows[row][column] = factors[0] * first->rows[0][column] + factors[1] * first->rows[1][column] +
                                       factors[2] * first->rows[2][column] + factors[3] * (float)(column == 3);
    }
    return result;
}

/* Takes `bones` from their parents' axes to the file's, one after another, and fills each joint's matrix. */
static inline void crowd_chain_bones(const crowd_rig *rig, mesh_matrix *bones, mesh_matrix *palette)
{
    for (int bone = 0; bone < rig->bone_count; bone++)
        if (rig->parents[bone] != MESH_NONE)
            bones[bone] = crowd_after(&bones[rig->parents[bone]], &bones[bone]);
    for (int joint = 0; joint < rig->joint_count; joint++)
        palette[joint] = crowd_after(&bones[rig->joints[joint].node], &rig->joints[joint].inverse_bind);
}

/* Merging: the cluster of this number among the parts that are shown, and the patch that it is skinned from. */
PLAIT_INLINE const crowd_patch *crowd_merge_cluster(const crowd_rig *rig, const crowd_task *task, uint32_t number,
                                                    mesh_cluster *cluster)
{
    uint32_t part = 0;
    uint32_t first_vertex = 0;
    const crowd_span *span = rig->spans + task->level;
    for (; !task->tints[part] || number >= span->patch_count; part++, span += PLAIT_CROWD_LEVELS) {
        number -= task->tints[part] ? span->patch_count : 0;
        first_vertex += task->tints[part] ? span->vertex_count : 0;
    }
    const crowd_patch *patch = &rig->patches[span->first_patch + number];
    cluster->first_vertex = first_vertex + patch->vertices_before;
    cluster->first_triangle = patch->first_triangle;
    cluster->vertex_count = patch->vertex_count;
    cluster->triangle_count = patch->triangle_count;
    cluster->source.material = part;
    cluster->source.vertex_shift = patch->first_vertex - cluster->first_vertex;
    cluster->source.tint = task->tints[part] | task->whitening;
    return patch;
}

PLAIT_INLINE const float *crowd_weights(const crowd_rig *rig, const crowd_patch *patch, int joint)
{
    return rig->values + patch->first_value + (6 + joint) * crowd_pitch(patch->vertex_count);
}

PLAIT_INLINE mesh_matrix crowd_blend_joints(const crowd_rig *rig, const crowd_patch *patch, const mesh_matrix *palette,
                                            int vertex)
{
    mesh_matrix sum = {{{0.0f}}};
    for (int joint = 0; joint < patch->joint_count; joint++)
        mesh_add_joint(&sum, &palette[rig->patch_joints[patch->first_joint + joint]],
                       crowd_weights(rig, patch, joint)[vertex]);
    return sum;
}

/* `rows` points at the vertex's x. */
PLAIT_INLINE vector3 crowd_skin_position(const mesh_matrix *skin, const float *rows, ptrdiff_t pitch)
{
    return vector_move(skin->rows, vector_make(rows[0], rows[pitch], rows[2 * pitch]));
}

/* Into vertices[index]. In a loop that is to vectorise, give `packs` as a constant. */
PLAIT_INLINE void crowd_skin_vertex(const mesh_matrix *skin, const float *rows, ptrdiff_t pitch, bool packs,
                                    float packing, void *vertices, ptrdiff_t index)
{
    vector3 position = crowd_skin_position(skin, rows, pitch);
    vector3 normal = vector_turn_normal(skin->rows, vector_make(rows[3 * pitch], rows[4 * pitch], rows[5 * pitch]));
    if (packs)
        ((mesh_packed_vertex *)vertices)[index] = mesh_pack_vertex(vector_scale(position, packing), normal);
    else
        ((mesh_wide_vertex *)vertices)[index] = mesh_widen_vertex(position, normal);
}
