#include "renderers/nerf/nerf_model.h"

#include "base/memory.h"
#include "renderers/nerf/nerf_math.h"
#include "renderers/nerf/nerf_occupancy.h"

#include <cglm/cglm.h>
#include <stdlib.h>

#define HASH_Y_FACTOR 2654435761u
#define HASH_Z_FACTOR 805459861u
#define LARGEST_MASK 0xffffffu

enum {
    MOST_CASCADES = 8,
    TABLE_ALIGNMENT = 64, /* entries */
};

/* ---- Tables ---- */

static uint32_t power_of_two_above(uint32_t value)
{
    return 2u << (31 - __builtin_clz(value));
}

/* Returns the entries that it takes. A dense level has corners from 0 to its resolution inclusive. Each factor passes
 * a power of two above all that the axes before it reach, so no two corners meet; the excess spreads neighbouring rows
 * over the banks of a GPU's cache. */
static size_t lay_out_level(const ngp_level *source, nerf_level *level)
{
    if (source->hashed) {
        *level = (nerf_level){NULL, source->scale, HASH_Y_FACTOR, HASH_Z_FACTOR, source->entries - 1};
        return round_up(source->entries, TABLE_ALIGNMENT);
    }
    uint32_t y_factor = power_of_two_above(source->resolution) + 2;
    uint32_t slice = power_of_two_above(source->resolution * y_factor);
    *level = (nerf_level){NULL, source->scale, y_factor, slice + 4, LARGEST_MASK};
    return round_up(round_up((size_t)source->resolution * level->z_factor + 1, slice), TABLE_ALIGNMENT);
}

static void fill_level(const ngp_snapshot *snapshot, const ngp_level *source, const nerf_level *level,
                       uint16_t *entries)
{
    const uint16_t *values = snapshot->parameters + source->first;
    size_t features = (size_t)snapshot->features;
    uint32_t size = source->resolution;
    if (source->hashed) {
        memcpy(entries, values, source->entries * features * sizeof *values);
        return;
    }
    for (uint32_t z = 0; z <= size; z++)
        for (uint32_t y = 0; y <= size; y++)
            for (uint32_t x = 0; x <= size; x++)
                memcpy(entries + nerf_entry(level, x, y, z) * features,
                       values + (x + (y + z * size) * size) % source->entries * features, features * sizeof *values);
}

static bool build_tables(const ngp_snapshot *snapshot, nerf_model *model, plait_error *error)
{
    nerf_level *levels = model->field.levels;
    size_t starts[NGP_MAX_LEVELS + 1] = {0};
    for (int index = 0; index < snapshot->level_count; index++)
        starts[index + 1] =
            starts[index] + lay_out_level(&snapshot->levels[index], &levels[index]) * (size_t)snapshot->features;
    model->table_bytes = starts[snapshot->level_count] * sizeof(uint16_t);
    model->tables = allocate_bulk(model->table_bytes, 1, error);
    if (!model->tables)
        return false;
    memset(model->tables, 0, model->table_bytes);
    for (int index = 0; index < snapshot->level_count; index++) {
        levels[index].entries = model->tables + starts[index];
        fill_level(snapshot, &snapshot->levels[index], &levels[index], model->tables + starts[index]);
    }
    for (int index = snapshot->level_count; index < NGP_MAX_LEVELS; index++)
        levels[index] = levels[0];
    return true;
}

/* ---- Networks ---- */

/* Of the [output][input] matrix at `source`, `inputs` columns go to `target`, by [input][output]. Inputs after those
 * are constant, as is the first harmonic, so their weights join that one's. */
static void copy_layer(const uint16_t *source, int rows, int columns, const float *constants, int inputs, int outputs,
                       float *target)
{
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            float weight = plait_from_half(source[row * columns + column]);
            if (column < inputs)
                target[column * outputs + row] = weight;
            else
                target[NERF_TILE * outputs + row] += weight * constants[column - inputs] / NERF_FIRST_HARMONIC;
        }
}

/* Gives a linear network a hidden layer that changes nothing: x = relu(x) - relu(-x). */
static void split_by_sign(float *first, int inputs, float *last)
{
    for (int output = 0; output < NERF_TILE; output++) {
        for (int input = 0; input < inputs; input++)
            first[input * NERF_WIDTH + NERF_TILE + output] = -first[input * NERF_WIDTH + output];
        last[output * NERF_TILE + output] = 1.0f;
        last[(NERF_TILE + output) * NERF_TILE + output] = -1.0f;
    }
}

/* `target` is zero, which pads a narrow network. */
static void copy_network(const ngp_snapshot *snapshot, const ngp_network *network, int inputs, float *target)
{
    const uint16_t *source = snapshot->parameters + network->first;
    int width = network->hidden_layers ? network->width : NERF_TILE;
    copy_layer(source, width, network->inputs, snapshot->latents, inputs, NERF_WIDTH, target);
    if (network->hidden_layers == 0) {
        split_by_sign(target, inputs, target + inputs * NERF_WIDTH);
        return;
    }
    source += width * network->inputs;
    target += inputs * NERF_WIDTH;
    for (int layer = 1; layer < network->hidden_layers; layer++) {
        copy_layer(source, width, width, snapshot->latents, NERF_WIDTH, NERF_WIDTH, target);
        source += width * width;
        target += NERF_WIDTH * NERF_WIDTH;
    }
    copy_layer(source, NERF_TILE, width, snapshot->latents, NERF_WIDTH, NERF_TILE, target);
}

static bool build_networks(const ngp_snapshot *snapshot, nerf_model *model, plait_error *error)
{
    nerf_networks *networks = &model->field.networks;
    networks->inputs = snapshot->density.inputs;
    networks->density_inner_layers = max_int(snapshot->density.hidden_layers - 1, 0);
    networks->color_inner_layers = max_int(snapshot->color.hidden_layers - 1, 0);
    int density_weights = nerf_weight_count(networks->inputs, networks->density_inner_layers);
    networks->weight_count = density_weights + nerf_weight_count(NERF_COLOR_INPUTS, networks->color_inner_layers);
    networks->weights = model->weights = allocate_bulk((size_t)networks->weight_count, sizeof(float), error);
    if (!model->weights)
        return false;
    memset(model->weights, 0, (size_t)networks->weight_count * sizeof(float));
    copy_network(snapshot, &snapshot->density, networks->inputs, model->weights);
    /* The inputs that pad the grid's features are 0, whatever spare levels put there. */
    int used = snapshot->level_count * snapshot->features;
    memset(model->weights + used * NERF_WIDTH, 0, (size_t)(networks->inputs - used) * NERF_WIDTH * sizeof(float));
    copy_network(snapshot, &snapshot->color, NERF_COLOR_INPUTS, model->weights + density_weights);
    return true;
}

/* ---- Space ---- */

/* A box around what `map` takes into `box`. It is infinite if that is unbounded. */
static plait_box box_before(const float map[3][4], const plait_box *box)
{
    mat4 matrix = GLM_MAT4_IDENTITY_INIT;
    memcpy(matrix, map, 3 * sizeof *map);
    if (!box_is_empty(box) && (!box_is_finite(box) || glm_mat4_det(matrix) == 0.0f))
        return box_infinite();
    glm_mat4_inv(matrix, matrix);
    return affine_box(matrix, box);
}

static bool build_space(const ngp_snapshot *snapshot, const plait_threads *threads, nerf_model *model,
                        plait_error *error)
{
    plait_box boxes[MOST_CASCADES];
    model->field.clearances = model->clearances = allocate_bulk((size_t)snapshot->cascades, NGP_GRID_CELLS, error);
    if (!model->clearances)
        return false;
    nerf_occupancy_build(snapshot, threads, model->clearances, boxes);

    model->crop = snapshot->crop;
    memcpy(model->from_file, snapshot->from_dataset, sizeof model->from_file);
    memcpy(model->to_crop, snapshot->to_crop, sizeof model->to_crop);
    for (int axis = 0; axis < 3; axis++) {
        model->from_file[axis][3] -= 0.5f;
        model->to_crop[axis][3] = affine_row(snapshot->to_crop[axis], 0.5f, 0.5f, 0.5f);
    }
    plait_box kept = box_before(model->to_crop, &model->crop);
    model->occupied = box_intersect(boxes[snapshot->cascades - 1], &kept);
    /* Training puts the subject in the first cascade. */
    plait_box subject = box_intersect(boxes[0], &kept);
    model->bounds = box_before(model->from_file, &model->occupied);
    model->core = box_is_empty(&subject) ? model->bounds : box_before(model->from_file, &subject);
    return !box_is_empty(&model->occupied) ||
           fail(error, "there is nothing to draw: no cell inside its crop box is occupied");
}

nerf_model *nerf_model_build(const ngp_snapshot *snapshot, const plait_threads *threads, plait_error *error)
{
    nerf_model *model = allocate(1, sizeof *model, error);
    if (!model)
        return NULL;
    model->field.features = snapshot->features;
    model->field.cascades = snapshot->cascades;
    model->field.inverse_size = 1.0f / (float)(1 << (snapshot->cascades - 1));
    model->field.high_range = snapshot->high_range;
    if (build_tables(snapshot, model, error) && build_networks(snapshot, model, error) &&
        build_space(snapshot, threads, model, error))
        return model;
    nerf_model_free(model);
    return NULL;
}

void nerf_model_free(nerf_model *model)
{
    if (!model)
        return;
    free(model->tables);
    free(model->weights);
    free(model->clearances);
    free(model);
}

size_t nerf_model_device_bytes(const nerf_model *model)
{
    return model->table_bytes + (size_t)model->field.cascades * NGP_GRID_CELLS +
           (size_t)model->field.networks.weight_count * sizeof(uint16_t);
}
