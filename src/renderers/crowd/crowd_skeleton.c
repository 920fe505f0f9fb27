/* The body's bones, and which of them another file's nodes mean. */
#include "renderers/crowd/crowd_asset.h"

#include <cglm/cglm.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MOST_PREFIXES = 6
};

typedef struct prefix {
    const char *text;
    size_t length;
} prefix;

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

/* The next letter that more than half of the named nodes have after this prefix, by Boyer and Moore's vote. */
static bool extend_prefix(const mesh_model *model, prefix *common)
{
    prefix longer = {NULL, common->length + 1};
    int lead = 0;
    int nodes = (int)model->nodes.count;
    for (int node = 0; node < nodes; node++) {
        const char *name = crowd_node_name(model, node);
        if (strncasecmp(name, common->text, common->length) != 0 || !name[common->length])
            continue;
        longer.text = lead == 0 ? name : longer.text;
        lead += strncasecmp(name, longer.text, longer.length) == 0 ? 1 : -1;
    }
    lead = 0;
    for (int node = 0; longer.text && node < nodes; node++) {
        const char *name = crowd_node_name(model, node);
        lead += strncasecmp(name, longer.text, longer.length) == 0 ? 1 : name[0] ? -1 : 0;
    }
    *common = longer;
    return lead > 0;
}

/* None, and each that most names share and that ends a word. */
static int list_prefixes(const mesh_model *model, prefix list[MOST_PREFIXES])
{
    int count = 1;
    prefix common = list[0] = (prefix){"", 0};
    while (count < MOST_PREFIXES && extend_prefix(model, &common)) {
        unsigned char last = (unsigned char)common.text[common.length - 1];
        if (!isalnum(last) || (!isupper(last) && isupper((unsigned char)common.text[common.length])))
            list[count++] = common;
    }
    return count;
}

static const char *without(prefix start, const char *name)
{
    return strncasecmp(name, start.text, start.length) == 0 ? name + start.length : name;
}

/* Of several nodes with one name, the nearest to the root counts. Returns how many bones were found. */
static int match_without(const crowd_asset *asset, prefix own, const mesh_model *model, prefix other, int *bones)
{
    int found = 0;
    for (size_t node = 0; node < model->nodes.count; node++)
        bones[node] = MESH_NONE;
    for (size_t bone = 0; bone < asset->bone_nodes.count; bone++) {
        const char *name = without(own, crowd_node_name(&asset->body, asset->bone_nodes.items[bone]));
        for (size_t next = 0; name[0] && next < model->node_order.count; next++) {
            int node = model->node_order.items[next];
            if (bones[node] == MESH_NONE && strcasecmp(name, without(other, crowd_node_name(model, node))) == 0) {
                bones[node] = (int)bone;
                found++;
                break;
            }
        }
    }
    return found;
}

/* A glove's bones all start with "LeftHand", so a prefix is dropped only if more names match without it. */
int *crowd_match_bones(const crowd_asset *asset, const mesh_model *model, plait_error *error)
{
    int *bones = allocate(model->nodes.count + 1, sizeof *bones, error);
    if (!bones)
        return NULL;
    prefix own[MOST_PREFIXES];
    prefix other[MOST_PREFIXES];
    int own_count = list_prefixes(&asset->body, own);
    int other_count = list_prefixes(model, other);
    int best = 0;
    int most = 0;
    for (int pair = 0; pair < own_count * other_count; pair++) {
        int found = match_without(asset, own[pair % own_count], model, other[pair / own_count], bones);
        best = found > most ? pair : best;
        most = max_int(found, most);
    }
    match_without(asset, own[best % own_count], model, other[best / own_count], bones);
    return bones;
}
