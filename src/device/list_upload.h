/* Gives a device several small host arrays in one transfer. */
#pragma once

#include "device/device.h"
#include "device/list_attach.h"

typedef struct list_upload {
    ARRAY(char) staging;
    device_buffer memory;
} list_upload;

/* Points each list at its copy, which lasts until the next run. The CPU's are left as they are. */
bool list_upload_run(list_upload *self, const device *own, host_list *lists, int count, plait_error *error);
void list_upload_free(list_upload *self);
