#include "remote/message.h"

#include <plait/renderer.h>

#include <libdeflate.h>
#include <stdlib.h>

/* Raise it with any change to a message, or to a struct that one carries. */
#define PROTOCOL "3"

#ifdef __x86_64__
#define PROCESSOR "x86-64"
#else
#define PROCESSOR "Arm"
#endif

enum {
    ALIGNMENT = 16
};

void message_begin(message *self, message_kind kind)
{
    self->bytes.count = self->cursor = 0;
    self->reading = self->broken = false;
    PASS(self, kind);
}

message_kind message_open(message *self)
{
    message_kind kind = MESSAGE_OUTCOME;
    self->cursor = 0;
    self->reading = true;
    self->broken = false;
    PASS(self, kind);
    return kind;
}

void message_free(message *self)
{
    free(self->bytes.items);
    *self = (message){0};
}

void *message_span(message *self, size_t bytes)
{
    size_t padded = round_up(bytes, ALIGNMENT);
    size_t first = self->cursor;
    if (self->reading)
        self->broken |= padded < bytes || padded > self->bytes.count - first;
    else
        self->broken = self->broken || !array_resize(&self->bytes, first + padded, NULL);
    if (self->broken)
        return NULL;
    if (!self->reading)
        memset(self->bytes.items + first + bytes, 0, padded - bytes);
    self->cursor += padded;
    return self->bytes.items + first;
}

void message_pass(message *self, void *value, size_t bytes)
{
    void *place = bytes ? message_span(self, bytes) : NULL;
    if (place)
        memcpy(self->reading ? value : place, self->reading ? place : value, bytes);
    else if (self->reading && bytes)
        memset(value, 0, bytes);
}

void message_pass_block(message *self, const void **block, size_t *bytes)
{
    PASS(self, *bytes);
    void *place = message_span(self, *bytes);
    if (self->reading) {
        *block = place;
        *bytes = place ? *bytes : 0;
    } else if (place && *block) {
        memcpy(place, *block, *bytes);
    }
}

void message_pass_text(message *self, const char **text)
{
    const void *block = self->reading ? NULL : *text;
    size_t bytes = block ? strlen(block) + 1 : 0;
    message_pass_block(self, &block, &bytes);
    if (!self->reading)
        return;
    self->broken |= bytes > 0 && ((const char *)block)[bytes - 1] != '\0';
    *text = bytes > 0 && !self->broken ? block : NULL;
}

void message_pass_items(message *self, void *items_pointer, size_t *count, size_t *capacity, size_t item_bytes)
{
    PASS(self, *count);
    if (self->reading) {
        self->broken = self->broken || *count > (self->bytes.count - self->cursor) / item_bytes ||
                       !reserve_items(items_pointer, capacity, *count, item_bytes, NULL);
        *count = self->broken ? 0 : *count;
    }
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    message_pass(self, items, *count * item_bytes);
}

void message_expect_flag(message *self, bool *flag)
{
    if (*(const unsigned char *)flag <= 1)
        return;
    self->broken = true;
    *flag = false;
}

void message_seal(message *self)
{
    uint32_t sum = libdeflate_crc32(0, self->bytes.items, self->bytes.count);
    PASS(self, sum);
}

void message_expect_seal(message *self)
{
    self->broken |= self->bytes.count < self->cursor + ALIGNMENT;
    if (self->broken)
        return;
    uint32_t sum;
    size_t sealed_bytes = self->bytes.count - ALIGNMENT;
    memcpy(&sum, self->bytes.items + sealed_bytes, sizeof sum);
    self->broken = sum != libdeflate_crc32(0, self->bytes.items, sealed_bytes);
}

bool message_check(const message *self, plait_error *error)
{
    return !self->broken || fail(error, self->reading ? "a message arrived damaged" : "out of memory");
}

void message_begin_outcome(message *self, const plait_error *failure)
{
    const char *text = failure ? failure->message : NULL;
    message_begin(self, MESSAGE_OUTCOME);
    message_pass_text(self, &text);
}

bool message_read_outcome(message *self, plait_error *error)
{
    const char *failure = NULL;
    message_pass_text(self, &failure);
    return message_check(self, error) && (!failure || fail(error, "%s", failure));
}

bool message_pass_release(message *self, plait_error *error)
{
    static const char own[] = "plait " PLAIT_VERSION " (protocol " PROTOCOL ") on " PROCESSOR;
    const char *other = own;
    message_pass_text(self, &other);
    return message_check(self, error) &&
           ((other && strcmp(own, other) == 0) ||
            fail(error, "%s can't work with %s; use one release everywhere", other ? other : "it", own));
}
