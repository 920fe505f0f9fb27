/* Times as the survey reads them: [by the wall clock, on all cores together], in milliseconds. */
#pragma once

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

typedef struct duration {
    double wall_ms;
    double cpu_ms;
} duration;

static inline double milliseconds_of(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

/* It counts the children that have ended. */
static inline duration now(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    double children_ms = 1e3 * (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
                         1e-3 * (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec);
    return (duration){milliseconds_of(CLOCK_MONOTONIC), milliseconds_of(CLOCK_PROCESS_CPUTIME_ID) + children_ms};
}

static inline void add_time_since(duration start, duration *total)
{
    duration end = now();
    total->wall_ms += end.wall_ms - start.wall_ms;
    total->cpu_ms += end.cpu_ms - start.cpu_ms;
}

/* A line of the form NAME WALL CPU. */
static inline void report(const char *name, duration time)
{
    printf("%s %.4f %.4f\n", name, time.wall_ms, time.cpu_ms);
}
