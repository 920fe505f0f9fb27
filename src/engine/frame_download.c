#include "engine/frame_download.h"

#include "engine/engine.h"

#include <stdlib.h>

bool frame_download(const plait_frame *frame, plait_frame *on_host, void **memory, plait_error *error)
{
    *on_host = *frame;
    *memory = NULL;
    if (frame->memory == PLAIT_DEVICE_CPU)
        return true;
    size_t bytes = 0;
    for (int view = 0; view < frame->view_count; view++)
        bytes += image_bytes(frame->images[view].rect, frame->images[view].format);
    char *next = *memory = allocate_bulk(bytes, 1, error);
    for (int view = 0; next && view < frame->view_count; view++) {
        const plait_image *image = &frame->images[view];
        plait_image *copy = &on_host->images[view];
        size_t pixels = (size_t)image->pitch * (size_t)image->rect.height;
        *copy = image_at(next, image->rect, image->format);
        const device *display = frame->engine->display;
        bool done =
            device_copy_now(display, copy->color, image->color, pixels * plait_color_bytes(image->format), error) &&
            device_copy_now(display, copy->depth, image->depth, pixels * plait_depth_bytes(image->format), error);
        next = done ? next + image_bytes(image->rect, image->format) : NULL;
    }
    on_host->memory = PLAIT_DEVICE_CPU;
    if (!next) {
        free(*memory);
        *memory = NULL;
    }
    return next != NULL;
}

PLAIT_INLINE void read_pixels(const plait_image *image, plait_format format, int row, float *restrict pixels)
{
    size_t first = plait_pixel_index(image, 0, row);
    for (size_t x = 0; x < (size_t)image->rect.width; x++) {
        plait_pixel pixel = plait_read_pixel(image->color, image->depth, format, first + x);
        memcpy(pixels + 5 * x, &pixel, sizeof pixel);
    }
}

void frame_read_row(const plait_frame *on_host, int row, float *pixels)
{
    for (const plait_image *image = on_host->images; image < on_host->images + on_host->view_count; image++) {
        if (row >= image->rect.height)
            memset(pixels, 0, (size_t)image->rect.width * sizeof(plait_pixel));
        else if (image->format == PLAIT_FORMAT_BYTE)
            read_pixels(image, PLAIT_FORMAT_BYTE, row, pixels);
        else
            read_pixels(image, image->format, row, pixels);
        pixels += 5 * (size_t)image->rect.width;
    }
}

typedef struct reading {
    plait_frame frame;
    float *pixels;
} reading;

static void read_row_task(void *context, int row, int thread)
{
    (void)thread;
    const reading *work = context;
    frame_read_row(&work->frame, row, work->pixels + 5 * (size_t)row * (size_t)work->frame.width);
}

bool plait_frame_read(const plait_frame *frame, float *pixels, plait_error *error)
{
    reading work = {.pixels = pixels};
    void *memory;
    if (!frame_download(frame, &work.frame, &memory, error))
        return false;
    plait_parallel_for(frame->engine->display->threads, frame->height, read_row_task, &work);
    free(memory);
    return true;
}
