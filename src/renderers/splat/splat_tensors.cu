/* Packs tensors into a model without leaving their GPU. A block takes a chunk and a thread one splat, so that each
 * plane is written in whole lines. Memory bandwidth bounds it. */
#include "renderers/splat/splat_tensors.h"

#include "device/thread_context.h"
#include "renderers/splat/splat_chunk_bounds.cuh"

static __global__ void __launch_bounds__(SPLAT_CHUNK)
    splat_pack_tensors(const __grid_constant__ splat_tensors source, uint32_t *planes, splat_chunk_bounds *chunks)
{
    uint32_t index = blockIdx.x * SPLAT_CHUNK + threadIdx.x;
    uint32_t *words = planes + (size_t)blockIdx.x * splat_plane_count(source.degree) * SPLAT_CHUNK + threadIdx.x;
    splat item = {};
    float reach;
    bool valid = splat_tensors_pack_one(&source, index, words, &item, &reach);
    store_chunk_bounds(valid, item.position, reach, &chunks[blockIdx.x]);
}

bool splat_launch_pack(const splat_tensors *source, uint32_t *planes, splat_chunk_bounds *chunks, void *stream,
                       plait_error *error)
{
    splat_pack_tensors<<<divide_up(source->count, SPLAT_CHUNK), SPLAT_CHUNK, 0, (cudaStream_t)stream>>>(*source, planes,
                                                                                                        chunks);
    return cuda_check(cudaGetLastError(), "packing splats", error);
}

static bool copy_now(void *to, const void *from, size_t bytes, cudaStream_t stream, plait_error *error)
{
    return cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying splats", error) &&
           cuda_check(cudaStreamSynchronize(stream), "copying splats", error);
}

static bool pack(splat_snapshot *self, const splat_tensors *source, cudaStream_t stream, plait_error *error)
{
    splat_model *model = &self->model;
    size_t plane_bytes = splat_model_plane_bytes(model);
    size_t chunk_bytes = model->chunk_count * sizeof *model->chunks;
    if (plane_bytes + chunk_bytes > self->gpu_bytes) {
        /* Training adds splats as it goes. */
        size_t bytes = (plane_bytes + chunk_bytes) / 4 * 5;
        splat_snapshot_free_on_gpu(self);
        if (!cuda_check(cudaMalloc(&model->planes, bytes), "allocating memory for splats", error))
            return false;
        self->gpu_bytes = bytes;
    }
    splat_chunk_bounds *chunks = (splat_chunk_bounds *)((char *)model->planes + plane_bytes);
    return splat_launch_pack(source, model->planes, chunks, stream, error) &&
           copy_now(model->chunks, chunks, chunk_bytes, stream, error);
}

bool splat_snapshot_pack_on_gpu(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error)
{
    saved_context before;
    if (!context_visit_gpu(&before, self->gpu, error))
        return false;
    bool done = pack(self, source, (cudaStream_t)stream, error);
    context_restore(&before);
    return done;
}

void splat_snapshot_free_on_gpu(splat_snapshot *self)
{
    saved_context before;
    if (self->model.planes && context_visit_gpu(&before, self->gpu, NULL)) {
        cudaFree(self->model.planes);
        context_restore(&before);
    }
    self->model.planes = NULL;
    self->gpu_bytes = 0;
}

bool splat_snapshot_copy_from_gpu(const splat_snapshot *self, const plait_device *where, void *to, plait_error *error)
{
    /* A CPU's thread has no context of its own. */
    saved_context before = {};
    if (where->kind == PLAIT_DEVICE_CPU && !context_visit_gpu(&before, self->gpu, error))
        return false;
    bool done =
        copy_now(to, self->model.planes, splat_model_plane_bytes(&self->model), (cudaStream_t)where->stream, error);
    context_restore(&before);
    return done;
}
