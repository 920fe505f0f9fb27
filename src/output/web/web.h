/* The browser viewer: one page and one WebSocket, served by a thread of its own.
 *
 * The viewer leaves its newest picture in a mailbox and never waits. A client is sent whatever is there when it has
 * room, which it makes by acknowledging pictures, so nothing queues anywhere. */
#pragma once

#include "viewer/viewer.h"

#include <libwebsockets.h>
#include <stdatomic.h>
#include <turbojpeg.h>

enum {
    TOKEN_LENGTH = 32,
    MOST_CLIENTS = 32,
    MOST_IN_FLIGHT = 2,
    MOST_COMMAND_BYTES = 1024,
    LEVEL_COUNT = 7, /* of JPEG quality; 0 is kept for final pictures */
};

typedef enum text_kind {
    TEXT_STATE,
    TEXT_NOTE,
    TEXT_TIMES,
    TEXT_COUNT,
} text_kind;

typedef struct web_picture {
    viewer_picture picture;
    ARRAY(uint32_t) pixels;
    uint64_t number;
} web_picture;

/* Bytes after the room that libwebsockets wants for its own header. */
typedef struct web_message {
    ARRAY(uint8_t) bytes;
    uint64_t number;
} web_message;

/* How well a client keeps up. */
typedef struct pacing {
    int level;
    int in_flight;
    double sent_ms[MOST_IN_FLIGHT];
    bool finals[MOST_IN_FLIGHT];
    double acknowledged_ms;
    double round_trip_ms; /* of a message with no picture */
    int quick_count;
} pacing;

typedef struct web_server {
    plait_viewer *viewer;
    char token[TOKEN_LENGTH + 1]; /* empty on loopback */
    struct lws_context *context;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
    atomic_int client_count;

    /* The viewer's thread. */
    web_picture filling;
    uint64_t picture_count;
    unsigned revision;
    unsigned message_count;
    double timed_ms;

    pthread_mutex_t lock; /* for the mailbox */
    web_picture newest;
    web_message texts[TEXT_COUNT];

    /* The server's thread. */
    web_picture held;
    web_message encoded[LEVEL_COUNT];
    web_message outgoing;
    ARRAY(uint32_t) halved;
    tjhandle encoder;
} web_server;

/* access.c */
/* Returns a listening socket or -1, and sets the token and the viewer's URL. */
int web_listen(web_server *self, const char *address, plait_error *error);
/* NULL, or why the request is refused. */
const char *web_refusal(const web_server *self, struct lws *connection);

/* stream.c */
/* The newest picture at a level, or NULL if it can't be encoded. */
const web_message *web_encode(web_server *self, int level);
void pacing_sent(pacing *self, double now_ms, bool final);
bool pacing_has_room(const pacing *self);
void pacing_acknowledged(pacing *self, double now_ms);

/* protocol.c */
extern const struct lws_protocols web_protocols[];
