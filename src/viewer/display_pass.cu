/* Bound by memory. A thread takes a column of a few pixels, so that several loads are in flight at once. */
#include "viewer/display_pass.h"

constexpr int COLUMNS = 256;
constexpr int ROWS = 4;

template <plait_format FORMAT>
static __global__ void __launch_bounds__(COLUMNS) convert(const __grid_constant__ display_pass pass)
{
    const plait_image &from = pass.from;
    int x = blockIdx.x * COLUMNS + threadIdx.x;
    int top = blockIdx.y * ROWS;
    if (x >= from.rect.width)
        return;
    plait_pixel pixels[ROWS];
    for (int row = 0; row < ROWS; row++)
        pixels[row] = plait_read_pixel(from.color, from.depth, FORMAT,
                                       (size_t)min(top + row, from.rect.height - 1) * from.pitch + x);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        size_t index = (size_t)(top + row) * pass.pitch + x;
        if (top + row >= from.rect.height)
            return;
        pass.color[index] = display_color(&pass, pass.kind, pixels[row]);
        if (pass.depth)
            display_depth(&pass, pass.short_depth, index, pixels[row].depth);
    }
}

void launch_display_pass(const display_pass *pass, void *stream)
{
    auto kernel = pass->from.format == PLAIT_FORMAT_BYTE   ? convert<PLAIT_FORMAT_BYTE>
                  : pass->from.format == PLAIT_FORMAT_HALF ? convert<PLAIT_FORMAT_HALF>
                                                           : convert<PLAIT_FORMAT_FLOAT>;
    dim3 blocks(divide_up(pass->from.rect.width, COLUMNS), divide_up(pass->from.rect.height, ROWS));
    kernel<<<blocks, COLUMNS, 0, (cudaStream_t)stream>>>(*pass);
}
