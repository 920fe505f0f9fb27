/* A model laid out for drawing: one block of memory, which a GPU gets a copy of. */
#pragma once

#include "renderers/avatar/avatar_math.h"
#include "renderers/avatar/avatar_model.h"

typedef struct avatar_layer {
    size_t weights; /* offsets in the block */
    size_t biases;
    float scale;
    int input_count;
    int output_count;
} avatar_layer;

/* Some Gaussians that move together, for the shadow. */
typedef struct avatar_ball {
    size_t middle; /* the Gaussian whose skin it follows */
    vector3 center;
    float radius;
    float extent;
} avatar_ball;

typedef struct avatar_packed {
    char *block;
    size_t bytes;
    size_t influences; /* offsets; the Gaussians come first */
    size_t materials;
    int chunk_count;
    int moving_chunks;
    unsigned changed_planes;
    int layer_count; /* with the basis; 0 if the decoder changes nothing */
    avatar_layer layers[AVATAR_MOST_LAYERS + 1];
    size_t read_count; /* of the code's numbers, by the first layer */

    plait_box *joint_boxes; /* around the centres that each joint moves, wherever the decoder puts them */
    plait_box rest_centers;
    float largest_scale;
    int ball_count;
    avatar_ball balls[PLAIT_SHADOW_BALLS];
} avatar_packed;

/* Adds an array to a block's layout, and returns its offset. */
static inline size_t avatar_reserve_part(size_t *total_bytes, size_t count, size_t item_bytes)
{
    size_t offset = *total_bytes;
    *total_bytes += round_up(count * item_bytes, 256);
    return offset;
}

/* avatar_packed_free may follow even a failure. */
bool avatar_pack(const avatar_model *model, const plait_threads *threads, avatar_packed *packed, plait_error *error);
void avatar_packed_free(avatar_packed *packed);

/* Returns how many there are. */
int avatar_find_balls(const avatar_model *model, avatar_ball balls[PLAIT_SHADOW_BALLS]);
