/* Animation: clips move nodes and morph weights, and nodes move parts and joints. */
#pragma once

#include "renderers/mesh/mesh_asset.h"

/* A view of plain bytes, which may be copied. */
typedef struct mesh_pose {
    plait_box *bounds;
    mesh_placement *placements; /* of each node, within its parent */
    mesh_matrix *nodes;         /* these two lead to the file's axes */
    mesh_matrix *joints;
    float *weights;
} mesh_pose;

size_t mesh_pose_bytes(const mesh_model *model);
mesh_pose mesh_pose_in(const mesh_model *model, void *bytes);

/* A pose is made in three steps: the rest, any number of clips, and what follows from them. */
void mesh_pose_reset(const mesh_model *model, mesh_pose pose);
/* The clip loops. */
void mesh_pose_apply(const mesh_model *model, const mesh_clip *clip, double seconds, mesh_pose pose);
void mesh_pose_finish(const mesh_asset *asset, mesh_pose pose);

/* All three, with the clips that the asset plays. */
void mesh_pose_at(const mesh_asset *asset, double seconds, mesh_pose pose);

/* Writes channel->width floats. Before the first key and after the last, it holds still. */
void mesh_channel_sample(const mesh_model *model, const mesh_channel *channel, float seconds, float *value);
