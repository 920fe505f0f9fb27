#include "post/post.h"

#include "base/memory.h"
#include "post/post_kernels.h"

#define ADAPTATION_SECONDS 0.5
#define BLOOM_SHARE 0.012f /* the blur's standard deviation, over the view's height */

typedef struct cpu_step {
    const post_task *task;
    post_row *run;
    int rows;
} cpu_step;

static void run_row(void *context, int index, int thread)
{
    (void)thread;
    const cpu_step *step = context;
    const post_view *view = &step->task->views[index / step->rows];
    if (index % step->rows < view->rows)
        step->run(step->task, view, index % step->rows);
}

static void run_rows(const device *own, const post_task *task, post_row *run)
{
    cpu_step step = {task, run};
    for (int view = 0; view < task->view_count; view++)
        step.rows = max_int(step.rows, task->views[view].rows);
    plait_parallel_for(own->threads, step.rows * task->view_count, run_row, &step);
}

static void run_on_cpu(const device *own, const post_task *task)
{
    plait_simd simd = own->public.simd;
    if (task->settings.auto_exposure || task->settings.bloom > 0.0f)
        run_rows(own, task, SIMD_PICK(post_reduce_row, simd));
    if (task->settings.auto_exposure) {
        post_sums total = {0};
        for (int index = 0; index < task->sums_count; index++) {
            total.luminance += task->sums[index].luminance;
            total.cover += task->sums[index].cover;
        }
        *task->exposure = post_adapt(task, total);
    }
    if (task->settings.bloom > 0.0f) {
        run_rows(own, task, SIMD_PICK(post_across_row, simd));
        run_rows(own, task, SIMD_PICK(post_down_row, simd));
    }
    run_rows(own, task, SIMD_PICK(post_finish_row, simd));
}

static void weigh_blur(post_task *task, int height)
{
    float deviation = plait_clamp(BLOOM_SHARE * (float)height / POST_CELL, 0.5f, POST_MOST_RADIUS / 3.0f);
    float sum = 0.0f;
    task->radius = min_int((int)ceilf(3.0f * deviation), POST_MOST_RADIUS);
    for (int step = 0; step <= task->radius; step++) {
        task->weights[step] = expf(-0.5f * (float)(step * step) / (deviation * deviation));
        sum += (step ? 2.0f : 1.0f) * task->weights[step];
    }
    for (int step = 0; step <= task->radius; step++)
        task->weights[step] /= sum;
}

static bool reserve_exposure(post_chain *self, plait_error *error)
{
    self->exposure.owner = self->device;
    return buffer_reserve(&self->exposure, sizeof(float), error);
}

bool post_run(post_chain *self, const post_job *job, plait_error *error)
{
    bool adapts = self->exposure.memory && job->seconds > 0.0;
    post_task task = {*job->settings, .view_count = job->view_count,
                      .adaptation = adapts ? (float)(1.0 - exp(-job->seconds / ADAPTATION_SECONDS)) : 1.0f};
    size_t floats = 0;
    for (int index = 0; index < job->view_count; index++) {
        plait_rect rect = job->from[index].rect;
        post_view *view = &task.views[index];
        *view = (post_view){job->from[index], job->to[index], divide_up(rect.width, POST_CELL),
                            divide_up(rect.height, POST_CELL), .first_sums = task.sums_count};
        task.sums_count += device_is_cpu(self->device)
                               ? view->rows
                               : divide_up(rect.width, POST_TILE_WIDTH) * divide_up(rect.height, POST_TILE_HEIGHT);
        floats += 6 * (size_t)view->columns * (size_t)view->rows;
    }
    self->scratch.owner = self->device;
    if (!buffer_reserve(&self->scratch, floats * sizeof(float) + (size_t)task.sums_count * sizeof(post_sums), error) ||
        (job->settings->auto_exposure && !reserve_exposure(self, error)))
        return false;
    task.exposure = (float *)self->exposure.memory;
    task.sums = (post_sums *)self->scratch.memory;
    float *next = (float *)(task.sums + task.sums_count);
    for (post_view *view = task.views; view < task.views + task.view_count; view++) {
        view->cells = next;
        view->across = next + 3 * (size_t)view->columns * (size_t)view->rows;
        next += 6 * (size_t)view->columns * (size_t)view->rows;
    }
    weigh_blur(&task, job->from[0].rect.height);
    if (device_is_cpu(self->device))
        run_on_cpu(self->device, &task);
    else
        ON_CUDA(launch_post(&task, self->device->public.stream));
    return true;
}

bool post_hand_over(const post_chain *from, post_chain *to, plait_error *error)
{
    return !from->exposure.memory ||
           (reserve_exposure(to, error) &&
            device_copy_now(device_is_cpu(to->device) ? from->device : to->device, to->exposure.memory,
                            from->exposure.memory, sizeof(float), error));
}

void post_free(post_chain *self)
{
    buffer_release(&self->scratch);
    buffer_release(&self->exposure);
}
