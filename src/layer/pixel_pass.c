#include "layer/pixel_pass.h"

#include "device/device.h"
#include "layer/layer_kernels.h"

enum {
    TASK_ROWS = 16
};

typedef struct cpu_pass {
    const pixel_pass *pass;
    plait_simd simd;
} cpu_pass;

static void run_rows(void *context, int index, int thread)
{
    (void)thread;
    const cpu_pass *work = context;
    plait_rect extent = pass_extent(work->pass);
    for (int row = index * TASK_ROWS; row < (index + 1) * TASK_ROWS && row < extent.height; row++)
        SIMD_PICK(pixel_pass_row, work->simd)(work->pass, extent.y + row);
}

void pixel_pass_run(const plait_device *own, const pixel_pass *pass)
{
    if (own->kind == PLAIT_DEVICE_CPU)
        plait_parallel_for(own->threads, divide_up(pass_extent(pass).height, TASK_ROWS), run_rows,
                           &(cpu_pass){pass, own->simd});
    else
        ON_CUDA(launch_pixel_pass(pass, own->stream));
}
