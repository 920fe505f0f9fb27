/* The arithmetic of shading a hit. It reads no memory, so that the CPU can run it in vectors. */
#pragma once

#include "renderers/raytrace/raytrace_scatter.h"

/* Only words, which the CPU spreads over lanes. */
typedef struct raytrace_shading {
    mesh_surface surface;
    float specular;
    vector3 to_viewer;
    vector3 to_light; /* a lamp or the sky, if one was sampled */
    float light_density;
    uint32_t seed; /* these two are for paths, to choose a direction */
    uint32_t sample;
    vector3 diffuse; /* these two are for direct light: what comes from all around, over each lobe */
    vector3 glossy;
} raytrace_shading;

typedef struct raytrace_onward {
    vector3 direction;
    vector3 weight;
    float density;
    vector3 ambient;
} raytrace_onward;

/* Each colour is still to be multiplied by the path's weight. */
typedef struct raytrace_response {
    vector3 sun;   /* and by the sun's colour */
    vector3 light; /* and by the sample's radiance */
    raytrace_onward onward;
} raytrace_response;

/* The power heuristic's weight for the first density. */
PLAIT_INLINE float raytrace_balance(float own, float other)
{
    float ratio = other / own;
    return 1.0f / (1.0f + ratio * ratio);
}

PLAIT_INLINE vector3 raytrace_reflectance(const raytrace_shading *at, vector3 to_light)
{
    return mesh_reflectance(at->surface, at->specular, at->to_viewer, to_light);
}

/* In direct light, a mirror's image of a lamp is left to its own ray. */
PLAIT_INLINE vector3 raytrace_respond_to_light(const raytrace_shading *at, bool paths)
{
    vector3 reflected = raytrace_reflectance(at, at->to_light);
    if (paths) {
        float glossy_chance = raytrace_glossy_chance(&at->surface, at->specular, at->to_viewer);
        float density = raytrace_scatter_density(&at->surface, glossy_chance, at->to_viewer, at->to_light);
        return vector_scale(reflected, raytrace_balance(at->light_density, density) / at->light_density);
    }
    float lit = RAYTRACE_INVERSE_PI * at_least(vector_dot(at->surface.normal, at->to_light), 0.0f);
    vector3 matte = vector_scale(at->surface.base.rgb, lit * (1.0f - at->surface.metallic));
    return vector_scale(vector_mix(reflected, matte, raytrace_mirror_share(at->surface.roughness)),
                        1.0f / at->light_density);
}

/* A path scatters at random. Direct light takes the rasteriser's ambient light, but for what a mirror's ray will bring.
 */
PLAIT_INLINE raytrace_onward raytrace_respond_onward(const raytrace_shading *at, bool paths)
{
    const vector3 none = vector_fill(0.0f);
    if (paths) {
        float glossy_chance = raytrace_glossy_chance(&at->surface, at->specular, at->to_viewer);
        vector3 direction =
            raytrace_scatter(&at->surface, glossy_chance, at->to_viewer, raytrace_random_pair(at->seed, at->sample));
        float density = raytrace_scatter_density(&at->surface, glossy_chance, at->to_viewer, direction);
        raytrace_onward scattered = {direction, vector_scale(raytrace_reflectance(at, direction), 1.0f / density),
                                     density, none};
        return scattered;
    }
    float share = raytrace_mirror_share(at->surface.roughness);
    raytrace_onward mirrored = {raytrace_mirrored(at->surface.normal, at->to_viewer),
                                mesh_ambient_light(at->surface, at->specular, at->to_viewer, none, vector_fill(share)),
                                0.0f,
                                mesh_ambient_light(at->surface, at->specular, at->to_viewer, at->diffuse,
                                                   vector_scale(at->glossy, 1.0f - share))};
    return mirrored;
}
