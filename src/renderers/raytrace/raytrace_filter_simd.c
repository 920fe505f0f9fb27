#include "renderers/raytrace/raytrace_cpu.h"
#include "renderers/raytrace/raytrace_filter.h"

enum {
    SPAN = 256,
};

PLAIT_INLINE void resolve_span(const raytrace_pass *pass, int left, int y, int count, raytrace_filter filter,
                               float channels[5][SPAN])
{
    SIMD_LOOP
    for (int index = 0; index < count; index++) {
        const plait_pixel pixel = raytrace_resolve(pass, left + index, y, filter);
        channels[0][index] = pixel.red;
        channels[1][index] = pixel.green;
        channels[2][index] = pixel.blue;
        channels[3][index] = pixel.alpha;
        channels[4][index] = pixel.depth;
    }
}

void SIMD_NAME(raytrace_resolve_row)(void *context, int row, int thread)
{
    (void)thread;
    const raytrace_pass pass = *((const raytrace_cpu_work *)context)->pass;
    const raytrace_filter filter = raytrace_filter_of(&pass);
    int y = pass.rect.y + row;
    for (int left = pass.rect.x; left < pass.rect.x + pass.rect.width; left += SPAN) {
        float channels[5][SPAN];
        int count = min_int(SPAN, pass.rect.x + pass.rect.width - left);
        if (filter == RAYTRACE_UNFILTERED)
            resolve_span(&pass, left, y, count, RAYTRACE_UNFILTERED, channels);
        else if (filter == RAYTRACE_ACCUMULATED)
            resolve_span(&pass, left, y, count, RAYTRACE_ACCUMULATED, channels);
        else if (filter == RAYTRACE_MOVING_DIRECT)
            resolve_span(&pass, left, y, count, RAYTRACE_MOVING_DIRECT, channels);
        else
            resolve_span(&pass, left, y, count, RAYTRACE_MOVING_PATHS, channels);
        plait_rect stored = rect_intersect((plait_rect){left, y, count, 1}, pass.target.rect);
        if (rect_is_empty(stored))
            continue;
        int first = stored.x - left;
        const plait_span span = {channels[0] + first, channels[1] + first, channels[2] + first, channels[3] + first,
                                 channels[4] + first};
        plait_store_span(&pass.target, stored.x, y, span, stored.width);
    }
}
