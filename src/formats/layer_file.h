/* Layers that other programs made: .npy as plait writes it, and OpenEXR. */
#pragma once

#include "base/error.h"

#include <plait/pixel.h>
#include <plait/renderer.h>

typedef struct layer_file {
    int width;
    int height;
    bool linear; /* the colour is linear light; it is premultiplied either way */
    /* Planes as in a plait_image of floats, `width` pixels to a row, in one block. Free `color`. */
    float *color;
    float *depth;
} layer_file;

/* On failure there is nothing to free, and the error gives the cause without the path. */
bool npy_layer_read(const char *path, const plait_threads *threads, layer_file *layer, plait_error *error);
bool exr_layer_read(const char *path, const plait_threads *threads, layer_file *layer, plait_error *error);

/* For readers: checks the size and makes a layer, which is empty unless they promise to set every pixel. */
bool layer_file_allocate(layer_file *layer, long long width, long long height, bool sets_all, plait_error *error);

#define LAYER_RUN_PIXELS 1024

/* Sets pixels from `first` on, from an array for each channel. */
void layer_file_set_run(layer_file layer, size_t first, float planes[5][LAYER_RUN_PIXELS], size_t count);

static inline void layer_file_set(const layer_file *layer, size_t index, plait_pixel pixel)
{
    /* A background has colour and a depth of 0, which stands for none. */
    pixel.depth = pixel.depth > 0.0f ? pixel.depth : INFINITY;
    plait_write_pixel(layer->color, layer->depth, PLAIT_FORMAT_FLOAT, index, pixel);
}
