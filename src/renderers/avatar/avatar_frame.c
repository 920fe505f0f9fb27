/* Decodes a layer's avatars into splats, a batch for each model, and has the splat renderer draw them in one sort. */
#include "renderers/avatar/avatar_frame.h"

#include "device/device.h"
#include "device/scratch.h"
#include "renderers/avatar/avatar_asset.h"
#include "renderers/avatar/avatar_stand_ins.h"
#include "renderers/workspace.h"

#include <stdlib.h>

/* The job's elements of one model. Offsets are in `lists` and in `results`. */
typedef struct batch {
    const shared_model *shared;
    char *block; /* the packed model, on this device */
    int count;
    int filled_count;
    size_t instances;
    size_t codes;
    size_t joints;
    size_t outputs[AVATAR_MOST_LAYERS + 1];
    size_t planes;
    size_t chunks;
} batch;

typedef struct workspace {
    avatar_stand_ins stand_ins;
    ARRAY(batch) batches; /* one for each model that it has ever drawn */
    ARRAY(char) staging;
    device_scratch lists; /* what goes up in each frame */
    device_scratch results;
    device_scratch environment;
    const plait_environment *uploaded;
} workspace;

void avatar_close(const plait_device *where, void *pointer)
{
    workspace *work = pointer;
    avatar_stand_ins_close(&work->stand_ins, where);
    for (size_t index = 0; where->kind != PLAIT_DEVICE_CPU && index < work->batches.count; index++)
        where->release(where, work->batches.items[index].block);
    where->release(where, work->lists.memory);
    where->release(where, work->results.memory);
    where->release(where, work->environment.memory);
    free(work->batches.items);
    free(work->staging.items);
    free(work);
}

bool avatar_open(void *user, const plait_device *where, void **pointer, plait_error *error)
{
    (void)user;
    workspace *work = allocate(1, sizeof *work, error);
    bool ready = work && avatar_stand_ins_open(&work->stand_ins, where, error);
    return workspace_hand_over(work, ready, avatar_close, where, pointer);
}

static batch *find_batch(workspace *work, const plait_element *element, const plait_device *where, plait_error *error)
{
    const shared_model *shared = ((const avatar_asset *)element->asset)->shared;
    for (batch *known = work->batches.items; known < work->batches.items + work->batches.count; known++)
        if (known->shared == shared)
            return known;
    if (!array_reserve(&work->batches, work->batches.count + 1, error))
        return NULL;
    char *block = shared->packed.block;
    if (where->kind != PLAIT_DEVICE_CPU) {
        block = where->allocate(where, shared->packed.bytes, error);
        if (!block || !where->upload(where, block, shared->packed.block, shared->packed.bytes, error)) {
            where->release(where, block);
            return NULL;
        }
    }
    work->batches.items[work->batches.count] = (batch){shared, block};
    return &work->batches.items[work->batches.count++];
}

static size_t code_pitch(const avatar_packed *packed)
{
    return packed->layer_count ? (size_t)packed->layers[0].input_count : 0;
}

static bool lay_out(workspace *work, const plait_job *job, plait_error *error)
{
    for (size_t index = 0; index < work->batches.count; index++)
        work->batches.items[index].count = work->batches.items[index].filled_count = 0;
    for (int index = 0; index < job->element_count; index++) {
        batch *own = find_batch(work, &job->elements[index], job->device, error);
        if (!own)
            return false;
        own->count++;
    }
    size_t list_bytes = 0;
    size_t result_bytes = 0;
    for (batch *next = work->batches.items; next < work->batches.items + work->batches.count; next++) {
        const avatar_packed *packed = &next->shared->packed;
        size_t count = (size_t)next->count;
        next->instances = avatar_reserve_part(&list_bytes, count, sizeof(avatar_instance));
        next->codes = avatar_reserve_part(&list_bytes, count * code_pitch(packed), sizeof(float));
        next->joints = avatar_reserve_part(&list_bytes, count * next->shared->model.rig.skeleton.joints.count,
                                           sizeof(mesh_matrix));
        for (int layer = 0; layer < packed->layer_count; layer++)
            next->outputs[layer] =
                avatar_reserve_part(&result_bytes, count * (size_t)packed->layers[layer].output_count, sizeof(float));
        next->planes = avatar_reserve_part(&result_bytes, count * (size_t)packed->chunk_count,
                                           sizeof(uint32_t[AVATAR_SPLAT_PLANES][SPLAT_CHUNK]));
        next->chunks =
            avatar_reserve_part(&result_bytes, count * (size_t)packed->chunk_count, sizeof(splat_chunk_bounds));
    }
    if (!array_resize(&work->staging, list_bytes, error) ||
        !scratch_reserve(&work->lists, job->device, list_bytes, error))
        return false;
    memset(work->staging.items, 0, list_bytes);
    return scratch_reserve(&work->results, job->device, result_bytes, error);
}

static bool upload_environment(workspace *work, const plait_job *job, plait_error *error)
{
    const plait_environment *environment = job->lights->environment;
    if (!environment || environment == work->uploaded)
        return true;
    bool done = scratch_upload(&work->environment, job->device, environment, sizeof *environment, error);
    work->uploaded = done ? environment : NULL;
    return done;
}

static void stage_element(workspace *work, const plait_job *job, int index, batch *own)
{
    const plait_element *element = &job->elements[index];
    const avatar_asset *asset = element->asset;
    const avatar_state *state = element->state;
    const avatar_model *model = &own->shared->model;
    const avatar_packed *packed = &own->shared->packed;
    size_t place = (size_t)own->filled_count++;
    size_t first_chunk = place * (size_t)packed->chunk_count;
    size_t joint_bytes = model->rig.skeleton.joints.count * sizeof(mesh_matrix);
    avatar_instance instance = {
        .gaussians = (const float *)own->block,
        .materials = asset->lighting == AVATAR_CAPTURED ? NULL : (const float *)(own->block + packed->materials),
        .influences = model->influences.count ? (const mesh_influence *)(own->block + packed->influences) : NULL,
        .joints = (const mesh_matrix *)(work->lists.memory + own->joints + place * joint_bytes),
        .planes = (uint32_t *)(work->results.memory + own->planes) + first_chunk * AVATAR_SPLAT_PLANES * SPLAT_CHUNK,
        .chunks = (splat_chunk_bounds *)(work->results.memory + own->chunks) + first_chunk,
        .moving_chunks = packed->moving_chunks,
        .changed_planes = packed->changed_planes,
        .reach = model->reach,
        .largest_scale = packed->largest_scale,
        .lights = avatar_lights_at(job, element, &state->probe)};
    if (packed->layer_count)
        instance.changes = (const float *)(work->results.memory + own->outputs[packed->layer_count - 1]) +
                           place * (size_t)packed->layers[packed->layer_count - 1].output_count;
    if (job->lights->environment && !state->probe.taken)
        instance.lights.environment = (const plait_environment *)work->environment.memory;
    char *staging = work->staging.items;
    memcpy(staging + own->instances + place * sizeof instance, &instance, sizeof instance);
    memcpy(staging + own->codes + place * code_pitch(packed) * sizeof(float), avatar_code(element),
           packed->read_count * sizeof(float));
    memcpy(staging + own->joints + place * joint_bytes, avatar_joints(element), joint_bytes);
    work->stand_ins.models.items[index] = (splat_model){.planes = instance.planes,
                                                        .chunks = instance.chunks,
                                                        .count = (uint32_t)model->gaussians.count,
                                                        .node_count = (uint32_t)model->gaussians.count,
                                                        .chunk_count = (uint32_t)packed->chunk_count,
                                                        .centers = state->centers};
}

typedef struct cpu_work {
    plait_simd simd;
    const avatar_product *product;
    const avatar_instance *instances;
    int count;
} cpu_work;

static void multiply_task(void *context, int chunk, int thread)
{
    (void)thread;
    const cpu_work *work = context;
    SIMD_PICK(avatar_multiply_chunk, work->simd)(work->product, chunk);
}

/* Neighbouring tasks take the same chunk of the model. */
static void pose_task(void *context, int index, int thread)
{
    (void)thread;
    const cpu_work *work = context;
    SIMD_PICK(avatar_pose_chunk, work->simd)(&work->instances[index % work->count], index / work->count);
}

static bool run_batch(const workspace *work, const batch *own, const plait_device *where, plait_error *error)
{
    const avatar_packed *packed = &own->shared->packed;
    avatar_product product = {.batch = own->count,
                              .inputs = (const float *)(work->lists.memory + own->codes),
                              .input_pitch = code_pitch(packed)};
    cpu_work tasks = {where->simd, &product, (const avatar_instance *)(work->lists.memory + own->instances),
                      own->count};
    bool done = true;
    (void)error;
    for (int index = 0; done && index < packed->layer_count; index++) {
        const avatar_layer *layer = &packed->layers[index];
        product.weights = (const uint32_t *)(own->block + layer->weights);
        product.biases = index + 1 < packed->layer_count ? (const float *)(own->block + layer->biases) : NULL;
        product.scale = layer->scale;
        product.input_count = layer->input_count;
        product.output_count = layer->output_count;
        product.outputs = (float *)(work->results.memory + own->outputs[index]);
        if (where->kind == PLAIT_DEVICE_CPU)
            plait_parallel_for(where->threads, layer->output_count / SPLAT_CHUNK, multiply_task, &tasks);
        else
            ON_CUDA(done = avatar_launch_product(&product, where->stream, error));
        product.inputs = product.outputs;
        product.input_pitch = (size_t)layer->output_count;
    }
    if (where->kind == PLAIT_DEVICE_CPU)
        plait_parallel_for(where->threads, own->count * packed->chunk_count, pose_task, &tasks);
    else
        ON_CUDA(done =
                    done && avatar_launch_pose(tasks.instances, own->count, packed->chunk_count, where->stream, error));
    return done;
}

static bool decode(workspace *work, const plait_job *job, plait_error *error)
{
    const plait_device *where = job->device;
    if (!avatar_stand_ins_begin(&work->stand_ins, job, error) || !lay_out(work, job, error) ||
        !upload_environment(work, job, error))
        return false;
    for (int index = 0; index < job->element_count; index++) {
        batch *own = find_batch(work, &job->elements[index], where, error);
        if (!own)
            return false;
        stage_element(work, job, index, own);
    }
    bool done = where->upload(where, work->lists.memory, work->staging.items, work->staging.count, error);
    for (const batch *next = work->batches.items; done && next < work->batches.items + work->batches.count; next++)
        done = next->count == 0 || run_batch(work, next, where, error);
    return done;
}

bool avatar_render(const plait_job *job, plait_error *error)
{
    workspace *work = job->workspace;
    return (avatar_stand_ins_are_current(&work->stand_ins, job) || decode(work, job, error)) &&
           avatar_stand_ins_draw(&work->stand_ins, job, error);
}
