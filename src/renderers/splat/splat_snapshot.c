/* A model that is packed from tensors again and again. */
#include "base/memory.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "formats/splat_batch.h"
#include "renderers/splat/splat_tensors.h"

#include <stdlib.h>

static bool decode_tensors(const void *source, splat_batch *batch, plait_error *error)
{
    (void)error;
    for (int index = 0; index < batch->count; index++) {
        int64_t place = (int64_t)batch->first + index;
        batch->splats[index] = splat_tensors_shape(source, place);
        for (int value = 0; value < 3 * batch->terms; value++)
            splat_batch_harmonics(batch, index)[value] = splat_tensors_harmonic(source, place, value);
    }
    return true;
}

static bool pack_on_host(splat_snapshot *self, const splat_tensors *source, plait_error *error)
{
    plait_threads *threads = thread_pool_create(core_count(), error);
    splat_cloud cloud = {0};
    bool decoded =
        threads && splat_decode_all(&cloud, source->count, source->degree, decode_tensors, source, threads, error);
    splat_model *model = decoded ? splat_model_build(&cloud, false, threads, error) : NULL;
    if (decoded)
        splat_cloud_free(&cloud);
    thread_pool_destroy(threads);
    if (!model)
        return false;
    self->model = *model;
    free(model);
    return true;
}

/* In the tensors' order. Sorting them by place would cost more than culling by chunks saves in one frame. */
static bool pack_on_gpu(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error)
{
    splat_model *model = &self->model;
    free(model->chunks);
    *model = (splat_model){.planes = model->planes,
                           .count = source->count,
                           .node_count = source->count,
                           .chunk_count = (uint32_t)divide_up((int)source->count, SPLAT_CHUNK),
                           .degree = source->degree};
    model->chunks = allocate(model->chunk_count, sizeof *model->chunks, error);
    (void)stream;
    bool done = model->chunks && fail(error, "the tensors are on a GPU, and this plait was built without CUDA");
    ON_CUDA(done = model->chunks && splat_snapshot_pack_on_gpu(self, source, stream, error));
    if (done) {
        splat_model_gather_bounds(model, model->chunk_count);
        model->core = model->centers;
    }
    return done;
}

bool splat_snapshot_take(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error)
{
    int gpu = source->count > 0 ? source->means.gpu : TENSOR_ON_HOST;
    if (gpu == TENSOR_ON_HOST || gpu != self->gpu)
        splat_snapshot_clear(self);
    self->gpu = gpu;
    return gpu == TENSOR_ON_HOST ? pack_on_host(self, source, error) : pack_on_gpu(self, source, stream, error);
}

void splat_snapshot_clear(splat_snapshot *self)
{
    if (self->gpu == TENSOR_ON_HOST)
        free(self->model.planes);
    else
        ON_CUDA(splat_snapshot_free_on_gpu(self));
    free(self->model.chunks);
    memset(self, 0, sizeof *self);
    self->gpu = TENSOR_ON_HOST;
}
