/* Who is seen, and how. Sizes on the screen come from the whole view and the midpoint of the eyes, and poses from the
 * time alone, so every device chooses alike. Blocks of avatars are sighted in parallel, which settles all but
 * those that need a new place in the cache. These take theirs in order. */
#include "base/thread_pool.h"
#include "renderers/crowd/crowd_bots.h"
#include "renderers/crowd/crowd_device.h"

#define SMOOTH_PIXELS 120.0f /* an avatar n times smaller than this is posed in every nth frame */
#define FRAME_SECONDS (1.0 / 72.0)
#define MOST_HELD_FRAMES 8
#define FADING_FRAMES 12.0f
#define FORGETTING_FRAMES 4
#define LEAST_QUALITY 0.05f
#define MARGIN_PIXELS 2        /* for the samples and the filters around a rectangle */
#define LEAST_SHARED_BLOCKS 32 /* fewer are done before helpers have woken */
#define MOST_HELPERS 8

typedef struct choosing {
    crowd_frame *frame;
    crowd_outlook outlook;
    bool in_order; /* who gets no room in the cache must not depend on what earlier frames left there */
} choosing;

static void add_frustum(crowd_frusta *list, const plait_element *element, const plait_camera *camera, plait_rect rect)
{
    float to_camera[3][4];
    affine_multiply(camera->to_camera, element->to_world, to_camera);
    const int edges[4] = {rect.x - MARGIN_PIXELS, rect.y - MARGIN_PIXELS, rect.x + rect.width + MARGIN_PIXELS,
                          rect.y + rect.height + MARGIN_PIXELS};
    for (int side = 0; side < CROWD_PLANES; side++) {
        int axis = side % 2;
        float across = side == 4 ? 0.0f : side < 2 ? 1.0f : -1.0f;
        float ahead = side == 4 ? 1.0f : across * (camera->center[axis] - (float)edges[side]) / camera->focal[axis];
        vector3 normal =
            vector_add_scaled(vector_scale(vector_load(to_camera[axis]), across), vector_load(to_camera[2]), ahead);
        float scale = 1.0f / vector_length(normal);
        list->planes[list->count][side].normal = vector_scale(normal, scale);
        list->planes[list->count][side].offset = (across * to_camera[axis][3] + ahead * to_camera[2][3]) * scale;
    }
    list->count++;
}

static bool reaches(const crowd_frusta *list, vector3 center, float radius)
{
    int view = 0;
    while (view < list->count && crowd_clearance(list, view, center) < -radius)
        view++;
    return view < list->count;
}

/* The coarsest that serves an avatar this many pixels high. Its error is about a quarter of a pixel on a large avatar,
 * whose face is looked at, and half a pixel on a small one. */
static int level_for(float pixels)
{
    static const float most_pixels[PLAIT_CROWD_LEVELS - 1] = {512.0f, 280.0f, 160.0f, 100.0f, 80.0f, 24.0f, 10.0f};
    int level = 0;
    while (level < COUNT_OF(most_pixels) && pixels <= most_pixels[level])
        level++;
    return level;
}

/* The middle of the stretch that a pose is held for. Each avatar's stretches start at other times, so every frame poses
 * about as many. */
static double held_time(double time, int resident, float pixels)
{
    int frames = (int)plait_min(SMOOTH_PIXELS / pixels, MOST_HELD_FRAMES);
    double offset = crowd_chance(crowd_hash(0, (uint64_t)resident), 0);
    double period = frames * FRAME_SECONDS;
    return frames < 2 ? time : (floor(time / period + offset) + 0.5 - offset) * period;
}

/* In a live frame, an impostor that can't be built yet is stood in for by the one before, and any that follows a mesh
 * takes some frames to fade in. Returns how far that has come. */
static float steady_fade(const choosing *self, crowd_resident *resident, float wanted, crowd_claim *claim)
{
    uint64_t stamp = self->frame->job->frame + 1;
    if (claim->entry == MESH_NONE && resident->opacity > 0.0f &&
        crowd_keep_impostor(self->frame->own, resident->sprite_size, resident->sprite_entry, resident->sprite_hash))
        *claim = (crowd_claim){
            .hash = resident->sprite_hash, .size = resident->sprite_size, .entry = resident->sprite_entry};
    float step = resident->seen_stamp == stamp ? 0.0f : 1.0f / FADING_FRAMES;
    bool followed = resident->seen_stamp > 0 && stamp - resident->seen_stamp <= FORGETTING_FRAMES;
    resident->seen_stamp = stamp;
    resident->opacity = claim->entry == MESH_NONE ? 0.0f
                        : followed ? plait_clamp(wanted, resident->opacity - step, resident->opacity + step)
                                   : wanted;
    resident->sprite_size = claim->size;
    resident->sprite_entry = claim->entry;
    resident->sprite_hash = claim->hash;
    return resident->opacity;
}

/* Once its claim is granted or refused: finishes its flat. Returns the share of its mesh that is left. */
static float settle(const choosing *self, crowd_sighting *seen)
{
    const crowd_frame *frame = self->frame;
    crowd_claim *claim = &seen->claim;
    crowd_flat *flat = &frame->own->flats.items[seen->flat];
    float fade = flat->fade;
    if (fade >= 0.0f && frame->job->live)
        fade = steady_fade(self, &frame->layer->residents.items[seen->resident], fade, claim);
    flat->fade = fade = claim->entry == MESH_NONE || !seen->is_drawn ? 0.0f : fade;
    if (fade > 0.0f)
        flat->first_word = crowd_first_word(frame->own, claim->size, claim->entry);
    else
        frame->own->distances.items[seen->flat] = 0;
    return seen->is_drawn ? plait_min(2.0f - 2.0f * fade, 1.0f) : 0.0f;
}

static crowd_meshed mesh_for(const choosing *self, const crowd_sighting *seen, float share)
{
    const crowd_outlook *outlook = &self->outlook;
    const crowd_asset *asset = outlook->asset;
    int resident = seen->resident;
    int id = resident - asset->settings.bot_count;
    const crowd_avatar avatar =
        id >= 0 ? crowd_avatars(outlook->roster)[id]
                : crowd_bot_at(asset, resident % outlook->side, resident / outlook->side, outlook->side, outlook->time);
    double time = asset->settings.throttles ? held_time(outlook->time, resident, seen->pixels) : outlook->time;
    return (crowd_meshed){self->frame->own->flats.items[seen->flat].place, resident,
                          asset->settings.has_levels ? level_for(seen->pixels) : 0, share,
                          crowd_play_at(asset, &avatar, time)};
}

static int resident_in(const crowd_outlook *outlook, plait_rect cells, int lane)
{
    return cells.height == 0 ? outlook->asset->settings.bot_count + cells.x + lane
                             : (cells.y + lane / CROWD_BLOCK_SIDE) * outlook->side + cells.x + lane % CROWD_BLOCK_SIDE;
}

static void sight_block(void *context, int index, int thread)
{
    (void)thread;
    const choosing *self = context;
    const crowd_frame *frame = self->frame;
    crowd_device *own = frame->own;
    crowd_block block = own->blocks.items[index];
    crowd_glances glances;
    if (!SIMD_PICK(crowd_glance, frame->job->device->simd)(&self->outlook, block.cells, &glances))
        return;
    uint8_t lanes[CROWD_BLOCK];
    for (int lane = 0; lane < CROWD_BLOCK; lane++) {
        lanes[block.flat_count] = (uint8_t)lane;
        block.flat_count += glances.outfit[lane] != MESH_NONE;
        if (frame->job->live && glances.outfit[lane] != MESH_NONE)
            __builtin_prefetch(&frame->layer->residents.items[resident_in(&self->outlook, block.cells, lane)], 1);
    }
    crowd_claim claims[CROWD_BLOCK];
    crowd_seek_impostors(frame, &glances, lanes, block.flat_count, claims);
    int first = index * CROWD_BLOCK;
    for (int next = 0; next < block.flat_count; next++) {
        int lane = lanes[next];
        const crowd_claim *claim = &claims[next];
        const vector3 position = {glances.position[0][lane], glances.position[1][lane], glances.position[2][lane]};
        own->flats.items[first + next] = (crowd_flat){
            {position, glances.cosine[lane], glances.sine[lane], claim->outfit}, .fade = glances.fade[lane]};
        own->distances.items[first + next] =
            plait_float_bits(glances.distance[lane]) >> (31 - 8 * CROWD_DISTANCE_BYTES);
        crowd_sighting seen = {*claim, resident_in(&self->outlook, block.cells, lane), first + next,
                               glances.pixels[lane], glances.is_drawn[lane]};
        /* In a still, what the cache holds must not change the order of the meshes either, which breaks ties. */
        bool waits = self->in_order || (!frame->job->live && glances.fade[lane] < 1.0f);
        if (glances.fade[lane] > 0.0f && (waits || !crowd_keep_impostor(own, claim->size, claim->entry, claim->hash))) {
            own->sightings.items[first + block.sighting_count++] = seen;
            continue;
        }
        float share = settle(self, &seen);
        if (share > 0.0f)
            own->blocks_meshed.items[first + block.meshed_count++] = mesh_for(self, &seen, share);
    }
    own->blocks.items[index] = block;
}

static bool grant_claim(const choosing *self, crowd_sighting *seen, plait_error *error)
{
    crowd_device *own = self->frame->own;
    if (!crowd_claim_impostor(self->frame, &seen->claim, error))
        return false;
    float share = settle(self, seen);
    if (share > 0.0f && !array_push(&own->meshed, mesh_for(self, seen, share), error))
        return false;
    if (own->flats.items[seen->flat].fade == 0.0f)
        return true;
    crowd_entry *entry = &own->caches[seen->claim.size].entries[seen->claim.entry];
    if (!entry->built && !array_push(&own->unbuilt, seen->claim, error))
        return false;
    entry->built = true;
    return true;
}

static bool collect_block(const choosing *self, size_t index, plait_error *error)
{
    crowd_device *own = self->frame->own;
    const crowd_block *block = &own->blocks.items[index];
    uint32_t first = (uint32_t)index * CROWD_BLOCK;
    if (!array_append(&own->meshed, own->blocks_meshed.items + first, (size_t)block->meshed_count, error) ||
        !array_reserve(&own->order, own->order.count + CROWD_BLOCK, error))
        return false;
    for (int next = 0; next < block->sighting_count; next++)
        if (!grant_claim(self, own->sightings.items + first + next, error))
            return false;
    for (uint32_t flat = first; flat < first + (uint32_t)block->flat_count; flat++) {
        own->order.items[own->order.count] = (sort_pair){own->distances.items[flat], flat};
        own->order.count += own->distances.items[flat] != 0;
    }
    return true;
}

/* Halves the cells until they are out of sight or few, so bots that are not seen cost next to nothing. */
static bool list_bots(const choosing *self, plait_rect cells, plait_error *error)
{
    const crowd_outlook *outlook = &self->outlook;
    const crowd_asset *asset = outlook->asset;
    vector3 middle = {crowd_bot_cell(asset, (float)cells.x + 0.5f * (float)(cells.width - 1), outlook->side), 0.0f,
                      crowd_bot_cell(asset, (float)cells.y + 0.5f * (float)(cells.height - 1), outlook->side)};
    float reach = (0.5f * hypotf((float)cells.width, (float)cells.height) + CROWD_BOT_RANGE) * asset->settings.spacing;
    if (!reaches(&outlook->considered, vector_add_scaled(asset->reach.center, middle, outlook->metre),
                 reach * outlook->metre + outlook->radius))
        return true;
    if (max_int(cells.width, cells.height) <= CROWD_BLOCK_SIDE)
        return array_push(&self->frame->own->blocks, (crowd_block){cells}, error);
    plait_rect first = cells;
    plait_rect second = cells;
    if (cells.width > cells.height) {
        first.width = CROWD_BLOCK_SIDE * divide_up(cells.width, 2 * CROWD_BLOCK_SIDE);
        second.x += first.width;
        second.width -= first.width;
    } else {
        first.height = CROWD_BLOCK_SIDE * divide_up(cells.height, 2 * CROWD_BLOCK_SIDE);
        second.y += first.height;
        second.height -= first.height;
    }
    return list_bots(self, first, error) && list_bots(self, second, error);
}

static bool sight_all(choosing *self, plait_error *error)
{
    crowd_device *own = self->frame->own;
    const plait_device *device = self->frame->job->device;
    int added = self->frame->roster->avatar_count;
    own->blocks.count = 0;
    if (!list_bots(self, (plait_rect){0, 0, self->outlook.side, self->outlook.side}, error))
        return false;
    for (int first = 0; first < added; first += CROWD_BLOCK)
        if (!array_push(&own->blocks, ((crowd_block){{first, 0, min_int(added - first, CROWD_BLOCK)}}), error))
            return false;
    bool shares = device->kind != PLAIT_DEVICE_CPU && own->blocks.count >= LEAST_SHARED_BLOCKS;
    if (shares && !own->helpers)
        own->helpers = thread_pool_create(clamp_int(core_count() / 2, 1, MOST_HELPERS), error);
    size_t room = own->blocks.count * CROWD_BLOCK;
    if ((shares && !own->helpers) || !array_resize(&own->sightings, room, error) ||
        !array_resize(&own->blocks_meshed, room, error) || !array_resize(&own->flats, room, error) ||
        !array_resize(&own->distances, room, error))
        return false;
    plait_parallel_for(shares ? own->helpers : device->threads, (int)own->blocks.count, sight_block, self);
    return true;
}

/* An impostor can't be stretched along one axis. */
static bool is_evenly_scaled(const plait_element *element)
{
    float stretch = affine_stretch(element->to_world);
    return fabsf(affine_determinant(element->to_world)) > 0.99f * stretch * stretch * stretch;
}

bool crowd_choose(crowd_frame *frame, plait_error *error)
{
    const plait_job *job = frame->job;
    const plait_element *element = job->elements;
    const crowd_asset *asset = frame->own->asset;
    int count = asset->settings.bot_count + frame->roster->avatar_count;
    choosing self = {frame,
                     {asset, frame->roster, job->time, .crop = element->crop,
                      .viewer = vector_move(element->to_object, vector_load(job->viewer)),
                      .metre = crowd_metre(element), .radius = hypotf(asset->reach.radius, asset->reach.half_height),
                      .side = crowd_bot_side(asset),
                      .flattens = asset->settings.has_impostors && is_evenly_scaled(element)}};
    crowd_outlook *outlook = &self.outlook;
    float focal = 0.0f;
    for (int view = 0; view < job->view_count; view++) {
        const plait_camera *camera = &job->cameras[view];
        focal = plait_max(plait_max(camera->focal[0], camera->focal[1]), focal);
        add_frustum(&outlook->considered, element, camera, (plait_rect){0, 0, camera->view.width, camera->view.height});
        if (!rect_is_empty(job->targets[view].image.rect))
            add_frustum(&outlook->drawn, element, camera, job->targets[view].image.rect);
    }
    self.in_order = !job->live && outlook->flattens && crowd_cache_may_fill(asset, count);
    if (!self.in_order)
        outlook->considered = outlook->drawn;
    outlook->pixels_at_unit_distance = focal * asset->height * plait_max(job->quality, LEAST_QUALITY) *
                                       affine_stretch(element->to_object) * affine_stretch(element->to_world);
    crowd_device *own = frame->own;
    own->meshed.count = own->order.count = own->unbuilt.count = 0;
    bool done = array_extend(&frame->layer->residents, (size_t)count, error) && sight_all(&self, error);
    for (size_t block = 0; done && block < own->blocks.count; block++)
        done = collect_block(&self, block, error);
    return done;
}
