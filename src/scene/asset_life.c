#include "scene/asset_life.h"

#include <sched.h>
#include <stdlib.h>

/* Everything else sees assets as read-only, and these counts are no part of what it reads. */
static asset_life *life_of(const scene_asset *asset)
{
    return (asset_life *)&asset->life;
}

void asset_use(const scene_asset *asset)
{
    life_of(asset)->user_count++;
}

void asset_stop_using(const scene_asset *asset)
{
    asset_life *life = life_of(asset);
    if (--life->user_count > 0)
        return;
    life->retired = true;
    asset->scene->asset_change_count++;
    asset_let_go(asset);
}

bool asset_revive(scene_asset *asset)
{
    asset_life *life = &asset->life;
    if (!life->retired)
        return true;
    int count = life->hold_count;
    while (count > 0 && !atomic_compare_exchange_weak(&life->hold_count, &count, count + 1))
        continue;
    /* It may have a port that its successor needs. */
    while (count == 0 && !life->is_unloaded)
        sched_yield();
    life->retired = count == 0;
    asset->scene->asset_change_count++;
    return count > 0;
}

void asset_hold(const scene_asset *asset)
{
    life_of(asset)->hold_count++;
}

void asset_let_go(const scene_asset *asset)
{
    asset_life *life = life_of(asset);
    if (--life->hold_count > 0)
        return;
    if (asset->renderer->callbacks.unload)
        asset->renderer->callbacks.unload(asset->loaded.data);
    life->is_unloaded = true;
}

bool asset_is_held(const asset_holds *holds, const scene_asset *asset)
{
    return (size_t)asset->index < holds->count && holds->items[asset->index];
}

bool asset_holds_add(asset_holds *holds, const scene_asset *asset, plait_error *error)
{
    if (!array_extend(holds, (size_t)asset->index + 1, error))
        return false;
    asset_hold(holds->items[asset->index] = asset);
    return true;
}

void asset_holds_remove(asset_holds *holds, const scene_asset *asset)
{
    holds->items[asset->index] = NULL;
    asset_let_go(asset);
}

void asset_holds_free(asset_holds *holds)
{
    for (size_t index = 0; index < holds->count; index++)
        if (holds->items[index])
            asset_let_go(holds->items[index]);
    free(holds->items);
    *holds = (asset_holds){0};
}
