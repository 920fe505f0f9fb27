/* A crowd on one device: what it keeps between frames, and the steps of a job.
 *
 *     choosing    on the host: who is seen, at what level or as which impostor, and whose pose is due
 *     posing      a matrix for each joint of those
 *     skinning    their vertices, merged into one mesh that lasts until they are next due
 *     drawing     the mesh rasteriser, with a draw for each avatar
 *     impostors   building those that are new, and placing and drawing all of them over the meshes */
#pragma once

#include "base/radix_sort.h"
#include "renderers/crowd/crowd_loops.h"
#include "renderers/crowd/crowd_sight.h"
#include "renderers/mesh/mesh_frame.h"

#define CROWD_SLOT_SIZES 320
#define CROWD_DISTANCE_BYTES 3 /* of a float's bits, that impostors are sorted by */

/* What a device remembers of one avatar. */
typedef struct crowd_resident {
    uint64_t sprite_hash;
    uint64_t seen_stamp; /* a frame's number, and one */
    int sprite_entry;
    int sprite_size;
    float opacity; /* of its impostor */
    int slot;      /* from 1; 0 if it has none */
} crowd_resident;

/* Where an avatar's skinned mesh is kept. */
typedef struct crowd_slot {
    size_t offset;      /* in the arena */
    uint64_t signature; /* of that mesh's outfit and level; 0 until it is skinned */
    uint64_t stamp;     /* of the frame that last drew it */
    crowd_play play;
    int resident;
    int size;
} crowd_slot;

/* For one element, in one set of views. */
typedef struct crowd_layer {
    uint64_t layer;
    ARRAY(crowd_resident) residents; /* the bots, then the others */
    ARRAY(crowd_slot) slots;
    device_scratch arena;
    size_t arena_end;
    ARRAY(size_t) free_offsets[CROWD_SLOT_SIZES];
} crowd_layer;

typedef struct crowd_meshed {
    crowd_place place;
    int resident;
    int level;
    float share; /* of its clusters: they leave one by one behind an impostor that has faded in */
    crowd_play play;
} crowd_meshed;

/* With a look, which impostor of a size. */
typedef struct crowd_sprite_key {
    int clip;
    uint16_t pose;
    uint8_t azimuth;
    int8_t elevation;
} crowd_sprite_key;

typedef struct crowd_entry {
    uint64_t hash;
    _Atomic uint64_t stamp; /* of the job that last wanted it; 0 while it is empty */
    int next;               /* with the same head, from 1 */
    bool built;
} crowd_entry;

/* Impostors of one size. */
typedef struct crowd_cache {
    crowd_entry *entries;
    int *heads; /* from 1 */
    int capacity;
    int hand;
    int steps; /* that the hand has taken in this job */
    size_t first_word;
} crowd_cache;

/* The impostor that an avatar wants. */
typedef struct crowd_claim {
    crowd_sprite_key key;
    uint64_t hash;
    int size;
    int entry; /* or MESH_NONE */
    int outfit;
} crowd_claim;

/* An avatar whose flat is filled in, and that may need more. */
typedef struct crowd_sighting {
    crowd_claim claim;
    int resident;
    int flat; /* among the job's */
    float pixels;
    bool is_drawn;
} crowd_sighting;

/* Cells of bots, or with no height, a row of the roster. */
typedef struct crowd_block {
    plait_rect cells;
    int flat_count;
    int sighting_count; /* that wait for a place in the cache */
    int meshed_count;
} crowd_block;

/* The attachment. */
typedef struct crowd_device {
    const crowd_asset *asset;
    const crowd_loops *loops;
    void *timer;
    mesh_arrays *pool;
    crowd_rig rig;
    ARRAY(crowd_layer) layers;
    crowd_cache caches[CROWD_SPRITE_SIZES];
    uint64_t job_stamp;
    int budget; /* impostors that may still be built in this frame */
    uint64_t budget_stamp;

    plait_threads *helpers; /* on the host, for a GPU's large crowds */

    /* A job's lists. */
    ARRAY(crowd_block) blocks;
    ARRAY(crowd_sighting) sightings; /* these four have a stretch for each block */
    ARRAY(crowd_meshed) blocks_meshed;
    ARRAY(crowd_flat) flats;
    ARRAY(uint32_t) distances; /* of the flats, as keys; 0 for one that is not drawn */
    ARRAY(crowd_meshed) meshed;
    ARRAY(crowd_claim) unbuilt;
    ARRAY(mesh_draw) finishes; /* one for each part, then the same for coarse levels */
    ARRAY(crowd_task) tasks;
    ARRAY(crowd_bake) bakes;
    ARRAY(sort_pair) order; /* of the flats that are drawn */
    ARRAY(crowd_flat) sorted_flats;
    struct {
        device_scratch rig[8];
        device_scratch tints;
        device_scratch finishes;
        device_scratch tasks;
        device_scratch bakes;
        device_scratch texels;
        device_scratch flats;
    } memory;
} crowd_device;

/* One job. */
typedef struct crowd_frame {
    crowd_device *own;
    crowd_layer *layer;
    const plait_job *job;
    const crowd_roster *roster;
    const uint32_t *tints; /* these two are in the device's memory */
    const mesh_draw *finishes;
    device_scratch *scratch; /* the rasteriser's images, which are idle before and after it */
    plait_crowd_totals totals;
} crowd_frame;

/* Where the device can read it until the next call with this copy. The CPU reads the host's. NULL on failure. */
const void *crowd_upload(const plait_device *device, device_scratch *copy, const void *host, size_t bytes,
                         plait_error *error);

/* The file's units in a metre, which is how avatars' places are given. */
static inline float crowd_metre(const plait_element *element)
{
    return 1.0f / affine_stretch(element->to_world);
}

/* Fills `meshed`, `flats`, `order` and `unbuilt`. */
bool crowd_choose(crowd_frame *frame, plait_error *error);

/* Fills `tasks` with the meshes that are due, and `draws` with all. */
bool crowd_list_meshes(crowd_frame *frame, mesh_draws *draws, plait_error *error);
/* Without its place in memory. */
crowd_task crowd_task_for(const crowd_frame *frame, int outfit, int level, crowd_play play);
size_t crowd_mesh_bytes(crowd_mesh mesh);
/* In the avatar's axes. */
mesh_draw crowd_draw_of(const crowd_frame *frame, const crowd_task *task);
/* Of the scratch that posing `tasks` takes, from its start. */
size_t crowd_palette_bytes(const crowd_device *own);
/* Poses and skins `tasks`, and marks the time of each unless they are for impostors. */
bool crowd_run_tasks(crowd_frame *frame, bool timed, plait_error *error);

/* For each of these lanes that wants an impostor, where it is. Changes nothing. */
void crowd_seek_impostors(const crowd_frame *frame, const crowd_glances *glances, const uint8_t *lanes, int count,
                          crowd_claim *claims);
/* Keeps the entry for this job, if it holds that impostor, built. Any thread may call it while none claims. */
bool crowd_keep_impostor(crowd_device *own, int size, int entry, uint64_t hash);
/* Keeps that impostor for this job, or makes room for it. The entry is MESH_NONE if the budget or the cache is spent.
 */
bool crowd_claim_impostor(crowd_frame *frame, crowd_claim *claim, plait_error *error);
/* Whether the cache can't hold one for each of this many avatars. */
bool crowd_cache_may_fill(const crowd_asset *asset, int avatar_count);
uint32_t crowd_first_word(const crowd_device *own, int size, int entry);
bool crowd_build_impostors(crowd_frame *frame, plait_error *error);
bool crowd_draw_impostors(crowd_frame *frame, mesh_workspace *work, plait_error *error);
