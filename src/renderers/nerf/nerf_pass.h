/* One ray for each pixel of a rectangle: all that a device needs to draw it. */
#pragma once

#include "renderers/nerf/nerf_model.h"

#define NERF_ROW_GROUPS (PLAIT_MAX_VIEW_SIZE / PLAIT_ROW_GROUP)

/* Every ray takes its samples at the same distances from the camera, numbered from 0: evenly spaced up to the knee, and
 * beyond it further apart in proportion to distance. Bounds, crops and cuts only choose among them. */
typedef struct nerf_steps {
    float length; /* up to the knee */
    float inverse_length;
    float cone;   /* length over distance, beyond the knee */
    float growth; /* log2(1 + cone) */
    float inverse_growth;
    float knee_step;
    float knee_distance;
    float inverse_knee_distance;
    float phase; /* added to a step's number */
} nerf_steps;

typedef struct nerf_pass {
    nerf_field field;
    nerf_steps steps;
    plait_target target;
    plait_rect rect; /* the part of target.image to draw */
    int tile_columns;

    float origin[3];          /* in field space */
    float from_pixel[3][3];   /* from (x, y, 1) to the direction that gains one unit of depth */
    float near;               /* a depth */
    plait_box box;            /* occupied space within the element's crop */
    plait_box crop;           /* the snapshot's */
    float to_crop[3][4];      /* from field space */
    float least_transparency; /* a ray stops below this */
    float shading_weight;     /* the weight that samples must gather to be worth a colour */
    float gain;
    bool linear_colors;

    int sample; /* of `samples` passes, whose mean is the pixel */
    int samples;
    plait_pixel *sums; /* if there are several: for `rect`, near part and far */
} nerf_pass;

/* Leaves `rect` and `sums` to the caller. */
void nerf_pass_prepare(const plait_job *job, int view, int sample, const nerf_field *field, nerf_pass *pass);
