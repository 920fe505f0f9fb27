#include "renderers/avatar/avatar_binding.h"

#include "base/vector.h"
#include "renderers/avatar/avatar_humanoid.h"

#include <cglm/cglm.h>
#include <stdlib.h>

#define UNSEEN (-2)
#define MOST_INFLUENCES 48

static void to_columns(const mesh_matrix *matrix, mat4 columns)
{
    glm_mat4_identity(columns);
    for (int index = 0; index < 12; index++)
        columns[index % 4][index / 4] = matrix->rows[index / 4][index % 4];
}

static mesh_placement node_placement(const mesh_node *node)
{
    mesh_placement placement = node->rest;
    versor rotation;
    memcpy(rotation, placement.rotation, sizeof rotation);
    if (node->has_matrix) {
        mat4 columns;
        mat4 turn;
        to_columns(&node->matrix, columns);
        glm_decompose_rs(columns, turn, placement.scale);
        glm_mat4_quat(turn, rotation);
        glm_vec3_copy(columns[3], placement.translation);
    }
    glm_quat_normalize(rotation);
    memcpy(placement.rotation, rotation, sizeof rotation);
    return placement;
}

static bool add_bone(avatar_rig *rig, const char *name, int parent, mesh_placement rest, plait_error *error)
{
    mesh_model *skeleton = &rig->skeleton;
    if (skeleton->nodes.count == AVATAR_MOST_BONES)
        return fail(error, "it has more than the limit of %d bones", AVATAR_MOST_BONES);
    /* These two may turn all the way round. */
    bool carries = parent == MESH_NONE || humanoid_role_named(name) == humanoid_role(HUMANOID_HIPS, 0);
    if (!array_push(&skeleton->node_order, (int)skeleton->nodes.count, error) ||
        !array_push(&rig->freedoms, carries ? AVATAR_SPINS | AVATAR_SHIFTS : AVATAR_TURNS, error) ||
        !array_push(&skeleton->nodes, ((mesh_node){NULL, parent, rest}), error))
        return false;
    skeleton->nodes.items[skeleton->nodes.count - 1].name = copy_text(name, error);
    return skeleton->nodes.items[skeleton->nodes.count - 1].name != NULL;
}

static mesh_joint part_joint(const mesh_model *model, const mesh_part *part, int index)
{
    return part->first_joint == MESH_NONE ? (mesh_joint){part->node, mesh_matrix_identity()}
                                          : model->joints.items[part->first_joint + index];
}

/* Leaves UNSEEN for the joints that the part uses, and for their nodes and all above them. */
static bool mark_joints(avatar_binding *binding, size_t index, plait_error *error)
{
    const mesh_model *model = binding->model;
    const mesh_part *part = &model->parts.items[index];
    const mesh_primitive *primitive = &model->primitives.items[part->primitive];
    bool skinned = part->first_joint != MESH_NONE;
    size_t first = binding->parts.items[index].first_joint = binding->joints.count;
    int count = skinned ? primitive->joint_count : 1;
    for (int joint = 0; joint < count; joint++)
        if (!array_push(&binding->joints, skinned ? MESH_NONE : UNSEEN, error))
            return false;
    for (size_t item = 0; skinned && item < 4 * (size_t)primitive->influence_sets * primitive->vertex_count; item++) {
        const mesh_influence *influence = &model->influences.items[primitive->first_influence + item / 4];
        if (influence->weights[item % 4] > 0.0f)
            binding->joints.items[first + influence->joints[item % 4]] = UNSEEN;
    }
    for (int joint = 0; joint < count; joint++)
        for (int node = part_joint(model, part, joint).node; binding->joints.items[first + (size_t)joint] == UNSEEN &&
                                                             node != MESH_NONE && binding->bones.items[node] != UNSEEN;
             node = model->nodes.items[node].parent)
            binding->bones.items[node] = UNSEEN;
    return true;
}

static bool add_bones(avatar_binding *binding, avatar_rig *rig, plait_error *error)
{
    const mesh_model *model = binding->model;
    if (!add_bone(rig, "", MESH_NONE, mesh_default_node().rest, error))
        return false;
    for (size_t next = 0; next < model->node_order.count; next++) {
        int index = model->node_order.items[next];
        const mesh_node *node = &model->nodes.items[index];
        if (binding->bones.items[index] != UNSEEN)
            continue;
        binding->bones.items[index] = (int)rig->skeleton.nodes.count;
        if (!add_bone(rig, node->name ? node->name : "",
                      node->parent == MESH_NONE ? 0 : binding->bones.items[node->parent], node_placement(node), error))
            return false;
    }
    return true;
}

static bool is_same_joint(const mesh_joint *a, const mesh_joint *b)
{
    bool same = a->node == b->node;
    for (int index = 0; same && index < 12; index++)
        same = a->inverse_bind.rows[index / 4][index % 4] == b->inverse_bind.rows[index / 4][index % 4];
    return same;
}

static bool add_joints(avatar_binding *binding, size_t index, const mesh_matrix *nodes, avatar_rig *rig,
                       plait_error *error)
{
    const mesh_model *model = binding->model;
    const mesh_part *part = &model->parts.items[index];
    avatar_part *bound = &binding->parts.items[index];
    const mesh_joint leading = part_joint(model, part, 0);
    bound->to_rest = mesh_matrix_identity();
    if (nodes)
        affine_multiply(nodes[leading.node].rows, leading.inverse_bind.rows, bound->to_rest.rows);
    if (!isnormal(affine_determinant((const float(*)[4])bound->to_rest.rows)))
        bound->to_rest = mesh_matrix_identity();
    mat4 columns;
    to_columns(&bound->to_rest, columns);
    glm_mat4_inv_precise(columns, columns);
    const mesh_matrix from_rest = mesh_matrix_from_columns((const float *)columns);
    size_t end = index + 1 < model->parts.count ? bound[1].first_joint : binding->joints.count;
    for (size_t place = bound->first_joint; place < end; place++) {
        if (binding->joints.items[place] != UNSEEN)
            continue;
        const mesh_joint given = part_joint(model, part, (int)(place - bound->first_joint));
        mesh_joint joint = {binding->bones.items[given.node]};
        affine_multiply(given.inverse_bind.rows, from_rest.rows, joint.inverse_bind.rows);
        size_t found = 0;
        while (found < rig->skeleton.joints.count && !is_same_joint(&rig->skeleton.joints.items[found], &joint))
            found++;
        if (found == AVATAR_MOST_JOINTS)
            return fail(error, "it has more than the limit of %d joints", AVATAR_MOST_JOINTS);
        if (found == rig->skeleton.joints.count && !array_push(&rig->skeleton.joints, joint, error))
            return false;
        binding->joints.items[place] = (int)found;
    }
    return true;
}

/* Targets of one name, such as a jaw's in the face and in the teeth, are one shape. */
static bool add_shapes(avatar_binding *binding, const gltf_file *file, size_t node, avatar_rig *rig, plait_error *error)
{
    const mesh_node *owner = &binding->model->nodes.items[node];
    const json_t *object = file ? json_array_get(json_object_get(file->root, "nodes"), node) : NULL;
    const json_t *mesh =
        object && owner->weight_count ? gltf_item(file, "meshes", json_object_get(object, "mesh"), NULL) : NULL;
    const json_t *names = json_object_get(json_object_get(mesh, "extras"), "targetNames");
    for (size_t target = 0; target < (size_t)owner->weight_count; target++) {
        const char *given = json_string_value(json_array_get(names, target));
        char *name = given ? copy_text(given, error) : format_text(error, "%zu", owner->first_weight + target);
        int shape = name ? avatar_find_shape(rig, name) : MESH_NONE;
        binding->shapes.items[owner->first_weight + target] = shape == MESH_NONE ? (int)rig->shapes.count : shape;
        if (name && shape == MESH_NONE && array_push(&rig->shapes, name, error))
            continue;
        free(name);
        if (shape == MESH_NONE)
            return false;
    }
    return true;
}

bool avatar_bind(const mesh_model *model, const gltf_file *file, bool to_rest, avatar_binding *binding, avatar_rig *rig,
                 plait_error *error)
{
    *binding = (avatar_binding){model};
    if (model->parts.count == 0)
        return fail(error, "it has no triangles to put Gaussians on");
    if (model->weights.count > AVATAR_MOST_SHAPES)
        return fail(error, "it has more than the limit of %d morph targets", AVATAR_MOST_SHAPES);
    mesh_matrix *nodes = allocate(model->nodes.count, sizeof *nodes, error);
    bool done = nodes && array_resize(&binding->bones, model->nodes.count, error) &&
                array_extend(&binding->shapes, model->weights.count, error) &&
                array_extend(&binding->parts, model->parts.count, error);
    for (size_t node = 0; done && node < model->nodes.count; node++) {
        binding->bones.items[node] = MESH_NONE;
        done = add_shapes(binding, file, node, rig, error);
    }
    for (size_t part = 0; done && part < model->parts.count; part++)
        done = mark_joints(binding, part, error);
    done = done && add_bones(binding, rig, error);
    if (done)
        mesh_place_nodes(model, NULL, nodes);
    for (size_t part = 0; done && part < model->parts.count; part++)
        done = add_joints(binding, part, to_rest ? nodes : NULL, rig, error);
    free(nodes);
    return done;
}

void avatar_binding_free(avatar_binding *binding)
{
    free(binding->bones.items);
    free(binding->shapes.items);
    free(binding->parts.items);
    free(binding->joints.items);
}

mesh_influence avatar_influence_at(const avatar_binding *binding, size_t part, const uint32_t vertices[3],
                                   const float shares[3])
{
    const mesh_model *model = binding->model;
    const mesh_primitive *primitive = &model->primitives.items[model->parts.items[part].primitive];
    const int *joints = binding->joints.items + binding->parts.items[part].first_joint;
    if (model->parts.items[part].first_joint == MESH_NONE)
        return (mesh_influence){{(uint16_t)joints[0]}, {1.0f}};
    int found[MOST_INFLUENCES] = {0};
    float sums[MOST_INFLUENCES] = {0.0f};
    int count = 0;
    for (int item = 0; item < min_int(12 * primitive->influence_sets, MOST_INFLUENCES); item++) {
        int corner = item / 4 % 3;
        const mesh_influence *given =
            &model->influences
                 .items[primitive->first_influence + (size_t)(item / 12) * primitive->vertex_count + vertices[corner]];
        if (!(given->weights[item % 4] > 0.0f))
            continue;
        int place = 0;
        while (place < count && found[place] != joints[given->joints[item % 4]])
            place++;
        count += place == count;
        found[place] = joints[given->joints[item % 4]];
        sums[place] += shares[corner] * given->weights[item % 4];
    }
    mesh_influence result = {0};
    float total = 0.0f;
    for (int slot = 0; slot < 4; slot++) {
        int best = 0;
        for (int place = 1; place < count; place++)
            best = sums[place] > sums[best] ? place : best;
        result.joints[slot] = (uint16_t)found[best];
        total += result.weights[slot] = sums[best];
        sums[best] = 0.0f;
    }
    for (int slot = 0; slot < 4; slot++)
        result.weights[slot] = total > 0.0f ? result.weights[slot] / total : (float)(slot == 0);
    return result;
}
