/* glTF's animations, as clips that move its nodes. */
#include "formats/gltf.h"

#include <stdlib.h>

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
