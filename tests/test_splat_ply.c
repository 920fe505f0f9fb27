#include "support/ply_writer.h"

#include "base/thread_pool.h"
#include "formats/decimal.h"
#include "formats/splat_readers.h"

#include <plait/pixel.h>

#define FLOAT(name) "property float " #name "\n"
#define POSITION FLOAT(x) FLOAT(y) FLOAT(z)
#define COLOR FLOAT(f_dc_0) FLOAT(f_dc_1) FLOAT(f_dc_2)
#define DISC FLOAT(scale_0) FLOAT(scale_1) FLOAT(rot_0) FLOAT(rot_1) FLOAT(rot_2) FLOAT(rot_3)
#define GAUSSIAN POSITION COLOR FLOAT(opacity) FLOAT(scale_2) DISC
#define RGB(type) "property " #type " red\nproperty " #type " green\nproperty " #type " blue\n"

static test_path text_file(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

static test_path ascii_file(size_t count, const char *properties, const char *body)
{
    written output;
    start_writing(&output);
    fprintf(output.stream, "ply\nformat ascii 1.0\nelement vertex %zu\n%send_header\n%s", count, properties, body);
    return finish_writing(&output, "text.ply");
}

static void assert_only_splat(test_path path, splat_sample expected)
{
    splat_cloud cloud = read_splats(path);
    assert_int_equal(cloud.count, 1);
    assert_splat(&cloud, 0, &expected, (splat_tolerance){1e-6, 1e-5, 1e-6, 1e-6, 1e-3});
    splat_cloud_free(&cloud);
}

static void reads_every_layout(void **state)
{
    (void)state;
    static const ply_style styles[] = {
        {.degree = 0},
        {.degree = 1, .windows_lines = true, .extra_elements = true},
        {.degree = 2, .upper_case = true},
        {.degree = 3, .shuffled = true},
        {.degree = 4},
        {.degree = 3, .doubles = true},
        {.degree = 1, .extra_properties = true, .shuffled = true},
        {.degree = 3, .lists = true, .extra_elements = true},
    };
    for (int index = 0; index < COUNT_OF(styles); index++)
        for (ply_style style = styles[index]; style.encoding <= WRITE_ASCII; style.encoding++) {
            style.count = 600;
            assert_reads_samples(splat_ply_file(style), style.count, style.degree, FLOAT_TOLERANCE);
        }
}

static void reads_counts_around_a_batch(void **state)
{
    (void)state;
    static const size_t counts[] = {0, 1, 255, 256, 257, 13000};
    for (int index = 0; index < COUNT_OF(counts); index++)
        for (ply_style style = {.count = counts[index]}; style.encoding <= WRITE_ASCII; style.encoding++)
            assert_reads_samples(splat_ply_file(style), style.count, 0, FLOAT_TOLERANCE);
}

static void reads_from_memory(void **state)
{
    (void)state;
    written output;
    start_writing(&output);
    write_splat_ply(output.stream, (ply_style){.count = 300, .degree = 1});
    fclose(output.stream);
    plait_error error;
    splat_cloud cloud;
    plait_threads *threads = thread_pool_create(1, &error);
    assert_false(splat_ply_read(bytes_in_memory(output.bytes, output.size - 1), threads, &cloud, &error));
    assert_ok(splat_ply_read(bytes_in_memory(output.bytes, output.size), threads, &cloud, &error), error);
    splat_sample last = make_sample(299);
    assert_splat(&cloud, 299, &last, FLOAT_TOLERANCE);
    splat_cloud_free(&cloud);
    thread_pool_destroy(threads);
    free(output.bytes);
}

static void reads_signed_and_unsigned_integers(void **state)
{
    (void)state;
    static const char file[] =
        "ply\nformat binary_big_endian 1.0\nelement vertex 1\nproperty char x\n"
        "property short y\nproperty int z\n" RGB(ushort) "end_header\n"
                                                         "\xfe\xfe\xff\xff\xff\xff\xfd\xff\xff\x00\x00\x80\x00";
    assert_only_splat(scratch_file("integers.ply", file, sizeof file - 1),
                      (splat_sample){{-2, -257, -3}, {0.01, 0.01, 0.01}, {1}, 1, {{1.7725, -1.7725, 0}}});
}

static void reads_other_trainers(void **state)
{
    (void)state;
    assert_only_splat(ascii_file(1, POSITION COLOR FLOAT(opacity) DISC, "1 2 3 .5 0 -.5 0 0 1 0 0 0 2"),
                      (splat_sample){{1, 2, 3}, {1, M_E, 0}, {0, 0, 0, 1}, 0.5, {{0.5, 0, -0.5}}});
    assert_only_splat(ascii_file(1, POSITION RGB(uchar) FLOAT(opacity) DISC, "1 2 3 255 0 51 0 0 0 1 0 0 0"),
                      (splat_sample){{1, 2, 3}, {1, 1, 0}, {1}, 0.5, {{1.7725, -1.7725, -1.0635}}});
    const char *const floats[] = {"1 2 3 255 0 51 0 0 0 1 0 0 0", "1 2 3 1 0 .2 0 0 0 1 0 0 0"};
    for (int index = 0; index < 2; index++)
        assert_only_splat(ascii_file(1, POSITION RGB(float) FLOAT(opacity) DISC, floats[index]),
                          (splat_sample){{1, 2, 3}, {1, 1, 0}, {1}, 0.5, {{1.7725, -1.7725, -1.0635}}});
    assert_only_splat(ascii_file(1, FLOAT(opacity_linear) GAUSSIAN, "0.25 1 2 3 0 0 0 9 0 0 0 1 0 0 0"),
                      (splat_sample){{1, 2, 3}, {1, 1, 1}, {1}, 0.25});
    assert_only_splat(ascii_file(1, FLOAT(opacity_linear) POSITION COLOR DISC, "\n1.5\t1 2\n\n 3 0 0 0 0 0 1 0 0 0"),
                      (splat_sample){{1, 2, 3}, {1, 1, 0}, {1}, 1});
}

static void drops_only_what_cannot_be_drawn(void **state)
{
    (void)state;
    test_path path = ascii_file(11, GAUSSIAN,
                                "nan 0 0  0 0 0  0  0 0 0  1 0 0 0\n"
                                "1 0 0  0 0 0  inf  -inf 0 0  1e-30 0 0 0\n"
                                "0 -inf 0  0 0 0  0  0 0 0  1 0 0 0\n"
                                "0 0 0  0 0 NaN  0  0 0 0  1 0 0 0\n"
                                "0 0 0  0 0 0  -nan(ind)  0 0 0  1 0 0 0\n"
                                "2 0 0  1e9 -Infinity 0  -inf  0 0 0  0 1e30 0 0\n"
                                "0 0 0  0 0 0  0  0 inf 0  1 0 0 0\n"
                                "0 0 0  0 0 0  0  0 0 100  1 0 0 0\n"
                                "0 0 0  0 0 0  0  0 0 0  0 0 0 0\n"
                                "0 0 0  0 0 0  0  0 0 0  1 1.#INF00 0 0\n"
                                "3 0 0  0 0 1  0  0 0 0  1 0 0 0\n");
    const splat_sample kept[] = {{{1}, {1, 1, 0}, {1}, 1},
                                 {{2}, {1, 1, 1}, {0, 1}, 0, {{PLAIT_HALF_MAX, -PLAIT_HALF_MAX}}},
                                 {{3}, {1, 1, 1}, {1}, 0.5, {{0, 0, 1}}}};
    static const char *const instruction_sets[] = {"none", "baseline", "avx2", "avx512"};
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        setenv("PLAIT_SIMD", instruction_sets[set], true);
        splat_cloud cloud = read_splats(path);
        assert_int_equal(cloud.count, 3);
        assert_int_equal(cloud.dropped, 8);
        for (size_t index = 0; index < 3; index++)
            assert_splat(&cloud, index, &kept[index], FLOAT_TOLERANCE);
        splat_cloud_free(&cloud);
    }
    unsetenv("PLAIT_SIMD");
}

static void heeds_comments(void **state)
{
    (void)state;
    static const struct {
        const char *comment;
        plait_up up;
        float variance;
    } cases[] = {
        {"antialiased_by_hand 1", PLAIT_UP_MINUS_Y, 0},
        {"Vertical Axis: z", PLAIT_UP_PLUS_Z, 0},
        {"Vertical axis: y", PLAIT_UP_MINUS_Y, 0},
        {"Vertical axis: 0.1 0.99 -0.1", PLAIT_UP_PLUS_Y, 0},
        {"Vertical axis: 0 -0.3 0.9", PLAIT_UP_PLUS_Z, 0},
        {"SplatRenderMode: mip", PLAIT_UP_MINUS_Y, 0.1f},
        {"postshot.anti_aliasing=1", PLAIT_UP_MINUS_Y, 0.3f},
        {"ANTIALIASED 1", PLAIT_UP_MINUS_Y, 0.3f},
        {"antialiased 1\ncomment SplatRenderMode: default", PLAIT_UP_MINUS_Y, 0},
    };
    for (int index = 0; index < COUNT_OF(cases); index++) {
        splat_cloud cloud = read_splats(
            splat_ply_file((ply_style){.count = 1, .comment = cases[index].comment, .windows_lines = true}));
        assert_int_equal(cloud.up, cases[index].up);
        assert_near(cloud.antialias_variance, cases[index].variance, 0);
        splat_cloud_free(&cloud);
    }
}

static void sizes_dots_by_their_spacing(void **state)
{
    (void)state;
    for (double spacing = 0.001; spacing < 100; spacing *= 200) {
        written body;
        start_writing(&body);
        /* Neither a far stray nor a copy of every point may change the size. */
        fputs("1e6 1e6 1e6\n", body.stream);
        for (int index = 0; index < 1800; index++)
            fprintf(body.stream, "%g 0 %g\n", index % 30 * spacing, index / 30 % 30 * spacing);
        fclose(body.stream);
        splat_cloud cloud = read_splats(ascii_file(1801, POSITION, body.bytes));
        assert_true(cloud.points);
        splat_sample dot = {{0}, {spacing / 2, spacing / 2, spacing / 2}, {1}, 1};
        assert_splat(&cloud, 1, &dot, (splat_tolerance){.scale = 1e-3});
        splat_cloud_free(&cloud);
        free(body.bytes);
    }
}

static void tells_splat_files_from_others(void **state)
{
    (void)state;
    test_path mesh = ascii_file(3, POSITION "element face 1\nproperty list uchar int vertex_indices\n",
                                "0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n");
    assert_false(splat_file_accepts(mesh.text));
    assert_refused(mesh, "mesh");
    static const char *const accepted[] = {"absent.ply", "a.SPZ", "a.splat", "a.sog", "a/meta.json", "lod-meta.json"};
    for (int index = 0; index < COUNT_OF(accepted); index++)
        assert_true(splat_file_accepts(accepted[index]));
    static const char *const others[] = {"scene.json", "mymeta.json", "a.obj", "absent.zip", ""};
    for (int index = 0; index < COUNT_OF(others); index++)
        assert_false(splat_file_accepts(others[index]));
}

static void names_the_cause_of_a_refusal(void **state)
{
    (void)state;
    assert_refused(scratch_path("absent.ply"), "can't open");
    assert_refused(text_file("bad.ply", ""), "empty");
    assert_refused(text_file("bad.ply", "<html>\n"), "not a PLY");
    assert_refused(text_file("bad.ply", "ply\nformat ascii 1.0\nelem"), "cut off");
    assert_refused(text_file("bad.ply", "ply\rformat ascii 1.0\rend_header\r"), "CR alone");
    assert_refused(text_file("bad.ply", "ply\nelement vertex 0\nend_header\n"), "\"format\"");
    assert_refused(text_file("bad.ply", "ply\nformat ascii 1.0\nend_header\n"), "no \"vertex\"");
    assert_refused(text_file("bad.ply", "ply\nformat ascii 1.0\nelement vertex -1\n"), "line 3: the count");
    assert_refused(text_file("bad.ply", "ply\nproperty float x\n"), "before any element");
    assert_refused(text_file("bad.ply", "ply\nformat binary_little_endian 1.0\nelement vertex 400000000\n" POSITION
                                        "end_header\n123456789012"),
                   "400000000 \"vertex\" records and has room for only 1");
    assert_refused(ascii_file(SIZE_MAX, POSITION, "1 2 3"), "room for only 1");
    assert_refused(ascii_file(2, POSITION, "1.000 2.000 3.000\n4.000"), "cut off");
    assert_refused(ascii_file(2, POSITION, "1 2 3 0\n4 5 6 0\n"), "more values");
    assert_refused(ascii_file(2, POSITION, "1 2 3\n4 5,5 6\n"), "record 2 holds \"5,5\"");
    assert_refused(ascii_file(1, POSITION "property list int int l\n", "1 2 3 -1"), "impossible length");
    assert_refused(ascii_file(0, "property flot x\n", ""), "did you mean \"float\"");
    assert_refused(ascii_file(0, POSITION COLOR DISC, ""), "lacks the property \"opacity\"");
    assert_refused(ascii_file(0, GAUSSIAN FLOAT(f_rest_0), ""), "1 f_rest");
}

static void survives_damage(void **state)
{
    (void)state;
    for (ply_style style = {.count = 20, .degree = 1}; style.encoding <= WRITE_ASCII; style.encoding++)
        for (int variant = 0; variant < 2; variant++) {
            style.lists = style.extra_elements = variant;
            test_path path = splat_ply_file(style);
            /* Text that loses the end of its last number is still valid. */
            assert_survives_damage(path, path, style.encoding == WRITE_ASCII ? 16 : 0);
        }
}

static void parses_numbers_like_the_c_library(void **state)
{
    (void)state;
    static const char *const formats[] = {"%.9g", "%.17g", "%+.3E", "%f", "%.60f"};
    uint64_t seed = 5;
    for (int trial = 0; trial < 20000; trial++) {
        char text[128];
        snprintf(text, sizeof text, formats[trial % COUNT_OF(formats)], plait_bits_float(random_bits(&seed)));
        double value;
        double expected = strtod(text, NULL);
        assert_ptr_equal(decimal_parse(text, &value), text + strlen(text));
        if (isfinite(expected))
            assert_near(value, expected, 1e-15 * fabs(expected));
        else
            assert_int_equal(fpclassify(value), fpclassify(expected));
    }
    static const char *const others[] = {"", "-", ".", "e5", "1e", "1e+", "--1", "in"};
    for (int index = 0; index < COUNT_OF(others); index++)
        assert_null(decimal_parse(others[index], &(double){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_layout),
        cmocka_unit_test(reads_counts_around_a_batch),
        cmocka_unit_test(reads_from_memory),
        cmocka_unit_test(reads_signed_and_unsigned_integers),
        cmocka_unit_test(reads_other_trainers),
        cmocka_unit_test(drops_only_what_cannot_be_drawn),
        cmocka_unit_test(heeds_comments),
        cmocka_unit_test(sizes_dots_by_their_spacing),
        cmocka_unit_test(tells_splat_files_from_others),
        cmocka_unit_test(names_the_cause_of_a_refusal),
        cmocka_unit_test(survives_damage),
        cmocka_unit_test(parses_numbers_like_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
