#include "remote/code_packet.h"

#include "base/file.h"
#include "base/geometry.h"

#include <sodium.h>
#include <stdlib.h>

enum {
    MAGIC_BYTES = 4,
    HEADER_BYTES = MAGIC_BYTES + 1 + 8 + 8 + 4,
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    GROUP = 8, /* numbers that share a width */
    WIDTH_BITS = 5,
    MOST_WIDTH = 24,
};

static const uint8_t magic[MAGIC_BYTES] = {'P', 'A', 'V', PACKET_VERSION};

/* From the lowest bit of each byte up, so that whole bytes are little-endian. */
typedef struct bit_cursor {
    uint8_t *bytes;
    size_t position;
    size_t end;
} bit_cursor;

static void put_bits(bit_cursor *cursor, uint64_t value, int count)
{
    for (int bit = 0; bit < count; bit++, cursor->position++)
        cursor->bytes[cursor->position / 8] |= (uint8_t)((value >> bit & 1) << cursor->position % 8);
}

/* Past the end it reads zeros, and the position shows that. */
static uint64_t take_bits(bit_cursor *cursor, int count)
{
    uint64_t value = 0;
    for (int bit = 0; bit < count; bit++, cursor->position++)
        if (cursor->position < cursor->end)
            value |= (uint64_t)(cursor->bytes[cursor->position / 8] >> cursor->position % 8 & 1) << bit;
    return value;
}

bool packet_key_read(const char *path, const udp_address *address, packet_key *key, plait_error *error)
{
    *key = (packet_key){0};
    if (sodium_init() < 0)
        return fail(error, "libsodium can't start");
    if (!path)
        return udp_is_loopback(address) ||
               fail(error,
                    "%s is beyond loopback, so the call needs a key that both ends share; make one with "
                    "`openssl rand -hex 32 > call.key`",
                    address->text);
    size_t size;
    size_t length = 0;
    char *text = file_read_all(path, 1024, &size, error);
    bool valid = text && sodium_hex2bin(key->bytes, sizeof key->bytes, text, size, " \t\r\n", &length, NULL) == 0 &&
                 length == sizeof key->bytes && !sodium_is_zero(key->bytes, sizeof key->bytes);
    if (text && !valid)
        error_set(error, false, "a key is 64 random hexadecimal digits; make one with `openssl rand -hex 32`");
    if (text)
        sodium_memzero(text, size);
    free(text);
    return valid || fail_in(error, "%s", path);
}

uint64_t packet_random(void)
{
    uint64_t value;
    randombytes_buf(&value, sizeof value);
    return value | 1;
}

static void put_code(bit_cursor *cursor, const code_packet *packet)
{
    const float most = (float)(1 << (MOST_WIDTH - 1)) - 1.0f;
    put_bits(cursor, packet->avatar, 32);
    put_bits(cursor, packet->time_us, 64);
    put_bits(cursor, plait_float_bits(packet->step), 32);
    put_bits(cursor, (uint64_t)packet->length, 16);
    for (int first = 0; first < packet->length; first += GROUP) {
        uint32_t folded[GROUP] = {0};
        int count = min_int(GROUP, packet->length - first);
        int width = 0;
        for (int index = 0; index < count; index++) {
            float steps = packet->code[first + index] / packet->step;
            long whole = isnan(steps) ? 0 : lrintf(plait_clamp(steps, -most, most));
            folded[index] = (uint32_t)(whole < 0 ? -2 * whole - 1 : 2 * whole);
            while (folded[index] >> width)
                width++;
        }
        put_bits(cursor, (uint64_t)width, WIDTH_BITS);
        for (int index = 0; index < count; index++)
            put_bits(cursor, folded[index], width);
    }
}

static bool take_code(bit_cursor *cursor, code_packet *packet)
{
    packet->avatar = (uint32_t)take_bits(cursor, 32);
    packet->time_us = take_bits(cursor, 64);
    packet->step = plait_bits_float((uint32_t)take_bits(cursor, 32));
    packet->length = (int)take_bits(cursor, 16);
    if (packet->length > PLAIT_MAX_CODE || !(packet->step > 0.0f && packet->step < 1e12f))
        return false;
    for (int index = 0, width = 0; index < packet->length; index++) {
        width = index % GROUP ? width : (int)take_bits(cursor, WIDTH_BITS);
        if (width > MOST_WIDTH)
            return false;
        int32_t folded = (int32_t)take_bits(cursor, width);
        packet->code[index] = (float)(folded & 1 ? -(folded >> 1) - 1 : folded >> 1) * packet->step;
    }
    return (cursor->position + 7) / 8 == cursor->end / 8;
}

/* A caller never repeats a session and a sequence number, and a ticket's packet has nothing but these bytes. */
static void make_nonce(const uint8_t *header, uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES])
{
    memset(nonce, 0, crypto_aead_xchacha20poly1305_ietf_NPUBBYTES);
    memcpy(nonce, header + MAGIC_BYTES, HEADER_BYTES - MAGIC_BYTES);
}

size_t packet_seal(const code_packet *packet, const packet_key *key, uint8_t bytes[PACKET_MOST_BYTES])
{
    bit_cursor cursor = {memset(bytes, 0, PACKET_MOST_BYTES)};
    for (int index = 0; index < MAGIC_BYTES; index++)
        put_bits(&cursor, magic[index], 8);
    put_bits(&cursor, packet->kind, 8);
    put_bits(&cursor, packet->session, 64);
    put_bits(&cursor, packet->ticket, 64);
    put_bits(&cursor, packet->sequence, 32);
    if (packet->kind == PACKET_CODE)
        put_code(&cursor, packet);
    size_t size = (cursor.position + 7) / 8;
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    make_nonce(bytes, nonce);
    crypto_aead_xchacha20poly1305_ietf_encrypt(bytes + HEADER_BYTES, NULL, bytes + HEADER_BYTES, size - HEADER_BYTES,
                                               bytes, HEADER_BYTES, NULL, nonce, key->bytes);
    return size + TAG_BYTES;
}

packet_verdict packet_open(const uint8_t *bytes, size_t size, const packet_key *key, code_packet *packet)
{
    if (size < HEADER_BYTES + TAG_BYTES || size >= PACKET_MOST_BYTES || memcmp(bytes, magic, MAGIC_BYTES) != 0)
        return PACKET_MALFORMED;
    uint8_t plain[PACKET_MOST_BYTES];
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    make_nonce(bytes, nonce);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain + HEADER_BYTES, NULL, NULL, bytes + HEADER_BYTES,
                                                   size - HEADER_BYTES, bytes, HEADER_BYTES, nonce, key->bytes) != 0)
        return PACKET_FORGED;
    bit_cursor cursor = {memcpy(plain, bytes, HEADER_BYTES), 8 * MAGIC_BYTES, 8 * (size - TAG_BYTES)};
    uint64_t kind = take_bits(&cursor, 8);
    packet->kind = kind == PACKET_CODE ? PACKET_CODE : PACKET_TICKET;
    packet->session = take_bits(&cursor, 64);
    packet->ticket = take_bits(&cursor, 64);
    packet->sequence = (uint32_t)take_bits(&cursor, 32);
    bool valid =
        kind == PACKET_CODE ? take_code(&cursor, packet) : kind == PACKET_TICKET && cursor.position == cursor.end;
    return valid ? PACKET_AUTHENTIC : PACKET_MALFORMED;
}
