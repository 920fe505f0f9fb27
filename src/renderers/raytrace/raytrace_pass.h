/* One sample of one view, the queues of its rays, and what each kind of device does with them.
 *
 * A wave shades the hits of a queue of paths. That queues shadow rays, and the paths that live on for the next wave, so
 * each wave is compact. Light is summed for each pixel in planes of floats. */
#pragma once

#include "device/scratch.h"
#include "renderers/raytrace/ray_batch.h"
#include "renderers/raytrace/raytrace_fit.h"

#define RAYTRACE_MOST_BOUNCES 256
#define RAYTRACE_PACKET_WIDTH 8
#define RAYTRACE_PACKET_HEIGHT (RAY_PACKET / RAYTRACE_PACKET_WIDTH)

/* The first four are sums of premultiplied linear light. The others are from the first sample that hits. */
typedef enum raytrace_plane {
    RAYTRACE_RED,
    RAYTRACE_GREEN,
    RAYTRACE_BLUE,
    RAYTRACE_ALPHA,
    RAYTRACE_DEPTH,
    RAYTRACE_PLANES,
    RAYTRACE_NORMAL = RAYTRACE_PLANES, /* these two are for the live filter of paths, and hold three bytes each */
    RAYTRACE_ALBEDO,
    RAYTRACE_GUIDED_PLANES,
} raytrace_plane;

/* Emissive triangles, and cells of the environment, each chosen by the 32 random bits that fall below its end. */
typedef struct raytrace_lights {
    plait_lights given;
    const uint32_t *lamps; /* their numbers, in order */
    const uint32_t *lamp_ends;
    uint32_t lamp_count;
    const uint32_t *sky_ends; /* NULL without an environment */
} raytrace_lights;

/* The pointers are to the device's memory. */
typedef struct raytrace_pass {
    ray_scene scene;
    raytrace_lights lights;
    bool paths; /* as opposed to direct light */
    bool sunny;
    int bounces;
    ray_grouping coherent; /* for the camera's rays, and those from their hits to the sun */
    float reach;           /* the largest translation of an element, whose rounding is in every hit */

    mesh_lens lens;
    float sharpness;
    uint32_t sample;
    int sample_count;
    const uint32_t *triangles; /* NULL, or the rasteriser's first hits, laid out like a plane */

    plait_rect rect; /* what is traced: the target's and a margin */
    int left;        /* the column that planes start at */
    int top;
    int pitch;
    size_t plane;
    float *planes;
    int plane_count;
    plait_image target;

    mesh_history history;      /* empty if there is none */
    mesh_history next_history; /* without pixels unless the frame is live */
    float to_history[3][4];
    bool still;
} raytrace_pass;

typedef struct RAY_ALIGNED(16) raytrace_path {
    vector3 weight;
    float density; /* that of its direction, if a light could have been sampled instead; else 0 */
    uint16_t x;
    uint16_t y;
    uint32_t sample;
    float travelled;
    uint8_t split;  /* it has branched, which a path of direct light may do once */
    uint8_t covers; /* it is still the camera's ray, so what it hits adds to alpha */
    uint16_t bounce;
} raytrace_path;

typedef struct raytrace_paths {
    ray_query *rays;
    raytrace_path *paths;
    uint32_t *count;
} raytrace_paths;

typedef struct raytrace_shadows {
    ray_query *rays;
    ray_gift *gifts;
    uint32_t *count; /* NULL where each path has its own place, so that packets stay whole */
} raytrace_shadows;

/* Where a wave puts its rays. */
typedef struct raytrace_wave {
    raytrace_paths next;
    raytrace_shadows shadows;
    raytrace_shadows sunlight;
} raytrace_wave;

/* What a back end keeps from job to job. */
typedef struct raytrace_scratch {
    device_scratch queues;
    size_t waiting; /* at most so many paths are queued */
} raytrace_scratch;

typedef struct raytrace_backend {
    bool (*fit)(const ray_scene *scene, const raytrace_fit *fit, const plait_device *device, plait_error *error);
    /* Clears the planes, and their padding. */
    bool (*begin)(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error);
    /* It may leave paths queued, to go on with those of later samples. */
    bool (*sample)(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device,
                   plait_error *error);
    /* Ends all paths, filters a live frame, and writes the target. */
    bool (*end)(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error);
} raytrace_backend;

#ifdef __cplusplus
extern "C" {
#endif

extern const raytrace_backend raytrace_cpu_backend;
extern const raytrace_backend raytrace_cuda_backend;

#ifdef __cplusplus
}
#endif

PLAIT_INLINE uint32_t raytrace_pixel_index(const raytrace_pass *pass, int x, int y)
{
    return (uint32_t)((y - pass->top) * pass->pitch + x - pass->left);
}

/* Waves after the first. A path's last one only looks for the lights that it might have sampled. */
PLAIT_INLINE int raytrace_later_waves(const raytrace_pass *pass)
{
    return pass->bounces + pass->paths;
}

/* Packets are aligned to the view's corner, and go by rows over these. */
PLAIT_INLINE plait_rect raytrace_packets_over(plait_rect rect)
{
    return rect_from_edges(rect.x / RAYTRACE_PACKET_WIDTH, rect.y / RAYTRACE_PACKET_HEIGHT,
                           divide_up(rect.x + rect.width, RAYTRACE_PACKET_WIDTH),
                           divide_up(rect.y + rect.height, RAYTRACE_PACKET_HEIGHT));
}

PLAIT_INLINE void raytrace_packet_pixel(plait_rect packets, uint32_t slot, int *x, int *y)
{
    uint32_t packet = slot / RAY_PACKET;
    *x = (packets.x + (int)(packet % (uint32_t)packets.width)) * RAYTRACE_PACKET_WIDTH +
         (int)(slot % RAYTRACE_PACKET_WIDTH);
    *y = (packets.y + (int)(packet / (uint32_t)packets.width)) * RAYTRACE_PACKET_HEIGHT +
         (int)(slot % RAY_PACKET / RAYTRACE_PACKET_WIDTH);
}

PLAIT_INLINE size_t raytrace_plane_bytes(const raytrace_pass *pass)
{
    return ((size_t)pass->plane_count * pass->plane + MESH_ROW_ALIGNMENT) * sizeof(float);
}
