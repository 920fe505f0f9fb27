#pragma once

#include "base/vector.h"

static inline vector3 box_center(const plait_box *box)
{
    return vector_mix(vector_load(box->min), vector_load(box->max), 0.5f);
}

static inline float box_diagonal(const plait_box *box)
{
    return vector_length(vector_subtract(vector_load(box->max), vector_load(box->min)));
}
