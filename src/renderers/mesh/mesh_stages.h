/* The rasteriser's early stages, as plait can run them on another device: the shadow map, and each view's visibility
 * and occlusion. Each device deforms the vertices itself, which is cheaper than sending them. */
#pragma once

#include "renderers/mesh/mesh_frame.h"

int mesh_list_stages(const plait_job *job, plait_stage *stages);
bool mesh_run_stage(const plait_job *job, int index, plait_rect rows, plait_error *error);
/* `render`, with whatever images the job brings. */
bool mesh_finish_stages(const plait_job *job, plait_error *error);
