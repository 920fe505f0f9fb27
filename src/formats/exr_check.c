#include "formats/exr_check.h"

#include "formats/byte_source.h"

enum {
    VERSION_BYTES = 8,
    TILE_DESCRIPTION_BYTES = 9,
    OFFSET_BYTES = 8,
};

#define DAMAGED_HEADER "its OpenEXR header is cut off or damaged" COPY_AGAIN

bool exr_check_attributes(const uint8_t *bytes, size_t size, bool tiled, plait_error *error)
{
    const char *kind = tiled ? "tiledimage" : "scanlineimage";
    bool has_tiles = false;
    for (size_t offset = VERSION_BYTES; offset < size && bytes[offset];) {
        const char *name = (const char *)bytes + offset;
        /* The name, and then its type's. */
        for (int text = 0; text < 2 && offset < size; text++)
            offset += strnlen((const char *)bytes + offset, size - offset) + 1;
        if (offset + 4 > size || little_endian(bytes + offset, 4) > size - offset - 4)
            return fail(error, DAMAGED_HEADER);
        size_t length = little_endian(bytes + offset, 4);
        const char *value = (const char *)bytes + offset + 4;
        bool is_tiles = strcmp(name, "tiles") == 0;
        if ((is_tiles && length != TILE_DESCRIPTION_BYTES) ||
            (strcmp(name, "type") == 0 &&
             (strnlen(value, length) != strlen(kind) || memcmp(value, kind, strlen(kind)) != 0)))
            return fail(error, DAMAGED_HEADER);
        has_tiles |= is_tiles;
        offset += 4 + length;
    }
    return has_tiles || !tiled || fail(error, DAMAGED_HEADER);
}

static int64_t integer_at(const uint8_t *bytes, size_t index)
{
    return (int32_t)little_endian(bytes + 4 * index, 4);
}

/* A block begins with its first row and its size; a tile with its column, its row, two levels and its size. */
static bool chunk_is_sound(const uint8_t *bytes, size_t size, size_t offset, const int64_t *place, size_t place_count)
{
    size_t head = 4 * (place_count + 1);
    if (offset > size || head > size - offset)
        return false;
    for (size_t index = 0; index < place_count; index++)
        if (integer_at(bytes + offset, index) != place[index])
            return false;
    return little_endian(bytes + offset + head - 4, 4) <= size - offset - head;
}

bool exr_check_chunks(const uint8_t *bytes, size_t size, const EXRHeader *header, plait_error *error)
{
    const EXRBox2i *data = &header->data_window;
    int64_t width = (int64_t)data->max_x - data->min_x + 1;
    int64_t height = (int64_t)data->max_y - data->min_y + 1;
    int64_t across = header->tiled ? header->tile_size_x : width;
    int64_t down = header->tiled                                             ? header->tile_size_y
                   : header->compression_type == TINYEXR_COMPRESSIONTYPE_ZIP ? 16
                   : header->compression_type == TINYEXR_COMPRESSIONTYPE_PIZ ? 32
                                                                             : 1;
    if (width < 1 || height < 1 || across < 1 || down < 1)
        return fail(error, DAMAGED_HEADER);
    if (header->tiled && (header->tile_level_mode != TINYEXR_TILE_ONE_LEVEL || across > width || down > height))
        return fail(error, "it has mip maps, or tiles that are larger than the picture; save it in scan lines");
    int64_t columns = (width + across - 1) / across;
    int64_t count = columns * ((height + down - 1) / down);
    size_t table = VERSION_BYTES + header->header_len;
    size_t first = table + OFFSET_BYTES * (size_t)count;
    bool sound = first <= size && (header->chunk_count == 0 || header->chunk_count == count);
    for (int64_t chunk = 0; sound && chunk < count; chunk++) {
        size_t offset = little_endian(bytes + table + OFFSET_BYTES * chunk, OFFSET_BYTES);
        int64_t place[4] = {header->tiled ? chunk % columns : data->min_y + chunk * down, chunk / columns};
        sound = offset >= first && chunk_is_sound(bytes, size, offset, place, header->tiled ? 4 : 1);
    }
    return sound || fail(error, "its OpenEXR pixels are cut off or damaged" COPY_AGAIN);
}
