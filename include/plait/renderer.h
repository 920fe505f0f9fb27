/* Extending plait. A renderer is a black box from views and a rectangle to colour, alpha and depth: a struct of
 * callbacks, of which only `render` is required. It needs this header alone, and links against nothing.
 *
 * plait may hand any part of any view to any device, and the picture must not show it. So derive nothing from the
 * rectangle: tile grids, frustum clamps, levels of detail and random seeds all come from the whole view.
 *
 * Structs that start with `size` may gain members at their end; those that plait fills are never shorter than here. */
#ifndef PLAIT_RENDERER_H
#define PLAIT_RENDERER_H

#include "pixel.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_RENDERER_VERSION 1
#define PLAIT_TILE 32 /* masks and cuts have one entry for each square of this many pixels, from the view's corner */
#define PLAIT_MAX_STAGES 24
#define PLAIT_ROW_GROUP 8 /* views are split between devices at multiples of this many rows */

/* ---- Threads ---- */

/* `thread` is below the thread count, and no two calls that run at once share it: use it to pick scratch memory. */
typedef void plait_task(void *context, int index, int thread);

typedef struct plait_threads plait_threads;
struct plait_threads {
    int count;
    void (*run)(const plait_threads *threads, int task_count, plait_task *task, void *context);
};

/* Calls task for every index below task_count, starting them in order, and returns when all have ended. */
static inline void plait_parallel_for(const plait_threads *threads, int task_count, plait_task *task, void *context)
{
    threads->run(threads, task_count, task, context);
}

/* ---- Devices ---- */

typedef enum plait_simd {
    PLAIT_SIMD_NONE, /* for measuring what vectors gain */
    PLAIT_SIMD_BASELINE,
    PLAIT_SIMD_AVX2,
    PLAIT_SIMD_AVX512,
} plait_simd;

/* Every callback that takes a device runs on that device's own thread, with its CUDA context current. */
typedef struct plait_device plait_device;
struct plait_device {
    size_t size;
    plait_device_kind kind;
    const char *name;
    const plait_threads *threads; /* a GPU has one */
    plait_simd simd;              /* the widest vectors that the CPU has */
    int cuda_ordinal;
    int multiprocessors; /* of this partition, or of the whole GPU */
    void *stream;        /* the cudaStream_t that all work goes to */

    /* Device memory, aligned to 256 bytes and not cleared. plait counts it when it places elements. */
    void *(*allocate)(const plait_device *device, size_t bytes, plait_error *error);
    /* Waits for work on the stream that may still use it. Takes NULL. */
    void (*release)(const plait_device *device, void *memory);
    /* Copies in stream order. `host` may be reused as soon as this returns. */
    bool (*upload)(const plait_device *device, void *memory, const void *host, size_t bytes, plait_error *error);
};

/* ---- Loading ---- */

typedef struct plait_load plait_load;
struct plait_load {
    size_t size;
    const char *path;    /* NULL if the element has no file */
    const char *folder;  /* what paths among the options are relative to */
    const char *options; /* a JSON object */
    const plait_threads *threads;

    /* Each leaves `value` alone if the option is absent, and fails if it has the wrong type or range. */
    bool (*number)(const plait_load *load, const char *name, double low, double high, double *value,
                   plait_error *error);
    bool (*flag)(const plait_load *load, const char *name, bool *value, plait_error *error);
    bool (*text)(const plait_load *load, const char *name, const char **value, plait_error *error);
    /* `choices` ends with NULL; `value` gets the index. */
    bool (*choice)(const plait_load *load, const char *name, const char *const *choices, int *value,
                   plait_error *error);

    /* Tells the user something that is no error, such as how many broken items were dropped. */
    void (*note)(const plait_load *load, const char *text);

    /* Jobs may ask for less than full quality, so what serves that, such as levels of detail, is worth building. */
    bool adaptive;
    /* Another process has loaded it too, and calls `update` there: this one need not open ports or trackers. */
    bool draws_only;
};

/* What `load` found. It arrives zeroed, and every member is optional. */
typedef struct plait_asset {
    void *data;          /* read-only from here on: elements and devices share it */
    const char *kind;    /* such as "splats" */
    uint64_t count;      /* splats, triangles or the like */
    plait_up up;         /* what to assume if the scene does not say */
    plait_box bounds;    /* in the file's axes, around all that can be drawn; all zero if unknown or moving */
    plait_box core;      /* the part worth framing, without strays; all zero means `bounds` */
    size_t device_bytes; /* roughly what `attach` will allocate */
    size_t state_bytes;  /* of each element's `state` */
    int picture_size[2]; /* the only width and height that it can be drawn at, if there is one */
    plait_box rest; /* of something that moves: what to frame, so that the camera keeps still; all zero if nothing */
} plait_asset;

/* ---- Rendering ---- */

typedef struct plait_element {
    const void *asset;     /* plait_asset.data */
    void *attachment;      /* what `attach` made of it on this device; NULL in `update` and `bounds` */
    void *state;           /* plain bytes, zero at first, for `update` to write and `render` to read */
    const float *code;     /* numbers that the application sets each frame, such as an expression; in host memory */
    int code_length;       /* 0 if there are none */
    int index;             /* in the scene */
    float to_world[3][4];  /* rows of the matrix from the file's axes to the world */
    float to_object[3][4]; /* its inverse */
    plait_box crop;        /* in the file's axes; infinite if there is none */
    plait_box bounds;      /* the asset's; infinite if they are unknown */
} plait_element;

/* A view, with what follows from it. Camera space has x right, y down and z forward, as in OpenCV, so that a point
 * lands on the pixel position (focal * xy / z + center) at depth z. */
typedef struct plait_camera {
    plait_view view;
    float to_camera[3][4];
    float to_world[3][4];
    float focal[2];
    float center[2];
} plait_camera;

/* The world direction through the pixel position (x, y), scaled so that position + t * direction is at depth t. */
PLAIT_INLINE void plait_camera_ray(const plait_camera *camera, float x, float y, float direction[3])
{
    float right = (x - camera->center[0]) / camera->focal[0];
    float down = (y - camera->center[1]) / camera->focal[1];
    for (int axis = 0; axis < 3; axis++)
        direction[axis] =
            camera->to_world[axis][0] * right + camera->to_world[axis][1] * down + camera->to_world[axis][2];
}

PLAIT_INLINE int plait_tile_count(int pixels)
{
    return (pixels + PLAIT_TILE - 1) / PLAIT_TILE;
}

/* What to draw of one view. The pointers are to the device's memory. */
typedef struct plait_target {
    /* Write every pixel of image.rect, empty ones too, and nothing else. Its width is 0 if the view isn't drawn. */
    plait_image image;
    /* NULL, or an entry for each tile of the view, by rows. A tile with 0 will be ignored, and may be left as it is. */
    const uint8_t *tile_mask;
    /* NULL, or a depth for each tile of the view. Where it is above 0, what lies at that depth or beyond goes to
     * `far_image` and the rest to `image`, each as if the other weren't there. Other tiles of far_image are ignored. */
    const float *cut_depths;
    plait_image far_image;
    /* Optional, and zero on entry: how much work each PLAIT_ROW_GROUP rows of the view took, in any unit. Only the
     * rectangle's entries count. Set them with plain stores. It lets plait place bands better than timing alone. */
    float *row_work;
} plait_target;

/* An early pass of a renderer, and the image that it leaves. plait may run some of its rows on another device than
 * `render`, and copies the bytes across as they are. */
typedef struct plait_stage {
    const char *name; /* must last as long as the renderer */
    int view;         /* whose pixels it has; -1 if any pixel may need all of it, as with a shadow map */
    plait_rect rect;
    size_t row_bytes;  /* for each row of `rect`; plait rounds it up to a multiple of 256 */
    int plane_count;   /* of such images; 0 means 1 */
    int margin;        /* the rows below their own that its readers look at */
    uint32_t reads;    /* a bit for each earlier stage whose image it needs */
    bool render_reads; /* `render` needs this image */
    /* 0, or a hash of all that the image depends on. While that stays the same, plait leaves the stage to `render`,
     * which may have kept it. */
    uint64_t version;

    /* Set by plait. Planes have whole groups of PLAIT_ROW_GROUP rows, and 256 bytes can be read around the image. */
    void *memory; /* the device's, at the rectangle's first row; NULL if the stage is left to `render` */
    size_t plane_bytes;
} plait_stage;

typedef struct plait_job {
    size_t size;
    const plait_device *device;
    void *workspace; /* from `open` */

    const plait_element *elements; /* one, unless the renderer merges; in scene order */
    int element_count;
    uint64_t layer; /* the same in every frame for these elements: a key for history */

    int view_count; /* all the frame's views, whether drawn here or not */
    plait_camera cameras[PLAIT_MAX_VIEWS];
    plait_target targets[PLAIT_MAX_VIEWS];
    float viewer[3]; /* the midpoint of the eyes: what they share comes from here */

    double time; /* seconds */
    uint64_t frame;
    float quality; /* 0 to 1, where 1 is full */
    bool live;     /* frames follow each other on a display, so history may be used; otherwise each stands alone */
    bool headset;
    const plait_lights *lights;

    /* Zero on entry, and writable from the device. If scratch memory ran out, store how much was needed, in any unit:
     * plait passes that to `grow` and runs the job again. */
    uint64_t *overflow;

    /* What `list_stages` gave, if this frame is pipelined. With none, `render` does everything itself. */
    const plait_stage *stages;
    int stage_count;
} plait_job;

/* The light at an element's place, from a picture of the scene all around it. */
typedef struct plait_probe {
    float center[3]; /* where to take it, in the file's axes; plait sets the rest */
    bool taken;
    float place[3];      /* that was in the world */
    float diffuse[9][3]; /* as in plait_environment; the scene's ambient light fills what nothing covers */
    float sun_share;     /* that gets there */
} plait_probe;

#define PLAIT_SHADOW_BALLS 48

typedef struct plait_ball {
    float center[3];
    float radius;
    float extent; /* what lies this near is the element itself, and is not darkened */
} plait_ball;

/* Balls that stand in for an element, in the file's axes. */
typedef struct plait_shadow {
    float strength; /* 0 to 1 */
    float floor;    /* nothing with a lower y is the element itself */
    int ball_count;
    plait_ball balls[PLAIT_SHADOW_BALLS];
} plait_shadow;

typedef enum plait_renderer_flags {
    PLAIT_RUNS_ON_CPU = 1 << 0, /* assumed if neither is set */
    PLAIT_RUNS_ON_CUDA = 1 << 1,
    PLAIT_WHOLE_VIEWS = 1 << 2,     /* can't draw a part of a view */
    PLAIT_ALL_VIEWS = 1 << 3,       /* wants both eyes in one call */
    PLAIT_MERGES = 1 << 4,          /* takes all its elements that share a layer name in one call */
    PLAIT_CUTS = 1 << 5,            /* honours cut_depths */
    PLAIT_KEEPS_HISTORY = 1 << 6,   /* moving its rows between devices costs picture quality */
    PLAIT_STRAIGHT_ALPHA = 1 << 7,  /* stores colour that is not multiplied by alpha; plait converts */
    PLAIT_LINEAR_LIGHT = 1 << 8,    /* stores linear colour; plait converts */
    PLAIT_RAY_DISTANCE = 1 << 9,    /* stores distance along the ray as depth; plait converts */
    PLAIT_CENTERED = 1 << 10,       /* needs a centred frustum; plait asks for a wider view, whole, and crops it */
    PLAIT_DEFAULT_STREAM = 1 << 11, /* works on CUDA's default stream; plait orders that with the device's */
    /* Two jobs may run at once on one GPU, each with its own stream and workspace but the same attachments. plait then
     * tries a stream for each eye, and keeps that if it is faster. */
    PLAIT_CONCURRENT_EYES = 1 << 12,
    PLAIT_NO_ALPHA = 1 << 13, /* stores alpha 1 throughout; plait keeps what has a depth, or without one, its box */
    PLAIT_NO_DEPTH = 1 << 14, /* plait takes depth from its box */
} plait_renderer_flags;

/* Callbacks that return bool fill `error` when they return false. */
typedef struct plait_renderer {
    int version; /* PLAIT_RENDERER_VERSION */
    size_t size; /* sizeof(plait_renderer) */
    const char *name;
    unsigned flags;
    int margin;                 /* pixels around a rectangle that screen-space passes need; plait widens and crops */
    const char *const *options; /* the names it takes, then NULL; plait rejects others. NULL takes any. */
    void *user;                 /* passed to `load` and `open` */

    /* Whether this is the renderer for a file, judged by its name and at most its first bytes. With it, plait
     * refuses an element that has no file. A plug-in's is ignored. */
    bool (*accepts)(const char *path);

    /* Once for each file and set of options. `unload` comes, on any thread, when no element or device has it. */
    bool (*load)(void *user, const plait_load *load, plait_asset *asset, plait_error *error);
    void (*unload)(void *asset);

    /* Once on each device that it draws on: scratch memory for all its jobs there, which run one after another. It
     * is closed with any `detach`, and opened again if need be, so it may keep pointers to assets and attachments. */
    bool (*open)(void *user, const plait_device *device, void **workspace, plait_error *error);
    void (*close)(const plait_device *device, void *workspace);

    /* Once for each asset on each device that draws it. */
    bool (*attach)(const void *asset, const plait_device *device, void **attachment, plait_error *error);
    void (*detach)(const plait_device *device, void *attachment);

    /* Once a frame for each element, on the caller's thread, before any job. */
    bool (*update)(const plait_element *element, double time, plait_error *error);
    /* After `update`: a box in the file's axes, in place of the asset's. plait draws no pixel that it can't touch. */
    void (*bounds)(const plait_element *element, plait_box *box);

    /* On a GPU, only enqueue: later jobs may arrive before this one has run. `job` lasts until the call returns. */
    bool (*render)(const plait_job *job, plait_error *error);
    bool (*grow)(const plait_device *device, void *workspace, uint64_t overflow, plait_error *error);

    int fixed_size[2]; /* the only width and height that it can draw, if not zero; plait resamples */

    /* After `bounds`, for each view: may shrink the box to what this camera needs. */
    void (*view_bounds)(const plait_element *element, const plait_camera *camera, plait_box *box);

    /* For pipelining; give both or neither. On the caller's thread, after `update`: fills in this frame's stages, which
     * arrive zeroed, and returns their count. The job has no device, and its targets have only their rectangles. */
    int (*list_stages)(const plait_job *job, plait_stage *stages);
    /* Like `render`, with no targets: writes those rows of each plane of the stage's image. They start a multiple of
     * PLAIT_ROW_GROUP from its top. */
    bool (*run_stage)(const plait_job *job, int stage, plait_rect rows, plait_error *error);

    /* Before `update`: NULL, or a probe in the element's state, for plait to take if it has yet to. */
    plait_probe *(*probe)(const plait_element *element);
    /* After `update`: whether the sun casts a soft shadow of the element on the composited frame, and of what. */
    bool (*shadow)(const plait_element *element, plait_shadow *shadow);
} plait_renderer;

/* Starts the initialiser of a plait_renderer. */
#define PLAIT_RENDERER_HEADER .version = PLAIT_RENDERER_VERSION, .size = sizeof(plait_renderer)

/* A plug-in is a shared library that defines this one function. What it returns must last while it is loaded. */
__attribute__((visibility("default"))) const plait_renderer *plait_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
