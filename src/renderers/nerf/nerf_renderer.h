#pragma once

#include "formats/ngp_snapshot.h"

#include <plait/renderer.h>

extern const plait_renderer nerf_renderer;

/* An asset for that renderer from a snapshot in memory, with the load's options applied. The snapshot is not kept. */
bool nerf_asset_create(const plait_load *load, const ngp_snapshot *snapshot, plait_asset *asset, plait_error *error);
