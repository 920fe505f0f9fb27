#include "post/post.h"

#include "base/memory.h"
#include "post/post_cpu.h"
#include "post/post_kernels.h"

#define ADAPTATION_SECONDS 0.5
#define BLOOM_SHARE 0.012f /* the blur's standard deviation, over the view's height */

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
    const bool on_cpu = device_is_cpu(self->device);
    const size_t planes = on_cpu ? 3 : 6;
    size_t floats = 0;
    for (int index = 0; index < job->view_count; index++) {
        plait_rect rect = job->from[index].rect;
        post_view *view = &task.views[index];
        *view = (post_view){job->from[index], job->to[index], divide_up(rect.width, POST_CELL),
                            divide_up(rect.height, POST_CELL), .first_sums = task.sums_count};
        task.sums_count +=
            on_cpu ? view->rows : divide_up(rect.width, POST_TILE_WIDTH) * divide_up(rect.height, POST_TILE_HEIGHT);
        floats += planes * (size_t)view->columns * (size_t)view->rows;
    }
    weigh_blur(&task, job->from[0].rect.height);
    const size_t thread_bytes = on_cpu ? post_cpu_bytes(&task, self->device->threads->count) : 0;
    self->scratch.owner = self->device;
    if (!buffer_reserve(&self->scratch,
                        thread_bytes + floats * sizeof(float) + (size_t)task.sums_count * sizeof(post_sums), error) ||
        (job->settings->auto_exposure && !reserve_exposure(self, error)))
        return false;
    task.exposure = (float *)self->exposure.memory;
    task.sums = (post_sums *)(self->scratch.memory + thread_bytes);
    float *next = (float *)(task.sums + task.sums_count);
    for (post_view *view = task.views; view < task.views + task.view_count; view++) {
        view->cells = next;
        view->across = on_cpu ? NULL : next + 3 * (size_t)view->columns * (size_t)view->rows;
        next += planes * (size_t)view->columns * (size_t)view->rows;
    }
    if (on_cpu)
        post_on_cpu(&task, self->device->threads, self->device->public.simd, self->scratch.memory);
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
