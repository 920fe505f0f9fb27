/* Sorts a job's impostors by distance, and lists them for each tile of each view. On a GPU this is done while the
 * meshes are being drawn. */
#include "base/clock.h"
#include "formats/parallel_try.h"
#include "renderers/crowd/crowd_device.h"

#define SPRITES_PER_TASK 512

typedef struct listing {
    const crowd_frame *frame;
    const sort_pair *order;
    crowd_sprite_pass passes[PLAIT_MAX_VIEWS];
} listing;

static vector3 turn_by_heading(const crowd_place *place, vector3 vector)
{
    return vector_make(place->cosine * vector.x + place->sine * vector.z, vector.y,
                       place->cosine * vector.z - place->sine * vector.x);
}

static crowd_sprite place_sprite(const crowd_frame *frame, const crowd_flat *flat, float metre)
{
    const plait_element *element = frame->job->elements;
    const crowd_entry *entry = &frame->own->caches[flat->size].entries[flat->entry];
    crowd_sprite sprite = {
        .texels = crowd_texels_of(frame->own, flat),
        .tints = frame->tints + (size_t)flat->place.outfit * frame->own->asset->parts.count,
        .center = vector_move(element->to_world,
                              vector_add(flat->place.position, turn_by_heading(&flat->place, entry->center))),
        .scales = {0.5f * metre * (float)entry->width / entry->half.x,
                   0.5f * metre * (float)entry->height / entry->half.y},
        .half_depth = entry->half.z / metre,
        .opacity = flat->opacity,
        .lead = flat->has_mesh ? entry->half.z / metre : 0.0f,
        .width = entry->width,
        .height = entry->height};
    for (int axis = 0; axis < 3; axis++)
        sprite.axes[axis] =
            vector_scale(vector_turn(element->to_world, turn_by_heading(&flat->place, entry->axes[axis])), metre);
    return sprite;
}

/* Around its corners, with the half texel that filtering adds. */
static plait_rect sprite_rect(const crowd_sprite *sprite, const mesh_lens *lens, plait_rect within)
{
    vector3 center = vector_turn(lens->to_screen, vector_subtract(sprite->center, lens->eye));
    vector3 right = vector_scale(vector_turn(lens->to_screen, sprite->axes[0]),
                                 0.5f * (float)(sprite->width + 1) / sprite->scales[0]);
    vector3 down = vector_scale(vector_turn(lens->to_screen, sprite->axes[1]),
                                0.5f * (float)(sprite->height + 1) / sprite->scales[1]);
    float nearest = center.z - fabsf(right.z) - fabsf(down.z);
    if (!(nearest > 0.0f))
        return (plait_rect){0};
    float x = center.x / center.z;
    float y = center.y / center.z;
    float reach_x = (fabsf(right.x - x * right.z) + fabsf(down.x - x * down.z)) / nearest;
    float reach_y = (fabsf(right.y - y * right.z) + fabsf(down.y - y * down.z)) / nearest;
    int edges[4];
    for (int side = 0; side < 4; side++)
        edges[side] = (int)plait_clamp(
            ((side % 2 ? y : x) + (side < 2 ? -1.0f : 1.0f) * (side % 2 ? reach_y : reach_x)) / MESH_SUBPIXELS + 1.0f,
            0.0f, PLAIT_MAX_VIEW_SIZE);
    return rect_intersect(rect_from_edges(edges[0], edges[1], edges[2], edges[3]), within);
}

static void place_sprites(void *context, int task, int thread)
{
    (void)thread;
    const listing *work = context;
    const plait_job *job = work->frame->job;
    crowd_device *own = work->frame->own;
    size_t count = own->flats.count;
    float metre = crowd_metre(job->elements);
    size_t first = (size_t)task * SPRITES_PER_TASK;
    for (size_t index = first; index < first + SPRITES_PER_TASK && index < count; index++) {
        const crowd_sprite sprite = place_sprite(work->frame, &own->flats.items[work->order[index].value], metre);
        own->sprites.items[index] = sprite;
        for (int view = 0; view < job->view_count; view++)
            own->rects.items[(size_t)view * count + index] =
                sprite_rect(&sprite, &work->passes[view].lens, work->passes[view].target.rect);
    }
}

/* Counts each tile's sprites, or with `lists`, puts them in. */
static void visit_tiles(const plait_rect *rects, size_t count, plait_rect tiles, uint32_t *ends, uint32_t *lists)
{
    for (size_t index = 0; index < count; index++) {
        plait_rect touched = rect_in_tiles(rects[index], CROWD_TILE);
        for (int row = touched.y; row < touched.y + touched.height; row++)
            for (int column = touched.x; column < touched.x + touched.width; column++) {
                uint32_t place = ends[(row - tiles.y) * tiles.width + column - tiles.x]++;
                if (lists)
                    lists[place] = (uint32_t)index;
            }
    }
}

/* A view's bins are its tiles' ends, then their lists. */
static bool bin_sprites(void *context, int view, plait_error *error)
{
    listing *work = context;
    crowd_device *own = work->frame->own;
    crowd_sprite_pass *pass = &work->passes[view];
    size_t count = own->sprites.count;
    const plait_rect *rects = pass->rects = own->rects.items + (size_t)view * count;
    plait_rect around = {0};
    for (size_t index = 0; index < count; index++)
        around = rect_union(around, rects[index]);
    pass->tiles = rect_in_tiles(around, CROWD_TILE);
    size_t tile_count = rect_area(pass->tiles);
    own->bins[view].count = 0;
    if (tile_count == 0 || !array_extend(&own->bins[view], tile_count, error))
        return tile_count == 0;
    uint32_t *ends = own->bins[view].items;
    visit_tiles(rects, count, pass->tiles, ends, NULL);
    size_t listed = 0;
    for (size_t tile = 0; tile < tile_count; tile++) {
        uint32_t own_count = ends[tile];
        ends[tile] = (uint32_t)listed;
        listed += own_count;
    }
    if (listed > UINT32_MAX)
        return fail(error, "the impostors cover too many pixels; raise the quality");
    if (!array_resize(&own->bins[view], tile_count + listed, error))
        return false;
    visit_tiles(rects, count, pass->tiles, own->bins[view].items, own->bins[view].items + tile_count);
    return true;
}

static bool list_sprites(listing *work, mesh_workspace *workspace, plait_error *error)
{
    const plait_job *job = work->frame->job;
    crowd_device *own = work->frame->own;
    size_t count = own->flats.count;
    plait_lights lights = *job->lights;
    if (!array_resize(&own->order, 2 * count, error) || !array_resize(&own->sprites, count, error) ||
        !array_resize(&own->rects, count * (size_t)job->view_count, error) ||
        !mesh_upload_environment(workspace, job->device, &lights, error))
        return false;
    for (int view = 0; view < job->view_count; view++)
        work->passes[view] = (crowd_sprite_pass){.lens = mesh_make_lens(&job->cameras[view], (float[2]){0.0f, 0.0f}),
                                                 .lights = lights,
                                                 .brightest = own->asset->brightest,
                                                 .target = job->targets[view].image};
    for (size_t index = 0; index < count; index++)
        own->order.items[index] = (sort_pair){plait_float_bits(own->flats.items[index].distance) >> 7, (uint32_t)index};
    work->order = radix_sort(own->order.items, own->order.items + count, count, 3);
    crowd_frame_impostors(own);
    plait_parallel_for(work->frame->threads, divide_up((int)count, SPRITES_PER_TASK), place_sprites, work);
    return parallel_try(work->frame->threads, job->view_count, bin_sprites, work, error);
}

bool crowd_draw_impostors(crowd_frame *frame, mesh_workspace *workspace, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_device *device = frame->job->device;
    size_t count = frame->totals.impostors = own->flats.count;
    double start_ms = clock_ms();
    listing work = {frame};
    if (count > 0 && !list_sprites(&work, workspace, error))
        return false;
    frame->totals.choosing_ms += clock_ms() - start_ms;
    own->loops->mark(own->timer, device, CROWD_MARK_IMPOSTORS);
    const crowd_sprite *sprites =
        crowd_upload(device, &own->memory.sprites, own->sprites.items, count * sizeof *sprites, error);
    if (!sprites || !crowd_build_impostors(frame, error))
        return false;
    for (int view = 0; view < frame->job->view_count; view++) {
        crowd_sprite_pass *pass = &work.passes[view];
        if (rect_is_empty(pass->tiles))
            continue;
        pass->sprites = sprites;
        pass->tile_ends = crowd_upload(device, &own->memory.bins, own->bins[view].items,
                                       own->bins[view].count * sizeof(uint32_t), error);
        if (!pass->tile_ends)
            return false;
        pass->lists = pass->tile_ends + rect_area(pass->tiles);
        own->loops->draw_sprites(device, pass);
    }
    return true;
}
