/* One sort and the eyes that share it, reduced to the numbers that the loops need.
 *
 * Parallel eyes see a splat at the same depth and in the same rows, so they share culling, colour, the sort and the
 * lists of each band (a row of tiles). Other views get a pass each. */
#pragma once

#include "renderers/splat/splat_model.h"

#define SPLAT_KEY_BYTES 3
/* The Jacobian's slopes are clamped this far outside the view, as a share of its width. */
#define SPLAT_SLOPE_MARGIN 0.15f
#define SPLAT_CULL_PLANES 5

typedef struct splat_eye {
    float offset; /* along the pass's x axis */
    float focal;
    float center;
    float slope_range[2]; /* the limits of x / z in the Jacobian */
    int first_column;     /* of tiles */
    int column_count;     /* 0 if this eye isn't drawn */
    int view_columns;
} splat_eye;

/* Half-spaces in the pass's camera space. A splat may show only if plane . centre + widening * reach >= 0. */
typedef struct splat_cull_plane {
    float plane[4];
    float widening;
} splat_cull_plane;

typedef struct splat_pass {
    splat_eye eyes[2];
    float focal_y;
    float center_y;
    float slope_range_y[2];
    float near;
    int first_band;
    int band_count;

    float viewer[3];
    int by_distance;
    uint32_t key_base; /* keys are the bits of a float, less this, shifted down to SPLAT_KEY_BYTES */
    int key_shift;

    uint32_t instance_count;
    uint32_t chunk_count;
    uint32_t splat_count;
    splat_cull_plane cull[SPLAT_CULL_PLANES];
    plait_target targets[2];
} splat_pass;

/* An element, as one pass sees it. */
typedef struct __attribute__((aligned(16))) splat_instance {
    float to_camera[3][4];
    float viewer[3]; /* in the file's axes, where the harmonics are */
    float stretch;   /* the most that to_camera lengthens anything */
    plait_box crop;
    float variance;    /* added to every splat, in square pixels */
    float antialiased; /* 1 if that also dims it, else 0 */
    const uint32_t *planes;
    const splat_chunk_bounds *chunks;
    const uint32_t *details; /* NULL at full detail */
    float error_per_metre;   /* of distance from the viewer: what merged splats may have, in the file's units */
    uint32_t chunk_count;
    uint32_t first_chunk; /* counting through all the instances */
    uint32_t first_order;
    int degree;
} splat_instance;

#ifdef __cplusplus
extern "C" {
#endif

/* Fills the pass that starts at `view`, and an instance for each element, and returns how many views it covers.
 * band_count is 0 if none of them is drawn. */
int splat_pass_prepare(const plait_job *job, int view, splat_pass *pass, splat_instance *instances);

/* Its first and last steps, for other things than splats. `to_camera` gets the map from the world to the pass's camera
 * space, which is where `centers` is. */
int splat_pass_begin(const plait_job *job, int view, splat_pass *pass, float to_camera[3][4]);
void splat_pass_set_keys(splat_pass *pass, const plait_box *centers);

#ifdef __cplusplus
}
#endif
