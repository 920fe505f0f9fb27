/* Preloaded between plait and a real OpenXR runtime, it logs each frame, and plays what a simulated headset lacks.
 * A test cues it by making files in the current folder:
 *
 *     hold    the head keeps its pose, with canted and lopsided eyes, and the picture is pinned to the screen
 *     turn    the right stick is pushed to the right
 *     grip    the left hand grips, pointing ahead; with `lift`, half a metre higher
 *     save    the button for that is pressed, once
 *     shift   the room's origin is about to sink by a metre, once
 *     hide    frames are not to be rendered; the first such renames `hiding` to `hidden`
 *     dark    the head's position is unknown
 *     fussy   depth swapchains and Index controllers are refused, and every first wait for an image times out
 *     lose    the session is lost, once
 *     quit    the runtime is asked to end the session, once */
#include <openxr/openxr.h>

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) ((PFN_##name)dlsym(dlopen("libopenxr_loader.so.1", RTLD_LAZY), #name))

static XrView located[2];
static XrView held[2];
static bool holding;
static bool dark;
static XrSpace head_space;
static XrSpace hand_space;
static XrAction grip_action;
static XrAction save_action;
static XrPath left_hand;
static XrTime display_time;
static XrTime shift_time;

static bool cued(const char *name)
{
    return access(name, F_OK) == 0;
}

static bool cued_once(const char *name)
{
    return unlink(name) == 0;
}

EXPORTED XrResult xrCreateAction(XrActionSet actionSet, const XrActionCreateInfo *createInfo, XrAction *action)
{
    XrResult result = REAL(xrCreateAction)(actionSet, createInfo, action);
    save_action = strcmp(createInfo->actionName, "save") == 0 ? *action : save_action;
    if (strcmp(createInfo->actionName, "grip") == 0) {
        grip_action = *action;
        left_hand = createInfo->subactionPaths[0];
    }
    return result;
}

EXPORTED XrResult xrCreateActionSpace(XrSession session, const XrActionSpaceCreateInfo *createInfo, XrSpace *space)
{
    XrResult result = REAL(xrCreateActionSpace)(session, createInfo, space);
    hand_space = createInfo->subactionPath == left_hand ? *space : hand_space;
    return result;
}

EXPORTED XrResult xrSuggestInteractionProfileBindings(XrInstance instance,
                                                      const XrInteractionProfileSuggestedBinding *suggestedBindings)
{
    XrPath refused = XR_NULL_PATH;
    REAL(xrStringToPath)(instance, "/interaction_profiles/valve/index_controller", &refused);
    if (cued("fussy") && suggestedBindings->interactionProfile == refused)
        return XR_ERROR_PATH_UNSUPPORTED;
    return REAL(xrSuggestInteractionProfileBindings)(instance, suggestedBindings);
}

EXPORTED XrResult xrCreateSwapchain(XrSession session, const XrSwapchainCreateInfo *createInfo, XrSwapchain *swapchain)
{
    if (cued("fussy") && createInfo->usageFlags & XR_SWAPCHAIN_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT)
        return XR_ERROR_FEATURE_UNSUPPORTED;
    return REAL(xrCreateSwapchain)(session, createInfo, swapchain);
}

EXPORTED XrResult xrWaitSwapchainImage(XrSwapchain swapchain, const XrSwapchainImageWaitInfo *waitInfo)
{
    static bool timed_out;
    timed_out = !timed_out && cued("fussy");
    return timed_out ? XR_TIMEOUT_EXPIRED : REAL(xrWaitSwapchainImage)(swapchain, waitInfo);
}

EXPORTED XrResult xrWaitFrame(XrSession session, const XrFrameWaitInfo *frameWaitInfo, XrFrameState *frameState)
{
    XrResult result = REAL(xrWaitFrame)(session, frameWaitInfo, frameState);
    display_time = frameState->predictedDisplayTime;
    if (cued("hide")) {
        frameState->shouldRender = XR_FALSE;
        rename("hiding", "hidden");
    }
    return result;
}

EXPORTED XrResult xrPollEvent(XrInstance instance, XrEventDataBuffer *eventData)
{
    if (!cued_once("shift"))
        return REAL(xrPollEvent)(instance, eventData);
    shift_time = display_time + 100000000;
    XrEventDataReferenceSpaceChangePending change = {.type = XR_TYPE_EVENT_DATA_REFERENCE_SPACE_CHANGE_PENDING,
                                                     .referenceSpaceType = XR_REFERENCE_SPACE_TYPE_STAGE,
                                                     .changeTime = shift_time};
    memcpy(eventData, &change, sizeof change);
    return XR_SUCCESS;
}

static bool has_shifted(void)
{
    return shift_time && display_time >= shift_time;
}

EXPORTED XrResult xrBeginSession(XrSession session, const XrSessionBeginInfo *beginInfo)
{
    XrReferenceSpaceCreateInfo info = {
        XR_TYPE_REFERENCE_SPACE_CREATE_INFO, NULL, XR_REFERENCE_SPACE_TYPE_VIEW, {.orientation.w = 1}};
    REAL(xrCreateReferenceSpace)(session, &info, &head_space);
    return REAL(xrBeginSession)(session, beginInfo);
}

EXPORTED XrResult xrGetActionStateVector2f(XrSession session, const XrActionStateGetInfo *getInfo,
                                           XrActionStateVector2f *state)
{
    XrResult result = REAL(xrGetActionStateVector2f)(session, getInfo, state);
    state->currentState.x = getInfo->subactionPath != left_hand && cued("turn") ? 1.0f : 0.0f;
    return result;
}

EXPORTED XrResult xrGetActionStateBoolean(XrSession session, const XrActionStateGetInfo *getInfo,
                                          XrActionStateBoolean *state)
{
    XrResult result = REAL(xrGetActionStateBoolean)(session, getInfo, state);
    state->changedSinceLastSync = getInfo->action == save_action && cued_once("save");
    state->currentState = state->changedSinceLastSync ||
                          (getInfo->action == grip_action && getInfo->subactionPath == left_hand && cued("grip"));
    return result;
}

EXPORTED XrResult xrLocateSpace(XrSpace space, XrSpace baseSpace, XrTime time, XrSpaceLocation *location)
{
    XrResult result = REAL(xrLocateSpace)(space, baseSpace, time, location);
    if (space == hand_space && cued("grip")) {
        location->locationFlags = XR_SPACE_LOCATION_ORIENTATION_VALID_BIT | XR_SPACE_LOCATION_POSITION_VALID_BIT;
        location->pose = (XrPosef){.orientation.w = 1.0f, .position.y = cued("lift") ? 2.1f : 1.6f};
        location->pose.position.y += has_shifted() ? 1.0f : 0.0f;
    }
    return result;
}

EXPORTED XrResult xrLocateViews(XrSession session, const XrViewLocateInfo *viewLocateInfo, XrViewState *viewState,
                                uint32_t viewCapacityInput, uint32_t *viewCountOutput, XrView *views)
{
    XrResult result =
        REAL(xrLocateViews)(session, viewLocateInfo, viewState, viewCapacityInput, viewCountOutput, views);
    memcpy(located, views, sizeof located);
    for (int eye = 0; eye < 2 && !holding; eye++) {
        float outward = eye ? 1.0f : -1.0f;
        held[eye] = views[eye];
        held[eye].pose.orientation = (XrQuaternionf){0.0f, -0.08f * outward, 0.0f, 0.9967949f};
        held[eye].fov = (XrFovf){-0.7f + 0.1f * outward, 0.7f + 0.1f * outward, 0.65f, -0.85f};
    }
    holding = cued("hold");
    if (holding)
        memcpy(views, held, sizeof held);
    dark = cued("dark");
    if (dark) {
        viewState->viewStateFlags = XR_VIEW_STATE_ORIENTATION_VALID_BIT;
        views[0].pose.position = views[1].pose.position = (XrVector3f){NAN, NAN, NAN};
    }
    return result;
}

static void log_frame(const XrCompositionLayerProjection *layer, uint32_t layer_count)
{
    FILE *log = fopen("frames.log", "a");
    if (!log)
        return;
    fprintf(log, "{\"held\": %d, \"shifted\": %d, \"dark\": %d, \"layers\": %u, \"eyes\": [", holding, has_shifted(),
            dark, layer_count);
    for (int eye = 0; eye < 2; eye++) {
        const XrCompositionLayerProjectionView *view = &layer->views[eye];
        const XrView *given = holding ? &held[eye] : &located[eye];
        const XrCompositionLayerDepthInfoKHR *depth = view->next;
        XrPosef pose = view->pose;
        bool as_given = pose.position.x == given->pose.position.x && pose.orientation.y == given->pose.orientation.y &&
                        view->fov.angleLeft == given->fov.angleLeft;
        fprintf(log,
                "{\"as_given\": %d, \"depth\": %d, \"position\": [%f, %f, %f], \"rotation\": [%f, %f, %f, %f], "
                "\"angles\": [%f, %f, %f, %f]}%s",
                as_given, depth && depth->type == XR_TYPE_COMPOSITION_LAYER_DEPTH_INFO_KHR, pose.position.x,
                pose.position.y, pose.position.z, pose.orientation.x, pose.orientation.y, pose.orientation.z,
                pose.orientation.w, view->fov.angleLeft, view->fov.angleRight, view->fov.angleDown, view->fov.angleUp,
                eye ? "]}\n" : ", ");
    }
    fclose(log);
}

EXPORTED XrResult xrEndFrame(XrSession session, const XrFrameEndInfo *frameEndInfo)
{
    if (cued_once("lose"))
        return XR_ERROR_SESSION_LOST;
    if (cued_once("quit"))
        REAL(xrRequestExitSession)(session);
    const XrCompositionLayerProjection *layer = frameEndInfo->layerCount ? (void *)frameEndInfo->layers[0] : NULL;
    if (layer)
        log_frame(layer, frameEndInfo->layerCount);
    if (!layer || !holding)
        return REAL(xrEndFrame)(session, frameEndInfo);
    /* Each eye becomes a distant screen on the head, or the runtime would warp it to where its own head has drifted. */
    const float metres = 1000.0f;
    XrCompositionLayerQuad screens[2];
    for (int eye = 0; eye < 2; eye++)
        screens[eye] = (XrCompositionLayerQuad){.type = XR_TYPE_COMPOSITION_LAYER_QUAD,
                                                .space = head_space,
                                                .eyeVisibility = eye ? XR_EYE_VISIBILITY_RIGHT : XR_EYE_VISIBILITY_LEFT,
                                                .subImage = layer->views[eye].subImage,
                                                .pose = {.orientation.w = 1.0f, .position.z = -metres},
                                                .size = {2.0f * metres * tanf(located[eye].fov.angleRight),
                                                         2.0f * metres * tanf(located[eye].fov.angleUp)}};
    XrFrameEndInfo pinned = *frameEndInfo;
    pinned.layerCount = 2;
    pinned.layers = (const XrCompositionLayerBaseHeader *[]){(void *)&screens[0], (void *)&screens[1]};
    return REAL(xrEndFrame)(session, &pinned);
}
