#include "device/scratch.h"

bool scratch_reserve(device_scratch *self, const plait_device *where, size_t bytes, plait_error *error)
{
    if (bytes <= self->bytes)
        return true;
    /* Headroom, because rectangles and lists creep from frame to frame. */
    bytes += bytes / 4;
    where->release(where, self->memory);
    self->memory = where->allocate(where, bytes, error);
    self->bytes = self->memory ? bytes : 0;
    return self->memory != NULL;
}

bool scratch_upload(device_scratch *self, const plait_device *where, const void *host, size_t bytes, plait_error *error)
{
    return scratch_reserve(self, where, bytes, error) && where->upload(where, self->memory, host, bytes, error);
}
