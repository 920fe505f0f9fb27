#pragma once

#include <sched.h>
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

/* The kernel wakes a thread some 60 microseconds late, so the last of the wait is spent polling. */
static inline void sleep_until_ms(double time_ms)
{
    const double polled_ms = 0.15;
    struct timespec wake = clock_timespec(time_ms - polled_ms);
    while (clock_ms() < time_ms - polled_ms)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    while (clock_ms() < time_ms)
        sched_yield();
}
