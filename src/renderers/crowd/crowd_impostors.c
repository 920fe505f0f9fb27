/* Sorts a job's impostors by distance, and lists them for each tile of each view. On a GPU this is done while the
 * meshes are being drawn. */
#include "base/clock.h"
#include "renderers/crowd/crowd_device.h"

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

static bool list_sprites(const crowd_frame *frame, plait_error *error)
{
    crowd_device *own = frame->own;
    size_t count = own->flats.count;
    if (!array_resize(&own->order, 2 * count, error) || !array_resize(&own->sprites, count, error))
        return false;
    for (size_t index = 0; index < count; index++)
        own->order.items[index] = (sort_pair){plait_float_bits(own->flats.items[index].distance) >> 7, (uint32_t)index};
    const sort_pair *order = radix_sort(own->order.items, own->order.items + count, count, 3);
    float metre = crowd_metre(frame->job->elements);
    for (size_t index = 0; index < count; index++) {
        if (index + CROWD_PREFETCHED < count) {
            const crowd_flat *ahead = &own->flats.items[order[index + CROWD_PREFETCHED].value];
            __builtin_prefetch(&own->caches[ahead->size].entries[ahead->entry].center);
            __builtin_prefetch(&own->caches[ahead->size].entries[ahead->entry].height);
        }
        own->sprites.items[index] = place_sprite(frame, &own->flats.items[order[index].value], metre);
    }
    return true;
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

/* Appends the view's ends and lists to `bins`. */
static bool bin_sprites(crowd_device *own, crowd_sprite_pass *pass, plait_rect *rects, plait_error *error)
{
    plait_rect around = {0};
    size_t listed = 0;
    for (size_t index = 0; index < own->sprites.count; index++) {
        rects[index] = sprite_rect(&own->sprites.items[index], &pass->lens, pass->target.rect);
        around = rect_union(around, rects[index]);
        listed += rect_area(rect_in_tiles(rects[index], CROWD_TILE));
    }
    pass->tiles = rect_in_tiles(around, CROWD_TILE);
    pass->rects = rects;
    size_t tile_count = rect_area(pass->tiles);
    size_t first = own->bins.count;
    if (listed > UINT32_MAX)
        return fail(error, "the impostors cover too many pixels; raise the quality");
    if (!array_extend(&own->bins, first + tile_count + 1, error) ||
        !array_resize(&own->bins, first + tile_count + listed, error))
        return false;
    uint32_t *ends = own->bins.items + first;
    visit_tiles(rects, own->sprites.count, pass->tiles, ends, NULL);
    for (uint32_t tile = 0, start = 0; tile < tile_count; tile++) {
        uint32_t count = ends[tile];
        ends[tile] = start;
        start += count;
    }
    visit_tiles(rects, own->sprites.count, pass->tiles, ends, ends + tile_count);
    return true;
}

bool crowd_draw_impostors(crowd_frame *frame, mesh_workspace *work, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_job *job = frame->job;
    size_t count = frame->totals.impostors = own->flats.count;
    double start_ms = clock_ms();
    crowd_sprite_pass passes[PLAIT_MAX_VIEWS];
    size_t firsts[PLAIT_MAX_VIEWS];
    plait_lights lights = *job->lights;
    own->bins.count = 0;
    crowd_frame_impostors(own);
    if (count > 0 &&
        !(list_sprites(frame, error) && array_resize(&own->rects, count * (size_t)job->view_count, error) &&
          mesh_upload_environment(work, job->device, &lights, error)))
        return false;
    for (int view = 0; count > 0 && view < job->view_count; view++) {
        passes[view] = (crowd_sprite_pass){.lens = mesh_make_lens(&job->cameras[view], (float[2]){0.0f, 0.0f}),
                                           .lights = lights,
                                           .brightest = own->asset->brightest,
                                           .target = job->targets[view].image};
        firsts[view] = own->bins.count;
        if (!rect_is_empty(passes[view].target.rect) &&
            !bin_sprites(own, &passes[view], own->rects.items + count * (size_t)view, error))
            return false;
    }
    frame->totals.choosing_ms += clock_ms() - start_ms;
    own->loops->mark(own->timer, job->device, CROWD_MARK_IMPOSTORS);
    const crowd_sprite *sprites =
        crowd_upload(job->device, &own->memory.sprites, own->sprites.items, count * sizeof *sprites, error);
    const uint32_t *bins =
        crowd_upload(job->device, &own->memory.bins, own->bins.items, own->bins.count * sizeof *bins, error);
    if (!sprites || !bins || !crowd_build_impostors(frame, error))
        return false;
    for (int view = 0; count > 0 && view < job->view_count; view++) {
        crowd_sprite_pass *pass = &passes[view];
        if (rect_is_empty(pass->tiles))
            continue;
        pass->sprites = sprites;
        pass->tile_ends = bins + firsts[view];
        pass->lists = pass->tile_ends + rect_area(pass->tiles);
        own->loops->draw_sprites(job->device, pass);
    }
    return true;
}
