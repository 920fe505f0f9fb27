#pragma once

#include "formats/mesh_model.h"

extern const plait_renderer raytrace_renderer;
