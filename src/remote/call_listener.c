/* A recording must not pass for a call, even after a restart, and the two clocks may disagree. So the listener offers a
 * random ticket, which the first session to bring it uses up; within a session, sequence numbers tell replays. */
#include "remote/call_listener.h"

#include "base/clock.h"
#include "base/memory.h"
#include "remote/jitter_buffer.h"

#include <poll.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* A new caller takes over only from one that has been silent this long. */
#define SILENCE_MS 250.0

struct call_listener {
    udp_address address;
    packet_key key;
    uint32_t avatar;
    int code_length;
    int socket; /* -1 until it listens */
    int stop;
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    uint64_t offered_ticket;
    uint64_t session;
    uint64_t ticket;
    double heard_ms;
    plait_call_report report; /* its losses are those of earlier sessions */
    jitter_buffer buffer;
};

call_listener *call_listener_create(const char *address, const char *key_path, uint32_t avatar, int code_length,
                                    plait_error *error)
{
    call_listener *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->avatar = avatar;
    self->code_length = code_length;
    self->socket = -1;
    self->heard_ms = -INFINITY;
    pthread_mutex_init(&self->lock, NULL);
    if (udp_parse(address, false, &self->address, error) &&
        packet_key_read(key_path, &self->address, &self->key, error)) {
        self->offered_ticket = packet_random();
        return self;
    }
    call_listener_destroy(self);
    return NULL;
}

void call_listener_destroy(call_listener *self)
{
    if (!self)
        return;
    if (self->socket >= 0) {
        eventfd_write(self->stop, 1);
        pthread_join(self->thread, NULL);
        udp_close(self->stop);
        udp_close(self->socket);
    }
    pthread_mutex_destroy(&self->lock);
    sodium_memzero(&self->key, sizeof self->key);
    free(self);
}

static void begin_session(call_listener *self, uint64_t session)
{
    self->session = session;
    self->ticket = self->offered_ticket;
    self->offered_ticket = packet_random();
    self->report.lost += jitter_lost(&self->buffer);
    self->report.answered = true;
    memset(&self->buffer, 0, sizeof self->buffer);
}

/* Returns whether to answer with the ticket on offer. */
static bool take_packet(call_listener *self, const code_packet *packet, size_t size, double now_ms)
{
    plait_call_report *report = &self->report;
    bool is_current = self->session != 0 && packet->session == self->session;
    if (is_current ? packet->ticket != self->ticket : packet->ticket != self->offered_ticket) {
        report->replayed += packet->ticket != 0;
        return !is_current;
    }
    if (packet->length > self->code_length || (packet->avatar && self->avatar && packet->avatar != self->avatar) ||
        (!is_current && now_ms < self->heard_ms + SILENCE_MS)) {
        report->foreign++;
        return false;
    }
    if (!is_current)
        begin_session(self, packet->session);
    jitter_verdict verdict = jitter_add(&self->buffer, packet, now_ms);
    report->replayed += verdict == JITTER_SEEN;
    report->late += verdict == JITTER_LATE;
    if (verdict != JITTER_SEEN) {
        report->packets++;
        report->bytes += size + udp_header_bytes(&self->address);
        self->heard_ms = now_ms;
    }
    return false;
}

static void *listen_for_packets(void *context)
{
    call_listener *self = context;
    struct pollfd watched[2] = {{self->socket, POLLIN}, {self->stop, POLLIN}};
    while (poll(watched, 2, -1) < 0 || !watched[1].revents) {
        uint8_t bytes[PACKET_MOST_BYTES];
        size_t size;
        udp_address from;
        code_packet packet;
        if (!udp_receive(self->socket, bytes, sizeof bytes, &size, &from))
            continue;
        double now_ms = clock_ms();
        packet_verdict verdict = packet_open(bytes, size, &self->key, &packet);
        verdict = verdict == PACKET_AUTHENTIC && packet.kind != PACKET_CODE ? PACKET_MALFORMED : verdict;
        pthread_mutex_lock(&self->lock);
        self->report.forged += verdict == PACKET_FORGED;
        self->report.malformed += verdict == PACKET_MALFORMED;
        bool answers = verdict == PACKET_AUTHENTIC && take_packet(self, &packet, size, now_ms);
        packet.kind = PACKET_TICKET;
        packet.ticket = self->offered_ticket;
        pthread_mutex_unlock(&self->lock);
        if (answers)
            udp_send(self->socket, bytes, packet_seal(&packet, &self->key, bytes), &from);
    }
    return NULL;
}

static bool start_listening(call_listener *self, plait_error *error)
{
    self->socket = udp_listen(&self->address, error);
    if (self->socket < 0)
        return false;
    self->stop = eventfd(0, EFD_CLOEXEC);
    if (self->stop >= 0 && pthread_create(&self->thread, NULL, listen_for_packets, self) == 0)
        return true;
    udp_close(self->stop);
    udp_close(self->socket);
    self->socket = -1;
    return fail(error, "can't start a thread to listen on %s", self->address.text);
}

bool call_listener_play(call_listener *self, float *code, plait_error *error)
{
    if (self->socket < 0 && !start_listening(self, error))
        return false;
    pthread_mutex_lock(&self->lock);
    jitter_play(&self->buffer, clock_ms(), code, self->code_length);
    pthread_mutex_unlock(&self->lock);
    return true;
}

void call_listener_describe(call_listener *self, plait_call_report *report)
{
    pthread_mutex_lock(&self->lock);
    *report = self->report;
    report->lost += jitter_lost(&self->buffer);
    report->delay_ms = self->buffer.playing ? fmax(self->buffer.lag_ms - self->buffer.least_transit_ms, 0.0) : 0.0;
    pthread_mutex_unlock(&self->lock);
}

const char *call_listener_address(const call_listener *self)
{
    return self->address.text;
}
