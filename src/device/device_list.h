/* From a text such as "cuda:0/4,cpu" to open devices. */
#pragma once

#include "device/device.h"

typedef struct device_list {
    device *items[PLAIT_MAX_DEVICES];
    int count;
    bool automatic; /* chosen by plait, which may add the CPU if a renderer needs it */
} device_list;

/* NULL means "auto": every usable GPU, or else the CPU. On failure nothing is open. */
bool device_list_open(const char *text, const plait_notes *notes, device_list *list, plait_error *error);
bool device_list_add_cpu(device_list *list, plait_error *error);
void device_list_close(device_list *list);
