#include "device/kernel_probe.h"

static __global__ void probe()
{
}

cudaError_t kernel_generation(int *generation)
{
    cudaFuncAttributes attributes = {};
    cudaError_t status = cudaFuncGetAttributes(&attributes, probe);
    *generation = attributes.ptxVersion;
    return status;
}
