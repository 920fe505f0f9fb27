#include "renderers/avatar/avatar_rig.h"

#include "base/rigid.h"
#include "base/vector.h"

#include <stdlib.h>
#include <strings.h>

int avatar_pose_count(const avatar_rig *rig)
{
    int count = 0;
    for (size_t bone = 0; bone < rig->freedoms.count; bone++)
        count += avatar_freedom_numbers(rig->freedoms.items[bone]);
    return count;
}

void avatar_rig_free(avatar_rig *rig)
{
    mesh_model_free(&rig->skeleton);
    text_list_free(&rig->shapes);
    for (size_t index = 0; index < rig->clips.count; index++)
        avatar_take_free(&rig->clips.items[index]);
    free(rig->freedoms.items);
    free(rig->clips.items);
    free(rig->default_clip);
}

bool avatar_posing_create(const avatar_rig *rig, avatar_posing *posing, plait_error *error)
{
    posing->placements = allocate(rig->skeleton.nodes.count + 1, sizeof *posing->placements, error);
    posing->nodes = allocate(rig->skeleton.nodes.count + 1, sizeof *posing->nodes, error);
    return posing->placements && posing->nodes;
}

void avatar_posing_free(avatar_posing *posing)
{
    free(posing->placements);
    free(posing->nodes);
}

void avatar_posing_reset(const avatar_rig *rig, avatar_posing posing)
{
    for (size_t bone = 0; bone < rig->skeleton.nodes.count; bone++)
        posing.placements[bone] = rig->skeleton.nodes.items[bone].rest;
}

static void store_turn(const float turn[4], float *numbers)
{
    float sine = vector_length(vector_load(turn));
    float factor = sine > 1e-6f ? 2.0f * atan2f(sine, fabsf(turn[3])) / sine : 2.0f;
    vector_store(vector_scale(vector_load(turn), copysignf(factor, turn[3])), numbers);
}

static void store_spin(const float turn[4], float *numbers)
{
    turn_vector(turn, GLM_XUP, numbers);
    turn_vector(turn, GLM_YUP, numbers + 3);
    numbers[0] -= 1.0f;
    numbers[4] -= 1.0f;
}

static void load_spin(const float *numbers, versor turn)
{
    vector3 x = vector_normalize(vector_make(numbers[0] + 1.0f, numbers[1], numbers[2]));
    vector3 z = vector_normalize(vector_cross(x, vector_make(numbers[3], numbers[4] + 1.0f, numbers[5])));
    mat3 columns;
    vector_store(x, columns[0]);
    vector_store(vector_cross(z, x), columns[1]);
    vector_store(z, columns[2]);
    glm_mat3_quat(columns, turn);
}

void avatar_pose_from_placements(const avatar_rig *rig, const mesh_placement *placements, float *pose)
{
    for (size_t bone = 0; bone < rig->freedoms.count; bone++) {
        const mesh_placement *rest = &rig->skeleton.nodes.items[bone].rest;
        const mesh_placement *now = &placements[bone];
        float turn[4];
        turn_back(rest->rotation, turn);
        turn_after(turn, now->rotation, turn);
        for (unsigned freedom = 1; freedom < AVATAR_FREEDOM_END; freedom *= 2) {
            if (!(rig->freedoms.items[bone] & freedom))
                continue;
            if (freedom == AVATAR_TURNS)
                store_turn(turn, pose);
            else if (freedom == AVATAR_SPINS)
                store_spin(turn, pose);
            else if (freedom == AVATAR_SHIFTS)
                vector_store(vector_subtract(vector_load(now->translation), vector_load(rest->translation)), pose);
            else
                vector_store(vector_subtract(vector_load(now->scale), vector_load(rest->scale)), pose);
            pose += avatar_freedom_numbers(freedom);
        }
    }
}

static void apply_freedom(unsigned freedom, const float *numbers, mesh_placement *placement)
{
    if (freedom >= AVATAR_SHIFTS) {
        float *changed = freedom == AVATAR_SHIFTS ? placement->translation : placement->scale;
        vector_store(vector_add(vector_load(changed), vector_load(numbers)), changed);
        return;
    }
    versor turn;
    if (freedom == AVATAR_SPINS)
        load_spin(numbers, turn);
    else
        glm_quat(turn, vector_length(vector_load(numbers)), numbers[0], numbers[1], numbers[2]);
    turn_after(placement->rotation, turn, placement->rotation);
}

void avatar_pose_joints(const avatar_rig *rig, const float *pose, avatar_posing posing, mesh_matrix *joints)
{
    const mesh_model *skeleton = &rig->skeleton;
    for (size_t bone = 0; bone < skeleton->nodes.count; bone++) {
        posing.placements[bone] = skeleton->nodes.items[bone].rest;
        for (unsigned freedom = 1; pose && freedom < AVATAR_FREEDOM_END; freedom *= 2)
            if (rig->freedoms.items[bone] & freedom) {
                apply_freedom(freedom, pose, &posing.placements[bone]);
                pose += avatar_freedom_numbers(freedom);
            }
    }
    mesh_place_nodes(skeleton, posing.placements, posing.nodes);
    for (size_t index = 0; index < skeleton->joints.count; index++) {
        const mesh_joint *joint = &skeleton->joints.items[index];
        affine_multiply(posing.nodes[joint->node].rows, joint->inverse_bind.rows, joints[index].rows);
    }
}

int avatar_find_bone(const avatar_rig *rig, const char *name)
{
    for (size_t bone = 0; name && name[0] && bone < rig->skeleton.nodes.count; bone++)
        if (strcmp(rig->skeleton.nodes.items[bone].name, name) == 0)
            return (int)bone;
    return MESH_NONE;
}

int avatar_find_shape(const avatar_rig *rig, const char *name)
{
    for (size_t index = 0; index < rig->shapes.count; index++) {
        const char *own = rig->shapes.items[index];
        const char *dot = strrchr(own, '.');
        if (strcasecmp(own, name) == 0 || (dot && strcasecmp(dot + 1, name) == 0))
            return (int)index;
    }
    return MESH_NONE;
}
