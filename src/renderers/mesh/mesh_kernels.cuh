/* What the GPU's stages share. */
#pragma once

#include "device/warp.cuh"
#include "renderers/mesh/mesh_merged.h"
#include "renderers/mesh/mesh_raster.h"

constexpr int MESH_COARSE_PIXELS = 16;

static inline int mesh_coarse_count(plait_rect rect)
{
    return divide_up(rect.width, MESH_COARSE_PIXELS) * divide_up(rect.height, MESH_COARSE_PIXELS);
}

/* A triangle too large for one thread, and one block of MESH_BLOCK pixels that it may touch. */
struct __align__(16) mesh_block_work
{
    mesh_triangle triangle;
    int x;
    int y;
};

/* In the list of a pixel's blended fragments. */
struct __align__(16) mesh_fragment
{
    unsigned long long key;
    uint32_t next; /* from 1; 0 ends the list */
};

/* They count on past the capacities, so that the host learns how much was needed. */
struct mesh_counters {
    uint32_t clusters;
    uint32_t blocks;
    uint32_t fragments;
    uint32_t most_blocks; /* these two are never reset: a shadow map that overflowed may serve later jobs */
    uint32_t most_fragments;
};

struct mesh_gpu_lists {
    /* For each pixel, the bits of the inverse depth, then the complement of the triangle's number. The greatest wins.
     */
    unsigned long long *keys;
    uint32_t *heads;
    uint32_t *clusters;
    bool *seen;    /* for each cluster */
    float *coarse; /* the least inverse depth in each square of MESH_COARSE_PIXELS */
    mesh_block_work *blocks;
    mesh_fragment *fragments;
    mesh_counters *counters;
    uint32_t block_capacity;
    uint32_t fragment_capacity;
};

DEVICE_INLINE float mesh_key_inverse_depth(unsigned long long key)
{
    return __uint_as_float((uint32_t)(key >> 32));
}

/* `overflow` gets the blocks needed in its low half, and the fragments in its high one. */
void mesh_launch_visibility(const mesh_pass &pass, const mesh_gpu_lists &lists, const plait_device *device,
                            uint64_t *overflow);
