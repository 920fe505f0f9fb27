#include "remote/jitter_buffer.h"

/* A link is clean while fewer than this many of the buffer's packets were held up, or came after a gap. */
#define LEAST_DISTURBED 5
#define HELD_UP_MS 4.0
#define LONGEST_DELAY_MS 250.0
/* How much slower and faster than life it may play while its delay changes. */
#define MOST_SLOWING 0.25
#define MOST_HURRYING 0.05

static void choose_lag(jitter_buffer *self)
{
    self->least_transit_ms = INFINITY;
    for (const jitter_frame *frame = self->frames; frame < self->frames + JITTER_FRAMES; frame++)
        if (frame->held)
            self->least_transit_ms = fmin(frame->transit_ms, self->least_transit_ms);
    int disturbed_count = 0;
    double needed_ms = self->least_transit_ms;
    for (const jitter_frame *frame = self->frames; frame < self->frames + JITTER_FRAMES; frame++)
        if (frame->held) {
            disturbed_count += frame->follows_gap || frame->transit_ms > self->least_transit_ms + HELD_UP_MS;
            needed_ms = fmax(frame->needed_ms, needed_ms);
        }
    self->wanted_lag_ms =
        fmin(needed_ms, self->least_transit_ms + (disturbed_count < LEAST_DISTURBED ? 0.0 : LONGEST_DELAY_MS));
}

jitter_verdict jitter_add(jitter_buffer *self, const code_packet *packet, double now_ms)
{
    jitter_frame *frame = &self->frames[packet->sequence % JITTER_FRAMES];
    bool is_newest = self->count == 0 || packet->sequence > self->newest;
    if (!is_newest &&
        (self->newest - packet->sequence >= JITTER_FRAMES || (frame->held && frame->sequence == packet->sequence)))
        return JITTER_SEEN;
    double sent_ms = (double)packet->time_us / 1e3;
    bool advances = is_newest && self->count > 0;
    double dry_since_ms = advances ? self->frames[self->newest % JITTER_FRAMES].sent_ms : sent_ms;
    *frame = (jitter_frame){true,
                            packet->sequence,
                            sent_ms,
                            now_ms - sent_ms,
                            now_ms - dry_since_ms,
                            advances && packet->sequence - self->newest > 1};
    memcpy(frame->code, packet->code, (size_t)packet->length * sizeof(float));
    self->first = self->count == 0 || packet->sequence < self->first ? packet->sequence : self->first;
    self->newest = is_newest ? packet->sequence : self->newest;
    self->count++;
    for (jitter_frame *old = self->frames; old < self->frames + JITTER_FRAMES; old++)
        old->held &= self->newest - old->sequence < JITTER_FRAMES;
    choose_lag(self);
    return !is_newest && self->playing && sent_ms < self->played_at_ms - self->lag_ms ? JITTER_LATE : JITTER_ON_TIME;
}

void jitter_play(jitter_buffer *self, double now_ms, float *code, int length)
{
    if (self->count == 0)
        return;
    double elapsed_ms = now_ms - self->played_at_ms;
    double change_ms = self->wanted_lag_ms - self->lag_ms;
    bool jumps = !self->playing || fabs(change_ms) > LONGEST_DELAY_MS;
    self->lag_ms += jumps ? change_ms : fmin(fmax(change_ms, -MOST_HURRYING * elapsed_ms), MOST_SLOWING * elapsed_ms);
    self->played_at_ms = now_ms;
    self->playing = true;

    double shown_ms = now_ms - self->lag_ms;
    const jitter_frame *before = NULL;
    const jitter_frame *after = NULL;
    for (const jitter_frame *frame = self->frames; frame < self->frames + JITTER_FRAMES; frame++) {
        if (frame->held && frame->sent_ms <= shown_ms && (!before || frame->sequence > before->sequence))
            before = frame;
        if (frame->held && frame->sent_ms > shown_ms && (!after || frame->sequence < after->sequence))
            after = frame;
    }
    float share = before && after ? (float)((shown_ms - before->sent_ms) / (after->sent_ms - before->sent_ms)) : 0.0f;
    before = before ? before : after;
    after = after ? after : before;
    for (int index = 0; before && index < length; index++)
        code[index] = before->code[index] + share * (after->code[index] - before->code[index]);
}
