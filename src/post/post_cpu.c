/* Each thread has the same band of rows in both steps, and so finds its cells, and most of those that it blurs, in its
 * own cache. One that ends early helps with the others' bands. */
#include "post/post_cpu.h"

#include "base/memory.h"

#include <stdatomic.h>

typedef struct worker {
    _Alignas(64) atomic_int next;
    int end;
    _Alignas(64) post_glow glow;
} worker;

typedef struct cpu_step {
    const post_task *task;
    worker *workers;
    int worker_count;
    post_row *run;
    int extra_rows; /* that the step has beyond a view's */
    int pitch;      /* of the rows' numbers, between views */
} cpu_step;

static int glow_pitch(const post_task *task)
{
    int columns = 0;
    for (int view = 0; view < task->view_count; view++)
        columns = max_int(columns, task->views[view].columns);
    return (int)round_up((size_t)columns, POST_BLUR_BLOCK) + 2 * POST_GLOW_MARGIN;
}

static size_t glow_floats(const post_task *task)
{
    return task->settings.bloom > 0.0f ? 3 * (size_t)glow_pitch(task) * (size_t)(2 + 2 * task->radius + 1) : 0;
}

size_t post_cpu_bytes(const post_task *task, int thread_count)
{
    return (size_t)thread_count * (sizeof(worker) + glow_floats(task) * sizeof(float));
}

static void run_bands(void *context, int index, int thread)
{
    (void)index;
    const cpu_step *step = context;
    for (int turn = 0; turn < step->worker_count; turn++) {
        worker *band = &step->workers[(thread + turn) % step->worker_count];
        /* Looking first leaves a finished band's counter in every cache. */
        while (atomic_load_explicit(&band->next, memory_order_relaxed) < band->end) {
            int number = atomic_fetch_add_explicit(&band->next, 1, memory_order_relaxed);
            if (number >= band->end)
                break;
            const post_view *view = &step->task->views[number / step->pitch];
            if (number % step->pitch < view->rows + step->extra_rows)
                step->run(step->task, view, number % step->pitch, &step->workers[thread].glow);
        }
    }
}

static void run_step(const plait_threads *threads, cpu_step step, post_row *run, int extra_rows)
{
    int count = step.pitch * step.task->view_count;
    for (int index = 0; index < step.worker_count; index++) {
        atomic_init(&step.workers[index].next, count * index / step.worker_count);
        step.workers[index].end = count * (index + 1) / step.worker_count;
    }
    step.run = run;
    step.extra_rows = extra_rows;
    plait_parallel_for(threads, step.worker_count, run_bands, &step);
}

void post_on_cpu(const post_task *task, const plait_threads *threads, plait_simd simd, void *scratch)
{
    cpu_step step = {task, scratch, threads->count};
    for (int view = 0; view < task->view_count; view++)
        step.pitch = max_int(step.pitch, task->views[view].rows + 1);
    for (int index = 0; index < step.worker_count; index++) {
        post_glow *glow = &step.workers[index].glow;
        glow->rows = (float *)(step.workers + step.worker_count) + (size_t)index * glow_floats(task);
        glow->pitch = glow_pitch(task);
        glow->view = NULL;
    }
    if (task->settings.auto_exposure || task->settings.bloom > 0.0f)
        run_step(threads, step, SIMD_PICK(post_reduce_row, simd), 0);
    if (task->settings.auto_exposure) {
        post_sums total = {0};
        for (int index = 0; index < task->sums_count; index++) {
            total.luminance += task->sums[index].luminance;
            total.cover += task->sums[index].cover;
        }
        *task->exposure = post_adapt(task, total);
    }
    run_step(threads, step, SIMD_PICK(post_finish_row, simd), 1);
}
