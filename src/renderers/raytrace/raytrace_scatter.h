/* Choosing the directions in which mesh_reflectance scatters, and what mirrors and glass do. Directions are unit
 * vectors away from the surface. */
#pragma once

#include "renderers/raytrace/raytrace_random.h"

#define RAYTRACE_INVERSE_PI 0.31830989f
/* In direct light, a surface is a mirror up to the first roughness, and not at all from the second on. */
#define RAYTRACE_MIRROR_ROUGHNESS 0.22f
#define RAYTRACE_MATTE_ROUGHNESS 0.3f

typedef struct raytrace_axes {
    vector3 x;
    vector3 y;
    vector3 z;
} raytrace_axes;

/* After Duff and others. */
PLAIT_INLINE raytrace_axes raytrace_axes_around(vector3 z)
{
    float sign = copysignf(1.0f, z.z);
    float a = -1.0f / (sign + z.z);
    float b = z.x * z.y * a;
    raytrace_axes axes = {{1.0f + sign * z.x * z.x * a, sign * b, -sign * z.x}, {b, sign + z.y * z.y * a, -z.y}, z};
    return axes;
}

PLAIT_INLINE vector3 raytrace_from_axes(const raytrace_axes *axes, vector3 local)
{
    return vector_add_scaled(vector_add_scaled(vector_scale(axes->x, local.x), axes->y, local.y), axes->z, local.z);
}

PLAIT_INLINE vector3 raytrace_mirrored(vector3 normal, vector3 to_viewer)
{
    return vector_subtract(vector_scale(normal, 2.0f * vector_dot(normal, to_viewer)), to_viewer);
}

PLAIT_INLINE float raytrace_glass_share(const mesh_material *material, float metallic)
{
    return material->unlit ? 0.0f : plait_clamp(material->transmission * (1.0f - metallic), 0.0f, 1.0f);
}

PLAIT_INLINE float raytrace_mirror_share(float roughness)
{
    return plait_clamp((RAYTRACE_MATTE_ROUGHNESS - roughness) *
                           (1.0f / (RAYTRACE_MATTE_ROUGHNESS - RAYTRACE_MIRROR_ROUGHNESS)),
                       0.0f, 1.0f);
}

/* Whether direct light may need a further ray from it. */
PLAIT_INLINE bool raytrace_may_reflect(const mesh_material *material)
{
    bool smooth =
        material->roughness < RAYTRACE_MATTE_ROUGHNESS || material->maps[MESH_MAP_METAL_ROUGH].image != MESH_NONE;
    return material->alpha_mode == MESH_BLENDED ||
           (!material->unlit &&
            (material->transmission > 0.0f || (smooth && material->specular + material->metallic > 0.0f)));
}

/* How often the glossy lobe is sampled in place of the diffuse one. */
PLAIT_INLINE float raytrace_glossy_chance(const mesh_surface *surface, float specular, vector3 to_viewer)
{
    float grazing = mesh_fifth_power(1.0f - held_within(vector_dot(surface->normal, to_viewer), 0.0f, 1.0f));
    float coat = specular * (0.08f + 0.7f * grazing);
    float body = plait_max(vector_most(surface->base.rgb), 0.01f) * (1.0f - coat);
    return plait_clamp(1.0f - (1.0f - surface->metallic) * body / (body + coat), 0.0f, 1.0f);
}

/* Over solid angle, for raytrace_scatter's directions. */
PLAIT_INLINE float raytrace_scatter_density(const mesh_surface *surface, float glossy_chance, vector3 to_viewer,
                                            vector3 to_light)
{
    float diffuse = (1.0f - glossy_chance) * at_least(vector_dot(surface->normal, to_light), 0.0f);
    float alpha_squared = mesh_alpha_squared(surface->roughness);
    float spread = mesh_spread(surface->normal, vector_normalize(vector_add(to_viewer, to_light)), alpha_squared);
    float masking = mesh_masking(at_least(vector_dot(surface->normal, to_viewer), 1e-3f), alpha_squared);
    return RAYTRACE_INVERSE_PI * (diffuse + glossy_chance * alpha_squared / (2.0f * spread * spread * masking));
}

/* By the cosine, or among the visible microfacets by the spherical caps of Dupuy and Benyoub. */
PLAIT_INLINE vector3 raytrace_scatter(const mesh_surface *surface, float glossy_chance, vector3 to_viewer,
                                      raytrace_pair random)
{
    const raytrace_axes axes = raytrace_axes_around(surface->normal);
    const vector3 around = raytrace_circle(ray_fraction(random.second));
    float chance = ray_fraction(random.first);
    float squared = held_within((chance - glossy_chance) / at_least(1.0f - glossy_chance, 1e-9f), 0.0f, 1.0f);
    vector3 diffuse = vector_make(sqrtf(squared) * around.x, sqrtf(squared) * around.y, sqrtf(1.0f - squared));
    float alpha = sqrtf(mesh_alpha_squared(surface->roughness));
    vector3 seen =
        vector_make(vector_dot(to_viewer, axes.x), vector_dot(to_viewer, axes.y), vector_dot(to_viewer, axes.z));
    vector3 stretched = vector_normalize(vector_make(alpha * seen.x, alpha * seen.y, seen.z));
    float height = 1.0f - chance / at_least(glossy_chance, 1e-9f) * (1.0f + stretched.z);
    vector3 facet = vector_add_scaled(stretched, around, sqrtf(at_least(1.0f - height * height, 0.0f)));
    facet = vector_normalize(vector_make(alpha * facet.x, alpha * facet.y, facet.z + height));
    return raytrace_from_axes(&axes, vector_select(chance < glossy_chance, raytrace_mirrored(facet, seen), diffuse));
}

typedef struct raytrace_refraction {
    float reflected; /* Fresnel's share */
    vector3 direction;
    vector3 tint;
} raytrace_refraction;

PLAIT_INLINE raytrace_refraction raytrace_refract(const mesh_surface *surface, const mesh_material *material,
                                                  bool enters, vector3 to_viewer)
{
    float index = plait_max(material->refraction, 1.0f);
    float ratio = enters || !material->solid ? 1.0f / index : index;
    float outer = at_most(vector_dot(surface->normal, to_viewer), 1.0f);
    float inner = sqrtf(at_least(1.0f - ratio * ratio * (1.0f - outer * outer), 0.0f));
    float across = (ratio * outer - inner) / (ratio * outer + inner);
    float along = (outer - ratio * inner) / (outer + ratio * inner);
    raytrace_refraction result = {0.5f * (across * across + along * along), vector_scale(to_viewer, -1.0f),
                                  vector_select(material->clear, vector_fill(1.0f), surface->base.rgb)};
    if (material->solid)
        result.direction = vector_normalize(
            vector_add_scaled(vector_scale(to_viewer, -ratio), surface->normal, ratio * outer - inner));
    else
        result.reflected *= 2.0f / (1.0f + result.reflected); /* a pane has two faces */
    return result;
}
