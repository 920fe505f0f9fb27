/* The part of Open Sound Control that VMC uses, read and written in place: trackers are served within a frame, which
 * must not allocate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OSC_MOST_NUMBERS 7

/* Its address, and its arguments as far as they are a text and then floats. */
typedef struct osc_message {
    const char *path;
    const char *name; /* NULL if it begins with anything else */
    float numbers[OSC_MOST_NUMBERS];
    int number_count;
} osc_message;

typedef void osc_taker(void *context, const osc_message *message);

/* Passes on each message of a datagram, from bundles too, and skips what is malformed. Texts lie in `bytes`. */
void osc_read(const uint8_t *bytes, size_t size, osc_taker *take, void *context);
/* A bundle of messages that have names, to be applied at once. Returns its size, or 0 if it does not fit. */
size_t osc_write_bundle(const osc_message *messages, int count, uint8_t *bytes, size_t capacity);

static inline uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}
