#pragma once

#include "base/error.h"

/* It belongs to the GPU's primary context, and so outlives an engine's partitions. */
typedef struct shared_memory {
    int ordinal;
    char *memory;
    void *imported; /* NULL if the memory is only a stage on the way to the host */
    void *semaphore;
} shared_memory;

/* The ordinal, or -1. */
int cuda_find_gpu(const uint8_t uuid[16]);
/* Takes both descriptors, even if it fails. */
bool cuda_import(shared_memory *self, int ordinal, int memory, size_t bytes, int semaphore, plait_error *error);
bool cuda_stage(shared_memory *self, int ordinal, size_t bytes, plait_error *error);
bool cuda_signal(const shared_memory *self, void *stream, plait_error *error);
void cuda_release_shared(shared_memory *self);
