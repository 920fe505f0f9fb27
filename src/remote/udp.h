/* Datagram sockets that never block. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>

#define UDP_MOST_BYTES 65536

typedef struct udp_address {
    struct sockaddr_storage storage;
    socklen_t length;
    char text[128]; /* for messages */
} udp_address;

/* "[HOST:]PORT", on loopback without a HOST. Only with `may_look_up` can that be a name other than localhost. */
bool udp_parse(const char *text, bool may_look_up, udp_address *address, plait_error *error);
bool udp_is_loopback(const udp_address *address);
bool udp_same_host(const udp_address *a, const udp_address *b);
/* The same port on every interface. */
udp_address udp_any_host(const udp_address *address);
/* That UDP and IP add to a datagram. */
size_t udp_header_bytes(const udp_address *address);

/* Each returns a descriptor, or -1. */
int udp_listen(const udp_address *address, plait_error *error);
int udp_connect(const udp_address *address, plait_error *error);
/* Takes -1. */
void udp_close(int descriptor);

/* False if nothing waits. `from` may be NULL. */
bool udp_receive(int descriptor, void *bytes, size_t capacity, size_t *size, udp_address *from);
/* A datagram that can't be sent is lost, as any may be. `to` is NULL on a connected socket. */
void udp_send(int descriptor, const void *bytes, size_t size, const udp_address *to);
