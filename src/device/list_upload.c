#include "device/list_upload.h"

#include <stdlib.h>

enum {
    LIST_ALIGNMENT = 16
};

bool list_upload_run(list_upload *self, const device *own, host_list *lists, int count, plait_error *error)
{
    size_t total = 0;
    for (int index = 0; index < count; index++)
        total += round_up(lists[index].bytes, LIST_ALIGNMENT);
    if (device_is_cpu(own) || total == 0)
        return true;
    self->memory.owner = own;
    if (!array_resize(&self->staging, total, error) || !buffer_reserve(&self->memory, self->staging.capacity, error))
        return false;
    size_t offset = 0;
    for (host_list *list = lists; list < lists + count; list++) {
        if (list->bytes == 0)
            continue;
        memcpy(self->staging.items + offset, list->items, list->bytes);
        list->items = self->memory.memory + offset;
        offset += round_up(list->bytes, LIST_ALIGNMENT);
    }
    return own->backend->copy(own, self->memory.memory, self->staging.items, total, error);
}

void list_upload_free(list_upload *self)
{
    free(self->staging.items);
    buffer_release(&self->memory);
}
