/* A sender composites the tiles whose layers it all holds, and drops what its own opaque samples hide.
 *
 * A live frame may later need one layer alone, if its renderer hangs or fails. So the sender keeps the layers as they
 * were drawn, and they cross the link only then. One in another process keeps nothing. */
#include "engine/engine.h"

bool engine_may_merge_layers(const plait_engine *engine)
{
    for (size_t index = 0; engine->setup.live && index < engine->layers.count; index++) {
        const scene_layer *layer = engine->scene->layers.items[index];
        if (engine->layers.items[index].shown && (layer->is_isolated || !layer->renderer->is_built_in))
            return false;
    }
    return true;
}

bool flight_prepare_thinning(plait_engine *engine, flight *next, plait_error *error)
{
    const frame_layout *layout = &engine->layouts[SET_FULL];
    if (engine->tuning & PLAIT_NEVER_THIN || next->views.governed != 1u << SET_FULL || layout->shown_count < 2)
        return true;
    engine->layer_counts.count = 0;
    for (size_t index = 0; index < next->crew.count; index++) {
        assignment *work = crew_work(next, index);
        bool has_two_layers = work->cut_depths.count > 0;
        for (size_t task = 1; task < work->tasks.count; task++)
            has_two_layers |= work->tasks.items[task].layer != work->tasks.items[0].layer;
        bool is_apart = next->crew.items[index]->remote || work->owners.count > 0;
        if (!work->packs || !has_two_layers || (is_apart && !engine_may_merge_layers(engine)))
            continue;
        work->keeps_layers = engine->setup.live && !is_apart;
        next->is_merged |= is_apart;
        if ((!engine->layer_counts.count && !count_layers(layout, &engine->setup, &engine->layer_counts, error)) ||
            !array_append(&work->layer_counts, engine->layer_counts.items, engine->layer_counts.count, error))
            return false;
    }
    return true;
}

static bool keep_layers(assignment *work, const device *sender, const shipment *next, plait_error *error)
{
    work->unthinned.owner = work->images.owner;
    return buffer_reserve(&work->unthinned, work->images.bytes, error) &&
           array_append(&work->unthinned_pieces, &work->pieces.items[next->first_piece],
                        next->end_piece - next->first_piece, error) &&
           sender->backend->copy(sender, work->unthinned.memory + next->image_offset,
                                 work->images.memory + next->image_offset, next->bytes, error);
}

bool worker_thin(worker *self, const device *sender, const shipment *next, plait_error *error)
{
    assignment *work = self->work;
    const frame_setup *setup = &work->views.setups[SET_FULL];
    size_t count = next->end_piece - next->first_piece;
    if (!work->layer_counts.count)
        return true;
    if (work->keeps_layers && !keep_layers(work, sender, next, error))
        return false;
    plait_image extents[PLAIT_MAX_VIEWS];
    for (int view = 0; view < setup->view_count; view++)
        extents[view] = (plait_image){.format = setup->format, .rect = view_extent(&setup->cameras[view])};
    composite_desc desc = {&work->pieces.items[next->first_piece], count, extents, setup->view_count,
                           .layer_counts = work->layer_counts.items};
    self->thinner.device = sender;
    return count < 2 || compositor_run(&self->thinner, &desc, error);
}

/* On a lane of its own, because the sender's may be waiting for the renderer that is stuck. */
static bool fetch_unthinned(const plait_engine *engine, const worker *runner, assignment *work)
{
    link_buffers *buffers = &work->separated;
    size_t bytes = assignment_image_bytes(work);
    device *lane = device_open_lane(runner->device, 1, true, NULL);
    bool done = lane && link_reserve(&runner->link, buffers, bytes, NULL) &&
                device_copy_now(lane, buffers->mailbox.memory, work->unthinned.memory, bytes, NULL) &&
                (!buffers->arrival.memory ||
                 device_copy_now(engine->display, buffers->arrival.memory, buffers->mailbox.memory, bytes, NULL));
    device_close(lane);
    return done;
}

bool flight_separate_layers(const plait_engine *engine, flight *landed, plait_error *error)
{
    landed->pieces.count = 0;
    for (size_t index = 0; index < landed->crew.count; index++) {
        const worker *runner = landed->crew.items[index];
        assignment *work = crew_work(landed, index);
        /* If the sender has died since, its thinned layers are the best there is. */
        if (work->unthinned_pieces.count > 0 && fetch_unthinned(engine, runner, work))
            for (size_t member = 0; member < work->pieces.count; member++) {
                layer_piece piece = work->unthinned_pieces.items[member];
                size_t offset = (size_t)((const char *)piece.image.color - work->images.memory);
                piece.image = image_at(link_arrival(&work->separated) + offset, piece.image.rect, piece.image.format);
                work->pieces.items[member] = piece;
            }
        work->unthinned_pieces.count = 0;
        if (!array_append(&landed->pieces, work->pieces.items, work->pieces.count, error))
            return false;
    }
    return true;
}
