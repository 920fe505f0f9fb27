#include "device/device.h"

#include "base/memory.h"
#include "base/simd.h"
#include "base/thread_pool.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_KEPT_BYTES ((size_t)64 << 20)

static void *public_allocate(const plait_device *public, size_t bytes, plait_error *error)
{
    return ((const device *)public)->backend->allocate(bytes, error);
}

static void public_release(const plait_device *public, void *memory)
{
    const device *self = (const device *)public;
    if (!memory)
        return;
    self->backend->finish(self, NULL);
    self->backend->release(memory);
}

static bool public_upload(const plait_device *public, void *memory, const void *host, size_t bytes, plait_error *error)
{
    const device *self = (const device *)public;
    return bytes == 0 || self->backend->copy(self, memory, host, bytes, error);
}

device *device_create(const device_backend *backend, plait_device_kind kind, const char *name, int thread_count,
                      plait_error *error)
{
    device *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->threads = thread_pool_create(thread_count, error);
    if (!self->threads) {
        free(self);
        return NULL;
    }
    self->backend = backend;
    snprintf(self->name, sizeof self->name, "%s", name);
    self->public = (plait_device){.size = sizeof self->public,
                                  .kind = kind,
                                  .name = self->name,
                                  .threads = self->threads,
                                  .simd = simd_detect(),
                                  .cuda_ordinal = -1,
                                  .allocate = public_allocate,
                                  .release = public_release,
                                  .upload = public_upload};
    return self;
}

device *device_open_lane(const device *self, int thread_count, bool urgent, plait_error *error)
{
    device *lane = device_create(self->backend, self->public.kind, self->name, thread_count, error);
    if (!lane)
        return NULL;
    lane->public.cuda_ordinal = self->public.cuda_ordinal;
    lane->public.multiprocessors = self->public.multiprocessors;
    lane->memory_bytes = self->memory_bytes;
    lane->context = self->context;
    lane->is_lane = true;
    if (self->backend->open_lane(self, lane, urgent, error))
        return lane;
    device_close(lane);
    return NULL;
}

void device_close(device *self)
{
    if (!self)
        return;
    self->backend->close(self);
    thread_pool_destroy(self->threads);
    free(self);
}

bool buffer_reserve(device_buffer *buffer, size_t bytes, plait_error *error)
{
    if (buffer->memory && bytes <= buffer->bytes)
        return true;
    if (buffer->is_borrowed)
        return fail(error, "the shared memory is too small for the layers");
    /* Something that has grown once, such as a band that moves, is likely to grow again. */
    size_t wanted = buffer->memory ? bytes + bytes / 2 : bytes;
    if (buffer->memory && !device_is_cpu(buffer->owner) && (buffer->bytes <= MOST_KEPT_BYTES || buffer->is_exported) &&
        buffer->outgrown_count < COUNT_OF(buffer->outgrown))
        buffer->outgrown[buffer->outgrown_count++] = buffer->memory;
    else
        buffer_release(buffer);
    const device_backend *backend = buffer->owner->backend;
    bool entered = backend->enter(buffer->owner, error);
    buffer->memory = entered ? (buffer->on_host ? backend->allocate_host : backend->allocate)(wanted, error) : NULL;
    buffer->bytes = buffer->memory ? wanted : 0;
    if (entered)
        backend->leave(buffer->owner);
    return buffer->memory != NULL;
}

void buffer_release(device_buffer *buffer)
{
    if (!buffer->is_borrowed && (buffer->memory || buffer->outgrown_count) &&
        buffer->owner->backend->enter(buffer->owner, NULL)) {
        const device_backend *backend = buffer->owner->backend;
        void (*release)(void *) = buffer->on_host ? backend->release_host : backend->release;
        backend->finish(buffer->owner, NULL);
        release(buffer->memory);
        while (buffer->outgrown_count > 0)
            release(buffer->outgrown[--buffer->outgrown_count]);
        backend->leave(buffer->owner);
    }
    buffer->memory = NULL;
    buffer->bytes = 0;
}

void free_mark(const device *owner, device_mark *mark)
{
    if (!mark->event || !owner->backend->enter(owner, NULL))
        return;
    owner->backend->free_mark(mark);
    owner->backend->leave(owner);
}

void free_marks(const device *owner, mark_pair *marks, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        free_mark(owner, &marks[index].start);
        free_mark(owner, &marks[index].end);
    }
}

bool device_copy_now(const device *self, void *to, const void *from, size_t bytes, plait_error *error)
{
    if (!self->backend->enter(self, error))
        return false;
    bool done = self->backend->copy(self, to, from, bytes, error) && self->backend->finish(self, error);
    self->backend->leave(self);
    return done;
}
