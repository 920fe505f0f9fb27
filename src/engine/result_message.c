#include "engine/result_message.h"

/* In place of an offset, for a piece that was drawn into the composited picture. */
#define IN_FRAME SIZE_MAX

static void pass_time(message *both, double *time_ms, const result_frame *frame)
{
    double since_ms = *time_ms - frame->start_ms;
    PASS(both, since_ms);
    if (both->reading)
        *time_ms = frame->start_ms + fmin(fmax(since_ms, 0.0), 1e12);
}

static void pass_failure(message *both, assignment *work)
{
    PASS_FLAG(both, work->device_failed);
    PASS_FLAG(both, work->cancelled);
    PASS(both, work->failed_layer);
}

static void pass_times(message *both, assignment *work, const result_frame *frame)
{
    PASS_FLAG(both, work->cold);
    for (layer_job *done = work->tasks.items; done < work->tasks.items + work->tasks.count; done++) {
        PASS_FLAG(both, done->cold);
        pass_time(both, &done->start_ms, frame);
        pass_time(both, &done->end_ms, frame);
    }
    PASS_ARRAY(both, &work->shipments);
    for (shipment *sent = work->shipments.items; sent < work->shipments.items + work->shipments.count; sent++) {
        pass_time(both, &sent->pack_start_ms, frame);
        pass_time(both, &sent->pack_end_ms, frame);
        both->broken |= sent->first_task > sent->end_task || sent->end_task > work->tasks.count;
        both->broken |= sent->end_piece > sent->first_piece &&
                        (sent->mailbox_offset > frame->bytes || sent->bytes > frame->bytes - sent->mailbox_offset);
    }
    pass_time(both, &work->merge_ms[0], frame);
    pass_time(both, &work->merge_ms[1], frame);
    message_pass(both, work->reports.memory, assignment_report_bytes(work));
}

void result_write(message *answer, assignment *work, result_frame frame)
{
    message_begin_outcome(answer, work->failed ? &work->error : NULL);
    pass_failure(answer, work);
    if (work->failed)
        return;
    pass_times(answer, work, &frame);
    PASS_ARRAY(answer, &work->pieces);
    for (const layer_piece *piece = work->pieces.items; piece < work->pieces.items + work->pieces.count; piece++) {
        size_t offset = (size_t)((const char *)(piece->parcel ? piece->parcel : piece->image.color) - frame.memory);
        if (!piece->parcel && piece->image.color == work->frame[piece->place.view].color)
            offset = IN_FRAME;
        PASS(answer, offset);
    }
}

static bool has_layer(const assignment *work, int layer)
{
    for (size_t index = 0; index < work->tasks.count; index++)
        if (work->tasks.items[index].layer == layer)
            return true;
    return false;
}

bool piece_is_sound(const view_sets *views, const layer_piece *piece, bool is_packed)
{
    if ((unsigned)piece->view_set >= SET_COUNT || piece->order < 0)
        return false;
    const frame_setup *setup = &views->setups[piece->view_set];
    return (unsigned)piece->place.view < (unsigned)setup->view_count && piece->image.format == setup->format &&
           rect_is_inside(piece->place.rect, view_extent(&setup->cameras[piece->place.view])) &&
           (!is_packed || piece->first_entry <= piece->parcel_words / (sizeof(tile_entry) / 4));
}

/* A renderer that is about to crash may first have written anywhere in its process. */
static bool place_piece(const assignment *work, layer_piece *piece, size_t offset, const result_frame *frame)
{
    if (!piece_is_sound(&work->views, piece, piece->parcel != NULL) ||
        (work->tasks.items[0].source->is_isolated && !has_layer(work, piece->order / 2)))
        return false;
    const frame_setup *setup = &work->views.setups[piece->view_set];
    plait_rect extent = view_extent(&setup->cameras[piece->place.view]);
    if (offset == IN_FRAME) {
        piece->image = work->frame[piece->place.view];
        return !piece->parcel && work->tasks.items[0].into_frame;
    }
    if (offset > frame->bytes || offset % 256 != 0)
        return false;
    if (piece->parcel) {
        pieces_point_to_parcel(piece, 1, frame->memory + offset, piece->parcel_words);
        return frame->memory && piece->parcel_words <= (frame->bytes - offset) / 4;
    }
    if (!rect_is_inside(piece->image.rect, extent) || !rect_is_inside(piece->place.rect, piece->image.rect))
        return false;
    piece->image = image_at(frame->memory + offset, piece->image.rect, setup->format);
    return image_bytes(piece->image.rect, setup->format) <= frame->bytes - offset;
}

bool result_read(message *answer, worker *runner, result_frame frame, plait_error *error)
{
    assignment *work = runner->work;
    bool done = message_read_outcome(answer, error);
    pass_failure(answer, work);
    work->failed_layer = has_layer(work, work->failed_layer) ? work->failed_layer : -1;
    work->reports.owner = runner->device;
    work->reports.on_host = true;
    if (!done || !buffer_reserve(&work->reports, assignment_report_bytes(work), error))
        return false;
    pass_times(answer, work, &frame);
    PASS_ARRAY(answer, &work->pieces);
    for (layer_piece *piece = work->pieces.items; piece < work->pieces.items + work->pieces.count; piece++) {
        size_t offset;
        PASS(answer, offset);
        answer->broken = answer->broken || !place_piece(work, piece, offset, &frame);
    }
    return message_check(answer, error);
}
