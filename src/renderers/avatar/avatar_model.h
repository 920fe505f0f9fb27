/* An avatar, as its file holds it (docs/avatars.md):
 *
 *     signals -> encoder -> code -> network -> basis -> changes to the Gaussians -> skin -> light
 *                              \--> pose -> joints ---------------------------------/
 */
#pragma once

#include "renderers/avatar/avatar_planes.h"
#include "renderers/avatar/avatar_rig.h"

#define AVATAR_MOST_GAUSSIANS 16000000
#define AVATAR_MOST_LAYERS 8
#define AVATAR_MOST_FEATURES 4096
#define AVATAR_DEFAULT_STEP (1.0f / 4096.0f)

typedef struct avatar_gaussian {
    float values[AVATAR_PLANES];
} avatar_gaussian;

typedef struct avatar_material {
    float values[AVATAR_MATERIAL_PLANES];
} avatar_material;

/* By rows. `values` is NULL if there is no such matrix. */
typedef struct avatar_matrix {
    size_t rows;
    size_t columns;
    float *values;
} avatar_matrix;

/* The parts of a Gaussian that a decoder may change. */
enum {
    AVATAR_FIELD_COUNT = 5
};

typedef struct avatar_field {
    const char *name;
    int first_plane;
    int width;
} avatar_field;

extern const avatar_field avatar_fields[AVATAR_FIELD_COUNT];

typedef struct avatar_model {
    avatar_rig rig;
    ARRAY(avatar_gaussian) gaussians;
    ARRAY(mesh_influence) influences; /* one for each, or none without a skeleton */
    ARRAY(avatar_material) materials; /* one for each, or none if it can't be relit */

    avatar_matrix encoder;      /* code x signals; without it, the code is the signals */
    avatar_matrix pose_decoder; /* pose x code, beside an encoder */
    int layer_count;
    avatar_matrix weights[AVATAR_MOST_LAYERS]; /* outputs x inputs; the first layer reads the start of the code */
    avatar_matrix biases[AVATAR_MOST_LAYERS];
    size_t feature_count;                    /* the last layer's outputs, or else the start of the code */
    size_t moving_count;                     /* the decoder changes this many Gaussians, from the first on */
    avatar_matrix bases[AVATAR_FIELD_COUNT]; /* features x (moving Gaussians x the field's width) */
    float reach;                             /* the decoder moves none farther than this along an axis */
    float step;                              /* to which a code is rounded when it is sent */
} avatar_model;

/* Zeroed. */
bool avatar_matrix_create(avatar_matrix *matrix, size_t rows, size_t columns, plait_error *error);

static inline float *avatar_matrix_row(const avatar_matrix *matrix, size_t row)
{
    return matrix->values + row * matrix->columns;
}

void avatar_matrix_apply(const avatar_matrix *matrix, const float *input, float *output);

void avatar_model_free(avatar_model *model);

int avatar_code_length(const avatar_model *model);
/* How many of a code's numbers, from the first on, change the Gaussians. */
size_t avatar_read_count(const avatar_model *model);
void avatar_encode(const avatar_model *model, const float *signals, float *code);
void avatar_decode_pose(const avatar_model *model, const float *code, float *pose);
/* What weighs the bases, for fitting; devices work it out themselves. It needs room for the widest layer. */
void avatar_features(const avatar_model *model, const float *code, float *features);
/* The same for avatars that give the same meaning to a code, and never 0. */
uint32_t avatar_identity(const avatar_model *model);

/* Where a Gaussian is under these joints, before the decoder changes it. */
vector3 avatar_skinned_position(const avatar_model *model, const mesh_matrix *joints, size_t index);
/* Allocates. */
mesh_matrix *avatar_rest_joints(const avatar_model *model, plait_error *error);
/* Around the centres, under these joints. */
plait_box avatar_centers(const avatar_model *model, const mesh_matrix *joints);
/* Sets `reach` to what blend shapes with weights from -1 to 1 can do. */
void avatar_measure_reach(avatar_model *model);
