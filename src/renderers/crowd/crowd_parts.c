/* Moves a body's or a wearable's parts onto the crowd's one list of joints, and its materials into the pool. Skins
 * often differ only in the space that their vertices are in, so those are moved until the skins can share their joints.
 */
#include "renderers/crowd/crowd_asset.h"

#include <stdlib.h>

#define SAME_JOINT_TOLERANCE 1e-5f /* of the body's height */
#define BONE_LENGTH_TOLERANCE 0.5f

typedef struct dressing {
    crowd_asset *asset;
    const mesh_model *model;
    const int *bones; /* for each of its nodes */
    const mesh_matrix *rests;
    int owner_name;
    int first_material;
} dressing;

static int add_name(crowd_asset *asset, const char *name, plait_error *error)
{
    for (size_t index = 0; index < asset->names.count; index++)
        if (strcmp(asset->names.items[index], name) == 0)
            return (int)index;
    return text_list_add(&asset->names, name, error) ? (int)asset->names.count - 1 : -1;
}

static bool check_bone(const dressing *self, int node, plait_error *error)
{
    const crowd_asset *asset = self->asset;
    const char *name = crowd_node_name(self->model, node);
    int bone = self->bones[node];
    if (bone == MESH_NONE)
        return fail(error, "its skeleton is not the body's, which has no bone \"%s\"", name);
    int parent = self->model->nodes.items[node].parent;
    if (parent == MESH_NONE || self->bones[parent] == MESH_NONE)
        return true;
    int above = asset->parents.items[bone];
    while (above != MESH_NONE && above != self->bones[parent])
        above = asset->parents.items[above];
    if (above == MESH_NONE)
        return fail(error, "its skeleton is not the body's, where the bone \"%s\" does not hang from \"%s\"", name,
                    crowd_node_name(self->model, parent));
    const mesh_matrix to_own_parent = crowd_invert(&self->rests[parent]);
    vector3 own = vector_turn(crowd_bone_rest(asset, above)->rows,
                              vector_move(to_own_parent.rows, vector_translation(self->rests[node].rows)));
    vector3 wanted = vector_subtract(vector_translation(crowd_bone_rest(asset, bone)->rows),
                                     vector_translation(crowd_bone_rest(asset, above)->rows));
    return vector_length(vector_subtract(own, wanted)) <=
               BONE_LENGTH_TOLERANCE * plait_max(vector_length(wanted), 0.1f * asset->height) ||
           fail(error, "its skeleton is not the body's: the bone \"%s\" has another length or other axes", name);
}

/* A part without a skin follows the nearest bone above it. */
static bool rigid_joint(const dressing *self, int node, mesh_joint *joint, plait_error *error)
{
    int above = node;
    while (above != MESH_NONE && self->bones[above] == MESH_NONE)
        above = self->model->nodes.items[above].parent;
    if (above == MESH_NONE)
        return fail(error, "its node \"%s\" has no skin, and hangs from none of the body's bones",
                    crowd_node_name(self->model, node));
    *joint = (mesh_joint){self->bones[above], mesh_matrix_identity()};
    if (above != node) {
        const mesh_matrix to_bone = crowd_invert(&self->rests[above]);
        joint->inverse_bind = crowd_after(&to_bone, &self->rests[node]);
    }
    return true;
}

static bool is_same_joint(const crowd_asset *asset, const mesh_joint *a, const mesh_joint *b)
{
    bool same = a->node == b->node;
    for (int corner = 0; same && corner < 8; corner++) {
        float point[3];
        box_corner(&asset->rest_bounds, corner, point);
        vector3 apart = vector_subtract(vector_move(a->inverse_bind.rows, vector_load(point)),
                                        vector_move(b->inverse_bind.rows, vector_load(point)));
        same = vector_length(vector_turn(crowd_bone_rest(asset, a->node)->rows, apart)) <
               SAME_JOINT_TOLERANCE * asset->height;
    }
    return same;
}

static int add_joint(crowd_asset *asset, mesh_joint joint, plait_error *error)
{
    for (size_t index = 0; index < asset->joints.count; index++)
        if (is_same_joint(asset, &asset->joints.items[index], &joint))
            return (int)index;
    if (asset->joints.count > UINT16_MAX) {
        error_set(error, false, "the skins have more than %d different joints", UINT16_MAX);
        return -1;
    }
    return array_push(&asset->joints, joint, error) ? (int)asset->joints.count - 1 : -1;
}

/* From the part's vertices to the space of the first joint that is known, or else to where they are at rest. */
static mesh_matrix shared_space(const crowd_asset *asset, const mesh_joint *joints, int count)
{
    mesh_matrix space = mesh_matrix_identity();
    bool known = false;
    for (const mesh_joint *joint = joints; !known && joint < joints + count; joint++) {
        if (joint->node == MESH_NONE)
            continue;
        mesh_matrix from_bone = *crowd_bone_rest(asset, joint->node);
        for (size_t index = 0; !known && index < asset->joints.count; index++) {
            known = asset->joints.items[index].node == joint->node;
            from_bone = known ? crowd_invert(&asset->joints.items[index].inverse_bind) : from_bone;
        }
        affine_multiply(from_bone.rows, joint->inverse_bind.rows, space.rows);
    }
    return isnormal(affine_determinant(space.rows)) ? space : mesh_matrix_identity();
}

/* Renumbers the piece's influences from `joints` to the asset's, and moves its vertices to match. */
static bool share_joints(crowd_asset *asset, crowd_piece *piece, mesh_joint *joints, int count, plait_error *error)
{
    const mesh_matrix space = shared_space(asset, joints, count);
    const mesh_matrix back = crowd_invert(&space);
    for (mesh_joint *joint = joints; joint < joints + count; joint++) {
        if (joint->node == MESH_NONE)
            continue;
        mesh_joint moved = {joint->node};
        affine_multiply(joint->inverse_bind.rows, back.rows, moved.inverse_bind.rows);
        joint->node = add_joint(asset, moved, error);
        if (joint->node < 0)
            return false;
    }
    mesh_model *mesh = &piece->mesh;
    for (mesh_influence *next = mesh->influences.items; next < mesh->influences.items + mesh->influences.count; next++)
        for (int slot = 0; slot < 4; slot++)
            next->joints[slot] = next->weights[slot] > 0.0f ? (uint16_t)joints[next->joints[slot]].node : 0;
    for (size_t index = 0; index < mesh->positions.count; index++) {
        float *position = mesh->positions.items[index].xyz;
        float *normal = mesh->vertices.items[index].normal;
        vector_store(vector_move(space.rows, vector_load(position)), position);
        vector_store(vector_normalize(vector_turn_normal(space.rows, vector_load(normal))), normal);
    }
    return true;
}

/* A mirrored node turns its triangles inside out, which a draw of its own would say with a flag. */
static void turn_inside_out(mesh_model *mesh)
{
    for (uint32_t *corners = mesh->indices.items; corners < mesh->indices.items + mesh->indices.count; corners += 3)
        memcpy(corners, (uint32_t[]){corners[1], corners[0]}, 2 * sizeof *corners);
    for (mesh_vertex *next = mesh->vertices.items; next < mesh->vertices.items + mesh->vertices.count; next++)
        vector_store(vector_scale(vector_load(next->normal), -1.0f), next->normal);
}

/* Morph targets are applied once, with their weights at rest. */
static bool copy_geometry(const mesh_model *model, const mesh_part *part, crowd_piece *piece, plait_error *error)
{
    const mesh_primitive *primitive = &model->primitives.items[part->primitive];
    mesh_model *mesh = &piece->mesh;
    size_t count = primitive->vertex_count;
    bool skinned = part->first_joint != MESH_NONE;
    piece->influence_sets = skinned ? primitive->influence_sets : 1;
    if (!mesh_add_vertices(mesh, count, error) ||
        !array_resize(&mesh->influences, count * (size_t)piece->influence_sets, error) ||
        !array_append(&mesh->indices, model->indices.items + primitive->first_index, 3 * primitive->triangle_count,
                      error))
        return false;
    mesh_deformation morph = {model->positions.items + primitive->first_vertex,
                              model->vertices.items + primitive->first_vertex,
                              .deltas = primitive->target_count ? model->deltas.items + primitive->first_delta : NULL,
                              .weights = primitive->target_count ? model->weights.items + part->first_weight : NULL,
                              .moved_positions = mesh->positions.items,
                              .moved_vertices = mesh->vertices.items,
                              .vertex_count = count,
                              .target_count = primitive->target_count};
    for (size_t index = 0; index < count; index++)
        mesh_deform_vertex(&morph, index);
    for (size_t index = 0; index < mesh->influences.count; index++)
        mesh->influences.items[index] =
            skinned ? model->influences.items[primitive->first_influence + index] : (mesh_influence){{0}, {1.0f}};
    return true;
}

/* Only the joints that move something: the others get no bone. */
static bool list_skin(const dressing *self, const mesh_part *part, const mesh_model *mesh, mesh_joint *joints,
                      plait_error *error)
{
    for (size_t index = 0; index < 4 * mesh->influences.count; index++) {
        const mesh_influence *influence = &mesh->influences.items[index / 4];
        int number = influence->joints[index % 4];
        if (!(influence->weights[index % 4] > 0.0f) || joints[number].node != MESH_NONE)
            continue;
        const mesh_joint *joint = &self->model->joints.items[part->first_joint + number];
        if (self->model != &self->asset->body && !check_bone(self, joint->node, error))
            return false;
        joints[number] = (mesh_joint){self->bones[joint->node], joint->inverse_bind};
    }
    return true;
}

static bool add_part(const dressing *self, const mesh_part *part, plait_error *error)
{
    crowd_asset *asset = self->asset;
    const mesh_primitive *primitive = &self->model->primitives.items[part->primitive];
    const char *name = crowd_node_name(self->model, part->node);
    if (asset->parts.count == CROWD_MOST_PARTS)
        return fail(error, "a body and its wearables can have %d parts in all", CROWD_MOST_PARTS);
    crowd_part made = {self->first_material + 2 * primitive->material,
                       name[0] ? add_name(asset, name, error) : self->owner_name, self->owner_name};
    if (made.node_name < 0 || !array_push(&asset->parts, made, error) ||
        !array_extend(&asset->pieces, asset->parts.count, error))
        return false;
    crowd_piece *piece = &asset->pieces.items[asset->parts.count - 1];
    bool skinned = part->first_joint != MESH_NONE;
    int count = skinned ? primitive->joint_count : 1;
    mesh_joint *joints = allocate((size_t)count + 1, sizeof *joints, error);
    for (int index = 0; joints && index < count; index++)
        joints[index].node = MESH_NONE;
    bool done =
        joints && copy_geometry(self->model, part, piece, error) &&
        (skinned ? list_skin(self, part, &piece->mesh, joints, error) : rigid_joint(self, part->node, joints, error)) &&
        share_joints(asset, piece, joints, count, error);
    if (done && !skinned && affine_determinant(self->rests[part->node].rows) < 0.0f)
        turn_inside_out(&piece->mesh);
    free(joints);
    return done;
}

static bool pool_materials(mesh_model *pool, mesh_model *model, plait_error *error)
{
    int first_image = (int)pool->images.count;
    for (size_t index = 0; index < model->materials.count; index++) {
        mesh_material material = model->materials.items[index];
        for (int kind = 0; kind < MESH_MAP_COUNT; kind++)
            material.maps[kind].image += material.maps[kind].image == MESH_NONE ? 0 : first_image;
        mesh_material pair[2] = {material, material};
        pair[1].maps[MESH_MAP_NORMAL].image = MESH_NONE;
        if (!array_append(&pool->materials, pair, 2, error))
            return false;
    }
    if (!array_append(&pool->images, model->images.items, model->images.count, error))
        return false;
    model->images.count = 0;
    return true;
}

static bool measure_body(crowd_asset *asset, plait_error *error)
{
    const mesh_model *body = &asset->body;
    asset->rest_bounds = box_empty();
    for (const mesh_part *part = body->parts.items; part < body->parts.items + body->parts.count; part++) {
        const mesh_primitive *primitive = &body->primitives.items[part->primitive];
        for (size_t index = 0; index < primitive->vertex_count; index++) {
            vector3 point = vector_load(body->positions.items[primitive->first_vertex + index].xyz);
            int node = part->node;
            if (part->first_joint != MESH_NONE) {
                const mesh_influence *influence = &body->influences.items[primitive->first_influence + index];
                const mesh_joint *joint = &body->joints.items[part->first_joint + influence->joints[0]];
                point = vector_move(joint->inverse_bind.rows, point);
                node = joint->node;
            }
            point = vector_move(asset->node_rests.items[node].rows, point);
            box_include(&asset->rest_bounds, (float[]){point.x, point.y, point.z});
        }
        asset->triangle_count += primitive->triangle_count;
    }
    for (int axis = 0; axis < 3; axis++)
        asset->height = plait_max(asset->rest_bounds.max[axis] - asset->rest_bounds.min[axis], asset->height);
    return (asset->height > 1e-9f && asset->height < 1e9f) || fail(error, "the body's size is %g", asset->height);
}

bool crowd_add_parts(crowd_asset *asset, mesh_model *model, const char *name, plait_error *error)
{
    bool is_body = model == &asset->body;
    if (model->parts.count == 0)
        return fail(error, "there are no triangles in it");
    int *matched = is_body ? NULL : crowd_match_bones(asset, model, error);
    mesh_matrix *rests = allocate(model->nodes.count, sizeof *rests, error);
    dressing self = {asset,
                     model,
                     is_body ? asset->node_bones.items : matched,
                     rests,
                     add_name(asset, name, error),
                     (int)asset->pool->model.materials.count};
    bool done = self.bones && rests && self.owner_name >= 0 && (!is_body || measure_body(asset, error)) &&
                pool_materials(&asset->pool->model, model, error);
    for (size_t index = 0; done && index < asset->parts.count; index++)
        if (asset->parts.items[index].owner_name == self.owner_name)
            done = fail(error, "the name \"%s\" is taken; list each wearable once, under a file name of its own", name);
    if (done)
        mesh_place_nodes(model, NULL, rests);
    for (size_t index = 0; done && index < model->parts.count; index++)
        done = add_part(&self, &model->parts.items[index], error);
    free(matched);
    free(rests);
    return done;
}
