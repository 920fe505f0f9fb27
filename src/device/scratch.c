#include "device/scratch.h"

bool scratch_reserve(scratch *self, const plait_device *where, size_t bytes, plait_error *error)
{
    if (bytes <= self->bytes)
        return true;
    /* What has grown once is likely to grow again. */
    bytes += self->memory ? bytes / 2 : 0;
    where->release(where, self->memory);
    self->memory = where->allocate(where, bytes, error);
    self->bytes = self->memory ? bytes : 0;
    return self->memory != NULL;
}
