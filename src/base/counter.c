#include "base/counter.h"

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* By difference, so that the count may wrap. */
static bool at_least(unsigned seen, unsigned value)
{
    return seen - value <= INT_MAX;
}

void counter_increment(counter *number)
{
    atomic_fetch_add(&number->value, 1);
    if (atomic_load(&number->sleepers))
        syscall(SYS_futex, &number->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool counter_wait(counter *number, unsigned value, double spin_ms, double deadline_ms)
{
    double spin_end_ms = clock_ms() + spin_ms;
    for (;;) {
        unsigned seen = atomic_load(&number->value);
        if (at_least(seen, value))
            return true;
        double now_ms = clock_ms();
        if (now_ms >= deadline_ms)
            return false;
        if (now_ms < spin_end_ms) {
            /* Yielding keeps a spinner from starving the thread that it waits for, when they share a core. */
            sched_yield();
            continue;
        }
        struct timespec timeout = clock_timespec(fmin(deadline_ms - now_ms, 1e6));
        atomic_fetch_add(&number->sleepers, 1);
        syscall(SYS_futex, &number->value, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
        atomic_fetch_sub(&number->sleepers, 1);
    }
}
