/* The CPU does each thing when it is asked, so there is nothing to wait for. */
#include "base/clock.h"
#include "base/memory.h"
#include "device/device.h"

#include <stdlib.h>

#define UNUSED __attribute__((unused))

static bool succeed(const device *self UNUSED, plait_error *error UNUSED)
{
    return true;
}

static void leave(const device *self UNUSED)
{
}

static bool open_lane(const device *self UNUSED, device *lane UNUSED, bool urgent UNUSED, plait_error *error UNUSED)
{
    return true;
}

static void close_device(device *self UNUSED)
{
}

static void *allocate_memory(size_t bytes, plait_error *error)
{
    return allocate_bulk(bytes, 1, error);
}

static bool pin(void *memory UNUSED, size_t bytes UNUSED, plait_error *error UNUSED)
{
    return true;
}

static void unpin(void *memory UNUSED)
{
}

static bool reach_peer(const device *self UNUSED, const device *other UNUSED)
{
    return false;
}

static bool copy(const device *self UNUSED, void *to, const void *from, size_t bytes, plait_error *error UNUSED)
{
    memcpy(to, from, bytes);
    return true;
}

static bool copy_rows(const device *self UNUSED, row_copy rows, plait_error *error UNUSED)
{
    for (size_t row = 0; row < rows.height; row++)
        memcpy((char *)rows.to + row * rows.to_pitch, (const char *)rows.from + row * rows.from_pitch, rows.width);
    return true;
}

static bool fill(const device *self UNUSED, void *memory, int byte, size_t bytes, plait_error *error UNUSED)
{
    memset(memory, byte, bytes);
    return true;
}

static bool set_mark(const device *self UNUSED, device_mark *mark, plait_error *error UNUSED)
{
    mark->time_ms = clock_ms();
    return true;
}

static bool await_mark(const device_mark *mark UNUSED, plait_error *error UNUSED)
{
    return true;
}

static bool follow_mark(const device *self UNUSED, const device_mark *mark UNUSED, plait_error *error UNUSED)
{
    return true;
}

static double between_marks_ms(const device_mark *first, const device_mark *second)
{
    return second->time_ms - first->time_ms;
}

static void forget_mark(device_mark *mark UNUSED)
{
}

const device_backend cpu_backend = {
    .enter = succeed,
    .leave = leave,
    .open_lane = open_lane,
    .close = close_device,
    .allocate = allocate_memory,
    .release = free,
    .allocate_host = allocate_memory,
    .release_host = free,
    .pin = pin,
    .unpin = unpin,
    .reach_peer = reach_peer,
    .copy = copy,
    .copy_rows = copy_rows,
    .fill = fill,
    .finish = succeed,
    .set_mark = set_mark,
    .await_mark = await_mark,
    .follow_mark = follow_mark,
    .between_marks_ms = between_marks_ms,
    .free_mark = forget_mark,
};
