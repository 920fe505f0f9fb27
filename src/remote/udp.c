#include "remote/udp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool udp_parse(const char *text, bool may_look_up, udp_address *address, plait_error *error)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    char *end;
    long number = strtol(port, &end, 10);
    char host[256] = "127.0.0.1";
    if (*end || number < 1 || number > 65535 || strlen(text) >= sizeof host)
        return fail(error, "\"%.100s\" is no address: give [HOST:]PORT, with a port from 1 to 65535", text);
    int bracket = colon && text[0] == '[' && colon[-1] == ']';
    if (colon && strncmp(text, "localhost:", 10) != 0)
        snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);
    struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV | (may_look_up ? 0 : AI_NUMERICHOST),
                              .ai_socktype = SOCK_DGRAM};
    struct addrinfo *found;
    int status = getaddrinfo(host, port, &wanted, &found);
    if (status != 0)
        return fail(error, "\"%s\" is no address%s: %s", host, may_look_up ? "" : " in numbers", gai_strerror(status));
    *address = (udp_address){.length = found->ai_addrlen};
    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    snprintf(address->text, sizeof address->text, "%s%.100s", colon ? "" : "port ", text);
    freeaddrinfo(found);
    return true;
}

static uint8_t *host_bytes(const udp_address *address, size_t *size)
{
    bool is_six = address->storage.ss_family == AF_INET6;
    *size = is_six ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    return (uint8_t *)&address->storage +
           (is_six ? offsetof(struct sockaddr_in6, sin6_addr) : offsetof(struct sockaddr_in, sin_addr));
}

bool udp_is_loopback(const udp_address *address)
{
    size_t size;
    const uint8_t *host = host_bytes(address, &size);
    return size == sizeof in6addr_loopback ? memcmp(host, &in6addr_loopback, size) == 0 : host[0] == 127;
}

bool udp_same_host(const udp_address *a, const udp_address *b)
{
    size_t size;
    const uint8_t *host = host_bytes(a, &size);
    return a->storage.ss_family == b->storage.ss_family && memcmp(host, host_bytes(b, &(size_t){0}), size) == 0;
}

udp_address udp_any_host(const udp_address *address)
{
    udp_address any = *address;
    size_t size;
    uint8_t *host = host_bytes(&any, &size);
    memset(host, 0, size);
    return any;
}

size_t udp_header_bytes(const udp_address *address)
{
    return address->storage.ss_family == AF_INET6 ? 48 : 28;
}

static int open_socket(const udp_address *address, bool listens, plait_error *error)
{
    const struct sockaddr *plain = (const struct sockaddr *)&address->storage;
    int descriptor = socket(plain->sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 &&
        (listens ? bind(descriptor, plain, address->length) : connect(descriptor, plain, address->length)) == 0)
        return descriptor;
    error_set(error, false, "can't %s %s: %s", listens ? "listen on" : "send to", address->text, strerror(errno));
    udp_close(descriptor);
    return -1;
}

int udp_listen(const udp_address *address, plait_error *error)
{
    return open_socket(address, true, error);
}

int udp_connect(const udp_address *address, plait_error *error)
{
    return open_socket(address, false, error);
}

void udp_close(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

bool udp_receive(int descriptor, void *bytes, size_t capacity, size_t *size, udp_address *from)
{
    if (from)
        from->length = sizeof from->storage;
    ssize_t got = recvfrom(descriptor, bytes, capacity, 0, from ? (struct sockaddr *)&from->storage : NULL,
                           from ? &from->length : NULL);
    *size = got < 0 ? 0 : (size_t)got;
    return got >= 0;
}

void udp_send(int descriptor, const void *bytes, size_t size, const udp_address *to)
{
    sendto(descriptor, bytes, size, 0, to ? (const struct sockaddr *)&to->storage : NULL, to ? to->length : 0);
}
