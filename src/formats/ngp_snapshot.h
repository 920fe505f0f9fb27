/* instant-ngp's snapshots of radiance fields: .ingp and .msgpack. */
#pragma once

#include "base/error.h"

#define NGP_MAX_LEVELS 32
#define NGP_MAX_INPUTS 64 /* levels times features */
#define NGP_MAX_WIDTH 64
#define NGP_MAX_HIDDEN_LAYERS 4
#define NGP_MAX_LATENTS 64
#define NGP_MAX_DENSE_RESOLUTION 240
#define NGP_ALIGNMENT 16 /* a network's inputs and outputs are padded to a multiple of this */
#define NGP_GRID_SIZE 128
#define NGP_GRID_CELLS ((size_t)NGP_GRID_SIZE * NGP_GRID_SIZE * NGP_GRID_SIZE)

typedef struct ngp_level {
    float scale;
    uint32_t resolution;
    uint32_t entries;
    bool hashed;
    size_t first; /* among the parameters */
} ngp_level;

/* Matrices of [output][input], one after another, with ReLU between them and no biases. It has 16 outputs. */
typedef struct ngp_network {
    int inputs;
    int width;
    int hidden_layers;
    size_t first; /* among the parameters */
} ngp_network;

/* Positions are in instant-ngp's own space, where the model fills 0.5 +- 2^(cascades - 1) / 2. */
typedef struct ngp_snapshot {
    int level_count;
    int features; /* of each level: 2 or 4 */
    ngp_level levels[NGP_MAX_LEVELS];
    ngp_network density;
    ngp_network color; /* takes the density network's outputs, 16 harmonics, and then the latents */
    float latents[NGP_MAX_LATENTS];
    uint16_t *parameters; /* finite half floats */
    size_t parameter_count;

    int cascades;
    uint16_t *densities; /* half floats: NGP_GRID_CELLS for each cascade, in Morton order */

    float from_dataset[3][4];
    plait_up up; /* of the dataset */
    plait_box crop;
    float to_crop[3][4]; /* a point is kept if this takes it into `crop` */
    bool high_range;     /* colours come through an exponential, not a sigmoid */
    float exposure;      /* stops */
} ngp_snapshot;

bool ngp_snapshot_accepts(const char *path);
bool ngp_snapshot_read(const char *path, ngp_snapshot *snapshot, plait_error *error);
void ngp_snapshot_free(ngp_snapshot *snapshot);
