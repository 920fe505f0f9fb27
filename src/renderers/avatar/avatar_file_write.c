#include "renderers/avatar/avatar_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A row of numbers for each bone, joint or Gaussian, of which tensors are columns. */
enum {
    BONE_NUMBERS = 2 + AVATAR_REST_NUMBERS,
    JOINT_NUMBERS = 1 + 12,
    SKIN_NUMBERS = 8,
};

typedef struct writing {
    ARRAY(safetensors_tensor) tensors;
    avatar_matrix bones;
    avatar_matrix joints;
    avatar_matrix skin;
    avatar_matrix times;
    bool failed;
    plait_error *error;
} writing;

PRINTF_LIKE(3) static void add(writing *work, safetensors_tensor tensor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tensor.name, sizeof tensor.name, format, arguments);
    va_end(arguments);
    work->failed |= tensor.values && !array_push(&work->tensors, tensor, work->error);
}

/* A single column is a vector. */
static safetensors_tensor columns(const float *values, size_t rows, size_t pitch, int width, safetensors_type type)
{
    return (safetensors_tensor){"", type, {width == 1 ? 1 : 2, {rows, (size_t)width}}, values, pitch};
}

static safetensors_tensor whole(const avatar_matrix *matrix)
{
    return (safetensors_tensor){.shape = {2, {matrix->rows, matrix->columns}}, .values = matrix->values};
}

static void add_skeleton(writing *work, const avatar_model *model)
{
    const mesh_model *skeleton = &model->rig.skeleton;
    work->failed |= !avatar_matrix_create(&work->bones, skeleton->nodes.count, BONE_NUMBERS, work->error) ||
                    !avatar_matrix_create(&work->joints, skeleton->joints.count, JOINT_NUMBERS, work->error) ||
                    !avatar_matrix_create(&work->skin, model->influences.count, SKIN_NUMBERS, work->error);
    if (work->failed)
        return;
    for (size_t bone = 0; bone < work->bones.rows; bone++) {
        float *row = avatar_matrix_row(&work->bones, bone);
        row[0] = (float)skeleton->nodes.items[bone].parent;
        row[1] = model->rig.freedoms.items[bone];
        memcpy(row + 2, &skeleton->nodes.items[bone].rest, sizeof(mesh_placement));
    }
    for (size_t joint = 0; joint < work->joints.rows; joint++) {
        float *row = avatar_matrix_row(&work->joints, joint);
        row[0] = (float)skeleton->joints.items[joint].node;
        memcpy(row + 1, &skeleton->joints.items[joint].inverse_bind, sizeof(mesh_matrix));
    }
    for (size_t item = 0; item < 4 * work->skin.rows; item++) {
        const mesh_influence *influence = &model->influences.items[item / 4];
        float *slot = avatar_matrix_row(&work->skin, item / 4) + item % 4;
        slot[0] = influence->joints[item % 4];
        slot[4] = influence->weights[item % 4];
    }
    add(work, columns(work->bones.values, work->bones.rows, BONE_NUMBERS, 1, SAFETENSORS_I32), "bones.parents");
    add(work, columns(work->bones.values + 1, work->bones.rows, BONE_NUMBERS, 1, SAFETENSORS_I32), "bones.freedoms");
    add(work, columns(work->bones.values + 2, work->bones.rows, BONE_NUMBERS, AVATAR_REST_NUMBERS, SAFETENSORS_F32),
        "bones.rest");
    add(work, columns(work->joints.values, work->joints.rows, JOINT_NUMBERS, 1, SAFETENSORS_I32), "joints.bones");
    add(work, columns(work->joints.values + 1, work->joints.rows, JOINT_NUMBERS, 12, SAFETENSORS_F32),
        "joints.inverse_binds");
    add(work, columns(work->skin.values, work->skin.rows, SKIN_NUMBERS, 4, SAFETENSORS_U16), "skin.joints");
    add(work, columns(work->skin.values + 4, work->skin.rows, SKIN_NUMBERS, 4, SAFETENSORS_F32), "skin.weights");
}

static void add_codec(writing *work, const avatar_model *model)
{
    add(work, whole(&model->encoder), "encoder.weight");
    add(work, whole(&model->pose_decoder), "decoder.pose");
    for (int layer = 0; layer < model->layer_count; layer++) {
        add(work, whole(&model->weights[layer]), "decoder.layers.%d.weight", layer);
        add(work, columns(model->biases[layer].values, model->weights[layer].rows, 1, 1, SAFETENSORS_F32),
            "decoder.layers.%d.bias", layer);
    }
    for (int index = 0; index < AVATAR_FIELD_COUNT; index++) {
        const avatar_field *field = &avatar_fields[index];
        safetensors_shape shape = {field->width == 1 ? 2 : 3,
                                   {model->feature_count, model->moving_count, (size_t)field->width}};
        add(work, (safetensors_tensor){.shape = shape, .values = model->bases[index].values}, "decoder.%s",
            field->name);
    }
    add(work, columns(&model->reach, 1, 1, 1, SAFETENSORS_F32), "decoder.reach");
    add(work, columns(&model->step, 1, 1, 1, SAFETENSORS_F32), "encoder.step");
}

static void add_clips(writing *work, const avatar_rig *rig)
{
    work->failed |= !avatar_matrix_create(&work->times, rig->clips.count, 1, work->error);
    for (size_t index = 0; !work->failed && index < rig->clips.count; index++) {
        const avatar_take *clip = &rig->clips.items[index];
        work->times.values[index] = (float)clip->times.items[clip->times.count - 1];
        add(work, whole(&(avatar_matrix){clip->times.count, (size_t)clip->width, clip->values.items}), "clips.%zu",
            index);
    }
    add(work, columns(work->times.values, rig->clips.count, 1, 1, SAFETENSORS_F32), "clips.seconds");
}

/* Metadata holds only texts, so a list is JSON within JSON. Each item has its name at `offset`. */
static json_t *list_names(const void *items, size_t count, size_t item_bytes, size_t offset)
{
    json_t *list = json_array();
    for (size_t index = 0; index < count; index++)
        json_array_append_new(list, json_string(*(char *const *)((const char *)items + index * item_bytes + offset)));
    char *text = json_array_size(list) == count ? json_dumps(list, JSON_COMPACT) : NULL;
    json_t *value = text ? json_string(text) : NULL;
    json_decref(list);
    free(text);
    return value;
}

bool avatar_file_write(const char *path, const avatar_model *model, plait_error *error)
{
    const avatar_rig *rig = &model->rig;
    size_t count = model->gaussians.count;
    writing work = {.error = error};
    for (const avatar_field *field = avatar_fields; field < avatar_fields + AVATAR_FIELD_COUNT; field++)
        add(&work,
            columns(model->gaussians.items->values + field->first_plane, count, AVATAR_PLANES, field->width,
                    SAFETENSORS_F32),
            "gaussians.%s", field->name);
    for (int index = 0; model->materials.count && index < COUNT_OF(avatar_material_fields); index++) {
        const avatar_field *field = &avatar_material_fields[index];
        add(&work,
            columns(model->materials.items->values + field->first_plane, count, AVATAR_MATERIAL_PLANES, field->width,
                    SAFETENSORS_F32),
            "materials.%s", field->name);
    }
    if (model->materials.count)
        add(&work,
            columns(model->materials.items->values + AVATAR_SHADOWS, count, AVATAR_MATERIAL_PLANES, AVATAR_SHADOW_SIZE,
                    SAFETENSORS_U16),
            "materials.shadows");
    if (model->influences.count)
        add_skeleton(&work, model);
    add_codec(&work, model);
    add_clips(&work, rig);
    json_t *metadata = json_pack(
        "{ss so so so so ss*}", "format", AVATAR_FORMAT_NAME, "version", json_sprintf("%d", AVATAR_FILE_VERSION),
        "shapes", list_names(rig->shapes.items, rig->shapes.count, sizeof(char *), 0), "bones",
        list_names(rig->skeleton.nodes.items, rig->skeleton.nodes.count, sizeof(mesh_node), offsetof(mesh_node, name)),
        "clips", list_names(rig->clips.items, rig->clips.count, sizeof(avatar_take), offsetof(avatar_take, name)),
        "animation", rig->default_clip);
    bool done = !work.failed && (metadata || fail(error, "out of memory")) &&
                safetensors_write(path, metadata, work.tensors.items, work.tensors.count, error);
    json_decref(metadata);
    void *arrays[] = {work.tensors.items, work.bones.values, work.joints.values, work.skin.values, work.times.values};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
    return done;
}
