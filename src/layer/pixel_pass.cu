#include "layer/layer_kernels.h"

constexpr int COLUMNS = 32;
constexpr int ROWS = 8;

template <pass_kind KIND, plait_format FORMAT>
static __global__ void __launch_bounds__(COLUMNS *ROWS) run_pass(const __grid_constant__ pixel_pass pass)
{
    plait_rect extent = pass_extent(&pass);
    int x = blockIdx.x * COLUMNS + threadIdx.x;
    int y = blockIdx.y * ROWS + threadIdx.y;
    if (x < extent.width && y < extent.height)
        run_pass_pixel(&pass, KIND, FORMAT, extent.x + x, extent.y + y);
}

template <pass_kind KIND>
static void launch(const pixel_pass *pass, cudaStream_t stream)
{
    auto kernel = pass->output.format == PLAIT_FORMAT_BYTE   ? run_pass<KIND, PLAIT_FORMAT_BYTE>
                  : pass->output.format == PLAIT_FORMAT_HALF ? run_pass<KIND, PLAIT_FORMAT_HALF>
                                                             : run_pass<KIND, PLAIT_FORMAT_FLOAT>;
    plait_rect extent = pass_extent(pass);
    kernel<<<dim3(divide_up(extent.width, COLUMNS), divide_up(extent.height, ROWS)), dim3(COLUMNS, ROWS), 0, stream>>>(
        *pass);
}

void launch_pixel_pass(const pixel_pass *pass, void *stream)
{
    auto run = pass->kind == PASS_CONVERT          ? launch<PASS_CONVERT>
               : pass->kind == PASS_ENLARGE        ? launch<PASS_ENLARGE>
               : pass->kind == PASS_SCATTER_DEPTHS ? launch<PASS_SCATTER_DEPTHS>
                                                   : launch<PASS_REPROJECT>;
    run(pass, (cudaStream_t)stream);
}
