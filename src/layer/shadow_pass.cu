/* A warp takes 8 x 4 pixels. It puts a ball around their points, and its lanes test a caster each against that, and
 * then a ball each, so that pixels loop only over what is near. */
#include "layer/shadow_pass.h"

#include "device/warp.cuh"

constexpr int COLUMNS = 8;
constexpr int ROWS = 32;

/* A bit for each lane whose ball may reach some point within `spread` of `middle`. */
DEVICE_INLINE unsigned lanes_near(bool exists, vector3 center, float radius, vector3 sun, vector3 middle, float spread)
{
    shadow_caster grown = {center, radius + spread};
    return __ballot_sync(ALL_LANES, exists && shadow_may_fall(&grown, sun, middle));
}

DEVICE_INLINE float caster_factor(const shadow_pass &pass, const shadow_caster &caster, vector3 point, vector3 middle,
                                  float spread)
{
    float lit = 1.0f;
    float own = 0.0f;
    for (int first = caster.first_ball; first < caster.end_ball; first += WARP) {
        plait_ball ball = pass.balls[min(first + lane_index(), caster.end_ball - 1)];
        unsigned near = lanes_near(first + lane_index() < caster.end_ball, vector_load(ball.center),
                                   shadow_ball_reach(ball), pass.sun, middle, spread);
        for (; near; near &= near - 1)
            shadow_add_ball(pass.balls[first + __ffs(near) - 1], pass.sun, point, &lit, &own);
    }
    return shadow_factor(&caster, point, lit, own);
}

static __global__ void __launch_bounds__(COLUMNS *ROWS) cast_shadows(const __grid_constant__ shadow_pass pass)
{
    plait_rect rect = pass.image.rect;
    int x = rect.x + blockIdx.x * COLUMNS + threadIdx.x % COLUMNS;
    int y = rect.y + blockIdx.y * ROWS + threadIdx.x / COLUMNS;
    plait_pixel pixel = rect_contains(rect, x, y) ? plait_fetch(&pass.image, x, y) : plait_pixel{};
    unsigned solid = __ballot_sync(ALL_LANES, pixel.depth > 0.0f);
    if (!solid)
        return;
    vector3 point = shadow_point(&pass, x, y, pixel.depth);
    int leader = __ffs(solid) - 1;
    vector3 middle = {__shfl_sync(ALL_LANES, point.x, leader), __shfl_sync(ALL_LANES, point.y, leader),
                      __shfl_sync(ALL_LANES, point.z, leader)};
    float distance = pixel.depth > 0.0f ? vector_length(vector_subtract(point, middle)) : 0.0f;
    float spread = __uint_as_float(__reduce_max_sync(ALL_LANES, __float_as_uint(distance)));

    float factor = 1.0f;
    for (int first = 0; first < pass.caster_count; first += WARP) {
        const shadow_caster &own = pass.casters[min(first + lane_index(), pass.caster_count - 1)];
        unsigned near =
            lanes_near(first + lane_index() < pass.caster_count, own.center, own.radius, pass.sun, middle, spread);
        for (; near; near &= near - 1) {
            const shadow_caster &caster = pass.casters[first + __ffs(near) - 1];
            /* Where depths differ much, as among splats, the ball around the points is far too large. */
            if (__any_sync(ALL_LANES, pixel.depth > 0.0f && shadow_may_fall(&caster, pass.sun, point)))
                factor *= caster_factor(pass, caster, point, middle, spread);
        }
    }
    if (factor < 1.0f && pixel.depth > 0.0f)
        plait_store(&pass.image, x, y, shadow_darken(pixel, factor));
}

void launch_shadow_pass(const shadow_pass *pass, void *stream)
{
    dim3 grid(divide_up(pass->image.rect.width, COLUMNS), divide_up(pass->image.rect.height, ROWS));
    cast_shadows<<<grid, COLUMNS * ROWS, 0, (cudaStream_t)stream>>>(*pass);
}
