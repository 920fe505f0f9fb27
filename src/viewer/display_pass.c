#include "viewer/display_pass.h"

enum {
    TASK_ROWS = 32
};

typedef struct cpu_pass {
    const display_pass *pass;
    plait_simd simd;
} cpu_pass;

static void run_rows(void *context, int index, int thread)
{
    (void)thread;
    const cpu_pass *work = context;
    for (int row = index * TASK_ROWS; row < (index + 1) * TASK_ROWS && row < work->pass->from.rect.height; row++)
        SIMD_PICK(display_row, work->simd)(work->pass, row);
}

void display_pass_run(const device *own, const display_pass *pass)
{
    if (device_is_cpu(own))
        plait_parallel_for(own->threads, divide_up(pass->from.rect.height, TASK_ROWS), run_rows,
                           &(cpu_pass){pass, own->public.simd});
    else
        ON_CUDA(launch_display_pass(pass, own->public.stream));
}
