#pragma once

#include "viewer/display_math.h"

#ifdef __CUDACC__
extern "C" void launch_display_pass(const display_pass *pass, void *stream);
#else
#include "base/simd.h"
#include "device/device.h"

/* Enqueues on the device, which must be entered. */
void display_pass_run(const device *own, const display_pass *pass);

void launch_display_pass(const display_pass *pass, void *stream);
SIMD_DECLARE(void, display_row, const display_pass *given, int y);
#endif
