/* The crowd's callbacks. Its workspace is the mesh renderer's, and all else is in its attachment. */
#include "renderers/crowd/crowd_renderer.h"

#include "base/clock.h"
#include "base/thread_pool.h"
#include "renderers/crowd/crowd_bots.h"
#include "renderers/crowd/crowd_device.h"
#include "renderers/mesh/mesh_renderer.h"

#include <limits.h>
#include <stdlib.h>

const void *crowd_upload(const plait_device *device, device_scratch *copy, const void *host, size_t bytes,
                         plait_error *error)
{
    if (bytes == 0)
        return copy;
    if (device->kind == PLAIT_DEVICE_CPU)
        return host;
    return scratch_upload(copy, device, host, bytes, error) ? copy->memory : NULL;
}

static void detach(const plait_device *device, void *attachment)
{
    crowd_device *own = attachment;
    for (size_t index = 0; index < own->layers.count; index++) {
        crowd_layer *layer = &own->layers.items[index];
        for (int size = 0; size < CROWD_SLOT_SIZES; size++)
            free(layer->free_offsets[size].items);
        free(layer->residents.items);
        free(layer->slots.items);
        device->release(device, layer->arena.memory);
    }
    device_scratch memories[sizeof own->memory / sizeof(device_scratch)];
    memcpy(memories, &own->memory, sizeof memories);
    for (int index = 0; index < COUNT_OF(memories); index++)
        device->release(device, memories[index].memory);
    for (int size = 0; size < CROWD_SPRITE_SIZES; size++) {
        free(own->caches[size].entries);
        free(own->caches[size].heads);
    }
    if (own->pool)
        mesh_detach(device, own->pool);
    if (own->helpers)
        thread_pool_destroy(own->helpers);
    if (own->timer)
        own->loops->close_timer(own->timer);
    void *arrays[] = {own->layers.items,       own->blocks.items,
                      own->sightings.items,    own->blocks_meshed.items,
                      own->meshed.items,       own->flats.items,
                      own->unbuilt.items,      own->finishes.items,
                      own->tasks.items,        own->bakes.items,
                      own->sorted_flats.items, own->order.items,
                      own->distances.items,    own};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
}

static bool upload_rig(crowd_device *own, const plait_device *device, plait_error *error)
{
    const crowd_asset *asset = own->asset;
    device_scratch *next = own->memory.rig;
    own->rig = crowd_host_rig(asset);
#define UPLOAD(name)                                                                                                   \
    (own->rig.name =                                                                                                   \
         crowd_upload(device, next++, asset->name.items, asset->name.count * sizeof *asset->name.items, error))
    return UPLOAD(parents) && UPLOAD(emote_shares) && UPLOAD(keys) && UPLOAD(joints) && UPLOAD(spans) &&
           UPLOAD(patches) && UPLOAD(patch_joints) && UPLOAD(values);
#undef UPLOAD
}

static bool attach(const void *data, const plait_device *device, void **attachment, plait_error *error)
{
    crowd_device *own = allocate(1, sizeof *own, error);
    if (!own)
        return false;
    own->asset = data;
    own->loops = &crowd_cpu_loops;
#ifdef PLAIT_HAS_CUDA
    if (device->kind == PLAIT_DEVICE_CUDA)
        own->loops = &crowd_cuda_loops;
#endif
    void *pool = NULL;
    own->timer = own->loops->open_timer(error);
    bool done = own->timer && mesh_attach(own->asset->pool, device, &pool, error);
    own->pool = pool;
    if (!done || !upload_rig(own, device, error)) {
        detach(device, own);
        return false;
    }
    *attachment = own;
    return true;
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    if (!isfinite(time))
        return fail_argument(error, "the time is not finite");
    crowd_roster_measure(element->state);
    return true;
}

/* Around every avatar, before the crop. */
static plait_box whole_box(const plait_element *element)
{
    const crowd_asset *asset = element->asset;
    const crowd_cylinder *reach = &asset->reach;
    plait_box places = crowd_roster_of(element)->places;
    if (asset->settings.bot_count > 0) {
        float edge = CROWD_BOT_RANGE * asset->settings.spacing - crowd_bot_cell(asset, 0.0f, crowd_bot_side(asset));
        box_include_box(&places, &(plait_box){{-edge, 0.0f, -edge}, {edge, 0.0f, edge}});
    }
    for (int axis = 0; axis < 3; axis++) {
        float middle = axis == 1 ? reach->center.y : 0.0f;
        float half = axis == 1 ? reach->half_height : reach->radius;
        places.min[axis] = places.min[axis] * crowd_metre(element) + middle - half;
        places.max[axis] = places.max[axis] * crowd_metre(element) + middle + half;
    }
    return places;
}

static void bounds(const plait_element *element, plait_box *box)
{
    *box = box_intersect(whole_box(element), &element->crop);
}

static crowd_layer *find_layer(crowd_device *own, uint64_t layer, plait_error *error)
{
    size_t index = 0;
    while (index < own->layers.count && own->layers.items[index].layer != layer)
        index++;
    if (!array_extend(&own->layers, index + 1, error))
        return NULL;
    own->layers.items[index].layer = layer;
    return &own->layers.items[index];
}

/* What avatars' draws share: the outfits' tints, and a finish for each part. */
static bool upload_wardrobe(crowd_frame *frame, mesh_draws *draws, plait_error *error)
{
    crowd_device *own = frame->own;
    const crowd_asset *asset = own->asset;
    const plait_job *job = frame->job;
    size_t count = asset->parts.count;
    mesh_draw common = {.flags =
                            MESH_HAS_COLORS | (affine_determinant(job->elements->to_world) < 0.0f ? MESH_MIRRORED : 0)};
    const plait_box reach = whole_box(job->elements);
    mesh_draw_crop(&common, job->elements, &reach);
    if (!array_resize(&own->finishes, 2 * count, error))
        return false;
    draws->merged = true;
    draws->blends = false;
    draws->settings = (mesh_settings){.samples = asset->settings.samples, .all_moves = true};
    for (size_t index = 0; index < 2 * count; index++) {
        mesh_draw *finish = &own->finishes.items[index];
        *finish = common;
        mesh_draw_finish(finish, &asset->pool->model, own->pool,
                         asset->parts.items[index < count ? index : index - count].material + (index >= count));
        draws->blends |= finish->flags & MESH_IS_BLENDED;
    }
    frame->finishes =
        crowd_upload(job->device, &own->memory.finishes, own->finishes.items, 2 * count * sizeof(mesh_draw), error);
    frame->tints = crowd_upload(job->device, &own->memory.tints, crowd_tints(frame->roster),
                                (size_t)frame->roster->outfit_count * count * sizeof(uint32_t), error);
    return frame->finishes && frame->tints;
}

static void record(crowd_ledger *ledger, const plait_crowd_totals *job, const double spent_ms[CROWD_MARKS])
{
    pthread_mutex_lock(&ledger->lock);
    plait_crowd_totals *sum = &ledger->totals;
    sum->posing_ms += spent_ms[CROWD_MARK_POSING];
    sum->skinning_ms += spent_ms[CROWD_MARK_SKINNING];
    sum->drawing_ms += spent_ms[CROWD_MARK_DRAWING];
    sum->impostor_ms += spent_ms[CROWD_MARK_IMPOSTORS];
    sum->choosing_ms += job->choosing_ms;
    for (int level = 0; level < PLAIT_CROWD_LEVELS; level++)
        sum->meshes[level] += job->meshes[level];
    sum->impostors += job->impostors;
    sum->posed += job->posed;
    sum->built += job->built;
    sum->triangles += job->triangles;
    pthread_mutex_unlock(&ledger->lock);
}

static bool draw(crowd_frame *frame, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_job *job = frame->job;
    mesh_workspace *work = job->workspace;
    double start_ms = clock_ms();
    if (!crowd_choose(frame, error) || !upload_wardrobe(frame, &work->draws, error) ||
        !crowd_list_meshes(frame, &work->draws, error))
        return false;
    frame->totals.choosing_ms = clock_ms() - start_ms;
    if (!crowd_run_tasks(frame, true, error))
        return false;
    own->loops->mark(own->timer, job->device, CROWD_MARK_DRAWING);
    if (!mesh_frame_draw_listed(work, job, error))
        return false;
    own->loops->mark(own->timer, job->device, CROWD_MARK_WAITING);
    if (!crowd_draw_impostors(frame, work, error))
        return false;
    own->loops->mark(own->timer, job->device, CROWD_MARK_END);
    double spent_ms[CROWD_MARKS] = {0};
    bool done = own->loops->collect(own->timer, spent_ms, error);
    record(own->asset->ledger, &frame->totals, spent_ms);
    return done;
}

/* What a failed job meant to skin and to build is not there. */
static void forget(const crowd_frame *frame)
{
    crowd_device *own = frame->own;
    for (size_t index = 0; index < frame->layer->slots.count; index++)
        frame->layer->slots.items[index].signature = 0;
    for (size_t index = 0; index < own->unbuilt.count; index++)
        own->caches[own->unbuilt.items[index].size].entries[own->unbuilt.items[index].entry].built = false;
}

static bool render(const plait_job *job, plait_error *error)
{
    crowd_device *own = job->elements->attachment;
    const plait_device *device = job->device;
    int budget = own->asset->settings.impostor_budget;
    if (budget == 0)
        budget = own->loops->budget * max_int(device->threads->count, device->multiprocessors);
    /* A device may draw several bands of a frame. */
    if (own->budget_stamp != job->frame + 1 || !job->live)
        own->budget = job->live ? budget : INT_MAX;
    own->budget_stamp = job->frame + 1;
    own->job_stamp++;
    for (int size = 0; size < CROWD_SPRITE_SIZES; size++)
        own->caches[size].steps = 0;
    crowd_frame frame = {own, find_layer(own, job->layer, error), job, crowd_roster_of(job->elements),
                         .scratch = &((mesh_workspace *)job->workspace)->images};
    if (!frame.layer)
        return false;
    bool done = draw(&frame, error);
    if (!done)
        forget(&frame);
    return done;
}

plait_renderer crowd_renderer(void)
{
    static const char *const options[] = {
        "count", "seed",   "spacing",  "clips",     "wearables",          "outfits",         "emote_bone", "samples",
        "merge", "levels", "throttle", "impostors", "impostor_megabytes", "impostor_budget", NULL};
    return (plait_renderer){PLAIT_RENDERER_HEADER,
                            .name = "crowd",
                            .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_KEEPS_HISTORY,
                            .options = options,
                            .load = crowd_load,
                            .unload = crowd_unload,
                            .open = mesh_renderer.open,
                            .close = mesh_renderer.close,
                            .attach = attach,
                            .detach = detach,
                            .update = update,
                            .bounds = bounds,
                            .render = render,
                            .grow = mesh_renderer.grow};
}
