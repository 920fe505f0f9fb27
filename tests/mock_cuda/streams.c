/* Streams, events and copies. Nothing in a stream is done until something waits for it, so a wait that is missing
 * leaves wrong bytes behind. */
#include "mock_cuda/machine.h"

#include "base/clock.h"

typedef struct stream_place {
    cudaStream_t stream;
    size_t count;
} stream_place;

/* One of a wait, a kernel's use of `rows.to`, a copy, and a fill. */
typedef struct operation {
    stream_place awaited;
    const char *kernel;
    row_copy rows;
    int byte;
} operation;

struct CUstream_st {
    handle own;
    ARRAY(operation) work;
    size_t done_count;
};

struct CUevent_st {
    handle own;
    stream_place place;
    bool is_timed;
    double time_ms;
};

static const char STREAM[] = "stream";

static cudaError_t gpu_status(int gpu)
{
    return report(machine.gpus[gpu].is_broken ? cudaErrorIllegalAddress : cudaSuccess);
}

int stream_gpu(cudaStream_t stream)
{
    return stream->own.context->gpu;
}

static size_t extent(size_t pitch, const row_copy *rows)
{
    return (rows->height - 1) * pitch + rows->width;
}

static void move_bytes(int gpu, const row_copy *rows, int byte)
{
    int to_gpu;
    int from_gpu = PAGEABLE;
    char *to = resolve(rows->to, extent(rows->to_pitch, rows), &to_gpu);
    const char *from = rows->from ? resolve(rows->from, extent(rows->from_pitch, rows), &from_gpu) : NULL;
    if (to && !rows->from)
        memset(to, byte, rows->width);
    if (!to || !from)
        return;
    for (size_t row = 0; row < rows->height; row++)
        memcpy(to + row * rows->to_pitch, from + row * rows->from_pitch, rows->width);
    const mock_gpu *given = &machine.gpus[gpu].given;
    if (to_gpu >= 0 && (to_gpu != gpu ? given->damages_peer_copies : from_gpu == PINNED && given->damages_fetches))
        to[rows->width / 2] ^= 4;
}

static cudaError_t run_until(stream_place end)
{
    cudaStream_t stream = end.stream;
    while (stream && stream->done_count < end.count) {
        const operation *next = &stream->work.items[stream->done_count++];
        if (next->awaited.stream)
            run_until(next->awaited);
        else if (machine.gpus[stream_gpu(stream)].is_broken)
            continue;
        else if (next->kernel)
            check_reach(stream_gpu(stream), next->rows.to, next->kernel);
        else
            move_bytes(stream_gpu(stream), &next->rows, next->byte);
    }
    return stream ? gpu_status(stream_gpu(stream)) : cudaSuccess;
}

static bool has_passed(stream_place place)
{
    return !place.stream || place.stream->done_count >= place.count;
}

static cudaError_t await_place(stream_place end)
{
    bool hurries = end.stream && machine.gpus[stream_gpu(end.stream)].given.hurries;
    for (size_t index = 0; hurries && index < machine.handles.count; index++) {
        cudaStream_t other = (cudaStream_t)machine.handles.items[index];
        if (other->own.kind != STREAM || other == end.stream || stream_gpu(other) != stream_gpu(end.stream))
            continue;
        while (other->done_count < other->work.count && has_passed(other->work.items[other->done_count].awaited))
            run_until((stream_place){other, other->done_count + 1});
    }
    return run_until(end);
}

static cudaError_t run_all(cudaStream_t stream)
{
    return stream ? await_place((stream_place){stream, stream->work.count}) : cudaErrorInvalidValue;
}

cudaError_t finish_gpu(int gpu)
{
    for (size_t index = 0; index < machine.handles.count; index++) {
        handle *next = machine.handles.items[index];
        if (next->kind == STREAM && next->context->gpu == gpu)
            run_all((cudaStream_t)next);
    }
    return gpu_status(gpu);
}

static cudaError_t enqueue(cudaStream_t stream, operation added)
{
    if (!stream)
        return cudaErrorInvalidValue;
    MUST(array_push(&stream->work, added, NULL));
    stream->own.contents = stream->work.items;
    return gpu_status(stream_gpu(stream));
}

void stream_use(cudaStream_t stream, const char *kernel, const void *pointer)
{
    enqueue(stream, (operation){.kernel = kernel, .rows.to = (void *)pointer});
}

cudaStream_t stream_named(cudaStream_t stream)
{
    CUcontext context = current_context();
    if (stream && stream != cudaStreamLegacy)
        return handle_is_live(stream, STREAM) ? stream : NULL;
    if (!context->default_stream)
        context->default_stream = handle_create(STREAM, sizeof *stream, context);
    return context->default_stream;
}

cudaStream_t stream_here(cudaStream_t stream)
{
    stream = stream_named(stream);
    if (!stream || stream_gpu(stream) == current_context()->gpu)
        return stream;
    complain("the stream is on GPU %d, but GPU %d is current", stream_gpu(stream), current_context()->gpu);
    return NULL;
}

cudaError_t stream_create(cudaStream_t *stream, CUcontext context)
{
    if (is_refused())
        return cudaErrorMemoryAllocation;
    *stream = handle_create(STREAM, sizeof **stream, context);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    ENTRY;
    if (flags != cudaStreamNonBlocking)
        return complain("the mock has only non-blocking streams");
    return report(stream_create(pStream, current_context()));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    (void)priority;
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    ENTRY;
    *leastPriority = 0;
    *greatestPriority = -5;
    return gpu_status(current_context()->gpu);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    ENTRY;
    return handle_destroy(stream, STREAM);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ENTRY;
    return run_all(stream_named(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    ENTRY;
    return finish_gpu(current_context()->gpu);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width, size_t height,
                              enum cudaMemcpyKind kind, cudaStream_t stream)
{
    ENTRY;
    row_copy rows = {dst, dpitch, src, spitch, width, height};
    int places[2];
    stream = stream_named(stream);
    if (width == 0 || height == 0)
        return cudaSuccess;
    if (kind != cudaMemcpyDefault || width > dpitch || width > spitch ||
        !resolve(dst, extent(dpitch, &rows), &places[0]) || !resolve(src, extent(spitch, &rows), &places[1]))
        return complain("its kind is not the default, or a row is wider than its pitch");
    cudaError_t status = enqueue(stream, (operation){.rows = rows});
    /* The driver has finished with pageable memory when the call returns. */
    return places[0] == PAGEABLE || places[1] == PAGEABLE ? run_all(stream) : status;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return cudaMemcpy2DAsync(dst, count, src, count, count, 1, kind, stream);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    ENTRY;
    stream = stream_here(stream);
    if (count == 0)
        return cudaSuccess;
    if (!stream || !check_reach(stream_gpu(stream), devPtr, "a fill"))
        return cudaErrorInvalidValue;
    return enqueue(stream, (operation){.rows = {devPtr, count, .width = count, .height = 1}, .byte = value});
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    ENTRY;
    if (is_refused())
        return report(cudaErrorMemoryAllocation);
    *event = handle_create("event", sizeof **event, current_context());
    (*event)->is_timed = !(flags & cudaEventDisableTiming);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    ENTRY;
    return handle_destroy(event, "event");
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ENTRY;
    stream = stream_named(stream);
    if (!stream || !handle_is_live(event, "event") || event->own.context != stream->own.context)
        return complain("the event and the stream are of different contexts");
    event->place = (stream_place){stream, stream->work.count};
    event->time_ms = clock_ms();
    return gpu_status(stream_gpu(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    ENTRY;
    if (flags || !handle_is_live(event, "event") || !event->place.stream)
        return complain("the event has not been recorded, so nothing is waited for");
    return enqueue(stream_named(stream), (operation){event->place});
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    ENTRY;
    current_context();
    return handle_is_live(event, "event") ? await_place(event->place) : cudaErrorInvalidValue;
}

static bool has_time(cudaEvent_t event)
{
    return handle_is_live(event, "event") && event->is_timed && event->place.stream && has_passed(event->place);
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    ENTRY;
    current_context();
    if (!has_time(start) || !has_time(end))
        return complain("an event is not timed, not recorded, or not waited for");
    if (start->own.context != end->own.context)
        return complain("the events are of different contexts");
    *ms = (float)(end->time_ms - start->time_ms);
    return cudaSuccess;
}
