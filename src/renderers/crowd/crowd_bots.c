#include "renderers/crowd/crowd_bots.h"

#define WALKING_PACE 1.0f
#define RUNNING_PACE 2.2f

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
        if (!plays_all && is_named(asset, clip, "wave") && asset->clips.items[clip].seconds < CROWD_SHORTEST_ACT - 1.0f)
            asset->bot_emote = (int)clip;
    }
    return true;
}
