/* For renderers, which know a device only as a plait_device. */
#pragma once

#include <plait/renderer.h>

/* Device memory that only grows, and loses its contents when it does. */
typedef struct scratch {
    char *memory;
    size_t bytes;
} scratch;

bool scratch_reserve(scratch *self, const plait_device *where, size_t bytes, plait_error *error);
