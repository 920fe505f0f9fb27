/* The OpenXR client. */
#pragma once

#include "output/xr/transfer.h"
#include "viewer/rig.h"
#include "viewer/viewer.h"

#define XR_USE_GRAPHICS_API_VULKAN
#define XR_USE_TIMESPEC
#include <openxr/openxr.h>
#include <openxr/openxr_platform.h>

#define VIEW_KIND XR_VIEW_CONFIGURATION_TYPE_PRIMARY_STEREO
#define STANDING_EYE_HEIGHT 1.6f

enum {
    EYE_COUNT = 2,
    MOST_IMAGES = 16,
    PANEL_WIDTH = 256,
    PANEL_HEIGHT = 160,
    DOT_PIXELS = 32, /* the square under the panel's picture, which marks a hand */
};

typedef struct swapchain {
    XrSwapchain handle;
    XrSwapchainImageVulkan2KHR images[MOST_IMAGES];
} swapchain;

typedef enum action_kind {
    ACTION_AIM,
    ACTION_GRIP,
    ACTION_STICK,
    ACTION_PANEL,
    ACTION_KEYFRAME,
    ACTION_SAVE,
    ACTION_PAUSE,
    ACTION_GAZE,
    ACTION_COUNT,
} action_kind;

typedef struct controls {
    XrActionSet set;
    XrAction actions[ACTION_COUNT];
    XrPath hand_paths[2];
    XrSpace hand_spaces[2];
    XrSpace gaze_space;
    hand hands[2];
    bool has_gaze;
    float gaze[3]; /* a direction in the room */
} controls;

/* All that goes when the runtime or the headset is lost. */
typedef struct connection {
    const plait_notes *notes;
    XrInstance instance;
    XrSystemId system;
    bool offers_depth;
    bool offers_gaze;
    PFN_xrConvertTimeToTimespecTimeKHR convert_time; /* NULL if it isn't offered */
    XrEnvironmentBlendMode blend_mode;
    bool offers_passthrough;

    vulkan_gpu gpu;
    transfer copier;
    XrSession session;
    XrSpace room; /* its origin is on the floor */
    XrReferenceSpaceType room_kind;
    XrTime room_change; /* when the runtime is to move that origin; 0 if it isn't */
    handover_layout layout;
    swapchain colors[EYE_COUNT];
    swapchain depths[EYE_COUNT];
    swapchain panel;
    vulkan_buffer panel_pixels;
    double panel_ms; /* when it was drawn; 0 if never */
    controls input;

    bool running;
    bool lost;
    bool follows_hands; /* the last frame took their poses, in the room as it is now */
    bool waited;
    XrResult wait_result;
    XrFrameState timing;
    XrDuration period; /* the display's: a runtime states a multiple of it to a client that is late */
} connection;

typedef struct headset {
    plait_viewer *viewer;
    connection link;
    rig body;
    bool placed;
    float head_position[3]; /* the last that was known */
    bool shows_panel;
    double lost_ms;
    double retried_ms;
    double shown_ms; /* when the last frame reaches the eyes */
    int frame_count; /* these two since the panel was drawn */
    int late_count;
} headset;

/* connection.c */
/* It marks the connection as lost if that is what the result says. */
bool xr_check(connection *self, XrResult result, const char *doing, plait_error *error);
/* A size of 0 is the runtime's own. Close it even if this fails. */
bool connection_open(connection *self, int width, int height, const plait_notes *notes, plait_error *error);
void connection_close(connection *self);

/* controls.c */
bool controls_open(connection *link, plait_error *error);
/* Reads the hands and the gaze for the coming frame, and acts on the buttons. */
bool controls_read(headset *self, plait_error *error);

/* frame.c */
bool headset_draw(headset *self, plait_error *error);

/* panel.c */
/* PANEL_WIDTH x (PANEL_HEIGHT + DOT_PIXELS) pixels. */
void panel_draw(const headset *self, double passed_ms, uint32_t *pixels);

static inline room_pose from_xr(XrPosef pose)
{
    return (room_pose){{pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w},
                       {pose.position.x, pose.position.y, pose.position.z}};
}

static inline XrPosef to_xr(room_pose pose)
{
    return (XrPosef){{pose.rotation[0], pose.rotation[1], pose.rotation[2], pose.rotation[3]},
                     {pose.position[0], pose.position[1], pose.position[2]}};
}
