/* Generated instant-ngp snapshots: random networks and tables, behind an occupancy grid of balls and specks. */
#pragma once

#include "support/testing.h"

#include <jansson.h>

#define NGP_SAMPLE_SCALE 0.25 /* from the dataset; with the offset below */
#define NGP_SAMPLE_OFFSET ((const double[]){0.45, 0.5, 0.6})
#define NGP_SAMPLE_LATENT(index) (0.5 - 0.4 * (index))

typedef struct ngp_recipe {
    int size; /* aabb_scale */
    int levels;
    int features;
    int table_bits; /* 0 for a dense grid */
    float growth;   /* 0 to leave it out of the file */
    int width;
    int density_layers;
    int color_layers;
    int latents;
    bool high_range;
    bool from_mitsuba;
    bool cropped; /* to ngp_sample_crop_keeps */
    float exposure;
} ngp_recipe;

/* The stock configuration with small tables. */
#define NGP_STOCK .levels = 8, .features = 4, .table_bits = 13, .width = 64, .density_layers = 1, .color_layers = 2

typedef struct ngp_sample_level {
    float scale;
    uint64_t resolution;
    uint64_t entries;
    size_t first;
} ngp_sample_level;

typedef struct ngp_sample {
    ngp_recipe recipe;
    int cascades;
    ngp_sample_level levels[32];
    size_t color_first;
    size_t parameter_count;
    float *parameters; /* each is exactly a half float */
    uint16_t *densities;
    /* What is written; tests may change it. The strings "@halves", "@floats" and "@densities" stand for binary data. */
    json_t *tree;
} ngp_sample;

typedef enum ngp_packing {
    NGP_PLAIN,
    NGP_GZIP,
    NGP_ZLIB,
} ngp_packing;

ngp_sample ngp_sample_create(ngp_recipe recipe);
void ngp_sample_free(ngp_sample *sample);
/* Sets the member at a path such as "encoding/otype" to some JSON, or removes it if that is NULL. */
void ngp_sample_set(const ngp_sample *sample, const char *path, const char *json);
test_path ngp_sample_write(const ngp_sample *sample, const char *name, ngp_packing packing);

size_t ngp_sample_cell(int cascade, const int cell[3]);
bool ngp_sample_crop_keeps(const double point[3]);
