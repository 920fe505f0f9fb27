/* The mock's lock, errors and handles, and what tests call. */
#include "mock_cuda/machine.h"

#include <execinfo.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

machine_state machine;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *current_call;
static _Thread_local cudaError_t last_error;

const char *begin_call(const char *name)
{
    pthread_mutex_lock(&lock);
    return current_call = name;
}

void end_call(const char **name)
{
    (void)name;
    pthread_mutex_unlock(&lock);
}

cudaError_t report(cudaError_t status)
{
    last_error = status == cudaSuccess ? last_error : status;
    return status;
}

cudaError_t complain(const char *format, ...)
{
    if (!machine.complaint[0]) {
        va_list values;
        va_start(values, format);
        size_t length = (size_t)snprintf(machine.complaint, sizeof machine.complaint, "%s: ", current_call);
        vsnprintf(machine.complaint + length, sizeof machine.complaint - length, format, values);
        va_end(values);
    }
    return report(cudaErrorInvalidValue);
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorMemoryAllocation         ? "out of memory"
           : error == cudaErrorNoKernelImageForDevice ? "no kernel image is available for execution on the device"
           : error == cudaErrorIllegalAddress         ? "an illegal memory access was encountered"
                                                      : machine.complaint;
}

static bool is_new_caller(void)
{
    void *returns[64];
    uintptr_t digest = (uintptr_t)current_context()->gpu;
    for (int count = backtrace(returns, COUNT_OF(returns)); count > 0; count--)
        digest = digest * 1000003 + (uintptr_t)returns[count - 1];
    for (size_t index = 0; index < machine.refused_callers.count; index++)
        if (machine.refused_callers.items[index] == digest)
            return false;
    return array_push(&machine.refused_callers, digest, NULL);
}

bool is_refused(void)
{
    if (machine.refusal_count == machine.refused || (machine.granted == MOCK_KNOWN_CALLERS && !is_new_caller()))
        return false;
    bool is_granted = machine.granted > 0;
    machine.granted -= is_granted;
    machine.refusal_count += !is_granted;
    return !is_granted;
}

void *handle_create(const char *kind, size_t bytes, CUcontext context)
{
    handle *made = allocate(1, bytes, NULL);
    MUST(made && array_push(&machine.handles, made, NULL));
    *made = (handle){kind, context, true};
    return made;
}

bool handle_is_live(const void *pointer, const char *kind)
{
    const handle *self = pointer;
    bool is_live =
        self && strcmp(self->kind, kind) == 0 && self->is_live && (!self->context || self->context->own.is_live);
    if (!is_live)
        complain("the %s is not one, or it or its context has been destroyed", kind);
    return is_live;
}

cudaError_t handle_destroy(void *pointer, const char *kind)
{
    current_context();
    if (!handle_is_live(pointer, kind))
        return cudaErrorInvalidValue;
    ((handle *)pointer)->is_live = false;
    return cudaSuccess;
}

static void free_handles(void)
{
    for (size_t index = 0; index < machine.handles.count; index++) {
        free(machine.handles.items[index]->contents);
        free(machine.handles.items[index]);
    }
    free(machine.handles.items);
    free(machine.pinned.items);
    free(machine.refused_callers.items);
}

void mock_cuda_begin(const mock_gpu *gpus)
{
    ENTRY;
    /* Large blocks then come as untouched pages, and most stay so. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    free_handles();
    drop_contexts();
    last_error = cudaSuccess;
    for (machine = (machine_state){0}; gpus[machine.gpu_count].generation; machine.gpu_count++)
        machine.gpus[machine.gpu_count].given = gpus[machine.gpu_count];
}

const char *mock_cuda_end(void)
{
    ENTRY;
    for (size_t index = 0; index < machine.handles.count; index++) {
        const handle *left = machine.handles.items[index];
        bool lasts = !left->context || (const void *)left == left->context->default_stream;
        if (left->is_live && !lasts)
            complain("a %s on GPU %d has leaked", left->kind, left->context->gpu);
    }
    return machine.complaint;
}

int mock_cuda_refuse(int granted, int refused)
{
    ENTRY;
    int count = machine.refusal_count;
    machine.granted = granted;
    machine.refused = refused;
    machine.refusal_count = 0;
    return count;
}

void mock_cuda_break_gpu(int ordinal)
{
    ENTRY;
    machine.gpus[ordinal].is_broken = true;
}

int mock_cuda_launch_count(int ordinal)
{
    ENTRY;
    return machine.gpus[ordinal].launch_count;
}

bool mock_cuda_has_started(int ordinal)
{
    ENTRY;
    return machine.gpus[ordinal].primary != NULL;
}
