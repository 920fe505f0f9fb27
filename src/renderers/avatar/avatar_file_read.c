#include "renderers/avatar/avatar_file.h"

#include "base/box_measures.h"
#include "renderers/avatar/avatar_bake.h"

#include <plait/avatar.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define ANY SAFETENSORS_ANY
#define VECTOR(size) ((safetensors_shape){1, {size}})
#define TABLE(rows, columns) ((safetensors_shape){2, {rows, columns}})
/* Where a file states no reach, as a share of its size. */
#define DEFAULT_REACH 0.25f

typedef struct reading {
    safetensors_file file;
    avatar_model *model;
    avatar_matrix last; /* the tensor that was read last, unless it has been kept */
    json_t *names;      /* likewise */
    plait_error *error;
} reading;

/* Its first dimension gives the rows. */
PRINTF_LIKE(3) static bool read_tensor(reading *self, safetensors_shape shape, const char *format, ...)
{
    char name[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    free(self->last.values);
    float *values = safetensors_read(&self->file, name, &shape, self->error);
    self->last = (avatar_matrix){shape.sizes[0], 1, values};
    for (int axis = 1; axis < shape.axis_count; axis++)
        self->last.columns *= shape.sizes[axis];
    return values != NULL;
}

static bool keep(reading *self, avatar_matrix *matrix)
{
    *matrix = self->last;
    self->last.values = NULL;
    return true;
}

static bool check_indices(const reading *self, const char *name, int low, size_t end)
{
    for (size_t index = 0; index < self->last.rows * self->last.columns; index++) {
        float value = self->last.values[index];
        if (value < (float)low || value >= (float)end || value != floorf(value))
            return fail(self->error, "the tensor \"%s\" holds %g, which is out of range", name, (double)value);
    }
    return true;
}

static bool read_names(reading *self, const char *key, size_t limit)
{
    const char *text = safetensors_text(&self->file, key);
    json_decref(self->names);
    self->names = json_loads(text ? text : "[]", 0, NULL);
    bool valid = json_is_array(self->names) && json_array_size(self->names) <= limit;
    for (size_t index = 0; valid && index < json_array_size(self->names); index++)
        valid = json_is_string(json_array_get(self->names, index));
    return valid || fail(self->error, "its metadata \"%s\" must be a JSON list of at most %zu names", key, limit);
}

static bool copy_name(const reading *self, size_t index, char **name)
{
    *name = copy_text(json_string_value(json_array_get(self->names, index)), self->error);
    return *name != NULL;
}

static bool check_version(const reading *self)
{
    const char *format = safetensors_text(&self->file, "format");
    const char *version = safetensors_text(&self->file, "version");
    if (!format || strcmp(format, AVATAR_FORMAT_NAME) != 0)
        return fail(self->error, "it is no avatar: its metadata lacks \"format\": \"" AVATAR_FORMAT_NAME "\"");
    return (version && strtol(version, NULL, 10) == AVATAR_FILE_VERSION) ||
           fail(self->error, "it is an avatar of version \"%.20s\", and this plait reads %d; update plait",
                version ? version : "", AVATAR_FILE_VERSION);
}

static bool read_fields(reading *self, const char *group, const avatar_field *fields, int field_count, size_t width,
                        float *items)
{
    size_t count = self->model->gaussians.count;
    for (const avatar_field *field = fields; field < fields + field_count; field++) {
        if (!read_tensor(self, field->width == 1 ? VECTOR(count) : TABLE(count, (size_t)field->width), "%s.%s", group,
                         field->name))
            return false;
        for (size_t index = 0; index < count; index++)
            memcpy(items + index * width + field->first_plane, avatar_matrix_row(&self->last, index),
                   (size_t)field->width * sizeof(float));
    }
    return true;
}

static bool read_materials(reading *self)
{
    static const avatar_field shadows = {"shadows", AVATAR_SHADOWS, AVATAR_SHADOW_SIZE};
    avatar_model *model = self->model;
    if (!array_extend(&model->materials, model->gaussians.count, self->error) ||
        !read_fields(self, "materials", avatar_material_fields, COUNT_OF(avatar_material_fields),
                     AVATAR_MATERIAL_PLANES, (float *)model->materials.items))
        return false;
    if (safetensors_has(&self->file, "materials.shadows"))
        return read_fields(self, "materials", &shadows, 1, AVATAR_MATERIAL_PLANES, (float *)model->materials.items) &&
               check_indices(self, "materials.shadows", 0, 1 << AVATAR_SHADOW_SIZE);
    for (size_t index = 0; index < model->materials.count; index++)
        avatar_guess_shadows(&model->materials.items[index]);
    return true;
}

static bool read_gaussians(reading *self)
{
    avatar_model *model = self->model;
    if (!read_tensor(self, TABLE(ANY, 3), "gaussians.positions"))
        return false;
    size_t count = self->last.rows;
    if (count == 0 || count > AVATAR_MOST_GAUSSIANS)
        return fail(self->error, "it has %zu Gaussians, and an avatar has from 1 to %d", count, AVATAR_MOST_GAUSSIANS);
    if (!array_resize(&model->gaussians, count, self->error) ||
        !read_fields(self, "gaussians", avatar_fields, AVATAR_FIELD_COUNT, AVATAR_PLANES,
                     (float *)model->gaussians.items))
        return false;
    for (size_t item = 0; item < 3 * count; item++)
        if (model->gaussians.items[item / 3].values[AVATAR_SCALE + item % 3] < 0.0f)
            return fail(self->error, "a scale is negative; store standard deviations, not their logarithms");
    return !safetensors_has(&self->file, "materials.albedos") || read_materials(self);
}

static bool read_bones(reading *self, size_t count)
{
    avatar_rig *rig = &self->model->rig;
    mesh_model *skeleton = &rig->skeleton;
    if (!array_extend(&skeleton->nodes, count, self->error) || !array_resize(&rig->freedoms, count, self->error) ||
        !array_resize(&skeleton->node_order, count, self->error) ||
        !read_tensor(self, VECTOR(count), "bones.parents") || !check_indices(self, "bones.parents", MESH_NONE, count))
        return false;
    for (size_t bone = 0; bone < count; bone++) {
        skeleton->node_order.items[bone] = (int)bone;
        skeleton->nodes.items[bone].parent = (int)self->last.values[bone];
        if (skeleton->nodes.items[bone].parent >= (int)bone)
            return fail(self->error, "bone %zu comes before its parent", bone);
        if (!copy_name(self, bone, &skeleton->nodes.items[bone].name))
            return false;
    }
    if (!read_tensor(self, VECTOR(count), "bones.freedoms") ||
        !check_indices(self, "bones.freedoms", 0, AVATAR_FREEDOM_END))
        return false;
    for (size_t bone = 0; bone < count; bone++)
        rig->freedoms.items[bone] = (uint8_t)self->last.values[bone];
    if (!read_tensor(self, TABLE(count, AVATAR_REST_NUMBERS), "bones.rest"))
        return false;
    for (size_t bone = 0; bone < count; bone++)
        memcpy(&skeleton->nodes.items[bone].rest, avatar_matrix_row(&self->last, bone), sizeof(mesh_placement));
    return true;
}

static bool read_joints(reading *self)
{
    mesh_model *skeleton = &self->model->rig.skeleton;
    if (!read_tensor(self, VECTOR(ANY), "joints.bones") ||
        !check_indices(self, "joints.bones", 0, skeleton->nodes.count))
        return false;
    size_t count = self->last.rows;
    if (count > AVATAR_MOST_JOINTS)
        return fail(self->error, "it has more than the limit of %d joints", AVATAR_MOST_JOINTS);
    if (!array_resize(&skeleton->joints, count, self->error))
        return false;
    for (size_t joint = 0; joint < count; joint++)
        skeleton->joints.items[joint].node = (int)self->last.values[joint];
    if (!read_tensor(self, TABLE(count, 12), "joints.inverse_binds"))
        return false;
    for (size_t joint = 0; joint < count; joint++)
        memcpy(&skeleton->joints.items[joint].inverse_bind, avatar_matrix_row(&self->last, joint), sizeof(mesh_matrix));
    return true;
}

static bool read_skin(reading *self)
{
    avatar_model *model = self->model;
    size_t count = model->gaussians.count;
    if (!array_resize(&model->influences, count, self->error) || !read_tensor(self, TABLE(count, 4), "skin.joints") ||
        !check_indices(self, "skin.joints", 0, model->rig.skeleton.joints.count))
        return false;
    for (size_t item = 0; item < 4 * count; item++)
        model->influences.items[item / 4].joints[item % 4] = (uint16_t)self->last.values[item];
    if (!read_tensor(self, TABLE(count, 4), "skin.weights"))
        return false;
    for (size_t item = 0; item < 4 * count; item++) {
        const float *weights = avatar_matrix_row(&self->last, item / 4);
        if (weights[item % 4] < 0.0f || fabsf(weights[0] + weights[1] + weights[2] + weights[3] - 1.0f) > 0.01f)
            return fail(self->error, "the skin weights of Gaussian %zu are negative, or don't add up to 1", item / 4);
        model->influences.items[item / 4].weights[item % 4] = weights[item % 4];
    }
    return true;
}

static bool read_rig(reading *self)
{
    avatar_rig *rig = &self->model->rig;
    bool done = read_names(self, "shapes", AVATAR_MOST_SHAPES) &&
                array_extend(&rig->shapes, json_array_size(self->names), self->error);
    for (size_t index = 0; done && index < rig->shapes.count; index++)
        done = copy_name(self, index, &rig->shapes.items[index]);
    return done && read_names(self, "bones", AVATAR_MOST_BONES) &&
           (json_array_size(self->names) == 0 ||
            (read_bones(self, json_array_size(self->names)) && read_joints(self) && read_skin(self)));
}

static bool read_encoder(reading *self)
{
    avatar_model *model = self->model;
    size_t pose_count = (size_t)avatar_pose_count(&model->rig);
    if (!safetensors_has(&self->file, "encoder.weight"))
        return true;
    if (!read_tensor(self, TABLE(ANY, (size_t)avatar_signal_count(&model->rig)), "encoder.weight"))
        return false;
    keep(self, &model->encoder);
    if (model->encoder.rows == 0 || model->encoder.rows > PLAIT_MAX_CODE)
        return fail(self->error, "its code has %zu numbers, and must have from 1 to %d", model->encoder.rows,
                    PLAIT_MAX_CODE);
    return pose_count == 0 || (read_tensor(self, TABLE(pose_count, model->encoder.rows), "decoder.pose") &&
                               keep(self, &model->pose_decoder));
}

static bool has_layer(const reading *self, int layer)
{
    char name[64];
    snprintf(name, sizeof name, "decoder.layers.%d.weight", layer);
    return safetensors_has(&self->file, name);
}

static bool read_decoder(reading *self)
{
    avatar_model *model = self->model;
    size_t features = ANY;
    for (int layer = 0; has_layer(self, layer); layer++) {
        if (layer == AVATAR_MOST_LAYERS)
            return fail(self->error, "its decoder has more than the limit of %d layers", AVATAR_MOST_LAYERS);
        if (!read_tensor(self, TABLE(ANY, features), "decoder.layers.%d.weight", layer))
            return false;
        keep(self, &model->weights[model->layer_count++]);
        features = model->weights[layer].rows;
        if (features == 0 || features > AVATAR_MOST_FEATURES || model->weights[layer].columns == 0)
            return fail(self->error, "its decoder's layer %d must have from 1 to %d outputs, and an input", layer,
                        AVATAR_MOST_FEATURES);
        if (!read_tensor(self, VECTOR(features), "decoder.layers.%d.bias", layer))
            return false;
        keep(self, &model->biases[layer]);
    }
    size_t moving = ANY;
    for (int index = 0; index < AVATAR_FIELD_COUNT; index++) {
        size_t width = (size_t)avatar_fields[index].width;
        char name[64];
        snprintf(name, sizeof name, "decoder.%s", avatar_fields[index].name);
        if (!safetensors_has(&self->file, name))
            continue;
        if (!read_tensor(self, (safetensors_shape){width == 1 ? 2 : 3, {features, moving, width}}, "%s", name))
            return false;
        keep(self, &model->bases[index]);
        features = model->feature_count = model->bases[index].rows;
        moving = model->moving_count = model->bases[index].columns / width;
    }
    size_t read_count = avatar_read_count(model);
    if (read_count > (size_t)avatar_code_length(model))
        return fail(self->error,
                    "its decoder reads %zu numbers, but its code has %d; name them in the metadata \"shapes\"",
                    read_count, avatar_code_length(model));
    return model->moving_count <= model->gaussians.count ||
           fail(self->error, "its decoder changes more Gaussians than there are");
}

static bool read_length(reading *self, const char *name, float *value)
{
    if (!safetensors_has(&self->file, name))
        return true;
    if (!read_tensor(self, VECTOR(1), "%s", name))
        return false;
    *value = self->last.values[0];
    return (*value >= 0.0f && *value < 1e12f) || fail(self->error, "the tensor \"%s\" must be from 0 to 1e12", name);
}

static bool read_limits(reading *self)
{
    avatar_model *model = self->model;
    plait_box box = box_empty();
    for (size_t index = 0; index < model->gaussians.count; index++)
        box_include(&box, model->gaussians.items[index].values + AVATAR_POSITION);
    model->reach = DEFAULT_REACH * box_diagonal(&box);
    model->step = AVATAR_DEFAULT_STEP;
    return read_length(self, "decoder.reach", &model->reach) && read_length(self, "encoder.step", &model->step) &&
           (model->step >= 1e-12f || fail(self->error, "the tensor \"encoder.step\" must be at least 1e-12"));
}

static bool read_clips(reading *self)
{
    avatar_rig *rig = &self->model->rig;
    avatar_matrix seconds = {0};
    bool done = read_names(self, "clips", AVATAR_MOST_SHAPES) &&
                array_extend(&rig->clips, json_array_size(self->names), self->error) &&
                (rig->clips.count == 0 ||
                 (read_tensor(self, VECTOR(rig->clips.count), "clips.seconds") && keep(self, &seconds)));
    for (size_t index = 0; done && seconds.values && index < rig->clips.count; index++) {
        avatar_take *clip = &rig->clips.items[index];
        clip->width = avatar_signal_count(rig);
        done = copy_name(self, index, &clip->name) &&
               read_tensor(self, TABLE(ANY, (size_t)clip->width), "clips.%zu", index) &&
               ((self->last.rows * self->last.columns > 0 && seconds.values[index] >= 0.0f) ||
                fail(self->error, "its clip %zu is empty, or runs backwards", index));
        for (size_t row = 0; done && row < self->last.rows; row++) {
            float *signals = avatar_take_append(
                clip, row ? seconds.values[index] * (double)row / (double)(self->last.rows - 1) : 0.0, self->error);
            done = signals && memcpy(signals, avatar_matrix_row(&self->last, row), self->last.columns * sizeof(float));
        }
    }
    free(seconds.values);
    const char *chosen = safetensors_text(&self->file, "animation");
    rig->default_clip = done && chosen ? copy_text(chosen, self->error) : NULL;
    return done && (rig->default_clip || !chosen);
}

bool avatar_file_read(const char *path, avatar_model *model, plait_error *error)
{
    reading self = {.model = model, .error = error};
    bool done = safetensors_open(path, &self.file, error) && check_version(&self) && read_gaussians(&self) &&
                read_rig(&self) && read_encoder(&self) && read_decoder(&self) && read_limits(&self) &&
                read_clips(&self);
    free(self.last.values);
    json_decref(self.names);
    safetensors_close(&self.file);
    return done;
}
