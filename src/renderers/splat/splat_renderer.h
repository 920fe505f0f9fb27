#pragma once

#include "formats/splat_cloud.h"

extern const plait_renderer splat_renderer;

/* An asset for that renderer from splats in memory, with the load's options applied. The cloud is not kept. */
bool splat_asset_create(const plait_load *load, const splat_cloud *cloud, plait_asset *asset, plait_error *error);
