/* For noticing that something has changed. */
#pragma once

#include <plait/pixel.h>

/* One to one in each argument, so that a change of one value always shows. */
static inline uint64_t digest_add(uint64_t digest, uint64_t value)
{
    return ((digest << 29 | digest >> 35) ^ value) * 0x9e3779b97f4a7c15u;
}

static inline uint64_t digest_floats(uint64_t digest, const float *values, int count)
{
    for (int index = 0; index < count; index++)
        digest = digest_add(digest, plait_float_bits(values[index]));
    return digest;
}
