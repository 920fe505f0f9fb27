#include "renderers/avatar/avatar_packed.h"

#include "base/parallel_range.h"

#include <stdlib.h>

/* A decoder may make a Gaussian this many times as large as the largest at rest. */
#define MOST_GROWTH 2.0f
/* The largest weight is scaled to about this, which leaves 28 octaves above the subnormals. */
#define LARGEST_WEIGHT_BITS 14
#define WIDEST_FIELD 4

static void add_layer(avatar_packed *packed, size_t inputs, size_t outputs, bool has_biases)
{
    avatar_layer *layer = &packed->layers[packed->layer_count++];
    layer->input_count = (int)round_up(inputs, AVATAR_INPUT_GROUP);
    layer->output_count = (int)round_up(outputs, SPLAT_CHUNK);
    layer->weights =
        avatar_reserve_part(&packed->bytes, (size_t)layer->input_count * (size_t)layer->output_count, sizeof(uint16_t));
    layer->biases = avatar_reserve_part(&packed->bytes, has_biases ? (size_t)layer->output_count : 0, sizeof(float));
}

static void lay_out(const avatar_model *model, avatar_packed *packed)
{
    size_t slots = round_up(model->gaussians.count, SPLAT_CHUNK);
    packed->chunk_count = (int)(slots / SPLAT_CHUNK);
    avatar_reserve_part(&packed->bytes, slots, sizeof(avatar_gaussian));
    packed->influences =
        avatar_reserve_part(&packed->bytes, model->influences.count ? slots : 0, sizeof(mesh_influence));
    packed->materials =
        avatar_reserve_part(&packed->bytes, model->materials.count ? slots : 0, sizeof(avatar_material));
    for (int field = 0; field < AVATAR_FIELD_COUNT; field++)
        if (model->bases[field].values)
            packed->changed_planes |= ((1u << avatar_fields[field].width) - 1) << avatar_fields[field].first_plane;
    if (!packed->changed_planes || model->moving_count == 0 || model->feature_count == 0)
        return;
    packed->moving_chunks = divide_up((int)model->moving_count, SPLAT_CHUNK);
    packed->read_count = avatar_read_count(model);
    for (int layer = 0; layer < model->layer_count; layer++)
        add_layer(packed, model->weights[layer].columns, model->weights[layer].rows, true);
    add_layer(packed, model->feature_count,
              (size_t)packed->moving_chunks * SPLAT_CHUNK * (size_t)__builtin_popcount(packed->changed_planes), false);
}

/* The last chunk is filled with copies of the last Gaussian, which leave its bounds as they are. */
static void pack_planes(const float *items, size_t count, size_t width, float *planes)
{
    for (size_t slot = 0; slot < round_up(count, SPLAT_CHUNK); slot++)
        for (size_t plane = 0; plane < width; plane++)
            planes[(slot / SPLAT_CHUNK * width + plane) * SPLAT_CHUNK + slot % SPLAT_CHUNK] =
                items[(slot < count ? slot : count - 1) * width + plane];
}

static void pack_gaussians(const avatar_model *model, avatar_packed *packed)
{
    size_t count = model->gaussians.count;
    float *planes = (float *)packed->block;
    pack_planes((const float *)model->gaussians.items, count, AVATAR_PLANES, planes);
    if (model->materials.count)
        pack_planes((const float *)model->materials.items, count, AVATAR_MATERIAL_PLANES,
                    (float *)(packed->block + packed->materials));
    mesh_influence *influences = (mesh_influence *)(packed->block + packed->influences);
    for (size_t slot = 0; slot < round_up(count, SPLAT_CHUNK); slot++) {
        if (model->influences.count)
            influences[slot] = model->influences.items[slot < count ? slot : count - 1];
        if (slot >= count)
            planes[(slot / SPLAT_CHUNK * AVATAR_PLANES + AVATAR_OPACITY) * SPLAT_CHUNK + slot % SPLAT_CHUNK] = 0.0f;
    }
}

static void choose_scale(avatar_layer *layer, const avatar_matrix *matrices, int count)
{
    /* Magnitudes are in the order of their bits, and the largest integer is found in vectors. */
    int32_t largest = (int32_t)plait_float_bits(1e-20f);
    for (const avatar_matrix *matrix = matrices; matrix < matrices + count; matrix++)
        for (size_t index = 0; index < matrix->rows * matrix->columns; index++)
            largest = max_int((int32_t)plait_float_bits(fabsf(matrix->values[index])), largest);
    layer->scale = ldexpf(1.0f, ilogbf(plait_bits_float((uint32_t)largest)) - LARGEST_WEIGHT_BITS);
}

/* The next output's is two further on, within a chunk. */
static uint16_t *weight_at(const avatar_packed *packed, const avatar_layer *layer, size_t input, size_t output)
{
    size_t word =
        (output / SPLAT_CHUNK * (size_t)(layer->input_count / 2) + input / 2) * SPLAT_CHUNK + output % SPLAT_CHUNK;
    return (uint16_t *)(packed->block + layer->weights) + 2 * word + input % 2;
}

PLAIT_INLINE uint16_t pack_weight(float value, float scale)
{
    return splat_pack_harmonic((uint16_t)plait_to_half(value / scale));
}

typedef struct packing {
    const avatar_model *model;
    const avatar_packed *packed;
} packing;

static void pack_bases(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const packing *work = context;
    const avatar_layer last = work->packed->layers[work->model->layer_count];
    uint16_t halves[SPLAT_CHUNK * WIDEST_FIELD] = {0};
    size_t plane = first / SPLAT_CHUNK * (size_t)__builtin_popcount(work->packed->changed_planes);
    for (int field = 0; field < AVATAR_FIELD_COUNT; field++) {
        const avatar_matrix *basis = &work->model->bases[field];
        size_t width = basis->values ? (size_t)avatar_fields[field].width : 0;
        for (size_t input = 0; width > 0 && input < basis->rows; input++) {
            const float *values = avatar_matrix_row(basis, input) + first * width;
            for (size_t index = 0; index < (end - first) * width; index++)
                halves[index] = pack_weight(values[index], last.scale);
            for (size_t part = 0; part < width; part++) {
                uint16_t *weights = weight_at(work->packed, &last, input, (plane + part) * SPLAT_CHUNK);
                for (size_t lane = 0; lane < end - first; lane++)
                    weights[2 * lane] = halves[lane * width + part];
            }
        }
        plane += width;
    }
}

static void pack_decoder(const avatar_model *model, const plait_threads *threads, avatar_packed *packed)
{
    for (int index = 0; index < model->layer_count; index++) {
        const avatar_matrix *weights = &model->weights[index];
        avatar_layer *layer = &packed->layers[index];
        choose_scale(layer, weights, 1);
        for (size_t output = 0; output < weights->rows; output++)
            for (size_t input = 0; input < weights->columns; input++)
                *weight_at(packed, layer, input, output) =
                    pack_weight(avatar_matrix_row(weights, output)[input], layer->scale);
        memcpy(packed->block + layer->biases, model->biases[index].values, weights->rows * sizeof(float));
    }
    choose_scale(&packed->layers[model->layer_count], model->bases, AVATAR_FIELD_COUNT);
    parallel_range(threads, model->moving_count, SPLAT_CHUNK, pack_bases, &(packing){model, packed});
}

/* Without a skeleton there is one box. */
static bool measure(const avatar_model *model, avatar_packed *packed, plait_error *error)
{
    size_t box_count = model->rig.skeleton.joints.count + 1;
    packed->joint_boxes = allocate(box_count, sizeof(plait_box), error);
    mesh_matrix *joints = packed->joint_boxes ? avatar_rest_joints(model, error) : NULL;
    if (!joints)
        return false;
    packed->rest_centers = avatar_centers(model, joints);
    free(joints);
    for (size_t joint = 0; joint < box_count; joint++)
        packed->joint_boxes[joint] = box_empty();
    const mesh_influence rigid = {.weights = {1.0f}};
    for (size_t index = 0; index < model->gaussians.count; index++) {
        const float *values = model->gaussians.items[index].values;
        const mesh_influence *influence = model->influences.count ? &model->influences.items[index] : &rigid;
        plait_box box = box_empty();
        box_include(&box, values + AVATAR_POSITION);
        box = box_grow(box, index < (size_t)packed->moving_chunks * SPLAT_CHUNK ? model->reach : 0.0f);
        for (int slot = 0; slot < 4; slot++)
            if (influence->weights[slot] > 0.0f)
                box_include_box(&packed->joint_boxes[influence->joints[slot]], &box);
        for (int axis = 0; axis < 3; axis++)
            packed->largest_scale = plait_max(values[AVATAR_SCALE + axis], packed->largest_scale);
    }
    packed->largest_scale *= packed->changed_planes >> AVATAR_SCALE & 1 ? MOST_GROWTH : 1.0f;
    return box_is_finite(&packed->rest_centers) || fail(error, "its skeleton takes it out of the range of floats");
}

bool avatar_pack(const avatar_model *model, const plait_threads *threads, avatar_packed *packed, plait_error *error)
{
    *packed = (avatar_packed){0};
    lay_out(model, packed);
    packed->block = allocate_bulk(packed->bytes, 1, error);
    if (!packed->block)
        return false;
    memset(packed->block, 0, packed->bytes);
    pack_gaussians(model, packed);
    if (packed->layer_count)
        pack_decoder(model, threads, packed);
    packed->ball_count = avatar_find_balls(model, packed->balls);
    return measure(model, packed, error);
}

void avatar_packed_free(avatar_packed *packed)
{
    free(packed->block);
    free(packed->joint_boxes);
}
