/* The arrays of an asset, as a renderer's `attach` gives them to a device. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

typedef struct host_list {
    const void *items;
    size_t bytes;
} host_list;

#define HOST_LIST(array) ((host_list){(array).items, (array).count * sizeof *(array).items})

size_t lists_device_bytes(const host_list *lists, size_t count);
/* Points each list at its copy in one block, which starts with the first and is to be released. The CPU's lists are
 * left as they are, and get no block. After a failure there is none either. */
bool lists_attach(const plait_device *where, host_list *lists, size_t count, char **block, plait_error *error);
