/* The reader of each mesh format, and what they share. They add to a zeroed model, which the caller frees. */
#pragma once

#include "formats/byte_source.h"
#include "formats/mesh_model.h"

#include <jansson.h>
#include <stdatomic.h>

bool mesh_gltf_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error);
bool mesh_obj_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error);
bool mesh_ply_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error);

bool mesh_check_triangles(size_t count, plait_error *error);

/* What one model's images have decoded to, beyond what their sizes account for. Threads may share it. */
typedef struct image_excess {
    atomic_size_t bytes;
} image_excess;

typedef struct image_order {
    char *paths[2]; /* of the colour and of the opacity */
    size_t image;
} image_order;

/* The image files that a model names. */
typedef struct image_shelf {
    json_t *seen;
    json_t *folders; /* that have been searched */
    ARRAY(image_order) unread;
    image_excess excess;
} image_shelf;

/* Gives the index of an image among the model's, which is blank until mesh_read_images. Either path may be NULL. */
bool mesh_add_image(mesh_model *model, image_shelf *shelf, const char *path, const char *opacity_path, int *index,
                    plait_error *error);
bool mesh_read_images(mesh_model *model, image_shelf *shelf, const plait_threads *threads, plait_error *error);
void image_shelf_free(image_shelf *shelf);
/* Adds an MTL file's materials, and their indices to the object `names`. */
bool mesh_mtl_read(const char *path, mesh_model *model, json_t *names, image_shelf *images, plait_error *error);
/* The file that an OBJ, MTL or PLY file means by `name`. Allocates, and is NULL if there is none. */
char *mesh_find_companion(image_shelf *shelf, const char *folder, const char *name);

/* PNG, JPEG or WebP. Free the texels. */
bool mesh_image_decode(const uint8_t *bytes, size_t size, image_excess *excess, mesh_image *image, plait_error *error);
bool mesh_image_read(const char *path, image_excess *excess, mesh_image *image, plait_error *error);
/* Takes an image's alpha from another, of any size: from its alpha, or if it is opaque from its grey. An image without
 * texels counts as white. */
bool mesh_image_set_opacity(mesh_image *image, const mesh_image *opacity, plait_error *error);

typedef struct polygon_corner {
    float xyz[3];
    uint32_t index;
} polygon_corner;

/* Writes the `index` of 3 * (count - 2) corners, for a polygon that may be concave. Reorders `corners`. */
void polygon_triangulate(polygon_corner *corners, size_t count, uint32_t *indices);
/* Adds a primitive's indices, which it returns, and a blank vertex for each corner that differs as bytes, in the
 * order in which they first appear. A corner starts with the 32-bit index of its position. Of the primitive's counts,
 * set only that of its triangles. */
uint32_t *polygon_weld_corners(mesh_model *model, mesh_primitive *primitive, const void *corners, size_t corner_bytes,
                               plait_error *error);
/* Turns each triangle's front to the side of its normals. OBJ and PLY files need not agree on that, and a surface that
 * is seen from both sides would be lit from behind. */
void polygon_face_normals(mesh_model *model, const mesh_primitive *primitive);
