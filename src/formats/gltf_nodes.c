/* glTF's node tree, and which of it is shown. */
#include "formats/gltf.h"

#include <stdlib.h>

static bool read_node(const json_t *object, mesh_node *node, plait_error *error)
{
    float columns[16] = {0};
    if (!gltf_numbers(object, "translation", 3, node->rest.translation, error) ||
        !gltf_numbers(object, "rotation", 4, node->rest.rotation, error) ||
        !gltf_numbers(object, "scale", 3, node->rest.scale, error) ||
        !gltf_numbers(object, "matrix", 16, columns, error))
        return false;
    node->has_matrix = json_object_get(object, "matrix") != NULL;
    node->matrix = mesh_matrix_from_columns(columns);
    const char *name = json_string_value(json_object_get(object, "name"));
    node->name = name ? copy_text(name, error) : NULL;
    return node->name || !name;
}

static bool adopt_children(const gltf_file *file, const json_t *children, int parent, mesh_model *model,
                           plait_error *error)
{
    for (size_t index = 0; index < json_array_size(children); index++) {
        const json_t *child = json_array_get(children, index);
        if (!gltf_item(file, "nodes", child, error))
            return false;
        mesh_node *node = &model->nodes.items[gltf_index(child)];
        if (node->parent != MESH_NONE)
            return fail(error, "its child, node %zu, has another parent; nodes must form a tree, without cycles",
                        gltf_index(child));
        node->parent = parent;
    }
    return true;
}

bool gltf_read_nodes(const gltf_file *file, mesh_model *model, plait_error *error)
{
    const json_t *nodes = json_object_get(file->root, "nodes");
    size_t count = json_array_size(nodes);
    if (!array_reserve(&model->node_order, count, error) || !array_resize(&model->nodes, count, error))
        return false;
    for (size_t index = 0; index < count; index++)
        model->nodes.items[index] = mesh_default_node();
    for (size_t index = 0; index < count; index++) {
        const json_t *object = json_array_get(nodes, index);
        if (!read_node(object, &model->nodes.items[index], error) ||
            !adopt_children(file, json_object_get(object, "children"), (int)index, model, error))
            return fail_in(error, "node %zu", index);
    }
    int *order = model->node_order.items;
    size_t placed = 0;
    for (size_t index = 0; index < count; index++)
        if (model->nodes.items[index].parent == MESH_NONE)
            order[placed++] = (int)index;
    for (size_t next = 0; next < placed; next++) {
        const json_t *children = json_object_get(json_array_get(nodes, (size_t)order[next]), "children");
        for (size_t index = 0; index < json_array_size(children); index++)
            order[placed++] = (int)gltf_index(json_array_get(children, index));
    }
    model->node_order.count = placed;
    return placed == count || fail(error, "its nodes form a cycle: %zu of them have no root", count - placed);
}

bool *gltf_shown_nodes(const gltf_file *file, const mesh_model *model, plait_error *error)
{
    const json_t *chosen = json_object_get(file->root, "scene");
    const json_t *scene =
        chosen ? gltf_item(file, "scenes", chosen, error) : json_array_get(json_object_get(file->root, "scenes"), 0);
    bool *shown = scene || !chosen ? allocate(model->nodes.count + 1, sizeof *shown, error) : NULL;
    const json_t *roots = json_object_get(scene, "nodes");
    for (size_t index = 0; shown && index < json_array_size(roots); index++) {
        if (!gltf_item(file, "nodes", json_array_get(roots, index), error)) {
            free(shown);
            return NULL;
        }
        shown[gltf_index(json_array_get(roots, index))] = true;
    }
    for (size_t index = 0; shown && index < model->node_order.count; index++) {
        int node = model->node_order.items[index];
        int parent = model->nodes.items[node].parent;
        shown[node] |= parent == MESH_NONE ? !scene : shown[parent];
    }
    return shown;
}
