/* Draws nothing, and holds a film at a tenth of a second until the working folder has a file named "go". */
#include <plait/renderer.h>

#include <unistd.h>

static bool update(const plait_element *element, double time, plait_error *error)
{
    (void)element;
    (void)error;
    while (time >= 0.1 && access("go", F_OK) != 0)
        usleep(1000);
    return true;
}

static void bounds(const plait_element *element, plait_box *box)
{
    (void)element;
    *box = (plait_box){{1.0f, 1.0f, 1.0f}, {-1.0f, -1.0f, -1.0f}};
}

static bool render(const plait_job *job, plait_error *error)
{
    (void)job;
    (void)error;
    return true;
}

const plait_renderer *plait_plugin(void)
{
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "gate", .update = update, .bounds = bounds,
                                            .render = render};
    return &renderer;
}
