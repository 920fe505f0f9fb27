/* Packs tensors into a model without leaving their GPU. A block takes a chunk and a thread one splat, so that each
 * plane is written in whole lines. Memory bandwidth bounds it. */
#include "renderers/splat/splat_tensors.h"

#include "device/warp.cuh"
#include "renderers/splat/splat_pack.h"

/* Over the block, for its first thread. */
static __device__ float block_max(float value, float *warp_values)
{
    for (int step = WARP / 2; step > 0; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, step));
    if (lane_index() == 0)
        warp_values[warp_index()] = value;
    __syncthreads();
    for (int warp = 0; warp < SPLAT_CHUNK / WARP; warp++)
        value = fmaxf(value, warp_values[warp]);
    return value;
}

static __global__ void __launch_bounds__(SPLAT_CHUNK)
    splat_pack_tensors(const __grid_constant__ splat_tensors source, uint32_t *planes, splat_chunk_bounds *chunks)
{
    uint32_t index = blockIdx.x * SPLAT_CHUNK + threadIdx.x;
    uint32_t *words = planes + (size_t)blockIdx.x * splat_plane_count(source.degree) * SPLAT_CHUNK + threadIdx.x;
    splat item;
    bool valid = index < source.count;
    if (valid) {
        splat raw = splat_tensors_shape(&source, index);
        valid = splat_clean(&raw, &item);
    }
    int value_count = 3 * (source.degree + 1) * (source.degree + 1);
    for (int first = 0; first < value_count; first += 2) {
        uint32_t word = 0;
        for (int value = first; valid && value < min(first + 2, value_count); value++) {
            float number = splat_tensors_harmonic(&source, index, value);
            valid = !isnan(number);
            word |= splat_pack_harmonic(plait_to_half(plait_clamp(number, -PLAIT_HALF_MAX, PLAIT_HALF_MAX)))
                    << value % 2 * 16;
        }
        words[(SPLAT_PLANE_HARMONICS + first / 2) * SPLAT_CHUNK] = word;
    }
    uint32_t shape[SPLAT_PLANE_HARMONICS] = {};
    float reach = valid ? splat_pack_shape(&item, index, shape) : 0.0f;
    for (int plane = 0; plane < SPLAT_PLANE_HARMONICS; plane++)
        words[plane * SPLAT_CHUNK] = shape[plane];

    __shared__ float warp_values[7][SPLAT_CHUNK / WARP];
    plait_box box;
    for (int axis = 0; axis < 3; axis++) {
        box.min[axis] = -block_max(valid ? -item.position[axis] : -INFINITY, warp_values[axis]);
        box.max[axis] = block_max(valid ? item.position[axis] : -INFINITY, warp_values[3 + axis]);
    }
    reach = block_max(reach, warp_values[6]);
    if (threadIdx.x == 0)
        chunks[blockIdx.x] = box_is_empty(&box) ? splat_chunk_bounds{} : splat_pack_bounds(&box, reach);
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
    splat_pack_tensors<<<model->chunk_count, SPLAT_CHUNK, 0, stream>>>(*source, model->planes, chunks);
    return cuda_check(cudaGetLastError(), "packing splats", error) &&
           splat_copy_from_gpu(model->chunks, chunks, chunk_bytes, stream, error);
}

bool splat_snapshot_pack_on_gpu(splat_snapshot *self, const splat_tensors *source, void *stream, plait_error *error)
{
    int before;
    if (!cuda_check(cudaGetDevice(&before), "selecting a GPU", error) ||
        !cuda_check(cudaSetDevice(self->gpu), "selecting a GPU", error))
        return false;
    bool done = pack(self, source, (cudaStream_t)stream, error);
    if (before != self->gpu)
        cudaSetDevice(before);
    return done;
}

void splat_snapshot_free_on_gpu(splat_snapshot *self)
{
    cudaFree(self->model.planes);
    self->model.planes = NULL;
    self->gpu_bytes = 0;
}

bool splat_copy_from_gpu(void *to, const void *from, size_t bytes, void *stream, plait_error *error)
{
    return cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, (cudaStream_t)stream), "copying splats",
                      error) &&
           cuda_check(cudaStreamSynchronize((cudaStream_t)stream), "copying splats", error);
}
