/* What the CUDA back end shares with the code that opens GPUs. */
#pragma once

#include "device/cuda_check.h"
#include "device/device.h"

#include <cuda.h>

#define DRIVER_FUNCTIONS(each)                                                                                         \
    each(cuGetErrorString) each(cuDeviceGet) each(cuDevicePrimaryCtxRetain) each(cuCtxPushCurrent)                     \
        each(cuCtxPopCurrent) each(cuDeviceGetDevResource) each(cuDevSmResourceSplitByCount)                           \
            each(cuDevResourceGenerateDesc) each(cuGreenCtxCreate) each(cuGreenCtxDestroy) each(cuCtxFromGreenCtx)     \
                each(cuGreenCtxStreamCreate)

#define DRIVER_MEMBER(name) __typeof__(name) *name;

typedef struct cuda_context {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    CUdevice gpu;
    CUcontext primary;
    CUgreenCtx partition; /* NULL for a whole GPU */
    CUcontext current;
} cuda_context;

extern const device_backend cuda_backend;

bool driver_check(const cuda_context *context, CUresult status, const char *doing, plait_error *error);
