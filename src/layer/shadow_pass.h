/* Soft shadows on a finished picture. A pixel's depth gives its place in the world, and balls that stand in for the
 * casters hide some of the sun from there. The penumbra widens with the distance from the ball. */
#pragma once

#include "base/vector.h"

#include <plait/renderer.h>

/* The penumbra's half width, per metre from the ball, and at the ball as a share of its radius. */
#define SHADOW_SPREAD 0.04f
#define SHADOW_BLUR 0.5f
/* Beyond a ball's extent, a pixel counts as the caster's own less and less, until this many times as far. */
#define SHADOW_OWN_END 1.4f

/* In the world. */
typedef struct shadow_caster {
    vector3 center;
    float radius; /* around all that its balls can affect */
    float above_floor[4];
    float strength;
    int first_ball;
    int end_ball;
} shadow_caster;

typedef struct shadow_pass {
    plait_image image;
    plait_camera camera;
    vector3 sun;
    const shadow_caster *casters; /* in the device's memory */
    const plait_ball *balls;
    int caster_count;
} shadow_pass;

PLAIT_INLINE vector3 shadow_point(const shadow_pass *pass, int x, int y, float depth)
{
    float ray[3];
    plait_camera_ray(&pass->camera, (float)x + 0.5f, (float)y + 0.5f, ray);
    return vector_add_scaled(vector_load(pass->camera.view.position), vector_load(ray), depth);
}

/* How far from its centre a ball counts, before the penumbra widens. */
PLAIT_INLINE float shadow_ball_reach(plait_ball ball)
{
    return plait_max((1.0f + SHADOW_BLUR) * ball.radius, SHADOW_OWN_END * ball.extent);
}

PLAIT_INLINE bool shadow_may_fall(const shadow_caster *caster, vector3 sun, vector3 point)
{
    vector3 away = vector_subtract(caster->center, point);
    float along = vector_dot(away, sun);
    float width = caster->radius + SHADOW_SPREAD * (along + caster->radius);
    return (along > -caster->radius) & (vector_dot(away, away) - along * along < width * width);
}

/* Multiplies in the share of the sun that gets past a ball, and notes how surely the point is the caster's own. */
PLAIT_INLINE void shadow_add_ball(plait_ball ball, vector3 sun, vector3 point, float *lit, float *own)
{
    vector3 away = vector_subtract(vector_load(ball.center), point);
    float squared = vector_dot(away, away);
    float along = vector_dot(away, sun);
    float penumbra = SHADOW_BLUR * ball.radius + SHADOW_SPREAD * at_least(along, 0.0f) + 1e-12f;
    float aside = sqrtf(along > 0.0f ? at_least(squared - along * along, 0.0f) : squared);
    float inside = held_within(0.5f + 0.5f * (ball.radius - aside) / penumbra, 0.0f, 1.0f);
    *lit *= 1.0f - inside * inside * (3.0f - 2.0f * inside) * at_most(ball.radius / penumbra, 1.0f);
    *own = plait_max(SHADOW_OWN_END - sqrtf(squared) / ball.extent, *own);
}

PLAIT_INLINE float shadow_factor(const shadow_caster *caster, vector3 point, float lit, float own)
{
    bool is_floor = affine_row(caster->above_floor, point.x, point.y, point.z) < 0.0f;
    float foreign = is_floor ? 1.0f : 1.0f - at_most(own * (1.0f / (SHADOW_OWN_END - 1.0f)), 1.0f);
    return 1.0f - caster->strength * (1.0f - lit) * foreign;
}

PLAIT_INLINE plait_pixel shadow_darken(plait_pixel pixel, float factor)
{
    factor = pixel.depth > 0.0f ? factor : 1.0f;
    pixel.red *= factor;
    pixel.green *= factor;
    pixel.blue *= factor;
    return pixel;
}

#ifdef __CUDACC__
extern "C" {
#else
#include "base/simd.h"

SIMD_DECLARE(void, shadow_row, const shadow_pass *pass, int y);
#endif

void launch_shadow_pass(const shadow_pass *pass, void *stream);

#ifdef __CUDACC__
}
#endif
