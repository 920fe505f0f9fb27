#include "layer/convert.h"

#include "device/device.h"
#include "layer/layer_kernels.h"

static void convert_row(void *context, int row, int thread)
{
    (void)thread;
    const convert_task *task = context;
    for (int x = task->to.rect.x; x < task->to.rect.x + task->to.rect.width; x++)
        convert_pixel(task, x, task->to.rect.y + row);
}

void convert_image(const plait_device *where, const convert_task *task)
{
    if (where->kind == PLAIT_DEVICE_CPU)
        plait_parallel_for(where->threads, task->to.rect.height, convert_row, (void *)task);
    else
        ON_CUDA(launch_convert(task, where->stream));
}
