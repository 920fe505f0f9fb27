/* One pixel of each stage that reads images: ambient occlusion, the shadow lookup, accumulation and history. An image's
 * edge stands in for what lies beyond it. At the view's edge that is the same for any split, and elsewhere the margin
 * keeps it from the target. */
#pragma once

#include "renderers/mesh/mesh_pass.h"

#define MESH_OCCLUSION_TAPS 8
#define MESH_OCCLUSION_STRENGTH 2.0f
#define MESH_OCCLUSION_LEAST_SINE 0.1f /* above the surface, so that a curved one does not darken itself */
#define MESH_SMOOTHING_MARGIN 8        /* pixels: two cells for smoothing, one for picking, one for rounding */
#define MESH_NEARLY_OPAQUE 0.9999f     /* blended layers behind this are skipped */
#define MESH_FRESH_SHARE 0.125f        /* of a live frame, beside its history */

PLAIT_INLINE int mesh_clamped_index(plait_rect rect, int pitch, int x, int y)
{
    return clamp_int(y - rect.y, 0, rect.height - 1) * pitch + clamp_int(x - rect.x, 0, rect.width - 1);
}

PLAIT_INLINE vector3 mesh_point_at(const mesh_pass *pass, int x, int y)
{
    x = clamp_int(x, pass->rect.x, pass->rect.x + pass->rect.width - 1);
    y = clamp_int(y, pass->rect.y, pass->rect.y + pass->rect.height - 1);
    return vector_scale(mesh_ray(&pass->lens, (float)x, (float)y),
                        at_most(pass->depth[mesh_pixel_index(pass, x, y)], 1e15f));
}

/* Towards the nearer of two neighbours, which is the likelier to be on the same surface. */
PLAIT_INLINE vector3 mesh_surface_step(const mesh_pass *pass, vector3 point, int x, int y, int step_x, int step_y)
{
    vector3 after = vector_subtract(mesh_point_at(pass, x + step_x, y + step_y), point);
    vector3 before = vector_subtract(point, mesh_point_at(pass, x - step_x, y - step_y));
    int place = step_x ? x - pass->rect.x : y - pass->rect.y;
    int last = (step_x ? pass->rect.width : pass->rect.height) - 1;
    return vector_select((place == 0) | ((place < last) & (vector_dot(after, after) < vector_dot(before, before))),
                         after, before);
}

/* Sums how far nearby points rise above the surface, along a spiral that differs within every 4 x 4 cells. */
PLAIT_INLINE void mesh_occlusion_cell(const mesh_pass *pass, int column, int row)
{
    int x = 2 * column;
    int y = 2 * row;
    float depth = pass->depth[mesh_clamped_index(pass->rect, pass->pitch, x, y)];
    vector3 point = mesh_point_at(pass, x, y);
    vector3 normal = vector_normalize(vector_cross(vector_normalize(mesh_surface_step(pass, point, x, y, 0, 1)),
                                                   vector_normalize(mesh_surface_step(pass, point, x, y, 1, 0))));
    float reach = 3.0f * pass->occlusion_radius * at_most(depth, 1e15f);
    float falloff = 1.0f / (reach * reach * vector_dot(pass->lens.ray_y, pass->lens.ray_y));
    int phase = (row & 3) * 4 + (column & 3) + 5 * pass->sample;
    /* The tangent of half the angle gives a rotation without a sine. */
    float turn = ((float)(phase * 7 & 15) + pass->occlusion_shift) * 0.125f - 1.0f;
    float stride = pass->occlusion_radius / MESH_OCCLUSION_TAPS / (1.0f + turn * turn);
    float across = (1.0f - turn * turn) * stride;
    float down = 2.0f * turn * stride;
    float start =
        ((float)((phase * 3 + (row & 3) + pass->sample) & 15) + pass->occlusion_shift) * (0.75f / 16.0f) + 0.25f;
    /* A tap on the pixel itself differs from it by rounding alone, in any direction. */
    float slack = 1e-6f / falloff + 1e-30f;
    float sum = 0.0f;
    UNROLL
    for (int tap = 0; tap < MESH_OCCLUSION_TAPS; tap++) {
        float steps = start + (float)tap;
        vector3 away = vector_subtract(mesh_point_at(pass, x + (int)(across * steps), y + (int)(down * steps)), point);
        float square = vector_dot(away, away);
        float sine = vector_dot(away, normal) * fast_inverse_root(square + slack);
        sum += at_least(sine - MESH_OCCLUSION_LEAST_SINE, 0.0f) * at_least(1.0f - square * falloff, 0.0f);
        float turned = -0.70710678f * (across + down);
        down = 0.70710678f * (across - down);
        across = turned;
    }
    int index = (row - pass->cells.y) * pass->cell_pitch + column - pass->cells.x;
    pass->cell_depth[index] = depth;
    float open = held_within(1.0f - sum * (MESH_OCCLUSION_STRENGTH / MESH_OCCLUSION_TAPS), 0.0f, 1.0f);
    /* Holding it also makes a number of whatever the first round finds there. */
    float before = held_within(pass->noisy_occlusion[index], 0.0f, 1.0f);
    pass->noisy_occlusion[index] = open * pass->occlusion_weight + before * (1.0f - pass->occlusion_weight);
}

/* The mean of the 4 x 4 cells that hold every spiral, leaving out those at another depth. Unless it
 * `stays_in_row`, it also reads the two cells before a row and the one after, and leaves them out too. */
PLAIT_INLINE void mesh_smoothing_cell(const mesh_pass *pass, int column, int row, bool stays_in_row)
{
    int x = column - pass->cells.x;
    int y = row - pass->cells.y;
    float depth = pass->cell_depth[y * pass->cell_pitch + x];
    float sum = 1e-6f;
    float count = 1e-6f;
    UNROLL
    for (int tap = 0; tap < 16; tap++) {
        int other = x + tap % 4 - 2;
        ptrdiff_t index =
            (ptrdiff_t)clamp_int(y + tap / 4 - 2, 0, pass->cells.height - 1) * pass->cell_pitch + x + (tap % 4 - 2);
        if (stays_in_row)
            index += clamp_int(other, 0, pass->cells.width - 1) - other;
        float value = pass->noisy_occlusion[index];
        bool counts =
            (other >= 0) & (other < pass->cells.width) & (fabsf(pass->cell_depth[index] - depth) < 0.04f * depth);
        sum += counts ? value : 0.0f;
        count += counts ? 1.0f : 0.0f;
    }
    pass->occlusion[y * pass->cell_pitch + x] = sum / count;
}

/* From the pixel's own cell or the next, whichever is nearer in depth. What floats in front of both gets none. */
PLAIT_INLINE float mesh_occlusion_at(const mesh_pass *pass, int x, int y, float depth)
{
    int own = mesh_clamped_index(pass->cells, pass->cell_pitch, x >> 1, y >> 1);
    int next = mesh_clamped_index(pass->cells, pass->cell_pitch, (x + 1) >> 1, (y + 1) >> 1);
    float own_gap = fabsf(pass->cell_depth[own] - depth);
    float next_gap = fabsf(pass->cell_depth[next] - depth);
    float share = held_within(2.0f - plait_min(own_gap, next_gap) / (0.04f * depth), 0.0f, 1.0f);
    int chosen = own + ((next - own) & -(int)(next_gap + 0.01f * depth < own_gap));
    return 1.0f + share * (pass->occlusion[chosen] - 1.0f);
}

/* Bilinear over four comparisons. The point is lifted off its facet by more than the farthest of those can lie below.
 */
PLAIT_INLINE float mesh_sunlight_at(const mesh_shadow *shadow, vector3 point, vector3 facet_normal)
{
    vector3 seen = vector_move(shadow->to_map, vector_add_scaled(point, facet_normal, 1.75f * shadow->texel));
    float scale = 1.0f / (seen.z * MESH_SUBPIXELS);
    float x = held_within(seen.x * scale, 0.0f, (float)shadow->size - 1.01f);
    float y = held_within(seen.y * scale, 0.0f, (float)shadow->size - 1.01f);
    float depth = seen.z - 0.5f * shadow->texel;
    int index = (int)y * shadow->pitch + (int)x;
    float across = x - (float)(int)x;
    float top =
        (shadow->map[index] >= depth ? 1.0f - across : 0.0f) + (shadow->map[index + 1] >= depth ? across : 0.0f);
    index += shadow->pitch;
    float bottom =
        (shadow->map[index] >= depth ? 1.0f - across : 0.0f) + (shadow->map[index + 1] >= depth ? across : 0.0f);
    return top + (y - (float)(int)y) * (bottom - top);
}

/* Puts a fragment behind `sum`, whose linear colour and depth are multiplied by alpha. */
PLAIT_INLINE plait_pixel mesh_blend_behind(plait_pixel sum, mesh_color color, float depth)
{
    float weight = (1.0f - sum.alpha) * color.alpha;
    plait_pixel result = {sum.red + weight * color.rgb.x, sum.green + weight * color.rgb.y,
                          sum.blue + weight * color.rgb.z, sum.alpha + weight, sum.depth + weight * depth};
    return result;
}

/* From such a sum to this sample's share of a layer's pixel. */
PLAIT_INLINE plait_pixel mesh_encode_sample(plait_pixel sum, float weight, bool bright)
{
    float inverse = 1.0f / at_least(sum.alpha, 1e-20f);
    float alpha = sum.alpha * weight;
    vector3 color = mesh_encode_color(vector_scale(vector_make(sum.red, sum.green, sum.blue), inverse), bright);
    plait_pixel pixel = {color.x * alpha, color.y * alpha, color.z * alpha, alpha, sum.depth * inverse};
    return pixel;
}

/* Whether the target holds light above 1. */
PLAIT_INLINE bool mesh_is_bright(const mesh_pass *pass)
{
    return pass->target.format != PLAIT_FORMAT_BYTE;
}

/* The channels of a pixel, in five planes that are `stride` floats apart. */
PLAIT_INLINE plait_pixel mesh_load_planes(const float *planes, ptrdiff_t stride, ptrdiff_t index)
{
    const float *first = planes + index;
    plait_pixel pixel = {first[0], first[stride], first[2 * stride], first[3 * stride], first[4 * stride]};
    return pixel;
}

PLAIT_INLINE void mesh_put_in_planes(float *planes, ptrdiff_t stride, ptrdiff_t index, plait_pixel pixel)
{
    float *first = planes + index;
    first[0] = pixel.red;
    first[stride] = pixel.green;
    first[2 * stride] = pixel.blue;
    first[3 * stride] = pixel.alpha;
    first[4 * stride] = pixel.depth;
}

/* Depth is that of the first sample that hits, which is the pixel's centre if that does: a mean would float. */
PLAIT_INLINE plait_pixel mesh_accumulate(plait_pixel sum, plait_pixel sample)
{
    plait_pixel result = {sum.red + sample.red, sum.green + sample.green, sum.blue + sample.blue,
                          sum.alpha + sample.alpha, sum.alpha > 0.0f ? sum.depth : sample.depth};
    return result;
}

PLAIT_INLINE float mesh_history_channel(const mesh_history *history, int index, int channel, float across, float down)
{
    const uint32_t *words = history->pixels;
    int first = 2 * index + channel / 2;
    int below = first + 2 * history->pitch;
    int shift = channel % 2 * 16;
    float top =
        plait_from_half(words[first] >> shift) * (1.0f - across) + plait_from_half(words[first + 2] >> shift) * across;
    float bottom =
        plait_from_half(words[below] >> shift) * (1.0f - across) + plait_from_half(words[below + 2] >> shift) * across;
    return top + down * (bottom - top);
}

/* Mixes in the history from where the camera's motion says the pixel was, held to the range of its neighbours now, so
 * that what moved or was hidden leaves no trail. Bilinear history blurs, so a moving view keeps less of it. */
PLAIT_INLINE plait_pixel mesh_temporal_pixel(const mesh_pass *pass, int x, int y)
{
    const plait_rect shaded = pass->shaded;
    float low[4] = {MESH_FAR, MESH_FAR, MESH_FAR, MESH_FAR};
    float high[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    float nearest = MESH_FAR;
    UNROLL
    for (int tap = 0; tap < 9; tap++) {
        int other = x + tap % 3 - 1;
        bool counts = (other >= shaded.x) & (other < shaded.x + shaded.width);
        int row = clamp_int(y + tap / 3 - 1, shaded.y, shaded.y + shaded.height - 1);
        plait_pixel pixel =
            mesh_load_planes(pass->color, pass->plane, (ptrdiff_t)mesh_pixel_index(pass, 0, row) + x + (tap % 3 - 1));
        const float channels[4] = {pixel.red, pixel.green, pixel.blue, pixel.alpha};
        nearest = plait_min((counts & (pixel.alpha > 0.0f)) ? pixel.depth : MESH_FAR, nearest);
        UNROLL
        for (int channel = 0; channel < 4; channel++) {
            low[channel] = plait_min(counts ? channels[channel] : MESH_FAR, low[channel]);
            high[channel] = plait_max(counts ? channels[channel] : 0.0f, high[channel]);
        }
    }
    const mesh_history *history = &pass->history;
    vector3 seen =
        vector_move(pass->to_history, vector_scale(vector_make((float)x, (float)y, 1.0f), at_most(nearest, 1e15f)));
    float from_x = seen.x / seen.z - (float)history->rect.x;
    float from_y = seen.y / seen.z - (float)history->rect.y;
    float held_x = held_within(from_x, 0.0f, at_least((float)history->rect.width - 1.001f, 0.0f));
    float held_y = held_within(from_y, 0.0f, at_least((float)history->rect.height - 1.001f, 0.0f));
    bool known = (history->rect.width > 1) & (seen.z > 0.0f) & (fabsf(held_x - from_x) + fabsf(held_y - from_y) < 0.5f);
    float across = held_x - (float)(int)held_x;
    float down = held_y - (float)(int)held_y;
    float kept = known ? 1.0f - MESH_FRESH_SHARE - 0.4f * (across * (1.0f - across) + down * (1.0f - down)) : 0.0f;
    plait_pixel now = mesh_load_planes(pass->color, pass->plane, (ptrdiff_t)mesh_pixel_index(pass, 0, y) + x);
    float mixed[4] = {now.red, now.green, now.blue, now.alpha};
    UNROLL
    for (int channel = 0; channel < 4; channel++) {
        float before = mesh_history_channel(history, (int)held_y * history->pitch + (int)held_x, channel, across, down);
        mixed[channel] += kept * (plait_clamp(before, low[channel], high[channel]) - mixed[channel]);
        mixed[channel] = held_within(mixed[channel], 0.0f, PLAIT_HALF_MAX);
    }
    uint32_t *words =
        pass->next_history.pixels + 2 * ((ptrdiff_t)(y - shaded.y) * pass->next_history.pitch + x - shaded.x);
    words[0] = plait_to_half(mixed[0]) | plait_to_half(mixed[1]) << 16;
    words[1] = plait_to_half(mixed[2]) | plait_to_half(mixed[3]) << 16;
    plait_pixel result = {mixed[0], mixed[1], mixed[2], mixed[3], now.alpha > 0.0f ? now.depth : nearest};
    return result;
}
