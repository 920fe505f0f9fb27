#pragma once

#include <time.h>

/* Monotonic. */
static inline double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static inline struct timespec clock_timespec(double time_ms)
{
    time_t seconds = (time_t)(time_ms / 1e3);
    long nanoseconds = (long)((time_ms - (double)seconds * 1e3) * 1e6);
    return (struct timespec){seconds, nanoseconds < 0 ? 0 : nanoseconds > 999999999 ? 999999999 : nanoseconds};
}
