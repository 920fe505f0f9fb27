/* Writing a frame's eyes into a buffer that Vulkan owns, in the form that a headset's swapchains take. */
#pragma once

#include "viewer/display_math.h"

#include <plait/plait.h>

/* All the eyes' colour, one after another, and then their depths. */
typedef struct handover_layout {
    int width;
    int height;
    int view_count;
    bool passthrough;
    bool blue_first;
    int depth_bytes; /* 0, 2 or 4 */
} handover_layout;

static inline size_t handover_offset(const handover_layout *layout, int view, bool depth)
{
    /* Vulkan wants each image to start at a multiple of four bytes. */
    size_t pixels = ((size_t)layout->width * (size_t)layout->height + 127) / 128 * 128;
    return pixels * (depth ? 4 * (size_t)layout->view_count + (size_t)(view * layout->depth_bytes) : 4 * (size_t)view);
}

static inline size_t handover_bytes(const handover_layout *layout)
{
    return handover_offset(layout, layout->view_count, true);
}

typedef struct handover handover;

/* Whether the frame is on the GPU with that UUID, so that its memory can be shared. */
PLAIT_API bool plait_handover_is_local(const plait_frame *frame, const uint8_t uuid[16]);
/* Takes file descriptors that Vulkan exported: of a dedicated allocation of `bytes`, and of a binary semaphore. */
PLAIT_API handover *plait_handover_import(const plait_frame *frame, int memory, size_t bytes, int semaphore,
                                          plait_error *error);
/* For host memory that Vulkan has mapped. */
PLAIT_API handover *plait_handover_wrap(void *memory, plait_error *error);
/* It needs no engine. Takes NULL. */
PLAIT_API void plait_handover_destroy(handover *self);
/* Imported memory is written in stream order, and the semaphore signalled. Host memory is complete on return. */
PLAIT_API bool plait_handover_write(handover *self, const plait_frame *frame, const handover_layout *layout, float near,
                                    plait_error *error);

/* A device list of every GPU, the one with that UUID first. False if there is none such. */
bool list_devices_from(const uint8_t uuid[16], char *list, size_t size);
