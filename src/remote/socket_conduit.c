/* Each message is its length and then its bytes. */
#include "remote/socket_conduit.h"

#include "base/clock.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>

/* A process that stops in the middle of a message is not coming back. */
#define STALL_MS 2000
#define MOST_BYTES ((size_t)4 << 30)

static bool is_ready(int descriptor, short events, int wait_ms)
{
    struct pollfd wanted = {descriptor, events};
    int count;
    while ((count = poll(&wanted, 1, wait_ms)) < 0 && errno == EINTR) {
    }
    return count != 0;
}

static bool transfer(int descriptor, bool sending, void *bytes, size_t count, int flags, plait_error *error)
{
    for (size_t done = 0; done < count;) {
        char *rest = (char *)bytes + done;
        ssize_t moved = sending ? send(descriptor, rest, count - done, flags | MSG_DONTWAIT | MSG_NOSIGNAL)
                                : recv(descriptor, rest, count - done, MSG_DONTWAIT);
        if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
            return fail(error, "its process has closed the connection");
        if (moved < 0 && !is_ready(descriptor, sending ? POLLOUT : POLLIN, STALL_MS))
            return fail(error, "its process has stopped");
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

static bool send_message(conduit *public, message *sent, plait_error *error)
{
    int descriptor = ((socket_conduit *)public)->descriptor;
    return transfer(descriptor, true, &sent->bytes.count, sizeof sent->bytes.count, MSG_MORE, error) &&
           transfer(descriptor, true, sent->bytes.items, sent->bytes.count, 0, error);
}

static receipt receive_message(conduit *public, message *arrived, double deadline_ms, plait_error *error)
{
    const socket_conduit *self = (socket_conduit *)public;
    double spin_end_ms = clock_ms() + self->spin_ms;
    for (int wait_ms = 0; !is_ready(self->descriptor, POLLIN, wait_ms); sched_yield()) {
        double now_ms = clock_ms();
        if (now_ms >= deadline_ms)
            return NOT_YET;
        wait_ms = now_ms < spin_end_ms ? 0 : (int)ceil(fmin(deadline_ms - now_ms, 1e6));
    }
    size_t count = 0;
    return transfer(self->descriptor, false, &count, sizeof count, 0, error) &&
                   (count <= MOST_BYTES || fail(error, "a message arrived damaged")) &&
                   array_resize(&arrived->bytes, count, error) &&
                   transfer(self->descriptor, false, arrived->bytes.items, count, 0, error)
               ? RECEIVED
               : LOST;
}

socket_conduit socket_conduit_on(int descriptor)
{
    return (socket_conduit){{send_message, receive_message}, descriptor};
}
