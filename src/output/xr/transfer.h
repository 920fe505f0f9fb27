/* From a frame to Vulkan images. On the frame's own GPU, CUDA writes a buffer that Vulkan has exported and signals a
 * semaphore; otherwise the buffer is in host memory. Vulkan then copies it to the images. No OpenXR is involved. */
#pragma once

#include "base/error.h"
#include "viewer/handover.h"

#include <vulkan/vulkan.h>

/* Its owner makes the instance and the device, with the extensions that transfer_describe_device lists. */
typedef struct vulkan_gpu {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    uint32_t family;
    uint8_t uuid[VK_UUID_SIZE];
    bool can_share;
} vulkan_gpu;

typedef struct vulkan_buffer {
    VkBuffer buffer;
    VkDeviceMemory memory;
    size_t bytes;
    void *mapped; /* NULL if it is exported */
} vulkan_buffer;

/* An image is left in the layout of an attachment, as OpenXR wants it. */
typedef struct image_copy {
    VkImage image;
    VkBuffer buffer;
    size_t offset;
    int width;
    int height;
    bool is_depth;
} image_copy;

typedef struct transfer {
    const vulkan_gpu *gpu;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    bool in_flight;
    VkSemaphore written;
    vulkan_buffer eyes;
    handover *writer;
} transfer;

bool vulkan_check(VkResult result, const char *doing, plait_error *error);
/* Fills in the rest from the instance and the physical device. `queue` must last as long as `device`. */
bool transfer_describe_device(vulkan_gpu *gpu, VkDeviceQueueCreateInfo *queue, VkDeviceCreateInfo *device,
                              plait_error *error);

uint32_t vulkan_memory_type(const vulkan_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags needed);
bool vulkan_buffer_create(const vulkan_gpu *gpu, size_t bytes, bool exported, vulkan_buffer *made, plait_error *error);
void vulkan_buffer_destroy(const vulkan_gpu *gpu, vulkan_buffer *old);

/* Close it even if this fails. */
bool transfer_open(transfer *self, const vulkan_gpu *gpu, plait_error *error);
void transfer_close(transfer *self);
/* Until the last copies are done, and their buffers may be written again. */
bool transfer_wait(transfer *self, plait_error *error);
/* Starts the copies to each eye's colour and depth, and one more if `extra` isn't NULL. The sizes never change. */
bool transfer_frame(transfer *self, const plait_frame *frame, const handover_layout *layout, float near,
                    const VkImage *colors, const VkImage *depths, const image_copy *extra, plait_error *error);
