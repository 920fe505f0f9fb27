/* A crowd on one device: what it keeps between frames, and the steps of a job.
 *
 *     choosing    on the host: who is seen, at what level or as which impostor, and whose pose is due
 *     posing      a matrix for each joint of those
 *     skinning    their vertices, merged into one mesh that lasts until they are next due
 *     drawing     the mesh rasteriser, with a draw for each avatar
 *     impostors   building those that are new, and drawing all of them over the meshes */
#pragma once

#include "base/radix_sort.h"
#include "renderers/crowd/crowd_loops.h"
#include "renderers/crowd/crowd_roster.h"
#include "renderers/mesh/mesh_frame.h"

#define CROWD_SPRITE_SIZES 3
#define CROWD_SLOT_SIZES 160

/* What a device remembers of one avatar. */
typedef struct crowd_resident {
    size_t slot;        /* of its mesh, in the arena */
    uint64_t signature; /* of that mesh's outfit and level; 0 until it is skinned */
    crowd_play play;
    uint64_t meshed_stamp; /* both are a frame's number, and one */
    uint64_t seen_stamp;
    uint64_t sprite_hash;
    int sprite_entry;
    float opacity;     /* of its impostor */
    uint8_t slot_size; /* 0 if it has none */
    uint8_t sprite_size;
} crowd_resident;

/* For one element, in one set of views. */
typedef struct crowd_layer {
    uint64_t layer;
    ARRAY(crowd_resident) residents; /* the bots, then the others */
    ARRAY(int) holders;              /* of slots */
    mesh_memory arena;
    size_t arena_end;
    ARRAY(size_t) free_slots[CROWD_SLOT_SIZES];
} crowd_layer;

/* An avatar that is seen. */
typedef struct crowd_place {
    vector3 position; /* in the file's axes */
    float cosine;     /* of its heading */
    float sine;
    int outfit;
} crowd_place;

typedef struct crowd_meshed {
    crowd_place place;
    int resident;
    int level;
    float share; /* of its clusters: they leave one by one behind an impostor that has faded in */
    crowd_play play;
} crowd_meshed;

typedef struct crowd_sprite_key {
    uint64_t look;
    int clip;
    int pose;
    int azimuth;
    int elevation;
} crowd_sprite_key;

typedef struct crowd_entry {
    crowd_sprite_key key;
    uint64_t hash;
    uint64_t stamp; /* of the job that last wanted it; 0 while it is empty */
    int next;       /* with the same head, from 1 */
    bool built;
    vector3 center; /* these are in the avatar's axes */
    vector3 axes[3];
    vector3 half;
    int width;
    int height;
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

typedef struct crowd_flat {
    crowd_place place;
    int size;
    int entry;
    float opacity;
    float distance;
    bool has_mesh;
} crowd_flat;

/* What can be worked out about an avatar without changing anything. */
typedef struct crowd_sighting {
    crowd_flat flat; /* whose entry is where the impostor was when the job began */
    uint64_t hash;
    float fade; /* from mesh to impostor; negative if it can't be one */
    bool is_drawn;
    crowd_meshed meshed;
    crowd_sprite_key key;
} crowd_sighting;

/* Cells of bots, or with no height, a row of the roster. */
typedef struct crowd_block {
    plait_rect cells;
    int sighting_count;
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
    ARRAY(crowd_sighting) sightings;
    ARRAY(crowd_meshed) meshed;
    ARRAY(crowd_flat) flats;
    ARRAY(crowd_flat) unbuilt;
    ARRAY(mesh_draw) finishes; /* one for each part, then the same for coarse levels */
    ARRAY(crowd_task) tasks;
    ARRAY(crowd_bake) bakes;
    ARRAY(crowd_sprite) sprites;
    ARRAY(sort_pair) order;
    ARRAY(plait_rect) rects;
    ARRAY(uint32_t) bins[PLAIT_MAX_VIEWS];
    struct {
        mesh_memory rig[8];
        mesh_memory tints;
        mesh_memory finishes;
        mesh_memory tasks;
        mesh_memory palettes;
        mesh_memory baked_meshes;
        mesh_memory bakes;
        mesh_memory texels;
        mesh_memory sprites;
        mesh_memory bins;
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
    const plait_threads *threads; /* for work on the host */
    plait_crowd_totals totals;
} crowd_frame;

/* Where the device can read it until the next call with this memory. The CPU reads the host's. NULL on failure. */
const void *crowd_upload(const plait_device *device, mesh_memory *memory, const void *host, size_t bytes,
                         plait_error *error);

/* The file's units in a metre, which is how avatars' places are given. */
static inline float crowd_metre(const plait_element *element)
{
    return 1.0f / affine_stretch(element->to_world);
}

/* Fills `meshed`, `flats` and `unbuilt`. */
bool crowd_choose(crowd_frame *frame, plait_error *error);

/* Fills `tasks` with the meshes that are due, and `draws` with all. */
bool crowd_list_meshes(crowd_frame *frame, mesh_draws *draws, plait_error *error);
/* Without its place in memory. */
crowd_task crowd_task_for(const crowd_frame *frame, int outfit, int level, crowd_play play);
size_t crowd_mesh_bytes(crowd_mesh mesh);
/* At the avatar's origin. */
mesh_draw crowd_draw_of(const crowd_frame *frame, const crowd_task *task);
/* Poses and skins `tasks`, and marks the time of each unless they are for impostors. */
bool crowd_run_tasks(crowd_frame *frame, bool timed, plait_error *error);

/* Avatars less high than this, in pixels, can be impostors. */
#define CROWD_SPRITE_PIXELS 40.0f
/* Fills the key, the hash, and the flat's size and entry. `sight` leads to the eye, in the avatar's axes. */
void crowd_seek_impostor(const crowd_frame *frame, const crowd_avatar *avatar, vector3 sight, float pixels,
                         crowd_sighting *seen);
/* Keeps that impostor for this job, or makes room for it. The entry is MESH_NONE if the budget or the cache is spent.
 */
bool crowd_claim_impostor(crowd_frame *frame, crowd_sighting *seen, plait_error *error);
/* Whether the cache can't hold one for each of this many avatars. */
bool crowd_cache_may_fill(const crowd_asset *asset, int avatar_count);
uint32_t *crowd_texels_of(const crowd_device *own, const crowd_flat *flat);
/* Gives those that are unbuilt their axes and sizes. */
void crowd_frame_impostors(crowd_device *own);
bool crowd_build_impostors(crowd_frame *frame, plait_error *error);
bool crowd_draw_impostors(crowd_frame *frame, mesh_workspace *work, plait_error *error);
