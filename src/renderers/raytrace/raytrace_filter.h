/* From a frame's sums to its pixels. A live view that holds still keeps the mean of all its samples. One that moves
 * smooths its new samples within edges, and mixes in the history from where each point was. */
#pragma once

#include "renderers/raytrace/raytrace_pass.h"

#define RAYTRACE_HISTORY_WORDS 6             /* planes: those of a pixel, then how many samples it stands for */
#define RAYTRACE_MOST_STILL_SAMPLES 16384.0f /* then the picture stops changing, so that a viewer can rest */
#define RAYTRACE_MOVING_PATH_FRAMES 12.0f
#define RAYTRACE_MOVING_DIRECT_FRAMES 4.0f
#define RAYTRACE_DEPTH_TOLERANCE 0.02f

typedef enum raytrace_filter {
    RAYTRACE_UNFILTERED,
    RAYTRACE_ACCUMULATED,
    RAYTRACE_MOVING_DIRECT,
    RAYTRACE_MOVING_PATHS,
} raytrace_filter;

/* Premultiplied linear light, and what it is the mean of. */
typedef struct raytrace_mean {
    mesh_color color;
    float depth;
    float samples;
} raytrace_mean;

PLAIT_INLINE raytrace_filter raytrace_filter_of(const raytrace_pass *pass)
{
    return !pass->next_history.pixels ? RAYTRACE_UNFILTERED
           : pass->still              ? RAYTRACE_ACCUMULATED
           : pass->paths              ? RAYTRACE_MOVING_PATHS
                                      : RAYTRACE_MOVING_DIRECT;
}

PLAIT_INLINE mesh_color raytrace_color_in(const float *planes, ptrdiff_t plane, ptrdiff_t index)
{
    mesh_color color = {{planes[index], planes[plane + index], planes[2 * plane + index]}, planes[3 * plane + index]};
    return color;
}

/* a + b * factor */
PLAIT_INLINE mesh_color raytrace_color_add(mesh_color a, mesh_color b, float factor)
{
    mesh_color sum = {vector_add_scaled(a.rgb, b.rgb, factor), a.alpha + b.alpha * factor};
    return sum;
}

PLAIT_INLINE mesh_color raytrace_color_scale(mesh_color a, float factor)
{
    mesh_color scaled = {vector_scale(a.rgb, factor), a.alpha * factor};
    return scaled;
}

/* For limits that are not negative. */
PLAIT_INLINE mesh_color raytrace_color_bound(mesh_color a, mesh_color limit, bool lower)
{
    mesh_color least = {{at_most(a.rgb.x, limit.rgb.x), at_most(a.rgb.y, limit.rgb.y), at_most(a.rgb.z, limit.rgb.z)},
                        at_most(a.alpha, limit.alpha)};
    mesh_color most = {{at_least(a.rgb.x, limit.rgb.x), at_least(a.rgb.y, limit.rgb.y), at_least(a.rgb.z, limit.rgb.z)},
                       at_least(a.alpha, limit.alpha)};
    return lower ? least : most;
}

/* A place outside it counts for no samples. */
PLAIT_INLINE raytrace_mean raytrace_history_at(const mesh_history *history, int x, int y)
{
    const plait_rect rect = history->rect;
    const float *planes = (const float *)history->pixels;
    int plane = history->pitch * rect.height;
    bool inside = (x >= rect.x) & (x < rect.x + rect.width) & (y >= rect.y) & (y < rect.y + rect.height);
    int index = ((y - rect.y) * history->pitch + x - rect.x) & -(int)inside;
    raytrace_mean mean = {
        {{planes[index], planes[index + plane], planes[index + 2 * plane]}, planes[index + 3 * plane]},
        planes[index + 4 * plane],
        planes[index + 5 * plane] * (inside ? 1.0f : 0.0f)};
    return mean;
}

PLAIT_INLINE vector3 raytrace_unpack_guide(float packed)
{
    int bytes = (int)packed;
    return vector_make((float)(bytes & 255), (float)(bytes >> 8 & 255), (float)(bytes >> 16));
}

PLAIT_INLINE float raytrace_guide_distance(const float *guide, ptrdiff_t index, vector3 own)
{
    vector3 apart = vector_subtract(raytrace_unpack_guide(guide[index]), own);
    return vector_dot(apart, apart);
}

/* What a pixel's neighbours hold in this frame, as sums. */
typedef struct raytrace_window {
    mesh_color smooth;
    mesh_color low;
    mesh_color high;
    float nearest; /* among those that touch it */
    float farthest;
} raytrace_window;

/* Paths are smoothed over 5 x 5 pixels of like depth, normal and colour. Direct light has too little noise for that. */
PLAIT_INLINE raytrace_window raytrace_look_around(const raytrace_pass *pass, int x, int y, bool paths)
{
    const int radius = paths ? 2 : 1;
    const plait_rect rect = pass->rect;
    const ptrdiff_t plane = (ptrdiff_t)pass->plane;
    const float *depths = pass->planes + RAYTRACE_DEPTH * plane;
    const float *normals = pass->planes + (paths ? RAYTRACE_NORMAL : 0) * plane;
    const float *albedos = pass->planes + (paths ? RAYTRACE_ALBEDO : 0) * plane;
    const ptrdiff_t center = (ptrdiff_t)(y - pass->top) * pass->pitch - pass->left + x;
    const mesh_color own = raytrace_color_in(pass->planes, plane, center);
    const vector3 normal = raytrace_unpack_guide(normals[center]);
    const vector3 albedo = raytrace_unpack_guide(albedos[center]);
    const float depth_scale = 0.5f / (RAYTRACE_DEPTH_TOLERANCE * depths[center] + 1e-18f);
    raytrace_window window = {own, own, own, RAY_FAR, 0.0f};
    float total = 1.0f;
    UNROLL
    for (int tap = 0; tap < 25; tap++) {
        const int across = tap % 5 - 2;
        const int down = tap / 5 - 2;
        if (across < -radius || across > radius || down < -radius || down > radius)
            continue;
        ptrdiff_t index = (ptrdiff_t)(clamp_int(y + down, rect.y, rect.y + rect.height - 1) - pass->top) * pass->pitch -
                          pass->left + x + across;
        const mesh_color other = raytrace_color_in(pass->planes, plane, index);
        float depth = depths[index];
        window.low = raytrace_color_bound(window.low, other, true);
        window.high = raytrace_color_bound(window.high, other, false);
        if (across * across + down * down <= 2) {
            window.nearest = at_most(depth > 0.0f ? depth : RAY_FAR, window.nearest);
            window.farthest = at_least(depth > 0.0f ? depth : RAY_FAR, window.farthest);
        }
        if (!paths || (across == 0 && down == 0))
            continue;
        float unlike = fabsf(depth - depths[center]) * depth_scale +
                       raytrace_guide_distance(normals, index, normal) * (1.0f / 2048.0f) +
                       raytrace_guide_distance(albedos, index, albedo) * (1.0f / 256.0f);
        float weight = at_least(1.0f - unlike, 0.0f) * (1.0f - 0.1f * (float)(across * across + down * down));
        window.smooth = raytrace_color_add(window.smooth, other, weight);
        total += weight;
    }
    window.smooth = raytrace_color_scale(window.smooth, 1.0f / total);
    return window;
}

/* The second difference at a texel along (x_step, y_step), or nothing at the history's edge. */
PLAIT_INLINE mesh_color raytrace_curvature(const mesh_history *history, int x, int y, int x_step, int y_step)
{
    const raytrace_mean first = raytrace_history_at(history, x - x_step, y - y_step);
    const raytrace_mean last = raytrace_history_at(history, x + x_step, y + y_step);
    mesh_color sum = raytrace_color_add(raytrace_color_add(first.color, last.color, 1.0f),
                                        raytrace_history_at(history, x, y).color, -2.0f);
    return raytrace_color_scale(sum, first.samples * last.samples > 0.0f ? 1.0f : 0.0f);
}

/* Bilinear, over the texels whose depth fits. That blurs a little more in each frame, so the curvature is put back. */
PLAIT_INLINE raytrace_mean raytrace_reproject(const raytrace_pass *pass, int x, int y, float depth,
                                              const raytrace_window *window)
{
    vector3 seen = vector_move(pass->to_history, vector_scale(vector_make((float)x, (float)y, 1.0f), depth));
    float from_x = held_within(seen.x / seen.z + 2.0f, 0.0f, 1e5f);
    float from_y = held_within(seen.y / seen.z + 2.0f, 0.0f, 1e5f);
    float across = from_x - (float)(int)from_x;
    float down = from_y - (float)(int)from_y;
    float nearest = seen.z > 0.0f ? (window->nearest + seen.z - depth) * (1.0f - RAYTRACE_DEPTH_TOLERANCE) : INFINITY;
    float farthest = (window->farthest + seen.z - depth) * (1.0f + RAYTRACE_DEPTH_TOLERANCE);
    raytrace_mean sum = {{{0.0f, 0.0f, 0.0f}, 0.0f}, 0.0f, 0.0f};
    float total = 1e-20f;
    UNROLL
    for (int tap = 0; tap < 4; tap++) {
        const raytrace_mean before =
            raytrace_history_at(&pass->history, (int)from_x - 2 + tap % 2, (int)from_y - 2 + tap / 2);
        float there = before.depth > 0.0f ? before.depth : RAY_FAR;
        bool fits = (there >= nearest) & (there <= farthest) & (before.samples > 0.0f);
        float weight = (tap % 2 ? across : 1.0f - across) * (tap / 2 ? down : 1.0f - down) * (fits ? 1.0f : 0.0f);
        sum.color = raytrace_color_add(sum.color, before.color, weight);
        sum.samples += before.samples * weight;
        total += weight;
    }
    const int column = (int)(from_x + 0.5f) - 2;
    const int row = (int)(from_y + 0.5f) - 2;
    sum.color = raytrace_color_scale(sum.color, 1.0f / total);
    sum.color = raytrace_color_add(sum.color, raytrace_curvature(&pass->history, column, row, 1, 0),
                                   0.5f * total * across * (across - 1.0f));
    sum.color = raytrace_color_add(sum.color, raytrace_curvature(&pass->history, column, row, 0, 1),
                                   0.5f * total * down * (down - 1.0f));
    return sum;
}

/* Writes the next history too. Give `filter` as a constant. */
PLAIT_INLINE plait_pixel raytrace_resolve(const raytrace_pass *pass, int x, int y, raytrace_filter filter)
{
    const float count = (float)pass->sample_count;
    const ptrdiff_t index = (ptrdiff_t)(y - pass->top) * pass->pitch - pass->left + x;
    mesh_color color = raytrace_color_in(pass->planes, (ptrdiff_t)pass->plane, index);
    float depth = (pass->planes + RAYTRACE_DEPTH * pass->plane)[index];
    raytrace_mean before = {{{0.0f, 0.0f, 0.0f}, 0.0f}, 0.0f, 0.0f};
    float added = count;
    if (filter == RAYTRACE_ACCUMULATED) {
        before = raytrace_history_at(&pass->history, x, y);
        depth = (before.samples > 0.0f) & (before.depth > 0.0f) ? before.depth : depth;
        added = before.samples < RAYTRACE_MOST_STILL_SAMPLES ? count : 0.0f;
    } else if (filter != RAYTRACE_UNFILTERED) {
        const raytrace_window window = raytrace_look_around(pass, x, y, filter == RAYTRACE_MOVING_PATHS);
        depth = depth > 0.0f ? depth : window.nearest < RAY_FAR ? window.nearest : 0.0f;
        before = raytrace_reproject(pass, x, y, depth, &window);
        /* Held to the neighbours' range, so that moving shadows and reflections leave no trail. */
        before.color = raytrace_color_bound(
            raytrace_color_bound(before.color, raytrace_color_scale(window.low, 1.0f / count), false),
            raytrace_color_scale(window.high, 1.0f / count), true);
        float most =
            count * (filter == RAYTRACE_MOVING_PATHS ? RAYTRACE_MOVING_PATH_FRAMES : RAYTRACE_MOVING_DIRECT_FRAMES);
        before.samples = at_most(before.samples, most);
        /* The more history there is, the less smoothing is needed. */
        float kept = 0.5f * before.samples / most;
        color = raytrace_color_add(raytrace_color_scale(color, kept), window.smooth, 1.0f - kept);
    }
    float samples = before.samples + added;
    color = raytrace_color_add(raytrace_color_scale(color, added / (count * samples)), before.color,
                               before.samples / samples);
    if (filter != RAYTRACE_UNFILTERED) {
        const mesh_history *next = &pass->next_history;
        ptrdiff_t plane = (ptrdiff_t)next->pitch * next->rect.height;
        float *kept = (float *)next->pixels + (ptrdiff_t)(y - next->rect.y) * next->pitch - next->rect.x + x;
        const float words[RAYTRACE_HISTORY_WORDS] = {
            color.rgb.x, color.rgb.y, color.rgb.z, color.alpha, color.alpha > 0.0f ? depth : 0.0f, samples};
        UNROLL
        for (int word = 0; word < RAYTRACE_HISTORY_WORDS; word++)
            kept[word * plane] = words[word];
    }
    float alpha = at_most(color.alpha, 1.0f);
    vector3 encoded =
        vector_scale(mesh_encode_color(vector_scale(color.rgb, 1.0f / at_least(alpha, 1e-9f)), true), alpha);
    plait_pixel pixel = {encoded.x, encoded.y, encoded.z, alpha, alpha > 0.0f ? depth : 0.0f};
    return pixel;
}
