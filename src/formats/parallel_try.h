/* A parallel loop whose tasks can fail. */
#pragma once

#include "base/error.h"

#include <plait/renderer.h>

typedef bool fallible_task(void *context, int index, plait_error *error);

/* Stops early on failure, and gives the error of the lowest index, so that it is the same on any number of threads. */
bool parallel_try(const plait_threads *threads, int task_count, fallible_task *task, void *context, plait_error *error);
