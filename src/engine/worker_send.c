/* From a device's images to pieces in the display device's memory. Sending has its own lane, so that it overlaps the
 * rendering of later shipments. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/profiler_range.h"

enum {
    MOST_SHIPMENTS = 4,
    MOST_ROOM_AHEAD = 96 << 20, /* a headset's frame in half floats fits */
};

static plait_format format_of(const assignment *work)
{
    return work->views.setups[SET_FULL].format;
}

/* Layers are thinned against each other, so those that share rows travel together. */
static size_t last_overlapping(const assignment *work, size_t index)
{
    const layer_job *tasks = work->tasks.items;
    size_t last = work->layer_counts.count ? work->tasks.count - 1 : index;
    while (last > index &&
           !(tasks[last].layer != tasks[index].layer && tasks[last].job.views & tasks[index].job.views &&
             tasks[last].job.first_group < tasks[index].job.end_group &&
             tasks[index].job.first_group < tasks[last].job.end_group))
        last--;
    return last;
}

static size_t packed_room(const assignment *work, const layer_job *next)
{
    size_t bytes = 0;
    for (const task_view *part = next->views; part < next->views + PLAIT_MAX_VIEWS; part++)
        for (size_t area = part->first_area; area < part->first_area + (size_t)part->area_count; area++) {
            layer_piece pieces[2] = {{.place = {work->areas.items[area]}, .image.format = format_of(work)}};
            pieces[1] = pieces[0];
            pieces[1].place.rect = rect_intersect(pieces[0].place.rect, part->cut_rect);
            bytes += parcel_room(pieces, 2);
        }
    return bytes;
}

static size_t task_sent_bytes(const assignment *work, const layer_job *next)
{
    return work->packs ? packed_room(work, next) : task_image_bytes(next, format_of(work));
}

size_t assignment_sent_bytes(const assignment *work)
{
    size_t bytes = 0;
    for (size_t index = 0; index < work->tasks.count; index++)
        bytes += task_sent_bytes(work, &work->tasks.items[index]);
    return bytes;
}

/* A band that moves onto empty rows can grow tenfold, and pinning memory for it can take longer than a frame. */
size_t worker_room_for(const worker *self, size_t bytes)
{
    const assignment *work = self->work;
    const frame_setup *setup = &work->views.setups[SET_FULL];
    /* Another process would have to match the room, and rank 0 for every rank. */
    bool is_apart = self->outlet.take || work->sent.mailbox.is_borrowed;
    if (bytes == 0 || !worker_sends(self) || is_apart ||
        (device_is_cpu(self->device) && device_is_cpu(self->link.receiver)))
        return bytes;
    size_t ahead = 0;
    for (int view = 0; view < setup->view_count; view++)
        ahead += image_bytes(view_extent(&setup->cameras[view]), setup->format);
    ahead = min_size(ahead, MOST_ROOM_AHEAD);
    return bytes > ahead ? bytes : ahead;
}

bool worker_plan_shipments(worker *self, plait_error *error)
{
    assignment *work = self->work;
    work->shipments.count = 0;
    if (!worker_sends(self) || work->owners.count > 0)
        return true;
    size_t least_tasks =
        work->send_after ? work->tasks.count : (work->tasks.count + MOST_SHIPMENTS - 1) / MOST_SHIPMENTS;
    size_t image_offset = 0;
    size_t mailbox_offset = 0;
    for (size_t first = 0; first < work->tasks.count;) {
        shipment next = {.first_task = first, .image_offset = image_offset, .mailbox_offset = mailbox_offset};
        next.end_task = first + least_tasks < work->tasks.count ? first + least_tasks : work->tasks.count;
        for (; first < next.end_task; first++) {
            const layer_job *member = &work->tasks.items[first];
            if (next.end_task < work->tasks.count && last_overlapping(work, first) >= next.end_task)
                next.end_task = last_overlapping(work, first) + 1;
            image_offset += task_image_bytes(member, format_of(work));
            mailbox_offset += task_sent_bytes(work, member);
        }
        next.bytes = image_offset - next.image_offset;
        if (!array_push(&work->shipments, next, error))
            return false;
    }
    return array_extend(&self->shipment_marks, work->shipments.count, error) &&
           link_reserve(&self->link, &work->sent, worker_room_for(self, mailbox_offset), error);
}

/* The copy engine does this for nothing, where the display's compositing would have to. */
static bool fetch_into_frame(worker *self, layer_piece *piece, plait_image in_mailbox, plait_error *error)
{
    plait_rect rect = piece->place.rect;
    piece->image = self->work->frame[piece->place.view];
    plait_image from = image_part(in_mailbox, rect);
    plait_image to = image_part(piece->image, rect);
    for (int plane = 0; plane < 2; plane++) {
        size_t bytes = plane ? plait_depth_bytes(to.format) : plait_color_bytes(to.format);
        row_copy rows = {plane ? to.depth : to.color, (size_t)to.pitch * bytes,   plane ? from.depth : from.color,
                         (size_t)from.pitch * bytes,  (size_t)rect.width * bytes, (size_t)rect.height};
        if (!link_fetch_rows(&self->link, rows, error))
            return false;
    }
    return true;
}

static bool fetch_images(worker *self, layer_piece *pieces, size_t count, plait_error *error)
{
    const assignment *work = self->work;
    size_t last_offset = SIZE_MAX;
    for (layer_piece *piece = pieces; piece < pieces + count; piece++) {
        /* Raw images lie in the mailbox as they do in the device's own memory. */
        plait_image image = piece->image;
        size_t offset = (size_t)((const char *)image.color - worker_images(self));
        if (piece->order == 2 * work->sent_into_frame && piece->view_set == SET_FULL) {
            if (!fetch_into_frame(self, piece, image_at(work->sent.mailbox.memory + offset, image.rect, image.format),
                                  error))
                return false;
            continue;
        }
        piece->image = image_at(link_arrival(&work->sent) + offset, image.rect, image.format);
        if (offset != last_offset &&
            !link_fetch(&self->link, &work->sent, offset, image_bytes(image.rect, image.format), error))
            return false;
        last_offset = offset;
    }
    return true;
}

/* Once the shipment is in the mailbox: points its pieces at where it will arrive, and starts it on the last hop. */
static bool forward(worker *self, size_t index, plait_error *error)
{
    assignment *work = self->work;
    shipment *next = &work->shipments.items[index];
    size_t count = next->end_piece - next->first_piece;
    next->pack_start_ms = worker_time_ms(self, &self->shipment_marks.items[index].start);
    next->pack_end_ms = worker_time_ms(self, &self->shipment_marks.items[index].end);
    if (count == 0) {
        next->bytes = 0;
        return true;
    }
    layer_piece *pieces = &work->pieces.items[next->first_piece];
    bool done = work->packs
                    ? parcel_fetch(&self->link, &work->sent, next->mailbox_offset, pieces, count, &next->bytes, error)
                    : fetch_images(self, pieces, count, error);
    next->arrival_ms = self->link.arrival_ms;
    return done && worker_let_out(self, next, error);
}

bool worker_ship(worker *self, size_t index, plait_error *error)
{
    assignment *work = self->work;
    const shipment *next = &work->shipments.items[index];
    /* The CPU has only its own threads to pack with. */
    const device *sender = device_is_cpu(self->device) ? self->device : self->link.sender;
    const device_backend *backend = sender->backend;
    mark_pair *marks = &self->shipment_marks.items[index];
    size_t count = next->end_piece - next->first_piece;
    char *mailbox = work->sent.mailbox.memory + next->mailbox_offset;
    self->packing.device = sender;
    if (work->send_after)
        worker_wait(work->send_after, INFINITY);
    range_begin("pack");
    bool done = backend->follow_mark(sender, &self->task_marks.items[next->end_task - 1].end, error) &&
                backend->set_mark(sender, &marks->start, error);
    if (done && count > 0 && work->packs) {
        done = worker_thin(self, sender, next, error) &&
               packer_run(&self->packing, &work->pieces.items[next->first_piece], count, mailbox, error);
    } else if (done && count > 0 && !device_is_cpu(sender)) {
        done = backend->copy(sender, mailbox, work->images.memory + next->image_offset, next->bytes, error);
    }
    done = done && backend->set_mark(sender, &marks->end, error);
    range_end();
    return done && (!device_is_cpu(sender) || forward(self, index, error));
}

bool worker_deliver(worker *self, plait_error *error)
{
    assignment *work = self->work;
    const device_backend *backend = self->device->backend;
    bool done = true;
    range_begin("copy");
    for (size_t index = 0; done && !device_is_cpu(self->device) && index < work->shipments.count; index++)
        done = backend->await_mark(&self->shipment_marks.items[index].end, error) && forward(self, index, error);
    done = done && link_finish(&self->link, error);
    range_end();
    /* Only the last arrival is waited for, and so seen; the others are worked out from the link's speed. */
    for (shipment *next = work->shipments.items; next < work->shipments.items + work->shipments.count; next++) {
        double expected_ms = fmax(next->arrival_ms, next->pack_end_ms + (double)next->bytes / self->link.bytes_per_ms);
        next->arrival_ms = next->end_task == work->tasks.count ? clock_ms() : fmin(expected_ms, clock_ms());
    }
    return done;
}
