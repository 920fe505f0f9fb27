/* A camera's way through time. */
#include "scene/camera_path.h"

#include "base/rigid.h"
#include "scene/camera.h"

#include <stdlib.h>

enum {
    ORBIT_POSES = 360
};

plait_path *plait_path_create(plait_error *error)
{
    return allocate(1, sizeof(plait_path), error);
}

void plait_path_destroy(plait_path *path)
{
    if (path)
        free(path->poses.items);
    free(path);
}

int plait_path_count(const plait_path *path)
{
    return (int)path->poses.count;
}

double plait_path_seconds(const plait_path *path)
{
    const path_pose *poses = path->poses.items;
    return path->poses.count && !path->is_list ? poses[path->poses.count - 1].seconds - poses[0].seconds : 0.0;
}

bool plait_path_add(plait_path *path, const plait_view *views, int view_count, double seconds, plait_error *error)
{
    plait_camera first;
    plait_camera last;
    if (!camera_from_view(&views[0], &first, error) || !camera_from_view(&views[view_count - 1], &last, error))
        return false;
    if (!isfinite(seconds) || (path->poses.count && seconds <= path->poses.items[path->poses.count - 1].seconds))
        return fail_argument(error, "each pose's time must be later than the one before");
    path_pose pose = {seconds, first.view};
    glm_vec3_center(first.view.position, last.view.position, pose.view.position);
    pose.eye_distance = glm_vec3_distance(first.view.position, last.view.position);
    /* Of a headset's canted and lopsided eyes, the head's direction and the field that both cover. */
    turn_between(first.view.rotation, last.view.rotation, pose.view.rotation);
    for (int side = 0; side < 4; side++)
        pose.view.tangents[side] = (first.view.tangents[side] + last.view.tangents[side]) / 2.0f;
    return array_push(&path->poses, pose, error);
}

plait_path *plait_path_orbit(const plait_scene *scene, int width, int height, double seconds, plait_error *error)
{
    plait_camera_desc camera = scene_camera(scene, (float)width / (float)height);
    plait_view start;
    plait_scene_views(scene, width, height, 1, &start);
    similarity map = {.scale = 1.0f};
    glm_vec3_copy(camera.look_at, map.from);
    glm_vec3_copy(camera.look_at, map.to);
    plait_path *path = plait_path_create(error);
    for (int step = 0; path && step <= ORBIT_POSES; step++) {
        plait_view view = start;
        turn_about_y(2.0f * GLM_PIf * (float)step / ORBIT_POSES, map.turn);
        similarity_point(&map, start.position, view.position);
        turn_after(map.turn, start.rotation, view.rotation);
        if (!plait_path_add(path, &view, 1, seconds * step / ORBIT_POSES, error)) {
            plait_path_destroy(path);
            return NULL;
        }
    }
    return path;
}

/* What each of four poses adds to a Catmull-Rom spline between the middle two, for any spacing in time. */
static void spline_weights(const path_pose *const near[4], double seconds, float weights[4])
{
    double length = near[2]->seconds - near[1]->seconds;
    double t = length > 0.0 ? (seconds - near[1]->seconds) / length : 0.0;
    double leaving = length > 0.0 ? t * (1.0 - t) * (1.0 - t) * length / (near[2]->seconds - near[0]->seconds) : 0.0;
    double arriving = length > 0.0 ? t * t * (t - 1.0) * length / (near[3]->seconds - near[1]->seconds) : 0.0;
    double eased = t * t * (3.0 - 2.0 * t);
    weights[0] = (float)-leaving;
    weights[1] = (float)(1.0 - eased - arriving);
    weights[2] = (float)(eased + leaving);
    weights[3] = (float)arriving;
}

static path_pose pose_at(const plait_path *path, double share)
{
    const path_pose *poses = path->poses.items;
    size_t last = path->poses.count - 1;
    if (path->is_list)
        return poses[(size_t)(share * (double)last + 0.5)];
    double seconds = poses[0].seconds + share * plait_path_seconds(path);
    size_t low = 0;
    for (size_t high = last; high - low > 1;)
        *(poses[(low + high) / 2].seconds <= seconds ? &low : &high) = (low + high) / 2;
    const path_pose *near[4] = {&poses[low - (low > 0)], &poses[low], &poses[low + (low < last)],
                                &poses[low + 2 < last ? low + 2 : last]};
    float weights[4];
    spline_weights(near, seconds, weights);
    path_pose pose = *near[1];
    float rotation[4] = {0.0f};
    float sign = 1.0f;
    for (int index = 0; index < 4; index++) {
        const plait_view *view = &near[index]->view;
        /* A quaternion and its negative are one turn; of the two, the one nearer the last goes the short way. */
        const float *before = near[index - (index > 0)]->view.rotation;
        float agreement = glm_vec3_dot((float *)before, (float *)view->rotation) + before[3] * view->rotation[3];
        sign = agreement < 0.0f ? -sign : sign;
        for (int part = 0; part < 4; part++)
            rotation[part] += sign * weights[index] * view->rotation[part];
        for (int axis = 0; axis < 3; axis++)
            pose.view.position[axis] += weights[index] * (view->position[axis] - near[1]->view.position[axis]);
    }
    turn_after(rotation, GLM_QUAT_IDENTITY, pose.view.rotation);
    /* Straight, because a spline could overshoot to a frustum with no width. */
    float along = (float)(low < last ? (seconds - near[1]->seconds) / (near[2]->seconds - near[1]->seconds) : 0.0);
    for (int side = 0; side < 4; side++)
        pose.view.tangents[side] = glm_lerp(near[1]->view.tangents[side], near[2]->view.tangents[side], along);
    return pose;
}

void plait_path_views(const plait_path *path, double share, int width, int height, int view_count, plait_view *views)
{
    path_pose pose = pose_at(path, fmin(fmax(share, 0.0), 1.0));
    if (width > 0 && height > 0)
        view_reshape(&pose.view, width, height);
    view_to_eyes(&pose.view, pose.eye_distance > 0.0f ? pose.eye_distance : PLAIT_EYE_DISTANCE, view_count, views);
}
