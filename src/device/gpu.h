/* Finding and opening GPUs. A build without CUDA has these too, and they say so. */
#pragma once

#include "device/device.h"

/* How many the driver shows; if none, `why` says why. */
int gpu_count(plait_error *why);

/* Fails if it is too old. Whether this build has code for it shows only when it is opened. */
bool gpu_describe(int ordinal, plait_device_info *info, plait_error *error);

device *gpu_open(int ordinal, plait_error *error);

/* `sizes` are counts of multiprocessors; NULL asks for equal parts. What it opened is in `devices` even if it fails. */
bool gpu_open_partitions(int ordinal, const int *sizes, int count, device **devices, plait_error *error);
