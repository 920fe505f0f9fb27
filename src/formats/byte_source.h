/* Bytes that are in a file or already in memory, so that one reader serves both. */
#pragma once

#include "base/file.h"

#include <stdint.h>
#include <string.h>

/* The end of a message about data that stops early or makes no sense. */
#define COPY_AGAIN "; copy or export it again"

typedef struct byte_source {
    const input_file *file; /* NULL if they are in memory */
    const void *memory;
    size_t size;
} byte_source;

static inline byte_source bytes_of_file(const input_file *file)
{
    return (byte_source){.file = file, .size = file->size};
}

static inline byte_source bytes_in_memory(const void *memory, size_t size)
{
    return (byte_source){.memory = memory, .size = size};
}

/* Exactly `bytes`, or an error. Threads may share a source. */
static inline bool byte_source_read(const byte_source *source, size_t offset, void *buffer, size_t bytes,
                                    plait_error *error)
{
    if (offset > source->size || bytes > source->size - offset)
        return fail(error, "the file is cut off at byte %zu" COPY_AGAIN, source->size);
    if (source->file)
        return file_read(source->file, offset, buffer, bytes, error);
    if (bytes > 0)
        memcpy(buffer, (const uint8_t *)source->memory + offset, bytes);
    return true;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the readers assume a little-endian processor");

/* An unsigned number of up to 8 bytes, at any alignment. */
static inline uint64_t little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}
