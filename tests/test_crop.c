/* Crops of the renderers that cut triangles. */
#include "support/crowd_scenes.h"
#include "support/ray_scenes.h"

/* From below and aside, so that the box around what is kept hides little of the rest. */
static test_picture draw_above(plait_scene *scene, const char *devices, float height, float far)
{
    plait_error error;
    plait_view view;
    aim(scene, (plait_camera_desc){.position = {2, -2, 3}, .fov_y = 50}, 96, 96, 1, &view);
    assert_ok(plait_scene_crop(scene, 0, &(plait_box){{-far, height, -far}, {far, far, far}}, &error), error);
    return draw_scene(scene, devices, &view, 0.0);
}

static void distant_sides_do_not_move_a_near_one(void **state)
{
    const char *devices = device_under_test(state);
    const float distances[] = {1e8f, 3e38f, INFINITY};
    const test_path ball = soup_obj("ball.obj", closed_soup(4, 1.0f), "Kd 0.8 0.5 0.2");
    plait_scene *scenes[] = {mesh_scene(ball, PLAIN_OPTIONS), traced_scene(ball, "{\"first_hits\": \"rays\"}"),
                             crowd_scene(NULL, "'count':4")};
    for (int kind = 0; kind < COUNT_OF(scenes); kind++) {
        const float height = kind < 2 ? -0.3f : 0.6f;
        for (int index = 0; index < COUNT_OF(distances); index++)
            assert_alike(draw_above(scenes[kind], devices, height, distances[index]),
                         draw_above(scenes[kind], devices, height, 3.0f), 40.0);
        plait_scene_destroy(scenes[kind]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(distant_sides_do_not_move_a_near_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
