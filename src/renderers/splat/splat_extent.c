#include "renderers/splat/splat_extent.h"

#include "base/memory.h"
#include "renderers/splat/splat_math.h"

#include <stdlib.h>

enum {
    TASK_SPLATS = 1 << 16
};

/* In standard deviations, for an opaque splat, with room for the model's rounding. */
#define FARTHEST_SHOWN 3.34f

typedef struct measuring {
    const splat_cloud *cloud;
    plait_box *boxes; /* one for each task */
} measuring;

static void include_splat(plait_box *box, const splat *item)
{
    float w = item->rotation[0];
    float x = item->rotation[1];
    float y = item->rotation[2];
    float z = item->rotation[3];
    const float turn[3][3] = {{0.5f - y * y - z * z, x * y - w * z, x * z + w * y},
                              {x * y + w * z, 0.5f - x * x - z * z, y * z - w * x},
                              {x * z - w * y, y * z + w * x, 0.5f - x * x - y * y}};
    float shown = 2.004f * sqrtf(2.0f / LOG2_E * fast_log2(plait_max(255.0f * item->opacity, 1.0f)));
    for (int axis = 0; axis < 3; axis++) {
        float variance = 0.0f;
        for (int own = 0; own < 3; own++)
            variance += turn[axis][own] * item->scale[own] * turn[axis][own] * item->scale[own];
        box->min[axis] = plait_min(item->position[axis] - shown * sqrtf(variance), box->min[axis]);
        box->max[axis] = plait_max(item->position[axis] + shown * sqrtf(variance), box->max[axis]);
    }
}

static void measure_task(void *context, int index, int thread)
{
    (void)thread;
    const measuring *work = context;
    plait_box box = box_empty();
    size_t first = (size_t)index * TASK_SPLATS;
    for (size_t place = first; place < first + TASK_SPLATS && place < work->cloud->count; place++) {
        /* Nearly all are well inside already. */
        const splat *item = &work->cloud->splats[place];
        float reach = FARTHEST_SHOWN * plait_max(item->scale[0], plait_max(item->scale[1], item->scale[2]));
        bool inside = true;
        for (int axis = 0; axis < 3; axis++)
            inside &= (item->position[axis] - reach >= box.min[axis]) & (item->position[axis] + reach <= box.max[axis]);
        if (!inside)
            include_splat(&box, item);
    }
    work->boxes[index] = box;
}

bool splat_cloud_extent(const splat_cloud *cloud, const plait_threads *threads, plait_box *extent, plait_error *error)
{
    int task_count = divide_up((int)cloud->count, TASK_SPLATS);
    measuring work = {cloud, allocate((size_t)task_count, sizeof(plait_box), error)};
    if (!work.boxes)
        return false;
    plait_parallel_for(threads, task_count, measure_task, &work);
    *extent = box_empty();
    for (int index = 0; index < task_count; index++)
        box_include_box(extent, &work.boxes[index]);
    free(work.boxes);
    return true;
}

/* The linear approximation draws a splat of reach r at depth z inside the true picture of its ellipsoid enlarged
 * z / (z - r) times. That holds unless its Jacobian is clamped, which it is only well outside the view. */
void splat_view_bounds(const plait_element *element, const plait_camera *camera, plait_box *box)
{
    const splat_model *model = element->asset;
    float to_camera[3][4];
    affine_multiply(camera->to_camera, element->to_world, to_camera);
    plait_box centers = affine_box(to_camera, &model->centers);
    float nearest = centers.min[2];
    float reach = model->reach * affine_stretch(element->to_world);
    if (box_is_empty(&centers) || nearest <= 2.0f * reach)
        return;
    for (int axis = 0; axis < 2; axis++) {
        float low = axis ? -camera->view.tangents[3] : camera->view.tangents[0];
        float high = axis ? -camera->view.tangents[2] : camera->view.tangents[1];
        float margin = SPLAT_SLOPE_MARGIN * (high - low);
        float steepest = plait_max(high, -low) + margin;
        bool may_be_clamped =
            plait_min(centers.min[axis] / nearest, centers.min[axis] / centers.max[2]) < low - margin ||
            plait_max(centers.max[axis] / nearest, centers.max[axis] / centers.max[2]) > high + margin;
        if (may_be_clamped && reach * sqrtf(1.0f + steepest * steepest) > margin * nearest)
            return;
    }
    /* No splat reaches farther along an axis than from one side of the extent to the middle. */
    plait_box enlarged = model->bounds;
    for (int axis = 0; axis < 3; axis++) {
        float half_size = 0.5f * (enlarged.max[axis] - enlarged.min[axis]);
        float growth = plait_min(model->reach, half_size) * reach / (nearest - reach);
        enlarged.min[axis] -= growth;
        enlarged.max[axis] += growth;
    }
    *box = box_intersect(*box, &enlarged);
}
