/* For renderers, which know a device only as a plait_device. */
#pragma once

#include <plait/renderer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Device memory that only grows, and loses its contents when it does. */
typedef struct device_scratch {
    char *memory;
    size_t bytes;
} device_scratch;

bool scratch_reserve(device_scratch *self, const plait_device *where, size_t bytes, plait_error *error);
/* Makes room, and copies to its start. */
bool scratch_upload(device_scratch *self, const plait_device *where, const void *host, size_t bytes,
                    plait_error *error);

#ifdef __cplusplus
}
#endif
