/* Splats laid out for drawing, the same on the CPU and the GPU.
 *
 * Neighbours in space share a chunk, so that most of a scene is culled a chunk at a time. A chunk is a run of planes,
 * each one 32-bit word for every splat, so that a vector or a warp loads whole lines. */
#pragma once

#include <plait/renderer.h>

#define SPLAT_CHUNK 256

enum splat_plane {
    SPLAT_PLANE_X,
    SPLAT_PLANE_Y,
    SPLAT_PLANE_Z,
    SPLAT_PLANE_ORDER,       /* the index in the file, which breaks ties in depth */
    SPLAT_PLANE_ROTATION_WX, /* signed 16-bit fractions, the first in the low half */
    SPLAT_PLANE_ROTATION_YZ,
    SPLAT_PLANE_SCALE_XY,     /* see splat_unpack_scale */
    SPLAT_PLANE_SCALE_Z_PEAK, /* the peak is log2(255 opacity) in steps of 1 / SPLAT_PEAK_STEPS; 0 is never seen */
    SPLAT_PLANE_HARMONICS,    /* half floats, none subnormal: term by term, red, green and blue */
};

/* With a hierarchy, chunks of merged splats follow those of the file's own, and every chunk has these planes too. An
 * error is a length, packed as a scale is. */
enum splat_detail_plane {
    SPLAT_DETAIL_ERRORS, /* its own in the low half, 0 for a leaf; then its parent's */
    SPLAT_DETAIL_COVER,  /* see splat_merged_opacity */
    SPLAT_DETAIL_PLANES,
};

#define SPLAT_OCTAVE 1024 /* steps of a packed scale */
#define SPLAT_ERROR_NEVER 0xffffu
#define SPLAT_LEAST_ALPHA (1.0f / 255.0f) /* cutting a Gaussian off there costs as much as that much opacity */
#define SPLAT_MOST_OPACITY 5.0f           /* of a merged splat */

#define SPLAT_PEAK_STEPS 8192.0f
/* A splat is drawn by a linear approximation, so away from the view's axis it shows beyond the picture of its own
 * ellipsoid. This many times its reach holds it. */
#define SPLAT_SCREEN_REACH 2.0f
#define SPLAT_SCALE_BIAS (87u << 23)

typedef struct splat_chunk_bounds {
    float center[3]; /* of the box around the splats' centres */
    float reach;     /* the farthest that any is seen from its centre */
    float half_size[3];
    uint32_t errors; /* the least of their own and the greatest of their parents' */
} splat_chunk_bounds;

typedef enum splat_sort {
    SPLAT_SORT_AUTO, /* by distance in a headset */
    SPLAT_SORT_DEPTH,
    SPLAT_SORT_DISTANCE,
} splat_sort;

/* In host memory as an asset, and with the arrays in a GPU's memory as an attachment. */
typedef struct splat_model {
    uint32_t *planes;
    splat_chunk_bounds *chunks;
    uint32_t *details; /* NULL without a hierarchy */
    uint32_t count;
    uint32_t node_count; /* with the merged splats */
    uint32_t chunk_count;
    int degree;
    float antialias_variance; /* 0 for the classic form */
    splat_sort sort;
    plait_box centers;
    plait_box bounds;
    plait_box core;  /* without strays */
    plait_box drawn; /* see SPLAT_SCREEN_REACH */
    float reach;
} splat_model;

PLAIT_INLINE int splat_plane_count(int degree)
{
    return SPLAT_PLANE_HARMONICS + (3 * (degree + 1) * (degree + 1) + 1) / 2;
}

PLAIT_INLINE size_t splat_model_plane_bytes(const splat_model *model)
{
    return (size_t)model->chunk_count * (size_t)splat_plane_count(model->degree) * SPLAT_CHUNK * sizeof(uint32_t);
}

PLAIT_INLINE size_t splat_model_detail_bytes(const splat_model *model)
{
    return model->details ? (size_t)model->chunk_count * SPLAT_DETAIL_PLANES * SPLAT_CHUNK * sizeof(uint32_t) : 0;
}

/* An unsigned 16-bit float from 2^-40 to 2^24: scales span more than a half float does. */
PLAIT_INLINE float splat_unpack_scale(uint32_t bits)
{
    return plait_bits_float(((bits & 0xffffu) << 13) + SPLAT_SCALE_BIAS);
}

PLAIT_INLINE uint32_t splat_pack_scale(float scale)
{
    return (plait_float_bits(plait_clamp(scale, 0x1p-40f, 0x1p23f)) - SPLAT_SCALE_BIAS + 0x1000u) >> 13;
}

/* One of a word's three 10-bit floats, from 2^-14 to 2^18. */
#define SPLAT_COVER_BIAS (113u << 23)

PLAIT_INLINE float splat_unpack_cover(uint32_t word, int field)
{
    return plait_bits_float(((word >> 10 * field & 0x3ffu) << 18) + SPLAT_COVER_BIAS);
}

PLAIT_INLINE uint32_t splat_pack_cover(float value, int field)
{
    return (plait_float_bits(plait_clamp(value, 0x1p-14f, 0x1.fp17f)) - SPLAT_COVER_BIAS + 0x20000u) >>
           18 << 10 * field;
}

#ifndef __CUDACC__
#include "formats/splat_cloud.h"

/* `adaptive` adds the hierarchy. */
splat_model *splat_model_build(const splat_cloud *cloud, bool adaptive, const plait_threads *threads,
                               plait_error *error);
/* Sets the boxes and the reach from the first chunks. */
void splat_model_gather_bounds(splat_model *model, uint32_t chunk_count);
void splat_model_free(splat_model *model);
#endif
