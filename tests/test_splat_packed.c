/* Compressed PLY and .splat. */
#include "support/splat_samples.h"

#include <plait/pixel.h>
#include <unistd.h>

typedef struct packed_style {
    size_t count;
    int degree;
    bool color_ranges;
    size_t missing_chunks;
    size_t missing_bands;
} packed_style;

/* The lowest and highest position, log scale and colour. They differ between chunks and axes, so that mixing either
 * up shows. */
static double bound(size_t chunk, int kind, int side, int axis)
{
    static const double ranges[3][2] = {{-2, 2}, {-5, -1}, {0.2, 0.8}};
    return ranges[kind][side] + (side ? 0.05 : -0.03) * (double)(chunk + (size_t)axis + 1);
}

static uint32_t pack_field(size_t chunk, int kind, int axis, double value, int bits)
{
    return quantize(value, bound(chunk, kind, 0, axis), bound(chunk, kind, 1, axis), (1u << bits) - 1);
}

static void put_packed_splat(FILE *stream, size_t index, bool color_ranges)
{
    splat_sample sample = make_sample(index);
    double others[3];
    uint32_t rotation = (uint32_t)split_quaternion(sample.rotation, others);
    uint32_t position = 0;
    uint32_t scale = 0;
    uint32_t color = 0;
    for (int axis = 0; axis < 3; axis++) {
        int bits = axis == 1 ? 10 : 11;
        position = position << bits | pack_field(index / 256, 0, axis, sample.position[axis], bits);
        scale = scale << bits | pack_field(index / 256, 1, axis, log(sample.scale[axis]), bits);
        rotation = rotation << 10 | quantize(others[axis], -M_SQRT1_2, M_SQRT1_2, 1023);
        double level = 0.5 + SAMPLE_HARMONIC_0 * sample.harmonics[0][axis];
        color = color << 8 | (color_ranges ? pack_field(index / 256, 2, axis, level, 8) : quantize(level, 0, 1, 255));
    }
    put_little_endian(stream, position, 4);
    put_little_endian(stream, rotation, 4);
    put_little_endian(stream, scale, 4);
    put_little_endian(stream, color << 8 | quantize(sample.opacity, 0, 1, 255), 4);
}

static test_path compressed_file(packed_style style)
{
    size_t chunks = (style.count + 255) / 256 - style.missing_chunks;
    int bounds = style.color_ranges ? 18 : 12;
    int per_channel = splat_term_count(style.degree) - 1;
    written output;
    start_writing(&output);
    fprintf(output.stream, "ply\nformat binary_little_endian 1.0\nelement chunk %zu\n", chunks);
    for (int index = 0; index < bounds; index++)
        fprintf(output.stream, "property float %s_%s%c\n", index / 3 % 2 ? "max" : "min",
                index / 6 == 1 ? "scale_" : "", (index / 6 == 2 ? "rgb" : "xyz")[index % 3]);
    fprintf(output.stream,
            "element vertex %zu\nproperty uint packed_position\nproperty uint packed_rotation\n"
            "property uint packed_scale\nproperty uint packed_color\n",
            style.count);
    if (style.degree > 0)
        fprintf(output.stream, "element sh %zu\n", style.count - style.missing_bands);
    for (int index = 0; index < 3 * per_channel; index++)
        fprintf(output.stream, "property uchar f_rest_%d\n", index);
    fputs("end_header\n", output.stream);

    for (size_t chunk = 0; chunk < chunks; chunk++)
        for (int index = 0; index < bounds; index++)
            put_little_endian(output.stream, plait_float_bits((float)bound(chunk, index / 6, index / 3 % 2, index % 3)),
                              4);
    for (size_t index = 0; index < style.count; index++)
        put_packed_splat(output.stream, index, style.color_ranges);
    for (size_t index = 0; index < style.count - style.missing_bands; index++) {
        splat_sample sample = make_sample(index);
        for (int channel = 0; channel < 3; channel++)
            for (int term = 1; term <= per_channel; term++)
                fputc((int)((sample.harmonics[term][channel] / 8 + 0.5) * 256), output.stream);
    }
    return finish_writing(&output, "splats.compressed.ply");
}

static test_path records_file(size_t count)
{
    written output;
    start_writing(&output);
    for (size_t index = 0; index < count; index++) {
        splat_sample sample = make_sample(index);
        for (int axis = 0; axis < 3; axis++)
            put_little_endian(output.stream, plait_float_bits((float)sample.position[axis]), 4);
        for (int axis = 0; axis < 3; axis++)
            put_little_endian(output.stream, plait_float_bits((float)sample.scale[axis]), 4);
        for (int channel = 0; channel < 3; channel++)
            fputc((int)quantize(0.5 + SAMPLE_HARMONIC_0 * sample.harmonics[0][channel], 0, 1, 255), output.stream);
        fputc((int)quantize(sample.opacity, 0, 1, 255), output.stream);
        for (int component = 0; component < 4; component++)
            fputc((int)quantize(sample.rotation[component], -1, 1, 256), output.stream);
    }
    return finish_writing(&output, "splats.splat");
}

static void reads_compressed_ply(void **state)
{
    (void)state;
    for (int degree = 0; degree <= 4; degree++)
        assert_reads_samples(compressed_file((packed_style){600, degree, .color_ranges = degree % 2}), 600, degree,
                             (splat_tolerance){0.0022, 0.0022, 0.002, 0.002, degree ? 0.0162 : 0.0075});
}

static void reaches_the_ends_of_the_band_range(void **state)
{
    (void)state;
    test_path path = compressed_file((packed_style){.count = 1, .degree = 1});
    patch_file(path, -2, 0xff00, 2);
    splat_cloud cloud = read_splats(path);
    assert_near(sample_in_cloud(&cloud, 0).harmonics[2][2], -4, 0);
    assert_near(sample_in_cloud(&cloud, 0).harmonics[3][2], 4, 0);
    splat_cloud_free(&cloud);
}

static void reads_records(void **state)
{
    (void)state;
    assert_reads_samples(records_file(600), 600, 0, (splat_tolerance){1e-6, 1e-6, 0.007, 0.002, 0.0075});
}

static void names_the_cause_of_a_refusal(void **state)
{
    (void)state;
    assert_refused(compressed_file((packed_style){.count = 600, .missing_chunks = 1}), "need 3 \"chunk\"");
    assert_refused(compressed_file((packed_style){.count = 9, .degree = 1, .missing_bands = 1}), "need 9 \"sh\"");
    assert_refused(records_file(0), "empty");
    test_path path = records_file(3);
    assert_int_equal(truncate(path.text, 95), 0);
    assert_refused(path, "cut off");
    assert_refused(scratch_file("misnamed.splat", "ply\nformat ascii 1.0\nend_header\n", 32), "rename");
}

static void survives_damage(void **state)
{
    (void)state;
    test_path path = compressed_file((packed_style){.count = 300, .degree = 1, .color_ranges = true});
    assert_survives_damage(path, path, 0);
    /* With no header, a cut between records leaves a valid file. */
    path = records_file(20);
    assert_survives_damage(path, path, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_compressed_ply), cmocka_unit_test(reaches_the_ends_of_the_band_range),
        cmocka_unit_test(reads_records),        cmocka_unit_test(names_the_cause_of_a_refusal),
        cmocka_unit_test(survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
