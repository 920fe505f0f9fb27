/* A parallel loop over many small items, dealt in runs. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

typedef void range_task(void *context, size_t first, size_t end, int thread);

typedef struct range_loop {
    size_t count;
    size_t run;
    range_task *task;
    void *context;
} range_loop;

static inline void run_range(void *context, int index, int thread)
{
    const range_loop *loop = context;
    size_t first = (size_t)index * loop->run;
    loop->task(loop->context, first, min_size(first + loop->run, loop->count), thread);
}

/* Each run starts at a multiple of `run`. */
static inline void parallel_range(const plait_threads *threads, size_t count, size_t run, range_task *task,
                                  void *context)
{
    plait_parallel_for(threads, (int)(round_up(count, run) / run), run_range, &(range_loop){count, run, task, context});
}
