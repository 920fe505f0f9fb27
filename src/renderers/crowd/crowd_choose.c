/* Who is seen, and how. Sizes on the screen come from the whole view and the midpoint of the eyes, and poses from the
 * time alone, so every device chooses alike. Blocks of avatars are sighted in parallel, and then take their places in
 * the cache in order. */
#include "base/thread_pool.h"
#include "renderers/crowd/crowd_bots.h"
#include "renderers/crowd/crowd_device.h"

#define SMOOTH_PIXELS 120.0f /* an avatar n times smaller than this is posed in every nth frame */
#define FRAME_SECONDS (1.0 / 72.0)
#define MOST_HELD_FRAMES 8
#define FADING_SHARE 0.12f /* of CROWD_SPRITE_PIXELS, over which an impostor fades in */
#define FADING_FRAMES 12.0f
#define FORGETTING_FRAMES 4
#define LEAST_QUALITY 0.05f
#define MARGIN_PIXELS 20 /* for the history and the filters around a rectangle */
#define BLOCK_SIDE 8
#define BLOCK_AVATARS (BLOCK_SIDE * BLOCK_SIDE)
#define LEAST_SHARED_BLOCKS 32 /* fewer are done before helpers have woken */
#define MOST_HELPERS 8
#define PREFETCHED 8 /* avatars ahead, whose entries in the cache are fetched */
#define PLANES 5

/* In the file's axes. */
typedef struct frusta {
    int count;
    struct {
        vector3 normal;
        float offset;
    } planes[PLAIT_MAX_VIEWS][PLANES];
} frusta;

typedef struct choosing {
    crowd_frame *frame;
    const crowd_asset *asset;
    frusta drawn;
    frusta considered; /* whole views, if the order in which the cache fills could show */
    vector3 viewer;
    float metre;
    float radius;
    float pixels_at_unit_distance;
    int side; /* of the bots' square */
    bool flattens;
} choosing;

static void add_frustum(frusta *list, const plait_element *element, const plait_camera *camera, plait_rect rect)
{
    float to_camera[3][4];
    affine_multiply(camera->to_camera, element->to_world, to_camera);
    const int edges[4] = {rect.x - MARGIN_PIXELS, rect.y - MARGIN_PIXELS, rect.x + rect.width + MARGIN_PIXELS,
                          rect.y + rect.height + MARGIN_PIXELS};
    for (int side = 0; side < PLANES; side++) {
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

static bool reaches(const frusta *list, vector3 center, float radius)
{
    for (int view = 0; view < list->count; view++) {
        int side = 0;
        while (side < PLANES &&
               vector_dot(list->planes[view][side].normal, center) + list->planes[view][side].offset >= -radius)
            side++;
        if (side == PLANES)
            return true;
    }
    return false;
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
static float steady_fade(const choosing *self, crowd_resident *resident, float wanted, crowd_flat *flat)
{
    crowd_device *own = self->frame->own;
    uint64_t stamp = self->frame->job->frame + 1;
    if (flat->entry == MESH_NONE && resident->opacity > 0.0f &&
        own->caches[resident->sprite_size].entries[resident->sprite_entry].hash == resident->sprite_hash) {
        flat->size = resident->sprite_size;
        flat->entry = resident->sprite_entry;
        own->caches[flat->size].entries[flat->entry].stamp = own->job_stamp;
    }
    float step = resident->seen_stamp == stamp ? 0.0f : 1.0f / FADING_FRAMES;
    bool followed = resident->seen_stamp > 0 && stamp - resident->seen_stamp <= FORGETTING_FRAMES;
    resident->seen_stamp = stamp;
    resident->opacity = flat->entry == MESH_NONE ? 0.0f
                        : followed ? plait_clamp(wanted, resident->opacity - step, resident->opacity + step)
                                   : wanted;
    if (flat->entry != MESH_NONE) {
        resident->sprite_size = (uint8_t)flat->size;
        resident->sprite_entry = flat->entry;
        resident->sprite_hash = own->caches[flat->size].entries[flat->entry].hash;
    }
    return resident->opacity;
}

/* -1 if the crop removes all of it, 1 if none, and 0 otherwise. */
static int crop_side(const choosing *self, vector3 center)
{
    const plait_box *crop = &self->frame->job->elements->crop;
    const float place[3] = {center.x, center.y, center.z};
    float least = INFINITY;
    for (int axis = 0; axis < 3; axis++)
        least = plait_min(plait_min(place[axis] - crop->min[axis], crop->max[axis] - place[axis]), least);
    return least < -self->radius ? -1 : least > self->radius;
}

static bool add_flat(crowd_device *own, crowd_flat flat, plait_error *error)
{
    crowd_entry *entry = &own->caches[flat.size].entries[flat.entry];
    if (!entry->built && !array_push(&own->unbuilt, flat, error))
        return false;
    entry->built = true;
    return array_push(&own->flats, flat, error);
}

/* False if it is out of sight. */
static bool sight_avatar(const choosing *self, int resident, const crowd_avatar *avatar, crowd_sighting *seen)
{
    const crowd_asset *asset = self->asset;
    double time = self->frame->job->time;
    vector3 position = vector_scale(avatar->position, self->metre);
    vector3 center = vector_add(position, asset->reach.center);
    if (avatar->outfit == MESH_NONE || !reaches(&self->considered, center, self->radius) || crop_side(self, center) < 0)
        return false;
    vector3 sight = vector_subtract(self->viewer, center);
    const crowd_place place = {position, cosf(avatar->heading), sinf(avatar->heading), avatar->outfit};
    float distance = vector_length(sight);
    float pixels = self->pixels_at_unit_distance / plait_max(distance - 0.5f * asset->height, 1e-3f * asset->height);
    *seen = (crowd_sighting){
        .meshed = {place, resident, asset->settings.has_levels ? level_for(pixels) : 0, 1.0f,
                   crowd_play_at(asset, avatar, asset->settings.throttles ? held_time(time, resident, pixels) : time)},
        .flat = {place, .entry = MESH_NONE, .distance = distance},
        .fade = self->flattens && distance > 4.0f * self->radius && crop_side(self, center) > 0 ? 0.0f : -1.0f,
        .is_drawn = reaches(&self->drawn, center, self->radius)};
    if (seen->fade == 0.0f && pixels < CROWD_SPRITE_PIXELS && crowd_emote_weight(asset, avatar, time) == 0.0f) {
        seen->fade = plait_min((1.0f - pixels / CROWD_SPRITE_PIXELS) / FADING_SHARE, 1.0f);
        sight = vector_make(place.cosine * sight.x - place.sine * sight.z, sight.y,
                            place.sine * sight.x + place.cosine * sight.z);
        crowd_seek_impostor(self->frame, avatar, sight, pixels, seen);
    }
    return true;
}

static void sight_block(void *context, int index, int thread)
{
    (void)thread;
    const choosing *self = context;
    const crowd_frame *frame = self->frame;
    crowd_block *block = &frame->own->blocks.items[index];
    crowd_sighting *sightings = frame->own->sightings.items + (size_t)index * BLOCK_AVATARS;
    const plait_rect cells = block->cells;
    int bot_count = self->asset->settings.bot_count;
    int count = 0;
    for (int id = cells.x; cells.height == 0 && id < cells.x + cells.width; id++)
        count += sight_avatar(self, bot_count + id, &crowd_avatars(frame->roster)[id], &sightings[count]);
    for (int row = cells.y; row < cells.y + cells.height; row++)
        for (int column = cells.x; column < cells.x + cells.width && row * self->side + column < bot_count; column++) {
            const crowd_avatar bot = crowd_bot_at(self->asset, column, row, self->side, frame->job->time);
            count += sight_avatar(self, row * self->side + column, &bot, &sightings[count]);
        }
    block->sighting_count = count;
}

/* The impostor comes in over the first half of a fade, and the mesh leaves over the second. */
static bool take_sighting(const choosing *self, crowd_sighting *seen, plait_error *error)
{
    crowd_frame *frame = self->frame;
    if (seen->fade > 0.0f && !crowd_claim_impostor(frame, seen, error))
        return false;
    if (seen->fade >= 0.0f && frame->job->live)
        seen->fade = steady_fade(self, &frame->layer->residents.items[seen->meshed.resident], seen->fade, &seen->flat);
    float fade = seen->flat.entry == MESH_NONE ? 0.0f : seen->fade;
    seen->flat.opacity = plait_min(2.0f * fade, 1.0f);
    seen->flat.has_mesh = fade < 1.0f;
    seen->meshed.share = plait_min(2.0f - 2.0f * fade, 1.0f);
    return !seen->is_drawn || ((fade == 0.0f || add_flat(frame->own, seen->flat, error)) &&
                               (fade == 1.0f || array_push(&frame->own->meshed, seen->meshed, error)));
}

/* Halves the cells until they are out of sight or few, so bots that are not seen cost next to nothing. */
static bool list_bots(const choosing *self, plait_rect cells, plait_error *error)
{
    const crowd_asset *asset = self->asset;
    vector3 middle = {crowd_bot_cell(asset, (float)cells.x + 0.5f * (float)(cells.width - 1), self->side), 0.0f,
                      crowd_bot_cell(asset, (float)cells.y + 0.5f * (float)(cells.height - 1), self->side)};
    float reach = (0.5f * hypotf((float)cells.width, (float)cells.height) + CROWD_BOT_RANGE) * asset->settings.spacing;
    if (!reaches(&self->considered, vector_add_scaled(asset->reach.center, middle, self->metre),
                 reach * self->metre + self->radius))
        return true;
    if (max_int(cells.width, cells.height) <= BLOCK_SIDE)
        return array_push(&self->frame->own->blocks, (crowd_block){cells}, error);
    plait_rect first = cells;
    plait_rect second = cells;
    if (cells.width > cells.height) {
        first.width = BLOCK_SIDE * divide_up(cells.width, 2 * BLOCK_SIDE);
        second.x += first.width;
        second.width -= first.width;
    } else {
        first.height = BLOCK_SIDE * divide_up(cells.height, 2 * BLOCK_SIDE);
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
    if (!list_bots(self, (plait_rect){0, 0, self->side, self->side}, error))
        return false;
    for (int first = 0; first < added; first += BLOCK_AVATARS)
        if (!array_push(&own->blocks, ((crowd_block){{first, 0, min_int(added - first, BLOCK_AVATARS)}}), error))
            return false;
    bool shares = device->kind != PLAIT_DEVICE_CPU && own->blocks.count >= LEAST_SHARED_BLOCKS;
    if (shares && !own->helpers)
        own->helpers = thread_pool_create(clamp_int(core_count() / 2, 1, MOST_HELPERS), error);
    if ((shares && !own->helpers) || !array_resize(&own->sightings, own->blocks.count * BLOCK_AVATARS, error))
        return false;
    self->frame->threads = shares ? own->helpers : device->threads;
    plait_parallel_for(self->frame->threads, (int)own->blocks.count, sight_block, self);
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
                     asset,
                     .viewer = vector_move(element->to_object, vector_load(job->viewer)),
                     .metre = crowd_metre(element),
                     .radius = hypotf(asset->reach.radius, asset->reach.half_height),
                     .side = crowd_bot_side(asset),
                     .flattens = asset->settings.has_impostors && is_evenly_scaled(element)};
    float focal = 0.0f;
    for (int view = 0; view < job->view_count; view++) {
        const plait_camera *camera = &job->cameras[view];
        focal = plait_max(plait_max(camera->focal[0], camera->focal[1]), focal);
        add_frustum(&self.considered, element, camera, (plait_rect){0, 0, camera->view.width, camera->view.height});
        if (!rect_is_empty(job->targets[view].image.rect))
            add_frustum(&self.drawn, element, camera, job->targets[view].image.rect);
    }
    if (job->live || !self.flattens || !crowd_cache_may_fill(asset, count))
        self.considered = self.drawn;
    self.pixels_at_unit_distance = focal * asset->height * plait_max(job->quality, LEAST_QUALITY) *
                                   affine_stretch(element->to_object) * affine_stretch(element->to_world);
    frame->own->meshed.count = frame->own->flats.count = frame->own->unbuilt.count = 0;
    crowd_device *own = frame->own;
    if (!array_extend(&frame->layer->residents, (size_t)count, error) || !sight_all(&self, error))
        return false;
    for (size_t block = 0; block < own->blocks.count; block++) {
        crowd_sighting *next = own->sightings.items + block * BLOCK_AVATARS;
        for (int left = own->blocks.items[block].sighting_count; left > 0; left--, next++) {
            if (left > PREFETCHED && next[PREFETCHED].flat.entry != MESH_NONE)
                __builtin_prefetch(&own->caches[next[PREFETCHED].flat.size].entries[next[PREFETCHED].flat.entry].stamp);
            if (!take_sighting(&self, next, error))
                return false;
        }
    }
    return true;
}
