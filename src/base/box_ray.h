#pragma once

#include "base/geometry.h"

/* Whether a camera's ray through (right, down, 1) meets the box in front of it, and the depths at which its line enters
 * and leaves. `to_box` is from the camera's axes to the box's. */
PLAIT_INLINE bool box_along_ray(const plait_box *box, const float to_box[3][4], float right, float down,
                                float depths[2])
{
    depths[0] = -INFINITY;
    depths[1] = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        const float *row = to_box[axis];
        float step = 1.0f / (row[0] * right + row[1] * down + row[2]);
        float low = (box->min[axis] - row[3]) * step;
        float high = (box->max[axis] - row[3]) * step;
        depths[0] = plait_max(plait_min(low, high), depths[0]);
        depths[1] = plait_min(plait_max(low, high), depths[1]);
    }
    return depths[0] <= depths[1] && depths[1] > 0.0f;
}
