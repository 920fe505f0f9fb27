/* Named ranges for NVIDIA's profilers. They cost a test of a pointer when none is attached. */
#pragma once

#ifdef PLAIT_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#define range_begin(name) ((void)nvtxRangePushA(name))
#define range_end() ((void)nvtxRangePop())
#else
#define range_begin(name) ((void)(name))
#define range_end() ((void)0)
#endif
