/* Sorts a job's impostors by distance, and has the device build and draw them. On a GPU the sort is done while the
 * meshes are being drawn. */
#include "base/clock.h"
#include "renderers/crowd/crowd_device.h"

#define PREFETCHED 16

static bool sort_flats(crowd_device *own, plait_error *error)
{
    size_t count = own->order.count;
    if (!array_reserve(&own->order, 2 * count, error) || !array_resize(&own->sorted_flats, count, error))
        return false;
    const sort_pair *order = radix_sort(own->order.items, own->order.items + count, count, CROWD_DISTANCE_BYTES);
    for (size_t index = 0; index < count; index++) {
        if (index + PREFETCHED < count)
            __builtin_prefetch(&own->flats.items[order[index + PREFETCHED].value]);
        own->sorted_flats.items[index] = own->flats.items[order[index].value];
    }
    return true;
}

static bool draw_view(const crowd_frame *frame, int view, crowd_sprite_pass pass, plait_error *error)
{
    const plait_job *job = frame->job;
    pass.lens = mesh_make_lens(&job->cameras[view], (float[2]){0.0f, 0.0f});
    pass.target = job->targets[view].image;
    pass.tiles = rect_in_tiles(pass.target.rect, CROWD_TILE);
    size_t count = (size_t)pass.count;
    size_t words = (size_t)(pass.tiles.width + pass.tiles.height) * (size_t)pass.mask_pitch;
    if (!scratch_reserve(frame->scratch, job->device,
                         words * sizeof *pass.masks + count * (sizeof *pass.rects + sizeof *pass.sprites) +
                             (size_t)pass.tiles.height * sizeof *pass.ranges,
                         error))
        return false;
    pass.masks = (uint32_t *)frame->scratch->memory;
    pass.rects = (plait_rect *)(pass.masks + words);
    pass.sprites = (crowd_sprite *)(pass.rects + count);
    pass.ranges = (int(*)[2])(pass.sprites + count);
    frame->own->loops->draw_sprites(job->device, &pass);
    return true;
}

bool crowd_draw_impostors(crowd_frame *frame, mesh_workspace *workspace, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_job *job = frame->job;
    size_t count = frame->totals.impostors = own->order.count;
    double start_ms = clock_ms();
    if (count > 0 && !sort_flats(own, error))
        return false;
    frame->totals.choosing_ms += clock_ms() - start_ms;
    own->loops->mark(own->timer, job->device, CROWD_MARK_IMPOSTORS);
    if (count == 0)
        return true;
    if (!crowd_build_impostors(frame, error))
        return false;
    crowd_sprite_pass pass = {
        .flats =
            crowd_upload(job->device, &own->memory.flats, own->sorted_flats.items, count * sizeof(crowd_flat), error),
        .count = (int)count,
        .cached_words = (const uint32_t *)own->memory.texels.memory,
        .tints = frame->tints,
        .part_count = own->rig.part_count,
        .metre = crowd_metre(job->elements),
        .mask_pitch = CROWD_MASK_GROUP * divide_up((int)count, CROWD_MASK_GROUP * CROWD_MASK_BITS),
        .lights = *job->lights,
        .brightest = own->asset->brightest};
    memcpy(pass.to_world, job->elements->to_world, sizeof pass.to_world);
    bool done = pass.flats && mesh_upload_environment(workspace, job->device, &pass.lights, error);
    for (int view = 0; done && view < job->view_count; view++)
        done = rect_is_empty(job->targets[view].image.rect) || draw_view(frame, view, pass, error);
    return done;
}
