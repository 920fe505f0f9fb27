#include "renderers/splat/splat_pass.h"

#include "base/geometry.h"

#include <float.h>

#define CLASSIC_VARIANCE 0.3f
/* The added variance shows for at most 2.1 pixels; the rest is room for rounding. */
#define CULL_MARGIN_PIXELS 3.0f
#define ERROR_UNIT_PIXELS 0.08f
#define ERROR_OCTAVES 5.5f

static bool are_parallel(const plait_camera *left, const plait_camera *right)
{
    const plait_view *a = &left->view;
    const plait_view *b = &right->view;
    bool alike = a->height == b->height && a->near == b->near && a->tangents[2] == b->tangents[2] &&
                 a->tangents[3] == b->tangents[3];
    for (int i = 0; i < 4; i++)
        alike = alike && a->rotation[i] == b->rotation[i];
    float between[3];
    affine_point(left->to_camera, b->position, between);
    float rounding = 4.0f * FLT_EPSILON * (fabsf(a->position[0]) + fabsf(a->position[1]) + fabsf(a->position[2]));
    return alike && fabsf(between[1]) + fabsf(between[2]) <= rounding + 1e-5f * fabsf(between[0]);
}

static void slope_range(float low, float high, float range[2])
{
    range[0] = low - SPLAT_SLOPE_MARGIN * (high - low);
    range[1] = high + SPLAT_SLOPE_MARGIN * (high - low);
}

/* Keeps what projects to the `sign` side of `pixel` along `axis`, for an eye at `offset`. */
static splat_cull_plane cull_plane(int axis, float sign, float pixel, float center, float focal, float offset,
                                   const float slopes[2])
{
    float steepest = plait_max(fabsf(slopes[0]), fabsf(slopes[1]));
    splat_cull_plane result = {.widening = sqrtf(1.0f + steepest * steepest)};
    result.plane[axis] = sign;
    result.plane[2] = -sign * (pixel - sign * CULL_MARGIN_PIXELS - center) / focal;
    result.plane[3] = -sign * offset;
    return result;
}

/* One half-space that holds both, for points in front of the camera. */
static void widen_cull_plane(splat_cull_plane *wide, splat_cull_plane other)
{
    if (wide->widening > 0.0f) {
        other.plane[2] = plait_max(other.plane[2], wide->plane[2]);
        other.plane[3] = plait_max(other.plane[3], wide->plane[3]);
        other.widening = plait_max(other.widening, wide->widening);
    }
    *wide = other;
}

/* Culling is by whole tiles, so that a tile's list, and so its rounding, is the same in every rectangle. */
static plait_rect prepare_eye(splat_pass *pass, int index, const plait_camera *camera, const plait_target *target,
                              float offset)
{
    plait_rect tiles = rect_in_tiles(target->image.rect, PLAIT_TILE);
    splat_eye *eye = &pass->eyes[index];
    *eye = (splat_eye){.offset = offset,
                       .focal = camera->focal[0],
                       .center = camera->center[0],
                       .first_column = tiles.x,
                       .column_count = tiles.width,
                       .view_columns = plait_tile_count(camera->view.width)};
    slope_range(camera->view.tangents[0], camera->view.tangents[1], eye->slope_range);
    pass->targets[index] = *target;
    for (int side = 0; side < 2 && tiles.width > 0; side++) {
        float edge = (float)((tiles.x + side * tiles.width) * PLAIT_TILE);
        widen_cull_plane(&pass->cull[side],
                         cull_plane(0, side ? -1.0f : 1.0f, edge, eye->center, eye->focal, offset, eye->slope_range));
    }
    return tiles;
}

static void prepare_rows(splat_pass *pass, const plait_camera *camera, plait_rect tiles)
{
    pass->focal_y = camera->focal[1];
    pass->center_y = camera->center[1];
    pass->near = camera->view.near;
    pass->first_band = tiles.y;
    pass->band_count = tiles.height;
    slope_range(-camera->view.tangents[3], -camera->view.tangents[2], pass->slope_range_y);
    for (int side = 0; side < 2; side++) {
        float edge = (float)((tiles.y + side * tiles.height) * PLAIT_TILE);
        pass->cull[2 + side] =
            cull_plane(1, side ? -1.0f : 1.0f, edge, pass->center_y, pass->focal_y, 0.0f, pass->slope_range_y);
    }
    pass->cull[4] = (splat_cull_plane){.plane = {0.0f, 0.0f, 1.0f, -0.99f * pass->near}};
}

/* The error that the quality allows, as an angle. It is 0 at full quality and then grows geometrically, so that equal
 * steps in quality save like shares of the cost. */
static float allowed_angle(const plait_job *job)
{
    float focal = 0.0f;
    for (int view = 0; view < job->view_count; view++)
        focal = plait_max(focal, plait_max(job->cameras[view].focal[0], job->cameras[view].focal[1]));
    return ERROR_UNIT_PIXELS * (exp2f(ERROR_OCTAVES * (1.0f - plait_clamp(job->quality, 0.0f, 1.0f))) - 1.0f) / focal;
}

static void prepare_instance(const plait_job *job, const plait_element *element, const float to_camera[3][4],
                             splat_pass *pass, splat_instance *instance)
{
    const splat_model *model = element->attachment;
    bool antialiased = model->antialias_variance > 0.0f;
    *instance = (splat_instance){.stretch = affine_stretch(element->to_world),
                                 .crop = element->crop,
                                 .variance = antialiased ? model->antialias_variance : CLASSIC_VARIANCE,
                                 .antialiased = antialiased ? 1.0f : 0.0f,
                                 .planes = model->planes,
                                 .chunks = model->chunks,
                                 .chunk_count = model->chunk_count,
                                 .first_chunk = pass->chunk_count,
                                 .first_order = pass->splat_count,
                                 .degree = model->degree};
    if (model->details && job->quality < 1.0f) {
        instance->details = model->details;
        instance->error_per_metre = allowed_angle(job) / instance->stretch;
    }
    affine_multiply(to_camera, element->to_world, instance->to_camera);
    affine_point(element->to_object, job->viewer, instance->viewer);
    pass->instance_count++;
    pass->chunk_count += model->chunk_count;
    pass->splat_count += model->node_count;
    pass->by_distance |= model->sort == SPLAT_SORT_DISTANCE || (model->sort == SPLAT_SORT_AUTO && job->headset);
}

/* Spends the key's bits on the depths that the layer has. That leaves 20 of a float's 23 even from 5 cm to 3 km. */
void splat_pass_set_keys(splat_pass *pass, const plait_box *centers)
{
    float nearest = plait_max(centers->min[2], pass->near);
    float farthest = centers->max[2];
    if (pass->by_distance) {
        nearest = plait_max(nearest - pass->viewer[2], 1e-3f * pass->near);
        farthest = 0.0f;
        for (int axis = 0; axis < 3; axis++)
            farthest += plait_max(centers->max[axis] - pass->viewer[axis], pass->viewer[axis] - centers->min[axis]);
    }
    pass->key_base = plait_float_bits(nearest);
    uint32_t range = plait_float_bits(plait_clamp(farthest, nearest, FLT_MAX)) - pass->key_base;
    while (range >> pass->key_shift >> 8 * SPLAT_KEY_BYTES)
        pass->key_shift++;
}

int splat_pass_begin(const plait_job *job, int view, splat_pass *pass, float to_camera[3][4])
{
    const plait_camera *cameras = &job->cameras[view];
    int eye_count = view + 1 < job->view_count && are_parallel(&cameras[0], &cameras[1]) ? 2 : 1;
    float between[3] = {0.0f};
    if (eye_count == 2)
        affine_point(cameras[0].to_camera, cameras[1].view.position, between);
    memcpy(to_camera, cameras[0].to_camera, sizeof cameras[0].to_camera);
    to_camera[0][3] -= 0.5f * between[0];

    *pass = (splat_pass){0};
    plait_rect tiles = {0};
    for (int eye = 0; eye < eye_count; eye++) {
        float offset = ((float)eye - 0.5f) * between[0];
        tiles = rect_union(tiles, prepare_eye(pass, eye, &cameras[eye], &job->targets[view + eye], offset));
    }
    prepare_rows(pass, cameras, tiles);
    affine_point(to_camera, job->viewer, pass->viewer);
    return eye_count;
}

int splat_pass_prepare(const plait_job *job, int view, splat_pass *pass, splat_instance *instances)
{
    float to_camera[3][4];
    int eye_count = splat_pass_begin(job, view, pass, to_camera);
    plait_box centers = box_empty();
    for (int index = 0; index < job->element_count; index++) {
        const splat_model *model = job->elements[index].attachment;
        prepare_instance(job, &job->elements[index], to_camera, pass, &instances[index]);
        plait_box kept = box_intersect(model->centers, &job->elements[index].crop);
        plait_box seen = affine_box(instances[index].to_camera, &kept);
        box_include_box(&centers, &seen);
    }
    splat_pass_set_keys(pass, &centers);
    return eye_count;
}
