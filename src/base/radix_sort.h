#pragma once

#include <plait/renderer.h>

#include <stddef.h>
#include <stdint.h>

typedef struct sort_pair {
    uint32_t key;
    uint32_t value;
} sort_pair;

/* A stable sort on the low `key_bytes` of the keys. Returns whichever of the two arrays holds the result. */
sort_pair *radix_sort(sort_pair *pairs, sort_pair *spare, size_t count, int key_bytes);
/* The same on three bytes, in two passes instead of three. It gains if there are more pairs than digits. */
#define RADIX_WIDE_DIGITS 4096
sort_pair *radix_sort_wide(sort_pair *pairs, sort_pair *spare, size_t count);
/* The same on whole keys, with the result in `pairs`. Threads share the work by the keys' top bytes. */
void radix_sort_parallel(sort_pair *pairs, sort_pair *spare, size_t count, const plait_threads *threads);

/* A key of 30 bits along a space-filling curve, from three coordinates below 1024. */
static inline uint32_t morton_code(const uint32_t cell[3])
{
    uint32_t code = 0;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t bits = (cell[axis] | cell[axis] << 16) & 0x030000ffu;
        bits = (bits | bits << 8) & 0x0300f00fu;
        bits = (bits | bits << 4) & 0x030c30c3u;
        code |= ((bits | bits << 2) & 0x09249249u) << axis;
    }
    return code;
}
