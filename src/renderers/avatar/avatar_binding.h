/* From a model's nodes, skins, morph targets and clips to a rig. */
#pragma once

#include "formats/gltf.h"
#include "renderers/avatar/avatar_rig.h"

/* How a part of the model is bound. */
typedef struct avatar_part {
    mesh_matrix to_rest; /* from its vertices to the space that the rig's joints start from */
    size_t first_joint;  /* in the binding's `joints` */
} avatar_part;

typedef struct avatar_binding {
    const mesh_model *model;
    ARRAY(int) bones;  /* for each node, or MESH_NONE */
    ARRAY(int) shapes; /* for each morph weight */
    ARRAY(avatar_part) parts;
    ARRAY(int) joints; /* the rig's, for each joint of each part */
} avatar_binding;

/* Keeps the nodes that move a vertex, under a new root. `file` names the shapes, and may be NULL. With `to_rest`, each
 * part's space is the file's at rest, and otherwise its vertices'. avatar_binding_free may follow even a failure. */
bool avatar_bind(const mesh_model *model, const gltf_file *file, bool to_rest, avatar_binding *binding, avatar_rig *rig,
                 plait_error *error);
void avatar_binding_free(avatar_binding *binding);

/* At a point of a part: the sum of these vertices, by these shares. It keeps the four strongest joints. */
mesh_influence avatar_influence_at(const avatar_binding *binding, size_t part, const uint32_t vertices[3],
                                   const float shares[3]);

/* Gives the rig the clips of `source`, and the freedoms that they need. Without a binding of that model, bones go by
 * name. */
bool avatar_add_clips(avatar_rig *rig, const mesh_model *source, const avatar_binding *binding, plait_error *error);
/* One clip, within the freedoms that the rig has. */
bool avatar_sample_clip(const avatar_rig *rig, const mesh_model *source, const mesh_clip *clip,
                        const avatar_binding *binding, avatar_take *take, plait_error *error);
