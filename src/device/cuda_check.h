#pragma once

#include "base/error.h"

#include <cuda_runtime_api.h>

/* `doing` completes "CUDA failed while ...". */
static inline bool cuda_check(cudaError_t status, const char *doing, plait_error *error)
{
    if (status == cudaSuccess)
        return true;
    /* Clears the error, where it can be, so that the next check is not blamed for it. */
    (void)cudaGetLastError();
    return fail(error, "CUDA failed while %s: %s", doing, cudaGetErrorString(status));
}
