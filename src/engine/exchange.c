#include "engine/exchange.h"

#include "base/clock.h"
#include "engine/result_message.h"

#include <stdlib.h>

enum {
    CPU_BATCHES = 4
};

typedef struct samples_header {
    uint64_t number;
    bool is_cancelled;
} samples_header;

void exchanger_free(exchanger *self)
{
    message_free(&self->letter);
    free(self->chosen.items);
    free(self->gathered.items);
    free(self->parcels.items);
    free(self->offsets.items);
    buffer_release(&self->outbox);
    buffer_release(&self->inbox);
    compositor_free(&self->merger);
    for (int set = 0; set < SET_COUNT; set++)
        buffer_release(&self->merged[set].memory);
}

static bool post_to_owner(const plait_cluster *cluster, row_owner owner, message *letter, plait_error *error)
{
    rank_conduit line = cluster_conduit(cluster, owner.rank, owner.port);
    return conduit_send(&line.public, letter, error);
}

void exchange_cancel(const plait_cluster *cluster, const assignment *work)
{
    message letter = {0};
    samples_header header = {work->exchange.number, true};
    for (size_t index = 0; index < work->owners.count; index++) {
        message_begin(&letter, MESSAGE_SAMPLES);
        PASS(&letter, header);
        post_to_owner(cluster, work->owners.items[index], &letter, NULL);
    }
    message_free(&letter);
}

static int owner_of(const assignment *work, int set, int view, int cell_row)
{
    int rows = divide_up(work->views.setups[set].cameras[0].view.height, CELL_PIXELS);
    return (view * rows + cell_row) % (int)work->owners.count;
}

/* Adds the parts of the assignment's pieces that are in the owner's rows. */
static bool cut_pieces(const assignment *work, int owner, piece_list *parts, plait_error *error)
{
    for (const layer_piece *piece = work->pieces.items; piece < work->pieces.items + work->pieces.count; piece++) {
        plait_rect cells = rect_in_tiles(piece->place.rect, CELL_PIXELS);
        for (int row = cells.y; row < cells.y + cells.height; row++) {
            layer_piece part = *piece;
            part.place.rect =
                rect_intersect(piece->place.rect, (plait_rect){0, row * CELL_PIXELS, PLAIT_MAX_VIEW_SIZE, CELL_PIXELS});
            if (owner_of(work, piece->view_set, piece->place.view, row) == owner && !array_push(parts, part, error))
                return false;
        }
    }
    return true;
}

/* It is sent even if it is empty, since the owner counts the senders. */
static bool send_samples(worker *self, int owner, size_t *sent_bytes, plait_error *error)
{
    exchanger *own = &self->exchanging;
    const assignment *work = self->work;
    piece_list *parts = &own->chosen;
    parts->count = 0;
    own->outbox.owner = self->packing.device = self->device;
    own->outbox.on_host = true;
    if (!cut_pieces(work, owner, parts, error) ||
        (parts->count > 0 && !(buffer_reserve(&own->outbox, parcel_room(parts->items, parts->count), error) &&
                               packer_run(&self->packing, parts->items, parts->count, own->outbox.memory, error) &&
                               self->device->backend->finish(self->device, error))))
        return false;
    const void *parcel = own->outbox.memory;
    size_t bytes = parts->count > 0 ? ((const parcel_header *)parcel)->word_count * sizeof(uint32_t) : 0;
    samples_header header = {work->exchange.number};
    message_begin(&own->letter, MESSAGE_SAMPLES);
    PASS(&own->letter, header);
    PASS_ARRAY(&own->letter, parts);
    message_pass_block(&own->letter, &parcel, &bytes);
    *sent_bytes += own->letter.bytes.count;
    return post_to_owner(own->cluster, work->owners.items[owner], &own->letter, error);
}

/* Each starts with another owner, or they would all queue for the first. */
static bool scatter(worker *self, shipment *sent, plait_error *error)
{
    const assignment *work = self->work;
    int count = (int)work->owners.count;
    *sent = (shipment){.end_task = work->tasks.count, .end_piece = work->pieces.count, .pack_start_ms = clock_ms()};
    if (!worker_thin(self, self->device, sent, error))
        return false;
    for (int step = 1; step <= count; step++) {
        int owner = (work->exchange.own_index + step + count) % count;
        if (owner != work->exchange.own_index && !send_samples(self, owner, &sent->bytes, error))
            return false;
    }
    sent->end_piece = 0;
    sent->arrival_ms = sent->pack_end_ms = clock_ms();
    return true;
}

static bool keep_samples(exchanger *own, const view_sets *views, plait_error *error)
{
    const void *parcel;
    size_t bytes;
    PASS_ARRAY(&own->letter, &own->chosen);
    message_pass_block(&own->letter, &parcel, &bytes);
    size_t offset = round_up(own->parcels.count, 256);
    if (!message_check(&own->letter, error) || !array_resize(&own->parcels, offset + bytes, error))
        return false;
    if (bytes > 0)
        memcpy(own->parcels.items + offset, parcel, bytes);
    for (size_t index = 0; index < own->chosen.count; index++) {
        own->chosen.items[index].parcel_words = (uint32_t)(bytes / sizeof(uint32_t));
        own->letter.broken |= bytes == 0 || !piece_is_sound(views, &own->chosen.items[index], true);
        if (!message_check(&own->letter, error) || !array_push(&own->offsets, offset, error))
            return false;
    }
    return array_append(&own->gathered, own->chosen.items, own->chosen.count, error);
}

static bool gather(worker *self, plait_error *error)
{
    exchanger *own = &self->exchanging;
    assignment *work = self->work;
    rank_conduit line = cluster_conduit(own->cluster, ANY_RANK, work->owners.items[work->exchange.own_index].port);
    own->gathered.count = own->parcels.count = own->offsets.count = 0;
    for (int heard = 1; heard < work->exchange.sender_count;) {
        samples_header header;
        if (line.public.receive(&line.public, &own->letter, INFINITY, error) != RECEIVED)
            return false;
        message_open(&own->letter);
        PASS(&own->letter, header);
        message_expect_flag(&own->letter, &header.is_cancelled);
        /* What is left of a flight that was given up. */
        if (header.number != work->exchange.number)
            continue;
        work->cancelled = header.is_cancelled;
        if (header.is_cancelled)
            return fail(error, "the frame was given up");
        if (!keep_samples(own, &work->views, error))
            return false;
        heard++;
    }
    own->inbox.owner = self->device;
    if (own->parcels.count > 0 &&
        !(buffer_reserve(&own->inbox, own->parcels.count, error) &&
          self->device->backend->copy(self->device, own->inbox.memory, own->parcels.items, own->parcels.count, error)))
        return false;
    for (size_t index = 0; index < own->gathered.count; index++) {
        layer_piece *piece = &own->gathered.items[index];
        pieces_point_to_parcel(piece, 1, own->inbox.memory + own->offsets.items[index], piece->parcel_words);
    }
    return cut_pieces(work, work->exchange.own_index, &own->gathered, error);
}

/* Adds a piece for each run of cells that has samples. */
static bool add_finished(assignment *work, const cell_grid *grid, const picture *merged, int set, int order,
                         plait_error *error)
{
    const uint32_t *starts = grid->starts.items;
    for (int view = 0; view < work->views.setups[set].view_count; view++) {
        plait_image image = merged->images[view];
        for (int row = 0; row * CELL_PIXELS < image.rect.height; row++) {
            plait_rect run = {0};
            for (int column = 0; column < grid->columns[view]; column++, starts++) {
                bool has_samples = starts[0] != starts[1];
                run = has_samples ? rect_union(run, tile_rect(column, row, CELL_PIXELS)) : run;
                if (rect_is_empty(run) || (has_samples && column + 1 < grid->columns[view]))
                    continue;
                layer_piece piece = {{rect_intersect(run, image.rect), view}, order, set, image};
                run = (plait_rect){0};
                if (!array_push(&work->pieces, piece, error))
                    return false;
            }
        }
    }
    return true;
}

/* A CPU sends some finished rows while it merges the next. A GPU merges in far less time than they take to send. */
static int batch_count(const worker *self)
{
    return device_is_cpu(self->device) ? CPU_BATCHES : 1;
}

static int batch_of(const worker *self, const layer_piece *part)
{
    return part->place.rect.y / CELL_PIXELS / (int)self->work->owners.count % batch_count(self);
}

/* The mailbox can't grow between batches. */
static size_t finished_room(const assignment *work, const piece_list *gathered)
{
    unsigned sets = 0;
    for (size_t index = 0; index < gathered->count; index++)
        sets |= 1u << gathered->items[index].view_set;
    size_t bytes = CPU_BATCHES * parcel_room(gathered->items, 0);
    for (int set = 0; set < SET_COUNT; set++) {
        const frame_setup *setup = &work->views.setups[set];
        for (int view = 0; sets >> set & 1 && view < setup->view_count; view++) {
            plait_rect extent = view_extent(&setup->cameras[view]);
            layer_piece whole_row = {{{0, 0, extent.width, CELL_PIXELS}}, .image.format = setup->format};
            for (int row = 0; row * CELL_PIXELS < extent.height; row++)
                bytes += owner_of(work, set, view, row) == work->exchange.own_index ? parcel_room(&whole_row, 1) : 0;
        }
    }
    return bytes;
}

static bool merge_set(worker *self, int set, int batch, plait_error *error)
{
    exchanger *own = &self->exchanging;
    const frame_setup *setup = &self->work->views.setups[set];
    own->chosen.count = 0;
    for (const layer_piece *piece = own->gathered.items; piece < own->gathered.items + own->gathered.count; piece++)
        if (piece->view_set == set && batch_of(self, piece) == batch && !array_push(&own->chosen, *piece, error))
            return false;
    composite_desc desc = {own->chosen.items, own->chosen.count, own->merged[set].images, setup->view_count,
                           .only_covered = true};
    own->merger.device = self->device;
    return own->chosen.count == 0 ||
           (picture_reserve(&own->merged[set], self->device, setup, error) &&
            compositor_run(&own->merger, &desc, error) &&
            add_finished(self->work, &own->merger.grid, &own->merged[set], set, own->chosen.items[0].order, error));
}

static bool merge_and_ship(worker *self, plait_error *error)
{
    assignment *work = self->work;
    work->layer_counts.count = 0;
    if (!array_extend(&self->shipment_marks, CPU_BATCHES, error) ||
        !link_reserve(&self->link, &work->sent, finished_room(work, &self->exchanging.gathered), error))
        return false;
    work->merge_ms[0] = clock_ms();
    shipment finished = {work->tasks.count, work->tasks.count};
    for (int batch = 0; batch < batch_count(self); batch++) {
        for (int set = 0; set < SET_COUNT; set++)
            if (!merge_set(self, set, batch, error))
                return false;
        if (!self->device->backend->finish(self->device, error) || !compositor_check(&self->exchanging.merger, error))
            return false;
        work->merge_ms[1] = clock_ms();
        finished.first_piece = finished.end_piece;
        finished.end_piece = work->pieces.count;
        size_t count = finished.end_piece - finished.first_piece;
        if (count == 0)
            continue;
        size_t room = parcel_room(&work->pieces.items[finished.first_piece], count);
        if (!array_push(&work->shipments, finished, error) || !worker_ship(self, work->shipments.count - 1, error))
            return false;
        finished.mailbox_offset += room;
    }
    return worker_deliver(self, error);
}

bool worker_exchange(worker *self, plait_error *error)
{
    assignment *work = self->work;
    shipment scattered;
    bool is_owner = work->exchange.own_index >= 0;
    if (!scatter(self, &scattered, error) || (is_owner && !gather(self, error)))
        return false;
    work->pieces.count = 0;
    return (!is_owner || merge_and_ship(self, error)) && array_push(&work->shipments, scattered, error);
}
