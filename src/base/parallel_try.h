/* A parallel loop whose tasks can fail. */
#pragma once

#include "base/guard.h"

#include <plait/renderer.h>

/* Stops early on failure, and gives the error of the lowest index, so that it is the same on any number of threads. */
bool parallel_try(const plait_threads *threads, int task_count, fallible_task *task, void *context, plait_error *error);
