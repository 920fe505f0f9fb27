/* Messages hold structs, so no seed could outlast a change to one. They are written as usual, and the fuzzer's input is
 * a list of wounds: 8 bytes each, that say which message, where, and what becomes of it there. */
#pragma once

#include "remote/message.h"
#include "sandbox.h"

/* Applies the wounds for that message, out of `message_count`. Returns whether there were any. */
bool damage_message(message *target, int number, int message_count, const uint8_t *wounds, size_t size);

/* Seals are ignored, or no wound would reach the checks behind them. Only the seal covers an element's state, so a
 * thread that sets this checks an assignment and draws nothing. */
extern _Thread_local bool damage_stops_drawing;
