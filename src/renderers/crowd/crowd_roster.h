/* Who is in a crowd, and what they wear and play. A roster is plain bytes, because it is an element's state, which
 * frames in flight copy: the header, the outfits, the avatars and the outfits' tints. */
#pragma once

#include "renderers/crowd/crowd_asset.h"

#define CROWD_FADE_SECONDS 0.3f
#define CROWD_EMOTE_FADE_SECONDS 0.2f
#define CROWD_TURN 6.2831853f

typedef struct crowd_track {
    int clip; /* or MESH_NONE */
    float speed;
    double phase; /* seconds into the clip at `start` */
    double start;
} crowd_track;

typedef struct crowd_avatar {
    vector3 position; /* metres */
    float heading;
    int outfit;    /* MESH_NONE once it is removed */
    int next_free; /* from 1 */
    float fade_seconds;
    double fade_start;
    crowd_track tracks[CROWD_TRACKS];
} crowd_avatar;

typedef struct crowd_outfit {
    uint64_t look;      /* a hash of which parts its impostors show */
    uint64_t signature; /* of every part's tint */
    crowd_span sums[PLAIT_CROWD_LEVELS];
} crowd_outfit;

typedef struct crowd_roster {
    double time;      /* at which changes start */
    plait_box places; /* around the avatars' positions */
    bool places_are_loose;
    int outfit_count; /* 0 in an element that still uses the asset's roster */
    int outfit_room;
    int avatar_count; /* with those that were removed */
    int avatar_room;
    int removed_count;
    int first_free; /* from 1 */
} crowd_roster;

static inline const crowd_roster *crowd_roster_of(const plait_element *element)
{
    const crowd_roster *own = element->state;
    return own->outfit_count ? own : ((const crowd_asset *)element->asset)->roster;
}

static inline crowd_outfit *crowd_outfits(const crowd_roster *roster)
{
    return (crowd_outfit *)(roster + 1);
}

static inline crowd_avatar *crowd_avatars(const crowd_roster *roster)
{
    return (crowd_avatar *)(crowd_outfits(roster) + roster->outfit_room);
}

/* [outfit][part] */
static inline uint32_t *crowd_tints(const crowd_roster *roster)
{
    return (uint32_t *)(crowd_avatars(roster) + roster->avatar_room);
}

/* The finaliser of SplitMix64. */
static inline uint64_t crowd_hash(uint64_t before, uint64_t value)
{
    uint64_t bits = (before ^ value) + 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

/* One of a hash's four numbers from 0 up to 1. */
static inline float crowd_chance(uint64_t hash, int which)
{
    return (float)(hash >> 16 * which & 0xffffu) / 65536.0f;
}

size_t crowd_roster_bytes(const crowd_asset *asset, const crowd_roster *roster);
/* Gives an element its own copy of the asset's roster, unless it has one. This and the next two may move it. */
bool crowd_roster_own(const crowd_asset *asset, crowd_roster **roster, plait_error *error);
bool crowd_roster_reserve(const crowd_asset *asset, crowd_roster **roster, int outfits, int avatars,
                          plait_error *error);
bool crowd_roster_add(const crowd_asset *asset, crowd_roster **roster, const plait_avatars *avatars, int *ids,
                      plait_error *error);
bool crowd_roster_set(const crowd_asset *asset, crowd_roster *roster, const plait_avatars *avatars, const int *ids,
                      plait_error *error);
bool crowd_roster_remove(crowd_roster *roster, int count, const int *ids, plait_error *error);
void crowd_roster_measure(crowd_roster *roster);

/* Returns its number, or -1. */
int crowd_add_outfit(const crowd_asset *asset, crowd_roster **roster, const plait_outfit *outfit, plait_error *error);
/* Fills the asset's roster from the option "outfits", which is NULL, a count or a list. */
struct json_t;
bool crowd_load_outfits(crowd_asset *asset, const struct json_t *option, plait_error *error);

/* From 0 to 1. This and the weights have no branch, so that they vectorise. */
PLAIT_INLINE double crowd_track_share(const crowd_asset *asset, const crowd_track *track, double time)
{
    double laps =
        (track->phase + (time - track->start) * track->speed) / CROWD_CLIP_MEMBER(asset, track->clip, float, seconds);
    return laps - floor(laps);
}

PLAIT_INLINE float crowd_eased(float share)
{
    float held = held_within(share, 0.0f, 1.0f);
    return held * held * (3.0f - 2.0f * held);
}

/* How much of the clip before is left. */
PLAIT_INLINE float crowd_earlier_weight(const crowd_avatar *avatar, double time)
{
    float share = (float)(time - avatar->fade_start) / at_least(avatar->fade_seconds, 1e-20f);
    return (float)(avatar->fade_seconds > 0.0f) * (1.0f - crowd_eased(share));
}

/* How much of the emote shows. */
PLAIT_INLINE float crowd_emote_weight(const crowd_asset *asset, const crowd_avatar *avatar, double time)
{
    const crowd_track *emote = &avatar->tracks[CROWD_EMOTE];
    float played = (float)(time - emote->start);
    float left = CROWD_CLIP_MEMBER(asset, max_int(emote->clip, 0), float, seconds) - played;
    return (float)(emote->clip != MESH_NONE) * crowd_eased(plait_min(played, left) / CROWD_EMOTE_FADE_SECONDS);
}

/* A clip's key and the share of the next, at such a share. */
void crowd_seek(const crowd_clip *clip, double share, int track, crowd_play *play);
crowd_play crowd_play_at(const crowd_asset *asset, const crowd_avatar *avatar, double time);
