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
/* The same, for one of several processes on a machine, between which "auto" shares the GPUs out. */
typedef struct machine_share {
    int place;
    int count;
} machine_share;

#define WHOLE_MACHINE ((machine_share){0, 1})

bool device_list_open_share(const char *text, machine_share share, const plait_notes *notes, device_list *list,
                            plait_error *error);
/* A CPU device. With one thread, it can also stand for a device in another process. */
bool device_list_add_threads(device_list *list, const char *name, int thread_count, plait_error *error);
plait_device_info device_describe(const device *self);
bool device_list_add_cpu(device_list *list, plait_error *error);
void device_list_close(device_list *list);
