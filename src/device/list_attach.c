#include "device/list_attach.h"

enum {
    LIST_ALIGNMENT = 256
};

size_t lists_device_bytes(const host_list *lists, size_t count)
{
    size_t bytes = 0;
    for (size_t index = 0; index < count; index++)
        bytes += round_up(lists[index].bytes, LIST_ALIGNMENT);
    return bytes;
}

bool lists_attach(const plait_device *where, host_list *lists, size_t count, char **block, plait_error *error)
{
    *block = NULL;
    if (where->kind == PLAIT_DEVICE_CPU)
        return true;
    /* They may all be empty. */
    char *memory = where->allocate(where, lists_device_bytes(lists, count) + 1, error);
    if (!memory)
        return false;
    char *next = memory;
    for (host_list *list = lists; list < lists + count; list++) {
        if (!where->upload(where, next, list->items, list->bytes, error)) {
            where->release(where, memory);
            return false;
        }
        list->items = next;
        next += lists_device_bytes(list, 1);
    }
    *block = memory;
    return true;
}
