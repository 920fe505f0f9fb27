#include "serve/server.h"

#include "base/clock.h"
#include "engine/assignment_check.h"
#include "engine/result_message.h"

void server_draw(server *self, message *request, assignment *work, message *answer)
{
    result_frame frame = {clock_ms()};
    work->failed = !assignment_read(&self->reader, request, work, &work->error) ||
                   !assignment_check(work, self->runner, &work->error);
    if (!work->failed) {
        worker_start(self->runner, work);
        worker_wait(self->runner, INFINITY);
    }
    const device_buffer *memory = worker_sends(self->runner) ? &work->sent.mailbox : &work->images;
    frame.memory = memory->memory;
    frame.bytes = memory->bytes;
    result_write(answer, work, frame);
}

void server_refuse(assignment *work, const plait_error *why, message *answer)
{
    work->failed = work->device_failed = true;
    work->failed_layer = -1;
    work->error = *why;
    result_write(answer, work, (result_frame){0});
}

void server_free(server *self)
{
    if (self->runner)
        worker_destroy(self->runner);
    assignment_reader_free(&self->reader);
}
