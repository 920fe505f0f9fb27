/* Memory that another process draws in: a memory file that both map, or a GPU's through CUDA IPC. The process that
 * shows the layers owns it, so they outlast a crash of the other. */
#pragma once

#include "device/device.h"

/* All that the other process needs, besides the file. */
typedef struct shared_offer {
    size_t bytes;
    bool on_gpu;
    char handle[DEVICE_HANDLE_BYTES];
} shared_offer;

typedef struct shared_block {
    const device *user; /* holds it, or has it pinned; set this and offer.on_gpu first */
    shared_offer offer;
    char *memory;
    char *outgrown; /* GPU memory that the other process may still have open */
    bool is_followed;
} shared_block;

/* For the owner. It only grows, and loses its contents when it does. */
bool shared_block_reserve(shared_block *self, int file, size_t bytes, plait_error *error);
/* Once the other process has followed, or has ended. */
void shared_block_drop_outgrown(shared_block *self);
/* For the other process. */
bool shared_block_follow(shared_block *self, int file, const shared_offer *offer, plait_error *error);
void shared_block_release(shared_block *self);

/* For GPU memory that is no block. It must last until the other process has followed something else. */
bool shared_offer_of(const device *gpu, void *memory, shared_offer *offer, plait_error *error);

/* Makes the buffer a view of the block. */
void shared_block_lend(const shared_block *self, device_buffer *buffer);
