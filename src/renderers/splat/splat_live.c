/* The splat renderer, for splats that the application replaces between frames.
 *
 * An update packs them into the back snapshot. A frame begins by swapping that to the front, so that all its bands show
 * the same one, and each device copies the front snapshot when it next draws. */
#include "base/geometry.h"
#include "base/memory.h"
#include "device/device.h"
#include "device/scratch.h"
#include "formats/splat_batch.h"
#include "renderers/splat/splat_renderer.h"
#include "renderers/splat/splat_tensors.h"

#include <pthread.h>
#include <stdlib.h>

struct plait_splats {
    pthread_mutex_t back_lock; /* taken first */
    pthread_rwlock_t front_lock;
    splat_snapshot front;
    splat_snapshot back;
};

typedef struct device_copy {
    splat_model model; /* first, because that is what the splat renderer takes an attachment to be */
    uint64_t version;
    device_scratch arrays;
} device_copy;

plait_splats *plait_splats_create(plait_error *error)
{
    plait_splats *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    pthread_mutex_init(&self->back_lock, NULL);
    pthread_rwlock_init(&self->front_lock, NULL);
    self->front.gpu = self->back.gpu = TENSOR_ON_HOST;
    self->front.model.drawn = box_empty();
    return self;
}

void plait_splats_destroy(plait_splats *self)
{
    if (!self)
        return;
    splat_snapshot_clear(&self->front);
    splat_snapshot_clear(&self->back);
    pthread_mutex_destroy(&self->back_lock);
    pthread_rwlock_destroy(&self->front_lock);
    free(self);
}

bool plait_splats_update(plait_splats *self, const plait_splat_tensors *tensors, plait_error *error)
{
    splat_tensors source;
    if (!splat_tensors_open(tensors, &source, error))
        return false;
    pthread_mutex_lock(&self->back_lock);
    bool done = splat_snapshot_take(&self->back, &source, tensors->stream, error);
    self->back.model.antialias_variance = tensors->antialiased ? SPLAT_USUAL_VARIANCE : 0.0f;
    self->back.version = done ? self->front.version + 1 : 0;
    pthread_mutex_unlock(&self->back_lock);
    return done;
}

static void show_latest(plait_splats *self)
{
    pthread_mutex_lock(&self->back_lock);
    if (self->back.version > self->front.version) {
        pthread_rwlock_wrlock(&self->front_lock);
        splat_snapshot shown = self->front;
        self->front = self->back;
        self->back = shown;
        pthread_rwlock_unlock(&self->front_lock);
    }
    pthread_mutex_unlock(&self->back_lock);
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    plait_splats *self = user;
    show_latest(self);
    pthread_rwlock_rdlock(&self->front_lock);
    const splat_model *model = &self->front.model;
    *asset = (plait_asset){.data = self,
                           .kind = "splats",
                           .count = model->count,
                           .core = model->count ? model->core : box_infinite(),
                           .device_bytes = splat_model_plane_bytes(model)};
    pthread_rwlock_unlock(&self->front_lock);
    return !request->path || fail(error, "splats from tensors take no file");
}

static bool update(const plait_element *element, double time, plait_error *error)
{
    (void)time, (void)error;
    show_latest((plait_splats *)element->asset);
    return true;
}

static void bounds(const plait_element *element, plait_box *box)
{
    plait_splats *self = (plait_splats *)element->asset;
    plait_element plain = *element;
    plain.asset = &self->front.model;
    pthread_rwlock_rdlock(&self->front_lock);
    splat_renderer.bounds(&plain, box);
    pthread_rwlock_unlock(&self->front_lock);
}

static bool attach(const void *asset, const plait_device *where, void **attachment, plait_error *error)
{
    (void)asset, (void)where;
    *attachment = allocate(1, sizeof(device_copy), error);
    return *attachment != NULL;
}

static void detach(const plait_device *where, void *attachment)
{
    where->release(where, ((device_copy *)attachment)->arrays.memory);
    free(attachment);
}

static bool refresh(device_copy *copy, const splat_snapshot *source, const plait_device *where, plait_error *error)
{
    size_t plane_bytes = splat_model_plane_bytes(&source->model);
    size_t chunk_bytes = source->model.chunk_count * sizeof(splat_chunk_bounds);
    copy->version = 0;
    if (!scratch_reserve(&copy->arrays, where, plane_bytes + chunk_bytes + 1, error))
        return false;
    char *memory = copy->arrays.memory;
    copy->model = source->model;
    copy->model.planes = (uint32_t *)memory;
    copy->model.chunks = (splat_chunk_bounds *)(memory + plane_bytes);
    bool done = where->upload(where, copy->model.chunks, source->model.chunks, chunk_bytes, error);
    if (source->gpu == TENSOR_ON_HOST)
        done = done && where->upload(where, memory, source->model.planes, plane_bytes, error);
    else
        ON_CUDA(done = done && splat_snapshot_copy_from_gpu(source, where, memory, error));
    copy->version = done ? source->version : 0;
    return done;
}

/* All the job's elements are of the one asset. */
static bool render(const plait_job *job, plait_error *error)
{
    plait_splats *self = (plait_splats *)job->elements->asset;
    device_copy *copy = job->elements->attachment;
    pthread_rwlock_rdlock(&self->front_lock);
    bool done = copy->version == self->front.version || refresh(copy, &self->front, job->device, error);
    pthread_rwlock_unlock(&self->front_lock);
    return done && splat_renderer.render(job, error);
}

bool plait_scene_add_splats(plait_scene *scene, const char *name, plait_splats *splats, plait_error *error)
{
    static const char *const no_options[] = {NULL};
    plait_renderer renderer = splat_renderer;
    renderer.view_bounds = NULL;
    renderer.name = name;
    renderer.options = no_options;
    renderer.user = splats;
    renderer.accepts = NULL;
    renderer.load = load;
    renderer.unload = NULL;
    renderer.attach = attach;
    renderer.detach = detach;
    renderer.update = update;
    renderer.bounds = bounds;
    renderer.render = render;
    return plait_scene_add_renderer(scene, &renderer, error);
}
