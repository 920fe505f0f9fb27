/* Moving through a scene, and moving it, with a headset's controllers. */
#include "support/testing.h"
#include "viewer/rig.h"

typedef struct fixture {
    plait_scene *scene;
    rig body;
    room_pose head;
    hand hands[2];
} fixture;

static void assert_point(const float point[3], float x, float y, float z)
{
    assert_float_equal(point[0], x, 1e-4f);
    assert_float_equal(point[1], y, 1e-4f);
    assert_float_equal(point[2], z, 1e-4f);
}

/* The camera stands at (5, 0, 0) and faces +X. The user is under a sky, with one tree ahead and another behind it. */
static int set_up(void **state)
{
    static fixture made;
    made = (fixture){.scene = plait_scene_create(NULL, NULL), .head = {{0, 0, 0, 1}, {0.5f, 1.6f, 0}}};
    plait_element_desc shapes[] = {
        {.renderer = "shape", .options = "{\"shape\": \"sky\"}", .placement.position = {0, -9, 0}},
        {.renderer = "shape", .options = "{\"shape\": \"tree\"}", .placement.position = {19, 0, 0}},
        {.renderer = "shape", .options = "{\"shape\": \"tree\"}", .placement.position = {11, 0, 0}}};
    for (int index = 0; index < 3; index++)
        assert_int_equal(plait_scene_add(made.scene, &shapes[index], NULL), index);
    assert_true(plait_scene_set_camera(made.scene, &(plait_camera_desc){{5, 2, 0}, {9, 1, 0}}, NULL));
    plait_rig_reset(&made.body, made.scene);
    for (int side = 0; side < 2; side++)
        made.hands[side] = (hand){.tracked = true, .pose = {{0, 0, 0, 1}, {side ? 0.2f : -0.2f, 1.5f, 0}}};
    *state = &made;
    return 0;
}

static int tear_down(void **state)
{
    plait_scene_destroy(((fixture *)*state)->scene);
    return 0;
}

static bool step(fixture *self)
{
    return plait_rig_steer(&self->body, self->scene, &self->head, self->hands, 1.0f);
}

static void test_the_stick_walks_level_where_the_head_faces(void **state)
{
    fixture *self = *state;
    assert_point(rig_in_world(&self->body, self->head).position, 5.0f, 1.6f, 0.5f);
    self->head.rotation[0] = -0.5f;
    self->hands[0].stick[1] = 0.15f;
    step(self);
    self->hands[0].stick[1] = 1.0f;
    step(self);
    assert_point(rig_in_world(&self->body, self->head).position, 6.5f, 1.6f, 0.5f);
}

static void test_each_push_turns_one_step_about_the_head(void **state)
{
    fixture *self = *state;
    const float pushes[] = {1.0f, 1.0f, 0.5f, 1.0f, 0.0f, 0.9f, 0.1f, 0.8f};
    for (int index = 0; index < 8; index++) {
        self->hands[1].stick[0] = pushes[index];
        step(self);
    }
    float ahead[3];
    room_pose head = rig_in_world(&self->body, self->head);
    turn_vector(head.rotation, (float[]){0.0f, 0.0f, -1.0f}, ahead);
    assert_point(head.position, 5.0f, 1.6f, 0.5f);
    assert_point(ahead, 0.0f, 0.0f, 1.0f);
}

static void test_a_grip_carries_the_nearest_element_until_it_opens(void **state)
{
    fixture *self = *state;
    self->hands[1].grips = true;
    assert_false(step(self));
    self->hands[1].pose.position[1] += 1.0f;
    turn_about_y(GLM_PI_2f, self->hands[1].pose.rotation);
    assert_true(step(self));
    self->hands[1].grips = false;
    self->hands[1].pose.position[1] += 1.0f;
    assert_false(step(self));
    plait_element_info info;
    assert_true(plait_scene_element(self->scene, 2, &info, NULL));
    assert_point(info.placement.position, 4.8f, 1.0f, -5.8f);
    assert_float_equal(info.placement.rotation[1] * info.placement.rotation[3], 0.5f, 1e-4f);
}

static void test_two_grips_scale_the_world_between_them(void **state)
{
    fixture *self = *state;
    self->hands[0].grips = self->hands[1].grips = true;
    step(self);
    self->hands[1].pose.position[0] += 0.4f;
    assert_false(step(self));
    assert_float_equal(self->body.to_world.scale, 0.5f, 1e-5f);
    assert_point(rig_in_world(&self->body, self->hands[0].pose).position, 5.0f, 1.5f, -0.2f);
    assert_point(rig_in_world(&self->body, self->hands[1].pose).position, 5.0f, 1.5f, 0.2f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_the_stick_walks_level_where_the_head_faces, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_each_push_turns_one_step_about_the_head, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_grip_carries_the_nearest_element_until_it_opens, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_two_grips_scale_the_world_between_them, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
