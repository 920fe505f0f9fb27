/* Codec avatars: making and fitting them, calls, and decoders of your own. docs/avatars.md is the manual. To show an
 * avatar, plait.h is enough. */
#ifndef PLAIT_AVATAR_H
#define PLAIT_AVATAR_H

#include "tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_MAX_CODE 512

/* ---- Making and fitting ---- */

typedef struct plait_make_desc {
    const char *model;  /* glTF, OBJ or PLY; or an avatar, to convert it */
    const char *splats; /* a capture in the model's axes, to bind in place of Gaussians from its textures */
    const char *output; /* .safetensors */
    int count;          /* of Gaussians, roughly; 200,000 */
} plait_make_desc;

typedef struct plait_avatar_info {
    int gaussian_count;
    int shape_count;
    int bone_count;
    int clip_count;
    int code_length;
} plait_avatar_info;

PLAIT_API bool plait_avatar_make(const plait_make_desc *desc, plait_avatar_info *info, plait_error *error);

typedef struct plait_fit_desc {
    const char *avatar;
    const char *const *takes; /* as for the option "drive"; the avatar's own clips count too */
    int take_count;
    const char *output;
    int code_length; /* by default, as long as it takes to lose nothing that shows */
    int hidden;      /* above 0, the decoder is a network with this many hidden units */
} plait_fit_desc;

/* The last fifth of each take is held out. These compare it, through the rounded code, with the original. */
typedef struct plait_fit_report {
    int code_length;
    int fitted_frames;
    int held_frames;
    double mean_error; /* the root mean square of the Gaussians' displacement, in the file's units */
    double largest_error;
    int picture_count; /* of those frames, at 512 x 512 */
    double mean_psnr;
    double least_psnr;
    double kbit_per_s; /* of its packets at 72 Hz, with their UDP and IPv4 headers */
} plait_fit_report;

PLAIT_API bool plait_avatar_fit(const plait_fit_desc *desc, plait_fit_report *report, plait_error *error);

/* ---- Calls ---- */

typedef struct plait_call plait_call;

typedef struct plait_call_desc {
    const char *to;  /* "[HOST:]PORT" */
    const char *key; /* a file of 64 hexadecimal digits, which a call beyond loopback needs */
    /* Its encoder, and what drives it, as an element's options do. Without it, there is only plait_call_send. */
    const char *avatar;
    const char *drive;
    const char *animation;
    const char *input;
    double rate;       /* packets in a second, at most; 72 */
    float step;        /* to which numbers are rounded; the avatar's, or 1/4096 */
    const char *token; /* a file with the token that a tracker beyond loopback needs */
} plait_call_desc;

typedef struct plait_call_report {
    uint64_t packets; /* sent, or accepted */
    uint64_t bytes;   /* of those, with their UDP and IP headers */
    bool answered;    /* the other end has been heard from */
    /* The rest are a listener's, but a sender's `forged` counts its trackers' messages that lacked the token. */
    uint64_t lost;
    uint64_t late;
    uint64_t forged;   /* these four are dropped */
    uint64_t replayed; /* or duplicated */
    uint64_t malformed;
    uint64_t foreign; /* authentic, but for another avatar or from a second caller */
    double delay_ms;  /* that the jitter buffer adds */
} plait_call_report;

PLAIT_API plait_call *plait_call_open(const plait_call_desc *desc, plait_error *error);
/* Takes NULL. */
PLAIT_API void plait_call_close(plait_call *call);
/* Waits until a packet is due, or live input has come, and then encodes and sends one. */
PLAIT_API bool plait_call_step(plait_call *call, plait_error *error);
/* Sends a code from an encoder of your own, now. Until the listener has answered, it only asks for that. */
PLAIT_API bool plait_call_send(plait_call *call, const float *code, int length, plait_error *error);
PLAIT_API void plait_call_describe(const plait_call *call, plait_call_report *report);
/* For an element with the option "listen". */
PLAIT_API bool plait_scene_call_report(const plait_scene *scene, int element, plait_call_report *report,
                                       plait_error *error);

/* ---- Decoders of your own ---- */

/* Positions and directions are in the element's own axes. */
typedef struct plait_decoder_input {
    const plait_device *device;
    const float *code; /* in host memory */
    int code_length;
    int element;
    double time;
    uint64_t frame;
    int eye_count;
    float eyes[PLAIT_MAX_VIEWS][3];
    float sun_direction[3];
    float sun_color[3];
    /* From all around, as in plait_environment: the ambient colour, the environment, or the element's probe. */
    float diffuse[9][3];
} plait_decoder_input;

/* On the input's device or on the host. They must stay as they are until the device's next frame, except for work on
 * its stream. */
typedef struct plait_decoded {
    plait_splat_tensors splats;             /* its `stream` is not used */
    const struct DLManagedTensor *vertices; /* or, for a mesh: V x 3 */
    const struct DLManagedTensor *texture;  /* rows x columns x 3, sRGB-encoded; it is drawn unlit */
} plait_decoded;

/* What stays the same. It is copied. */
typedef struct plait_decoder_mesh {
    int vertex_count;
    int triangle_count;
    const uint32_t *triangles; /* three vertices each */
    const float *uvs;          /* two for each vertex, from the texture's top left */
    int texture_size[2];       /* columns and rows */
} plait_decoder_mesh;

typedef struct plait_decoder {
    const char *name;
    unsigned flags; /* PLAIT_RUNS_ON_CPU, PLAIT_RUNS_ON_CUDA and PLAIT_DEFAULT_STREAM */
    int code_length;
    plait_box bounds;        /* around all that it will draw */
    plait_decoder_mesh mesh; /* all zero for Gaussians */
    void *user;
    /* Once a frame for each element, for all eyes, on the thread of each device that draws some of it. */
    bool (*decode)(void *user, const plait_decoder_input *input, plait_decoded *result, plait_error *error);
    /* Optional: the device has drawn its last frame. */
    void (*close)(void *user, const plait_device *device);
} plait_decoder;

/* Lets elements name it as their renderer. The struct is copied; its name is not. */
PLAIT_API bool plait_scene_add_decoder(plait_scene *scene, const plait_decoder *decoder, plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
