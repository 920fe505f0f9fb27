/* Whole GPUs, and partitions of them as green contexts. */
#include "device/gpu.h"

#include "base/memory.h"
#include "device/device_cuda.h"
#include "device/kernel_probe.h"
#include "device/thread_context.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    OLDEST_GENERATION = 8,
    MOST_GROUPS = 256,
};

int gpu_count(plait_error *why)
{
    int count = 0;
    int driver = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (cuda_check(status, "looking for GPUs", why))
        return count;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        error_set(why, false, "no NVIDIA driver is installed");
    else if (status == cudaErrorInsufficientDriver)
        error_set(why, false, "the NVIDIA driver supports CUDA %d.%d, but this build needs %d; update the driver",
                  driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return 0;
}

bool gpu_describe(int ordinal, plait_device_info *info, plait_error *error)
{
    int count = gpu_count(error);
    if (count == 0)
        return false;
    if (ordinal >= count)
        return fail(error, "this machine has %d GPU%s, numbered from 0", count, count == 1 ? "" : "s");
    struct cudaDeviceProp properties;
    if (!cuda_check(cudaGetDeviceProperties(&properties, ordinal), "describing a GPU", error))
        return false;
    if (properties.major < OLDEST_GENERATION)
        return fail(error, "the %s has compute capability %d.%d, and plait needs 8.0 (RTX 30, A100) or later",
                    properties.name, properties.major, properties.minor);
    *info = (plait_device_info){
        .kind = PLAIT_DEVICE_CUDA, .units = properties.multiProcessorCount, .memory_bytes = properties.totalGlobalMem};
    snprintf(info->name, sizeof info->name, "cuda:%d", ordinal);
    snprintf(info->model, sizeof info->model, "%s", properties.name);
    return true;
}

static bool open_context(int ordinal, cuda_context *context, plait_error *error)
{
#define FIND(name) find_driver_function(#name, &context->name, error) &&
    return DRIVER_FUNCTIONS(FIND)
               driver_check(context, context->cuDeviceGet(&context->gpu, ordinal), "starting", error) &&
           driver_check(context, context->cuDevicePrimaryCtxRetain(&context->primary, context->gpu), "starting", error);
#undef FIND
}

/* A build for one of a machine's GPUs may have nothing for another. */
static bool has_kernels(const device *self, plait_error *error)
{
    int generation;
    if (!cuda_backend.enter(self, error))
        return false;
    cudaError_t status = kernel_generation(&generation);
    cuda_backend.leave(self);
    if (cuda_check(status, "loading the kernels", error))
        return true;
    if (status == cudaErrorNoKernelImageForDevice)
        error_set(error, false, "this build has no code for it; add its generation to CMAKE_CUDA_ARCHITECTURES");
    return false;
}

/* Takes `groups` as its partition, if there are any. */
static device *open_device(const cuda_context *shared, int ordinal, const plait_device_info *info,
                           CUdevResource *groups, int group_count, plait_error *error)
{
    device *self = device_create(&cuda_backend, PLAIT_DEVICE_CUDA, info->name, 1, error);
    cuda_context *context = self ? allocate(1, sizeof *context, error) : NULL;
    bool done = context != NULL;
    if (done) {
        *context = *shared;
        context->current = context->primary;
        self->context = context;
        self->is_partition = groups != NULL;
        self->memory_bytes = info->memory_bytes;
        self->public.cuda_ordinal = ordinal;
        self->public.multiprocessors = info->units;
    }
    if (done && groups) {
        const char *doing = "making a partition";
        CUdevResourceDesc description;
        done = driver_check(context, context->cuDevResourceGenerateDesc(&description, groups, (unsigned)group_count),
                            doing, error) &&
               driver_check(context,
                            context->cuGreenCtxCreate(&context->partition, description, context->gpu,
                                                      CU_GREEN_CTX_DEFAULT_STREAM),
                            doing, error) &&
               driver_check(context, context->cuCtxFromGreenCtx(&context->current, context->partition), doing, error);
    }
    if (done && has_kernels(self, error) && cuda_backend.open_lane(self, self, false, error))
        return self;
    device_close(self);
    return NULL;
}

device *gpu_open(int ordinal, plait_error *error)
{
    plait_device_info info;
    cuda_context context = {0};
    if (!gpu_describe(ordinal, &info, error) || !open_context(ordinal, &context, error))
        return NULL;
    return open_device(&context, ordinal, &info, NULL, 0, error);
}

/* Whether the GPU splits into `count` groups of exactly `size`. The first try keeps thread block clusters working. */
static bool split_into(const cuda_context *context, const CUdevResource *whole, int size, int count,
                       CUdevResource *groups)
{
    const unsigned flags[] = {0, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING};
    for (int attempt = 0; attempt < COUNT_OF(flags) && count <= MOST_GROUPS; attempt++) {
        unsigned made = (unsigned)count;
        if (context->cuDevSmResourceSplitByCount(groups, &made, whole, NULL, flags[attempt], (unsigned)size) ==
                CUDA_SUCCESS &&
            made == (unsigned)count && groups[0].sm.smCount == (unsigned)size)
            return true;
    }
    return false;
}

static int common_divisor(int a, int b)
{
    while (b) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A GPU can be split only once and into equal groups, so unequal partitions are each several. Returns their size. */
static int split_gpu(const cuda_context *context, int available, const int *sizes, int count, CUdevResource *groups,
                     plait_error *error)
{
    CUdevResource whole;
    if (!driver_check(context, context->cuDeviceGetDevResource(context->gpu, &whole, CU_DEV_RESOURCE_TYPE_SM),
                      "making a partition", error))
        return 0;
    if (!sizes) {
        for (int size = available / count; size > 0; size--)
            if (split_into(context, &whole, size, count, groups))
                return size;
        error_set(error, false, "its %d multiprocessors can't be split %d ways", available, count);
        return 0;
    }
    int size = 0;
    int total = 0;
    for (int index = 0; index < count; index++) {
        size = common_divisor(sizes[index], size);
        total += sizes[index];
    }
    if (size > 0 && total <= available && split_into(context, &whole, size, total / size, groups))
        return size;
    error_set(error, false, "its %d multiprocessors can't be split that way; use even counts that add up to no more",
              available);
    return 0;
}

bool gpu_open_partitions(int ordinal, const int *sizes, int count, device **devices, plait_error *error)
{
    plait_device_info whole;
    cuda_context context = {0};
    if (!gpu_describe(ordinal, &whole, error) || !open_context(ordinal, &context, error))
        return false;
    CUdevResource *groups = allocate(MOST_GROUPS, sizeof *groups, error);
    int group_size = groups ? split_gpu(&context, whole.units, sizes, count, groups, error) : 0;
    bool done = group_size > 0;
    for (int index = 0, first_group = 0; done && index < count; index++) {
        plait_device_info part = {.units = sizes ? sizes[index] : group_size,
                                  .memory_bytes = whole.memory_bytes / (uint64_t)count};
        snprintf(part.name, sizeof part.name, "cuda:%d.%d", ordinal, index);
        devices[index] = open_device(&context, ordinal, &part, groups + first_group, part.units / group_size, error);
        first_group += part.units / group_size;
        done = devices[index] != NULL;
    }
    free(groups);
    return done;
}
