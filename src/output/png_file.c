/* Bands of rows are filtered and deflated apart, on all cores, and follow each other in one stream, which no PNG
 * library offers. Their size is fixed, so the file is the same on any number of cores. */
#include "output/png_file.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "base/thread_pool.h"

#include <plait/pixel.h>

#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

enum {
    BAND_BYTES = 256 << 10,
    LEAST_BAND_ROWS = 8, /* each band also reads the row above it */
    BANDS_PER_THREAD = 2,
    SAMPLES = 2,       /* of a band, from which its Huffman codes are made */
    SAMPLED_SHARE = 4, /* together they are this much smaller */
    LEAST_COUNT = 4,   /* so that a match of a kind that the samples lack still gets a short code */
    FIRST_LENGTH = 257,
    SPARE_BYTES = 1024,
    HEADER_BYTES = 13,
    FILTER_UP = 2,
    COLOR_AND_ALPHA = 6,
};

/* Two rows of pixels follow it, and then the bytes that it points to. */
typedef struct band {
    uint8_t *filtered;
    uint8_t *packed;
    size_t filtered_bytes;
    size_t packed_bytes; /* 0 if it failed */
    struct isal_zstream deflater;
    struct isal_huff_histogram counts;
    struct isal_hufftables codes;
} band;

typedef struct encoding {
    const plait_frame *frame;
    size_t row_bytes; /* with the filter's number */
    int band_rows;
    int first_row; /* of this round */
    char *bands;
    size_t band_bytes;
} encoding;

/* PNG's alpha is straight. Light with less alpha than colour can't be said so, and takes the alpha that shows it. */
PLAIT_INLINE void straighten(const plait_image *image, plait_format format, int y, uint32_t *restrict words)
{
    const uint32_t *color = (const uint32_t *)image->color + (plait_pixel_index(image, 0, y) << format);
    for (size_t x = 0, width = (size_t)image->rect.width; x < width; x++) {
        plait_pixel pixel = plait_decode_pixel(color + (x << format), 0, format);
        float alpha = plait_min(plait_max(plait_max(pixel.red, pixel.green), plait_max(pixel.blue, pixel.alpha)), 1.0f);
        float scale = alpha > 0.0f ? 1.0f / alpha : 0.0f;
        words[x] = plait_to_byte(pixel.red * scale) | plait_to_byte(pixel.green * scale) << 8 |
                   plait_to_byte(pixel.blue * scale) << 16 | plait_to_byte(alpha) << 24;
    }
}

/* Such bytes are straight already. */
static bool is_opaque_or_empty(const uint32_t *words, int count)
{
    int all = 1;
    for (int x = 0; x < count; x++)
        all &= (words[x] >> 24 == UINT8_MAX) | (words[x] == 0);
    return all;
}

static void read_row(const plait_frame *frame, int y, uint32_t *words)
{
    for (const plait_image *image = frame->images; image < frame->images + frame->view_count; image++) {
        size_t bytes = (size_t)image->rect.width * sizeof *words;
        if (y < 0 || y >= image->rect.height)
            memset(words, 0, bytes);
        else if (image->format == PLAIT_FORMAT_HALF)
            straighten(image, PLAIT_FORMAT_HALF, y, words);
        else if (image->format == PLAIT_FORMAT_FLOAT)
            straighten(image, PLAIT_FORMAT_FLOAT, y, words);
        else if (!is_opaque_or_empty(
                     memcpy(words, (const uint32_t *)image->color + plait_pixel_index(image, 0, y), bytes),
                     image->rect.width))
            straighten(image, PLAIT_FORMAT_BYTE, y, words);
        words += image->rect.width;
    }
}

static size_t packed_room(size_t filtered_bytes)
{
    return filtered_bytes + filtered_bytes / 8 + SPARE_BYTES;
}

/* Level 0, because ISA-L's higher ones give other bytes from run to run. Codes of its own make up for most of that. */
static void deflate_band(band *self, bool is_last)
{
    memset(&self->counts, 0, sizeof self->counts);
    for (int symbol = FIRST_LENGTH; symbol < ISAL_DEF_LIT_LEN_SYMBOLS; symbol++)
        self->counts.lit_len_histogram[symbol] = LEAST_COUNT;
    for (int symbol = 0; symbol < ISAL_DEF_DIST_SYMBOLS; symbol++)
        self->counts.dist_histogram[symbol] = LEAST_COUNT;
    for (size_t sample = 0; sample < SAMPLES; sample++)
        isal_update_histogram(self->filtered + self->filtered_bytes / SAMPLES * sample,
                              (int)(self->filtered_bytes / SAMPLES / SAMPLED_SHARE), &self->counts);
    isal_create_hufftables(&self->codes, &self->counts);
    struct isal_zstream *deflater = &self->deflater;
    isal_deflate_stateless_init(deflater);
    deflater->hufftables = &self->codes;
    deflater->next_in = self->filtered;
    deflater->avail_in = (uint32_t)self->filtered_bytes;
    deflater->next_out = self->packed;
    deflater->avail_out = (uint32_t)packed_room(self->filtered_bytes);
    deflater->end_of_stream = is_last;
    deflater->flush = FULL_FLUSH;
    self->packed_bytes = isal_deflate_stateless(deflater) == COMP_OK ? deflater->total_out : 0;
}

static band *band_at(const encoding *work, int index)
{
    return (band *)(work->bands + (size_t)index * work->band_bytes);
}

static void encode_band(void *context, int index, int thread)
{
    (void)thread;
    const encoding *work = context;
    size_t width = (size_t)work->frame->width;
    int first = work->first_row + index * work->band_rows;
    int end = min_int(first + work->band_rows, work->frame->height);
    band *self = band_at(work, index);
    uint32_t *rows[2] = {(uint32_t *)(self + 1), (uint32_t *)(self + 1) + width};
    self->filtered = (uint8_t *)(rows[1] + width);
    self->filtered_bytes = (size_t)(end - first) * work->row_bytes;
    self->packed = self->filtered + self->filtered_bytes;
    read_row(work->frame, first - 1, rows[(first + 1) % 2]);
    for (int y = first; y < end; y++) {
        read_row(work->frame, y, rows[y % 2]);
        const uint8_t *row = (const uint8_t *)rows[y % 2];
        const uint8_t *above = (const uint8_t *)rows[(y + 1) % 2];
        uint8_t *filtered = self->filtered + (size_t)(y - first) * work->row_bytes;
        *filtered++ = FILTER_UP;
        for (size_t byte = 0; byte < 4 * width; byte++)
            filtered[byte] = (uint8_t)(row[byte] - above[byte]);
    }
    deflate_band(self, end == work->frame->height);
}

static void write_chunk(FILE *stream, const char *kind, const void *bytes, size_t count)
{
    uint32_t check = crc32_gzip_refl(crc32_gzip_refl(0, (const uint8_t *)kind, 4), bytes, count);
    fwrite(&(uint32_t){htobe32((uint32_t)count)}, 4, 1, stream);
    fwrite(kind, 4, 1, stream);
    fwrite(bytes, 1, count, stream);
    fwrite(&(uint32_t){htobe32(check)}, 4, 1, stream);
}

static bool write_rows(encoding *work, const plait_threads *threads, FILE *stream, plait_error *error)
{
    const uint8_t zlib_header[] = {0x78, 0x01};
    uint32_t sum = 1;
    write_chunk(stream, "IDAT", zlib_header, sizeof zlib_header);
    while (work->first_row < work->frame->height && !ferror(stream)) {
        int count = min_int(BANDS_PER_THREAD * threads->count,
                            divide_up(work->frame->height - work->first_row, work->band_rows));
        plait_parallel_for(threads, count, encode_band, work);
        for (int index = 0; index < count; index++) {
            const band *next = band_at(work, index);
            if (next->packed_bytes == 0)
                return fail(error, "can't deflate it");
            sum = isal_adler32(sum, next->filtered, next->filtered_bytes);
            write_chunk(stream, "IDAT", next->packed, next->packed_bytes);
        }
        work->first_row += count * work->band_rows;
    }
    write_chunk(stream, "IDAT", &(uint32_t){htobe32(sum)}, 4);
    return true;
}

bool png_write(const plait_frame *frame, FILE *stream, plait_error *error)
{
    encoding work = {frame, 1 + 4 * (size_t)frame->width};
    work.band_rows = min_int(max_int((int)(BAND_BYTES / work.row_bytes), LEAST_BAND_ROWS), frame->height);
    size_t filtered_bytes = (size_t)work.band_rows * work.row_bytes;
    work.band_bytes = round_up(sizeof(band) + 2 * work.row_bytes + filtered_bytes + packed_room(filtered_bytes), 64);
    /* Its own threads, because a frame may have no engine, and an engine's may be drawing. */
    plait_threads *threads = thread_pool_create(min_int(core_count(), divide_up(frame->height, work.band_rows)), error);
    work.bands = threads ? allocate_bulk(BANDS_PER_THREAD * (size_t)threads->count, work.band_bytes, error) : NULL;
    const uint32_t header[] = {htobe32((uint32_t)frame->width), htobe32((uint32_t)frame->height),
                               htole32(8 | COLOR_AND_ALPHA << 8), 0};
    fputs("\x89PNG\r\n\x1a\n", stream);
    write_chunk(stream, "IHDR", header, HEADER_BYTES);
    bool done = work.bands && write_rows(&work, threads, stream, error);
    write_chunk(stream, "IEND", "", 0);
    free(work.bands);
    thread_pool_destroy(threads);
    return done;
}
