/* Camera paths in files: plait's own, a data set's transforms.json, and a path from nerfstudio's viewer. */
#include "scene/camera_path.h"

#include "base/file.h"
#include "base/geometry.h"
#include "base/json_values.h"
#include "base/rigid.h"
#include "base/vector.h"
#include "scene/camera.h"

#include <stdlib.h>

#define MOST_BYTES ((size_t)1 << 30)
#define TIME_DIGITS 11 /* they keep poses apart through a day's recording */
#define NERFSTUDIO_FPS 30.0
#define DEFAULT_SIDE 800.0 /* the synthetic NeRF scenes state no size, and have this one */

bool plait_path_write(const plait_path *path, const char *file, plait_error *error)
{
    json_t *poses = json_array();
    for (const path_pose *pose = path->poses.items; pose < path->poses.items + path->poses.count; pose++) {
        const plait_view *view = &pose->view;
        json_array_append_new(
            poses, json_pack("{sf so so so s[ii] sf so*}", "time", pose->seconds, "position",
                             pack_floats(view->position, 3), "rotation", pack_floats(view->rotation, 4), "tangents",
                             pack_floats(view->tangents, 4), "size", view->width, view->height, "near", view->near,
                             "eye_distance", pose->eye_distance > 0.0f ? json_real(pose->eye_distance) : NULL));
    }
    return write_json_file(json_pack("{so}", "poses", poses), "poses", TIME_DIGITS, file, error);
}

static bool read_pose(plait_path *path, const json_t *object, plait_error *error)
{
    static const char *const keys[] = {"time", "position", "rotation",     "tangents",
                                       "size", "near",     "eye_distance", NULL};
    plait_view view = {.tangents = {-0.57735f, 0.57735f, -0.57735f, 0.57735f}};
    double seconds = (double)path->poses.count;
    float size[2] = {1024.0f, 1024.0f};
    float eye_distance = 0.0f;
    if (!check_keys(object, "key", keys, error) || !read_number(object, "time", -1e9, 1e9, &seconds, error) ||
        !read_floats(object, "position", 3, view.position, error) ||
        !read_floats(object, "rotation", 4, view.rotation, error) ||
        !read_floats(object, "tangents", 4, view.tangents, error) || !read_floats(object, "size", 2, size, error) ||
        !read_float(object, "near", 1e-9, 1e9, &view.near, error) ||
        !read_float(object, "eye_distance", 0.0, 1e9, &eye_distance, error))
        return false;
    view.width = (int)glm_clamp(size[0], 0.0f, 1e9f);
    view.height = (int)glm_clamp(size[1], 0.0f, 1e9f);
    if (!plait_path_add(path, &view, 1, seconds, error))
        return false;
    path->poses.items[path->poses.count - 1].eye_distance = eye_distance;
    return true;
}

/* Camera to the capture's own axes, as rows or as one list of 12 or 16 numbers; then on to the world. */
static bool read_matrix(const plait_scene *scene, const json_t *object, const char *key, plait_view *view,
                        plait_error *error)
{
    const json_t *list = json_object_get(object, key);
    float rows[4][4];
    bool valid = json_array_size(list) == 3 || json_array_size(list) == 4;
    for (size_t row = 0; valid && row < 3; row++)
        valid = unpack_floats(json_array_get(list, row), 4, rows[row]);
    if (!valid && !unpack_floats(list, 16, (float *)rows) && !unpack_floats(list, 12, (float *)rows))
        return fail(error, "\"%s\" must be a matrix of 4 by 4 numbers", key);
    float world[3][4];
    memcpy(world, rows, sizeof world);
    if (scene->elements.count > 0) {
        const plait_element *first = &scene->elements.items[0].public;
        float volume = affine_determinant(first->to_world);
        if (volume < 0.0f)
            return fail(error, "its cameras follow the scene's first element, which is mirrored");
        affine_multiply(first->to_world, (const float(*)[4])rows, world);
        /* A capture that is scaled down would otherwise fall inside the near plane. */
        view->near = DEFAULT_NEAR * fminf(cbrtf(volume), 1.0f);
    }
    mat3 axes;
    versor rotation;
    for (int axis = 0; axis < 3; axis++) {
        glm_vec3_normalize_to((vec3){world[0][axis], world[1][axis], world[2][axis]}, axes[axis]);
        view->position[axis] = world[axis][3];
    }
    glm_mat3_quat(axes, rotation);
    memcpy(view->rotation, rotation, sizeof view->rotation);
    return glm_mat3_det(axes) > 0.5f || fail(error, "\"%s\" is mirrored or flat, so it is no camera's pose", key);
}

/* What other programs' files may say of the whole path, and again of each frame. Each Y follows its X. */
typedef enum intrinsic_key {
    WIDTH,
    HEIGHT,
    CENTER_X,
    CENTER_Y,
    FOCAL_X,
    FOCAL_Y,
    DEGREES_X,
    DEGREES_Y,
    RADIANS_X,
    RADIANS_Y,
    RENDER_WIDTH,
    RENDER_HEIGHT,
    SECONDS,
    INTRINSIC_COUNT,
} intrinsic_key;

typedef struct intrinsics {
    const json_t *values[INTRINSIC_COUNT];
} intrinsics;

/* Replaces those that the object has. Null is for what is unknown, but no other type may pass for that. */
static bool read_intrinsics(const json_t *object, intrinsics *known, plait_error *error)
{
    static const char *const keys[INTRINSIC_COUNT] = {[WIDTH] = "w",
                                                      [HEIGHT] = "h",
                                                      [CENTER_X] = "cx",
                                                      [CENTER_Y] = "cy",
                                                      [FOCAL_X] = "fl_x",
                                                      [FOCAL_Y] = "fl_y",
                                                      [DEGREES_X] = "x_fov",
                                                      [DEGREES_Y] = "y_fov",
                                                      [RADIANS_X] = "camera_angle_x",
                                                      [RADIANS_Y] = "camera_angle_y",
                                                      [RENDER_WIDTH] = "render_width",
                                                      [RENDER_HEIGHT] = "render_height",
                                                      [SECONDS] = "seconds"};
    for (int key = 0; key < INTRINSIC_COUNT; key++) {
        const json_t *value = json_object_get(object, keys[key]);
        if (value && !json_is_number(value) && !json_is_null(value))
            return fail(error, "\"%s\" must be a number, without quotes or brackets", keys[key]);
        known->values[key] = value ? value : known->values[key];
    }
    return true;
}

static double intrinsic(const intrinsics *known, intrinsic_key key, double otherwise)
{
    return json_is_number(known->values[key]) ? json_number_value(known->values[key]) : otherwise;
}

static double focal_length(const intrinsics *known, int axis, double pixels)
{
    double degrees = intrinsic(known, DEGREES_X + axis, 0.0);
    double radians = degrees > 0.0 ? degrees * GLM_PI / 180.0 : intrinsic(known, RADIANS_X + axis, 0.0);
    double from_angle = radians > 0.0 ? pixels / (2.0 * tan(radians / 2.0)) : 0.0;
    return degrees > 0.0 ? from_angle : intrinsic(known, FOCAL_X + axis, from_angle);
}

static void set_size(plait_view *view, double width, double height)
{
    view->width = (int)fmin(fmax(width, 0.0), 1e9);
    view->height = (int)fmin(fmax(height, 0.0), 1e9);
}

static bool read_training_frame(const plait_scene *scene, const intrinsics *known, const json_t *frame,
                                plait_view *view, plait_error *error)
{
    double width = intrinsic(known, WIDTH, DEFAULT_SIDE);
    double height = intrinsic(known, HEIGHT, DEFAULT_SIDE);
    double focal_x = focal_length(known, 0, width);
    double focal_y = focal_length(known, 1, height);
    focal_x = focal_x > 0.0 ? focal_x : focal_y;
    focal_y = focal_y > 0.0 ? focal_y : focal_x;
    if (!(focal_x > 0.0))
        return fail(error, "it gives no focal length: \"fl_x\" or \"camera_angle_x\"");
    double center_x = intrinsic(known, CENTER_X, width / 2.0);
    double center_y = intrinsic(known, CENTER_Y, height / 2.0);
    *view = (plait_view){.tangents = {(float)(-center_x / focal_x), (float)((width - center_x) / focal_x),
                                      (float)((center_y - height) / focal_y), (float)(center_y / focal_y)}};
    set_size(view, width, height);
    return read_matrix(scene, frame, "transform_matrix", view, error);
}

static bool read_nerfstudio_frame(const plait_scene *scene, const json_t *root, const intrinsics *known,
                                  const json_t *frame, plait_view *view, plait_error *error)
{
    float degrees = 50.0f;
    const char *kind = "perspective";
    if (!read_float(frame, "fov", 0.01, 179.0, &degrees, error) || !read_text(root, "camera_type", &kind, error))
        return false;
    if (strcasecmp(kind, "perspective") != 0)
        return fail(error, "its camera is \"%s\", and plait has only perspective ones", kind);
    set_size(view, intrinsic(known, RENDER_WIDTH, 1920.0), intrinsic(known, RENDER_HEIGHT, 1080.0));
    float up = tanf(glm_rad(degrees / 2.0f));
    float right = up * (float)view->width / (float)max_int(view->height, 1);
    memcpy(view->tangents, (float[]){-right, right, -up, up}, sizeof view->tangents);
    return read_matrix(scene, frame, "camera_to_world", view, error);
}

static bool read_path(plait_path *path, const plait_scene *scene, const json_t *root, plait_error *error)
{
    const char *key = json_object_get(root, "poses")         ? "poses"
                      : json_object_get(root, "camera_path") ? "camera_path"
                                                             : "frames";
    const json_t *list = json_object_get(root, key);
    size_t count = json_array_size(list);
    if (count == 0)
        return fail(error, "it has no cameras: a list of \"poses\" (plait), \"frames\" (transforms.json) or "
                           "\"camera_path\" (nerfstudio)");
    intrinsics shared = {0};
    if (!read_intrinsics(root, &shared, error))
        return false;
    path->is_list = key[0] == 'f';
    double seconds = intrinsic(&shared, SECONDS, (double)count / NERFSTUDIO_FPS);
    for (size_t index = 0; index < count; index++) {
        const json_t *item = json_array_get(list, index);
        plait_view view = {0};
        intrinsics own = shared;
        bool done = !json_is_object(item) ? fail(error, "it must be an object: {...}")
                    : key[0] == 'p'
                        ? read_pose(path, item, error)
                        : read_intrinsics(item, &own, error) &&
                              (path->is_list ? read_training_frame(scene, &own, item, &view, error)
                                             : read_nerfstudio_frame(scene, root, &own, item, &view, error)) &&
                              plait_path_add(path, &view, 1, seconds * (double)index / (double)count, error);
        if (!done)
            return fail_in(error, "%s[%zu]", key, index);
    }
    return true;
}

plait_path *plait_path_load(const plait_scene *scene, const char *file, plait_error *error)
{
    size_t length;
    char *text = file_read_all(file, MOST_BYTES, &length, error);
    json_t *root = text ? parse_json(text, length, error) : NULL;
    plait_path *path = root ? plait_path_create(error) : NULL;
    if (!path || !read_path(path, scene, root, error)) {
        plait_path_destroy(path);
        path = NULL;
        error_prefix(error, "%s", file);
        if (error)
            error->bad_argument = false;
    }
    json_decref(root);
    free(text);
    return path;
}
