/* GPUs, each thread's stack of contexts, partitions, and the driver's entry points. */
#include "mock_cuda/machine.h"

#include "device/device_cuda.h"

#include <stdio.h>

enum {
    MOST_DEPTH = 8
};

static _Thread_local CUcontext stack[MOST_DEPTH];
static _Thread_local int depth;

static CUcontext primary_context(int gpu)
{
    CUcontext *primary = &machine.gpus[gpu].primary;
    if (!*primary) {
        *primary = handle_create("context", sizeof **primary, NULL);
        (*primary)->gpu = gpu;
    }
    return *primary;
}

static void set_context(CUcontext context)
{
    depth -= depth > 0;
    if (context)
        stack[depth++] = context;
}

CUcontext current_context(void)
{
    if (depth == 0) {
        complain("no context is current, so this starts one on GPU 0");
        set_context(primary_context(0));
    }
    handle_is_live(stack[depth - 1], "context");
    return stack[depth - 1];
}

void drop_contexts(void)
{
    depth = 0;
}

const void *mock_cuda_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static bool is_gpu(int ordinal)
{
    return (ordinal >= 0 && ordinal < machine.gpu_count) || !complain("there is no GPU %d", ordinal);
}

cudaError_t cudaSetDevice(int ordinal)
{
    ENTRY;
    if (!is_gpu(ordinal))
        return cudaErrorInvalidDevice;
    set_context(primary_context(ordinal));
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = machine.gpu_count;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int ordinal)
{
    ENTRY;
    if (!is_gpu(ordinal))
        return cudaErrorInvalidDevice;
    const mock_gpu *given = &machine.gpus[ordinal].given;
    *prop = (struct cudaDeviceProp){.major = given->generation / 10,
                                    .minor = given->generation % 10,
                                    .multiProcessorCount = given->multiprocessors,
                                    .totalGlobalMem = (size_t)8 << 30,
                                    .uuid.bytes = {(char)(ordinal + 1)}};
    snprintf(prop->name, sizeof prop->name, "mock sm_%d", given->generation);
    return cudaSuccess;
}

int most_shared_bytes(int generation)
{
    return (generation == 80 ? 163 : generation == 90 || generation == 100 ? 227 : 99) << 10;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int ordinal)
{
    ENTRY;
    if (!is_gpu(ordinal) || attr != cudaDevAttrMaxSharedMemoryPerBlockOptin)
        return complain("the mock lacks attribute %d", attr);
    *value = most_shared_bytes(machine.gpus[ordinal].given.generation);
    return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int ordinal, int peerDevice)
{
    ENTRY;
    if (!is_gpu(ordinal) || !is_gpu(peerDevice))
        return cudaErrorInvalidDevice;
    *canAccessPeer = ordinal != peerDevice && machine.gpus[ordinal].given.peers >> peerDevice & 1;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    ENTRY;
    CUcontext context = current_context();
    gpu_state *own = &machine.gpus[context->gpu];
    if (flags || context != own->primary || !(own->given.peers >> peerDevice & 1))
        return complain("this context of GPU %d can't have access to GPU %d", context->gpu, peerDevice);
    bool had_access = own->enabled_peers >> peerDevice & 1;
    own->enabled_peers |= 1u << peerDevice;
    return report(had_access ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *gpu, int ordinal)
{
    ENTRY;
    *gpu = ordinal;
    return is_gpu(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTRY;
    *pctx = primary_context(dev);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    ENTRY;
    if (!handle_is_live(ctx, "context") || depth == MOST_DEPTH)
        return (CUresult)complain("contexts are pushed and not popped");
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    ENTRY;
    if (depth == 0)
        return (CUresult)complain("no context is current");
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = (CUcontext)mock_cuda_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    ENTRY;
    if (ctx && !handle_is_live(ctx, "context"))
        return CUDA_ERROR_INVALID_CONTEXT;
    set_context(ctx);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice ordinal, CUdevResource *resource, CUdevResourceType type)
{
    const mock_gpu *given = &machine.gpus[ordinal].given;
    bool has_clusters = given->generation >= 90;
    *resource =
        (CUdevResource){type, .sm = {(unsigned)given->multiprocessors, has_clusters ? 8 : 4, has_clusters ? 8 : 2}};
    return CUDA_SUCCESS;
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned *nbGroups, const CUdevResource *input,
                                     CUdevResource *remaining, unsigned useFlags, unsigned minCount)
{
    (void)remaining;
    bool is_fine = useFlags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
    unsigned least = is_fine ? 2 : input->sm.minSmPartitionSize;
    unsigned size = round_up(minCount > least ? minCount : least, is_fine ? 2 : input->sm.smCoscheduledAlignment);
    if (input->sm.smCount / size < *nbGroups)
        *nbGroups = input->sm.smCount / size;
    for (unsigned index = 0; index < *nbGroups; index++)
        result[index] = (CUdevResource){input->type, .sm = {size}};
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources, unsigned nbResources)
{
    *phDesc = (CUdevResourceDesc)resources;
    return nbResources > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags)
{
    ENTRY;
    if (!desc || flags != CU_GREEN_CTX_DEFAULT_STREAM)
        return (CUresult)complain("it needs resources and a default stream");
    CUcontext made = handle_create("context", sizeof *made, primary_context(dev));
    made->gpu = dev;
    *phCtx = (CUgreenCtx)made;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    ENTRY;
    if (!handle_is_live(hCtx, "context"))
        return CUDA_ERROR_INVALID_CONTEXT;
    ((handle *)hCtx)->is_live = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx)
{
    *pContext = (CUcontext)hCtx;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned flags, int priority)
{
    ENTRY;
    (void)priority;
    if (flags != CU_STREAM_NON_BLOCKING)
        return (CUresult)complain("a partition's stream must be non-blocking");
    return (CUresult)stream_create(phStream, (CUcontext)greenCtx);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned cudaVersion,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    ENTRY;
    (void)cudaVersion, (void)flags;
#define OFFER(name) *funcPtr = strcmp(symbol, #name) == 0 ? (void *)name : *funcPtr;
    *funcPtr = NULL;
    DRIVER_FUNCTIONS(OFFER)
    OFFER(cuCtxGetCurrent)
    OFFER(cuCtxSetCurrent)
    if (driverStatus)
        *driverStatus = cudaDriverEntryPointSuccess;
    return *funcPtr ? cudaSuccess : complain("the mock lacks %s", symbol);
}
