/* Showing a scene live: in a browser, a window, a headset, or several at once.
 *
 *     plait_engine_desc engine = {.scene = scene};
 *     plait_viewer *viewer = plait_viewer_create(&(plait_viewer_desc){.engine = &engine, .web = "8080"}, &error);
 *     while (plait_viewer_is_open(viewer) && plait_viewer_step(viewer, &error))
 *         plait_viewer_wait(viewer);
 *     plait_viewer_close(viewer, &error);
 *
 * Use a viewer from the thread that made it. Between steps the scene may be changed as between any frames. Each kind
 * of display is a module beside the library, loaded when it is asked for. */
#ifndef PLAIT_VIEWER_H
#define PLAIT_VIEWER_H

#include "plait.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_viewer plait_viewer;

typedef struct plait_viewer_desc {
    /* Without a scene here, the viewer loads `inputs`, or else the demo, and loads them again when they change. */
    const plait_engine_desc *engine;
    const char *const *inputs;
    int input_count;
    bool plugins;

    /* With none of these three: a window if there is a display, and otherwise the browser. */
    bool window;
    bool headset;
    const char *web; /* "[HOST:]PORT"; port 0 is any free one, and "" the first free one from 8080 on */

    int width; /* of the picture, or of an eye; by default whatever shows it decides */
    int height;
    bool stereo;
    bool paused;
    bool panel; /* a headset starts with its timing panel shown */
    double time;
    double fps; /* the governor's target: 60, or 20 on a CPU. A headset's is its display's. */
    float quality;
    float foveation;
    int frames; /* closes after this many newly rendered frames */
    plait_trace *trace;
    const char *scene_path;  /* where the scene is saved; by default a new file beside the first input */
    const char *record_path; /* gets the camera's or the head's path, when the viewer is closed */
    const char *poses;       /* a port on loopback that gets the headset's and the hands' poses as VMC, for an avatar */
    plait_up up;             /* of the assets among `inputs`, as in plait_scene_desc */
} plait_viewer_desc;

PLAIT_API plait_viewer *plait_viewer_create(const plait_viewer_desc *desc, plait_error *error);
/* Fails only if the recording can't be written. Takes NULL. */
PLAIT_API bool plait_viewer_close(plait_viewer *viewer, plait_error *error);

/* Takes input, and draws a frame if one is due. */
PLAIT_API bool plait_viewer_step(plait_viewer *viewer, plait_error *error);
/* Sleeps until the next step is due, a tenth of a second at most. Another thread may use the scene meanwhile. */
PLAIT_API void plait_viewer_wait(plait_viewer *viewer);
/* False once the user has closed it, or `frames` are done. */
PLAIT_API bool plait_viewer_is_open(const plait_viewer *viewer);
/* The page's address, or NULL if there is none. */
PLAIT_API const char *plait_viewer_url(const plait_viewer *viewer);

#ifdef __cplusplus
}
#endif

#endif
