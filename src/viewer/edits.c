/* Levelling and sizing by points picked in the picture, and the files that a viewer writes. */
#include "viewer/viewer.h"

#include "base/file.h"
#include "engine/engine.h"
#include "layer/image.h"
#include "viewer/rig.h"

#include <stdlib.h>
#include <unistd.h>

#define KEYFRAME_SECONDS 2.0

bool viewer_pick(const plait_viewer *self, float x, float y, float point[3], plait_error *error)
{
    const plait_view *view = &self->shown_view;
    x *= self->desc.stereo ? 2.0f : 1.0f;
    if (!self->has_frame || !(x >= 0.0f && x < 1.0f && y >= 0.0f && y < 1.0f))
        return fail(error, "that is outside the picture");
    plait_rect where = {min_int((int)(x * (float)view->width), view->width - 1),
                        min_int((int)(y * (float)view->height), view->height - 1), 1, 1};
    plait_image image = image_part(self->frame.images[0], where);
    uint32_t bits = 0;
    if (!device_copy_now(self->engine->display, &bits, image.depth, plait_depth_bytes(image.format), error))
        return false;
    float depth = plait_decode_pixel((uint32_t[4]){0}, bits, image.format).depth;
    if (depth <= 0.0f)
        return fail(error, "there is nothing at that point; click on a surface");
    const float *tangents = view->tangents;
    vec3 ray = {glm_lerp(tangents[0], tangents[1], x), glm_lerp(tangents[3], tangents[2], y), -1.0f};
    turn_vector(view->rotation, ray, ray);
    for (int axis = 0; axis < 3; axis++)
        point[axis] = view->position[axis] + depth * ray[axis];
    return true;
}

/* The camera goes along, so that the user still sees what they clicked on. */
static bool carry_element(plait_viewer *self, int element, const similarity *map, plait_error *error)
{
    plait_element_info info;
    if (!plait_scene_element(self->scene, element, &info, error))
        return false;
    placement_carry(&info.placement, map);
    if (!plait_scene_place(self->scene, element, &info.placement, error))
        return false;
    orbit_carry(&self->camera, map);
    return true;
}

bool viewer_level(plait_viewer *self, int element, plait_error *error)
{
    int count = self->mark_count;
    self->mark_count = 0;
    vec3 sides[2];
    vec3 up;
    vec3 to_eye;
    glm_vec3_sub(self->marks[1], self->marks[0], sides[0]);
    glm_vec3_sub(self->marks[2], self->marks[0], sides[1]);
    glm_vec3_cross(sides[0], sides[1], up);
    if (count != 3 || !(glm_vec3_norm(up) > 0.02f * glm_vec3_norm(sides[0]) * glm_vec3_norm(sides[1])))
        return fail(error, "levelling needs three points on the floor, well apart and not in a line");
    glm_vec3_sub(self->shown_view.position, self->marks[0], to_eye);
    glm_vec3_scale(up, copysignf(1.0f / glm_vec3_norm(up), glm_vec3_dot(up, to_eye)), up);
    similarity map = {.scale = 1.0f};
    for (int mark = 0; mark < 3; mark++)
        glm_vec3_muladds(self->marks[mark], 1.0f / 3.0f, map.from);
    glm_vec3_copy((vec3){map.from[0], 0.0f, map.from[2]}, map.to);
    /* The shortest turn from `up` to +Y; straight down, any half turn does. */
    float turn[4] = {up[1] > -0.999999f ? -up[2] : 1.0f, 0.0f, up[0], 1.0f + up[1]};
    turn_after(turn, GLM_QUAT_IDENTITY, map.turn);
    return carry_element(self, element, &map, error);
}

bool viewer_size(plait_viewer *self, int element, float metres, plait_error *error)
{
    int count = self->mark_count;
    self->mark_count = 0;
    float length = glm_vec3_distance(self->marks[0], self->marks[1]);
    if (count != 2 || !(length > 0.0f && metres > 0.0f))
        return fail(error, "sizing needs two different points, and a length above 0");
    /* About a point on the ground, so that a floor which was levelled stays there. */
    similarity map = {.turn = {0.0f, 0.0f, 0.0f, 1.0f}, .scale = metres / length};
    glm_vec3_center(self->marks[0], self->marks[1], map.from);
    map.from[1] = 0.0f;
    glm_vec3_copy(map.from, map.to);
    return carry_element(self, element, &map, error);
}

/* A name that no file has: beside the first input and after it, or else in the current folder. */
static char *new_path(const plait_viewer *self, const char *label, const char *ending, plait_error *error)
{
    const char *input = sources_first(self);
    char *folder = path_folder(input ? input : "", error);
    if (!folder)
        return NULL;
    const char *name = input && path_base_name(input)[0] ? path_base_name(input) : "plait";
    const char *place = access(folder[0] ? folder : ".", W_OK) == 0 ? folder : "";
    char *path = NULL;
    for (int number = 1; number == 1 || (path && access(path, F_OK) == 0); number++) {
        free(path);
        path = format_text(error, "%s%.*s-%s-%d%s", place, (int)strcspn(name, ".%"), name, label, number, ending);
    }
    free(folder);
    return path;
}

bool viewer_save_scene(plait_viewer *self, plait_error *error)
{
    if (!self->scene_path)
        self->scene_path =
            self->desc.scene_path ? copy_text(self->desc.scene_path, error) : new_path(self, "scene", ".json", error);
    const plait_view *view = &self->camera.view;
    plait_camera_desc camera = {.fov_y = glm_deg(2.0f * atanf((view->tangents[3] - view->tangents[2]) / 2.0f)),
                                .near = view->near};
    memcpy(camera.position, view->position, sizeof camera.position);
    orbit_focus(&self->camera, camera.look_at);
    turn_vector(view->rotation, GLM_YUP, camera.up);
    if (!self->scene_path || (self->camera.moved && !plait_scene_set_camera(self->scene, &camera, error)) ||
        !plait_scene_write(self->scene, self->scene_path, error))
        return false;
    self->edited = false;
    note(&self->notes, "saved the scene as %s", self->scene_path);
    return true;
}

bool viewer_add_keyframe(plait_viewer *self, plait_error *error)
{
    if ((!self->keyframes && !(self->keyframes = plait_path_create(error))) ||
        (!self->keyframe_path && !(self->keyframe_path = new_path(self, "path", ".json", error))))
        return false;
    int count = plait_path_count(self->keyframes);
    const plait_view *view = self->fronts[FRONT_HEADSET] && self->has_frame ? &self->shown_view : &self->camera.view;
    if (!plait_path_add(self->keyframes, view, 1, KEYFRAME_SECONDS * count, error) ||
        !plait_path_write(self->keyframes, self->keyframe_path, error))
        return false;
    note(&self->notes, "saved keyframe %d; film it with: plait render --cameras %s", count + 1, self->keyframe_path);
    return true;
}

bool viewer_save_picture(plait_viewer *self, plait_error *error)
{
    const viewer_picture *shown = &self->picture;
    if (!shown->pixels)
        return fail(error, "there is no picture yet");
    /* A PNG ignores depth, so any memory that is large enough serves as that plane. */
    plait_image image = {shown->pixels, shown->pixels, shown->width, PLAIT_FORMAT_BYTE,
                         (plait_rect){0, 0, shown->width, shown->height}};
    plait_frame frame = {.view_count = 1, .images = {image}, .width = shown->width, .height = shown->height};
    char *path = new_path(self, "picture", ".png", error);
    bool done = path && plait_frame_write(&frame, path, error);
    if (done)
        note(&self->notes, "saved %s", path);
    free(path);
    return done;
}
