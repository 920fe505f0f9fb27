#include "engine/assignment_message.h"

#include "scene/plugin.h"

#include <stdlib.h>

static void pass_plain_parts(message *both, assignment *work)
{
    PASS(both, work->views);
    PASS_FLAG(both, work->packs);
    PASS_FLAG(both, work->wants_counts);
    PASS(both, work->work_count);
    PASS(both, work->exchange);
    PASS_ARRAY(both, &work->tasks);
    PASS_ARRAY(both, &work->elements);
    PASS_ARRAY(both, &work->cut_depths);
    PASS_ARRAY(both, &work->masks);
    PASS_ARRAY(both, &work->areas);
    PASS_ARRAY(both, &work->layer_counts);
    PASS_ARRAY(both, &work->owners);
    for (frame_setup *setup = work->views.setups; setup < work->views.setups + SET_COUNT; setup++) {
        message_expect_flag(both, &setup->live);
        message_expect_flag(both, &setup->headset);
    }
    for (layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++) {
        bool *flags[] = {&next->job.is_probe, &next->into_frame, &next->has_stages, &next->cold, &next->two_streams};
        for (int index = 0; index < COUNT_OF(flags); index++)
            message_expect_flag(both, flags[index]);
    }
}

typedef struct element_extras {
    int asset_index;
    bool is_guest; /* no `update` has run for it */
    const void *state;
    size_t state_bytes;
    const void *code;
    size_t code_bytes;
} element_extras;

static void pass_element(message *both, element_extras *extras)
{
    PASS(both, extras->asset_index);
    PASS_FLAG(both, extras->is_guest);
    message_pass_block(both, &extras->state, &extras->state_bytes);
    message_pass_block(both, &extras->code, &extras->code_bytes);
}

/* A layer that is drawn in several bands has its elements once for each, and a crowd's state is large. */
static size_t first_task_of_layer(const assignment *work, size_t index)
{
    while (index > 0 && work->tasks.items[index - 1].layer == work->tasks.items[index].layer)
        index--;
    return index;
}

void assignment_write(message *request, assignment *work, const plait_environment **environment)
{
    pass_plain_parts(request, work);
    const plait_environment *wanted = work->views.setups[SET_FULL].lights.environment;
    const void *block = wanted;
    size_t bytes = wanted && wanted != *environment ? sizeof *wanted : 0;
    message_pass_block(request, &block, &bytes);
    *environment = wanted ? wanted : *environment;
    for (size_t index = 0; index < work->tasks.count; index++) {
        const layer_job *next = &work->tasks.items[index];
        const char *label = next->source->label;
        message_pass_text(request, &label);
        for (int member = 0; first_task_of_layer(work, index) == index && member < next->element_count; member++) {
            const plait_element *element = &work->elements.items[next->first_element + (size_t)member];
            const element_source *source = &work->sources.items[next->first_element + (size_t)member];
            const plugin *origin = source->asset->renderer->plugin;
            pass_element(request, &(element_extras){source->asset->index, origin && origin->guest, element->state,
                                                    source->state_bytes, element->code,
                                                    (size_t)element->code_length * sizeof(float)});
        }
    }
    message_seal(request);
}

static bool read_environment(assignment_reader *self, message *request, view_sets *views, plait_error *error)
{
    const void *block;
    size_t bytes;
    message_pass_block(request, &block, &bytes);
    if (bytes == sizeof(plait_environment)) {
        plait_environment *copy =
            array_reserve(&self->environments, self->environments.count + 1, error) ? allocate(1, bytes, error) : NULL;
        if (!copy)
            return false;
        self->environments.items[self->environments.count++] = memcpy(copy, block, bytes);
    }
    size_t count = self->environments.count;
    for (frame_setup *setup = views->setups; setup < views->setups + SET_COUNT; setup++)
        setup->lights.environment = setup->lights.environment && count ? self->environments.items[count - 1] : NULL;
    return true;
}

/* Once a frame, as the engine would have. */
static bool update_here(assignment_reader *self, plait_element *element, const scene_asset *asset,
                        const frame_setup *setup, plait_error *error)
{
    if (!array_extend(&self->states, (size_t)element->index + 1, error))
        return false;
    own_state *kept = &self->states.items[element->index];
    if (kept->asset_number != asset->number) {
        free(kept->bytes);
        *kept = (own_state){.bytes = allocate(1, asset->loaded.state_bytes, error)};
        kept->asset_number = kept->bytes ? asset->number : 0;
    }
    element->state = kept->bytes;
    bool is_due = kept->next_frame != setup->number + 1;
    kept->next_frame = setup->number + 1;
    const plait_renderer *renderer = &asset->renderer->callbacks;
    return kept->bytes && (!is_due || !renderer->update || renderer->update(element, setup->time, error));
}

static bool read_element(assignment_reader *self, message *request, assignment *work, size_t index, plait_error *error)
{
    element_extras extras;
    pass_element(request, &extras);
    const scene_asset *asset = replica_find(self->assets, extras.asset_index);
    plait_element *element = &work->elements.items[index];
    request->broken |= !asset || (unsigned)element->index >= PLAIT_MAX_ELEMENTS ||
                       (!extras.is_guest && extras.state_bytes < asset->loaded.state_bytes) ||
                       extras.code_bytes != (size_t)element->code_length * sizeof(float);
    if (!message_check(request, error) || !asset)
        return false;
    element->asset = asset->loaded.data;
    element->attachment = NULL;
    element->state = (void *)extras.state;
    element->code = extras.code;
    work->sources.items[index] = (element_source){asset, NO_LIST, extras.state_bytes};
    return !extras.is_guest || update_here(self, element, asset, &work->views.setups[SET_FULL], error);
}

static bool read_task(assignment_reader *self, message *request, assignment *work, size_t index, plait_error *error)
{
    layer_job *next = &work->tasks.items[index];
    const char *label = NULL;
    message_pass_text(request, &label);
    size_t first = first_task_of_layer(work, index);
    next->first_element = work->tasks.items[first].first_element;
    request->broken |= !label || next->element_count < 1 ||
                       next->element_count != work->tasks.items[first].element_count ||
                       next->first_element > work->elements.count ||
                       (size_t)next->element_count > work->elements.count - next->first_element;
    if (!message_check(request, error))
        return false;
    for (int member = 0; first == index && member < next->element_count; member++)
        if (!read_element(self, request, work, next->first_element + (size_t)member, error)) {
            work->failed_layer = next->layer;
            return fail_in(error, "%s", label);
        }
    self->layers.items[index] =
        (scene_layer){.renderer = work->sources.items[next->first_element].asset->renderer, .label = (char *)label};
    next->source = &self->layers.items[index];
    return true;
}

bool assignment_read(assignment_reader *self, message *request, assignment *work, plait_error *error)
{
    assignment_begin(work, &(view_sets){0});
    work->failed_layer = -1;
    pass_plain_parts(request, work);
    if (!message_check(request, error) || !read_environment(self, request, &work->views, error) ||
        !array_resize(&self->layers, work->tasks.count, error) ||
        !array_resize(&work->sources, work->elements.count, error))
        return false;
    for (size_t index = 0; index < work->sources.count; index++)
        work->sources.items[index] = (element_source){.first_copy = NO_LIST};
    for (size_t index = 0; index < work->tasks.count; index++)
        if (!read_task(self, request, work, index, error))
            return false;
    return message_check(request, error);
}

void assignment_reader_free(assignment_reader *self)
{
    for (size_t index = 0; index < self->environments.count; index++)
        free(self->environments.items[index]);
    for (size_t index = 0; index < self->states.count; index++)
        free(self->states.items[index].bytes);
    free(self->layers.items);
    free(self->environments.items);
    free(self->states.items);
}
