/* From a task to a call of its renderer. */
#include "engine/worker.h"

#include "layer/pixel_pass.h"

enum {
    STREAM_TRIALS = 8
};

/* A second stream has to earn its memory. */
#define STREAM_GAIN 0.97f

static bool is_converted(const layer_job *next)
{
    return next->source->renderer->callbacks.flags & CONVERTED_FLAGS;
}

size_t task_image_bytes(const layer_job *next, plait_format format)
{
    size_t bytes = 0;
    for (int view = 0; view < PLAIT_MAX_VIEWS; view++) {
        bytes += next->into_frame ? 0 : image_bytes(next->views[view].drawn, format);
        bytes += image_bytes(next->views[view].cut_rect, format);
    }
    return bytes;
}

size_t assignment_image_bytes(const assignment *work)
{
    size_t bytes = 0;
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++)
        bytes += task_image_bytes(next, work->views.setups[SET_FULL].format);
    return bytes;
}

bool worker_reserve(worker *self, plait_error *error)
{
    assignment *work = self->work;
    size_t bytes = worker_room_for(self, assignment_image_bytes(work));
    size_t unconverted_bytes = 0;
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++)
        if (is_converted(next) && task_image_bytes(next, PLAIT_FORMAT_FLOAT) > unconverted_bytes)
            unconverted_bytes = task_image_bytes(next, PLAIT_FORMAT_FLOAT);
    size_t report_bytes = assignment_report_bytes(work);
    host_list lists[] = {{work->cut_depths.items, work->cut_depths.count * sizeof(float)},
                         {work->masks.items, work->masks.count}};
    work->images.owner = work->reports.owner = self->device;
    work->reports.on_host = true;
    size_t had_bytes = work->images.bytes + work->sent.mailbox.bytes;
    if (!worker_plan_shipments(self, error) ||
        (!worker_draws_in_mailbox(self) && !buffer_reserve(&work->images, bytes, error)) ||
        !buffer_reserve(&self->unconverted, unconverted_bytes, error) ||
        !buffer_reserve(&work->reports, report_bytes, error) ||
        !array_extend(&self->task_marks, work->tasks.count, error) ||
        !list_upload_run(&self->lists, self->device, lists, COUNT_OF(lists), error))
        return false;
    work->cold |= had_bytes != work->images.bytes + work->sent.mailbox.bytes;
    memset(work->reports.memory, 0, report_bytes);
    self->cut_depths = lists[0].items;
    self->masks = lists[1].items;
    return true;
}

static plait_image take_image(char *memory, size_t *offset, plait_rect rect, plait_format format)
{
    plait_image image = image_at(memory + *offset, rect, format);
    *offset += image_bytes(rect, format);
    return image;
}

static bool add_pieces(assignment *work, const layer_job *next, int view, int side, plait_image image,
                       plait_error *error)
{
    const task_view *part = &next->views[view];
    for (size_t area = part->first_area; area < part->first_area + (size_t)part->area_count; area++) {
        layer_piece piece = {
            {rect_intersect(image.rect, work->areas.items[area]), view}, 2 * next->layer + side, (int)next->set, image};
        if (!rect_is_empty(piece.place.rect) && !array_push(&work->pieces, piece, error))
            return false;
    }
    return true;
}

typedef struct conversions {
    pixel_pass items[2 * PLAIT_MAX_VIEWS];
    int count;
    size_t offset;
} conversions;

/* What the renderer is to write so that `image` gets filled: the image, or floats that are converted afterwards. */
static plait_image renderer_image(const worker *self, const layer_job *next, int view, plait_image image,
                                  conversions *later)
{
    if (!is_converted(next))
        return image;
    const plait_camera *camera = &self->work->views.setups[next->set].cameras[view];
    plait_image floats = take_image(self->unconverted.memory, &later->offset, image.rect, PLAIT_FORMAT_FLOAT);
    later->items[later->count++] = (pixel_pass){PASS_CONVERT, image,
                                                .convert = {floats,
                                                            next->source->renderer->callbacks.flags,
                                                            {camera->focal[0], camera->focal[1]},
                                                            {camera->center[0], camera->center[1]}}};
    return floats;
}

static bool prepare_target(worker *self, const layer_job *next, int view, size_t *offset, plait_target *target,
                           conversions *later, plait_error *error)
{
    assignment *work = self->work;
    const task_view *part = &next->views[view];
    plait_format format = work->views.setups[SET_FULL].format;
    plait_image near =
        next->into_frame ? work->frame[view] : take_image(worker_images(self), offset, part->drawn, format);
    target->image = renderer_image(self, next, view, image_part(near, part->drawn), later);
    target->tile_mask = part->first_mask == NO_LIST ? NULL : self->masks + part->first_mask;
    target->row_work = assignment_counts(work, part);
    if (!add_pieces(work, next, view, 0, near, error))
        return false;
    if (rect_is_empty(part->cut_rect))
        return true;
    plait_image far = take_image(worker_images(self), offset, part->cut_rect, format);
    target->far_image = renderer_image(self, next, view, far, later);
    target->cut_depths = self->cut_depths + part->first_cut;
    /* Tiles that aren't cut are left as they are. */
    size_t far_bytes = image_bytes(far.rect, target->far_image.format);
    return self->device->backend->fill(self->device, target->far_image.color, 0, far_bytes, error) &&
           add_pieces(work, next, view, 1, far, error);
}

bool worker_prepare_job(worker *self, const layer_job *next, uint64_t *overflow, plait_job *job, plait_error *error)
{
    assignment *work = self->work;
    *job = layer_job_describe(next, &work->views, &work->elements.items[next->first_element]);
    job->device = &self->device->public;
    job->overflow = overflow;
    self->loading = true;
    for (size_t element = next->first_element; element < next->first_element + (size_t)next->element_count; element++)
        if (!residency_attach(&self->residents, work->sources.items[element].asset,
                              &work->elements.items[element].attachment, error))
            return false;
    return residency_open(&self->residents, next->source->renderer, &job->workspace, error);
}

static bool may_use_two_streams(const worker *self, const layer_job *next)
{
    unsigned flags = next->source->renderer->callbacks.flags;
    return flags & PLAIT_CONCURRENT_EYES && !(flags & PLAIT_ALL_VIEWS) && !device_is_cpu(self->device) &&
           !next->has_stages && next->job.views == 3 && !rect_is_empty(next->views[0].kept) &&
           !rect_is_empty(next->views[1].kept);
}

void worker_judge_streams(worker *self, const layer_job *done)
{
    if (!may_use_two_streams(self, done) || done->cold || done->job.is_probe)
        return;
    stream_trial *trial = &self->trials.items[done->layer];
    float pixels = (float)(rect_area(done->views[0].drawn) + rect_area(done->views[1].drawn));
    float ms_per_pixel = (float)(done->end_ms - done->start_ms) / pixels;
    float *least = &trial->ms_per_pixel[done->two_streams];
    if (trial->count < STREAM_TRIALS)
        *least = *least > 0.0f ? fminf(*least, ms_per_pixel) : ms_per_pixel;
    trial->count += trial->count < STREAM_TRIALS;
}

static bool choose_streams(worker *self, layer_job *next, plait_error *error)
{
    next->two_streams = false;
    if (!may_use_two_streams(self, next))
        return true;
    if (!array_extend(&self->trials, (size_t)next->layer + 1, error))
        return false;
    const stream_trial *trial = &self->trials.items[next->layer];
    next->two_streams =
        trial->count < STREAM_TRIALS ? trial->count % 2 : trial->ms_per_pixel[1] < STREAM_GAIN * trial->ms_per_pixel[0];
    if (next->two_streams && !self->eye_lane) {
        self->eye_lane = device_open_lane(self->device, 1, false, error);
        self->eye_residents.device = self->eye_lane ? &self->eye_lane->public : NULL;
    }
    return !next->two_streams || self->eye_lane;
}

static bool render_on_two_streams(worker *self, const layer_job *next, plait_job *left, plait_error *error)
{
    const device_backend *backend = self->device->backend;
    const plait_renderer *renderer = &next->source->renderer->callbacks;
    plait_job right = *left;
    right.device = &self->eye_lane->public;
    right.targets[0] = left->targets[1] = (plait_target){0};
    return residency_open(&self->eye_residents, next->source->renderer, &right.workspace, error) &&
           backend->set_mark(self->device, &self->eye_marks.start, error) &&
           backend->follow_mark(self->eye_lane, &self->eye_marks.start, error) && renderer->render(left, error) &&
           renderer->render(&right, error) && backend->set_mark(self->eye_lane, &self->eye_marks.end, error) &&
           backend->follow_mark(self->device, &self->eye_marks.end, error);
}

bool worker_draw(worker *self, size_t index, size_t *offset, plait_error *error)
{
    layer_job *next = &self->work->tasks.items[index];
    unsigned made_count = self->residents.made_count + self->eye_residents.made_count;
    plait_job job;
    conversions later;
    later.count = 0;
    later.offset = 0;
    error_set(error, false, "the renderer gave no reason");
    if (!worker_prepare_job(self, next, (uint64_t *)self->work->reports.memory + index, &job, error) ||
        !choose_streams(self, next, error))
        return false;
    self->loading = made_count != self->residents.made_count;
    bool draws = false;
    for (int view = 0; view < job.view_count; view++) {
        draws |= !rect_is_empty(next->views[view].kept);
        if (!rect_is_empty(next->views[view].kept) &&
            !prepare_target(self, next, view, offset, &job.targets[view], &later, error))
            return false;
    }
    if (next->has_stages &&
        !(worker_provide_stages(self, next, &job, error) &&
          self->device->backend->set_mark(self->device, &self->task_marks.items[index].start, error)))
        return false;
    if (draws && !(next->two_streams ? render_on_two_streams(self, next, &job, error)
                                     : next->source->renderer->callbacks.render(&job, error)))
        return false;
    for (int item = 0; item < later.count; item++)
        pixel_pass_run(job.device, &later.items[item]);
    next->cold |= made_count != self->residents.made_count + self->eye_residents.made_count;
    return true;
}
