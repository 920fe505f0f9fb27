/* OpenEXR's core library finds and decompresses the blocks or tiles, and their rows are read here. */
#include "formats/layer_file.h"

#include "base/file.h"
#include "base/geometry.h"
#include "base/parallel_try.h"
#include "formats/byte_source.h"
#include "formats/exr_options.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* Beyond what deflate can do, and so beyond any honest file. */
#define MOST_EXPANSION 2000.0

enum {
    CHANNELS = 5,
    ALPHA = 3,
    MOST_CHANNELS = 1024,
    CHUNKS_IN_A_TASK = 8,
};

typedef struct exr_channel {
    size_t bytes;        /* of a value; 0 if the file lacks it */
    size_t bytes_before; /* of a pixel's values in the channels that come first */
} exr_channel;

typedef struct reading {
    input_file file;
    exr_context_t context;
    layer_file *layer;
    exr_channel channels[CHANNELS];
    size_t pixel_bytes;
    bool tiled;
    bool has_unknown_compression;
    int first_row;   /* as the file counts */
    plait_rect data; /* in the picture; it may reach outside */
    int chunk_width;
    int chunk_height;
    int columns;
    int chunk_count;
} reading;

static int64_t read_bytes(exr_const_context_t context, void *self, void *bytes, uint64_t count, uint64_t offset,
                          exr_stream_error_func_ptr_t report)
{
    (void)context;
    (void)report;
    return pread(((const reading *)self)->file.descriptor, bytes, count, (off_t)offset);
}

static int64_t file_size(exr_const_context_t context, void *self)
{
    (void)context;
    return (int64_t)((const reading *)self)->file.size;
}

/* The library takes a compression that is newer than itself for ZIP, and says so only here. */
static void hear_complaint(exr_const_context_t context, exr_result_t code, const char *message)
{
    void *self;
    if (code == EXR_ERR_INVALID_ATTR && strstr(message, "'compression'") && !exr_get_user_data(context, &self))
        ((reading *)self)->has_unknown_compression = true;
}

/* The library has one code both for a lack of memory and for some damage, so errno, cleared before, tells which. */
static bool damaged(const char *what, plait_error *error)
{
    return errno == ENOMEM ? fail(error, "out of memory")
                           : fail(error, "its OpenEXR %s cut off or damaged" COPY_AGAIN, what);
}

enum channel_fit {
    UNFIT,
    IN_LIKE_PASS, /* as "ViewLayer.Denoising Depth.Z" */
    IN_PASS,      /* as "ViewLayer.Depth.Z" */
    BARE,
};

static enum channel_fit fit_of(const char *whole, const char *name, const char *pass)
{
    const char *dot = strrchr(whole, '.');
    if (strcasecmp(dot ? dot + 1 : whole, name) != 0)
        return UNFIT;
    if (!dot)
        return BARE;
    const char *start = dot;
    while (start > whole && start[-1] != '.')
        start--;
    if ((size_t)(dot - start) == strlen(pass) && strncasecmp(start, pass, strlen(pass)) == 0)
        return IN_PASS;
    return strcasestr(whole, pass) ? IN_LIKE_PASS : UNFIT;
}

/* The channel of that name, or the one in such a pass of Blender's; and in `rival`, the same of another view layer.
 * Each is -1 if there is none. */
static int find_channel(const exr_attr_chlist_t *list, const char *name, const char *pass, int *rival)
{
    int found = *rival = -1;
    enum channel_fit best = UNFIT;
    for (int index = 0; index < list->num_channels; index++) {
        enum channel_fit fit = fit_of(list->entries[index].name.str, name, pass);
        if (fit > best) {
            found = index;
            best = fit;
            *rival = -1;
        } else if (fit == best && fit == IN_PASS) {
            *rival = index;
        }
    }
    return found;
}

static size_t bytes_of_channels(const exr_attr_chlist_t *list, int count)
{
    size_t bytes = 0;
    for (int index = 0; index < count; index++)
        bytes += list->entries[index].pixel_type == EXR_PIXEL_HALF ? 2 : 4;
    return bytes;
}

static bool find_channels(reading *self, const exr_attr_chlist_t *list, plait_error *error)
{
    static const char *const names[CHANNELS] = {"R", "G", "B", "A", "Z"};
    if (list->num_channels > MOST_CHANNELS)
        return fail(error, "it has %d channels, and the limit is %d", list->num_channels, MOST_CHANNELS);
    for (int index = 0; index < list->num_channels; index++)
        if (list->entries[index].x_sampling != 1 || list->entries[index].y_sampling != 1)
            return fail(error, "it has subsampled channels; save it as RGB");
    for (int index = 0; index < CHANNELS; index++) {
        int rival;
        int found = find_channel(list, names[index], index <= ALPHA ? "combined" : "depth", &rival);
        /* Colour may be there twice for one view layer: as rendered, and from Blender's compositor. */
        if (rival >= 0 && index > ALPHA)
            return fail(error, "it has several view layers, with \"%s\" and \"%s\"; save each to a file of its own",
                        list->entries[found].name.str, list->entries[rival].name.str);
        if (found < 0 && index == ALPHA)
            continue;
        if (found < 0)
            return fail(error, "it has no %s channel; a layer needs R, G, B and Z (in Blender, turn on the Z pass)",
                        names[index]);
        if (list->entries[found].pixel_type == EXR_PIXEL_UINT)
            return fail(error, "its %s channel holds integers, and a layer's are floats", names[index]);
        size_t before = bytes_of_channels(list, found);
        self->channels[index] = (exr_channel){bytes_of_channels(list, found + 1) - before, before};
    }
    self->pixel_bytes = bytes_of_channels(list, list->num_channels);
    return true;
}

static bool is_possible(exr_attr_box2i_t window)
{
    const int most = 4 * PLAIT_MAX_VIEW_SIZE;
    return -most <= window.min.x && window.min.x <= window.max.x && window.max.x <= most && -most <= window.min.y &&
           window.min.y <= window.max.y && window.max.y <= most;
}

static bool find_chunks(reading *self, exr_attr_box2i_t data, exr_attr_box2i_t display, plait_error *error)
{
    if (!is_possible(data) || !is_possible(display))
        return fail(error, "its size is impossible: each side must be from 1 to %d", PLAIT_MAX_VIEW_SIZE);
    self->first_row = data.min.y;
    self->data = (plait_rect){data.min.x - display.min.x, data.min.y - display.min.y, data.max.x - data.min.x + 1,
                              data.max.y - data.min.y + 1};
    if ((double)self->data.width * self->data.height * (double)self->pixel_bytes >
        MOST_EXPANSION * (double)self->file.size)
        return fail(error, "the file is too short for the pixels that it claims; it may be cut off");
    self->chunk_width = self->data.width;
    exr_result_t status = self->tiled
                              ? exr_get_tile_sizes(self->context, 0, 0, 0, &self->chunk_width, &self->chunk_height)
                              : exr_get_scanlines_per_chunk(self->context, 0, &self->chunk_height);
    if (status || self->chunk_width < 1 || self->chunk_height < 1)
        return damaged("header is", error);
    self->columns = divide_up(self->data.width, self->chunk_width);
    self->chunk_count = self->columns * divide_up(self->data.height, self->chunk_height);
    plait_rect all = {0, 0, display.max.x - display.min.x + 1, display.max.y - display.min.y + 1};
    plait_rect inside = rect_intersect(self->data, all);
    return layer_file_allocate(self->layer, all.width, all.height,
                               inside.width == all.width && inside.height == all.height, error);
}

static bool read_header(reading *self, plait_error *error)
{
    exr_context_initializer_t options = exr_quiet_options(self);
    options.error_handler_fn = hear_complaint;
    options.read_fn = read_bytes;
    options.size_fn = file_size;
    options.max_tile_width = options.max_tile_height = PLAIT_MAX_VIEW_SIZE;
    options.flags = EXR_CONTEXT_FLAG_DISABLE_CHUNK_RECONSTRUCTION;
    char magic[4];
    if (!file_read(&self->file, 0, magic, sizeof magic, NULL) || memcmp(magic, "v/1\1", sizeof magic) != 0)
        return fail(error, "it is not an OpenEXR file");
    int parts;
    exr_storage_t storage;
    exr_compression_t compression;
    exr_attr_box2i_t data;
    exr_attr_box2i_t display;
    const exr_attr_chlist_t *list;
    errno = 0;
    if (exr_start_read(&self->context, "layer", &options) || exr_get_count(self->context, &parts) ||
        exr_get_storage(self->context, 0, &storage) || exr_get_compression(self->context, 0, &compression) ||
        exr_get_data_window(self->context, 0, &data) || exr_get_display_window(self->context, 0, &display) ||
        exr_get_channels(self->context, 0, &list))
        return damaged("header is", error);
    self->tiled = storage == EXR_STORAGE_TILED;
    if (parts != 1 || (!self->tiled && storage != EXR_STORAGE_SCANLINE))
        return fail(error, "it has several parts or deep pixels; save it as one flat part (in Blender: interleaved)");
    if (compression > EXR_COMPRESSION_PIZ || self->has_unknown_compression)
        return fail(error, "plait doesn't read its compression; save it with ZIP, PIZ, RLE or none");
    return find_channels(self, list, error) && find_chunks(self, data, display, error);
}

/* A channel that the file lacks has no bytes, and is 1. */
static void copy_values(const uint8_t *bytes, size_t value_bytes, size_t count, float *values)
{
    if (value_bytes == 4)
        memcpy(values, bytes, count * sizeof *values);
    for (size_t index = 0; value_bytes == 2 && index < count; index++) {
        uint16_t half;
        memcpy(&half, bytes + 2 * index, sizeof half);
        values[index] = plait_from_half(half);
    }
    for (size_t index = 0; value_bytes == 0 && index < count; index++)
        values[index] = 1.0f;
}

/* A chunk holds row after row, and a row each channel in turn. */
static void copy_chunk(const reading *self, const uint8_t *bytes, plait_rect area)
{
    const layer_file *layer = self->layer;
    plait_rect inside = rect_intersect(area, (plait_rect){0, 0, layer->width, layer->height});
    size_t width = (size_t)area.width;
    for (int y = inside.y; y < inside.y + inside.height; y++) {
        const uint8_t *row = bytes + (size_t)(y - area.y) * width * self->pixel_bytes;
        for (int x = inside.x; x < inside.x + inside.width; x += LAYER_RUN_PIXELS) {
            size_t count = (size_t)min_int(inside.x + inside.width - x, LAYER_RUN_PIXELS);
            float planes[CHANNELS][LAYER_RUN_PIXELS];
            for (int index = 0; index < CHANNELS; index++) {
                exr_channel channel = self->channels[index];
                copy_values(row + channel.bytes_before * width + (size_t)(x - area.x) * channel.bytes, channel.bytes,
                            count, planes[index]);
            }
            layer_file_set_run(*layer, (size_t)y * (size_t)layer->width + (size_t)x, planes, count);
        }
    }
}

static bool read_chunk(const reading *self, int index, exr_decode_pipeline_t *decoder)
{
    int column = index % self->columns;
    int row = index / self->columns;
    exr_chunk_info_t chunk;
    if (self->tiled
            ? exr_read_tile_chunk_info(self->context, 0, column, row, 0, 0, &chunk)
            : exr_read_scanline_chunk_info(self->context, 0, self->first_row + row * self->chunk_height, &chunk))
        return false;
    /* The library would take a short one, and leave the rest of its buffer as it was. */
    if (chunk.compression == EXR_COMPRESSION_NONE && chunk.packed_size != chunk.unpacked_size)
        return false;
    if (decoder->context ? exr_decoding_update(self->context, 0, &chunk, decoder)
                         : exr_decoding_initialize(self->context, 0, &chunk, decoder) ||
                               exr_decoding_choose_default_routines(self->context, 0, decoder))
        return false;
    decoder->unpack_and_convert_fn = NULL;
    if (exr_decoding_run(self->context, 0, decoder))
        return false;
    copy_chunk(self, decoder->unpacked_buffer,
               (plait_rect){self->data.x + column * self->chunk_width, self->data.y + row * self->chunk_height,
                            chunk.width, chunk.height});
    return true;
}

static bool read_chunks(void *context, int task, plait_error *error)
{
    const reading *self = context;
    exr_decode_pipeline_t decoder = {0};
    int end = min_int((task + 1) * CHUNKS_IN_A_TASK, self->chunk_count);
    bool done = true;
    errno = 0;
    for (int index = task * CHUNKS_IN_A_TASK; done && index < end; index++)
        done = read_chunk(self, index, &decoder) || damaged("pixels are", error);
    exr_decoding_destroy(self->context, &decoder);
    return done;
}

bool exr_layer_read(const char *path, const plait_threads *threads, layer_file *layer, plait_error *error)
{
    reading self = {.layer = layer};
    if (!file_open(path, &self.file, error))
        return false;
    layer->color = NULL;
    bool done = read_header(&self, error) &&
                parallel_try(threads, divide_up(self.chunk_count, CHUNKS_IN_A_TASK), read_chunks, &self, error);
    layer->linear = true;
    if (!done)
        free(layer->color);
    exr_finish(&self.context);
    file_close(&self.file);
    return done;
}
