/* meshoptimizer is C++ inside, and throws when memory runs out. */
#pragma once

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef bool fallible_task(void *context, int index, plait_error *error);

/* Makes that an error. The task's own clean-up is skipped, so it must hold no lock. */
bool run_guarded(fallible_task *task, void *context, int index, plait_error *error);

#ifdef __cplusplus
}
#endif
