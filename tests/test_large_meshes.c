/* Files and lists that are long enough for threads to share them. */
#include "support/splat_samples.h"

#include "base/radix_sort.h"
#include "base/thread_pool.h"
#include "formats/mesh_model.h"

enum {
    FACES = 40000,
    THREADS = 2,
};

static bool try_model(test_path path, mesh_model *model, plait_error *error)
{
    plait_threads *threads = thread_pool_create(THREADS, error);
    bool done = mesh_file_read(path.text, threads, model, error);
    thread_pool_destroy(threads);
    return done;
}

/* Triangle n joins the points n, n + 1 and n + 2 of a zigzag. */
static mesh_model read_zigzag(test_path path, int face_count)
{
    plait_error error;
    mesh_model model;
    assert_ok(try_model(path, &model, &error), error);
    assert_int_equal(model.indices.count, 3 * face_count);
    for (int index = 0; index < 3 * face_count; index++) {
        const float *xyz = model.positions.items[model.indices.items[index]].xyz;
        int point = index / 3 + index % 3;
        assert_true(xyz[0] == (float)point && xyz[1] == (float)(point % 2));
    }
    return model;
}

static test_path zigzag_obj(const char *end, const char *last_line)
{
    written file;
    start_writing(&file);
    /* The comment is longer than what a thread takes at once. */
    fprintf(file.stream, "\xef\xbb\xbfv 0 0 0%sv 1 1 0 #%200000s%s", end, "x", end);
    for (int face = 0; face < FACES; face++)
        fprintf(file.stream, "v %d \\%s%d 0%sf %d \\%s-2 -1%s", face + 2, end, face % 2, end, face + 1, end, end);
    fputs(last_line, file.stream);
    return finish_writing(&file, "zigzag.obj");
}

static void an_obj_is_cut_only_between_its_lines(void **state)
{
    (void)state;
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    for (int index = 0; index < COUNT_OF(ends); index++) {
        mesh_model model = read_zigzag(zigzag_obj(ends[index], ""), FACES);
        assert_int_equal(model.positions.count, FACES + 2);
        mesh_model_free(&model);
        plait_error error;
        assert_false(try_model(zigzag_obj(ends[index], "f 1 2 99999999999999999999"), &model, &error));
        assert_contains(error.message, "line 80003: index 9223372036854775807 is out of range");
    }
}

static void corners_that_share_a_position_stay_apart(void **state)
{
    (void)state;
    written file;
    start_writing(&file);
    fputs("v 0 0 0\nv 1 0 0\nv 0 1 0\n", file.stream);
    for (int face = 0; face < FACES; face++)
        fprintf(file.stream, "vt %d\nf 1/%d 2 3\n", face, face / 2 + 1);
    plait_error error;
    mesh_model model;
    assert_ok(try_model(finish_writing(&file, "apex.obj"), &model, &error), error);
    assert_int_equal(model.vertices.count, FACES / 2 + 2);
    for (size_t face = 0; face < FACES; face++)
        assert_int_equal(model.vertices.items[model.indices.items[3 * face]].uv[0][0], face / 2);
    mesh_model_free(&model);
}

static void ply_faces_keep_their_order(void **state)
{
    (void)state;
    const int count = 4 * FACES;
    for (int colored = 0; colored < 2; colored++) {
        written file;
        start_writing(&file);
        fprintf(file.stream,
                "ply\nformat binary_little_endian 1.0\nelement vertex %d\nproperty int x\nproperty uchar y\n"
                "property uchar z\nelement face %d\nproperty list uchar int vertex_indices\n%send_header\n",
                count + 2, count, colored ? "property uchar red\nproperty uchar green\nproperty uchar blue\n" : "");
        for (uint64_t point = 0; point < (uint64_t)count + 2; point++)
            put_little_endian(file.stream, point | point % 2 << 32, 6);
        for (uint64_t face = 0; face < (uint64_t)count; face++) {
            put_little_endian(file.stream, 3 | face << 8, 5);
            put_little_endian(file.stream, (face + 1) | (face + 2) << 32, 8);
            put_little_endian(file.stream, face % 2 * 255, 3 * colored);
        }
        mesh_model model = read_zigzag(finish_writing(&file, "zigzag.ply"), count);
        for (int face = 0; colored && face < count; face++)
            assert_int_equal(model.vertices.items[model.indices.items[3 * face]].color[0], face % 2 * UINT16_MAX);
        mesh_model_free(&model);
    }
}

static void threads_sort_stably(void **state)
{
    (void)state;
    const uint32_t count = 100001;
    sort_pair *pairs = calloc(3 * (size_t)count, sizeof *pairs);
    sort_pair *given = pairs + 2 * (size_t)count;
    uint64_t seed = 1;
    for (uint32_t index = 0; index < count; index++)
        given[index] = pairs[index] = (sort_pair){random_bits(&seed) & 0xf3070381u, index};
    plait_threads *threads = thread_pool_create(THREADS, NULL);
    radix_sort_parallel(pairs, pairs + count, count, threads);
    thread_pool_destroy(threads);
    for (const sort_pair *next = pairs + 1; next < pairs + count; next++) {
        assert_int_equal(next->key, given[next->value].key);
        assert_true(next[-1].key < next->key || (next[-1].key == next->key && next[-1].value < next->value));
    }
    free(pairs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_obj_is_cut_only_between_its_lines),
        cmocka_unit_test(corners_that_share_a_position_stay_apart),
        cmocka_unit_test(ply_faces_keep_their_order),
        cmocka_unit_test(threads_sort_stably),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
