/* What all splat readers share. A reader only decodes its format into batches of plain floats, small enough to stay
 * in cache; threads, validation, normalising and storing happen here. */
#pragma once

#include "base/simd.h"
#include "formats/splat_cloud.h"

#include <plait/pixel.h>

#define SPLAT_BATCH_SIZE 256
#define SPLAT_MAX_TERMS ((SPLAT_MAX_DEGREE + 1) * (SPLAT_MAX_DEGREE + 1))
/* The highest degree that a file may have. */
#define SPLAT_MAX_FILE_DEGREE 4
/* The opacity of a stored splat that waits for splat_cloud_compact. */
#define SPLAT_DROPPED (-1.0f)

/* Files say that they were trained antialiased, but not with which filter. */
#define SPLAT_MIP_VARIANCE 0.1f
#define SPLAT_USUAL_VARIANCE 0.3f

typedef struct splat_batch {
    size_t first; /* among the file's splats */
    int count;
    int terms;
    splat splats[SPLAT_BATCH_SIZE]; /* with any values, and rotations of any length */
    float harmonics[SPLAT_BATCH_SIZE * SPLAT_MAX_TERMS * 3];
} splat_batch;

/* Fills `splats` and `harmonics`. Runs on several threads at once. */
typedef bool splat_decoder(const void *source, splat_batch *batch, plait_error *error);

/* Some consecutive splats of a file, and where in the cloud they go. */
typedef struct splat_run {
    size_t first;
    size_t count;
    size_t destination;
} splat_run;

/* Allocates the cloud for a file of this degree, which may be above SPLAT_MAX_DEGREE. */
bool splat_cloud_begin(splat_cloud *cloud, size_t count, int file_degree, plait_error *error);
/* Batches start at multiples of SPLAT_BATCH_SIZE from the start of the run. */
bool splat_decode_run(splat_cloud *cloud, splat_run run, splat_decoder *decoder, const void *source,
                      const plait_threads *threads, plait_error *error);
/* Closes the gaps that dropped splats left, after the last run. */
void splat_cloud_compact(splat_cloud *cloud);

/* All three steps, for a file that is one run. On failure there is nothing to free. */
bool splat_decode_all(splat_cloud *cloud, size_t count, int file_degree, splat_decoder *decoder, const void *source,
                      const plait_threads *threads, plait_error *error);

/* Validates, normalises and stores a batch. Returns how many splats it marked as dropped. */
SIMD_DECLARE(int, splat_finish, const splat_batch *batch, splat *splats, uint16_t *harmonics);

static inline float *splat_batch_harmonics(splat_batch *batch, int index)
{
    return batch->harmonics + index * batch->terms * 3;
}

static inline float sigmoid(float logit)
{
    return 1.0f / (1.0f + expf(-logit));
}

static inline float interpolate(float low, float high, float fraction)
{
    return low + (high - low) * fraction;
}

/* A unit quaternion from three of its components, in order, and the index of the fourth. */
static inline void quaternion_from_three(const float kept[3], unsigned omitted, float quaternion[4])
{
    for (unsigned index = 0; index < 3; index++)
        quaternion[index + (index >= omitted)] = kept[index];
    quaternion[omitted] = sqrtf(plait_max(1.0f - kept[0] * kept[0] - kept[1] * kept[1] - kept[2] * kept[2], 0.0f));
}
