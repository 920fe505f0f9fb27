#pragma once

#include "engine/frame_layout.h"

/* One depth for each pixel can't put a person between a plant and the wall behind it. So where another element's box
 * lies inside a volume, the volume is cut at the middle of the nearest such box, and drawn as two layers. Boxes alone
 * decide, so that no device waits for another. */
bool place_cuts(frame_layout *layout, const plait_scene *scene, const frame_setup *setup, plait_error *error);
