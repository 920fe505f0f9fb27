#include "device/device_cuda.h"

#include <sched.h>
#include <stdlib.h>

bool driver_check(const cuda_context *context, CUresult status, const char *doing, plait_error *error)
{
    const char *text = "unknown error";
    if (status == CUDA_SUCCESS)
        return true;
    context->cuGetErrorString(status, &text);
    return fail(error, "CUDA failed while %s: %s", doing, text ? text : "unknown error");
}

static bool enter(const device *self, plait_error *error)
{
    const cuda_context *context = self->context;
    return driver_check(context, context->cuCtxPushCurrent(context->current), "selecting a GPU", error);
}

static void leave(const device *self)
{
    CUcontext left;
    ((const cuda_context *)self->context)->cuCtxPopCurrent(&left);
}

static bool open_lane(const device *self, device *lane, bool urgent, plait_error *error)
{
    const cuda_context *context = self->context;
    if (!enter(self, error))
        return false;
    int lowest = 0;
    int highest = 0;
    cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    int priority = urgent ? highest : (lowest + highest) / 2;
    cudaStream_t stream = NULL;
    bool done = context->partition ? driver_check(context,
                                                  context->cuGreenCtxStreamCreate(&stream, context->partition,
                                                                                  CU_STREAM_NON_BLOCKING, priority),
                                                  "creating a stream", error)
                                   : cuda_check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
                                                "creating a stream", error);
    lane->public.stream = stream;
    leave(self);
    return done;
}

/* The primary context stays: it is the whole process's, and the runtime holds it to the end anyway. */
static void close_device(device *self)
{
    cuda_context *context = self->context;
    if (self->public.stream && enter(self, NULL)) {
        cudaStreamSynchronize(self->public.stream);
        cudaStreamDestroy(self->public.stream);
        leave(self);
    }
    if (self->is_lane || !context)
        return;
    if (context->partition)
        context->cuGreenCtxDestroy(context->partition);
    free(context);
}

static void *allocated(cudaError_t status, void *memory, size_t bytes, const char *kind, plait_error *error)
{
    if (cuda_check(status, "allocating memory", error))
        return memory;
    if (status == cudaErrorMemoryAllocation)
        error_set(error, false, "out of %s memory: %.0f MB more were needed", kind, (double)bytes / 1e6);
    return NULL;
}

static void *allocate_memory(size_t bytes, plait_error *error)
{
    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, bytes ? bytes : 1);
    return allocated(status, memory, bytes, "GPU", error);
}

static void release(void *memory)
{
    cudaFree(memory);
}

static void *allocate_host(size_t bytes, plait_error *error)
{
    void *memory = NULL;
    cudaError_t status = cudaHostAlloc(&memory, bytes ? bytes : 1, cudaHostAllocPortable | cudaHostAllocMapped);
    return allocated(status, memory, bytes, "pinned host", error);
}

static void release_host(void *memory)
{
    cudaFreeHost(memory);
}

static bool pin(void *memory, size_t bytes, plait_error *error)
{
    return cuda_check(cudaHostRegister(memory, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped),
                      "pinning shared memory", error);
}

static void unpin(void *memory)
{
    cuda_check(cudaHostUnregister(memory), "", NULL);
}

_Static_assert(sizeof(cudaIpcMemHandle_t) == DEVICE_HANDLE_BYTES, "a handle travels as bytes");

static bool make_handle(void *memory, char handle[DEVICE_HANDLE_BYTES], plait_error *error)
{
    return cuda_check(cudaIpcGetMemHandle((cudaIpcMemHandle_t *)handle, memory), "sharing memory", error);
}

static void *open_handle(const char handle[DEVICE_HANDLE_BYTES], plait_error *error)
{
    void *memory = NULL;
    cudaError_t status =
        cudaIpcOpenMemHandle(&memory, *(const cudaIpcMemHandle_t *)handle, cudaIpcMemLazyEnablePeerAccess);
    return cuda_check(status, "opening shared memory", error) ? memory : NULL;
}

static void close_handle(void *memory)
{
    cuda_check(cudaIpcCloseMemHandle(memory), "", NULL);
}

/* Partitions of one GPU are not peers: they stand in for GPUs without peer access. */
static bool reach_peer(const device *self, const device *other)
{
    const cuda_context *context = self->context;
    int ordinal = other->public.cuda_ordinal;
    int possible = 0;
    if (device_is_cpu(other) || ordinal == self->public.cuda_ordinal ||
        !cuda_check(cudaDeviceCanAccessPeer(&possible, self->public.cuda_ordinal, ordinal), "", NULL) || !possible ||
        context->cuCtxPushCurrent(context->primary) != CUDA_SUCCESS)
        return false;
    cudaError_t status = cudaDeviceEnablePeerAccess(ordinal, 0);
    leave(self);
    return cuda_check(status, "", NULL) || status == cudaErrorPeerAccessAlreadyEnabled;
}

static bool copy(const device *self, void *to, const void *from, size_t bytes, plait_error *error)
{
    return cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, self->public.stream), "copying", error);
}

static bool copy_rows(const device *self, row_copy rows, plait_error *error)
{
    if (rows.width == rows.to_pitch && rows.width == rows.from_pitch)
        return copy(self, rows.to, rows.from, rows.width * rows.height, error);
    return cuda_check(cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.from_pitch, rows.width, rows.height,
                                        cudaMemcpyDefault, self->public.stream),
                      "copying", error);
}

static bool fill(const device *self, void *memory, int byte, size_t bytes, plait_error *error)
{
    return cuda_check(cudaMemsetAsync(memory, byte, bytes, self->public.stream), "filling memory", error);
}

/* CUDA's own waits spin without yielding. With as many workers as cores, one of them then keeps another from launching
 * for a whole time slice. */
static bool finish(const device *self, plait_error *error)
{
    cudaError_t status;
    while ((status = cudaStreamQuery(self->public.stream)) == cudaErrorNotReady)
        sched_yield();
    return cuda_check(status, "running kernels", error);
}

static bool set_mark(const device *self, device_mark *mark, plait_error *error)
{
    /* A launch that was refused shows nowhere else. */
    if (!cuda_check(cudaGetLastError(), "launching a kernel", error))
        return false;
    if (!mark->event && !cuda_check(cudaEventCreate((cudaEvent_t *)&mark->event), "creating an event", error))
        return false;
    return cuda_check(cudaEventRecord(mark->event, self->public.stream), "recording an event", error);
}

static bool await_mark(const device_mark *mark, plait_error *error)
{
    cudaError_t status;
    while ((status = cudaEventQuery(mark->event)) == cudaErrorNotReady)
        sched_yield();
    return cuda_check(status, "running kernels", error);
}

static bool follow_mark(const device *self, const device_mark *mark, plait_error *error)
{
    return cuda_check(cudaStreamWaitEvent(self->public.stream, mark->event, 0), "ordering streams", error);
}

static double between_marks_ms(const device_mark *first, const device_mark *second)
{
    float elapsed_ms = 0.0f;
    cuda_check(cudaEventElapsedTime(&elapsed_ms, first->event, second->event), "", NULL);
    return elapsed_ms;
}

static void destroy_mark(device_mark *mark)
{
    if (mark->event)
        cudaEventDestroy(mark->event);
    mark->event = NULL;
}

const device_backend cuda_backend = {
    .enter = enter,
    .leave = leave,
    .open_lane = open_lane,
    .close = close_device,
    .allocate = allocate_memory,
    .release = release,
    .allocate_host = allocate_host,
    .release_host = release_host,
    .pin = pin,
    .unpin = unpin,
    .make_handle = make_handle,
    .open_handle = open_handle,
    .close_handle = close_handle,
    .reach_peer = reach_peer,
    .copy = copy,
    .copy_rows = copy_rows,
    .fill = fill,
    .finish = finish,
    .set_mark = set_mark,
    .await_mark = await_mark,
    .follow_mark = follow_mark,
    .between_marks_ms = between_marks_ms,
    .free_mark = destroy_mark,
};
