/* A triangle model as a file holds it, whatever the format: geometry, materials, images, nodes and clips. Every index
 * in it has been checked, and every number is finite. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MESH_MAX_ITEMS 500000000u /* vertices, and triangles */
#define MESH_MAX_IMAGE_SIZE 16384
#define MESH_NONE (-1)

typedef struct mesh_position {
    float xyz[3];
} mesh_position;

typedef struct mesh_vertex {
    float normal[3];
    float uv[2][2];    /* two sets; the origin is the image's top left */
    uint16_t color[4]; /* linear */
    int8_t tangent[4];
} mesh_vertex;

typedef struct mesh_influence {
    uint16_t joints[4]; /* among those of the skin */
    float weights[4];
} mesh_influence;

typedef struct mesh_delta {
    float position[3];
    float normal[3];
} mesh_delta;

typedef enum mesh_attribute {
    MESH_HAS_NORMALS = 1 << 0,
    MESH_HAS_TANGENTS = 1 << 1,
    MESH_HAS_COLORS = 1 << 2,
} mesh_attribute;

/* Triangles of one material. Several may share their vertices. */
typedef struct mesh_primitive {
    size_t first_vertex;
    size_t vertex_count;
    size_t first_index; /* indices count from first_vertex */
    size_t triangle_count;
    int material;
    unsigned attributes;
    size_t first_influence; /* [set][vertex]; a vertex's weights add up to 1 */
    int influence_sets;
    int joint_count;    /* the highest in use, and one */
    size_t first_delta; /* [target][vertex] */
    int target_count;
} mesh_primitive;

typedef enum mesh_wrap {
    MESH_REPEAT,
    MESH_CLAMP,
    MESH_MIRROR,
} mesh_wrap;

typedef struct mesh_map {
    int image; /* or MESH_NONE */
    int uv_set;
    mesh_wrap wrap[2];
    bool nearest; /* when magnified */
    float transform[2][3];
} mesh_map;

typedef enum mesh_map_kind {
    MESH_MAP_BASE,
    MESH_MAP_EMISSIVE,
    MESH_MAP_METAL_ROUGH,
    MESH_MAP_OCCLUSION,
    MESH_MAP_NORMAL,
    MESH_MAP_COUNT,
} mesh_map_kind;

typedef enum mesh_alpha_mode {
    MESH_OPAQUE,
    MESH_MASKED,
    MESH_BLENDED,
} mesh_alpha_mode;

/* glTF's metal-rough model. Colours are linear. */
typedef struct mesh_material {
    float base[4];
    float emissive[3];
    float metallic;
    float roughness;
    float specular;     /* scales what a non-metal reflects: with 0 it is pure Lambert */
    float transmission; /* this and the index of refraction are for renderers that refract */
    float refraction;
    float normal_scale;
    float occlusion_strength;
    float alpha_cutoff;
    mesh_alpha_mode alpha_mode;
    bool double_sided;
    bool unlit;
    bool solid;         /* it bends the light that it transmits, which a thin pane does not */
    bool clear;         /* its base colour does not tint that light */
    bool emits_forward; /* as a lamp it lights only what is in front, even if it is double-sided */
    mesh_map maps[MESH_MAP_COUNT];
} mesh_material;

typedef struct mesh_image {
    uint32_t *texels; /* red in the low byte, then green, blue and alpha */
    int width;
    int height;
} mesh_image;

typedef struct mesh_matrix {
    float rows[3][4];
} mesh_matrix;

typedef struct mesh_placement {
    float translation[3];
    float rotation[4]; /* x y z w */
    float scale[3];
} mesh_placement;

typedef struct mesh_node {
    char *name; /* may be NULL */
    int parent; /* or MESH_NONE */
    mesh_placement rest;
    bool has_matrix; /* in place of `rest` */
    mesh_matrix matrix;
    size_t first_weight;
    int weight_count;
} mesh_node;

typedef struct mesh_joint {
    int node;
    mesh_matrix inverse_bind;
} mesh_joint;

/* A primitive in its place. */
typedef struct mesh_part {
    int primitive;
    int node;
    int first_joint; /* of its skin, which overrides the node; or MESH_NONE */
    size_t first_weight;
} mesh_part;

typedef enum mesh_path {
    MESH_TRANSLATION,
    MESH_ROTATION,
    MESH_SCALE,
    MESH_WEIGHTS,
    MESH_PATH_COUNT,
} mesh_path;

typedef enum mesh_interpolation {
    MESH_LINEAR,
    MESH_STEP,
    MESH_CUBIC, /* a key is an in-tangent, a value and an out-tangent */
} mesh_interpolation;

typedef struct mesh_channel {
    int node;
    mesh_path path;
    mesh_interpolation interpolation;
    int width; /* floats in a value */
    size_t key_count;
    size_t first_time; /* both in `keys` */
    size_t first_value;
} mesh_channel;

typedef struct mesh_clip {
    char *name;
    size_t first_channel;
    size_t channel_count;
    float seconds;
} mesh_clip;

typedef struct mesh_model {
    ARRAY(mesh_position) positions;
    ARRAY(mesh_vertex) vertices;
    ARRAY(uint32_t) indices;
    ARRAY(mesh_influence) influences;
    ARRAY(mesh_delta) deltas;
    ARRAY(mesh_primitive) primitives;
    ARRAY(mesh_material) materials;
    ARRAY(mesh_image) images;
    ARRAY(mesh_node) nodes;
    ARRAY(int) node_order; /* parents first */
    ARRAY(mesh_joint) joints;
    ARRAY(float) weights; /* of morph targets, at rest */
    ARRAY(mesh_part) parts;
    ARRAY(mesh_clip) clips;
    ARRAY(mesh_channel) channels;
    ARRAY(float) keys;
    char note[512]; /* something to tell the user, or empty */
} mesh_model;

/* Whether it is a glTF file that is not just splats, an OBJ file, or a PLY file with faces. */
bool mesh_file_accepts(const char *path);
/* On failure there is nothing to free, and the error gives the cause without `path`. */
bool mesh_file_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error);
void mesh_model_free(mesh_model *model);

/* glTF's defaults: white, rough metal. */
mesh_material mesh_default_material(void);
/* For files that have no materials: matte, and seen from both sides. */
mesh_material mesh_plain_material(float grey);
mesh_node mesh_default_node(void);
/* White ones at the origin. */
bool mesh_add_vertices(mesh_model *model, size_t count, plait_error *error);
/* For formats without nodes: adds one that holds every primitive. */
bool mesh_place_all(mesh_model *model, plait_error *error);

static inline mesh_matrix mesh_matrix_identity(void)
{
    mesh_matrix matrix = {{{1.0f, 0.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f, 0.0f}, {0.0f, 0.0f, 1.0f, 0.0f}}};
    return matrix;
}

static inline float *mesh_placement_member(mesh_placement *placement, mesh_path path)
{
    return path == MESH_TRANSLATION ? placement->translation
           : path == MESH_ROTATION  ? placement->rotation
                                    : placement->scale;
}

mesh_matrix mesh_matrix_from_columns(const float columns[16]);
mesh_matrix mesh_placement_matrix(const mesh_placement *placement);
/* Every node's matrix to the file's axes, from a placement for each, or from those at rest if that is NULL. */
void mesh_place_nodes(const mesh_model *model, const mesh_placement *placements, mesh_matrix *matrices);

static inline uint16_t mesh_color_word(float value)
{
    return (uint16_t)(plait_clamp(value, 0.0f, 1.0f) * 65535.0f + 0.5f);
}

#ifdef __cplusplus
}
#endif
