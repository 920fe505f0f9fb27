/* Brackets a call of foreign code on a GPU. That code may work on the default stream, and may select its GPU afresh,
 * which swaps a partition's context for the whole GPU's. On the CPU these do nothing. */
#pragma once

#include "device/thread_context.h"

#include <plait/renderer.h>

typedef struct fence {
    saved_context saved; /* the device's */
    void *device_event;
    void *default_event;
} fence;

#ifdef PLAIT_HAS_CUDA
/* With PLAIT_DEFAULT_STREAM among the flags, the default stream follows the device's, and then the other way round. */
bool fence_begin(fence *self, const plait_device *device, unsigned flags, plait_error *error);
bool fence_end(fence *self, const plait_device *device, unsigned flags, plait_error *error);
/* For after a call that failed, or that did no work. */
void fence_restore(const fence *self);
void fence_free(fence *self);
/* Waits for all streams. */
bool gpu_drain(plait_error *error);
/* While this is set, this thread's fence_end does that too, so that what is read next is whole. */
void fence_set_draining(bool drains);
#else
#define fence_begin(...) true
#define fence_end(...) true
#define fence_restore(self) ((void)(self))
#define fence_free(self) ((void)(self))
#endif
