#include "renderers/raytrace/raytrace_layer.h"

#include "renderers/mesh/mesh_pose.h"

#include <stdlib.h>

#define BOX_MARGIN 1e-5f /* of an instance's size and distance from the origin, for the rounding of its matrix */

/* One that has been flattened or has left the range of floats is left out. */
static bool add_instance(raytrace_workspace *work, ray_instance instance, const float to_world[3][4],
                         const float to_object[3][4], plait_error *error)
{
    plait_box box = affine_box(to_world, &instance.bounds);
    const plait_box back = affine_box(to_object, &box);
    if (!(instance.nodes || instance.wide_nodes) || !box_is_finite(&box) || !box_is_finite(&back))
        return true;
    memcpy(instance.to_object, to_object, sizeof instance.to_object);
    box = box_grow(
        box, BOX_MARGIN * vector_most(vector_add(vector_abs(vector_load(box.min)), vector_abs(vector_load(box.max)))));
    return array_push(&work->items, ((box_item){box, (uint32_t)work->instances.count}), error) &&
           array_push(&work->instances, instance, error);
}

static mesh_matrix invert_draw(const mesh_draw *draw)
{
    mesh_matrix inverse = {{{0.0f}}};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++) {
            inverse.rows[row][column] = draw->to_normal[column][row] * draw->inverse_scale;
            inverse.rows[row][3] -= inverse.rows[row][column] * draw->to_world[column][3];
        }
    return inverse;
}

static size_t fitted_bytes(const raytrace_asset *asset)
{
    const wide_tree *tree = &asset->trees.items[RAYTRACE_DEFORMING_TREE].wide;
    return tree->node_count * sizeof(wide_node) + tree->leaf_count * sizeof(wide_leaf);
}

/* `fitted` is where its deforming tree goes. */
static bool place_element(raytrace_workspace *work, const plait_element *element, const plait_element *as_mesh,
                          const mesh_draw *draws, char *fitted, plait_error *error)
{
    const raytrace_asset *asset = element->asset;
    const raytrace_attachment *attachment = element->attachment;
    const mesh_model *model = &asset->mesh->model;
    uint32_t filtered = draws->flags & MESH_CROPPED ? RAY_FILTERED : 0;
    work->scene.plain &= !filtered && !asset->filters;
    for (size_t part = 0; part < model->parts.count; part++) {
        if (asset->part_trees[part] < RAYTRACE_FIRST_OWN_TREE)
            continue;
        ray_instance own = attachment->trees[asset->part_trees[part]];
        const mesh_matrix inverse = invert_draw(&draws[part]);
        own.first_number = draws[part].first_cluster << MESH_TRIANGLE_BITS;
        own.filtered = filtered;
        if (!add_instance(work, own, draws[part].to_world, inverse.rows, error))
            return false;
    }
    ray_instance fixed = attachment->trees[RAYTRACE_FIXED_TREE];
    ray_instance deforming = attachment->trees[RAYTRACE_DEFORMING_TREE];
    fixed.first_number = deforming.first_number = draws->first_cluster << MESH_TRIANGLE_BITS;
    fixed.filtered = deforming.filtered = filtered;
    if (!add_instance(work, fixed, element->to_world, element->to_object, error))
        return false;
    if (!deforming.wide_nodes)
        return true;
    raytrace_fit fit = {asset->trees.items[RAYTRACE_DEFORMING_TREE].wide, (wide_node *)fitted,
                        .first_number = deforming.first_number};
    fit.rest.nodes = (wide_node *)deforming.wide_nodes;
    fit.rest.leaves = (wide_leaf *)deforming.wide_leaves;
    deforming.wide_nodes = fit.nodes;
    deforming.wide_leaves = fit.leaves = (wide_leaf *)(fit.nodes + fit.rest.node_count);
    deforming.bounds = affine_box(element->to_world, mesh_pose_in(model, mesh_element_pose(as_mesh)).bounds);
    const mesh_matrix identity = mesh_matrix_identity();
    return array_push(&work->fits, fit, error) && add_instance(work, deforming, identity.rows, identity.rows, error);
}

static bool list_elements(raytrace_workspace *work, const plait_job *job, plait_error *error)
{
    const mesh_draws *draws = &work->mesh->draws;
    size_t bytes = 0;
    for (int index = 0; index < job->element_count; index++)
        bytes += fitted_bytes(job->elements[index].asset);
    work->instances.count = work->items.count = work->fits.count = 0;
    if (!scratch_reserve(&work->fitted, job->device, bytes + 1, error))
        return false;
    char *fitted = work->fitted.memory;
    const mesh_draw *draw = draws->list.items;
    for (int index = 0; index < job->element_count; index++) {
        const raytrace_asset *asset = job->elements[index].asset;
        if (!place_element(work, &job->elements[index], &work->elements.items[index], draw, fitted, error))
            return false;
        fitted += fitted_bytes(asset);
        draw += asset->mesh->model.parts.count;
    }
    return true;
}

static bool build_scene(raytrace_workspace *work, const plait_job *job, plait_error *error)
{
    mesh_draws *draws = &work->mesh->draws;
    const plait_device *device = job->device;
    ray_scene *scene = &work->scene;
    *scene = (ray_scene){.plain = true};
    if (!list_elements(work, job, error))
        return false;
    size_t count = work->instances.count;
    if (!array_resize(&work->boxes, count ? 2 * count - 1 : 0, error) || !array_resize(&work->ordered, count, error))
        return false;
    if (count) {
        box_tree_build(work->boxes.items, work->items.items, count, 1, NULL);
        scene->first = work->instances.items[0];
    }
    for (size_t index = 0; index < count; index++)
        work->ordered.items[index] = work->instances.items[work->items.items[index].index];
    if (!scratch_upload(&work->device_instances, device, work->ordered.items,
                        work->ordered.count * sizeof *work->ordered.items, error) ||
        !scratch_upload(&work->device_boxes, device, work->boxes.items, work->boxes.count * sizeof *work->boxes.items,
                        error) ||
        !mesh_draws_number(draws, device, error) || !raytrace_weigh_lamps(work, device, error))
        return false;
    scene->instances = (const ray_instance *)work->device_instances.memory;
    scene->boxes = (const box_node *)work->device_boxes.memory;
    scene->box_count = (uint32_t)work->boxes.count;
    scene->deforms = work->fits.count > 0;
    scene->plain &= count == 1 && !scene->deforms;
    scene->draws = (const mesh_draw *)draws->device_list.memory;
    scene->cluster_draws = (const uint32_t *)draws->cluster_draws.memory;
    for (size_t index = 0; index < work->fits.count; index++)
        if (!work->backend->fit(scene, &work->fits.items[index], device, error))
            return false;
    return true;
}

/* An element that wants paths decides for its layer, so the bounces of those that don't are not counted then. */
static void gather_settings(raytrace_workspace *work, const plait_job *job)
{
    raytrace_settings *settings = &work->settings;
    int bounces[2] = {0, 0};
    bool reflects = false;
    *settings = (raytrace_settings){0};
    work->reach = 0.0f;
    work->triangle_count = 0;
    for (const plait_element *element = job->elements; element < job->elements + job->element_count; element++) {
        const raytrace_asset *asset = element->asset;
        settings->mode = max_int(settings->mode, asset->settings.mode);
        settings->first_hits = max_int(settings->first_hits, asset->settings.first_hits);
        settings->packets = max_int(settings->packets, asset->settings.packets);
        settings->samples = max_int(settings->samples, asset->settings.samples);
        bounces[asset->settings.mode] = max_int(bounces[asset->settings.mode], asset->settings.bounces);
        reflects |= asset->reflects;
        work->reach = plait_max(work->reach, vector_most(vector_abs(vector_translation(element->to_world))));
        work->triangle_count += asset->mesh->triangle_count;
    }
    settings->bounces = settings->mode == RAYTRACE_PATH || reflects ? bounces[settings->mode] : 0;
}

bool raytrace_layer_prepare(raytrace_workspace *work, const plait_job *job, raytrace_pass *pass, plait_error *error)
{
    if (!array_resize(&work->elements, (size_t)job->element_count, error))
        return false;
    for (int index = 0; index < job->element_count; index++)
        work->elements.items[index] = raytrace_as_mesh(&job->elements[index]);
    plait_job as_mesh = *job;
    as_mesh.elements = work->elements.items;
    gather_settings(work, job);
    bool was_current = work->is_current;
    work->is_current = mesh_draws_prepare(&work->mesh->draws, &as_mesh, work->mesh->backend, error) &&
                       ((was_current && !work->mesh->draws.changed) || build_scene(work, job, error));
    if (!work->is_current || !raytrace_weigh_sky(work, job->lights->environment, job->device, error))
        return false;
    /* A GPU's warps keep rays that are alike in step by themselves, more cheaply than by voting. */
    bool packets = work->settings.packets == RAYTRACE_PACKETS_ALWAYS ||
                   (work->settings.packets == RAYTRACE_PACKETS_ON_CPU && job->device->kind == PLAIT_DEVICE_CPU);
    *pass = (raytrace_pass){work->scene,
                            {*job->lights, (const uint32_t *)work->device_lamps.memory,
                             (const uint32_t *)work->lamp_ends.memory, (uint32_t)work->lamps.count,
                             job->lights->environment ? (const uint32_t *)work->sky_ends.memory : NULL},
                            .paths = work->settings.mode == RAYTRACE_PATH,
                            .sunny = vector_most(vector_load(job->lights->sun_color)) > 0.0f && work->mesh->draws.lit,
                            .bounces = work->settings.bounces,
                            .coherent = packets ? RAYS_IN_PACKETS : RAYS_ALIKE,
                            .reach = work->reach};
    return mesh_upload_environment(work->mesh, job->device, &pass->lights.given, error);
}

void raytrace_workspace_free(raytrace_workspace *work, const plait_device *device)
{
    void *const arrays[] = {work->elements.items, work->instances.items, work->ordered.items,
                            work->items.items,    work->boxes.items,     work->fits.items,
                            work->lamps.items,    work->powers.items,    work->ends.items};
    const device_scratch memories[] = {work->scratch.queues, work->images,  work->device_instances,
                                       work->device_boxes,   work->fitted,  work->device_lamps,
                                       work->lamp_ends,      work->sky_ends};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
    for (int index = 0; index < COUNT_OF(memories); index++)
        device->release(device, memories[index].memory);
}
