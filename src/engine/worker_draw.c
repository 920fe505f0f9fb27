/* From a task to a call of its renderer. */
#include "engine/worker.h"

#include "layer/convert.h"

static bool is_converted(const layer_job *next)
{
    return next->source->renderer->callbacks.flags & CONVERTED_FLAGS;
}

static size_t task_bytes(const layer_job *next, plait_format format)
{
    size_t bytes = 0;
    for (int view = 0; view < PLAIT_MAX_VIEWS; view++) {
        bytes += next->into_frame ? 0 : image_bytes(next->views[view].drawn, format);
        bytes += image_bytes(next->views[view].cut_rect, format);
    }
    return bytes;
}

/* The CPU draws straight into a link's mailbox. */
static char *image_memory(const worker *self)
{
    bool in_mailbox = self->link.kind != LINK_NONE && device_is_cpu(self->device);
    return in_mailbox ? self->work.sent.mailbox.memory : self->work.images.memory;
}

bool worker_reserve(worker *self, plait_error *error)
{
    assignment *work = &self->work;
    size_t bytes = 0;
    size_t unconverted_bytes = 0;
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++) {
        bytes += task_bytes(next, work->setup.format);
        if (is_converted(next) && task_bytes(next, PLAIT_FORMAT_FLOAT) > unconverted_bytes)
            unconverted_bytes = task_bytes(next, PLAIT_FORMAT_FLOAT);
    }
    bool sends = self->link.kind != LINK_NONE;
    size_t cut_bytes = work->cut_depths.count * sizeof(float);
    size_t report_bytes = work->tasks.count * sizeof(uint64_t);
    work->images.owner = self->device;
    if ((sends && !link_reserve(&self->link, &work->sent, bytes, error)) ||
        (!(sends && device_is_cpu(self->device)) && !buffer_reserve(&work->images, bytes, error)) ||
        !buffer_reserve(&self->unconverted, unconverted_bytes, error) ||
        !buffer_reserve(&self->cut_depths, cut_bytes, error) || !buffer_reserve(&self->reports, report_bytes, error) ||
        !array_extend(&self->marks, work->tasks.count, error))
        return false;
    memset(self->reports.memory, 0, report_bytes);
    const plait_device *public = &self->device->public;
    return public->upload(public, self->cut_depths.memory, work->cut_depths.items, cut_bytes, error);
}

static plait_image take_image(char *memory, size_t *offset, plait_rect rect, plait_format format)
{
    plait_image image = image_at(memory + *offset, rect, format);
    *offset += image_bytes(rect, format);
    return image;
}

static bool add_piece(assignment *work, const layer_job *next, int view, int side, plait_image image,
                      plait_error *error)
{
    layer_piece piece = {{rect_intersect(image.rect, next->views[view].kept), view}, 2 * next->layer + side, image};
    return rect_is_empty(piece.place.rect) || array_push(&work->pieces, piece, error);
}

typedef struct conversions {
    convert_task items[2 * PLAIT_MAX_VIEWS];
    int count;
    size_t offset;
} conversions;

/* What the renderer is to write so that `image` gets filled: the image, or floats that are converted afterwards. */
static plait_image renderer_image(const worker *self, const layer_job *next, int view, plait_image image,
                                  conversions *later)
{
    if (!is_converted(next))
        return image;
    const plait_camera *camera = &self->work.setup.cameras[view];
    plait_image floats = take_image(self->unconverted.memory, &later->offset, image.rect, PLAIT_FORMAT_FLOAT);
    later->items[later->count++] = (convert_task){floats,
                                                  image,
                                                  next->source->renderer->callbacks.flags,
                                                  {camera->focal[0], camera->focal[1]},
                                                  {camera->center[0], camera->center[1]}};
    return floats;
}

static bool prepare_target(worker *self, const layer_job *next, int view, size_t *offset, plait_target *target,
                           conversions *later, plait_error *error)
{
    assignment *work = &self->work;
    const task_view *part = &next->views[view];
    plait_format format = work->setup.format;
    plait_image near =
        next->into_frame ? work->frame[view] : take_image(image_memory(self), offset, part->drawn, format);
    target->image = renderer_image(self, next, view, image_part(near, part->drawn), later);
    if (!add_piece(work, next, view, 0, near, error))
        return false;
    if (rect_is_empty(part->cut_rect))
        return true;
    plait_image far = take_image(image_memory(self), offset, part->cut_rect, format);
    target->far_image = renderer_image(self, next, view, far, later);
    target->cut_depths = (const float *)self->cut_depths.memory + part->first_cut;
    /* Tiles that aren't cut are left as they are. */
    size_t far_bytes = image_bytes(far.rect, target->far_image.format);
    return self->device->backend->clear(self->device, target->far_image.color, far_bytes, error) &&
           add_piece(work, next, view, 1, far, error);
}

static bool prepare_job(worker *self, size_t index, plait_job *job, plait_error *error)
{
    assignment *work = &self->work;
    const frame_setup *setup = &work->setup;
    const layer_job *next = &work->tasks.items[index];
    *job = (plait_job){.size = sizeof *job,
                       .device = &self->device->public,
                       .elements = &work->elements.items[next->first_element],
                       .element_count = next->element_count,
                       .layer = (uint64_t)next->layer,
                       .view_count = setup->view_count,
                       .time = setup->time,
                       .frame = setup->number,
                       .quality = setup->quality,
                       .headset = setup->headset,
                       .lights = &setup->lights,
                       .overflow = (uint64_t *)self->reports.memory + index};
    memcpy(job->cameras, setup->cameras, sizeof job->cameras);
    memcpy(job->viewer, setup->viewer, sizeof job->viewer);
    for (size_t element = next->first_element; element < next->first_element + (size_t)next->element_count; element++)
        if (!residency_attach(&self->residents, work->assets.items[element], &work->elements.items[element].attachment,
                              error))
            return false;
    return residency_open(&self->residents, next->source->renderer, &job->workspace, error);
}

bool worker_draw(worker *self, size_t index, size_t *offset, plait_error *error)
{
    assignment *work = &self->work;
    layer_job *next = &work->tasks.items[index];
    plait_job job;
    conversions later = {.count = 0};
    if (!prepare_job(self, index, &job, error))
        return false;
    next->first_piece = work->pieces.count;
    for (int view = 0; view < job.view_count; view++)
        if (!rect_is_empty(next->views[view].kept) &&
            !prepare_target(self, next, view, offset, &job.targets[view], &later, error))
            return false;
    next->end_piece = work->pieces.count;
    error_set(error, false, "the renderer gave no reason");
    if (!next->source->renderer->callbacks.render(&job, error))
        return false;
    for (int item = 0; item < later.count; item++)
        convert_image(job.device, &later.items[item]);
    return true;
}
