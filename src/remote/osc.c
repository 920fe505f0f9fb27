#include "remote/osc.h"

#include "base/memory.h"

#include <plait/pixel.h>

enum {
    MOST_NESTING = 8,
    WORD = 4,
};

/* Its time tag means "now". */
static const uint8_t bundle_header[16] = {'#', 'b', 'u', 'n', 'd', 'l', 'e', [15] = 1};

static size_t text_bytes(size_t length)
{
    return round_up(length + 1, WORD);
}

/* NULL if it does not end before the message does. */
static const char *take_text(const uint8_t *bytes, size_t size, size_t *offset)
{
    const char *text = (const char *)bytes + *offset;
    size_t taken = text_bytes(strnlen(text, size - *offset));
    if (taken > size - *offset)
        return NULL;
    *offset += taken;
    return text;
}

static bool read_message(const uint8_t *bytes, size_t size, osc_message *message)
{
    size_t offset = 0;
    *message = (osc_message){take_text(bytes, size, &offset)};
    const char *types = message->path ? take_text(bytes, size, &offset) : NULL;
    if (!types || types[0] != ',')
        return false;
    if (types[1] != 's')
        return true;
    message->name = take_text(bytes, size, &offset);
    for (; message->number_count < OSC_MOST_NUMBERS && types[2 + message->number_count] == 'f'; offset += WORD) {
        if (offset + WORD > size)
            return false;
        message->numbers[message->number_count++] = plait_bits_float(big_endian(bytes + offset));
    }
    return message->name != NULL;
}

static void read_packet(const uint8_t *bytes, size_t size, int depth, osc_taker *take, void *context)
{
    if (size < sizeof bundle_header || memcmp(bytes, bundle_header, sizeof "#bundle") != 0) {
        osc_message message;
        if (read_message(bytes, size, &message))
            take(context, &message);
        return;
    }
    for (size_t offset = sizeof bundle_header; depth < MOST_NESTING && offset + WORD <= size;) {
        size_t length = big_endian(bytes + offset);
        offset += WORD;
        if (length > size - offset)
            return;
        read_packet(bytes + offset, length, depth + 1, take, context);
        offset += length;
    }
}

void osc_read(const uint8_t *bytes, size_t size, osc_taker *take, void *context)
{
    read_packet(bytes, size, 0, take, context);
}

static uint8_t *put_word(uint8_t *bytes, uint32_t word)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        *bytes++ = (uint8_t)(word >> shift);
    return bytes;
}

size_t osc_write_bundle(const osc_message *messages, int count, uint8_t *bytes, size_t capacity)
{
    if (capacity < sizeof bundle_header)
        return 0;
    memset(bytes, 0, capacity);
    uint8_t *next = mempcpy(bytes, bundle_header, sizeof bundle_header);
    for (const osc_message *message = messages; message < messages + count; message++) {
        char types[OSC_MOST_NUMBERS + 3] = ",s";
        memset(types + 2, 'f', (size_t)message->number_count);
        const char *const texts[] = {message->path, types, message->name};
        size_t length = WORD * (size_t)message->number_count;
        for (int index = 0; index < COUNT_OF(texts); index++)
            length += text_bytes(strlen(texts[index]));
        if (WORD + length > (size_t)(bytes + capacity - next))
            return 0;
        next = put_word(next, (uint32_t)length);
        for (int index = 0; index < COUNT_OF(texts); index++) {
            memcpy(next, texts[index], strlen(texts[index]) + 1);
            next += text_bytes(strlen(texts[index]));
        }
        for (int index = 0; index < message->number_count; index++)
            next = put_word(next, plait_float_bits(message->numbers[index]));
    }
    return (size_t)(next - bytes);
}
