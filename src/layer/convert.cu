#include "layer/layer_kernels.h"

constexpr int THREADS = 256;

static __global__ void convert(const __grid_constant__ convert_task task)
{
    int x = blockIdx.x * THREADS + threadIdx.x;
    if (x < task.to.rect.width)
        convert_pixel(&task, task.to.rect.x + x, task.to.rect.y + blockIdx.y);
}

void launch_convert(const convert_task *task, void *stream)
{
    dim3 blocks(divide_up(task->to.rect.width, THREADS), task->to.rect.height);
    convert<<<blocks, THREADS, 0, (cudaStream_t)stream>>>(*task);
}
