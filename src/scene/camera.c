/* From the scene's camera to views, and from views to matrices. */
#include "scene/camera.h"

#include "base/geometry.h"
#include "base/rigid.h"

#include <cglm/cglm.h>

#define DEFAULT_FOV_Y 60.0f
#define FRAMING_FOV_Y 45.0f

static bool has_tangents(const plait_camera_desc *camera)
{
    const float *tangents = camera->tangents;
    return tangents[0] != 0.0f || tangents[1] != 0.0f || tangents[2] != 0.0f || tangents[3] != 0.0f;
}

static bool check_frustum(const float tangents[4], plait_error *error)
{
    float width = tangents[1] - tangents[0];
    float height = tangents[3] - tangents[2];
    return (width > 1e-9f && height > 1e-9f && isfinite(width + height)) ||
           fail_argument(error, "the tangents are [left, right, down, up], with left below right and down below up");
}

static bool check_near(float near, plait_error *error)
{
    return near == 0.0f || (near >= 1e-9f && isfinite(near)) || fail_argument(error, "`near` must be above 0");
}

bool camera_check(const plait_camera_desc *given, plait_error *error)
{
    plait_camera_desc camera = *given;
    float distance = glm_vec3_distance(camera.position, camera.look_at);
    if (!isfinite(distance + glm_vec3_norm(camera.up)))
        return fail_argument(error, "the camera's position, look_at and up must be finite");
    if (distance == 0.0f)
        return fail_argument(error, "the camera's look_at is the same as its position");
    if (!(camera.fov_y >= 0.0f && camera.fov_y < 180.0f))
        return fail_argument(error, "fov_y is in degrees, and must be below 180");
    return check_near(camera.near, error) && (!has_tangents(&camera) || check_frustum(camera.tangents, error));
}

bool plait_scene_set_camera(plait_scene *scene, const plait_camera_desc *camera, plait_error *error)
{
    if (!camera_check(camera, error))
        return false;
    scene->camera = *camera;
    scene->has_camera = true;
    return true;
}

plait_camera_desc camera_framing(plait_box box, float aspect)
{
    /* Beyond this, a squared distance would overflow. */
    box = box_intersect(box, &(plait_box){{-1e15f, -1e15f, -1e15f}, {1e15f, 1e15f, 1e15f}});
    if (box_is_empty(&box))
        box = (plait_box){{-0.5f, -0.5f, -0.5f}, {0.5f, 0.5f, 0.5f}};
    plait_camera_desc camera = {.fov_y = FRAMING_FOV_Y};
    glm_vec3_center(box.min, box.max, camera.look_at);
    vec3 back = {0.0f, 0.28f, 0.96f};
    vec3 up = {0.0f, 0.96f, -0.28f};
    const float filled_share = 0.85f;
    float tangent = filled_share * tanf(glm_rad(FRAMING_FOV_Y / 2.0f));
    float distance = 1e-4f * (1.0f + glm_vec3_norm(camera.look_at));
    for (int corner = 0; corner < 8; corner++) {
        vec3 point;
        box_corner(&box, corner, point);
        glm_vec3_sub(point, camera.look_at, point);
        float needed = fmaxf(fabsf(point[0]) / aspect, fabsf(glm_vec3_dot(point, up))) / tangent;
        distance = fmaxf(distance, glm_vec3_dot(point, back) + needed);
    }
    glm_vec3_copy(camera.look_at, camera.position);
    glm_vec3_muladds(back, distance, camera.position);
    camera.near = fminf(DEFAULT_NEAR, 0.05f * distance);
    return camera;
}

static plait_camera_desc frame_elements(const plait_scene *scene, float aspect)
{
    plait_box box = box_empty();
    for (size_t index = 0; index < scene->elements.count; index++) {
        plait_box part;
        if (scene->elements.items[index].visible && scene_element_framing(&scene->elements.items[index], &part))
            box_include_box(&box, &part);
    }
    return camera_framing(box, aspect);
}

static void camera_axes(plait_camera_desc *camera, mat3 axes)
{
    glm_vec3_sub(camera->position, camera->look_at, axes[2]);
    glm_vec3_normalize(axes[2]);
    glm_vec3_normalize(camera->up);
    /* Looking straight down or up, the top of the picture is what a head that had tipped that far would see. */
    vec3 ups[] = {{camera->up[0], camera->up[1], camera->up[2]},
                  {0.0f, 1.0f, 0.0f},
                  {0.0f, 0.0f, axes[2][1] > 0.0f ? -1.0f : 1.0f}};
    for (int index = 0; index < COUNT_OF(ups); index++) {
        glm_vec3_cross(ups[index], axes[2], axes[0]);
        if (glm_vec3_norm(axes[0]) > 1e-6f)
            break;
    }
    glm_vec3_normalize(axes[0]);
    glm_vec3_cross(axes[2], axes[0], axes[1]);
}

static float aspect_of(int width, int height)
{
    return (float)max_int(width, 1) / (float)max_int(height, 1);
}

void camera_views(plait_camera_desc camera, int width, int height, int view_count, plait_view *views)
{
    float aspect = aspect_of(width, height);
    float tangent = tanf(glm_rad((camera.fov_y > 0.0f ? camera.fov_y : DEFAULT_FOV_Y) / 2.0f));
    plait_view view = {.tangents = {-tangent * aspect, tangent * aspect, -tangent, tangent},
                       .near = camera.near > 0.0f ? camera.near : DEFAULT_NEAR,
                       .width = width,
                       .height = height};
    if (has_tangents(&camera))
        memcpy(view.tangents, camera.tangents, sizeof view.tangents);
    mat3 axes;
    versor rotation;
    camera_axes(&camera, axes);
    glm_mat3_quat(axes, rotation);
    memcpy(view.rotation, rotation, sizeof view.rotation);
    glm_vec3_copy(camera.position, view.position);
    view_to_eyes(&view, PLAIT_EYE_DISTANCE, view_count, views);
}

void view_to_eyes(const plait_view *middle, float eye_distance, int view_count, plait_view *views)
{
    vec3 right;
    turn_vector(middle->rotation, GLM_XUP, right);
    for (int index = 0; index < view_count; index++) {
        views[index] = *middle;
        glm_vec3_muladds(right, eye_distance * ((float)index - 0.5f * (float)(view_count - 1)), views[index].position);
    }
}

void view_reshape(plait_view *view, int width, int height)
{
    float middle = (view->tangents[0] + view->tangents[1]) / 2.0f;
    float half = (view->tangents[1] - middle) * aspect_of(width, height) / aspect_of(view->width, view->height);
    view->tangents[0] = middle - half;
    view->tangents[1] = middle + half;
    view->width = width;
    view->height = height;
}

void camera_focus_ahead(const plait_scene *scene, plait_camera_desc *camera)
{
    float middle = frame_elements(scene, 1.0f).look_at[2];
    if (middle < camera->position[2] - DEFAULT_NEAR)
        camera->look_at[2] = middle;
}

plait_camera_desc scene_camera(const plait_scene *scene, float aspect)
{
    return scene->has_camera ? scene->camera : frame_elements(scene, aspect);
}

void plait_scene_views(const plait_scene *scene, int width, int height, int view_count, plait_view *views)
{
    camera_views(scene_camera(scene, aspect_of(width, height)), width, height, view_count, views);
}

static void view_rotation(const plait_view *view, versor rotation)
{
    memcpy(rotation, view->rotation, sizeof view->rotation);
    glm_quat_normalize(rotation);
}

void plait_views_sway(plait_view *views, int view_count, double seconds)
{
    /* Periods that share no factor, so that the path does not repeat. */
    float yaw = (float)(0.14 * sin(1.1 * seconds) + 0.04 * sin(3.7 * seconds));
    float pitch = (float)(0.06 * sin(1.7 * seconds) + 0.015 * sin(4.3 * seconds));
    vec3 shift = {(float)(0.05 * sin(1.3 * seconds)), (float)(0.015 * sin(2.3 * seconds)),
                  (float)(0.03 * sin(0.7 * seconds))};
    versor head;
    versor turn;
    versor nod;
    vec3 middle = {0.0f};
    view_rotation(&views[0], head);
    glm_quat_rotatev(head, shift, shift);
    vec3 right;
    vec3 up;
    glm_quat_rotatev(head, GLM_XUP, right);
    glm_quat_rotatev(head, GLM_YUP, up);
    glm_quatv(turn, yaw, up);
    glm_quatv(nod, pitch, right);
    versor both;
    glm_quat_mul(turn, nod, both);
    for (int index = 0; index < view_count; index++)
        glm_vec3_muladds(views[index].position, 1.0f / (float)view_count, middle);
    for (plait_view *view = views; view < views + view_count; view++) {
        vec3 offset;
        glm_vec3_sub(view->position, middle, offset);
        glm_quat_rotatev(both, offset, offset);
        glm_vec3_add(middle, shift, view->position);
        glm_vec3_add(view->position, offset, view->position);
        view_rotation(view, head);
        glm_quat_mul(both, head, turn);
        memcpy(view->rotation, turn, sizeof view->rotation);
    }
}

bool camera_from_view(const plait_view *view, plait_camera *camera, plait_error *error)
{
    if (view->width < 1 || view->height < 1 || view->width > PLAIT_MAX_VIEW_SIZE || view->height > PLAIT_MAX_VIEW_SIZE)
        return fail_argument(error, "a size of %dx%d is impossible: each side must be from 1 to %d", view->width,
                             view->height, PLAIT_MAX_VIEW_SIZE);
    if (!check_frustum(view->tangents, error) || !check_near(view->near, error))
        return false;
    *camera = (plait_camera){.view = *view};
    versor rotation;
    view_rotation(view, rotation);
    if (!isfinite(glm_vec4_norm(rotation) + glm_vec3_norm(camera->view.position)))
        return fail_argument(error, "a view's position and rotation must be finite");
    memcpy(camera->view.rotation, rotation, sizeof view->rotation);
    if (view->near == 0.0f)
        camera->view.near = DEFAULT_NEAR;

    mat3 axes;
    glm_quat_mat3(rotation, axes);
    glm_vec3_negate(axes[1]);
    glm_vec3_negate(axes[2]);
    for (int axis = 0; axis < 3; axis++) {
        for (int world = 0; world < 3; world++)
            camera->to_camera[axis][world] = camera->to_world[world][axis] = axes[axis][world];
        camera->to_camera[axis][3] = -glm_vec3_dot(axes[axis], camera->view.position);
        camera->to_world[axis][3] = view->position[axis];
    }
    camera->focal[0] = (float)view->width / (view->tangents[1] - view->tangents[0]);
    camera->focal[1] = (float)view->height / (view->tangents[3] - view->tangents[2]);
    camera->center[0] = -view->tangents[0] * camera->focal[0];
    camera->center[1] = view->tangents[3] * camera->focal[1];
    return true;
}
