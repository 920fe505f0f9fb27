/* Using plait: build a scene, make an engine on some devices, render frames.
 *
 *     plait_error error;
 *     plait_scene *scene = plait_scene_load("lounge.json", &error);
 *     plait_engine *engine = plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = "cuda:0/4"}, &error);
 *     plait_view eyes[2];
 *     plait_scene_views(scene, 2048, 2048, 2, eyes);
 *     plait_frame frame;
 *     if (!plait_render(engine, &(plait_frame_desc){.views = eyes, .view_count = 2}, &frame, &error) ||
 *         !plait_frame_write(&frame, "lounge.png", &error))
 *         fprintf(stderr, "%s\n", error.message);
 *
 * The zero value of every member of a descriptor is its default. A call that fails returns false, NULL or -1 and fills
 * `error`. The library never prints or exits and has no global state. Use a scene and its engines from one thread at a
 * time. */
#ifndef PLAIT_H
#define PLAIT_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_VERSION "0.1.0"
#define PLAIT_API __attribute__((visibility("default")))

#define PLAIT_EYE_DISTANCE 0.064f
#define PLAIT_MAX_ELEMENTS 100000

typedef struct plait_scene plait_scene;
typedef struct plait_engine plait_engine;
typedef struct plait_cluster plait_cluster;
struct plait_renderer;

/* Things worth telling the user that are no errors. */
typedef struct plait_notes {
    void (*receive)(void *user, const char *text);
    void *user;
} plait_notes;

/* ---- Scenes ---- */

typedef struct plait_scene_desc {
    plait_notes notes;
    /* It will be shown under a frame budget: spend time and memory at loading on levels of detail. Without this, splats
     * are drawn in full at any quality. */
    bool adaptive;
    bool plugins; /* elements may name a shared library or a Python script as their renderer, which runs its code */
    const char *python; /* the interpreter for scripts that name none; $PLAIT_PYTHON, or else python3 */
    plait_up up;        /* of the assets that plait_scene_add_file is given, in place of their formats' */
} plait_scene_desc;

/* Applied to the upright file in this order: scale, rotation, position. */
typedef struct plait_placement {
    float position[3];
    float rotation[4]; /* x y z w; all zero means none */
    float scale[3];    /* all zero means 1 */
} plait_placement;

typedef struct plait_element_desc {
    const char *file;
    const char *renderer; /* a name, a plug-in's path, or "avatar.py:make"; by default the one that accepts the file */
    const char *options;  /* a JSON object, for the renderer */
    const char *folder;   /* what `file` and paths among the options are relative to; by default the current one */
    const char *layer;    /* elements of a renderer that merges are drawn together, unless their layers differ */
    plait_up up;
    plait_placement placement;
    const plait_box *crop; /* in the upright file's space */
    float quality; /* above 0 and up to 1: locks its layer there, at full resolution, whatever the governor does */
    float fps;     /* at which numbered files, named as in "frame_%04d.ply", take turns; 30 */

    bool process;       /* draws it in child processes, as a script always is, so that it can't take plait down */
    const char *python; /* a script's interpreter, or the folder of its environment */
    float timeout;      /* seconds without an answer after which such a process counts as hung; 60 */
} plait_element_desc;

typedef struct plait_camera_desc {
    float position[3];
    float look_at[3];
    float up[3];       /* +Y */
    float fov_y;       /* degrees; 60 */
    float tangents[4]; /* left, right, down, up, in place of fov_y */
    float near;        /* 0.05 */
} plait_camera_desc;

typedef struct plait_element_info {
    const char *file; /* NULL if it has none */
    const char *renderer;
    const char *layer;
    const char *kind;
    uint64_t count;
    plait_up up;
    plait_placement placement;
    bool visible;
    bool bounded;
    plait_box bounds;    /* in the world */
    int picture_size[2]; /* of a layer from a file; otherwise 0 */
    bool removed;
} plait_element_info;

PLAIT_API plait_scene *plait_scene_create(const plait_scene_desc *desc, plait_error *error);
/* A scene with default settings that holds one scene file or asset. */
PLAIT_API plait_scene *plait_scene_load(const char *path, plait_error *error);
/* Destroy its engines first. Takes NULL. */
PLAIT_API void plait_scene_destroy(plait_scene *scene);

/* Adds an asset, a plug-in, or all of a scene file, whose camera, background and lights then replace the scene's. */
PLAIT_API bool plait_scene_add_file(plait_scene *scene, const char *path, plait_error *error);
/* Adds a procedural scene that needs no files. */
PLAIT_API bool plait_scene_add_demo(plait_scene *scene, plait_error *error);
/* Returns the element's index. */
PLAIT_API int plait_scene_add(plait_scene *scene, const plait_element_desc *desc, plait_error *error);
/* No other index changes, and a later element of the same renderer and layer may get this one. A file that no element
 * has any more is unloaded everywhere, once each engine has drawn a frame without it. To keep it, hide the element. */
PLAIT_API bool plait_scene_remove(plait_scene *scene, int element, plait_error *error);
/* Lets elements name a renderer of your own (renderer.h). The struct is copied; what it points to is not. */
PLAIT_API bool plait_scene_add_renderer(plait_scene *scene, const struct plait_renderer *renderer, plait_error *error);
/* Takes out a renderer, splats or a decoder that you added under that name, so that you may free what it points to. It
 * fails while it has elements, and until each engine has let go of it, soon after a frame without them: try again. */
PLAIT_API bool plait_scene_remove_renderer(plait_scene *scene, const char *name, plait_error *error);

/* Whether the file of a plug-in or a script has changed. It is cheap enough to ask every frame. For one that has its
 * own process it starts the new version, and is true once that is ready. */
PLAIT_API bool plait_scene_plugins_changed(const plait_scene *scene);
/* Loads those again, and returns how many there were. Engines go on as they are, but after live or pipelined frames,
 * call plait_engine_finish first. A plug-in that fails stays as it was, until its file changes again. */
PLAIT_API int plait_scene_reload_plugins(plait_scene *scene, plait_error *error);

/* It counts those that were removed. */
PLAIT_API int plait_scene_element_count(const plait_scene *scene);
PLAIT_API bool plait_scene_element(const plait_scene *scene, int element, plait_element_info *info, plait_error *error);
PLAIT_API bool plait_scene_place(plait_scene *scene, int element, const plait_placement *placement, plait_error *error);
PLAIT_API bool plait_scene_show(plait_scene *scene, int element, bool visible, plait_error *error);
/* To a box in the upright file's space, or with NULL to nothing. */
PLAIT_API bool plait_scene_crop(plait_scene *scene, int element, const plait_box *crop, plait_error *error);
/* Copies numbers for the element's renderer, such as an avatar's expression. */
PLAIT_API bool plait_scene_set_code(plait_scene *scene, int element, const float *code, int length, plait_error *error);

PLAIT_API bool plait_scene_set_camera(plait_scene *scene, const plait_camera_desc *camera, plait_error *error);
/* sRGB-encoded red, green and blue, and an alpha that they are not multiplied by. */
PLAIT_API void plait_scene_set_background(plait_scene *scene, const float color[4]);

typedef enum plait_tone_map {
    PLAIT_TONE_NEUTRAL, /* Khronos PBR Neutral */
    PLAIT_TONE_ACES,
    PLAIT_TONE_REINHARD,
    PLAIT_TONE_NONE,
} plait_tone_map;

typedef struct plait_post_desc {
    float exposure;     /* multiplies the light; 0 means 1 */
    bool auto_exposure; /* also brings its mean to middle grey, over time */
    float bloom;        /* the share of the light above white that spreads */
    plait_tone_map tone_map;
} plait_post_desc;

/* Effects on the composited frame, for which layers are kept in half floats. NULL turns them off. */
PLAIT_API bool plait_scene_set_post(plait_scene *scene, const plait_post_desc *post, plait_error *error);

/* As a scene file, with paths that are right from there. The file appears whole or not at all. */
PLAIT_API bool plait_scene_write(const plait_scene *scene, const char *path, plait_error *error);

/* One view, or two parallel eyes, at the scene's camera. Without a camera they frame the elements. */
PLAIT_API void plait_scene_views(const plait_scene *scene, int width, int height, int view_count, plait_view *views);
/* Moves views as a seated head would have moved after `seconds`: a few centimetres and some degrees. */
PLAIT_API void plait_views_sway(plait_view *views, int view_count, double seconds);

/* ---- Camera paths ---- */

typedef struct plait_path plait_path;

PLAIT_API plait_path *plait_path_create(plait_error *error);
/* One turn about what the scene's camera looks at. */
PLAIT_API plait_path *plait_path_orbit(const plait_scene *scene, int width, int height, double seconds,
                                       plait_error *error);
/* From plait_path_write; or a transforms.json or a nerfstudio path, which are in the first element's file's axes. */
PLAIT_API plait_path *plait_path_load(const plait_scene *scene, const char *file, plait_error *error);
/* Takes NULL. */
PLAIT_API void plait_path_destroy(plait_path *path);

/* A keyframe, or a head's pose from its eyes. Times must increase. */
PLAIT_API bool plait_path_add(plait_path *path, const plait_view *views, int view_count, double seconds,
                              plait_error *error);
PLAIT_API bool plait_path_write(const plait_path *path, const char *file, plait_error *error);

PLAIT_API int plait_path_count(const plait_path *path);
/* 0 for a data set's cameras, which have no times and are never blended. */
PLAIT_API double plait_path_seconds(const plait_path *path);
/* At a share from 0 to 1 of a path that has a pose. Another shape keeps the vertical field; a size of 0 is its own. */
PLAIT_API void plait_path_views(const plait_path *path, double share, int width, int height, int view_count,
                                plait_view *views);

/* ---- Devices ---- */

typedef struct plait_device_info {
    char name[32]; /* as in a device list */
    char model[256];
    plait_device_kind kind;
    int units; /* threads or multiprocessors */
    uint64_t memory_bytes;
} plait_device_info;

/* The CPU and each usable GPU. Returns how many there are, and notes why any GPU can't be used. */
PLAIT_API int plait_list_devices(plait_device_info *devices, int capacity, const plait_notes *notes);

/* ---- Engines ---- */

/* Switches for measuring what a technique gains. */
typedef enum plait_tuning {
    PLAIT_NEVER_PACK = 1 << 0,
    PLAIT_ALWAYS_PACK = 1 << 1,
    PLAIT_NEVER_THIN = 1 << 2,   /* send every layer, even what the sender could composite or knows to be hidden */
    PLAIT_NEVER_CUT = 1 << 3,    /* changes the picture */
    PLAIT_COPIES_WAIT = 1 << 4,  /* send nothing until the display device has drawn its share */
    PLAIT_IGNORE_LINKS = 1 << 5, /* balance the rendering alone, as if sending took no time */
    PLAIT_STAGE_COPIES_WHOLE = 1 << 6, /* a pipeline sends each image when all of it is drawn */
    PLAIT_STAGE_COPIES_BLOCK = 1 << 7, /* and draws nothing more until it has arrived */
    PLAIT_NEVER_POST = 1 << 8,         /* changes the picture */
    PLAIT_ALWAYS_EXCHANGE = 1 << 9,    /* a cluster's ranks composite in parallel, wherever they can */
    PLAIT_NEVER_EXCHANGE = 1 << 10,
} plait_tuning;

typedef struct plait_engine_desc {
    plait_scene *scene; /* may be changed between frames, and must outlive the engine */
    /* "auto", "cpu", "cpu/4", "cuda:0,cuda:1", "cuda:0/8", "cuda:0/64+32+16", "cuda:0,cpu". The first displays. */
    const char *devices;
    const char *split;   /* "auto", "even", "feedback", "elements", "views", "frames" or "pipeline" */
    plait_format format; /* of layers and frames */
    plait_notes notes;
    double link_gb_per_s; /* makes every device but the display send over one bus of this speed */
    float feedback_gain;  /* for that split; 0.3 */
    unsigned tuning;
    /* Forces work onto the last CPU in the list, and keeps the rest off it: "layer" or "own-rate" for the last layer,
     * "post", "shadows" or "rows". By default, "auto", it gets what is measured to gain. */
    const char *onload;
    plait_cluster *cluster; /* adds the other ranks' devices (cluster.h) */
    double rank_timeout;    /* seconds of silence after which one of them is dropped; 5 */
} plait_engine_desc;

typedef struct plait_frame_desc {
    const plait_view *views;
    int view_count;
    double time;   /* seconds */
    float quality; /* above 0 and up to 1: holds every renderer there. By default it is full, or the governor's. */
    bool headset;  /* renderers then prefer what stays steady as a head turns */

    /* Makes the frame live: the call returns within about this time, whatever the renderers do. What is late is shown
     * reprojected, and the governor trades quality for time. With 0 the call waits for every layer. */
    double budget_ms;
    /* Lets the splits "frames" and "pipeline", and post effects on a CPU, answer with an earlier call's picture. */
    bool pipelined;
    float foveation; /* up to 1: draws the periphery at a lower resolution, or lower than the governor's */
    float gaze[PLAIT_MAX_VIEWS][2]; /* tangents to the right of and above each view's axis */
    /* A live frame of a view that holds still: it is drawn in full, and shows when it is done, in a later call if need
     * be. The governor takes no notice of it. */
    bool refine;
} plait_frame_desc;

typedef struct plait_device_report {
    const char *name;
    const char *link; /* how its layers reach the display device */
    double busy_ms;   /* rendering */
    bool dropped;     /* it failed, and is used no more */
    int host;         /* the device whose hardware a child process uses; for any other, its own index */
} plait_device_report;

typedef struct plait_layer_report {
    const char *name;
    int element;           /* its first */
    float quality;         /* that it was drawn at */
    bool slow;             /* it runs at its own rate, beside the frames */
    bool stale;            /* it is shown reprojected, or not at all */
    const char *failure;   /* NULL, or why a live frame goes on without it */
    uint64_t update_count; /* how often it has been drawn */
} plait_layer_report;

typedef enum plait_span_kind {
    PLAIT_SPAN_RENDER,
    PLAIT_SPAN_PACK,
    PLAIT_SPAN_COPY,
    PLAIT_SPAN_COMPOSITE,
    PLAIT_SPAN_IDLE,
    PLAIT_SPAN_POST,
} plait_span_kind;

/* Something that a device did. Times are those of CLOCK_MONOTONIC. */
typedef struct plait_time_span {
    plait_span_kind kind;
    int device;
    double start_ms;
    double end_ms;
    const char *layer; /* these three are for rendering */
    unsigned views;
    plait_rect rect;
} plait_time_span;

/* Lasts until the engine's next frame. */
typedef struct plait_frame {
    plait_engine *engine;
    int view_count;
    plait_image images[PLAIT_MAX_VIEWS]; /* in the display device's memory */
    plait_device_kind memory;
    int width; /* of the views side by side */
    int height;

    double frame_ms;     /* from the call to the composited picture */
    uint64_t raw_bytes;  /* every layer of every view, whole */
    uint64_t wire_bytes; /* what crossed a link */
    int device_count;
    const plait_device_report *devices;

    double start_ms;   /* of the call, by CLOCK_MONOTONIC */
    double latency_ms; /* from the call that gave the picture's pose; longer than frame_ms only when pipelined */
    bool fresh;        /* something in it is newly rendered */
    bool late;         /* it missed its budget, and shows the frame before, reprojected */
    float quality;     /* these three are what the governor, or the caller, set */
    float foveation;
    float resolution;
    int layer_count;
    const plait_layer_report *layers;
    int span_count;
    const plait_time_span *spans;
} plait_frame;

PLAIT_API plait_engine *plait_engine_create(const plait_engine_desc *desc, plait_error *error);
/* Takes NULL. */
PLAIT_API void plait_engine_destroy(plait_engine *engine);

/* Waits for work that live or pipelined frames have left running, and so frees what their renderers read. */
PLAIT_API void plait_engine_finish(plait_engine *engine);

/* Returns when the picture is complete. */
PLAIT_API bool plait_render(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error);

/* Fills height x width x 5 floats: premultiplied red, green and blue, alpha, and depth (0 where empty). */
PLAIT_API bool plait_frame_read(const plait_frame *frame, float *pixels, plait_error *error);
/* .png, .exr or .npy, by the path's ending. The file appears whole or not at all. */
PLAIT_API bool plait_frame_write(const plait_frame *frame, const char *path, plait_error *error);
/* Whether plait_frame_write could write there: lets a program fail before it loads and renders. */
PLAIT_API bool plait_check_output(const char *path, plait_error *error);

/* ---- Films ---- */

typedef struct plait_film plait_film;

typedef struct plait_film_desc {
    const char *path; /* an .mp4, which needs the ffmpeg program; or pictures, numbered from 0 as in "out_%04d.png" */
    int frame_count;  /* at most; with 0 it is one picture, and the path is taken as it is */
    double fps;       /* 30 */
    int supersample;  /* frames are this many times as wide and as high as the film */
} plait_film_desc;

PLAIT_API plait_film *plait_film_open(const plait_film_desc *desc, plait_error *error);
PLAIT_API bool plait_film_add(plait_film *film, const plait_frame *frame, plait_error *error);
/* A video appears now, unless `keep` is false. Takes NULL. */
PLAIT_API bool plait_film_close(plait_film *film, bool keep, plait_error *error);

/* ---- Traces ---- */

/* Frames' spans in the Chrome trace format, which ui.perfetto.dev opens. The file appears when it is closed. */
typedef struct plait_trace plait_trace;

PLAIT_API plait_trace *plait_trace_open(const char *path, plait_error *error);
PLAIT_API void plait_trace_add(plait_trace *trace, const plait_frame *frame);
/* Without `keep`, leaves the path as it was. Takes NULL. */
PLAIT_API bool plait_trace_close(plait_trace *trace, bool keep, plait_error *error);

/* ---- Checking a renderer ---- */

/* Draws an element alone, on the first of `devices`, from a few cameras whose pictures must agree, and tells `findings`
 * of each contract that its renderer breaks and how to mend it. Returns how many there were. */
PLAIT_API int plait_check_element(plait_scene *scene, int element, const char *devices, const plait_notes *findings,
                                  plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
