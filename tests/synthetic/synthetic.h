/* A renderer for tests and benchmarks whose picture has a closed form, and whose cost and faults can be set.
 *
 * It draws a ball of radius 1, coloured by position; seen from inside, that fills the view. */
#pragma once

#include <plait/renderer.h>

/* May be changed between frames; `hangs` and `fails` at any time, atomically. */
typedef struct synthetic {
    float alpha;    /* 0 means opaque */
    int iterations; /* of idle arithmetic for each pixel, times the quality */
    bool lopsided;  /* nearly all of that is in a band of rows below the middle */
    bool ignores_quality;
    bool gives_counts;
    double fixed_ms;    /* that each job takes besides */
    double detail_ms;   /* likewise, times the quality */
    int overflow_until; /* reports an overflow until it has grown this often on a device */
    int hangs;          /* jobs don't return while this is set */
    int hung_count;     /* of the jobs that it holds now */
    int fails;
    int attach_count;
    uint64_t pixel_count;
    unsigned flags;
} synthetic;

typedef struct synthetic_work {
    plait_camera camera;
    plait_target target;
    float to_object[3][4];
    float alpha;
    int iterations;
    bool lopsided;
    unsigned flags;
} synthetic_work;

PLAIT_INLINE int synthetic_row_iterations(const synthetic_work *work, int y)
{
    float place = (float)y / (float)work->camera.view.height - 0.7f;
    return work->lopsided ? (int)((float)work->iterations * (0.1f + 6.0f * expf(-150.0f * place * place)))
                          : work->iterations;
}

/* By the layer contract. */
PLAIT_INLINE plait_pixel synthetic_ball(const plait_camera *camera, const float to_object[3][4], float alpha, int x,
                                        int y)
{
    float ray[3];
    float origin[3];
    float direction[3];
    plait_camera_ray(camera, (float)x + 0.5f, (float)y + 0.5f, ray);
    float terms[3] = {0.0f, 0.0f, -1.0f};
    for (int axis = 0; axis < 3; axis++) {
        const float *row = to_object[axis];
        const float *eye = camera->view.position;
        origin[axis] = row[0] * eye[0] + row[1] * eye[1] + row[2] * eye[2] + row[3];
        direction[axis] = row[0] * ray[0] + row[1] * ray[1] + row[2] * ray[2];
        terms[0] += direction[axis] * direction[axis];
        terms[1] += origin[axis] * direction[axis];
        terms[2] += origin[axis] * origin[axis];
    }
    float root = sqrtf(terms[1] * terms[1] - terms[0] * terms[2]);
    float depth = (terms[2] > 0.0f ? -terms[1] - root : -terms[1] + root) / terms[0];
    plait_pixel pixel = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    if (!(depth > 0.0f))
        return pixel;
    pixel.red = alpha * (0.5f + 0.45f * (origin[0] + depth * direction[0]));
    pixel.green = alpha * (0.5f + 0.45f * (origin[1] + depth * direction[1]));
    pixel.blue = alpha * (0.5f + 0.45f * (origin[2] + depth * direction[2]));
    pixel.alpha = alpha;
    pixel.depth = depth;
    return pixel;
}

PLAIT_INLINE float synthetic_channel(float value, float alpha, unsigned flags)
{
    float straight = alpha > 0.0f ? value / alpha : 0.0f;
    straight = flags & PLAIT_LINEAR_LIGHT ? plait_srgb_decode(straight) : straight;
    return flags & PLAIT_STRAIGHT_ALPHA ? straight : straight * alpha;
}

/* As the renderer's flags say that it stores it. */
PLAIT_INLINE void synthetic_draw(const synthetic_work *work, int x, int y)
{
    plait_pixel pixel = synthetic_ball(&work->camera, work->to_object, work->alpha, x, y);
    float idle = pixel.red;
    for (int step = synthetic_row_iterations(work, y); step > 0; step--)
        idle = idle * idle - 1.5f;
    pixel.alpha += idle > 1e30f ? 1.0f : 0.0f;
    if (work->flags & (PLAIT_LINEAR_LIGHT | PLAIT_STRAIGHT_ALPHA)) {
        pixel.red = synthetic_channel(pixel.red, pixel.alpha, work->flags);
        pixel.green = synthetic_channel(pixel.green, pixel.alpha, work->flags);
        pixel.blue = synthetic_channel(pixel.blue, pixel.alpha, work->flags);
    }
    float ray[3];
    plait_camera_ray(&work->camera, (float)x + 0.5f, (float)y + 0.5f, ray);
    if (work->flags & PLAIT_RAY_DISTANCE)
        pixel.depth *= sqrtf(ray[0] * ray[0] + ray[1] * ray[1] + ray[2] * ray[2]);
    plait_store(&work->target.image, x, y, pixel);
    if (work->target.row_work && x == work->target.image.rect.x && y % PLAIT_ROW_GROUP == 0)
        work->target.row_work[y / PLAIT_ROW_GROUP] =
            (float)(30 + synthetic_row_iterations(work, y + PLAIT_ROW_GROUP / 2));
}

#ifdef __cplusplus
extern "C" {
#endif

/* `settings` must outlive the scene. */
plait_renderer synthetic_renderer(const char *name, synthetic *settings);

void synthetic_launch(const synthetic_work *work, void *stream);
/* Holds the stream for that long. With `blocks`, it also takes that many multiprocessors' arithmetic. */
void synthetic_launch_wait(double wait_ms, int blocks, void *stream);

#ifdef __cplusplus
}
#endif
