#include "adapt/fence.h"

#include "device/cuda_check.h"

static _Thread_local bool is_draining;

bool gpu_drain(plait_error *error)
{
    return cuda_check(cudaDeviceSynchronize(), "running the renderer's kernels", error);
}

void fence_set_draining(bool drains)
{
    is_draining = drains;
}

/* An event belongs to the context that is current when it is first recorded. */
static bool record(void **event, cudaStream_t stream, plait_error *error)
{
    return (*event || cuda_check(cudaEventCreateWithFlags((cudaEvent_t *)event, cudaEventDisableTiming),
                                 "creating an event", error)) &&
           cuda_check(cudaEventRecord(*event, stream), "ordering streams", error);
}

/* Each partition has a default stream of its own, but a caching allocator such as PyTorch's takes them all for one, and
 * would hand memory that is in use on one to another. So such code runs on the whole GPU's. */
static bool select_whole_gpu(const plait_device *device, plait_error *error)
{
    return cuda_check(cudaSetDevice(device->cuda_ordinal), "selecting a GPU", error);
}

bool fence_begin(fence *self, const plait_device *device, unsigned flags, plait_error *error)
{
    if (device->kind == PLAIT_DEVICE_CPU)
        return true;
    if (!self->saved.context && !context_save(&self->saved, error))
        return false;
    return !(flags & PLAIT_DEFAULT_STREAM) ||
           (record(&self->device_event, device->stream, error) && select_whole_gpu(device, error) &&
            cuda_check(cudaStreamWaitEvent(cudaStreamLegacy, self->device_event, 0), "ordering streams", error));
}

void fence_restore(const fence *self)
{
    context_restore(&self->saved);
}

bool fence_end(fence *self, const plait_device *device, unsigned flags, plait_error *error)
{
    bool follows = device->kind != PLAIT_DEVICE_CPU && flags & PLAIT_DEFAULT_STREAM;
    bool done = !follows || (select_whole_gpu(device, error) && record(&self->default_event, cudaStreamLegacy, error));
    fence_restore(self);
    if (done && is_draining && device->kind != PLAIT_DEVICE_CPU)
        done = gpu_drain(error);
    return done && (!follows ||
                    cuda_check(cudaStreamWaitEvent(device->stream, self->default_event, 0), "ordering streams", error));
}

void fence_free(fence *self)
{
    if (self->device_event)
        cudaEventDestroy(self->device_event);
    if (self->default_event)
        cudaEventDestroy(self->default_event);
}
