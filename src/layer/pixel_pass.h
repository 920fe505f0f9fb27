/* Passes that do one thing to each pixel of an image, on any device. */
#pragma once

#include "layer/convert_math.h"
#include "layer/resample_math.h"

typedef enum pass_kind {
    PASS_CONVERT,
    PASS_ENLARGE,
    PASS_SCATTER_DEPTHS, /* over the old picture; `output` gives only the new view's size */
    PASS_REPROJECT,
} pass_kind;

typedef struct pixel_pass {
    pass_kind kind;
    plait_image output; /* every pixel of its rectangle is written */
    union {
        convert_task convert;
        enlarge_task enlarge;
        reproject_task reproject;
    };
} pixel_pass;

PLAIT_INLINE plait_rect pass_extent(const pixel_pass *pass)
{
    return pass->kind == PASS_SCATTER_DEPTHS ? pass->reproject.old.rect : pass->output.rect;
}

/* Give the kind and the output's format as constants. */
PLAIT_INLINE void run_pass_pixel(const pixel_pass *pass, pass_kind kind, plait_format format, int x, int y)
{
    const plait_image *output = &pass->output;
    if (kind == PASS_SCATTER_DEPTHS) {
        scatter_point(&pass->reproject, output->rect, scattered_point(&pass->reproject, output->rect, format, x, y));
        return;
    }
    plait_pixel pixel = kind == PASS_CONVERT   ? converted_pixel(&pass->convert, x, y)
                        : kind == PASS_ENLARGE ? enlarged_pixel(&pass->enlarge, output->rect, format, x, y)
                                               : reprojected_pixel(&pass->reproject, output->rect, format, x, y);
    plait_write_pixel(output->color, output->depth, format, plait_pixel_index(output, x, y), pixel);
}

#ifndef __CUDACC__
#include "base/simd.h"

/* Enqueues on the device, which must be entered. */
void pixel_pass_run(const plait_device *own, const pixel_pass *pass);

SIMD_DECLARE(void, pixel_pass_row, const pixel_pass *pass, int y);
SIMD_DECLARE(void, reproject_row, const pixel_pass *pass, int y);
#endif
