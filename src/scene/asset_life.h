/* How long an asset stays loaded. Elements use it, and when the last stops it is retired. Whatever else needs its data
 * holds it: a device that has attached it, a job under way, another process that has a copy. Those let go of a retired
 * asset when they can, and the last to do so unloads it, on whichever thread that is. */
#pragma once

#include "scene/scene.h"

/* Only from the scene's own thread. */
void asset_use(const scene_asset *asset);
void asset_stop_using(const scene_asset *asset);
/* False if it has been unloaded. A retired one that is still loaded is taken back. */
bool asset_revive(scene_asset *asset);

/* Only while something else uses or holds it. */
void asset_hold(const scene_asset *asset);
void asset_let_go(const scene_asset *asset);

/* Those of which another process has a copy, by their indices, with NULL for the rest. Each is held. */
typedef ARRAY(const scene_asset *) asset_holds;

bool asset_is_held(const asset_holds *holds, const scene_asset *asset);
bool asset_holds_add(asset_holds *holds, const scene_asset *asset, plait_error *error);
void asset_holds_remove(asset_holds *holds, const scene_asset *asset);
/* Lets go of all, and leaves it empty. */
void asset_holds_free(asset_holds *holds);
