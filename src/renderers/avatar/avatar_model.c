#include "renderers/avatar/avatar_model.h"

#include "renderers/avatar/avatar_math.h"

#include <libdeflate.h>
#include <stdlib.h>

const avatar_field avatar_fields[AVATAR_FIELD_COUNT] = {{"positions", AVATAR_POSITION, 3},
                                                        {"rotations", AVATAR_ROTATION, 4},
                                                        {"scales", AVATAR_SCALE, 3},
                                                        {"colors", AVATAR_COLOR, 3},
                                                        {"opacities", AVATAR_OPACITY, 1}};

bool avatar_matrix_create(avatar_matrix *matrix, size_t rows, size_t columns, plait_error *error)
{
    *matrix = (avatar_matrix){rows, columns, allocate(rows * columns + 1, sizeof(float), error)};
    return matrix->values != NULL;
}

void avatar_model_free(avatar_model *model)
{
    avatar_rig_free(&model->rig);
    free(model->gaussians.items);
    free(model->influences.items);
    free(model->materials.items);
    free(model->encoder.values);
    free(model->pose_decoder.values);
    for (int layer = 0; layer < AVATAR_MOST_LAYERS; layer++) {
        free(model->weights[layer].values);
        free(model->biases[layer].values);
    }
    for (int field = 0; field < AVATAR_FIELD_COUNT; field++)
        free(model->bases[field].values);
    *model = (avatar_model){0};
}

int avatar_code_length(const avatar_model *model)
{
    return model->encoder.values ? (int)model->encoder.rows : avatar_signal_count(&model->rig);
}

size_t avatar_read_count(const avatar_model *model)
{
    return model->layer_count ? model->weights[0].columns : model->feature_count;
}

void avatar_matrix_apply(const avatar_matrix *matrix, const float *input, float *output)
{
    for (size_t row = 0; row < matrix->rows; row++) {
        const float *weights = avatar_matrix_row(matrix, row);
        float sum = 0.0f;
        for (size_t column = 0; column < matrix->columns; column++)
            sum += weights[column] * input[column];
        output[row] = sum;
    }
}

void avatar_encode(const avatar_model *model, const float *signals, float *code)
{
    if (model->encoder.values)
        avatar_matrix_apply(&model->encoder, signals, code);
    else
        memcpy(code, signals, (size_t)avatar_code_length(model) * sizeof *code);
}

void avatar_decode_pose(const avatar_model *model, const float *code, float *pose)
{
    if (model->encoder.values)
        avatar_matrix_apply(&model->pose_decoder, code, pose);
    else
        memcpy(pose, code + model->rig.shapes.count, (size_t)avatar_pose_count(&model->rig) * sizeof *pose);
}

void avatar_features(const avatar_model *model, const float *code, float *features)
{
    memcpy(features, code, avatar_read_count(model) * sizeof *code);
    for (int layer = 0; layer < model->layer_count; layer++) {
        float sums[AVATAR_MOST_FEATURES];
        avatar_matrix_apply(&model->weights[layer], features, sums);
        for (size_t unit = 0; unit < model->weights[layer].rows; unit++)
            features[unit] = plait_max(sums[unit] + model->biases[layer].values[unit], 0.0f);
    }
}

uint32_t avatar_identity(const avatar_model *model)
{
    const avatar_rig *rig = &model->rig;
    uint32_t sum = 1;
    for (size_t index = 0; index < rig->shapes.count; index++)
        sum = libdeflate_crc32(sum, rig->shapes.items[index], strlen(rig->shapes.items[index]) + 1);
    if (rig->freedoms.count)
        sum = libdeflate_crc32(sum, rig->freedoms.items, rig->freedoms.count);
    if (model->encoder.values)
        sum =
            libdeflate_crc32(sum, model->encoder.values, model->encoder.rows * model->encoder.columns * sizeof(float));
    return sum | 1;
}

vector3 avatar_skinned_position(const avatar_model *model, const mesh_matrix *joints, size_t index)
{
    const mesh_matrix skin = avatar_skin(model->influences.items, joints, index);
    return vector_move(skin.rows, vector_load(model->gaussians.items[index].values + AVATAR_POSITION));
}

mesh_matrix *avatar_rest_joints(const avatar_model *model, plait_error *error)
{
    avatar_posing posing;
    mesh_matrix *joints = avatar_posing_create(&model->rig, &posing, error)
                              ? allocate(model->rig.skeleton.joints.count + 1, sizeof *joints, error)
                              : NULL;
    if (joints)
        avatar_pose_joints(&model->rig, NULL, posing, joints);
    avatar_posing_free(&posing);
    return joints;
}

plait_box avatar_centers(const avatar_model *model, const mesh_matrix *joints)
{
    plait_box box = box_empty();
    for (size_t index = 0; index < model->gaussians.count; index++) {
        float position[3];
        vector_store(avatar_skinned_position(model, joints, index), position);
        box_include(&box, position);
    }
    return box;
}

void avatar_measure_reach(avatar_model *model)
{
    enum {
        RUN = 1024
    };
    const avatar_matrix *basis = &model->bases[0];
    model->reach = 0.0f;
    for (size_t first = 0; first < basis->columns; first += RUN) {
        size_t count = min_size(basis->columns - first, RUN);
        float sums[RUN] = {0};
        for (size_t row = 0; row < basis->rows; row++)
            for (size_t column = 0; column < count; column++)
                sums[column] += fabsf(avatar_matrix_row(basis, row)[first + column]);
        for (size_t column = 0; column < count; column++)
            model->reach = plait_max(sums[column], model->reach);
    }
}
