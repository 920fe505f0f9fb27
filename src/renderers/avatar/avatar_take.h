#pragma once

#include "base/memory.h"

#define AVATAR_MOST_TAKE_NUMBERS ((size_t)1 << 28)

/* Rows of numbers at rising times. It loops. */
typedef struct avatar_take {
    char *name;
    int width;
    bool holds_codes; /* or else signals */
    ARRAY(double) times;
    ARRAY(float) values;
} avatar_take;

/* A zeroed row at the end, or NULL. */
float *avatar_take_append(avatar_take *take, double seconds, plait_error *error);
/* Adds its value at that time to `sum`. */
void avatar_take_add(const avatar_take *take, double seconds, float *sum);
void avatar_take_free(avatar_take *take);
