#include "plain_webp.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIDE_BITS = 14,
    RIFF_BYTES = 20,
    MOST_HEADER_BYTES = 64,
};

typedef struct bit_stream {
    uint8_t *bytes;
    size_t count;
} bit_stream;

static void put(bit_stream *stream, size_t value, int bits)
{
    for (int bit = 0; bit < bits; bit++, stream->count++)
        stream->bytes[stream->count / 8] |= (uint8_t)((value >> bit & 1) << stream->count % 8);
}

/* The code's lengths have a code of their own, in which the only one, 8, comes twelfth and takes no bits. */
static void put_flat_code(bit_stream *stream)
{
    put(stream, 0, 1);
    put(stream, 12 - 4, 4);
    put(stream, (size_t)1 << 3 * 11, 3 * 12);
    /* There are 256 symbols, which takes 2 + 2 * 3 bits to say. */
    put(stream, 1, 1);
    put(stream, 3, 3);
    put(stream, 256 - 2, 8);
}

uint8_t *plain_webp(const uint8_t *pixels, size_t width, size_t height, size_t *size)
{
    if ((width - 1) >> SIDE_BITS || (height - 1) >> SIDE_BITS)
        return NULL;
    uint32_t payload = (uint32_t)(MOST_HEADER_BYTES + 4 * width * height);
    const uint32_t riff[] = {0x46464952, payload + RIFF_BYTES - 8, 0x50424557, 0x4c385056, payload};
    *size = RIFF_BYTES + payload;
    uint8_t *file = memcpy(calloc(*size, 1), riff, sizeof riff);
    bit_stream stream = {file + RIFF_BYTES};
    put(&stream, 0x2f, 8);
    put(&stream, width - 1, SIDE_BITS);
    put(&stream, height - 1, SIDE_BITS);
    /* It has alpha; then version 0, no transform, no colour cache and one set of codes. */
    put(&stream, 1, 7);
    for (int channel = 0; channel < 4; channel++)
        put_flat_code(&stream);
    /* Distances have a simple code of one symbol. */
    put(&stream, 1, 4);
    /* Green comes before red, and a code's highest bit first. */
    for (size_t index = 0; index < 4 * width * height; index++, stream.count += 8) {
        uint64_t byte = pixels[index % 4 < 2 ? index ^ 1 : index];
        uint64_t reversed = (byte * 0x0202020202 & 0x010884422010) % 1023 << stream.count % 8;
        stream.bytes[stream.count / 8] |= (uint8_t)reversed;
        stream.bytes[stream.count / 8 + 1] = (uint8_t)(reversed >> 8);
    }
    return file;
}
