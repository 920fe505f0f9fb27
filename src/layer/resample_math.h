/* Reading a layer between its pixels: for foveation, and for reprojection. */
#pragma once

#include "layer/image.h"

PLAIT_INLINE plait_pixel pixel_mix(plait_pixel from, plait_pixel to, float share)
{
    plait_pixel mixed = {from.red + share * (to.red - from.red), from.green + share * (to.green - from.green),
                         from.blue + share * (to.blue - from.blue), from.alpha + share * (to.alpha - from.alpha),
                         from.depth + share * (to.depth - from.depth)};
    return mixed;
}

/* Depths mix by what their pixels show, so that an empty neighbour's 0 does not pull an edge forward. */
PLAIT_INLINE float depth_weight(plait_pixel pixel)
{
    return pixel.alpha + 1e-3f * (pixel.red + pixel.green + pixel.blue);
}

PLAIT_INLINE plait_pixel weigh_depth(plait_pixel pixel)
{
    pixel.depth *= depth_weight(pixel);
    return pixel;
}

PLAIT_INLINE plait_pixel unweigh_depth(plait_pixel pixel)
{
    pixel.depth /= plait_max(depth_weight(pixel), 1e-20f);
    return pixel;
}

/* The two pixels around a position along one axis of `count`, with the edge repeated beyond it. */
typedef struct pixel_pair {
    int first;
    int second;
    float share;
} pixel_pair;

PLAIT_INLINE pixel_pair pixels_around(float position, int count)
{
    float place = plait_clamp(position - 0.5f, 0.0f, (float)(count - 1));
    pixel_pair pair = {(int)place, min_int((int)place + 1, count - 1), place - (float)(int)place};
    return pair;
}

/* Of the four pixels around a position: left and right above, then below. */
PLAIT_INLINE size_t corner_index(const plait_image *image, pixel_pair columns, pixel_pair rows, int corner)
{
    return plait_pixel_index(image, corner & 1 ? columns.second : columns.first, corner & 2 ? rows.second : rows.first);
}

/* Member by member, so that it vectorises. */
PLAIT_INLINE plait_pixel pixel_select(bool first, plait_pixel a, plait_pixel b)
{
    plait_pixel pixel = {first ? a.red : b.red, first ? a.green : b.green, first ? a.blue : b.blue,
                         first ? a.alpha : b.alpha, first ? a.depth : b.depth};
    return pixel;
}

PLAIT_INLINE plait_pixel farther_pixel(plait_pixel a, plait_pixel b)
{
    return pixel_select(b.depth > a.depth, b, a);
}

PLAIT_INLINE plait_pixel weigh_corner(plait_pixel corner, plait_pixel farthest, float nearest)
{
    return weigh_depth(pixel_select((corner.depth > 0.0f) & (corner.depth < nearest), farthest, corner));
}

/* With its depth weighed. Pixels nearer than `nearest` give way to the farthest of the four. */
PLAIT_INLINE plait_pixel mix_corners(plait_pixel a, plait_pixel b, plait_pixel c, plait_pixel d, float across,
                                     float down, float nearest)
{
    plait_pixel farthest = farther_pixel(farther_pixel(a, b), farther_pixel(c, d));
    return pixel_mix(pixel_mix(weigh_corner(a, farthest, nearest), weigh_corner(b, farthest, nearest), across),
                     pixel_mix(weigh_corner(c, farthest, nearest), weigh_corner(d, farthest, nearest), across), down);
}

/* The image is a whole view. */
PLAIT_INLINE plait_pixel sample_between(const plait_image *image, plait_format format, float x, float y, float nearest)
{
    pixel_pair columns = pixels_around(x, image->rect.width);
    pixel_pair rows = pixels_around(y, image->rect.height);
    plait_pixel corners[4];
    for (int corner = 0; corner < 4; corner++)
        corners[corner] =
            plait_read_pixel(image->color, image->depth, format, corner_index(image, columns, rows, corner));
    return mix_corners(corners[0], corners[1], corners[2], corners[3], columns.share, rows.share, nearest);
}

/* ---- Foveation ---- */

#define SEAM_PIXELS 24.0f

/* A whole view from a smaller picture of it, and a sharper one of a part. */
typedef struct enlarge_task {
    plait_image periphery;
    plait_image inset;
    plait_rect inset_place; /* in the view; empty if there is no inset */
} enlarge_task;

/* How much of the inset shows at a pixel, along one axis. An edge that it shares with the view has no seam. */
PLAIT_INLINE float inset_share(int pixel, int first, int count, int view_count)
{
    float before = first > 0 || pixel < first ? (float)(pixel - first) + 0.5f : SEAM_PIXELS;
    float after = first + count < view_count || count == 0 ? (float)(first + count - pixel) - 0.5f : SEAM_PIXELS;
    return plait_clamp(plait_min(before, after) / SEAM_PIXELS, 0.0f, 1.0f);
}

/* Where a pixel's centre is in a picture of `source_count` pixels that spans `count` from `first`. */
PLAIT_INLINE float source_position(int pixel, int first, int count, int source_count)
{
    return ((float)(pixel - first) + 0.5f) * ((float)source_count / (float)count);
}

PLAIT_INLINE plait_pixel enlarged_pixel(const enlarge_task *task, plait_rect view, plait_format format, int x, int y)
{
    plait_rect place = task->inset_place;
    float share = inset_share(x, place.x, place.width, view.width) * inset_share(y, place.y, place.height, view.height);
    plait_pixel pixel = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    if (share < 1.0f)
        pixel = sample_between(&task->periphery, format, source_position(x, 0, view.width, task->periphery.rect.width),
                               source_position(y, 0, view.height, task->periphery.rect.height), 0.0f);
    if (share > 0.0f)
        pixel = pixel_mix(pixel,
                          sample_between(&task->inset, format,
                                         source_position(x, place.x, place.width, task->inset.rect.width),
                                         source_position(y, place.y, place.height, task->inset.rect.height), 0.0f),
                          share);
    return unweigh_depth(pixel);
}

/* ---- Reprojection ----
 *
 * First each old pixel moves its depth to where it is now, and the nearest stays. Then each new pixel follows that
 * depth back and reads the old picture there. */

#define NO_DEPTH 0x7f7f7f7fu /* what filling memory with one byte can say */
#define NO_DEPTH_BYTE 0x7f
#define SAME_SURFACE 0.9f /* what is nearer than this share of a depth is something in front */
#define GAP_STEPS 6       /* gaps are closed up to twice 2^5 pixels wide */

typedef struct reproject_task {
    plait_image old;
    uint32_t *depths;    /* the bits of a float for each new pixel */
    float forward[3][4]; /* from (x z, y z, z) in the old view's pixels to the same in the new */
    float backward[3][4];
    float near;
} reproject_task;

typedef struct moved_point {
    float x;
    float y;
    float depth;
} moved_point;

PLAIT_INLINE moved_point move_point(const float matrix[3][4], int x, int y, float depth)
{
    float right = ((float)x + 0.5f) * depth;
    float down = ((float)y + 0.5f) * depth;
    float moved_depth = affine_row(matrix[2], right, down, depth);
    float inverse = 1.0f / moved_depth;
    moved_point point = {affine_row(matrix[0], right, down, depth) * inverse,
                         affine_row(matrix[1], right, down, depth) * inverse, moved_depth};
    return point;
}

PLAIT_INLINE void keep_nearest(uint32_t *kept, uint32_t bits)
{
#ifdef __CUDA_ARCH__
    atomicMin(kept, bits);
#else
    uint32_t seen = __atomic_load_n(kept, __ATOMIC_RELAXED);
    /* Two threads meet only where their rows fold onto each other, and then either depth will do. */
    if (bits < seen)
        __atomic_store_n(kept, bits, __ATOMIC_RELAXED);
#endif
}

/* Where an old pixel is now. The depth is 0 if it is empty or out of view. */
PLAIT_INLINE moved_point scattered_point(const reproject_task *task, plait_rect view, plait_format format, int x, int y)
{
    plait_pixel pixel = plait_read_pixel(task->old.color, task->old.depth, format, plait_pixel_index(&task->old, x, y));
    moved_point point = move_point(task->forward, x, y, pixel.depth);
    bool shows = (pixel.depth > 0.0f) & (point.depth >= task->near) & (point.x >= 0.0f) &
                 (point.x < (float)view.width) & (point.y >= 0.0f) & (point.y < (float)view.height);
    point.depth = shows ? point.depth : 0.0f;
    return point;
}

PLAIT_INLINE void scatter_point(const reproject_task *task, plait_rect view, moved_point point)
{
    if (point.depth > 0.0f)
        keep_nearest(&task->depths[(size_t)(int)point.y * (size_t)view.width + (size_t)(int)point.x],
                     plait_float_bits(point.depth));
}

/* The first pixel with a depth in one direction, at doubling distances. */
PLAIT_INLINE uint32_t find_depth(const reproject_task *task, plait_rect view, int *x, int *y, int step_x, int step_y)
{
    for (int step = 0; step < GAP_STEPS; step++) {
        int there_x = *x + step_x * (1 << step);
        int there_y = *y + step_y * (1 << step);
        if (!rect_contains(view, there_x, there_y))
            break;
        uint32_t bits = task->depths[(size_t)there_y * (size_t)view.width + (size_t)there_x];
        if (bits != NO_DEPTH) {
            *x = there_x;
            *y = there_y;
            return bits;
        }
    }
    return NO_DEPTH;
}

PLAIT_INLINE bool is_beyond(const plait_image *old, moved_point point)
{
    return (point.x < 1.0f) | (point.y < 1.0f) | (point.x > (float)old->rect.width - 1.0f) |
           (point.y > (float)old->rect.height - 1.0f);
}

/* For a pixel with no depth near it: the old view's edge if it lies beyond that, and otherwise nothing. */
PLAIT_INLINE moved_point trace_emptiness(const reproject_task *task, int x, int y)
{
    const float very_far = 1e4f;
    moved_point distant = move_point(task->backward, x, y, very_far);
    distant.depth = is_beyond(&task->old, distant) ? distant.depth : 0.0f;
    return distant;
}

/* For a pixel that no depth reached. What has come out from behind something takes after the farther side of the gap,
 * and beyond the old view its edge repeats. Elsewhere there is nothing, and the depth is 0. */
PLAIT_INLINE moved_point trace_gap(const reproject_task *task, plait_rect view, plait_format format, int x, int y)
{
    for (int axis = 0; axis < 2; axis++) {
        int places[2][2] = {{x, y}, {x, y}};
        uint32_t before = find_depth(task, view, &places[0][0], &places[0][1], axis - 1, -axis);
        uint32_t after = find_depth(task, view, &places[1][0], &places[1][1], 1 - axis, axis);
        if (before == NO_DEPTH && after == NO_DEPTH)
            continue;
        bool takes_before = after == NO_DEPTH || (before != NO_DEPTH && before > after);
        float depth = plait_bits_float(takes_before ? before : after);
        moved_point own = move_point(task->backward, x, y, depth);
        if (is_beyond(&task->old, own))
            return own;
        if (before == NO_DEPTH || after == NO_DEPTH)
            continue;
        plait_pixel there = unweigh_depth(sample_between(&task->old, format, own.x, own.y, 0.0f));
        if (there.depth == 0.0f || there.depth > SAME_SURFACE * own.depth)
            return own;
        return takes_before ? move_point(task->backward, places[0][0], places[0][1], depth)
                            : move_point(task->backward, places[1][0], places[1][1], depth);
    }
    return trace_emptiness(task, x, y);
}

PLAIT_INLINE plait_pixel reprojected_pixel(const reproject_task *task, plait_rect view, plait_format format, int x,
                                           int y)
{
    uint32_t bits = task->depths[(size_t)y * (size_t)view.width + (size_t)x];
    moved_point old = bits != NO_DEPTH ? move_point(task->backward, x, y, plait_bits_float(bits))
                                       : trace_gap(task, view, format, x, y);
    plait_pixel pixel = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    if (old.depth > 0.0f)
        pixel = unweigh_depth(sample_between(&task->old, format, old.x, old.y, SAME_SURFACE * old.depth));
    pixel.depth = bits != NO_DEPTH ? plait_bits_float(bits) : pixel.depth;
    return pixel;
}
