#include "formats/inflate.h"

#include "base/memory.h"
#include "formats/byte_source.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    GZIP_FRAME_BYTES = 18,
    DEFLATE_BEST_RATIO = 1032,
};

#define GZIP_DAMAGED "its gzip data is cut off or damaged"

bool inflate_check_size(size_t packed_bytes, size_t inflated_bytes, plait_error *error)
{
    if (inflated_bytes <= INFLATE_ALLOWANCE_BYTES || inflated_bytes / INFLATE_MAX_RATIO <= packed_bytes)
        return true;
    return fail(error, "%zu bytes would inflate to %zu MiB, past the limit of %zu MiB or %d times the packed size",
                packed_bytes, inflated_bytes >> 20, INFLATE_ALLOWANCE_BYTES >> 20, INFLATE_MAX_RATIO);
}

bool gzip_has_signature(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

/* The trailer holds only the low 32 bits of the size, so each size that has them is tried, up to the limit. */
static bool try_sizes(struct libdeflate_decompressor *inflater, const uint8_t *packed, size_t packed_bytes,
                      void **buffer, size_t *size, plait_error *error)
{
    for (*size = little_endian(packed + packed_bytes - 4, 4);; *size += (size_t)1 << 32) {
        if (*size / DEFLATE_BEST_RATIO > packed_bytes)
            return fail(error, GZIP_DAMAGED COPY_AGAIN);
        /* The last bytes of a file that was cut off can't be told from a bomb's trailer. */
        if (!inflate_check_size(packed_bytes, *size, error))
            return fail_in(error, "its gzip data is cut off, or else too large");
        free(*buffer);
        *buffer = allocate_bulk(*size, 1, error);
        if (!*buffer)
            return false;
        enum libdeflate_result result =
            libdeflate_gzip_decompress(inflater, packed, packed_bytes, *buffer, *size, NULL);
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return result == LIBDEFLATE_SUCCESS || fail(error, GZIP_DAMAGED COPY_AGAIN);
    }
}

void *gzip_inflate(const void *packed, size_t packed_bytes, size_t *size, plait_error *error)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    void *buffer = NULL;
    if (!inflater) {
        error_set(error, false, "out of memory");
    } else if (packed_bytes < GZIP_FRAME_BYTES) {
        error_set(error, false, GZIP_DAMAGED COPY_AGAIN);
    } else if (!try_sizes(inflater, packed, packed_bytes, &buffer, size, error)) {
        free(buffer);
        buffer = NULL;
    }
    libdeflate_free_decompressor(inflater);
    return buffer;
}

bool zlib_has_signature(const void *bytes, size_t size)
{
    const uint8_t *header = bytes;
    return size >= 2 && header[0] == 0x78 && (header[0] << 8 | header[1]) % 31 == 0;
}

/* zlib data does not state its size, so this takes all the room that the limit allows. Pages that stay untouched cost
 * nothing. */
void *zlib_inflate(const void *packed, size_t packed_bytes, size_t *size, plait_error *error)
{
    size_t room = packed_bytes * INFLATE_MAX_RATIO;
    room = room > INFLATE_ALLOWANCE_BYTES ? room : INFLATE_ALLOWANCE_BYTES;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    void *buffer = allocate_bulk(room, 1, error);
    bool done =
        inflater && buffer
            ? libdeflate_zlib_decompress(inflater, packed, packed_bytes, buffer, room, size) == LIBDEFLATE_SUCCESS ||
                  fail(error, "its zlib data is cut off, damaged or past %zu MiB" COPY_AGAIN, room >> 20)
            : fail(error, "out of memory");
    libdeflate_free_decompressor(inflater);
    if (done)
        return buffer;
    free(buffer);
    return NULL;
}

bool zstd_inflate(const void *packed, size_t packed_bytes, void *buffer, size_t size, plait_error *error)
{
    size_t result = ZSTD_decompress(buffer, size, packed, packed_bytes);
    return result == size || fail(error, "its zstd data is damaged (%s)" COPY_AGAIN,
                                  ZSTD_isError(result) ? ZSTD_getErrorName(result) : "it ends early");
}
