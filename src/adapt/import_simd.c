/* A row of a foreign picture into a layer. The usual case, floats that need no resampling, runs in vectors. */
#include "adapt/import.h"

enum {
    RUN = 128
};

/* Constant strides become shuffles; others would be gathers. */
PLAIT_INLINE void load_strided(const float *first, int64_t stride, int count, float *restrict values)
{
    SIMD_LOOP
    for (int i = 0; i < count; i++)
        values[i] = first[i * stride];
}

static void load_run(const import_task *task, const tensor *source, int channel, int x, int y, int count, float *values)
{
    const float *first =
        (const float *)tensor_address(source, y + (int)task->offset[1], x + (int)task->offset[0], channel);
    int64_t stride = source->strides[1] / (int64_t)sizeof(float);
    if (stride == 1)
        load_strided(first, 1, count, values);
    else if (stride == 3)
        load_strided(first, 3, count, values);
    else if (stride == 4)
        load_strided(first, 4, count, values);
    else
        load_strided(first, stride, count, values);
}

static bool is_plain(const import_task *task)
{
    return !task->resamples && !(task->flags & ~PLAIT_STRAIGHT_ALPHA) && task->alpha.data && task->depth.data &&
           task->color.type == NUMBER_FLOAT && task->alpha.type == NUMBER_FLOAT && task->depth.type == NUMBER_FLOAT;
}

static void load_plain(const import_task *task, int x, int y, int count, float channels[5][RUN])
{
    for (int channel = 0; channel < 3; channel++)
        load_run(task, &task->color, channel, x, y, count, channels[channel]);
    load_run(task, &task->alpha, 0, x, y, count, channels[3]);
    load_run(task, &task->depth, 0, x, y, count, channels[4]);
    unsigned flags = task->flags & PLAIT_STRAIGHT_ALPHA;
    float depth_scale = task->depth_scale;
    for (int channel = 0; flags && channel < 3; channel++) {
        SIMD_LOOP
        for (int i = 0; i < count; i++)
            channels[channel][i] = convert_channel(channels[channel][i], channels[3][i], PLAIT_STRAIGHT_ALPHA);
    }
    SIMD_LOOP
    for (int i = 0; i < count; i++)
        channels[4][i] *= depth_scale;
}

static void load_any(const import_task *task, int x, int y, int count, float channels[5][RUN])
{
    for (int i = 0; i < count; i++) {
        plait_pixel pixel = import_pixel(task, x + i, y);
        channels[0][i] = pixel.red;
        channels[1][i] = pixel.green;
        channels[2][i] = pixel.blue;
        channels[3][i] = pixel.alpha;
        channels[4][i] = pixel.depth;
    }
}

void SIMD_NAME(import_row)(const import_task *task, int y)
{
    float channels[5][RUN];
    plait_span span = {channels[0], channels[1], channels[2], channels[3], channels[4]};
    int end = task->to.rect.x + task->to.rect.width;
    for (int x = task->to.rect.x; x < end; x += RUN) {
        int count = min_int(RUN, end - x);
        (is_plain(task) ? load_plain : load_any)(task, x, y, count, channels);
        plait_store_span(&task->to, x, y, span, count);
    }
}
