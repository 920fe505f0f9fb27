/* Has the mesh renderer draw a decoder's mesh. It is given a model with the decoder's triangles that is always
 * morphing, so that it trusts no bounds and keeps nothing, and each frame replaces that model's positions and texels.
 */
#include "renderers/avatar/avatar_decoder.h"

#include "device/device.h"
#include "renderers/avatar/avatar_mesh_import.h"
#include "renderers/mesh/mesh_asset.h"
#include "renderers/mesh/mesh_renderer.h"

#include <stdio.h>
#include <stdlib.h>

#define TASK_ITEMS 4096

typedef struct mesh_attachment {
    mesh_arrays *arrays; /* the mesh renderer's, pointing to the two below */
    mesh_arrays original;
    mesh_position *positions;
    uint32_t *texels;
} mesh_attachment;

static bool add_morphing(mesh_model *model, size_t vertex_count, plait_error *error)
{
    model->nodes.items[0].weight_count = 1;
    mesh_channel still = {.path = MESH_WEIGHTS, .width = 1, .key_count = 1};
    return array_extend(&model->deltas, vertex_count, error) && array_extend(&model->weights, 1, error) &&
           array_extend(&model->keys, 1, error) && array_push(&model->channels, still, error) &&
           array_push(&model->clips, ((mesh_clip){.channel_count = 1}), error);
}

static bool build_model(const plait_decoder *foreign, mesh_model *model, plait_error *error)
{
    const plait_decoder_mesh *mesh = &foreign->mesh;
    size_t count = (size_t)mesh->vertex_count;
    mesh_material material = mesh_plain_material(1.0f);
    material.unlit = true;
    material.maps[MESH_MAP_BASE].image = 0;
    material.maps[MESH_MAP_BASE].wrap[0] = material.maps[MESH_MAP_BASE].wrap[1] = MESH_CLAMP;
    mesh_primitive primitive = {
        .vertex_count = count, .triangle_count = (size_t)mesh->triangle_count, .target_count = 1};
    if (!mesh_add_vertices(model, count, error) ||
        !array_append(&model->indices, mesh->triangles, 3 * primitive.triangle_count, error) ||
        !array_push(&model->primitives, primitive, error) || !array_push(&model->materials, material, error) ||
        !array_push(&model->images, ((mesh_image){NULL, mesh->texture_size[0], mesh->texture_size[1]}), error) ||
        !mesh_place_all(model, error) || !add_morphing(model, count, error))
        return false;
    /* Clusters are of neighbours, which the texture's layout tells as well as positions would. */
    for (size_t index = 0; index < count; index++) {
        memcpy(model->vertices.items[index].uv[0], mesh->uvs + 2 * index, sizeof(float[2]));
        for (int axis = 0; axis < 3; axis++)
            model->positions.items[index].xyz[axis] =
                foreign->bounds.min[axis] + (foreign->bounds.max[axis] - foreign->bounds.min[axis]) *
                                                plait_clamp(mesh->uvs[2 * index + (size_t)axis % 2], 0.0f, 1.0f);
    }
    return true;
}

bool decoder_mesh_load(decoder_asset *self, const plait_load *load, plait_error *error)
{
    mesh_model model = {0};
    if (!build_model(self->foreign, &model, error)) {
        mesh_model_free(&model);
        return false;
    }
    if (!mesh_load_model(load, &model, &self->mesh, error))
        return false;
    mesh_asset *asset = self->mesh.data;
    asset->bounds = self->foreign->bounds;
    memset(asset->texels, 0, asset->texel_count * sizeof *asset->texels);
    return true;
}

static void detach(const plait_device *where, void *pointer)
{
    mesh_attachment *self = pointer;
    if (self->arrays) {
        *self->arrays = self->original;
        mesh_renderer.detach(where, self->arrays);
    }
    where->release(where, self->positions);
    where->release(where, self->texels);
    free(self);
}

static bool attach(const void *pointer, const plait_device *where, void **attachment, plait_error *error)
{
    const mesh_asset *asset = ((const decoder_asset *)pointer)->mesh.data;
    mesh_attachment *self = *attachment = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->positions = where->allocate(where, asset->model.positions.count * sizeof(mesh_position), error);
    self->texels = where->allocate(where, asset->texel_count * sizeof(uint32_t), error);
    void *arrays;
    if (!self->positions || !self->texels || !mesh_renderer.attach(asset, where, &arrays, error)) {
        detach(where, self);
        return false;
    }
    self->arrays = arrays;
    self->original = *self->arrays;
    self->arrays->positions = self->positions;
    self->arrays->texels = self->texels;
    return true;
}

static void import_items(void *context, int index, int thread)
{
    (void)thread;
    const mesh_import *task = context;
    for (int item = index * TASK_ITEMS; item < min_int((index + 1) * TASK_ITEMS, task->width * task->height); item++)
        mesh_import_item(task, item);
}

/* What a GPU gets on the host is converted there, and then sent. */
static bool run_import(decoder_workspace *work, const plait_device *where, mesh_import task, plait_error *error)
{
    bool on_host = task.kind == IMPORT_LEVEL ? where->kind == PLAIT_DEVICE_CPU : task.source.gpu == TENSOR_ON_HOST;
    bool done = true;
    if (!on_host) {
        ON_CUDA(done = launch_mesh_import(&task, where->stream, error));
        return done;
    }
    void *output = task.output;
    size_t bytes = (size_t)task.width * (size_t)task.height *
                   (task.kind == IMPORT_VERTICES ? sizeof(mesh_position) : sizeof(uint32_t));
    if (where->kind != PLAIT_DEVICE_CPU) {
        if (!array_resize(&work->staging, bytes, error))
            return false;
        task.output = work->staging.items;
    }
    plait_parallel_for(where->threads, divide_up(task.width * task.height, TASK_ITEMS), import_items, &task);
    return task.output == output || where->upload(where, output, task.output, bytes, error);
}

static bool open_source(const struct DLManagedTensor *given, const plait_device *where, mesh_import *task,
                        plait_error *error)
{
    if (!given)
        return fail(error, "there is none");
    if (!tensor_open(given, &task->source, error) || !decoder_check_place(&task->source, where, error))
        return false;
    shape_text wanted;
    snprintf(wanted.text, sizeof wanted.text, "[%.0d%s%d, 3]", task->kind == IMPORT_TEXELS ? task->height : 0,
             task->kind == IMPORT_TEXELS ? ", " : "", task->width);
    return tensor_fit(given, (int64_t[]){task->height, task->width, 3}, &task->source) ||
           fail(error, "its shape is %s, and must be %s", tensor_shape_text(given).text, wanted.text);
}

static bool decode(decoder_workspace *work, const plait_job *job, const mesh_asset *asset, plait_error *error)
{
    const mesh_attachment *own = job->elements->attachment;
    const mesh_texture *texture = asset->textures.items;
    mesh_import vertices = {IMPORT_VERTICES, work->foreign->mesh.vertex_count, 1, own->positions,
                            .bounds = work->foreign->bounds};
    mesh_import level = {IMPORT_TEXELS, texture->width, texture->height, own->texels};
    plait_decoded result;
    if (!decoder_call(job, job->elements, &result, error))
        return false;
    if (!open_source(result.vertices, job->device, &vertices, error))
        return fail_in(error, "the decoder's vertices");
    if (!open_source(result.texture, job->device, &level, error))
        return fail_in(error, "the decoder's texture");
    bool done = run_import(work, job->device, vertices, error) && run_import(work, job->device, level, error);
    for (int index = 1; done && index <= texture->last_level; index++) {
        level = (mesh_import){IMPORT_LEVEL,
                              max_int(level.width / 2, 1),
                              max_int(level.height / 2, 1),
                              own->texels + texture->offsets[index],
                              .finer = level.output,
                              .finer_width = level.width,
                              .finer_height = level.height};
        done = run_import(work, job->device, level, error);
    }
    return done;
}

static bool render(const plait_job *job, plait_error *error)
{
    decoder_workspace *work = job->workspace;
    const mesh_asset *asset = ((const decoder_asset *)job->elements->asset)->mesh.data;
    if (!avatar_stand_ins_are_current(&work->stand_ins, job) &&
        !(avatar_stand_ins_begin(&work->stand_ins, job, error) && decode(work, job, asset, error)))
        return false;
    avatar_stand_ins_end(&work->stand_ins, job);
    plait_element element = *job->elements;
    element.asset = asset;
    element.attachment = ((const mesh_attachment *)job->elements->attachment)->arrays;
    element.state = asset->rest;
    plait_job meshes = *job;
    meshes.workspace = work->mesh_workspace;
    meshes.elements = &element;
    /* The rasteriser's history follows rigid motion only. */
    meshes.live = false;
    return mesh_renderer.render(&meshes, error);
}

static bool grow(const plait_device *where, void *workspace, uint64_t overflow, plait_error *error)
{
    return mesh_renderer.grow(where, ((decoder_workspace *)workspace)->mesh_workspace, overflow, error);
}

void decoder_mesh_adapt(plait_renderer *renderer)
{
    renderer->flags &= ~(PLAIT_MERGES | PLAIT_CUTS);
    renderer->attach = attach;
    renderer->detach = detach;
    renderer->render = render;
    renderer->grow = grow;
}
