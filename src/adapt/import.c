#include "adapt/import.h"

#include "device/device.h"

/* Below this, a shift counts as whole pixels. */
#define ROUNDING_PIXELS 2e-3f

enum {
    /* Waking threads for fewer pixels than this takes longer than converting them. */
    LEAST_SHARED_PIXELS = 16384
};

bool limits_change_camera(const view_limits *limits)
{
    return limits->flags & PLAIT_CENTERED || limits->fixed_size[0] != 0 || limits->fixed_size[1] != 0;
}

bool limits_check(const view_limits *limits, plait_error *error)
{
    int shorter = min_int(limits->fixed_size[0], limits->fixed_size[1]);
    int longer = max_int(limits->fixed_size[0], limits->fixed_size[1]);
    return (shorter == 0 && longer == 0) || (shorter > 0 && longer <= PLAIT_MAX_VIEW_SIZE) ||
           fail_argument(error, "a renderer's fixed size must be from 1 to %d a side", PLAIT_MAX_VIEW_SIZE);
}

plait_camera limits_camera(const view_limits *limits, const plait_camera *camera)
{
    plait_camera drawn = *camera;
    if (!limits_change_camera(limits))
        return drawn;
    /* First in the view's own pixels, so that cropping is all that is left where that can be. */
    int sizes[2] = {camera->view.width, camera->view.height};
    float middle[2];
    float extent[2];
    float zoom = limits->fixed_size[0] ? INFINITY : 1.0f;
    for (int axis = 0; axis < 2; axis++) {
        middle[axis] = limits->flags & PLAIT_CENTERED ? camera->center[axis] : 0.5f * (float)sizes[axis];
        extent[axis] = ceilf(2.0f * plait_max(middle[axis], (float)sizes[axis] - middle[axis]) - ROUNDING_PIXELS);
        int most = limits->fixed_size[axis] ? limits->fixed_size[axis] : PLAIT_MAX_VIEW_SIZE;
        zoom = plait_min((float)most / extent[axis], zoom);
    }
    for (int axis = 0; axis < 2; axis++) {
        int needed = max_int((int)ceilf(zoom * extent[axis] - ROUNDING_PIXELS), 1);
        sizes[axis] = limits->fixed_size[axis] ? limits->fixed_size[axis] : needed;
        drawn.focal[axis] = zoom * camera->focal[axis];
        drawn.center[axis] = 0.5f * (float)sizes[axis] + zoom * (camera->center[axis] - middle[axis]);
    }
    drawn.view.width = sizes[0];
    drawn.view.height = sizes[1];
    drawn.view.tangents[0] = -drawn.center[0] / drawn.focal[0];
    drawn.view.tangents[1] = ((float)sizes[0] - drawn.center[0]) / drawn.focal[0];
    drawn.view.tangents[2] = (drawn.center[1] - (float)sizes[1]) / drawn.focal[1];
    drawn.view.tangents[3] = drawn.center[1] / drawn.focal[1];
    return drawn;
}

plait_rect limits_rect(const view_limits *limits, const plait_camera *drawn, const plait_target *target)
{
    return limits_change_camera(limits) ? (plait_rect){0, 0, drawn->view.width, drawn->view.height}
                                        : target->image.rect;
}

import_task import_prepare(const view_limits *limits, const plait_job *job, int view, const plait_camera *drawn,
                           const plait_box *box)
{
    const plait_camera *camera = &job->cameras[view];
    plait_rect rect = limits_rect(limits, drawn, &job->targets[view]);
    import_task task = {.size = {rect.width, rect.height},
                        .flags = limits->flags & CONVERTED_FLAGS,
                        .depth_scale = 1.0f,
                        .to = job->targets[view].image,
                        .box = *box,
                        .box_depth = PLAIT_HALF_MAX};
    for (int axis = 0; axis < 2; axis++) {
        task.focal[axis] = camera->focal[axis];
        task.center[axis] = camera->center[axis];
        task.scale[axis] = drawn->focal[axis] / camera->focal[axis];
        task.offset[axis] = task.scale[axis] * (0.5f - camera->center[axis]) + drawn->center[axis] - 0.5f -
                            (float)(axis ? rect.y : rect.x);
        if (!limits_change_camera(limits))
            task.offset[axis] = -(float)(axis ? rect.y : rect.x);
        if (fabsf(task.offset[axis] - roundf(task.offset[axis])) < ROUNDING_PIXELS)
            task.offset[axis] = roundf(task.offset[axis]);
        task.resamples |= task.scale[axis] != 1.0f || task.offset[axis] != roundf(task.offset[axis]);
    }
    affine_multiply(job->elements->to_object, camera->to_world, task.to_object);
    if (box_is_finite(box)) {
        float to_camera[3][4];
        affine_multiply(camera->to_camera, job->elements->to_world, to_camera);
        plait_box seen = affine_box(to_camera, box);
        task.box_depth = plait_max(0.5f * (seen.min[2] + seen.max[2]), camera->view.near);
    }
    return task;
}

typedef struct importing {
    const import_task *task;
    plait_simd simd;
} importing;

static void import_row_task(void *context, int row, int thread)
{
    (void)thread;
    const importing *work = context;
    SIMD_PICK(import_row, work->simd)(work->task, work->task->to.rect.y + row);
}

void import_run(const plait_device *where, const import_task *task)
{
    importing work = {task, where->simd};
    if (where->kind != PLAIT_DEVICE_CPU)
        ON_CUDA(launch_import(task, where->stream));
    else if (rect_area(task->to.rect) >= LEAST_SHARED_PIXELS)
        plait_parallel_for(where->threads, task->to.rect.height, import_row_task, &work);
    else
        for (int row = 0; row < task->to.rect.height; row++)
            import_row_task(&work, row, 0);
}
