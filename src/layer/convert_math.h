/* From what a renderer declares that it stores to the layer contract. */
#pragma once

#include <plait/renderer.h>

#define CONVERTED_FLAGS (PLAIT_STRAIGHT_ALPHA | PLAIT_LINEAR_LIGHT | PLAIT_RAY_DISTANCE)

typedef struct convert_task {
    plait_image from;
    unsigned flags;
    float focal[2];
    float center[2];
} convert_task;

/* Light with no alpha has nothing to be divided by, and is encoded as it is. */
PLAIT_INLINE float convert_channel(float value, float alpha, unsigned flags)
{
    bool straight = flags & PLAIT_STRAIGHT_ALPHA;
    if (!(flags & PLAIT_LINEAR_LIGHT))
        return straight ? value * alpha : value;
    if (straight)
        return plait_srgb_encode(value) * alpha;
    return alpha > 0.0f ? plait_srgb_encode(value / alpha) * alpha : plait_srgb_encode(value);
}

PLAIT_INLINE plait_pixel converted_pixel(const convert_task *task, int x, int y)
{
    plait_pixel pixel = plait_fetch(&task->from, x, y);
    pixel.red = convert_channel(pixel.red, pixel.alpha, task->flags);
    pixel.green = convert_channel(pixel.green, pixel.alpha, task->flags);
    pixel.blue = convert_channel(pixel.blue, pixel.alpha, task->flags);
    if (task->flags & PLAIT_RAY_DISTANCE) {
        float right = ((float)x + 0.5f - task->center[0]) / task->focal[0];
        float down = ((float)y + 0.5f - task->center[1]) / task->focal[1];
        pixel.depth /= sqrtf(1.0f + right * right + down * down);
    }
    return pixel;
}
