/* Packs pieces into a parcel, on any device. */
#pragma once

#include "device/link.h"
#include "device/list_upload.h"
#include "layer/piece.h"

typedef struct packer {
    const device *device;
    list_upload lists;
    device_buffer counters;
} packer;

/* The most that the pieces can take: a multiple of 256. */
size_t parcel_room(const layer_piece *pieces, size_t count);

/* Enqueues on the device, which must be entered and able to write `parcel`. The pieces have 8-bit or half-float colour.
 * Sets their first entries; the parcel's header gets its size. */
bool packer_run(packer *self, layer_piece *pieces, size_t count, void *parcel, plait_error *error);
void packer_free(packer *self);

/* Turns pieces that were packed into references to the parcel, wherever it has been copied to. */
void pieces_point_to_parcel(layer_piece *pieces, size_t count, const void *parcel, uint32_t word_count);

/* Once a parcel is at that offset in the mailbox: points its pieces at where it will arrive, and starts it there. */
bool parcel_fetch(device_link *link, const link_buffers *sent, size_t offset, layer_piece *pieces, size_t count,
                  size_t *bytes, plait_error *error);
