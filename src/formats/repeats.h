/* A few bytes can name a large thing again, so readers keep track of what they have read. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* The same however a path is spelt. */
typedef struct source_identity {
    uint64_t device;
    uint64_t place;
} source_identity;

bool identify_file(const char *path, source_identity *identity, plait_error *error);

static inline source_identity identify_memory(const void *start)
{
    return (source_identity){UINT64_MAX, (uintptr_t)start};
}

/* If `key` has come before, changes `index` to the one that it came with then. `seen` starts as NULL, and is freed with
 * json_decref. */
bool find_first(json_t **seen, const void *key, size_t key_bytes, size_t *index, plait_error *error);
