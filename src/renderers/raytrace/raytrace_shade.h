/* What happens to one path at one hit, in either mode. */
#pragma once

#include "renderers/raytrace/raytrace_lights.h"
#include "renderers/raytrace/raytrace_scatter.h"

#define RAYTRACE_SURE_BOUNCES 2  /* Russian roulette starts after these */
#define RAYTRACE_FAINTEST 0.002f /* direct light follows no ray of less weight */
#define RAYTRACE_BRIGHTEST 1e12f

/* What random numbers are for, at each bounce. */
typedef enum raytrace_use {
    RAYTRACE_FOR_LIGHT,
    RAYTRACE_FOR_DIRECTION,
    RAYTRACE_FOR_GLASS,
    RAYTRACE_FOR_ROULETTE,
    RAYTRACE_FOR_DITHER,
    RAYTRACE_USES,
} raytrace_use;

typedef struct raytrace_vertex {
    const raytrace_pass *pass;
    const raytrace_wave *wave;
    uint32_t slot;
    raytrace_path path;
    uint32_t pixel;
    ray_place place;
    const mesh_material *material;
    mesh_surface surface;
    vector3 to_viewer;
    vector3 point;
    vector3 clearance; /* towards the viewer's side */
} raytrace_vertex;

PLAIT_INLINE uint32_t raytrace_seed(const raytrace_path *path, raytrace_use use)
{
    return ray_hash((uint32_t)path->y << 16 | path->x) + 0x9e3779b9u * ((uint32_t)path->bounce * RAYTRACE_USES + use);
}

/* For choices that gain little from being stratified. */
PLAIT_INLINE uint32_t raytrace_random_bits(const raytrace_path *path, raytrace_use use)
{
    return ray_hash(ray_hash(raytrace_seed(path, use)) + path->sample);
}

/* `salt` tells apart the rays that leave one hit. */
PLAIT_INLINE uint32_t raytrace_dither(const raytrace_pass *pass, const raytrace_path *path, uint32_t salt)
{
    if (!pass->paths || pass->scene.plain)
        return 0;
    return RAY_DITHERS | ((raytrace_random_bits(path, RAYTRACE_FOR_DITHER) + salt) & RAY_SEED_MASK);
}

PLAIT_INLINE raytrace_path raytrace_first_path(const raytrace_pass *pass, int x, int y)
{
    raytrace_path path = {{1.0f, 1.0f, 1.0f}, 0.0f, (uint16_t)x, (uint16_t)y, pass->sample, 0.0f, false, true, 0};
    return path;
}

/* It starts on the near plane, and passes the backs that the rasteriser culls. */
PLAIT_INLINE ray_query raytrace_camera_ray(const raytrace_pass *pass, int x, int y)
{
    const raytrace_path path = raytrace_first_path(pass, x, y);
    vector3 direction = mesh_ray(&pass->lens, (float)x, (float)y);
    ray_query result = {vector_add_scaled(pass->lens.eye, direction, pass->lens.near),
                        rect_contains(pass->rect, x, y) ? RAY_FAR : 0.0f, direction,
                        RAY_ONE_SIDED | raytrace_dither(pass, &path, 3)};
    return result;
}

PLAIT_INLINE uint32_t raytrace_claim(uint32_t *count)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(count, 1u);
#else
    return (*count)++;
#endif
}

/* Whether it adds anything. What is not finite is dropped, so that one bad sample can't spoil a pixel for good. */
PLAIT_INLINE bool raytrace_counts(vector3 light)
{
    float sum = light.x + light.y + light.z;
    return sum > 0.0f && sum < RAYTRACE_BRIGHTEST;
}

PLAIT_INLINE void raytrace_add_light(const raytrace_pass *pass, uint32_t pixel, vector3 light)
{
    const ray_gift gift = {light, pixel};
    if (raytrace_counts(light))
        ray_give(pass->planes, pass->plane, gift);
}

/* The power heuristic's weight for the first density. */
PLAIT_INLINE float raytrace_balance(float own, float other)
{
    float ratio = other / own;
    return 1.0f / (1.0f + ratio * ratio);
}

PLAIT_INLINE void raytrace_ask_shadow(const raytrace_vertex *at, const raytrace_shadows *queue, vector3 direction,
                                      float far, uint32_t traits, vector3 light)
{
    if (!raytrace_counts(light) || vector_dot(direction, at->place.facet.normal) <= 0.0f)
        return;
    uint32_t slot = queue->count ? raytrace_claim(queue->count) : at->slot;
    const ray_query shadow = {vector_add(at->point, at->clearance), far, direction, traits};
    const ray_gift gift = {light, at->pixel};
    queue->rays[slot] = shadow;
    queue->gifts[slot] = gift;
}

PLAIT_INLINE void raytrace_go_on(const raytrace_vertex *at, raytrace_path path, vector3 direction)
{
    float side = vector_dot(direction, at->place.facet.normal) < 0.0f ? -1.0f : 1.0f;
    const ray_query next = {vector_add_scaled(at->point, at->clearance, side), RAY_FAR, direction,
                            (path.covers ? RAY_ONE_SIDED : 0) | raytrace_dither(at->pass, &path, 0)};
    uint32_t slot = raytrace_claim(at->wave->next.count);
    path.bounce++;
    at->wave->next.rays[slot] = next;
    at->wave->next.paths[slot] = path;
}

/* No ray can find the sun, so its light goes straight through glass, or there would be none behind a window. */
PLAIT_INLINE void raytrace_ask_sun(const raytrace_vertex *at, vector3 weight)
{
    const plait_lights *lights = &at->pass->lights.given;
    vector3 to_sun = vector_load(lights->sun_direction);
    if (!at->pass->sunny || vector_dot(to_sun, at->place.facet.normal) <= 0.0f)
        return;
    vector3 reflected = mesh_reflectance(at->surface, at->material->specular, at->to_viewer, to_sun);
    raytrace_ask_shadow(at, &at->wave->sunlight, to_sun, RAY_FAR, RAY_GLASS | raytrace_dither(at->pass, &at->path, 1),
                        vector_multiply(vector_multiply(weight, reflected), vector_load(lights->sun_color)));
}

/* One sample of the lamps or the sky. A mirror's image of a lamp is left to its own ray. */
PLAIT_INLINE void raytrace_ask_light(const raytrace_vertex *at, vector3 weight, float glossy_chance, float mirror_share)
{
    const raytrace_pass *pass = at->pass;
    float lamp_share = raytrace_lamp_share(pass);
    if (lamp_share == 0.0f && !(pass->paths && pass->lights.sky_ends))
        return;
    raytrace_pair random = raytrace_random_pair(raytrace_seed(&at->path, RAYTRACE_FOR_LIGHT), at->path.sample);
    bool lamp = ray_fraction(random.second) < lamp_share;
    random.second <<= lamp_share == 0.5f;
    const raytrace_light_sample sample = lamp ? raytrace_sample_lamp(pass, vector_add(at->point, at->clearance), random)
                                              : raytrace_sample_sky(pass, random);
    vector3 reflected = mesh_reflectance(at->surface, at->material->specular, at->to_viewer, sample.direction);
    float share = 1.0f / sample.density;
    if (pass->paths) {
        share *= raytrace_balance(
            sample.density, raytrace_scatter_density(&at->surface, glossy_chance, at->to_viewer, sample.direction));
    } else {
        float lit = RAYTRACE_INVERSE_PI * at_least(vector_dot(at->surface.normal, sample.direction), 0.0f);
        reflected = vector_mix(reflected, vector_scale(at->surface.base.rgb, lit * (1.0f - at->surface.metallic)),
                               mirror_share);
    }
    raytrace_ask_shadow(at, &at->wave->shadows, lamp ? sample.reach : sample.direction, lamp ? 1.0f : RAY_FAR,
                        pass->paths ? raytrace_dither(pass, &at->path, 2) : RAY_GLASS,
                        vector_multiply(vector_multiply(weight, reflected), vector_scale(sample.radiance, share)));
}

PLAIT_INLINE void raytrace_bounce(const raytrace_vertex *at)
{
    raytrace_path path = at->path;
    vector3 direction;
    float glass = raytrace_glass_share(at->material, at->surface.metallic);
    float chance = glass > 0.0f
                       ? ray_fraction(raytrace_random_pair(raytrace_seed(&path, RAYTRACE_FOR_GLASS), path.sample).first)
                       : 1.0f;
    if (chance < glass) {
        const raytrace_refraction bent =
            raytrace_refract(&at->surface, at->material, raytrace_sees_front(&at->place), at->to_viewer);
        bool reflects = chance < glass * bent.reflected;
        direction = reflects ? raytrace_mirrored(at->surface.normal, at->to_viewer) : bent.direction;
        path.weight = reflects ? path.weight : vector_multiply(path.weight, bent.tint);
        path.density = 0.0f;
    } else {
        float glossy_chance = raytrace_glossy_chance(&at->surface, at->material->specular, at->to_viewer);
        raytrace_ask_sun(at, path.weight);
        raytrace_ask_light(at, path.weight, glossy_chance, 0.0f);
        direction = raytrace_scatter(&at->surface, glossy_chance, at->to_viewer,
                                     raytrace_random_pair(raytrace_seed(&path, RAYTRACE_FOR_DIRECTION), path.sample));
        path.density = raytrace_scatter_density(&at->surface, glossy_chance, at->to_viewer, direction);
        path.weight = vector_multiply(
            path.weight, vector_scale(mesh_reflectance(at->surface, at->material->specular, at->to_viewer, direction),
                                      1.0f / path.density));
        if (vector_dot(direction, at->place.facet.normal) <= 0.0f)
            return;
    }
    if (path.bounce >= RAYTRACE_SURE_BOUNCES) {
        float survival = at_most(vector_most(path.weight), 1.0f);
        if (ray_fraction(raytrace_random_bits(&path, RAYTRACE_FOR_ROULETTE)) >= survival)
            return;
        path.weight = vector_scale(path.weight, 1.0f / survival);
    }
    path.covers = false;
    if (raytrace_counts(path.weight))
        raytrace_go_on(at, path, direction);
}

/* The rasteriser's lighting with true shadows, then a ray for a mirror and one through glass or a blended surface.
 * After it has branched once, a path takes only the second where it could take both. Returns the light that needs no
 * ray. */
PLAIT_INLINE vector3 raytrace_light_directly(const raytrace_vertex *at, float opacity)
{
    const plait_lights *lights = &at->pass->lights.given;
    const mesh_material *material = at->material;
    const vector3 none = vector_fill(0.0f);
    raytrace_path through = at->path;
    raytrace_path mirror = at->path;
    vector3 onward = vector_scale(at->to_viewer, -1.0f);
    vector3 mirrored = raytrace_mirrored(at->surface.normal, at->to_viewer);
    vector3 light = none;
    vector3 weight = vector_scale(at->path.weight, opacity);
    through.weight = vector_scale(at->path.weight, 1.0f - opacity);
    mirror.weight = none;
    mirror.covers = false;
    float glass = raytrace_glass_share(material, at->surface.metallic);
    if (glass > 0.0f) {
        const raytrace_refraction bent =
            raytrace_refract(&at->surface, material, raytrace_sees_front(&at->place), at->to_viewer);
        onward = bent.direction;
        through.covers = false;
        through.weight =
            vector_add_scaled(through.weight, vector_multiply(weight, bent.tint), glass * (1.0f - bent.reflected));
        mirror.weight = vector_scale(weight, glass * bent.reflected);
        weight = vector_scale(weight, 1.0f - glass);
    }
    if (!material->unlit && glass < 1.0f) {
        float mirror_share = raytrace_mirror_share(at->surface.roughness);
        vector3 diffuse = vector_load(lights->ambient_color);
        vector3 glossy = diffuse;
        if (lights->environment) {
            diffuse = environment_diffuse(lights->environment, at->surface.normal);
            glossy = environment_glossy(lights->environment, mirrored, at->surface.roughness);
        }
        light = vector_multiply(weight, mesh_ambient_light(at->surface, material->specular, at->to_viewer, diffuse,
                                                           vector_scale(glossy, 1.0f - mirror_share)));
        if (mirror_share > 0.0f)
            mirror.weight =
                vector_add(mirror.weight,
                           vector_multiply(weight, mesh_ambient_light(at->surface, material->specular, at->to_viewer,
                                                                      none, vector_fill(mirror_share))));
        raytrace_ask_sun(at, weight);
        raytrace_ask_light(at, weight, 0.0f, mirror_share);
    }
    bool last = at->path.bounce == at->pass->bounces;
    bool passes = !last && vector_most(through.weight) > RAYTRACE_FAINTEST;
    bool reflects = !last && vector_most(mirror.weight) > RAYTRACE_FAINTEST && !(passes && at->path.split);
    through.split = mirror.split = at->path.split || (passes && reflects);
    if (passes)
        raytrace_go_on(at, through, onward);
    if (reflects)
        raytrace_go_on(at, mirror, mirrored);
    else if (vector_most(mirror.weight) > 0.0f)
        light = vector_add(light, vector_multiply(mirror.weight, raytrace_sky(lights, mirrored)));
    return light;
}

/* Three values from 0 to 1, as bytes. */
PLAIT_INLINE float raytrace_pack_guide(vector3 value)
{
    return (float)(int)(plait_to_byte(value.x) | plait_to_byte(value.y) << 8 | plait_to_byte(value.z) << 16);
}

PLAIT_INLINE void raytrace_note_first_hit(const raytrace_vertex *at)
{
    const raytrace_pass *pass = at->pass;
    float *planes = pass->planes + at->pixel;
    if (planes[RAYTRACE_DEPTH * pass->plane] > 0.0f)
        return;
    planes[RAYTRACE_DEPTH * pass->plane] =
        plait_max(vector_dot(ray_place_offset(&at->place), vector_load(pass->lens.to_screen[2])), pass->lens.near);
    if (pass->plane_count < RAYTRACE_GUIDED_PLANES)
        return;
    vector3 albedo = vector_add(at->surface.base.rgb, at->surface.emissive);
    planes[RAYTRACE_NORMAL * pass->plane] =
        raytrace_pack_guide(vector_add_scaled(vector_fill(0.5f), at->surface.normal, 0.5f));
    planes[RAYTRACE_ALBEDO * pass->plane] = raytrace_pack_guide(mesh_encode_color(albedo, false));
}

/* Give `first` and `paths` as constants. `direction` is of unit length but in a first ray, which is from the eye. */
PLAIT_INLINE void raytrace_shade(const raytrace_pass *pass, const raytrace_wave *wave, uint32_t slot,
                                 raytrace_path path, vector3 origin, vector3 direction, ray_hit hit, bool first,
                                 bool paths)
{
    raytrace_vertex at;
    at.pass = pass;
    at.wave = wave;
    at.slot = slot;
    at.pixel = raytrace_pixel_index(pass, path.x, path.y);
    if (hit.number == RAY_NO_HIT) {
        if (first || path.covers)
            return;
        float share =
            path.density > 0.0f ? raytrace_balance(path.density, raytrace_sky_density(pass, direction)) : 1.0f;
        raytrace_add_light(
            pass, at.pixel,
            vector_multiply(path.weight, vector_scale(raytrace_sky(&pass->lights.given, direction), share)));
        return;
    }
    vector3 across = pass->lens.ray_x;
    vector3 down = pass->lens.ray_y;
    if (!first) {
        /* Textures are filtered as if the path were straight. */
        const raytrace_axes axes = raytrace_axes_around(direction);
        float spread = vector_length(across) * plait_min(1.0f + path.travelled / hit.distance, 1e6f);
        across = vector_scale(axes.x, spread);
        down = vector_scale(axes.y, spread);
    }
    at.place = ray_place_of(&pass->scene, hit.number, origin, direction, across, down);
    const mesh_draw *draw = at.place.draw;
    vector3 offset = ray_place_offset(&at.place);
    path.travelled += vector_length(offset);
    at.path = path;
    at.material = draw->material;
    at.surface = mesh_surface_in(&at.place.facet, draw, hit.number, false, at.place.weights, pass->sharpness);
    at.to_viewer = vector_scale(first ? vector_normalize(direction) : direction, -1.0f);
    at.point = vector_add(origin, offset);
    at.clearance = vector_scale(at.place.facet.normal, raytrace_clearance(pass, &at.place, origin));
    /* An interpolated normal may face away from the viewer, where no lobe can be sampled. */
    float seen = vector_dot(at.surface.normal, at.to_viewer);
    if (seen < 2e-3f)
        at.surface.normal = vector_normalize(vector_add_scaled(at.surface.normal, at.to_viewer, 2e-3f - seen));

    float opacity = !paths && draw->flags & MESH_IS_BLENDED ? plait_clamp(at.surface.base.alpha, 0.0f, 1.0f) : 1.0f;
    if (first)
        raytrace_note_first_hit(&at);
    if (path.covers)
        ray_add_to(&pass->planes[RAYTRACE_ALPHA * pass->plane + at.pixel],
                   path.weight.x * (raytrace_glass_share(at.material, at.surface.metallic) > 0.0f ? 1.0f : opacity));
    vector3 light = at.material->unlit ? at.surface.base.rgb : at.surface.emissive;
    float share = opacity;
    if (!at.material->unlit && !path.covers && vector_most(light) > 0.0f) {
        share = raytrace_shines_this_way(&at.place) ? share : 0.0f;
        if (path.density > 0.0f)
            share *= raytrace_balance(path.density, raytrace_found_density(pass, hit.number, &at.place));
    }
    light = vector_multiply(path.weight, vector_scale(light, share));
    if (!paths)
        light = vector_add(light, raytrace_light_directly(&at, opacity));
    else if (!at.material->unlit && path.bounce <= pass->bounces)
        raytrace_bounce(&at);
    raytrace_add_light(pass, at.pixel, light);
}

/* The first hit of a place in a rectangle of packets. `hits` is read unless the rasteriser has found them. */
PLAIT_INLINE void raytrace_shade_first(const raytrace_pass *pass, const raytrace_wave *wave, plait_rect packets,
                                       uint32_t slot, const ray_hit *hits, bool paths)
{
    int x;
    int y;
    raytrace_packet_pixel(packets, slot, &x, &y);
    const ray_query none = {{0.0f, 0.0f, 0.0f}, 0.0f, {1.0f, 1.0f, 1.0f}, 0};
    if (pass->sunny)
        wave->sunlight.rays[slot] = none;
    if (!rect_contains(pass->rect, x, y))
        return;
    const ray_hit hit = {0.0f, pass->triangles ? pass->triangles[raytrace_pixel_index(pass, x, y)] : hits[slot].number};
    raytrace_shade(pass, wave, slot, raytrace_first_path(pass, x, y), pass->lens.eye,
                   mesh_ray(&pass->lens, (float)x, (float)y), hit, true, paths);
}

PLAIT_INLINE void raytrace_shade_later(const raytrace_pass *pass, const raytrace_wave *wave,
                                       const raytrace_paths *queue, uint32_t slot, const ray_hit *hits, bool paths)
{
    const ray_query given = queue->rays[slot];
    raytrace_shade(pass, wave, slot, queue->paths[slot], given.origin, given.direction, hits[slot], false, paths);
}
