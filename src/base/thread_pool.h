/* The threads behind plait_parallel_for. The caller counts as one of them, and only one may call at a time. */
#pragma once

#include <plait/renderer.h>

/* The cores that this process may run on. */
int core_count(void);

plait_threads *thread_pool_create(int thread_count, plait_error *error);
void thread_pool_destroy(plait_threads *threads);
