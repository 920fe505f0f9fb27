#include "viewer/rig.h"

#include "base/geometry.h"
#include "scene/scene.h"

#define METRES_PER_SECOND 1.5f
#define DEAD_ZONE 0.2f
#define SNAP_RADIANS (GLM_PIf / 6.0f)
#define SNAP_PUSH 0.7f
#define SNAP_RETURN 0.3f
#define NEAREST_HANDS 0.03f
#define LARGEST_SCALE 1e4f

void plait_rig_reset(rig *self, const plait_scene *scene)
{
    *self = (rig){.to_world = {.turn = {0.0f, 0.0f, 0.0f, 1.0f}, .scale = 1.0f}, .holding = {-1, -1}};
    if (!scene->has_camera)
        return;
    const float *position = scene->camera.position;
    const float *target = scene->camera.look_at;
    glm_vec3_copy((vec3){position[0], 0.0f, position[2]}, self->to_world.to);
    turn_about_y(atan2f(position[0] - target[0], position[2] - target[2]), self->to_world.turn);
}

/* Makes the map turn and scale about a point of the room, without changing it. */
static void pivot_at(rig *self, const float point[3])
{
    similarity_point(&self->to_world, point, self->to_world.to);
    memcpy(self->to_world.from, point, sizeof self->to_world.from);
}

static float pushed(float stick)
{
    return copysignf(fmaxf(fabsf(stick) - DEAD_ZONE, 0.0f) / (1.0f - DEAD_ZONE), stick);
}

/* Walking stays level however the head tilts, and turning is by steps: both are easier on the stomach. */
static void walk(rig *self, const room_pose *head, const hand hands[2], float seconds)
{
    vec3 right;
    turn_vector(rig_in_world(self, *head).rotation, GLM_XUP, right);
    right[1] = 0.0f;
    glm_vec3_normalize(right);
    float metres = METRES_PER_SECOND * seconds * self->to_world.scale;
    glm_vec3_muladds(right, metres * pushed(hands[0].stick[0]), self->to_world.to);
    glm_vec3_muladds((vec3){right[2], 0.0f, -right[0]}, metres * pushed(hands[0].stick[1]), self->to_world.to);
    const float *stick = hands[1].stick;
    if (fabsf(stick[1]) > fabsf(stick[0]))
        self->to_world.to[1] += metres * pushed(stick[1]);

    bool turned = fabsf(stick[0]) > (self->turned ? SNAP_RETURN : SNAP_PUSH);
    if (turned && !self->turned) {
        float step[4];
        turn_about_y(copysignf(SNAP_RADIANS, -stick[0]), step);
        pivot_at(self, head->position);
        turn_after(step, self->to_world.turn, self->to_world.turn);
    }
    self->turned = turned;
}

/* The point of the world between the hands stays between them. */
static void stretch(rig *self, const hand hands[2])
{
    hand now[2] = {hands[0], hands[1]};
    vec3 middle;
    float apart = glm_vec3_distance(now[0].pose.position, now[1].pose.position);
    float before = glm_vec3_distance(self->before[0].pose.position, self->before[1].pose.position);
    glm_vec3_center(self->before[0].pose.position, self->before[1].pose.position, middle);
    pivot_at(self, middle);
    glm_vec3_center(now[0].pose.position, now[1].pose.position, self->to_world.from);
    float factor = fmaxf(before, NEAREST_HANDS) / fmaxf(apart, NEAREST_HANDS);
    self->to_world.scale = glm_clamp(self->to_world.scale * factor, 1.0f / LARGEST_SCALE, LARGEST_SCALE);
}

/* The first element that the hand is in or points at; of several that it is in, the smallest. One that the head is in
 * too is the room, and is left alone. */
static int find_element(const plait_scene *scene, const room_pose *head, const room_pose *pose)
{
    vec3 direction;
    turn_vector(pose->rotation, (float[]){0.0f, 0.0f, -1.0f}, direction);
    int found = -1;
    float nearest = INFINITY;
    float smallest = INFINITY;
    for (int index = 0; index < (int)scene->elements.count; index++) {
        plait_box box;
        if (!scene->elements.items[index].visible || !scene_element_box(&scene->elements.items[index], true, &box))
            continue;
        float enters = 0.0f;
        float leaves = INFINITY;
        bool holds_head = true;
        for (int axis = 0; axis < 3; axis++) {
            float low = (box.min[axis] - pose->position[axis]) / direction[axis];
            float high = (box.max[axis] - pose->position[axis]) / direction[axis];
            enters = fmaxf(enters, fminf(low, high));
            leaves = fminf(leaves, fmaxf(low, high));
            holds_head &= head->position[axis] >= box.min[axis] && head->position[axis] <= box.max[axis];
        }
        float size = glm_vec3_distance(box.min, box.max);
        if (!holds_head && enters <= leaves && (enters < nearest || (enters == nearest && size < smallest))) {
            found = index;
            nearest = enters;
            smallest = size;
        }
    }
    return found;
}

static bool carry(plait_scene *scene, int element, room_pose from, room_pose to)
{
    plait_element_info info;
    similarity map = {.scale = 1.0f};
    glm_vec3_copy(from.position, map.from);
    glm_vec3_copy(to.position, map.to);
    from.rotation[3] = -from.rotation[3];
    turn_after(to.rotation, from.rotation, map.turn);
    if (!plait_scene_element(scene, element, &info, NULL))
        return false;
    placement_carry(&info.placement, &map);
    return plait_scene_place(scene, element, &info.placement, NULL);
}

bool plait_rig_steer(rig *self, plait_scene *scene, const room_pose *head, const hand given[2], float seconds)
{
    hand hands[2] = {given[0], given[1]};
    room_pose from[2];
    for (int side = 0; side < 2; side++) {
        hands[side].grips &= hands[side].tracked;
        from[side] = rig_in_world(self, self->before[side].pose);
    }
    bool both = hands[0].grips && hands[1].grips;
    if (both && self->before[0].grips && self->before[1].grips)
        stretch(self, hands);
    walk(self, head, hands, seconds);

    bool moved = false;
    room_pose eyes = rig_in_world(self, *head);
    for (int side = 0; side < 2; side++) {
        room_pose to = rig_in_world(self, hands[side].pose);
        if (both || !hands[side].grips)
            self->holding[side] = -1;
        else if (!self->before[side].grips)
            self->holding[side] = find_element(scene, &eyes, &to);
        else
            moved |= carry(scene, self->holding[side], from[side], to);
        self->before[side] = hands[side];
    }
    return moved;
}
