#include "engine/assignment.h"

#include "layer/convert_math.h"

#include <stdlib.h>

void assignment_begin(assignment *self, const frame_setup *setup, const plait_image *frame)
{
    self->setup = *setup;
    memcpy(self->frame, frame, sizeof self->frame);
    self->tasks.count = self->elements.count = self->assets.count = self->cut_depths.count = self->pieces.count = 0;
    self->failed = false;
    self->wire_bytes = 0;
    self->busy_ms = 0.0;
}

static bool add_elements(assignment *self, const plait_scene *scene, layer_job *next, plait_error *error)
{
    next->first_element = self->elements.count;
    for (size_t member = 0; member < next->source->elements.count; member++) {
        const scene_element *element = &scene->elements.items[next->source->elements.items[member]];
        if (!element->visible)
            continue;
        if (!array_push(&self->elements, element->public, error) || !array_push(&self->assets, element->asset, error))
            return false;
        next->element_count++;
    }
    return true;
}

static bool add_view(assignment *self, const frame_layout *layout, layer_job *next, int view, plait_error *error)
{
    const plait_renderer *renderer = &next->source->renderer->callbacks;
    const plait_camera *camera = &self->setup.cameras[view];
    const layer_view *whole = &layout->layers.items[next->layer].views[view];
    task_view *part = &next->views[view];
    plait_rect band = rect_from_edges(0, next->job.first_group * PLAIT_ROW_GROUP, PLAIT_MAX_VIEW_SIZE,
                                      next->job.end_group * PLAIT_ROW_GROUP);
    part->kept = rect_intersect(whole->rect, band);
    if (rect_is_empty(part->kept))
        return true;
    int margin = renderer->flags & PLAIT_WHOLE_VIEWS ? PLAIT_MAX_VIEW_SIZE : renderer->margin;
    plait_rect widened = {part->kept.x - margin, part->kept.y - margin, part->kept.width + 2 * margin,
                          part->kept.height + 2 * margin};
    part->drawn = rect_intersect(widened, view_extent(camera));
    next->into_frame &= margin == 0;

    part->cut_rect = rect_intersect(whole->cut_rect, part->drawn);
    if (rect_is_empty(part->cut_rect))
        return true;
    part->first_cut = self->cut_depths.count;
    if (!array_resize(&self->cut_depths, part->first_cut + view_tile_count(camera), error))
        return false;
    memcpy(&self->cut_depths.items[part->first_cut], &layout->cut_depths.items[whole->first_cut],
           view_tile_count(camera) * sizeof(float));
    return true;
}

bool assignment_add(assignment *self, const plait_scene *scene, const frame_layout *layout, int layer, plan_job job,
                    bool into_frame, plait_error *error)
{
    layer_job next = {.job = job, .layer = layer, .source = scene->layers.items[layer]};
    next.into_frame = into_frame && !(next.source->renderer->callbacks.flags & CONVERTED_FLAGS);
    for (int view = 0; view < self->setup.view_count; view++)
        if (job.views >> view & 1 && !add_view(self, layout, &next, view, error))
            return false;
    return add_elements(self, scene, &next, error) && array_push(&self->tasks, next, error);
}

void assignment_free(assignment *self)
{
    free(self->tasks.items);
    free(self->elements.items);
    free(self->assets.items);
    free(self->cut_depths.items);
    free(self->pieces.items);
    buffer_release(&self->images);
    link_release(&self->sent);
}
