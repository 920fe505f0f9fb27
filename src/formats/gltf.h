/* The glTF container: its JSON, buffers and accessors. gltf_meshes.c and splat_gltf.c give them a meaning. A
 * "reference" is the JSON value that should be an index into one of the file's lists. */
#pragma once

#include "formats/byte_source.h"
#include "formats/mesh_model.h"
#include "formats/repeats.h"

#include <jansson.h>

#define GLTF_LIGHTS "KHR_lights_punctual"
#define GLTF_SPLATS "KHR_gaussian_splatting"

typedef struct gltf_bytes {
    const uint8_t *bytes; /* NULL until it is needed */
    size_t size;
    void *owned;
} gltf_bytes;

typedef struct gltf_file {
    json_t *root;
    char *folder;
    gltf_bytes whole;
    gltf_bytes binary_chunk;
    ARRAY(gltf_bytes) buffers;
    ARRAY(gltf_bytes) views;
    size_t stored_bytes;
    size_t decoded_bytes;

    /* For find_first: among the buffers, the model's primitives, and its keys. */
    json_t *seen_buffers;
    json_t *seen_vertices;
    json_t *seen_keys;
} gltf_file;

bool gltf_names_file(const char *path);
bool gltf_holds_only_splats(const char *path);

/* gltf_close may follow even a failure. `folder` is what URIs are relative to. The bytes must outlive the file. */
bool gltf_open_bytes(const uint8_t *bytes, size_t size, const char *folder, gltf_file *file, plait_error *error);
bool gltf_open(const char *path, gltf_file *file, plait_error *error);
void gltf_close(gltf_file *file);

/* Counts memory that is about to be filled, and fails if that is out of all proportion to the file. */
bool gltf_spend(gltf_file *file, size_t count, size_t item_bytes, plait_error *error);

/* NULL on failure. */
const json_t *gltf_item(const gltf_file *file, const char *list, const json_t *reference, plait_error *error);
/* A whole number that is not negative. Leaves `value` alone if the key is absent. */
bool gltf_size(const json_t *object, const char *key, size_t *value, plait_error *error);
/* A number or a list of `count`. Leaves `values` alone if the key is absent. */
bool gltf_numbers(const json_t *object, const char *key, int count, float *values, plait_error *error);
/* The index of a text among `choices`, which ends with NULL; `absent` if there is none, and -1 on failure. */
int gltf_choice(const json_t *object, const char *key, const char *const *choices, int absent, plait_error *error);

static inline size_t gltf_index(const json_t *reference)
{
    return (size_t)json_number_value(reference);
}

static inline const json_t *gltf_extension(const json_t *object, const char *name)
{
    return json_object_get(json_object_get(object, "extensions"), name);
}

/* Inline data or a local file, never the network. Free `owned`. Threads may share the file. */
bool gltf_read_uri(const gltf_file *file, const char *uri, gltf_bytes *result, plait_error *error);
bool gltf_identify_uri(const gltf_file *file, const char *uri, source_identity *identity, plait_error *error);
/* The part of a buffer that `buffer`, `byteOffset` and `byteLength` name. */
bool gltf_buffer_range(gltf_file *file, const json_t *object, gltf_bytes *range, plait_error *error);
/* Decompressed. It lasts as long as the file. */
bool gltf_view(gltf_file *file, const json_t *reference, gltf_bytes *view, plait_error *error);
bool gltf_meshopt_decode(gltf_file *file, const json_t *extension, gltf_bytes *view, plait_error *error);

#define GLTF_ANY_COUNT SIZE_MAX

typedef struct gltf_values {
    union {
        float *floats; /* finite */
        uint32_t *integers;
    };
    size_t count;
    int width;
} gltf_values;

typedef struct gltf_wanted {
    int width;
    size_t count; /* or GLTF_ANY_COUNT */
    bool integers;
    bool one_fewer;  /* than `width` is fine too */
    bool non_finite; /* is for the caller to deal with */
} gltf_wanted;

/* Free `floats`, which is NULL on failure. */
bool gltf_read_accessor(gltf_file *file, const json_t *reference, gltf_wanted wanted, gltf_values *values,
                        plait_error *error);

/* ---- Parts of a model ---- */

/* The file's nodes, under their own indices, and their order. */
bool gltf_read_nodes(const gltf_file *file, mesh_model *model, plait_error *error);
/* For each node, whether the scene to be shown has it. Allocates. */
bool *gltf_shown_nodes(const gltf_file *file, const mesh_model *model, plait_error *error);
/* The file's materials, under their own indices, then the default one; and the images that they use. */
bool gltf_read_materials(gltf_file *file, const plait_threads *threads, mesh_model *model, plait_error *error);
bool gltf_read_primitive(gltf_file *file, const json_t *object, mesh_model *model, plait_error *error);
bool gltf_read_clips(gltf_file *file, mesh_model *model, plait_error *error);
bool gltf_read_model(gltf_file *file, const plait_threads *threads, mesh_model *model, plait_error *error);
