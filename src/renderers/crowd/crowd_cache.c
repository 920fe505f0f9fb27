/* Impostors are kept by look, pose and direction, in three sizes that share the memory cap. A hand goes round each
 * cache, and takes what has not been wanted lately. */
#include "renderers/crowd/crowd_device.h"

#include <stdatomic.h>
#include <stdlib.h>

#define CAMERA_DISTANCE 100.0f /* half-diagonals of the picture */
#define BAKES_PER_BATCH 2048
#define HEADS_PER_ENTRY 4 /* so that most chains have one link */
#define LEAST_TEXELS_ACROSS 4

static size_t sprite_words(int size)
{
    return sizeof(crowd_picture) / sizeof(uint32_t) + (size_t)crowd_sizes[size].texels * CROWD_TEXEL_WORDS;
}

static int capacity_of(const crowd_asset *asset, int size)
{
    return (int)(crowd_sizes[size].memory_share * (double)asset->settings.impostor_bytes /
                 (double)(sprite_words(size) * sizeof(uint32_t) + sizeof(crowd_entry) + HEADS_PER_ENTRY * sizeof(int)));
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
                               allocate((size_t)capacity * HEADS_PER_ENTRY, sizeof(int), error), capacity,
                               .first_word = words};
        if (!cache->entries || !cache->heads)
            return false;
        words += (size_t)capacity * sprite_words(size);
    }
    own->memory.texels.memory = frame->job->device->allocate(frame->job->device, words * sizeof(uint32_t), error);
    return own->memory.texels.memory != NULL;
}

uint32_t crowd_first_word(const crowd_device *own, int size, int entry)
{
    return (uint32_t)(own->caches[size].first_word + (size_t)entry * sprite_words(size));
}

static int *head_of(const crowd_cache *cache, uint64_t hash)
{
    return &cache->heads[(hash >> 32) * (uint64_t)cache->capacity * HEADS_PER_ENTRY >> 32];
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
static crowd_picture frame_picture(const crowd_asset *asset, const crowd_claim *claim)
{
    const crowd_sprite_key *key = &claim->key;
    const crowd_cylinder *pose = &asset->poses.items[asset->clips.items[key->clip].first_pose + (size_t)key->pose];
    float azimuth = CROWD_TURN * (float)key->azimuth / (float)crowd_sizes[claim->size].directions;
    float elevation = 0.5f * CROWD_TURN * (float)key->elevation / (float)crowd_sizes[claim->size].directions;
    float level = fabsf(cosf(elevation));
    float steep = sinf(elevation);
    crowd_picture picture = {.center = pose->center,
                             .half = {pose->radius, level * pose->half_height + fabsf(steep) * pose->radius,
                                      level * pose->radius + fabsf(steep) * pose->half_height}};
    picture.axes[0] = vector_make(cosf(azimuth), 0.0f, -sinf(azimuth));
    picture.axes[2] = vector_make(level * sinf(azimuth), steep, level * cosf(azimuth));
    picture.axes[1] = vector_cross(picture.axes[0], picture.axes[2]);
    int texels = crowd_sizes[claim->size].texels;
    int most = min_int(texels / LEAST_TEXELS_ACROSS, MESH_BLOCK);
    picture.width = clamp_int((int)sqrtf((float)texels * picture.half.x / picture.half.y), LEAST_TEXELS_ACROSS, most);
    picture.height = min_int(texels / picture.width, most);
    return picture;
}

static int find_entry(const crowd_cache *cache, uint64_t hash)
{
    int entry = *head_of(cache, hash) - 1;
    while (entry != MESH_NONE && cache->entries[entry].hash != hash)
        entry = cache->entries[entry].next - 1;
    return entry;
}

/* In three loops, so that the misses of the CPU's cache overlap. */
void crowd_seek_impostors(const crowd_frame *frame, const crowd_glances *glances, const uint8_t *lanes, int count,
                          crowd_claim *claims)
{
    const crowd_cache *caches = frame->own->caches;
    bool is_open = frame->own->memory.texels.memory != NULL;
    for (int index = 0; index < count; index++) {
        int lane = lanes[index];
        const crowd_sprite_key key = {glances->clip[lane], (uint16_t)glances->pose[lane],
                                      (uint8_t)glances->azimuth[lane], (int8_t)glances->elevation[lane]};
        uint64_t bits;
        memcpy(&bits, &key, sizeof bits);
        claims[index] = (crowd_claim){key, crowd_hash(crowd_outfits(frame->roster)[glances->outfit[lane]].look, bits),
                                      glances->size[lane], MESH_NONE, glances->outfit[lane]};
    }
    for (int index = 0; is_open && index < count; index++) {
        const crowd_cache *cache = &caches[claims[index].size];
        __builtin_prefetch(&cache->entries[max_int(*head_of(cache, claims[index].hash) - 1, 0)], 1);
    }
    for (int index = 0; is_open && index < count; index++)
        if (glances->fade[lanes[index]] > 0.0f)
            claims[index].entry = find_entry(&caches[claims[index].size], claims[index].hash);
}

static void stamp_entry(const crowd_device *own, crowd_entry *entry)
{
    atomic_store_explicit(&entry->stamp, own->job_stamp, memory_order_relaxed);
}

bool crowd_keep_impostor(crowd_device *own, int size, int entry, uint64_t hash)
{
    crowd_entry *entries = own->caches[size].entries;
    bool holds = entry != MESH_NONE && entries[entry].hash == hash && entries[entry].built;
    if (holds)
        stamp_entry(own, &entries[entry]);
    return holds;
}

bool crowd_claim_impostor(crowd_frame *frame, crowd_claim *claim, plait_error *error)
{
    crowd_device *own = frame->own;
    if (!own->memory.texels.memory && !open_caches(frame, error))
        return false;
    crowd_cache *cache = &own->caches[claim->size];
    if (claim->entry == MESH_NONE || cache->entries[claim->entry].hash != claim->hash)
        claim->entry = find_entry(cache, claim->hash);
    if (claim->entry == MESH_NONE && own->budget > 0) {
        claim->entry = evict(cache, own->job_stamp);
        if (claim->entry == MESH_NONE)
            return true;
        own->budget--;
        int *head = head_of(cache, claim->hash);
        cache->entries[claim->entry] = (crowd_entry){claim->hash, .next = *head};
        *head = claim->entry + 1;
    }
    if (claim->entry != MESH_NONE)
        stamp_entry(own, &cache->entries[claim->entry]);
    return true;
}

static crowd_bake bake_for(const crowd_frame *frame, const crowd_claim *claim, const crowd_task *task)
{
    const crowd_device *own = frame->own;
    const crowd_picture picture = frame_picture(own->asset, claim);
    int samples = crowd_sizes[claim->size].samples;
    float distance = CAMERA_DISTANCE * vector_length(picture.half);
    plait_camera camera = {
        .view.near = 0.5f * distance,
        .center = {0.5f * (float)(picture.width * samples), 0.5f * (float)(picture.height * samples)}};
    camera.focal[0] = camera.center[0] * distance / picture.half.x;
    camera.focal[1] = camera.center[1] * distance / picture.half.y;
    vector_store(vector_add_scaled(picture.center, picture.axes[2], distance), camera.view.position);
    for (int axis = 0; axis < 3; axis++)
        vector_store(vector_scale(picture.axes[axis], axis == 2 ? -1.0f : 1.0f), camera.to_camera[axis]);
    return (crowd_bake){
        crowd_draw_of(frame, task),
        mesh_make_lens(&camera, (float[2]){0.0f, 0.0f}),
        picture,
        distance,
        1.0f / own->asset->brightest,
        task->mesh.cluster_count,
        samples,
        (crowd_picture *)((uint32_t *)own->memory.texels.memory + crowd_first_word(own, claim->size, claim->entry))};
}

static bool build_batch(crowd_frame *frame, const crowd_claim *claims, size_t count, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_device *device = frame->job->device;
    if (!array_resize(&own->tasks, count, error) || !array_resize(&own->bakes, count, error))
        return false;
    size_t bytes = crowd_palette_bytes(own);
    for (size_t index = 0; index < count; index++) {
        const crowd_sprite_key *key = &claims[index].key;
        const crowd_clip *clip = &own->asset->clips.items[key->clip];
        crowd_play play = {0};
        crowd_seek(clip, (double)key->pose / clip->pose_count, CROWD_CLIP, &play);
        own->tasks.items[index] =
            crowd_task_for(frame, claims[index].outfit, crowd_sizes[claims[index].size].level, play);
        own->tasks.items[index].whitening = CROWD_WHITE;
        bytes += crowd_mesh_bytes(own->tasks.items[index].mesh);
    }
    if (!scratch_reserve(frame->scratch, device, bytes + 1, error))
        return false;
    char *next = frame->scratch->memory + crowd_palette_bytes(own);
    for (size_t index = 0; index < count; index++) {
        crowd_mesh *mesh = &own->tasks.items[index].mesh;
        mesh->clusters = (mesh_cluster *)next;
        next += crowd_mesh_bytes(*mesh);
        own->bakes.items[index] = bake_for(frame, &claims[index], &own->tasks.items[index]);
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
