/* Splats merged into one Gaussian with the same moments, and what it costs the picture to merge two of those. */
#pragma once

#include "base/fast_math.h"
#include "base/simd.h"
#include "formats/splat_cloud.h"

/* A flat or thin splat is judged as if this share of its variance were added along every axis: on the screen none is
 * thinner than a pixel. */
#define SPLAT_THICKENING 0.06f

/* What the cost of a merge depends on. */
enum splat_trait {
    SPLAT_TRAIT_CENTER = 0,
    SPLAT_TRAIT_COVARIANCE = 3, /* xx yy zz xy xz yz */
    SPLAT_TRAIT_COLOR = 9,
    SPLAT_TRAIT_WEIGHT = 12,
    SPLAT_TRAIT_VISIBLE_WEIGHT, /* area times squared alpha: what an error in it does to the picture */
    SPLAT_TRAIT_LOG_VOLUME,
    SPLAT_TRAIT_COUNT,
};

typedef struct splat_cluster {
    float traits[SPLAT_TRAIT_COUNT];
    /* Over the members: opacity times thickened area, times area, times width, and alone. */
    float mass;
    float area_sum;
    float width_sum;
    float opacity_sum;
    float harmonics[3 * (SPLAT_MAX_DEGREE + 1) * (SPLAT_MAX_DEGREE + 1)];
} splat_cluster;

void splat_cluster_start(splat_cluster *cluster, const splat_cloud *cloud, size_t index);
void splat_cluster_absorb(splat_cluster *cluster, const splat_cluster *other, int degree);
/* Writes a splat of opacity 1, and returns its SPLAT_DETAIL_COVER word. */
uint32_t splat_cluster_store(const splat_cluster *cluster, splat_cloud *cloud, size_t index);

/* log2 of the thickened covariance's determinant. Divided by the trace first, so that no scale overflows. */
PLAIT_INLINE float splat_log_volume(const float covariance[6])
{
    float trace = covariance[0] + covariance[1] + covariance[2];
    float unit = 1.0f / trace;
    float xx = covariance[0] * unit + SPLAT_THICKENING;
    float yy = covariance[1] * unit + SPLAT_THICKENING;
    float zz = covariance[2] * unit + SPLAT_THICKENING;
    float xy = covariance[3] * unit;
    float xz = covariance[4] * unit;
    float yz = covariance[5] * unit;
    float determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz);
    return fast_log2(determinant) + 3.0f * fast_log2(trace);
}

/* The covariance of a mixture in which `second` has this share. Both are traits, `stride` floats apart. */
PLAIT_INLINE void splat_mix_covariance(const float *first, const float *second, size_t stride, float share,
                                       float covariance[6])
{
    float x = second[0] - first[0];
    float y = second[stride] - first[stride];
    float z = second[2 * stride] - first[2 * stride];
    float apart[6] = {x * x, y * y, z * z, x * y, x * z, y * z};
    UNROLL
    for (size_t i = 0; i < 6; i++) {
        size_t place = (SPLAT_TRAIT_COVARIANCE + i) * stride;
        covariance[i] = (1.0f - share) * (first[place] + share * apart[i]) + share * second[place];
    }
}

#define SPLAT_BLOCK 4096 /* clusters that one thread merges among themselves */

/* Clusters in spatial order, each with the nearby one that is cheapest to merge with. */
typedef struct splat_partners {
    float traits[SPLAT_TRAIT_COUNT][SPLAT_BLOCK + 16]; /* padded, or all rows would share their cache sets */
    float costs[SPLAT_BLOCK];                          /* squared error times area */
    int partners[SPLAT_BLOCK];
} splat_partners;

/* From the traits of at least two. */
SIMD_DECLARE(void, splat_find_partners, splat_partners *block, int count);
