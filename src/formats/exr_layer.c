#include "formats/layer_file.h"

#include "base/file.h"
#include "base/geometry.h"
#include "formats/exr_check.h"

#include <stdlib.h>
#include <strings.h>

#define MOST_FILE_BYTES ((size_t)16 << 30)
/* Beyond what deflate can do, and so beyond any honest file. */
#define MOST_EXPANSION 2000.0

enum {
    CHANNELS = 5,
    ALPHA = 3,
};

static bool check_status(int status, const char *message, plait_error *error)
{
    if (status != TINYEXR_SUCCESS)
        error_set(error, false,
                  "it can't be read as OpenEXR (%.*s); plait reads one part, with ZIP, PIZ, RLE or no compression",
                  (int)strcspn(message ? message : "", "\n"), message ? message : "");
    FreeEXRErrorMessage(message);
    return status == TINYEXR_SUCCESS;
}

/* The channel of that name, or the one in a layer such as Blender's "ViewLayer.Combined.R". -1 if there is none. */
static int find_channel(const EXRHeader *header, const char *name, const char *pass)
{
    int found = -1;
    int best_score = 0;
    for (int index = 0; index < header->num_channels; index++) {
        const char *whole = header->channels[index].name;
        const char *dot = strrchr(whole, '.');
        int score = !dot ? 3 : strcasestr(whole, pass) ? 2 : 0;
        if (strcasecmp(dot ? dot + 1 : whole, name) == 0 && score > best_score) {
            found = index;
            best_score = score;
        }
    }
    return found;
}

static bool find_channels(const EXRHeader *header, int channels[CHANNELS], plait_error *error)
{
    static const char *const names[CHANNELS] = {"R", "G", "B", "A", "Z"};
    for (int index = 0; index < CHANNELS; index++) {
        channels[index] = find_channel(header, names[index], index <= ALPHA ? "combined" : "depth");
        if (channels[index] < 0 && index != ALPHA)
            return fail(error, "it has no %s channel; a layer needs R, G, B and Z (in Blender, turn on the Z pass)",
                        names[index]);
        if (channels[index] >= 0 && header->pixel_types[channels[index]] == TINYEXR_PIXELTYPE_UINT)
            return fail(error, "its %s channel holds integers, and a layer's are floats", names[index]);
    }
    return true;
}

/* `area` is where the planes lie in the picture; it may reach outside. */
static void copy_block(const layer_file *layer, const int channels[CHANNELS], unsigned char **planes, int pitch,
                       plait_rect area)
{
    plait_rect inside = rect_intersect(area, (plait_rect){0, 0, layer->width, layer->height});
    for (int y = inside.y; y < inside.y + inside.height; y++)
        for (int x = inside.x; x < inside.x + inside.width; x++) {
            size_t index = (size_t)(y - area.y) * (size_t)pitch + (size_t)(x - area.x);
            float values[CHANNELS] = {[ALPHA] = 1.0f};
            for (int channel = 0; channel < CHANNELS; channel++)
                if (channels[channel] >= 0)
                    memcpy(&values[channel], planes[channels[channel]] + index * sizeof(float), sizeof(float));
            layer_file_set(layer, (size_t)y * (size_t)layer->width + (size_t)x,
                           (plait_pixel){values[0], values[1], values[2], values[3], values[4]});
        }
}

static bool check_windows(const EXRHeader *header, size_t file_bytes, plait_error *error)
{
    const EXRBox2i *data = &header->data_window;
    const EXRBox2i *display = &header->display_window;
    const int edges[] = {data->min_x,    data->min_y,    data->max_x,    data->max_y,
                         display->min_x, display->min_y, display->max_x, display->max_y};
    for (size_t index = 0; index < sizeof edges / sizeof *edges; index++)
        if (edges[index] < -4 * PLAIT_MAX_VIEW_SIZE || edges[index] > 4 * PLAIT_MAX_VIEW_SIZE)
            return fail(error, "its size is impossible: each side must be from 1 to %d", PLAIT_MAX_VIEW_SIZE);
    double bytes = 2.0 * (data->max_x - data->min_x + 1) * (data->max_y - data->min_y + 1) * header->num_channels;
    return bytes <= MOST_EXPANSION * (double)file_bytes ||
           fail(error, "the file is too short for the pixels that it claims; it may be cut off");
}

static bool read_pixels(EXRHeader *header, const unsigned char *bytes, size_t size, layer_file *layer,
                        plait_error *error)
{
    int channels[CHANNELS];
    const EXRBox2i *display = &header->display_window;
    if (!find_channels(header, channels, error) || !check_windows(header, size, error) ||
        !exr_check_chunks(bytes, size, header, error) ||
        !layer_file_allocate(layer, display->max_x - display->min_x + 1, display->max_y - display->min_y + 1, error))
        return false;
    layer->linear = true;
    for (int index = 0; index < header->num_channels; index++)
        if (header->pixel_types[index] == TINYEXR_PIXELTYPE_HALF)
            header->requested_pixel_types[index] = TINYEXR_PIXELTYPE_FLOAT;
    EXRImage image;
    InitEXRImage(&image);
    /* When it fails, tinyexr frees this many planes, but it sets the count only when it succeeds. */
    image.num_channels = header->num_channels;
    /* That is only the order in the file, but tinyexr would turn the picture over. */
    header->line_order = 0;
    const char *message = NULL;
    int status = LoadEXRImageFromMemory(&image, header, bytes, size, &message);
    if (!check_status(status, message, error)) {
        free(layer->color);
        return false;
    }
    plait_rect data = {header->data_window.min_x - display->min_x, header->data_window.min_y - display->min_y,
                       image.width, image.height};
    if (image.images)
        copy_block(layer, channels, image.images, image.width, data);
    for (int index = 0; image.tiles && index < image.num_tiles; index++) {
        const EXRTile *tile = &image.tiles[index];
        copy_block(layer, channels, tile->images, header->tile_size_x,
                   (plait_rect){data.x + tile->offset_x * header->tile_size_x,
                                data.y + tile->offset_y * header->tile_size_y, tile->width, tile->height});
    }
    FreeEXRImage(&image);
    return true;
}

bool exr_layer_read(const char *path, layer_file *layer, plait_error *error)
{
    size_t size;
    unsigned char *bytes = file_read_all(path, MOST_FILE_BYTES, &size, error);
    if (!bytes)
        return false;
    EXRVersion version;
    EXRHeader header;
    InitEXRHeader(&header);
    const char *message = NULL;
    bool done =
        ParseEXRVersionFromMemory(&version, bytes, size) == TINYEXR_SUCCESS || fail(error, "it is not an OpenEXR file");
    if (done && (version.multipart || version.non_image))
        done = fail(error, "it has several parts or deep pixels; save it as one flat part (in Blender: interleaved)");
    done = done && exr_check_attributes(bytes, size, version.tiled, error);
    if (done) {
        int status = ParseEXRHeaderFromMemory(&header, &version, bytes, size, &message);
        done = check_status(status, message, error) && read_pixels(&header, bytes, size, layer, error);
    }
    FreeEXRHeader(&header);
    free(bytes);
    return done;
}
