/* The threads behind plait_parallel_for. The caller counts as one of them, and only one may call at a time. */
#pragma once

#include <plait/renderer.h>

#include <pthread.h>

/* The cores that this process may run on. */
int core_count(void);

/* One thread on its own. `purpose` is for the error. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const char *purpose, plait_error *error);

/* Runs every task on the caller, for a loop within a task. */
extern const plait_threads one_thread;

plait_threads *thread_pool_create(int thread_count, plait_error *error);
void thread_pool_destroy(plait_threads *threads);
