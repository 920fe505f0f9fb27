#include "viewer/orbit.h"

#include "scene/camera.h"

#define STEEPEST 1.55f
#define FARTHEST 1e9f

void orbit_reset(orbit *self, const plait_scene *scene, int width, int height)
{
    plait_camera_desc camera = scene_camera(scene, (float)width / (float)height);
    plait_scene_views(scene, width, height, 1, &self->view);
    self->distance = glm_vec3_distance(camera.position, camera.look_at);
    self->speed = 0.6f * self->distance;
    self->moved = false;
}

void orbit_resize(orbit *self, int width, int height)
{
    view_reshape(&self->view, width, height);
}

void orbit_focus(const orbit *self, float point[3])
{
    turn_vector(self->view.rotation, (float[]){0.0f, 0.0f, -self->distance}, point);
    for (int axis = 0; axis < 3; axis++)
        point[axis] += self->view.position[axis];
}

void orbit_turn(orbit *self, float right, float down, bool about_focus)
{
    vec3 focus;
    vec3 back;
    float yaw[4];
    float *rotation = self->view.rotation;
    orbit_focus(self, focus);
    turn_vector(rotation, GLM_ZUP, back);
    float pitch = asinf(glm_clamp(back[1], -1.0f, 1.0f));
    down = glm_clamp(pitch + down, fminf(-STEEPEST, pitch), fmaxf(STEEPEST, pitch)) - pitch;
    turn_after(rotation, (float[]){sinf(-down / 2.0f), 0.0f, 0.0f, cosf(down / 2.0f)}, rotation);
    turn_about_y(-right, yaw);
    turn_after(yaw, rotation, rotation);
    if (!about_focus)
        return;
    glm_vec3_copy(focus, self->view.position);
    orbit_move(self, 0.0f, 0.0f, self->distance);
}

void orbit_move(orbit *self, float right, float up, float back)
{
    vec3 step;
    turn_vector(self->view.rotation, (float[]){right, up, back}, step);
    for (int axis = 0; axis < 3; axis++)
        self->view.position[axis] = glm_clamp(self->view.position[axis] + step[axis], -FARTHEST, FARTHEST);
}

void orbit_zoom(orbit *self, float factor)
{
    float distance = glm_clamp(self->distance * factor, 2.0f * self->view.near, FARTHEST);
    orbit_move(self, 0.0f, 0.0f, distance - self->distance);
    self->distance = distance;
}

void orbit_aim(orbit *self, const float point[3])
{
    vec3 back;
    glm_vec3_sub(self->view.position, (float *)point, back);
    self->distance = fmaxf(glm_vec3_norm(back), self->view.near);
    memcpy(self->view.rotation, (float[]){0.0f, 0.0f, 0.0f, 1.0f}, sizeof self->view.rotation);
    orbit_turn(self, -atan2f(back[0], back[2]), atan2f(back[1], hypotf(back[0], back[2])), false);
}

void orbit_carry(orbit *self, const similarity *map)
{
    vec3 focus;
    orbit_focus(self, focus);
    similarity_point(map, focus, focus);
    similarity_point(map, self->view.position, self->view.position);
    self->speed *= map->scale;
    self->moved = true;
    self->view.near = glm_clamp(self->view.near * map->scale, 1e-6f, 0.05f);
    orbit_aim(self, focus);
}

void orbit_views(const orbit *self, int count, plait_view *views)
{
    view_to_eyes(&self->view, PLAIT_EYE_DISTANCE, count, views);
}
