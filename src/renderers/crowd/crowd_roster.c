#include "renderers/crowd/crowd_roster.h"

#include <stdlib.h>

#define FARTHEST 1e9f

size_t crowd_roster_bytes(const crowd_asset *asset, const crowd_roster *roster)
{
    return sizeof *roster + (size_t)roster->avatar_room * sizeof(crowd_avatar) +
           (size_t)roster->outfit_room * (sizeof(crowd_outfit) + asset->parts.count * sizeof(uint32_t));
}

static bool move_roster(const crowd_asset *asset, const crowd_roster *from, crowd_roster header, crowd_roster **roster,
                        plait_error *error)
{
    crowd_roster *moved = allocate(1, crowd_roster_bytes(asset, &header), error);
    if (!moved)
        return false;
    *moved = header;
    memcpy(crowd_outfits(moved), crowd_outfits(from), (size_t)from->outfit_count * sizeof(crowd_outfit));
    memcpy(crowd_avatars(moved), crowd_avatars(from), (size_t)from->avatar_count * sizeof(crowd_avatar));
    memcpy(crowd_tints(moved), crowd_tints(from), (size_t)from->outfit_count * asset->parts.count * sizeof(uint32_t));
    free(*roster);
    *roster = moved;
    return true;
}

bool crowd_roster_own(const crowd_asset *asset, crowd_roster **roster, plait_error *error)
{
    return (*roster)->outfit_count > 0 || move_roster(asset, asset->roster, *asset->roster, roster, error);
}

bool crowd_roster_reserve(const crowd_asset *asset, crowd_roster **roster, int outfits, int avatars, plait_error *error)
{
    crowd_roster header = **roster;
    if (outfits <= header.outfit_room && avatars <= header.avatar_room)
        return true;
    if (outfits > header.outfit_room)
        header.outfit_room = max_int(outfits, header.outfit_room + header.outfit_room / 2);
    if (avatars > header.avatar_room)
        header.avatar_room = max_int(avatars, header.avatar_room + header.avatar_room / 2);
    return move_roster(asset, *roster, header, roster, error);
}

static bool check_floats(const float *values, int count, int width, const char *what, plait_error *error)
{
    for (size_t index = 0; values && index < (size_t)count * (size_t)width; index++)
        if (!(fabsf(values[index]) <= FARTHEST))
            return fail_argument(error, "%s %zu is not finite, or beyond %g", what, index / (size_t)width, FARTHEST);
    return true;
}

static bool check_numbers(const int *values, int count, int low, int end, const char *what, plait_error *error)
{
    for (int index = 0; values && index < count; index++)
        if (values[index] < low || values[index] >= end)
            return fail_argument(error, "there is no %s %d: the crowd has %d", what, values[index], end);
    return true;
}

static bool check_count(int count, plait_error *error)
{
    return count >= 0 || fail_argument(error, "there can't be %d avatars", count);
}

static bool check_avatars(const crowd_asset *asset, const crowd_roster *roster, const plait_avatars *given,
                          plait_error *error)
{
    int count = given->count;
    return check_count(count, error) && check_floats(given->positions, count, 3, "position", error) &&
           check_floats(given->headings, count, 1, "heading", error) &&
           check_floats(given->phases, count, 1, "phase", error) &&
           check_floats(given->speeds, count, 1, "speed", error) &&
           check_numbers(given->outfits, count, 0, roster->outfit_count, "outfit", error) &&
           check_numbers(given->clips, count, 0, (int)asset->clips.count, "clip", error) &&
           check_numbers(given->emotes, count, MESH_NONE, (int)asset->clips.count, "clip", error) &&
           (isfinite(given->fade_seconds) || fail_argument(error, "the fade's length is not finite"));
}

static bool check_ids(const crowd_roster *roster, int count, const int *ids, plait_error *error)
{
    if (count > 0 && !ids)
        return fail_argument(error, "the avatars' ids are missing");
    for (int index = 0; index < count; index++)
        if (ids[index] < 0 || ids[index] >= roster->avatar_count ||
            crowd_avatars(roster)[ids[index]].outfit == MESH_NONE)
            return fail_argument(error, "there is no avatar %d", ids[index]);
    return check_count(count, error);
}

static void change_avatar(crowd_roster *roster, const plait_avatars *given, int index, crowd_avatar *avatar)
{
    double now = roster->time;
    crowd_track *track = &avatar->tracks[CROWD_CLIP];
    if (given->positions) {
        avatar->position = vector_load(given->positions + 3 * (size_t)index);
        roster->places_are_loose = true;
    }
    box_include(&roster->places, (float[]){avatar->position.x, avatar->position.y, avatar->position.z});
    avatar->heading = given->headings ? given->headings[index] : avatar->heading;
    avatar->outfit = given->outfits ? given->outfits[index] : avatar->outfit;
    if (given->clips && given->clips[index] != track->clip) {
        /* Of two that are already mixed, the stronger fades out. */
        if (crowd_earlier_weight(avatar, now) <= 0.5f)
            avatar->tracks[CROWD_EARLIER_CLIP] = *track;
        avatar->fade_start = now;
        avatar->fade_seconds = given->fade_seconds == 0.0f ? CROWD_FADE_SECONDS : given->fade_seconds;
        *track = (crowd_track){given->clips[index], track->speed, 0.0, now};
    }
    if (given->phases || given->speeds)
        *track = (crowd_track){
            track->clip, given->speeds ? given->speeds[index] : track->speed,
            given->phases ? given->phases[index] : track->phase + (now - track->start) * track->speed, now};
    if (given->emotes && given->emotes[index] != MESH_NONE)
        avatar->tracks[CROWD_EMOTE] = (crowd_track){given->emotes[index], 1.0f, 0.0, now};
}

bool crowd_roster_add(const crowd_asset *asset, crowd_roster **own, const plait_avatars *given, int *ids,
                      plait_error *error)
{
    int present = (*own)->avatar_count - (*own)->removed_count;
    if (given->count > PLAIT_MAX_AVATARS - present)
        return fail_argument(error, "at most %d avatars can be added to a crowd", PLAIT_MAX_AVATARS);
    if (!check_avatars(asset, *own, given, error) ||
        !crowd_roster_reserve(asset, own, 0, present + given->count, error))
        return false;
    crowd_roster *roster = *own;
    for (int index = 0; index < given->count; index++) {
        int id = roster->first_free ? roster->first_free - 1 : roster->avatar_count++;
        crowd_avatar *avatar = &crowd_avatars(roster)[id];
        roster->removed_count -= roster->first_free != 0;
        roster->first_free = avatar->next_free;
        *avatar = (crowd_avatar){
            .tracks = {{given->clips ? given->clips[index] : 0, 1.0f, 0.0, roster->time}, {MESH_NONE}, {MESH_NONE}}};
        change_avatar(roster, given, index, avatar);
        if (ids)
            ids[index] = id;
    }
    return true;
}

bool crowd_roster_set(const crowd_asset *asset, crowd_roster *roster, const plait_avatars *given, const int *ids,
                      plait_error *error)
{
    if (!check_avatars(asset, roster, given, error) || !check_ids(roster, given->count, ids, error))
        return false;
    for (int index = 0; index < given->count; index++)
        change_avatar(roster, given, index, &crowd_avatars(roster)[ids[index]]);
    return true;
}

bool crowd_roster_remove(crowd_roster *roster, int count, const int *ids, plait_error *error)
{
    if (!check_ids(roster, count, ids, error))
        return false;
    for (int index = 0; index < count; index++) {
        crowd_avatar *avatar = &crowd_avatars(roster)[ids[index]];
        if (avatar->outfit == MESH_NONE)
            continue;
        *avatar = (crowd_avatar){.outfit = MESH_NONE, .next_free = roster->first_free};
        roster->first_free = ids[index] + 1;
        roster->removed_count++;
        roster->places_are_loose = true;
    }
    return true;
}

void crowd_roster_measure(crowd_roster *roster)
{
    if (!roster->places_are_loose)
        return;
    plait_box places = box_empty();
    const crowd_avatar *avatars = crowd_avatars(roster);
    for (const crowd_avatar *next = avatars; next < avatars + roster->avatar_count; next++)
        if (next->outfit != MESH_NONE)
            box_include(&places, (float[]){next->position.x, next->position.y, next->position.z});
    roster->places = places;
    roster->places_are_loose = false;
}

void crowd_seek(const crowd_clip *clip, double share, int track, crowd_play *play)
{
    double steps = share < 1.0 ? share * clip->step_count : 0.0;
    int step = min_int((int)steps, clip->step_count - 1);
    play->keys[track] = clip->first_key + (uint32_t)step;
    play->shares[track] = (float)(steps - step);
}

crowd_play crowd_play_at(const crowd_asset *asset, const crowd_avatar *avatar, double time)
{
    crowd_play play = {.earlier_weight = crowd_earlier_weight(avatar, time),
                       .emote_weight = crowd_emote_weight(asset, avatar, time)};
    const float weights[CROWD_TRACKS] = {1.0f, play.earlier_weight, play.emote_weight};
    for (int index = 0; index < CROWD_TRACKS; index++) {
        const crowd_track *track = &avatar->tracks[index];
        if (weights[index] > 0.0f)
            crowd_seek(&asset->clips.items[track->clip], crowd_track_share(asset, track, time), index, &play);
    }
    return play;
}
