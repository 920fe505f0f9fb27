#pragma once

#include "formats/mesh_model.h"

extern const plait_renderer mesh_renderer;

/* `load` for a model that is already in memory, which it takes. */
bool mesh_load_model(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error);
/* The same, reading only the option "animation". The data is a mesh_asset. */
bool mesh_load_animated(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error);
