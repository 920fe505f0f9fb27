/* Tensors and reloaded plug-ins from C. tests/python goes further, but can't run under the sanitizers. */
#include "support/waiting.h"

#include "base/file.h"
#include "base/own_library.h"

#include <plait/tensors.h>

#include <dlpack/dlpack.h>

enum {
    WIDTH = 37,
    HEIGHT = 21,
};

static DLManagedTensor host_floats(float *data, int dimensions, int64_t *shape)
{
    return (DLManagedTensor){{data, {kDLCPU, 0}, dimensions, {kDLFloat, 32, 1}, shape}};
}

static plait_pixel middle_pixel(plait_scene *scene, plait_engine *engine)
{
    static plait_pixel pixels[HEIGHT][WIDTH];
    plait_error error;
    plait_view view;
    plait_frame frame;
    assert_ok(plait_scene_set_camera(scene, &(plait_camera_desc){.position = {0, 0, 2}}, &error), error);
    plait_scene_views(scene, WIDTH, HEIGHT, 1, &view);
    assert_ok(plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, &error), error);
    assert_ok(plait_frame_read(&frame, (float *)pixels, &error), error);
    return pixels[HEIGHT / 2][WIDTH / 2];
}

typedef struct stage {
    plait_scene *scene;
    plait_engine *engine;
} stage;

static int open_stage(void **state)
{
    static stage own;
    own.scene = plait_scene_create(&(plait_scene_desc){.plugins = true}, NULL);
    /* Evenly, so that the same devices draw every frame: one that draws has first let go of what was retired. */
    plait_engine_desc desc = {.scene = own.scene, .devices = "cpu/2", .split = "even", .format = PLAIT_FORMAT_FLOAT};
    own.engine = plait_engine_create(&desc, NULL);
    *state = &own;
    return !own.engine;
}

static int close_stage(void **state)
{
    stage *own = *state;
    plait_engine_destroy(own->engine);
    plait_scene_destroy(own->scene);
    return 0;
}

static bool draw_tensor(void *user, const plait_tensor_view *view, plait_tensors *result, plait_error *error)
{
    (void)view, (void)error;
    result->color = user;
    return true;
}

static void a_small_picture_is_stretched_over_the_view(void **state)
{
    stage *own = *state;
    static float planes[5][2][3] = {
        [0] = {{0, 0.2f, 0.4f}, {0.2f, 0.4f, 0.6f}}, [3] = {{1, 1, 1}, {1, 1, 1}}, [4] = {{3, 3, 3}, {3, 3, 3}}};
    static int64_t shape[] = {1, 5, 6};
    static DLManagedTensor picture;
    picture = host_floats(&planes[0][0][0], 3, shape);
    plait_tensor_renderer renderer = {
        .name = "tiny", .fixed_size = {3, 2}, .channels_first = true, .user = &picture, .draw = draw_tensor};
    plait_error error;
    assert_ok(plait_scene_add_tensor_renderer(own->scene, &renderer, &error), error);
    assert_false(plait_scene_add_tensor_renderer(own->scene, &renderer, &error));
    assert_contains(error.message, "already has");
    assert_ok(plait_scene_add(own->scene, &(plait_element_desc){.renderer = "tiny"}, &error) == 0, error);
    plait_pixel pixel = middle_pixel(own->scene, own->engine);
    assert_near(pixel.red, 0.3, 1e-5);
    assert_near(pixel.depth, 3, 1e-5);
}

static void splats_grow_and_vanish(void **state)
{
    open_stage(state);
    stage own = *(stage *)*state;
    plait_error error;
    plait_splats *splats = plait_splats_create(&error);
    assert_ok(plait_scene_add_splats(own.scene, "live", splats, &error), error);
    assert_ok(plait_scene_add(own.scene, &(plait_element_desc){.renderer = "live"}, &error) == 0, error);
    assert_near(middle_pixel(own.scene, own.engine).alpha, 0, 0);

    static float zeros[300 * 3];
    static float values[300 * 4];
    for (int index = 0; index < COUNT_OF(values); index++)
        values[index] = 0.25f;
    const int counts[] = {1, 300, 0, 2};
    for (int step = 0; step < COUNT_OF(counts); step++) {
        DLManagedTensor means = host_floats(zeros, 2, (int64_t[]){counts[step], 3});
        DLManagedTensor triples = host_floats(values, 2, (int64_t[]){counts[step], 3});
        DLManagedTensor rotations = host_floats(values, 2, (int64_t[]){counts[step], 4});
        DLManagedTensor opacities = host_floats(values, 1, (int64_t[]){counts[step]});
        plait_splat_tensors tensors = {&means, &rotations, &triples, &opacities, .colors = &triples};
        assert_ok(plait_splats_update(splats, &tensors, &error), error);
        assert_near(middle_pixel(own.scene, own.engine).alpha, 1 - pow(0.75, counts[step]), 0.003);
    }

    assert_false(plait_scene_remove_renderer(own.scene, "live", &error));
    assert_contains(error.message, "still has an element");
    assert_ok(plait_scene_remove(own.scene, 0, &error), error);
    assert_near(middle_pixel(own.scene, own.engine).alpha, 0, 0);
    wait_until(plait_scene_remove_renderer(own.scene, "live", &error));
    plait_splats_destroy(splats);
    assert_near(middle_pixel(own.scene, own.engine).alpha, 0, 0);
    assert_int_equal(plait_scene_add(own.scene, &(plait_element_desc){.renderer = "live"}, &error), -1);
    assert_false(plait_scene_remove_renderer(own.scene, "live", &error));
    assert_false(plait_scene_remove_renderer(own.scene, "particles", &error));
    close_stage(state);
}

static void a_reloaded_plugin_keeps_its_elements(void **state)
{
    stage *own = *state;
    plait_error error;
    size_t size;
    char *built = path_beside_library("plugins/ball.so", &error);
    void *bytes = file_read_all(built, SIZE_MAX / 2, &size, &error);
    free(built);
    assert_ok(bytes, error);
    test_path path = scratch_file("ball.so", bytes, size);
    for (int index = 0; index < 2; index++)
        assert_ok(plait_scene_add_file(own->scene, path.text, &error), error);
    assert_near(middle_pixel(own->scene, own->engine).depth, 2, 1e-5);

    setenv("BALL_CLOSED", "no", 1);
    scratch_file("ball.so", bytes, size / 2);
    assert_int_equal(plait_scene_reload_plugins(own->scene, &error), -1);
    assert_near(middle_pixel(own->scene, own->engine).depth, 2, 1e-5);

    assert_string_equal(getenv("BALL_CLOSED"), "no");

    scratch_file("ball.so", bytes, size);
    free(bytes);
    assert_true(plait_scene_plugins_changed(own->scene));
    assert_int_equal(plait_scene_reload_plugins(own->scene, &error), 1);
    assert_false(plait_scene_plugins_changed(own->scene));
    assert_int_equal(plait_scene_reload_plugins(own->scene, &error), 0);
    assert_int_equal(plait_scene_element_count(own->scene), 2);
    assert_near(middle_pixel(own->scene, own->engine).depth, 2, 1e-5);
    assert_string_equal(getenv("BALL_CLOSED"), "yes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_small_picture_is_stretched_over_the_view, open_stage, close_stage),
        cmocka_unit_test(splats_grow_and_vanish),
        cmocka_unit_test_setup_teardown(a_reloaded_plugin_keeps_its_elements, open_stage, close_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
