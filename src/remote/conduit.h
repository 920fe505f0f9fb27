/* Messages to and from one other process, in order: a child through a socket, or a rank through MPI. */
#pragma once

#include "remote/message.h"

typedef enum receipt {
    RECEIVED,
    NOT_YET,
    LOST, /* the error says how */
} receipt;

typedef struct conduit conduit;
struct conduit {
    /* It does not wait for an answer. The message's contents are then gone. */
    bool (*send)(conduit *self, message *sent, plait_error *error);
    receipt (*receive)(conduit *self, message *arrived, double deadline_ms, plait_error *error);
};

static inline bool conduit_send(conduit *self, message *sent, plait_error *error)
{
    return message_check(sent, error) && self->send(self, sent, error);
}
