/* One frame: images, then the pose, then the picture, then the layers. */
#include "output/xr/headset.h"

#include "base/clock.h"
#include "scene/scene.h"

#define NEAR_METRES 0.05f
/* Of the display's period. The rest is for the hand-over, and the runtime's compositor and video encoder. */
#define MOST_BUDGET_SHARE 0.8
#define LEAST_BUDGET_SHARE 0.5
#define GAZE_FOVEATION 0.5f
#define PANEL_MS 500.0
#define PANEL_METRES 0.24f
#define DOT_METRES 0.015f

typedef struct submission {
    XrView eyes[EYE_COUNT];
    room_pose head;
    XrCompositionLayerProjectionView views[EYE_COUNT];
    XrCompositionLayerDepthInfoKHR depths[EYE_COUNT];
    XrCompositionLayerProjection scene;
    XrCompositionLayerQuad quads[3];
    const XrCompositionLayerBaseHeader *layers[4];
    uint32_t layer_count;
    XrSwapchain acquired[2 * EYE_COUNT + 1];
    int acquired_count;
} submission;

static bool acquire(connection *link, submission *next, const swapchain *chain, VkImage *image, plait_error *error)
{
    uint32_t index = 0;
    XrSwapchainImageWaitInfo wait = {XR_TYPE_SWAPCHAIN_IMAGE_WAIT_INFO, NULL, XR_INFINITE_DURATION};
    if (!xr_check(link, xrAcquireSwapchainImage(chain->handle, NULL, &index), "acquiring an image", error))
        return false;
    /* A timeout counts as a success, but the image is still the runtime's. */
    XrResult result = XR_TIMEOUT_EXPIRED;
    while (result == XR_TIMEOUT_EXPIRED)
        result = xrWaitSwapchainImage(chain->handle, &wait);
    if (!xr_check(link, result, "waiting for an image", error))
        return false;
    next->acquired[next->acquired_count++] = chain->handle;
    *image = chain->images[index].image;
    return true;
}

/* For a headset that knows only how it is turned, as in the dark: the head stays where it was last seen. */
static void guess_positions(const headset *self, submission *next)
{
    for (int eye = 0; eye < EYE_COUNT; eye++) {
        vec3 side;
        turn_vector(next->head.rotation, (float[]){((float)eye - 0.5f) * PLAIT_EYE_DISTANCE, 0.0f, 0.0f}, side);
        const float *head = self->head_position;
        next->eyes[eye].pose.position = (XrVector3f){head[0] + side[0], head[1] + side[1], head[2] + side[2]};
    }
}

/* Sets *tracked. */
static bool locate_eyes(headset *self, submission *next, bool *tracked, plait_error *error)
{
    connection *link = &self->link;
    XrViewLocateInfo when = {XR_TYPE_VIEW_LOCATE_INFO, NULL, VIEW_KIND, link->timing.predictedDisplayTime, link->room};
    XrViewState state = {XR_TYPE_VIEW_STATE};
    uint32_t count = 0;
    next->eyes[0] = next->eyes[1] = (XrView){XR_TYPE_VIEW};
    if (!xr_check(link, xrLocateViews(link->session, &when, &state, EYE_COUNT, &count, next->eyes), "locating the eyes",
                  error))
        return false;
    *tracked = state.viewStateFlags & XR_VIEW_STATE_ORIENTATION_VALID_BIT;
    if (!*tracked)
        return true;
    room_pose left = from_xr(next->eyes[0].pose);
    room_pose right = from_xr(next->eyes[1].pose);
    turn_between(left.rotation, right.rotation, next->head.rotation);
    if (state.viewStateFlags & XR_VIEW_STATE_POSITION_VALID_BIT)
        glm_vec3_center(left.position, right.position, self->head_position);
    else
        guess_positions(self, next);
    glm_vec3_copy(self->head_position, next->head.position);
    return true;
}

/* Returns how long the engine may take, and sets when the frame will be seen. */
static double plan_time(headset *self)
{
    const connection *link = &self->link;
    double period_ms = (double)link->period / 1e6;
    double shown_ms = clock_ms() + period_ms;
    struct timespec time;
    if (link->convert_time &&
        XR_SUCCEEDED(link->convert_time(link->instance, link->timing.predictedDisplayTime, &time)))
        shown_ms = (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
    self->shown_ms = fmax(shown_ms, self->shown_ms + 1e-3);
    double left_ms = shown_ms - clock_ms() - (1.0 - MOST_BUDGET_SHARE) * period_ms;
    double budget_ms = fmin(fmax(left_ms, LEAST_BUDGET_SHARE * period_ms), MOST_BUDGET_SHARE * period_ms);
    return self->viewer->fps_given ? 1e3 / self->viewer->desc.fps : budget_ms;
}

static void steer(headset *self, const room_pose *head, float seconds)
{
    connection *link = &self->link;
    const hand *hands = link->input.hands;
    if (link->room_change && link->timing.predictedDisplayTime >= link->room_change) {
        link->room_change = 0;
        link->follows_hands = false;
    }
    /* The hands did not make that jump, so what they hold stays where it is. */
    for (int side = 0; side < 2 && !link->follows_hands; side++)
        self->body.before[side].pose = hands[side].pose;
    self->viewer->edited |= plait_rig_steer(&self->body, self->viewer->scene, head, hands, seconds);
    plait_viewer_send_poses(self->viewer, head, hands);
}

static bool render_eyes(headset *self, const submission *next, plait_error *error)
{
    plait_viewer *viewer = self->viewer;
    const controls *input = &self->link.input;
    double before_ms = self->shown_ms;
    plait_view views[EYE_COUNT];
    plait_frame_desc desc = {.views = views, .view_count = EYE_COUNT, .headset = true, .budget_ms = plan_time(self)};
    steer(self, &next->head, (float)fmin((self->shown_ms - before_ms) / 1e3, 0.1));

    for (int eye = 0; eye < EYE_COUNT; eye++) {
        XrFovf field = next->eyes[eye].fov;
        room_pose in_room = from_xr(next->eyes[eye].pose);
        room_pose pose = rig_in_world(&self->body, in_room);
        views[eye] = (plait_view){
            .tangents = {tanf(field.angleLeft), tanf(field.angleRight), tanf(field.angleDown), tanf(field.angleUp)},
            .near = NEAR_METRES * self->body.to_world.scale,
            .width = self->link.layout.width,
            .height = self->link.layout.height};
        memcpy(views[eye].position, pose.position, sizeof pose.position);
        memcpy(views[eye].rotation, pose.rotation, sizeof pose.rotation);
        vec3 gaze;
        unturn_vector(in_room.rotation, input->gaze, gaze);
        for (int axis = 0; axis < 2 && input->has_gaze && gaze[2] < -0.1f; axis++)
            desc.gaze[eye][axis] = gaze[axis] / -gaze[2];
    }
    desc.foveation = input->has_gaze ? GAZE_FOVEATION : 0.0f;
    if (!plait_viewer_render(viewer, desc, self->shown_ms, error))
        return false;
    self->frame_count++;
    self->late_count += viewer->frame.late;
    return true;
}

static void add_scene_layer(const connection *link, submission *next)
{
    XrRect2Di whole = {{0, 0}, {link->layout.width, link->layout.height}};
    for (int eye = 0; eye < EYE_COUNT; eye++) {
        /* Reversed, with no far plane. The room's metres, whatever the world's scale. */
        next->depths[eye] = (XrCompositionLayerDepthInfoKHR){.type = XR_TYPE_COMPOSITION_LAYER_DEPTH_INFO_KHR,
                                                             .subImage = {link->depths[eye].handle, whole},
                                                             .maxDepth = 1.0f,
                                                             .nearZ = INFINITY,
                                                             .farZ = NEAR_METRES};
        next->views[eye] = (XrCompositionLayerProjectionView){XR_TYPE_COMPOSITION_LAYER_PROJECTION_VIEW,
                                                              link->layout.depth_bytes ? &next->depths[eye] : NULL,
                                                              next->eyes[eye].pose,
                                                              next->eyes[eye].fov,
                                                              {link->colors[eye].handle, whole}};
    }
    next->scene = (XrCompositionLayerProjection){
        XR_TYPE_COMPOSITION_LAYER_PROJECTION,
        NULL,
        link->layout.passthrough ? XR_COMPOSITION_LAYER_BLEND_TEXTURE_SOURCE_ALPHA_BIT : 0,
        link->room,
        EYE_COUNT,
        next->views};
    next->layers[next->layer_count++] = (const XrCompositionLayerBaseHeader *)&next->scene;
}

/* A part of the panel's image, facing as the head does. */
static void add_quad(const connection *link, submission *next, XrRect2Di part, const float position[3], float metres)
{
    room_pose pose = next->head;
    memcpy(pose.position, position, sizeof pose.position);
    XrCompositionLayerQuad *quad = &next->quads[next->layer_count - 1];
    *quad = (XrCompositionLayerQuad){.type = XR_TYPE_COMPOSITION_LAYER_QUAD,
                                     .layerFlags = XR_COMPOSITION_LAYER_BLEND_TEXTURE_SOURCE_ALPHA_BIT,
                                     .space = link->room,
                                     .subImage = {link->panel.handle, part},
                                     .pose = to_xr(pose),
                                     .size = {metres, metres * (float)part.extent.height / (float)part.extent.width}};
    next->layers[next->layer_count++] = (const XrCompositionLayerBaseHeader *)quad;
}

static void add_overlays(const headset *self, submission *next)
{
    const connection *link = &self->link;
    for (const hand *one = link->input.hands; one < link->input.hands + 2; one++)
        if (one->tracked)
            add_quad(link, next, (XrRect2Di){{0, PANEL_HEIGHT}, {DOT_PIXELS, DOT_PIXELS}}, one->pose.position,
                     DOT_METRES);
    vec3 position;
    turn_vector(next->head.rotation, (float[]){0.0f, -0.2f, -0.7f}, position);
    glm_vec3_add(position, next->head.position, position);
    if (self->shows_panel)
        add_quad(link, next, (XrRect2Di){{0, 0}, {PANEL_WIDTH, PANEL_HEIGHT}}, position, PANEL_METRES);
}

static bool update_panel(headset *self, submission *next, image_copy *copy, plait_error *error)
{
    connection *link = &self->link;
    double passed_ms = clock_ms() - link->panel_ms;
    if (passed_ms < PANEL_MS)
        return true;
    *copy =
        (image_copy){.buffer = link->panel_pixels.buffer, .width = PANEL_WIDTH, .height = PANEL_HEIGHT + DOT_PIXELS};
    if (!transfer_wait(&link->copier, error) || !acquire(link, next, &link->panel, &copy->image, error))
        return false;
    panel_draw(self, passed_ms, link->panel_pixels.mapped);
    link->panel_ms += passed_ms;
    self->frame_count = self->late_count = 0;
    return true;
}

static bool fill(headset *self, submission *next, plait_error *error)
{
    connection *link = &self->link;
    VkImage colors[EYE_COUNT];
    VkImage depths[EYE_COUNT];
    image_copy panel = {0};
    bool tracked = false;
    /* Whatever can block comes before the pose is taken. */
    for (int eye = 0; eye < EYE_COUNT; eye++)
        if (!acquire(link, next, &link->colors[eye], &colors[eye], error) ||
            (link->layout.depth_bytes && !acquire(link, next, &link->depths[eye], &depths[eye], error)))
            return false;
    if (!controls_read(self, error) || !locate_eyes(self, next, &tracked, error))
        return false;
    if (!tracked)
        return true;
    link->layout.passthrough = link->offers_passthrough && self->viewer->scene->background[3] < 1.0f;
    if (!render_eyes(self, next, error) || !update_panel(self, next, &panel, error) ||
        !transfer_frame(&link->copier, &self->viewer->frame, &link->layout, self->viewer->shown_view.near, colors,
                        depths, panel.image ? &panel : NULL, error))
        return false;
    add_scene_layer(link, next);
    add_overlays(self, next);
    return true;
}

bool headset_draw(headset *self, plait_error *error)
{
    connection *link = &self->link;
    submission next = {0};
    if (!xr_check(link, xrBeginFrame(link->session, NULL), "beginning a frame", error) ||
        (link->timing.shouldRender && !fill(self, &next, error)))
        return false;
    link->follows_hands = next.layer_count > 0;
    for (int index = 0; index < next.acquired_count; index++)
        if (!xr_check(link, xrReleaseSwapchainImage(next.acquired[index], NULL), "releasing an image", error))
            return false;
    XrFrameEndInfo end = {XR_TYPE_FRAME_END_INFO,
                          NULL,
                          link->timing.predictedDisplayTime,
                          link->layout.passthrough ? XR_ENVIRONMENT_BLEND_MODE_ALPHA_BLEND : link->blend_mode,
                          next.layer_count,
                          next.layers};
    return xr_check(link, xrEndFrame(link->session, &end), "ending a frame", error);
}
