#include "device/link.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    PATTERN_BYTES = 4 << 20
};

static bool needs_fetch(const device_link *link)
{
    return link->kind == LINK_HOST && !device_is_cpu(link->receiver);
}

bool link_reserve(const device_link *link, link_buffers *buffers, size_t bytes, plait_error *error)
{
    buffers->mailbox.on_host = link->kind == LINK_HOST;
    /* It takes a GPU to pin memory. */
    buffers->mailbox.owner = device_is_cpu(link->receiver) ? link->sender : link->receiver;
    buffers->arrival.owner = link->receiver;
    return buffer_reserve(&buffers->mailbox, bytes, error) &&
           (!needs_fetch(link) || buffer_reserve(&buffers->arrival, bytes, error));
}

void link_release(link_buffers *buffers)
{
    buffer_release(&buffers->mailbox);
    buffer_release(&buffers->arrival);
}

const char *link_arrival(const link_buffers *buffers)
{
    return buffers->arrival.memory ? buffers->arrival.memory : buffers->mailbox.memory;
}

static double take_turn(modelled_bus *bus, size_t bytes)
{
    double free_ms = bus->free_ms;
    double end_ms;
    do
        end_ms = fmax(free_ms, clock_ms()) + (double)bytes / bus->bytes_per_ms;
    while (!atomic_compare_exchange_weak(&bus->free_ms, &free_ms, end_ms));
    return end_ms;
}

static bool fetch(device_link *link, row_copy rows, bool copies, plait_error *error)
{
    const device *receiver = link->receiver;
    if (link->bus)
        link->arrival_ms = take_turn(link->bus, rows.width * rows.height);
    if (!copies || rows.width == 0)
        return true;
    if (!receiver->backend->enter(receiver, error))
        return false;
    bool done = receiver->backend->copy_rows(receiver, rows, error);
    receiver->backend->leave(receiver);
    return done;
}

bool link_fetch(device_link *link, const link_buffers *buffers, size_t offset, size_t bytes, plait_error *error)
{
    row_copy rows = {(char *)link_arrival(buffers) + offset, bytes, buffers->mailbox.memory + offset, bytes, bytes, 1};
    return fetch(link, rows, needs_fetch(link), error);
}

bool link_fetch_rows(device_link *link, row_copy rows, plait_error *error)
{
    return fetch(link, rows, true, error);
}

bool link_finish(const device_link *link, plait_error *error)
{
    const device *receiver = link->receiver;
    sleep_until_ms(link->arrival_ms);
    if (!receiver->backend->enter(receiver, error))
        return false;
    bool done = receiver->backend->finish(receiver, error);
    receiver->backend->leave(receiver);
    return done;
}

/* Twice, with different words: the second trip is timed warm, and can't pass on what the first left behind. */
static bool send_pattern(device_link *link, plait_error *error)
{
    uint32_t *sent = allocate_bulk(2, PATTERN_BYTES, error);
    if (!sent)
        return false;
    uint32_t *received = sent + PATTERN_BYTES / sizeof *sent;
    device_buffer source = {.owner = link->sender};
    link_buffers buffers = {0};
    bool done = buffer_reserve(&source, PATTERN_BYTES, error) && link_reserve(link, &buffers, PATTERN_BYTES, error);
    for (uint32_t trip = 1; done && trip <= 2; trip++) {
        for (uint32_t word = 0; word < PATTERN_BYTES / sizeof *sent; word++)
            sent[word] = (word + trip) * 2654435761u;
        done = device_copy_now(link->sender, source.memory, sent, PATTERN_BYTES, error);
        double start_ms = clock_ms();
        done = done && device_copy_now(link->sender, buffers.mailbox.memory, source.memory, PATTERN_BYTES, error);
        /* The CPU draws straight into the mailbox, so only the fetch counts. */
        if (device_is_cpu(link->sender))
            start_ms = clock_ms();
        done = done && link_fetch(link, &buffers, 0, PATTERN_BYTES, error) && link_finish(link, error);
        /* Two hops were timed one after the other, but each has the bus to itself in its own direction. */
        int hops = needs_fetch(link) && !device_is_cpu(link->sender) ? 2 : 1;
        link->bytes_per_ms = hops * (double)PATTERN_BYTES / (clock_ms() - start_ms);
        done = done && device_copy_now(link->receiver, received, link_arrival(&buffers), PATTERN_BYTES, error);
        if (done && memcmp(sent, received, PATTERN_BYTES) != 0)
            done = fail(error, "a test pattern arrived damaged");
    }
    link_release(&buffers);
    buffer_release(&source);
    free(sent);
    return done;
}

static bool is_peer(const device *from, const device *display)
{
    if (!from->backend->enter(from, NULL))
        return false;
    bool reached = from->backend->reach_peer(from, display);
    from->backend->leave(from);
    return reached;
}

static bool find_path(device_link *link, const device *from, const device *display, const plait_notes *notes,
                      plait_error *error)
{
    if (is_peer(from, display)) {
        plait_error why;
        link->kind = LINK_PEER;
        if (send_pattern(link, &why))
            return true;
        note(notes, "peer copies from %s to %s don't work (%s), so its layers go through host memory", from->name,
             display->name, why.message);
    }
    link->kind = LINK_HOST;
    return send_pattern(link, error) || fail_in(error, "copying from %s to %s", from->name, display->name);
}

bool link_open(device_link *link, const device *from, const device *display, modelled_bus *bus,
               const plait_notes *notes, plait_error *error)
{
    *link = (device_link){.kind = LINK_NONE};
    link->sender = device_open_lane(from, 1, true, error);
    link->receiver = link->sender ? device_open_lane(display, 1, true, error) : NULL;
    if (!link->receiver)
        return false;
    bool both_cpus = device_is_cpu(from) && device_is_cpu(display);
    if (from == display || (both_cpus && !bus))
        return true;
    link->kind = LINK_HOST;
    if (!both_cpus && !find_path(link, from, display, notes, error))
        return false;
    link->bus = bus;
    if (bus && (both_cpus || bus->bytes_per_ms < link->bytes_per_ms))
        link->bytes_per_ms = bus->bytes_per_ms;
    return true;
}

void link_close(device_link *link)
{
    device_close(link->sender);
    device_close(link->receiver);
    *link = (device_link){0};
}

const char *link_name(const device_link *link)
{
    static const char *const names[] = {"none", "peer", "host"};
    return link->bus ? "modelled" : names[link->kind];
}
