#include "output/xr/transfer.h"

#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS 60000000000u
#define BUFFER_USAGE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

enum {
    MOST_FAMILIES = 32,
    MOST_COPIES = 2 * PLAIT_MAX_VIEWS + 1,
};

static const char *const sharing_extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                                                 VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};

bool vulkan_check(VkResult result, const char *doing, plait_error *error)
{
    bool is_memory = result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY;
    return result == VK_SUCCESS || fail(error, "Vulkan failed while %s: %s (VkResult %d)", doing,
                                        is_memory                                ? "out of memory"
                                        : result == VK_ERROR_DEVICE_LOST         ? "the GPU was lost"
                                        : result == VK_TIMEOUT                   ? "the GPU did not finish"
                                        : result == VK_ERROR_INCOMPATIBLE_DRIVER ? "there is no driver"
                                                                                 : "an error",
                                        result);
}

static bool has_sharing_extensions(VkPhysicalDevice physical)
{
    uint32_t count = 0;
    int found = 0;
    vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    VkExtensionProperties *offered = allocate(count, sizeof *offered, NULL);
    if (offered && vkEnumerateDeviceExtensionProperties(physical, NULL, &count, offered) == VK_SUCCESS)
        for (uint32_t index = 0; index < count; index++)
            for (int wanted = 0; wanted < COUNT_OF(sharing_extensions); wanted++)
                found += strcmp(offered[index].extensionName, sharing_extensions[wanted]) == 0;
    free(offered);
    return found == COUNT_OF(sharing_extensions);
}

/* The extensions promise no kind of handle. */
static bool exports_descriptors(VkPhysicalDevice physical)
{
    VkPhysicalDeviceExternalBufferInfo buffer = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
                                                 .usage = BUFFER_USAGE,
                                                 .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkPhysicalDeviceExternalSemaphoreInfo semaphore = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
                                                       .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkExternalBufferProperties of_buffer = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    VkExternalSemaphoreProperties of_semaphore = {VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
    vkGetPhysicalDeviceExternalBufferProperties(physical, &buffer, &of_buffer);
    vkGetPhysicalDeviceExternalSemaphoreProperties(physical, &semaphore, &of_semaphore);
    return of_buffer.externalMemoryProperties.externalMemoryFeatures & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT &&
           of_semaphore.externalSemaphoreFeatures & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT;
}

bool transfer_describe_device(vulkan_gpu *gpu, VkDeviceQueueCreateInfo *queue, VkDeviceCreateInfo *device,
                              plait_error *error)
{
    static const float priority = 1.0f;
    VkPhysicalDeviceIDProperties identity = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    vkGetPhysicalDeviceProperties2(
        gpu->physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &identity});
    memcpy(gpu->uuid, identity.deviceUUID, sizeof gpu->uuid);
    gpu->can_share = has_sharing_extensions(gpu->physical) && exports_descriptors(gpu->physical);

    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu->physical, &count, families);
    for (gpu->family = 0; gpu->family < count && !(families[gpu->family].queueFlags & VK_QUEUE_GRAPHICS_BIT);)
        gpu->family++;
    *queue = (VkDeviceQueueCreateInfo){VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = gpu->family,
                                       .queueCount = 1, .pQueuePriorities = &priority};
    *device = (VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = queue,
                                   .enabledExtensionCount = gpu->can_share ? COUNT_OF(sharing_extensions) : 0,
                                   .ppEnabledExtensionNames = sharing_extensions};
    return gpu->family < count || fail(error, "the headset's GPU has no graphics queue");
}

uint32_t vulkan_memory_type(const vulkan_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags needed)
{
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
    /* Vulkan promises one of each kind that is asked for here. */
    uint32_t type = 0;
    while (type + 1 < memory.memoryTypeCount &&
           !(allowed >> type & 1 && (memory.memoryTypes[type].propertyFlags & needed) == needed))
        type++;
    return type;
}

bool vulkan_buffer_create(const vulkan_gpu *gpu, size_t bytes, bool exported, vulkan_buffer *made, plait_error *error)
{
    VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                 .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, exported ? &external : NULL, .size = bytes,
                                 .usage = BUFFER_USAGE};
    if (!vulkan_check(vkCreateBuffer(gpu->device, &buffer, NULL, &made->buffer), "making a buffer", error))
        return false;
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, made->buffer, &needs);
    made->bytes = needs.size;
    VkExportMemoryAllocateInfo exporting = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                            .handleTypes = external.handleTypes};
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, &exporting,
                                               .buffer = made->buffer};
    VkMemoryPropertyFlags kind = exported ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                          : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, exported ? &dedicated : NULL, needs.size,
                                   vulkan_memory_type(gpu, needs.memoryTypeBits, kind)};
    return vulkan_check(vkAllocateMemory(gpu->device, &memory, NULL, &made->memory), "allocating memory", error) &&
           vulkan_check(vkBindBufferMemory(gpu->device, made->buffer, made->memory, 0), "binding memory", error) &&
           (exported || vulkan_check(vkMapMemory(gpu->device, made->memory, 0, VK_WHOLE_SIZE, 0, &made->mapped),
                                     "mapping memory", error));
}

void vulkan_buffer_destroy(const vulkan_gpu *gpu, vulkan_buffer *old)
{
    vkDestroyBuffer(gpu->device, old->buffer, NULL);
    vkFreeMemory(gpu->device, old->memory, NULL);
    *old = (vulkan_buffer){0};
}

bool transfer_open(transfer *self, const vulkan_gpu *gpu, plait_error *error)
{
    *self = (transfer){.gpu = gpu};
    vkGetDeviceQueue(gpu->device, gpu->family, 0, &self->queue);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = gpu->family};
    if (!vulkan_check(vkCreateCommandPool(gpu->device, &pool, NULL, &self->pool), "making a command pool", error))
        return false;
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = self->pool,
                                            .commandBufferCount = 1};
    return vulkan_check(vkAllocateCommandBuffers(gpu->device, &commands, &self->commands), "making a command buffer",
                        error) &&
           vulkan_check(vkCreateFence(gpu->device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                                      &self->fence),
                        "making a fence", error);
}

void transfer_close(transfer *self)
{
    if (!self->gpu)
        return;
    VkDevice device = self->gpu->device;
    vkDeviceWaitIdle(device);
    plait_handover_destroy(self->writer);
    vulkan_buffer_destroy(self->gpu, &self->eyes);
    vkDestroySemaphore(device, self->written, NULL);
    vkDestroyFence(device, self->fence, NULL);
    vkDestroyCommandPool(device, self->pool, NULL);
    *self = (transfer){0};
}

static handover *share_with_cuda(transfer *self, const plait_frame *frame, plait_error *error)
{
    VkDevice device = self->gpu->device;
    PFN_vkGetMemoryFdKHR export_memory = (PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR");
    PFN_vkGetSemaphoreFdKHR export_semaphore =
        (PFN_vkGetSemaphoreFdKHR)vkGetDeviceProcAddr(device, "vkGetSemaphoreFdKHR");
    VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
                                            .handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported};
    if (!vulkan_check(vkCreateSemaphore(device, &semaphore, NULL, &self->written), "making a semaphore", error))
        return NULL;
    VkMemoryGetFdInfoKHR memory = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, self->eyes.memory,
                                   VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkSemaphoreGetFdInfoKHR signal = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, NULL, self->written,
                                      VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    int descriptors[2];
    if (!vulkan_check(export_memory(device, &memory, &descriptors[0]), "exporting memory", error))
        return NULL;
    if (vulkan_check(export_semaphore(device, &signal, &descriptors[1]), "exporting a semaphore", error))
        return plait_handover_import(frame, descriptors[0], self->eyes.bytes, descriptors[1], error);
    close(descriptors[0]);
    return NULL;
}

static bool make_writer(transfer *self, const plait_frame *frame, size_t bytes, plait_error *error)
{
    bool shared = self->gpu->can_share && plait_handover_is_local(frame, self->gpu->uuid);
    if (!vulkan_buffer_create(self->gpu, bytes, shared, &self->eyes, error))
        return false;
    self->writer = shared ? share_with_cuda(self, frame, error) : plait_handover_wrap(self->eyes.mapped, error);
    return self->writer != NULL;
}

bool transfer_wait(transfer *self, plait_error *error)
{
    bool waits = self->in_flight;
    self->in_flight = false;
    return !waits || (vulkan_check(vkWaitForFences(self->gpu->device, 1, &self->fence, VK_TRUE, PATIENCE_NS),
                                   "copying a frame", error) &&
                      vulkan_check(vkResetFences(self->gpu->device, 1, &self->fence), "resetting a fence", error));
}

/* Before the copies, the images' contents are dropped and the shared buffer is taken from CUDA; after, all go back. */
static void record_barriers(const transfer *self, const image_copy *copies, int count, bool before)
{
    VkImageMemoryBarrier images[MOST_COPIES];
    for (int index = 0; index < count; index++) {
        bool is_depth = copies[index].is_depth;
        VkImageLayout attachment =
            is_depth ? VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL : VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
        images[index] = (VkImageMemoryBarrier){
            .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
            .srcAccessMask = before ? 0 : VK_ACCESS_TRANSFER_WRITE_BIT,
            .dstAccessMask = before ? VK_ACCESS_TRANSFER_WRITE_BIT : VK_ACCESS_MEMORY_READ_BIT,
            .oldLayout = before ? VK_IMAGE_LAYOUT_UNDEFINED : VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
            .newLayout = before ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : attachment,
            .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
            .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
            .image = copies[index].image,
            .subresourceRange = {is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    }
    VkBufferMemoryBarrier shared = {.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                    .dstAccessMask = before ? VK_ACCESS_TRANSFER_READ_BIT : 0,
                                    .srcQueueFamilyIndex = before ? VK_QUEUE_FAMILY_EXTERNAL : self->gpu->family,
                                    .dstQueueFamilyIndex = before ? self->gpu->family : VK_QUEUE_FAMILY_EXTERNAL,
                                    .buffer = self->eyes.buffer,
                                    .size = VK_WHOLE_SIZE};
    vkCmdPipelineBarrier(self->commands, before ? VK_PIPELINE_STAGE_ALL_COMMANDS_BIT : VK_PIPELINE_STAGE_TRANSFER_BIT,
                         before ? VK_PIPELINE_STAGE_TRANSFER_BIT : VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL,
                         self->written ? 1 : 0, &shared, (uint32_t)count, images);
}

static bool submit(transfer *self, const image_copy *copies, int count, plait_error *error)
{
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    if (!vulkan_check(vkBeginCommandBuffer(self->commands, &begin), "recording commands", error))
        return false;
    record_barriers(self, copies, count, true);
    for (const image_copy *copy = copies; copy < copies + count; copy++) {
        VkBufferImageCopy region = {
            .bufferOffset = copy->offset,
            .imageSubresource = {copy->is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            .imageExtent = {(uint32_t)copy->width, (uint32_t)copy->height, 1}};
        vkCmdCopyBufferToImage(self->commands, copy->buffer, copy->image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1,
                               &region);
    }
    record_barriers(self, copies, count, false);
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo batch = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .waitSemaphoreCount = self->written ? 1 : 0,
                          .pWaitSemaphores = &self->written,
                          .pWaitDstStageMask = &stage,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &self->commands};
    self->in_flight = vulkan_check(vkEndCommandBuffer(self->commands), "recording commands", error) &&
                      vulkan_check(vkQueueSubmit(self->queue, 1, &batch, self->fence), "submitting copies", error);
    return self->in_flight;
}

bool transfer_frame(transfer *self, const plait_frame *frame, const handover_layout *layout, float near,
                    const VkImage *colors, const VkImage *depths, const image_copy *extra, plait_error *error)
{
    if (!transfer_wait(self, error) || (!self->writer && !make_writer(self, frame, handover_bytes(layout), error)) ||
        !plait_handover_write(self->writer, frame, layout, near, error))
        return false;
    image_copy copies[MOST_COPIES];
    int count = 0;
    for (int is_depth = 0; is_depth <= (layout->depth_bytes > 0); is_depth++)
        for (int view = 0; view < layout->view_count; view++)
            copies[count++] = (image_copy){is_depth ? depths[view] : colors[view],
                                           self->eyes.buffer,
                                           handover_offset(layout, view, is_depth),
                                           layout->width,
                                           layout->height,
                                           is_depth};
    if (extra)
        copies[count++] = *extra;
    return submit(self, copies, count, error);
}
