#include "layer/shadow_pass.h"

#define RUN 64

typedef struct __attribute__((aligned(64))) run_lanes {
    float x[RUN];
    float y[RUN];
    float z[RUN];
    float depth[RUN];
    float factor[RUN];
} run_lanes;

PLAIT_INLINE vector3 lane_point(const run_lanes *lanes, int lane)
{
    return vector_make(lanes->x[lane], lanes->y[lane], lanes->z[lane]);
}

static bool add_caster(const shadow_pass *restrict pass, const shadow_caster *restrict caster,
                       run_lanes *restrict lanes)
{
    int reached = 0;
    for (int lane = 0; lane < RUN; lane++)
        reached |= shadow_may_fall(caster, pass->sun, lane_point(lanes, lane)) & (lanes->depth[lane] > 0.0f);
    if (!reached)
        return false;
    float lit[RUN];
    float own[RUN] = {0.0f};
    for (int lane = 0; lane < RUN; lane++)
        lit[lane] = 1.0f;
    for (int index = caster->first_ball; index < caster->end_ball; index++) {
        plait_ball ball = pass->balls[index];
        for (int lane = 0; lane < RUN; lane++)
            shadow_add_ball(ball, pass->sun, lane_point(lanes, lane), &lit[lane], &own[lane]);
    }
    for (int lane = 0; lane < RUN; lane++)
        lanes->factor[lane] *= shadow_factor(caster, lane_point(lanes, lane), lit[lane], own[lane]);
    return true;
}

PLAIT_INLINE void shade_run(const shadow_pass *restrict pass, plait_format format, int x, int y, int count)
{
    void *restrict color = pass->image.color;
    void *restrict depth = pass->image.depth;
    size_t first = plait_pixel_index(&pass->image, x, y);
    run_lanes lanes;
    memset(lanes.depth, 0, sizeof lanes.depth);
    for (int lane = 0; lane < count; lane++)
        lanes.depth[lane] = plait_read_pixel(color, depth, format, first + (size_t)lane).depth;
    for (int lane = 0; lane < RUN; lane++) {
        vector3 point = shadow_point(pass, x + lane, y, lanes.depth[lane]);
        lanes.x[lane] = point.x;
        lanes.y[lane] = point.y;
        lanes.z[lane] = point.z;
        lanes.factor[lane] = 1.0f;
    }
    bool shaded = false;
    for (int index = 0; index < pass->caster_count; index++)
        shaded |= add_caster(pass, &pass->casters[index], &lanes);
    count = shaded ? count : 0;
    SIMD_LOOP
    for (int lane = 0; lane < count; lane++)
        plait_write_pixel(
            color, depth, format, first + (size_t)lane,
            shadow_darken(plait_read_pixel(color, depth, format, first + (size_t)lane), lanes.factor[lane]));
}

void SIMD_NAME(shadow_row)(const shadow_pass *pass, int y)
{
    plait_rect rect = pass->image.rect;
    for (int x = rect.x; x < rect.x + rect.width; x += RUN) {
        int count = min_int(RUN, rect.x + rect.width - x);
        if (pass->image.format == PLAIT_FORMAT_BYTE)
            shade_run(pass, PLAIT_FORMAT_BYTE, x, y, count);
        else if (pass->image.format == PLAIT_FORMAT_HALF)
            shade_run(pass, PLAIT_FORMAT_HALF, x, y, count);
        else
            shade_run(pass, PLAIT_FORMAT_FLOAT, x, y, count);
    }
}
