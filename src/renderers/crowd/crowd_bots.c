/* A bot's life is a row of acts of one length, each with a clip. In one that walks, it goes round a small circle a
 * whole number of times, so every act starts at the same place. */
#include "renderers/crowd/crowd_bots.h"

#define SHORTEST_ACT 7.0f /* seconds */
#define JITTER 0.5f       /* spacings */
#define WIDEST_CIRCLE 0.75f
#define WALKING_PACE 1.0f
#define RUNNING_PACE 2.2f
#define EMOTE_CHANCE 0.15f
#define TURN 6.2831853f

static bool is_named(const crowd_asset *asset, size_t clip, const char *word)
{
    return strcasestr(asset->clip_names.items[clip], word) != NULL;
}

bool crowd_teach_bots(crowd_asset *asset, plait_error *error)
{
    static const char *const pastimes[] = {"idle", "walk", "dance"};
    size_t count = asset->clips.count;
    for (int pastime = 0; pastime < COUNT_OF(pastimes); pastime++)
        for (size_t clip = 0; clip < count; clip++)
            if (is_named(asset, clip, pastimes[pastime]) && !is_named(asset, clip, "jump") &&
                !array_push(&asset->bot_clips, (int)clip, error))
                return false;
    bool plays_all = asset->bot_clips.count < 2;
    asset->bot_clips.count *= !plays_all;
    asset->bot_emote = MESH_NONE;
    for (size_t clip = 0; clip < count; clip++) {
        asset->clips.items[clip].pace = is_named(asset, clip, "walk")  ? WALKING_PACE
                                        : is_named(asset, clip, "run") ? RUNNING_PACE
                                                                       : 0.0f;
        if (plays_all && !array_push(&asset->bot_clips, (int)clip, error))
            return false;
        if (!plays_all && is_named(asset, clip, "wave") && asset->clips.items[clip].seconds < SHORTEST_ACT - 1.0f)
            asset->bot_emote = (int)clip;
    }
    return true;
}

crowd_avatar crowd_bot_at(const crowd_asset *asset, int column, int row, int side, double time)
{
    float spacing = asset->settings.spacing;
    uint64_t body = crowd_hash((uint64_t)asset->settings.seed << 32, (uint64_t)row * (uint64_t)side + (uint64_t)column);
    uint64_t habits = crowd_hash(body, 1);
    float act_seconds = SHORTEST_ACT * (1.0f + crowd_chance(habits, 0));
    double acts = time / act_seconds + crowd_chance(habits, 1);
    double act = floor(acts);
    uint64_t number = fabs(act) < 1e18 ? (uint64_t)(int64_t)act : 0;
    crowd_avatar bot = {
        .position = {crowd_bot_cell(asset, (float)column + JITTER * (crowd_chance(body, 0) - 0.5f), side), 0.0f,
                     crowd_bot_cell(asset, (float)row + JITTER * (crowd_chance(body, 1) - 0.5f), side)},
        .heading = TURN * crowd_chance(body, 2),
        .outfit = (int)(crowd_hash(body, 2) % (uint32_t)asset->roster->outfit_count),
        .fade_start = time - (acts - act) * act_seconds};
    float speed = 0.85f + 0.3f * crowd_chance(habits, 2);
    for (int track = CROWD_CLIP; track <= CROWD_EARLIER_CLIP; track++) {
        uint32_t choice = (uint32_t)crowd_hash(habits, number - (uint64_t)track);
        int clip = asset->bot_clips.items[choice % (uint32_t)asset->bot_clips.count];
        bot.tracks[track] = (crowd_track){clip, speed, crowd_chance(body, 3) * asset->clips.items[clip].seconds};
    }
    bot.fade_seconds = bot.tracks[CROWD_CLIP].clip == bot.tracks[CROWD_EARLIER_CLIP].clip ? 0.0f : CROWD_FADE_SECONDS;
    bool emotes = crowd_chance(crowd_hash(habits, number), 3) < EMOTE_CHANCE;
    bot.tracks[CROWD_EMOTE] = (crowd_track){emotes ? asset->bot_emote : MESH_NONE, 1.0f, 0.0, bot.fade_start + 1.0};

    float path = asset->clips.items[bot.tracks[CROWD_CLIP].clip].pace * speed * act_seconds;
    if (path > 0.0f) {
        float laps = ceilf(path / (TURN * WIDEST_CIRCLE * spacing));
        float hand = crowd_chance(habits, 3) < 0.5f ? 1.0f : -1.0f;
        float radius = hand * path / (TURN * laps);
        float heading = bot.heading + hand * TURN * laps * (float)(acts - act);
        bot.position.x += radius * (cosf(bot.heading) - cosf(heading));
        bot.position.z += radius * (sinf(heading) - sinf(bot.heading));
        bot.heading = heading;
    }
    return bot;
}
