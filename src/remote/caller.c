#include "remote/caller.h"

#include "base/clock.h"

#include <sodium.h>

#define MOST_ANSWERS 64

bool caller_open(caller *self, const char *address, const char *key_path, plait_error *error)
{
    *self = (caller){.socket = -1, .start_ms = clock_ms()};
    if (!udp_parse(address, true, &self->address, error) ||
        !packet_key_read(key_path, &self->address, &self->key, error))
        return false;
    self->socket = udp_connect(&self->address, error);
    return self->socket >= 0;
}

void caller_close(caller *self)
{
    udp_close(self->socket);
    sodium_memzero(&self->key, sizeof self->key);
}

/* An answer repeats the sequence number that it is for, so one from before the present ticket is known to be stale. */
static void take_answers(caller *self)
{
    uint8_t bytes[PACKET_MOST_BYTES];
    size_t size;
    code_packet answer;
    for (int count = 0; count < MOST_ANSWERS && udp_receive(self->socket, bytes, sizeof bytes, &size, NULL); count++)
        if (packet_open(bytes, size, &self->key, &answer) == PACKET_AUTHENTIC && answer.kind == PACKET_TICKET &&
            answer.session == self->packet.session && answer.sequence >= self->ticket_sequence) {
            self->packet.ticket = answer.ticket;
            self->ticket_sequence = self->packet.sequence;
            self->report.answered = true;
        }
}

void caller_send(caller *self, const float *code, int length, double time_ms)
{
    code_packet *packet = &self->packet;
    /* At the start, and when the count has gone round, which would repeat a nonce. */
    if (packet->sequence == 0) {
        packet->session = packet_random();
        packet->ticket = self->ticket_sequence = 0;
    }
    take_answers(self);
    packet->time_us = (uint64_t)(fmax(time_ms - self->start_ms, 0.0) * 1e3);
    packet->length = length;
    memcpy(packet->code, code, (size_t)length * sizeof *code);
    uint8_t bytes[PACKET_MOST_BYTES];
    size_t size = packet_seal(packet, &self->key, bytes);
    udp_send(self->socket, bytes, size, NULL);
    packet->sequence++;
    self->report.packets++;
    self->report.bytes += size + udp_header_bytes(&self->address);
}
