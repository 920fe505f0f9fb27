/* A model made ready to draw: its triangles in clusters, its images with their mip levels, and its clips chosen. */
#pragma once

#include "renderers/mesh/mesh_texture.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MESH_MOST_SAMPLES 256
#define MESH_CLUSTER_VERTICES 64
#define MESH_TRIANGLE_BITS 7
#define MESH_CLUSTER_TRIANGLES (1 << MESH_TRIANGLE_BITS)

/* What a cluster of a merged draw has in place of bounds. Its vertices are its own, so they share all of it. */
typedef struct mesh_cluster_source {
    uint32_t material;     /* among the draw's finishes */
    uint32_t vertex_shift; /* from an index among the draw's positions to one among its vertices */
    uint32_t tint;         /* sRGB bytes */
} mesh_cluster_source;

typedef struct mesh_cluster {
    union {
        vector3 center;
        mesh_cluster_source source;
    };
    float radius;
    vector3 cone_axis; /* seen from within this cone, every triangle faces away */
    float cone_cutoff;
    uint32_t first_vertex; /* in cluster_vertices */
    uint32_t first_triangle;
    int vertex_count;
    int triangle_count;
} mesh_cluster;

static inline uint32_t mesh_corner_word(const uint8_t corners[3])
{
    return (uint32_t)(corners[0] | corners[1] << 8 | corners[2] << 16);
}

/* What an asset adds to each primitive. */
typedef struct mesh_shape {
    size_t first_cluster;
    size_t cluster_count;
    plait_box bounds;
    size_t first_box; /* in `boxes`: around what each joint moves, then around each morph target's offsets */
} mesh_shape;

/* What devices read. An attachment is a copy of this, with pointers to the device's memory. */
typedef struct mesh_arrays {
    const mesh_position *positions;
    const mesh_vertex *vertices;
    const mesh_influence *influences;
    const mesh_delta *deltas;
    const mesh_cluster *clusters;
    const uint32_t *cluster_vertices;  /* indices from the primitive's first vertex */
    const uint32_t *cluster_triangles; /* three bytes, each an index among the cluster's vertices */
    const mesh_material *materials;
    const mesh_texture *textures;
    const uint32_t *texels;
} mesh_arrays;

/* The element's options. */
typedef struct mesh_settings {
    int samples;
    int shadow_size; /* 0 without shadows */
    bool occlusion;
    int occlusion_samples; /* 0 means one round of taps */
    bool all_moves;        /* history knows only the camera's motion, so live frames are then drawn as stills are */
} mesh_settings;

/* A layer gets the most that any of its elements asks for. */
static inline void mesh_settings_include(mesh_settings *all, const mesh_settings *one)
{
    all->samples = max_int(all->samples, one->samples);
    all->shadow_size = max_int(all->shadow_size, one->shadow_size);
    all->occlusion |= one->occlusion;
    all->occlusion_samples = max_int(all->occlusion_samples, one->occlusion_samples);
}

typedef struct mesh_asset {
    mesh_model model; /* without the texels of its images */
    ARRAY(mesh_shape) shapes;
    ARRAY(plait_box) boxes;
    ARRAY(mesh_cluster) clusters;
    ARRAY(uint32_t) cluster_vertices;
    ARRAY(uint32_t) cluster_triangles;
    ARRAY(mesh_texture) textures;
    uint32_t *texels;
    size_t texel_count;
    ARRAY(int) playing; /* clips */
    void *rest;         /* a pose's bytes, with no clip applied */
    plait_box bounds;   /* over the clips that play */
    uint64_t triangle_count;
    mesh_settings settings;
} mesh_asset;

/* Takes the model, even on failure. `animation` is a clip's name, "none", or NULL for the default. */
mesh_asset *mesh_asset_create(mesh_model *model, const char *animation, const plait_threads *threads,
                              plait_error *error);
void mesh_asset_free(mesh_asset *asset);

size_t mesh_asset_device_bytes(const mesh_asset *asset);
/* A renderer's callbacks of these names. */
bool mesh_attach(const void *asset, const plait_device *device, void **attachment, plait_error *error);
void mesh_detach(const plait_device *device, void *attachment);

/* Steps of mesh_asset_create. */
bool mesh_build_clusters(mesh_asset *asset, const plait_threads *threads, plait_error *error);
bool mesh_build_textures(mesh_asset *asset, const plait_threads *threads, plait_error *error);

#ifdef __cplusplus
}
#endif
