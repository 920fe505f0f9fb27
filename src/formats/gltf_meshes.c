/* From glTF's meshes, skins and instances to the parts of a model. Only what the scene shows is read. */
#include "base/geometry.h"
#include "formats/gltf.h"
#include "formats/mesh_readers.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct range {
    bool read;
    int first;
    int count;
} range;

typedef struct reading {
    gltf_file *file;
    mesh_model *model;
    range *meshes; /* among the model's primitives */
    range *skins;  /* among its joints */
    plait_error *error;
} reading;

static bool read_mesh(reading *self, const json_t *mesh, range *result)
{
    const json_t *primitives = json_object_get(mesh, "primitives");
    *result = (range){true, (int)self->model->primitives.count};
    for (size_t index = 0; index < json_array_size(primitives); index++) {
        const json_t *object = json_array_get(primitives, index);
        if (gltf_extension(object, GLTF_SPLATS)) {
            snprintf(self->model->note, sizeof self->model->note,
                     "it also holds splats; to draw them, add it once more with \"renderer\": \"splat\"");
        } else if (json_object_get(json_object_get(object, "attributes"), "POSITION")) {
            if (!gltf_read_primitive(self->file, object, self->model, self->error))
                return fail_in(self->error, "primitive %zu", index);
            result->count++;
        }
    }
    return true;
}

static bool read_skin(reading *self, const json_t *skin, range *result)
{
    const json_t *joints = json_object_get(skin, "joints");
    const json_t *reference = json_object_get(skin, "inverseBindMatrices");
    *result = (range){true, (int)self->model->joints.count, (int)json_array_size(joints)};
    gltf_values matrices = {0};
    if (reference &&
        !gltf_read_accessor(self->file, reference, (gltf_wanted){16, GLTF_ANY_COUNT}, &matrices, self->error))
        return false;
    bool done = !reference || matrices.count >= json_array_size(joints) ||
                fail(self->error, "it has fewer inverse bind matrices than joints");
    for (size_t index = 0; done && index < json_array_size(joints); index++) {
        done = gltf_item(self->file, "nodes", json_array_get(joints, index), self->error) != NULL;
        mesh_joint joint = {done ? (int)gltf_index(json_array_get(joints, index)) : 0,
                            reference ? mesh_matrix_from_columns(matrices.floats + 16 * index)
                                      : mesh_matrix_identity()};
        done = done && array_push(&self->model->joints, joint, self->error);
    }
    free(matrices.floats);
    return done;
}

/* Each instance becomes a child of the node. */
static bool read_instances(reading *self, const json_t *attributes, int parent, range *nodes)
{
    static const char *const names[] = {"TRANSLATION", "ROTATION", "SCALE"};
    mesh_model *model = self->model;
    size_t first = model->nodes.count;
    size_t count = GLTF_ANY_COUNT;
    for (int path = 0; path < COUNT_OF(names); path++) {
        const json_t *reference = json_object_get(attributes, names[path]);
        gltf_values values;
        if (!reference)
            continue;
        if (!gltf_read_accessor(self->file, reference, (gltf_wanted){path == MESH_ROTATION ? 4 : 3, count}, &values,
                                self->error))
            return fail_in(self->error, "instances");
        count = values.count;
        mesh_node child = mesh_default_node();
        child.parent = parent;
        bool done = gltf_spend(self->file, first + count - model->nodes.count, sizeof child, self->error);
        while (done && model->nodes.count < first + count)
            done = array_push(&model->node_order, (int)model->nodes.count, self->error) &&
                   array_push(&model->nodes, child, self->error);
        for (size_t index = 0; done && index < count; index++)
            memcpy(mesh_placement_member(&model->nodes.items[first + index].rest, path),
                   values.floats + index * (size_t)values.width, (size_t)values.width * sizeof(float));
        free(values.floats);
        if (!done)
            return false;
        *nodes = (range){true, (int)first, (int)count};
    }
    return true;
}

static bool read_weights(reading *self, const json_t *object, const json_t *mesh, range primitives, mesh_node *node)
{
    mesh_model *model = self->model;
    for (int index = 0; index < primitives.count; index++)
        node->weight_count =
            max_int(node->weight_count, model->primitives.items[primitives.first + index].target_count);
    node->first_weight = model->weights.count;
    return node->weight_count == 0 ||
           (gltf_spend(self->file, (size_t)node->weight_count, sizeof(float), self->error) &&
            array_extend(&model->weights, node->first_weight + (size_t)node->weight_count, self->error) &&
            gltf_numbers(json_object_get(object, "weights") ? object : mesh, "weights", node->weight_count,
                         model->weights.items + node->first_weight, self->error));
}

static bool place_mesh(reading *self, const json_t *object, int node)
{
    mesh_model *model = self->model;
    const json_t *mesh_reference = json_object_get(object, "mesh");
    const json_t *skin_reference = json_object_get(object, "skin");
    const json_t *mesh = gltf_item(self->file, "meshes", mesh_reference, self->error);
    const json_t *skin = mesh && skin_reference ? gltf_item(self->file, "skins", skin_reference, self->error) : NULL;
    if (!mesh || (skin_reference && !skin))
        return false;
    range *primitives = &self->meshes[gltf_index(mesh_reference)];
    range *joints = skin ? &self->skins[gltf_index(skin_reference)] : NULL;
    if (!primitives->read && !read_mesh(self, mesh, primitives))
        return fail_in(self->error, "mesh %zu", gltf_index(mesh_reference));
    if (joints && !joints->read && !read_skin(self, skin, joints))
        return fail_in(self->error, "skin %zu", gltf_index(skin_reference));
    range nodes = {true, node, 1};
    const json_t *instances = json_object_get(gltf_extension(object, "EXT_mesh_gpu_instancing"), "attributes");
    if (!read_weights(self, object, mesh, *primitives, &model->nodes.items[node]) ||
        !read_instances(self, instances, node, &nodes) ||
        !gltf_spend(self->file, (size_t)nodes.count * (size_t)primitives->count, sizeof(mesh_part), self->error))
        return false;
    for (int index = primitives->first; index < primitives->first + primitives->count; index++) {
        const mesh_primitive *primitive = &model->primitives.items[index];
        bool skinned = joints && primitive->influence_sets > 0;
        if (skinned && primitive->joint_count > joints->count)
            return fail(self->error, "joint %d is out of range: its skin has %d", primitive->joint_count - 1,
                        joints->count);
        mesh_part part = {index, nodes.first, skinned ? joints->first : MESH_NONE,
                          model->nodes.items[node].first_weight};
        for (; primitive->triangle_count > 0 && part.node < nodes.first + nodes.count; part.node++)
            if (!array_push(&model->parts, part, self->error))
                return false;
    }
    return true;
}

bool gltf_read_model(gltf_file *file, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    if (gltf_extension(file->root, GLTF_LIGHTS))
        snprintf(model->note, sizeof model->note, "its lights are not used; set \"lights\" in a scene file");
    if (!gltf_read_nodes(file, model, error) || !gltf_read_materials(file, threads, model, error))
        return false;
    const json_t *nodes = json_object_get(file->root, "nodes");
    size_t mesh_count = json_array_size(json_object_get(file->root, "meshes"));
    range *ranges =
        allocate(mesh_count + json_array_size(json_object_get(file->root, "skins")) + 1, sizeof *ranges, error);
    bool *shown = ranges ? gltf_shown_nodes(file, model, error) : NULL;
    bool done = shown != NULL;
    for (size_t index = 0; done && index < json_array_size(nodes); index++) {
        reading self = {file, model, ranges, ranges + mesh_count, error};
        const json_t *object = json_array_get(nodes, index);
        if (shown[index] && json_object_get(object, "mesh"))
            done = place_mesh(&self, object, (int)index) || fail_in(error, "node %zu", index);
    }
    free(shown);
    free(ranges);
    return done && gltf_read_clips(file, model, error);
}

bool mesh_gltf_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    gltf_file file;
    bool done = gltf_open(path, &file, error) && gltf_read_model(&file, threads, model, error);
    gltf_close(&file);
    return done;
}
