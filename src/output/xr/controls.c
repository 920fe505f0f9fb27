/* Controllers and eye gaze, through OpenXR's actions. */
#include "output/xr/headset.h"

#define VALID_POSE (XR_SPACE_LOCATION_ORIENTATION_VALID_BIT | XR_SPACE_LOCATION_POSITION_VALID_BIT)

static const struct {
    const char *name;
    const char *label;
    XrActionType type;
} actions[ACTION_COUNT] = {
    [ACTION_AIM] = {"aim", "Point", XR_ACTION_TYPE_POSE_INPUT},
    [ACTION_GRIP] = {"grip", "Pick up; with both hands, scale the world", XR_ACTION_TYPE_BOOLEAN_INPUT},
    [ACTION_STICK] = {"stick", "Move and turn", XR_ACTION_TYPE_VECTOR2F_INPUT},
    [ACTION_PANEL] = {"panel", "Show the timing panel", XR_ACTION_TYPE_BOOLEAN_INPUT},
    [ACTION_KEYFRAME] = {"keyframe", "Add a keyframe", XR_ACTION_TYPE_BOOLEAN_INPUT},
    [ACTION_SAVE] = {"save", "Save the scene", XR_ACTION_TYPE_BOOLEAN_INPUT},
    [ACTION_PAUSE] = {"pause", "Pause", XR_ACTION_TYPE_BOOLEAN_INPUT},
    [ACTION_GAZE] = {"gaze", "Gaze", XR_ACTION_TYPE_POSE_INPUT},
};

/* An input for each action but the gaze. The first three are on both hands, then two on the right and two on the left.
 */
static const struct {
    const char *profile;
    const char *inputs[ACTION_GAZE];
} controllers[] = {
    {"oculus/touch_controller",
     {"aim/pose", "squeeze/value", "thumbstick", "a/click", "b/click", "x/click", "y/click"}},
    {"valve/index_controller", {"aim/pose", "squeeze/value", "thumbstick", "a/click", "b/click", "a/click", "b/click"}},
    {"htc/vive_controller", {"aim/pose", "squeeze/click", "trackpad", "menu/click", NULL, "menu/click"}},
    {"microsoft/motion_controller", {"aim/pose", "squeeze/click", "thumbstick", "menu/click", NULL, "menu/click"}},
    {"khr/simple_controller", {"aim/pose", "select/click", NULL, "menu/click", NULL, "menu/click"}},
};

static const char *const hand_names[2] = {"left", "right"};

PRINTF_LIKE(2) static XrPath make_path(const connection *link, const char *format, ...)
{
    char text[XR_MAX_PATH_LENGTH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    XrPath path = XR_NULL_PATH;
    xrStringToPath(link->instance, text, &path);
    return path;
}

/* A kind of controller that the runtime refuses is no reason to go without the others, or without a picture. */
static void suggest(connection *link, const char *profile, const XrActionSuggestedBinding *bindings, uint32_t count)
{
    XrInteractionProfileSuggestedBinding suggestion = {XR_TYPE_INTERACTION_PROFILE_SUGGESTED_BINDING, NULL,
                                                       make_path(link, "/interaction_profiles/%s", profile), count,
                                                       bindings};
    plait_error cause;
    if (!xr_check(link, xrSuggestInteractionProfileBindings(link->instance, &suggestion), "binding it", &cause))
        note(link->notes, "%s will do nothing: %s", profile, cause.message);
}

static void bind_controller(connection *link, int index)
{
    XrActionSuggestedBinding bindings[2 * ACTION_COUNT];
    uint32_t count = 0;
    for (int action = 0; action < ACTION_GAZE; action++)
        for (int side = 0; side < 2; side++) {
            const char *input = controllers[index].inputs[action];
            if (input && (action < ACTION_PANEL || side == (action < ACTION_SAVE)))
                bindings[count++] = (XrActionSuggestedBinding){
                    link->input.actions[action], make_path(link, "/user/hand/%s/input/%s", hand_names[side], input)};
        }
    suggest(link, controllers[index].profile, bindings, count);
}

static bool create_space(connection *link, action_kind action, XrPath side, XrSpace *space, plait_error *error)
{
    XrActionSpaceCreateInfo info = {
        XR_TYPE_ACTION_SPACE_CREATE_INFO, NULL, link->input.actions[action], side, {.orientation.w = 1.0f}};
    return xr_check(link, xrCreateActionSpace(link->session, &info, space), "creating a space", error);
}

bool controls_open(connection *link, plait_error *error)
{
    controls *input = &link->input;
    XrActionSetCreateInfo set = {XR_TYPE_ACTION_SET_CREATE_INFO, NULL, "viewing", "Viewing"};
    bool done = xr_check(link, xrCreateActionSet(link->instance, &set, &input->set), "creating actions", error);
    for (int side = 0; side < 2; side++)
        input->hand_paths[side] = make_path(link, "/user/hand/%s", hand_names[side]);
    for (int action = 0; done && action < ACTION_COUNT; action++) {
        XrActionCreateInfo info = {.type = XR_TYPE_ACTION_CREATE_INFO,
                                   .actionType = actions[action].type,
                                   .countSubactionPaths = action < ACTION_PANEL ? 2 : 0,
                                   .subactionPaths = action < ACTION_PANEL ? input->hand_paths : NULL};
        snprintf(info.actionName, sizeof info.actionName, "%s", actions[action].name);
        snprintf(info.localizedActionName, sizeof info.localizedActionName, "%s", actions[action].label);
        done = xr_check(link, xrCreateAction(input->set, &info, &input->actions[action]), "creating actions", error);
    }
    for (int index = 0; done && index < COUNT_OF(controllers); index++)
        bind_controller(link, index);
    for (int side = 0; done && side < 2; side++)
        done = create_space(link, ACTION_AIM, input->hand_paths[side], &input->hand_spaces[side], error);
    if (done && link->offers_gaze) {
        XrActionSuggestedBinding gaze = {input->actions[ACTION_GAZE],
                                         make_path(link, "/user/eyes_ext/input/gaze_ext/pose")};
        suggest(link, "ext/eye_gaze_interaction", &gaze, 1);
        done = create_space(link, ACTION_GAZE, XR_NULL_PATH, &input->gaze_space, error);
    }
    XrSessionActionSetsAttachInfo attach = {XR_TYPE_SESSION_ACTION_SETS_ATTACH_INFO, NULL, 1, &input->set};
    return done && xr_check(link, xrAttachSessionActionSets(link->session, &attach), "attaching actions", error);
}

/* Without the focus every action is inactive, and reads as at rest. */
static XrActionStateBoolean read_button(const connection *link, action_kind action, XrPath side)
{
    XrActionStateBoolean state = {XR_TYPE_ACTION_STATE_BOOLEAN};
    xrGetActionStateBoolean(
        link->session, &(XrActionStateGetInfo){XR_TYPE_ACTION_STATE_GET_INFO, NULL, link->input.actions[action], side},
        &state);
    return state;
}

static bool was_pressed(const connection *link, action_kind action)
{
    XrActionStateBoolean state = read_button(link, action, XR_NULL_PATH);
    return state.currentState && state.changedSinceLastSync;
}

static bool locate(const connection *link, XrSpace space, XrSpaceLocationFlags needed, room_pose *pose)
{
    XrSpaceLocation location = {XR_TYPE_SPACE_LOCATION};
    bool found = space &&
                 XR_SUCCEEDED(xrLocateSpace(space, link->room, link->timing.predictedDisplayTime, &location)) &&
                 (location.locationFlags & needed) == needed;
    *pose = found ? from_xr(location.pose) : (room_pose){.rotation[3] = 1.0f};
    return found;
}

bool controls_read(headset *self, plait_error *error)
{
    connection *link = &self->link;
    controls *input = &link->input;
    XrActionsSyncInfo sync = {XR_TYPE_ACTIONS_SYNC_INFO, NULL, 1, &(XrActiveActionSet){input->set}};
    if (!xr_check(link, xrSyncActions(link->session, &sync), "reading the controllers", error))
        return false;
    for (int side = 0; side < 2; side++) {
        hand *read = &input->hands[side];
        XrActionStateGetInfo which = {XR_TYPE_ACTION_STATE_GET_INFO, NULL, input->actions[ACTION_STICK],
                                      input->hand_paths[side]};
        XrActionStateVector2f stick = {XR_TYPE_ACTION_STATE_VECTOR2F};
        xrGetActionStateVector2f(link->session, &which, &stick);
        *read = (hand){.grips = read_button(link, ACTION_GRIP, input->hand_paths[side]).currentState,
                       .stick = {stick.currentState.x, stick.currentState.y}};
        read->tracked = locate(link, input->hand_spaces[side], VALID_POSE, &read->pose);
    }
    room_pose gaze;
    input->has_gaze = locate(link, input->gaze_space, XR_SPACE_LOCATION_ORIENTATION_TRACKED_BIT, &gaze);
    turn_vector(gaze.rotation, (float[]){0.0f, 0.0f, -1.0f}, input->gaze);

    self->shows_panel ^= was_pressed(link, ACTION_PANEL);
    if (was_pressed(link, ACTION_KEYFRAME))
        plait_viewer_send(self->viewer, &(viewer_command){"keyframe"});
    if (was_pressed(link, ACTION_SAVE))
        plait_viewer_send(self->viewer, &(viewer_command){"save"});
    if (was_pressed(link, ACTION_PAUSE))
        plait_viewer_send(self->viewer, &(viewer_command){"pause", .count = 1, .numbers = {!self->viewer->paused}});
    return true;
}
