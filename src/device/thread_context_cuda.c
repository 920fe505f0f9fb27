#include "device/thread_context.h"

#include "device/cuda_check.h"

#include <cuda.h>

enum {
    DRIVER_API_VERSION = 12050 /* the first with streams on green contexts */
};

bool find_driver_function(const char *name, void *pointer, plait_error *error)
{
    enum cudaDriverEntryPointQueryResult found;
    cudaError_t status = cudaGetDriverEntryPointByVersion(name, pointer, DRIVER_API_VERSION, cudaEnableDefault, &found);
    if (!cuda_check(status, "", NULL) || found != cudaDriverEntryPointSuccess)
        return fail(error, "the NVIDIA driver lacks %s; update it to 555 or later", name);
    return true;
}

bool context_save(saved_context *self, plait_error *error)
{
    __typeof__(cuCtxGetCurrent) *get_context;
    if (!find_driver_function("cuCtxGetCurrent", &get_context, error))
        return false;
    /* It fails only if the driver has not started, and then there is none. */
    if (get_context((CUcontext *)&self->context) != CUDA_SUCCESS)
        self->context = NULL;
    return find_driver_function("cuCtxSetCurrent", &self->set_context, error);
}

void context_restore(const saved_context *self)
{
    if (self->set_context)
        ((__typeof__(cuCtxSetCurrent) *)self->set_context)(self->context);
}

bool context_visit_gpu(saved_context *before, int ordinal, plait_error *error)
{
    return context_save(before, error) && cuda_check(cudaSetDevice(ordinal), "selecting a GPU", error);
}
