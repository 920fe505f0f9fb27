#include "renderers/mesh/mesh_draws.h"

#include "base/box_measures.h"
#include "base/digest.h"
#include "renderers/mesh/mesh_pose.h"

#include <stdlib.h>

#define CROP_SLACK 1e-4f /* of its diagonal */

/* Places in `staging` and in the device's copy of it. */
typedef struct motion_layout {
    size_t part_count;
    size_t pose_bytes;
    size_t vertex_count;
    size_t most_vertices;
} motion_layout;

bool mesh_part_deforms(const mesh_model *model, const mesh_part *part)
{
    return part->first_joint != MESH_NONE || model->primitives.items[part->primitive].target_count > 0;
}

/* A pose's joints, and its weights after them. */
static size_t moving_bytes(const mesh_model *model)
{
    return model->joints.count * sizeof(mesh_matrix) + model->weights.count * sizeof(float);
}

static void count_part(motion_layout *layout, size_t vertex_count)
{
    layout->part_count++;
    layout->vertex_count += vertex_count;
    layout->most_vertices = vertex_count > layout->most_vertices ? vertex_count : layout->most_vertices;
}

static motion_layout measure_motion(const plait_job *job)
{
    motion_layout total = {0};
    for (int index = 0; index < job->element_count; index++) {
        const mesh_model *model = &((const mesh_asset *)job->elements[index].asset)->model;
        total.pose_bytes += moving_bytes(model);
        for (size_t part = 0; moving_bytes(model) && part < model->parts.count; part++)
            if (mesh_part_deforms(model, &model->parts.items[part]))
                count_part(&total, model->primitives.items[model->parts.items[part].primitive].vertex_count);
    }
    return total;
}

void mesh_draw_derive(mesh_draw *draw)
{
    vector3 rows[3] = {vector_load(draw->to_world[0]), vector_load(draw->to_world[1]), vector_load(draw->to_world[2])};
    float widest = 0.0f;
    float largest = 1e-30f;
    for (int row = 0; row < 3; row++) {
        widest = plait_max(fabsf(vector_dot(rows[row], rows[0])) + fabsf(vector_dot(rows[row], rows[1])) +
                               fabsf(vector_dot(rows[row], rows[2])),
                           widest);
        largest = plait_max(vector_length(vector_cross(rows[(row + 1) % 3], rows[(row + 2) % 3])), largest);
    }
    for (int row = 0; row < 3; row++)
        vector_store(vector_scale(vector_cross(rows[(row + 1) % 3], rows[(row + 2) % 3]), 1.0f / largest),
                     draw->to_normal[row]);
    float determinant = affine_determinant(draw->to_world);
    draw->stretch = 1.001f * sqrtf(widest);
    draw->inverse_scale = largest / determinant;
    draw->flags |= determinant < 0.0f ? MESH_MIRRORED : 0;
}

void mesh_draw_crop(mesh_draw *draw, const plait_element *element, const plait_box *reach)
{
    bool has_side = false;
    for (int axis = 0; axis < 3; axis++)
        has_side |= isfinite(element->crop.min[axis]) || isfinite(element->crop.max[axis]);
    if (!has_side)
        return;
    /* Points are measured from the crop's middle, so a distant side would round the opposite one away. */
    plait_box crop = box_intersect(box_grow(*reach, box_diagonal(reach)), &element->crop);
    /* A floor often lies exactly in a side, where rounding would cut stripes from it. */
    if (!box_is_empty(&crop))
        crop = box_grow(crop, CROP_SLACK * box_diagonal(&crop));
    draw->flags |= MESH_CROPPED;
    for (int axis = 0; axis < 3; axis++) {
        float half = plait_max(0.5f * (crop.max[axis] - crop.min[axis]), 1e-20f);
        for (int column = 0; column < 4; column++)
            draw->to_crop[axis][column] =
                (element->to_object[axis][column] - (column == 3 ? crop.min[axis] + half : 0.0f)) / half;
    }
}

void mesh_draw_finish(mesh_draw *draw, const mesh_model *model, const mesh_arrays *arrays, int material)
{
    const mesh_material *own = &model->materials.items[material];
    draw->material = arrays->materials + material;
    draw->textures = arrays->textures;
    draw->texels = arrays->texels;
    draw->flags |= (own->double_sided ? MESH_TWO_SIDED : 0) | (own->alpha_mode == MESH_MASKED ? MESH_IS_MASKED : 0) |
                   (own->alpha_mode == MESH_BLENDED ? MESH_IS_BLENDED : 0);
    for (int kind = 0; kind < MESH_MAP_COUNT; kind++)
        draw->flags |= (unsigned)(own->maps[kind].image != MESH_NONE) << (MESH_FIRST_MAP_BIT + kind);
}

static mesh_draw make_draw(const plait_element *element, const mesh_part *part, mesh_pose pose)
{
    const mesh_asset *asset = element->asset;
    const mesh_arrays *arrays = element->attachment;
    const mesh_primitive *primitive = &asset->model.primitives.items[part->primitive];
    mesh_draw draw = {.positions = arrays->positions + primitive->first_vertex,
                      .vertices = arrays->vertices + primitive->first_vertex,
                      .clusters = arrays->clusters + asset->shapes.items[part->primitive].first_cluster,
                      .cluster_vertices = arrays->cluster_vertices,
                      .cluster_triangles = arrays->cluster_triangles,
                      .flags = primitive->attributes};
    mesh_draw_finish(&draw, &asset->model, arrays, primitive->material);
    if (part->first_joint == MESH_NONE)
        affine_multiply(element->to_world, pose.nodes[part->node].rows, draw.to_world);
    else
        memcpy(draw.to_world, element->to_world, sizeof draw.to_world);
    mesh_draw_derive(&draw);
    return draw;
}

static size_t staged_bytes(const motion_layout *total)
{
    return total->part_count * sizeof(mesh_deformation) + total->pose_bytes;
}

/* Lists the part for the deforming stage, and has the draw read what that writes. */
static void deform_draw(mesh_draws *self, const plait_element *element, const mesh_part *part,
                        const motion_layout *total, motion_layout *used, mesh_draw *draw)
{
    const mesh_model *model = &((const mesh_asset *)element->asset)->model;
    const mesh_arrays *arrays = element->attachment;
    const mesh_primitive *primitive = &model->primitives.items[part->primitive];
    bool skinned = part->first_joint != MESH_NONE;
    const mesh_matrix *joints =
        (mesh_matrix *)(self->motion.memory + total->part_count * sizeof(mesh_deformation) + used->pose_bytes);
    mesh_position *positions = (mesh_position *)(self->motion.memory + staged_bytes(total));
    mesh_deformation deformation = {draw->positions,
                                    draw->vertices,
                                    skinned ? arrays->influences + primitive->first_influence : NULL,
                                    primitive->target_count ? arrays->deltas + primitive->first_delta : NULL,
                                    joints + (skinned ? part->first_joint : 0),
                                    (const float *)(joints + model->joints.count) + part->first_weight,
                                    positions + used->vertex_count,
                                    (mesh_vertex *)(positions + total->vertex_count) + used->vertex_count,
                                    primitive->vertex_count,
                                    skinned ? primitive->influence_sets : 0,
                                    primitive->target_count};
    memcpy(self->staging.items + used->part_count * sizeof deformation, &deformation, sizeof deformation);
    count_part(used, primitive->vertex_count);
    draw->positions = deformation.moved_positions;
    draw->vertices = deformation.moved_vertices;
    draw->flags |= MESH_DEFORMED;
}

static bool add_element(mesh_draws *self, const plait_element *element, const motion_layout *total, motion_layout *used,
                        plait_error *error)
{
    const mesh_asset *asset = element->asset;
    const mesh_model *model = &asset->model;
    mesh_pose pose = mesh_pose_in(model, mesh_element_pose(element));
    plait_box reach = asset->bounds;
    box_include_box(&reach, pose.bounds);
    if (!array_reserve(&self->list, self->list.count + model->parts.count, error))
        return false;
    for (const mesh_part *part = model->parts.items; part < model->parts.items + model->parts.count; part++) {
        mesh_draw draw = make_draw(element, part, pose);
        mesh_draw_crop(&draw, element, &reach);
        if (mesh_part_deforms(model, part))
            deform_draw(self, element, part, total, used, &draw);
        size_t cluster_count = asset->shapes.items[part->primitive].cluster_count;
        if (cluster_count > MESH_MAX_CLUSTERS - self->cluster_count)
            return fail(error, "one layer has more than %u clusters of triangles; give some elements another \"layer\"",
                        MESH_MAX_CLUSTERS);
        draw.first_cluster = self->cluster_count;
        self->cluster_count += (uint32_t)cluster_count;
        self->blends |= draw.flags & MESH_IS_BLENDED;
        self->lit |= !model->materials.items[model->primitives.items[part->primitive].material].unlit;
        self->changed |= draw.flags & MESH_DEFORMED && asset->playing.count;
        self->list.items[self->list.count++] = draw;
    }
    if (moving_bytes(model))
        memcpy(self->staging.items + total->part_count * sizeof(mesh_deformation) + used->pose_bytes, pose.joints,
               moving_bytes(model));
    used->pose_bytes += moving_bytes(model);

    plait_box box = box_intersect(reach, &element->crop);
    box = affine_box(element->to_world, &box);
    box_include_box(&self->bounds, &box);
    mesh_settings_include(&self->settings, &asset->settings);
    return true;
}

bool mesh_draws_upload(mesh_draws *self, const plait_device *device, plait_error *error)
{
    return scratch_reserve(&self->cluster_draws, device, self->cluster_count * sizeof(uint32_t), error) &&
           scratch_upload(&self->device_list, device, self->list.items, self->list.count * sizeof(mesh_draw), error);
}

bool mesh_draws_number(mesh_draws *self, const plait_device *device, plait_error *error)
{
    if (!array_resize(&self->numbers, self->cluster_count, error))
        return false;
    for (uint32_t cluster = 0, draw = 0; cluster < self->cluster_count; cluster++) {
        while (draw + 1 < self->list.count && self->list.items[draw + 1].first_cluster <= cluster)
            draw++;
        self->numbers.items[cluster] = draw;
    }
    return scratch_upload(&self->cluster_draws, device, self->numbers.items, self->cluster_count * sizeof(uint32_t),
                          error);
}

static bool list_and_deform(mesh_draws *self, const plait_job *job, const mesh_backend *backend, plait_error *error)
{
    const plait_device *device = job->device;
    motion_layout total = measure_motion(job);
    motion_layout used = {0};
    self->list.count = self->cluster_count = 0;
    self->changed = self->lit = self->blends = false;
    self->bounds = box_empty();
    self->settings = (mesh_settings){0};
    if (!array_resize(&self->staging, staged_bytes(&total), error) ||
        !scratch_reserve(&self->motion, device,
                         staged_bytes(&total) + total.vertex_count * (sizeof(mesh_position) + sizeof(mesh_vertex)),
                         error))
        return false;
    for (int index = 0; index < job->element_count; index++)
        if (!add_element(self, &job->elements[index], &total, &used, error))
            return false;
    size_t bytes = self->list.count * sizeof(mesh_draw);
    if (self->before.count != self->list.count || memcmp(self->before.items, self->list.items, bytes) != 0) {
        self->changed = true;
        self->before.count = 0;
        if (!mesh_draws_upload(self, device, error) ||
            !array_append(&self->before, self->list.items, self->list.count, error))
            return false;
    }
    return !self->changed || total.part_count == 0 ||
           (device->upload(device, self->motion.memory, self->staging.items, self->staging.count, error) &&
            backend->deform(device, (const mesh_deformation *)self->motion.memory, (int)total.part_count,
                            total.most_vertices, error));
}

bool mesh_draws_prepare(mesh_draws *self, const plait_job *job, const mesh_backend *backend, plait_error *error)
{
    if (list_and_deform(self, job, backend, error))
        return true;
    /* What the job before left on the device may be gone. */
    self->before.count = 0;
    return false;
}

void mesh_draws_free(mesh_draws *self, const plait_device *device)
{
    free(self->list.items);
    free(self->before.items);
    free(self->numbers.items);
    free(self->staging.items);
    device->release(device, self->device_list.memory);
    device->release(device, self->motion.memory);
    device->release(device, self->cluster_draws.memory);
}

uint64_t mesh_element_digest(uint64_t digest, const plait_element *element, double time)
{
    const mesh_asset *asset = element->asset;
    uint64_t moment = 0;
    if (asset->playing.count)
        memcpy(&moment, &time, sizeof moment);
    digest = digest_add(digest_add(digest, (uintptr_t)asset), moment);
    for (int row = 0; row < 3; row++)
        digest = digest_floats(digest, element->to_world[row], 4);
    return digest_floats(digest_floats(digest, element->crop.min, 3), element->crop.max, 3);
}
