/* A snapshot, rearranged for drawing. */
#pragma once

#include "renderers/nerf/nerf_field.h"

#include <plait/renderer.h>

typedef struct nerf_model {
    nerf_field field; /* in host memory */
    uint16_t *tables; /* of all levels */
    size_t table_bytes;
    float *weights;
    uint8_t *clearances;

    float from_file[3][4]; /* to field space */
    plait_box occupied;    /* in field space */
    plait_box crop;        /* the snapshot's own */
    float to_crop[3][4];   /* from field space */
    plait_box bounds;      /* in the file's axes */
    plait_box core;

    int samples; /* rays for each pixel */
    float gain;  /* of linear light */
    bool linear_colors;
} nerf_model;

nerf_model *nerf_model_build(const ngp_snapshot *snapshot, const plait_threads *threads, plait_error *error);
/* Takes NULL. */
void nerf_model_free(nerf_model *model);
size_t nerf_model_device_bytes(const nerf_model *model);
