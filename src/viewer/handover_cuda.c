#include "viewer/handover_cuda.h"

#include "device/device_cuda.h"
#include "device/thread_context.h"

#include <string.h>
#include <unistd.h>

int cuda_find_gpu(const uint8_t uuid[16])
{
    int count = 0;
    struct cudaDeviceProp properties;
    if (!cuda_check(cudaGetDeviceCount(&count), "", NULL))
        return -1;
    for (int ordinal = 0; ordinal < count; ordinal++)
        if (cuda_check(cudaGetDeviceProperties(&properties, ordinal), "", NULL) &&
            memcmp(properties.uuid.bytes, uuid, sizeof properties.uuid.bytes) == 0)
            return ordinal;
    return -1;
}

bool cuda_import(shared_memory *self, int ordinal, int memory, size_t bytes, int semaphore, plait_error *error)
{
    struct cudaExternalMemoryHandleDesc memory_desc = {.type = cudaExternalMemoryHandleTypeOpaqueFd,
                                                       .handle.fd = memory,
                                                       .size = bytes,
                                                       .flags = cudaExternalMemoryDedicated};
    struct cudaExternalSemaphoreHandleDesc semaphore_desc = {.type = cudaExternalSemaphoreHandleTypeOpaqueFd,
                                                             .handle.fd = semaphore};
    struct cudaExternalMemoryBufferDesc buffer = {.size = bytes};
    self->ordinal = ordinal;
    saved_context before;
    bool is_selected = context_visit_gpu(&before, ordinal, error);
    bool done = is_selected &&
                cuda_check(cudaImportExternalMemory((cudaExternalMemory_t *)&self->imported, &memory_desc),
                           "importing Vulkan's memory", error) &&
                cuda_check(cudaExternalMemoryGetMappedBuffer((void **)&self->memory, self->imported, &buffer),
                           "mapping Vulkan's memory", error) &&
                cuda_check(cudaImportExternalSemaphore((cudaExternalSemaphore_t *)&self->semaphore, &semaphore_desc),
                           "importing Vulkan's semaphore", error);
    if (is_selected)
        context_restore(&before);
    /* CUDA owns those that it imported. */
    if (!self->imported)
        close(memory);
    if (!self->semaphore)
        close(semaphore);
    return done;
}

bool cuda_stage(shared_memory *self, int ordinal, size_t bytes, plait_error *error)
{
    saved_context before;
    self->ordinal = ordinal;
    if (self->memory)
        return true;
    if (!context_visit_gpu(&before, ordinal, error))
        return false;
    self->memory = cuda_backend.allocate(bytes, error);
    context_restore(&before);
    return self->memory != NULL;
}

static bool follow_partition(shared_memory *self, const device *display, plait_error *error)
{
    if (!display->backend->enter(display, error))
        return false;
    bool done = display->backend->finish(display, error);
    display->backend->leave(display);
    return done &&
           (self->stream || cuda_check(cudaStreamCreateWithFlags((cudaStream_t *)&self->stream, cudaStreamNonBlocking),
                                       "creating a stream", error));
}

bool cuda_signal(shared_memory *self, const device *display, plait_error *error)
{
    cudaExternalSemaphore_t semaphore = self->semaphore;
    struct cudaExternalSemaphoreSignalParams parameters = {0};
    bool is_partition = ((const cuda_context *)display->context)->partition != NULL;
    saved_context before;
    if (!context_visit_gpu(&before, self->ordinal, error))
        return false;
    bool done = (!is_partition || follow_partition(self, display, error)) &&
                cuda_check(cudaSignalExternalSemaphoresAsync(&semaphore, &parameters, 1,
                                                             is_partition ? self->stream : display->public.stream),
                           "signalling Vulkan", error);
    context_restore(&before);
    return done;
}

void cuda_release_shared(shared_memory *self)
{
    saved_context before;
    if ((!self->memory && !self->imported) || !context_visit_gpu(&before, self->ordinal, NULL))
        return;
    cudaFree(self->memory);
    if (self->stream)
        cudaStreamDestroy(self->stream);
    if (self->imported)
        cudaDestroyExternalMemory(self->imported);
    if (self->semaphore)
        cudaDestroyExternalSemaphore(self->semaphore);
    context_restore(&before);
}
