/* The sending end of a call. */
#pragma once

#include "remote/code_packet.h"

typedef struct caller {
    udp_address address;
    packet_key key;
    int socket;
    double start_ms;
    uint32_t ticket_sequence; /* the first packet that had the present ticket */
    code_packet packet;       /* the next one's header */
    plait_call_report report;
} caller;

/* caller_close may follow even a failure. */
bool caller_open(caller *self, const char *address, const char *key_path, plait_error *error);
void caller_close(caller *self);
/* Set packet.avatar and packet.step first. `time_ms` is the moment that the code shows, by clock_ms. */
void caller_send(caller *self, const float *code, int length, double time_ms);
