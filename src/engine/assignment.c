#include "engine/assignment.h"

#include "layer/convert_math.h"

#include <stdlib.h>

void assignment_begin(assignment *self, const view_sets *views)
{
    self->views = *views;
    self->tasks.count = self->elements.count = self->sources.count = self->copies.count = 0;
    self->cut_depths.count = self->masks.count = self->areas.count = self->layer_counts.count = 0;
    self->pieces.count = self->shipments.count = 0;
    self->packs = self->wants_counts = self->copies_elements = self->failed = self->device_failed = self->cold = false;
    self->keeps_layers = self->cancelled = false;
    self->owners.count = 0;
    self->merge_ms[0] = self->merge_ms[1] = 0.0;
    self->send_after = NULL;
    self->relay = NULL;
    self->sent_into_frame = -1;
    /* Only a band's own counts get room, so leave some before the first for its view's earlier rows to point into. */
    self->work_count = PLAIT_MAX_VIEW_SIZE / PLAIT_ROW_GROUP;
}

static bool add_element(assignment *self, const scene_element *element, plait_error *error)
{
    size_t state_bytes = element->state_bytes;
    element_source source = {element->asset, NO_LIST, state_bytes};
    size_t code_bytes = element->code.count * sizeof(float);
    if (self->copies_elements && state_bytes + code_bytes > 0) {
        source.first_copy = self->copies.count;
        size_t first_code = source.first_copy + round_up(state_bytes, STATE_ALIGNMENT);
        if (!array_resize(&self->copies, round_up(first_code + code_bytes, STATE_ALIGNMENT), error))
            return false;
        memcpy(&self->copies.items[source.first_copy], element->public.state, state_bytes);
        if (code_bytes)
            memcpy(&self->copies.items[first_code], element->code.items, code_bytes);
    }
    return array_push(&self->elements, element->public, error) && array_push(&self->sources, source, error);
}

static bool add_areas(assignment *self, const frame_layout *layout, const layer_view *whole, task_view *part,
                      plait_error *error)
{
    int count;
    const plait_rect *areas = layer_areas(layout, whole, &count);
    part->first_area = self->areas.count;
    for (int index = 0; index < count; index++) {
        plait_rect area = rect_intersect(areas[index], part->kept);
        if (!rect_is_empty(area) && !array_push(&self->areas, area, error))
            return false;
    }
    part->area_count = (int)(self->areas.count - part->first_area);
    return true;
}

static int margin_of(const plait_renderer *renderer)
{
    return renderer->flags & PLAIT_WHOLE_VIEWS ? PLAIT_MAX_VIEW_SIZE : renderer->margin;
}

plait_rect drawn_rect(const plait_renderer *renderer, const plait_camera *camera, plait_rect kept)
{
    int margin = margin_of(renderer);
    plait_rect widened = {kept.x - margin, kept.y - margin, kept.width + 2 * margin, kept.height + 2 * margin};
    return rect_intersect(widened, view_extent(camera));
}

static bool add_view(assignment *self, const frame_layout *layout, layer_job *next, int view, plait_error *error)
{
    const plait_renderer *renderer = &next->source->renderer->callbacks;
    const plait_camera *camera = &self->views.setups[next->set].cameras[view];
    const layer_view *whole = &layout->layers.items[next->layer].views[view];
    task_view *part = &next->views[view];
    plait_rect groups = rect_from_edges(0, next->job.first_group, 1, next->job.end_group);
    plait_rect band = {next->first_column, groups.y * PLAIT_ROW_GROUP, next->end_column - next->first_column,
                       groups.height * PLAIT_ROW_GROUP};
    part->kept = rect_intersect(whole->rect, band);
    if (rect_is_empty(part->kept))
        return true;
    int margin = margin_of(renderer);
    part->drawn = drawn_rect(renderer, camera, part->kept);
    part->cut_rect = rect_intersect(whole->cut_rect, part->drawn);
    next->into_frame &= margin == 0;
    if (self->wants_counts) {
        groups = rect_union(groups, rect_in_tiles(part->drawn, PLAIT_ROW_GROUP));
        part->first_work = self->work_count - (size_t)groups.y;
        self->work_count += (size_t)groups.height;
    }

    size_t tile_count = view_tile_count(camera);
    part->first_cut = self->cut_depths.count;
    /* A screen-space pass needs the pixels around those that are kept. */
    part->first_mask = whole->area_count && margin == 0 ? self->masks.count : NO_LIST;
    return add_areas(self, layout, whole, part, error) &&
           (rect_is_empty(part->cut_rect) ||
            array_append(&self->cut_depths, &layout->cut_depths.items[whole->first_cut], tile_count, error)) &&
           (part->first_mask == NO_LIST ||
            array_append(&self->masks, &layout->masks.items[whole->first_mask], tile_count, error));
}

bool assignment_add(assignment *self, const plait_scene *scene, const frame_layout *layout, layer_job next,
                    plait_error *error)
{
    next.source = scene->layers.items[next.layer];
    next.timeout = next.source->timeout;
    next.into_frame &= !(next.source->renderer->callbacks.flags & CONVERTED_FLAGS);
    for (int view = 0; view < PLAIT_MAX_VIEWS; view++) {
        next.views[view].first_work = NO_LIST;
        if (next.job.views >> view & 1 && !add_view(self, layout, &next, view, error))
            return false;
    }
    next.first_element = self->elements.count;
    for (size_t member = 0; member < next.source->elements.count; member++) {
        const scene_element *element = &scene->elements.items[next.source->elements.items[member]];
        if (element->visible && !add_element(self, element, error))
            return false;
    }
    next.element_count = (int)(self->elements.count - next.first_element);
    return array_push(&self->tasks, next, error);
}

void assignment_point_to_copies(assignment *self)
{
    for (size_t index = 0; index < self->elements.count; index++) {
        const element_source *source = &self->sources.items[index];
        if (source->first_copy == NO_LIST)
            continue;
        char *copy = &self->copies.items[source->first_copy];
        self->elements.items[index].state = copy;
        self->elements.items[index].code = (const float *)(copy + round_up(source->state_bytes, STATE_ALIGNMENT));
    }
}

plait_job layer_job_describe(const layer_job *next, const view_sets *views, const plait_element *elements)
{
    const frame_setup *setup = &views->setups[next->set];
    plait_job job = {.size = sizeof job,
                     .elements = elements,
                     .element_count = next->element_count,
                     .layer = (uint64_t)next->layer * SET_COUNT + next->set,
                     .view_count = setup->view_count,
                     .time = setup->time,
                     .frame = setup->number,
                     .quality = next->quality,
                     .live = setup->live,
                     .headset = setup->headset,
                     .lights = &setup->lights};
    memcpy(job.cameras, setup->cameras, sizeof job.cameras);
    memcpy(job.viewer, setup->viewer, sizeof job.viewer);
    return job;
}

void assignment_free(assignment *self)
{
    void *lists[] = {self->tasks.items,     self->elements.items,         self->sources.items,
                     self->copies.items,    self->cut_depths.items,       self->masks.items,
                     self->areas.items,     self->layer_counts.items,     self->pieces.items,
                     self->shipments.items, self->unthinned_pieces.items, self->owners.items};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    buffer_release(&self->images);
    buffer_release(&self->reports);
    buffer_release(&self->unthinned);
    link_release(&self->sent);
    link_release(&self->separated);
}
