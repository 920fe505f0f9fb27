#include "device/gpu.h"

#ifndef PLAIT_HAS_CUDA

int gpu_count(plait_error *why)
{
    error_set(why, false, "this build of plait has no CUDA; install the CUDA toolkit (12.5 or later) and build again");
    return 0;
}

bool gpu_describe(int ordinal, plait_device_info *info, plait_error *error)
{
    (void)ordinal;
    (void)info;
    return gpu_count(error) > 0;
}

device *gpu_open(int ordinal, plait_error *error)
{
    (void)ordinal;
    gpu_count(error);
    return NULL;
}

bool gpu_open_partitions(int ordinal, const int *sizes, int count, device **devices, plait_error *error)
{
    (void)sizes;
    (void)count;
    (void)devices;
    return gpu_open(ordinal, error) != NULL;
}

#endif
