#include "formats/layer_file.h"

#include "base/file.h"
#include "base/memory.h"

#include <stdlib.h>

enum {
    CHANNELS = 5,
    MOST_HEADER_BYTES = 4096,
    RUN_PIXELS = 1024,
};

typedef struct npy_header {
    long long shape[3]; /* height, width, channels */
    size_t item_bytes;
    bool big_endian;
    bool by_columns;
    size_t data_offset;
} npy_header;

/* What follows a key of the header's Python dictionary, past the colon and any opening quote or bracket. */
static const char *value_of(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": (") : "";
}

static bool parse_header(const char *text, npy_header *header, plait_error *error)
{
    const char *type = value_of(text, "descr");
    if ((type[0] != '<' && type[0] != '>') || type[1] != 'f' || !type[2] || !strchr("248", type[2]))
        return fail(error, "it holds \"%.*s\", and a layer is floats; save it with astype(numpy.float32)",
                    (int)strcspn(type, "'\""), type);
    header->big_endian = type[0] == '>';
    header->item_bytes = (size_t)(type[2] - '0');
    header->by_columns = value_of(text, "fortran_order")[0] == 'T';
    const char *shape = value_of(text, "shape");
    const char *next = shape;
    for (int axis = 0; axis < 3; axis++) {
        char *end;
        header->shape[axis] = strtoll(next, &end, 10);
        next = end + strspn(end, "L, ");
    }
    return (*next == ')' && header->shape[2] == CHANNELS) ||
           fail(error, "its shape is (%.*s), and a layer is (height, width, 5): red, green, blue, alpha and depth",
                (int)strcspn(shape, ")"), shape);
}

static bool read_header(const input_file *file, npy_header *header, plait_error *error)
{
    unsigned char start[12];
    char text[MOST_HEADER_BYTES + 1] = "";
    if (file->size < sizeof start || !file_read(file, 0, start, sizeof start, error) ||
        memcmp(start, "\x93NUMPY", 6) != 0)
        return fail(error, "it is not a NumPy .npy file");
    size_t first = start[6] == 1 ? 10 : 12;
    uint32_t length = 0;
    memcpy(&length, start + 8, first - 8);
    if (length > MOST_HEADER_BYTES)
        return fail(error, "its header is too long for a plain array");
    header->data_offset = first + length;
    if (!file_read(file, first, text, length, error) || !parse_header(text, header, error))
        return false;
    double bytes = (double)header->shape[0] * (double)header->shape[1] * CHANNELS * (double)header->item_bytes;
    return bytes <= (double)(file->size - header->data_offset) ||
           fail(error, "the file is cut off: its shape needs %.0f bytes, and it has %zu", bytes,
                file->size - header->data_offset);
}

static float item_value(const npy_header *header, const unsigned char *item)
{
    uint64_t bits = 0;
    if (header->item_bytes == 4 && !header->big_endian)
        memcpy(&bits, item, 4);
    else
        for (size_t byte = 0; byte < header->item_bytes; byte++)
            bits = bits << 8 | item[header->big_endian ? byte : header->item_bytes - 1 - byte];
    if (header->item_bytes == 2)
        return (bits & 0x7c00) == 0x7c00 ? (bits & 0x83ff ? NAN : INFINITY) : plait_from_half((uint32_t)bits);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return header->item_bytes == 4 ? plait_bits_float((uint32_t)bits) : (float)wide;
}

/* In the file's order, in which the pixels are by rows with their channels together, or by columns in planes. */
static bool read_run(const input_file *file, const npy_header *header, const layer_file *layer, size_t first,
                     size_t count, plait_error *error)
{
    unsigned char bytes[(size_t)RUN_PIXELS * CHANNELS * sizeof(double)];
    size_t height = (size_t)layer->height;
    size_t plane = (size_t)layer->width * height;
    size_t item = header->item_bytes;
    size_t reads = header->by_columns ? CHANNELS : 1;
    for (size_t part = 0; part < reads; part++)
        if (!file_read(file, header->data_offset + (part * plane + first * CHANNELS / reads) * item,
                       bytes + part * count * item, count * item * CHANNELS / reads, error))
            return false;
    for (size_t index = 0; index < count; index++) {
        float values[CHANNELS];
        for (size_t channel = 0; channel < CHANNELS; channel++)
            values[channel] = item_value(
                header, bytes + item * (header->by_columns ? channel * count + index : index * CHANNELS + channel));
        size_t place = first + index;
        layer_file_set(layer, header->by_columns ? place % height * (size_t)layer->width + place / height : place,
                       (plait_pixel){values[0], values[1], values[2], values[3], values[4]});
    }
    return true;
}

bool npy_layer_read(const char *path, layer_file *layer, plait_error *error)
{
    input_file file;
    npy_header header;
    *layer = (layer_file){0};
    if (!file_open(path, &file, error))
        return false;
    bool done =
        read_header(&file, &header, error) && layer_file_allocate(layer, header.shape[1], header.shape[0], error);
    size_t count = (size_t)layer->width * (size_t)layer->height;
    for (size_t first = 0; done && first < count; first += RUN_PIXELS)
        done = read_run(&file, &header, layer, first, count - first < RUN_PIXELS ? count - first : RUN_PIXELS, error);
    file_close(&file);
    if (!done)
        free(layer->color);
    return done;
}
