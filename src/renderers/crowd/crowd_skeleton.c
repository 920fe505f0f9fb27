/* The body's bones. */
#include "renderers/crowd/crowd_asset.h"

#include <cglm/cglm.h>

static void to_columns(const mesh_matrix *matrix, mat4 columns)
{
    glm_mat4_identity(columns);
    memcpy(columns, matrix->rows, sizeof matrix->rows);
    glm_mat4_transpose(columns);
}

mesh_matrix crowd_invert(const mesh_matrix *matrix)
{
    mat4 columns;
    to_columns(matrix, columns);
    glm_mat4_inv(columns, columns);
    return mesh_matrix_from_columns((const float *)columns);
}

mesh_placement crowd_decompose(const mesh_matrix *matrix)
{
    mesh_placement placement;
    mat4 columns;
    versor rotation;
    to_columns(matrix, columns);
    float sign = affine_determinant(matrix->rows) < 0.0f ? -1.0f : 1.0f;
    for (int axis = 0; axis < 3; axis++) {
        placement.translation[axis] = matrix->rows[axis][3];
        placement.scale[axis] = sign * glm_vec3_norm(columns[axis]);
        glm_vec3_scale_as(columns[axis], sign, columns[axis]);
    }
    glm_mat4_quat(columns, rotation);
    glm_quat_normalize(rotation);
    memcpy(placement.rotation, rotation, sizeof placement.rotation);
    return placement;
}

int crowd_find_bone(const crowd_asset *asset, const char *word)
{
    for (size_t bone = 0; bone < asset->bone_nodes.count; bone++)
        if (strcasestr(crowd_node_name(&asset->body, asset->bone_nodes.items[bone]), word))
            return (int)bone;
    return MESH_NONE;
}

static bool mark_emote_bones(crowd_asset *asset, const char *name, plait_error *error)
{
    static const char *const waists[] = {"spine", "abdomen", "torso"};
    int top = name ? crowd_find_bone(asset, name) : MESH_NONE;
    if (name && top == MESH_NONE)
        return fail(error, "\"emote_bone\": the body has no bone named \"%s\"", name);
    for (int index = 0; top == MESH_NONE && index < COUNT_OF(waists); index++)
        top = crowd_find_bone(asset, waists[index]);
    if (!array_extend(&asset->emote_shares, (size_t)crowd_pitch((int)asset->parents.count), error))
        return false;
    float *shares = asset->emote_shares.items;
    for (int bone = 0; bone < (int)asset->parents.count; bone++) {
        int parent = asset->parents.items[bone];
        shares[bone] = top == MESH_NONE || bone == top ? 1.0f : parent == MESH_NONE ? 0.0f : shares[parent];
    }
    return true;
}

bool crowd_build_skeleton(crowd_asset *asset, const char *emote_bone, plait_error *error)
{
    const mesh_model *body = &asset->body;
    if (body->parts.count == 0)
        return fail(error, "a body needs triangles; list a file that holds only animation under \"clips\"");
    if (!array_extend(&asset->node_bones, body->nodes.count, error) ||
        !array_extend(&asset->node_rests, body->nodes.count, error))
        return false;
    mesh_place_nodes(body, NULL, asset->node_rests.items);
    int *bones = asset->node_bones.items;
    for (size_t index = 0; index < body->joints.count; index++)
        bones[body->joints.items[index].node] = true;
    for (size_t index = 0; index < body->parts.count; index++)
        bones[body->parts.items[index].node] |= body->parts.items[index].first_joint == MESH_NONE;
    for (size_t next = body->node_order.count; next-- > 0;) {
        int node = body->node_order.items[next];
        if (bones[node] && body->nodes.items[node].parent != MESH_NONE)
            bones[body->nodes.items[node].parent] = true;
    }
    for (size_t next = 0; next < body->node_order.count; next++) {
        int node = body->node_order.items[next];
        int parent = body->nodes.items[node].parent;
        bones[node] = bones[node] ? (int)asset->parents.count : MESH_NONE;
        if (bones[node] != MESH_NONE &&
            !(array_push(&asset->parents, parent == MESH_NONE ? MESH_NONE : bones[parent], error) &&
              array_push(&asset->bone_nodes, node, error)))
            return false;
    }
    if (asset->parents.count > CROWD_MOST_BONES)
        return fail(error, "it has %zu bones, and a body can have %d", asset->parents.count, CROWD_MOST_BONES);
    return mark_emote_bones(asset, emote_bone, error);
}
