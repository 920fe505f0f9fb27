/* Rows are turned into planes of linear light and compressed on all cores, a batch at a time, and written in order. */
#include "output/exr_file.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "engine/frame_download.h"
#include "formats/exr_options.h"
#include "output/linear_planes.h"

#include <plait/pixel.h>

#include <stdlib.h>

enum {
    BATCH_PIXELS = 1 << 18
};

typedef struct exr_row {
    exr_result_t status;
    size_t packed_bytes;
} exr_row;

typedef struct batch {
    const plait_frame *frame;
    plait_simd simd;
    exr_context_t context;
    size_t value_bytes; /* 2 or 4 */
    int first_row;
    char *planes; /* for each row, its channels one after another, and then in their place the compressed bytes */
    exr_row *rows;
    float *pixels; /* these two are for each thread */
    exr_encode_pipeline_t *encoders;
} batch;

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

static const char *const exr_channels[] = {"A", "B", "G", "R", "Z"};

static char *plane_of(const batch *work, int row, int channel)
{
    size_t plane_bytes = (size_t)work->frame->width * work->value_bytes;
    return work->planes + (size_t)(row * COUNT_OF(exr_channels) + channel) * plane_bytes;
}

static void encode_row(void *context, int row, int thread)
{
    const batch *work = context;
    exr_encode_pipeline_t *encoder = &work->encoders[thread];
    size_t width = (size_t)work->frame->width;
    float *pixels = work->pixels + 5 * width * (size_t)thread;
    frame_read_row(work->frame, work->first_row + row, pixels);
    SIMD_PICK(linear_planes, work->simd)(pixels, width, work->value_bytes == sizeof(uint16_t), plane_of(work, row, 0));
    exr_chunk_info_t chunk;
    exr_result_t status = exr_write_scanline_chunk_info(work->context, 0, work->first_row + row, &chunk);
    if (!status)
        status = (encoder->channels ? exr_encoding_update : exr_encoding_initialize)(work->context, 0, &chunk, encoder);
    for (int index = 0; !status && index < COUNT_OF(exr_channels); index++) {
        exr_coding_channel_info_t *channel = &encoder->channels[index];
        channel->encode_from_ptr = (const uint8_t *)plane_of(work, row, index);
        channel->user_data_type = channel->data_type;
        channel->user_bytes_per_element = (int16_t)work->value_bytes;
        channel->user_pixel_stride = (int32_t)work->value_bytes;
    }
    if (!status)
        status = exr_encoding_choose_default_routines(work->context, 0, encoder);
    encoder->yield_until_ready_fn = encoder->write_fn = NULL;
    if (!status)
        status = exr_encoding_run(work->context, 0, encoder);
    /* A row that would not shrink is left as it is. */
    if (!status)
        memcpy(plane_of(work, row, 0), encoder->compressed_buffer, encoder->compressed_bytes);
    work->rows[row] = (exr_row){status, encoder->compressed_bytes};
}

static exr_result_t write_header(const batch *work)
{
    exr_pixel_type_t type = work->value_bytes == sizeof(float) ? EXR_PIXEL_FLOAT : EXR_PIXEL_HALF;
    exr_result_t status = exr_add_part(work->context, NULL, EXR_STORAGE_SCANLINE, &(int){0});
    /* Deflate would take several times as long as the frame and all the rest. */
    if (!status)
        status = exr_initialize_required_attr_simple(work->context, 0, work->frame->width, work->frame->height,
                                                     EXR_COMPRESSION_RLE);
    for (int index = 0; !status && index < COUNT_OF(exr_channels); index++)
        status = exr_add_channel(work->context, 0, exr_channels[index], type, EXR_PERCEPTUALLY_LOGARITHMIC, 1, 1);
    return status ? status : exr_write_header(work->context);
}

static bool write_rows(batch *work, int batch_rows, const plait_threads *threads, FILE *stream, plait_error *error)
{
    exr_stream output = {stream};
    exr_context_initializer_t options = exr_quiet_options(&output);
    options.write_fn = write_bytes;
    exr_result_t status = exr_start_write(&work->context, "picture", EXR_WRITE_FILE_DIRECTLY, &options);
    if (!status)
        status = write_header(work);
    for (; !status && work->first_row < work->frame->height; work->first_row += batch_rows) {
        int count = min_int(batch_rows, work->frame->height - work->first_row);
        plait_parallel_for(threads, count, encode_row, work);
        for (int row = 0; !status && row < count; row++)
            status = work->rows[row].status
                         ? work->rows[row].status
                         : exr_write_scanline_chunk(work->context, 0, work->first_row + row, plane_of(work, row, 0),
                                                    work->rows[row].packed_bytes);
    }
    for (int thread = 0; thread < threads->count; thread++)
        exr_encoding_destroy(work->context, &work->encoders[thread]);
    exr_finish(&work->context);
    return !status || fail(error, "can't encode it: %s", exr_get_default_error_message(status));
}

bool exr_write(const plait_frame *frame, FILE *stream, plait_error *error)
{
    size_t width = (size_t)frame->width;
    int batch_rows = min_int(divide_up(BATCH_PIXELS, frame->width), frame->height);
    batch work = {frame, simd_detect(),
                  .value_bytes = frame->images[0].format == PLAIT_FORMAT_FLOAT ? sizeof(float) : sizeof(uint16_t)};
    plait_threads *threads = thread_pool_create(batch_rows < frame->height ? core_count() : 1, error);
    bool done = threads && (work.planes = allocate_bulk((size_t)batch_rows * width, 5 * work.value_bytes, error)) &&
                (work.rows = allocate((size_t)batch_rows, sizeof *work.rows, error)) &&
                (work.pixels = allocate_bulk((size_t)threads->count * width, sizeof(plait_pixel), error)) &&
                (work.encoders = allocate((size_t)threads->count, sizeof *work.encoders, error)) &&
                write_rows(&work, batch_rows, threads, stream, error);
    void *lists[] = {work.planes, work.rows, work.pixels, work.encoders};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    thread_pool_destroy(threads);
    return done;
}
