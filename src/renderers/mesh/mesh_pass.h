/* The stages of a frame, and the images between them:
 *
 *     stage         reads                                          writes
 *     deform        the model and its pose                         moved vertices
 *     shadow        draws                                          shadow_map
 *     visibility    draws                                          triangles, depth; the blended fragments
 *     occlusion     depth                                          cell_depth, noisy_occlusion
 *     smoothing     cell_depth, noisy_occlusion                    occlusion
 *     shading       draws, triangles, depth, occlusion, shadow_map color, or the target
 *     temporal      color, history                                 next_history, the target
 *
 * A stage takes nothing but a mesh_pass. Positions are relative to the pass's eye, which keeps their precision in a
 * scene far from the origin. */
#pragma once

#include "renderers/mesh/mesh_asset.h"
#include "renderers/mesh/mesh_deform.h"

#define MESH_NO_TRIANGLE UINT32_MAX /* otherwise, the cluster's number in the layer, then MESH_TRIANGLE_BITS */
#define MESH_MAX_CLUSTERS (MESH_NO_TRIANGLE >> MESH_TRIANGLE_BITS)
#define MESH_FAR 1e30f /* the depth of an empty pixel */
#define MESH_SUBPIXEL_BITS 8
#define MESH_SUBPIXELS (1 << MESH_SUBPIXEL_BITS)
#define MESH_ROW_ALIGNMENT 16 /* pitches are multiples of this, and so much is readable around an image */

/* A draw also has its primitive's mesh_attribute flags. */
typedef enum mesh_draw_flag {
    MESH_MIRRORED = 1 << 3,
    MESH_DEFORMED = 1 << 4, /* so its clusters' bounds don't hold */
    MESH_TWO_SIDED = 1 << 5,
    MESH_CROPPED = 1 << 6,
    MESH_IS_MASKED = 1 << 7,
    MESH_IS_BLENDED = 1 << 8,
    MESH_PACKED = 1 << 9, /* a merged draw's vertices are */
} mesh_draw_flag;

#define MESH_FIRST_MAP_BIT 10 /* from here on, a flag for each kind of map that its material has */

/* A primitive in its place in the world. */
typedef struct mesh_draw {
    float to_world[3][4];
    float to_normal[3][4]; /* the cofactors of to_world, scaled to about 1 */
    union {
        float to_crop[3][4]; /* from the world, so that what is kept lies within 1 of the origin on each axis */
        struct {
            const struct mesh_draw *finishes;
            const void *vertices; /* in place of `positions` */
        } merged;                 /* see mesh_merged.h */
    };
    const mesh_position *positions;
    const mesh_vertex *vertices;
    const mesh_cluster *clusters;
    const uint32_t *cluster_vertices;
    const uint32_t *cluster_triangles;
    const mesh_material *material;
    const mesh_texture *textures;
    const uint32_t *texels;
    uint32_t first_cluster; /* in the layer */
    unsigned flags;
    float stretch;       /* at least how much to_world lengthens anything */
    float inverse_scale; /* makes the transpose of to_normal the inverse of to_world */
} mesh_draw;

typedef struct mesh_lens {
    vector3 eye;
    /* To homogeneous subpixels, in which pixel centres are whole multiples of MESH_SUBPIXELS. The third is depth. */
    float to_screen[3][4];
    /* The direction through the pixel (x, y), for a depth of 1, is ray + x * ray_x + y * ray_y. */
    vector3 ray;
    vector3 ray_x;
    vector3 ray_y;
    float near;
} mesh_lens;

typedef struct mesh_shadow {
    const float *map; /* depths from the sun; NULL without shadows */
    float to_map[3][4];
    float texel; /* in the world */
    int size;
    int pitch;
} mesh_shadow;

typedef struct mesh_history {
    uint32_t *pixels; /* two words of half floats each */
    plait_rect rect;
    int pitch;
    uint64_t content; /* for a renderer that must know whether the picture has changed */
} mesh_history;

/* One sample of one view, or the shadow map. The pointers are to the device's memory. */
typedef struct mesh_pass {
    const mesh_draw *draws;
    int draw_count;
    uint32_t cluster_count;
    uint32_t *cluster_draws; /* visibility fills in those that it draws */
    bool blends;             /* some draw does */
    bool from_sun;           /* this is the shadow map's pass, which has only `depth` */
    bool merged;             /* all its draws are */
    bool only_shades;        /* nothing else reads `triangles` or `depth`, so a device may leave them in its cache */
    mesh_lens lens;

    plait_rect rect; /* what the images hold: the target's and a margin, from even coordinates on */
    int pitch;
    uint32_t *triangles;
    float *depth;

    plait_rect cells; /* of 2 x 2 pixels */
    int cell_pitch;
    float *cell_depth;
    float *noisy_occlusion;
    float *occlusion;       /* NULL without those stages */
    float occlusion_radius; /* pixels */
    float occlusion_shift;  /* 0 to 1: turns its spirals, for a further round of taps */
    float occlusion_weight; /* of this round, beside those before */
    int sample;

    mesh_shadow shadow;
    plait_lights lights;
    float sharpness;
    plait_rect shaded;
    float *color; /* five planes: the channels of a plait_pixel */
    size_t plane;
    float weight;
    bool adds;   /* to what `color` has */
    bool stores; /* in the target, not in `color` */
    plait_image target;

    mesh_history history;
    mesh_history next_history;
    float to_history[3][4]; /* from (x, y, 1) times depth, to the same in the frame before */
} mesh_pass;

typedef enum mesh_stage {
    MESH_STAGE_VISIBILITY,
    MESH_STAGE_OCCLUSION,
    MESH_STAGE_SMOOTHING,
    MESH_STAGE_SHADING,
    MESH_STAGE_TEMPORAL,
} mesh_stage;

/* The loops around the shared maths, for one kind of device. `scratch` is what `open` returned. */
typedef struct mesh_backend {
    void *(*open)(const plait_device *device, plait_error *error);
    void (*close)(void *scratch, const plait_device *device);
    /* `parts` is in the device's memory, and none has more than most_vertices. */
    bool (*deform)(const plait_device *device, const mesh_deformation *parts, int count, size_t most_vertices,
                   plait_error *error);
    bool (*run)(void *scratch, const plait_job *job, const mesh_pass *pass, mesh_stage stage, plait_error *error);
    void (*grow)(void *scratch, uint64_t overflow);
} mesh_backend;

#ifdef __cplusplus
extern "C" {
#endif

extern const mesh_backend mesh_cpu_backend;
extern const mesh_backend mesh_cuda_backend;

#ifdef __cplusplus
}
#endif

PLAIT_INLINE int mesh_pixel_index(const mesh_pass *pass, int x, int y)
{
    return (y - pass->rect.y) * pass->pitch + x - pass->rect.x;
}

PLAIT_INLINE vector3 mesh_ray(const mesh_lens *lens, float x, float y)
{
    return vector_add_scaled(vector_add_scaled(lens->ray, lens->ray_y, y), lens->ray_x, x);
}

/* The draw's origin. */
PLAIT_INLINE vector3 mesh_from_eye(const mesh_draw *draw, const mesh_lens *lens)
{
    return vector_subtract(vector_translation(draw->to_world), lens->eye);
}
