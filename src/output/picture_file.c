/* Frames to .png, .exr and .npy. */
#include "base/file.h"
#include "base/memory.h"
#include "base/whole_file.h"
#include "engine/frame_download.h"
#include "output/exr_file.h"
#include "output/png_file.h"

#include <plait/pixel.h>

#include <stdlib.h>

typedef bool picture_writer(const plait_frame *frame, FILE *stream, plait_error *error);

static bool npy_write(const plait_frame *frame, FILE *stream, plait_error *error)
{
    enum {
        HEADER_BYTES = 128,
        PREFIX_BYTES = 10
    };
    float *row = allocate((size_t)frame->width, sizeof(plait_pixel), error);
    if (!row)
        return false;
    char text[HEADER_BYTES];
    snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d, 5), }", frame->height,
             frame->width);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER_BYTES - PREFIX_BYTES, 0, HEADER_BYTES - PREFIX_BYTES - 1,
            text);
    for (int y = 0; y < frame->height && !ferror(stream); y++) {
        frame_read_row(frame, y, row);
        fwrite(row, sizeof(plait_pixel), (size_t)frame->width, stream);
    }
    free(row);
    return true;
}

static picture_writer *find_writer(const char *path, plait_error *error)
{
    if (path_ends_with(path, ".png"))
        return png_write;
    if (path_ends_with(path, ".exr"))
        return exr_write;
    if (path_ends_with(path, ".npy"))
        return npy_write;
    error_set(error, true, "a picture's name must end in .png, .exr or .npy, and a film's in .mp4");
    return NULL;
}

bool plait_check_output(const char *path, plait_error *error)
{
    return (find_writer(path, error) && whole_file_check(path, error)) || fail_in(error, "%s", path);
}

bool plait_frame_write(const plait_frame *frame, const char *path, plait_error *error)
{
    picture_writer *write = find_writer(path, error);
    plait_frame on_host;
    void *memory = NULL;
    whole_file file;
    bool done = write && ((frame->width > 0 && frame->height > 0) || fail_argument(error, "the frame is empty")) &&
                frame_download(frame, &on_host, &memory, error) && whole_file_open(&file, path, error) &&
                whole_file_close(&file, write(&on_host, file.stream, error), error);
    free(memory);
    return done || fail_in(error, "%s", path);
}
