/* Seeded round trips through the tile codec, within and between devices, and damaged parcels. */
#include "support/test_devices.h"

#include "layer/composite.h"
#include "layer/parcel.h"
#include "layer/tile_codec.h"

typedef enum content {
    NOISE,
    SMOOTH,
    GRAINY,
    SPARSE,
    FLAT,
    CONTENT_COUNT,
} content;

static uint32_t channel_at(content kind, int x, int y, int channel, uint32_t grain, uint64_t *seed)
{
    static const uint32_t special_depths[] = {0x7c00, 0xfc00, 0x7e00, 0xffff, 0x0001, 0x8000};
    uint32_t smooth = (uint32_t)(100 + 90 * sin(0.05 * x + channel) * cos(0.07 * y)) + (channel == 4 ? 0x4000 : 0);
    if (kind == NOISE)
        return random_bits(seed);
    if (kind == FLAT)
        return 200;
    if (kind == SPARSE && (x / 7 + y / 5) % 4 != 0)
        return 0;
    if (kind == SPARSE && channel == 4 && random_bits(seed) % 9 == 0)
        return special_depths[random_bits(seed) % COUNT_OF(special_depths)];
    return smooth + (kind == GRAINY ? random_bits(seed) % grain : 0);
}

static plait_image make_layer(plait_rect rect, plait_format format, content kind, uint64_t *seed)
{
    plait_image image = host_image(rect, format);
    uint32_t grain = 2u << random_bits(seed) % (format == PLAIT_FORMAT_BYTE ? 8 : 13);
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++) {
            channels parts;
            for (int channel = 0; channel < CODEC_CHANNELS; channel++)
                parts.values[channel] = x / 32 == 2 && y / 32 == 1 ? 0 : channel_at(kind, x, y, channel, grain, seed);
            wire_store(image.color, image.depth, format, plait_pixel_index(&image, x, y), join_channels(parts, format));
        }
    return image;
}

/* Returns the parcel in host memory of exactly its size, so that a sanitizer sees any read beyond it. */
static uint32_t *pack_on(const device *own, const plait_image *image, layer_piece *piece)
{
    plait_error error;
    *piece = (layer_piece){.place = {image->rect}, .image = image_to_device(own, image)};
    packer packing = {.device = own};
    void *memory = own->backend->allocate(parcel_room(piece, 1), &error);
    assert_ok(memory && packer_run(&packing, piece, 1, memory, &error), error);
    parcel_header header;
    copy_from_device(own, &header, memory, sizeof header);
    assert_in_range(header.word_count, 2, parcel_room(piece, 1) / 4);
    uint32_t *parcel = malloc(header.word_count * sizeof *parcel);
    copy_from_device(own, parcel, memory, header.word_count * sizeof *parcel);
    own->backend->release(memory);
    own->backend->release(piece->image.color);
    packer_free(&packing);
    pieces_point_to_parcel(piece, 1, parcel, header.word_count);
    return parcel;
}

/* Through the compositor, which is the only way that a GPU unpacks. Returns whether it was accepted. */
static bool unpack_on(const device *own, layer_piece piece, const plait_image *result)
{
    plait_error error;
    void *copy = device_is_cpu(own) ? NULL : copy_to_device(own, piece.parcel, piece.parcel_words * sizeof(uint32_t));
    piece.parcel = copy ? copy : piece.parcel;
    plait_image output = image_to_device(own, result);
    compositor unpacking = {.device = own};
    assert_ok(compositor_run(&unpacking, &(composite_desc){&piece, 1, &output, 1}, &error), error);
    copy_from_device(own, result->color, output.color, image_bytes(output.rect, output.format));
    bool accepted = compositor_check(&unpacking, &error);
    compositor_free(&unpacking);
    own->backend->release(output.color);
    own->backend->release(copy);
    return accepted;
}

static void assert_same_bits(const plait_image *sent, const plait_image *received)
{
    for (int y = 0; y < received->rect.height; y++)
        for (int x = 0; x < received->rect.width; x++) {
            wire_pixel expected = {{0}};
            if (rect_contains(sent->rect, x, y))
                expected = wire_load(sent->color, sent->depth, sent->format, plait_pixel_index(sent, x, y));
            wire_pixel got =
                wire_load(received->color, received->depth, sent->format, plait_pixel_index(received, x, y));
            if (memcmp(&expected, &got, sizeof got) != 0)
                fail_msg("pixel %d, %d has %08x %04x, not %08x %04x", x, y, got.color[0], got.depth, expected.color[0],
                         expected.depth);
        }
}

static void round_trips(const device *packing, const device *unpacking)
{
    uint64_t seed = 11;
    for (int trial = 0; trial < 80; trial++) {
        plait_format format = trial % 2 ? PLAIT_FORMAT_HALF : PLAIT_FORMAT_BYTE;
        plait_rect rect = {(int)(random_bits(&seed) % 40), (int)(random_bits(&seed) % 40), 1, 1};
        rect.width += trial < 10 ? 0 : (int)(random_bits(&seed) % 150);
        rect.height += trial < 10 ? trial : (int)(random_bits(&seed) % 100);
        plait_image sent = make_layer(rect, format, (content)(trial / 2 % CONTENT_COUNT), &seed);
        plait_image received = host_image((plait_rect){0, 0, rect.x + rect.width + 3, rect.y + rect.height}, format);
        memset(received.color, 0xa5, image_bytes(received.rect, format));
        layer_piece piece;
        uint32_t *parcel = pack_on(packing, &sent, &piece);
        assert_true(unpack_on(unpacking, piece, &received));
        assert_same_bits(&sent, &received);
        free(parcel);
        free(sent.color);
        free(received.color);
    }
}

static void test_round_trips_are_exact(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    round_trips(own, own);
    close_test_device(&list);
}

static void test_parcels_cross_to_the_plainest_cpu_and_back(void **state)
{
    device_list list;
    device_list cpus;
    const device *own = open_test_device(device_under_test(state), &list);
    const device *cpu = open_test_device("cpu", &cpus);
    cpus.items[0]->public.simd = PLAIT_SIMD_BASELINE;
    round_trips(own, cpu);
    round_trips(cpu, own);
    close_test_device(&cpus);
    close_test_device(&list);
}

static uint32_t packed_words(const device *own, content kind)
{
    uint64_t seed = 5;
    plait_image image = make_layer((plait_rect){0, 0, 64, 64}, PLAIT_FORMAT_BYTE, kind, &seed);
    layer_piece piece;
    free(pack_on(own, &image, &piece));
    free(image.color);
    return piece.parcel_words - parcel_table_words(4);
}

static void test_size_follows_the_content(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    uint32_t raw_words = 4 * RAW_TILE_WORDS(PLAIT_FORMAT_BYTE);
    assert_int_equal(packed_words(own, NOISE), raw_words);
    assert_int_equal(packed_words(own, FLAT), 4 * first_mode_word(PLAIT_FORMAT_BYTE));
    assert_in_range(packed_words(own, SMOOTH), 4 * first_mode_word(PLAIT_FORMAT_BYTE), raw_words / 3);
    close_test_device(&list);
}

static void reseal(uint32_t *parcel, uint32_t entry_count)
{
    for (uint32_t index = 0; index < entry_count; index++) {
        tile_entry *entry = &parcel_table(parcel)[index];
        uint32_t sum = 0;
        for (uint32_t place = 0; place < entry_words(*entry); place++)
            sum += checksum_term(parcel[entry->first_word + place], place);
        *entry = seal_tile(entry->first_word, entry_words(*entry), sum, index);
    }
}

static void test_damage_is_refused(void **state)
{
    device_list list;
    const device *own = open_test_device(device_under_test(state), &list);
    uint64_t seed = 3;
    int refused_though_sealed = 0;
    for (int trial = 0; trial < 400; trial++) {
        plait_format format = trial % 2 ? PLAIT_FORMAT_HALF : PLAIT_FORMAT_BYTE;
        plait_image image = make_layer((plait_rect){0, 0, 96, 40}, format, (content)(trial % CONTENT_COUNT), &seed);
        layer_piece piece;
        uint32_t *parcel = pack_on(own, &image, &piece);
        uint32_t header_words = parcel_table_words(0);
        uint32_t table_words = parcel_table_words(6);
        if (trial % 4 == 0) {
            piece.parcel_words = 1 + random_bits(&seed) % (piece.parcel_words - 1);
            piece.parcel = parcel = realloc(parcel, piece.parcel_words * sizeof *parcel);
            assert_false(unpack_on(own, piece, &image));
        } else if (trial % 4 == 1) {
            parcel[header_words + random_bits(&seed) % (piece.parcel_words - header_words)] ^=
                1u << random_bits(&seed) % 32;
            assert_false(unpack_on(own, piece, &image));
        } else {
            /* With a checksum that fits, only the structure can tell; what passes must still stay in bounds. */
            for (uint32_t hits = 1 + random_bits(&seed) % 20; hits > 0; hits--)
                parcel[table_words + random_bits(&seed) % (piece.parcel_words - table_words)] = random_bits(&seed);
            reseal(parcel, 6);
            refused_though_sealed += !unpack_on(own, piece, &image);
        }
        free(parcel);
        free(image.color);
    }
    assert_in_range(refused_though_sealed, 100, 200);
    close_test_device(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(test_round_trips_are_exact),
        DEVICE_TESTS(test_parcels_cross_to_the_plainest_cpu_and_back),
        DEVICE_TESTS(test_size_follows_the_content),
        DEVICE_TESTS(test_damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
