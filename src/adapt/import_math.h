/* One pixel of a layer, from the picture that a foreign renderer drew. */
#pragma once

#include "base/box_ray.h"
#include "formats/tensor.h"
#include "layer/convert_math.h"

typedef struct import_task {
    /* By row, column and channel. Alpha and depth have no data if the renderer has none. */
    tensor color;
    tensor alpha;
    tensor depth;
    int size[2];
    unsigned flags; /* CONVERTED_FLAGS */
    float depth_scale;

    /* The layer's pixel (x, y) is at scale * (x, y) + offset among the tensors' pixels. */
    float scale[2];
    float offset[2];
    bool resamples; /* that is not just a shift by whole pixels */

    plait_image to;
    float focal[2];
    float center[2];
    float to_object[3][4]; /* from the layer's camera */
    plait_box box;
    float box_depth; /* of its centre */
} import_task;

/* Alpha is premultiplied here, because straight colours can't be interpolated. */
PLAIT_INLINE plait_pixel import_sample(const import_task *task, int x, int y)
{
    plait_pixel pixel;
    pixel.depth = task->depth.data ? tensor_read(&task->depth, y, x, 0) * task->depth_scale : 1.0f;
    if (task->alpha.data)
        pixel.alpha = tensor_read(&task->alpha, y, x, 0);
    else
        pixel.alpha = pixel.depth > 0.0f && pixel.depth < PLAIT_HALF_MAX ? 1.0f : 0.0f;
    unsigned flags = task->alpha.data ? task->flags : task->flags | PLAIT_STRAIGHT_ALPHA;
    pixel.red = convert_channel(tensor_read(&task->color, y, x, 0), pixel.alpha, flags);
    pixel.green = convert_channel(tensor_read(&task->color, y, x, 1), pixel.alpha, flags);
    pixel.blue = convert_channel(tensor_read(&task->color, y, x, 2), pixel.alpha, flags);
    return pixel;
}

/* Bilinear, but with the depth of the sample that counts most: a mean would float between two surfaces. */
PLAIT_INLINE plait_pixel import_resample(const import_task *task, float x, float y)
{
    x = plait_clamp(x, 0.0f, (float)(task->size[0] - 1));
    y = plait_clamp(y, 0.0f, (float)(task->size[1] - 1));
    float right = x - floorf(x);
    float down = y - floorf(y);
    plait_pixel sum = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    float most = 0.0f;
    for (int corner = 0; corner < 4; corner++) {
        float weight = (corner & 1 ? right : 1.0f - right) * (corner & 2 ? down : 1.0f - down);
        if (weight == 0.0f)
            continue;
        plait_pixel sample = import_sample(task, (int)x + (corner & 1), (int)y + (corner >> 1));
        sum.red += weight * sample.red;
        sum.green += weight * sample.green;
        sum.blue += weight * sample.blue;
        sum.alpha += weight * sample.alpha;
        float strength = weight * (sample.alpha > 0.0f ? sample.alpha : sample.red + sample.green + sample.blue);
        sum.depth = strength > most ? sample.depth : sum.depth;
        most = plait_max(strength, most);
    }
    return sum;
}

/* Whether the ray meets the box. From outside, the picture is a card through the box's centre; from inside, its walls.
 */
PLAIT_INLINE bool import_box_depth(const import_task *task, float right, float down, float *depth)
{
    float span[2];
    bool meets = box_along_ray(&task->box, task->to_object, right, down, span);
    *depth = !meets ? task->box_depth : span[0] < 0.0f ? span[1] : plait_clamp(task->box_depth, span[0], span[1]);
    *depth = plait_min(*depth, PLAIT_HALF_MAX);
    return meets;
}

PLAIT_INLINE plait_pixel import_pixel(const import_task *task, int x, int y)
{
    plait_pixel pixel = task->resamples ? import_resample(task, task->scale[0] * (float)x + task->offset[0],
                                                          task->scale[1] * (float)y + task->offset[1])
                                        : import_sample(task, x + (int)task->offset[0], y + (int)task->offset[1]);
    float right = ((float)x + 0.5f - task->center[0]) / task->focal[0];
    float down = ((float)y + 0.5f - task->center[1]) / task->focal[1];
    if (task->depth.data) {
        if (task->flags & PLAIT_RAY_DISTANCE)
            pixel.depth /= sqrtf(1.0f + right * right + down * down);
    } else if (!import_box_depth(task, right, down, &pixel.depth) && !task->alpha.data) {
        pixel.red = pixel.green = pixel.blue = pixel.alpha = 0.0f;
    }
    return pixel;
}
