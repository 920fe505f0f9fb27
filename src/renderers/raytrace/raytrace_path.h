/* A path's random numbers, its first ray, and the light that it adds. */
#pragma once

#include "renderers/raytrace/raytrace_pass.h"
#include "renderers/raytrace/raytrace_random.h"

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
