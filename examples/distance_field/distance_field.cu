/* The same plug-in for GPUs:
 *
 *     nvcc -O2 -shared -Xcompiler -fPIC $(pkg-config --cflags plait) distance_field.cu -o distance_field_cuda.so */
#include "field.h"

#include <stdio.h>

constexpr int BLOCK = 8;

static __global__ void draw(const field_view view)
{
    plait_rect rect = view.image.rect;
    int x = rect.x + blockIdx.x * BLOCK + threadIdx.x;
    int y = rect.y + blockIdx.y * BLOCK + threadIdx.y;
    if (x < rect.x + rect.width && y < rect.y + rect.height)
        plait_store(&view.image, x, y, field_pixel(&view, x, y));
}

static bool render(const plait_job *job, plait_error *error)
{
    for (int index = 0; index < job->view_count; index++) {
        plait_rect rect = job->targets[index].image.rect;
        dim3 blocks((rect.width + BLOCK - 1) / BLOCK, (rect.height + BLOCK - 1) / BLOCK);
        if (rect.width > 0)
            draw<<<blocks, dim3(BLOCK, BLOCK), 0, (cudaStream_t)job->device->stream>>>(field_view_of(job, index));
    }
    cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess)
        snprintf(error->message, sizeof error->message, "%s", cudaGetErrorString(status));
    return status == cudaSuccess;
}

const plait_renderer *plait_plugin(void)
{
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "distance field",
                                            .flags = PLAIT_RUNS_ON_CUDA, .load = field_load, .render = render};
    return &renderer;
}
