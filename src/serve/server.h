/* Draws another process's assignments on one device. */
#pragma once

#include "engine/assignment_message.h"

typedef struct server {
    worker *runner;
    assignment_reader reader;
} server;

/* Reads the rest of a request into the assignment, draws it, and writes the answer. It must have its memory, if that
 * is borrowed. */
void server_draw(server *self, message *request, assignment *work, message *answer);
/* The answer when the request can't even be begun. */
void server_refuse(assignment *work, const plait_error *why, message *answer);
void server_free(server *self);
