#include "check/gpu_crowd.h"

#include "device/cuda_check.h"

#include <unistd.h>

constexpr int THREADS = 512; /* divides what a multiprocessor holds, on every generation */
constexpr long long NANOSECONDS = 100000000;
constexpr int START_MICROSECONDS = 5000;

static __device__ long long now_ns()
{
    long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

static __global__ void idle()
{
    for (long long start = now_ns(); now_ns() - start < NANOSECONDS;)
        __nanosleep(1000);
}

bool gpu_crowd(int multiprocessors, plait_error *error)
{
    const char *doing = "testing streams";
    int blocks;
    cudaStream_t stream;
    if (!cuda_check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, idle, THREADS, 0), doing, error) ||
        !cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), doing, error))
        return false;
    idle<<<blocks * multiprocessors, THREADS, 0, stream>>>();
    cudaStreamDestroy(stream);
    usleep(START_MICROSECONDS);
    return cuda_check(cudaGetLastError(), doing, error);
}
