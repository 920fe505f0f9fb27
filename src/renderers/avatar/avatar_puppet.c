#include "renderers/avatar/avatar_puppet.h"

#include "base/rigid.h"
#include "base/vector.h"

#include <stdlib.h>
#include <strings.h>

/* The head turns this far before the body follows. */
#define FREE_YAW 0.6f

/* VRM 0's and VRM 1's names, and the ARKit shapes that stand in where a rig has neither. */
static const struct preset {
    const char *names[2];
    const char *shapes[2];
    float weights[2];
} presets[PUPPET_PRESETS] = {
    {{"A", "aa"}, {"jawOpen", ""}, {0.7f}},
    {{"I", "ih"}, {"mouthStretchLeft", "mouthStretchRight"}, {0.6f, 0.6f}},
    {{"U", "ou"}, {"mouthPucker", ""}, {0.8f}},
    {{"E", "ee"}, {"mouthLowerDownLeft", "mouthLowerDownRight"}, {0.6f, 0.6f}},
    {{"O", "oh"}, {"mouthFunnel", "jawOpen"}, {0.7f, 0.3f}},
    {{"Blink", "blink"}, {"eyeBlinkLeft", "eyeBlinkRight"}, {1.0f, 1.0f}},
    {{"Blink_L", "blinkLeft"}, {"eyeBlinkLeft", ""}, {1.0f}},
    {{"Blink_R", "blinkRight"}, {"eyeBlinkRight", ""}, {1.0f}},
    {{"Joy", "happy"}, {"mouthSmileLeft", "mouthSmileRight"}, {1.0f, 1.0f}},
    {{"Angry", "angry"}, {"browDownLeft", "browDownRight"}, {1.0f, 1.0f}},
    {{"Sorrow", "sad"}, {"mouthFrownLeft", "mouthFrownRight"}, {1.0f, 1.0f}},
};

static const char *const angle_names[PUPPET_ANGLES] = {"HeadYaw",     "HeadPitch",     "HeadRoll",
                                                       "LeftEyeYaw",  "LeftEyePitch",  "LeftEyeRoll",
                                                       "RightEyeYaw", "RightEyePitch", "RightEyeRoll"};

static int bone_of(const avatar_puppet *self, humanoid_part part, int side)
{
    return self->bones[humanoid_role(part, side)];
}

static void world_turn(const avatar_puppet *self, int bone, float turn[4])
{
    memcpy(turn, GLM_QUAT_IDENTITY, 4 * sizeof(float));
    for (; bone != MESH_NONE; bone = self->rig->skeleton.nodes.items[bone].parent)
        turn_after(self->posing.placements[bone].rotation, turn, turn);
}

static void set_world_turn(avatar_puppet *self, int bone, const float turn[4])
{
    float parent[4];
    world_turn(self, self->rig->skeleton.nodes.items[bone].parent, parent);
    turn_back(parent, parent);
    turn_after(parent, turn, self->posing.placements[bone].rotation);
}

static vector3 world_position(const avatar_puppet *self, int bone)
{
    mesh_place_nodes(&self->rig->skeleton, self->posing.placements, self->posing.nodes);
    return vector_translation((const float(*)[4])self->posing.nodes[bone].rows);
}

static vector3 turned(const float turn[4], vector3 a)
{
    float result[3];
    turn_vector(turn, (float[]){a.x, a.y, a.z}, result);
    return vector_load(result);
}

/* Turns the bone the short way, until its child lies in that direction. */
static void aim(avatar_puppet *self, int bone, int child, vector3 direction)
{
    vec3 from;
    vec3 to;
    vector_store(vector_normalize(vector_subtract(world_position(self, child), world_position(self, bone))), from);
    vector_store(vector_normalize(direction), to);
    versor swing;
    float turn[4];
    glm_quat_from_vecs(from, to, swing);
    world_turn(self, bone, turn);
    turn_after(swing, turn, turn);
    set_world_turn(self, bone, turn);
}

/* The upper arm, the lower arm and the hand, if the rig has all three. */
static bool find_arm(const avatar_puppet *self, int side, int arm[3])
{
    for (int index = 0; index < 3; index++)
        arm[index] = bone_of(self, HUMANOID_UPPER_ARM + index, side);
    return arm[0] != MESH_NONE && arm[1] != MESH_NONE && arm[2] != MESH_NONE;
}

static void study_rig(avatar_puppet *self)
{
    const mesh_model *skeleton = &self->rig->skeleton;
    for (int role = 0; role < HUMANOID_ROLES; role++)
        self->bones[role] = MESH_NONE;
    for (int bone = (int)skeleton->nodes.count - 1; bone >= 0; bone--) {
        int role = humanoid_role_named(skeleton->nodes.items[bone].name);
        if (role >= 0)
            self->bones[role] = bone;
    }
    avatar_posing_reset(self->rig, self->posing);
    int eyes[2] = {bone_of(self, HUMANOID_EYE, 0), bone_of(self, HUMANOID_EYE, 1)};
    int head = bone_of(self, HUMANOID_HEAD, 0);
    bool has_eyes = eyes[0] != MESH_NONE && eyes[1] != MESH_NONE && head != MESH_NONE;
    vector_store(has_eyes
                     ? vector_subtract(vector_mix(world_position(self, eyes[0]), world_position(self, eyes[1]), 0.5f),
                                       world_position(self, head))
                     : vector_make(0.0f, 0.06f, 0.08f),
                 self->eye_offset);
    for (int side = 0, arm[3]; side < 2; side++)
        for (int index = 0; index < 2 && find_arm(self, side, arm); index++)
            aim(self, arm[index], arm[index + 1], vector_make(side ? -1.0f : 1.0f, 0.0f, 0.0f));
    for (size_t bone = 0; bone < skeleton->nodes.count; bone++) {
        self->spread[bone] = self->posing.placements[bone];
        world_turn(self, (int)bone, self->spread_turns[bone]);
    }
}

bool avatar_puppet_create(avatar_puppet *self, const avatar_rig *rig, plait_error *error)
{
    *self = (avatar_puppet){.rig = rig, .value_count = rig->shapes.count + PUPPET_PRESETS + PUPPET_ANGLES};
    self->spread = allocate(rig->skeleton.nodes.count + 1, sizeof *self->spread, error);
    self->spread_turns = allocate(rig->skeleton.nodes.count + 1, sizeof *self->spread_turns, error);
    self->values = allocate(self->value_count, sizeof(float), error);
    if (!avatar_posing_create(rig, &self->posing, error) || !self->spread || !self->spread_turns || !self->values)
        return false;
    for (int index = 0; index < 2 * PUPPET_PRESETS; index++)
        self->preset_shapes[index / 2][index % 2] = avatar_find_shape(rig, presets[index / 2].shapes[index % 2]);
    study_rig(self);
    return true;
}

void avatar_puppet_free(avatar_puppet *self)
{
    free(self->spread);
    free(self->spread_turns);
    free(self->values);
    avatar_posing_free(&self->posing);
}

int avatar_puppet_slot(const avatar_puppet *self, const char *name)
{
    int shape = avatar_find_shape(self->rig, name);
    int first = (int)self->rig->shapes.count;
    for (int index = 0; shape == MESH_NONE && index < 2 * PUPPET_PRESETS; index++) {
        const struct preset *preset = &presets[index / 2];
        if (strcasecmp(preset->names[index % 2], name) != 0)
            continue;
        shape = avatar_find_shape(self->rig, preset->names[1 - index % 2]);
        return shape != MESH_NONE ||
                       max_int(self->preset_shapes[index / 2][0], self->preset_shapes[index / 2][1]) == MESH_NONE
                   ? shape
                   : first + index / 2;
    }
    for (int index = 0; shape == MESH_NONE && index < PUPPET_ANGLES; index++)
        if (strcasecmp(angle_names[index], name) == 0 && bone_of(self, HUMANOID_HEAD, 0) != MESH_NONE)
            return first + PUPPET_PRESETS + index;
    return shape;
}

void avatar_puppet_set_bone(avatar_puppet *self, int role, puppet_pose pose)
{
    /* The tracker's own avatar has other legs, so only how far its hips move counts. */
    if (role == humanoid_role(HUMANOID_HIPS, 0) && !self->turns[role].known)
        memcpy(self->first_hips, pose.position, sizeof pose.position);
    self->turns[role] = pose;
}

void avatar_puppet_set_device(avatar_puppet *self, puppet_device device, puppet_pose pose)
{
    if (device == PUPPET_HEADSET) {
        /* The ears stay level when the head looks straight down. */
        vector3 left = turned(pose.rotation, vector_make(1.0f, 0.0f, 0.0f));
        float ahead = remainderf(atan2f(-left.z, left.x) - self->body_yaw, 2.0f * GLM_PIf);
        self->body_yaw += ahead - (self->devices[device].known ? plait_clamp(ahead, -FREE_YAW, FREE_YAW) : 0.0f);
    }
    self->devices[device] = pose;
}

/* By a rotation that is given in the avatar's axes, as they are in the T-pose. */
static void turn_bone(avatar_puppet *self, int bone, const float turn[4])
{
    float own[4];
    turn_back(self->spread_turns[bone], own);
    turn_after(own, turn, own);
    turn_after(own, self->spread_turns[bone], own);
    turn_after(self->posing.placements[bone].rotation, own, self->posing.placements[bone].rotation);
}

static void follow_bones(avatar_puppet *self)
{
    for (int role = 0; role < HUMANOID_ROLES; role++)
        if (self->turns[role].known && self->bones[role] != MESH_NONE) {
            self->posing.placements[self->bones[role]] = self->spread[self->bones[role]];
            turn_bone(self, self->bones[role], self->turns[role].rotation);
        }
    const float *angles = self->values + self->rig->shapes.count + PUPPET_PRESETS;
    for (int index = 0; index < 3; index++, angles += 3) {
        int bone = index ? bone_of(self, HUMANOID_EYE, index - 1) : bone_of(self, HUMANOID_HEAD, 0);
        float turn[4];
        turn_about_y(-angles[0], turn);
        turn_after(turn, (float[]){sinf(-0.5f * angles[1]), 0.0f, 0.0f, cosf(0.5f * angles[1])}, turn);
        turn_after(turn, (float[]){0.0f, 0.0f, sinf(0.5f * angles[2]), cosf(0.5f * angles[2])}, turn);
        if (bone != MESH_NONE)
            turn_bone(self, bone, turn);
    }
    mesh_placement *root = self->posing.placements;
    const puppet_pose *hips = &self->turns[humanoid_role(HUMANOID_HIPS, 0)];
    vector3 shift = vector_subtract(vector_load(hips->position), vector_load(self->first_hips));
    if (self->root.known) {
        shift = vector_add(turned(self->root.rotation, shift), vector_load(self->root.position));
        turn_after(self->root.rotation, root->rotation, root->rotation);
    }
    vector_store(vector_add(vector_load(root->translation), shift), root->translation);
}

/* The whole body hangs from the eyes, and the neck takes half of the head's turn. */
static void follow_headset(avatar_puppet *self, int head)
{
    const puppet_pose *headset = &self->devices[PUPPET_HEADSET];
    mesh_placement *root = self->posing.placements;
    int neck = bone_of(self, HUMANOID_NECK, 0);
    float turn[4];
    turn_about_y(self->body_yaw, turn);
    turn_after(turn, self->spread_turns[0], root->rotation);
    if (neck != MESH_NONE) {
        turn_between(turn, headset->rotation, turn);
        turn_after(turn, self->spread_turns[neck], turn);
        set_world_turn(self, neck, turn);
    }
    turn_after(headset->rotation, self->spread_turns[head], turn);
    set_world_turn(self, head, turn);
    vector3 eyes = vector_add(world_position(self, head), turned(headset->rotation, vector_load(self->eye_offset)));
    vector_store(vector_add(vector_load(root->translation), vector_subtract(vector_load(headset->position), eyes)),
                 root->translation);
}

/* Two bones reach for the controller, with the elbow down, out and back. */
static void follow_hand(avatar_puppet *self, int side, const int arm[3])
{
    const puppet_pose *hand = &self->devices[side];
    float outward = side ? -1.0f : 1.0f;
    vector3 shoulder = world_position(self, arm[0]);
    vector3 elbow = world_position(self, arm[1]);
    float upper = vector_length(vector_subtract(elbow, shoulder));
    float lower = vector_length(vector_subtract(world_position(self, arm[2]), elbow));
    vector3 reach = vector_subtract(vector_load(hand->position), shoulder);
    float distance = plait_clamp(vector_length(reach), fabsf(upper - lower) + 1e-4f, upper + lower + 1e-4f);
    float along = (distance * distance + upper * upper - lower * lower) / (2.0f * distance);
    vector3 direction = vector_normalize(reach);
    float turn[4];
    turn_about_y(self->body_yaw, turn);
    vector3 pole = turned(turn, vector_make(0.5f * outward, -1.0f, -0.5f));
    pole = vector_normalize(vector_add_scaled(pole, direction, -vector_dot(pole, direction)));
    elbow =
        vector_add_scaled(vector_scale(direction, along), pole, sqrtf(plait_max(upper * upper - along * along, 0.0f)));
    aim(self, arm[0], arm[1], elbow);
    aim(self, arm[1], arm[2], vector_subtract(vector_scale(direction, distance), elbow));
    /* From the T-pose to fingers forward and thumb up, as a controller is held. */
    turn_after(hand->rotation, (float[]){-0.5f, -0.5f * outward, -0.5f * outward, 0.5f}, turn);
    turn_after(turn, self->spread_turns[arm[2]], turn);
    set_world_turn(self, arm[2], turn);
}

void avatar_puppet_signals(avatar_puppet *self, float *signals)
{
    size_t shape_count = self->rig->shapes.count;
    memcpy(signals, self->values, shape_count * sizeof *signals);
    for (int index = 0; index < 2 * PUPPET_PRESETS; index++)
        if (self->preset_shapes[index / 2][index % 2] != MESH_NONE)
            signals[self->preset_shapes[index / 2][index % 2]] +=
                presets[index / 2].weights[index % 2] * self->values[shape_count + (size_t)index / 2];
    if (self->rig->skeleton.nodes.count == 0)
        return;
    avatar_posing_reset(self->rig, self->posing);
    follow_bones(self);
    if (self->devices[PUPPET_HEADSET].known && bone_of(self, HUMANOID_HEAD, 0) != MESH_NONE)
        follow_headset(self, bone_of(self, HUMANOID_HEAD, 0));
    for (int side = 0, arm[3]; side < 2; side++)
        if (self->devices[side].known && find_arm(self, side, arm))
            follow_hand(self, side, arm);
    avatar_pose_from_placements(self->rig, self->posing.placements, signals + shape_count);
}
