/* glTF's node tree, and the clips that move it. */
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

/* Channels share their times, and often their values. Sets where those start among the model's keys. */
static bool find_keys(gltf_file *file, const json_t *reference, gltf_wanted wanted, mesh_model *model, size_t *first,
                      plait_error *error)
{
    const size_t key[] = {(uintptr_t)gltf_item(file, "accessors", reference, error), (size_t)wanted.width,
                          wanted.count};
    *first = model->keys.count;
    if (!key[0] || !find_first(&file->seen_keys, key, sizeof key, first, error))
        return false;
    if (*first < model->keys.count)
        return true;
    gltf_values values;
    bool done = gltf_read_accessor(file, reference, wanted, &values, error) &&
                array_append(&model->keys, values.floats, values.count * (size_t)values.width, error);
    free(values.floats);
    return done;
}

static bool read_times(gltf_file *file, const json_t *reference, mesh_model *model, mesh_channel *channel,
                       plait_error *error)
{
    size_t known = model->keys.count;
    if (!find_keys(file, reference, (gltf_wanted){1, GLTF_ANY_COUNT}, model, &channel->first_time, error) ||
        !gltf_size(gltf_item(file, "accessors", reference, error), "count", &channel->key_count, error))
        return false;
    for (size_t key = known + 1; key < model->keys.count; key++)
        if (model->keys.items[key] < model->keys.items[key - 1])
            return fail(error, "its times go backwards");
    return channel->key_count > 0 || fail(error, "it has no keys");
}

static bool read_channel(gltf_file *file, const json_t *object, const json_t *samplers, mesh_model *model,
                         plait_error *error)
{
    static const char *const paths[] = {"translation", "rotation", "scale", "weights", NULL};
    static const char *const interpolations[] = {"LINEAR", "STEP", "CUBICSPLINE", NULL};
    const json_t *target = json_object_get(object, "target");
    const json_t *node = json_object_get(target, "node");
    /* What extensions animate is not a node's. */
    if (!node)
        return true;
    size_t number = SIZE_MAX;
    int path = gltf_choice(target, "path", paths, -1, error);
    if (path < 0 || !gltf_item(file, "nodes", node, error) || !gltf_size(object, "sampler", &number, error))
        return false;
    const json_t *sampler = json_array_get(samplers, number);
    if (!sampler)
        return fail(error, "its sampler is out of range");
    int interpolation = gltf_choice(sampler, "interpolation", interpolations, MESH_LINEAR, error);
    const int widths[] = {3, 4, 3, model->nodes.items[gltf_index(node)].weight_count};
    mesh_channel channel = {(int)gltf_index(node), path, interpolation, widths[path]};
    if (channel.width == 0)
        return true;
    if (interpolation < 0 || !read_times(file, json_object_get(sampler, "input"), model, &channel, error))
        return false;
    mesh_clip *clip = &model->clips.items[model->clips.count - 1];
    clip->seconds = plait_max(clip->seconds, model->keys.items[channel.first_time + channel.key_count - 1]);
    clip->channel_count++;
    size_t count = channel.key_count * (interpolation == MESH_CUBIC ? 3 : 1);
    gltf_wanted wanted =
        path == MESH_WEIGHTS ? (gltf_wanted){1, count * (size_t)channel.width} : (gltf_wanted){channel.width, count};
    return find_keys(file, json_object_get(sampler, "output"), wanted, model, &channel.first_value, error) &&
           array_push(&model->channels, channel, error);
}

bool gltf_read_clips(gltf_file *file, mesh_model *model, plait_error *error)
{
    const json_t *animations = json_object_get(file->root, "animations");
    for (size_t index = 0; index < json_array_size(animations); index++) {
        const json_t *object = json_array_get(animations, index);
        const char *name = json_string_value(json_object_get(object, "name"));
        if (!array_extend(&model->clips, index + 1, error))
            return false;
        model->clips.items[index] =
            (mesh_clip){name ? copy_text(name, error) : format_text(error, "%zu", index), model->channels.count};
        if (!model->clips.items[index].name)
            return false;
        const json_t *channels = json_object_get(object, "channels");
        for (size_t channel = 0; channel < json_array_size(channels); channel++)
            if (!read_channel(file, json_array_get(channels, channel), json_object_get(object, "samplers"), model,
                              error))
                return fail_in(error, "animation %zu, channel %zu", index, channel);
    }
    return true;
}
