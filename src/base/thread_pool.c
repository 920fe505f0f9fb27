#include "base/thread_pool.h"

#include "base/counter.h"
#include "base/file_log.h"

#include <sched.h>
#include <stdlib.h>

/* Long enough to bridge the gaps between the loops of one frame. */
#define SPIN_MS 0.1
#define CLOSED (1u << 31)

typedef struct thread_pool thread_pool;

typedef struct helper {
    thread_pool *pool;
    pthread_t thread;
    int index;
} helper;

struct thread_pool {
    plait_threads threads;
    helper *helpers;
    int helper_count;
    counter loops_started;
    counter helpers_done;
    unsigned helpers_expected;
    file_log *log;

    /* How many helpers have joined the loop, or CLOSED. One that wakes after the last task was taken is not waited for.
     */
    atomic_uint joined;
    atomic_bool ending;

    plait_task *task;
    void *context;
    int task_count;
    atomic_int next_task;
};

int core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const char *purpose, plait_error *error)
{
    int status = pthread_create(thread, NULL, run, argument);
    return status == 0 || fail(error, "can't start a thread for %s: %s", purpose, strerror(status));
}

static void take_tasks(thread_pool *pool, int thread)
{
    for (;;) {
        int index = atomic_fetch_add_explicit(&pool->next_task, 1, memory_order_relaxed);
        if (index >= pool->task_count)
            return;
        pool->task(pool->context, index, thread);
    }
}

static void *helper_main(void *argument)
{
    const helper *self = argument;
    thread_pool *pool = self->pool;
    file_log_use(pool->log);
    for (unsigned loop = 0;;) {
        counter_wait(&pool->loops_started, loop + 1, SPIN_MS, INFINITY);
        loop = atomic_load(&pool->loops_started.value);
        if (atomic_load(&pool->ending))
            return NULL;
        if (atomic_fetch_add(&pool->joined, 1) & CLOSED)
            continue;
        take_tasks(pool, self->index);
        counter_increment(&pool->helpers_done);
    }
}

static void run_in_turn(const plait_threads *threads, int task_count, plait_task *task, void *context)
{
    (void)threads;
    for (int index = 0; index < task_count; index++)
        task(context, index, 0);
}

const plait_threads one_thread = {1, run_in_turn};

static void run(const plait_threads *threads, int task_count, plait_task *task, void *context)
{
    thread_pool *pool = (thread_pool *)threads;
    if (task_count <= 1 || pool->helper_count == 0) {
        run_in_turn(threads, task_count, task, context);
        return;
    }
    pool->task = task;
    pool->context = context;
    pool->task_count = task_count;
    atomic_store(&pool->next_task, 0);
    atomic_store(&pool->joined, 0);
    counter_increment(&pool->loops_started);
    take_tasks(pool, 0);
    pool->helpers_expected += atomic_exchange(&pool->joined, CLOSED);
    counter_wait(&pool->helpers_done, pool->helpers_expected, SPIN_MS, INFINITY);
}

plait_threads *thread_pool_create(int thread_count, plait_error *error)
{
    thread_pool *pool = allocate(1, sizeof *pool, error);
    if (!pool)
        return NULL;
    pool->threads = (plait_threads){.count = thread_count, .run = run};
    pool->log = file_log_in_use();
    pool->helpers = allocate((size_t)thread_count, sizeof *pool->helpers, error);
    if (!pool->helpers) {
        free(pool);
        return NULL;
    }
    while (pool->helper_count < thread_count - 1) {
        helper *next = &pool->helpers[pool->helper_count];
        *next = (helper){.pool = pool, .index = pool->helper_count + 1};
        int status = pthread_create(&next->thread, NULL, helper_main, next);
        if (status != 0) {
            error_set(error, false, "can't start %d threads: %s", thread_count, strerror(status));
            thread_pool_destroy(&pool->threads);
            return NULL;
        }
        pool->helper_count++;
    }
    return &pool->threads;
}

void thread_pool_destroy(plait_threads *threads)
{
    thread_pool *pool = (thread_pool *)threads;
    if (!pool)
        return;
    atomic_store(&pool->ending, true);
    counter_increment(&pool->loops_started);
    for (int index = 0; index < pool->helper_count; index++)
        pthread_join(pool->helpers[index].thread, NULL);
    free(pool->helpers);
    free(pool);
}
