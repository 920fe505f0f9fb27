/* What happens to one path at one hit, in either mode: it arrives, chooses a light, gets the surface's response, and
 * leaves. Give `first` and `paths` as constants. */
#pragma once

#include "renderers/raytrace/raytrace_lights.h"
#include "renderers/raytrace/raytrace_path.h"
#include "renderers/raytrace/raytrace_respond.h"

#define RAYTRACE_SURE_BOUNCES 2  /* Russian roulette starts after these */
#define RAYTRACE_FAINTEST 0.002f /* direct light follows no ray of less weight */

typedef struct raytrace_vertex {
    raytrace_shading shading;
    raytrace_path path;
    const mesh_material *material;
    uint32_t slot; /* in the queue that it came from */
    uint32_t pixel;
    vector3 point;
    vector3 facing; /* the triangle's own normal, on the viewer's side */
    float clearance;
    float opacity;
    bool enters;
    bool to_lamp;
    vector3 radiance; /* of the light that it chose */
    vector3 reach;
} raytrace_vertex;

/* Three values from 0 to 1, as bytes. */
PLAIT_INLINE float raytrace_pack_guide(vector3 value)
{
    return (float)(int)(plait_to_byte(value.x) | plait_to_byte(value.y) << 8 | plait_to_byte(value.z) << 16);
}

PLAIT_INLINE void raytrace_note_first_hit(const raytrace_pass *pass, const raytrace_vertex *at, vector3 from_eye)
{
    const mesh_surface *surface = &at->shading.surface;
    float *planes = pass->planes + at->pixel;
    if (planes[RAYTRACE_DEPTH * pass->plane] > 0.0f)
        return;
    planes[RAYTRACE_DEPTH * pass->plane] =
        plait_max(vector_dot(from_eye, vector_load(pass->lens.to_screen[2])), pass->lens.near);
    if (pass->plane_count < RAYTRACE_GUIDED_PLANES)
        return;
    planes[RAYTRACE_NORMAL * pass->plane] =
        raytrace_pack_guide(vector_add_scaled(vector_fill(0.5f), surface->normal, 0.5f));
    planes[RAYTRACE_ALBEDO * pass->plane] =
        raytrace_pack_guide(mesh_encode_color(vector_add(surface->base.rgb, surface->emissive), false));
}

/* Adds what the surface covers and emits. */
PLAIT_INLINE void raytrace_add_surface(const raytrace_pass *pass, const raytrace_vertex *at, const ray_place *place,
                                       uint32_t number)
{
    const raytrace_path *path = &at->path;
    const mesh_surface *surface = &at->shading.surface;
    if (path->covers)
        ray_add_to(&pass->planes[RAYTRACE_ALPHA * pass->plane + at->pixel],
                   path->weight.x *
                       (raytrace_glass_share(at->material, surface->metallic) > 0.0f ? 1.0f : at->opacity));
    vector3 light = vector_select(at->material->unlit, surface->base.rgb, surface->emissive);
    if (!(vector_most(light) > 0.0f) || !(at->material->unlit || path->covers || raytrace_shines_this_way(place)))
        return;
    float share =
        path->density > 0.0f ? raytrace_balance(path->density, raytrace_found_density(pass, number, place)) : 1.0f;
    raytrace_add_light(pass, at->pixel, vector_multiply(path->weight, vector_scale(light, share * at->opacity)));
}

/* For a vertex that has its path. `direction` is of unit length but in a first ray, which is from the eye. Returns
 * whether there is more to do. */
PLAIT_INLINE bool raytrace_arrive(const raytrace_pass *pass, raytrace_vertex *at, vector3 origin, vector3 direction,
                                  ray_hit hit, bool first, bool paths)
{
    raytrace_path *path = &at->path;
    at->pixel = raytrace_pixel_index(pass, path->x, path->y);
    if (hit.number == RAY_NO_HIT) {
        if (first || path->covers)
            return false;
        float share =
            path->density > 0.0f ? raytrace_balance(path->density, raytrace_sky_density(pass, direction)) : 1.0f;
        raytrace_add_light(
            pass, at->pixel,
            vector_multiply(path->weight, vector_scale(raytrace_sky(&pass->lights.given, direction), share)));
        return false;
    }
    vector3 across = pass->lens.ray_x;
    vector3 down = pass->lens.ray_y;
    if (!first && ray_draw_of(&pass->scene, hit.number)->flags >> MESH_FIRST_MAP_BIT) {
        /* Textures are filtered as if the path were straight. */
        const raytrace_axes axes = raytrace_axes_around(direction);
        float spread = vector_length(across) * plait_min(1.0f + path->travelled / hit.distance, 1e6f);
        across = vector_scale(axes.x, spread);
        down = vector_scale(axes.y, spread);
    }
    const ray_place place = ray_place_of(&pass->scene, hit.number, origin, direction, across, down);
    vector3 offset = ray_place_offset(&place);
    raytrace_shading *shading = &at->shading;
    path->travelled += first ? vector_length(offset) : hit.distance;
    at->material = place.draw->material;
    at->point = vector_add(origin, offset);
    at->facing = place.facet.normal;
    at->clearance = raytrace_clearance(pass, &place, origin);
    at->enters = raytrace_sees_front(&place);
    shading->surface = mesh_surface_in(&place.facet, place.draw, hit.number, false, place.weights, pass->sharpness);
    shading->specular = at->material->specular;
    shading->to_viewer = vector_scale(first ? vector_normalize(direction) : direction, -1.0f);
    /* An interpolated normal may face away from the viewer, where no lobe can be sampled. */
    float seen = vector_dot(shading->surface.normal, shading->to_viewer);
    if (seen < 2e-3f)
        shading->surface.normal =
            vector_normalize(vector_add_scaled(shading->surface.normal, shading->to_viewer, 2e-3f - seen));
    at->opacity =
        !paths && place.draw->flags & MESH_IS_BLENDED ? plait_clamp(shading->surface.base.alpha, 0.0f, 1.0f) : 1.0f;
    if (first)
        raytrace_note_first_hit(pass, at, offset);
    raytrace_add_surface(pass, at, &place, hit.number);
    return at->material->unlit ? at->opacity < 1.0f : path->bounce <= pass->bounces;
}

/* At a place in a rectangle of packets. `hits` is read unless the rasteriser has found them. */
PLAIT_INLINE bool raytrace_arrive_first(const raytrace_pass *pass, raytrace_vertex *at, const raytrace_wave *wave,
                                        plait_rect packets, uint32_t slot, const ray_hit *hits, bool paths)
{
    int x;
    int y;
    raytrace_packet_pixel(packets, slot, &x, &y);
    const ray_query none = {{0.0f, 0.0f, 0.0f}, 0.0f, {1.0f, 1.0f, 1.0f}, 0};
    if (pass->sunny)
        wave->sunlight.rays[slot] = none;
    if (!rect_contains(pass->rect, x, y))
        return false;
    const ray_hit hit = {0.0f, pass->triangles ? pass->triangles[raytrace_pixel_index(pass, x, y)] : hits[slot].number};
    at->slot = slot;
    at->path = raytrace_first_path(pass, x, y);
    return raytrace_arrive(pass, at, pass->lens.eye, mesh_ray(&pass->lens, (float)x, (float)y), hit, true, paths);
}

PLAIT_INLINE bool raytrace_arrive_later(const raytrace_pass *pass, raytrace_vertex *at, const raytrace_paths *queue,
                                        uint32_t slot, const ray_hit *hits, bool paths)
{
    const ray_query given = queue->rays[slot];
    at->slot = slot;
    at->path = queue->paths[slot];
    return raytrace_arrive(pass, at, given.origin, given.direction, hits[slot], false, paths);
}

/* Takes one sample of the lamps or the sky, and fills in the rest of the shading. */
PLAIT_INLINE void raytrace_choose_light(const raytrace_pass *pass, raytrace_vertex *at, raytrace_pair random,
                                        bool paths)
{
    const plait_lights *lights = &pass->lights.given;
    raytrace_shading *shading = &at->shading;
    shading->seed = paths ? raytrace_seed(&at->path, RAYTRACE_FOR_DIRECTION) : 0;
    shading->sample = at->path.sample;
    shading->diffuse = shading->glossy = vector_load(lights->ambient_color);
    if (!paths && lights->environment) {
        vector3 normal = shading->surface.normal;
        shading->diffuse = environment_diffuse(lights->environment, normal);
        shading->glossy = environment_glossy(lights->environment, raytrace_mirrored(normal, shading->to_viewer),
                                             shading->surface.roughness);
    }
    raytrace_light_sample sample = {{0.0f, 0.0f, 0.0f}, at->facing, 1.0f, at->facing};
    at->to_lamp = false;
    if (raytrace_samples_lights(pass)) {
        float lamp_share = raytrace_lamp_share(pass);
        at->to_lamp = ray_fraction(random.second) < lamp_share;
        random.second <<= lamp_share < 1.0f && lamp_share > 0.0f;
        sample = at->to_lamp
                     ? raytrace_sample_lamp(pass, vector_add_scaled(at->point, at->facing, at->clearance), random)
                     : raytrace_sample_sky(pass, random);
    }
    shading->to_light = sample.direction;
    shading->light_density = sample.density;
    at->radiance = sample.radiance;
    at->reach = sample.reach;
}

PLAIT_INLINE uint32_t raytrace_claim(uint32_t *count)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(count, 1u);
#else
    return (*count)++;
#endif
}

PLAIT_INLINE void raytrace_ask_shadow(const raytrace_vertex *at, const raytrace_shadows *queue, vector3 direction,
                                      float far, uint32_t traits, vector3 light)
{
    if (!raytrace_counts(light) || vector_dot(direction, at->facing) <= 0.0f)
        return;
    uint32_t slot = queue->count ? raytrace_claim(queue->count) : at->slot;
    const ray_query shadow = {vector_add_scaled(at->point, at->facing, at->clearance), far, direction, traits};
    const ray_gift gift = {light, at->pixel};
    queue->rays[slot] = shadow;
    queue->gifts[slot] = gift;
}

/* No ray can find the sun, so its light goes straight through glass, or there would be none behind a window. */
PLAIT_INLINE void raytrace_ask_shadows(const raytrace_pass *pass, const raytrace_wave *wave, const raytrace_vertex *at,
                                       const raytrace_response *response, vector3 weight)
{
    const plait_lights *lights = &pass->lights.given;
    if (pass->sunny)
        raytrace_ask_shadow(at, &wave->sunlight, vector_load(lights->sun_direction), RAY_FAR,
                            RAY_GLASS | raytrace_dither(pass, &at->path, 1),
                            vector_multiply(vector_multiply(weight, response->sun), vector_load(lights->sun_color)));
    if (raytrace_samples_lights(pass))
        raytrace_ask_shadow(at, &wave->shadows, at->reach, at->to_lamp ? 1.0f : RAY_FAR,
                            pass->paths ? raytrace_dither(pass, &at->path, 2) : RAY_GLASS,
                            vector_multiply(vector_multiply(weight, response->light), at->radiance));
}

PLAIT_INLINE void raytrace_go_on(const raytrace_pass *pass, const raytrace_wave *wave, const raytrace_vertex *at,
                                 raytrace_path path, vector3 direction)
{
    const ray_query next = {
        vector_add_scaled(at->point, at->facing, copysignf(at->clearance, vector_dot(direction, at->facing))), RAY_FAR,
        direction, (path.covers ? RAY_ONE_SIDED : 0) | raytrace_dither(pass, &path, 0)};
    uint32_t slot = raytrace_claim(wave->next.count);
    path.bounce++;
    wave->next.rays[slot] = next;
    wave->next.paths[slot] = path;
}

PLAIT_INLINE void raytrace_leave_path(const raytrace_pass *pass, const raytrace_wave *wave, const raytrace_vertex *at,
                                      const raytrace_response *response)
{
    const raytrace_shading *shading = &at->shading;
    raytrace_path path = at->path;
    raytrace_onward onward = response->onward;
    float glass = raytrace_glass_share(at->material, shading->surface.metallic);
    float chance = glass > 0.0f
                       ? ray_fraction(raytrace_random_pair(raytrace_seed(&path, RAYTRACE_FOR_GLASS), path.sample).first)
                       : 1.0f;
    if (chance < glass) {
        const raytrace_refraction bent =
            raytrace_refract(&shading->surface, at->material, at->enters, shading->to_viewer);
        bool reflects = chance < glass * bent.reflected;
        onward.direction =
            vector_select(reflects, raytrace_mirrored(shading->surface.normal, shading->to_viewer), bent.direction);
        onward.weight = vector_select(reflects, vector_fill(1.0f), bent.tint);
        onward.density = 0.0f;
    } else {
        raytrace_ask_shadows(pass, wave, at, response, path.weight);
        if (vector_dot(onward.direction, at->facing) <= 0.0f)
            return;
    }
    path.weight = vector_multiply(path.weight, onward.weight);
    path.density = onward.density;
    path.covers = false;
    if (path.bounce >= RAYTRACE_SURE_BOUNCES) {
        float survival = plait_min(vector_most(path.weight), 1.0f);
        if (ray_fraction(raytrace_random_bits(&path, RAYTRACE_FOR_ROULETTE)) >= survival)
            return;
        path.weight = vector_scale(path.weight, 1.0f / survival);
    }
    if (raytrace_counts(path.weight))
        raytrace_go_on(pass, wave, at, path, onward.direction);
}

/* Direct light sends a ray for a mirror, and one through glass or a blended surface. After it has branched once, a path
 * takes only the second where it could take both, and a mirror that gets no ray shows the sky. */
PLAIT_INLINE void raytrace_leave_directly(const raytrace_pass *pass, const raytrace_wave *wave,
                                          const raytrace_vertex *at, const raytrace_response *response)
{
    const raytrace_shading *shading = &at->shading;
    raytrace_path through = at->path;
    raytrace_path mirror = at->path;
    vector3 onward = vector_scale(shading->to_viewer, -1.0f);
    vector3 weight = vector_scale(at->path.weight, at->material->unlit ? 0.0f : at->opacity);
    through.weight = vector_scale(at->path.weight, 1.0f - at->opacity);
    mirror.weight = vector_fill(0.0f);
    mirror.covers = false;
    float glass = raytrace_glass_share(at->material, shading->surface.metallic);
    if (glass > 0.0f) {
        const raytrace_refraction bent =
            raytrace_refract(&shading->surface, at->material, at->enters, shading->to_viewer);
        onward = bent.direction;
        through.covers = false;
        through.weight =
            vector_add_scaled(through.weight, vector_multiply(weight, bent.tint), glass * (1.0f - bent.reflected));
        mirror.weight = vector_scale(weight, glass * bent.reflected);
        weight = vector_scale(weight, 1.0f - glass);
    }
    raytrace_ask_shadows(pass, wave, at, response, weight);
    vector3 light = vector_multiply(weight, response->onward.ambient);
    mirror.weight = vector_add(mirror.weight, vector_multiply(weight, response->onward.weight));
    bool last = at->path.bounce == pass->bounces;
    bool passes = !last && vector_most(through.weight) > RAYTRACE_FAINTEST;
    bool reflects = !last && vector_most(mirror.weight) > RAYTRACE_FAINTEST && !(passes && at->path.split);
    through.split = mirror.split = at->path.split || (passes && reflects);
    if (passes)
        raytrace_go_on(pass, wave, at, through, onward);
    if (reflects)
        raytrace_go_on(pass, wave, at, mirror, response->onward.direction);
    else if (vector_most(mirror.weight) > 0.0f)
        light = vector_add(
            light, vector_multiply(mirror.weight, raytrace_sky(&pass->lights.given, response->onward.direction)));
    raytrace_add_light(pass, at->pixel, light);
}
