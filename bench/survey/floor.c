/* survey_floor STEP ARGUMENT...: times the work that no reader or writer can avoid, on all cores where it divides.
 *
 *     read FILE, digits FILE      reads it in blocks; also turns each run of digits into a number
 *     gzip FILE, zstd FILE        inflates it
 *     image FILE                  decodes a PNG, a JPEG or a WebP
 *     deflate FILE                compresses it in blocks, at libdeflate's quickest level
 *     fill BYTES, write BYTES     sets that much new memory; writes that much to a new file in the current folder */
#include "stopwatch.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "formats/inflate.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <spng.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <turbojpeg.h>
#include <unistd.h>
#include <webp/decode.h>
#include <zstd.h>

enum {
    BLOCK_BYTES = 256 << 10,
    FILL_BYTES = 4 << 20,
};

typedef struct task task;
typedef bool step_function(const task *work);

struct task {
    step_function *run;
    const char *argument;
    size_t first;
    size_t bytes;
    char *memory;
};

static bool read_block(const task *work, uint8_t *block)
{
    int file = open(work->argument, O_RDONLY);
    return pread(file, block, work->bytes, (off_t)work->first) == (ssize_t)work->bytes && close(file) == 0;
}

static bool only_read(const task *work)
{
    uint8_t block[BLOCK_BYTES];
    return read_block(work, block);
}

static bool read_digits(const task *work)
{
    uint8_t block[BLOCK_BYTES];
    if (!read_block(work, block))
        return false;
    uint64_t number = 0;
    uint64_t sum = 0;
    for (size_t index = 0; index < work->bytes; index++) {
        uint64_t digit = block[index] - (uint64_t)'0';
        number = (10 * number + digit) & -(uint64_t)(digit < 10);
        sum += number;
    }
    volatile uint64_t kept = sum;
    return kept == sum;
}

static bool deflate_block(const task *work)
{
    uint8_t block[BLOCK_BYTES];
    uint8_t packed[2 * BLOCK_BYTES];
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    bool done =
        read_block(work, block) && libdeflate_zlib_compress(compressor, block, work->bytes, packed, sizeof packed) > 0;
    libdeflate_free_compressor(compressor);
    return done;
}

static void *decode_png(const uint8_t *bytes, size_t size)
{
    spng_ctx *decoder = spng_ctx_new(0);
    size_t pixel_bytes;
    spng_set_png_buffer(decoder, bytes, size);
    void *pixels =
        spng_decoded_image_size(decoder, SPNG_FMT_RGBA8, &pixel_bytes) ? NULL : allocate_bulk(pixel_bytes, 1, NULL);
    if (pixels)
        spng_decode_image(decoder, pixels, pixel_bytes, SPNG_FMT_RGBA8, 0);
    spng_ctx_free(decoder);
    return pixels;
}

static void *decode_jpeg(uint8_t *bytes, size_t size)
{
    tjhandle decoder = tjInitDecompress();
    int width;
    int height;
    void *pixels = tjDecompressHeader(decoder, bytes, size, &width, &height)
                       ? NULL
                       : allocate_bulk((size_t)width * (size_t)height, 4, NULL);
    if (pixels)
        tjDecompress2(decoder, bytes, size, pixels, width, 0, height, TJPF_RGBA, 0);
    tjDestroy(decoder);
    return pixels;
}

/* By its signature. */
static bool decode(const task *work)
{
    size_t size;
    uint8_t *bytes = file_read_all(work->argument, SIZE_MAX / 2, &size, NULL);
    if (!bytes)
        return false;
    void *result;
    if (gzip_has_signature(bytes, size)) {
        result = gzip_inflate(bytes, size, &size, NULL);
    } else if (bytes[0] == (ZSTD_MAGICNUMBER & 255)) {
        size_t inflated_bytes = ZSTD_getFrameContentSize(bytes, size);
        result = allocate_bulk(inflated_bytes, 1, NULL);
        ZSTD_decompress(result, inflated_bytes, bytes, size);
    } else {
        result = bytes[0] == 'R'   ? WebPDecodeRGBA(bytes, size, NULL, NULL)
                 : bytes[1] == 'P' ? decode_png(bytes, size)
                                   : decode_jpeg(bytes, size);
    }
    bool done = result != NULL;
    free(bytes);
    free(result);
    return done;
}

static bool fill(const task *work)
{
    memset(work->memory + work->first, 1, work->bytes);
    return true;
}

static bool write_file(const task *work)
{
    static const char block[BLOCK_BYTES];
    int file = open("floor.bin", O_WRONLY | O_CREAT | O_EXCL, 0600);
    bool done = true;
    for (size_t first = 0; done && first < work->bytes; first += BLOCK_BYTES)
        done = write(file, block, min_size(BLOCK_BYTES, work->bytes - first)) > 0;
    return close(file) == 0 && done;
}

static const struct {
    const char *name;
    step_function *run;
    size_t part_bytes; /* 0 if it does not divide */
} steps[] = {
    {"read", only_read, BLOCK_BYTES},
    {"digits", read_digits, BLOCK_BYTES},
    {"deflate", deflate_block, BLOCK_BYTES},
    {"fill", fill, FILL_BYTES},
    {"write", write_file},
    {"gzip", decode},
    {"zstd", decode},
    {"image", decode},
};

static void run_task(void *context, int index, int thread)
{
    (void)thread;
    const task *work = (const task *)context + index;
    if (!work->run(work)) {
        fprintf(stderr, "%s: the floor's step failed\n", work->argument);
        _exit(EXIT_FAILURE);
    }
}

int main(int count, char **arguments)
{
    ARRAY(task) tasks = {0};
    for (int index = 1; index + 1 < count; index += 2) {
        int step = 0;
        while (step < COUNT_OF(steps) && strcmp(steps[step].name, arguments[index]) != 0)
            step++;
        if (step == COUNT_OF(steps))
            exit(EXIT_FAILURE);
        struct stat status;
        task work = {steps[step].run, arguments[index + 1]};
        size_t bytes = stat(work.argument, &status) == 0 ? (size_t)status.st_size : strtoul(work.argument, NULL, 10);
        work.memory = work.run == fill ? allocate_bulk(bytes, 1, NULL) : NULL;
        for (; work.first < bytes; work.first += work.bytes) {
            work.bytes = steps[step].part_bytes ? min_size(steps[step].part_bytes, bytes - work.first) : bytes;
            if (!array_append(&tasks, &work, 1, NULL))
                exit(EXIT_FAILURE);
        }
    }
    plait_threads *threads = thread_pool_create(core_count(), NULL);
    duration whole = {0};
    duration start = now();
    plait_parallel_for(threads, (int)tasks.count, run_task, tasks.items);
    add_time_since(start, &whole);
    report("floor", whole);
    unlink("floor.bin");
    exit(EXIT_SUCCESS);
}
