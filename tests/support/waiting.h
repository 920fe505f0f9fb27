/* Waiting for a state, so that a test passes on a machine of any speed. */
#pragma once

#include "support/testing.h"

#include "base/clock.h"

#include <unistd.h>

/* Longer than anything takes that ends at all. As a budget it makes frames live, and none misses it. */
#define PATIENT_MS 120000.0
/* A budget for a frame that must give up. Any frame may miss it, so nothing may count on one being in time. */
#define HASTY_MS 10.0

/* Evaluates `step` until the condition holds after it, with pauses that let other threads and processes go on. */
#define step_until(step, condition)                                                                                    \
    for (double give_up_ms = clock_ms() + PATIENT_MS; (step), !(condition); usleep(1000))                              \
        if (clock_ms() > give_up_ms)                                                                                   \
    fail_msg("it never came to pass that %s", #condition)

#define wait_until(condition) step_until((void)0, condition)
