/* Times the hand-over of a stereo frame to Vulkan images, and checks it by reading them back.
 *
 *     handover DEVICES WIDTH HEIGHT FRAMES
 *
 * It uses the GPU that the frame is on if Vulkan has it, and otherwise Vulkan's first. Exits with 77 if there is none.
 */
#include "base/clock.h"
#include "base/compare.h"
#include "output/xr/transfer.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NO_VULKAN = 77,
    MOST_GPUS = 64,
    WARM_UP_FRAMES = 3,
};

typedef struct bench {
    plait_engine *engine;
    plait_view views[2];
    plait_frame frame;
    vulkan_gpu gpu;
    transfer copier;
    VkImage images[4]; /* colour twice, then depth twice */
    VkDeviceMemory memories[4];
    vulkan_buffer read_back;
    plait_error error;
} bench;

static void require(bench *self, bool done)
{
    if (done)
        return;
    fprintf(stderr, "handover: %s\n", self->error.message);
    exit(1);
}

#define VULKAN(self, call) require(self, vulkan_check(call, #call, &(self)->error))

static void render(bench *self, int number)
{
    plait_view views[2] = {self->views[0], self->views[1]};
    plait_views_sway(views, 2, 0.4 * number);
    require(self, plait_render(self->engine, &(plait_frame_desc){views, 2}, &self->frame, &self->error));
}

static void open_vulkan(bench *self)
{
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkPhysicalDevice found[MOST_GPUS];
    uint32_t count = MOST_GPUS;
    if (vkCreateInstance(&instance, NULL, &self->gpu.instance) != VK_SUCCESS ||
        vkEnumeratePhysicalDevices(self->gpu.instance, &count, found) != VK_SUCCESS || count == 0)
        exit(NO_VULKAN);
    VkDeviceQueueCreateInfo queue;
    VkDeviceCreateInfo settings;
    do {
        self->gpu.physical = found[--count];
        require(self, transfer_describe_device(&self->gpu, &queue, &settings, &self->error));
    } while (count > 0 && !plait_handover_is_local(&self->frame, self->gpu.uuid));
    VULKAN(self, vkCreateDevice(self->gpu.physical, &settings, NULL, &self->gpu.device));
}

static void make_images(bench *self, const handover_layout *layout)
{
    for (int index = 0; index < 4; index++) {
        VkFormat depth = layout->depth_bytes == 2 ? VK_FORMAT_D16_UNORM : VK_FORMAT_D32_SFLOAT;
        VkImageCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
            .imageType = VK_IMAGE_TYPE_2D,
            .format = index >= 2           ? depth
                      : layout->blue_first ? VK_FORMAT_B8G8R8A8_SRGB
                                           : VK_FORMAT_R8G8B8A8_SRGB,
            .extent = {(uint32_t)layout->width, (uint32_t)layout->height, 1},
            .mipLevels = 1,
            .arrayLayers = 1,
            .samples = VK_SAMPLE_COUNT_1_BIT,
            .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_SAMPLED_BIT |
                     (index >= 2 ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT)};
        VULKAN(self, vkCreateImage(self->gpu.device, &info, NULL, &self->images[index]));
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(self->gpu.device, self->images[index], &needs);
        VkMemoryAllocateInfo memory = {
            VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
            vulkan_memory_type(&self->gpu, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)};
        VULKAN(self, vkAllocateMemory(self->gpu.device, &memory, NULL, &self->memories[index]));
        VULKAN(self, vkBindImageMemory(self->gpu.device, self->images[index], self->memories[index], 0));
    }
    require(self, vulkan_buffer_create(&self->gpu, handover_bytes(layout), false, &self->read_back, &self->error));
}

static void read_images(bench *self, const handover_layout *layout)
{
    VkCommandBuffer commands = self->copier.commands;
    VULKAN(self,
           vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    for (int index = 0; index < (layout->depth_bytes ? 4 : 2); index++) {
        VkImageAspectFlags aspect = index >= 2 ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
        VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
                                        .oldLayout = index >= 2 ? VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL
                                                                : VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                                        .newLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                                        .image = self->images[index],
                                        .subresourceRange = {aspect, 0, 1, 0, 1}};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL,
                             0, NULL, 1, &barrier);
        VkBufferImageCopy region = {.bufferOffset = handover_offset(layout, index % 2, index >= 2),
                                    .imageSubresource = {aspect, 0, 0, 1},
                                    .imageExtent = {(uint32_t)layout->width, (uint32_t)layout->height, 1}};
        vkCmdCopyImageToBuffer(commands, self->images[index], barrier.newLayout, self->read_back.buffer, 1, &region);
    }
    VULKAN(self, vkEndCommandBuffer(commands));
    VkSubmitInfo batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    VULKAN(self, vkQueueSubmit(self->copier.queue, 1, &batch, VK_NULL_HANDLE));
    VULKAN(self, vkQueueWaitIdle(self->copier.queue));
}

/* As a runtime reads a pixel: sRGB colour that is premultiplied in linear light, and a depth between its two planes. */
static bool is_right(const handover_layout *layout, const float *wanted, const uint8_t *color, double stored_depth,
                     double near)
{
    bool right = color[3] == (layout->passthrough ? lround(255.0 * wanted[3]) : 255);
    for (int channel = 0; channel < 3; channel++) {
        float cover = layout->passthrough ? fmaxf(wanted[3], wanted[channel]) : 1.0f;
        float light = cover > 0.0f ? cover * plait_srgb_decode(wanted[channel] / cover) : 0.0f;
        right &= fabsf(color[layout->blue_first ? 2 - channel : channel] - 255.0f * plait_srgb_encode(light)) < 0.6f;
    }
    double depth = wanted[4] > 0.0f ? fmin(near / wanted[4], 1.0) : 0.0;
    return right &&
           (!layout->depth_bytes || fabs(stored_depth - depth) <= (layout->depth_bytes == 2 ? 1e-5 : 1e-6 * depth));
}

static void check_images(bench *self, const handover_layout *layout)
{
    size_t width = (size_t)layout->width;
    size_t count = 2 * width * (size_t)layout->height;
    float *pixels = calloc(count, 5 * sizeof *pixels);
    uint8_t *bytes = malloc(handover_bytes(layout));
    require(self, pixels && bytes && plait_frame_read(&self->frame, pixels, &self->error));
    read_images(self, layout);
    memcpy(bytes, self->read_back.mapped, handover_bytes(layout));
    size_t wrong = 0;
    size_t translucent = 0;
    for (size_t index = 0; index < count; index++) {
        int eye = (int)(index / width % 2);
        size_t place = index / (2 * width) * width + index % width;
        const void *depths = bytes + handover_offset(layout, eye, true);
        double depth = layout->depth_bytes == 4   ? ((const float *)depths)[place]
                       : layout->depth_bytes == 2 ? ((const uint16_t *)depths)[place] / 65535.0
                                                  : 0.0;
        wrong += !is_right(layout, &pixels[5 * index], bytes + handover_offset(layout, eye, false) + 4 * place, depth,
                           self->views[0].near);
        translucent += pixels[5 * index + 3] > 0.1f && pixels[5 * index + 3] < 0.9f;
    }
    require(self, (wrong == 0 && translucent > 0) ||
                      fail(&self->error, "%zu pixels are wrong, and %zu translucent", wrong, translucent));
    free(pixels);
    free(bytes);
}

/* From the composited frame until the host knows that the images are complete. */
static void measure(bench *self, const char *name, handover_layout layout, int count)
{
    double *times_ms = calloc((size_t)count, sizeof *times_ms);
    require(self, times_ms && transfer_open(&self->copier, &self->gpu, &self->error));
    make_images(self, &layout);
    for (int number = -WARM_UP_FRAMES; number < count; number++) {
        render(self, number);
        double start_ms = clock_ms();
        require(self, transfer_frame(&self->copier, &self->frame, &layout, self->views[0].near, self->images,
                                     self->images + 2, NULL, &self->error));
        while (vkGetFenceStatus(self->gpu.device, self->copier.fence) == VK_NOT_READY)
            sched_yield();
        if (number >= 0)
            times_ms[number] = clock_ms() - start_ms;
        require(self, transfer_wait(&self->copier, &self->error));
    }
    /* Each frame differs, so images that lagged by one would show. */
    check_images(self, &layout);
    qsort(times_ms, (size_t)count, sizeof *times_ms, compare_doubles);
    printf("%-32s %s: median %.3f ms, 99th percentile %.3f ms; read back right\n", name,
           self->copier.written ? "shared" : "through the host", times_ms[count / 2], times_ms[count * 99 / 100]);
    free(times_ms);
    transfer_close(&self->copier);
    vulkan_buffer_destroy(&self->gpu, &self->read_back);
    for (int index = 0; index < 4; index++) {
        vkDestroyImage(self->gpu.device, self->images[index], NULL);
        vkFreeMemory(self->gpu.device, self->memories[index], NULL);
    }
}

int main(int count, char **arguments)
{
    static bench self = {.error.message = "usage: handover DEVICES WIDTH HEIGHT FRAMES"};
    require(&self, count == 5);
    int width = (int)strtol(arguments[2], NULL, 10);
    int height = (int)strtol(arguments[3], NULL, 10);
    int frames = (int)strtol(arguments[4], NULL, 10);
    require(&self, frames > 0);
    plait_scene *scene = plait_scene_create(NULL, &self.error);
    require(&self, scene && plait_scene_add_demo(scene, &self.error) && plait_scene_show(scene, 0, false, &self.error));
    plait_scene_set_background(scene, (float[4]){0.0f});
    self.engine = plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = arguments[1]}, &self.error);
    require(&self, self.engine);
    plait_scene_views(scene, width, height, 2, self.views);
    render(&self, 0);
    open_vulkan(&self);
    measure(&self, "colour and 32-bit depth", (handover_layout){width, height, 2, .depth_bytes = 4}, frames);
    measure(&self, "passthrough and 32-bit depth", (handover_layout){width, height, 2, true, .depth_bytes = 4}, frames);
    measure(&self, "BGRA colour and 16-bit depth", (handover_layout){width, height, 2, false, true, 2}, frames);
    measure(&self, "colour alone", (handover_layout){width, height, 2}, frames);
    vkDestroyDevice(self.gpu.device, NULL);
    vkDestroyInstance(self.gpu.instance, NULL);
    plait_engine_destroy(self.engine);
    plait_scene_destroy(scene);
    return 0;
}
