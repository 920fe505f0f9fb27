/* Wraps a function from a view to tensors. */
#include "adapt/adapt.h"

#include "adapt/fence.h"
#include "adapt/import.h"
#include "base/memory.h"
#include "device/scratch.h"

#include <cglm/cglm.h>
#include <stdlib.h>

typedef struct workspace {
    const plait_tensor_renderer *foreign;
    device_scratch uploads[3];
    fence fence;
} workspace;

static view_limits limits_of(const plait_tensor_renderer *foreign)
{
    return (view_limits){foreign->flags, {foreign->fixed_size[0], foreign->fixed_size[1]}};
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    const plait_tensor_renderer *foreign = user;
    *asset = (plait_asset){.up = foreign->up, .bounds = foreign->bounds};
    return !request->path || fail(error, "the renderer \"%s\" takes no file", foreign->name);
}

static bool open_workspace(void *user, const plait_device *device, void **pointer, plait_error *error)
{
    (void)device;
    workspace *work = *pointer = allocate(1, sizeof *work, error);
    if (work)
        work->foreign = user;
    return work != NULL;
}

static void close_workspace(const plait_device *device, void *pointer)
{
    workspace *work = pointer;
    if (work->foreign->close)
        work->foreign->close(work->foreign->user, device);
    fence_restore(&work->fence);
    for (int index = 0; index < COUNT_OF(work->uploads); index++)
        device->release(device, work->uploads[index].memory);
    fence_free(&work->fence);
    free(work);
}

/* Metres in one of the element's units. */
static float mean_scale(const plait_element *element)
{
    mat3 rows;
    for (int row = 0; row < 3; row++)
        memcpy(rows[row], element->to_world[row], sizeof rows[row]);
    return cbrtf(fabsf(glm_mat3_det(rows)));
}

static plait_tensor_view describe_view(const plait_job *job, int eye, const plait_camera *camera, plait_rect rect)
{
    const plait_element *element = job->elements;
    float scale = mean_scale(element);
    plait_tensor_view view = {.device = job->device,
                              .focal = {camera->focal[0], camera->focal[1]},
                              .center = {camera->center[0], camera->center[1]},
                              .near = camera->view.near / scale,
                              .width = camera->view.width,
                              .height = camera->view.height,
                              .rect = rect,
                              .eye = eye,
                              .element = element->index,
                              .quality = job->quality,
                              .time = job->time,
                              .frame = job->frame,
                              .code = element->code,
                              .code_length = element->code_length};
    affine_point(element->to_object, job->viewer, view.viewer);
    affine_multiply(element->to_object, camera->to_world, view.to_object);
    affine_multiply(camera->to_camera, element->to_world, view.to_camera);
    for (int row = 0; row < 3; row++) {
        glm_vec3_scale(view.to_object[row], scale, view.to_object[row]);
        for (int column = 0; column < 4; column++)
            view.to_camera[row][column] /= scale;
    }
    return view;
}

static bool fit_picture(const struct DLManagedTensor *source, plait_rect rect, int64_t channels, bool channels_first,
                        tensor *picture)
{
    if (!channels_first)
        return tensor_fit(source, (int64_t[]){rect.height, rect.width, channels}, picture);
    if (!tensor_fit(source, (int64_t[]){channels, rect.height, rect.width}, picture))
        return false;
    int64_t strides[3] = {picture->strides[1], picture->strides[2], picture->strides[0]};
    memcpy(picture->strides, strides, sizeof strides);
    return true;
}

static bool fail_shape(const struct DLManagedTensor *source, const plait_tensor_view *view, int64_t channels,
                       bool channels_first, tensor *picture, plait_error *error)
{
    plait_rect rect = view->rect;
    shape_text given = tensor_shape_text(source);
    if (fit_picture(source, rect, channels, !channels_first, picture))
        return fail(error, "its shape is %s; %s channels_first", given.text, channels_first ? "don't set" : "set");
    if (channels > 1 && fit_picture(source, rect, 1, false, picture))
        return fail(error, "its shape is %s, with one number for each pixel; it needs red, green and blue", given.text);
    if (rect.width != view->width || rect.height != view->height)
        return fail(error,
                    "its shape is %s, but the rectangle has %d rows of %d pixels; draw that, or only whole views",
                    given.text, rect.height, rect.width);
    return fail(error, "its shape is %s, but the view has %d rows of %d pixels", given.text, rect.height, rect.width);
}

/* Copies all from the lowest address to the highest, so that the strides stay right. */
static bool upload_picture(tensor *picture, const int64_t shape[3], device_scratch *copy, const plait_device *device,
                           plait_error *error)
{
    int64_t low = 0;
    int64_t high = (int64_t)number_bytes(picture->type);
    for (int axis = 0; axis < 3; axis++)
        *(picture->strides[axis] < 0 ? &low : &high) += (shape[axis] - 1) * picture->strides[axis];
    if (!scratch_reserve(copy, device, (size_t)(high - low), error) ||
        !device->upload(device, copy->memory, picture->data + low, (size_t)(high - low), error))
        return false;
    picture->data = copy->memory - low;
    return true;
}

static bool open_picture(workspace *work, const plait_tensor_view *view, const struct DLManagedTensor *source,
                         int index, tensor *picture, plait_error *error)
{
    if (!tensor_open(source, picture, error))
        return false;
    int64_t channels = index > 0 ? 1 : picture->count / (int64_t)rect_area(view->rect);
    channels = index > 0 || (channels >= 3 && channels <= 5) ? channels : 3;
    bool channels_first = work->foreign->channels_first;
    if (!fit_picture(source, view->rect, channels, channels_first, picture))
        return fail_shape(source, view, channels, channels_first, picture, error);
    const plait_device *device = view->device;
    if (picture->gpu != TENSOR_ON_HOST)
        return picture->gpu == device->cuda_ordinal ||
               fail(error, "it is on cuda:%d; put it on the view's device, or say where the renderer runs",
                    picture->gpu);
    int64_t shape[3] = {view->rect.height, view->rect.width, channels};
    return device->kind == PLAIT_DEVICE_CPU || upload_picture(picture, shape, &work->uploads[index], device, error);
}

static bool open_pictures(workspace *work, const plait_tensor_view *view, const plait_tensors *result,
                          import_task *task, plait_error *error)
{
    static const char *const names[] = {"colour", "alpha", "depth"};
    const struct DLManagedTensor *sources[] = {result->color, result->alpha, result->depth};
    tensor *pictures[] = {&task->color, &task->alpha, &task->depth};
    if (!result->color)
        return fail(error, "the renderer returned no colour");
    for (int index = 0; index < 3; index++) {
        if (sources[index] && !open_picture(work, view, sources[index], index, pictures[index], error))
            return fail_in(error, "the %s that it returned", names[index]);
        bool is_in_color = index > 0 && task->color.count > (2 + index) * (int64_t)rect_area(view->rect);
        if (is_in_color && sources[index])
            return fail(error,
                        "it returned %s twice: by itself, and as channel %d of its colour. The order is colour, alpha, "
                        "depth; for colour and depth in one array, return both[..., :3], alpha, both[..., 3]",
                        names[index], 3 + index);
        if (is_in_color) {
            *pictures[index] = task->color;
            pictures[index]->data = tensor_address(&task->color, 0, 0, 2 + index);
        }
    }
    if (work->foreign->flags & PLAIT_NO_ALPHA)
        task->alpha.data = NULL;
    if (work->foreign->flags & PLAIT_NO_DEPTH)
        task->depth.data = NULL;
    return true;
}

static bool render_view(workspace *work, const plait_job *job, int eye, plait_error *error)
{
    const plait_tensor_renderer *foreign = work->foreign;
    view_limits limits = limits_of(foreign);
    plait_camera camera = limits_camera(&limits, &job->cameras[eye]);
    plait_tensor_view view = describe_view(job, eye, &camera, limits_rect(&limits, &camera, &job->targets[eye]));
    plait_tensors result = {0};
    if (!fence_begin(&work->fence, job->device, foreign->flags, error) ||
        !foreign->draw(foreign->user, &view, &result, error) ||
        !fence_end(&work->fence, job->device, foreign->flags, error)) {
        fence_restore(&work->fence);
        return false;
    }
    import_task task = import_prepare(&limits, job, eye, &camera, &job->elements->bounds);
    task.depth_scale = mean_scale(job->elements);
    if (!open_pictures(work, &view, &result, &task, error))
        return false;
    import_run(job->device, &task);
    return true;
}

static bool render(const plait_job *job, plait_error *error)
{
    for (int eye = 0; eye < job->view_count; eye++)
        if (!rect_is_empty(job->targets[eye].image.rect) && !render_view(job->workspace, job, eye, error))
            return false;
    return true;
}

bool adapt_tensor_renderer(const plait_tensor_renderer *foreign, plait_renderer *adapted, plait_error *error)
{
    static const char *const no_options[] = {NULL};
    const unsigned passed = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_WHOLE_VIEWS | PLAIT_KEEPS_HISTORY;
    view_limits limits = limits_of(foreign);
    if (!foreign->draw || (unsigned)foreign->up > PLAIT_UP_PLUS_Z)
        return fail_argument(error, "a renderer needs a `draw` callback and a valid `up`");
    if (box_is_empty(&foreign->bounds))
        return fail_argument(error, "a renderer's bounds must go from low to high on each axis");
    plait_tensor_renderer *kept = limits_check(&limits, error) ? allocate(1, sizeof *kept, error) : NULL;
    if (!kept)
        return false;
    *kept = *foreign;
    *adapted =
        (plait_renderer){PLAIT_RENDERER_HEADER,
                         .name = foreign->name,
                         .flags = (foreign->flags & passed) | (limits_change_camera(&limits) ? PLAIT_WHOLE_VIEWS : 0),
                         .margin = foreign->margin,
                         .options = no_options,
                         .user = kept,
                         .load = load,
                         .open = open_workspace,
                         .close = close_workspace,
                         .render = render};
    return true;
}
