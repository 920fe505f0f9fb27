/* Frames to numbered pictures, or through ffmpeg to a video. */
#include "base/file.h"
#include "base/memory.h"
#include "engine/engine.h"
#include "engine/frame_download.h"
#include "output/video_pipe.h"

#include <stdlib.h>

struct plait_film {
    plait_film_desc desc;
    char *pattern;
    int number;
    video_pipe *video;
    ARRAY(char) reduced;
    ARRAY(float) rows;
};

typedef struct reduction {
    plait_frame from;
    plait_image to;
    int factor;
    float *rows;
} reduction;

static bool picture_path(const plait_film *self, char path[PATH_MAX], plait_error *error)
{
    if (self->desc.frame_count > 0 && path_numbered(self->pattern, self->number, path))
        return true;
    if (self->desc.frame_count > 1)
        return fail_argument(error,
                             "for several frames, the output's name needs a place for the number: out_%%04d.png");
    return snprintf(path, PATH_MAX, "%s", self->pattern) < PATH_MAX ||
           fail_argument(error, "the output's name is too long");
}

plait_film *plait_film_open(const plait_film_desc *desc, plait_error *error)
{
    char path[PATH_MAX];
    plait_film *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->desc = *desc;
    self->desc.supersample = max_int(desc->supersample, 1);
    self->pattern = copy_text(desc->path, error);
    if (self->pattern &&
        (path_ends_with(desc->path, ".mp4")
             ? (self->video = video_open(desc->path, desc->fps > 0.0 ? desc->fps : 30.0, error)) != NULL
             : picture_path(self, path, error) && plait_check_output(path, error)))
        return self;
    plait_film_close(self, false, NULL);
    return NULL;
}

/* A box filter. Depth is weighted by alpha, as it is in compositing. */
static void reduce_row(void *context, int y, int thread)
{
    const reduction *work = context;
    size_t width = (size_t)work->from.width;
    float *row = work->rows + 10 * width * (size_t)thread;
    float *sums = row + 5 * width;
    memset(sums, 0, 5 * width * sizeof *sums);
    for (int step = 0; step < work->factor; step++) {
        frame_read_row(&work->from, y * work->factor + step, row);
        for (size_t x = 0; x < width; x++)
            row[5 * x + 4] *= row[5 * x + 3];
        for (size_t index = 0; index < 5 * width; index++)
            sums[index] += row[index];
    }
    float share = 1.0f / (float)(work->factor * work->factor);
    for (int x = 0; x < work->to.rect.width; x++) {
        float sum[5] = {0.0f};
        for (int step = 0; step < work->factor; step++)
            for (int channel = 0; channel < 5; channel++)
                sum[channel] += sums[5 * (x * work->factor + step) + channel];
        plait_store(&work->to, x, y,
                    (plait_pixel){share * sum[0], share * sum[1], share * sum[2], share * sum[3],
                                  sum[3] > 0.0f ? sum[4] / sum[3] : 0.0f});
    }
}

/* To one image on the host, with the views side by side. A video's is in bytes. */
static bool reduce(plait_film *self, const plait_frame *frame, plait_frame *reduced, plait_error *error)
{
    reduction work = {.factor = self->desc.supersample};
    const plait_threads *threads = frame->engine->display->threads;
    plait_rect rect = {0, 0, frame->width / work.factor, frame->height / work.factor};
    plait_format format = self->video ? PLAIT_FORMAT_BYTE : PLAIT_FORMAT_FLOAT;
    void *memory = NULL;
    if (rect_is_empty(rect))
        return fail_argument(error, "the frame is smaller than one pixel of the film");
    if (!array_resize(&self->reduced, image_bytes(rect, format), error) ||
        !array_resize(&self->rows, 10 * (size_t)frame->width * (size_t)threads->count, error) ||
        !frame_download(frame, &work.from, &memory, error))
        return false;
    work.to = image_at(self->reduced.items, rect, format);
    work.rows = self->rows.items;
    plait_parallel_for(threads, rect.height, reduce_row, &work);
    free(memory);
    *reduced = (plait_frame){.view_count = 1, .images = {work.to}, .width = rect.width, .height = rect.height};
    return true;
}

bool plait_film_add(plait_film *self, const plait_frame *frame, plait_error *error)
{
    char path[PATH_MAX];
    plait_frame ready = *frame;
    void *memory = NULL;
    bool reduces = self->desc.supersample > 1 ||
                   (self->video && (frame->view_count > 1 || frame->images[0].format != PLAIT_FORMAT_BYTE));
    bool done = (reduces ? reduce(self, frame, &ready, error) : frame_download(frame, &ready, &memory, error)) &&
                (self->video ? video_add(self->video, &ready.images[0], error)
                             : picture_path(self, path, error) && plait_frame_write(&ready, path, error));
    free(memory);
    self->number++;
    return done;
}

bool plait_film_close(plait_film *self, bool keep, plait_error *error)
{
    if (!self)
        return true;
    bool done = !self->video || video_close(self->video, keep, error);
    free(self->pattern);
    free(self->reduced.items);
    free(self->rows.items);
    free(self);
    return done;
}
