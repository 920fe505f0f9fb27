/* What comes back from a device in another process: whether it failed, its times, and where its pieces are. */
#pragma once

#include "engine/worker.h"

/* Times travel as they are from `start_ms`, and pieces from `memory`, which has `bytes`. */
typedef struct result_frame {
    double start_ms;
    const char *memory;
    size_t bytes;
} result_frame;

/* Begins the message. */
void result_write(message *answer, assignment *work, result_frame frame);
/* After message_open. Fails as the assignment did. */
bool result_read(message *answer, worker *runner, result_frame frame, plait_error *error);

/* Whether a piece from another process lies in one of the views, and its table in its parcel. */
bool piece_is_sound(const view_sets *views, const layer_piece *piece, bool is_packed);
