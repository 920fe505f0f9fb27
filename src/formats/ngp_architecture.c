/* Absent members take the defaults of tiny-cuda-nn, which builds instant-ngp's networks. */
#include "formats/ngp_architecture.h"

#include "base/memory.h"

#include <math.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FINEST_RESOLUTION 2048.0f /* across the unit cube, unless the file has per_level_scale */
#define LARGEST_LEVEL_SCALE 0x1p22f

enum {
    HARMONIC_BANDS = 4
};

typedef struct grid_settings {
    int dense;
    int table_bits;
    int base_resolution;
    float growth;
} grid_settings;

static bool read_grid_settings(const msgpack_object *map, ngp_snapshot *snapshot, grid_settings *grid,
                               plait_error *error)
{
    int type = 0;
    *grid = (grid_settings){.table_bits = 19, .base_resolution = 16};
    snapshot->level_count = 16;
    snapshot->features = 2;
    if (!packed_choice(map, "otype", WORDS("HashGrid", "DenseGrid", "Grid"), &type, error))
        return false;
    grid->dense = type == 1;
    if (!packed_choice(map, "type", WORDS("Hash", "Dense"), &grid->dense, error) ||
        !packed_choice(map, "hash", WORDS("CoherentPrime"), NULL, error) ||
        !packed_choice(map, "interpolation", WORDS("Linear"), NULL, error) ||
        !packed_integer(map, "n_levels", 1, NGP_MAX_LEVELS, &snapshot->level_count, error) ||
        !packed_integer(map, "n_features_per_level", 1, 8, &snapshot->features, error) ||
        !packed_integer(map, "log2_hashmap_size", 3, 24, &grid->table_bits, error) ||
        !packed_integer(map, "base_resolution", 1, 1 << 16, &grid->base_resolution, error) ||
        !packed_number(map, "per_level_scale", 0.0f, 1e4f, &grid->growth, error))
        return false;
    if (snapshot->features != 2 && snapshot->features != 4)
        return fail(error, "\"n_features_per_level\" is %d; plait takes 2 or 4", snapshot->features);
    if (snapshot->level_count * snapshot->features > NGP_MAX_INPUTS)
        return fail(error, "it has %d levels of %d features; plait takes %d features in all", snapshot->level_count,
                    snapshot->features, NGP_MAX_INPUTS);
    if (grid->growth == 0.0f) {
        float finest = FINEST_RESOLUTION * (float)(1 << (snapshot->cascades - 1)) / (float)grid->base_resolution;
        grid->growth = snapshot->level_count > 1 ? expf(logf(finest) / (float)(snapshot->level_count - 1)) : 1.0f;
    }
    return true;
}

/* In single precision and in the trainer's order, because rounding decides the resolutions. */
static bool place_levels(const grid_settings *grid, ngp_snapshot *snapshot, plait_error *error)
{
    for (int index = 0; index < snapshot->level_count; index++) {
        float scale = exp2f((float)index * log2f(grid->growth)) * (float)grid->base_resolution - 1.0f;
        if (!(scale >= 0.0f && scale < LARGEST_LEVEL_SCALE))
            return fail(error, "level %d has an impossible resolution of %g", index, scale + 1.0f);
        double resolution = ceilf(scale) + 1.0;
        double corners = resolution * resolution * resolution;
        bool hashed = !grid->dense && corners > (double)(1 << grid->table_bits);
        if (!hashed && resolution > NGP_MAX_DENSE_RESOLUTION)
            return fail(error, "level %d is dense at a resolution of %.0f; plait takes up to %d", index, resolution,
                        NGP_MAX_DENSE_RESOLUTION);
        uint32_t entries = hashed ? 1u << grid->table_bits : (uint32_t)round_up((size_t)corners, 8);
        snapshot->levels[index] = (ngp_level){scale, (uint32_t)resolution, entries, hashed, snapshot->parameter_count};
        snapshot->parameter_count += (size_t)entries * (size_t)snapshot->features;
    }
    return true;
}

static bool read_network(const msgpack_object *root, const char *name, int inputs, ngp_network *network,
                         size_t *parameter_count, plait_error *error)
{
    const msgpack_object *map = packed_member(root, name);
    *network = (ngp_network){(int)round_up((size_t)inputs, NGP_ALIGNMENT), .first = *parameter_count};
    if (!packed_member(map, "n_neurons") || !packed_member(map, "n_hidden_layers"))
        return fail(error, "it has no \"%s\" with \"n_neurons\" and \"n_hidden_layers\"", name);
    if (!packed_choice(map, "otype", WORDS("FullyFusedMLP", "CutlassMLP", "MegakernelMLP", "MLP"), NULL, error) ||
        !packed_choice(map, "activation", WORDS("ReLU"), NULL, error) ||
        !packed_choice(map, "output_activation", WORDS("None"), NULL, error) ||
        !packed_integer(map, "n_neurons", 1, NGP_MAX_WIDTH, &network->width, error) ||
        !packed_integer(map, "n_hidden_layers", 0, NGP_MAX_HIDDEN_LAYERS, &network->hidden_layers, error))
        return fail_in(error, "%s", name);
    int columns = network->inputs;
    for (int layer = 0; layer < network->hidden_layers; layer++, columns = network->width)
        *parameter_count += (size_t)(network->width * columns);
    *parameter_count += (size_t)(NGP_ALIGNMENT * columns);
    return true;
}

static bool check_direction_encoding(const msgpack_object *map, plait_error *error)
{
    const msgpack_object *nested = packed_member(map, "nested");
    const msgpack_object *harmonics = nested ? packed_item(nested, 0) : map;
    int bands = HARMONIC_BANDS;
    if (!packed_member(harmonics, "otype") || packed_item(nested, 2))
        return fail(error, "plait takes SphericalHarmonics, alone or followed by Identity");
    return (!nested || packed_choice(map, "otype", WORDS("Composite"), NULL, error)) &&
           packed_choice(harmonics, "otype", WORDS("SphericalHarmonics"), NULL, error) &&
           packed_integer(harmonics, "degree", HARMONIC_BANDS, HARMONIC_BANDS, &bands, error) &&
           packed_choice(packed_item(nested, 1), "otype", WORDS("Identity"), NULL, error);
}

bool ngp_architecture_read(const msgpack_object *root, int latent_count, ngp_snapshot *snapshot, plait_error *error)
{
    const msgpack_object *encoding = packed_member(root, "encoding");
    grid_settings grid;
    if (!encoding)
        return fail(error, "it has no \"encoding\"");
    if (!read_grid_settings(encoding, snapshot, &grid, error))
        return fail_in(error, "encoding");
    if (!check_direction_encoding(packed_member(root, "dir_encoding"), error))
        return fail_in(error, "dir_encoding");
    size_t *count = &snapshot->parameter_count;
    return read_network(root, "network", snapshot->level_count * snapshot->features, &snapshot->density, count,
                        error) &&
           read_network(root, "rgb_network", 2 * NGP_ALIGNMENT + latent_count, &snapshot->color, count, error) &&
           (place_levels(&grid, snapshot, error) || fail_in(error, "encoding"));
}
