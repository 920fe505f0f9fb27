/* Memory of GPUs, pinned memory, and Vulkan's. */
#include "mock_cuda/machine.h"

#include <stdlib.h>
#include <unistd.h>

/* A GPU's address is a tag that no process can map, the number of the block's handle, and the offset from a base that
 * is no likely count or float. So data, or padding that holds half an old pointer, does not pass for one. */
#define TAG 0xc0daull
#define BASE 0x81000000u
#define MOST_BYTES ((size_t)1 << 29)

enum {
    TAG_SHIFT = 48,
    NUMBER_SHIFT = 32,
    MOST_NUMBERS = 1 << 16,
};

typedef struct block {
    handle own;
    char *address;
    char *bytes;
    size_t size;
    int gpu;
} block;

static const char BLOCK[] = "block of memory";

static bool is_on_gpu(const void *address)
{
    return (uintptr_t)address >> TAG_SHIFT == TAG;
}

/* Just past its end still counts, as that is where an empty list may lie. */
static block *holder(size_t number, const void *address)
{
    block *found = number < machine.handles.count ? (block *)machine.handles.items[number] : NULL;
    return found && found->own.kind == BLOCK && (uintptr_t)address - (uintptr_t)found->address <= found->size ? found
                                                                                                              : NULL;
}

static block *find_block(const void *address)
{
    if (is_on_gpu(address))
        return holder(((uintptr_t)address >> NUMBER_SHIFT) % MOST_NUMBERS, address);
    block *found = NULL;
    for (size_t index = 0; !found && index < machine.pinned.count; index++)
        found = holder(machine.pinned.items[index], address);
    return found;
}

char *resolve(const void *address, size_t bytes, int *gpu)
{
    const block *found = find_block(address);
    *gpu = found ? found->gpu : PAGEABLE;
    if (!found && !is_on_gpu(address) && (uintptr_t)address >= (uintptr_t)getpagesize())
        return (char *)address;
    size_t offset = found ? (uintptr_t)address - (uintptr_t)found->address : 0;
    if (found && found->own.is_live && bytes <= found->size - offset)
        return found->bytes + offset;
    complain("%zu bytes at %p are not all in live memory", bytes, address);
    return NULL;
}

/* Data may look like a host's address, so freed pinned memory does not count. */
bool is_known_pointer(const void *word)
{
    const block *found = find_block(word);
    return found && (found->own.is_live || found->gpu != PINNED);
}

bool check_reach(int gpu, const void *pointer, const char *user)
{
    const block *found = find_block(pointer);
    if (!found || !found->own.is_live)
        return !complain("%s on GPU %d has memory that is freed, or not CUDA's", user, gpu);
    return found->gpu == PINNED || found->gpu == gpu || machine.gpus[gpu].enabled_peers >> found->gpu & 1 ||
           !complain("%s on GPU %d has memory of GPU %d, without peer access", user, gpu, found->gpu);
}

static cudaError_t make_block(void **address, size_t size, bool is_pinned)
{
    int gpu = current_context()->gpu;
    if (machine.gpus[gpu].is_broken)
        return report(cudaErrorIllegalAddress);
    if (is_refused())
        return report(cudaErrorMemoryAllocation);
    uintptr_t number = machine.handles.count;
    block *made = handle_create(BLOCK, sizeof *made, machine.gpus[gpu].primary);
    /* Zeroed, so that what kernels would have counted is nothing. */
    made->own.contents = calloc(size + 256, 1);
    MUST(made->own.contents && size <= MOST_BYTES && number < MOST_NUMBERS);
    MUST(!is_pinned || array_push(&machine.pinned, number, NULL));
    made->bytes = (char *)made->own.contents + (256 - (uintptr_t)made->own.contents % 256) % 256;
    if (machine.gpus[gpu].given.fresh_byte)
        memset(made->bytes, machine.gpus[gpu].given.fresh_byte, size);
    made->size = size;
    made->gpu = is_pinned ? PINNED : gpu;
    uintptr_t on_gpu = TAG << TAG_SHIFT | number << NUMBER_SHIFT | BASE;
    *address = made->address = is_pinned ? made->bytes : (char *)on_gpu; // NOLINT(performance-no-int-to-ptr)
    return cudaSuccess;
}

/* It waits for one GPU, and not for others that use the memory. Pinned memory is kept, so its address stays its own. */
static cudaError_t free_block(void *address, bool is_pinned)
{
    int gpu = current_context()->gpu;
    block *found = find_block(address);
    if (!address)
        return cudaSuccess;
    if (!found || found->address != address || (found->gpu == PINNED) != is_pinned)
        return complain("%p is not the start of such memory", address);
    finish_gpu(is_pinned ? gpu : found->gpu);
    if (!is_pinned) {
        free(found->own.contents);
        found->own.contents = NULL;
    }
    return handle_destroy(found, BLOCK);
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    ENTRY;
    return make_block(devPtr, size, false);
}

cudaError_t cudaFree(void *devPtr)
{
    ENTRY;
    return free_block(devPtr, false);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    ENTRY;
    if (flags != (cudaHostAllocPortable | cudaHostAllocMapped))
        return complain("pinned memory must be portable and mapped, for every GPU's kernels");
    return make_block(pHost, size, true);
}

cudaError_t cudaFreeHost(void *ptr)
{
    ENTRY;
    return free_block(ptr, true);
}

static void *import_descriptor(int descriptor, const char *kind)
{
    if (close(descriptor) != 0)
        complain("the descriptor is not open");
    return handle_create(kind, sizeof(handle), current_context());
}

cudaError_t cudaImportExternalMemory(cudaExternalMemory_t *extMem_out,
                                     const struct cudaExternalMemoryHandleDesc *memHandleDesc)
{
    ENTRY;
    *extMem_out = import_descriptor(memHandleDesc->handle.fd, "Vulkan allocation");
    return cudaSuccess;
}

cudaError_t cudaExternalMemoryGetMappedBuffer(void **devPtr, cudaExternalMemory_t extMem,
                                              const struct cudaExternalMemoryBufferDesc *bufferDesc)
{
    ENTRY;
    if (!handle_is_live(extMem, "Vulkan allocation") || ((handle *)extMem)->context != current_context())
        return complain("the allocation is another context's");
    return make_block(devPtr, bufferDesc->size, false);
}

cudaError_t cudaDestroyExternalMemory(cudaExternalMemory_t extMem)
{
    ENTRY;
    return handle_destroy(extMem, "Vulkan allocation");
}

cudaError_t cudaImportExternalSemaphore(cudaExternalSemaphore_t *extSem_out,
                                        const struct cudaExternalSemaphoreHandleDesc *semHandleDesc)
{
    ENTRY;
    *extSem_out = import_descriptor(semHandleDesc->handle.fd, "Vulkan semaphore");
    return cudaSuccess;
}

cudaError_t cudaSignalExternalSemaphoresAsync(const cudaExternalSemaphore_t *extSemArray,
                                              const struct cudaExternalSemaphoreSignalParams *paramsArray,
                                              unsigned numExtSems, cudaStream_t stream)
{
    ENTRY;
    (void)paramsArray;
    const handle *queue = (handle *)stream_here(stream);
    for (unsigned index = 0; index < numExtSems; index++)
        if (!queue || !handle_is_live(extSemArray[index], "Vulkan semaphore") ||
            ((handle *)extSemArray[index])->context != queue->context)
            return complain("the semaphore and the stream are of different contexts");
    return cudaSuccess;
}

cudaError_t cudaDestroyExternalSemaphore(cudaExternalSemaphore_t extSem)
{
    ENTRY;
    return handle_destroy(extSem, "Vulkan semaphore");
}

/* Another process would have the real runtime, so what shares memory with one is only here to be linked. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define LACKING(name, ...)                                                                                             \
    cudaError_t name(__VA_ARGS__)                                                                                      \
    {                                                                                                                  \
        ENTRY;                                                                                                         \
        return complain("the mock has no other processes");                                                            \
    }

// NOLINTBEGIN(misc-unused-parameters)
LACKING(cudaHostRegister, void *ptr, size_t size, unsigned flags)
LACKING(cudaHostUnregister, void *ptr)
LACKING(cudaIpcGetMemHandle, cudaIpcMemHandle_t *shared, void *devPtr)
LACKING(cudaIpcOpenMemHandle, void **devPtr, cudaIpcMemHandle_t shared, unsigned flags)
LACKING(cudaIpcCloseMemHandle, void *devPtr)
// NOLINTEND(misc-unused-parameters)
