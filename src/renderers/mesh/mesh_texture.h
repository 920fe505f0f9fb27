/* Mip-mapped textures. They are filtered in software, so that every kind of device gives the same picture. */
#pragma once

#include "base/geometry.h"
#include "base/srgb_math.h"
#include "formats/mesh_model.h"

#define MESH_MAX_LEVELS 15

typedef struct mesh_texture {
    int width;
    int height;
    int last_level;
    int offsets[MESH_MAX_LEVELS + 1]; /* among the asset's texels; the last level is listed twice */
} mesh_texture;

typedef struct mesh_color {
    vector3 rgb;
    float alpha;
} mesh_color;

/* Texture coordinates, and how they change from one pixel to the next. */
typedef struct mesh_footprint {
    float u;
    float v;
    float u_x;
    float v_x;
    float u_y;
    float v_y;
} mesh_footprint;

/* A map with all that sampling it needs, by value, so that a vector loop keeps it in registers. */
typedef struct mesh_sampler {
    const uint32_t *texels;
    const int *offsets;
    int width;
    int height;
    float last_level;
    float nearest_below; /* this span */
    float sharpness;     /* scales the span */
    int wrap_u;
    int wrap_v;
    vector3 to_u;
    vector3 to_v;
} mesh_sampler;

PLAIT_INLINE mesh_sampler mesh_sampler_for(const mesh_map *map, const mesh_texture *textures, const uint32_t *texels,
                                           float sharpness)
{
    const mesh_texture *texture = &textures[map->image];
    mesh_sampler sampler = {texels,
                            texture->offsets,
                            texture->width,
                            texture->height,
                            (float)texture->last_level,
                            map->nearest ? 1.0f : -1.0f,
                            sharpness,
                            (int)map->wrap[0],
                            (int)map->wrap[1],
                            vector_load(map->transform[0]),
                            vector_load(map->transform[1])};
    return sampler;
}

PLAIT_INLINE vector3 mesh_encode_color(vector3 linear, bool bright)
{
    return vector_make(fast_srgb_encode(linear.x, bright), fast_srgb_encode(linear.y, bright),
                       fast_srgb_encode(linear.z, bright));
}

PLAIT_INLINE vector3 mesh_decode_color(vector3 encoded)
{
    return vector_make(fast_srgb_decode_to_white(encoded.x), fast_srgb_decode_to_white(encoded.y),
                       fast_srgb_decode_to_white(encoded.z));
}

/* To 0 to 1, whatever comes in. Arithmetic picks the mode, because gcc does not vectorise a uniform choice. */
PLAIT_INLINE float mesh_wrap_coordinate(float coordinate, int wrap)
{
    float mirrors = (float)(wrap == MESH_MIRROR);
    float period = (float)(wrap == MESH_REPEAT) + 2.0f * mirrors;
    float within = coordinate - period * floorf(coordinate * (1.0f - 0.5f * mirrors));
    return held_within(within - 2.0f * mirrors * at_least(within - 1.0f, 0.0f), 0.0f, 1.0f);
}

/* Two neighbouring texels along an axis, and the second's share in 256ths. */
typedef struct mesh_texel_pair {
    int first;
    int second;
    uint32_t share;
} mesh_texel_pair;

/* The second texel, in 256ths. */
PLAIT_INLINE int mesh_pair_place(float coordinate, int size)
{
    return (int)(coordinate * (float)(size * 256) + 128.5f);
}

PLAIT_INLINE mesh_texel_pair mesh_pair_at(float coordinate, int size, int wrap, bool nearest)
{
    int place = mesh_pair_place(coordinate, size);
    int around = (size - 1) & -(int)(wrap == MESH_REPEAT);
    int second = place >> 8;
    int share = place & 255;
    mesh_texel_pair pair = {second > 0 ? second - 1 : around, second < size ? second : size - 1 - around,
                            (uint32_t)(nearest ? (share & 128) * 2 : share)};
    return pair;
}

/* Two channels at a time, in the halves of a word. */
PLAIT_INLINE uint32_t mesh_mix_halves(uint32_t a, uint32_t b, uint32_t share)
{
    return ((a << 8) + (b - a) * share + 0x00800080u) >> 8 & 0x00ff00ffu;
}

typedef struct mesh_halves {
    uint32_t red_blue;
    uint32_t green_alpha;
} mesh_halves;

PLAIT_INLINE mesh_halves mesh_split_texel(uint32_t texel)
{
    mesh_halves halves = {texel & 0x00ff00ffu, texel >> 8 & 0x00ff00ffu};
    return halves;
}

PLAIT_INLINE mesh_halves mesh_mix_texels(mesh_halves a, mesh_halves b, uint32_t share)
{
    mesh_halves mixed = {mesh_mix_halves(a.red_blue, b.red_blue, share),
                         mesh_mix_halves(a.green_alpha, b.green_alpha, share)};
    return mixed;
}

PLAIT_INLINE mesh_halves mesh_sample_level(mesh_sampler sampler, int level, float u, float v, bool nearest)
{
    int width = max_int(sampler.width >> level, 1);
    mesh_texel_pair x = mesh_pair_at(u, width, sampler.wrap_u, nearest);
    mesh_texel_pair y = mesh_pair_at(v, max_int(sampler.height >> level, 1), sampler.wrap_v, nearest);
    int top = sampler.offsets[level] + y.first * width;
    int bottom = sampler.offsets[level] + y.second * width;
    const uint32_t *texels = sampler.texels;
    return mesh_mix_texels(
        mesh_mix_texels(mesh_split_texel(texels[top + x.first]), mesh_split_texel(texels[top + x.second]), x.share),
        mesh_mix_texels(mesh_split_texel(texels[bottom + x.first]), mesh_split_texel(texels[bottom + x.second]),
                        x.share),
        y.share);
}

PLAIT_INLINE float mesh_squared_step(mesh_sampler sampler, float u, float v)
{
    float across = (sampler.to_u.x * u + sampler.to_u.y * v) * (float)sampler.width;
    float down = (sampler.to_v.x * u + sampler.to_v.y * v) * (float)sampler.height;
    return across * across + down * down;
}

/* The square of the texels that a pixel spans. It is at most 1 where the texture is magnified. */
PLAIT_INLINE float mesh_sample_span(mesh_sampler sampler, mesh_footprint at)
{
    return sampler.sharpness *
           at_least(mesh_squared_step(sampler, at.u_x, at.v_x), mesh_squared_step(sampler, at.u_y, at.v_y));
}

/* Across and down the texture, from 0 to 1, and the span. */
PLAIT_INLINE vector3 mesh_sample_place(mesh_sampler sampler, mesh_footprint at)
{
    vector3 place = vector_make(at.u, at.v, 1.0f);
    return vector_make(mesh_wrap_coordinate(vector_dot(sampler.to_u, place), sampler.wrap_u),
                       mesh_wrap_coordinate(vector_dot(sampler.to_v, place), sampler.wrap_v),
                       mesh_sample_span(sampler, at));
}

PLAIT_INLINE mesh_color mesh_texel_color(mesh_halves texel)
{
    mesh_color color = {vector_make(plait_from_byte(texel.red_blue), plait_from_byte(texel.green_alpha),
                                    plait_from_byte(texel.red_blue >> 16)),
                        plait_from_byte(texel.green_alpha >> 16)};
    return color;
}

/* In 256ths. */
PLAIT_INLINE int mesh_level_for(mesh_sampler sampler, float span)
{
    return (int)(held_within(0.5f * fast_log2(held_within(span, 1.0f, 1e12f)), 0.0f, sampler.last_level) * 256.0f);
}

PLAIT_INLINE mesh_color mesh_sample_at(mesh_sampler sampler, vector3 place)
{
    int level = mesh_level_for(sampler, place.z);
    return mesh_texel_color(
        mesh_mix_texels(mesh_sample_level(sampler, level >> 8, place.x, place.y, place.z < sampler.nearest_below),
                        mesh_sample_level(sampler, (level >> 8) + 1, place.x, place.y, false), (uint32_t)level & 255u));
}

/* Trilinear, and as it is stored: sRGB is not decoded. */
PLAIT_INLINE mesh_color mesh_sample(mesh_sampler sampler, mesh_footprint at)
{
    return mesh_sample_at(sampler, mesh_sample_place(sampler, at));
}
