/* A thread for each pixel of the layer. Memory bandwidth bounds it. */
#include "adapt/import.h"

constexpr int THREADS = 128;

static __global__ void import_picture(const __grid_constant__ import_task task)
{
    int column = blockIdx.x * THREADS + threadIdx.x;
    int x = task.to.rect.x + column;
    int y = task.to.rect.y + blockIdx.y;
    if (column < task.to.rect.width)
        plait_store(&task.to, x, y, import_pixel(&task, x, y));
}

void launch_import(const import_task *task, void *stream)
{
    dim3 blocks(divide_up(task->to.rect.width, THREADS), task->to.rect.height);
    import_picture<<<blocks, THREADS, 0, (cudaStream_t)stream>>>(*task);
}
