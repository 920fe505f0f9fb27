/* From nothing to a session with its swapchains, and back. */
#include "output/xr/headset.h"

#include "base/geometry.h"

#include <openxr/openxr_reflection.h>

enum {
    MOST_LISTED = 256
};

static const char *result_name(XrResult result)
{
#define NAME_CASE(name, value)                                                                                         \
    case name:                                                                                                         \
        return #name;
    switch (result) {
        XR_LIST_ENUM_XrResult(NAME_CASE);
    default:
        return "an unknown result";
    }
}

bool xr_check(connection *self, XrResult result, const char *doing, plait_error *error)
{
    self->lost |=
        result == XR_ERROR_SESSION_LOST || result == XR_ERROR_INSTANCE_LOST || result == XR_SESSION_LOSS_PENDING;
    return XR_SUCCEEDED(result) || fail(error, "OpenXR failed while %s: %s", doing, result_name(result));
}

/* A local variable that holds an extension's function. */
#define EXTENSION_FUNCTION(self, name)                                                                                 \
    PFN_##name name = NULL;                                                                                            \
    xrGetInstanceProcAddr((self)->instance, #name, (PFN_xrVoidFunction *)&name)

static bool no_runtime(XrResult result, plait_error *error)
{
    return fail(error,
                "no OpenXR runtime answers (%s); start one, such as WiVRn, SteamVR or Monado, and make it the "
                "active runtime or name it in XR_RUNTIME_JSON",
                result_name(result));
}

static bool create_instance(connection *self, plait_error *error)
{
    enum {
        VULKAN,
        DEPTH,
        GAZE,
        TIME,
        WANTED_COUNT
    };
    static const char *const wanted[WANTED_COUNT] = {
        XR_KHR_VULKAN_ENABLE2_EXTENSION_NAME, XR_KHR_COMPOSITION_LAYER_DEPTH_EXTENSION_NAME,
        XR_EXT_EYE_GAZE_INTERACTION_EXTENSION_NAME, XR_KHR_CONVERT_TIMESPEC_TIME_EXTENSION_NAME};
    XrExtensionProperties offered[MOST_LISTED];
    uint32_t count = 0;
    for (int index = 0; index < MOST_LISTED; index++)
        offered[index] = (XrExtensionProperties){XR_TYPE_EXTENSION_PROPERTIES};
    XrResult result = xrEnumerateInstanceExtensionProperties(NULL, MOST_LISTED, &count, offered);
    if (XR_FAILED(result))
        return no_runtime(result, error);
    const char *names[WANTED_COUNT];
    bool has[WANTED_COUNT] = {false};
    XrInstanceCreateInfo info = {.type = XR_TYPE_INSTANCE_CREATE_INFO,
                                 .applicationInfo = {"plait", 1, "plait", 1, XR_MAKE_VERSION(1, 0, 0)},
                                 .enabledExtensionNames = names};
    for (int kind = 0; kind < WANTED_COUNT; kind++) {
        for (uint32_t index = 0; index < count; index++)
            has[kind] |= strcmp(offered[index].extensionName, wanted[kind]) == 0;
        if (has[kind])
            names[info.enabledExtensionCount++] = wanted[kind];
    }
    if (!has[VULKAN])
        return fail(error, "the OpenXR runtime lacks %s; update it", wanted[VULKAN]);
    self->offers_depth = has[DEPTH];
    self->offers_gaze = has[GAZE];
    result = xrCreateInstance(&info, &self->instance);
    if (XR_SUCCEEDED(result) && has[TIME])
        xrGetInstanceProcAddr(self->instance, "xrConvertTimeToTimespecTimeKHR",
                              (PFN_xrVoidFunction *)&self->convert_time);
    return XR_SUCCEEDED(result) || no_runtime(result, error);
}

static bool find_headset(connection *self, int width, int height, plait_error *error)
{
    XrSystemGetInfo kind = {XR_TYPE_SYSTEM_GET_INFO, NULL, XR_FORM_FACTOR_HEAD_MOUNTED_DISPLAY};
    XrResult result = xrGetSystem(self->instance, &kind, &self->system);
    if (result == XR_ERROR_FORM_FACTOR_UNAVAILABLE)
        return fail(error, "the OpenXR runtime has no headset; connect it first");
    XrSystemEyeGazeInteractionPropertiesEXT gaze = {XR_TYPE_SYSTEM_EYE_GAZE_INTERACTION_PROPERTIES_EXT};
    XrSystemProperties properties = {XR_TYPE_SYSTEM_PROPERTIES, self->offers_gaze ? &gaze : NULL};
    XrViewConfigurationView eyes[EYE_COUNT] = {{XR_TYPE_VIEW_CONFIGURATION_VIEW}, {XR_TYPE_VIEW_CONFIGURATION_VIEW}};
    XrEnvironmentBlendMode modes[MOST_LISTED];
    uint32_t count = 0;
    if (!xr_check(self, result, "finding the headset", error) ||
        !xr_check(self, xrGetSystemProperties(self->instance, self->system, &properties), "asking about it", error) ||
        !xr_check(self,
                  xrEnumerateViewConfigurationViews(self->instance, self->system, VIEW_KIND, EYE_COUNT, &count, eyes),
                  "listing its eyes", error) ||
        !xr_check(self,
                  xrEnumerateEnvironmentBlendModes(self->instance, self->system, VIEW_KIND, MOST_LISTED, &count, modes),
                  "listing its blend modes", error))
        return false;
    self->offers_gaze = gaze.supportsEyeGazeInteraction;
    self->blend_mode = modes[0];
    for (uint32_t index = 0; index < count; index++)
        self->offers_passthrough |= modes[index] == XR_ENVIRONMENT_BLEND_MODE_ALPHA_BLEND;
    self->layout = (handover_layout){
        width ? width : max_int((int)eyes[0].recommendedImageRectWidth, (int)eyes[1].recommendedImageRectWidth),
        height ? height : max_int((int)eyes[0].recommendedImageRectHeight, (int)eyes[1].recommendedImageRectHeight),
        EYE_COUNT};
    return (width <= (int)eyes[0].maxImageRectWidth && height <= (int)eyes[0].maxImageRectHeight) ||
           fail(error, "the headset takes eyes of at most %ux%u", eyes[0].maxImageRectWidth,
                eyes[0].maxImageRectHeight);
}

/* The runtime names the GPU, and adds the extensions that it needs. */
static bool create_vulkan(connection *self, plait_error *error)
{
    EXTENSION_FUNCTION(self, xrGetVulkanGraphicsRequirements2KHR);
    EXTENSION_FUNCTION(self, xrCreateVulkanInstanceKHR);
    EXTENSION_FUNCTION(self, xrGetVulkanGraphicsDevice2KHR);
    EXTENSION_FUNCTION(self, xrCreateVulkanDeviceKHR);
    vulkan_gpu *gpu = &self->gpu;
    XrGraphicsRequirementsVulkan2KHR needs = {XR_TYPE_GRAPHICS_REQUIREMENTS_VULKAN2_KHR};
    if (!xr_check(self, xrGetVulkanGraphicsRequirements2KHR(self->instance, self->system, &needs), "asking for Vulkan",
                  error))
        return false;
    XrVersion least = needs.minApiVersionSupported;
    uint32_t version = VK_MAKE_API_VERSION(0, XR_VERSION_MAJOR(least), XR_VERSION_MINOR(least), 0);
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "plait",
                                     .apiVersion = version > VK_API_VERSION_1_1 ? version : VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    XrVulkanInstanceCreateInfoKHR instance_request = {
        XR_TYPE_VULKAN_INSTANCE_CREATE_INFO_KHR, NULL, self->system, 0, vkGetInstanceProcAddr, &instance};
    VkResult result = VK_SUCCESS;
    if (!xr_check(self, xrCreateVulkanInstanceKHR(self->instance, &instance_request, &gpu->instance, &result),
                  "starting Vulkan", error) ||
        !vulkan_check(result, "starting", error))
        return false;

    XrVulkanGraphicsDeviceGetInfoKHR which = {XR_TYPE_VULKAN_GRAPHICS_DEVICE_GET_INFO_KHR, NULL, self->system,
                                              gpu->instance};
    VkDeviceQueueCreateInfo queue;
    VkDeviceCreateInfo settings;
    if (!xr_check(self, xrGetVulkanGraphicsDevice2KHR(self->instance, &which, &gpu->physical), "finding the GPU",
                  error) ||
        !transfer_describe_device(gpu, &queue, &settings, error))
        return false;
    XrVulkanDeviceCreateInfoKHR device_request = {
        XR_TYPE_VULKAN_DEVICE_CREATE_INFO_KHR, NULL, self->system, 0, vkGetInstanceProcAddr, gpu->physical, &settings};
    return xr_check(self, xrCreateVulkanDeviceKHR(self->instance, &device_request, &gpu->device, &result),
                    "opening the GPU", error) &&
           vulkan_check(result, "opening the GPU", error) && transfer_open(&self->copier, gpu, error);
}

static bool create_session(connection *self, plait_error *error)
{
    const vulkan_gpu *gpu = &self->gpu;
    XrGraphicsBindingVulkan2KHR binding = {
        XR_TYPE_GRAPHICS_BINDING_VULKAN2_KHR, NULL, gpu->instance, gpu->physical, gpu->device, gpu->family};
    XrSessionCreateInfo session = {XR_TYPE_SESSION_CREATE_INFO, &binding, 0, self->system};
    XrReferenceSpaceType kinds[MOST_LISTED];
    uint32_t count = 0;
    if (!xr_check(self, xrCreateSession(self->instance, &session, &self->session), "creating a session", error) ||
        !xr_check(self, xrEnumerateReferenceSpaces(self->session, MOST_LISTED, &count, kinds), "listing spaces", error))
        return false;
    /* A runtime that doesn't know the floor has its origin at the eyes. */
    XrReferenceSpaceCreateInfo space = {XR_TYPE_REFERENCE_SPACE_CREATE_INFO,
                                        NULL,
                                        XR_REFERENCE_SPACE_TYPE_LOCAL,
                                        {.orientation.w = 1.0f, .position.y = -STANDING_EYE_HEIGHT}};
    for (uint32_t index = 0; index < count; index++)
        if (kinds[index] == XR_REFERENCE_SPACE_TYPE_STAGE) {
            space.referenceSpaceType = kinds[index];
            space.poseInReferenceSpace.position.y = 0.0f;
        }
    self->room_kind = space.referenceSpaceType;
    return xr_check(self, xrCreateReferenceSpace(self->session, &space, &self->room), "creating a space", error);
}

static bool create_swapchain(connection *self, swapchain *chain, VkFormat format, int width, int height,
                             plait_error *error)
{
    bool is_depth = format == VK_FORMAT_D32_SFLOAT || format == VK_FORMAT_D16_UNORM;
    XrSwapchainCreateInfo info = {.type = XR_TYPE_SWAPCHAIN_CREATE_INFO,
                                  .usageFlags = XR_SWAPCHAIN_USAGE_TRANSFER_DST_BIT | XR_SWAPCHAIN_USAGE_SAMPLED_BIT |
                                                (is_depth ? XR_SWAPCHAIN_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
                                                          : XR_SWAPCHAIN_USAGE_COLOR_ATTACHMENT_BIT),
                                  .format = format,
                                  .sampleCount = 1,
                                  .width = (uint32_t)width,
                                  .height = (uint32_t)height,
                                  .faceCount = 1,
                                  .arraySize = 1,
                                  .mipCount = 1};
    uint32_t count;
    for (int index = 0; index < MOST_IMAGES; index++)
        chain->images[index].type = XR_TYPE_SWAPCHAIN_IMAGE_VULKAN2_KHR;
    return xr_check(self, xrCreateSwapchain(self->session, &info, &chain->handle), "creating a swapchain", error) &&
           xr_check(self,
                    xrEnumerateSwapchainImages(chain->handle, MOST_IMAGES, &count,
                                               (XrSwapchainImageBaseHeader *)chain->images),
                    "listing a swapchain's images", error);
}

static VkFormat choose_format(const int64_t *formats, uint32_t count, VkFormat best, VkFormat second)
{
    VkFormat chosen = VK_FORMAT_UNDEFINED;
    for (uint32_t index = 0; index < count && chosen != best; index++)
        chosen = formats[index] == best || formats[index] == second ? (VkFormat)formats[index] : chosen;
    return chosen;
}

/* A listed format may still be refused as the target of a copy. Depth only helps reprojection, so plait does without.
 */
static bool create_depths(connection *self, VkFormat format, plait_error *error)
{
    plait_error cause;
    for (int eye = 0; eye < EYE_COUNT; eye++)
        if (!create_swapchain(self, &self->depths[eye], format, self->layout.width, self->layout.height, &cause)) {
            if (self->lost)
                return fail(error, "%s", cause.message);
            note(self->notes, "the headset gets no depth: %s", cause.message);
            return true;
        }
    self->layout.depth_bytes = format == VK_FORMAT_D32_SFLOAT ? 4 : 2;
    return true;
}

/* plait's bytes are sRGB already. A runtime decodes only sRGB formats, and would show any other washed out. */
static bool create_swapchains(connection *self, plait_error *error)
{
    int64_t formats[MOST_LISTED];
    uint32_t count = 0;
    if (!xr_check(self, xrEnumerateSwapchainFormats(self->session, MOST_LISTED, &count, formats), "listing formats",
                  error))
        return false;
    VkFormat color = choose_format(formats, count, VK_FORMAT_R8G8B8A8_SRGB, VK_FORMAT_B8G8R8A8_SRGB);
    /* Reprojection moves a pixel by its inverse depth, which 16 bits hold to far less than a pixel. */
    VkFormat depth = choose_format(formats, self->offers_depth ? count : 0, VK_FORMAT_D16_UNORM, VK_FORMAT_D32_SFLOAT);
    if (!color)
        return fail(error, "the OpenXR runtime offers no 8-bit sRGB swapchain");
    handover_layout *layout = &self->layout;
    layout->blue_first = color == VK_FORMAT_B8G8R8A8_SRGB;
    for (int eye = 0; eye < EYE_COUNT; eye++)
        if (!create_swapchain(self, &self->colors[eye], color, layout->width, layout->height, error))
            return false;
    return create_swapchain(self, &self->panel, color, PANEL_WIDTH, PANEL_HEIGHT + DOT_PIXELS, error) &&
           vulkan_buffer_create(&self->gpu, 4 * PANEL_WIDTH * (PANEL_HEIGHT + DOT_PIXELS), false, &self->panel_pixels,
                                error) &&
           (!depth || create_depths(self, depth, error));
}

bool connection_open(connection *self, int width, int height, const plait_notes *notes, plait_error *error)
{
    self->notes = notes;
    return create_instance(self, error) && find_headset(self, width, height, error) && create_vulkan(self, error) &&
           create_session(self, error) && create_swapchains(self, error) && controls_open(self, error);
}

/* Destroying a session or an instance destroys what was made from it. */
void connection_close(connection *self)
{
    transfer_close(&self->copier);
    if (self->session)
        xrDestroySession(self->session);
    if (self->gpu.device) {
        vulkan_buffer_destroy(&self->gpu, &self->panel_pixels);
        vkDestroyDevice(self->gpu.device, NULL);
    }
    if (self->gpu.instance)
        vkDestroyInstance(self->gpu.instance, NULL);
    if (self->instance)
        xrDestroyInstance(self->instance);
    *self = (connection){0};
}
