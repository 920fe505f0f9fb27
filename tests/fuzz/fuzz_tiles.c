/* The CPU's tile decoder. The first byte chooses the format. The rest is a tile's words, under a seal that fits; and
 * also its pixels, which must come back exactly, and whose words are then damaged at one place and sealed again. */
#include "sandbox.h"

#include "layer/image.h"
#include "layer/tile_codec.h"

static const plait_rect square = {0, 0, PLAIT_TILE, PLAIT_TILE};

static tile_contents decode(const void *words, uint32_t count, const plait_image *tile)
{
    uint32_t first = parcel_table_words(1);
    uint32_t *parcel = calloc(first + count, sizeof *parcel);
    memcpy(parcel + first, words, count * sizeof *parcel);
    uint32_t sum = 0;
    for (uint32_t place = 0; place < count; place++)
        sum += checksum_term(parcel[first + place], place);
    *parcel_table(parcel) = seal_tile(first, count, sum, 0);
    layer_piece piece = {.place = {square}, .parcel = parcel, .parcel_words = first + count};
    tile_contents contents = SIMD_PICK(tile_decode, simd_detect())(&piece, tile);
    free(parcel);
    return contents;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < 5)
        return 0;
    plait_format format = bytes[0] & 1 ? PLAIT_FORMAT_HALF : PLAIT_FORMAT_BYTE;
    size_t tile_bytes = image_bytes(square, format);
    plait_image sent = image_at(allocate_bulk(tile_bytes, 1, NULL), square, format);
    plait_image received = image_at(allocate_bulk(tile_bytes, 1, NULL), square, format);
    decode(bytes + 1, (uint32_t)(size - 1) / 4, &received);

    for (size_t index = 0; index < tile_bytes; index++)
        ((uint8_t *)sent.color)[index] = bytes[4 + index % (size - 4)];
    uint32_t words[MOST_TILE_WORDS + TILE_SLACK_WORDS];
    uint32_t count = SIMD_PICK(tile_encode, simd_detect())(&sent, square, words, &(uint32_t){0});
    if (count > 0) {
        REQUIRE(decode(words, count, &received) == TILE_FILLED && memcmp(sent.color, received.color, tile_bytes) == 0);
        ((uint8_t *)words)[(bytes[1] + 256u * bytes[2]) % (4 * count)] ^= bytes[3];
        decode(words, count, &received);
    }
    free(sent.color);
    free(received.color);
    return 0;
}
