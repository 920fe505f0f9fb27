#pragma once

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills every multiprocessor for a tenth of a second, from a stream of its own. Kernels that are launched meanwhile
 * pile up, so that a copy or a kernel that does not wait for them comes before them. */
bool gpu_crowd(int multiprocessors, plait_error *error);

#ifdef __cplusplus
}
#endif
