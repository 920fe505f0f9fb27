#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The architecture, such as 90, that the kernels which the current GPU runs were written for. Fails if it runs none. */
cudaError_t kernel_generation(int *generation);

#ifdef __cplusplus
}
#endif
