/* A radiance field as devices read it. "Field space" is instant-ngp's, moved so that the model's centre is at 0. */
#pragma once

#include "formats/ngp_snapshot.h"

#define NERF_WIDTH NGP_MAX_WIDTH /* of every hidden layer */
#define NERF_TILE NGP_ALIGNMENT  /* the outputs of a network, and the harmonics of a direction */
#define NERF_COLOR_INPUTS (2 * NERF_TILE)

/* The corner (x, y, z) is entry (x ^ y * y_factor ^ z * z_factor) & mask. Dense levels are laid out so that this holds
 * for them too, which leaves the loop over levels without a branch. */
typedef struct nerf_level {
    const uint16_t *entries; /* half floats */
    float scale;
    uint32_t y_factor;
    uint32_t z_factor;
    uint32_t mask;
} nerf_level;

/* The density network and then the colour network. Each has a first layer, `inner_layers` square ones, and a last. */
typedef struct nerf_networks {
    const void *weights; /* on a CPU, floats by [input][output]; on a GPU, tensor core fragments */
    int weight_count;
    int inputs; /* of the density network: a multiple of NERF_TILE */
    int density_inner_layers;
    int color_inner_layers;
} nerf_networks;

typedef struct nerf_field {
    nerf_level levels[NGP_MAX_LEVELS]; /* enough to fill the inputs; the spare ones have zero weights */
    int features;
    nerf_networks networks;
    /* For each cascade, by [z][y][x]: 0 for an occupied cell, or how many cells away the nearest one is along the axis
     * on which it is farthest. */
    const uint8_t *clearances;
    int cascades;
    float inverse_size; /* of the largest cascade */
    bool high_range;
} nerf_field;
