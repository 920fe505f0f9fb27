/* Reading instant-ngp's snapshots, whole and broken. */
#include "base/file.h"
#include "formats/ngp_snapshot.h"
#include "support/ngp_writer.h"

#include <plait/pixel.h>

static void assert_refused(const char *path, const char *cause)
{
    plait_error error;
    assert_null(plait_scene_load(path, &error));
    assert_contains(error.message, path_base_name(path));
    assert_contains(error.message, cause);
}

static void every_container_and_number_type_reads_the_same(void **state)
{
    (void)state;
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = 2});
    for (int variant = 0; variant < 4; variant++) {
        if (variant == 3) {
            ngp_sample_set(&sample, "snapshot/params_type", "\"float\"");
            ngp_sample_set(&sample, "snapshot/params_binary", "\"@floats\"");
            ngp_sample_set(&sample, "snapshot/mode", NULL);
            ngp_sample_set(&sample, "encoding/n_levels", "8.0");
            ngp_sample_set(&sample, "encoding/otype", "\"hashgrid\"");
        }
        test_path path = ngp_sample_write(&sample, variant % 3 ? "FIELD.INGP" : "field.msgpack", variant % 3);
        plait_error error;
        ngp_snapshot snapshot;
        assert_true(ngp_snapshot_accepts(path.text));
        assert_ok(ngp_snapshot_read(path.text, &snapshot, &error), error);
        assert_int_equal(snapshot.cascades, 2);
        assert_int_equal(snapshot.parameter_count, sample.parameter_count);
        for (size_t index = 0; index < sample.parameter_count; index++)
            assert_true(plait_from_half(snapshot.parameters[index]) == sample.parameters[index]);
        assert_int_equal(memcmp(snapshot.densities, sample.densities, 2 * NGP_GRID_CELLS * sizeof(uint16_t)), 0);
        ngp_snapshot_free(&snapshot);
    }
    ngp_sample_free(&sample);
}

/* The totals are the ones that instant-ngp prints for its two stock configurations. */
static void stock_configurations_have_the_known_sizes(void **state)
{
    (void)state;
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = 1});
    ngp_sample_set(&sample, "encoding/log2_hashmap_size", "19");
    assert_refused(ngp_sample_write(&sample, "new.msgpack", NGP_PLAIN).text, "have 11692032 parameters");
    ngp_sample_set(&sample, "encoding/n_levels", "16");
    ngp_sample_set(&sample, "encoding/n_features_per_level", "2");
    assert_refused(ngp_sample_write(&sample, "old.msgpack", NGP_PLAIN).text, "have 12206480 parameters");
    ngp_sample_free(&sample);
}

static void a_file_that_is_cut_off_is_refused(void **state)
{
    (void)state;
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = 1});
    for (ngp_packing packing = NGP_PLAIN; packing <= NGP_ZLIB; packing++) {
        plait_error error;
        size_t size;
        void *bytes = file_read_all(ngp_sample_write(&sample, "whole.ingp", packing).text, SIZE_MAX / 2, &size, &error);
        assert_ok(bytes, error);
        const size_t lengths[] = {0, 2, 40, 300, size / 2, size - 1};
        for (int index = 0; index < COUNT_OF(lengths); index++)
            assert_refused(scratch_file("part.ingp", bytes, lengths[index]).text, "cut off");
        free(bytes);
    }
    assert_refused(scratch_file("other.msgpack", "\x81\xa1x\x01", 4).text, "not an instant-ngp snapshot");
    assert_refused(scratch_file("boast.msgpack", "\xdf\xff\xff\xff\xff\x01", 6).text, "cut off");
    assert_refused(scratch_file("noise.msgpack", "\x81\xc1\xc1", 3).text, "damaged");
    ngp_sample_free(&sample);
}

static void what_is_wrong_or_lacking_is_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"encoding/otype", "\"Frequency\"", "encoding: \"otype\" is \"Frequency\""},
        {"encoding/interpolation", "\"Smoothstep\"", "Smoothstep"},
        {"encoding/hash", "\"Prime\"", "\"hash\" is \"Prime\""},
        {"encoding/n_features_per_level", "8", "takes 2 or 4"},
        {"encoding/n_levels", "17", "64 features in all"},
        {"encoding/n_levels", "-1", "\"n_levels\" is -1"},
        {"encoding/per_level_scale", "900", "impossible resolution"},
        {"encoding/otype", "\"DenseGrid\"", "dense at a resolution"},
        {"encoding/log2_hashmap_size", "12", "sizes disagree"},
        {"encoding", NULL, "no \"encoding\""},
        {"dir_encoding", "{\"otype\": \"OneBlob\"}", "dir_encoding: \"otype\" is \"OneBlob\""},
        {"dir_encoding", "{\"otype\": \"SphericalHarmonics\", \"degree\": 6}", "\"degree\" is 6"},
        {"network/n_neurons", "128", "network: \"n_neurons\" is 128"},
        {"rgb_network/activation", "\"Sine\"", "rgb_network: \"activation\" is \"Sine\""},
        {"rgb_network", NULL, "no \"rgb_network\""},
        {"snapshot/version", NULL, "too old"},
        {"snapshot/mode", "\"sdf\"", "\"mode\" is \"sdf\""},
        {"snapshot/n_params", "5", "\"n_params\" is 5"},
        {"snapshot/params_type", "\"float\"", "\"params_binary\" has"},
        {"snapshot/params_binary", "7", "no binary \"params_binary\""},
        {"snapshot/density_grid_binary", "\"@halves\"", "\"density_grid_binary\" has"},
        {"snapshot/nerf/aabb_scale", "3", "no power of two"},
        {"snapshot/nerf/dataset/scale", "0", "\"scale\" is 0"},
        {"snapshot/nerf/dataset/offset", "[1, 2]", "\"offset\" must be 3 numbers"},
        {"snapshot/render_aabb", "{\"min\": [5, 5, 5], \"max\": [6, 6, 6]}", "nothing to draw"},
    };
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = 1});
    for (int index = 0; index < COUNT_OF(cases); index++) {
        ngp_sample changed = sample;
        changed.tree = json_deep_copy(sample.tree);
        ngp_sample_set(&changed, cases[index][0], cases[index][1]);
        assert_refused(ngp_sample_write(&changed, "changed.msgpack", NGP_PLAIN).text, cases[index][2]);
        json_decref(changed.tree);
    }
    sample.parameters[20000] = NAN;
    assert_refused(ngp_sample_write(&sample, "diverged.msgpack", NGP_PLAIN).text, "NaN");
    ngp_sample_free(&sample);
}

/* Where the mean density is below 0.01, it is the threshold. */
static void bounds_hug_the_occupied_cells(void **state)
{
    (void)state;
    const int cells[2][3] = {{10, 64, 100}, {31, 70, 127}};
    ngp_sample sample = ngp_sample_create((ngp_recipe){NGP_STOCK, .size = 1, .from_mitsuba = true});
    memset(sample.densities, 0, NGP_GRID_CELLS * sizeof(uint16_t));
    for (int index = 0; index < 2; index++)
        sample.densities[ngp_sample_cell(0, cells[index])] = (uint16_t)plait_to_half(0.001f);
    plait_error error;
    plait_element_info info;
    plait_scene *scene = plait_scene_load(ngp_sample_write(&sample, "two.msgpack", NGP_PLAIN).text, &error);
    assert_ok(scene && plait_scene_element(scene, 0, &info, &error), error);
    assert_string_equal(info.kind, "nerf");
    for (int axis = 0; axis < 3; axis++) {
        double offset = NGP_SAMPLE_OFFSET[axis];
        assert_near(info.bounds.min[axis], (cells[0][axis] / 128.0 - offset) / NGP_SAMPLE_SCALE, 1e-5);
        assert_near(info.bounds.max[axis], ((cells[1][axis] + 1) / 128.0 - offset) / NGP_SAMPLE_SCALE, 1e-5);
    }
    plait_scene_destroy(scene);
    ngp_sample_free(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_container_and_number_type_reads_the_same),
        cmocka_unit_test(stock_configurations_have_the_known_sizes),
        cmocka_unit_test(a_file_that_is_cut_off_is_refused),
        cmocka_unit_test(what_is_wrong_or_lacking_is_named),
        cmocka_unit_test(bounds_hug_the_occupied_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
