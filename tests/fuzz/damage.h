/* Messages hold structs, so no seed could outlast a change to one. They are written as usual, and the fuzzer's input is
 * a list of wounds: 8 bytes each, that say which message, where, and what becomes of it there. */
#pragma once

#include "remote/message.h"
#include "sandbox.h"

/* Applies the wounds for that message, out of `message_count`. Returns whether there were any. */
bool damage_message(message *target, int number, int message_count, const uint8_t *wounds, size_t size);

/* An assignment is checked only as far as reading it needs, so a thread that sets this reads it and draws nothing. */
extern _Thread_local bool damage_stops_drawing;
