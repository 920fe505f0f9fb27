#pragma once

#include "device/device.h"

/* It belongs to the GPU's primary context, and so outlives an engine's partitions. */
typedef struct shared_memory {
    int ordinal;
    char *memory;
    void *imported; /* NULL if the memory is only a stage on the way to the host */
    void *semaphore;
    void *stream; /* for signalling in place of a partition's, which CUDA refuses */
} shared_memory;

/* The ordinal, or -1. */
int cuda_find_gpu(const uint8_t uuid[16]);
/* Takes both descriptors, even if it fails. */
bool cuda_import(shared_memory *self, int ordinal, int memory, size_t bytes, int semaphore, plait_error *error);
bool cuda_stage(shared_memory *self, int ordinal, size_t bytes, plait_error *error);
/* After the work that the device has been given. It must not be entered. */
bool cuda_signal(shared_memory *self, const device *display, plait_error *error);
void cuda_release_shared(shared_memory *self);
