#include "viewer/display_pass.h"

PLAIT_INLINE void convert_row(const display_pass *pass, display_kind kind, plait_format format, int y)
{
    const plait_image *from = &pass->from;
    size_t source = (size_t)y * (size_t)from->pitch;
    size_t target = (size_t)y * (size_t)pass->pitch;
    size_t width = (size_t)from->rect.width;
    SIMD_LOOP
    for (size_t x = 0; x < width; x++)
        pass->color[target + x] =
            display_color(pass, kind, plait_read_pixel(from->color, from->depth, format, source + x));
    for (size_t x = 0; pass->depth && x < width; x++)
        display_depth(pass, pass->short_depth, target + x,
                      plait_read_pixel(from->color, from->depth, format, source + x).depth);
}

void SIMD_NAME(display_row)(const display_pass *given, int y)
{
    /* A copy, which the stores can't alias. */
    display_pass pass = *given;
    if (pass.kind == DISPLAY_COLOR && pass.from.format == PLAIT_FORMAT_BYTE)
        convert_row(&pass, DISPLAY_COLOR, PLAIT_FORMAT_BYTE, y);
    else
        convert_row(&pass, pass.kind, pass.from.format, y);
}
