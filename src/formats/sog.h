/* PlayCanvas's SOG: a meta.json, and WebP images in which each pixel belongs to a splat. */
#pragma once

#include "formats/bundle.h"
#include "formats/splat_batch.h"

#include <jansson.h>

/* Roughly from the slowest to decode to the fastest, which is the order to start them in. */
typedef enum sog_image_role {
    SOG_ROTATIONS,
    SOG_POSITIONS_LOW,
    SOG_COLORS,
    SOG_SCALES,
    SOG_POSITIONS_HIGH,
    SOG_LABELS, /* these two only if there are bands */
    SOG_CENTROIDS,
    SOG_IMAGE_COUNT,
} sog_image_role;

#define SOG_CENTROIDS_PER_ROW 64

typedef struct sog_image {
    char *name; /* in the bundle */
    void *packed;
    size_t packed_bytes;
    int width;
    int height;
    uint8_t *pixels; /* RGBA */
} sog_image;

/* What each byte of an image stands for. These make the three versions alike. */
typedef struct sog_tables {
    float scale[3][256];
    float color[3][256];
    float opacity[256];
    float band[256];
} sog_tables;

typedef struct sog_file {
    int version;
    size_t count;
    int degree;
    bool antialiased;
    float position_low[3];
    float position_high[3];
    sog_tables tables;
    int image_count;
    sog_image images[SOG_IMAGE_COUNT];
    size_t stored_bytes; /* of all the images */
} sog_file;

/* Reads the meta.json of this name and checks that its images are there. sog_close must follow even a failure. */
bool sog_open(const file_bundle *bundle, const char *name, sog_file *sog, plait_error *error);
void sog_close(sog_file *sog);

/* Reads the images and checks their sizes. Only then is the count known to be true and the degree certain. */
bool sog_read_images(const file_bundle *bundle, sog_file *sog, plait_error *error);
/* What the images take once they are decoded. */
size_t sog_pixel_bytes(const sog_file *sog);
bool sog_decode_images(sog_file *sog, const plait_threads *threads, plait_error *error);
void sog_free_images(sog_file *sog);

/* The splat_decoder of a sog_file whose images are decoded. Bands that the file lacks are zero. */
bool sog_decode_splats(const void *source, splat_batch *batch, plait_error *error);

/* The finest level of a lod-meta.json, and its environment. */
bool sog_read_levels(const file_bundle *bundle, const char *name, const plait_threads *threads, splat_cloud *cloud,
                     plait_error *error);

/* What meta.json and lod-meta.json share. */
json_t *sog_load_json(const file_bundle *bundle, const char *name, size_t limit_bytes, plait_error *error);
bool sog_whole_number(const json_t *value, const char *what, size_t low, size_t high, size_t *number,
                      plait_error *error);
bool sog_has_model(const json_t *root, const char *model);
