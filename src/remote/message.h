/* What plait's processes say to each other. Both ends are the same release on the same kind of processor, so structs
 * travel as they lie in memory. One function describes each message: it writes or reads, as the message is set to. */
#pragma once

#include "base/memory.h"

typedef enum message_kind {
    MESSAGE_OUTCOME, /* the answer to any other, with what it asked for if it went well */
    MESSAGE_LOAD,
    MESSAGE_UNLOAD, /* has no answer */
    MESSAGE_OPEN,
    MESSAGE_DRAW,
    MESSAGE_CLOSE,
    MESSAGE_PIXELS, /* comes before the outcome of a draw, where the two ends share no memory */
    MESSAGE_CHECK,  /* only to a child */

    /* Only between ranks. */
    MESSAGE_ECHO,
    MESSAGE_FILES,
    MESSAGE_FILE_PART,
    MESSAGE_END_SCENE,
    MESSAGE_SAMPLES,
} message_kind;

/* It keeps its memory from one use to the next. */
typedef struct message {
    ARRAY(char) bytes;
    size_t cursor;
    bool reading;
    bool broken; /* it was too short, or memory ran out; from then on it reads as zeros */
} message;

void message_begin(message *self, message_kind kind);
/* For one that has arrived. */
message_kind message_open(message *self);
void message_free(message *self);

/* Room to write, or the next bytes to read, aligned for any type. NULL if the message is broken. */
void *message_span(message *self, size_t bytes);
void message_pass(message *self, void *value, size_t bytes);
/* These two read as pointers into the message. The text may be NULL. */
void message_pass_block(message *self, const void **block, size_t *bytes);
void message_pass_text(message *self, const char **text);
void message_pass_items(message *self, void *items_pointer, size_t *count, size_t *capacity, size_t item_bytes);

/* For a flag that has just been passed, alone or in a struct: any value but 0 and 1 breaks the message, and reads as 0.
 */
void message_expect_flag(message *self, bool *flag);

/* Ends a message with a checksum of all of it. */
void message_seal(message *self);
/* Straight after message_open: breaks a message that has changed since it was sealed. */
void message_expect_seal(message *self);

#define PASS(self, value) message_pass(self, &(value), sizeof(value))
#define PASS_FLAG(self, flag) (PASS(self, flag), message_expect_flag(self, &(flag)))
#define PASS_ARRAY(self, array)                                                                                        \
    message_pass_items(self, &(array)->items, &(array)->count, &(array)->capacity, sizeof(*(array)->items))

bool message_check(const message *self, plait_error *error);

/* `failure` is NULL if all went well. */
void message_begin_outcome(message *self, const plait_error *failure);
/* After message_open. Fails as the other end did. */
bool message_read_outcome(message *self, plait_error *error);

/* Written by one end, and checked by the other before it trusts any struct. */
bool message_pass_release(message *self, plait_error *error);
