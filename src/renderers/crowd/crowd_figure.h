/* A body and wearables that need no files. */
#pragma once

#include "renderers/crowd/crowd_asset.h"

/* Its clips are idle, walk, dance and wave. Free the model, even on failure. */
bool crowd_make_figure(mesh_model *model, plait_error *error);

/* Ends with NULL. */
extern const char *const crowd_prop_names[];
/* One of those, fitted to an upright body that faces +Z. Free the model, even on failure. */
bool crowd_make_prop(const crowd_asset *asset, int prop, mesh_model *model, plait_error *error);
