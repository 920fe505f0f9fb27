/* One pixel of a ring with a bead that circles through it, by sphere tracing. It compiles as C and as CUDA. */
#pragma once

#include <plait/renderer.h>

typedef struct field_view {
    plait_camera camera;
    plait_element element;
    plait_lights lights;
    plait_image image;
    float time;
} field_view;

static inline field_view field_view_of(const plait_job *job, int view)
{
    field_view result = {job->cameras[view], job->elements[0], *job->lights, job->targets[view].image,
                         (float)job->time};
    return result;
}

static inline bool field_load(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user, (void)load, (void)error;
    plait_box bounds = {{-1.0f, -0.75f, -0.5f}, {1.0f, 0.75f, 0.5f}};
    asset->bounds = bounds;
    return true;
}

PLAIT_INLINE float field_length(float x, float y, float z)
{
    return sqrtf(x * x + y * y + z * z);
}

PLAIT_INLINE float field_distance(float x, float y, float z, const float bead[3])
{
    float ring = field_length(field_length(x, y, 0.0f) - 0.5f, z, 0.0f) - 0.15f;
    float ball = field_length(x - bead[0], y - bead[1], z - bead[2]) - 0.15f;
    float blend = plait_max(0.15f - fabsf(ring - ball), 0.0f);
    return plait_min(ring, ball) - blend * blend / 0.6f;
}

PLAIT_INLINE plait_pixel field_shade(const field_view *view, const float point[3], const float bead[3], float depth)
{
    const float step = 2e-3f;
    float x = point[0];
    float y = point[1];
    float z = point[2];
    float slope[3] = {field_distance(x + step, y, z, bead) - field_distance(x - step, y, z, bead),
                      field_distance(x, y + step, z, bead) - field_distance(x, y - step, z, bead),
                      field_distance(x, y, z + step, bead) - field_distance(x, y, z - step, bead)};
    float normal[3];
    float facing = 0.0f;
    for (int axis = 0; axis < 3; axis++) {
        const float(*matrix)[4] = view->element.to_object;
        normal[axis] = matrix[0][axis] * slope[0] + matrix[1][axis] * slope[1] + matrix[2][axis] * slope[2];
        facing += normal[axis] * view->lights.sun_direction[axis];
    }
    facing = plait_max(facing / field_length(normal[0], normal[1], normal[2]), 0.0f) / 3.14159265f;
    const float albedo[3] = {0.9f, 0.45f + 0.4f * y, 0.25f + 0.2f * x};
    float color[3];
    for (int channel = 0; channel < 3; channel++) {
        float light = view->lights.ambient_color[channel] + facing * view->lights.sun_color[channel];
        color[channel] = plait_srgb_encode(albedo[channel] * light);
    }
    plait_pixel pixel = {color[0], color[1], color[2], 1.0f, depth};
    return pixel;
}

PLAIT_INLINE plait_pixel field_pixel(const field_view *view, int x, int y)
{
    /* The ray is not normalised, so the distance along it is the depth, in the element's axes too. */
    float ray[3];
    plait_camera_ray(&view->camera, (float)x + 0.5f, (float)y + 0.5f, ray);
    const float *eye = view->camera.view.position;
    float origin[3];
    float direction[3];
    for (int axis = 0; axis < 3; axis++) {
        const float *row = view->element.to_object[axis];
        origin[axis] = row[0] * eye[0] + row[1] * eye[1] + row[2] * eye[2] + row[3];
        direction[axis] = row[0] * ray[0] + row[1] * ray[1] + row[2] * ray[2];
    }
    float speed = field_length(direction[0], direction[1], direction[2]);
    float farthest = (field_length(origin[0], origin[1], origin[2]) + 1.0f) / speed;
    const float bead[3] = {0.5f + 0.32f * cosf(view->time), 0.0f, 0.32f * sinf(view->time)};
    float depth = view->camera.view.near;
    for (int step = 0; step < 96 && depth < farthest; step++) {
        float point[3] = {origin[0] + depth * direction[0], origin[1] + depth * direction[1],
                          origin[2] + depth * direction[2]};
        float distance = field_distance(point[0], point[1], point[2], bead);
        if (distance < 1e-3f)
            return field_shade(view, point, bead, depth);
        depth += distance / speed;
    }
    plait_pixel empty = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    return empty;
}
