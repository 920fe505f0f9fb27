/* A number that only rises, and that threads can wait for. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct counter {
    atomic_uint value;
    atomic_uint sleepers;
} counter;

/* Whatever this thread wrote before is visible to one that sees the new value. */
void counter_increment(counter *number);

/* Polls for spin_ms, because waking a thread costs as much as a small job; then sleeps. Returns false if the clock
 * reaches deadline_ms first; INFINITY waits for ever. */
bool counter_wait(counter *number, unsigned value, double spin_ms, double deadline_ms);
