/* From trackers' poses to where a rig's bones end up. */
#include "support/gltf_writer.h"

#include "base/clock.h"
#include "base/rigid.h"
#include "base/thread_pool.h"
#include "remote/osc.h"
#include "remote/udp.h"
#include "renderers/avatar/avatar_input.h"
#include "renderers/avatar/avatar_readers.h"

#include <netinet/in.h>

static void rigs_names_find_their_roles(void **state)
{
    (void)state;
    static const char *const alike[][4] = {
        {"Hips", "mixamorig:Hips", "hip", "J_Bip_C_Hips"},
        {"LeftUpperArm", "Avatar_LeftArm", "lShldrBend", "upper_arm.L"},
        {"RightLowerLeg", "mixamorig1:RightLeg", "rShin", "J_Bip_R_LowerLeg"},
        {"RightLittleDistal", "RightHandPinky3", "rPinky3", "J_Bip_R_Little3"},
        {"LeftLowerArm", "LeftForeArm", "LowerArm.L", "lForearmBend"},
    };
    for (int row = 0; row < COUNT_OF(alike); row++)
        for (int column = 0; column < 4; column++) {
            assert_in_range(humanoid_role_named(alike[row][column]), 0, HUMANOID_ROLES - 1);
            assert_int_equal(humanoid_role_named(alike[row][column]), humanoid_role_named(alike[row][0]));
            assert_true(row == 0 || humanoid_role_named(alike[row][column]) != humanoid_role_named(alike[row - 1][0]));
        }
    assert_int_equal(humanoid_role_named("LeftHand") + 1, humanoid_role_named("RightHand"));
    static const char *const others[] = {"", "L", "Arm", "LeftHead", "Head_end", "lShldrTwist", "t\xc3\xaate"};
    for (int index = 0; index < COUNT_OF(others); index++)
        assert_int_equal(humanoid_role_named(others[index]), -1);
}

typedef struct person {
    avatar_model model;
    avatar_puppet puppet;
    avatar_posing posing;
} person;

/* In centimetres under a scaled root, with its bones' axes turned, and its left arm hanging at 45 degrees. */
static void open_person(person *self)
{
    static const float triangle[] = {0, 0, 0, 1, 0, 0, 0, 1, 0};
    test_path path =
        scratch_model("person.glb",
                      "'meshes':[{'primitives':[{'attributes':{'POSITION':0}}]}],'nodes':["
                      "{'scale':[0.01,0.01,0.01],'children':[1]},"
                      "{'name':'Hips','translation':[0,100,0],'children':[2,5,8]},"
                      "{'name':'Neck','translation':[0,50,0],'rotation':[0,0.7071068,0,0.7071068],'children':[3]},"
                      "{'name':'Head','translation':[0,10,0],'children':[4]},{'mesh':0},"
                      "{'name':'LeftArm','translation':[20,40,0],'rotation':[0,0,-0.9238795,0.3826834],'children':[6]},"
                      "{'name':'LeftForeArm','translation':[0,30,0],'children':[7]},{'name':'LeftHand','translation':["
                      "0,25,0],'mesh':0},"
                      "{'name':'RightArm','translation':[-20,40,0],'children':[9]},"
                      "{'name':'RightForeArm','translation':[-30,0,0],'children':[10]},{'name':'RightHand','"
                      "translation':[-25,0,0],'mesh':0}]",
                      (test_accessor[]){{"VEC3", 3, triangle}, {0}});
    plait_error error;
    *self = (person){0};
    plait_threads *threads = thread_pool_create(1, &error);
    assert_ok(threads && avatar_make(path.text, 100, false, threads, &self->model, &error) &&
                  avatar_puppet_create(&self->puppet, &self->model.rig, &error) &&
                  avatar_posing_create(&self->model.rig, &self->posing, &error),
              error);
    thread_pool_destroy(threads);
}

static void close_person(person *self)
{
    avatar_posing_free(&self->posing);
    avatar_puppet_free(&self->puppet);
    avatar_model_free(&self->model);
}

/* Through the signals, as a call would. `own` is in the bone's axes. */
static void assert_point_at(person *self, const char *bone, vector3 own, vector3 wanted)
{
    float signals[128];
    mesh_matrix joints[8];
    avatar_puppet_signals(&self->puppet, signals);
    avatar_pose_joints(&self->model.rig, signals, self->posing, joints);
    const mesh_matrix node = self->posing.nodes[avatar_find_bone(&self->model.rig, bone)];
    vector3 found = vector_move(node.rows, own);
    if (vector_length(vector_subtract(found, wanted)) > 1e-3f)
        fail_msg("%s is at (%g, %g, %g), not (%g, %g, %g)", bone, found.x, found.y, found.z, wanted.x, wanted.y,
                 wanted.z);
}

static const vector3 origin = {0.0f, 0.0f, 0.0f};

static void bones_turn_from_a_t_pose(void **state)
{
    (void)state;
    person self;
    open_person(&self);
    const float diagonal = 0.55f * sqrtf(0.5f);
    assert_point_at(&self, "LeftHand", origin, vector_make(0.2f + diagonal, 1.4f - diagonal, 0.0f));
    puppet_pose pose = {true, .rotation = {0.0f, 0.0f, 0.0f, 1.0f}};
    avatar_puppet_set_bone(&self.puppet, humanoid_role_named("LeftUpperArm"), pose);
    assert_point_at(&self, "LeftHand", origin, vector_make(0.75f, 1.4f, 0.0f));
    turn_about_y(-GLM_PI_2f, pose.rotation);
    avatar_puppet_set_bone(&self.puppet, humanoid_role_named("LeftLowerArm"), pose);
    assert_point_at(&self, "LeftHand", origin, vector_make(0.5f, 1.4f, 0.25f));
    self.puppet.root = (puppet_pose){true, {1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f, 0.0f}};
    assert_point_at(&self, "LeftHand", origin, vector_make(0.5f, 1.4f, -0.25f));
    close_person(&self);
}

static void the_eyes_and_the_hands_follow_a_headset_all_the_way_round(void **state)
{
    (void)state;
    person self;
    open_person(&self);
    for (int step = 0; step < 40; step++) {
        similarity room = {.to = {0.1f * (float)step, -0.2f, 1.0f}, .scale = 1.0f};
        turn_about_y(0.2f * (float)step, room.turn);
        const float places[PUPPET_DEVICES][3] = {{0.3f, 1.3f, 0.25f}, {-0.1f, 1.5f, 0.3f}, {0.0f, 1.66f, 0.08f}};
        puppet_pose poses[PUPPET_DEVICES];
        for (int device = 0; device < PUPPET_DEVICES; device++) {
            poses[device].known = true;
            similarity_point(&room, places[device], poses[device].position);
            memcpy(poses[device].rotation, room.turn, sizeof room.turn);
            avatar_puppet_set_device(&self.puppet, device, poses[device]);
        }
        assert_point_at(&self, "Head", vector_make(-8.0f, 6.0f, 0.0f), vector_load(poses[PUPPET_HEADSET].position));
        assert_point_at(&self, "LeftHand", origin, vector_load(poses[PUPPET_LEFT_HAND].position));
        assert_point_at(&self, "RightHand", origin, vector_load(poses[PUPPET_RIGHT_HAND].position));
        float ahead[3];
        similarity_point(&room, (float[]){0.3f, 1.3f, 0.35f}, ahead);
        assert_point_at(&self, "LeftHand", vector_make(0.0f, 10.0f, 0.0f), vector_load(ahead));
        similarity_point(&room, (float[]){-0.1f, 1.55f, 0.4f}, ahead);
        assert_point_at(&self, "RightHand", vector_make(-10.0f, 0.0f, 5.0f), vector_load(ahead));
    }
    close_person(&self);
}

static _Thread_local int allocation_count;

/* Sanitizers bring their own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
void *__libc_malloc(size_t bytes);
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

__attribute__((visibility("default"))) void *malloc(size_t bytes)
{
    allocation_count++;
    return __libc_malloc(bytes);
}
#endif

static void free_port(char text[8])
{
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(bind(descriptor, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(getsockname(descriptor, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    snprintf(text, 8, "%d", ntohs(own.sin_port));
    udp_close(descriptor);
}

static void poses_travel_without_allocating(void **state)
{
    (void)state;
    person self;
    open_person(&self);
    char port[8];
    free_port(port);
    plait_error error;
    udp_address address;
    bool changed = false;
    avatar_input *input = avatar_input_create(port, NULL, &self.model.rig, &error);
    assert_ok(input && avatar_input_read(input, 0.0, &changed, &error) && udp_parse(port, false, &address, &error),
              error);
    int sender = udp_connect(&address, &error);
    const osc_message head = {"/VMC/Ext/Hmd/Pos", "head", {0.0f, 1.5f, 0.0f, 0.0f, 0.6f, 0.0f, 0.8f}, 7};
    uint8_t bytes[128];
    assert_int_equal(osc_write_bundle(&head, 1, bytes, 80), 0);

    allocation_count = 0;
    udp_send(sender, bytes, osc_write_bundle(&head, 1, bytes, sizeof bytes), NULL);
    assert_ok(avatar_input_read(input, clock_ms() + 60e3, &changed, &error), error);
    assert_int_equal(allocation_count, 0);
    assert_true(changed);
    udp_close(sender);
    avatar_input_destroy(input);
    close_person(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rigs_names_find_their_roles),
        cmocka_unit_test(bones_turn_from_a_t_pose),
        cmocka_unit_test(the_eyes_and_the_hands_follow_a_headset_all_the_way_round),
        cmocka_unit_test(poses_travel_without_allocating),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
