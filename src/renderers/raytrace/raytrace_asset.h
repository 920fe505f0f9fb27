/* A model with its trees. Parts that never move share one. A primitive that moves, or is repeated too often to copy,
 * has its own, which instances place. Parts that deform share a wide tree, which is fitted again for each pose. */
#pragma once

#include "renderers/mesh/mesh_asset.h"
#include "renderers/raytrace/ray_scene.h"

typedef enum raytrace_mode {
    RAYTRACE_DIRECT,
    RAYTRACE_PATH,
} raytrace_mode;

typedef enum raytrace_first_hits {
    RAYTRACE_QUICKER,
    RAYTRACE_RASTERISED,
    RAYTRACE_TRACED,
} raytrace_first_hits;

typedef enum raytrace_packets {
    RAYTRACE_PACKETS_ON_CPU,
    RAYTRACE_PACKETS_NEVER,
    RAYTRACE_PACKETS_ALWAYS,
} raytrace_packets;

/* The element's options. */
typedef struct raytrace_settings {
    int mode;
    int first_hits;
    int packets;
    int samples;
    int bounces;
} raytrace_settings;

typedef struct raytrace_tree {
    ARRAY(ray_triangle) triangles; /* those of the kd-tree */
    kd_tree kd;
    wide_tree wide;
} raytrace_tree;

enum {
    RAYTRACE_FIXED_TREE,
    RAYTRACE_DEFORMING_TREE,
    RAYTRACE_FIRST_OWN_TREE,
};

typedef struct raytrace_asset {
    mesh_asset *mesh;
    ARRAY(raytrace_tree) trees; /* any may be empty */
    int *part_trees;
    bool filters;  /* some material is masked or blended */
    bool reflects; /* some may be a mirror, glass or blended, so that direct light takes further rays */
    raytrace_settings settings;
} raytrace_asset;

typedef struct raytrace_attachment {
    void *mesh;
    char *memory;
    ray_instance trees[]; /* yet to be placed */
} raytrace_attachment;

/* Takes the mesh, even on failure. */
raytrace_asset *raytrace_asset_create(mesh_asset *mesh, raytrace_settings settings, const plait_threads *threads,
                                      plait_error *error);
void raytrace_asset_free(raytrace_asset *asset);

size_t raytrace_asset_device_bytes(const raytrace_asset *asset);
/* The renderer's callbacks of these names. */
bool raytrace_attach(const void *asset, const plait_device *device, void **attachment, plait_error *error);
void raytrace_detach(const plait_device *device, void *attachment);

/* A draw of one primitive from the host's memory, whose triangles count from 0. It has only its geometry. */
mesh_draw raytrace_host_draw(const mesh_asset *mesh, int primitive);

/* The element as the rasteriser's code takes it. */
static inline plait_element raytrace_as_mesh(const plait_element *element)
{
    plait_element result = *element;
    result.asset = ((const raytrace_asset *)element->asset)->mesh;
    result.attachment = element->attachment ? ((const raytrace_attachment *)element->attachment)->mesh : NULL;
    return result;
}
