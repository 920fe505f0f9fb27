#include "mock_cuda/painted_scene.h"

static plait_pixel painted_pixel(int number, int view, int x, int y)
{
    return (plait_pixel){(float)x / 255.0f, (float)y / 255.0f, (float)(2 * number + view) / 255.0f, 1.0f, 2.0f};
}

static bool open_canvas(void *user, const plait_device *where, void **canvas, plait_error *error)
{
    (void)user;
    *canvas = ((const device *)where)->backend->allocate_host(2 * sizeof(plait_pixel) * VIEW_SIZE * VIEW_SIZE, error);
    return *canvas != NULL;
}

static void close_canvas(const plait_device *where, void *canvas)
{
    ((const device *)where)->backend->release_host(canvas);
}

static bool paint(const plait_job *job, plait_error *error)
{
    const device *own = (const device *)job->device;
    const plait_rect whole = {0, 0, VIEW_SIZE, VIEW_SIZE};
    bool done = true;
    for (int view = 0; view < job->view_count; view++) {
        plait_image to = job->targets[view].image;
        if (rect_is_empty(to.rect))
            continue;
        char *canvas = (char *)job->workspace + (size_t)view * image_bytes(whole, to.format);
        plait_image from = image_part(image_at(canvas, whole, to.format), to.rect);
        for (int y = to.rect.y; y < to.rect.y + to.rect.height; y++)
            for (int x = to.rect.x; x < to.rect.x + to.rect.width; x++)
                plait_store(&from, x, y, painted_pixel((int)job->frame, view, x, y));
        for (int plane = 0; plane < 2; plane++) {
            size_t bytes = plane ? plait_depth_bytes(to.format) : plait_color_bytes(to.format);
            row_copy rows = {plane ? to.depth : to.color, to.pitch * bytes,      plane ? from.depth : from.color,
                             from.pitch * bytes,          to.rect.width * bytes, to.rect.height};
            done = done && own->backend->copy_rows(own, rows, error);
        }
    }
    return done;
}

plait_scene *painted_scene(void)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_renderer painter = {
        PLAIT_RENDERER_HEADER, .name = "painter",     .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA,
        .open = open_canvas,   .close = close_canvas, .render = paint};
    assert_ok(plait_scene_add_renderer(scene, &painter, &error), error);
    add_element(scene, (plait_element_desc){.renderer = "painter"});
    return scene;
}

void assert_painted(const plait_frame *frame, int number)
{
    test_picture shown = frame_picture(frame);
    int wrong_count = 0;
    for (int index = 0; index < shown.width * shown.height; index++) {
        int x = index % shown.width;
        plait_pixel got = shown.pixels[index];
        plait_pixel wanted = painted_pixel(number, x / VIEW_SIZE, x % VIEW_SIZE, index / shown.width);
        wrong_count += fabsf(got.red - wanted.red) + fabsf(got.green - wanted.green) + fabsf(got.blue - wanted.blue) +
                           fabsf(got.depth - wanted.depth) >
                       1e-3f;
    }
    free(shown.pixels);
    assert_int_equal(wrong_count, 0);
}
