#pragma once

#include <math.h>
#include <stddef.h>

/* The index of the first that is NaN or infinite, or else `count`. */
static inline size_t first_non_finite(const float *values, size_t count)
{
    /* A loop that never stops early is a vector loop. */
    int finite = 1;
    for (size_t index = 0; index < count; index++)
        finite &= fabsf(values[index]) < INFINITY;
    size_t index = finite ? count : 0;
    while (index < count && isfinite(values[index]))
        index++;
    return index;
}
