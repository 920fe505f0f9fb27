/* What can be worked out about a block of avatars without any memory of earlier frames: who is seen, how large, and
 * which impostor would serve. */
#pragma once

#include "base/simd.h"
#include "renderers/crowd/crowd_bake.h"
#include "renderers/crowd/crowd_roster.h"

#define CROWD_BLOCK_SIDE 8
#define CROWD_BLOCK (CROWD_BLOCK_SIDE * CROWD_BLOCK_SIDE)
#define CROWD_PLANES 5
#define CROWD_SPRITE_SIZES 3
#define CROWD_SPRITE_PIXELS 40.0f /* avatars less high than this can be impostors */

/* A smaller impostor has fewer poses and directions, so more avatars share it. */
static const struct {
    int texels;
    int samples; /* along a texel's side */
    int directions;
    int pose_stride;
    int level; /* of the mesh that it is made from */
    double memory_share;
} crowd_sizes[CROWD_SPRITE_SIZES] = {{CROWD_MOST_SAMPLES / 4, 2, 20, 2, CROWD_IMPOSTOR_LEVEL, 0.62},
                                     {256, 2, 12, 3, CROWD_IMPOSTOR_LEVEL, 0.3},
                                     {64, 3, 8, 6, CROWD_IMPOSTOR_LEVEL + 1, 0.08}};

/* In the file's axes. */
typedef struct crowd_frusta {
    int count;
    struct {
        vector3 normal;
        float offset;
    } planes[PLAIT_MAX_VIEWS][CROWD_PLANES];
} crowd_frusta;

/* A job, as the avatars see it. */
typedef struct crowd_outlook {
    const crowd_asset *asset;
    const crowd_roster *roster;
    double time;
    crowd_frusta drawn;
    crowd_frusta considered;
    plait_box crop;
    vector3 viewer;
    float metre;
    float radius;
    float pixels_at_unit_distance;
    int side; /* of the bots' square */
    bool flattens;
} crowd_outlook;

/* An array for each value. Bots are in rows of CROWD_BLOCK_SIDE. */
typedef struct crowd_glances {
    _Alignas(64) int outfit[CROWD_BLOCK]; /* MESH_NONE where there is nobody to consider, and nothing else holds */
    int is_drawn[CROWD_BLOCK];
    float position[3][CROWD_BLOCK]; /* in the file's axes */
    float cosine[CROWD_BLOCK];
    float sine[CROWD_BLOCK];
    float distance[CROWD_BLOCK];
    float pixels[CROWD_BLOCK];
    float fade[CROWD_BLOCK]; /* from mesh to impostor; negative if it can't be one */
    int size[CROWD_BLOCK];   /* from here on, of its impostor */
    int clip[CROWD_BLOCK];
    int pose[CROWD_BLOCK];
    int azimuth[CROWD_BLOCK];
    int elevation[CROWD_BLOCK];
} crowd_glances;

/* How far a point lies within a frustum, or if negative, at least how far outside. */
PLAIT_INLINE float crowd_clearance(const crowd_frusta *list, int view, vector3 point)
{
    float least = INFINITY;
    UNROLL
    for (int side = 0; side < CROWD_PLANES; side++)
        least = plait_min(vector_dot(list->planes[view][side].normal, point) + list->planes[view][side].offset, least);
    return least;
}

/* At cells of bots, or with no height, at a row of the roster. Returns false if none is in view. */
SIMD_DECLARE(bool, crowd_glance, const crowd_outlook *outlook, plait_rect cells, crowd_glances *glances);
