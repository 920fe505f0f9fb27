/* Frames to .png, .exr and .npy. */
#include "base/file.h"
#include "base/memory.h"
#include "base/whole_file.h"
#include "engine/frame_download.h"
#include "formats/exr_options.h"
#include "output/png_file.h"

#include <plait/pixel.h>

#include <stdlib.h>

/* `row` has room for one row of floats. */
typedef bool picture_writer(const plait_frame *frame, float *row, FILE *stream, plait_error *error);

static bool write_png(const plait_frame *frame, float *row, FILE *stream, plait_error *error)
{
    (void)row;
    return png_write(frame, stream, error);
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

typedef struct exr_stream {
    FILE *file;
    uint64_t offset;
} exr_stream;

/* The table of rows comes first in the file, and is written last. */
static int64_t write_bytes(exr_const_context_t context, void *stream, const void *bytes, uint64_t count,
                           uint64_t offset, exr_stream_error_func_ptr_t report)
{
    (void)context;
    (void)report;
    exr_stream *self = stream;
    if (offset != self->offset && fseeko(self->file, (off_t)offset, SEEK_SET) != 0)
        return -1;
    self->offset = offset + count;
    return (int64_t)fwrite(bytes, 1, count, self->file);
}

/* The format wants its channels in the order of their names. */
static const struct {
    const char *name;
    int place; /* in a plait_pixel */
} exr_channels[] = {{"A", 3}, {"B", 2}, {"G", 1}, {"R", 0}, {"Z", 4}};

static exr_result_t write_exr_header(exr_context_t context, const plait_frame *frame)
{
    exr_pixel_type_t type = frame->images[0].format == PLAIT_FORMAT_FLOAT ? EXR_PIXEL_FLOAT : EXR_PIXEL_HALF;
    exr_result_t status = exr_add_part(context, NULL, EXR_STORAGE_SCANLINE, &(int){0});
    /* Deflate would take several times as long as the frame and all the rest. */
    if (!status)
        status = exr_initialize_required_attr_simple(context, 0, frame->width, frame->height, EXR_COMPRESSION_RLE);
    for (int index = 0; !status && index < COUNT_OF(exr_channels); index++)
        status = exr_add_channel(context, 0, exr_channels[index].name, type, EXR_PERCEPTUALLY_LOGARITHMIC, 1, 1);
    return status ? status : exr_write_header(context);
}

static exr_result_t write_exr_row(exr_context_t context, int y, const float *row, exr_encode_pipeline_t *encoder)
{
    exr_chunk_info_t chunk;
    exr_result_t status = exr_write_scanline_chunk_info(context, 0, y, &chunk);
    if (!status)
        status = (y == 0 ? exr_encoding_initialize : exr_encoding_update)(context, 0, &chunk, encoder);
    for (int index = 0; !status && index < COUNT_OF(exr_channels); index++) {
        exr_coding_channel_info_t *channel = &encoder->channels[index];
        channel->encode_from_ptr = (const uint8_t *)&row[exr_channels[index].place];
        channel->user_data_type = EXR_PIXEL_FLOAT;
        channel->user_bytes_per_element = sizeof(float);
        channel->user_pixel_stride = sizeof(plait_pixel);
    }
    if (!status && y == 0)
        status = exr_encoding_choose_default_routines(context, 0, encoder);
    return status ? status : exr_encoding_run(context, 0, encoder);
}

static bool write_exr(const plait_frame *frame, float *row, FILE *stream, plait_error *error)
{
    exr_stream output = {stream};
    exr_context_initializer_t options = exr_quiet_options(&output);
    options.write_fn = write_bytes;
    exr_context_t context = NULL;
    exr_encode_pipeline_t encoder = {0};
    exr_result_t status = exr_start_write(&context, "picture", EXR_WRITE_FILE_DIRECTLY, &options);
    if (!status)
        status = write_exr_header(context, frame);
    for (int y = 0; !status && y < frame->height; y++) {
        frame_read_row(frame, y, row);
        for (float *pixel = row; pixel < row + 5 * (size_t)frame->width; pixel += 5)
            for (int channel = 0; channel < 3; channel++)
                pixel[channel] = to_linear(pixel[channel], pixel[3]);
        status = write_exr_row(context, y, row, &encoder);
    }
    exr_encoding_destroy(context, &encoder);
    exr_finish(&context);
    return !status || fail(error, "can't encode it: %s", exr_get_default_error_message(status));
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
    return (find_writer(path, error) && whole_file_check(path, error)) || fail_in(error, "%s", path);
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
