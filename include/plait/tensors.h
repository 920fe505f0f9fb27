/* Renderers and splats that live in another library's tensors, exchanged through DLPack. The Python package is built
 * on this header; it suits LibTorch and other bindings as well.
 *
 * Tensors may have any strides, and hold 16-, 32- or 64-bit floats, bfloat16, booleans, or bytes (255 is 1). Sizes of 1
 * are ignored, and neighbouring dimensions may be merged. plait never calls a tensor's deleter. */
#ifndef PLAIT_TENSORS_H
#define PLAIT_TENSORS_H

#include "plait.h"
#include "renderer.h"

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;

/* One view of one element, in the element's own axes and units: the renderer need not know where it was placed. */
typedef struct plait_tensor_view {
    const plait_device *device;
    float to_object[3][4]; /* from camera space, which is as in plait_camera; rigid unless the element is stretched */
    float to_camera[3][4];
    float focal[2];
    float center[2];
    float near;
    int width;
    int height;
    plait_rect rect; /* what to draw of it */
    float viewer[3]; /* the midpoint of the eyes */
    int eye;         /* which of the frame's views this is */
    int element;
    float quality;
    double time;
    uint64_t frame;
    const float *code;
    int code_length;
} plait_tensor_view;

/* The view's rectangle. They must stay as they are until the device's next frame, except for work on its stream. */
typedef struct plait_tensors {
    /* Rows x columns x 3; or x 4 or 5, with alpha and then depth. */
    const struct DLManagedTensor *color;
    /* Rows x columns. What is missing is made up, as under PLAIT_NO_ALPHA and PLAIT_NO_DEPTH. */
    const struct DLManagedTensor *alpha;
    const struct DLManagedTensor *depth;
} plait_tensors;

typedef struct plait_tensor_renderer {
    const char *name;
    unsigned flags; /* plait_renderer_flags, less those for several elements or views in one call, and cuts */
    int margin;
    int fixed_size[2];
    bool channels_first;
    plait_up up;
    plait_box bounds; /* all zero if unknown */
    void *user;

    /* On the device's thread. For a GPU, tensors are on that GPU or on the host. */
    bool (*draw)(void *user, const plait_tensor_view *view, plait_tensors *result, plait_error *error);
    /* Optional: the device has drawn its last view. */
    void (*close)(void *user, const plait_device *device);
} plait_tensor_renderer;

/* Lets elements name the renderer. The struct is copied; what it points to is not. */
PLAIT_API bool plait_scene_add_tensor_renderer(plait_scene *scene, const plait_tensor_renderer *renderer,
                                               plait_error *error);

/* ---- Splats that change, such as those of a training run ---- */

typedef struct plait_splats plait_splats;

/* N Gaussians, after activation, all on the host or all on one GPU. Any with a NaN is left out. */
typedef struct plait_splat_tensors {
    const struct DLManagedTensor *means;     /* N x 3 */
    const struct DLManagedTensor *rotations; /* N x 4: w x y z, of any length */
    const struct DLManagedTensor *scales;    /* N x 3: standard deviations */
    const struct DLManagedTensor *opacities; /* N */
    const struct DLManagedTensor *harmonics; /* N x K x 3, of which up to 16 terms are drawn */
    const struct DLManagedTensor *colors;    /* N x 3, in place of harmonics */
    bool antialiased;
    void *stream; /* the cudaStream_t on which they are ready */
} plait_splat_tensors;

/* Empty at first. */
PLAIT_API plait_splats *plait_splats_create(plait_error *error);
/* First destroy the scenes that have them, or see plait_scene_remove_renderer. Takes NULL. */
PLAIT_API void plait_splats_destroy(plait_splats *splats);
/* Copies the tensors, for frames that begin from now on. Any thread may call it, at any time. */
PLAIT_API bool plait_splats_update(plait_splats *splats, const plait_splat_tensors *tensors, plait_error *error);
/* Lets elements draw them by naming this renderer. The name is not copied. */
PLAIT_API bool plait_scene_add_splats(plait_scene *scene, const char *name, plait_splats *splats, plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
