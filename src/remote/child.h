/* A process of plait's own, which runs a renderer that can't be trusted to keep running. */
#pragma once

#include "remote/socket_conduit.h"

#include <stdatomic.h>
#include <sys/types.h>

/* What a child finds open: its socket, and after that the memory files that its layers are drawn in. */
#define CHILD_SOCKET 3
#define CHILD_MEMORY_COUNT 3

/* Importing a library and reading a model may take far longer than any frame. */
#define CHILD_LEAST_LOADING_MS 60000.0

typedef struct child {
    socket_conduit socket;
    pid_t process; /* 0 once it has ended */
    int memory_files[CHILD_MEMORY_COUNT];
} child;

/* `python` is NULL unless it is to run a script. It sees only the GPU with that ordinal, as its first. */
child *child_start(const char *python, int ordinal, plait_error *error);
/* Sends the message, and waits for the answer in it. If that fails, the child has ended. `give_up` may be NULL. */
bool child_ask(child *self, message *both, double timeout_ms, const atomic_bool *give_up, plait_error *error);
void child_kill(child *self);
/* Gives one that still runs a moment to end by itself. Takes NULL. */
void child_end(child *self);

/* In the child: ends it, and all that it has started, as soon as plait is gone. */
bool child_follow_parent(plait_error *error);
