/* Gaussians as a file holds them: in its order and its axes. */
#pragma once

#include "base/error.h"

#include <plait/renderer.h>

#define SPLAT_MAX_COUNT 500000000u
#define SPLAT_MAX_DEGREE 3
#define SPLAT_HARMONIC_0 0.28209479177387814f

typedef struct splat {
    float position[3];
    float scale[3];    /* standard deviations */
    float rotation[4]; /* w x y z, of unit length */
    float opacity;     /* 0 to 1 */
} splat;

typedef struct splat_cloud {
    size_t count;
    int degree;
    splat *splats;
    /* Finite half floats: for each splat, splat_term_count(degree) terms of red, green and blue. */
    uint16_t *harmonics;

    plait_up up;
    float antialias_variance; /* in square pixels, if the file says that it was trained antialiased; else 0 */
    bool points;              /* a plain point cloud, whose splats are dots of a size that the reader chose */
    size_t dropped;           /* left out for NaN, an infinite position or scale, or a zero quaternion */
    int file_degree;          /* above `degree` if bands were left out */
} splat_cloud;

static inline int splat_term_count(int degree)
{
    return (degree + 1) * (degree + 1);
}

PLAIT_INLINE float harmonic_from_color(float color)
{
    return (color - 0.5f) * (1.0f / SPLAT_HARMONIC_0);
}

/* From any values to what a cloud may hold. False if the splat is to be dropped. */
PLAIT_INLINE bool splat_clean(const splat *raw, splat *stored)
{
    /* In double precision, no float's square overflows or vanishes. */
    double length_squared = 0.0;
    for (int index = 0; index < 4; index++)
        length_squared += (double)raw->rotation[index] * raw->rotation[index];
    bool valid = length_squared > 0.0 && isfinite(length_squared) && !isnan(raw->opacity);
    double inverse_length = 1.0 / sqrt(length_squared);
    for (int index = 0; index < 4; index++)
        stored->rotation[index] = (float)(raw->rotation[index] * inverse_length);
    for (int axis = 0; axis < 3; axis++) {
        valid &= isfinite(raw->position[axis]) && isfinite(raw->scale[axis]);
        stored->position[axis] = raw->position[axis];
        stored->scale[axis] = fabsf(raw->scale[axis]);
    }
    stored->opacity = plait_clamp(raw->opacity, 0.0f, 1.0f);
    return valid;
}

/* Sets count, degree and both arrays, which are not cleared. */
bool splat_cloud_allocate(splat_cloud *cloud, size_t count, int degree, plait_error *error);
void splat_cloud_free(splat_cloud *cloud);

/* Whether the path's name is that of a splat file or folder. */
bool splat_file_accepts(const char *path);

/* On failure there is nothing to free, and the error gives the cause without `path`. */
bool splat_file_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error);
