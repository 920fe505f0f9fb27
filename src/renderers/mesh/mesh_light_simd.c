/* Materials and lights for a batch. What a material or the scene lacks costs no loop. */
#include "renderers/mesh/mesh_gather_loops.h"

#include "renderers/mesh/mesh_batch.h"
#include "renderers/mesh/mesh_screen.h"

PLAIT_INLINE mesh_surface get_surface(const mesh_batch *batch, int index)
{
    return (mesh_surface){mesh_get_color(batch->color, index),
                          mesh_get_vector(batch->emissive, index),
                          mesh_get_vector(batch->normal, index),
                          batch->metallic[index],
                          batch->roughness[index],
                          batch->occlusion[index]};
}

PLAIT_INLINE void put_surface(mesh_batch *batch, int index, mesh_surface surface)
{
    mesh_put_vector(batch->color, index, surface.base.rgb);
    batch->color[3][index] = surface.base.alpha;
    mesh_put_vector(batch->emissive, index, surface.emissive);
    mesh_put_vector(batch->normal, index, surface.normal);
    batch->metallic[index] = surface.metallic;
    batch->roughness[index] = surface.roughness;
    batch->occlusion[index] = surface.occlusion;
}

PLAIT_INLINE void apply_map(const mesh_pass *pass, mesh_batch *batch, const mesh_material *material, int kind,
                            int count)
{
    if (material->maps[kind].image == MESH_NONE)
        return;
    mesh_lane_array texels[4];
    SIMD_NAME(mesh_sample_batch)(pass, batch, &batch->draw->material->maps[kind], count, texels);
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        mesh_tangent tangent = {mesh_get_vector(batch->tangent, index), batch->tangent[3][index]};
        put_surface(batch, index,
                    mesh_apply_map(get_surface(batch, index), material, kind, mesh_get_color(texels, index), tangent));
    }
}

static void light(const mesh_pass *shared, mesh_batch *restrict batch, float specular, int count)
{
    const mesh_pass pass = *shared;
    mesh_lane_array to_viewer[3];
    mesh_lane_array sunlight;
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        mesh_put_vector(
            to_viewer, index,
            vector_scale(vector_normalize(mesh_ray(&pass.lens, (float)batch->x[index], (float)batch->y[index])),
                         -1.0f));
        sunlight[index] = 1.0f;
    }
    if (pass.occlusion) {
        VECTOR_LOOP
        for (int index = 0; index < count; index++)
            batch->occlusion[index] *= mesh_occlusion_at(&pass, batch->x[index], batch->y[index], batch->depth[index]);
    }
    const vector3 to_sun = vector_load(pass.lights.sun_direction);
    int facing = 0;
    for (int index = 0; index < count; index++)
        facing |= vector_dot(mesh_get_vector(batch->normal, index), to_sun) > 0.0f;
    if (facing && pass.shadow.map) {
        facing = 0;
        VECTOR_LOOP
        for (int index = 0; index < count; index++) {
            vector3 point =
                vector_scale(mesh_ray(&pass.lens, (float)batch->x[index], (float)batch->y[index]), batch->depth[index]);
            sunlight[index] = mesh_sunlight_at(&pass.shadow, point, mesh_get_vector(batch->facet_normal, index));
            facing |= sunlight[index] > 0.0f;
        }
    }
    if (facing) {
        VECTOR_LOOP
        for (int index = 0; index < count; index++) {
            mesh_surface surface = get_surface(batch, index);
            vector3 lit =
                vector_multiply(mesh_reflectance(surface, specular, mesh_get_vector(to_viewer, index), to_sun),
                                vector_load(pass.lights.sun_color));
            mesh_put_vector(batch->emissive, index, vector_add_scaled(surface.emissive, lit, sunlight[index]));
        }
    }
    if (pass.lights.environment) {
        VECTOR_LOOP
        for (int index = 0; index < count; index++) {
            mesh_surface surface = get_surface(batch, index);
            mesh_put_vector(batch->color, index,
                            vector_add(surface.emissive,
                                       mesh_environment_light(surface, specular, mesh_get_vector(to_viewer, index),
                                                              pass.lights.environment)));
        }
        return;
    }
    const vector3 ambient = vector_load(pass.lights.ambient_color);
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        mesh_surface surface = get_surface(batch, index);
        mesh_put_vector(
            batch->color, index,
            vector_add(surface.emissive,
                       mesh_ambient_light(surface, specular, mesh_get_vector(to_viewer, index), ambient, ambient)));
    }
}

/* `tinted` here, and `bright` below, must be constants. */
PLAIT_INLINE void start_surfaces(mesh_batch *restrict batch, const mesh_material *material, bool tinted, int count)
{
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        mesh_color tint = tinted ? mesh_get_color(batch->color, index) : (mesh_color){vector_fill(1.0f), 1.0f};
        put_surface(batch, index, mesh_surface_of(material, tint, mesh_get_vector(batch->normal, index)));
    }
}

PLAIT_INLINE void encode_colors(mesh_batch *restrict batch, bool bright, int count)
{
    VECTOR_LOOP
    for (int index = 0; index < count; index++)
        mesh_put_vector(batch->color, index, mesh_encode_color(mesh_get_vector(batch->color, index), bright));
}

void SIMD_NAME(mesh_light_batch)(const mesh_pass *pass, mesh_batch *batch, bool encodes)
{
    const mesh_material material = *batch->draw->material;
    const mesh_map *base = &material.maps[MESH_MAP_BASE];
    bool tinted = batch->draw->flags & MESH_HAS_COLORS;
    int count = (batch->count + MESH_ROW_ALIGNMENT - 1) & -MESH_ROW_ALIGNMENT;
    /* Scans and baked light: the texel is the pixel. */
    if (encodes && material.unlit && !tinted && base->image != MESH_NONE && material.base[0] == 1.0f &&
        material.base[1] == 1.0f && material.base[2] == 1.0f) {
        SIMD_NAME(mesh_sample_batch)(pass, batch, base, count, batch->color);
        return;
    }
    if (tinted)
        start_surfaces(batch, &material, true, count);
    else
        start_surfaces(batch, &material, false, count);
    apply_map(pass, batch, &material, MESH_MAP_BASE, count);
    apply_map(pass, batch, &material, MESH_MAP_EMISSIVE, count);
    apply_map(pass, batch, &material, MESH_MAP_METAL_ROUGH, count);
    apply_map(pass, batch, &material, MESH_MAP_OCCLUSION, count);
    apply_map(pass, batch, &material, MESH_MAP_NORMAL, count);
    if (!material.unlit)
        light(pass, batch, material.specular, count);
    if (encodes && mesh_is_bright(pass))
        encode_colors(batch, true, count);
    else if (encodes)
        encode_colors(batch, false, count);
}
