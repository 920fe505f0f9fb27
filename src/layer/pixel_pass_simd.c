/* One row of a pass. Enlarging runs in every frame that the governor has reduced, so it has a form of its own: the two
 * source rows are mixed once, a pixel to a lane, and then read at each output pixel. */
#include "layer/pixel_pass.h"

enum {
    RUN = 256,
};

typedef struct __attribute__((aligned(64))) pixel_run {
    float planes[5][RUN + 2];
} pixel_run;

PLAIT_INLINE plait_pixel run_pixel(const pixel_run *run, int index)
{
    plait_pixel pixel = {run->planes[0][index], run->planes[1][index], run->planes[2][index], run->planes[3][index],
                         run->planes[4][index]};
    return pixel;
}

PLAIT_INLINE void set_run_pixel(pixel_run *run, int index, plait_pixel pixel)
{
    run->planes[0][index] = pixel.red;
    run->planes[1][index] = pixel.green;
    run->planes[2][index] = pixel.blue;
    run->planes[3][index] = pixel.alpha;
    run->planes[4][index] = pixel.depth;
}

/* sample_between for a run of the view's pixels, from a source that spans `place` and is no larger. */
PLAIT_INLINE void sample_run(const plait_image *source, plait_rect place, plait_format format, plait_rect run,
                             pixel_run *restrict result)
{
    int width = source->rect.width;
    pixel_pair rows =
        pixels_around(source_position(run.y, place.y, place.height, source->rect.height), source->rect.height);
    int first = pixels_around(source_position(run.x, place.x, place.width, width), width).first;
    int last = pixels_around(source_position(run.x + run.width - 1, place.x, place.width, width), width).second;
    size_t upper = plait_pixel_index(source, first, rows.first);
    size_t lower = plait_pixel_index(source, first, rows.second);
    const void *color = source->color;
    const void *depth = source->depth;
    pixel_run mixed;
    for (int index = 0; index <= last - first; index++)
        set_run_pixel(&mixed, index,
                      pixel_mix(weigh_depth(plait_read_pixel(color, depth, format, upper + (size_t)index)),
                                weigh_depth(plait_read_pixel(color, depth, format, lower + (size_t)index)),
                                rows.share));
    for (int index = 0; index < run.width; index++) {
        pixel_pair columns = pixels_around(source_position(run.x + index, place.x, place.width, width), width);
        set_run_pixel(result, index,
                      pixel_mix(run_pixel(&mixed, columns.first - first), run_pixel(&mixed, columns.second - first),
                                columns.share));
    }
}

PLAIT_INLINE void enlarge_row(const pixel_pass *pass, plait_format format, int y)
{
    plait_rect view = pass->output.rect;
    plait_rect place = pass->enlarge.inset_place;
    float row_share = inset_share(y, place.y, place.height, view.height);
    for (int x = 0; x < view.width; x += RUN) {
        plait_rect run = {x, y, min_int(RUN, view.width - x), 1};
        pixel_run pixels;
        pixel_run sharp;
        sample_run(&pass->enlarge.periphery, view, format, run, &pixels);
        if (!rect_is_empty(rect_intersect(run, place))) {
            sample_run(&pass->enlarge.inset, place, format, run, &sharp);
            for (int index = 0; index < run.width; index++)
                set_run_pixel(&pixels, index,
                              pixel_mix(run_pixel(&pixels, index), run_pixel(&sharp, index),
                                        row_share * inset_share(x + index, place.x, place.width, view.width)));
        }
        for (int index = 0; index < run.width; index++)
            pixels.planes[4][index] = unweigh_depth(run_pixel(&pixels, index)).depth;
        plait_span span = {pixels.planes[0], pixels.planes[1], pixels.planes[2], pixels.planes[3], pixels.planes[4]};
        plait_write_span(pass->output.color, pass->output.depth, format, plait_pixel_index(&pass->output, x, y), span,
                         run.width);
    }
}

/* With nothing to decide for each pixel, this is a vector loop. */
PLAIT_INLINE void copy_floats(const plait_image *from, const plait_image *to, plait_format format, int y)
{
    size_t source = plait_pixel_index(from, to->rect.x, y);
    size_t target = plait_pixel_index(to, to->rect.x, y);
    VECTOR_LOOP
    for (size_t x = 0; x < (size_t)to->rect.width; x++)
        plait_write_pixel(to->color, to->depth, format, target + x,
                          plait_read_pixel(from->color, from->depth, PLAIT_FORMAT_FLOAT, source + x));
}

PLAIT_INLINE void convert_row(const pixel_pass *pass, plait_format format, int y)
{
    /* A copy, which no store can be taken to change. */
    pixel_pass own = *pass;
    plait_rect extent = pass_extent(&own);
    if (own.convert.from.format == PLAIT_FORMAT_FLOAT && !(own.convert.flags & CONVERTED_FLAGS)) {
        copy_floats(&own.convert.from, &own.output, format, y);
        return;
    }
    for (int x = extent.x; x < extent.x + extent.width; x++)
        run_pass_pixel(&own, PASS_CONVERT, format, x, y);
}

PLAIT_INLINE void run_row(const pixel_pass *pass, plait_format format, int y)
{
    if (pass->kind == PASS_ENLARGE)
        enlarge_row(pass, format, y);
    else
        convert_row(pass, format, y);
}

void SIMD_NAME(pixel_pass_row)(const pixel_pass *pass, int y)
{
    if (pass->kind == PASS_SCATTER_DEPTHS || pass->kind == PASS_REPROJECT)
        SIMD_NAME(reproject_row)(pass, y);
    else if (pass->output.format == PLAIT_FORMAT_BYTE)
        run_row(pass, PLAIT_FORMAT_BYTE, y);
    else if (pass->output.format == PLAIT_FORMAT_HALF)
        run_row(pass, PLAIT_FORMAT_HALF, y);
    else
        run_row(pass, PLAIT_FORMAT_FLOAT, y);
}
