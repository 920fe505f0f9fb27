#include "base/parallel_try.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct attempt {
    fallible_task *task;
    void *context;
    plait_error *error;
    atomic_int first_failure;
    pthread_mutex_t lock;
} attempt;

static void try_task(void *context, int index, int thread)
{
    (void)thread;
    attempt *loop = context;
    plait_error error;
    if (index > loop->first_failure || run_guarded(loop->task, loop->context, index, &error))
        return;
    pthread_mutex_lock(&loop->lock);
    if (index < loop->first_failure) {
        loop->first_failure = index;
        if (loop->error)
            *loop->error = error;
    }
    pthread_mutex_unlock(&loop->lock);
}

bool parallel_try(const plait_threads *threads, int task_count, fallible_task *task, void *context, plait_error *error)
{
    attempt loop = {task, context, error, task_count, PTHREAD_MUTEX_INITIALIZER};
    plait_parallel_for(threads, task_count, try_task, &loop);
    pthread_mutex_destroy(&loop.lock);
    return loop.first_failure == task_count;
}
