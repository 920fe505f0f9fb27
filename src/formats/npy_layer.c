#include "formats/layer_file.h"

#include "base/memory.h"
#include "formats/npy_array.h"

#include <stdlib.h>

enum {
    CHANNELS = 5,
    RUN_PIXELS = 1024,
};

static bool read_header(const input_file *file, npy_header *header, plait_error *error)
{
    if (!npy_read_header(file, "a layer", header, error))
        return false;
    if (header->axis_count != 3 || header->shape[2] != CHANNELS)
        return fail(error, "its shape is %s, and a layer is (height, width, 5): red, green, blue, alpha and depth",
                    header->shape_text);
    return npy_check_size(file, header, error);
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
            values[channel] = npy_item_value(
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
