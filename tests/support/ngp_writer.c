#include "support/ngp_writer.h"

#include <libdeflate.h>
#include <msgpack.h>
#include <plait/pixel.h>

enum {
    CELLS = 128 * 128 * 128
};

static int padded(int count)
{
    return (count + 15) / 16 * 16;
}

static void add_values(ngp_sample *sample, size_t count, float limit, uint64_t *state)
{
    sample->parameters = realloc(sample->parameters, (sample->parameter_count + count) * sizeof(float));
    assert_non_null(sample->parameters);
    for (size_t index = 0; index < count; index++)
        sample->parameters[sample->parameter_count++] =
            plait_from_half(plait_to_half(random_between(state, -limit, limit)));
}

static void add_network(ngp_sample *sample, int inputs, int hidden_layers, float last_gain, uint64_t *state)
{
    for (int layer = 0; layer <= hidden_layers; layer++) {
        int outputs = layer == hidden_layers ? 16 : sample->recipe.width;
        float gain = layer == hidden_layers ? last_gain : 1.0f;
        add_values(sample, (size_t)inputs * (size_t)outputs, gain * sqrtf(6.0f / (float)inputs), state);
        inputs = outputs;
    }
}

static void add_parameters(ngp_sample *sample)
{
    const ngp_recipe *recipe = &sample->recipe;
    uint64_t state = 7;
    add_network(sample, padded(recipe->levels * recipe->features), recipe->density_layers, 2.0f, &state);
    /* Leans the density upwards, so that some rays stop early. */
    float *density_row = sample->parameters + sample->parameter_count - 16 * (size_t)recipe->width;
    for (int input = 0; recipe->density_layers > 0 && input < recipe->width; input++)
        density_row[input] = plait_from_half(plait_to_half(density_row[input] + 7.0f / (float)recipe->width));
    sample->color_first = sample->parameter_count;
    add_network(sample, padded(32 + recipe->latents), recipe->color_layers, recipe->high_range ? 0.05f : 1.0f, &state);
    float growth = recipe->growth;
    if (growth == 0.0f)
        growth = expf(logf(2048.0f * (float)recipe->size / 16.0f) / (float)(recipe->levels - 1));
    for (int index = 0; index < recipe->levels; index++) {
        ngp_sample_level *level = &sample->levels[index];
        level->scale = exp2f((float)index * log2f(growth)) * 16.0f - 1.0f;
        level->resolution = (uint64_t)ceilf(level->scale) + 1;
        level->entries = (level->resolution * level->resolution * level->resolution + 7) / 8 * 8;
        if (recipe->table_bits && level->entries > 1u << recipe->table_bits)
            level->entries = 1u << recipe->table_bits;
        level->first = sample->parameter_count;
        add_values(sample, level->entries * (size_t)recipe->features, 4.0f / (1.0f + 0.5f * (float)index), &state);
    }
}

size_t ngp_sample_cell(int cascade, const int cell[3])
{
    size_t index = (size_t)cascade * CELLS;
    for (int bit = 0; bit < 21; bit++)
        index += (size_t)(cell[bit % 3] >> bit / 3 & 1) << bit;
    return index;
}

static void add_ball(ngp_sample *sample, int cascade, const int middle[3], int radius, uint16_t density)
{
    for (int z = -radius; z <= radius; z++)
        for (int y = -radius; y <= radius; y++)
            for (int x = -radius; x <= radius; x++) {
                int cell[3] = {middle[0] + x, middle[1] + y, middle[2] + z};
                if (x * x + y * y + z * z <= radius * radius && ((cell[0] | cell[1] | cell[2]) & ~127) == 0)
                    sample->densities[ngp_sample_cell(cascade, cell)] = density;
            }
}

/* The first ball is dense enough to hold the threshold at 0.01. */
static void add_densities(ngp_sample *sample)
{
    const uint16_t one = 0x3c00;
    const uint16_t infinity = 0x7c00;
    const uint16_t unseen = 0xbc00;
    const uint16_t faint = 0x1c00;
    uint64_t state = 11;
    sample->densities = calloc((size_t)sample->cascades * CELLS, sizeof(uint16_t));
    assert_non_null(sample->densities);
    for (int cascade = 0; cascade < sample->cascades; cascade++) {
        add_ball(sample, cascade, (int[]){64, 50, 64}, 24, faint);
        add_ball(sample, cascade, (int[]){50, 60, 56}, cascade ? 0 : 20, one);
        add_ball(sample, cascade, (int[]){50, 70, 70}, 9, unseen);
        add_ball(sample, cascade, (int[]){84, 80, 20}, 12, infinity);
        add_ball(sample, cascade, (int[]){2, 40, 60}, 10, one);
        for (int speck = 0; speck < 60; speck++) {
            int middle[3];
            for (int axis = 0; axis < 3; axis++)
                middle[axis] = 14 + (int)(random_bits(&state) % 100);
            add_ball(sample, cascade, middle, speck % 3, one);
        }
    }
}

bool ngp_sample_crop_keeps(const double point[3])
{
    double turned = 0.8 * point[0] - 0.6 * point[2];
    return turned >= -0.1 && turned <= 0.25 && point[1] >= 0.35 && point[1] <= 2.0;
}

static json_t *describe_network(int width, int hidden_layers)
{
    return json_pack("{ss ss ss si si}", "otype", "FullyFusedMLP", "activation", "ReLU", "output_activation", "None",
                     "n_neurons", width, "n_hidden_layers", hidden_layers);
}

static void describe(ngp_sample *sample)
{
    const ngp_recipe *recipe = &sample->recipe;
    const double *offset = NGP_SAMPLE_OFFSET;
    json_t *latents = json_array();
    for (int index = 0; index < recipe->latents; index++)
        json_array_append_new(latents, json_real(NGP_SAMPLE_LATENT(index)));
    json_t *nerf = json_pack("{si s{sf s[fff] sb sb si} s[{so}]}", "aabb_scale", recipe->size, "dataset", "scale",
                             NGP_SAMPLE_SCALE, "offset", offset[0], offset[1], offset[2], "is_hdr", recipe->high_range,
                             "from_mitsuba", recipe->from_mitsuba, "n_extra_learnable_dims", recipe->latents,
                             "extra_dims_opt", "variable", latents);
    json_t *state = json_pack("{si ss sI ss ss si sf so}", "version", 1, "mode", "nerf", "n_params",
                              (json_int_t)sample->parameter_count, "params_binary", "@halves", "density_grid_binary",
                              "@densities", "density_grid_size", 128, "exposure", recipe->exposure, "nerf", nerf);
    json_t *encoding = json_pack("{ss si si si}", "otype", recipe->table_bits ? "HashGrid" : "DenseGrid", "n_levels",
                                 recipe->levels, "n_features_per_level", recipe->features, "base_resolution", 16);
    if (recipe->table_bits)
        json_object_set_new(encoding, "log2_hashmap_size", json_integer(recipe->table_bits));
    if (recipe->growth > 0.0f)
        json_object_set_new(encoding, "per_level_scale", json_real(recipe->growth));
    sample->tree = json_pack("{so so so so}", "encoding", encoding, "network",
                             describe_network(recipe->width, recipe->density_layers), "rgb_network",
                             describe_network(recipe->width, recipe->color_layers), "snapshot", state);
    ngp_sample_set(sample, "dir_encoding",
                   "{\"otype\": \"Composite\", \"nested\": [{\"otype\": \"SphericalHarmonics\", \"degree\": 4},"
                   " {\"otype\": \"Identity\"}]}");
    if (recipe->cropped) {
        ngp_sample_set(sample, "snapshot/render_aabb", "{\"min\": [-0.1, 0.35, -500], \"max\": [0.25, 2, 500]}");
        ngp_sample_set(sample, "snapshot/render_aabb_to_local", "[[0.8, 0, -0.6], [0, 1, 0], [0.6, 0, 0.8]]");
    }
}

ngp_sample ngp_sample_create(ngp_recipe recipe)
{
    ngp_sample sample = {.recipe = recipe, .cascades = (int)log2(recipe.size) + 1};
    add_parameters(&sample);
    add_densities(&sample);
    describe(&sample);
    return sample;
}

void ngp_sample_free(ngp_sample *sample)
{
    free(sample->parameters);
    free(sample->densities);
    json_decref(sample->tree);
}

void ngp_sample_set(const ngp_sample *sample, const char *path, const char *json)
{
    json_t *map = sample->tree;
    for (const char *slash = strchr(path, '/'); slash; path = slash + 1, slash = strchr(path, '/'))
        map = json_object_getn(map, path, (size_t)(slash - path));
    assert_int_equal(
        json ? json_object_set_new(map, path, json_loads(json, JSON_DECODE_ANY, NULL)) : json_object_del(map, path), 0);
}

static void pack_text(const ngp_sample *sample, const char *text, msgpack_packer *packer)
{
    if (strcmp(text, "@densities") == 0) {
        msgpack_pack_bin_with_body(packer, sample->densities, (size_t)sample->cascades * CELLS * sizeof(uint16_t));
    } else if (strcmp(text, "@floats") == 0) {
        msgpack_pack_bin_with_body(packer, sample->parameters, sample->parameter_count * sizeof(float));
    } else if (strcmp(text, "@halves") == 0) {
        msgpack_pack_bin(packer, sample->parameter_count * sizeof(uint16_t));
        for (size_t index = 0; index < sample->parameter_count; index++) {
            float value = sample->parameters[index];
            uint16_t half = isnan(value) ? 0x7e00 : (uint16_t)plait_to_half(value);
            msgpack_pack_bin_body(packer, &half, sizeof half);
        }
    } else {
        msgpack_pack_str_with_body(packer, text, strlen(text));
    }
}

static void pack(const ngp_sample *sample, json_t *value, msgpack_packer *packer)
{
    const char *key;
    json_t *member;
    if (json_is_object(value)) {
        msgpack_pack_map(packer, json_object_size(value));
        json_object_foreach(value, key, member)
        {
            pack_text(sample, key, packer);
            pack(sample, member, packer);
        }
    } else if (json_is_array(value)) {
        msgpack_pack_array(packer, json_array_size(value));
        for (size_t index = 0; index < json_array_size(value); index++)
            pack(sample, json_array_get(value, index), packer);
    } else if (json_is_string(value)) {
        pack_text(sample, json_string_value(value), packer);
    } else if (json_is_integer(value)) {
        msgpack_pack_int64(packer, json_integer_value(value));
    } else if (json_is_real(value)) {
        msgpack_pack_double(packer, json_real_value(value));
    } else {
        (json_is_true(value) ? msgpack_pack_true : msgpack_pack_false)(packer);
    }
}

test_path ngp_sample_write(const ngp_sample *sample, const char *name, ngp_packing packing)
{
    msgpack_sbuffer buffer;
    msgpack_packer packer;
    msgpack_sbuffer_init(&buffer);
    msgpack_packer_init(&packer, &buffer, msgpack_sbuffer_write);
    pack(sample, sample->tree, &packer);
    if (packing != NGP_PLAIN) {
        struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
        char *packed = malloc(buffer.size);
        buffer.size = (packing == NGP_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
            compressor, buffer.data, buffer.size, packed, buffer.size);
        libdeflate_free_compressor(compressor);
        free(buffer.data);
        buffer.data = packed;
    }
    test_path path = scratch_file(name, buffer.data, buffer.size);
    msgpack_sbuffer_destroy(&buffer);
    return path;
}
