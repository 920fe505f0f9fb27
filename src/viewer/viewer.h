/* The viewer's state, and what it shares with the modules that show it (src/output/web, window and xr).
 * Functions marked PLAIT_API here are for those modules alone, which are built with the library. */
#pragma once

#include "base/digest.h"
#include "base/memory.h"
#include "device/device.h"
#include "viewer/orbit.h"
#include "viewer/rig.h"

#include <plait/viewer.h>

#include <jansson.h>
#include <pthread.h>

/* A module exports one of these, named plait_front. Only `open` and `close` are required. */
typedef struct viewer_front {
    const char *version;
    size_t viewer_bytes;
    /* Before the scene is loaded. */
    void *(*open)(plait_viewer *viewer, plait_error *error);
    void (*close)(void *self);
    /* At the start of every step. A headset draws its frame here. */
    bool (*poll)(void *self, plait_error *error);
    /* A headset waits here for its next frame, and leaves the scene alone. */
    void (*wait)(void *self);
    /* Whether anyone would see a picture. */
    bool (*is_watched)(void *self);
    /* When there is a new one in viewer->picture. */
    bool (*show)(void *self, plait_error *error);
} viewer_front;

#define FRONT_HEADER .version = PLAIT_VERSION, .viewer_bytes = sizeof(plait_viewer)

typedef enum front_kind {
    FRONT_WEB,
    FRONT_WINDOW,
    FRONT_HEADSET,
    FRONT_COUNT,
} front_kind;

typedef enum view_mode {
    MODE_COLOR,
    MODE_DEPTH,
    MODE_DEVICES,
    MODE_COUNT,
} view_mode;

/* What makes the frames differ though nothing moves. */
typedef enum noise_kind {
    NOISE_UNKNOWN,    /* nothing does, or something may move */
    NOISE_JITTER,     /* antialiasing, which never ends */
    NOISE_CONVERGING, /* a mean of samples, which is worth drawing until it stops changing */
} noise_kind;

enum {
    MOST_NUMBERS = 10,
    MOST_MARKS = 3,
    MOST_QUEUED = 256,
    DEFAULT_WIDTH = 1280,
    DEFAULT_HEIGHT = 720,
    LARGEST_PICTURE = 4096,
};

/* What the user did; commands.c lists the verbs. Positions are fractions of the picture. */
typedef struct viewer_command {
    char verb[16];
    int element;
    int count;
    float numbers[MOST_NUMBERS];
    uint32_t serial; /* comes back with the first picture that shows it */
} viewer_command;

typedef struct viewer_picture {
    uint32_t *pixels; /* opaque RGBA8 in host memory, without padding */
    int width;
    int height;
    plait_view view;
    uint32_t serial;
    bool final; /* at full quality, and not expected to change */
    uint64_t hash;
} viewer_picture;

struct plait_viewer {
    plait_viewer_desc desc;
    plait_engine_desc settings;
    plait_notes user_notes;
    plait_notes notes; /* these reach the page too, from any thread */
    plait_scene *scene;
    plait_engine *engine;
    struct sources *sources; /* NULL if the scene is the caller's */
    text_list texts;         /* copies of what the descriptors pointed to */
    const viewer_front *fronts[FRONT_COUNT];
    void *states[FRONT_COUNT];
    char url[400];
    uint8_t display_uuid[16]; /* of the GPU that drives the headset */
    int pose_socket;          /* or -1 */
    bool fps_given;
    bool closed;

    pthread_mutex_t lock; /* for this group */
    pthread_cond_t woken;
    viewer_command queue[MOST_QUEUED];
    int queued_count;
    char message[sizeof(plait_error)];
    unsigned message_count;

    orbit camera;
    double time;
    bool paused;
    view_mode mode;
    int solo;       /* an element, or -1 */
    int only_layer; /* or -1 */
    float marks[MOST_MARKS][3];
    int mark_count;
    bool edited;
    unsigned revision; /* of all that plait_viewer_describe tells */
    uint64_t elements_digest;
    uint32_t serial;
    plait_path *keyframes;
    plait_path *recording;
    char *scene_path;
    char *keyframe_path;

    double started_ms;
    double clock_ms; /* when `time` was last advanced */
    double drawn_ms;
    double due_ms;
    double checked_ms; /* the files */
    double disturbed_ms;
    double refined_ms; /* that a frame at full quality takes */
    bool refining;
    noise_kind noise;
    int same_count; /* of fresh frames in a row that were like the one before, or else minus those that weren't */
    int fresh_count;
    double wire_bytes; /* of all frames so far */
    double budget_ms;
    bool has_frame;
    plait_frame frame;
    plait_view shown_view;
    ARRAY(plait_time_span) spans; /* of the last frame that rendered anything */
    ARRAY(bool) visibility;
    viewer_picture picture;
    device_buffer converted;
    device_buffer downloaded;
};

/* From any thread. What finds the queue full is dropped. */
PLAIT_API void plait_viewer_send(plait_viewer *self, const viewer_command *command);
/* Renders into self->frame. The caller sets the views, the budget and what concerns a headset. `now_ms` is the moment
 * that it shows. */
PLAIT_API bool plait_viewer_render(plait_viewer *self, plait_frame_desc desc, double now_ms, plait_error *error);
/* For the page: the elements and settings, and the last frame's times. */
PLAIT_API json_t *plait_viewer_describe(const plait_viewer *self);
PLAIT_API json_t *plait_viewer_measure(const plait_viewer *self);

/* commands.c */
void viewer_obey(plait_viewer *self, const viewer_command *command);

/* edits.c */
bool viewer_pick(const plait_viewer *self, float x, float y, float point[3], plait_error *error);
bool viewer_level(plait_viewer *self, int element, plait_error *error);
bool viewer_size(plait_viewer *self, int element, float metres, plait_error *error);
bool viewer_save_scene(plait_viewer *self, plait_error *error);
bool viewer_add_keyframe(plait_viewer *self, plait_error *error);
bool viewer_save_picture(plait_viewer *self, plait_error *error);

/* fronts.c */
bool viewer_open_fronts(plait_viewer *self, plait_error *error);
void viewer_close_fronts(plait_viewer *self);

/* picture.c */
bool viewer_make_picture(plait_viewer *self, plait_error *error);
void viewer_release_picture(plait_viewer *self);
uint32_t device_color(int index);

/* poses.c */
bool viewer_open_poses(plait_viewer *self, plait_error *error);
PLAIT_API void plait_viewer_send_poses(const plait_viewer *self, const room_pose *head, const hand hands[2]);

/* screens.c */
/* Something has changed that the picture will show. */
void viewer_disturb(plait_viewer *self);
/* Renders from the orbit's camera, shows that, and sets when the next frame is due. */
bool viewer_draw_for_screens(plait_viewer *self, plait_error *error);
/* Gives the screens the last frame, unless they have its picture. */
bool viewer_show_frame(plait_viewer *self, plait_error *error);

/* sources.c */
bool sources_open(plait_viewer *self, plait_error *error);
void sources_close(plait_viewer *self);
/* Returns a scene to take the place of self->scene, when changed files have been loaded. */
plait_scene *sources_check(plait_viewer *self);
const char *sources_first(const plait_viewer *self);
/* For a file dropped on a window. */
PLAIT_API void plait_viewer_add_file(plait_viewer *self, const char *path);
