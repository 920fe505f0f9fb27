/* The path from a device to the display device.
 *
 * The sender writes a mailbox: the display's own memory between peers, and host memory otherwise. Where the display is
 * a GPU and the mailbox is on the host, its copy engine then fetches from there. */
#pragma once

#include "device/device.h"

typedef enum link_kind {
    LINK_NONE, /* the two share their memory */
    LINK_PEER,
    LINK_HOST,
} link_kind;

/* A bus of a given speed that all links share, kept as the time at which it is next free. */
typedef struct modelled_bus {
    double bytes_per_ms;
    _Atomic double free_ms;
} modelled_bus;

typedef struct device_link {
    link_kind kind;
    device *sender;   /* a lane of the sending device, so that sending overlaps rendering */
    device *receiver; /* a lane of the display device */
    double bytes_per_ms;
    modelled_bus *bus; /* NULL unless its speed is modelled */
    double arrival_ms; /* of what was last put on that bus */
} device_link;

typedef struct link_buffers {
    device_buffer mailbox;
    device_buffer arrival; /* unused if the display reads the mailbox itself */
} link_buffers;

/* Sends a test pattern, and falls back from a peer link that damages it. `bus` may be NULL. */
bool link_open(device_link *link, const device *from, const device *display, modelled_bus *bus,
               const plait_notes *notes, plait_error *error);
void link_close(device_link *link);
const char *link_name(const device_link *link);

bool link_reserve(const device_link *link, link_buffers *buffers, size_t bytes, plait_error *error);
void link_release(link_buffers *buffers);

/* Where the display finds what was written at the mailbox's start. */
const char *link_arrival(const link_buffers *buffers);
/* Starts bringing in a part of the mailbox that is complete. */
bool link_fetch(device_link *link, const link_buffers *buffers, size_t offset, size_t bytes, plait_error *error);
/* The same for rows that go straight to their place in the display's memory. */
bool link_fetch_rows(device_link *link, row_copy rows, plait_error *error);
bool link_finish(const device_link *link, plait_error *error);
