#include "renderers/picture/picture_renderer.h"

#include "base/file.h"
#include "base/memory.h"
#include "formats/layer_file.h"
#include "layer/pixel_pass.h"

#include <stdlib.h>

static bool accepts(const char *path)
{
    return path_ends_with(path, ".npy") || path_ends_with(path, ".exr");
}

static size_t layer_bytes(const layer_file *layer)
{
    return (size_t)layer->width * (size_t)layer->height * sizeof(plait_pixel);
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)user;
    if (!accepts(request->path))
        return fail(error, "a layer is a .npy or .exr file");
    layer_file *layer = allocate(1, sizeof *layer, error);
    if (!layer ||
        !(path_ends_with(request->path, ".exr") ? exr_layer_read(request->path, request->threads, layer, error)
                                                : npy_layer_read(request->path, request->threads, layer, error))) {
        free(layer);
        return false;
    }
    *asset = (plait_asset){.data = layer,
                           .kind = "pixels",
                           .count = (uint64_t)layer->width * (uint64_t)layer->height,
                           .device_bytes = layer_bytes(layer),
                           .picture_size = {layer->width, layer->height}};
    return true;
}

static void unload(void *asset)
{
    free(((layer_file *)asset)->color);
    free(asset);
}

static void detach(const plait_device *where, void *attachment)
{
    if (where->kind != PLAIT_DEVICE_CPU)
        where->release(where, attachment);
}

static bool attach(const void *asset, const plait_device *where, void **attachment, plait_error *error)
{
    const layer_file *layer = asset;
    *attachment = where->kind == PLAIT_DEVICE_CPU ? layer->color : where->allocate(where, layer_bytes(layer), error);
    if (*attachment == layer->color ||
        (*attachment && where->upload(where, *attachment, layer->color, layer_bytes(layer), error)))
        return true;
    detach(where, *attachment);
    return false;
}

static bool render(const plait_job *job, plait_error *error)
{
    const layer_file *layer = job->elements[0].asset;
    float *color = job->elements[0].attachment;
    plait_image image = {color,
                         color + (layer->depth - layer->color),
                         layer->width,
                         PLAIT_FORMAT_FLOAT,
                         {0, 0, layer->width, layer->height}};
    for (int view = 0; view < job->view_count; view++) {
        const plait_view *seen = &job->cameras[view].view;
        if (seen->width != layer->width || seen->height != layer->height)
            return fail(error, "it is %dx%d, and the picture is %dx%d", layer->width, layer->height, seen->width,
                        seen->height);
        pixel_pass pass = {PASS_CONVERT, job->targets[view].image,
                           .convert = {image, layer->linear ? PLAIT_LINEAR_LIGHT : 0}};
        if (!rect_is_empty(pass.output.rect))
            pixel_pass_run(job->device, &pass);
    }
    return true;
}

static const char *const no_options[] = {NULL};

const plait_renderer picture_renderer = {
    PLAIT_RENDERER_HEADER, .name = "picture",  .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA,
    .options = no_options, .accepts = accepts, .load = load,
    .unload = unload,      .attach = attach,   .detach = detach,
    .render = render,
};
