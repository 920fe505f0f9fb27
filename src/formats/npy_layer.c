#include "formats/layer_file.h"

#include "base/memory.h"
#include "base/parallel_try.h"
#include "formats/npy_array.h"

#include <stdlib.h>

enum {
    CHANNELS = 5,
    RUN_PIXELS = LAYER_RUN_PIXELS,
    TASK_PIXELS = 512 * RUN_PIXELS, /* whole huge pages, so that threads don't wait for each other's faults */
};

typedef struct reading {
    input_file file;
    npy_header header;
    layer_file layer;
} reading;

static bool read_header(const input_file *file, npy_header *header, plait_error *error)
{
    if (!npy_read_header(file, "a layer", header, error))
        return false;
    if (header->axis_count != 3 || header->shape[2] != CHANNELS)
        return fail(error, "its shape is %s, and a layer is (height, width, 5): red, green, blue, alpha and depth",
                    header->shape_text);
    return npy_check_size(file, header, error);
}

/* The usual layout, in vectors. */
static void set_pixels(layer_file layer, size_t first, const unsigned char *bytes, size_t count)
{
    float planes[CHANNELS][RUN_PIXELS];
    for (size_t index = 0; index < count; index++)
        for (size_t channel = 0; channel < CHANNELS; channel++)
            memcpy(&planes[channel][index], bytes + (index * CHANNELS + channel) * sizeof(float), sizeof(float));
    layer_file_set_run(layer, first, planes, count);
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
    if (item == sizeof(float) && !header->big_endian && !header->by_columns) {
        set_pixels(*layer, first, bytes, count);
        return true;
    }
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

static size_t pixel_count(const reading *work)
{
    return (size_t)work->layer.width * (size_t)work->layer.height;
}

static bool read_runs(void *context, int task, plait_error *error)
{
    const reading *work = context;
    size_t end = min_size((size_t)(task + 1) * TASK_PIXELS, pixel_count(work));
    for (size_t first = (size_t)task * TASK_PIXELS; first < end; first += RUN_PIXELS)
        if (!read_run(&work->file, &work->header, &work->layer, first, min_size(end - first, RUN_PIXELS), error))
            return false;
    return true;
}

bool npy_layer_read(const char *path, const plait_threads *threads, layer_file *layer, plait_error *error)
{
    reading work = {0};
    if (!file_open(path, &work.file, error))
        return false;
    bool done =
        read_header(&work.file, &work.header, error) &&
        layer_file_allocate(&work.layer, work.header.shape[1], work.header.shape[0], true, error) &&
        parallel_try(threads, (int)(round_up(pixel_count(&work), TASK_PIXELS) / TASK_PIXELS), read_runs, &work, error);
    file_close(&work.file);
    if (done)
        *layer = work.layer;
    else
        free(work.layer.color);
    return done;
}
