#include "support/splat_samples.h"

#include "formats/inflate.h"

#include <libdeflate.h>
#include <plait/pixel.h>
#include <zstd.h>

#define ARRAY_COUNT 6
#define TOLERANCE ((splat_tolerance){1e-3, 0.032, 0.002, 0.002, 0.014})

typedef struct spz_style {
    int version;
    size_t count;
    int degree;
    bool antialiased;
    unsigned layout;
    size_t false_count; /* for the header */
} spz_style;

static void put_rotation(FILE *stream, const double wxyz[4], int version)
{
    if (version < 3) {
        for (int axis = 1; axis < 4; axis++)
            fputc((int)quantize(wxyz[0] < 0 ? -wxyz[axis] : wxyz[axis], -1, 1, 255), stream);
        return;
    }
    double others[3];
    uint32_t word = (uint32_t)split_quaternion((double[]){wxyz[1], wxyz[2], wxyz[3], wxyz[0]}, others);
    for (int index = 0; index < 3; index++)
        word = word << 10 | (others[index] < 0 ? 512 : 0) | quantize(fabs(others[index]), 0, M_SQRT1_2, 511);
    put_little_endian(stream, word, 4);
}

static void put_splat(written arrays[ARRAY_COUNT], const spz_style *style, size_t index)
{
    splat_sample sample = make_sample(index);
    fputc((int)quantize(sample.opacity, 0, 1, 255), arrays[1].stream);
    for (int axis = 0; axis < 3; axis++) {
        if (style->version == 1)
            put_little_endian(arrays[0].stream, plait_to_half((float)sample.position[axis]), 2);
        else
            put_little_endian(arrays[0].stream, (uint64_t)lround(sample.position[axis] * (1 << 17)), 3);
        fputc((int)quantize(sample.harmonics[0][axis] * 0.15, -0.5, 0.5, 255), arrays[2].stream);
        fputc((int)lround((log(sample.scale[axis]) + 10) * 16), arrays[3].stream);
    }
    put_rotation(arrays[4].stream, sample.rotation, style->version);
    for (int term = 1; term < splat_term_count(style->degree); term++)
        for (int channel = 0; channel < 3; channel++)
            fputc((int)lround(sample.harmonics[term][channel] * 128 + 128), arrays[5].stream);
}

enum {
    EXTENSION_BYTES = 23
};

static void put_extensions(FILE *stream, unsigned layout)
{
    if (layout == 0)
        return;
    fwrite("\1\2\3\4\3\0\0\0abc\x03\x00\xbe\xad\4\0\0\0", 1, EXTENSION_BYTES - 4, stream);
    put_little_endian(stream, layout, 4);
}

static void put_streams(FILE *stream, const spz_style *style, const written arrays[ARRAY_COUNT])
{
    int count = style->count == 0 ? 0 : style->degree == 0 ? ARRAY_COUNT - 1 : ARRAY_COUNT;
    fputc(count, stream);
    put_little_endian(stream, 32 + (style->layout ? EXTENSION_BYTES : 0), 8);
    put_little_endian(stream, 0, 8);
    put_extensions(stream, style->layout);
    static char packed[1 << 17];
    size_t used = 0;
    for (int array = 0; array < count; array++) {
        size_t bytes = ZSTD_compress(packed + used, sizeof packed - used, arrays[array].bytes, arrays[array].size, 1);
        assert_false(ZSTD_isError(bytes));
        put_little_endian(stream, bytes, 8);
        put_little_endian(stream, arrays[array].size, 8);
        used += bytes;
    }
    fwrite(packed, 1, used, stream);
}

static test_path finish_with_gzip(written *output)
{
    fclose(output->stream);
    static char packed[1 << 17];
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t bytes = libdeflate_gzip_compress(compressor, output->bytes, output->size, packed, sizeof packed);
    libdeflate_free_compressor(compressor);
    free(output->bytes);
    return scratch_file("splats.spz", packed, bytes);
}

static test_path spz_file(spz_style style)
{
    written arrays[ARRAY_COUNT];
    for (int array = 0; array < ARRAY_COUNT; array++)
        start_writing(&arrays[array]);
    for (size_t index = 0; index < style.count; index++)
        put_splat(arrays, &style, index);
    for (int array = 0; array < ARRAY_COUNT; array++)
        fclose(arrays[array].stream);

    written output;
    start_writing(&output);
    fputs("NGSP", output.stream);
    put_little_endian(output.stream, (uint64_t)style.version, 4);
    put_little_endian(output.stream, style.false_count ? style.false_count : style.count, 4);
    fprintf(output.stream, "%c%c%c", style.degree, 17, style.antialiased | (style.layout ? 2 : 0));
    if (style.version < 4) {
        fputc(0, output.stream);
        for (int array = 0; array < ARRAY_COUNT; array++)
            fwrite(arrays[array].bytes, 1, arrays[array].size, output.stream);
        put_extensions(output.stream, style.layout);
    } else {
        put_streams(output.stream, &style, arrays);
    }
    for (int array = 0; array < ARRAY_COUNT; array++)
        free(arrays[array].bytes);
    return style.version < 4 ? finish_with_gzip(&output) : finish_writing(&output, "splats.spz");
}

static void reads_every_version_and_degree(void **state)
{
    (void)state;
    for (int version = 1; version <= 4; version++) {
        splat_tolerance tolerance = TOLERANCE;
        tolerance.rotation = version < 3 ? 0.04 : tolerance.rotation;
        for (int degree = 0; degree <= 4; degree++)
            assert_reads_samples(spz_file((spz_style){version, 600, degree}), 600, degree, tolerance);
        assert_reads_samples(spz_file((spz_style){version}), 0, 0, tolerance);
        splat_cloud cloud = read_splats(spz_file((spz_style){version, 1, .antialiased = version % 2}));
        assert_near(cloud.antialias_variance, version % 2 ? 0.3f : 0, 0);
        assert_int_equal(cloud.up, PLAIT_UP_PLUS_Y);
        splat_cloud_free(&cloud);
    }
}

/* The coordinates of a right-up-back vector along the axes that these letters name. */
static void along_axes(const char *letters, const double vector[3], double result[3])
{
    static const char directions[] = "RLUDBF";
    for (int axis = 0; axis < 3; axis++) {
        long place = strchr(directions, letters[axis]) - directions;
        result[axis] = place % 2 ? -vector[place / 2] : vector[place / 2];
    }
}

typedef struct appearance {
    double distance;
    double variance;
    double red;
} appearance;

/* What a splat shows along a direction. The harmonics lack their constant factors, which a comparison can spare. */
static appearance look_along(const splat_sample *sample, const char *letters, const double direction[3])
{
    double d[3];
    along_axes(letters, direction, d);
    appearance seen = {0};
    const double *q = sample->rotation;
    for (int axis = 0; axis < 3; axis++) {
        int next = (axis + 1) % 3;
        int last = (axis + 2) % 3;
        double reach = (1 - 2 * (q[1 + next] * q[1 + next] + q[1 + last] * q[1 + last])) * d[axis] +
                       2 * (q[1 + axis] * q[1 + next] + q[0] * q[1 + last]) * d[next] +
                       2 * (q[1 + axis] * q[1 + last] - q[0] * q[1 + next]) * d[last];
        seen.variance += pow(reach * sample->scale[axis], 2);
        seen.distance += sample->position[axis] * d[axis];
    }
    double x = d[0];
    double y = d[1];
    double z = d[2];
    /* clang-format off */
    const double basis[16] = {
        1,
        y, z, x,
        x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y,
        y * (3 * x * x - y * y), x * y * z, y * (5 * z * z - 1), z * (5 * z * z - 3), x * (5 * z * z - 1),
        z * (x * x - y * y), x * (x * x - 3 * y * y)};
    /* clang-format on */
    for (int term = 0; term < 16; term++)
        seen.red += basis[term] * sample->harmonics[term][0];
    return seen;
}

static void every_layout_looks_the_same_upright(void **state)
{
    (void)state;
    static const char *const stored[] = {"LDB", "RDB", "LUB", "RUB", "LDF", "RDF", "LUF", "RUF",
                                         "LFD", "RFD", "LFU", "RFU", "LBD", "RBD", "LBU", "RBU"};
    static const char *const given[] = {
        [PLAIT_UP_PLUS_Y] = "RUB", [PLAIT_UP_MINUS_Y] = "RDF", [PLAIT_UP_PLUS_Z] = "RFU"};
    const double direction[3] = {0.48, -0.6, 0.64};
    splat_cloud plain = read_splats(spz_file((spz_style){3, 8, 3}));
    for (int version = 3; version <= 4; version++)
        for (unsigned layout = 1; layout <= 16; layout++) {
            splat_cloud cloud = read_splats(spz_file((spz_style){version, 8, 3, .layout = layout}));
            for (size_t index = 0; index < 8; index++) {
                splat_sample before = sample_in_cloud(&plain, index);
                splat_sample after = sample_in_cloud(&cloud, index);
                appearance expected = look_along(&before, stored[layout - 1], direction);
                appearance seen = look_along(&after, given[cloud.up], direction);
                assert_near(seen.distance, expected.distance, 1e-6);
                assert_near(seen.variance, expected.variance, 1e-4 * expected.variance);
                assert_near(seen.red, expected.red, 1e-6);
            }
            splat_cloud_free(&cloud);
        }
    splat_cloud_free(&plain);
}

static void names_the_cause_of_a_refusal(void **state)
{
    (void)state;
    assert_refused(scratch_file("other.spz", "a file of some other kind", 25), "not an spz");
    assert_refused(spz_file((spz_style){5, 1}), "version 5");
    assert_refused(spz_file((spz_style){3, 1, .layout = 17}), "coordinate system 17");
    assert_refused(spz_file((spz_style){3, 9, .false_count = 400000000}), "400000000 splats");
    assert_refused(spz_file((spz_style){4, 9, .false_count = 400000000}), "400000000 splats");
    test_path path = spz_file((spz_style){4, 9});
    patch_file(path, 12, 5, 1);
    assert_refused(path, "degree 5");
}

static void refuses_bombs_but_not_large_captures(void **state)
{
    (void)state;
    /* Only sizes are stated here, so the message shows that nothing was inflated first. */
    test_path path = spz_file((spz_style){4, 9, .false_count = 100000000});
    static const uint64_t strides[] = {9, 1, 3, 3, 4};
    for (int array = 0; array < COUNT_OF(strides); array++)
        patch_file(path, 40 + 16 * array, strides[array] * 100000000, 8);
    assert_refused(path, "past the limit of 256 MiB");

    static uint8_t gzip[2 << 20] = {0x1f, 0x8b};
    path = scratch_file("bomb.spz", gzip, sizeof gzip);
    patch_file(path, -4, 2000000000, 4);
    assert_refused(path, "past the limit of 256 MiB");

    path = spz_file((spz_style){3, 600});
    patch_file(path, -4, 100, 4);
    assert_refused(path, "damaged");

    assert_true(inflate_check_size((size_t)100000000 * 6, (size_t)100000000 * 65, NULL));
}

static void survives_damage(void **state)
{
    (void)state;
    for (int version = 3; version <= 4; version++) {
        test_path path = spz_file((spz_style){version, 12, 1, .layout = 9});
        assert_survives_damage(path, path, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_version_and_degree),
        cmocka_unit_test(every_layout_looks_the_same_upright),
        cmocka_unit_test(names_the_cause_of_a_refusal),
        cmocka_unit_test(refuses_bombs_but_not_large_captures),
        cmocka_unit_test(survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
