#include "engine/stage_relay.h"

#include "base/clock.h"
#include "base/profiler_range.h"
#include "base/thread_pool.h"
#include "layer/image.h"

#include <stdlib.h>

#define SPIN_MS 0.02

enum {
    IMAGE_GUARD = 256 /* bytes that may be read around an image */
};

/* The codec takes any bytes as half-float colour, whose 16-bit predictor suits depths and indices. */
static layer_piece band_as_piece(const stage_relay *self, const stage_band *band, const char *images, char *depth)
{
    int width = (int)(self->stages[0][band->stage].row_bytes / plait_color_bytes(PLAIT_FORMAT_HALF));
    plait_rect rect = {0, 0, width, band->end_row - band->first_row};
    return (layer_piece){
        {rect}, .image = {images ? (char *)images + band->offset : NULL, depth, width, PLAIT_FORMAT_HALF, rect}};
}

static bool unpack(stage_relay *self, stage_band *band, plait_error *error)
{
    const device *receiver = self->link.receiver;
    char *images = (char *)link_arrival(&self->images);
    layer_piece piece = band_as_piece(self, band, images, images + self->sink_offset);
    plait_image output = piece.image;
    if (!parcel_fetch(&self->link, &self->parcels, band->parcel_offset, &piece, 1, &band->bytes, error) ||
        !receiver->backend->enter(receiver, error))
        return false;
    bool done = compositor_run(&self->unpacking, &(composite_desc){&piece, 1, &output, 1}, error);
    receiver->backend->leave(receiver);
    return done;
}

/* A GPU's word is known once its work has ended. A CPU's is read by the thread that may write it. */
static bool has_overflowed(const stage_relay *self)
{
    return *(volatile uint64_t *)self->overflow.memory != 0;
}

static bool carry(stage_relay *self, stage_band *band, plait_error *error)
{
    /* Even once spoiled, so that no late copy lands on what the display has made in its place. */
    if (!band->was_posted || !self->helper->backend->await_mark(&band->posted, error) || self->spoiled ||
        (!device_is_cpu(self->helper) && has_overflowed(self)))
        return false;
    band->posted_ms = clock_ms();
    if (self->link.kind == LINK_NONE)
        return true;
    return (self->cut.packs ? unpack(self, band, error)
                            : link_fetch(&self->link, &self->images, band->offset, band->bytes, error)) &&
           link_finish(&self->link, error) && compositor_check(&self->unpacking, error);
}

static void *relay_main(void *argument)
{
    stage_relay *self = argument;
    bool entered = self->helper->backend->enter(self->helper, NULL);
    for (unsigned number = 0; counter_wait(&self->posted, number + 1, SPIN_MS, INFINITY) && !self->stopping; number++) {
        stage_band *band = &self->bands.items[number - self->first_band];
        range_begin("copy");
        if (!entered || !carry(self, band, NULL))
            self->spoiled = true;
        range_end();
        band->arrival_ms = clock_ms();
        counter_increment(&self->arrived);
    }
    if (entered)
        self->helper->backend->leave(self->helper);
    return NULL;
}

static void free_relay(stage_relay *self)
{
    for (size_t index = 0; index < self->bands.count; index++)
        free_mark(self->helper, &self->bands.items[index].posted);
    for (int side = 0; side < 2; side++) {
        const device *own = side == SIDE_HELPER ? self->helper : self->link.receiver;
        for (size_t index = 0; index < self->runs[side].count; index++)
            free_marks(own, &self->runs[side].items[index].marks, 1);
        free(self->runs[side].items);
    }
    free(self->bands.items);
    buffer_release(&self->made);
    buffer_release(&self->overflow);
    buffer_release(&self->blank);
    link_release(&self->images);
    link_release(&self->parcels);
    packer_free(&self->packing);
    compositor_free(&self->unpacking);
    link_close(&self->link);
    free(self);
}

stage_relay *relay_create(const device *helper, const device *display, modelled_bus *bus, plait_error *error)
{
    stage_relay *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->helper = helper;
    if (link_open(&self->link, helper, display, bus, NULL, error)) {
        self->made.owner = self->overflow.owner = self->blank.owner = self->link.sender;
        self->overflow.on_host = true;
        self->packing.device = device_is_cpu(helper) ? helper : self->link.sender;
        self->unpacking.device = self->link.receiver;
        if (thread_start(&self->thread, relay_main, self, helper->name, error))
            return self;
    }
    free_relay(self);
    return NULL;
}

void relay_destroy(stage_relay *self)
{
    if (!self)
        return;
    self->stopping = true;
    counter_increment(&self->posted);
    pthread_join(self->thread, NULL);
    free_relay(self);
}

static bool list_bands(stage_relay *self, int index, size_t offset, size_t *parcel_bytes, plait_error *error)
{
    const plait_stage *stage = &self->stages[0][index];
    int rows = stage_rows(stage);
    for (int row = rows - self->cut.helper_rows[index]; row < rows; row += self->cut.band_rows[index])
        for (int plane = 0; plane < stage->plane_count; plane++) {
            if (!array_extend(&self->bands, (size_t)self->band_count + 1, error))
                return false;
            stage_band *band = &self->bands.items[self->band_count++];
            int end_row = min_int(row + self->cut.band_rows[index], rows);
            *band = (stage_band){
                index,         row,
                end_row,       offset + (size_t)plane * stage->plane_bytes + (size_t)row * stage->row_bytes,
                *parcel_bytes, self->link.kind == LINK_NONE ? 0 : (size_t)(end_row - row) * stage->row_bytes,
                band->posted};
            layer_piece piece = band_as_piece(self, band, NULL, NULL);
            *parcel_bytes += parcel_room(&piece, 1);
        }
    return true;
}

static bool reserve_blank(stage_relay *self, size_t bytes, plait_error *error)
{
    const device *sender = self->link.sender;
    if (bytes <= self->blank.bytes)
        return true;
    if (!buffer_reserve(&self->blank, bytes, error) || !sender->backend->enter(sender, error))
        return false;
    bool done = sender->backend->fill(sender, self->blank.memory, 0, self->blank.bytes, error);
    sender->backend->leave(sender);
    return done;
}

bool relay_begin(stage_relay *self, const cut_request *request, const stage_cut *cut, plait_error *error)
{
    size_t offsets[PLAIT_MAX_STAGES + 1] = {IMAGE_GUARD};
    size_t parcel_bytes = 0;
    size_t depth_bytes = 0;
    self->request = *request;
    self->request.stages = self->stages[0];
    self->cut = *cut;
    self->first_band = self->arrived.value;
    self->band_count = self->posted_count = 0;
    self->run_counts[0] = self->run_counts[1] = 0;
    self->spoiled = false;
    for (int index = 0; index < request->stage_count; index++) {
        const plait_stage *stage = &request->stages[index];
        size_t plane_bytes = request->skipped >> index & 1 ? 0 : stage->plane_bytes;
        self->stages[0][index] = self->stages[1][index] = *stage;
        offsets[index + 1] = offsets[index] + (size_t)stage->plane_count * plane_bytes + IMAGE_GUARD;
        depth_bytes = cut->packs && plane_bytes / 4 > depth_bytes ? plane_bytes / 4 : depth_bytes;
        if (cut->sent >> index & 1 && !list_bands(self, index, offsets[index], &parcel_bytes, error))
            return false;
    }
    self->sink_offset = offsets[request->stage_count];
    bool shares_memory = self->link.kind == LINK_NONE;
    size_t had_bytes = self->images.mailbox.bytes + self->parcels.mailbox.bytes;
    if (!link_reserve(&self->link, &self->images, self->sink_offset + depth_bytes, error) ||
        !link_reserve(&self->link, &self->parcels, cut->packs ? parcel_bytes : 0, error) ||
        !buffer_reserve(&self->made, shares_memory ? 0 : self->sink_offset, error) ||
        !buffer_reserve(&self->overflow, sizeof(uint64_t), error) || !reserve_blank(self, depth_bytes, error))
        return false;
    self->cold = had_bytes != self->images.mailbox.bytes + self->parcels.mailbox.bytes;
    *(uint64_t *)self->overflow.memory = 0;
    char *images = (char *)link_arrival(&self->images);
    for (int index = 0; index < request->stage_count; index++) {
        if (request->skipped >> index & 1)
            continue;
        self->stages[SIDE_DISPLAY][index].memory = images + offsets[index];
        self->stages[SIDE_HELPER][index].memory = (shares_memory ? images : self->made.memory) + offsets[index];
    }
    return true;
}

static bool put_in_mailbox(stage_relay *self, const stage_band *band, plait_error *error)
{
    const device *sender = self->link.sender;
    if (!self->cut.packs)
        return self->link.kind == LINK_NONE ||
               sender->backend->copy(sender, self->images.mailbox.memory + band->offset,
                                     self->made.memory + band->offset, band->bytes, error);
    layer_piece piece = band_as_piece(self, band, self->made.memory, self->blank.memory);
    return packer_run(&self->packing, &piece, 1, self->parcels.mailbox.memory + band->parcel_offset, error);
}

bool relay_post(stage_relay *self, const stage_run *run, plait_error *error)
{
    const device *sender = self->link.sender;
    if (device_is_cpu(self->helper) && has_overflowed(self))
        self->spoiled = true;
    if (!sender->backend->follow_mark(sender, &run->marks.end, error))
        return false;
    for (int plane = 0; plane < self->stages[0][run->stage].plane_count; plane++) {
        stage_band *band = &self->bands.items[self->posted_count];
        if (!put_in_mailbox(self, band, error) || !sender->backend->set_mark(sender, &band->posted, error))
            return false;
        band->was_posted = true;
        self->posted_count++;
        counter_increment(&self->posted);
    }
    return true;
}

static void await_all(stage_relay *self)
{
    counter_wait(&self->arrived, self->first_band + (unsigned)self->band_count, SPIN_MS, INFINITY);
}

bool relay_await(stage_relay *self, int stage, int end_row)
{
    int count = self->band_count;
    while (count > 0 &&
           !(self->bands.items[count - 1].stage == stage && self->bands.items[count - 1].first_row < end_row))
        count--;
    counter_wait(&self->arrived, self->first_band + (unsigned)count, SPIN_MS, INFINITY);
    if (!self->spoiled)
        return true;
    await_all(self);
    return false;
}

void relay_leave(stage_relay *self, stage_side side)
{
    for (; side == SIDE_HELPER && self->posted_count < self->band_count; self->posted_count++)
        counter_increment(&self->posted);
    if (side == SIDE_DISPLAY)
        await_all(self);
    self->user_count--;
}
