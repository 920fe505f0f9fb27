/* Compressed OpenEXR files, which the library's encoder makes here. tests/cli/test_composite.py has the plain ones. */
#include "support/testing.h"

#include "base/file.h"
#include "base/thread_pool.h"
#include "formats/layer_file.h"

#include <openexr.h>

enum {
    WIDTH = 40,
    HEIGHT = 35,
    TILE_WIDTH = 32,
    TILE_HEIGHT = 64,
};

static const char *const names[] = {"B", "G", "R", "Z"};

/* Few values, or PIZ would store the rows as they are. */
static float value_at(int channel, int x, int y)
{
    return 1.0f + (float)((x / 7 + y / 5 + channel) % 4) / 1024.0f;
}

static void write_chunk(exr_context_t context, const exr_chunk_info_t *chunk, int left, int top)
{
    static float planes[COUNT_OF(names)][HEIGHT][WIDTH];
    exr_encode_pipeline_t encoder;
    assert_false(exr_encoding_initialize(context, 0, chunk, &encoder));
    for (int index = 0; index < COUNT_OF(names); index++) {
        for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++)
            planes[index][pixel / WIDTH][pixel % WIDTH] = value_at(index, pixel % WIDTH, pixel / WIDTH);
        exr_coding_channel_info_t *channel = &encoder.channels[index];
        channel->encode_from_ptr = (const uint8_t *)&planes[index][top][left];
        channel->user_data_type = EXR_PIXEL_FLOAT;
        channel->user_bytes_per_element = channel->user_pixel_stride = sizeof(float);
        channel->user_line_stride = sizeof planes[0][0];
    }
    assert_false(exr_encoding_choose_default_routines(context, 0, &encoder) || exr_encoding_run(context, 0, &encoder));
    exr_encoding_destroy(context, &encoder);
}

static test_path write_layer(exr_compression_t compression, bool tiled)
{
    test_path path = scratch_path("layer.exr");
    exr_context_t context;
    assert_false(exr_start_write(&context, path.text, EXR_WRITE_FILE_DIRECTLY, NULL) ||
                 exr_add_part(context, NULL, tiled ? EXR_STORAGE_TILED : EXR_STORAGE_SCANLINE, &(int){0}) ||
                 exr_initialize_required_attr_simple(context, 0, WIDTH, HEIGHT, compression));
    for (int index = 0; index < COUNT_OF(names); index++)
        assert_false(exr_add_channel(context, 0, names[index], EXR_PIXEL_HALF, EXR_PERCEPTUALLY_LINEAR, 1, 1));
    assert_false(tiled &&
                 exr_set_tile_descriptor(context, 0, TILE_WIDTH, TILE_HEIGHT, EXR_TILE_ONE_LEVEL, EXR_TILE_ROUND_DOWN));
    assert_false(exr_write_header(context));
    exr_chunk_info_t chunk;
    for (int x = 0; tiled && x < WIDTH; x += TILE_WIDTH) {
        assert_false(exr_write_tile_chunk_info(context, 0, x / TILE_WIDTH, 0, 0, 0, &chunk));
        write_chunk(context, &chunk, x, 0);
    }
    for (int y = 0; !tiled && y < HEIGHT; y += chunk.height) {
        assert_false(exr_write_scanline_chunk_info(context, 0, y, &chunk));
        write_chunk(context, &chunk, 0, y);
    }
    assert_false(exr_finish(&context));
    return path;
}

static void each_compression_reads_the_same(void **threads)
{
    for (int form = 0; form < 2 * (EXR_COMPRESSION_PIZ + 1); form++) {
        layer_file layer;
        plait_error error;
        assert_ok(exr_layer_read(write_layer(form / 2, form % 2).text, *threads, &layer, &error), error);
        assert_true(layer.width == WIDTH && layer.height == HEIGHT);
        for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++) {
            const float *color = &layer.color[4 * pixel];
            const float found[] = {color[2], color[1], color[0], layer.depth[pixel]};
            for (int index = 0; index < COUNT_OF(names); index++)
                assert_near(found[index], value_at(index, pixel % WIDTH, pixel / WIDTH), 0.0);
        }
        free(layer.color);
    }
}

static bool reads(const void *bytes, size_t size, const plait_threads *threads, plait_error *error)
{
    layer_file layer;
    bool done = exr_layer_read(scratch_file("damaged.exr", bytes, size).text, threads, &layer, error);
    if (done)
        free(layer.color);
    return done;
}

/* PIZ has no checksum, so some damage only changes the picture. */
static void damage_to_piz_gives_an_error_or_a_picture(void **threads)
{
    plait_error error;
    size_t size;
    uint8_t *bytes = file_read_all(write_layer(EXR_COMPRESSION_PIZ, false).text, SIZE_MAX / 2, &size, &error);
    assert_ok(bytes, error);
    assert_true(size < WIDTH * HEIGHT * COUNT_OF(names));
    int refused = 0;
    for (size_t place = 4; place < size; place += 13) {
        assert_false(reads(bytes, place, *threads, &error));
        assert_contains(error.message, "cut off");
        bytes[place] ^= 0xd5;
        refused += !reads(bytes, size, *threads, &error) && strstr(error.message, "pixels are cut off or damaged");
        bytes[place] ^= 0xd5;
    }
    assert_true(refused > 10);
    free(bytes);
}

static void other_compressions_are_not_called_damage(void **threads)
{
    static const char attribute[] = "compression\0compression\0\1\0\0";
    plait_error error;
    size_t size;
    uint8_t *bytes = file_read_all(write_layer(EXR_COMPRESSION_ZIP, false).text, SIZE_MAX / 2, &size, &error);
    assert_ok(bytes, error);
    uint8_t *found = memmem(bytes, size, attribute, sizeof attribute);
    assert_non_null(found);
    const uint8_t others[] = {EXR_COMPRESSION_PXR24, EXR_COMPRESSION_LAST_TYPE};
    for (int index = 0; index < COUNT_OF(others); index++) {
        found[sizeof attribute] = others[index];
        assert_false(reads(bytes, size, *threads, &error));
        assert_contains(error.message, "save it with ZIP");
    }
    free(bytes);
}

int main(void)
{
    plait_threads *threads = thread_pool_create(2, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(each_compression_reads_the_same, threads),
        cmocka_unit_test_prestate(damage_to_piz_gives_an_error_or_a_picture, threads),
        cmocka_unit_test_prestate(other_compressions_are_not_called_damage, threads),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    thread_pool_destroy(threads);
    return failed;
}
