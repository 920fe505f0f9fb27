#include "unfold.h"

#include "plain_webp.h"

#include "formats/byte_source.h"
#include "remote/osc.h"

#include <libdeflate.h>
#include <zip.h>

#define REPEAT_MARK "@RUN"

enum {
    MOST_FILES = 32,
    PATTERN_BYTES = 64,
    MOST_REPEATED_BYTES = 40 << 20,
};

static void write_deflated(const char *name, const uint8_t *bytes, size_t size, bool gzip)
{
    struct libdeflate_compressor *packer = libdeflate_alloc_compressor(0);
    size_t room = libdeflate_gzip_compress_bound(packer, size);
    void *packed = malloc(room);
    sandbox_write(name, packed,
                  (gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(packer, bytes, size, packed, room));
    free(packed);
    libdeflate_free_compressor(packer);
}

static void write_snapshot(const char *name, const uint8_t *bytes, size_t size)
{
    ARRAY(uint8_t) whole = {0};
    size_t length;
    for (uint8_t *part; (part = take_part(&bytes, &size, REPEAT_MARK, &length)); free(part)) {
        REQUIRE(array_append(&whole, part, length, NULL));
        size_t first = whole.count;
        size_t count = first >= 4 ? big_endian(whole.items + first - 4) : 0;
        if (size < PATTERN_BYTES || first + count > MOST_REPEATED_BYTES)
            continue;
        REQUIRE(array_resize(&whole, first + count, NULL));
        for (size_t done = 0, step = PATTERN_BYTES; done < count; done += step, step = done)
            memcpy(whole.items + first + done, done ? whole.items + first : bytes,
                   step < count - done ? step : count - done);
        bytes += PATTERN_BYTES;
        size -= PATTERN_BYTES;
    }
    if (whole.count > 0)
        sandbox_write(name, whole.items, whole.count);
    free(whole.items);
}

static void write_webp(const char *name, const uint8_t *bytes, size_t size)
{
    size_t width = size > 2 ? little_endian(bytes, 2) : 0;
    size_t height = width ? (size - 2) / (4 * width) : 0;
    uint8_t *file = plain_webp(bytes + 2, width, height, &size);
    if (file)
        sandbox_write(name, file, size);
    free(file);
}

static void write_glb(const char *name, const uint8_t *bytes, size_t size)
{
    uint32_t text = (uint32_t)strnlen((const char *)bytes, size);
    uint32_t binary = (uint32_t)size - text - (text < size);
    const uint32_t header[] = {0x46546c67, 2, 28 + text + binary, text, 0x4e4f534a};
    const uint32_t chunk[] = {binary, 0x004e4942};
    uint8_t *file = malloc(header[2]);
    memcpy(mempcpy(mempcpy(mempcpy(file, header, sizeof header), bytes, text), chunk, sizeof chunk),
           bytes + size - binary, binary);
    sandbox_write(name, file, header[2]);
    free(file);
}

static void write_zip(const char *name, char *const *members, int count)
{
    zip_t *zip = sandbox_holds(name) ? zip_open(name, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    for (int index = 0; zip && index < count; index++) {
        zip_source_t *source = sandbox_holds(members[index]) ? zip_source_file(zip, members[index], 0, -1) : NULL;
        zip_int64_t entry = source ? zip_file_add(zip, members[index], source, 0) : -1;
        if (entry < 0)
            zip_source_free(source);
        else
            zip_set_file_compression(zip, (zip_uint64_t)entry, ZIP_CM_STORE, 0);
    }
    if (zip && zip_close(zip) != 0)
        zip_discard(zip);
}

char *unfold_files(const uint8_t *bytes, size_t size)
{
    char *names[MOST_FILES];
    int count = 0;
    size_t length;
    for (uint8_t *part; count < MOST_FILES && (part = take_part(&bytes, &size, FILE_MARK, &length)); free(part)) {
        const uint8_t *end = length > 1 ? memchr(part + 1, '\n', length - 1) : NULL;
        if (!end)
            continue;
        char *name = strndup((const char *)part + 1, (size_t)(end - part - 1));
        length -= (size_t)(++end - part);
        if (part[0] == 'g' || part[0] == 'd')
            write_deflated(name, end, length, part[0] == 'g');
        else if (part[0] == 's')
            write_snapshot(name, end, length);
        else if (part[0] == 'w')
            write_webp(name, end, length);
        else if (part[0] == 'b')
            write_glb(name, end, length);
        else if (part[0] == 'z')
            write_zip(name, names, count);
        else
            sandbox_write(name, end, length);
        names[count++] = name;
    }
    for (int index = 0; index < count - 1; index++)
        free(names[index]);
    return count ? names[count - 1] : NULL;
}
