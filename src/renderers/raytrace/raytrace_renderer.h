#pragma once

#include "formats/mesh_model.h"

extern const plait_renderer raytrace_renderer;

/* `load` for a model that is already in memory, which it takes. */
bool raytrace_load_model(const plait_load *load, mesh_model *model, plait_asset *asset, plait_error *error);
