#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct sort_pair {
    uint32_t key;
    uint32_t value;
} sort_pair;

/* A stable sort on the low `key_bytes` of the keys. Returns whichever of the two arrays holds the result. */
sort_pair *radix_sort(sort_pair *pairs, sort_pair *spare, size_t count, int key_bytes);
