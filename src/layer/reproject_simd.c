/* One row of reprojection, in runs with a pixel to a lane. Only what follows each pixel's own address is serial:
 * storing depths, fetching old pixels, and tracing the few gaps that have a depth near them. */
#include "base/fast_math.h"
#include "layer/pixel_pass.h"

enum {
    RUN = 128,
};

typedef struct __attribute__((aligned(64))) point_run {
    float x[RUN];
    float y[RUN];
    float depth[RUN];
} point_run;

typedef struct __attribute__((aligned(64))) corner_run {
    uint32_t colors[4][4 * RUN];
    uint32_t depths[4][RUN];
    float across[RUN];
    float down[RUN];
} corner_run;

PLAIT_INLINE void set_point(point_run *points, int index, moved_point point)
{
    points->x[index] = point.x;
    points->y[index] = point.y;
    points->depth[index] = point.depth;
}

PLAIT_INLINE void scatter_run(const reproject_task *task, plait_rect view, plait_format format, plait_rect run)
{
    point_run points;
    for (int index = 0; index < run.width; index++)
        set_point(&points, index, scattered_point(task, view, format, run.x + index, run.y));
    for (int index = 0; index < run.width; index++)
        scatter_point(task, view, (moved_point){points.x[index], points.y[index], points.depth[index]});
}

/* The least of the depths that trace_gap would look at. */
static void find_neighbours(const uint32_t *depths, plait_rect view, plait_rect run, uint32_t *restrict least)
{
    for (int index = 0; index < run.width; index++)
        least[index] = NO_DEPTH;
    for (int probe = 0; probe < 4 * GAP_STEPS; probe++) {
        int distance = (probe & 1 ? 1 : -1) * (1 << probe / 4);
        int x = run.x + (probe & 2 ? 0 : distance);
        int y = run.y + (probe & 2 ? distance : 0);
        int end = y >= 0 && y < view.height ? min_int(run.width, view.width - x) : 0;
        ptrdiff_t first = (ptrdiff_t)y * view.width + x;
        for (int index = max_int(0, -x); index < end; index++)
            least[index] = depths[first + index] < least[index] ? depths[first + index] : least[index];
    }
}

/* Where each pixel was in the old view. Returns whether any was anywhere. */
PLAIT_INLINE bool trace_run(const reproject_task *task, plait_rect view, plait_format format, plait_rect run,
                            const uint32_t *bits, point_run *restrict points)
{
    int gap_count = 0;
    for (int index = 0; index < run.width; index++) {
        moved_point known = move_point(task->backward, run.x + index, run.y, plait_bits_float(bits[index]));
        moved_point empty = trace_emptiness(task, run.x + index, run.y);
        bool is_gap = bits[index] == NO_DEPTH;
        set_point(
            points, index,
            (moved_point){is_gap ? empty.x : known.x, is_gap ? empty.y : known.y, is_gap ? empty.depth : known.depth});
        gap_count += is_gap;
    }
    if (gap_count > 0) {
        uint32_t least[RUN];
        find_neighbours(task->depths, view, run, least);
        for (int index = 0; index < run.width; index++)
            if (least[index] != NO_DEPTH && bits[index] == NO_DEPTH)
                set_point(points, index, trace_gap(task, view, format, run.x + index, run.y));
    }
    int shown_count = run.width - gap_count;
    for (int index = 0; index < run.width; index++)
        shown_count += points->depth[index] > 0.0f;
    return shown_count > 0;
}

PLAIT_INLINE void fetch_corners(const plait_image *old, plait_format format, const point_run *points, int count,
                                corner_run *restrict corners)
{
    uint32_t places[4][RUN];
    for (int index = 0; index < count; index++) {
        pixel_pair columns = pixels_around(points->x[index], old->rect.width);
        pixel_pair rows = pixels_around(points->y[index], old->rect.height);
        corners->across[index] = columns.share;
        corners->down[index] = rows.share;
        UNROLL
        for (int corner = 0; corner < 4; corner++)
            places[corner][index] = (uint32_t)corner_index(old, columns, rows, corner);
    }
    for (int corner = 0; corner < 4; corner++)
        for (int index = 0; index < count; index++) {
            size_t place = places[corner][index];
            memcpy(&corners->colors[corner][index << format], (const uint32_t *)old->color + (place << format),
                   sizeof(uint32_t) << format);
            corners->depths[corner][index] = format == PLAIT_FORMAT_FLOAT ? ((const uint32_t *)old->depth)[place]
                                                                          : ((const uint16_t *)old->depth)[place];
        }
}

PLAIT_INLINE plait_pixel corner_pixel(const corner_run *corners, plait_format format, int corner, int index)
{
    return plait_decode_pixel(&corners->colors[corner][(size_t)index << format], corners->depths[corner][index],
                              format);
}

PLAIT_INLINE void gather_run(const reproject_task *task, const plait_image *output, plait_format format, plait_rect run)
{
    const uint32_t *bits = &task->depths[(size_t)run.y * (size_t)output->rect.width + (size_t)run.x];
    point_run points;
    corner_run corners;
    float planes[5][RUN] = {0};
    int count = trace_run(task, output->rect, format, run, bits, &points) ? run.width : 0;
    fetch_corners(&task->old, format, &points, count, &corners);
    for (int index = 0; index < count; index++) {
        plait_pixel mixed =
            mix_corners(corner_pixel(&corners, format, 0, index), corner_pixel(&corners, format, 1, index),
                        corner_pixel(&corners, format, 2, index), corner_pixel(&corners, format, 3, index),
                        corners.across[index], corners.down[index], SAME_SURFACE * points.depth[index]);
        plait_pixel pixel = pixel_select(points.depth[index] > 0.0f, unweigh_depth(mixed), (plait_pixel){0});
        planes[0][index] = pixel.red;
        planes[1][index] = pixel.green;
        planes[2][index] = pixel.blue;
        planes[3][index] = pixel.alpha;
        planes[4][index] = bits[index] != NO_DEPTH ? plait_bits_float(bits[index]) : pixel.depth;
    }
    plait_write_span(output->color, output->depth, format, plait_pixel_index(output, run.x, run.y),
                     (plait_span){planes[0], planes[1], planes[2], planes[3], planes[4]}, run.width);
}

PLAIT_INLINE void run_row(const pixel_pass *pass, plait_format format, int y)
{
    /* A copy, which no store can be taken to change. */
    const pixel_pass own = *pass;
    int width = pass_extent(&own).width;
    for (int x = 0; x < width; x += RUN) {
        plait_rect run = {x, y, min_int(RUN, width - x), 1};
        if (own.kind == PASS_SCATTER_DEPTHS)
            scatter_run(&own.reproject, own.output.rect, format, run);
        else
            gather_run(&own.reproject, &own.output, format, run);
    }
}

void SIMD_NAME(reproject_row)(const pixel_pass *pass, int y)
{
    if (pass->output.format == PLAIT_FORMAT_BYTE)
        run_row(pass, PLAIT_FORMAT_BYTE, y);
    else if (pass->output.format == PLAIT_FORMAT_HALF)
        run_row(pass, PLAIT_FORMAT_HALF, y);
    else
        run_row(pass, PLAIT_FORMAT_FLOAT, y);
}
