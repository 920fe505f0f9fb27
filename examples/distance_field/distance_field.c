/* A plug-in for the CPU:
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags plait) distance_field.c -o distance_field.so -lm
 *     plait render distance_field.so --plugins -o ring.png */
#include "field.h"

static void draw_row(void *context, int row, int thread)
{
    (void)thread;
    const field_view *view = context;
    plait_rect rect = view->image.rect;
    for (int x = rect.x; x < rect.x + rect.width; x++)
        plait_store(&view->image, x, rect.y + row, field_pixel(view, x, rect.y + row));
}

static bool render(const plait_job *job, plait_error *error)
{
    (void)error;
    for (int index = 0; index < job->view_count; index++) {
        field_view view = field_view_of(job, index);
        plait_parallel_for(job->device->threads, view.image.rect.height, draw_row, &view);
    }
    return true;
}

const plait_renderer *plait_plugin(void)
{
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "distance field", .load = field_load,
                                            .render = render};
    return &renderer;
}
