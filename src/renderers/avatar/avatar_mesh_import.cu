#include "renderers/avatar/avatar_mesh_import.h"

#include "device/cuda_check.h"

constexpr int THREADS = 256;

static __global__ void __launch_bounds__(THREADS) import_mesh(const __grid_constant__ mesh_import task)
{
    int index = blockIdx.x * THREADS + threadIdx.x;
    if (index < task.width * task.height)
        mesh_import_item(&task, index);
}

bool launch_mesh_import(const mesh_import *task, void *stream, plait_error *error)
{
    import_mesh<<<divide_up(task->width * task->height, THREADS), THREADS, 0, (cudaStream_t)stream>>>(*task);
    return cuda_check(cudaGetLastError(), "copying a decoder's mesh", error);
}
