#include "viewer/handover.h"

#include "engine/engine.h"
#include "viewer/display_pass.h"
#include "viewer/handover_cuda.h"

#include <stdlib.h>

struct handover {
    char *host; /* NULL if the memory is shared */
    shared_memory shared;
};

static int find_gpu(const uint8_t uuid[16])
{
    int ordinal = -1;
    (void)uuid;
    ON_CUDA(ordinal = cuda_find_gpu(uuid));
    return ordinal;
}

bool list_devices_from(const uint8_t uuid[16], char *list, size_t size)
{
    int ordinal = find_gpu(uuid);
    plait_device_info *devices = ordinal < 0 ? NULL : allocate(PLAIT_MAX_DEVICES, sizeof *devices, NULL);
    if (!devices)
        return false;
    char first[32];
    snprintf(first, sizeof first, "cuda:%d", ordinal);
    size_t length = (size_t)snprintf(list, size, "%s", first);
    int count = plait_list_devices(devices, PLAIT_MAX_DEVICES, NULL);
    bool usable = false;
    for (int index = 0; index < count && length < size; index++) {
        bool is_first = strcmp(devices[index].name, first) == 0;
        usable |= is_first;
        if (devices[index].kind == PLAIT_DEVICE_CUDA && !is_first)
            length += (size_t)snprintf(list + length, size - length, ",%s", devices[index].name);
    }
    free(devices);
    return usable;
}

bool plait_handover_is_local(const plait_frame *frame, const uint8_t uuid[16])
{
    return frame->memory == PLAIT_DEVICE_CUDA && find_gpu(uuid) == frame->engine->display->public.cuda_ordinal;
}

handover *plait_handover_wrap(void *memory, plait_error *error)
{
    handover *self = allocate(1, sizeof *self, error);
    if (self)
        self->host = memory;
    return self;
}

handover *plait_handover_import(const plait_frame *frame, int memory, size_t bytes, int semaphore, plait_error *error)
{
    handover *self = allocate(1, sizeof *self, error);
    bool done = false;
    (void)frame, (void)memory, (void)bytes, (void)semaphore;
    ON_CUDA(done = self && cuda_import(&self->shared, frame->engine->display->public.cuda_ordinal, memory, bytes,
                                       semaphore, error));
    if (done)
        return self;
    plait_handover_destroy(self);
    return NULL;
}

void plait_handover_destroy(handover *self)
{
    if (self)
        ON_CUDA(cuda_release_shared(&self->shared));
    free(self);
}

bool plait_handover_write(handover *self, const plait_frame *frame, const handover_layout *layout, float near,
                          plait_error *error)
{
    const device *display = frame->engine->display;
    bool staged = self->host && !device_is_cpu(display);
    bool done = true;
    if (staged)
        ON_CUDA(done = cuda_stage(&self->shared, display->public.cuda_ordinal, handover_bytes(layout), error));
    if (!done || !display->backend->enter(display, error))
        return false;
    char *memory = self->host && !staged ? self->host : self->shared.memory;
    for (int view = 0; view < layout->view_count; view++)
        display_pass_run(
            display, &(display_pass){.from = frame->images[view],
                                     .kind = layout->passthrough ? DISPLAY_PASSTHROUGH : DISPLAY_COLOR,
                                     .color = (uint32_t *)(memory + handover_offset(layout, view, false)),
                                     .depth = layout->depth_bytes ? memory + handover_offset(layout, view, true) : NULL,
                                     .pitch = layout->width,
                                     .short_depth = layout->depth_bytes == 2,
                                     .blue_first = layout->blue_first,
                                     .near = near});
    display->backend->leave(display);
    if (!self->host)
        ON_CUDA(done = cuda_signal(&self->shared, display, error));
    return done && (!staged || device_copy_now(display, self->host, memory, handover_bytes(layout), error));
}
