/* Impostors are kept by look, pose and direction, in three sizes that share the memory cap. A smaller one has fewer
 * poses and directions, so more avatars share it. A hand goes round each cache, and takes what has not been wanted
 * lately. */
#include "renderers/crowd/crowd_device.h"

#include <stdlib.h>

#define TURN 6.2831853f
#define CAMERA_DISTANCE 100.0f /* half-diagonals of the picture */
#define BAKES_PER_BATCH 1024
#define LEAST_TEXELS_ACROSS 4

static const struct {
    int texels;
    int samples; /* along a texel's side */
    int directions;
    int pose_stride;
    int level; /* of the mesh that it is made from */
    double memory_share;
} sizes[CROWD_SPRITE_SIZES] = {
    {CROWD_MOST_SAMPLES / 4, 2, 20, 2, 5, 0.62}, {256, 2, 12, 3, 5, 0.3}, {64, 3, 8, 6, 6, 0.08}};

static size_t sprite_words(int size)
{
    return (size_t)sizes[size].texels * CROWD_TEXEL_WORDS;
}

static int capacity_of(const crowd_asset *asset, int size)
{
    return (int)(sizes[size].memory_share * (double)asset->settings.impostor_bytes /
                 (double)(sprite_words(size) * sizeof(uint32_t) + sizeof(crowd_entry) + sizeof(int)));
}

bool crowd_cache_may_fill(const crowd_asset *asset, int avatar_count)
{
    return avatar_count > capacity_of(asset, 0);
}

/* Only when the first impostor is wanted. */
static bool open_caches(crowd_frame *frame, plait_error *error)
{
    crowd_device *own = frame->own;
    size_t words = 0;
    for (int size = 0; size < CROWD_SPRITE_SIZES; size++) {
        crowd_cache *cache = &own->caches[size];
        int capacity = capacity_of(own->asset, size);
        free(cache->entries);
        free(cache->heads);
        *cache = (crowd_cache){allocate((size_t)capacity, sizeof(crowd_entry), error),
                               allocate((size_t)capacity, sizeof(int), error), capacity, .first_word = words};
        if (!cache->entries || !cache->heads)
            return false;
        words += (size_t)capacity * sprite_words(size);
    }
    own->memory.texels.bytes = frame->job->device->allocate(frame->job->device, words * sizeof(uint32_t), error);
    return own->memory.texels.bytes != NULL;
}

uint32_t *crowd_texels_of(const crowd_device *own, const crowd_flat *flat)
{
    return (uint32_t *)own->memory.texels.bytes + own->caches[flat->size].first_word +
           (size_t)flat->entry * sprite_words(flat->size);
}

static int *head_of(const crowd_cache *cache, uint64_t hash)
{
    return &cache->heads[(hash >> 32) * (uint64_t)cache->capacity >> 32];
}

/* With each round that it makes in a job, the hand spares less: in the last, only what this job wants. */
static int evict(crowd_cache *cache, uint64_t stamp)
{
    static const uint64_t least_ages[] = {16, 2, 1}; /* in jobs */
    for (; cache->steps < COUNT_OF(least_ages) * cache->capacity; cache->steps++) {
        int index = cache->hand;
        crowd_entry *entry = &cache->entries[index];
        cache->hand = index + 1 == cache->capacity ? 0 : index + 1;
        if (entry->stamp == 0)
            return index;
        if (stamp - entry->stamp < least_ages[cache->steps / cache->capacity])
            continue;
        int *link = head_of(cache, entry->hash);
        while (*link != index + 1)
            link = &cache->entries[*link - 1].next;
        *link = entry->next;
        return index;
    }
    return MESH_NONE;
}

/* Fits the picture around the pose, with texels that are about square. */
static void frame_picture(const crowd_asset *asset, int size, crowd_entry *entry)
{
    const crowd_cylinder *pose =
        &asset->poses.items[asset->clips.items[entry->key.clip].first_pose + (size_t)entry->key.pose];
    float azimuth = TURN * (float)entry->key.azimuth / (float)sizes[size].directions;
    float elevation = 0.5f * TURN * (float)entry->key.elevation / (float)sizes[size].directions;
    float level = fabsf(cosf(elevation));
    float steep = sinf(elevation);
    entry->center = pose->center;
    entry->axes[0] = vector_make(cosf(azimuth), 0.0f, -sinf(azimuth));
    entry->axes[2] = vector_make(level * sinf(azimuth), steep, level * cosf(azimuth));
    entry->axes[1] = vector_cross(entry->axes[0], entry->axes[2]);
    entry->half = vector_make(pose->radius, level * pose->half_height + fabsf(steep) * pose->radius,
                              level * pose->radius + fabsf(steep) * pose->half_height);
    int texels = sizes[size].texels;
    int most = min_int(texels / LEAST_TEXELS_ACROSS, MESH_BLOCK);
    entry->width = clamp_int((int)sqrtf((float)texels * entry->half.x / entry->half.y), LEAST_TEXELS_ACROSS, most);
    entry->height = min_int(texels / entry->width, most);
}

static crowd_sprite_key key_for(const crowd_frame *frame, const crowd_avatar *avatar, vector3 sight, int size)
{
    const crowd_asset *asset = frame->own->asset;
    double time = frame->job->time;
    const crowd_track *track =
        &avatar->tracks[crowd_earlier_weight(avatar, time) > 0.5f ? CROWD_EARLIER_CLIP : CROWD_CLIP];
    int poses = asset->clips.items[track->clip].pose_count / sizes[size].pose_stride;
    int directions = sizes[size].directions;
    float steps = (float)directions / TURN;
    return (crowd_sprite_key){
        crowd_outfits(frame->roster)[avatar->outfit].look, track->clip,
        (int)(crowd_track_share(asset, track, time) * poses + 0.5) % poses * sizes[size].pose_stride,
        (int)(atan2f(sight.x, sight.z) * steps + (float)directions + 0.5f) % directions,
        (int)lrintf(2.0f * steps * asinf(plait_clamp(sight.y / vector_length(sight), -1.0f, 1.0f)))};
}

static int find_entry(const crowd_cache *cache, uint64_t hash)
{
    int entry = *head_of(cache, hash) - 1;
    while (entry != MESH_NONE && cache->entries[entry].hash != hash)
        entry = cache->entries[entry].next - 1;
    return entry;
}

void crowd_seek_impostor(const crowd_frame *frame, const crowd_avatar *avatar, vector3 sight, float pixels,
                         crowd_sighting *seen)
{
    int size = seen->flat.size = (pixels < CROWD_SPRITE_PIXELS / 2.0f) + (pixels < CROWD_SPRITE_PIXELS / 4.0f);
    const crowd_sprite_key key = seen->key = key_for(frame, avatar, sight, size);
    seen->hash = crowd_hash(key.look, (uint64_t)key.clip << 32 | (uint64_t)key.pose << 16 | (uint64_t)key.azimuth << 8 |
                                          (uint8_t)key.elevation);
    if (frame->own->memory.texels.bytes)
        seen->flat.entry = find_entry(&frame->own->caches[size], seen->hash);
}

bool crowd_claim_impostor(crowd_frame *frame, crowd_sighting *seen, plait_error *error)
{
    crowd_device *own = frame->own;
    crowd_flat *flat = &seen->flat;
    if (!own->memory.texels.bytes && !open_caches(frame, error))
        return false;
    crowd_cache *cache = &own->caches[flat->size];
    if (flat->entry == MESH_NONE || cache->entries[flat->entry].hash != seen->hash)
        flat->entry = find_entry(cache, seen->hash);
    if (flat->entry == MESH_NONE && own->budget > 0) {
        flat->entry = evict(cache, own->job_stamp);
        if (flat->entry == MESH_NONE)
            return true;
        own->budget--;
        int *head = head_of(cache, seen->hash);
        cache->entries[flat->entry] = (crowd_entry){seen->key, seen->hash, .next = *head};
        *head = flat->entry + 1;
    }
    if (flat->entry != MESH_NONE)
        cache->entries[flat->entry].stamp = own->job_stamp;
    return true;
}

void crowd_frame_impostors(crowd_device *own)
{
    for (size_t index = 0; index < own->unbuilt.count; index++) {
        const crowd_flat *flat = &own->unbuilt.items[index];
        frame_picture(own->asset, flat->size, &own->caches[flat->size].entries[flat->entry]);
    }
}

static crowd_bake bake_for(const crowd_frame *frame, const crowd_flat *flat, const crowd_task *task)
{
    const crowd_entry *entry = &frame->own->caches[flat->size].entries[flat->entry];
    int samples = sizes[flat->size].samples;
    float distance = CAMERA_DISTANCE * vector_length(entry->half);
    plait_camera camera = {.view.near = 0.5f * distance,
                           .center = {0.5f * (float)(entry->width * samples), 0.5f * (float)(entry->height * samples)}};
    camera.focal[0] = camera.center[0] * distance / entry->half.x;
    camera.focal[1] = camera.center[1] * distance / entry->half.y;
    vector_store(vector_add_scaled(entry->center, entry->axes[2], distance), camera.view.position);
    for (int axis = 0; axis < 3; axis++)
        vector_store(vector_scale(entry->axes[axis], axis == 2 ? -1.0f : 1.0f), camera.to_camera[axis]);
    return (crowd_bake){crowd_draw_of(frame, task),
                        mesh_make_lens(&camera, (float[2]){0.0f, 0.0f}),
                        {entry->axes[0], entry->axes[1], entry->axes[2]},
                        distance,
                        entry->half.z,
                        1.0f / frame->own->asset->brightest,
                        task->mesh.cluster_count,
                        entry->width,
                        entry->height,
                        samples,
                        crowd_texels_of(frame->own, flat)};
}

static bool build_batch(crowd_frame *frame, const crowd_flat *flats, size_t count, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_device *device = frame->job->device;
    if (!array_resize(&own->tasks, count, error) || !array_resize(&own->bakes, count, error))
        return false;
    size_t bytes = 0;
    for (size_t index = 0; index < count; index++) {
        const crowd_sprite_key *key = &own->caches[flats[index].size].entries[flats[index].entry].key;
        const crowd_clip *clip = &own->asset->clips.items[key->clip];
        crowd_play play = {0};
        crowd_seek(clip, (double)key->pose / clip->pose_count, CROWD_CLIP, &play);
        own->tasks.items[index] =
            crowd_task_for(frame, flats[index].place.outfit, sizes[flats[index].size].level, play);
        own->tasks.items[index].whitening = CROWD_WHITE;
        bytes += crowd_mesh_bytes(own->tasks.items[index].mesh);
    }
    if (!mesh_memory_reserve(&own->memory.baked_meshes, device, bytes + 1, error))
        return false;
    char *next = own->memory.baked_meshes.bytes;
    for (size_t index = 0; index < count; index++) {
        crowd_mesh *mesh = &own->tasks.items[index].mesh;
        mesh->clusters = (mesh_cluster *)next;
        next += crowd_mesh_bytes(*mesh);
        own->bakes.items[index] = bake_for(frame, &flats[index], &own->tasks.items[index]);
    }
    const crowd_bake *bakes = crowd_upload(device, &own->memory.bakes, own->bakes.items, count * sizeof *bakes, error);
    if (!bakes || !crowd_run_tasks(frame, false, error))
        return false;
    own->loops->bake(device, bakes, (int)count);
    return true;
}

bool crowd_build_impostors(crowd_frame *frame, plait_error *error)
{
    size_t count = frame->totals.built = frame->own->unbuilt.count;
    for (size_t first = 0; first < count; first += BAKES_PER_BATCH)
        if (!build_batch(frame, frame->own->unbuilt.items + first,
                         count - first < BAKES_PER_BATCH ? count - first : BAKES_PER_BATCH, error))
            return false;
    return true;
}
