#include "synthetic/synthetic.h"

constexpr int THREADS = 128;

static __global__ void draw(const __grid_constant__ synthetic_work work)
{
    plait_rect rect = work.target.image.rect;
    int x = blockIdx.x * THREADS + threadIdx.x;
    if (x < rect.width)
        synthetic_draw(&work, rect.x + x, rect.y + blockIdx.y);
}

static __device__ uint64_t now_ns()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

static __global__ void wait(uint64_t wait_ns, bool works)
{
    float idle = threadIdx.x * 1e-3f;
    for (uint64_t start = now_ns(); now_ns() - start < wait_ns || idle > 1e30f;)
        for (int step = 0; works && step < 2000; step++)
            idle = idle * idle - 1.5f;
}

void synthetic_launch(const synthetic_work *work, void *stream)
{
    plait_rect rect = work->target.image.rect;
    draw<<<dim3((rect.width + THREADS - 1) / THREADS, rect.height), THREADS, 0, (cudaStream_t)stream>>>(*work);
}

void synthetic_launch_wait(double wait_ms, int blocks, void *stream)
{
    wait<<<blocks ? blocks : 1, blocks ? 1024 : 1, 0, (cudaStream_t)stream>>>((uint64_t)(wait_ms * 1e6), blocks > 0);
}
