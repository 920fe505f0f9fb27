/* Frames to .png, .exr and .npy. */
#include "base/file.h"
#include "base/guard.h"
#include "base/memory.h"
#include "base/whole_file.h"
#include "engine/frame_download.h"

#include <plait/pixel.h>

#include <spng.h>
#include <stdlib.h>
#include <tinyexr.h>

/* `row` has room for one row of floats. */
typedef bool picture_writer(const plait_frame *frame, float *row, FILE *stream, plait_error *error);

/* PNG's alpha is straight. Light with less alpha than colour can't be said so, and takes the alpha that shows it. */
static void to_straight_bytes(const float *row, int width, uint8_t *bytes)
{
    for (size_t x = 0; x < (size_t)width; x++) {
        const float *pixel = &row[5 * x];
        float alpha = plait_min(plait_max(plait_max(pixel[0], pixel[1]), plait_max(pixel[2], pixel[3])), 1.0f);
        float scale = alpha > 0.0f ? 1.0f / alpha : 0.0f;
        uint32_t word = plait_to_byte(pixel[0] * scale) | plait_to_byte(pixel[1] * scale) << 8 |
                        plait_to_byte(pixel[2] * scale) << 16 | plait_to_byte(alpha) << 24;
        memcpy(&bytes[4 * x], &word, sizeof word);
    }
}

static bool write_png(const plait_frame *frame, float *row, FILE *stream, plait_error *error)
{
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    struct spng_ihdr header = {.width = (uint32_t)frame->width,
                               .height = (uint32_t)frame->height,
                               .bit_depth = 8,
                               .color_type = SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    spng_set_png_file(encoder, stream);
    spng_set_ihdr(encoder, &header);
    /* Run-length matching after one filter is several times faster than the defaults, for files a little larger. */
    const int run_length_strategy = 3;
    spng_set_option(encoder, SPNG_IMG_COMPRESSION_LEVEL, 1);
    spng_set_option(encoder, SPNG_IMG_COMPRESSION_STRATEGY, run_length_strategy);
    spng_set_option(encoder, SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP);
    int status = spng_encode_image(encoder, NULL, 0, SPNG_FMT_PNG, SPNG_ENCODE_PROGRESSIVE | SPNG_ENCODE_FINALIZE);
    for (int y = 0; status == 0; y++) {
        frame_read_row(frame, y, row);
        to_straight_bytes(row, frame->width, (uint8_t *)row);
        status = spng_encode_row(encoder, row, 4 * (size_t)frame->width);
    }
    spng_ctx_free(encoder);
    return status == SPNG_EOI || fail(error, "can't encode it: %s", spng_strerror(status));
}

static bool write_npy(const plait_frame *frame, float *row, FILE *stream, plait_error *error)
{
    (void)error;
    enum {
        HEADER_BYTES = 128,
        PREFIX_BYTES = 10
    };
    char text[HEADER_BYTES];
    snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d, 5), }", frame->height,
             frame->width);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER_BYTES - PREFIX_BYTES, 0, HEADER_BYTES - PREFIX_BYTES - 1,
            text);
    for (int y = 0; y < frame->height && !ferror(stream); y++) {
        frame_read_row(frame, y, row);
        fwrite(row, sizeof(plait_pixel), (size_t)frame->width, stream);
    }
    return true;
}

/* The inverse of what PLAIT_LINEAR_LIGHT does. */
static float to_linear(float value, float alpha)
{
    return alpha > 0.0f ? plait_srgb_decode(value / alpha) * alpha : plait_srgb_decode(value);
}

typedef struct exr_encoding {
    const EXRImage *image;
    const EXRHeader *header;
    FILE *stream;
} exr_encoding;

static bool encode_exr(void *context, int index, plait_error *error)
{
    (void)index;
    const exr_encoding *work = context;
    /* tinyexr does not check its last allocation, so see that there is room for all of its copies. */
    void *room =
        allocate_bulk((size_t)work->image->width * (size_t)work->image->height, 2 * sizeof(plait_pixel), error);
    free(room);
    if (!room)
        return false;
    unsigned char *bytes = NULL;
    const char *message = NULL;
    size_t size = SaveEXRImageToMemory(work->image, work->header, &bytes, &message);
    if (size == 0 || message)
        error_set(error, false, "can't encode it: %s", message ? message : "no reason was given");
    else
        fwrite(bytes, 1, size, work->stream);
    bool done = size > 0 && !message;
    FreeEXRErrorMessage(message);
    free(bytes);
    return done;
}

static bool write_exr(const plait_frame *frame, float *row, FILE *stream, plait_error *error)
{
    /* The format wants its channels in the order of their names. */
    EXRChannelInfo channels[] = {{"A"}, {"B"}, {"G"}, {"R"}, {"Z"}};
    size_t width = (size_t)frame->width;
    size_t plane = width * (size_t)frame->height;
    float *planes = allocate_bulk(plane, sizeof(plait_pixel), error);
    if (!planes)
        return false;
    for (size_t y = 0; y < (size_t)frame->height; y++) {
        frame_read_row(frame, (int)y, row);
        for (size_t x = 0; x < width; x++) {
            const float *pixel = &row[5 * x];
            const float values[] = {pixel[3], to_linear(pixel[2], pixel[3]), to_linear(pixel[1], pixel[3]),
                                    to_linear(pixel[0], pixel[3]), pixel[4]};
            for (size_t channel = 0; channel < 5; channel++)
                planes[channel * plane + y * width + x] = values[channel];
        }
    }
    unsigned char *images[5];
    int types[5];
    int stored_types[5];
    for (size_t channel = 0; channel < 5; channel++) {
        images[channel] = (unsigned char *)(planes + channel * plane);
        types[channel] = TINYEXR_PIXELTYPE_FLOAT;
        stored_types[channel] = frame->images[0].format == PLAIT_FORMAT_FLOAT ? types[channel] : TINYEXR_PIXELTYPE_HALF;
    }
    EXRImage image = {.images = images, .width = frame->width, .height = frame->height, .num_channels = 5};
    /* Deflate would take several times as long as the frame and all the rest. */
    EXRHeader header = {.channels = channels,
                        .pixel_types = types,
                        .requested_pixel_types = stored_types,
                        .num_channels = 5,
                        .compression_type = TINYEXR_COMPRESSIONTYPE_RLE};
    bool done = run_guarded(encode_exr, &(exr_encoding){&image, &header, stream}, 0, error);
    free(planes);
    return done;
}

static picture_writer *find_writer(const char *path, plait_error *error)
{
    if (path_ends_with(path, ".png"))
        return write_png;
    if (path_ends_with(path, ".exr"))
        return write_exr;
    if (path_ends_with(path, ".npy"))
        return write_npy;
    error_set(error, true, "an output's name must end in .png, .exr or .npy");
    return NULL;
}

bool plait_check_output(const char *path, plait_error *error)
{
    whole_file file;
    if (!find_writer(path, error) || !whole_file_open(&file, path, error))
        return fail_in(error, "%s", path);
    whole_file_close(&file, false, NULL);
    return true;
}

bool plait_frame_write(const plait_frame *frame, const char *path, plait_error *error)
{
    picture_writer *write = find_writer(path, error);
    plait_frame on_host;
    void *memory = NULL;
    float *row = write ? allocate((size_t)frame->width, sizeof(plait_pixel), error) : NULL;
    whole_file file;
    bool done = row && frame_download(frame, &on_host, &memory, error) && whole_file_open(&file, path, error) &&
                whole_file_close(&file, write(&on_host, row, file.stream, error), error);
    free(memory);
    free(row);
    return done || fail_in(error, "%s", path);
}
