/* A plug-in that copies its rank's layer, for a camera that looks down -Z with a field of 90 degrees. */
#include "prepared_layer.h"

#include "layer/image.h"

#include <stdio.h>

static float tangent(int pixel)
{
    return 2.0f * (float)pixel / LAYER_SIZE - 1.0f;
}

static void bounds(const plait_element *element, plait_box *box)
{
    plait_rect rect = prepared.bounds[element->index];
    *box = (plait_box){{tangent(rect.x), -tangent(rect.y + rect.height), -1.0f},
                       {tangent(rect.x + rect.width), -tangent(rect.y), -1.0f}};
}

static bool render(const plait_job *job, plait_error *error)
{
    if (job->elements->index != prepared.rank) {
        snprintf(error->message, sizeof error->message, "rank %d was asked for another's layer", prepared.rank);
        return false;
    }
    /* plait rounds the bounds out to tiles, and reads nothing beyond. */
    const plait_image *target = &job->targets[0].image;
    plait_rect rect = prepared.bounds[prepared.rank];
    const int margin = PLAIT_TILE + 8;
    rect = (plait_rect){rect.x - margin, rect.y - margin, rect.width + 2 * margin, rect.height + 2 * margin};
    image_copy_rect(target, &prepared.image, rect_intersect(rect, target->rect));
    return true;
}

const plait_renderer *plait_plugin(void)
{
    /* The even split deals layers that can't be divided out to the devices in turn. */
    static const plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "prepared", .flags = PLAIT_WHOLE_VIEWS,
                                            .bounds = bounds, .render = render};
    return &renderer;
}
