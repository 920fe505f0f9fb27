/* Materials and lights: from a point on a surface to the radiance that leaves it. Nothing here knows how the point was
 * found. The BRDF is that of the glTF specification's appendix B. */
#pragma once

#include "base/environment_math.h"
#include "renderers/mesh/mesh_texture.h"

#define MESH_LEAST_ROUGHNESS 0.06f /* below this, the sun's highlight falls between pixels */

typedef struct mesh_surface {
    mesh_color base;
    vector3 emissive;
    vector3 normal; /* of unit length, on the side that is seen */
    float metallic;
    float roughness;
    float occlusion;
} mesh_surface;

typedef struct mesh_tangent {
    vector3 direction;
    float handedness;
} mesh_tangent;

/* Before any map. */
PLAIT_INLINE mesh_surface mesh_surface_of(const mesh_material *material, mesh_color tint, vector3 normal)
{
    mesh_surface surface = {{vector_multiply(vector_load(material->base), tint.rgb), material->base[3] * tint.alpha},
                            vector_load(material->emissive),
                            vector_normalize(normal),
                            material->metallic,
                            material->roughness,
                            1.0f};
    return surface;
}

/* In a loop that is to vectorise, give `kind` as a constant. */
PLAIT_INLINE mesh_surface mesh_apply_map(mesh_surface surface, const mesh_material *material, int kind,
                                         mesh_color texel, mesh_tangent tangent)
{
    if (kind == MESH_MAP_BASE) {
        surface.base.rgb = vector_multiply(surface.base.rgb, mesh_decode_color(texel.rgb));
        surface.base.alpha *= texel.alpha;
    } else if (kind == MESH_MAP_EMISSIVE) {
        surface.emissive = vector_multiply(surface.emissive, mesh_decode_color(texel.rgb));
    } else if (kind == MESH_MAP_METAL_ROUGH) {
        surface.roughness *= texel.rgb.y;
        surface.metallic *= texel.rgb.z;
    } else if (kind == MESH_MAP_OCCLUSION) {
        surface.occlusion = 1.0f + material->occlusion_strength * (texel.rgb.x - 1.0f);
    } else {
        vector3 bent = vector_add_scaled(vector_fill(-1.0f), texel.rgb, 2.0f);
        vector3 up = vector_normalize(vector_cross(surface.normal, tangent.direction));
        vector3 aside =
            vector_add_scaled(vector_scale(vector_cross(up, surface.normal), bent.x), up, bent.y * tangent.handedness);
        surface.normal =
            vector_normalize(vector_add_scaled(vector_scale(surface.normal, bent.z), aside, material->normal_scale));
    }
    return surface;
}

PLAIT_INLINE float mesh_fifth_power(float value)
{
    return value * value * (value * value) * value;
}

PLAIT_INLINE float mesh_alpha_squared(float roughness)
{
    roughness = at_least(roughness, MESH_LEAST_ROUGHNESS);
    return roughness * roughness * (roughness * roughness);
}

/* GGX's density of microfacets is alpha squared, over pi times the square of this. */
PLAIT_INLINE float mesh_spread(vector3 normal, vector3 halfway, float alpha_squared)
{
    float aligned = at_most(vector_dot(normal, halfway), 1.0f);
    return aligned * aligned * (alpha_squared - 1.0f) + 1.0f;
}

/* Twice the cosine, over the share of microfacets that show from there. */
PLAIT_INLINE float mesh_masking(float cosine, float alpha_squared)
{
    return cosine + sqrtf(alpha_squared + (1.0f - alpha_squared) * cosine * cosine);
}

/* The BRDF times the cosine at the light. Both directions are unit vectors away from the surface. */
PLAIT_INLINE vector3 mesh_reflectance(mesh_surface surface, float specular, vector3 to_viewer, vector3 to_light)
{
    const float inverse_pi = 0.31830989f;
    vector3 halfway = vector_normalize(vector_add(to_viewer, to_light));
    float lit = at_least(vector_dot(surface.normal, to_light), 0.0f);
    float seen = at_least(vector_dot(surface.normal, to_viewer), 1e-3f);
    float alpha_squared = mesh_alpha_squared(surface.roughness);
    float spread = mesh_spread(surface.normal, halfway, alpha_squared);
    float masking = mesh_masking(lit, alpha_squared) * mesh_masking(seen, alpha_squared);
    float highlight = alpha_squared * inverse_pi / (spread * spread * masking);
    float grazing = mesh_fifth_power(1.0f - held_within(vector_dot(to_viewer, halfway), 0.0f, 1.0f));
    vector3 dielectric = vector_mix(vector_scale(surface.base.rgb, inverse_pi), vector_fill(highlight),
                                    specular * (0.04f + 0.96f * grazing));
    vector3 metal = vector_scale(vector_mix(surface.base.rgb, vector_fill(1.0f), grazing), highlight);
    return vector_scale(vector_mix(dielectric, metal, surface.metallic), lit);
}

/* What light from all around adds, given its mean radiance over the diffuse and the glossy lobe. The split-sum terms
 * are Karis's fit ("Physically Based Shading on Mobile"). A metal is given back the energy that one bounce loses. */
PLAIT_INLINE vector3 mesh_ambient_light(mesh_surface surface, float specular, vector3 to_viewer, vector3 diffuse,
                                        vector3 glossy)
{
    float smooth = 1.0f - surface.roughness;
    float seen = held_within(vector_dot(surface.normal, to_viewer), 0.0f, 1.0f);
    float rim = plait_min(smooth * smooth, fast_exp2(-9.28f * seen)) * smooth + 0.0425f - 0.0275f * surface.roughness;
    float scale = 1.04f - 0.572f * surface.roughness - 1.04f * rim;
    float bias = at_least(0.022f * surface.roughness - 0.04f + 1.04f * rim, 0.0f);
    vector3 dielectric =
        vector_mix(vector_multiply(surface.base.rgb, diffuse), glossy, specular * (0.04f * scale + bias));
    vector3 once = vector_add_scaled(vector_fill(bias), surface.base.rgb, scale);
    vector3 again = vector_scale(vector_multiply(surface.base.rgb, surface.base.rgb), 1.0f - scale - bias);
    vector3 metal = vector_add(vector_multiply(once, glossy), vector_multiply(again, diffuse));
    return vector_scale(vector_mix(dielectric, metal, surface.metallic), surface.occlusion);
}

PLAIT_INLINE vector3 mesh_environment_light(mesh_surface surface, float specular, vector3 to_viewer,
                                            const plait_environment *environment)
{
    vector3 mirrored =
        vector_subtract(vector_scale(surface.normal, 2.0f * vector_dot(surface.normal, to_viewer)), to_viewer);
    return mesh_ambient_light(surface, specular, to_viewer, environment_diffuse(environment, surface.normal),
                              environment_glossy(environment, mirrored, surface.roughness));
}
