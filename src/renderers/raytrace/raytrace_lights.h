/* Sampling lamps, which are emissive triangles, and the sky, which is the sharpest level of the environment. */
#pragma once

#include "renderers/raytrace/raytrace_pass.h"
#include "renderers/raytrace/raytrace_random.h"

#define RAYTRACE_SKY_SIDE (PLAIT_ENVIRONMENT_SIZE - 1) /* cells, which lie between texels */
#define RAYTRACE_SKY_CELLS (RAYTRACE_SKY_SIDE * RAYTRACE_SKY_SIDE)

typedef struct raytrace_light_sample {
    vector3 radiance;
    vector3 direction; /* of unit length */
    float density;     /* over solid angle */
    vector3 reach;     /* to just before a lamp; for the sky, the direction */
} raytrace_light_sample;

/* The first that is not below `key`, or the last. */
PLAIT_INLINE uint32_t raytrace_search(const uint32_t *sorted, uint32_t count, uint32_t key)
{
    uint32_t first = 0;
    for (; count > 1; count -= count / 2)
        first += sorted[first + count / 2 - 1] < key ? count / 2 : 0;
    return first;
}

PLAIT_INLINE float raytrace_chance_of(const uint32_t *ends, uint32_t index)
{
    return (float)(ends[index] - (index ? ends[index - 1] : 0)) * 0x1p-32f;
}

/* `rest` gets what is left of the random bits, from 0 to 1. */
PLAIT_INLINE uint32_t raytrace_pick(const uint32_t *ends, uint32_t count, uint32_t bits, float *rest)
{
    uint32_t index = raytrace_search(ends, count, bits);
    *rest = plait_clamp((float)(ends[index] - bits) * 0x1p-32f / raytrace_chance_of(ends, index), 0.0f, 1.0f);
    return index;
}

/* How often a lamp is sampled in place of the sky. Direct light takes the sky unshadowed, as the rasteriser does. */
PLAIT_INLINE float raytrace_lamp_share(const raytrace_pass *pass)
{
    return pass->lights.lamp_count == 0 ? 0.0f : pass->paths && pass->lights.sky_ends ? 0.5f : 1.0f;
}

PLAIT_INLINE bool raytrace_samples_lights(const raytrace_pass *pass)
{
    return pass->lights.lamp_count > 0 || (pass->paths && pass->lights.sky_ends);
}

PLAIT_INLINE vector3 raytrace_sky(const plait_lights *lights, vector3 direction)
{
    return lights->environment ? environment_glossy(lights->environment, direction, 0.0f)
                               : vector_load(lights->ambient_color);
}

/* Through a place on the octahedral map, in cells. */
PLAIT_INLINE vector3 raytrace_sky_direction(float x, float y)
{
    return environment_direction(x * (2.0f / RAYTRACE_SKY_SIDE) - 1.0f, y * (2.0f / RAYTRACE_SKY_SIDE) - 1.0f);
}

/* The solid angle of a cell around this direction. */
PLAIT_INLINE float raytrace_sky_cell_angle(vector3 direction)
{
    float sum = vector_dot(vector_abs(direction), vector_fill(1.0f));
    return sum * sum * sum * (4.0f / RAYTRACE_SKY_CELLS);
}

PLAIT_INLINE float raytrace_sky_density(const raytrace_pass *pass, vector3 direction)
{
    if (!pass->lights.sky_ends)
        return 0.0f;
    vector3 flat =
        environment_fold(vector_scale(direction, 1.0f / vector_dot(vector_abs(direction), vector_fill(1.0f))));
    int x = (int)plait_clamp((flat.x + 1.0f) * 0.5f * RAYTRACE_SKY_SIDE, 0.0f, RAYTRACE_SKY_SIDE - 1);
    int y = (int)plait_clamp((flat.z + 1.0f) * 0.5f * RAYTRACE_SKY_SIDE, 0.0f, RAYTRACE_SKY_SIDE - 1);
    return (1.0f - raytrace_lamp_share(pass)) *
           raytrace_chance_of(pass->lights.sky_ends, (uint32_t)(y * RAYTRACE_SKY_SIDE + x)) /
           raytrace_sky_cell_angle(direction);
}

PLAIT_INLINE raytrace_light_sample raytrace_sample_sky(const raytrace_pass *pass, raytrace_pair random)
{
    float across;
    uint32_t cell = raytrace_pick(pass->lights.sky_ends, RAYTRACE_SKY_CELLS, random.first, &across);
    uint32_t row = cell / RAYTRACE_SKY_SIDE;
    vector3 direction =
        raytrace_sky_direction((float)(cell % RAYTRACE_SKY_SIDE) + across, (float)row + ray_fraction(random.second));
    raytrace_light_sample sample = {raytrace_sky(&pass->lights.given, direction), direction,
                                    (1.0f - raytrace_lamp_share(pass)) *
                                        raytrace_chance_of(pass->lights.sky_ends, cell) /
                                        raytrace_sky_cell_angle(direction),
                                    direction};
    return sample;
}

PLAIT_INLINE bool raytrace_sees_front(const ray_place *place)
{
    return (place->facet.side > 0.0f) != ((place->draw->flags & MESH_MIRRORED) != 0);
}

PLAIT_INLINE bool raytrace_shines_this_way(const ray_place *place)
{
    const mesh_material *material = place->draw->material;
    return raytrace_sees_front(place) || (material->double_sided && !material->emits_forward);
}

/* How far off the surface a ray must start or end, so that rounding can't put it on the wrong side. */
PLAIT_INLINE float raytrace_clearance(const raytrace_pass *pass, const ray_place *place, vector3 origin)
{
    const mesh_facet *facet = &place->facet;
    return RAY_SLACK * (pass->reach + vector_most(vector_abs(vector_translation(place->draw->to_world))) +
                        vector_most(vector_abs(origin)) + vector_most(vector_abs(facet->corner)) +
                        vector_most(vector_add(vector_abs(facet->edges[0]), vector_abs(facet->edges[1]))));
}

/* For a place on the lamp of this index. */
PLAIT_INLINE float raytrace_lamp_density(const raytrace_pass *pass, uint32_t index, const ray_place *place)
{
    const mesh_facet *facet = &place->facet;
    vector3 offset = ray_place_offset(place);
    float squared = vector_dot(offset, offset);
    float volume = fabsf(vector_dot(vector_cross(facet->edges[0], facet->edges[1]), facet->corner));
    return 2.0f * raytrace_lamp_share(pass) * raytrace_chance_of(pass->lights.lamp_ends, index) * sqrtf(squared) *
           (squared / volume);
}

/* With which the place would have been sampled; 0 if it is on no lamp. */
PLAIT_INLINE float raytrace_found_density(const raytrace_pass *pass, uint32_t number, const ray_place *place)
{
    uint32_t index = raytrace_search(pass->lights.lamps, pass->lights.lamp_count, number);
    return index < pass->lights.lamp_count && pass->lights.lamps[index] == number
               ? raytrace_lamp_density(pass, index, place)
               : 0.0f;
}

PLAIT_INLINE raytrace_light_sample raytrace_sample_lamp(const raytrace_pass *pass, vector3 point, raytrace_pair random)
{
    const vector3 none = vector_fill(0.0f);
    float rest;
    uint32_t index = raytrace_pick(pass->lights.lamp_ends, pass->lights.lamp_count, random.first, &rest);
    ray_place place = ray_place_of(&pass->scene, pass->lights.lamps[index], point, none, none, none);
    float root = sqrtf(rest);
    float second = root * ray_fraction(random.second);
    const mesh_footprint weights = {second, root - second, 0.0f, 0.0f, 0.0f, 0.0f};
    place.weights = weights;
    const mesh_material *material = place.draw->material;
    vector3 radiance = vector_load(material->emissive);
    if (material->maps[MESH_MAP_EMISSIVE].image != MESH_NONE)
        radiance = vector_multiply(
            radiance,
            mesh_decode_color(mesh_facet_texel(&place.facet, place.draw, MESH_MAP_EMISSIVE, weights, 0.0f).rgb));
    vector3 offset = ray_place_offset(&place);
    raytrace_light_sample sample = {
        vector_scale(radiance, raytrace_shines_this_way(&place) ? ray_place_opacity(&place, point) : 0.0f),
        vector_normalize(offset), raytrace_lamp_density(pass, index, &place),
        vector_add_scaled(offset, place.facet.normal, 2.0f * raytrace_clearance(pass, &place, point))};
    return sample;
}
