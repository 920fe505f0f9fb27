/* A call's packets (docs/avatars.md). Each stands alone, so no loss can spoil another. */
#pragma once

#include "remote/udp.h"

#include <plait/avatar.h>

#define PACKET_VERSION 1
#define PACKET_MOST_BYTES 2048
#define PACKET_KEY_BYTES 32

typedef struct packet_key {
    uint8_t bytes[PACKET_KEY_BYTES];
} packet_key;

typedef enum packet_kind {
    PACKET_CODE,
    PACKET_TICKET, /* a listener's answer, which has only the header */
} packet_kind;

typedef struct code_packet {
    packet_kind kind;
    uint64_t session; /* the caller's random number */
    uint64_t ticket;  /* the listener's, which proves that the packet is no recording; 0 asks for it */
    uint32_t sequence;

    uint32_t avatar; /* see avatar_identity; 0 goes with any */
    uint64_t time_us;
    float step;
    int length;
    float code[PLAIT_MAX_CODE];
} code_packet;

typedef enum packet_verdict {
    PACKET_AUTHENTIC,
    PACKET_MALFORMED,
    PACKET_FORGED,
} packet_verdict;

/* Without a file the key is all zero, which only loopback may use. */
bool packet_key_read(const char *path, const udp_address *address, packet_key *key, plait_error *error);
/* Never 0. Call packet_key_read first. */
uint64_t packet_random(void);

/* Returns its size. */
size_t packet_seal(const code_packet *packet, const packet_key *key, uint8_t bytes[PACKET_MOST_BYTES]);
packet_verdict packet_open(const uint8_t *bytes, size_t size, const packet_key *key, code_packet *packet);
