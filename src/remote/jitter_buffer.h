/* Turns codes that arrive unevenly, out of order or not at all into smooth motion. It knows no clock and no socket.
 *
 * On a clean link it adds no delay, and shows the newest code. Otherwise it plays as far behind as recent packets would
 * have needed for there always to be a later code to blend towards. */
#pragma once

#include "remote/code_packet.h"

#define JITTER_FRAMES 128

typedef struct jitter_frame {
    bool held;
    uint32_t sequence;
    double sent_ms;
    double transit_ms; /* with the difference between the two clocks */
    double needed_ms;  /* to have played up to its arrival without running dry, likewise */
    bool follows_gap;
    float code[PLAIT_MAX_CODE];
} jitter_frame;

/* All zero is empty. */
typedef struct jitter_buffer {
    jitter_frame frames[JITTER_FRAMES]; /* by sequence number */
    uint64_t count;
    uint32_t first;
    uint32_t newest;
    double least_transit_ms;
    double wanted_lag_ms;
    double lag_ms; /* from our clock to the caller's time that is shown; it drifts to the one wanted */
    double played_at_ms;
    bool playing;
} jitter_buffer;

typedef enum jitter_verdict {
    JITTER_ON_TIME,
    JITTER_LATE,
    JITTER_SEEN, /* or too old to tell; it is dropped */
} jitter_verdict;

jitter_verdict jitter_add(jitter_buffer *self, const code_packet *packet, double now_ms);
/* Leaves `code` alone if nothing has arrived. */
void jitter_play(jitter_buffer *self, double now_ms, float *code, int length);

static inline uint64_t jitter_lost(const jitter_buffer *self)
{
    return self->count ? (uint64_t)(self->newest - self->first) + 1 - self->count : 0;
}
